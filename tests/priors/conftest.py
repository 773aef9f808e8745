import pytest


@pytest.fixture
def models(tmp_path, monkeypatch):
    """The folder that models are loaded from."""
    monkeypatch.setenv("FEWVIEW_MODELS", str(tmp_path))
    return tmp_path
