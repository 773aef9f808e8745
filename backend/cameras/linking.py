"""Links between the views of a job, made with as much effort as each pair needs."""

from collections.abc import Callable, Generator
from itertools import combinations

import numpy as np

from backend.cameras.graph import Links, Pair, best_pairs
from backend.cameras.model import Model, squares
from backend.cameras.outlines import Outlines
from backend.cameras.patches import Link, Patches, find_patches, grow
from backend.images.features import Features, Guesses, detect, grey_of, match, with_warps
from backend.kernels.threads import each
from backend.progress import in_batches
from protocol.arrays import Bytes, Floats

_FEATURE_PIXELS = 200_000
"""SIFT doubles each side. It only has to start the patches off, which do the measuring."""
_PARTNERS = 6
Work = Generator[float, None, None]


class Linker:
    """Its generators yield the fraction done."""

    def __init__(self, images: list[Bytes]) -> None:
        self.images, self.greys, self.outlines = images, each(grey_of, images), Outlines(images)
        self.links: Links = {}
        self._patches: list[Patches] = []
        self._features: list[Features] = []
        self._guesses: dict[Pair, Guesses] = {}

    def no_depths(self) -> list[np.ndarray]:
        return [np.full(len(patches.xy), np.nan) for patches in self._patches]

    def link_plainly(self) -> Work:
        everyone = range(len(self.images))
        self._patches = yield from in_batches(lambda n: find_patches(self.greys[n], self.images[n]), everyone, 0, 0.25)
        self._features = yield from in_batches(self._detect, everyone, 0.25, 0.5)
        pairs = list(combinations(everyone, 2))
        if len(everyone) > 2 * _PARTNERS:  # a few large features tell which pairs are worth the rest
            large = [features.largest(600) for features in self._features]
            found = yield from in_batches(lambda pair: match(large[pair[0]], large[pair[1]], 0.8), pairs, 0.5, 0.5)
            self._guesses |= zip(pairs, found, strict=True)
            pairs = best_pairs({pair: len(self._guesses[pair]) for pair in pairs}, _PARTNERS + 1)
        yield from self._link(pairs)

    def link_tilted(self, views: set[int]) -> Work:
        """Looks again at the pairs that have one of these views."""

        def tilted(view: int) -> Features:
            parts = [self._detect(view, 1000, 1.8, turn * np.pi / 5) for turn in range(5)]
            return Features.joined([self._features[view], *parts])

        pairs = self._likeliest([pair for pair in self._guesses if views & set(pair)], 12, views)
        needed = sorted({view for pair in pairs for view in pair})
        for view, features in zip(needed, (yield from in_batches(tilted, needed, 0, 0.5)), strict=True):
            self._features[view] = features
        yield from self._link(pairs)

    def link_learned(self, matcher: Callable[[Bytes, Bytes], Floats], views: set[int]) -> Work:
        """Its matches are guesses like any others, so one that is wrong does no harm."""
        pairs = self._likeliest([pair for pair in self._guesses if views & set(pair)], 4, views)
        for done, pair in enumerate(pairs, 1):
            found = matcher(*(self.images[view][..., :3] for view in pair)).astype(np.float64)
            self._guesses[pair] = with_warps(found[:, :2], found[:, 2:]) + self._guesses[pair]
            self._replace(pair, self._grown(pair, self._guesses[pair], 4))
            yield done / len(pairs)

    def link_guided(self, model: Model) -> Work:
        """Links the placed views again, from guesses that fit their cameras, and from what third views measured."""
        agreeing = model.triangulate(self.links, 1.0)

        def regrow(pair: Pair) -> Links:
            a, b = pair
            guesses = self._guesses[pair]
            for (source, third), link in agreeing.items():
                if source in pair and third not in pair:
                    foreseen = _foreseen(model, (source, third), link[:300], a + b - source)
                    guesses = (foreseen if source == a else foreseen.reversed()) + guesses
            guesses = agreeing[pair].guesses() + guesses if pair in agreeing else guesses
            depths = model.pair_depths(a, b, guesses.source, guesses.target)
            fitting = squares(model.carried(a, b, guesses.source, depths) - guesses.target) < 2.5**2
            return self._grown(pair, guesses[fitting], 4)

        placed = list(combinations(sorted(model.poses), 2))
        facing = {(a, b): float(model.poses[a].rotation[:, 2] @ model.poses[b].rotation[:, 2]) for a, b in placed}
        pairs = best_pairs({pair: len(agreeing.get(pair, ())) + facing[pair] for pair in placed}, _PARTNERS)
        grown = dict(zip(pairs, (yield from in_batches(regrow, pairs)), strict=True))
        for pair in placed:
            self._replace(pair, grown.get(pair, {}))

    def _detect(self, view: int, count: int = 2500, tilt: float = 1, direction: float = 0) -> Features:
        grey = self.greys[view]
        return detect(grey, count, min((_FEATURE_PIXELS / grey.size) ** 0.5, 1), tilt, direction)

    def _likeliest(self, pairs: list[Pair], count: int, views: set[int]) -> list[Pair]:
        """For each of the views."""
        ranked = sorted(pairs, key=lambda pair: -len(self.links.get(pair, ())) - len(self._guesses[pair]))
        return sorted({pair for view in views for pair in [pair for pair in ranked if view in pair][:count]})

    def _link(self, pairs: list[Pair]) -> Work:
        features = self._features
        found = yield from in_batches(lambda pair: match(features[pair[0]], features[pair[1]], 0.92), pairs, 0.5, 0.8)
        self._guesses |= zip(pairs, found, strict=True)
        pairs = best_pairs({pair: len(self._guesses[pair]) for pair in pairs}, 2 * _PARTNERS)
        grown = yield from in_batches(lambda pair: self._grown(pair, self._guesses[pair], 8), pairs, 0.8, 1)
        for pair, links in zip(pairs, grown, strict=True):
            self._replace(pair, links)
        kept = best_pairs({(a, b): link.trust.sum() for (a, b), link in self.links.items() if a < b}, _PARTNERS)
        self.links = {pair: self.links[pair] for a, b in kept for pair in ((a, b), (b, a))}

    def _replace(self, pair: Pair, links: Links) -> None:
        self.links = {key: link for key, link in self.links.items() if key not in (pair, pair[::-1])} | links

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


def _foreseen(model: Model, pair: Pair, link: Link, view: int) -> Guesses:
    """Where another view should see the link's patches. A patch's warp gives its slant, and so its warp there."""
    places, depths = [], model.depths[pair[0]][link.patches]
    depths = depths - model.pair_depths(*pair, link.source, link.target)
    for offset in np.eye(3, 2):
        pixels, seen_at = link.source + offset, link.target + link.warps @ offset
        places.append(model.carried(pair[0], view, pixels, depths + model.pair_depths(*pair, pixels, seen_at)))
    warps = np.stack([places[0] - places[2], places[1] - places[2]], 2)
    framed = (np.abs(places[2] / model.optics(view).middle - 1) < 1).all(1)
    return Guesses(link.source, places[2], warps)[framed & (np.linalg.det(warps) > 0.1)]
