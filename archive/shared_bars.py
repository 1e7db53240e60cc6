"""The tries of several runs and studies on the dates that they share, judged as a study's variants are."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
import pandas as pd

from ..analyzers.returns.luck import uneven_luck_p_values
from ..analyzers.returns.performance import Figures, headline
from ..analyzers.returns.shared_dates import thinned_rate
from ..analyzers.returns.track import Track
from ..analyzers.selection.trials import Trials
from ..analyzers.significance import MIN_BARS
from ..core.errors import UserError
from ..feeds.calendar import accrual_years, stamp_text
from ..signals.walk.forecast_table import rows_seen, too_late
from .entries import Entry


class SharedBars:
    """`table` has a row for each try: its `entry`, its `label` and its figures. So have the `trials`."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self.entries, self.dates = entries, _shared_dates(entries)
        # Dates that any model may have read in pretraining are left out, if that leaves enough to test.
        self.trained_until = max(
            filter(None, (e.summary.get("trained_until") for e in entries)), default=None
        )
        seen = rows_seen(self.dates, self.trained_until)
        if seen < len(self.dates) - MIN_BARS:
            self.dates, seen = self.dates[seen:], 0
        longest = max(entries, key=lambda entry: entry.dates[-1])
        rows = longest.dates.searchsorted(self.dates)
        self.bars_per_year = thinned_rate(longest.summary["bars_per_year"], rows)
        self.tracks, labels = list[Track](), []
        for number, entry in enumerate(entries):
            rows = entry.dates.searchsorted(self.dates)
            for label, track in entry.tracks:
                self.tracks.append(track.between(np.unique(np.minimum(rows, len(track.returns)))))
                labels.append({"entry": number, "label": label, "ruined": track.returns.min(initial=0) <= -1})
        series = np.zeros((3, len(labels), len(self.dates) - 1))
        for at, track in enumerate(self.tracks):
            series[:, at, : len(track.returns)] = track.returns, track.active, track.excess
        figures = pd.DataFrame(
            [self.figures(track.returns, track.cash) for track in self.tracks], dtype=float
        )
        self.table = table = pd.DataFrame(labels).join(figures)
        table["final_equity"] = 1.0 - table.pop("ruined")
        table["bars"] = [len(track.returns) + 1 for track in self.tracks]
        table["luck_p_value"] = uneven_luck_p_values(series[1], table["bars"].to_numpy(float))
        self.trials = Trials(
            series[0], series[1], series[2], lambda name: table[name].to_numpy(float), self._unseen()
        )
        if seen:
            self.trials.untestable, table["luck_p_value"] = too_late(self.trained_until), np.nan
        table["active_sharpe"] = self.trials.active_sharpe * self.bars_per_year**0.5

    def figures(self, returns: np.ndarray, cash: np.ndarray) -> Figures:
        dates = self.dates[: len(returns) + 1]
        rate = cash.sum() / accrual_years(dates).sum() if len(returns) else 0.0
        return headline(growth(returns), dates, self.bars_per_year, rate)

    def _unseen(self) -> np.ndarray:
        seen = set[float]().union(*(entry.totals for entry in self.entries))
        ratios = {total: ratio for entry in self.entries for total, ratio in entry.unseen.items()}
        return (
            np.array([ratio for total, ratio in ratios.items() if total not in seen])
            / self.bars_per_year**0.5
        )


def growth(returns: np.ndarray) -> np.ndarray:
    return np.cumprod(np.r_[1.0, 1 + returns])


def _shared_dates(entries: Sequence[Entry]) -> pd.DatetimeIndex:
    """A ruined run has every date after its ruin, or its bad luck would cut the others short."""
    if len({entry.dates.tz is None for entry in entries}) > 1:
        raise UserError(
            "Some of these have times with a time zone and some without, so they cannot be lined up."
        )
    dates = reduce(pd.DatetimeIndex.union, (entry.dates for entry in entries))
    for entry in entries:
        dates = dates[dates.isin(entry.dates) | (entry.ruined & (dates > entry.dates[-1]))]
    if len(dates) < 2:
        early, late = min(entries, key=lambda e: e.dates[-1]), max(entries, key=lambda e: e.dates[0])
        periods = (
            f"{e.name} runs from {stamp_text(e.dates[0])} to {stamp_text(e.dates[-1])}" for e in (early, late)
        )
        raise UserError(f"There are no shared dates to compare on: {', and '.join(periods)}.")
    return dates
