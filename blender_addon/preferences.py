# mypy: disable-error-code="valid-type"
"""Which backend to use. A connection string holds a key, so it lives here and never in a .blend file."""

from pathlib import Path
from typing import Any

import bpy
from bpy.props import BoolProperty, EnumProperty, StringProperty

PACKAGE = __package__


def preferences() -> Any:
    return bpy.context.preferences.addons[PACKAGE].preferences


def save() -> None:
    """Now, if Blender would do so when it quits."""
    whole, skipped = bpy.context.preferences, bpy.app.background or bpy.app.use_userpref_skip_save_on_exit
    if whole.is_dirty and whole.use_preferences_save and not skipped:
        bpy.ops.wm.save_userpref()


def user_folder() -> Path:
    """Blender keeps it when the extension is updated, and deletes it when the extension is uninstalled."""
    return Path(bpy.utils.extension_path_user(PACKAGE))  # asked to make it, Blender would answer a failure with ""


def _use_connection(self: Any, context: Any) -> None:
    if self.connection:
        self.place = "REMOTE"
    context.preferences.is_dirty = True


class Choices:
    place: EnumProperty(
        name="Backend",
        description="Where reconstructions run",
        items=[
            ("LOCAL", "This Computer", "Fewview starts and stops its backend here by itself"),
            ("REMOTE", "Server", 'Use a machine that runs "fewview serve", such as one with a fast GPU'),
        ],
    )
    connection: StringProperty(
        name="Connection",
        description='The line that "fewview serve" prints, starting with fewview://. It is never saved in a .blend',
        subtype="PASSWORD",
        update=_use_connection,
    )
    python: StringProperty(
        name="Own Python",
        description="The Python of an environment where you have installed Fewview yourself. Usually empty",
        subtype="FILE_PATH",
    )
    use_priors: BoolProperty(
        name="Learned Models",
        description="Let set-up add the libraries for pretrained models, which jobs then download when they need one",
    )
    torch_index: StringProperty(
        name="PyTorch Index",
        description="Where set-up gets PyTorch's CPU and CUDA builds. If empty, pip's own settings decide",
        default="https://download.pytorch.org/whl",
    )
