"""Times whole `fewview reconstruct` processes, in turn with a rival command. Linux and macOS."""

import argparse
import json
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path
from statistics import median


def measure(command: list[str]) -> tuple[float, float]:
    """Seconds, and peak memory in GB."""
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"This failed: {shlex.join(command)}")
    return time.perf_counter() - began, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def filled(template: str, scene: Path, out: Path) -> list[str]:
    return [word.format(scene=scene, out=out) for word in shlex.split(template)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="In commands, {scene} and {out} stand for folders.")
    parser.add_argument("scenes", type=Path, nargs="+")
    parser.add_argument("--out", type=Path, default=Path("out"))
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--options", default="", help="for fewview reconstruct")
    parser.add_argument("--rival", help="a command that reconstructs {scene} into {out}")
    parser.add_argument("--score", help="a command that prints the quality of {out}")
    arguments = parser.parse_args()

    ours = f"{shlex.quote(sys.executable)} -m backend reconstruct {{scene}} --out {{out}} {arguments.options}"
    templates = {"fewview": ours} | ({"rival": arguments.rival} if arguments.rival else {})
    for scene in arguments.scenes:
        outs = {name: arguments.out / name / scene.name for name in templates}
        rounds = [
            [measure(filled(templates[name], scene, outs[name])) for name in outs] for _ in range(arguments.rounds)
        ]
        seconds = {}
        for name, runs in zip(templates, zip(*rounds, strict=True), strict=True):
            seconds[name] = median(run[0] for run in runs)
            print(f"{scene.name} {name}: {seconds[name]:.1f} s, {max(run[1] for run in runs):.2f} GB", flush=True)
            if arguments.score:
                subprocess.run(filled(arguments.score, scene, outs[name]), check=True)
        print("stages:", json.loads((outs["fewview"] / "report.json").read_text())["stage_seconds"], flush=True)
        if arguments.rival:
            print(f"fewview is {seconds['rival'] / seconds['fewview']:.1f} times as fast", flush=True)


if __name__ == "__main__":
    main()
