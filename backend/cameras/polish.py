"""Makes a model precise, against matches that its own cameras help to find, and drops what those do not bear out."""

from collections.abc import Generator
from dataclasses import replace

import numpy as np

from backend.cameras.bundle import adjust, cost_of, settle
from backend.cameras.graph import Links, strength, thinned
from backend.cameras.lenses import may_be_zoomed
from backend.cameras.linking import Linker
from backend.cameras.mapping import MIN_STRENGTH, is_held
from backend.cameras.model import Model
from backend.progress import between

_FIRM = 150
"""The strength of a view that needs no second look."""
_MIN_PARALLAX = np.radians(0.5)
_MATCHES = 40_000
"""More add nothing to the cameras' precision."""


def weak_views(model: Model, links: Links) -> set[int]:
    agreeing = model.triangulate(links, 0.75)
    views = range(len(model.lens_of))
    return {
        view for view in views if strength(agreeing, view) < _FIRM or not is_held(agreeing, view, len(model.poses), 40)
    }


def is_sound(model: Model, links: Links) -> bool:
    """Two views of one patterned carpet can pass for a pair. A true model has at least one view with more than that."""
    agreeing = model.triangulate(links, 0.5)
    return any(strength(agreeing, view) >= 4 * MIN_STRENGTH for view in model.poses)


def shows_depth(model: Model, links: Links) -> bool:
    """Whether a good part of some view shifts against the distance, and cameras on one spot cannot explain that.

    A turn with a bent lens can pass for a short step before a curved wall.
    """
    agreeing = model.triangulate(links, 0.5)
    parallaxes = (
        np.percentile(model.depths[a][link.patches], 80) * np.linalg.norm(model.poses[a].centre - model.poses[b].centre)
        for (a, b), link in agreeing.items()
    )
    if max(parallaxes, default=0) <= _MIN_PARALLAX:
        return False
    poses = {view: replace(pose, centre=np.zeros(3)) for view, pose in model.poses.items()}
    on_one_spot = replace(model, poses=poses, depths=list(map(np.zeros_like, model.depths)))
    sample = thinned(agreeing, 100)
    for scale in (30, 1):
        on_one_spot = adjust(on_one_spot, sample, scale, 4)
    return cost_of(on_one_spot, sample, 0.3) > 3 * cost_of(model, sample, 0.3)


def polish(model: Model, linker: Linker) -> Generator[float, None, Model]:
    rounds = 2 if weak_views(model, linker.links) & model.poses.keys() else 1
    for number in range(rounds):
        yield from between(linker.link_guided(model), 0.8 * number / rounds, 0.8 * (number + 1) / rounds)
        model = settle(model, sample := thinned(linker.links, _MATCHES // (len(linker.links) + 1)), (0.7,))
    while loose := _loose_views(model, linker.links):
        del model.poses[loose[0]]
    links = model.triangulate(sample, 0.6)
    model = adjust(model, links, 0.3, 12)
    yield 0.9
    # A phone's stabiliser moves the lens between shots, and photos without tags may be zoomed a little.
    steadied = [(False, 0.92)] if len(set(model.lens_of)) < len(model.lens_of) else []
    shared = model
    for zooming, share in steadied + [(True, 0.85)] * may_be_zoomed(model):
        apart = adjust(shared.loosened(zooming), links, 0.3, 6)
        model = apart if cost_of(apart, links, 0.3) < share * cost_of(model, links, 0.3) else model
    return model


def _loose_views(model: Model, links: Links) -> list[int]:
    """The weakest first."""
    agreeing = model.triangulate(links, 0.5)
    loose = [view for view in model.poses.keys() - model.fixed if not is_held(agreeing, view, len(model.poses), 10)]
    return sorted(loose, key=lambda view: strength(agreeing, view))
