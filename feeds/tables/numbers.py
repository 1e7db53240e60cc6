"""Numbers as people write them: `1.234,5`, `$318.89`, `9.79M`, `0.5%`, `null`."""

import re
from collections.abc import Collection
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .table import Table, as_text, is_text, matches

_MISSING = r"|[-–—.?]+|null|none|nan|nat|<na>|n[./]?[ad]\.?|#n/a.*|#[a-z/0]+[!?]"  # noqa: RUF001
SAMPLE_ROWS = 30
_OFTEN_MISSING = pa.array(["", "null", ".", "NA", "N/A", "#N/A"])
_CURRENCY = r"(?:US|R|C|A|HK|NZ)?\p{Sc}|USD|EUR|GBP|CHF|SEK|NOK|DKK|JPY|kr\.?|zł"
_SCALES = {"k": 1e3, "m": 1e6, "b": 1e9, "t": 1e12, "%": 0.01}
_ENDING = r"(?:e[-+]?\d+)?[kmbt%]?"
_EITHER = r"[-+]?[1-9]\d{0,2}[.,]\d{3}" + _ENDING  # 1,234 has thousands or three decimals
_SPELLINGS = {
    decimal: rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group}]\d{{2,3}})*[{group}]\d{{3}})(?:[{decimal}]\d*)?"
    rf"|[{decimal}]\d+){_ENDING}"
    for decimal, group in (".,", ",.")
}


def read_numbers(
    table: Table, required: Collection[int], optional: Collection[int] = ()
) -> dict[int, np.ndarray]:
    """Columns as floats, NaN where missing. An optional column that is not numeric is left out."""
    plain = {at: _cast(table.columns[at]) for at in (*required, *optional)}
    numbers = {at: values for at, values in plain.items() if values is not None}
    unread = [at for at in plain if at not in numbers and (at in required or _has_numbers(table.columns[at]))]
    if unread or table.separator not in (",", None):
        # The marks mean the same throughout a file, so its columns are read together.
        written = unread + [at for at in numbers if is_text(table.columns[at])]
        decimal = _decimal_mark(table, written)
        for at in unread if decimal == "." else written:
            numbers[at], wrong = _parse(_tidy(table.columns[at]), decimal)
            if wrong.any():
                _reject(table, at, wrong, required)
                del numbers[at]
    for at, values in list(numbers.items()):
        if np.isinf(values).any():
            _reject(table, at, np.isinf(values), required)
            del numbers[at]
    return {at: numbers[at] for at in plain if at in numbers}


def numeric_columns(table: Table, columns: list[int]) -> list[int]:
    """Those that hold any number. One stray word must be an error, not the loss of a column."""

    def numeric(cells: pa.ChunkedArray) -> bool:
        if not is_text(cells):
            return not pa.types.is_temporal(cells.type)
        filled = cells.drop_null()
        if not len(filled) or re.fullmatch(r"-?[\d.,]*\d", filled[0].as_py()):
            return True
        return bool(holds_number(filled).any())

    return [at for at in columns if numeric(table.columns[at])]


def holds_number(cells: pa.ChunkedArray) -> np.ndarray:
    return matches(_tidy(cells), "|".join(_SPELLINGS.values()))


def is_missing(cells: pa.ChunkedArray) -> np.ndarray:
    return matches(_tidy(cells), _MISSING)


def _has_numbers(cells: pa.ChunkedArray) -> bool:
    return is_text(cells) and bool(holds_number(cells[:: max(len(cells) // 200, 1)]).any())


def _reject(table: Table, column: int, wrong: np.ndarray, required: Collection[int]) -> None:
    row = int(wrong.argmax())
    cause = f"'{table.cell(row, column)}' in column '{table.names[column]}' is not a finite number"
    if column in required:
        raise table.error(row, f"{cause}. Correct it, or empty the cell if the value is missing.")
    table.notes.append(f"{table.error(row, cause)}, so that column was left out.")


def _cast(cells: pa.ChunkedArray) -> np.ndarray | None:
    """The quick way, for plain numbers."""
    if pa.types.is_temporal(cells.type):
        return None
    if cells.type in (pa.float64(), pa.float32()):
        return cells.to_numpy()  # widened only when lined up, which saves a copy
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        cells[:3].cast(pa.float64(), safe=False)  # a cast is slow to fail on every cell
        return cells.cast(pa.float64(), safe=False).to_numpy()
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        bare = pc.ascii_trim(cells, " $")
        bare = pc.if_else(pc.is_in(bare, _OFTEN_MISSING), None, bare)
        bare[:3].cast(pa.float64())
        return bare.cast(pa.float64()).to_numpy()
    return None


def _tidy(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Without currency, padding, and spaces or apostrophes between thousands; with a plain minus sign."""
    cells = pc.utf8_trim_whitespace(pc.utf8_normalize(as_text(cells), "NFKC"))
    for pattern, replacement in (
        (_CURRENCY + r"|[\x00\x{200b}]", ""),
        (r"^\s+|\s+$", ""),
        (r"[ '\x{2019}](\d{3})|\s+([kKmMbB%])$", r"\1\2"),
        (r"^\x{2212}(.*)|^\((.*)\)$", r"-\1\2"),
    ):
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    return cells


def _decimal_mark(table: Table, columns: list[int]) -> str:
    """The mark that more cells need. If every cell can be read both ways, a note says which was taken."""
    for rows in (SAMPLE_ROWS, len(table)):
        parts = [chunk for at in columns for chunk in table.columns[at][:rows].cast(pa.string()).chunks]
        cells = _tidy(pa.chunked_array(parts, pa.string()).combine_chunks())
        votes = matches(cells, _SPELLINGS["."]).sum() - matches(cells, _SPELLINGS[","]).sum()
        if abs(votes) > (2 if rows < len(table) else 0):
            return "." if votes > 0 else ","
    for at in columns:
        cells = _tidy(table.columns[at])
        either = matches(cells, _EITHER)
        if not either.any():
            continue
        row = int(either.argmax())
        mark, other = ".," if "." in cells[row].as_py() else ",."
        small = np.abs(_parse(cells, mark)[0])
        unmarked = small[~either & (small > 0)]
        # Beside 998, 1,002 has thousands. Alone, only the scale is in doubt and not the returns.
        if len(unmarked):
            thousands = bool(np.median(unmarked) > 30 * np.median(small[either]))
        else:
            thousands = mark == table.separator
        decimal = other if thousands else mark
        if decimal == "," or table.separator not in (",", None) or mark == ",":
            value = _parse(cells, decimal)[0][row]
            table.notes.append(f"{table.origin}: '{table.cell(row, at)}' was read as {value:g}.")
        return decimal
    return "."


def _parse(cells: pa.ChunkedArray, decimal: str) -> tuple[np.ndarray, np.ndarray]:
    """The values, and which cells are neither numbers nor missing."""
    valid = matches(cells, _SPELLINGS[decimal])
    digits = pc.utf8_lower(pc.if_else(valid, cells, "nan"))
    digits = pc.replace_substring(pc.replace_substring(digits, ".,".strip(decimal), ""), ",", ".")
    values = pc.utf8_rtrim(digits, "".join(_SCALES)).cast(pa.float64()).to_numpy().copy()
    for suffix, scale in _SCALES.items():
        values[pc.ends_with(digits, suffix).to_numpy()] *= scale
    return values, ~valid & ~matches(cells, _MISSING)
