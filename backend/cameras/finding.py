"""Finds the cameras of photos that have none, trying harder only for those that need it."""

from collections.abc import Generator
from dataclasses import replace

import numpy as np

from backend.cameras.alignment import onto_earth
from backend.cameras.bundle import doubt_of
from backend.cameras.frame import SceneFrame
from backend.cameras.graph import Links
from backend.cameras.lenses import believed_lenses
from backend.cameras.linking import Linker
from backend.cameras.model import Model, Pose
from backend.cameras.placement import Placement
from backend.cameras.search import Search
from backend.cameras.upright import centred, level_rotation
from backend.images.decoding import Decoded
from backend.views.pictures import ideal_view, resized
from backend.views.view import View
from protocol.arrays import Doubles
from protocol.camera import Camera
from protocol.errors import FewviewError
from protocol.events import Notice
from protocol.scene import Photo

_DOUBTFUL = 3
"""In degrees."""
_PIXELS = 250_000
"""Of the images that are matched. Finer detail looks too different from another angle, and adds little precision."""
_UNCERTAIN = (
    "The cameras are uncertain by about {:.0f} degrees, so shapes may be stretched. "
    "Add a photo between the others, or use the original files, whose tags give the focal length."
)
_MASKS_DISAGREE = "The masks disagree with the cameras that were found. Check that each holds the same things."


def find_cameras(photos: list[Photo], images: list[Decoded], seed: int) -> Generator[float | Notice, None, Placement]:
    """Given cameras stay as they are. Yields the fraction done, and what the user should know."""
    given = {n: photo.camera.resized(*images[n].size) for n, photo in enumerate(photos) if photo.camera}
    frame = SceneFrame.around(list(given.values())) if given else SceneFrame(np.zeros(3), 1)
    frame = replace(frame, unit=frame.unit or 1)
    views = [_matching_view(photos[n].name, image, given.get(n), frame) for n, image in enumerate(images)]
    known = {n: Pose(views[n].camera.rotation, views[n].camera.centre) for n in given}
    linker = Linker([view.rgba for view in views])
    lenses, lens_of = believed_lenses([view.camera for view in views], images, set(given))
    search = Search(linker, lenses, lens_of, known, seed)
    try:
        model = yield from search.run()
    except FewviewError as error:
        if len({tuple(camera.centre) for camera in given.values()}) < 2:
            raise
        names = ", ".join(photo.name for photo in photos if not photo.camera)
        yield Notice(f"Only the views with cameras are used, and not {names}. {error}", warning=True)
        return Placement(given)

    agreeing = model.triangulate(linker.links, 0.5)
    matched, doubt = len(model.poses), doubt_of(model, agreeing)
    if missing := set(range(len(photos))) - {*model.poses, *given}:
        model = linker.outlines.extend(model, linker.links, missing, _points(model, agreeing)[0][::10])
        agreeing = model.triangulate(linker.links, 0.5)
    placed = sorted({*model.poses, *given})
    warnings = [
        f"{photos[n].name} could not be placed, and was left out. {search.advice(n)}"
        for n in sorted(missing)
        if n not in placed
    ]
    if doubt > _DOUBTFUL and len(model.poses) == matched:  # outlines, where they were used, settle it
        warnings.append(_UNCERTAIN.format(min(doubt, 90)))
    if linker.outlines.contradict(model):
        warnings.append(_MASKS_DISAGREE)
    if given and len({tuple(given[n].centre) for n in model.fixed}) < 2:
        warnings.append("The photos match only one of the given cameras, so their scale is a guess. Give a second.")
    yield from (Notice(text, warning=True) for text in warnings)
    if not given:
        model = yield from _stood_up(model, agreeing, linker, images)

    cameras = {n: given.get(n) or frame.release(model.camera(n)).resized(*images[n].size) for n in placed}
    sizes = [view.rgba.shape[1::-1] for view in views]
    matches = {
        (placed.index(a), placed.index(b)): (link.source / sizes[a], link.target / sizes[b])
        for (a, b), link in agreeing.items()
        if a < b
    }
    return Placement(cameras, matches, {"correspondence": search.provider})


def _matching_view(name: str, image: Decoded, camera: Camera | None, frame: SceneFrame) -> View:
    """A photo without a camera gets a stand-in, with the focal length that its tags or experience suggest."""
    (width, height), focal = image.size, image.tags.focal or 1.1 * max(image.size)
    camera = frame.adopt(camera) if camera else Camera(width, height, focal, focal, width / 2, height / 2, np.eye(4))
    zoom = min((_PIXELS / (width * height)) ** 0.5, 1.5)
    return resized(ideal_view(View(name, camera, image.rgba), np.inf), (round(width * zoom), round(height * zoom)))


def _stood_up(model: Model, agreeing: Links, linker: Linker, images: list[Decoded]) -> Generator[Notice, None, Model]:
    points, subject = _points(model, agreeing)
    flights = {view: flight for view in model.poses if (flight := images[view].tags.flight)}
    if len(flights) >= 2:
        if earth := onto_earth([model.poses[view] for view in flights], list(flights.values())):
            yield Notice("The result is in metres, with +X east and +Y north, from the drone's GPS and gimbal.")
            return centred(earth.rotation, earth.scale, subject).move(model)
        yield Notice(
            "The drone's GPS positions are too close or too far off, so the result is not in metres.", warning=True
        )
    rotation = level_rotation(model, points, {view: linker.greys[view] for view in sorted(model.poses)})
    return centred(rotation, None, subject).move(model)


def _points(model: Model, agreeing: Links) -> tuple[Doubles, Doubles]:
    """All that are not far away, and the nearer of those in the middle of the frames."""
    points, central = [], []
    for (source, _), link in agreeing.items():
        depths, size = model.depths[source][link.patches], 2 * model.optics(source).middle
        middle = (np.abs(link.source / size - 0.5) < 0.35).all(1)
        points.append(model.points(source, link[depths > np.percentile(depths, 80) / 8]))
        central.append(model.points(source, link[middle & (depths > np.percentile(depths, 90) / 2)]))
    return np.concatenate(points), np.concatenate(central if sum(map(len, central)) > 20 else points)
