"""A ray-traced still life: balls and boxes on a board. It is lopsided, so that a flipped axis shows."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import map_coordinates

from protocol.arrays import Bytes, Doubles
from protocol.camera import Camera

_SUN = np.array([0.35, -0.45, 0.82])
_GRAIN = np.random.default_rng(7).random((32, 32, 32))


@dataclass(frozen=True)
class Ball:
    centre: tuple[float, float, float]
    radius: float
    rgb: tuple[float, float, float]

    def hit(self, origins: Doubles, rays: Doubles) -> Doubles:
        """How far along each unit ray, or infinity."""
        offsets = origins - self.centre
        along = (offsets * rays).sum(-1)
        inside = along**2 - (offsets**2).sum(-1) + self.radius**2
        distances = -along - np.sqrt(np.abs(inside))
        return np.where((inside > 0) & (distances > 0), distances, np.inf)

    def distance(self, points: Doubles) -> Doubles:
        """Signed: negative inside."""
        return np.linalg.norm(points - self.centre, axis=-1) - self.radius


@dataclass(frozen=True)
class Box:
    centre: tuple[float, float, float]
    half_size: tuple[float, float, float]
    rgb: tuple[float, float, float]

    def hit(self, origins: Doubles, rays: Doubles) -> Doubles:
        per_unit = 1 / np.where(rays == 0, 1e-12, rays)
        middles, halves = (self.centre - origins) * per_unit, np.abs(self.half_size * per_unit)
        entering, leaving = (middles - halves).max(-1), (middles + halves).min(-1)
        return np.where((entering < leaving) & (entering > 0), entering, np.inf)

    def distance(self, points: Doubles) -> Doubles:
        past = np.abs(points - self.centre) - self.half_size
        return np.linalg.norm(past.clip(min=0), axis=-1) + past.max(-1).clip(max=0)


Shape = Ball | Box

STILL_LIFE: tuple[Shape, ...] = (
    Box((0, 0, -0.06), (1.5, 1.15, 0.06), (0.85, 0.7, 0.5)),
    Ball((-0.55, 0.15, 0.5), 0.5, (0.95, 0.35, 0.2)),
    Box((0.6, 0.4, 0.3), (0.4, 0.35, 0.3), (0.25, 0.55, 0.9)),
    Ball((0.7, 0.4, 0.85), 0.25, (0.98, 0.85, 0.25)),
    Ball((0.3, -0.6, 0.22), 0.22, (0.35, 0.8, 0.4)),
    Box((-0.95, -0.7, 0.12), (0.22, 0.16, 0.12), (0.75, 0.45, 0.85)),
)


def orbit_camera(azimuth: float, elevation: float, width: int, height: int) -> Camera:
    """Looks at the still life from angles in degrees. Azimuth 0 is the front, on -Y; +Z is up."""
    turn, rise = np.radians([azimuth, elevation])
    back = np.array([np.sin(turn) * np.cos(rise), -np.cos(turn) * np.cos(rise), np.sin(rise)])
    right = np.array([np.cos(turn), np.sin(turn), 0])
    world_from_camera = np.eye(4)
    world_from_camera[:3] = np.stack([right, np.cross(right, back), -back, 5.5 * back + (0, 0, 0.15)], 1)
    return Camera(width, height, 1.3 * width, 1.3 * width, width / 2, height / 2, world_from_camera)


def trace(camera: Camera, shapes: tuple[Shape, ...] = STILL_LIFE) -> tuple[Bytes, Doubles]:
    """The picture, transparent where a ray meets nothing, and the point that each pixel shows, or NaN."""
    x, y = (axis.astype(np.float64) for axis in camera.pixel_centres())
    rays = camera.unproject(x, y, np.ones_like(x)) - camera.centre
    rays /= np.linalg.norm(rays, axis=-1, keepdims=True)
    distances = np.stack([shape.hit(camera.centre, rays) for shape in shapes])
    nearest = np.where(np.isfinite(distances.min(0)), distances.argmin(0), -1)
    points = camera.centre + rays * np.where(nearest >= 0, distances.min(0), np.nan)[..., None]
    rgba = np.zeros((*x.shape, 4), np.uint8)
    for index, shape in enumerate(shapes):
        rgba[nearest == index, :3] = 255 * _shade(shape, points[nearest == index], shapes).clip(0, 1)
    rgba[nearest >= 0, 3] = 255
    return rgba, points


def _shade(shape: Shape, points: Doubles, shapes: tuple[Shape, ...]) -> Doubles:
    normals = np.stack([shape.distance(points + step) - shape.distance(points) for step in 1e-5 * np.eye(3)], 1) / 1e-5
    lit = np.all([np.isinf(other.hit(points + 1e-4 * normals, _SUN)) for other in shapes], 0)
    light = 0.6 + 0.1 * normals[:, 2] + 0.4 * lit * (normals @ _SUN).clip(min=0)
    grain = sum(map_coordinates(_GRAIN, points.T * scale, order=1, mode="grid-wrap") for scale in (5, 13, 31))
    return np.outer(light * (0.45 + 0.3 * grain), shape.rgb)
