"""Text files, workbooks and Parquet files as tables."""

import gzip
import os
import re
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
lazy import charset_normalizer
lazy import python_calamine
lazy from pyarrow.parquet import ParquetFile

from ...core.errors import UserError
from .columns import NAMES, plain
from .delimited import HEAD_ROWS, split_text, uneven_columns
from .frames import as_pandas, decoded, frame_table
from .headers import Header, find_header
from .memory import require_memory
from .table import NoRowsError, Table, clean_label

TEXT = (".csv", ".tsv", ".txt", ".tab", ".dat")
PARQUET = (".parquet", ".pq")
WORKBOOK = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# A header has too few letters to tell more code pages apart than these, Western and Chinese.
ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "gb18030"]
_ENDINGS = re.compile(rf"(?i)({'|'.join(map(re.escape, TEXT + PARQUET + WORKBOOK))})?(\.gz)?$")


def is_table_file(path: Path) -> bool:
    name = path.name.lower().removesuffix(".gz")
    return name.endswith(TEXT + PARQUET + WORKBOOK) and not name.startswith((".", "~$", "readme"))


def stem_of(path: Path) -> str:
    """The file's name without `.csv.gz` and the like, but with the `.B` of `BRK.B.csv`."""
    return clean_label(_ENDINGS.sub("", path.name))


def read_table(source: Any, keys: Collection[str] = NAMES["date"], label: str = "DataFrame") -> Table:
    """`keys` are plain names by which the header is known. `label` names a DataFrame in messages."""
    if isinstance(source := as_pandas(source), pd.DataFrame | pd.Series):
        return frame_table(source, label)
    if not isinstance(source, str | Path):
        raise UserError(f"{label} must be a file or a DataFrame, not {type(source).__name__}.")
    path = Path(os.path.expanduser(source))
    suffix = path.suffix.lower()
    if suffix in (".zip", ".json", ".pkl", ".feather", ".h5"):
        raise UserError(f"{path}: {suffix} files cannot be read. Use CSV, Parquet or a workbook.")
    try:
        require_memory(4 * path.stat().st_size, f"Reading {path}")
        if suffix in PARQUET:
            return _parquet_table(path)
        if suffix in WORKBOOK:
            return _workbook_table(path, keys)
        content = gzip.decompress(path.read_bytes()) if suffix == ".gz" else path.read_bytes()
        return _table(path, *split_text(path, _text(path, content), keys))
    except (OSError, EOFError, UnicodeError, zlib.error, pa.ArrowException) as error:
        raise UserError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from None


def _text(path: Path, content: bytes) -> str:
    matches = charset_normalizer.from_bytes(content, steps=1, threshold=1, cp_isolation=ENCODINGS)
    if not matches:
        raise UserError(f"{path} is not text in a known encoding. Save it as CSV UTF-8.")
    # The library ranks by how natural the letters look, and would put Finnish in UTF-8 after Chinese.
    return str(min(matches, key=lambda match: "utf_8" not in match.could_be_from_charset))


def _table(path: Path, header: Header, columns: list[pa.ChunkedArray], separator: str | None) -> Table:
    rows = np.arange(len(columns[0]), dtype=np.int32) + (header.body + 1)
    origin, stem = str(path), stem_of(path)
    return Table(
        origin, stem, header.names, columns, rows, header.owners, separator, header.headless, header.titles
    )


def _workbook_table(path: Path, keys: Collection[str]) -> Table:
    try:
        sheets = pd.read_excel(
            path, sheet_name=None, header=None, dtype=str, na_filter=False, engine="calamine"
        )
    except (ValueError, python_calamine.CalamineError) as error:
        raise UserError(f"Cannot read {path} as a workbook: {error}.") from None
    grids = {name: sheet.fillna("").to_numpy().tolist() for name, sheet in sheets.items() if not sheet.empty}
    if not grids:
        raise NoRowsError(f"{path} is empty.")
    headers = {name: find_header(grid[:HEAD_ROWS], keys) for name, grid in grids.items()}
    likely = [name for name in grids if any(plain(cell) in keys for cell in headers[name].names)]
    if len(likely or grids) > 1:
        raise UserError(
            f"{path} has tables on several sheets: {', '.join(likely or grids)}. Save each as its own file."
        )
    name = next(iter(likely or grids))
    header = headers[name]
    return _table(path, header, uneven_columns(path, grids[name][header.body :], header), None)


def _parquet_table(path: Path) -> Table:
    with ParquetFile(path, pre_buffer=False) as file:
        require_memory(16 * file.metadata.num_rows * file.metadata.num_columns, f"Reading {path}")
        table = file.read()
    layout = table.schema.pandas_metadata or {}
    indexed = any(isinstance(level, str) for level in layout.get("index_columns", ()))
    if indexed or len(layout.get("column_indexes", ())) > 1:
        return frame_table(table.to_pandas(), str(path), stem_of(path))
    flat = [at for at, column in enumerate(table.schema) if not pa.types.is_nested(column.type)]
    names = [clean_label(table.schema[at].name) for at in flat]
    columns = [decoded(table.column(at)) for at in flat]
    return Table(str(path), stem_of(path), names, columns, np.arange(1, len(table) + 1, dtype=np.int32))
