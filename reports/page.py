"""One HTML file that opens offline: a title, a verdict, and sections of charts, tables and text.

Every string is shown as text, never as markup.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

lazy from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ..core.console import printable

TEMPLATES = Path(__file__).with_name("templates")

type Tone = Literal["good", "neutral", "warning"]


@dataclass(frozen=True)
class Banner:
    headline: str
    sentences: Sequence[str]
    tone: Tone = "neutral"


@dataclass(frozen=True)
class Tile:
    """A headline figure, under the verdict."""

    label: str
    value: str
    note: str = ""


@dataclass(frozen=True)
class Chart:
    """`figure` comes from `reports.charts`. Two `half` blocks share a row on a wide screen."""

    title: str
    figure: dict[str, Any]
    note: str = ""
    half: bool = False


@dataclass(frozen=True)
class Table:
    """Formatted cells. The columns in `text_columns` are set left and may wrap; the rest hold numbers.

    `shades`, shaped like `rows`, tints a cell from red at -1 to green at 1. A `folded` table starts closed.
    """

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    half: bool = False
    text_columns: Sequence[int] = (0,)
    shades: Sequence[Sequence[float]] | None = None
    folded: bool = False


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Code:
    text: str


type PageItem = Chart | Table | Text | Bullets | Code


@dataclass(frozen=True)
class Section:
    """A section with no blocks is left out."""

    title: str
    blocks: Sequence[PageItem]


def render_page(
    title: str,
    verdict: Banner,
    sections: Sequence[Section],
    *,
    subtitle: str = "",
    tiles: Sequence[Tile] = (),
) -> str:
    sections = [section for section in sections if section.blocks]
    figures = [block.figure for section in sections for block in section.blocks if isinstance(block, Chart)]
    return fill(
        "page.html",
        title=title,
        subtitle=subtitle,
        verdict=verdict,
        tiles=tiles,
        sections=sections,
        figures=figures,
        style=(TEMPLATES / "page.css").read_text(encoding="utf-8"),
        script=(TEMPLATES / "page.js").read_text(encoding="utf-8"),
    ).replace("<!--plotly-->", f"<script>{_plotly_js()}</script>" if figures else "", 1)


def fill(template: str, **values: Any) -> str:
    """A file of `templates/` with `values` filled in and escaped."""
    return _environment().get_template(template).render(values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str and not value.isprintable() else value,
    )
    environment.filters["kind"] = lambda block: type(block).__name__.lower()
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment


def _plotly_js() -> str:
    """Read from plotly's folder, since importing its Python side is slow."""
    spec = find_spec("plotly")
    assert spec is not None and spec.origin is not None
    return (Path(spec.origin).parent / "package_data" / "plotly.min.js").read_text(encoding="utf-8")
