"""What the panels share."""

import textwrap
from typing import Any

_CHARACTER_PIXELS, _MARGIN_PIXELS = 6.2, 85


class InSidebar:
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = "Fewview"


def paragraph(layout: Any, context: Any, text: str, icon: str) -> None:
    """Labels do not wrap by themselves."""
    pixels = context.region.width / (context.preferences.system.ui_scale or 1) - _MARGIN_PIXELS
    block = layout.column(align=True)
    block.scale_y = 0.8
    for number, line in enumerate(textwrap.wrap(text, max(int(pixels / _CHARACTER_PIXELS), 12))):
        block.label(text=line, icon="BLANK1" if number else icon, translate=False)


def form(layout: Any) -> Any:
    """A column with names on the left, as in Blender's own panels."""
    column = layout.column()
    column.use_property_split, column.use_property_decorate = True, False
    return column
