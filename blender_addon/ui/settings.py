# mypy: disable-error-code="valid-type"
"""What each scene remembers: its views, the settings of its next job, and the result being worked on."""

import zlib
from enum import StrEnum
from typing import Any

import bpy
from bpy.props import BoolProperty, CollectionProperty, EnumProperty, IntProperty, PointerProperty

from ..protocol.settings import MAX_FACES, MIN_FACES, Device, MeshSettings, Method, Quality, Settings
from ..results.collection import is_result
from ..views.items import View

_WORDS = {
    "draft": ("Draft", "A quick look, at low resolution"),
    "standard": ("Standard", "Good for most work"),
    "high": ("High", "The finest detail, in several times the time"),
    "auto": ("Automatic", "Fewview's own choice, which is right for most work"),
    "3dgs": ("3DGS", "Plain Gaussian splatting from sparse points, for comparison"),
    "stereogs": ("StereoGS", "Keeps splats consistent between stereo pairs, and fades those that do not help"),
    "sparsesurf": ("SparseSurf", "Flattens splats onto the surface"),
    "d2gs": ("D²GS", "Drops splats by depth and density, and attends more to the distance"),
    "coherentgs": ("CoherentGS", "Moves the splats of neighbouring pixels together"),
    "stratosplat": ("StratoSplat", "For aerial views: layers of depth, and splats on parallel planes"),
    "cpu": ("CPU", "Use the processor, even if there is a GPU"),
    "cuda": ("NVIDIA GPU", "Use the GPU, and fail if it cannot be used"),
}


def _choice(kind: type[StrEnum], name: str, description: str, default: StrEnum) -> Any:
    """A .blend stores an item's number, so that comes from its name and survives new items."""
    items = [(each.value, *_WORDS.get(each, (each.value,) * 2), zlib.crc32(each.encode()) >> 8) for each in kind]
    return EnumProperty(name=name, description=description, items=items, default=default.value, options=set())


class SceneSettings(bpy.types.PropertyGroup):
    views: CollectionProperty(name="Views", description="The photos and cameras to reconstruct from", type=View)
    active_view: IntProperty(name="Active View", description="The view that is shown below the list", options=set())
    quality: _choice(Quality, "Quality", "How much time to spend on detail", Settings.quality)
    method: _choice(Method, "Method", "How the splats are fitted", Settings.method)
    device: _choice(Device, "Device", "What the backend computes on", Settings.device)
    use_depth: BoolProperty(
        name="Exact Depth",
        description="Start from the true depth of rendered cameras. Turn it off to see what photos would give",
        default=True,
        options=set(),
    )
    sh_degree: EnumProperty(
        name="Shine",
        description="How much a splat's colour may change with the direction of view",
        items=[
            ("AUTO", "Automatic", "Leave it to the method"),
            ("0", "None", "The same colour from every side"),
            *((f"{n}", f"Degree {n}", f"Spherical harmonics of degree {n}") for n in (1, 2, 3)),
        ],
        options=set(),
    )
    most_views: IntProperty(
        name="View Limit",
        description="Use a well-spread choice of at most this many views. 0 leaves it to the quality",
        min=0,
        soft_max=50,
        options=set(),
    )
    faces: IntProperty(
        name="Face Limit",
        description="The most faces that the mesh may have. 0 leaves it to the quality",
        min=0,
        max=MAX_FACES,
        step=10_000,
        options=set(),
    )
    closed: BoolProperty(
        name="Watertight",
        description="Close the mesh, for printing or sculpting. What no view saw is guessed",
        options=set(),
    )
    result: PointerProperty(
        name="Result",
        description="The result that these tools work on",
        type=bpy.types.Collection,
        poll=lambda self, collection: is_result(collection),
    )

    def for_job(self, crop: list[float] | None = None) -> Settings:
        return Settings(
            method=Method(self.method),
            quality=Quality(self.quality),
            device=Device(self.device),
            sh_degree=None if self.sh_degree == "AUTO" else int(self.sh_degree),
            views=self.most_views or None,
            mesh=MeshSettings(max(self.faces, MIN_FACES) if self.faces else None, crop, self.closed),
        )


CLASSES = (SceneSettings,)
