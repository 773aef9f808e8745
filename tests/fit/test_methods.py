"""Every method, as a whole job on a scene whose geometry and new views are known."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch

from backend.demo.scene import STILL_LIFE
from backend.fit.stage import RECIPES, prepare_fit
from backend.pipeline import reconstruct
from backend.priors.providers import Providers
from protocol.errors import FewviewError
from protocol.preview import SplatPreview
from protocol.scene import Mesh
from protocol.settings import Device, Method, Quality
from tests.fit.stage import CPU, FLOOR, deepened, drain, task_for, true_maps
from tests.raster.test_composite import needs_gpu
from tests.scenes import DRAFT, PIXEL, distance_to, finish, photos_of, views_of
from tests.test_pipeline import psnr

PUBLISHED = [method for method in Method if method not in (Method.AUTO, Method.PLAIN)]
ROLES = {
    Method.STEREOGS: {"stereo pair"},
    Method.SPARSESURF: {"stereo pair", "features"},
    Method.D2GS: {"single-image depth"},
    Method.COHERENTGS: {"single-image depth", "dense correspondence"},
    Method.STRATOSPLAT: {"single-image depth", "depth adaptation"},
}


@cache
def events_of(method):
    return list(reconstruct(photos_of(views_of()), replace(DRAFT, method=method), previews=True))


@pytest.mark.parametrize("method", PUBLISHED)
def test_a_method_gives_a_new_view_and_a_mesh_from_built_in_priors(method):
    *events, result = events_of(method)
    assert psnr(result.splats, STILL_LIFE) > 25
    assert np.percentile(distance_to(STILL_LIFE, result.mesh.origin + result.mesh.positions), 90) < 1.5 * PIXEL
    assert ROLES.get(method, set()) <= result.report.priors.keys()
    assert all(result.report.priors[role].startswith("built-in") for role in ROLES.get(method, ()))
    assert not result.report.warnings
    kinds = [type(event) for event in events]
    assert Mesh not in kinds[: kinds.index(SplatPreview)] or method != Method.SPARSESURF


@needs_gpu
@pytest.mark.parametrize("method", [*PUBLISHED, Method.PLAIN])
def test_a_method_is_as_good_on_the_gpu(method):
    result = finish(views_of(), replace(DRAFT, method=method, device=Device.CUDA))
    assert psnr(result.splats, STILL_LIFE) == pytest.approx(psnr(events_of(method)[-1].splats, STILL_LIFE), abs=1)
    assert result.mesh


@pytest.mark.parametrize("device", [CPU, pytest.param(torch.device("cuda"), marks=needs_gpu)], ids=str)
@pytest.mark.parametrize(
    ("method", "steps"),
    list(zip([*PUBLISHED, Method.PLAIN], [30_000, 7000, 10_000, 13_000, 10_000, 30_000], strict=True)),
)
def test_published_schedules_have_their_length_and_their_late_steps_run(method, steps, device):
    fit, _ = drain(prepare_fit(true_maps(), replace(DRAFT, method=method, published_schedule=True), device))[0]
    assert next(fit.steps()) == 1 / steps
    fit._number = steps - 1
    assert list(fit.steps()) == [1]
    assert all(tensor.isfinite().all() for tensor in vars(fit.splats()).values())


def test_a_component_can_be_left_out_and_an_unknown_one_is_refused():
    task = task_for(true_maps())
    without = replace(task, settings=replace(DRAFT, without=["dropout"]))
    kinds = [
        {type(part).__name__ for part in RECIPES[Method.STEREOGS].plan(each).schedule.parts} for each in (task, without)
    ]
    assert kinds[0] - kinds[1] == {"Dropout"}
    with pytest.raises(FewviewError, match=r"no component 'drop'.*dropout"):
        finish(views_of(), replace(DRAFT, without=["drop"]))


@pytest.mark.parametrize(
    ("quality", "rows", "wanted"), [("high", 60, True), ("high", 20, False), ("standard", 60, False)]
)
def test_auto_asks_for_a_depth_network_only_where_it_could_repay_its_loading(quality, rows, wanted):
    maps = [replace(own, confirmed=np.indices((120, 160))[0] >= rows) for own in true_maps()]
    assert bool(drain(prepare_fit(maps, replace(DRAFT, quality=Quality(quality)), CPU))[0][1]) == wanted


def test_a_misleading_depth_prior_leaves_the_fit_as_it_was(monkeypatch):
    def start():
        maps = [replace(own, confirmed=np.indices((120, 160))[0] >= 30) for own in true_maps()]
        return vars(drain(prepare_fit(maps, replace(DRAFT, method=Method.COHERENTGS), CPU))[0][0].splats())

    def provide(*_, learned):
        yield from ()
        return Providers(depth=lambda rgb: rgb[..., 0].astype(np.float32))

    expected = start()
    monkeypatch.setattr("backend.fit.stage.provide", provide)
    torch.testing.assert_close(start(), expected)


@pytest.mark.parametrize("method", PUBLISHED)
def test_tiny_unlike_views_with_next_to_nothing_confirmed_stay_finite(method):
    maps = [*true_maps(FLOOR, (33, 97))[:2], true_maps()[2]]
    maps[0] = replace(maps[0], confirmed=np.zeros_like(maps[0].confirmed))
    maps[1] = deepened(maps[1], 3)
    fit, _ = drain(prepare_fit(maps, replace(DRAFT, method=method), CPU))[0]
    fit._number = fit._schedule.steps - 4
    list(fit.steps())
    assert all(tensor.isfinite().all() for tensor in vars(fit.splats()).values())
