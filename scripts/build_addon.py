"""Builds dist/fewview-VERSION.zip: the add-on, wheels for every supported Blender, and the backend's own wheel."""

import argparse
import json
import os
import runpy
import subprocess
import sys
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ADDON = ROOT / "blender_addon"
REQUIREMENTS = "pyzmq==27.3.0", "msgpack==1.2.4", "plyfile==1.1.2"
"""Later releases of plyfile ask for a newer numpy than Blender 4.5 has."""
BUILDER = "hatchling>=1.27"
PLATFORMS = {"linux-x64": "manylinux_2_28_x86_64", "windows-x64": "win_amd64", "macos-arm64": "macosx_11_0_arm64"}
PYTHONS = "3.11", "3.13", "3.14"
"""Of Blender 4.5, of 5.x, and of Linux distributions' own builds."""


def fetch_wheels(python: str, platform: str) -> list[Path]:
    """Downloads once, and then reuses the build folder."""
    folder = ROOT / "build" / "wheels" / "-".join(REQUIREMENTS) / f"{python}-{platform}"
    if len(list(folder.glob("*.whl"))) != len(REQUIREMENTS):
        options = "--no-deps", "--only-binary=:all:", f"--python-version={python}", f"--platform={platform}"
        command = sys.executable, "-m", "pip", "download", "--quiet", *options, f"--dest={folder}", *REQUIREMENTS
        subprocess.run(command, check=True)
    return list(folder.glob("*.whl"))


def build_backend(out: Path) -> Path:
    """With a builder that is downloaded once, where pip would fetch it for each build."""
    if not (tools := ROOT / "build" / "tools").exists():
        subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", f"--target={tools}", BUILDER], check=True)
    command = sys.executable, "-m", "hatchling", "build", "--target=wheel", f"--directory={out}"
    subprocess.run(command, cwd=ROOT, env=os.environ | {"PYTHONPATH": str(tools)}, stdout=sys.stderr, check=True)
    return next(out.glob("*.whl"))


def build(out: Path) -> Path:
    version = runpy.run_path(str(ROOT / "protocol" / "__init__.py"))["__version__"]
    with ThreadPoolExecutor(4) as pool:
        fetched = pool.map(lambda target: fetch_wheels(*target), product(PYTHONS, PLATFORMS.values()))
        wheels = {f"wheels/{path.name}": path for paths in fetched for path in paths}
    added = {"version": version, "platforms": list(PLATFORMS), "wheels": [f"./{name}" for name in sorted(wheels)]}
    manifest = "".join(f"{key} = {json.dumps(value)}\n" for key, value in added.items())
    manifest += (ADDON / "blender_manifest.toml").read_text()
    sources = {path.relative_to(ADDON).as_posix(): path for path in ADDON.rglob("*.py")}
    sources |= {f"protocol/{path.name}": path for path in (ROOT / "protocol").glob("*.py")}

    out.mkdir(parents=True, exist_ok=True)
    target = out / f"fewview-{version}.zip"
    with tempfile.TemporaryDirectory() as scratch, zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in (build_backend(Path(scratch)), ROOT / ".ci" / "constraints.txt"):
            sources[f"service/packages/{path.name}"] = path
        archive.writestr("blender_manifest.toml", manifest)
        for name, path in sorted((sources | wheels).items()):
            archive.write(path, name)
    return target


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=ROOT / "dist", help="the folder for the zip")
    print(build(parser.parse_args().out))
