"""Verdicts and tables as plain text."""

import shutil
import textwrap
from collections.abc import Iterable, Sequence

lazy from rich.console import Console
lazy from rich.table import Table as Grid

from ..core.console import printable
from .page import Banner, Table

MAX_WIDTH = 100
BOLD = "1"
TONES = {"good": "1;32", "neutral": "1", "warning": "1;31"}


def summary(
    verdict: Banner,
    facts: dict[str, str],
    tables: Iterable[Table | None],
    notes: Sequence[str],
    width: int | None = None,
    colour: bool = False,
) -> str:
    width = max(width or min(shutil.get_terminal_size((MAX_WIDTH, 24)).columns, MAX_WIDTH), 30)
    headline = [_styled(line, TONES[verdict.tone], colour) for line in wrapped(verdict.headline, width)]
    paragraphs = [
        headline + [line for sentence in verdict.sentences for line in wrapped(sentence, width, "- ")],
        [line for name, text in facts.items() for line in wrapped(text, width, f"{name:<10}")],
        *(table_lines(table, width, colour) for table in tables if table and table.rows),
    ]
    if lines := [line for note in dict.fromkeys(notes) for line in wrapped(note, width, "- ")]:
        paragraphs.append([_styled("Notes", BOLD, colour), *lines])
    return "\n\n".join("\n".join(lines) for lines in paragraphs)


def wrapped(text: str, width: int, lead: str = "") -> list[str]:
    """Lines that hang from `lead`. Paths and flags stay whole."""
    return textwrap.wrap(
        printable(text),
        width,
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_long_words=False,
        break_on_hyphens=False,
    )


def table_lines(table: Table, width: int, colour: bool = False) -> list[str]:
    """Columns of text wrap where the table would be too wide."""
    grid = Grid(box=None, show_header=bool(table.header), header_style="bold", padding=(0, 0, 0, 2))
    for at, name in enumerate(table.header or [""] * len(table.rows[0])):
        text = at in table.text_columns
        grid.add_column(
            printable(name), justify="left" if text else "right", no_wrap=not text, overflow="fold"
        )
    for row in table.rows:
        grid.add_row(*(printable(cell).replace("\n", " ") for cell in row))
    # Users' text is neither markup nor emoji.
    console = Console(width=width, force_terminal=colour, force_jupyter=False, markup=False, emoji=False)
    with console.capture() as drawn:
        console.print(grid)
    heading = [_styled(line, BOLD, colour) for line in wrapped(table.title, width)]
    return [*heading, *map(str.rstrip, drawn.get().splitlines()), *wrapped(table.note, width, "  ")]


def _styled(text: str, code: str, colour: bool) -> str:
    return f"\x1b[{code}m{text}\x1b[0m" if colour else text
