"""A whole evaluation: each scene is reconstructed with each method and seed, and scored."""

from collections.abc import Generator
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from backend.devices import choose_device
from backend.evaluation.names import Protocol
from backend.evaluation.perceptual import find_lpips
from backend.evaluation.protocols import Split, read_split
from backend.evaluation.results import Judge
from backend.evaluation.sheets import Row, claim, write_comparison, write_scores
from backend.evaluation.surfaces import read_shape
from backend.files.folder import check_destination, write_result
from backend.fit.stage import recipe_for
from backend.pipeline import reconstruct
from protocol.arrays import Bytes
from protocol.errors import FewviewError
from protocol.events import Notice, Result
from protocol.settings import Method, Settings


@dataclass(frozen=True)
class Study:
    settings: Settings
    methods: list[Method]
    seeds: int = 1
    protocol: Protocol = Protocol.GIVEN
    shrink: int | None = None
    seen_only: bool = False
    lpips: bool = True


def run_study(
    study: Study, scenes: list[Path], out: Path, result: Path | None = None
) -> Generator[Notice, None, list[Row]]:
    """Scores `result` if it is given, and else reconstructs into `out`. The scores are written as they come."""
    names = [scene.resolve().name for scene in scenes]
    if len(set(names)) < len(names) or (result and len(scenes) > 1):
        raise FewviewError("Scenes need different names, and a finished result can be scored against one alone.")
    for method in study.methods:
        recipe_for(replace(study.settings, method=method))
    claim(out, names)
    device, rows = choose_device(study.settings.device).device, []
    lpips = (yield from find_lpips(device)) if study.lpips else None

    for name, scene in zip(names, scenes, strict=True):
        split = read_split(scene, study.protocol, study.settings.views, study.shrink)
        reference = read_shape(scene / "reference.ply") if (scene / "reference.ply").exists() else None
        if not split.test and reference is None:
            raise FewviewError(f"{scene} has neither test views nor a reference.ply to score against.")
        judge, columns = Judge(split, reference, lpips, study.seen_only, device), dict[str, list[Bytes]]()
        for method in study.methods[:1] if result else study.methods:
            label = result.resolve().name if result else method.value
            folders = [result] if result else (yield from _reconstructed(study, method, split, out / name / label))
            scores, shown = judge(folders)
            rows.append(Row(name, label, scores))
            write_scores(out, rows, asdict(study))
            if shown:
                columns |= {"photo": [truth for _, truth in shown]}
                columns |= {f"{label}, {scores['psnr']:.2f} dB": [image for image, _ in shown]}
                write_comparison(out / f"{name}.png", columns)
    return rows


def _reconstructed(study: Study, method: Method, split: Split, folder: Path) -> Generator[Notice, None, list[Path]]:
    folders = []
    for seed in range(study.settings.seed, study.settings.seed + study.seeds):
        folders.append(folder / f"seed-{seed}")
        check_destination(folders[-1])
        yield Notice(f"{folder.parent.name}: {method}, seed {seed}")
        views = study.settings.views if study.protocol == Protocol.GIVEN else len(split.train)
        for event in reconstruct(split.train, replace(study.settings, method=method, seed=seed, views=views)):
            if isinstance(event, Result):
                write_result(folders[-1], event)
            elif isinstance(event, Notice) and event.warning:
                yield event
    return folders
