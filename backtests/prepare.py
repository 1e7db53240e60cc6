"""From settings to the parts of a run."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..core.errors import UserError
from ..core.formats import counted, listing
from ..core.workers import Workers
from ..feeds.bars import Bars
from ..feeds.benchmark import benchmark_prices
from ..feeds.calendar import bars_per_year
from ..feeds.dataset import Dataset
from ..feeds.load import load_data
from ..feeds.schedule import Schedule, due_bars, period, plan, seasoned, tradable
from ..signals.base import Signal
from ..signals.walk.fingerprint import own_code
from ..signals.walk.forecast_table import ForecastTable
from ..signals.walk.store import Store
from ..strategies.market import AccountTerms, Market, default_fill, without_opens
from ..strategies.risk.sizing import Sizing
from ..strategies.rules import Rule
from ..strategies.trader import Trader
from .benchmark_field import with_benchmark
from .plugins import create_plugins
from .settings import FLAGS, READER_SETTINGS, Settings, pick
lazy from ..core.cluster import Cluster
lazy from ..feeds.side_inputs.factors import Factors, read_factors
lazy from ..feeds.side_inputs.given_forecasts import read_forecasts
lazy from ..strategies.risk.model import RiskModel

TERMS = tuple(field.name for field in dataclasses.fields(AccountTerms) if field.name in FLAGS)
PERIODS_A_YEAR = {"weekly": 52, "monthly": 12, "quarterly": 4, "yearly": 1, "never": 1}
DENSE_SHARE = 0.8  # of the bars: such forecasts are meant for every bar, and a rebalance takes its pick


@dataclass
class PreparedRun:
    """`settings` are as they were asked for, and `bars` are seeded and end on the last out-of-sample bar.

    It has a `signal`, or the `given` forecasts. `capacity` is the most symbols that can be forecast at once.
    A study's variants of one model have the same `shared`, and so work out their risk and benchmark once.
    """

    settings: Settings
    dataset: Dataset
    bars: Bars
    schedule: Schedule
    signal: Signal | None
    given: ForecastTable | None
    rule: Rule
    capacity: int
    bars_per_year: float
    default_fill: str
    without_opens: list[str]
    notes: list[str]
    shared: dict[str, Any] = dataclasses.field(default_factory=dict)

    @property
    def fill(self) -> str:
        if self.settings["fill"] is None and self.without_opens:
            raise UserError(
                f"The data starts with opens, then has only closes for {listing(self.without_opens, 5)}. "
                "Pass --fill next-close to trade all symbols, or --fill next-open to skip those orders."
            )
        return self.settings["fill"] or self.default_fill

    @property
    def period(self) -> dict[str, str]:
        start = self.bars.date_text(self.schedule.first)
        return {"start": start, "end": _inclusive_end(self.dataset.bars, self.schedule.last)}

    def resolved(self) -> dict[str, Any]:
        """The settings with the choices that the signal and the data made."""
        refit = self.signal and (self.settings["refit"] or self.signal.refit)
        made = {"data": _data(self.settings, self.signal), "train": self.schedule.train, "refit": refit}
        return {
            **self.settings,
            **made,
            **self.period,
            "fill": self.fill,
            "bars_per_year": self.bars_per_year,
        }

    @property
    def scored_only(self) -> bool:
        """Nobody can read an open and also trade at it, unless the user asks for that."""
        return self.signal is not None and self.signal.next_open and self.settings["fill"] != "same-open"

    @cached_property
    def data_hash(self) -> str:
        return self.bars.digest()

    @cached_property
    def store(self) -> Store:
        """Call its `finish` once the results are safe."""
        return Store(cache=not self.settings["no_cache"], resume=self.settings["resume"])

    def workers(self) -> Workers:
        address = self.settings["cluster"]
        return Workers(self.settings["jobs"], Cluster(address, own_code) if address else None)

    def market(self) -> Market:
        return Market(self.bars, self.schedule.first, self.schedule.last, self.fill)

    def terms(self) -> AccountTerms:
        given = pick(self.settings, *TERMS)
        if given["min_trade"] is None:
            given["min_trade"] = self.rule.smallest_trade
        return AccountTerms(**{name: value for name, value in given.items() if value is not None})

    def risk_model(self) -> RiskModel:
        if "risk" not in self.shared:
            self.shared["risk"] = RiskModel(self.bars, self.schedule.first)
        return self.shared["risk"]

    def benchmark_level(self) -> np.ndarray:
        """What a rule sees of the benchmark: the same as a signal that reads it."""
        if "benchmark" not in self.shared:
            self.shared["benchmark"] = with_benchmark(self.dataset, self.settings)["benchmark"][:, 0]
        return self.shared["benchmark"]

    def trader(self) -> Trader:
        settings, schedule = self.settings, self.schedule
        if self.rule.symbols_needed() > self.capacity:
            raise UserError(
                f"The rule needs {self.rule.symbols_needed()} symbols, and at most "
                f"{self.capacity} can be traded on any bar of this period. Lower --k or add symbols."
            )
        self.rule.check_data(self.bars[schedule.first :], self.capacity)
        rebalances = np.zeros(schedule.last + 1 - schedule.first, dtype=bool)
        due = due_bars(self.bars.dates, schedule.first, schedule.last, settings["rebalance"])
        rebalances[due - schedule.first] = not self.scored_only
        if self.given is not None:
            dated = ~np.isnan(self.given.value).all(axis=1)
            self._check_schedule(rebalances, dated)
            rebalances &= dated
        inverse_vol = settings["sizing"] == "inverse-vol"
        sizing = Sizing(inverse_vol, settings["target_vol"], settings["max_leverage"], self._sizing_year())
        every, year = settings["rebalance"], sizing.bars_per_year
        spacing = every if isinstance(every, int) else max(round(year / PERIODS_A_YEAR[every]), 1)
        return Trader(
            self.rule, self.bars, schedule, rebalances, sizing, self._first_zeros(), self.risk_model,
            self.benchmark_level, spacing,
        )  # fmt: skip

    def _first_zeros(self) -> dict[int, list[int]]:
        found: dict[int, list[int]] = {}
        if self.settings["delisting_haircut"] is None:
            for symbol, date in self.dataset.ended.items():
                row = int(self.bars.dates.searchsorted(date)) - self.schedule.first
                found.setdefault(row, []).append(self.bars.symbols.index(symbol))
        return found

    def _check_schedule(self, due: np.ndarray, dated: np.ndarray) -> None:
        """Forecasts that come now and then are a schedule of their own, which `--rebalance` must meet."""
        if not (dated & ~due).any():
            return
        rows, bars = np.flatnonzero(dated), self.bars[self.schedule.first :]
        flag = f"--rebalance {self.settings['rebalance']}"
        later = rows[0] + 1 + np.flatnonzero(due[rows[0] + 1 :])
        missed = later[~dated[later]]
        if dated[later].any() or not len(later):
            missed = missed[missed < rows[-1]]  # after that they have simply ended
        dense = len(rows) > max(DENSE_SHARE * (rows[-1] + 1 - rows[0]), 1)
        unused = np.flatnonzero(dated & ~due)
        between = (
            f"{len(unused):,} of the forecasts' {len(rows):,} dates fall between the bars of {flag} "
            f"(first {bars.date_text(unused[0])}) and are never traded"
        )
        empty = (
            f"{counted(len(missed), 'rebalance')} (first {bars.date_text(missed[0])})" if len(missed) else ""
        )
        if len(unused) == len(rows) or (empty and not dense):
            raise UserError(
                f"{between}{empty and f', while there is no forecast for {empty}'}. Leave out --rebalance to "
                "trade each forecast on its own date, or date them on that schedule."
            )
        note = f"There is no forecast for {empty}, so nothing is traded then." if empty else f"{between}."
        if (empty or not dense) and note not in self.notes:
            self.notes.append(note)

    def _sizing_year(self) -> float:
        """Bars per year for decisions. A count over all the data would move with each new bar."""
        stated, dates = self.bars_per_year, self.bars.dates
        unused = self.settings["target_vol"] is None and not self.rule.sees_account()
        if unused or stated != bars_per_year(dates):
            return stated
        first_year = dates.searchsorted(dates[0] + np.timedelta64(370, "D"))
        return bars_per_year(dates[: max(self.schedule.first + 1, first_year)])

    def factors(self) -> Factors | None:
        if self.settings["factors"] is None:
            return None
        stamps = self.bars.stamps[self.schedule.first :]
        return read_factors(
            self.settings["factors"], stamps, self.settings["date_format"], self.dataset.zoned
        )

    def index(self) -> tuple[str | None, np.ndarray | None]:
        """The benchmark's name and its level on each out-of-sample bar; NaN where it has no price."""
        asked = self.settings["benchmark"]
        source = self.dataset.benchmark if asked is None else asked
        if source is None or (isinstance(source, str) and source.lower() == "none"):
            return None, None
        name, level = benchmark_prices(
            source,
            self.bars,
            zoned=self.dataset.zoned,
            **pick(self.settings, "columns", "date_format", "refresh"),
        )
        level = level[self.schedule.first :]
        shared = int(np.count_nonzero(~np.isnan(level)))
        if shared >= min(2, len(level)):
            return name, level
        gap = f"The benchmark {name} has {counted(shared, 'price')} in this period"
        if asked is not None:
            raise UserError(f"{gap}. Choose --start and --end within its dates, or another benchmark.")
        self.notes.append(f"{gap}, so it is left out.")
        return None, None


def prepare(settings: Settings, dataset: Dataset | None = None) -> PreparedRun:
    """Loads and checks all that a run needs. Runs on the same data can share a `dataset`."""
    signal, rule, notes = create_plugins(settings)
    dataset = dataset or load_data(_data(settings, signal), **pick(settings, *READER_SETTINGS))
    bars, given = dataset.bars, None
    if signal is not None and signal.reads_benchmark:
        bars = with_benchmark(dataset, settings)
    if signal is None:
        schedule, given = _given_forecasts(settings, dataset, notes)
    else:
        schedule = plan(
            bars,
            settings["train"] or signal.train,
            settings["refit"] or signal.refit,
            expanding=settings["window"] == "expanding",
            min_history=signal.min_history,
            look_back=signal.bars_before_window(),
            **pick(settings, "start", "end"),
        )
    bars = bars[: schedule.last + 1].seeded(settings["seed"])
    capacity = int(
        (tradable(bars) & seasoned(bars, schedule.min_history))[schedule.first :].sum(axis=1).max()
    )
    if capacity == 0:
        raise UserError(
            f"No symbol is in the universe with {schedule.min_history} bars of history in this period. "
            "Lower --train, or check the dates and the membership."
        )
    year = settings["bars_per_year"] or bars_per_year(bars.dates)
    fill = default_fill(bars, schedule.first)
    shut_out = without_opens(bars[schedule.first :]) if fill == "next-open" else []
    return PreparedRun(
        settings, dataset, bars, schedule, signal, given, rule, capacity, year, fill, shut_out, notes
    )


def _data(settings: Settings, signal: Signal | None) -> Any:
    return (signal or Signal).default_data if settings["data"] is None else settings["data"]


def _inclusive_end(bars: Bars, last: int) -> str:
    """A plain date would take in the whole day, which is too much for a bar at midnight in intraday data."""
    following = bars.dates[last : last + 2].normalize()
    return str(bars.dates[last]) if following.has_duplicates else bars.date_text(last)


def _given_forecasts(
    settings: Settings, dataset: Dataset, notes: list[str]
) -> tuple[Schedule, ForecastTable]:
    bars, narrowed = dataset.bars, settings["symbols"] is not None
    columns = read_forecasts(
        settings["forecasts"],
        bars,
        date_format=settings["date_format"],
        known_symbols_only=narrowed,
        zoned=dataset.zoned,
        evenings=dataset.evenings,
        notes=notes,
    )
    offered = ~np.isnan(columns["value"])
    usable = offered & tradable(bars)
    first, last = period(bars, **pick(settings, "start", "end"))
    dated = first + np.flatnonzero(usable[first : last + 1].any(axis=1))
    if not len(dated):
        raise UserError(
            f"No forecast falls on a price from {bars.date_text(first)} to {bars.date_text(last)}."
        )
    first = int(dated[0]) if settings["start"] is None else first
    rows = slice(first, last + 1)
    if dropped := int((offered & ~usable)[rows].sum()):
        notes.append(f"{dropped:,} forecasts are left out: the symbol had no price or was not a member then.")
    if last - dated[-1] > max(np.diff(dated).max(initial=1), settings["horizon"] or 1):
        notes.append(f"The forecasts end on {bars.date_text(dated[-1])}; the holdings then stay as they are.")
    arrays: dict[str, Any] = {
        name: np.where(usable, values, np.nan)[rows] for name, values in columns.items()
    }
    schedule = Schedule(
        first,
        last,
        settings["train"] or Signal.train,
        settings["window"] == "expanding",
        0,
        np.array([first]),
    )
    return schedule, ForecastTable(**arrays, kind=settings["forecast_kind"], horizon=settings["horizon"] or 1)
