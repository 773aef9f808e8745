"""The normalised scene frame, in which float32 is precise and no setting depends on the caller's units."""

from dataclasses import dataclass, replace

import numpy as np

from protocol.arrays import Doubles
from protocol.camera import Camera


@dataclass(frozen=True, eq=False)
class SceneFrame:
    """world = origin + unit * scene. The axes stay the caller's."""

    origin: Doubles
    unit: float

    @classmethod
    def around(cls, cameras: list[Camera]) -> "SceneFrame":
        """Puts the cameras' mean at zero, and the farthest of them at distance 1."""
        centres = np.array([camera.centre for camera in cameras])
        origin = centres.mean(0)
        return cls(origin, float(np.linalg.norm(centres - origin, axis=1).max()))

    def adopt(self, camera: Camera) -> Camera:
        """The same camera in this frame."""
        scene_from_camera = camera.world_from_camera.copy()
        scene_from_camera[:3, 3] = (camera.centre - self.origin) / self.unit
        return replace(camera, world_from_camera=scene_from_camera)

    def release(self, camera: Camera) -> Camera:
        """A camera of this frame in the caller's."""
        return SceneFrame(-self.origin / self.unit, 1 / self.unit).adopt(camera)
