"""Apart from the rest, so that the command line can name protocols without importing torch."""

from enum import StrEnum


class Protocol(StrEnum):
    GIVEN = "given"
    """The scene's own transforms_train.json and transforms_test.json."""
    LLFF = "llff"
    DTU = "dtu"
    BLENDER = "blender"
    MIP_NERF_360 = "mipnerf360"
    LEVIR = "levir"
