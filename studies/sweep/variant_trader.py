"""Trading one model's forecasts in many ways, without Cerebro. It runs here or on any worker."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from ...analyzers.forecasts.accuracy import hit_rate
from ...analyzers.returns.luck import uneven_luck_p_values
from ...analyzers.returns.performance import activity, performance
from ...analyzers.returns.scenarios import equal_weight_account
from ...analyzers.returns.track import SERIES, Track
from ...backtests.prepare import PreparedRun
from ...backtests.settings import COSTS, FLAGS
from ...core.plugins.user_state import UserCode, leaving_no_state
from ...signals.walk.forecast_table import ForecastTable
from ...strategies.ledger import Ledger, run_ledger
from ...strategies.market import Market
from ...strategies.rules import Ranking
from ..grid.plan import FAILURES, Trading
from ..grid.variants import identity

FIGURES = (
    "final_equity", "total_return", "cagr", "sharpe", "max_drawdown", "bars", "bars_per_year", "hit_rate",
    "luck_p_value", "volatility", "sortino", "calmar", "alpha", "beta", "turnover", "exposure",
    "net_exposure", "costs_paid",
)  # fmt: skip


class VariantTrader:
    """Trades a model's forecasts. Its variants share the sorting and the prices."""

    def __init__(self, model: PreparedRun, forecasts: ForecastTable) -> None:
        # Joblib's read-only memory maps would make Numba compile everything again.
        self.model, self.forecasts = model, replace(forecasts, value=np.array(forecasts.value))
        self._ranking = Ranking(self.forecasts.value)
        self._markets: dict[str, Market] = {}
        self._last: tuple[object, np.ndarray] | None = None

    def trade(self, trading: Trading, hidden: int | None = None) -> Ledger:
        """`hidden` is the column of a symbol whose forecasts the rule does not get."""
        prepared = trading.applied(self.model)
        if prepared.fill not in self._markets:
            self._markets[prepared.fill] = prepared.market()
        market = self._markets[prepared.fill]
        asked = {name: value for name, value in trading.values.items() if FLAGS[name].group != COSTS}
        decisions = identity((type(trading.rule), trading.rule.parameters(), asked, hidden))
        if self._last is not None and self._last[0] == decisions:  # only the costs differ
            return run_ledger(market, prepared.terms(), self._last[1])
        ranking = self._ranking if hidden is None else self._ranking.without(hidden)
        forecasts = replace(self.forecasts, value=ranking.values)
        with leaving_no_state(prepared.rule):
            trader = prepared.trader()
            ledger = trader.trade(forecasts, market, prepared.terms(), ranking)
        blind = trader.decides_by_table and not trader.first_zeros and not UserCode.of(trading.rule)
        self._last = (decisions, ledger.targets) if blind else None
        return ledger


@dataclass
class Batch:
    """A row for each variant: its `FIGURES`, the series that `Trials` takes, and its `Track`, if kept."""

    figures: np.ndarray
    returns: np.ndarray
    active: np.ndarray
    excess: np.ndarray
    tracks: np.ndarray
    errors: dict[int, Exception]


def trade_batch(
    model: PreparedRun,
    forecasts: ForecastTable,
    tradings: Sequence[Trading],
    index: np.ndarray | None,
    keep_tracks: bool,
) -> Batch:
    trader, bars = VariantTrader(model, forecasts), len(forecasts.value)
    count, per_year = len(tradings), model.bars_per_year
    returns, active, excess = np.zeros((3, count, bars - 1))
    tracks = np.full((count, len(SERIES), bars - 1 if keep_tracks else 0), np.nan)
    batch = Batch(np.full((count, len(FIGURES)), np.nan), returns, active, excess, tracks, {})
    benchmark, previous, targets = lru_cache(64)(equal_weight_account), None, np.empty(0)

    @lru_cache(64)
    def hits(rows: int) -> float | None:
        period = model.bars[model.schedule.first :][:rows]
        return hit_rate(forecasts.value[:rows], forecasts.label.values(period))

    for place, trading in enumerate(tradings):
        try:
            ledger = trader.trade(trading)
        except FAILURES as error:
            batch.errors[place] = error
            continue
        market, terms, rows = ledger.market, ledger.terms, ledger.row + 1
        against = benchmark(market, terms).equity if index is None else index
        figures = performance(ledger.equity, market.dates, per_year, terms.risk_free, against)
        figures |= activity(ledger)
        figures |= {"bars": rows, "bars_per_year": per_year, "hit_rate": hits(rows)}
        batch.figures[place] = [figures.get(name) for name in FIGURES]
        batch.returns[place] = ledger.returns
        # Variants that differ only in their costs come in a row, and share their account without costs.
        if (decisions := (market, terms.for_skill(), rows)) != previous or not _same(ledger.targets, targets):
            previous, targets, free = (
                decisions,
                ledger.targets,
                run_ledger(market, decisions[1], ledger.targets),
            )
            track = Track.of(ledger, free, benchmark(market, terms), benchmark(market, free.terms))
        else:
            track = track.at_other_costs(ledger, benchmark(market, terms))
        active[place, : rows - 1], excess[place, : rows - 1] = track.active, track.excess
        if keep_tracks:
            tracks[place, :, : rows - 1] = [getattr(track, name) for name in SERIES]
    lasted, luck = FIGURES.index("bars"), FIGURES.index("luck_p_value")
    if not forecasts.seen:  # in pretraining
        seed = model.settings["seed"]
        batch.figures[:, luck] = uneven_luck_p_values(active, batch.figures[:, lasted], seed)
    return batch


def _same(one: np.ndarray, other: np.ndarray) -> bool:
    """Bit for bit, so that NaN equals NaN."""
    return one is other or np.array_equal(one.view(np.int64), other.view(np.int64))
