"""Splats drawn by our shader, and splats exported, against other renderers and readers."""

import gzip
import struct
import time
from dataclasses import replace

import bpy
import gpu
import numpy as np
import pytest
from mathutils import Euler, Matrix, Quaternion

from tests.blender import made_up, stage
from tests.blender.steps import picture_of, results, values
from tests.servers import file_size_limit

NATIVE = bpy.app.version >= (5, 3)
SIDE = 96


@pytest.fixture(scope="session")
def graphics(installed):
    if hasattr(gpu, "init"):
        gpu.init()
    else:  # a render leaves a context behind
        stage.use_cycles(8, 8).render.engine = "BLENDER_WORKBENCH"
        bpy.context.scene.camera = stage.add_camera(0, 0)
        bpy.ops.render.render()


@pytest.fixture
def as_vertices(graphics, addon, monkeypatch):
    """As they are stored before Blender 5.3."""
    monkeypatch.setattr(addon.results.blocks, "NATIVE_SPLATS", False)
    stage.use_cycles(SIDE, SIDE)


def shaded(addon, camera):
    """Linear RGB, as the viewport would draw the splats over black."""
    depsgraph, canvas = bpy.context.evaluated_depsgraph_get(), gpu.types.GPUOffScreen(SIDE, SIDE, format="RGBA32F")
    matrices = np.linalg.inv(camera.matrix_world), np.array(camera.calc_matrix_camera(depsgraph, x=SIDE, y=SIDE))
    with canvas.bind():
        buffer, busy = gpu.state.active_framebuffer_get(), True
        while busy:
            buffer.clear(color=(0, 0, 0, 0), depth=1)
            busy = addon.splats.overlay.draw(*matrices)
            time.sleep(0.01)
        rgba = np.array(buffer.read_color(0, 0, SIDE, SIDE, 4, 0, "FLOAT").to_list())
    canvas.free()
    return rgba[::-1, :, :3]


def linear(srgb):
    return np.where(srgb < 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)


def covariances(log_scales, quats):
    axes = np.array([Quaternion(q).to_matrix() for q in quats]) * np.exp(log_scales)[:, None]
    return axes @ axes.transpose(0, 2, 1)


def by_the_book(splats, camera):
    """3DGS with harmonics of degree 1, one splat at a time."""
    turn, focal = np.array(camera.matrix_world.to_3x3()) * (1, -1, -1), SIDE * 50 / 36
    rays, image = splats.origin + splats.positions - camera.location, np.zeros((SIDE, SIDE, 3))
    spreads, pixels = covariances(splats.log_scales, splats.quats_wxyz), np.indices((SIDE, SIDE)).T + 0.5 - SIDE / 2
    for n in np.argsort(-(rays @ turn)[:, 2]):
        (x, y, z), (dx, dy, dz) = rays[n] @ turn, rays[n] / np.linalg.norm(rays[n])
        jacobian, offsets = (
            focal / z * np.array([[1, 0, -x / z], [0, 1, -y / z]]) @ turn.T,
            pixels - (focal * x / z, focal * y / z),
        )
        conic = np.linalg.inv(jacobian @ spreads[n] @ jacobian.T + 0.3 * np.eye(2))
        alpha = np.exp(-0.5 * (offsets @ conic * offsets).sum(2))[..., None] / (1 + np.exp(-splats.opacity_logits[n]))
        colour = 0.5 + np.array([0.282095, -0.488603 * dy, 0.488603 * dz, -0.488603 * dx]) @ splats.sh[n]
        image += alpha * (linear(colour.clip(0, 1)) - image)
    return image


def read_ply(path):
    header, body = path.read_bytes().split(b"end_header\n")
    names = [line.split()[2] for line in header.decode().splitlines() if line.startswith("property float")]
    table = np.frombuffer(body, "<f4").reshape(-1, len(names))
    return lambda *prefixes: table[:, [name.startswith(prefixes) for name in names]]


def exported(path, **options):
    bpy.ops.fewview.export_splats(filepath=str(path), **options)
    return read_ply(path) if path.suffix == ".ply" else path


def test_the_shader_draws_by_the_book_from_any_side_and_follows_edits(addon, as_vertices):
    splats = made_up.splats(addon, bands=4)
    splats = replace(splats, sh=4 * splats.sh)
    target = results(made_up.arrive(addon, splats))["splats"]
    for camera in (stage.add_camera(30, 20), stage.add_camera(200, -40)):
        assert np.abs(shaded(addon, camera) - by_the_book(splats, camera)).max() < 0.02
    target.data.transform(Matrix.Translation((0, 0, 0.5)))
    target.data.update()
    moved = replace(splats, origin=splats.origin + np.array([0, 0, 0.5]))
    assert np.abs(shaded(addon, camera) - by_the_book(moved, camera)).max() < 0.02
    target.hide_set(True)
    assert not shaded(addon, camera).any()


def test_splats_turned_with_their_camera_and_exported_look_the_same(addon, as_vertices, tmp_path):
    first, camera = made_up.arrive(addon, splats := made_up.splats(addon)), stage.add_camera(30, 20)
    before, root = shaded(addon, camera), results(first)["root"]
    turn = Matrix.Translation(stage.PLACE) @ Euler((0.4, 1.9, -0.8)).to_matrix().to_4x4() @ Matrix.Scale(1.5, 4)
    turn @= Matrix.Translation(-stage.PLACE)
    root.matrix_world, camera.matrix_world = turn @ root.matrix_world, (turn @ camera.matrix_world).normalized()
    column = exported(tmp_path / "turned.ply")
    first.fewview.show_splats = False
    sh = np.concatenate([column("f_dc")[:, None], column("f_rest").reshape(-1, 3, 15).transpose(0, 2, 1)], 1)
    columns = {"log_scales": column("scale"), "quats_wxyz": column("rot"), "opacity_logits": column("opacity")[:, 0]}
    made_up.arrive(addon, made_up.splats(addon, positions=column("x", "y", "z") - splats.origin, sh=sh, **columns))
    assert before.max() > 0.2 and np.abs(shaded(addon, camera) - before).max() < 0.01


@pytest.mark.skipif(not NATIVE, reason="Blender reads and renders splats from 5.3")
@pytest.mark.parametrize("suffix", ["ply", "spz"])
def test_blender_renders_a_turned_export_as_the_original(addon, tmp_path, suffix):
    stage.use_cycles(SIDE, SIDE).cycles.samples = 128
    found, camera = results(made_up.arrive(addon, made_up.splats(addon))), stage.add_camera(30, 20)
    before = picture_of(camera, found["splats"])
    turn = Euler((0.4, 1.9, -0.8)).to_matrix().to_4x4()
    found["root"].matrix_world, camera.matrix_world = turn @ found["root"].matrix_world, turn @ camera.matrix_world
    exported(path := tmp_path / f"turned.{suffix}")
    getattr(bpy.ops.wm, f"{suffix}_import")(filepath=str(path))
    # Cycles draws splats with noise, which blocks of pixels average out.
    change = (picture_of(camera, bpy.context.object) - before).reshape(12, 8, 12, 8, 4).mean((1, 3))
    assert before.max() > 0.5 and np.abs(change).max() < 0.045


@pytest.mark.parametrize("seed", range(6))
def test_any_transform_reaches_positions_and_covariances(addon, tmp_path, seed):
    random, splats = np.random.default_rng(seed), made_up.splats(addon)
    target = results(made_up.arrive(addon, splats))["splats"]
    scale = random.uniform(0.2, 5, 3 if seed % 2 else 1) * random.choice([-1, 1], 3)
    target.parent.matrix_world = Matrix.LocRotScale(random.normal(size=3), Euler(random.normal(size=3)), scale)
    target.rotation_euler = random.normal(size=3)
    column, matrix = exported(tmp_path / "moved.ply"), np.array(target.matrix_world)
    turn = matrix[:3, :3]
    np.testing.assert_allclose(column("x", "y", "z"), splats.positions @ turn.T + matrix[:3, 3], atol=1e-4)
    expected = turn @ covariances(splats.log_scales, splats.quats_wxyz) @ turn.T
    np.testing.assert_allclose(covariances(column("scale"), column("rot")), expected, atol=1e-4)


def test_clear_opaque_and_flat_splats_export_as_finite_numbers(addon, tmp_path):
    extremes = {"opacity_logits": [-np.inf, np.inf, 0], "log_scales": [[0, 0, -np.inf], [-np.inf] * 3, [0, 0, 0]]}
    target = results(made_up.arrive(addon, made_up.splats(addon, 3, **extremes)))["splats"]
    assert values(target.data, "scale").min() == 0
    for target.scale in ((1, 1, 1), (1, 2, 0)):
        column = exported(tmp_path / "extreme.ply")
        assert np.isfinite(column("")).all()
        np.testing.assert_allclose(1 / (1 + np.exp(-column("opacity")[:, 0])), [0, 1, 0.5], atol=1e-5)
    bpy.ops.wm.ply_import(filepath=str(tmp_path / "extreme.ply"))
    assert len(values(bpy.context.object.data, "position")) == 3


def test_spz_is_y_up_and_close(addon, tmp_path):
    made_up.arrive(addon, splats := made_up.splats(addon, bands=4))
    data = gzip.decompress(exported(tmp_path / "a.spz").read_bytes())
    *header, bits = struct.unpack("<IIIBB", data[:14])
    assert header == [0x5053474E, 3, 40, 1] and len(data) == 16 + 40 * (9 + 1 + 3 + 3 + 4 + 9)
    fixed = [int.from_bytes(data[at : at + 3], "little", signed=True) for at in range(16, 16 + 360, 3)]
    x, y, z = (splats.origin + splats.positions).T
    np.testing.assert_allclose(np.reshape(fixed, (40, 3)) / 2**bits, np.column_stack([x, z, -y]), atol=1e-4)


def test_an_export_holds_what_is_in_the_box_and_the_backdrop_only_if_asked(addon, result, tmp_path):
    found = results(result)
    counts = [len(values(found[role].data, "position")) for role in ("splats", "backdrop")]
    assert len(exported(tmp_path / "a.ply")("x")) == counts[0]
    assert len(exported(tmp_path / "a.ply", backdrop=True)("x")) == sum(counts)
    bpy.ops.fewview.add_crop_box()
    bpy.context.object.matrix_world = Matrix.Translation(stage.PLACE)
    assert 0.9 < np.abs(exported(tmp_path / "a.ply")("x", "y", "z") - stage.PLACE).max() < 1.001
    bpy.context.object.location.z += 1000
    kept = (tmp_path / "a.ply").read_bytes()
    with pytest.raises(RuntimeError, match="no splats inside the crop box"):
        exported(tmp_path / "a.ply")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [kept]


@pytest.mark.parametrize("name", ["a.ply", "a.spz"])
def test_an_export_that_cannot_be_written_leaves_the_earlier_file(addon, tmp_path, name):
    made_up.arrive(addon, made_up.splats(addon, 4000))
    (tmp_path / name).write_bytes(b"earlier")
    with file_size_limit(10_000), pytest.raises(RuntimeError, match=f"{name} cannot be written: File too large"):
        exported(tmp_path / name)
    with pytest.raises(RuntimeError, match=f"{name} cannot be written"):
        exported(tmp_path / name / name)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"earlier"]
