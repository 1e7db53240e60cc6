"""Named columns of cells that remember where they came from."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.errors import UserError

_PADDING = re.compile(r"^[\s\0\u200b\ufeff]+|[\s\0\u200b\ufeff]+$")


class NoRowsError(UserError):
    """A table that holds a header at most."""


@dataclass(frozen=True)
class Table:
    """`origin` names the table in messages, and `rows` holds each row's number there.

    `stem` is the symbol to use when the table names none. Under a two-level header, `owners` holds each
    column's symbol. A table with no header has the column names 1, 2, 3 and so on. `titles` are the rows
    above the header.
    """

    origin: str
    stem: str
    names: list[str]
    columns: list[pa.ChunkedArray]
    rows: np.ndarray
    owners: list[str] | None = None
    separator: str | None = None
    headless: bool = False
    titles: Sequence[Sequence[str]] = ()
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.rows)

    def keep(self, wanted: np.ndarray) -> Table:
        if wanted.all():
            return self
        mask = pa.array(wanted)
        return replace(self, columns=[cells.filter(mask) for cells in self.columns], rows=self.rows[wanted])

    def select(self, wanted: Sequence[int]) -> Table:
        """Only these columns."""
        return replace(
            self,
            names=[self.names[at] for at in wanted],
            columns=[self.columns[at] for at in wanted],
            owners=self.owners and [self.owners[at] for at in wanted],
            titles=[[row[at] if at < len(row) else "" for at in wanted] for row in self.titles],
        )

    def error(self, row: int, cause: str) -> UserError:
        return UserError(f"{self.origin}, row {self.rows[row]}: {cause}")

    def cell(self, row: int, column: int) -> str:
        value = self.columns[column][int(row)].as_py()
        return "" if value is None else str(value).strip()[:60]

    def labels(self, column: int) -> tuple[list[str], np.ndarray]:
        """A column of names, as its distinct names and each row's position among them."""
        encoded = as_text(self.columns[column]).combine_chunks().dictionary_encode()
        spelled = [clean_label(name) for name in encoded.dictionary.to_pylist()]
        positions = {name: position for position, name in enumerate(dict.fromkeys(spelled))}
        codes = np.array([positions[name] for name in spelled], dtype=np.int32)
        return list(positions), codes[encoded.indices.to_numpy()]


def clean_label(name: object) -> str:
    return unicodedata.normalize("NFC", _PADDING.sub("", str(name)))


def is_text(cells: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type))


def as_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return (cells if is_text(cells) else cells.cast(pa.string())).fill_null("")


def matches(cells: pa.ChunkedArray, pattern: str) -> np.ndarray:
    """Which cells match the whole pattern, in any letter case."""
    return pc.match_substring_regex(cells, f"(?i)^(?:{pattern})$").to_numpy(zero_copy_only=False)


def symbol_columns(symbols: Sequence[str], table: Table) -> dict[str, int]:
    """Each symbol's column, also under the apostrophe that keeps a spreadsheet from running it."""
    plain = {clean_label(symbol): at for at, symbol in enumerate(symbols)}
    guarded = {f"'{symbol}": at for symbol, at in plain.items() if symbol.startswith(tuple("=+-@'"))}
    return plain | guarded if table.separator else guarded | plain
