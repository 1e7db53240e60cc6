"""Which variant is best, and whether the best of this many would look as good by luck."""

from functools import cached_property
from typing import Any

import numpy as np

from ...analyzers.returns.scenarios import equal_weight_account
from ...analyzers.returns.shared_dates import bridged, rebased
from ...analyzers.selection.spa import confidence_set
from ...analyzers.selection.trials import Trials
from ...analyzers.selection.walk_forward import Selection, best_so_far, follow
from ...analyzers.significance import MIN_BARS, require_bars
from ...core.values import Interval
from ...feeds.calendar import accrual_years
from ...feeds.schedule import due_bars
from ...signals.walk.forecast_table import rows_seen, too_late
from ...strategies.ledger import Ledger
from ..sweep.all_variants import Sweep

SET_CANDIDATES = 200

type Records = list[dict[str, Any]]


class Comparison(Trials):
    """A study's trials, with what needs their accounts."""

    def __init__(self, sweep: Sweep, select_every: Interval | None = None) -> None:
        super().__init__(sweep.returns, sweep.active, sweep.excess, sweep.figure)
        self.sweep, self.bars_per_year = sweep, sweep.plan.shared.bars_per_year
        if rows_seen(sweep.dates, until := sweep.plan.trained_until):
            self.untestable = too_late(until)
        self.select_every = select_every or max(1, round(self.bars_per_year / 4))

    @cached_property
    def best_ledger(self) -> Ledger:
        return self.sweep.ledger(self.best)

    @cached_property
    def benchmark(self) -> tuple[str, np.ndarray]:
        """Its name and equity. A data set's own index is too easy to beat with stocks that survived."""
        sweep, ledger = self.sweep, self.best_ledger
        if sweep.index is not None and sweep.plan.grid.base["benchmark"] is not None:
            return str(sweep.index_name), rebased(sweep.index, ledger.equity)
        return "equal weights", equal_weight_account(ledger.market, ledger.terms).equity

    @cached_property
    def benchmark_returns(self) -> np.ndarray:
        """NaN before an index's first price and after its last."""
        curve = bridged(self.benchmark[1])
        return np.divide(curve[1:], curve[:-1], out=np.ones(self.bars), where=curve[:-1] != 0) - 1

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
