"""Splat files out, and result folders in. Only the operators touch Blender."""
