"""What an evaluation writes: its scores, their table, and a picture for each scene."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from PIL import Image, ImageDraw

from backend.evaluation.results import means
from backend.files.staging import check_writable, replacing
from protocol.arrays import Bytes
from protocol.errors import FewviewError

FORMAT = 1
_COLUMNS = {
    "psnr": ("PSNR", ".2f"),
    "ssim": ("SSIM", ".3f"),
    "lpips": ("LPIPS", ".3f"),
    "lpips_3dgs": ("LPIPS (3DGS)", ".3f"),
    "judged": ("Judged", ".1%"),
    "chamfer": ("Chamfer", ".3g"),
    "f_score": ("F-score", ".3f"),
    "completeness": ("Completeness", ".3g"),
    "recall": ("Recall", ".3f"),
    "imr": ("IMR", ".3f"),
    "splats": ("Splats", ",.0f"),
    "seconds": ("Seconds", ".1f"),
}
_CELL_WIDTH = 512


@dataclass(frozen=True)
class Row:
    scene: str
    method: str
    scores: dict[str, float]


def claim(out: Path, scenes: list[str]) -> None:
    """Refuses to replace files that no evaluation wrote."""
    try:
        ours = "fewview_evaluation" in json.loads((out / "scores.json").read_bytes())
    except (OSError, ValueError, TypeError):
        ours = False
    for name in ("scores.json", "table.md", *(f"{scene}.png" for scene in scenes)):
        if (out / name).exists() and not ours:
            raise FewviewError(f"{out / name} is not from Fewview, and would be replaced. Choose another --out.")
    check_writable(out)


def table(rows: list[Row]) -> str:
    """In Markdown. Several scenes get each method's mean."""
    if len({row.scene for row in rows}) > 1:
        methods = dict.fromkeys(row.method for row in rows)
        rows = rows + [Row("mean", each, means(row.scores for row in rows if row.method == each)) for each in methods]
    columns = {name: column for name, column in _COLUMNS.items() if any(name in row.scores for row in rows)}
    lines = [["Scene", "Method", *(title for title, _ in columns.values())], ["---"] * (len(columns) + 2)]
    for row in rows:
        figures = (
            format(row.scores[name], style) if name in row.scores else "" for name, (_, style) in columns.items()
        )
        lines.append([row.scene.replace("|", "\\|"), row.method.replace("|", "\\|"), *figures])
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def write_scores(out: Path, rows: list[Row], conditions: dict[str, object]) -> None:
    document = {"fewview_evaluation": FORMAT, **conditions, "rows": [asdict(row) for row in rows]}
    with replacing(out, ["scores.json"]) as staging:
        (staging / "scores.json").write_text(json.dumps(document, indent=2) + "\n")
        (staging / "table.md").write_text(table(rows), "utf-8", "replace")


def write_comparison(path: Path, columns: dict[str, list[Bytes]]) -> None:
    """One column for each title, and one row for each view."""
    heights = [round(len(image) * _CELL_WIDTH / image.shape[1]) for image in next(iter(columns.values()))]
    sheet = Image.new("RGB", (_CELL_WIDTH * len(columns), sum(heights)))
    for column, (title, images) in enumerate(columns.items()):
        for row, (image, height) in enumerate(zip(images, heights, strict=True)):
            sheet.paste(
                Image.fromarray(image).resize((_CELL_WIDTH, height)), (column * _CELL_WIDTH, sum(heights[:row]))
            )
        ImageDraw.Draw(sheet).text(
            (column * _CELL_WIDTH + 8, 6), title, font_size=20, stroke_width=2, stroke_fill="black"
        )
    with replacing(path.parent, []) as staging:
        sheet.save(staging / path.name)
