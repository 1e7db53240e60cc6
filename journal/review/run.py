"""Reviewing a journal."""

import os
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, TypedDict, Unpack

import pandas as pd

from ...backtests.config import OBJECT, plain_source
from ...backtests.output.folder import check_folder
from ...backtests.prepare import prepare
from ...backtests.provenance import input_paths
from ...backtests.settings import (
    READER_SETTINGS,
    RuleSpec,
    Settings,
    SignalSpec,
    flag,
    pick,
    settings_from,
)
from ...core.errors import PluginError, UserError, unknown
from ...feeds.bars import Bars
from ...feeds.dataset import Dataset
from ...feeds.load import load_data
from ...feeds.sources.kinds import DataSource, FilePath, TableSource
from ...feeds.sources.yahoo import allowing_delistings
from ...signals.catalog import SIGNALS
from ...signals.inputs.labels import Label
from ..paper import rank_ics
from ..records import BACKTEST, Evening, Journal
from ..stretches import SOURCES
from .fills import priced_fills, read_fills
from .replay import replay
from .result import FILE_STEMS, Review, Stretch


class Overrides(TypedDict, total=False):
    """What has moved since the journal's last evening, or was given to it as a Python object."""

    data: DataSource | None
    signal: SignalSpec | None
    rule: RuleSpec | None
    set: Mapping[str, Any] | None
    forecasts: TableSource | None
    membership: TableSource | None
    features: TableSource | None
    groups: TableSource | None
    benchmark: DataSource | None
    jobs: int | None


def review(
    journal: FilePath,
    *,
    fills: TableSource | None = None,
    date_format: str | None = None,
    out: FilePath | None = None,
    **given: Unpack[Overrides],
) -> Review:
    """Holds the folder that `today(journal=)` wrote against its backtest. Files are written only to `out`.

    `fills` are real executions, as `date,symbol,shares,price,commission`, with dates in `date_format`.
    """
    for name in given.keys() - Overrides.__annotations__:
        raise unknown("setting of a review", name, Overrides.__annotations__)
    book, notes = Journal(journal), list[str]()
    if not (evenings := book.evenings()):
        raise UserError(f"The journal {book.folder} has no decision yet.")
    sources = {
        name: plain_source(name, value)
        for name, value in {**given, "fills": fills}.items()
        if value is not None
    }
    inputs = input_paths(evenings[-1].settings) + input_paths(sources)
    if out is not None:
        check_folder(out, FILE_STEMS, inputs)
    priced = None
    if fills is not None:
        symbols = sorted({row["symbol"] for each in evenings for row in each.symbols})
        timed = any(each.stamp != each.stamp.normalize() for each in evenings)
        priced = priced_fills(book, evenings, read_fills(fills, symbols, date_format, timed, notes))
    typed = {name: value for name, value in given.items() if value is not None}
    with allowing_delistings():
        stretches = list(_stretches(book, evenings, typed))
    result = Review(stretches, priced, notes, inputs)
    if out is not None:
        result.save(out)
    return result


def _stretches(journal: Journal, evenings: list[Evening], given: dict[str, Any]) -> Iterator[Stretch]:
    """One that can no longer be run keeps its record. Each has the bars up to the next one's first."""
    groups = [list(group) for _, group in groupby(evenings, lambda each: each.stretch)]
    datasets: dict[str, Dataset] = {}
    for group, later in zip(groups, [*groups[1:], []]):
        bars, again, unchecked = None, None, None
        try:
            values = _values(group[-1], evenings[-1], given)
            reading = {name: values.get(name) for name in ("data", *READER_SETTINGS)}
            if (key := repr(reading)) not in datasets:
                datasets[key] = load_data(values["data"], **pick(_settings(reading), *READER_SETTINGS))
            bars = datasets[key].bars
            SIGNALS.elsewhere[:] = map(Path, group[-1].code["files"])
            end = (later[:1] or group)[-1].stamp.isoformat()
            again = replay(journal, group, prepare(_settings(values | {"end": end}), datasets[key]))
        except (UserError, PluginError) as error:
            if bars is None and "data" in given:
                raise
            unchecked = str(error)
        booked = [
            bar | {"followed_rebalance": bar["followed_rebalance"] and not after_missed}
            for each in (*group[1:], *later[:1])
            for after_missed, bar in enumerate(each.booked)
        ]
        live = pd.DataFrame(booked, columns=["date", "equity", "return", "turnover", "followed_rebalance"])
        ics = None if bars is None else _live_ics(group, bars)
        yield Stretch(group, journal.table(group[0], BACKTEST), live, ics, again, unchecked)


def _values(evening: Evening, latest: Evening, given: Mapping[str, Any]) -> dict[str, Any]:
    """The stretch's settings, on the latest files. A plugin that is given stands for the latest stretch's."""
    values, newest = dict(evening.settings), latest.settings
    for name in values.keys() & newest.keys() & {*SOURCES}:
        if all(each[name] == OBJECT or os.path.isabs(each[name]) for each in (values, newest)):
            values[name] = newest[name]
    for name, value in given.items():
        if name == "set":
            values["set"] = values["set"] | {key: each for key, each in value.items() if key in values["set"]}
        elif name == "jobs" or values.get(name) in (OBJECT, newest.get(name)):
            values[name] = value
    return values


def _settings(values: Mapping[str, Any]) -> Settings:
    for name, value in values.items():
        if isinstance(value, str | dict | list) and OBJECT in str(value):
            raise UserError(f"The journal got its `{name}` as a Python object. Give {flag(name)} again.")
    return settings_from(values)


def _live_ics(evenings: Sequence[Evening], bars: Bars) -> pd.Series:
    """Of the recorded forecasts, by the date of each."""
    bars = bars[int(bars.dates.searchsorted(evenings[0].stamp)) :]
    recorded = pd.DataFrame({each.stamp: each.table["forecast"] for each in evenings}).T
    forecasts = recorded.reindex(index=bars.dates, columns=bars.symbols).to_numpy(float)
    realized = Label(**evenings[0].label).values(bars) if len(bars) else forecasts
    return pd.Series(rank_ics(forecasts, realized), bars.dates).dropna()
