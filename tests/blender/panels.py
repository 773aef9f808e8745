"""What the add-on's panels would show."""

import time
from types import SimpleNamespace

import bpy

from tests.blender.steps import viewport


class Layout:
    """The module draws no interface. This checks each call against the real UILayout, and notes what it shows."""

    def __init__(self):
        self.shown = []

    def __getattr__(self, name):
        parameters = bpy.types.UILayout.bl_rna.functions[name].parameters

        def call(*arguments, **options):
            assert options.keys() <= set(parameters.keys())
            assert "icon" not in options or options["icon"] in parameters["icon"].enum_items
            if name == "operator":
                assert getattr(bpy.ops.fewview, arguments[0].removeprefix("fewview.")).get_rna_type()
            if name == "prop":
                getattr(*arguments)
            self.shown += [each for each in (*arguments, options.get("text")) if isinstance(each, str)]
            return self

        return call


def drawn(addon):
    layout = Layout()
    with bpy.context.temp_override(area=viewport(), region=viewport().regions[-1]):
        for kind in addon.CLASSES:
            drawable = issubclass(kind, bpy.types.Panel | bpy.types.Menu | bpy.types.AddonPreferences)
            if drawable and (not hasattr(kind, "poll") or kind.poll(bpy.context)):
                kind.draw(SimpleNamespace(layout=layout), bpy.context)
        for view in bpy.context.scene.fewview.views:
            addon.ui.view_list.ViewList.draw_item(None, bpy.context, layout, None, view, 0, None, "")
    return " ".join(layout.shown)


def asked(addon):
    """What the backend says of itself, after as many rounds of drawing and asking as that takes."""
    probe, deadline = addon.service.probe, time.monotonic() + 300
    probe.reset()
    while not probe.finding:
        assert time.monotonic() < deadline
        drawn(addon)
        time.sleep(min(probe.pump() or 0, 0.05))
    return probe.finding
