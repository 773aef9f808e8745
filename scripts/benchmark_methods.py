"""Prints the tables of docs/methods.md. Scenes are folders with transforms_train.json and transforms_test.json."""

import argparse
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from benchmark import whole_process

from backend.cameras.stage import prepare
from backend.depth.stage import estimate_depths
from backend.devices import choose_device
from backend.evaluation.names import Protocol
from backend.evaluation.protocols import read_split
from backend.evaluation.results import Judge
from backend.evaluation.surfaces import read_shape
from backend.files.ply import write_mesh, write_splats
from backend.fit.outputs import visible
from backend.fit.stage import LEARNED, RECIPES, prepare_fit
from backend.quality import EFFORTS
from backend.surface.stage import begin_surface
from protocol.client import wait
from protocol.settings import Device, Method, Quality, Settings


def show(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def head(*titles: str) -> None:
    print()
    show(*titles)
    show(*["---"] * len(titles))


def judge_of(scene: Path, device: Device, surface: bool) -> Judge:
    reference = read_shape(scene / "reference.ply") if surface and (scene / "reference.ply").exists() else None
    return Judge(read_split(scene, Protocol.GIVEN), reference, None, False, choose_device(device).device)


def whole_jobs(scenes: list[Path], methods: list[Method], quality: Quality, device: Device, out: Path) -> None:
    """Each job is its own process, timed from start to exit. Memory is the host's."""
    head("Scene", "Method", "PSNR", "SSIM", "Splats", "Seconds", "Peak GB")
    psnrs: dict[Method, list[float]] = {method: [] for method in methods}
    for scene in scenes:
        judge = judge_of(scene, device, surface=False)
        for method in methods:
            folder = out / f"{scene.name}-{method}-{quality}"
            options = ["--out", str(folder), "--method", method, "--quality", quality, "--device", device]
            run = whole_process([sys.executable, "-m", "backend", "reconstruct", str(scene), *options], cold=False)
            seconds, memory = run.seconds, run.peak_gb
            scores = judge([folder])[0]
            psnrs[method].append(scores["psnr"])
            figures = f"{scores['psnr']:.2f} {scores['ssim']:.3f} {scores['splats']:,.0f} {seconds:.1f} {memory:.2f}"
            show(scene.name, method, *figures.split())
    for method, values in psnrs.items():
        show("mean", method, f"{fmean(values):.2f}", *[""] * 4)


def components(method: Method, scene: Path, quality: Quality, device: Device) -> None:
    """All rows share one set of depth maps."""
    settings, recipe = Settings(method, quality, device), RECIPES[method]
    judge = judge_of(scene, device, surface=bool(recipe.surface))
    given = wait(prepare(judge.split.train, settings))
    maps, lonely = wait(estimate_depths(given.views, EFFORTS[quality].stereo_rounds, settings.seed, judge.device))
    pictures = [picture for index, picture in enumerate(given.pictures) if index not in lonely]
    on_surface = (
        ["completeness", "recall"] + ["chamfer", "f_score"] * judge.split.rules.dense if judge.reference else []
    )
    head(f"`{method}` on {scene.name}", "PSNR", "SSIM", *(name.replace("_", "-").capitalize() for name in on_surface))

    rows = {"whole": [LEARNED]} | {f"without `{name}`": [name, LEARNED] for name in recipe.components}
    rows["with learned priors"] = []
    for label, without in rows.items():
        fit, providers = wait(prepare_fit(maps, replace(settings, without=without), judge.device))
        if not without and all(name.startswith("built-in") for name in providers.values()):
            continue
        list(fit.steps())
        gaussians = visible(fit.splats())
        with tempfile.TemporaryDirectory() as name:
            write_splats(Path(name, "splats.ply"), gaussians.export(given.frame))
            if recipe.surface and on_surface:
                mesh, _ = wait(begin_surface(recipe.surface(gaussians, maps), pictures, given.frame, settings))
                assert mesh is not None
                write_mesh(Path(name, "mesh.ply"), mesh)
            scores = judge([Path(name)])[0]
        show(label, f"{scores['psnr']:.2f}", *(f"{scores[name]:.3f}" for name in ("ssim", *on_surface)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", type=Path, nargs="+", default=[], metavar="SCENE", help="every method on these")
    parser.add_argument(
        "--parts", nargs="+", default=[], metavar="METHOD=SCENE", help="each component left out in turn"
    )
    parser.add_argument("--high", type=Path, nargs="+", default=[], metavar="SCENE", help="auto at high on these")
    parser.add_argument("--methods", type=Method, nargs="+", default=list(Method), help="for --table")
    parser.add_argument("--quality", type=Quality, help="by default standard for --table, and draft for --parts")
    parser.add_argument("--device", type=Device, default=Device.AUTO)
    parser.add_argument("--out", type=Path, default=Path("out"))
    given = parser.parse_args()

    if given.table:
        whole_jobs(given.table, given.methods, given.quality or Quality.STANDARD, given.device, given.out)
    for method, scene in (pair.split("=", 1) for pair in given.parts):
        components(Method(method), Path(scene), given.quality or Quality.DRAFT, given.device)
    if given.high:
        whole_jobs(given.high, [Method.AUTO], Quality.HIGH, given.device, given.out)


if __name__ == "__main__":
    main()
