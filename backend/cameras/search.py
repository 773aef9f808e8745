"""The search for one model that holds every view: plain features first, and costlier means only if needed."""

from collections.abc import Generator, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from backend.cameras.alignment import onto
from backend.cameras.bundle import settle
from backend.cameras.graph import Pair, matches_of, partners, strength, thinned
from backend.cameras.lenses import is_unknown, may_be_zoomed
from backend.cameras.linking import Linker
from backend.cameras.mapping import MIN_STRENGTH, Mapper, support
from backend.cameras.model import Model, Optics, Pose
from backend.cameras.motion import Motion, motion_between
from backend.cameras.polish import is_sound, polish, shows_depth, weak_views
from backend.priors.matcher import learned_matcher
from backend.progress import between
from protocol.errors import FewviewError
from protocol.events import Notice

_OVERLAP = "Neighbouring photos should be sharp, show mostly the same things, and be at most about 30 degrees apart."
_MASKS = "Mask the background out, with alpha or a file such as masks/NAME.png, or walk around the subject instead."


class Search:
    def __init__(
        self, linker: Linker, lenses: list[Optics], lens_of: list[int], known: dict[int, Pose], seed: int
    ) -> None:
        self._linker, self._believed, self._known, self._seed = linker, lenses, known, seed
        self._empty = Model(lenses, lens_of, {}, [], list(range(len(lenses))))
        self._unknown = set(range(len(lens_of))) - known.keys()
        self._turned = False
        self.provider = "built-in SIFT and patches"

    def run(self) -> Generator[float | Notice, None, Model]:
        """Yields the fraction done."""
        linker = self._linker
        yield from between(linker.link_plainly(), 0, 0.35)
        self._empty.depths = linker.no_depths()
        model = yield from between(self._map(self._empty, None, 2 if self._known else 1), 0.35, 0.42)
        for other in self._other_lenses():
            if self._explained(model) > 0.7 or (model and len(model.poses) > 6):
                break
            rival = yield from between(self._map(other, None, 2 if self._known else 1), 0.42, 0.42)
            if self._explained(rival) > self._explained(model) + 0.15:
                model, self._empty = rival, other

        if weak := self._unknown & weak_views(model or self._empty, linker.links):
            yield from between(linker.link_tilted(weak), 0.45, 0.65)
            model = yield from between(self._map(self._empty, model, 3), 0.65, 0.7)
        if model and self._missing(model) and may_be_zoomed(model):
            model = yield from between(self._with_zoomed(model), 0.7, 0.7)
        if (missing := self._missing(model)) and (model or not self._turned):
            model = yield from self._with_learned(model, missing)
        model = model and (yield from between(polish(model, linker), 0.8, 1))
        if not model or self._missing(model) == self._unknown or not is_sound(model, linker.links):
            raise self._failure()
        if not shows_depth(model, linker.links):
            self._turned = True
            raise self._failure()
        return model

    def advice(self, view: int) -> str:
        """For a view that was not placed."""
        if strength(self._linker.links, view) < MIN_STRENGTH:
            return f"It has too little in common with the others. {_OVERLAP}"
        return "Add a photo between it and the others, so that some of what it shows is in three photos."

    def _other_lenses(self) -> list[Model]:
        """For photos without tags, starts that the adjuster could not reach: a wide lens, a long one, or one each."""
        empty, lenses = self._empty, self._empty.lenses
        zooms = (0.5, 2.2) if any(map(is_unknown, lenses)) else ()
        others = [
            replace(empty, lenses=[each.zoomed(zoom) if is_unknown(each) else each for each in lenses])
            for zoom in zooms
        ]
        return others + [empty.loosened(zooming=True)] * may_be_zoomed(empty)

    def _missing(self, model: Model | None) -> set[int]:
        return self._unknown - (model.poses.keys() if model else set())

    def _explained(self, model: Model | None) -> float:
        """The share of all matches."""
        links = self._linker.links
        return support(model, links) / sum(link.trust.sum() for link in links.values()) if model else 0

    def _map(self, empty: Model, earlier: Model | None, tries: int) -> Generator[float, None, Model | None]:
        """The best model of the present links. It starts afresh, in a few ways if the first leaves views out."""
        links, models = self._linker.links, [earlier] if earlier else []
        mapper, placed = Mapper(links, self._linker.outlines, self._seed), set[int]()
        for number, start in enumerate(islice(self._starts(mapper, empty, placed), tries)):
            grown = yield from between(mapper.extend(start), number / tries, (number + 1) / tries)
            doubtful = self._linker.outlines.contradict(grown)
            if grown.poses.keys() == placed and not any(map(self._linker.outlines.contradict, models)):
                break
            placed |= set() if doubtful else grown.poses.keys()
            if self._missing(grown) < self._unknown and (not self._known or self._known.keys() & grown.poses.keys()):
                models.append(self._in_known_frame(self._closed(grown)))
                if not self._missing(grown) and not doubtful:
                    break
        for model in models:
            model.triangulate(links, 1.0)
        return max(models, key=mapper.merit, default=None)

    def _starts(self, mapper: Mapper, empty: Model, placed: set[int]) -> Iterator[Model]:
        """From the given cameras, and then from the strongest pairs that are not both in `placed`."""
        links = self._linker.links
        if len(self._known) > 1:
            given = replace(empty.copy(), poses=dict(self._known), fixed=frozenset(self._known))
            given.triangulate(links, 1.0)
            yield given
            placed.clear()
        pairs = [(a, b) for a, b in links if a < b and partners(links, a)[b] >= MIN_STRENGTH]
        for a, b in sorted(pairs, key=lambda pair: -self._promise(pair))[:30]:
            if {a, b} <= placed:
                continue
            here, there, _ = matches_of(links, a, b)
            motion = motion_between(self._believed[a], here, self._believed[b], there, self._seed)
            self._turned |= motion == Motion.TURNED
            if motion == Motion.TURNTABLE:
                raise FewviewError(f"The subject turned while its background stood still, as on a turntable. {_MASKS}")
            if motion == Motion.MOVED and (model := mapper.begin(empty, a, b)):
                yield model

    def _promise(self, pair: Pair) -> float:
        """Many matches, unless a plain shift or turn of the image explains them."""
        link = self._linker.links[pair]
        rows = np.column_stack([link.source, np.ones(len(link))])
        misses = np.linalg.norm(rows @ np.linalg.lstsq(rows, link.target)[0] - link.target, axis=1)
        return float(link.trust.sum() * min(np.median(misses), 8))

    def _with_zoomed(self, model: Model) -> Generator[float, None, Model]:
        """Tries the missing views with lenses of their own."""
        lens_of = [view if view in self._missing(model) else lens for view, lens in enumerate(model.lens_of)]
        mapper = Mapper(self._linker.links, self._linker.outlines, self._seed)
        larger = yield from mapper.extend(replace(model, lens_of=lens_of))
        return larger if len(larger.poses) > len(model.poses) else model

    def _with_learned(self, model: Model | None, missing: set[int]) -> Generator[float | Notice, None, Model | None]:
        if not (matcher := (yield from learned_matcher())):
            return model
        self.provider = matcher.name
        yield from between(self._linker.link_learned(matcher, missing), 0.7, 0.78)
        return (yield from between(self._map(self._empty, model, 2), 0.78, 0.8))

    def _closed(self, model: Model) -> Model:
        """Errors add up around a ring of views, until the matches that would close it look wrong. Gives them a try."""
        links = self._linker.links
        best = settle(model, sample := thinned(links, 250), (1.0,))
        for scales in ((6.0, 2.0, 1.0), (25.0, 8.0, 3.0, 1.0)):
            agreeing, placed = best.triangulate(links, 1.0), best.among_placed(links)
            left_out = [pair for pair, link in placed.items() if link.trust.sum() > 10 and pair not in agreeing]
            if len(best.poses) < 5 or not left_out:
                break
            (other := settle(best.copy(), sample, scales)).triangulate(links, 1.0)
            best = max(best, other, key=lambda model: support(model, links))
        return best

    def _in_known_frame(self, model: Model) -> Model:
        if not self._known or model.fixed:
            return model
        shared = {view: pose for view, pose in self._known.items() if view in model.poses}
        model = onto([model.poses[view] for view in shared], list(shared.values())).move(model)
        model = replace(model, poses=model.poses | shared, fixed=frozenset(shared))
        return settle(model, thinned(self._linker.links, 250), (8.0, 3.0, 1.0))

    def _failure(self) -> FewviewError:
        if self._turned:
            return FewviewError(
                "The photos show no depth: they were taken from one spot, or show something flat or far away. "
                "Step sideways between photos, rather than turning or zooming. On a turntable, mask the background."
            )
        others = "those that have cameras" if self._known else "each other"
        return FewviewError(f"The photos share nothing with {others} that could be matched. {_OVERLAP}")
