"""One HTML file that opens offline: a title, a verdict, and sections of charts, tables and text.

Every string is shown as text, never as markup, and without the folders of this machine.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from html import escape
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

import numpy as np
lazy from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ..core.console import printable
from .paths import without_paths
from .payload import script_json

TEMPLATES = Path(__file__).with_name("templates")
SHORT_TABLE, LONG_TABLE = 5, 20  # rows
PROSE = 30  # characters in a cell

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

    @property
    def bars(self) -> int:
        """How many labels must fit along the bottom."""
        if self.figure["layout"]["xaxis"].get("type") != "category":
            return 0
        return len({name for trace in self.figure["data"] for name in trace["x"]})


@dataclass(frozen=True)
class Table:
    """Formatted cells. The columns in `text_columns` are set left and may wrap; the rest hold numbers.

    `shades`, shaped like `rows`, tints a cell from red at -1 to green at 1. A `folded` table starts closed.
    The cells in `marked`, as (row, column), are outlined; the note should say why.
    """

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    half: bool = False
    text_columns: Sequence[int] = (0,)
    shades: Sequence[Sequence[float]] | None = None
    folded: bool = False
    marked: Collection[tuple[int, int]] = ()

    @property
    def searchable(self) -> bool:
        return bool(self.header) and len(self.rows) > LONG_TABLE

    @property
    def sortable(self) -> bool:
        """A first column with a name lists things of one kind."""
        return self.searchable or (len(self.rows) > SHORT_TABLE and bool(self.header and self.header[0]))

    @property
    def text_lengths(self) -> dict[int, int]:
        return {at: max((len(row[at]) for row in self.rows), default=0) for at in self.text_columns}

    @property
    def cards(self) -> bool:
        """A phone has no room for two columns of sentences, so it shows each row as a card."""
        return not self.searchable and sum(length > PROSE for length in self.text_lengths.values()) > 1


@dataclass(frozen=True)
class Holdings:
    """The weights on a date that the reader picks. `weights` come from `payload.packed_weights`."""

    title: str
    dates: np.ndarray
    symbols: Sequence[str]
    weights: str
    note: str = ""


@dataclass(frozen=True)
class Link:
    """To another `file` of the output folder."""

    text: str
    file: str


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Code:
    text: str


type PageItem = Chart | Table | Holdings | Link | Text | Bullets | Code


@dataclass(frozen=True)
class Section:
    """A section with no blocks is left out, as is a block that is None. Its charts of dates zoom together."""

    title: str
    blocks: Sequence[PageItem | None]


def render_page(
    title: str,
    verdict: Banner,
    sections: Sequence[Section],
    *,
    subtitle: str = "",
    tiles: Sequence[Tile] = (),
) -> str:
    sections = [Section(each.title, [*filter(None, each.blocks)]) for each in sections if any(each.blocks)]
    blocks = [block for section in sections for block in section.blocks]
    figures = [block.figure for block in blocks if isinstance(block, Chart)]
    holdings = [
        {"dates": block.dates, "symbols": [*map(shown, block.symbols)], "weights": block.weights}
        for block in blocks
        if isinstance(block, Holdings)
    ]
    content, calendars = script_json({"figures": figures, "holdings": holdings})
    body = fill(
        "page.html",
        title=title,
        subtitle=subtitle,
        verdict=verdict,
        tiles=tiles,
        sections=sections,
        style=_read("page.css"),
    )
    scripts = [
        f"const calendars = {calendars}, packed = {content};",
        _plotly_js() if figures else "",
        "".join(map(_read, ("page.js", "tables.js", "holdings.js", "charts.js"))),
    ]
    return "".join([body, *(f"<script>{script}</script>\n" for script in scripts), "</body>\n</html>\n"])


def shown(text: str) -> str:
    text = text if text.isprintable() else printable(text)
    return without_paths(text) if "/" in text or "\\" in text else text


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
        finalize=lambda value: shown(value) if type(value) is str else value,
    )
    environment.filters["kind"] = lambda block: type(block).__name__.lower()
    environment.filters |= {"shown": shown, "rows": _rows}
    return environment


def _rows(table: Table) -> Iterator[str]:
    """The cells of each row."""
    labelled = table.cards
    for at, row in enumerate(table.rows):
        cells = []
        for column, cell in enumerate(row):
            tag = '<td class="text"' if column in table.text_columns else "<td"
            if labelled and table.header:
                tag += f' data-label="{escape(shown(table.header[column]))}"'
            if table.shades and (shade := table.shades[at][column]):
                tag += f' style="--shade:{shade:.2f}"'
            if (at, column) in table.marked:
                tag += " data-marked"
            cells.append(f"{tag}>{escape(shown(str(cell)))}</td>")
        yield "".join(cells)


def _read(name: str) -> str:
    return (TEMPLATES / name).read_text(encoding="utf-8")


def _plotly_js() -> str:
    """Read from plotly's folder, since importing its Python side is slow."""
    spec = find_spec("plotly")
    assert spec is not None and spec.origin is not None
    return (Path(spec.origin).parent / "package_data" / "plotly.min.js").read_text(encoding="utf-8")
