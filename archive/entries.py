"""A run or a study as one entry of a comparison: the tries that it holds."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ..analyzers.returns.track import SERIES, Track
from ..backtests.config import typed
from ..backtests.output.tries import SAME_DIGITS
from ..backtests.result import Result
from ..studies.analysis.summary import variant_label
from ..studies.result import StudyResult
from .load import SavedRun, SavedStudy

type Finished = Result | StudyResult | SavedRun | SavedStudy


@dataclass
class Entry:
    """`tracks` start at the first of `dates`, and end early only in ruin. A study's have labels.

    `totals` are the tracks' total returns. `unseen` maps that of each further variant to its yearly active
    Sharpe ratio. `warning` is the verdict's sentence on look-ahead.
    """

    name: str
    summary: dict[str, Any]
    config: dict[str, Any]
    dates: pd.DatetimeIndex
    tracks: list[tuple[str, Track]]
    warning: str | None
    cautions: list[str]
    totals: set[float]
    unseen: dict[float, float] = field(default_factory=dict)

    @property
    def ruined(self) -> bool:
        return self.summary.get("ruined_on") is not None

    @property
    def settings(self) -> dict[str, str]:
        plain = {name: value for name, value in self.config.items() if name not in ("recorded", "set")}
        return {name: typed(value) for name, value in (plain | self.config.get("set", {})).items()}


def entry(name: str, finished: Finished) -> Entry:
    summary, config = finished.summary, finished.config
    if isinstance(finished, Result | SavedRun):
        table, (first, _, *cautions) = finished.track, summary["verdict"]
        warning, totals = summary["implausible"] and first, {round(summary["total_return"] or 0, SAME_DIGITS)}
        return Entry(name, summary, config, table.index, [("", _track(table))], warning, cautions, totals)
    tracks, results = finished.tracks, finished.results.dropna(subset="total_return")
    tables = (
        {finished.best: finished.best_run.track} if tracks is None else dict(iter(tracks.groupby("variant")))
    )
    varied = finished.settings[summary["varied"]]
    labelled = [
        (variant_label(varied.loc[variant].dropna()), _track(table)) for variant, table in tables.items()
    ]
    ratios = {round(row.total_return, SAME_DIGITS): row.active_sharpe for row in results.itertuples()}
    totals = {round(total, SAME_DIGITS) for total in results["total_return"][list(tables)].tolist()}
    unseen = {total: ratio for total, ratio in ratios.items() if total not in totals and not np.isnan(ratio)}
    dates, cautions = finished.equity.index, summary.get("cautions", [])
    return Entry(name, summary, config, dates, labelled, summary["implausible"], cautions, totals, unseen)


def _track(table: pd.DataFrame) -> Track:
    values = table[list(SERIES)].to_numpy()
    return Track(*np.ascontiguousarray(values[~np.isnan(values[:, 0])].T))
