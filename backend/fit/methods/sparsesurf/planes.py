"""Flat splats as planes: blended normals and distances give each pixel the depth at which its ray meets them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from backend.depth.maps import DepthMap
from backend.depth.round_trip import consistent
from backend.fit.geometry import normals_of, pixel_centres, rays
from backend.raster.render import render
from backend.splats.gaussians import Gaussians
from protocol.camera import Camera

_MIN_COVER = 0.2
"""The length of the blended normal below which a pixel shows no plane."""
_MIN_FACING = 0.05


def plane_channels(gaussians: Gaussians, camera: Camera) -> Tensor:
    """(N, 4 + F): each normal in the camera's frame and facing it, the plane's distance, and the features."""
    positions = gaussians.positions
    normals = gaussians.shortest_axes()
    offsets = (normals * (positions - positions.new_tensor(camera.centre))).sum(1, keepdim=True)
    planes = torch.cat([-normals @ positions.new_tensor(camera.rotation), offsets], 1)
    return torch.cat([planes * (offsets.sign() * ~gaussians.backdrop[:, None]), gaussians.features], 1)


@dataclass(frozen=True)
class Planes:
    camera: Camera
    blended: Tensor
    """(4 + F, H, W): a render of `plane_channels`."""

    @classmethod
    def render(cls, gaussians: Gaussians, camera: Camera) -> "Planes":
        uncoloured = replace(gaussians, sh_rest=gaussians.sh_rest[:, :0])
        blended = render(uncoloured, camera, features=plane_channels(gaussians, camera)).features
        assert blended is not None
        return cls(camera, blended)

    @cached_property
    def pixels(self) -> Tensor:
        return pixel_centres(self.camera, self.blended.device)

    @cached_property
    def _cover(self) -> Tensor:
        return (self.blended[:3].square().sum(0) + 1e-12).sqrt()

    @cached_property
    def normals(self) -> Tensor:
        return self.blended[:3] / self._cover.clamp(min=_MIN_COVER)

    @cached_property
    def _facing(self) -> Tensor:
        return -(self.normals * rays(self.camera, self.pixels)).sum(0)

    @cached_property
    def shown(self) -> Tensor:
        """(H, W): where there is a plane, and it is not seen edge on."""
        return (self._cover > _MIN_COVER) & (self._facing > _MIN_FACING)

    @cached_property
    def depth(self) -> Tensor:
        """(H, W), and positive everywhere."""
        distance = self.blended[3] / self._cover.clamp(min=_MIN_COVER)
        return (distance / self._facing.clamp(min=_MIN_FACING)).clamp(min=1e-4)

    @cached_property
    def depth_normals(self) -> Tensor:
        return normals_of(self.depth, self.camera)

    @property
    def features(self) -> Tensor:
        return self.blended[4:]


@torch.no_grad()
def rendered_maps(gaussians: Gaussians, maps: list[DepthMap]) -> list[DepthMap]:
    """The stereo maps with the splats' planes, confirmed where the views agree on them and some photo could tell."""
    drawn = [_rendered(gaussians, own) for own in maps]
    checked = []
    for own, stereo in zip(drawn, maps, strict=True):
        rows, columns = np.nonzero(own.confirmed)
        confirmed = np.zeros_like(own.confirmed)
        confirmed[rows, columns] = consistent(own, drawn, rows, columns)
        planes = np.where(confirmed, own.planes, stereo.planes)
        confidence = stereo.certainty * (confirmed == stereo.confirmed)
        checked.append(replace(own, planes=planes, confirmed=confirmed, confidence=confidence))
    return checked


def _rendered(gaussians: Gaussians, own: DepthMap) -> DepthMap:
    camera = own.view.camera
    planes = Planes.render(gaussians, camera)
    # On the plane n·p = -d, inverse depth is -n·ray / d, which is linear in the pixel.
    slopes = -planes.blended[:2] / planes.blended[3].clamp(min=1e-9)
    found = torch.stack([1 / planes.depth, slopes[0] / camera.fx, slopes[1] / camera.fy]).cpu().numpy()
    shown = planes.shown.cpu().numpy()
    return replace(own, planes=np.where(shown, found, own.planes), confirmed=shown & own.confirmed)
