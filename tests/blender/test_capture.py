"""Views of scene cameras, against what Cycles really draws."""

import bpy
import numpy as np
import pytest
from mathutils import Vector

from tests.blender import stage


def capture(addon, camera, pixels=10**6):
    return addon.capture.capture(camera, bpy.context.scene, bpy.context.view_layer, pixels)


@pytest.mark.parametrize(
    ("lens", "render"),
    [
        ({}, {}),
        ({"shift_x": 0.12, "shift_y": -0.07, "lens": 35}, {"resolution_percentage": 60}),
        ({"shift_x": -0.1, "shift_y": 0.1}, {"resolution_x": 150, "resolution_y": 260}),
        ({"sensor_fit": "VERTICAL", "shift_y": 0.1, "lens": 30}, {"pixel_aspect_x": 1.5}),
        (
            {"sensor_fit": "HORIZONTAL", "shift_x": 0.1},
            {"pixel_aspect_y": 1.3, "use_border": True, "border_max_x": 0.1},
        ),
    ],
)
def test_a_ball_is_drawn_where_the_camera_projects_it(addon, lens, render):
    scene, camera, spot = stage.use_cycles(), stage.add_camera(20, 15), stage.PLACE + Vector((0.5, 0.2, 0.4))
    for owner, values in ((camera.data, lens), (scene.render, render)):
        for name, value in values.items():
            setattr(owner, name, value)
    bpy.ops.object.empty_add(location=(0.2, 0, 0.1))
    camera.parent, camera.scale = bpy.context.object, (2, 2, 2)
    bpy.ops.mesh.primitive_uv_sphere_add(location=spot, radius=0.1)
    view = capture(addon, camera)
    found = [np.average(axis, weights=view.rgba[..., 3]) for axis in view.camera.pixel_centres()]
    assert found == pytest.approx(view.camera.project(np.array(spot))[:2], abs=0.25)


def test_grey_stays_grey_and_settings_stay_as_they_were(addon):
    scene, camera, other = stage.use_cycles(1920, 1080), stage.add_camera(0, 0), stage.add_camera(180, 0, -50)
    bpy.ops.mesh.primitive_cube_add(location=stage.PLACE)
    stage.glow(bpy.context.object, (0.2158, 0.2158, 0.2158, 1))
    scene.view_settings.view_transform, scene.view_settings.look, scene.view_settings.exposure = (
        "AgX",
        "AgX - Punchy",
        2,
    )
    scene.render.image_settings.file_format, scene.render.image_settings.color_depth = "OPEN_EXR", "32"
    marker = scene.timeline_markers.new("cut", frame=1)
    scene.camera = marker.camera = other

    def settings():
        owners = scene, scene.render, scene.view_settings, scene.render.image_settings, marker
        return [
            repr(getattr(owner, field.identifier))
            for owner in owners
            for field in owner.bl_rna.properties
            if field.type != "COLLECTION"
        ]

    before, view = settings(), capture(addon, camera, pixels=160 * 90)
    assert settings() == before
    assert view.rgba.shape == (90, 160, 4)
    assert (view.rgba[45, 80].tolist(), view.rgba[0, 0, 3]) == ([128, 128, 128, 255], 0)
