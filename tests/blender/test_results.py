"""Finished results: where they are, how they look, and the tools that work on them."""

import json
import shutil
import subprocess
import sys

import bpy
import numpy as np
import pytest
from bpy_extras import object_utils
from mathutils import Matrix, Vector

from tests.blender import made_up, stage
from tests.blender.steps import (
    gaps,
    list_photos_of,
    picture_of,
    pixels_of,
    results,
    run,
    save_turned,
    values,
    viewport,
    world_positions,
)

SHAPES = "points", "mesh", "splats"


def originals():
    return bpy.data.objects["Suzanne"], bpy.data.objects["Plane"]


def test_the_results_lie_on_the_original_and_look_like_it(result):
    found, camera = results(result), stage.add_camera(10, 15)
    assert found.keys() - {"next photo"} == {"root", "camera", "backdrop", *SHAPES}
    assert found["splats"].type == ("POINTCLOUD" if bpy.app.version >= (5, 3) else "MESH")
    assert not found["mesh"].data.validate()
    expected = picture_of(camera, *originals())
    for role in SHAPES:
        assert np.median(gaps(found[role], *originals())) < 0.02, role
        picture = picture_of(camera, found[role])
        assert picture[..., 3].mean() > 0.6, role
        # In blocks, since Cycles draws splats with noise.
        error = (picture - expected * picture[..., 3:]).reshape(45, 4, 60, 4, 4).mean((1, 3))
        assert np.abs(error[..., :3]).mean() < 0.03, role


@pytest.mark.parametrize("size", [0.01, 100])
def test_a_tiny_or_huge_object_far_from_the_origin_is_overlaid(addon, size):
    monkey = stage.build(size)
    bpy.context.scene.fewview.use_depth = False
    bpy.ops.fewview.reconstruct()
    for role in SHAPES:
        assert np.median(gaps(results()[role], monkey)) < 0.02 * size, role


def test_grey_stays_grey(addon, result):
    stage.use_cycles(40, 40)
    side = np.linspace(-1, 1, 64)
    sheet = np.stack(np.meshgrid(side, [0], side), -1).reshape(-1, 3)
    grey = {"sh": np.full((len(sheet), 1, 3), (128 / 255 - 0.5) / 0.2820948), "opacity_logits": np.full(len(sheet), 9)}
    splats = made_up.splats(addon, len(sheet), positions=sheet, log_scales=np.full(sheet.shape, -3), **grey)
    types, corners = addon.protocol.scene, np.array([[-2, 0, -2], [2, 0, -2], [0, 0, 3]], "f")
    texture, faces = types.Texture(np.full((1, 3, 2), 0.5, "f"), made_up.grey_jpeg()), np.array([[0, 1, 2]], "i")
    mesh = types.Mesh(splats.origin, corners, np.zeros((3, 3), "u1"), faces, np.ones(3, "f"), texture)
    found, camera = results(made_up.arrive(addon, splats, mesh=mesh)), stage.add_camera(0, 0, 2)
    for role in SHAPES:
        picture = picture_of(camera, found[role])
        assert np.median(255 * picture[picture[..., 3] > 0.99, :3]) == pytest.approx(128, abs=1), role


def test_with_factory_settings_photos_show_in_colour(addon, demo, tmp_path):
    bpy.ops.wm.read_homefile(use_factory_startup=True)
    bpy.ops.fewview.add_photos(directory=str(demo / "input"))
    bpy.context.scene.fewview.quality = "draft"
    bpy.ops.fewview.reconstruct()
    found, space = results(), viewport().spaces.active
    assert [role for role in SHAPES if found[role].visible_get()] == ["mesh"]
    assert (space.shading.color_type, space.shading.studio_light) == ("TEXTURE", "paint.sl")
    middle = Vector(np.median(world_positions(found["mesh"]), axis=0))
    assert (space.region_3d.view_location - middle).length < 0.2 * space.region_3d.view_distance
    scene = bpy.context.scene
    assert (scene.fewview.result.name, scene.display.shading.color_type) == ("input", "TEXTURE")
    assert (scene.render.resolution_x, scene.render.resolution_y) == (1920, 1440)
    # F12 as it is, but for the engine: EEVEE takes a minute without a GPU.
    stage.use_cycles(80, 60).render.filepath = str(tmp_path / "render.png")
    bpy.ops.render.render(write_still=True)
    rendered, photo = (
        pixels_of(path.read_bytes())
        for path in (tmp_path / "render.png", demo / "input" / f"{scene.camera.name.removeprefix('Photo ')}.png")
    )
    photo = photo.reshape(60, 8, 80, 8, 4).mean((1, 3))
    assert np.percentile(np.abs(rendered - photo)[photo[..., 3] == 1, :3], 75) < 0.03


def test_a_scene_with_work_in_it_keeps_its_objects_camera_and_view_transform(addon, demo):
    bpy.ops.wm.read_homefile(use_factory_startup=True)
    scene, cube = bpy.context.scene, bpy.data.objects["Cube"]
    cube.scale.z = 2
    bpy.ops.fewview.import_result(directory=str(demo))
    assert cube.visible_get() and not cube.hide_render
    assert (scene.camera.name, scene.view_settings.view_transform, scene.render.resolution_y) == ("Camera", "AgX", 1080)


def test_photos_that_exif_turns_stand_upright_behind_their_cameras(addon, demo, tmp_path):
    uprights = {path.stem: pixels_of(path.read_bytes())[..., :3] for path in sorted((demo / "input").glob("*.png"))}
    for (name, upright), orientation in zip(uprights.items(), (3, 5, 6, 8), strict=True):
        save_turned(tmp_path / f"{name}.jpg", np.round(255 * upright).astype("u1"), orientation)
    bpy.ops.fewview.add_photos(directory=str(tmp_path))
    stage.use_cycles(80, 60).fewview.quality = "draft"
    bpy.ops.fewview.reconstruct()
    for name, upright in uprights.items():
        camera = bpy.data.objects[f"Photo {name}"]
        assert camera.matrix_world.col[1].z > 0.7  # its own up
        (shown := camera.data.background_images[0].image.copy()).scale(80, 60)
        behind, expected = (
            np.reshape(shown.pixels, (60, 80, 4))[::-1, :, :3],
            upright.reshape(60, 8, 80, 8, 3).mean((1, 3)),
        )
        for picture in (expected, picture_of(camera, results()["mesh"])[..., :3]):
            assert np.median(np.abs(picture - behind)[expected.any(2)]) < 0.03


def test_posed_and_plain_photos_mix(addon, demo):
    bpy.ops.fewview.import_result(directory=str(demo))
    list_photos_of(imported := bpy.context.scene.fewview.result)
    settings, expected = bpy.context.scene.fewview, imported.objects["Photo demo_4"].matrix_world.copy()
    settings.views[3].use, settings.quality = False, "draft"
    bpy.ops.fewview.add_photos(directory=str(demo / "input"), files=[{"name": "demo_4.png"}])
    bpy.ops.fewview.reconstruct()
    np.testing.assert_allclose(settings.result.objects["Photo demo_4.001"].matrix_world, expected, atol=0.05)


def test_a_saved_file_shows_its_colours_without_the_addon(saved_result, tmp_path):
    code = f"""
import bpy
bpy.ops.wm.open_mainfile(filepath={saved_result!r})
from tests.blender import steps
assert not hasattr(bpy.types.Scene, "fewview")
for role in {SHAPES!r}:
    rgba = steps.picture_of(bpy.data.objects["Camera"], steps.results()[role])
    assert rgba[..., 3].mean() > 0.6 and rgba[rgba[..., 3] > 0.9, :3].std() > 0.03, role
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("frame", [(240, 180), (400, 100), (100, 400)])
def test_each_camera_has_its_photo_aligned_behind_it(addon, result, frame):
    scene = stage.use_cycles(*frame)
    list_photos_of(result)
    photos = run(addon.views.gathering.Gathering(bpy.context).photos(addon.status.Status()))
    stage.use_cycles()
    for photo, view, name in zip(photos, scene.fewview.views, ("Camera", "Camera.001", "Camera.002"), strict=True):
        assert view.camera.data.background_images[0].image.packed_file
        spot, original = stage.PLACE + Vector((1, 0.5, 0.7)), bpy.data.objects[name]
        u, v, _ = object_utils.world_to_camera_view(scene, original, spot)
        assert photo.camera.project(np.array(spot))[:2] == pytest.approx((240 * u, 180 * (1 - v)), abs=0.05)
    assert np.abs(pixels_of(photo.file) - picture_of(original, *originals())).mean() < 0.02


def test_switches_show_and_hide(result):
    found, switches, shading = results(result), result.fewview, viewport().spaces.active.shading
    assert (switches.show_mesh, switches.show_splats, switches.show_backdrop) == (True, False, False)
    switches.show_backdrop, switches.show_mesh = True, False
    assert found["backdrop"].visible_get() and not found["backdrop"].hide_render
    assert not found["mesh"].visible_get() and found["mesh"].hide_render
    switches.show_coverage = True
    assert found["mesh"].visible_get() and shading.color_type == "VERTEX"
    data = found["mesh"].data
    seen, colours = (
        values(data, "seen", "value", 1)[:, 0],
        values(data, data.color_attributes.active_color_name, "color", 4),
    )
    assert np.corrcoef(seen, colours[:, 2] - colours[:, 0])[0, 1] > 0.8
    switches.show_coverage = False
    assert shading.color_type == "TEXTURE"


def test_an_imported_folder_equals_what_blenders_importers_make_of_it(addon, demo):
    bpy.ops.fewview.import_result(directory=str(demo))
    found, report = results(), json.loads((demo / "report.json").read_text())
    assert len(world_positions(found["splats"])) == report["counts"]["splats"] - report["counts"]["backdrop_splats"]
    assert ("next photo" in found) == bool(report["next_camera"])
    if report["next_camera"]:
        np.testing.assert_allclose(
            found["next photo"].matrix_world, report["next_camera"]["transform_matrix"], atol=1e-4
        )
    for role in ("points", "mesh"):
        bpy.ops.wm.ply_import(filepath=str(demo / f"{role}.ply"))
        np.testing.assert_allclose(world_positions(found[role]), world_positions(bpy.context.object), atol=1e-4)
    bpy.ops.wm.obj_import(filepath=str(demo / "mesh.obj"))
    obj = bpy.context.object
    np.testing.assert_allclose(world_positions(found["mesh"]), world_positions(obj), atol=1e-4)
    np.testing.assert_allclose(*(values(each.data, "UVMap", width=2) for each in (found["mesh"], obj)), atol=1e-5)
    bpy.ops.import_scene.gltf(filepath=str(demo / "mesh.glb"))
    glb = next(each for each in bpy.context.selected_objects if each.type == "MESH")
    assert gaps(glb, obj).max() < 1e-3
    assert bpy.ops.fewview.mesh_again.poll()


@pytest.mark.parametrize("name", ["report.json", "splats.ply", "mesh.ply", "mesh.glb", "evidence.bin"])
def test_a_damaged_folder_is_refused_by_name(addon, demo, tmp_path, name):
    folder = shutil.copytree(demo, tmp_path / "copy")
    (folder / name).write_bytes((data := (folder / name).read_bytes())[: len(data) // 2])
    with pytest.raises(RuntimeError, match=f"{name} is damaged"):
        bpy.ops.fewview.import_result(directory=str(folder))
    assert not results()


def test_the_ground_is_levelled_and_one_length_scales_everything(addon, demo):
    bpy.ops.fewview.import_result(directory=str(demo))
    found = results()
    heights = world_positions(found["mesh"])[:, 2]  # the demo's ground is at 0
    found["root"].matrix_world = Matrix.Rotation(0.5, 4, Vector((1, 2, 0))) @ Matrix.Translation((1, 2, 3))
    bpy.ops.fewview.level()
    assert np.median(np.abs(world_positions(found["mesh"])[:, 2] - heights)) < 0.01

    def sizes():
        return [np.ptp(world_positions(found[role]), axis=0) for role in SHAPES] + [
            found["camera"].matrix_world.translation.z
        ]

    before, (start, end) = np.hstack(sizes()), world_positions(found["mesh"])[[0, -1]]
    bpy.ops.fewview.set_scale(start=start, end=end, length=0.3)
    np.testing.assert_allclose(np.hstack(sizes()), before * 0.3 / np.linalg.norm(end - start), rtol=1e-4)


def test_selected_vertices_say_which_surface_is_the_ground(result):
    mesh = bpy.context.view_layer.objects.active = results(result)["mesh"]
    on_wall = np.abs(world_positions(mesh)[:, 1] - stage.PLACE.y - 2) < 0.02
    mesh.data.vertices.foreach_set("select", on_wall)
    bpy.ops.object.mode_set(mode="EDIT")
    bpy.ops.fewview.level()
    heights = world_positions(mesh)[:, 2]
    assert np.abs(heights[on_wall]).max() < 0.05 and heights.max() > 2


def test_a_crop_box_hides_the_rest_and_guides_a_new_mesh(result):
    found, settings = results(result), bpy.context.scene.fewview
    found["root"].location.z += 5
    found["root"].scale = 2, 2, 2
    bpy.ops.fewview.add_crop_box()
    box = bpy.context.object
    monkey = found["mesh"].matrix_world @ (stage.PLACE - Vector(found["mesh"]["fewview_origin"]))
    box.matrix_world = Matrix.LocRotScale(monkey, Matrix.Rotation(0.3, 3, "Z"), (1.5, 2.5, 1.5))

    def reach(target):
        inverse = np.linalg.inv(box.matrix_world)
        return np.abs(world_positions(target) @ inverse[:3, :3].T + inverse[:3, 3]).max()

    assert reach(found["mesh"]) > 2
    assert 0.9 < reach(found["mesh"].evaluated_get(bpy.context.evaluated_depsgraph_get())) < 1.006
    found["mesh"].modifiers.new("Mine", "SMOOTH")
    settings.faces, settings.closed = 2000, True
    bpy.ops.fewview.mesh_again()
    assert results(result)["mesh"] == found["mesh"] and "Mine" in found["mesh"].modifiers
    assert 500 < len(found["mesh"].data.polygons) <= 2000 and 0.9 < reach(found["mesh"]) < 1.1
    shown = found["mesh"].evaluated_get(bpy.context.evaluated_depsgraph_get()).data
    assert 2 * len(shown.edges) == 3 * len(shown.polygons) == 3 * len(found["mesh"].data.polygons)  # still watertight
    bpy.ops.fewview.remove_crop_box()
    assert "crop box" not in results(result) and found["mesh"].modifiers.keys() == ["Mine"]


def test_a_new_crop_box_does_not_cut_the_top_off_the_subject(addon):
    ground = np.random.default_rng(0).uniform(-1, 1, (4000, 3)) * (1, 1, 0)
    mast = np.linspace((0, 0, 0), (0, 0, 0.7), 40)
    made_up.arrive(addon, made_up.splats(addon), made_up.cloud(addon, np.vstack([ground, mast])))
    bpy.ops.fewview.add_crop_box()
    assert (bpy.context.object.matrix_world.inverted() @ (stage.PLACE + Vector((0, 0, 0.7)))).z < 1


def test_meshing_again_keeps_a_mesh_that_was_modelled_on(result):
    edited = results(result)["mesh"]
    edited.data.vertices[0].co.z = 77
    bpy.ops.fewview.mesh_again()
    assert edited.name == "Mesh (edited)" and edited.data.vertices[0].co.z == 77
    assert (fresh := results(result)["mesh"]) != edited and fresh.visible_get()
    assert np.median(gaps(fresh, *originals())) < 0.02
