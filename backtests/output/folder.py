"""Writing an output folder: whole or not at all, and never over files that we did not write."""

import json
import re
import uuid
from collections.abc import Callable, Collection, Mapping
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from ...core.errors import UserError
from ...feeds.sources.kinds import FilePath
from .earlier_run import BEST, CHECKSUMS, SUMMARY, checksums_text, drafting, refuse_part_of_study, replaceable

MOST_CSV_ROWS = 1_000_000
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")

type LazyTable = pd.DataFrame | Callable[[], pd.DataFrame]  # large tables are built one at a time


def new_folder_name(title: str) -> Path:
    """A folder in results/ that does not exist yet."""
    stem = f"{datetime.now():%Y%m%d-%H%M%S}-{re.sub(r'[^a-z0-9]+', '-', title.lower()).strip('-')[:60]}"
    return Path("results", f"{stem}-{uuid.uuid4().hex[:4]}")


def check_folder(
    folder: FilePath,
    stems: Collection[str] = (),
    inputs: Collection[Path] = (),
    best_stems: Collection[str] = (),
) -> list[Path]:
    """The earlier run's files, which those with these stems would replace. Refuses to lose anything else.

    `inputs` are the files and folders that the new run reads. `best_stems` are for a study's best/.
    """
    folder, inputs = Path(folder).expanduser(), [path for path in inputs if path.exists()]
    try:
        refuse_part_of_study(folder)
        earlier = replaceable(folder, stems, inputs)
        return earlier + (replaceable(folder / BEST, best_stems, inputs) if best_stems else [])
    except OSError as error:
        raise UserError(f"Cannot write to {folder}: {error}") from error


def write_folder(
    folder: FilePath,
    summary: Mapping[str, Any],
    tables: Mapping[str, LazyTable],
    texts: Mapping[str, str],
    check: Callable[[Path], list[Path]] | None = None,
    save_best: Callable[[Path], object] | None = None,
) -> Path:
    """Writes summary.json, a CSV or Parquet file for each table, and the texts. Replaces an earlier run.

    A table whose name ends in .parquet is never CSV. `check` is `check_folder` with its other arguments, and
    `save_best` writes a study's best/.
    """
    folder = Path(folder).expanduser()
    check = check or partial(check_folder, stems=[Path(name).stem for name in (*tables, *texts)])
    try:
        with drafting(folder, check) as draft:
            if save_best:
                save_best(draft / BEST)
            _write_files(draft, summary, tables, texts)
    except OSError as error:
        raise UserError(f"Cannot write to {folder}: {error}") from error
    return folder


def _write_files(
    folder: Path, summary: Mapping[str, Any], tables: Mapping[str, LazyTable], texts: Mapping[str, str]
) -> None:
    names = []
    for stem, table in tables.items():
        table = table() if callable(table) else table
        suffix = ".parquet" if len(table) > MOST_CSV_ROWS else ".csv"
        names.append(stem if stem.endswith(".parquet") else stem + suffix)
        write_table(table, folder / names[-1])
    names += [*texts, SUMMARY]
    listed = {**summary, "written_by": "nextbar", "files": [*names, CHECKSUMS]}
    for name, text in {**texts, SUMMARY: json_text(listed)}.items():
        (folder / name).write_text(text, encoding="utf-8")
    (folder / CHECKSUMS).write_text(checksums_text([folder / name for name in names]), encoding="utf-8")


def json_text(summary: Mapping[str, Any]) -> str:
    return json.dumps(summary, indent=2, allow_nan=False) + "\n"


def write_table(table: pd.DataFrame, path: Path) -> None:
    if path.suffix == ".parquet":
        # Compression and statistics take two thirds of the time, and gain nothing on these floats.
        labels = ["date", "symbol", "status", "variant", "market", "market_costs", "cash", "exposure"]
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
