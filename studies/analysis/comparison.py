"""Which variant is best, and whether the best of this many would look as good by luck."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from ...analyzers.returns.scenarios import equal_weight_account
from ...analyzers.returns.shared_dates import bridged, priced_rows, rebased
from ...analyzers.returns.sharpe import probabilistic_sharpe
from ...analyzers.selection.chunks import chunks
from ...analyzers.selection.deflation import luck_hurdle, sharpe_ratios
from ...analyzers.selection.overfitting import Overfitting, backtest_overfitting
from ...analyzers.selection.spa import confidence_set, spa_p_value
from ...analyzers.selection.walk_forward import Selection, best_so_far, follow
from ...analyzers.significance import MIN_BARS, Undefined, require_bars
from ...core.values import Interval
from ...feeds.calendar import accrual_years
from ...feeds.schedule import due_bars
from ...strategies.ledger import Ledger
from ..sweep.all_variants import Sweep

SET_CANDIDATES = 200

type Records = list[dict[str, Any]]


class Comparison:
    """Each statistic is computed when asked for. One that does not exist is None, and is in `reasons`."""

    def __init__(self, sweep: Sweep, select_every: Interval | None = None) -> None:
        self.sweep, self.reasons = sweep, dict[str, str]()
        self.bars = sweep.returns.shape[1]
        self.bars_per_year = sweep.plan.shared.bars_per_year
        self.select_every = select_every or max(1, round(self.bars_per_year / 4))
        self.traded = np.flatnonzero(~np.isnan(sweep.figure("bars")))

    @cached_property
    def ranking(self) -> np.ndarray:
        """The variants that traded, by Sharpe ratio after costs; then those with none, and the ruined."""
        sharpe, ruined = self.sweep.figure("sharpe"), self.sweep.figure("final_equity") <= 0
        return self.traded[np.lexsort((-sharpe[self.traded], ruined[self.traded]))]

    @property
    def best(self) -> int:
        return int(self.ranking[0])

    @cached_property
    def best_ledger(self) -> Ledger:
        return self.sweep.ledger(self.best)

    @cached_property
    def twins(self) -> np.ndarray:
        """For each variant, the first one with the same returns: itself, unless a setting had no effect."""
        twins, first = np.arange(len(self.sweep.plan)), dict[bytes, int]()
        for variant in self.traded.tolist():
            twins[variant] = first.setdefault(
                hashlib.sha256(self.sweep.returns[variant].data).digest(), variant
            )
        return twins

    @cached_property
    def distinct(self) -> np.ndarray:
        return self.traded[self.twins[self.traded] == self.traded]

    @cached_property
    def distinct_ranking(self) -> np.ndarray:
        return self.ranking[self.twins[self.ranking] == self.ranking]

    @cached_property
    def benchmark(self) -> tuple[str, np.ndarray]:
        """Its name and equity. A data set's own index is too easy to beat with stocks that survived."""
        sweep, ledger = self.sweep, self.best_ledger
        if sweep.index is not None and sweep.plan.grid.base["benchmark"] is not None:
            return str(sweep.index_name), rebased(sweep.index, ledger.equity)
        return "equal weights", equal_weight_account(ledger.market, ledger.terms).equity

    @cached_property
    def active_sharpe(self) -> np.ndarray:
        """Per bar, for each variant."""
        active = self.sweep.active
        return np.concatenate(
            [sharpe_ratios(active[rows]) for rows in chunks(active, np.arange(len(active)))]
        )

    @cached_property
    def trials(self) -> np.ndarray:
        """The distinct variants that took any bets."""
        return self.distinct[~np.isnan(self.active_sharpe[self.distinct])]

    @cached_property
    def hurdle(self) -> float:
        """The active Sharpe ratio per bar that the luckiest of the trials would be expected to reach."""
        return luck_hurdle(self.active_sharpe[self.trials], max(self.bars, 2))

    @cached_property
    def deflated_sharpe(self) -> float | None:
        return self._unless_undefined("deflated_sharpe", lambda: self._deflated(self.best))

    @cached_property
    def deflated_sharpes(self) -> np.ndarray:
        found = np.full(len(self.sweep.plan), np.nan)
        for variant in self.trials.tolist():
            with suppress(Undefined):
                found[variant] = self._deflated(variant)
        return found[self.twins]

    def _deflated(self, variant: int) -> float:
        require_bars(self.bars)
        if np.isnan(self.sweep.figure("luck_p_value")[variant]):
            raise Undefined("the variant's positions hardly ever differ from the benchmark's")
        rows = int(self.sweep.figure("bars")[variant])
        return probabilistic_sharpe(self.sweep.active[variant, : rows - 1], self.hurdle)

    @cached_property
    def overfitting(self) -> Overfitting | None:
        return self._unless_undefined("pbo", lambda: backtest_overfitting(self.sweep.active, self.trials))

    @cached_property
    def benchmark_returns(self) -> np.ndarray:
        """NaN before an index's first price and after its last."""
        curve = bridged(self.benchmark[1])
        return np.divide(curve[1:], curve[:-1], out=np.ones(self.bars), where=curve[:-1] != 0) - 1

    @cached_property
    def spa_p_value(self) -> float | None:
        arguments = self.sweep.returns, self.distinct, self.benchmark_returns, priced_rows(self.benchmark[1])
        return self._unless_undefined("spa_p_value", lambda: spa_p_value(*arguments))

    @cached_property
    def candidates(self) -> np.ndarray:
        """The variants that the confidence set is drawn from."""
        sound = ~np.isnan(self.sweep.figure("sharpe")) & (self.sweep.figure("final_equity") > 0)
        return self.distinct_ranking[sound[self.distinct_ranking]][:SET_CANDIDATES]

    @cached_property
    def confidence_set(self) -> np.ndarray | None:
        """The candidates that cannot be told from the best."""
        excess = self.sweep.returns[self.candidates] - self.rates[self.candidates, None] * self.years
        return self._unless_undefined("confidence_set", lambda: self.candidates[confidence_set(excess)])

    @cached_property
    def selection(self) -> Selection | None:
        return self._unless_undefined("selection", self._select)

    def _select(self) -> Selection:
        require_bars(self.bars, 3)
        first = max(MIN_BARS, min(round(self.bars_per_year), self.bars // 3))
        rows = due_bars(self.sweep.dates, first, self.bars - 1, self.select_every)
        chosen = best_so_far(self.sweep.returns, self.distinct, self.rates, rows, self.years)
        return follow(rows, chosen, self.sweep.ledger)

    @cached_property
    def rates(self) -> np.ndarray:
        """Each variant's yearly risk-free rate."""
        grid = self.sweep.plan.grid
        yearly = [choice.values.get("risk_free", grid.base["risk_free"]) for choice in grid.tradings]
        return np.array(yearly)[grid.variants[:, 1]]

    @cached_property
    def years(self) -> np.ndarray:
        """The share of that rate which each bar earns."""
        return accrual_years(self.sweep.dates)

    def _unless_undefined[Found](self, name: str, compute: Callable[[], Found]) -> Found | None:
        try:
            return compute()
        except Undefined as reason:
            self.reasons[name] = str(reason)
            return None
