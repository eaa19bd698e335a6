"""summary.json, and report.html as one self-contained file."""

import base64
import io
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader
from matplotlib.figure import Figure

RESULT_FORMAT = 1


@dataclass(frozen=True)
class Section:
    title: str
    caption: str
    picture: Figure | Path
    """A figure, or a GIF on disk."""

    @property
    def data_url(self) -> str:
        if isinstance(self.picture, Path):
            return "data:image/gif;base64," + base64.b64encode(self.picture.read_bytes()).decode()
        png = io.BytesIO()
        self.picture.savefig(png, format="png")
        return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()


def write_report(
    folder: Path,
    title: str,
    summary: Mapping[str, Any],
    sections: Sequence[Section],
    notes: Sequence[str] = (),
    table: Sequence[Sequence[str]] = (),
) -> None:
    """Write summary.json and report.html, which opens with the first of the `notes`, the first
    picture and the `table`, whose first row names its columns.
    """
    summary = {"format": RESULT_FORMAT, "version": version("scoreimg"), **summary}
    text = json.dumps({**summary, "notes": list(notes)}, indent=2, allow_nan=False)
    (folder / "summary.json").write_text(text + "\n", encoding="utf-8")
    environment = Environment(loader=PackageLoader("scoreimg.products", "."), autoescape=True)
    page = environment.get_template("report.html").render(
        title=title, notes=notes, sections=sections, table=table, rows=summary_rows(summary)
    )
    (folder / "report.html").write_text(page, encoding="utf-8", errors="backslashreplace")


def summary_rows(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in table.items():
        if isinstance(value, Mapping) and set(value) == {"mean", "std"}:
            yield f"{prefix}{key}", f"{_shown(value['mean'])} ± {_shown(value['std'], 2)}"
        elif isinstance(value, Mapping):
            yield from summary_rows(value, f"{prefix}{key} / ")
        else:
            yield f"{prefix}{key}", _shown(value)


def _shown(value: Any, digits: int = 5) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(_shown(each, digits) for each in value)
    if isinstance(value, Mapping):
        return "(" + "; ".join(f"{key}: {each}" for key, each in summary_rows(value)) + ")"
    return f"{value:.{digits}g}" if isinstance(value, float) else str(value)
