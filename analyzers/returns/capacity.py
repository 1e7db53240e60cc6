"""How big a run's orders were for the market, and what a larger account would have kept."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...strategies.accounting import RESUMED, SETTLED
from ...strategies.risk.liquidity import has_volume, liquidity
from ..significance import NOISE, Undefined
from .scenarios import Scenarios

USUAL_IMPACT = 1.0  # Y, for a run that set none
BIG_ORDER = 0.1  # of the mean volume
SIZES = (1e5, 1e6, 1e7, 1e8, 1e9, 1e10)


@dataclass(frozen=True)
class Capacity:
    """`order_sizes` are shares of the mean volume, and `big_share` is the value traded in big orders.

    `growth` and `benchmark_growth` are without impact. `drag` is as in `growth_at`.
    """

    cash: float
    impact: float
    order_sizes: dict[str, float]
    big_share: float
    growth: float
    benchmark_growth: float
    drag: float

    def growth_at(self, cash: Any) -> Any:
        """What 1 becomes in an account that starts with `cash` and pays impact.

        A bar's orders cost k * sqrt(equity) of the equity. That adds k / 2 to 1 / sqrt(equity), so the
        whole run has a closed form, and no size needs a rerun.
        """
        return self.growth / (1 + self.drag * np.sqrt(cash)) ** 2

    @property
    def edge_gone_at(self) -> float | None:
        """The starting cash that ends level with the matched benchmark; None if no size is ahead of it."""
        if not (self.growth > self.benchmark_growth * (1 + NOISE) > 0 and self.drag):
            return None
        return (((self.growth / self.benchmark_growth) ** 0.5 - 1) / self.drag) ** 2

    def summary(self) -> dict[str, Any]:
        sizes = sorted({*SIZES, self.cash})
        return {
            "impact": self.impact,
            "order_share_of_volume": self.order_sizes,
            "big_order_share": self.big_share,
            "by_size": [{"cash": cash, "total_return": float(self.growth_at(cash)) - 1} for cash in sizes],
            "benchmark_return": self.benchmark_growth - 1,
            "edge_gone_at": self.edge_gone_at,
        }


def money(amount: float) -> str:
    """An account's size in three digits, as in "250m"."""
    amount = float(f"{amount:.3g}")
    scale, unit = next(each for each in ((1e9, "bn"), (1e6, "m"), (1e3, "k"), (0, "")) if amount >= each[0])
    return f"{amount / (scale or 1):,g}{unit}"


def capacity(reruns: Scenarios) -> Capacity:
    """From the run's own orders, as shares of equity."""
    ledger, market = reruns.ledger, reruns.ledger.market
    if not has_volume(market.bars):
        raise Undefined("the data has no volume")
    fills = ledger.fills
    orders = np.flatnonzero(
        (fills["shares"] != 0) & (fills["status"] != SETTLED) & (fills["status"] != RESUMED)
    )
    decided = ledger.booking_rows()[orders] - 1
    values = np.abs(fills["shares"][orders] * fills["price"][orders])
    volatility, volume = liquidity(market.all_bars, market.first + decided, fills["column"][orders])
    sizes = values / volume
    if not (known := ~np.isnan(sizes)).any():
        raise Undefined("nothing that has volume was traded")
    impact, free = ledger.terms.impact or USUAL_IMPACT, reruns.without_impact
    growth, equity = free.ledger.equity / ledger.terms.cash, ledger.equity[decided]
    costs = impact * volatility * values / equity * np.sqrt(sizes * growth[decided] / equity)
    quantiles = np.quantile(sizes[known], [0.5, 0.95, 1]).tolist()
    return Capacity(
        ledger.terms.cash,
        impact,
        dict(zip(("median", "p95", "largest"), quantiles)),
        float(values[sizes > BIG_ORDER].sum() / values.sum()),
        float(growth[-1]),
        free.benchmark_growth,
        float(np.nansum(costs)) / 2,
    )
