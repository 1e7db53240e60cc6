"""Reading an output folder, of any format."""

import json
import tomllib
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from ...core.errors import UserError
from ..config import FORMAT
from .earlier_run import SUMMARY

TEXT_COLUMNS = ("symbol", "status", "signal", "rule", "forecasts", "error", "command", "name")


class SavedFolder:
    """`summary` is summary.json. Other files are read when they are first needed."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            self.summary: dict[str, Any] = json.loads((folder / SUMMARY).read_bytes())
            ours = self.summary["written_by"] == "nextbar"
        except OSError, ValueError, KeyError, TypeError:
            ours = False
        if not ours:
            reason = f"has no {SUMMARY} that nextbar wrote" if folder.is_dir() else "is not a folder"
            raise UserError(f"{folder} {reason}. Give the output folder of a run or a study.")
        if self.summary.get("format", FORMAT) > FORMAT:
            raise UserError(f"{folder} was written by a later version of nextbar. Upgrade to read it.")

    @property
    def kind(self) -> Literal["run", "study"] | None:
        return "study" if self.has("selection") else "run" if self.has("trades") else None

    @cached_property
    def config(self) -> dict[str, Any]:
        file = self.folder / "config.toml"
        try:
            return tomllib.loads(file.read_text("utf-8-sig"))
        except (OSError, ValueError) as error:
            raise UserError(f"Cannot read {file}: {error}") from None

    def has(self, stem: str) -> bool:
        return any(Path(name).stem == stem for name in self.summary["files"])

    def table(self, stem: str, *needed: str) -> pd.DataFrame:
        """The table as it was before it was written. The `needed` columns must still hold numbers."""
        file = next(self.folder / name for name in self.summary["files"] if Path(name).stem == stem)
        try:
            table = pd.read_parquet(file) if file.suffix == ".parquet" else _read_csv(file)
            return table.astype(dict.fromkeys(needed, float))
        except (OSError, ValueError, KeyError) as error:
            raise UserError(f"{file} is no longer as nextbar wrote it: {error}") from None


def _read_csv(file: Path) -> pd.DataFrame:
    options = {"keep_default_na": False, "na_values": [""]}
    table = pd.read_csv(file, dtype=dict.fromkeys(TEXT_COLUMNS, str), **options)
    if "date" in table:
        table["date"] = pd.to_datetime(table["date"], format="ISO8601")
    # An apostrophe was put before whatever a spreadsheet would run.
    texts = {name: column.str.removeprefix("'") for name, column in table.select_dtypes("str").items()}
    return table.assign(**texts).rename(columns=lambda name: name.removeprefix("'"))
