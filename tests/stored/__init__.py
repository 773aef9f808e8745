"""What users keep, as each format version wrote it. Never write these files again: add a folder for a new version.

Each has a result folder, a server's jobs, and a .blend file, all from two tiny views of the demo's still life. Splats
and points are cut to twenty.
"""

from pathlib import Path

VERSIONS = sorted(Path(__file__).parent.glob("[0-9]*"))
