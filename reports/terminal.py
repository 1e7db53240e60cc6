"""Verdicts and tables as plain text."""

import shutil
import textwrap
from collections.abc import Iterable, Sequence
from itertools import zip_longest

from ..core.console import printable
from .page import Banner, Table

MAX_WIDTH = 100
NARROWEST_TEXT = 20  # a column of text wraps no further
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
    if lines := [line for note in notes for line in wrapped(note, width, "- ")]:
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
    """The title heads a lone first column of text where it fits. A last column of text after that wraps."""
    header = list(table.header or [""] * len(table.rows[0]))
    cells = [[printable(cell).replace("\n", " ") for cell in row] for row in (header, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*cells)]
    if wrapping := max(table.text_columns):
        excess = sum(widths) + 2 * len(widths) - width
        widths[wrapping] = min(widths[wrapping], max(widths[wrapping] - excess, NARROWEST_TEXT))
    inline = not wrapping and len(table.title) + sum(widths[1:]) + 2 * len(widths[1:]) <= width
    if inline:
        widths[0] = max(widths[0], len(table.title) - 2)

    def drawn(row: list[str]) -> list[str]:
        parts = [textwrap.wrap(cell, size) if len(cell) > size else [cell] for cell, size in zip(row, widths)]
        return [
            "".join(
                "  " + (cell.ljust(size) if at in table.text_columns else cell.rjust(size))
                for at, (cell, size) in enumerate(zip(line, widths))
            ).rstrip()
            for line in zip_longest(*parts, fillvalue="")
        ]

    top = drawn(cells[0])
    heading = (
        [(table.title.ljust(widths[0] + 2) + top[0][widths[0] + 2 :]).rstrip()]
        if inline
        else [table.title, *top]
    )
    body = [line for row in cells[1:] for line in drawn(row)]
    return [
        *(_styled(line, BOLD, colour) for line in heading if line),
        *body,
        *wrapped(table.note, width, "  "),
    ]


def _styled(text: str, code: str, colour: bool) -> str:
    return f"\x1b[{code}m{text}\x1b[0m" if colour else text
