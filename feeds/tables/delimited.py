"""Delimited text as columns of cells."""

import csv
import io
import re
from collections.abc import Collection
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from ...core.errors import UserError
from .columns import NAMES, plain
from .headers import Header, find_header, is_number
from .table import NoRowsError

BLOCK = 1 << 22  # bytes that one thread parses
_DECIMAL = re.compile(r"-?\d+\.\d+")
HEAD_ROWS = 60  # the header and the separator are looked for in these


def split_text(path: Path, text: str, keys: Collection[str]) -> tuple[Header, list[pa.ChunkedArray], str]:
    """The header, the columns under it, and the separator."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if not text or text.isspace():
        raise NoRowsError(f"{path} is empty.")
    lines = text.split("\n", HEAD_ROWS)[:HEAD_ROWS]
    separator = _separator(lines)
    if separator == " ":  # columns lined up with spaces; a time stays with its date
        text, separator = re.sub(r"(?<=\S) +(?=\S)(?!\d\d?:\d\d)", "\t", text), "\t"
        lines = text.split("\n", HEAD_ROWS)[:HEAD_ROWS]
    header = find_header([_cells(line, separator) for line in lines], keys)
    body = text[sum(len(line) + 1 for line in lines[: header.body]) :]
    columns = _even_columns(body, separator, header.names)
    if columns is None:
        columns = uneven_columns(path, _split(path, body, separator, header.body), header)
    return header, columns, separator


def _separator(lines: list[str]) -> str:
    """Commas come last, since they also stand in the numbers of files that are separated otherwise."""
    unquoted = re.sub(r'"[^"\n]*"', "", "\n".join(lines))
    marks = [mark for mark in "\t;|," if mark in unquoted]
    counts = {mark: sum(mark in line for line in unquoted.split("\n")) for mark in marks}
    enough = max([*counts.values(), sum(map(bool, lines)) / 3]) / 2
    return next((mark for mark, count in counts.items() if count > enough), " ")


def _cells(line: str, separator: str) -> list[str]:
    if '"' not in line:
        return line.split(separator)
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _even_columns(body: str, separator: str, names: list[str]) -> list[pa.ChunkedArray] | None:
    """The quick way, for a body in which each line is one row with a cell for each name."""
    quoted, width = '"' in body, len(names)
    if quoted and f'{separator} "' in body:
        return None
    # Where no cell can hold a comma, a point is a decimal point and numbers need no stop as text.
    first = body[: body.find("\n")].split(",") if separator == "," and not quoted else []
    numeric = {at for at, cell in enumerate(first) if at and _DECIMAL.fullmatch(cell)}
    numeric |= {
        at
        for at, (cell, name) in enumerate(zip(first, names))
        if cell.isdigit() and plain(name) in NAMES["volume"]
    }
    table = _parsed(body, separator, width, numeric) or _parsed(body, separator, width, ())
    if table is None or (quoted and len(table) != body.count("\n") + (not body.endswith("\n"))):
        return None
    return list(table.columns)


def _parsed(body: str, separator: str, width: int, numeric: Collection[int]) -> pa.Table | None:
    types = {str(at): pa.float64() if at in numeric else pa.string() for at in range(width)}
    try:
        return pyarrow.csv.read_csv(
            pa.BufferReader(body.encode()),
            pyarrow.csv.ReadOptions(
                column_names=list(types), use_threads=len(body) > BLOCK, block_size=BLOCK
            ),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                check_utf8=False, column_types=types, null_values=["", "null"], strings_can_be_null=True
            ),
        )
    except pa.ArrowInvalid:
        return None


def _split(path: Path, body: str, separator: str, above: int) -> list[list[str]]:
    rows: list[list[str]] = []
    try:
        for row in csv.reader(io.StringIO(body), delimiter=separator, skipinitialspace=True, strict=True):
            rows.append(row)
    except csv.Error:
        raise UserError(f"{path}, row {above + len(rows) + 1}: a quotation mark is out of place.") from None
    return rows


def uneven_columns(path: Path, rows: list[list[str]], header: Header) -> list[pa.ChunkedArray]:
    """Pads notes and empty rows. A row of numbers with a cell too many or too few may have shifted."""
    width = len(header.names)
    named = max((at + 1 for at, name in enumerate(header.names) if name), default=0)
    for number, row in enumerate(rows, header.body + 1):
        uneven = len(row) < named or any(cell.strip() for cell in row[width:])
        if uneven and any(map(is_number, row[1:])) and not re.match(r"\s*#|[^\d]*:", row[0]):
            hint = " Put numbers that hold a comma in quotes." if len(row) > width else ""
            raise UserError(f"{path}, row {number}: {len(row)} cells, where {named} are expected.{hint}")
    cells = [[row[at] or None if at < len(row) else None for row in rows] for at in range(width)]
    return [pa.chunked_array([column], pa.string()) for column in cells]
