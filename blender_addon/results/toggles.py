# mypy: disable-error-code="valid-type"
"""A result's switches. They store nothing, and so always agree with the outliner."""

from typing import Any

import bpy
from bpy.props import BoolProperty

from .. import viewports
from .collection import Role, is_shown, member, set_shown
from .shapes import COLOUR, SEEN_COLOUR

ROLES = {
    "show_cameras": (Role.CAMERA,),
    "show_points": (Role.POINTS,),
    "show_splats": (Role.SPLATS, Role.PREVIEW),
    "show_backdrop": (Role.BACKDROP,),
    "show_mesh": (Role.MESH,),
    "show_next_photo": (Role.NEXT_PHOTO,),
}


def _switch(key: str, name: str, description: str) -> Any:
    return BoolProperty(
        name=name,
        description=description,
        get=lambda self: is_shown(self.id_data, *ROLES[key]),
        set=lambda self, shown: set_shown(self.id_data, shown, *ROLES[key]),
        options=set(),
    )


def _has_coverage(self: Any) -> bool:
    mesh = member(self.id_data, Role.MESH)
    return bool(mesh and mesh.data.color_attributes.active_color_name == SEEN_COLOUR)


def _set_coverage(self: Any, shown: bool) -> None:
    if (mesh := member(self.id_data, Role.MESH)) and SEEN_COLOUR in mesh.data.attributes:
        mesh.data.color_attributes.active_color_name = SEEN_COLOUR if shown else COLOUR
        mesh.data.update_tag()
        set_shown(self.id_data, True, Role.MESH)
        if shown:
            viewports.show_colours(textured=False)


class Toggles(bpy.types.PropertyGroup):
    show_cameras: _switch("show_cameras", "Cameras", "Show the cameras. Look through one to see its photo")
    show_points: _switch("show_points", "Points", "Show the points that two or more views agree on")
    show_splats: _switch("show_splats", "Splats", "Show the Gaussian splats")
    show_backdrop: _switch("show_backdrop", "Backdrop", "Show the splats that only guess at what no view saw")
    show_mesh: _switch("show_mesh", "Mesh", "Show the mesh")
    show_next_photo: _switch("show_next_photo", "Next Photo", "Show a camera where one more photo would help most")
    show_coverage: BoolProperty(
        name="Coverage",
        description="In Solid mode, colour the mesh by how well it was seen: blue well, yellow barely, red guessed",
        get=_has_coverage,
        set=_set_coverage,
        options=set(),
    )


CLASSES = (Toggles,)
