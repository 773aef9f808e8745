"""No test, nor any process that one starts, downloads a model or uses one that this machine happens to have."""

import os
from pathlib import Path

os.environ["FEWVIEW_MODELS"] = str(Path(__file__).parent / "no-models")
os.environ["HF_HUB_OFFLINE"] = "1"
os.environ.pop("FEWVIEW_STEREO_MODEL", None)
