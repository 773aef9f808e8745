"""Places views one after another. With so few, every choice is tried in several ways, and the best is kept."""

from collections import Counter
from collections.abc import Generator, Iterator

import numpy as np

from backend.cameras.bundle import adjust
from backend.cameras.estimators import absolute_pose, relative_poses
from backend.cameras.model import Links, Model, Pose, by_source
from protocol.arrays import Doubles

MIN_MATCHES = 40
"""Between two views, counting both directions."""
_MIN_TIES = 10
_SAMPLE = 250


def thinned(links: Links, count: int = _SAMPLE) -> Links:
    """Patches are in random order, so the first of each link are a fair sample, and largely the same ones."""
    return {pair: link[:count] for pair, link in links.items()}


def matches_of(links: Links, a: int, b: int) -> tuple[Doubles, Doubles]:
    """Pixels in a and in b, from the links in both directions."""
    forth = [(links[a, b].source, links[a, b].target)] if (a, b) in links else []
    back = [(links[b, a].target, links[b, a].source)] if (b, a) in links else []
    here, there = zip(*forth, *back, (np.zeros((0, 2)), np.zeros((0, 2))), strict=True)
    return np.concatenate(here), np.concatenate(there)


def settle(model: Model, links: Links, scales: tuple[float, ...], steps: int = 12) -> Model:
    """Chooses the matches that agree and adjusts to them, once for each scale of error."""
    for scale in scales:
        model = adjust(model, model.triangulate(links, 1.5 * scale), scale, steps)
    return model


def support(model: Model, links: Links) -> float:
    """How many matches the model explains, counting close ones for more."""
    errors = [model.errors(pair, link) for pair, link in model.among_placed(links).items()]
    return float(sum(np.maximum(1 - each / 2, 0).sum() for each in errors))


def begin(empty: Model, links: Links, a: int, b: int, seed: int) -> Model | None:
    """From two views. A third, if there is one, settles what two leave open."""
    here, there = matches_of(links, a, b)
    models = []
    for pose in relative_poses(empty.optics(a), here, empty.optics(b), there, seed):
        model = empty.copy()
        model.poses = {a: Pose(np.eye(3), np.zeros(3)), b: pose}
        model = settle(model, links, (1.0,))
        thirds = (_with(model, links, view, seed) for view in _waiting(model, links)[:2])
        models.append(next(filter(None, thirds), model))
    return max(models, key=lambda model: support(model, links), default=None)


def extend(model: Model, links: Links, seed: int) -> Generator[None, None, Model]:
    """Adds every view that fits, and yields after each attempt."""
    while True:
        for view in _waiting(model, links):
            larger = _with(model, links, view, seed)
            yield
            if larger:
                model = larger
                break
        else:
            return model


def partners(links: Links, view: int) -> Counter[int]:
    """How many matches the view has with each other one."""
    counts: Counter[int] = Counter()
    for (a, b), link in links.items():
        if view in (a, b):
            counts[a + b - view] += len(link)
    return counts


def ties(agreeing: Links, view: int) -> int:
    """The points that the view shares with two others at once. They fix its distance, and are hard to get by luck."""
    count = 0
    for source, own in by_source(agreeing).items():
        patches, sightings = np.unique(np.concatenate([link.patches for link in own.values()]), return_counts=True)
        if source == view:
            count += int((sightings > 1).sum())
        elif (source, view) in own:
            count += int(np.isin(own[source, view].patches, patches[sightings > 1]).sum())
    return count


def _waiting(model: Model, links: Links) -> list[int]:
    """The views that might be placed next, the most promising first."""
    promise = {}
    for view in set(range(len(model.lens_of))) - model.poses.keys():
        counts = [count for other, count in partners(links, view).items() if other in model.poses]
        if sum(counts) >= MIN_MATCHES:
            promise[view] = max(counts) + 3 * len(_sightings(model, links, view)[0])
    return sorted(promise, key=lambda view: -promise[view])


def _sightings(model: Model, links: Links, view: int) -> tuple[Doubles, Doubles]:
    """Pixels of the view, and the known points that they show."""
    pixels, points = [np.zeros((0, 2))], [np.zeros((0, 3))]
    for source in model.poses:
        if link := links.get((source, view)):
            link = link[model.depths[source][link.patches] > 0]
            pixels.append(link.target)
            points.append(model.points(source, link))
    return np.concatenate(pixels), np.concatenate(points)


def _with(model: Model, links: Links, view: int, seed: int) -> Model | None:
    own = {pair: link for pair, link in links.items() if view in pair and sum(pair) - view in model.poses}
    options = sorted(_placings(model, own, view, seed), key=lambda option: -_fit(option, own))
    for option in options[:2]:
        if _holds(option := settle(option, links, (3.0, 1.0), 8), links, own, view):
            return option
    return None


def _holds(model: Model, links: Links, own: Links, view: int) -> bool:
    agreeing = model.inliers(model.among_placed(links), 1.5)
    found, offered = partners(agreeing, view), partners(own, view)
    if found.total() < MIN_MATCHES:
        return False
    best = max(found, key=found.__getitem__)
    return found[best] > 0.4 * offered[best] and ties(agreeing, view) >= _MIN_TIES


def _placings(model: Model, own: Links, view: int, seed: int) -> Iterator[Model]:
    """From the known points that the view sees, and from its pose relative to its best partners."""

    def placed(pose: Pose, zoom: float = 1) -> Model:
        option = model.copy()
        option.poses[view] = pose
        option.lenses[model.lens_of[view]] = model.optics(view).zoomed(zoom)
        return option

    pixels, points = _sightings(model, own, view)
    optics, shared = model.optics(view), model.lens_of[view] in [model.lens_of[other] for other in model.poses]
    if len(pixels) >= 6 and (
        found := absolute_pose(optics, pixels, points, not shared and optics.doubts[0] > 0.2, seed)
    ):
        yield (option := placed(*found))
        if _fit(option, own) > 0.5 * sum(map(len, own.values())) and len(pixels) > 100:
            return
    for other, count in partners(own, view).most_common(2):
        if count < MIN_MATCHES / 2:
            break
        base, (there, here) = model.poses[other], matches_of(own, other, view)
        for pose in relative_poses(model.optics(other), there, optics, here, seed):
            rotation, direction = base.rotation @ pose.rotation, base.rotation @ pose.centre
            rays = optics.rays(pixels) @ rotation.T
            # Each known point says how far along that direction the view must be.
            across, needed = np.cross(direction, rays), np.cross(points - base.centre, rays)
            distances = (across * needed).sum(1) / ((across**2).sum(1) + 1e-12)
            if len(distances := distances[distances > 0]):
                votes = (np.abs(np.log(distances[:300, None] / distances)) < 0.03).sum(1)
                yield placed(Pose(rotation, base.centre + direction * distances[votes.argmax()]))


def _fit(model: Model, own: Links) -> float:
    """Before any adjustment: how many matches roughly fit a new view, with more weight on known points."""
    total = 0.0
    for pair, link in own.items():
        alone = model.errors(pair, link, model.pair_depths(*pair, link.source, link.target))
        total += np.maximum(1 - alone / 3, 0).sum() + np.maximum(1 - model.errors(pair, link) / 6, 0).sum()
    return total
