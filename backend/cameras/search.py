"""The search for one model that holds every view: plain features first, and costlier means only if needed."""

from collections.abc import Generator, Iterator

from backend.cameras.linking import Linker
from backend.cameras.mapping import MIN_MATCHES, begin, extend, matches_of, partners, settle, thinned
from backend.cameras.model import Model, Pose
from backend.cameras.motion import Motion, motion_between
from protocol.errors import FewviewError

_OVERLAP = "Neighbouring photos should be sharp, show mostly the same things, and be at most about 30 degrees apart."


class Search:
    def __init__(self, linker: Linker, empty: Model, known: dict[int, Pose], names: list[str], seed: int) -> None:
        self._linker, self._empty, self._known, self._names, self._seed = linker, empty, known, names, seed
        self._motions: dict[tuple[int, int], Motion] = {}
        self.provider = "built-in SIFT and patches"

    def run(self) -> Generator[float, None, Model]:
        linker = self._linker
        yield from (0.3 * done for done in linker.link_plainly())
        model = yield from self._map(0.35)
        if weak := self._weak(model):
            yield from (0.4 + 0.3 * done for done in linker.link_tilted(weak))
            model = yield from self._map(0.75)
        if not model:
            raise self._failure()
        yield from (0.8 + 0.15 * done for done in linker.link_guided(model))
        return settle(model, linker.links, (0.7, 0.3))

    def advice(self, view: int) -> str:
        if partners(self._linker.links, view).total() < MIN_MATCHES:
            return f"It has too little in common with the others. {_OVERLAP}"
        return "Add a photo between it and the others."

    def _weak(self, model: Model | None) -> set[int]:
        agreeing = model.inliers(model.among_placed(self._linker.links), 1.5) if model else {}
        return {view for view in range(len(self._names)) if partners(agreeing, view).total() < 400}

    def _map(self, fraction: float) -> Generator[float, None, Model | None]:
        links = thinned(self._linker.links)
        for a, b in self._starts():
            if model := begin(self._empty, links, a, b, self._seed):
                work = extend(model, links, self._seed)
                try:
                    while True:
                        next(work)
                        yield fraction
                except StopIteration as end:
                    return settle(end.value, self._linker.links, (1.0,))
        return None

    def _starts(self) -> Iterator[tuple[int, int]]:
        links = self._linker.links
        for a, b in sorted((pair for pair in links if pair[0] < pair[1]), key=lambda pair: -len(links[pair])):
            here, there = matches_of(links, a, b)
            if len(here) >= MIN_MATCHES:
                motion = motion_between(self._empty.optics(a), here, self._empty.optics(b), there, self._seed)
                self._motions[a, b] = motion
                if motion == Motion.MOVED:
                    yield a, b

    def _failure(self) -> FewviewError:
        return FewviewError(f"The photos share nothing that could be matched. {_OVERLAP}")
