"""What is taken from a fit: previews while it runs, and the splats and their picture at its end."""

from dataclasses import replace

import numpy as np
import torch

from backend.raster.render import render
from backend.raster.rules import MIN_ALPHA
from backend.splats.gaussians import Gaussians
from protocol.arrays import Bytes
from protocol.camera import Camera

_PREVIEW_SPLATS = 400_000


def visible(gaussians: Gaussians) -> Gaussians:
    """Without the splats that have faded too far ever to be drawn."""
    return gaussians.select(gaussians.opacity_logits.sigmoid() > MIN_ALPHA)


def for_preview(gaussians: Gaussians) -> Gaussians:
    rows = (~gaussians.backdrop).nonzero()[:, 0]
    return replace(gaussians, sh_rest=gaussians.sh_rest[:, :0]).select(rows[:: len(rows) // _PREVIEW_SPLATS + 1])


@torch.no_grad()
def new_view(gaussians: Gaussians, camera: Camera, towards: Camera, distance: float) -> Bytes:
    """RGBA from a place that no view had: part of the way `towards` another, aimed at a point `distance` ahead."""
    rendering = render(gaussians, moved_to(camera, camera.centre + 0.35 * (towards.centre - camera.centre), distance))
    rgba = torch.cat([rendering.rgb / rendering.alpha.clamp(min=1e-6), rendering.alpha])
    return (rgba.clamp(0, 1) * 255).round().byte().permute(1, 2, 0).contiguous().cpu().numpy()


def moved_to(camera: Camera, eye: np.ndarray, distance: float) -> Camera:
    """The camera moved to `eye`, and still aimed at the point that was `distance` ahead of it."""
    forward = camera.centre + distance * camera.rotation[:, 2] - eye
    right = np.cross(camera.rotation[:, 1], forward)
    axes = np.stack([right, np.cross(forward, right), forward], 1)
    world_from_camera = np.eye(4)
    world_from_camera[:3] = np.column_stack([axes / np.linalg.norm(axes, axis=0), eye])
    return replace(camera, world_from_camera=world_from_camera)
