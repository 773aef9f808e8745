"""CoherentGS's sizes, rates and two phases."""

from dataclasses import replace

import cv2
import numpy as np

from backend.depth.maps import DepthMap
from backend.fit.harmonics import RisingDegree
from backend.fit.methods.coherentgs.decoder import Decoder
from backend.fit.methods.coherentgs.flow import aligned, correspondences
from backend.fit.methods.coherentgs.losses import Multisampling, PyramidL1, TotalVariation
from backend.fit.methods.coherentgs.rays import OnRays, Sheet, Tuning
from backend.fit.recipe import Pace, Plan, Recipe, Task
from backend.images.decoding import size_within
from backend.priors.providers import Role
from backend.views.pictures import resized

_BY_VIEWS = {2: (0.6, 10, 6), 3: (0.5, 15, 10), 4: (0.35, 18, 12)}
"""The first opacity, and the capacities of the depth and opacity decoders."""
_SHORT_CAPACITY = 2
_SPREAD = 0.02


def _plan(task: Task) -> Plan:
    pace, maps = task.pace(13_000, 0.6), task.maps
    matches = correspondences(maps)
    maps = aligned(maps, matches) if task.uses("alignment") else maps
    # Every pixel has a splat, so a lower quality can only have fewer pixels.
    small = [_shrunk(own, 1.0 if pace.whole else task.spacing / 2) for own in maps]
    ratios = np.array([np.divide(a.solid.shape, b.solid.shape)[::-1] for a, b in zip(small, maps, strict=True)], "f")
    matches = [replace(pair, pixels=pair.pixels * ratios[list(pair.views), :, None]) for pair in matches]

    opacity, *capacities = _BY_VIEWS[min(len(maps), 4)]
    tuning = _tuning(task, pace, capacities, max(small[0].solid.shape))
    sheets = [Sheet(own, small, opacity, task.device) for own in small]
    on_rays = OnRays(sheets, matches if task.uses("flow") else [], tuning, task.device)
    layers = [
        sheet.layers.new_tensor(
            cv2.resize(sheet.layers.byte().cpu().numpy(), size, interpolation=cv2.INTER_NEAREST_EXACT)
        )
        for sheet, size in zip(sheets, (own.solid.shape[::-1] for own in maps), strict=True)
    ]
    parts = {
        "degree": RisingDegree(tuple(pace.at(step) for step in (8000, 9000, 10_000))),
        "rays": on_rays,
        "pyramid": PyramidL1(),
        "total-variation": TotalVariation(layers, tuning.unit),
        "multisampling": Multisampling(pace.at(5000), 4 if pace.whole else 2),
    }
    schedule = pace.schedule(parts)
    if pace.whole:
        schedule = replace(schedule, rates=replace(schedule.rates, sh_rest=5e-5, log_scales=1e-4, quats_wxyz=1e-5))
    start = task.backed(on_rays.start)
    return Plan(start, 3 if pace.whole else 0, schedule)


def _tuning(task: Task, pace: Pace, capacities: list[int], side: int) -> Tuning:
    """A short schedule has narrow decoders of a quarter the size, whose weights start larger to keep their gain."""
    depth, opacity = (
        Decoder(capacity, side, _SPREAD)
        if pace.whole
        else Decoder(_SHORT_CAPACITY, side // 4, _SPREAD * (capacities[0] / _SHORT_CAPACITY) ** 0.5)
        for capacity in capacities
    )
    return Tuning(
        (depth if task.uses("depth-decoder") else None, opacity if task.uses("opacity-decoder") else None),
        rises=(pace.at(1000), pace.at(2000)),
        peaks=(1e-4, 1e-5) if pace.whole else (1e-4, 1e-3),
        sized_until=pace.at(8000) if task.uses("two-phases") else 0,
        sized_every=pace.at(100),
        unit=0.75 * min(own.clearance for own in task.maps),
    )


def _shrunk(own: DepthMap, factor: float) -> DepthMap:
    if factor <= 1:
        return own
    size = size_within(own.view.camera.width, own.view.camera.height, own.solid.size / factor**2)
    confirmed = cv2.resize(own.confirmed.astype(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT) > 0
    planes = own.planes_at(*size)
    planes[0] = planes[0].clip(min=own.planes[0].min())
    return DepthMap(resized(own.view, size), planes, confirmed, own.neighbours)


RECIPE = Recipe(
    _plan,
    (
        *("alignment", "depth-decoder", "opacity-decoder", "total-variation", "flow"),
        *("multisampling", "two-phases", "pyramid", "backdrop"),
    ),
    (Role.DEPTH, Role.CORRESPONDENCE),
)
