"""SparseSurf's pseudo views: places between the inputs, from which the surface must look the same."""

import numpy as np
import torch
from torch import Tensor

from backend.depth.maps import DepthMap
from backend.fit.geometry import carry, cosine, in_frame, mean_in, rays, sample
from backend.fit.methods.sparsesurf.features import Input
from backend.fit.methods.sparsesurf.planes import Planes
from backend.fit.outputs import moved_to
from protocol.camera import Camera

_COUNT = 240
_MAX_ERROR = 3.0
_MAX_MISMATCH = 0.9
_PATCH = 7


def pseudo_cameras(maps: list[DepthMap], distance: float, seed: int) -> list[list[Camera]]:
    """For each input, places between it and its neighbours, aimed at what it sees `distance` ahead."""
    random, cameras = np.random.default_rng(seed), []
    for own in maps:
        centres = np.array([own.view.camera.centre, *(maps[index].view.camera.centre for index in own.neighbours[:2])])
        eyes = random.dirichlet(np.ones(len(centres)), -(-_COUNT // len(maps))) @ centres
        cameras.append([moved_to(own.view.camera, eye, distance) for eye in eyes])
    return cameras


def pseudo_losses(
    own: Input, planes: Planes, pixels: Tensor, pseudo: Planes, lift: Tensor, thinning: int
) -> tuple[Tensor, Tensor]:
    """The geometry loss and the patch loss. `planes` are `own`'s at its `pixels`; every `thinning`th has a patch."""
    landed, there = carry(pseudo.camera, own.camera, pixels, planes.depth)
    depth, shown = sample(torch.stack([pseudo.depth, pseudo.shown.float()]), pseudo.camera, landed)
    error = ((carry(own.camera, pseudo.camera, landed, depth)[0] - pixels).square().sum(0) + 1e-8).sqrt()
    kept = planes.shown & in_frame(pseudo.camera, landed, there) & (shown > 0.99) & (error < _MAX_ERROR)
    weights = torch.exp(-error.detach())

    centres, normals, depths, weighted, some = (
        values[..., ::thinning, ::thinning].flatten(-2)
        for values in (pixels, planes.normals, planes.depth, weights, kept)
    )
    patches, warped = warp_patches(own.camera, pseudo.camera, centres, normals, depths)
    wanted = sample(own.features[0], own.camera, patches).mean(2)
    mismatch = 1 - cosine(lift @ sample(pseudo.features, pseudo.camera, warped).mean(2), wanted)
    return mean_in(weights * error, kept), mean_in(weighted * mismatch, some & (mismatch < _MAX_MISMATCH))


def warp_patches(
    source: Camera, target: Camera, centres: Tensor, normals: Tensor, depths: Tensor
) -> tuple[Tensor, Tensor]:
    """The pixels (2, N, 49) around `centres` (2, N), and where each centre's plane takes them in `target`."""
    steps = torch.arange(_PATCH, device=centres.device) - _PATCH // 2
    patches = centres[:, :, None] + torch.cartesian_prod(steps, steps).T[:, None]
    distances = -(normals * rays(source, centres)).sum(0) * depths
    facing = -(normals[:, :, None] * rays(source, patches)).sum(0)
    return patches, carry(target, source, patches, distances[:, None] / facing.clamp(min=1e-2))[0]
