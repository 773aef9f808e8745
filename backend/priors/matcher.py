"""Learned correspondences between two photos, from EfficientLoFTR (Wang et al., 2024)."""

from collections.abc import Generator
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from backend.priors.weights import Model, load, loaded
from protocol.arrays import Bytes, Floats
from protocol.events import Notice

EFFICIENT_LOFTR = Model("zju-community/efficientloftr", "transformers")
_LONG_SIDE = 832
"""The size that it was trained at."""
_MULTIPLE = 32


class Matcher:
    name = EFFICIENT_LOFTR.repository

    def __init__(self, folder: Path) -> None:
        from transformers import EfficientLoFTRForKeypointMatching

        class Paired(EfficientLoFTRForKeypointMatching):
            def _get_matches_from_scores(self, scores: Tensor) -> tuple[Tensor, Tensor]:
                """transformers lists each image's matches in the other's order, yet refines them row by row."""
                cells, confidence = super()._get_matches_from_scores(scores)
                partners = cells[:, 1]
                own = torch.where(partners >= 0, torch.arange(partners.shape[1], device=cells.device), -1)
                return torch.stack([own, partners], 1), confidence[:, [1, 1]]

        self._network = load(Paired, folder)

    @torch.no_grad()
    def __call__(self, rgb_a: Bytes, rgb_b: Bytes) -> Floats:
        """(N, 4): x_a, y_a, x_b, y_b in the pixels of two (H, W, 3) images, with centres at 0.5."""
        greys = _grey(rgb_a), _grey(rgb_b)
        sizes = np.array([grey.shape[::-1] for grey in greys])
        width, height = -(-sizes.max(0) // _MULTIPLE) * _MULTIPLE
        pair = np.stack([np.pad(grey, ((0, height - len(grey)), (0, width - grey.shape[1]))) for grey in greys])
        found = self._network(torch.tensor(pair)[None, :, None].expand(-1, -1, 3, -1, -1) / 255)
        points = found.keypoints[0][:, found.matches[0, 0] >= 0].numpy() * (width, height) + 0.5
        inside = ((points > 0) & (points < sizes[:, None])).all((0, 2))
        scales = np.array([rgb_a.shape[1::-1], rgb_b.shape[1::-1]]) / sizes
        return np.hstack(list(points[:, inside] * scales[:, None])).astype(np.float32)


def learned_matcher() -> Generator[Notice, None, Matcher | None]:
    """None without the `priors` extra or the weights."""
    return loaded(EFFICIENT_LOFTR, Matcher)


def _grey(rgb: Bytes) -> np.ndarray:
    grey = cv2.cvtColor(np.ascontiguousarray(rgb), cv2.COLOR_RGB2GRAY)
    scale = min(_LONG_SIDE / max(grey.shape), 1)
    return cv2.resize(grey, [max(round(side * scale), 1) for side in grey.shape[::-1]], interpolation=cv2.INTER_AREA)
