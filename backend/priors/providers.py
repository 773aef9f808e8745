"""Fills each role with a learned provider if there is one, and else with the built-in one."""

import os
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Any

import torch

from backend.priors.diffusion import MARIGOLD, GuidedDiffusion
from backend.priors.features import RESNET, Extractor, LearnedFeatures, window_features
from backend.priors.single_image import DEPTH_ANYTHING, SingleImageDepth
from backend.priors.stereo import FILE_VARIABLE, StereoMatcher, StereoNetwork, semi_global
from backend.priors.weights import Model, loaded
from protocol.events import Notice


class Role(StrEnum):
    STEREO = "stereo pair"
    FEATURES = "features"
    CORRESPONDENCE = "dense correspondence"
    DEPTH = "single-image depth"
    DIFFUSION = "depth adaptation"


_BUILT_IN = {
    Role.STEREO: "built-in semi-global matching",
    Role.FEATURES: "built-in colour windows",
    Role.CORRESPONDENCE: "built-in PatchMatch",
    Role.DEPTH: "built-in PatchMatch",
    Role.DIFFUSION: "built-in smooth correction",
}
_LEARNED: dict[Role, tuple[str, Model, Callable[..., Any]]] = {
    Role.FEATURES: ("features", RESNET, LearnedFeatures),
    Role.DEPTH: ("depth", DEPTH_ANYTHING, SingleImageDepth),
    Role.DIFFUSION: ("diffusion", MARIGOLD, GuidedDiffusion),
}


@dataclass
class Providers:
    stereo: StereoMatcher = semi_global
    features: Extractor = window_features
    depth: SingleImageDepth | None = None
    diffusion: GuidedDiffusion | None = None
    names: dict[Role, str] = field(default_factory=_BUILT_IN.copy)


def provide(roles: tuple[Role, ...], device: torch.device, learned: bool) -> Generator[Notice, None, Providers]:
    """Loads models for those roles alone."""
    providers = Providers()
    for role in roles if learned else ():
        if role == Role.STEREO and (file := os.environ.get(FILE_VARIABLE)):
            providers.stereo, providers.names[role] = StereoNetwork(Path(file).expanduser()), Path(file).name
        elif role in _LEARNED:
            attribute, model, load = _LEARNED[role]
            if provider := (yield from loaded(model, partial(load, device=device))):
                setattr(providers, attribute, provider)
                providers.names[role] = model.repository
    return providers
