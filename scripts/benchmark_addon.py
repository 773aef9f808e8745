"""How long the add-on holds up Blender's interface. Run it with the Python of a bpy environment:

    .venv-blender-5.3/bin/python scripts/benchmark_addon.py --python .venv/bin/python

Made-up results are put in a real server's store, and are picked up from there.
"""

import argparse
import hashlib
import importlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
MILLION = 10**6
CASES = {
    "1M splats": (MILLION, 1, 100, 100),
    "1M splats, SH degree 3": (MILLION, 16, 100, 100),
    "1M faces, textured": (100, 1, MILLION, 100),
    "1M points": (100, 1, 100, MILLION),
}
"""Splats, their harmonics, faces and points."""

_MODULE = "bl_ext.user_default.fewview"
_ENABLE = f"""
import bpy, time
began = time.perf_counter()
bpy.ops.preferences.addon_enable(module="{_MODULE}")
print(time.perf_counter() - began, flush=True)
bpy.ops.preferences.addon_disable(module="{_MODULE}")
"""


def made_up_result(protocol: Any, splats: int, bands: int, faces: int, points: int, jpeg: bytes) -> bytes:
    def noise(*shape: int) -> np.ndarray:
        return np.random.default_rng(0).random(shape, np.float32)

    types, origin, side = protocol.scene, np.zeros(3), round((faces / 2) ** 0.5) + 1
    grid = np.arange(side * side, dtype=np.int32).reshape(side, side)
    corners = np.stack([grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]], -1).reshape(-1, 4)
    triangles, sheet = (
        corners[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3),
        np.indices((side, side, 1), np.float32).T.reshape(-1, 3),
    )
    texture = types.Texture(noise(len(triangles), 3, 2), jpeg)
    mesh = types.Mesh(origin, sheet, np.zeros(sheet.shape, np.uint8), triangles, noise(len(sheet)), texture)
    cloud = types.Cloud(origin, noise(points, 3), noise(points, 3), np.zeros((points, 3), np.uint8))
    columns = noise(splats, 3), noise(splats, 3) - 7, noise(splats, 4), noise(splats), noise(splats, bands, 3)
    picture = protocol.evidence.Picture("a.jpg", protocol.camera.Camera(8, 8, 8, 8, 4, 4, np.eye(4)), jpeg)
    evidence = protocol.evidence.Evidence([picture] * 5, [bytes(3 * MILLION)] * 5)
    report = protocol.events.Report("", protocol.settings.Settings(), "", "", {}, {}, [])
    made = types.Splats(origin, *columns, np.zeros(splats, bool))
    result = protocol.events.Result([], cloud, made, mesh, np.zeros((1, 1, 4), np.uint8), evidence, report)
    return bytes(protocol.codec.encode(result))


def store(folder: Path, result: bytes) -> None:
    folder.mkdir(parents=True)
    (folder / "about.json").write_text(json.dumps({"format": 1, "label": {}, "submitted": 0, "total": 1}))
    (folder / f"result-{hashlib.sha256(result).hexdigest()}").write_bytes(result)


def measure(addon: Any, job: str, clock: Callable[[], float]) -> dict[str, list[float]]:
    """The seconds of each turn of the add-on's timer, of its draw handler, and of Blender's evaluation in between."""
    import bpy

    bpy.ops.wm.read_homefile(use_empty=True)
    turns: dict[str, list[float]] = {"timer": [], "overlay": [], "Blender": []}

    def timed(name: str, function: Callable[[], Any]) -> Any:
        began, value = clock(), function()
        turns[name].append(clock() - began)
        return value

    # The splats go to the GPU but are not drawn, which would time the GPU.
    with mock.patch.object(addon.splats.shader, "draw"):
        bpy.ops.fewview.pick_up(job=job, wait=False)
        pause: float | None = 0.0
        loading = False
        while pause is not None or loading:
            time.sleep(pause or 0.001)
            pause = timed("timer", addon.tasks.pump)
            timed("Blender", bpy.context.view_layer.update)
            if pause is None:
                bpy.context.scene.fewview.result.fewview.show_splats = True
            loading = timed("overlay", lambda: addon.splats.overlay.draw(np.eye(4), np.eye(4)))
    assert not addon.tasks.status.failure, addon.tasks.status.failure
    return turns


def main(python: Path, scratch: Path, clock: Callable[[], float]) -> None:
    os.environ["BLENDER_USER_RESOURCES"] = str(scratch)
    import bpy

    build = python, ROOT / "scripts" / "build_addon.py", "--out", scratch
    subprocess.run(build, check=True, capture_output=True)
    bpy.ops.extensions.package_install_files(filepath=str(next(scratch.glob("*.zip"))), repo="user_default")
    addon = importlib.import_module(_MODULE)
    protocol = addon.protocol
    enabling = [float(subprocess.check_output([sys.executable, "-c", _ENABLE]).split()[-1]) for _ in range(5)]
    lines = [f"Blender {bpy.app.version_string}: enabling takes {np.median(enabling):.2f} s, the median of 5"]

    render = bpy.context.scene.render  # a render gives both a JPEG and a graphics context
    render.engine, render.resolution_percentage, render.image_settings.file_format = "BLENDER_WORKBENCH", 5, "JPEG"
    render.filepath = str(scratch / "a.jpg")
    bpy.ops.render.render(write_still=True)
    if bpy.app.version >= (5, 0):
        importlib.import_module("gpu").init()

    jobs = {name: f"{n:016}" for n, name in enumerate(CASES)}
    command = [str(python), "-m", "backend.serve", f"--data={scratch}"]
    with subprocess.Popen([*command, "--port=0"], cwd=ROOT, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        connection = protocol.connection.Connection.parse(server.stdout.readline())
        addon.preferences.preferences().connection = str(connection)
        server.terminate()  # it reads its store, which is named for the port, only when it starts
    for name, sizes in CASES.items():
        result = made_up_result(protocol, *sizes, (scratch / "a.jpg").read_bytes())
        store(scratch / f"jobs-{connection.port}" / jobs[name], result)
    with subprocess.Popen([*command, f"--port={connection.port}"], cwd=ROOT, stdout=subprocess.DEVNULL) as server:
        try:
            while not addon.service.access.Access(connection).ask()[0].device:
                time.sleep(0.5)  # its worker is still starting, and would take a core
            lines += [
                "| Arriving | Longest timer turn | Turns over 30 ms | Longest overlay turn | Longest evaluation |"
            ]
            for name, job in jobs.items():
                turns = measure(addon, job, clock)
                timer, overlay, blender = (f"{1000 * max(seconds):.0f} ms" for seconds in turns.values())
                slow = f"{sum(seconds > 0.03 for seconds in turns['timer'])} of {len(turns['timer'])}"
                lines.append(f"| {name} | {timer} | {slow} | {overlay} | {blender} |")
        finally:
            server.terminate()
    bpy.ops.preferences.addon_disable(module=_MODULE)
    print(*lines, sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--python", type=Path, required=True, help="of an environment with the backend")
    parser.add_argument("--cpu-time", action="store_true", help="count only the main thread's own time")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        main(options.python.absolute(), Path(name), time.thread_time if options.cpu_time else time.perf_counter)
