"""Finds the cameras of posed scenes from their images alone, beside pycolmap's default pipeline.

With --psnr, scenes that have a transforms_test.json are also reconstructed with and without their cameras.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pycolmap
import torch
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from backend import pipeline
from backend.cameras.alignment import onto
from backend.cameras.model import Pose
from backend.cameras.stage import prepare
from backend.images.decoding import decode
from backend.inputs.reading import read_inputs
from backend.raster.render import render
from backend.splats.gaussians import Gaussians
from backend.views.pictures import ideal_view
from backend.views.view import View
from protocol.camera import Camera
from protocol.client import wait
from protocol.errors import FewviewError
from protocol.events import Result
from protocol.scene import SH_DC, Photo
from protocol.settings import Quality, Settings

Rotations = dict[str, np.ndarray]


def ours(photos: list[Photo], settings: Settings) -> Rotations:
    try:
        return {view.name: view.camera.rotation for view in wait(prepare(photos, settings)).placed}
    except FewviewError:
        return {}


def colmap(photos: list[Photo], settings: Settings) -> Rotations:
    """Its largest model, with every option as it comes."""
    pycolmap.logging.minloglevel = pycolmap.logging.FATAL.value
    pycolmap.set_random_seed(settings.seed)
    with tempfile.TemporaryDirectory() as name:
        folder, database = Path(name, "images"), Path(name, "database.db")
        folder.mkdir()
        names = {f"{number:03}{Path(photo.name).suffix}": photo for number, photo in enumerate(photos)}
        for file, photo in names.items():
            (folder / file).write_bytes(photo.file)
        pycolmap.extract_features(database, folder)
        pycolmap.match_exhaustive(database)
        models = pycolmap.incremental_mapping(database, folder, name).values()
    best = max(models, key=lambda model: model.num_reg_images(), default=None)
    images = [image for image in best.images.values() if image.has_pose] if best else []
    return {names[image.name].name: image.cam_from_world().rotation.matrix().T for image in images}


def worst_angle(found: Rotations, given: dict[str, Camera]) -> float:
    """The largest error in the rotation between two views, in degrees."""
    turns = [Rotation.from_matrix(given[name].rotation @ rotation.T) for name, rotation in found.items()]
    return float(np.degrees(max(((a * b.inv()).magnitude() for a, b in combinations(turns, 2)), default=np.nan)))


def psnr(result: Result, given: dict[str, Camera], tests: list[Photo], aligned: bool) -> float:
    """Over black. Found cameras have a frame and a lens of their own, so the test cameras are moved into it."""
    splats = result.splats
    arrays = splats.origin + splats.positions, splats.quats_wxyz, splats.log_scales, splats.opacity_logits
    colours = 0.5 + SH_DC * splats.sh[:, 0], splats.sh[:, 1:], splats.backdrop
    gaussians, scores = Gaussians(*(torch.tensor(array).float() for array in (*arrays, *colours))), []
    found, known = [view.camera for view in result.views], [given[view.name] for view in result.views]
    frame = onto(*([Pose(camera.rotation, camera.centre) for camera in cameras] for cameras in (known, found)))
    pairs = list(zip(found, known, strict=True))
    zoom, dx, dy = np.mean([(a.focal / b.focal, a.cx - b.cx, a.cy - b.cy) for a, b in pairs], axis=0).tolist()
    for photo in tests:
        assert photo.camera
        matrix = np.eye(4)
        matrix[:3] = np.column_stack([frame.rotation @ photo.camera.rotation, frame.apply(photo.camera.centre)])
        camera = replace(photo.camera, fx=photo.camera.fx * zoom, fy=photo.camera.fy * zoom, world_from_camera=matrix)
        camera = replace(camera, cx=camera.cx + dx, cy=camera.cy + dy)
        view = ideal_view(View(photo.name, camera, decode(photo, np.inf).rgba), np.inf)
        depth = float(np.median(view.camera.project(splats.origin + splats.positions)[2]))
        camera = refined(gaussians, view, depth) if aligned else view.camera
        scores.append(-10 * np.log10(np.mean(differences(gaussians, view, camera) ** 2)))
    return float(np.mean(scores))


def differences(gaussians: Gaussians, view: View, camera: Camera) -> np.ndarray:
    drawn = render(gaussians, camera).rgb.clamp(0, 1).permute(1, 2, 0).numpy()
    return drawn - view.rgba[..., :3] / 255 * view.rgba[..., 3:] / 255


def refined(gaussians: Gaussians, view: View, depth: float) -> Camera:
    """The pose from which the splats look most like the photo, found from coarse to fine. The splats stay fixed."""

    def moved(change: np.ndarray) -> Camera:
        """Each unit of change is about a pixel."""
        step, change = np.eye(4), change / view.camera.focal
        step[:3] = np.column_stack([Rotation.from_rotvec(change[:3]).as_matrix(), change[3:] * depth])
        return replace(view.camera, world_from_camera=view.camera.world_from_camera @ step)

    def errors(change: np.ndarray, block: int) -> np.ndarray:
        table = torch.tensor(differences(gaussians, view, moved(change))).permute(2, 0, 1)
        return torch.nn.functional.avg_pool2d(table, block).numpy().ravel()

    def slopes(change: np.ndarray, block: int) -> np.ndarray:
        here = errors(change, block)
        return np.column_stack([(errors(change + step, block) - here) / 0.2 for step in 0.2 * np.eye(6)])

    change = np.zeros(6)
    for block in (16, 4, 1):
        change = least_squares(errors, change, slopes, args=(block,), max_nfev=6, ftol=1e-3, x_scale=10).x
    return moved(change)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", type=Path, nargs="+")
    parser.add_argument("--psnr", action="store_true")
    parser.add_argument("--no-rival", action="store_true")
    parser.add_argument("--quality", type=Quality, default=Quality.STANDARD)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    settings = Settings(quality=arguments.quality, seed=arguments.seed)
    for number, scene in enumerate(arguments.scenes):
        posed = read_inputs([scene])
        given = {photo.name: photo.camera for photo in posed if photo.camera}
        photos = [replace(photo, camera=None) for photo in posed]
        if not number:
            ours(photos[:2], settings)  # imports and compiles, which is not timed for pycolmap either
        for name, find in [("fewview", ours), ("pycolmap", colmap)][: 2 - arguments.no_rival]:
            began = time.perf_counter()
            found = find(photos, settings)
            seconds, error = time.perf_counter() - began, worst_angle(found, given)
            print(
                f"{scene.name} {name}: {len(found)} of {len(photos)}, {error:.2f} degrees, {seconds:.1f} s", flush=True
            )
        if arguments.psnr and (scene / "transforms_test.json").exists():
            tests = read_inputs([scene / "transforms_test.json"])
            for name, inputs in (("posed", posed), ("unposed", photos)):
                *_, result = pipeline.reconstruct(inputs, settings)
                assert isinstance(result, Result)
                plain, aligned = (psnr(result, given, tests, aligned) for aligned in (False, True))
                print(f"{scene.name} {name}: {plain:.2f} dB, {aligned:.2f} dB with test poses refined", flush=True)


if __name__ == "__main__":
    main()
