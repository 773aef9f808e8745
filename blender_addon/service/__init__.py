"""The backend as Blender sees it: setting it up, starting it, and finding out its device."""
