"""The list of views, and the photos and cameras that come of it, against what Cycles really draws."""

import math
import shutil

import bpy
import numpy as np
import pytest
from bpy_extras import object_utils
from mathutils import Vector

from tests.blender import stage
from tests.blender.steps import list_only, pixels_of, run, save_turned, viewport

SPOT = stage.PLACE + Vector((0.5, 0.2, 0.4))


def gather(addon):
    return run(addon.views.gathering.Gathering(bpy.context).photos(addon.status.Status()))


def assign(owner, settings):
    for name, value in settings.items():
        setattr(owner, name, value)


def squeezed():
    bpy.ops.object.empty_add()
    bpy.context.object.scale.z = 0.5
    return bpy.context.object


def assert_shows_the_ball(photo):
    alpha = pixels_of(photo.file)[..., 3]
    x, y, depth = photo.camera.project(np.array(SPOT))
    assert [np.average(axis, weights=alpha) for axis in photo.camera.pixel_centres()] == pytest.approx([x, y], abs=0.25)
    assert photo.depth.shape == alpha.shape and not photo.depth[alpha == 0].any()
    rows, columns = np.nonzero(photo.depth)
    points = photo.camera.unproject(columns + 0.5, rows + 0.5, photo.depth[rows, columns].astype("d"))
    assert np.median(np.linalg.norm(points - SPOT, axis=1)) == pytest.approx(0.1, abs=0.003)
    assert photo.depth[int(y), int(x)] == pytest.approx(depth - 0.1, abs=0.01)


@pytest.mark.parametrize(
    "render",
    [
        {"resolution_percentage": 60, "pixel_aspect_x": 1.5},
        {"resolution_x": 150, "resolution_y": 260, "pixel_aspect_y": 1.3, "use_border": True, "border_max_x": 0.1},
    ],
)
def test_a_ball_is_drawn_where_each_camera_projects_it(addon, render):
    assign(stage.use_cycles().render, render)
    bpy.ops.mesh.primitive_uv_sphere_add(location=SPOT, radius=0.1)
    for lens in (
        {"shift_x": 0.12, "shift_y": -0.07, "lens": 35},
        {"sensor_fit": "VERTICAL", "shift_y": 0.1, "lens": 20},
        {"sensor_fit": "HORIZONTAL", "shift_x": -0.1, "lens": 35},
    ):
        assign(stage.add_camera(20, 15).data, lens)
    list_only()
    for photo in gather(addon):
        assert_shows_the_ball(photo)


def test_parents_constraints_scale_and_animation_count(addon):
    scene, camera = stage.use_cycles(), stage.add_camera(20, 15)
    bpy.ops.mesh.primitive_uv_sphere_add(location=SPOT, radius=0.1)
    bpy.ops.object.empty_add(location=stage.PLACE)
    camera.constraints.new("TRACK_TO").target = bpy.context.object
    bpy.ops.object.empty_add()
    camera.parent, camera.scale, scene.camera, scene.frame_end = bpy.context.object, (2, 2, 2), camera, 9
    for frame, camera.parent.location.x, camera.data.lens in ((1, -2, 50), (9, 2, 35)):
        camera.parent.keyframe_insert("location", frame=frame)
        camera.data.keyframe_insert("lens", frame=frame)
    scene.frame_set(4)
    bpy.ops.fewview.add_frames(count=3)
    camera.hide_viewport = True
    photos = gather(addon)
    assert [photo.name for photo in photos] == [f"Camera, frame {frame}" for frame in (1, 5, 9)]
    assert np.diff([photo.camera.centre[0] for photo in photos]) == pytest.approx([2, 2], abs=1e-3)
    for photo in photos:
        assert_shows_the_ball(photo)
    assert scene.frame_current == 4


def test_grey_stays_grey_and_settings_stay_as_they_were(addon):
    scene, camera, other = stage.use_cycles(1920, 1080), stage.add_camera(0, 0), stage.add_camera(180, 0, -50)
    bpy.ops.mesh.primitive_cube_add(location=stage.PLACE)
    stage.glow(bpy.context.object, (0.2158, 0.2158, 0.2158, 1))
    assign(scene.view_settings, {"view_transform": "AgX", "look": "AgX - Punchy", "exposure": 2})
    assign(scene.render.image_settings, {"file_format": "OPEN_EXR", "color_depth": "32"})
    marker = scene.timeline_markers.new("cut", frame=1)
    scene.camera = marker.camera = other
    scene.fewview.quality, scene.cycles.samples = "draft", 1
    list_only(camera)
    addon.views.thumbnails.keep(scene.fewview.views[0], np.zeros((2, 2, 4), "u1"))

    def settings():
        owners = scene, scene.render, scene.view_settings, scene.render.image_settings, marker, bpy.data
        fields = [(owner, field) for owner in owners for field in owner.bl_rna.properties if field.type != "COLLECTION"]
        return [repr(getattr(owner, field.identifier)) for owner, field in fields]

    before, [photo] = settings(), gather(addon)
    assert settings() == before
    addon.views.thumbnails.icon(scene.fewview.views[0])
    assert [each.image_size[:] for each in addon.views.thumbnails._previews().values()].count((128, 72)) == 1
    rgba = np.round(255 * pixels_of(photo.file))
    assert rgba.shape == (335, 596, 4)
    assert (rgba[167, 298].tolist(), rgba[0, 0, 3]) == ([128, 128, 128, 255], 0)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda camera: assign(camera.data, {"type": "ORTHO"}), "is not a perspective camera"),
        (lambda camera: assign(camera.data, {"type": "PANO"}), "is not a perspective camera"),
        (lambda camera: assign(camera, {"scale": (-1, 1, 1)}), "is mirrored"),
        (lambda camera: assign(camera, {"parent": squeezed()}), "is skewed"),
        (lambda camera: camera.users_collection[0].objects.unlink(camera), "is no longer in the scene"),
    ],
)
def test_a_camera_that_cannot_be_used_is_named(addon, spoil, message):
    assert not bpy.ops.fewview.reconstruct.poll()
    stage.build()
    spoil(bpy.data.objects["Camera.001"])
    with pytest.raises(RuntimeError, match=rf'"Camera\.001" {message}'):
        bpy.ops.fewview.reconstruct()


@pytest.mark.parametrize(("method", "across", "down"), [("STRETCH", 1, 1), ("FIT", 2 / 3, 1), ("CROP", 1, 1.5)])
def test_a_background_photo_is_posed_as_it_is_laid_over_the_frame(addon, demo, method, across, down):
    scene, camera = stage.use_cycles(200, 100), stage.add_camera(20, 15)
    assign(camera.data, {"shift_x": 0.1, "shift_y": -0.05, "show_background_images": True})
    background = camera.data.background_images.new()
    background.image, background.frame_method = bpy.data.images.load(str(demo / "input" / "demo_1.png")), method
    list_only(camera)
    [photo] = gather(addon)
    assert photo.file == (demo / "input" / "demo_1.png").read_bytes()
    u, v, _ = object_utils.world_to_camera_view(scene, camera, SPOT)
    expected = 640 * (0.5 + (u - 0.5) / across), 480 * (0.5 - (v - 0.5) / down)
    assert photo.camera.project(np.array(SPOT))[:2] == pytest.approx(expected, abs=0.05)
    background.use_flip_x = True
    with pytest.raises(Exception, match='"Camera" is mirrored'):
        gather(addon)


def test_a_turned_and_moved_background_is_posed_as_it_is_shown(addon, demo):
    """As seen in a window: Blender turns it clockwise, and counts its offset in frames."""
    scene, camera = stage.use_cycles(640, 480), stage.add_camera(20, 15)
    camera.data.show_background_images = True
    background = camera.data.background_images.new()
    background.image = bpy.data.images.load(str(demo / "input" / "demo_1.png"))
    background.rotation, background.offset, background.scale = math.pi / 2, (0.1, 0.2), 0.5
    list_only(camera)
    u, v, _ = object_utils.world_to_camera_view(scene, camera, SPOT)
    right, up = 640 * (u - 0.6) / 0.5, 480 * (v - 0.7) / 0.5
    assert gather(addon)[0].camera.project(np.array(SPOT))[:2] == pytest.approx((320 - up, 240 - right), abs=0.05)
    background.use_flip_x = background.use_flip_y = True
    assert gather(addon)[0].camera.project(np.array(SPOT))[:2] == pytest.approx((320 + up, 240 + right), abs=0.05)


def test_unsaved_paint_is_rendered_and_stays_unsaved(addon, demo):
    stage.use_cycles(16, 16)
    bpy.ops.mesh.primitive_cube_add(location=stage.PLACE)
    image = bpy.data.images.load(str(demo / "input" / "demo_1.png"))
    bpy.context.object.data.materials.append(addon.results.looks.texture_material(image))
    image.pixels.foreach_set(np.tile(np.array([1, 0.2, 0, 1], "f"), 640 * 480))
    list_only(stage.add_camera(0, 0))
    assert pixels_of(gather(addon)[0].file)[8, 8] == pytest.approx([1, 0.2, 0, 1], abs=0.01)
    assert image.is_dirty and not image.packed_file


def test_thumbnails_are_upright_whatever_the_exif_orientation(addon, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    upright = np.zeros((32, 48, 3), "u1")
    upright[:16, :24] = 255
    for orientation in range(1, 9):
        save_turned(tmp_path / f"{orientation}.jpg", upright, orientation)
    bpy.ops.fewview.add_photos(directory=str(tmp_path))
    for view in bpy.context.scene.fewview.views:
        addon.views.thumbnails.icon(view)
        preview = addon.views.thumbnails._previews()[view.path]
        width, height = preview.image_size
        red = np.array(preview.image_pixels_float).reshape(height, width, 4)[::-1, :, 0]
        assert width > height and red[height // 4 :: height // 2, width // 4 :: width // 2].round().tolist() == [
            [1, 0],
            [0, 0],
        ]


def test_photos_are_sent_as_saved_whatever_their_paths(addon, demo, tmp_path):
    (folder := tmp_path / "写真 Säule").mkdir()
    for name in ("a b.JPG", "._a b.JPG", "c.heic", "Thumbs.db", ".DS_Store"):
        (folder / name).write_bytes(name.encode())
    shutil.copy(folder / "c.heic", tmp_path / "a b.JPG")
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "scene.blend"))
    for _ in "twice":
        bpy.ops.fewview.add_photos(directory=str(folder))
    bpy.ops.fewview.add_photos(directory="//", files=[{"name": "a b.JPG"}])
    views = bpy.context.scene.fewview.views
    for view in views:  # a file that Blender cannot read is still listed
        addon.views.thumbnails.icon(view)
    views[0].mask, views[1].use = "//写真 Säule/Thumbs.db", False
    assert [(p.name, p.file, p.mask) for p in gather(addon)] == [
        ("a b.JPG", b"a b.JPG", b"Thumbs.db"),
        ("a b.JPG", b"c.heic", None),
    ]
    (tmp_path / "a b.JPG").unlink()
    with pytest.raises(RuntimeError, match=r"a b\.JPG is missing"):
        bpy.ops.fewview.reconstruct()
    bpy.ops.fewview.remove_view()
    assert [view.label for view in views] == ["a b.JPG", "c.heic"]


@pytest.mark.parametrize("count", [2, 7, 20])
def test_cameras_around_the_selection_are_spread_and_frame_it(addon, count):
    scene = stage.use_cycles(100, 240)
    bpy.ops.mesh.primitive_cube_add(location=stage.PLACE, scale=(3, 1, 0.5))
    cube = bpy.context.object
    bpy.ops.fewview.add_around(count=count)
    bpy.context.view_layer.update()
    cameras = [view.camera for view in scene.fewview.views]
    for camera in cameras:
        seen = [
            object_utils.world_to_camera_view(scene, camera, cube.matrix_world @ v.co)[:2] for v in cube.data.vertices
        ]
        assert np.abs(np.array(seen) - 0.5).max() < 0.5
    rays = [camera.location - stage.PLACE for camera in cameras]
    assert len(rays) == count
    assert min(a.angle(b) for a in rays for b in rays if a is not b) > 0.6 * math.tau / count


def test_a_camera_at_the_viewport_sees_what_it_sees(addon):
    area = viewport()
    region, view = area.regions[-1], area.spaces.active.region_3d
    scene = stage.use_cycles(region.width, region.height)
    view.view_location, view.view_distance = stage.PLACE, 4
    bpy.ops.fewview.add_viewport()
    bpy.context.view_layer.update()
    camera = scene.fewview.views[0].camera
    assert (camera.matrix_world @ Vector((0, 0, -4)) - stage.PLACE).length < 1e-3
    assert camera.data.angle == pytest.approx(2 * math.atan(36 / 50))
    view.view_perspective = "ORTHO"
    with pytest.raises(RuntimeError, match="orthographic"):
        bpy.ops.fewview.add_viewport()
