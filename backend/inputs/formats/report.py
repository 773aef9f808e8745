"""Reads report.json, which marks a folder as a result of Fewview."""

import json
from pathlib import Path
from typing import Any

RESULT_IMAGES = "preview.png", "mesh.jpg"
"""Those that lie beside it."""


def read_report(folder: Path) -> dict[str, Any] | None:
    """None unless the folder holds a report of ours."""
    try:
        report = json.loads((folder / "report.json").read_bytes())
    except (OSError, ValueError):
        return None
    return report if isinstance(report, dict) and "fewview_format" in report else None
