"""What was saved with each format version still opens whole."""

import bpy
import pytest

from tests.blender.steps import results
from tests.stored import VERSIONS


@pytest.mark.parametrize("stored", VERSIONS, ids=lambda folder: folder.name)
@pytest.mark.parametrize("kind", ["file", "folder"])
def test_a_stored_result_is_whole_and_can_be_exported_and_meshed_again(addon, stored, kind, tmp_path):
    if kind == "file":
        bpy.ops.wm.open_mainfile(filepath=str(stored / "result.blend"))
        assert (bpy.context.scene.fewview.quality, len(bpy.context.scene.fewview.views)) == ("high", 2)
    else:
        bpy.ops.fewview.import_result(directory=str(stored / "result"))
    assert (len(results()["mesh"].data.polygons), len(results()["points"].data.vertices)) == (99, 20)
    bpy.ops.fewview.export_splats(filepath=str(tmp_path / "splats.ply"))
    assert b"element vertex 20\n" in (tmp_path / "splats.ply").read_bytes()
    bpy.ops.fewview.mesh_again()
    assert len(results()["mesh"].data.polygons) > 99
