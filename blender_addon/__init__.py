"""Fewview in Blender: a thin client that renders cameras, sends them to a backend, and shows what comes back."""

import bpy

from . import operators, panel, properties, runner

_register_classes, _unregister_classes = bpy.utils.register_classes_factory(
    (properties.Preferences, properties.SceneSettings, operators.Reconstruct, operators.Cancel, panel.Panel)
)


def register() -> None:
    _register_classes()
    bpy.types.Scene.fewview = bpy.props.PointerProperty(type=properties.SceneSettings)
    bpy.app.handlers.load_pre.append(runner.on_load)


def unregister() -> None:
    runner.cancel()
    bpy.app.handlers.load_pre.remove(runner.on_load)
    del bpy.types.Scene.fewview
    _unregister_classes()
