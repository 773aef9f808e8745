"""Places views one after another. With so few, every choice is tried in several ways, and the best is kept."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass

import numpy as np

from backend.cameras.bundle import settle
from backend.cameras.estimators import absolute_pose, relative_poses
from backend.cameras.graph import Links, matches_of, partners, strength, thinned, ties
from backend.cameras.lenses import is_unknown
from backend.cameras.model import Model, Pose
from backend.cameras.outlines import Outlines
from protocol.arrays import Doubles

MIN_STRENGTH = 30
"""The trust that a view's matches must add up to. Unrelated photos reach about half of it."""
_SAMPLE = 250


@dataclass(frozen=True, eq=False)
class _Option:
    view: int
    model: Model
    fit: float
    sure: bool = False


def support(model: Model, links: Links) -> float:
    """The trust of the matches that the model explains, counting close ones for more."""
    placed = model.among_placed(links).items()
    return float(sum(np.maximum(1 - model.errors(pair, link) / 2, 0) @ link.trust for pair, link in placed))


def is_held(agreeing: Links, view: int, placed: int, min_ties: int) -> bool:
    """Whether enough agrees, and from the third view on also fixes its distance: ties, or a second partner."""
    trusts = [*partners(agreeing, view).values(), 0, 0]
    return sum(trusts) >= MIN_STRENGTH and (
        placed < 3 or trusts[1] >= MIN_STRENGTH / 2 or ties(agreeing, view) >= min_ties
    )


class Mapper:
    """Its generators yield the share of the views that is placed."""

    def __init__(self, links: Links, outlines: Outlines, seed: int) -> None:
        self._outlines = outlines
        self._links, self._sample, self._seed = links, thinned(links, _SAMPLE), seed
        self._relative: dict[tuple[int, ...], list[Pose]] = {}

    def begin(self, empty: Model, a: int, b: int) -> Model | None:
        """From two views. A third, if there is one, settles what two leave open."""
        models = []
        for pose in self._relative_poses(empty, a, b):
            model = empty.copy()
            model.poses = {a: Pose(np.eye(3), np.zeros(3)), b: pose}
            model = settle(model, self._sample, (1.0,))
            if strength(model.triangulate(self._links, 1.0), a) >= MIN_STRENGTH:
                models.append(self._with_next(model, adjusting=True) or model)
        return max(models, key=lambda model: support(model, self._links), default=None)

    def extend(self, model: Model) -> Generator[float, None, Model]:
        """Adds every view that fits."""
        adjusted = len(model.poses)
        while larger := self._with_next(model, adjusting := len(model.poses) + 1 >= 1.4 * adjusted):
            model, adjusted = larger, len(larger.poses) if adjusting else adjusted
            yield len(model.poses) / len(model.lens_of)
        return model

    def merit(self, model: Model) -> tuple[int, bool, float]:
        """Careless masks contradict any model, so outlines only choose between models."""
        return len(model.poses.keys() - model.fixed), not self._outlines.contradict(model), support(model, self._links)

    def _with_next(self, model: Model, adjusting: bool) -> Model | None:
        options: list[_Option] = []
        for view in self._waiting(model)[:6]:
            options += self._options(model, view)
            if options and options[-1].sure:
                break
        options = [option for option in options if option.fit >= MIN_STRENGTH * 0.6]
        held: list[Model] = []
        options.sort(key=lambda option: (not option.sure, -option.fit))
        for option in options[:4]:
            # A rough fit cannot tell close rivals apart.
            if held and (
                options[0].sure or (option.fit < 0.75 * options[0].fit and not self._outlines.contradict(held[-1]))
            ):
                break
            larger = settle(option.model, self._sample, (3.0, 1.0)) if adjusting or not option.sure else option.model
            if self._holds(larger, option.view):
                held.append(larger)
        return max(held, key=self.merit, default=None)

    def _holds(self, model: Model, view: int) -> bool:
        """Few ties will do for now: matching with the cameras' help then finds more, or the view is dropped."""
        agreeing = model.triangulate(self._links, 0.75)
        if not is_held(agreeing, view, 3, 4):
            return False
        best, trust = next(iter(partners(agreeing, view).items()))
        return trust > 0.3 * partners(self._links, view)[best]

    def _own(self, model: Model, view: int) -> Links:
        return {pair: link for pair, link in self._links.items() if view in pair and sum(pair) - view in model.poses}

    def _waiting(self, model: Model) -> list[int]:
        """The views that might be placed next, the most promising first."""
        unplaced = set(range(len(model.lens_of))) - model.poses.keys()
        promise = {view: strength(self._own(model, view), view) for view in sorted(unplaced)}
        return sorted((view for view in promise if promise[view] >= MIN_STRENGTH), key=lambda view: -promise[view])

    def _relative_poses(self, model: Model, a: int, b: int) -> list[Pose]:
        """By all matches, and by the trusted ones alone. They are kept until a focal length changes."""
        key = a, b, *(round(30 * model.optics(view).changes[0]) for view in (a, b))
        if key not in self._relative:
            here, there, trust = matches_of(self._sample, a, b)
            poses: list[Pose] = []
            for chosen in (trust > 0, trust > 0.4):
                for pose in relative_poses(model.optics(a), here[chosen], model.optics(b), there[chosen], self._seed):
                    poses += [] if any(pose.is_near(other) for other in poses) else [pose]
            self._relative[key] = poses
        return self._relative[key]

    def _options(self, model: Model, view: int) -> Iterator[_Option]:
        """From the known points that the view sees, and from its pose relative to its best partners."""
        own, optics = self._own(model, view), model.optics(view)
        sample, (pixels, points) = thinned(own, _SAMPLE), _sightings(model, own, view)

        def option(pose: Pose, zoom: float = 1) -> _Option:
            larger = model.copy()
            larger.poses[view], larger.lenses[model.lens_of[view]] = pose, optics.zoomed(zoom)
            lines, hits = np.sum([_fit(larger, pair, own, sample) for pair in own], axis=0)
            return _Option(view, larger, lines + hits, hits > 100 and lines > 0.7 * strength(own, view))

        may_zoom = is_unknown(optics) and model.lens_of[view] not in [model.lens_of[n] for n in model.poses]
        if len(pixels) >= 6 and (found := absolute_pose(optics, pixels, points, may_zoom, self._seed)):
            yield (first := option(*found))
            if first.sure:
                return
        for other, trust in list(partners(own, view).items())[:3]:
            base = model.poses[other]
            for pose in self._relative_poses(model, other, view) if trust >= MIN_STRENGTH / 2 else []:
                rotation, direction = base.rotation @ pose.rotation, base.rotation @ pose.centre
                # The view is somewhere along that direction. Known points say where, and so do other partners' rays.
                normals, through = _planes_through(model, sample, view, other, rotation)
                rays = optics.rays(pixels) @ rotation.T
                normals = np.concatenate([normals, np.cross(rays, np.cross(direction, rays))])
                reach = ((np.concatenate([through, points]) - base.centre) * normals).sum(1)
                if len(distances := _most_common(reach / (normals @ direction + 1e-30))):
                    yield option(Pose(rotation, base.centre + direction * np.median(distances)))


def _sightings(model: Model, own: Links, view: int) -> tuple[Doubles, Doubles]:
    """Some pixels of the view, and the known points that they show."""
    pixels, points = [np.zeros((0, 2))], [np.zeros((0, 3))]
    for source in model.poses:
        if link := own.get((source, view)):
            link = link[model.depths[source][link.patches] > 0][:_SAMPLE]
            pixels.append(link.target)
            points.append(model.points(source, link))
    return np.concatenate(pixels), np.concatenate(points)


def _planes_through(model: Model, own: Links, view: int, besides: int, rotation: Doubles) -> tuple[Doubles, Doubles]:
    """Two rays that meet span a plane which holds both cameras. For each match, its normal and the other camera."""
    normals, centres = [np.zeros((0, 3))], [np.zeros((0, 3))]
    for other in partners(own, view).keys() - {besides}:
        (here, there, _), pose = matches_of(own, view, other), model.poses[other]
        rays = model.optics(view).rays(here) @ rotation.T, model.optics(other).rays(there) @ pose.rotation.T
        normals.append(np.cross(*rays))
        centres.append(np.tile(pose.centre, (len(here), 1)))
    return np.concatenate(normals), np.concatenate(centres)


def _most_common(values: Doubles) -> Doubles:
    """The largest group of positive values within a tenth of each other."""
    values = np.sort(values[values > 0])
    ends = np.searchsorted(values, 1.1 * values)
    first = int((ends - np.arange(len(ends))).argmax()) if len(ends) else 0
    return values[first : ends[first]] if len(ends) else values


def _fit(model: Model, pair: tuple[int, int], whole: Links, sample: Links) -> tuple[float, float]:
    """Before any adjustment: the trust of the matches that are near their lines, and of those near known points."""
    link, weight = sample[pair], len(whole[pair]) / len(sample[pair])
    alone = model.errors(pair, link, model.pair_depths(*pair, link.source, link.target))
    lines, hits = np.maximum(1 - alone / 4, 0), np.maximum(1 - model.errors(pair, link) / 6, 0)
    return weight * float(lines @ link.trust), weight * float(hits @ link.trust)
