"""Fewview in Blender: a thin client that gathers views, sends them to a backend, and shows what comes back."""

from typing import Any

import bpy

from . import tasks
from .files import operators as file_operators
from .jobs import operators as job_operators
from .results import operators as result_operators
from .results import toggles
from .service import local, probe
from .service import operators as service_operators
from .splats import overlay
from .ui import main_panel, preferences_panel, result_panel, settings, view_list
from .views import items, thumbnails
from .views import operators as view_operators

_MODULES = (
    *(preferences_panel, items, toggles, settings),
    *(service_operators, view_operators, job_operators, result_operators, file_operators),
    *(view_list, main_panel, result_panel),
)
CLASSES = [each for module in _MODULES for each in module.CLASSES]
_register_classes, _unregister_classes = bpy.utils.register_classes_factory(CLASSES)


@bpy.app.handlers.persistent
def _before_load(*_: Any) -> None:
    tasks.leave_file()
    overlay.forget()


def _hooks() -> list[tuple[Any, Any]]:
    """Each function, with the list of handlers or the menu that it joins."""
    handlers = bpy.app.handlers
    return [
        (handlers.load_pre, _before_load),
        (handlers.depsgraph_update_post, overlay.after_update),
        (handlers.undo_post, overlay.after_undo),
        (handlers.redo_post, overlay.after_undo),
        (bpy.types.TOPBAR_MT_file_import, file_operators.draw_import),
        (bpy.types.TOPBAR_MT_file_export, file_operators.draw_export),
    ]


def register() -> None:
    _register_classes()
    bpy.types.Scene.fewview = bpy.props.PointerProperty(type=settings.SceneSettings)
    bpy.types.Collection.fewview = bpy.props.PointerProperty(type=toggles.Toggles)
    for owner, function in _hooks():
        owner.append(function)
    overlay.start()


def unregister() -> None:
    for stop in (tasks.let_go, probe.reset, local.stop, overlay.stop, thumbnails.forget):
        stop()
    for owner, function in _hooks():
        owner.remove(function)
    del bpy.types.Scene.fewview, bpy.types.Collection.fewview
    _unregister_classes()
