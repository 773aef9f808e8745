"""Imports go one way, as docs/architecture.md draws them."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
ORDER = (
    *("failures", "limits", "log", "quality", "signals", "kernels", "progress", "images"),
    *("inputs", "views", "priors", "cameras", "depth", "splats", "raster", "fit", "surface", "files"),
    *("devices", "pipeline", "demo", "evaluation", "batch", "serve", "cli"),
)


def imports(package):
    """Each file with each dotted name that it imports, also inside functions."""
    for path in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from ((path, alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield from ((path, [*node.module.split("."), alias.name]) for alias in node.names)


def test_the_backend_imports_only_from_earlier_folders():
    for path, name in imports("backend"):
        if name[0] == "backend" and path.stem != "__main__":
            own = path.relative_to(ROOT).parts[1].removesuffix(".py")
            assert ORDER.index(name[1]) <= ORDER.index(own), (path, name)


@pytest.mark.parametrize(
    ("package", "foreign"),
    [
        ("protocol", {"backend", "blender_addon", "bpy", "torch"}),
        ("blender_addon", {"backend", "torch"}),
        ("backend", {"blender_addon", "bpy", "pycolmap"}),
    ],
)
def test_the_packages_keep_apart(package, foreign):
    assert not [(path, name) for path, name in imports(package) if name[0] in foreign]
