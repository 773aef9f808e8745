"""Times whole jobs, and prints their stages, peak memory and quality as a table. Linux and macOS.

Every combination of the choices is run, each in turn with the rival if there is one.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from statistics import median

from PIL import Image

from backend.demo.scene import STILL_LIFE, Box, orbit_camera, trace
from backend.files.folder import write_result
from backend.files.records import write_transforms
from backend.inputs.reading import read_inputs
from protocol.client import Client, wait
from protocol.connection import Connection
from protocol.events import PlacedView, Result
from protocol.messages import Job, new_job_id
from protocol.scene import Cloud
from protocol.settings import Device, Method, Quality, Settings

SCRIPTS = Path(__file__).parent
ROOM = (
    *STILL_LIFE[1:],
    Box((0, 0, -0.5), (30, 30, 0.5), (0.8, 0.7, 0.5)),
    Box((0, 3, 0), (30, 0.5, 30), (0.5, 0.6, 0.7)),
)
IN_BLENDER = """
import sys, time, bpy
extension, connection, photos, method, quality, device = sys.argv[1:]
bpy.ops.extensions.package_install_files(filepath=extension, repo="user_default", enable_on_install=True)
chosen, job = bpy.context.preferences.addons["bl_ext.user_default.fewview"].preferences, bpy.context.scene.fewview
chosen.place, chosen.connection, job.method, job.quality, job.device = "REMOTE", connection, method, quality, device
bpy.ops.fewview.add_photos(directory=photos)
began = time.perf_counter()
bpy.ops.fewview.reconstruct()
print("seconds", time.perf_counter() - began, flush=True)
bpy.ops.preferences.addon_disable(module="bl_ext.user_default.fewview")
"""


@dataclass
class Run:
    seconds: float = 0.0
    peak_gb: float = 0.0
    first_points: float | None = None
    stages: dict[str, float] = field(default_factory=dict)


@contextmanager
def running(command: list[str], run: Run, cold: bool, until_stopped: bool = False) -> Iterator[subprocess.Popen]:
    """Notes the peak memory of the process, or of its largest child. A cold one has no compiled kernels."""
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryFile() as log:
        environment = os.environ | ({"NUMBA_CACHE_DIR": cache} if cold else {})
        output = subprocess.PIPE if until_stopped else log
        with subprocess.Popen(command, stdout=output, stderr=log, env=environment, text=True) as process:
            try:
                yield process
            finally:
                if until_stopped:
                    process.terminate()
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            sys.exit(f"This failed: {shlex.join(command)}\n{log.read().decode(errors='replace')[-2000:]}")
    run.peak_gb = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def whole_process(command: list[str], cold: bool) -> Run:
    began = time.perf_counter()
    with running(command, run := Run(), cold):
        pass
    return replace(run, seconds=time.perf_counter() - began)


def through_cli(source: Path, out: Path, settings: Settings, options: argparse.Namespace) -> Run:
    choices = [f"--{name}={getattr(settings, name)}" for name in ("method", "quality", "device")]
    run = whole_process(
        [sys.executable, "-m", "backend", "reconstruct", str(source), f"--out={out}", *choices], options.cold
    )
    return replace(run, stages=json.loads((out / "report.json").read_text())["stage_seconds"])


@contextmanager
def server(run: Run, source: Path, settings: Settings, cold: bool) -> Iterator[str]:
    """Its connection string. A warm one has done the same job at draft quality."""
    with tempfile.TemporaryDirectory() as data:
        command = [sys.executable, "-m", "backend.serve", "--port=0", f"--data={data}"]
        with running(command, run, cold, until_stopped=True) as process:
            assert process.stdout is not None
            connection = process.stdout.readline().strip()
            if not cold:
                submit(connection, source, replace(settings, quality=Quality.DRAFT), Run())
            yield connection


def submit(connection: str, source: Path, settings: Settings, run: Run) -> Result:
    began, job = time.perf_counter(), new_job_id()
    with Client(Connection.parse(connection)) as client:
        wait(client.submit(job, Job(read_inputs([source]), settings)))
        for event in client.follow(job):
            if isinstance(event, Cloud | Result) and run.first_points is None:
                run.first_points = time.perf_counter() - began
    assert isinstance(event, Result)
    run.seconds, run.stages = time.perf_counter() - began, event.report.stage_seconds
    return event


def through_server(source: Path, out: Path, settings: Settings, options: argparse.Namespace) -> Run:
    with server(run := Run(), source, settings, options.cold) as connection:
        write_result(out, submit(connection, source, settings, run))
    return run


def through_addon(source: Path, out: Path, settings: Settings, options: argparse.Namespace) -> Run:
    """From Reconstruct until the result is in the scene. The memory is the server's."""
    with tempfile.TemporaryDirectory() as profile, server(run := Run(), source, settings, options.cold) as connection:
        built = subprocess.check_output([sys.executable, SCRIPTS / "build_addon.py", "--out", profile], text=True)
        words = (
            built.splitlines()[-1],
            connection,
            source.absolute(),
            settings.method,
            settings.quality,
            settings.device,
        )
        environment = os.environ | {"BLENDER_USER_RESOURCES": profile}
        said = subprocess.check_output([options.bpy, "-c", IN_BLENDER, *words], env=environment, text=True)
        run.seconds = float(re.findall(r"^seconds (.*)", said, re.MULTILINE)[0])
    return run


INTERFACES = {"cli": through_cli, "server": through_server, "addon": through_addon}


def generated(folder: Path, count: int, megapixels: float) -> Path:
    """A room, ray traced at up to 800 by 600 and enlarged."""
    width = 4 * round((megapixels * 1e6 / 12) ** 0.5)
    if not (folder / "transforms.json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        views, step = [], min(15, 110 / count)
        for n in range(count):
            camera = orbit_camera(step * (n - (count - 1) / 2), 25 + 10 * (n % 2), width, width * 3 // 4)
            image = Image.fromarray(trace(camera.resized(min(width, 800), min(width, 800) * 3 // 4), ROOM)[0][..., :3])
            image.resize((camera.width, camera.height)).save(folder / f"{n:03}.jpg", quality=92)
            views.append(PlacedView(f"{n:03}.jpg", camera))
        write_transforms(folder / "transforms.json", views)
    return folder


def without_cameras(scene: Path, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for number, photo in enumerate(read_inputs([scene])):
        (folder / f"{number:03}{Path(photo.name).suffix}").write_bytes(photo.file)
    return folder


def filled(template: str, scene: Path, out: Path) -> list[str]:
    return [word.format(scene=scene, out=out) for word in shlex.split(template)]


def print_row(name: str, runs: list[Run], ours: list[Run], score: list[str] | None) -> None:
    seconds, last = median(run.seconds for run in runs), runs[-1]
    cells = [
        name,
        f"{seconds:.1f}",
        f"{seconds / median(run.seconds for run in ours):.1f}",
        f"{max(run.peak_gb for run in runs):.2f}",
        f"{last.first_points:.1f}" if last.first_points else "",
        ", ".join(f"{stage} {time:.1f}" for stage, time in last.stages.items()),
        subprocess.check_output(score, text=True).strip() if score else "",
    ]
    print("|", " | ".join(cells), "|", flush=True)


def parsed_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, epilog="In commands, {scene} and {out} stand for folders.")
    parser.add_argument("scenes", nargs="+", help="folders, or sizes to generate: 20x12 is 20 views of 12 megapixels")
    parser.add_argument("--through", nargs="+", choices=INTERFACES, default=["cli"])
    parser.add_argument("--method", nargs="+", type=Method, choices=Method, default=[Method.AUTO])
    parser.add_argument("--quality", nargs="+", type=Quality, choices=Quality, default=[Quality.STANDARD])
    parser.add_argument("--device", type=Device, choices=Device, default=Device.AUTO)
    parser.add_argument("--unposed", action="store_true", help="give only the photos, as the add-on always gets them")
    parser.add_argument("--cold", action="store_true", help="as on a first run, with nothing compiled")
    parser.add_argument("--bpy", help="for the add-on: a Python that has the bpy module")
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--rival", help="a command that reconstructs {scene} into {out}")
    parser.add_argument("--score", help="a command that prints the quality of {out} on one line")
    parser.add_argument("--out", type=Path, default=Path("out"))
    options = parser.parse_args()
    if "addon" in options.through and not (options.bpy and options.unposed):
        parser.error("the add-on needs --bpy and --unposed")
    return options


def main() -> None:
    options = parsed_options()
    print(
        "| Job | Seconds | Against the scene's first | Peak GB | First points | Stages | Quality |\n" + "|---" * 7 + "|"
    )
    for name in options.scenes:
        size = re.fullmatch(r"(\d+)x([\d.]+)", name)
        scene = generated(options.out / "input" / name, int(size[1]), float(size[2])) if size else Path(name)
        source = without_cameras(scene, options.out / "photos" / scene.name) if options.unposed else scene
        jobs = {" ".join(job): job for job in product(options.through, options.method, options.quality)}
        runs: dict[str, list[Run]] = {label: [] for label in (*jobs, *["rival"] * bool(options.rival))}
        outs = {label: options.out / label.replace(" ", "-") / scene.name for label in runs}
        for _ in range(options.rounds):
            for label, (through, method, quality) in jobs.items():
                settings = Settings(method, quality, options.device)
                runs[label].append(INTERFACES[through](source, outs[label], settings, options))
            if options.rival:
                runs["rival"].append(whole_process(filled(options.rival, scene, outs["rival"]), cold=False))
        for label, own in runs.items():
            scored = options.score and not size and (label == "rival" or not options.unposed)
            score = filled(options.score, scene, outs[label]) if scored else None
            print_row(f"{scene.name} {label}", own, next(iter(runs.values())), score)


if __name__ == "__main__":
    main()
