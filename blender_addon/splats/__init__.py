"""Gaussian splats in Blender: reading them back, moving them, and drawing them where Blender cannot."""
