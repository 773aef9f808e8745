"""Links between the views of a job, made with as much effort as each pair needs."""

from collections.abc import Iterable, Iterator
from itertools import combinations

import numpy as np

from backend.cameras.features import Features, Guesses, detect, grey_of, match
from backend.cameras.model import Links, Model, squares
from backend.cameras.patches import Link, find_patches, grow
from backend.kernels.threads import each
from backend.views.batches import in_batches
from protocol.arrays import Bytes

Pair = tuple[int, int]
_FEATURE_PIXELS = 200_000
"""SIFT doubles each side. It only has to start the patches off, which do the measuring."""
_PARTNERS = 6


class Linker:
    """Its generators yield the fraction done."""

    def __init__(self, images: list[Bytes]) -> None:
        self.images = images
        self.greys = each(grey_of, images)
        self._patches = each(find_patches, self.greys, images)
        self._features: list[Features] = []
        self._guesses: dict[Pair, Guesses] = {}
        self.links: Links = {}

    def no_depths(self) -> list[np.ndarray]:
        return [np.full(len(patches.xy), np.nan) for patches in self._patches]

    def link_plainly(self) -> Iterator[float]:
        self._features = yield from in_batches(self._detect, range(len(self.images)), 0, 0.4)
        yield from self._link(list(combinations(range(len(self.images)), 2)))

    def link_tilted(self, views: set[int]) -> Iterator[float]:
        """Looks again at the pairs that have one of these views."""

        def tilted(view: int) -> Features:
            parts = [self._detect(view, 1200, 1.8, turn * np.pi / 5) for turn in range(5)]
            return Features.joined([self._features[view], *parts])

        everyone = range(len(self.images))
        self._features = yield from in_batches(tilted, everyone, 0, 0.4)
        yield from self._link([pair for pair in combinations(everyone, 2) if views & set(pair)])

    def link_guided(self, model: Model) -> Iterator[float]:
        """Links the placed views again, from guesses that fit their cameras, and by way of third views."""
        agreeing = model.triangulate(self.links, 1.0)

        def regrow(pair: Pair) -> Links:
            guesses = self._guesses[pair]
            for a, b in (pair, pair[::-1]):
                found = [agreeing[a, b].guesses()] if (a, b) in agreeing else []
                found += [
                    _by_way_of(agreeing[a, c], agreeing[c, b])
                    for c in model.poses
                    if {(a, c), (c, b)} <= agreeing.keys()
                ]
                for part in found:
                    guesses = (part if a < b else part.reversed()) + guesses
            depths = model.pair_depths(*pair, guesses.source, guesses.target)
            fitting = squares(model.offsets(*pair, guesses.source, guesses.target, depths)) < 2.5**2
            return self._grown(pair, guesses[fitting], 4) if fitting.sum() >= 5 else {}

        pairs = list(combinations(sorted(model.poses), 2))
        self._replace(pairs, (yield from in_batches(regrow, pairs)))

    def _detect(self, view: int, count: int = 3000, tilt: float = 1, direction: float = 0) -> Features:
        grey = self.greys[view]
        return detect(grey, count, min((_FEATURE_PIXELS / grey.size) ** 0.5, 1), tilt, direction)

    def _link(self, pairs: list[Pair]) -> Iterator[float]:
        found = yield from in_batches(
            lambda pair: match(self._features[pair[0]], self._features[pair[1]], 0.92), pairs, 0.4, 0.7
        )
        self._guesses |= zip(pairs, found, strict=True)
        grown = yield from in_batches(lambda pair: self._grown(pair, self._guesses[pair], 8), pairs, 0.7, 1)
        self._replace(pairs, grown)

    def _replace(self, pairs: Iterable[Pair], grown: list[Links]) -> None:
        for (a, b), links in zip(pairs, grown, strict=True):
            self.links.pop((a, b), None), self.links.pop((b, a), None)
            self.links |= links

    def _grown(self, pair: Pair, guesses: Guesses, smallest: int) -> Links:
        """In both directions, where they agree."""
        a, b = (self._patches[view] for view in pair)
        if not (forth := grow(a, b, guesses, smallest)):
            return {}
        if not (back := grow(b, a, (forth.guesses() + guesses).reversed(), smallest)):
            return {}
        links = {pair: _returning(forth, back), pair[::-1]: _returning(back, forth)}
        return links if min(map(len, links.values())) >= 8 else {}


def _returning(forth: Link, back: Link) -> Link:
    return forth[squares(back.carry(forth.target)[0] - forth.source) < 3**2]


def _by_way_of(first: Link, second: Link) -> Guesses:
    targets, warps, distances = second.carry(first.target)
    parts = first.source, targets, warps @ first.warps
    return Guesses(*(part[distances < 10][:200] for part in parts))
