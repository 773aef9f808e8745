"""The user's settings."""

from typing import Any

import bpy
from bpy.props import BoolProperty, EnumProperty, StringProperty

from .protocol.settings import Quality
from .results import ROLE, Role

_QUALITY_TIPS = {
    Quality.DRAFT: "A quick look, at low resolution",
    Quality.STANDARD: "Good for most work",
    Quality.HIGH: "The finest detail, in several times the time",
}


def preferences() -> Any:
    return bpy.context.preferences.addons[__package__].preferences


class Preferences(bpy.types.AddonPreferences):
    """The connection string holds a key, so it lives here and never in a .blend file."""

    bl_idname = __package__

    connection: StringProperty(  # type: ignore[valid-type]
        name="Backend",
        description='The line that "fewview serve" prints, starting with fewview://',
        subtype="PASSWORD",
    )

    def draw(self, context: Any) -> None:
        self.layout.prop(self, "connection")


def _apply_backdrop(settings: Any, context: Any) -> None:
    for each in settings.id_data.objects:
        if each.get(ROLE) == Role.BACKDROP:
            each.hide_viewport = each.hide_render = not settings.show_backdrop


class SceneSettings(bpy.types.PropertyGroup):
    quality: EnumProperty(  # type: ignore[valid-type]
        name="Quality",
        description="How much time to spend on detail",
        items=[
            (quality.value, quality.value.title(), tip, n) for n, (quality, tip) in enumerate(_QUALITY_TIPS.items())
        ],
        default=Quality.STANDARD.value,
    )
    show_backdrop: BoolProperty(  # type: ignore[valid-type]
        name="Guessed Backdrop",
        description="Show the splats that only guess at what no camera saw",
        update=_apply_backdrop,
    )
