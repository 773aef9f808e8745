"""A slow rasteriser in plain torch: every splat against every pixel, differentiated by autograd."""

import torch


def rotation_matrices(quats_wxyz):
    """By the matrix exponential, which shares no formula with the product."""
    w, xyz = quats_wxyz[:, :1], quats_wxyz[:, 1:]
    length = xyz.norm(dim=1, keepdim=True)
    x, y, z = (2 * torch.atan2(length, w) * xyz / length).unbind(1)
    zero = torch.zeros_like(x)
    return torch.linalg.matrix_exp(torch.stack([zero, -z, y, z, zero, -x, -y, x, zero], 1).view(-1, 3, 3))


def composite(positions, quats_wxyz, scales, opacities, channels, camera):
    tensor = positions.new_tensor
    camera_from_world = tensor(camera.camera_from_world)
    local = positions @ camera_from_world[:3, :3].T + camera_from_world[:3, 3]
    order = torch.argsort(local[:, 2], stable=True)
    order = order[local[order, 2] > 0.01]
    local, opacities, channels = local[order], opacities[order], channels[order]
    axes = camera_from_world[:3, :3] @ rotation_matrices(quats_wxyz[order]) * scales[order, None, :]

    focal, centre = tensor([camera.fx, camera.fy]), tensor([camera.cx, camera.cy])
    size = tensor([camera.width, camera.height])
    slope = local[:, :2] / local[:, 2:]
    held = slope.clamp((-0.15 * size - centre) / focal, (1.15 * size - centre) / focal)
    jacobian = torch.cat([torch.eye(2).to(local).expand(len(local), 2, 2), -held[:, :, None]], 2)
    spread = (focal / local[:, 2:])[:, :, None] * jacobian @ axes
    conic = torch.linalg.inv(spread @ spread.mT + 0.3 * torch.eye(2).to(local))

    pixels = torch.stack([tensor(axis) for axis in camera.pixel_centres()], -1)
    offset = pixels - (slope * focal + centre)[:, None, None]
    opacities = opacities + (opacities.clamp(max=0.999) - opacities).detach()
    alpha = opacities[:, None, None] * torch.exp(-0.5 * torch.einsum("nhwi,nij,nhwj->nhw", offset, conic, offset))
    alpha = alpha * (alpha > 1 / 255)
    light = torch.cumprod(1 - alpha, 0) / (1 - alpha)
    weights = alpha * light * (light > 1e-4)
    return torch.cat([torch.einsum("nhw,nc->chw", weights, channels), weights.sum(0, keepdim=True)])
