"""Finds a model's files: in the user's folder, in the Hugging Face cache, or by downloading them."""

import io
import os
import time
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

import torch
from platformdirs import user_cache_path
from torch import Tensor

from protocol.arrays import Bytes
from protocol.events import Notice

T = TypeVar("T")
FOLDER_VARIABLE = "FEWVIEW_MODELS"
"""If set, models come from this folder alone, each in a subfolder named as the last part of its repository."""
_PATIENCE_SECONDS = 1.5
_RETRY_SECONDS = 3600
_FILES = ["*.json", "*.safetensors"]
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class Model:
    repository: str
    library: str
    """The module that runs it."""
    unasked: bool = True
    """Whether it is small enough for a job to download."""


def fetch(model: Model) -> Generator[Notice, None, Path | None]:
    """The model's folder, or None if its library or its weights cannot be had. Tells how a download is going."""
    if not find_spec(model.library):
        return None
    if chosen := os.environ.get(FOLDER_VARIABLE):
        return _if_whole(Path(chosen).expanduser() / model.repository.split("/")[1])
    from huggingface_hub import try_to_load_from_cache

    for name in ("config.json", "model_index.json"):
        if isinstance(file := try_to_load_from_cache(model.repository, name), str) and _if_whole(Path(file).parent):
            return Path(file).parent

    # An unreachable hub is waited for once an hour, and not by every job.
    refusal = user_cache_path("fewview", appauthor=False) / "unreachable" / model.repository
    if not model.unasked or (refusal.exists() and time.time() - refusal.stat().st_mtime < _RETRY_SECONDS):
        return None
    try:
        return _if_whole((yield from _download(model.repository)))
    except Exception as error:  # the hub's client raises its own errors, its transport's, and the disk's
        with suppress(OSError):
            refusal.parent.mkdir(parents=True, exist_ok=True)
            refusal.touch()
        yield Notice(f"{model.repository} could not be downloaded ({type(error).__name__}). Going on without it.")
        return None


def loaded(model: Model, build: Callable[[Path], T]) -> Generator[Notice, None, T | None]:
    """What `build` makes of the model's folder. None if it cannot be had, or is damaged."""
    if folder := (yield from fetch(model)):
        try:
            return build(folder)
        except Exception as error:  # each library has its own errors for a damaged file
            yield Notice(f"{model.repository} could not be loaded, and was not used: {error!s:.200}", warning=True)
    return None


def load(architecture: Any, folder: Path) -> Any:
    """A frozen transformers model."""
    from transformers.utils import logging

    logging.disable_progress_bar()
    logging.set_verbosity_error()  # it would list the weights of a head that we do not use
    return architecture.from_pretrained(folder, use_safetensors=True).float().eval().requires_grad_(False)


def imagenet_input(rgb: Bytes, device: torch.device) -> Tensor:
    """(1, 3, H, W): an image (H, W, 3), normalised as ImageNet's were."""
    image = torch.tensor(rgb, device=device) / 255
    return ((image - image.new_tensor(_MEAN)) / image.new_tensor(_DEVIATION)).permute(2, 0, 1)[None]


def _if_whole(folder: Path) -> Path | None:
    return folder if any(folder.rglob("*.safetensors")) else None


def _download(repository: str) -> Generator[Notice, None, Path]:
    from huggingface_hub import model_info, snapshot_download
    from tqdm import tqdm

    model_info(repository, timeout=_PATIENCE_SECONDS)  # a download by itself waits far longer for a silent network
    bars: list[tqdm] = []

    class Unseen(tqdm):
        def __init__(self, *arguments: Any, name: str = "", **options: Any) -> None:
            super().__init__(*arguments, **options | {"disable": False, "file": io.StringIO()})
            bars.append(self)

    yield Notice(f"Downloading {repository}. Only the first run needs this.")
    pool, reported = ThreadPoolExecutor(1), 0
    download = pool.submit(snapshot_download, repository, allow_patterns=_FILES, tqdm_class=Unseen)
    pool.shutdown(wait=False)
    while not wait([download], timeout=0.5).done:
        done, total = max(((bar.n, bar.total or 0) for bar in bars if bar.unit == "B"), default=(0, 0))
        if total and (tenths := int(10 * done / total)) > reported:
            reported = tenths
            yield Notice(f"Downloading {repository}: {done / 1e6:.0f} of {total / 1e6:.0f} MB.")
    return Path(str(download.result()))
