"""Scores result folders, from their files alone."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from plyfile import PlyData, PlyParseError

from backend.cameras.frame import SceneFrame
from backend.evaluation.perceptual import Lpips
from backend.evaluation.pictures import compare
from backend.evaluation.protocols import Split
from backend.evaluation.robustness import Mixture, inter_model_robustness
from backend.evaluation.surfaces import Shape, read_shape, surface_scores
from backend.inputs.formats.report import read_report
from backend.splats.gaussians import Gaussians
from protocol.arrays import Bytes
from protocol.errors import FewviewError
from protocol.scene import SH_DC

SHOWN_VIEWS = 3


@dataclass(frozen=True)
class Judge:
    split: Split
    reference: Shape | None
    lpips: Lpips | None
    seen_only: bool
    device: torch.device

    def __call__(self, folders: list[Path]) -> tuple[dict[str, float], list[tuple[Bytes, Bytes]]]:
        """Means over the results of several seeds, and some of the first one's views, each with its photo."""
        frame = SceneFrame.around([photo.camera for photo in self.split.train if photo.camera])
        rows, mixtures, shown = [], [], list[tuple[Bytes, Bytes]]()
        for folder in folders:
            gaussians, views = read_splats(folder / "splats.ply", frame).to(self.device), []
            for view in self.split.test:
                pair = compare(gaussians, view, frame, self.split, self.seen_only)
                views.append(pair.scores() | (self.lpips.scores(pair.image, pair.truth) if self.lpips else {}))
                if self.seen_only:
                    views[-1]["judged"] = pair.judged.float().mean().item()
                if folder == folders[0] and len(shown) < SHOWN_VIEWS:
                    shown.append((_as_bytes(pair.image), _as_bytes(pair.truth)))
            rows.append(means(views) | self._surface(folder) | {"splats": len(gaussians)} | _seconds(folder))
            mixtures += [Mixture.of(gaussians)] if len(folders) > 1 else []
        return means(rows) | ({"imr": inter_model_robustness(mixtures)} if mixtures else {}), shown

    def _surface(self, folder: Path) -> dict[str, float]:
        if self.reference is None or not (folder / "mesh.ply").exists():
            return {}
        return surface_scores(read_shape(folder / "mesh.ply"), self.reference, self.split.rules)


def means(rows: Iterable[dict[str, float]]) -> dict[str, float]:
    """Of the scores that every row has."""
    first, *others = [*rows] or [{}]
    return {name: fmean(row[name] for row in (first, *others)) for name in first if all(name in row for row in others)}


def read_splats(path: Path, frame: SceneFrame) -> Gaussians:
    """A file in the layout of 3DGS, from any program."""
    try:
        table = PlyData.read(path)["vertex"].data

        def columns(prefix: str, names: Iterable[object]) -> np.ndarray:
            return np.array([table[f"{prefix}{name}"] for name in names], np.float64).reshape(-1, len(table)).T

        rest = sum(name.startswith("f_rest_") for name in table.dtype.names)
        arrays = (
            (columns("", "xyz") - frame.origin) / frame.unit,
            columns("rot_", range(4)),
            columns("scale_", range(3)) - np.log(frame.unit),
            table["opacity"].astype(np.float64),
            0.5 + SH_DC * columns("f_dc_", range(3)),
            columns("f_rest_", range(rest)).reshape(len(table), 3, rest // 3).transpose(0, 2, 1),
        )
        if rest not in (0, 9, 24, 45) or not all(np.isfinite(array).all() for array in arrays):
            raise ValueError("its harmonics are incomplete, or a number is not finite")
    except (PlyParseError, ValueError, KeyError) as error:
        raise FewviewError(f"{path} does not hold splats in the layout of 3DGS: {error}.") from None
    backdrop = table["backdrop"] > 0 if "backdrop" in table.dtype.names else np.zeros(len(table), bool)
    positions, quats, log_scales, logits, rgb, sh_rest = (torch.tensor(array, dtype=torch.float32) for array in arrays)
    return Gaussians(positions, quats, log_scales, logits, rgb, sh_rest, torch.tensor(backdrop))


def _seconds(folder: Path) -> dict[str, float]:
    report = read_report(folder)
    return {"seconds": sum(report["stage_seconds"].values())} if report else {}


def _as_bytes(image: torch.Tensor) -> Bytes:
    return (image * 255).round().byte().permute(1, 2, 0).cpu().numpy()
