"""A journal on disk: a folder for each evening, which arrives whole and is never touched again."""

import json
import os
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
lazy from filelock import FileLock, Timeout

from ..backtests.output.folder import json_text, write_table
from ..core.console import note
from ..core.errors import UserError
from ..core.folders import replacing
from ..feeds.sources.kinds import FilePath
from ..strategies.state import AccountState
from .decision import Decision

FORMAT = 1
MARK, EVENINGS, DECISION = "journal.json", "evenings", "decision.json"
PRICES, BACKTEST = "prices.parquet", "backtest.csv"


@dataclass
class Evening:
    """What decision.json holds.

    `changes` says why this evening begins a new `stretch`. `booked` has the paper account's `date`, `equity`,
    `return` and `turnover` on each bar since the evening before, and whether that bar `followed_rebalance`.
    `trades` are its fills on them. `account` is that account after any correction, with the rule's targets.
    `symbols` are the rows of the decision's table. `label` is what the forecasts are scored against.
    """

    id: str
    date: str
    made_at: str
    stretch: int
    changes: list[str]
    missed: list[str]
    title: str
    rebalance: bool
    next_rebalance: str | None
    corrected: bool
    notes: list[str]
    settings: dict[str, Any]
    code: dict[str, Any]
    label: dict[str, Any]
    bars_per_year: float
    booked: list[dict[str, Any]]
    trades: list[dict[str, Any]]
    left_alone: dict[str, float]
    account: dict[str, Any]
    symbols: list[dict[str, Any]]

    @property
    def stamp(self) -> pd.Timestamp:
        return pd.Timestamp(self.date)

    @property
    def state(self) -> AccountState:
        return AccountState.from_dict(self.account)

    @cached_property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self.symbols).set_index("symbol").astype(float)

    def decision(self) -> Decision:
        return Decision(
            self.title, self.stamp, self.table, self.account["equity"], self.notes, self.settings["fill"],
            self.rebalance, self.next_rebalance, self.left_alone,
        )  # fmt: skip


class Journal:
    def __init__(self, folder: FilePath) -> None:
        self.folder = Path(folder).expanduser()
        if not (self.folder / MARK).is_file():
            raise UserError(f"{self.folder} is not a journal. Give a folder that `today --journal` wrote.")
        self.id: str = _read(self.folder / MARK, "id")["id"]

    def names(self) -> list[str]:
        """The evenings' folders, oldest first."""
        return sorted(folder.name for folder in (self.folder / EVENINGS).glob("[0-9]*") if folder.is_dir())

    def read(self, name: str) -> Evening:
        known = [each.name for each in fields(Evening)]
        return Evening(**_read(self.folder / EVENINGS / name / DECISION, *known))

    def evenings(self) -> list[Evening]:
        return [self.read(name) for name in self.names()]

    def table(self, evening: Evening, name: str) -> pd.DataFrame:
        file = self.folder / EVENINGS / folder_name(evening.stamp) / name
        try:
            return pd.read_parquet(file) if file.suffix == ".parquet" else pd.read_csv(file)
        except (OSError, ValueError) as error:
            raise _damaged(file, error) from None

    def append(self, evening: Evening, files: Mapping[str, pd.DataFrame | bytes]) -> None:
        """The last step is one rename, which cannot replace a folder that has files."""
        values = {each.name: getattr(evening, each.name) for each in fields(Evening)}
        contents = {**files, DECISION: json_text({"format": FORMAT, **values}).encode()}
        (self.folder / EVENINGS).mkdir(exist_ok=True)
        with replacing(self.folder / EVENINGS / folder_name(evening.stamp)) as draft:
            for name, content in contents.items():
                _write(draft / name, content)


@contextmanager
def writing(folder: FilePath) -> Iterator[Journal]:
    """The journal, begun if need be, for this process alone. A process that is killed loses its lock."""
    folder = Path(folder).expanduser()
    lock = FileLock(folder / ".lock")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.glob("[!.]*")) and not (folder / MARK).exists():
            raise UserError(f"{folder} holds other files, and is not a journal. Give a new or empty folder.")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            note(f"Waiting for another run that is writing to {folder}.")
            lock.acquire()
    except OSError as error:
        raise UserError(f"Cannot write to {folder}: {error}") from None
    try:
        for draft in [*folder.glob(f"{EVENINGS}/.nextbar-*")]:  # of a run that was killed
            shutil.rmtree(draft, ignore_errors=True)
        if not (folder / MARK).exists():
            with replacing(folder / MARK) as draft:
                about = {"format": FORMAT, "written_by": "nextbar", "id": uuid.uuid4().hex}
                _write(draft, json_text(about).encode())
        yield Journal(folder)
    finally:
        lock.release()


def folder_name(date: pd.Timestamp) -> str:
    return date.isoformat().removesuffix("T00:00:00").replace(":", "")


def _write(file: Path, content: pd.DataFrame | bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content) if isinstance(content, bytes) else write_table(content, file)
    with file.open("rb+") as written:
        os.fsync(written)  # or a power cut could keep the name and lose the content


def _read(file: Path, *keys: str) -> dict[str, Any]:
    try:
        values = json.loads(file.read_bytes())
        if values["format"] <= FORMAT:
            return {key: values[key] for key in keys}
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise _damaged(file, error) from None
    raise UserError(f"{file} was written by a later version of nextbar. Upgrade to read it.")


def _damaged(file: Path, error: Exception) -> UserError:
    return UserError(f"{file} is no longer as nextbar wrote it ({error}). Restore it from a backup.")
