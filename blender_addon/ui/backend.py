"""The backend's state and settings, and the running task. Both the sidebar and the preferences show them."""

from typing import Any

import bpy

from .. import tasks
from ..preferences import preferences
from ..service import access, environment, probe
from .parts import form, paragraph


def draw_settings(layout: Any, context: Any) -> None:
    chosen, column = preferences(), layout.column()
    column.enabled = not tasks.status.running
    column.row().prop(chosen, "place", expand=True)
    fields = form(column)
    if chosen.place == "REMOTE":
        fields.prop(chosen, "connection")
    else:
        fields.prop(chosen, "python")
        if not chosen.python:
            fields.prop(chosen, "torch_index")
            fields.prop(chosen, "use_priors")
            if environment.is_current():
                column.operator("fewview.set_up", text="Set Up Again", icon="FILE_REFRESH")
    if not access.obstacle() and probe.finding and not isinstance(probe.finding, str):
        paragraph(
            layout, context, f"It uses the {probe.finding.device}, because {probe.finding.device_reason}.", "INFO"
        )


def draw_state(layout: Any, context: Any) -> None:
    """The device in use, or the one thing to do next."""
    if access.obstacle():
        probe.reset()
        if not tasks.status.running:
            _draw_first_step(layout.box(), context)
        return
    probe.look()
    if isinstance(probe.finding, str):
        paragraph(box := layout.box(), context, probe.finding, "CANCEL")
        box.operator("fewview.reconnect", icon="FILE_REFRESH")
    elif not probe.finding:
        layout.label(text="Starting the backend", icon="SORTTIME")
    else:
        remote, forced = preferences().place == "REMOTE", context.scene.fewview.device == "cpu"
        device = "CPU" if forced and not probe.finding.device.startswith("CPU") else probe.finding.device
        layout.label(
            text=f"{'Server: ' * remote}{device}", icon="NETWORK_DRIVE" if remote else "MEMORY", translate=False
        )


def draw_task(layout: Any, context: Any) -> None:
    status = tasks.status
    if status.running:
        row = layout.row(align=True)
        row.scale_y = 1.5
        row.progress(factor=status.fraction, text=status.stage)
        row.operator("fewview.cancel", text="", icon="X")
        notes = layout.column()
        notes.active = False
        notes.label(text=status.outlook, translate=False)
        paragraph(notes, context, status.on_closing, "QUIT")
    # When it has gone well, only what concerns the result is worth the room.
    last = len(status.messages) - 1
    for number, (icon, text) in enumerate(status.messages[:]):
        if icon != "INFO" or number == last:
            paragraph(layout, context, text, icon)


def _draw_first_step(box: Any, context: Any) -> None:
    if preferences().place == "REMOTE":
        paragraph(box, context, 'Paste the line that "fewview serve" prints.', "INFO")
        box.prop(preferences(), "connection", text="")
        return
    stale = environment.exists()
    paragraph(
        box, context, "The backend needs an update." if stale else "Fewview must download its backend once.", "INFO"
    )
    if not bpy.app.online_access:
        box.prop(context.preferences.system, "use_online_access", text="Allow Online Access")
    button = box.row()
    button.scale_y = 1.5
    button.operator("fewview.set_up", text="Update Backend" if stale else "Set Up Backend", icon="IMPORT")
