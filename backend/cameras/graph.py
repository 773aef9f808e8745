"""Questions about the links between views."""

from collections import defaultdict
from collections.abc import Mapping
from typing import TypeAlias

import numpy as np

from backend.cameras.patches import Link
from protocol.arrays import Doubles

Pair: TypeAlias = tuple[int, int]
Links: TypeAlias = dict[Pair, Link]
"""By source view and target view."""


def by_source(links: Links) -> dict[int, Links]:
    groups: dict[int, Links] = defaultdict(dict)
    for pair, link in links.items():
        groups[pair[0]][pair] = link
    return groups


def thinned(links: Links, count: int) -> Links:
    """Patches are in random order, so the first of each link are a fair sample, and largely the same ones."""
    return {pair: link[:count] for pair, link in links.items()}


def matches_of(links: Links, a: int, b: int) -> tuple[Doubles, Doubles, Doubles]:
    """Pixels in a, pixels in b and their trust, from the links in both directions."""
    parts = [(np.zeros((0, 2)), np.zeros((0, 2)), np.zeros(0))]
    parts += [(link.source, link.target, link.trust) for link in [links.get((a, b))] if link]
    parts += [(link.target, link.source, link.trust) for link in [links.get((b, a))] if link]
    here, there, trust = map(np.concatenate, zip(*parts, strict=True))
    return here, there, trust


def partners(links: Links, view: int) -> dict[int, float]:
    """The trust of the view's matches with each other view, the greatest first."""
    totals: dict[int, float] = defaultdict(float)
    for (a, b), link in links.items():
        if view in (a, b):
            totals[a + b - view] += link.trust.sum()
    return dict(sorted(totals.items(), key=lambda item: -item[1]))


def strength(links: Links, view: int) -> float:
    return sum(partners(links, view).values())


def ties(links: Links, view: int) -> int:
    """The points that the view shares with two others at once. They fix its distance, and are hard to get by luck."""
    count = 0
    for source, own in by_source(links).items():
        if source == view or (source, view) in own:
            patches, sightings = np.unique(np.concatenate([link.patches for link in own.values()]), return_counts=True)
            shared = patches[sightings > 1]
            count += len(shared) if source == view else int(np.isin(own[source, view].patches, shared).sum())
    return count


def best_pairs(scores: Mapping[Pair, float], each_view: int) -> list[Pair]:
    """Each view's best few, and those that it takes to keep the views connected. Work then grows with the views."""
    taken: dict[int, int] = defaultdict(int)
    groups, pairs = {view: view for pair in scores for view in pair}, []
    for a, b in sorted(scores, key=lambda pair: -scores[pair]):
        if min(taken[a], taken[b]) < each_view or groups[a] != groups[b]:
            pairs.append((a, b))
            groups = {view: groups[a] if group == groups[b] else group for view, group in groups.items()}
        taken[a], taken[b] = taken[a] + 1, taken[b] + 1
    return sorted(pairs)
