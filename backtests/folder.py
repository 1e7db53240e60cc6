"""Writing an output folder: whole or not at all, and never over files that we did not write."""

import json
import os
import re
import uuid
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from ..core.errors import UserError
from ..core.folders import replacing
from ..feeds.sources.kinds import FilePath

MOST_CSV_ROWS = 1_000_000
SUMMARY = "summary.json"
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")

type LazyTable = pd.DataFrame | Callable[[], pd.DataFrame]  # large tables are built one at a time


def new_folder_name(title: str) -> Path:
    """A folder in results/ that does not exist yet."""
    stem = f"{datetime.now():%Y%m%d-%H%M%S}-{re.sub(r'[^a-z0-9]+', '-', title.lower()).strip('-')[:60]}"
    return Path("results", f"{stem}-{uuid.uuid4().hex[:4]}")


def check_folder(folder: FilePath, stems: tuple[str, ...] = ()) -> list[str]:
    """The files of an earlier run in `folder`. Refuses it if a file with one of these stems is not ours."""
    folder = Path(folder).expanduser()
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise UserError(f"Cannot write to {folder}: {existing} is not a folder that can be written to.")
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
        ours = [Path(name).name for name in summary["files"]] if summary["written_by"] == "nextbar" else []
    except OSError, ValueError, KeyError, TypeError:
        ours = []
    suffixes = (".csv", ".parquet", ".json", ".toml", ".html")
    for file in folder.iterdir() if folder.is_dir() else ():
        if file.stem in ("summary", *stems) and file.suffix in suffixes and file.name not in ours:
            raise UserError(f"{file} was not written by nextbar, and stays as it is. Choose another --out.")
    return ours


def write_folder(
    folder: FilePath,
    summary: Mapping[str, Any],
    tables: Mapping[str, LazyTable],
    texts: Mapping[str, str],
) -> Path:
    """Writes summary.json, a CSV or Parquet file for each table, and the texts. Replaces an earlier run."""
    folder = Path(folder).expanduser()
    earlier = check_folder(folder, (*tables, *(Path(name).stem for name in texts)))
    names: list[str] = []
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with ExitStack() as drafts:  # none takes its place until all are written
            place = folder if folder.is_dir() else drafts.enter_context(replacing(folder))
            place.mkdir(exist_ok=True)

            def draft(name: str) -> Path:
                names.append(name)
                return drafts.enter_context(replacing(place / name))

            for stem, table in tables.items():
                table = table() if callable(table) else table
                write_table(table, draft(stem + (".parquet" if len(table) > MOST_CSV_ROWS else ".csv")))
            for name, text in texts.items():
                draft(name).write_text(text, encoding="utf-8")
            listed = {**summary, "written_by": "nextbar", "files": [*names, SUMMARY]}
            draft(SUMMARY).write_text(json_text(listed), encoding="utf-8")
        for name in set(earlier) - set(names):
            (folder / name).unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"Cannot write to {folder}: {error}") from error
    return folder


def json_text(summary: Mapping[str, Any]) -> str:
    return json.dumps(summary, indent=2, allow_nan=False) + "\n"


def write_table(table: pd.DataFrame, path: Path) -> None:
    if path.suffix == ".parquet":
        # Compression and statistics take two thirds of the time, and gain nothing on these floats.
        labels = ["date", "symbol", "status"]
        options = {"compression": dict.fromkeys(labels, "snappy"), "write_statistics": ["date"]}
        table.to_parquet(path, index=False, use_dictionary=labels, **options)
        return
    columns = {_as_text(str(name)): _csv_column(column) for name, column in table.items()}
    texts = [
        text
        for column in columns.values()
        if pa.types.is_dictionary(column.type)
        for text in column.dictionary.to_pylist()
    ]
    quoting = "needed" if any(re.search(r'[",;\t\r\n]', text) for text in texts) else "none"
    with path.open("wb") as file:
        file.write(pd.DataFrame(columns=list(columns)).to_csv(index=False, lineterminator="\n").encode())
        options = pyarrow.csv.WriteOptions(include_header=False, quoting_style=quoting, batch_size=16_384)
        pyarrow.csv.write_csv(pa.table(columns), file, options)


def _csv_column(column: pd.Series) -> pa.Array:
    if column.dtype.kind == "M":
        stamps, zone = column.to_numpy("M8[us]"), column.dt.tz
        units = ("s", "us") if zone else ("D", "s", "us")
        unit = next(unit for unit in units if unit == "us" or (stamps.astype(f"M8[{unit}]") == stamps).all())
        return pa.array(stamps.astype(f"M8[{unit}]"), pa.timestamp(unit, "UTC") if zone else None)
    if column.dtype.kind in "biuf":
        return pa.array(column, from_pandas=True)
    codes, values = pd.factorize(column)
    texts = pa.array(
        [_as_text(value) if isinstance(value, str) else str(value) for value in values], pa.string()
    )
    return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), texts)


def _as_text(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running the text as a formula."""
    return f"'{text}" if text.startswith(FORMULA_STARTS) else text
