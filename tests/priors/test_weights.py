"""Where weights come from, against a stand-in for the hub's client."""

import time

import pytest

from backend.priors.weights import Model, fetch
from backend.progress import relayed
from protocol.client import wait

hub = pytest.importorskip("huggingface_hub")
MODEL = Model("maker/small", "json")


def locate(model):
    return wait(fetch(model))


@pytest.fixture
def empty_caches(tmp_path, monkeypatch):
    monkeypatch.delenv("FEWVIEW_MODELS")
    monkeypatch.setattr("backend.priors.weights.user_cache_path", lambda *_, **__: tmp_path)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    return tmp_path


def test_a_chosen_folder_needs_weights_and_the_library(models):
    (models / "small").mkdir()
    assert locate(MODEL) is None
    (models / "small/model.safetensors").touch()
    assert locate(MODEL) == models / "small"
    assert locate(Model("maker/small", "not_installed")) is None


def test_a_cached_model_needs_no_network(empty_caches):
    repository = empty_caches / "hub/models--maker--small"
    for name in ("refs/main", "snapshots/abc/config.json", "snapshots/abc/model.safetensors"):
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        (repository / name).write_text("abc")
    assert locate(MODEL) == repository / "snapshots/abc"


def test_an_unreachable_hub_is_asked_once_and_never_for_a_large_model(empty_caches, monkeypatch):
    asked = []
    monkeypatch.setattr(hub, "model_info", lambda name, timeout: asked.append(name) or 1 / 0)
    assert "could not be downloaded" in next(fetch(MODEL)).text
    assert locate(MODEL) is None
    assert locate(Model("maker/large", "json", unasked=False)) is None
    assert asked == ["maker/small"]


def test_a_download_tells_its_progress(empty_caches, monkeypatch):
    def download(name, allow_patterns, tqdm_class):
        tqdm_class(total=8e6, unit="B", name="bytes").update(4e6)
        time.sleep(1.2)
        (empty_caches / "model.safetensors").touch()
        return empty_caches

    monkeypatch.setattr(hub, "model_info", lambda name, timeout: None)
    monkeypatch.setattr(hub, "snapshot_download", download)
    told = []
    assert wait(relayed(fetch(MODEL), told.append)) == empty_caches
    assert "4 of 8 MB" in told[-1].text
