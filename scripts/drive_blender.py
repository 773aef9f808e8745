"""Uses the add-on in a real Blender window, with the mouse, and takes screenshots. docs/blender.md has the command.

It installs the zip, adds photos or else cameras around a small scene, clicks Reconstruct, and tries each tool.
With --leave it quits midway instead, and a later run with --pick-up goes on from there.
"""

import argparse
import importlib
import os
import struct
import sys
import time
import traceback
from collections.abc import Callable, Generator
from math import radians
from pathlib import Path
from typing import Any, TypeAlias

import bpy
import numpy as np
from mathutils import Euler

Steps: TypeAlias = Generator[float, None, None]

_SETTLE_SECONDS = 1.5


class Window:
    """Its 3D view, with the Fewview tab open."""

    def __init__(self, screen_file: Path, out: Path) -> None:
        self._screen_file, self._out, self._count = screen_file, out, 0

    @property
    def window(self) -> Any:
        return bpy.context.window_manager.windows[0]

    @property
    def area(self) -> Any:
        return next(area for area in self.window.screen.areas if area.type == "VIEW_3D")

    def region(self, kind: str) -> Any:
        return next(region for region in self.area.regions if region.type == kind)

    def inside(self, kind: str = "WINDOW") -> Any:
        return bpy.context.temp_override(window=self.window, area=self.area, region=self.region(kind))

    def press(self, key: str, x: int, y: int, **options: Any) -> Steps:
        self.window.event_simulate("MOUSEMOVE", "NOTHING", x=x, y=y)
        for value in ("PRESS", "RELEASE"):
            yield 0.1
            self.window.event_simulate(key, value, x=x, y=y, **options)
        yield 0.3

    def click(self, operator: str) -> Steps:
        """Moves the pointer down the sidebar until Blender says that it is over that button."""
        sidebar = self.region("UI")
        for y in range(sidebar.y + sidebar.height - 10, sidebar.y, -14):
            for x in (sidebar.x + sidebar.width // 3, sidebar.x + sidebar.width * 2 // 3):
                self.window.event_simulate("MOUSEMOVE", "NOTHING", x=x, y=y)
                yield 0.02
                yield 0.02  # the first turn of Blender's loop may only have queued the event
                if self._is_over(operator):
                    return (yield from self.press("LEFTMOUSE", x, y))
        raise LookupError(f"The sidebar has no button for {operator}")

    def _is_over(self, operator: str) -> bool:
        with self.inside("UI"):
            if not bpy.ops.ui.copy_python_command_button.poll():
                return False
            bpy.ops.ui.copy_python_command_button()
        return bool(bpy.context.window_manager.clipboard.startswith(f"bpy.ops.{operator}("))

    def browse(self, folder: Path) -> Steps:
        """Confirms the file browser in that folder."""
        yield 1
        browser = next(area for area in self.window.screen.areas if area.type == "FILE_BROWSER")
        browser.spaces.active.params.directory = os.fsencode(folder)
        yield from self.shoot("file-browser")
        yield from self.press("RET", browser.x + browser.width // 2, browser.y + browser.height // 3)
        yield 1

    def shoot(self, name: str, settle: float = _SETTLE_SECONDS) -> Steps:
        """From Xvfb's own copy of the screen, which is an XWD file."""
        yield settle
        data, self._count = self._screen_file.read_bytes(), self._count + 1
        header = struct.unpack(">25I", data[:100])
        width, height = header[4:6]
        bgrx = np.frombuffer(data, np.uint8, 4 * width * height, header[0] + 12 * header[19]).reshape(height, width, 4)
        path = self._out / f"{self._count:02}-{name}.ppm"
        path.write_bytes(b"P6 %d %d 255\n" % (width, height) + bgrx[..., 2::-1].tobytes())


def until(condition: Callable[[], Any]) -> Steps:
    deadline = time.monotonic() + 600
    while not condition():
        assert time.monotonic() < deadline, "It took over ten minutes"
        yield 0.05


def paint(dark: tuple[float, ...], light: tuple[float, ...], kind: str, scale: float) -> None:
    material = bpy.data.materials.new(kind)
    nodes, links = material.node_tree.nodes, material.node_tree.links
    pattern, ramp, surface = nodes.new(kind), nodes.new("ShaderNodeValToRGB"), nodes["Principled BSDF"]
    pattern.inputs["Scale"].default_value, surface.inputs["Roughness"].default_value = scale, 0.9
    for element, colour in zip(ramp.color_ramp.elements, (dark, light), strict=True):
        element.color = *colour, 1
    links.new(pattern.outputs[0], ramp.inputs[0])
    links.new(ramp.outputs[0], surface.inputs["Base Color"])
    bpy.context.object.data.materials.append(material)


def build_scene() -> list[Any]:
    """A monkey and two toys on a plinth. Returns them, selected."""
    bpy.data.batch_remove(bpy.data.objects[:])
    bpy.ops.mesh.primitive_cylinder_add(vertices=96, radius=2.1, depth=0.2, location=(0, 0, -0.1))
    paint((0.3, 0.17, 0.07), (0.62, 0.45, 0.24), "ShaderNodeTexWave", 7)
    bpy.ops.mesh.primitive_monkey_add(location=(0, 0.2, 0.5), rotation=(-0.62, 0, 0.25))
    bpy.ops.object.subdivision_set(level=2)
    bpy.ops.object.shade_smooth()
    paint((0.75, 0.6, 0.3), (0.02, 0.25, 0.3), "ShaderNodeTexVoronoi", 14)
    bpy.ops.mesh.primitive_torus_add(major_radius=0.36, minor_radius=0.15, location=(1.25, -0.8, 0.15))
    bpy.ops.object.shade_smooth()
    paint((0.7, 0.05, 0.04), (0.9, 0.75, 0.6), "ShaderNodeTexWave", 2)
    bpy.ops.mesh.primitive_cube_add(size=0.55, location=(-1.15, -0.9, 0.275), rotation=(0, 0, 0.5))
    paint((0.05, 0.12, 0.5), (0.8, 0.8, 0.75), "ShaderNodeTexChecker", 4)
    bpy.ops.object.select_all(action="SELECT")
    things, scene = bpy.context.selected_objects, bpy.context.scene
    sun = bpy.data.objects.new("Sun", bpy.data.lights.new("Sun", "SUN"))
    sun.rotation_euler, sun.data.energy, sun.data.angle = (0.7, 0.3, -0.6), 3, 0.15
    scene.collection.objects.link(sun)
    sun.hide_set(True)
    scene.world.node_tree.nodes["Background"].inputs["Strength"].default_value = 7
    scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 24, False
    scene.render.resolution_x, scene.render.resolution_y = 800, 600
    return things


def drive(options: argparse.Namespace) -> Steps:
    ui = Window(options.screen, options.out)
    bpy.ops.extensions.package_install_files(filepath=str(options.zip), repo="user_default", enable_on_install=True)
    addon = importlib.import_module("bl_ext.user_default.fewview")
    ui.area.spaces.active.show_region_ui = True
    yield 1
    ui.region("UI").active_panel_category = "Fewview"
    yield from ui.shoot("installed")

    addon.preferences.preferences().connection = os.environ["FEWVIEW_SERVER"]
    if options.pick_up:
        things = []
        yield from until(lambda: addon.service.probe.jobs)
        yield from ui.shoot("jobs")
        yield from ui.click("fewview.pick_up")
    else:
        things = yield from _start(ui, addon, options)
    if options.leave:
        yield from until(lambda: _find("points"))
        return (yield from ui.shoot("leaving"))
    yield from _watch(ui, addon, things)
    yield from _reopen(ui, options.out / "result.blend")
    yield from _use_tools(ui, addon, options.out)


def _start(ui: Window, addon: Any, options: argparse.Namespace) -> Generator[float, None, list[str]]:
    """Returns the names of the objects that the result will lie on."""
    bpy.context.scene.fewview.quality, things = options.quality, []
    if options.photos:
        yield from _add_photos(ui, options.photos)
    with ui.inside():
        if not options.photos:
            things = [each.name for each in build_scene()]
            bpy.ops.fewview.add_around(count=6, arc=radians(130), lowest=radians(15))
            for view in bpy.context.scene.fewview.views:  # closer than their bounding boxes allow
                view.camera.location *= 0.62
            ui.area.spaces.active.overlay.show_relationship_lines = False
            view = ui.area.spaces.active.region_3d
            view.view_location, view.view_distance = (1.2, -1.2, 0.5), 10.5
            view.view_rotation = Euler((1.05, 0, 0.25)).to_quaternion()
        bpy.ops.object.select_all(action="DESELECT")
        bpy.ops.ed.undo_push(message="Views")
    yield from until(lambda: addon.service.probe.finding)
    yield from ui.shoot("views")

    yield from ui.click("fewview.reconstruct")
    assert addon.tasks.status.running, addon.tasks.status
    yield from ui.shoot("started")
    assert bpy.data.is_dirty and not bpy.data.filepath  # the copy that is rendered must not pass for a save
    return things


def _add_photos(ui: Window, folder: Path) -> Steps:
    """With the file browser, and then again as if they were dropped on the panel."""
    yield from ui.click("fewview.add_photos")
    yield from ui.browse(folder)
    names = [view.label for view in bpy.context.scene.fewview.views]
    bpy.ops.fewview.clear_views()
    with ui.inside("UI"):
        bpy.ops.wm.drop_import_file("INVOKE_DEFAULT", directory=str(folder), files=[{"name": name} for name in names])
    yield from ui.shoot("dropped")
    yield from ui.press("TWO", ui.area.x + 400, ui.area.y + 400)  # Blender asks, since it can use images too
    assert len(bpy.context.scene.fewview.views) == len(names) > 1


def _find(role: str) -> Any:
    return next((each for each in bpy.context.scene.objects if each.get("fewview_role") == role), None)


def _watch(ui: Window, addon: Any, originals: list[str]) -> Steps:
    status = addon.tasks.status
    yield from until(lambda: _find("points") or not status.running)
    for name in originals:
        bpy.data.objects[name].hide_set(True)
    yield from ui.shoot("points")
    yield from until(lambda: (_find("preview") and status.fraction > 0.5) or not status.running)
    yield from ui.shoot("fitting")
    yield from until(lambda: not status.running)
    assert not status.failure, status.failure
    print(status.messages)
    yield from ui.shoot("done", 3)
    switches = bpy.context.scene.fewview.result.fewview
    switches.show_coverage = switches.show_next_photo = True
    yield from ui.shoot("coverage")
    switches.show_coverage = switches.show_next_photo = False


def _reopen(ui: Window, path: Path) -> Steps:
    switches = bpy.context.scene.fewview.result.fewview
    switches.show_mesh, switches.show_splats = False, True
    bpy.ops.wm.save_as_mainfile(filepath=str(path))
    bpy.ops.wm.open_mainfile(filepath=str(path))
    yield 1
    ui.region("UI").active_panel_category = "Fewview"
    yield from ui.shoot("reopened", 8)
    switches = bpy.context.scene.fewview.result.fewview
    switches.show_mesh, switches.show_splats = True, False


def _use_tools(ui: Window, addon: Any, out: Path) -> Steps:
    view, region = ui.area.spaces.active.region_3d, ui.region("WINDOW")
    bpy.context.scene.camera, view.view_perspective = _find("camera"), "CAMERA"
    yield from ui.shoot("through-a-camera")
    view.view_perspective = "PERSP"
    yield from ui.click("fewview.level")
    view.view_location = _find("root").location
    yield from ui.click("fewview.pick_length")
    x, y = region.x + region.width // 2, region.y + region.height // 2
    for offset in (-40, 40):
        yield from ui.press("LEFTMOUSE", x + offset, y)
    yield from ui.shoot("scale")
    for key, options in (("TWO", {"unicode": "2"}), ("RET", {}), ("RET", {})):
        ui.window.event_simulate(key, "PRESS", x=x + 40, y=y, **options)
        ui.window.event_simulate(key, "RELEASE", x=x + 40, y=y)
        yield 0.5
    assert _find("root").scale.x != 1
    yield from ui.click("fewview.add_crop_box")
    _find("crop box").scale.xy *= 0.7
    with ui.inside():
        bpy.ops.ed.undo_push(message="Resize")
        bpy.ops.fewview.mesh_again()
    faces = len(_find("mesh").data.polygons)
    yield from until(lambda: not addon.tasks.status.running)
    assert len(_find("mesh").data.polygons) != faces, addon.tasks.status
    yield from ui.shoot("cropped", 3)
    yield from ui.press("Z", x, y, ctrl=True)
    yield from ui.shoot("undone")
    assert len(_find("mesh").data.polygons) == faces
    yield from ui.click("fewview.export_splats")
    yield from ui.browse(out)
    yield from until(lambda: not addon.tasks.status.running)
    assert (out / "result.ply").exists(), addon.tasks.status


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--zip", type=Path, required=True, help="the built extension")
    parser.add_argument("--screen", type=Path, required=True, help="the file that Xvfb's -fbdir keeps the screen in")
    parser.add_argument("--out", type=Path, required=True, help="the folder for the screenshots")
    parser.add_argument("--photos", type=Path, help="a folder of photos, instead of the scene")
    parser.add_argument("--leave", action="store_true", help="quit while the job runs")
    parser.add_argument("--pick-up", action="store_true", help="pick up the server's newest job")
    parser.add_argument("--quality", default="standard")
    options = parser.parse_args(sys.argv[sys.argv.index("--") + 1 :])
    options.out.mkdir(parents=True, exist_ok=True)
    bpy.context.preferences.view.show_splash = bpy.context.preferences.use_preferences_save = False
    bpy.context.preferences.view.filebrowser_display_type = "SCREEN"
    steps = drive(options)

    def tick() -> float | None:
        try:
            return next(steps)
        except StopIteration:
            bpy.ops.wm.quit_blender()
        except Exception:
            traceback.print_exc()
            os._exit(1)
        return None

    bpy.app.timers.register(tick, first_interval=1, persistent=True)


if __name__ == "__main__":
    main()
