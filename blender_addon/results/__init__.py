"""Results as Blender data: how they arrive, how they are kept, and the tools that work on them."""
