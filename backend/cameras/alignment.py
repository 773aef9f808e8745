"""Brings found cameras into a frame that is known for some of them: the user's own, or the Earth's."""

import numpy as np
from scipy.spatial.transform import Rotation

from backend.cameras.model import Pose
from backend.cameras.upright import Similarity
from backend.images.tags import Flight
from protocol.arrays import Doubles

_EQUATOR, _ECCENTRICITY_SQUARED = 6_378_137.0, 6.69437999e-3
_GPS_METRES = 1.0
"""How far a drone's positions are off, relative to each other, within one flight."""


def onto(found: list[Pose], known: list[Pose]) -> Similarity:
    """The turn comes from the cameras' own axes, so one camera, two, or several on a line are enough."""
    turns = Rotation.from_matrix([b.rotation @ a.rotation.T for a, b in zip(found, known, strict=True)])
    return _with_rotation(turns.mean().as_matrix(), _centres(found), _centres(known))


def onto_earth(found: list[Pose], flights: list[Flight]) -> Similarity | None:
    """To metres east, north and up. None if the positions are too close together, or contradict the photos."""
    ours, places = _centres(found), _east_north_up(flights)
    axes, gimbals = np.array([pose.rotation for pose in found]), np.array([_gimbal(flight) for flight in flights])
    here, there = ours - ours.mean(0), places - places.mean(0)
    extent = float(np.linalg.norm(there, axis=1).mean())
    if extent < 2 * _GPS_METRES:
        return None
    here *= extent / np.linalg.norm(here, axis=1).mean()
    # A gimbal knows the vertical to a degree, but its compass may be far off.
    ups, norths = ((axes @ gimbals[:, row, :, None])[..., 0] for row in (2, 1))
    weights = np.repeat([_GPS_METRES**-2, 0.02**-2, 0.2**-2], len(found))
    wanted = np.concatenate([there, np.repeat([[0, 0, 1], [0, 1, 0]], len(found), axis=0)])
    rotation = Rotation.align_vectors(wanted, np.concatenate([here, ups, norths]), weights)[0].as_matrix()
    similarity = _with_rotation(rotation, ours, places)
    return similarity if np.linalg.norm(similarity.apply(ours) - places, axis=1).mean() < 0.3 * extent else None


def _with_rotation(rotation: Doubles, ours: Doubles, theirs: Doubles) -> Similarity:
    here, there = np.linalg.norm(ours - ours.mean(0)), np.linalg.norm(theirs - theirs.mean(0))
    scale = float(there / here) if here and there else 1.0
    return Similarity(rotation, scale, ours.mean(0) - theirs.mean(0) @ rotation / scale)


def _centres(poses: list[Pose]) -> Doubles:
    return np.array([pose.centre for pose in poses])


def _east_north_up(flights: list[Flight]) -> Doubles:
    """On the plane that touches WGS 84 at the first position."""
    first = flights[0]
    latitude = np.radians(first.latitude)
    squash = 1 - _ECCENTRICITY_SQUARED * np.sin(latitude) ** 2
    radii = _EQUATOR / squash**0.5 * np.array([np.cos(latitude), (1 - _ECCENTRICITY_SQUARED) / squash])
    angles = [
        ((each.longitude - first.longitude + 180) % 360 - 180, each.latitude - first.latitude) for each in flights
    ]
    return np.column_stack([np.radians(angles) * radii, [each.altitude for each in flights]])


def _gimbal(flight: Flight) -> Doubles:
    """earth_from_camera. At rest the camera looks north."""
    return Rotation.from_euler("ZXZ", [-flight.yaw, flight.pitch - 90, flight.roll], degrees=True).as_matrix()
