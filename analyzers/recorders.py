"""The Backtrader analyzers of every run. Each builds its table only when asked."""

from typing import Any

import numpy as np
import pandas as pd
lazy import backtrader as bt

from ..core.imports import import_deferring
from ..strategies.accounting import NO_PRICE, STATUSES
from ..strategies.market import Market

# A run meets Backtrader here first. Only its online feeds need urllib, which is slow to load.
import_deferring("backtrader", unused=("urllib.request",))


class EquityAnalyzer(bt.Analyzer):
    """The account at each close."""

    def start(self) -> None:
        self._values: list[float] = []
        self._getvalue = self.strategy.broker.getvalue

    def next(self) -> None:
        self._values.append(self._getvalue())

    def get_analysis(self) -> pd.DataFrame:
        ledger, rows = self.strategy.ledger, len(self._values)
        columns = {
            "equity": self._values,
            "cash": ledger["cash"],
            "gross_exposure": ledger.share_of_equity("gross"),
            "net_exposure": ledger.share_of_equity("net"),
            **{
                name: ledger[name]
                for name in ("traded", "commission", "slippage", "impact", "borrow", "interest")
            },
        }
        return pd.DataFrame(
            {name: values[:rows] for name, values in columns.items()}, ledger.market.dates[:rows]
        )


class TradeAnalyzer(bt.Analyzer):
    """Every order. Shares and prices are adjusted ones, except in a run that trades whole shares."""

    def get_analysis(self) -> pd.DataFrame:
        ledger = self.strategy.ledger
        fills = ledger.fills
        cells = fills["row"], fills["column"]
        shares, real = _as_reported(ledger, fills["shares"], cells)
        return _long_table(
            ledger.market,
            cells,
            shares=shares,
            price=fills["price"] / real,
            value=np.nan_to_num(fills["shares"] * fills["price"]),
            commission=fills["commission"],
            slippage=fills["slippage"],
            impact=fills["impact"],
            status=pd.Categorical(STATUSES, list(dict.fromkeys(STATUSES)))[fills["status"]],
        )


class PositionAnalyzer(bt.Analyzer):
    """What is held at each close, and what that close's decision wants; no target means no change."""

    def get_analysis(self) -> pd.DataFrame:
        ledger = self.strategy.ledger
        cells = np.nonzero((ledger.history != 0) | (np.abs(ledger.targets) > 0))
        owned = ledger.history[cells]
        halted = (ledger.market.standing[cells] <= NO_PRICE) & (owned != 0)
        targets, trader = ledger.targets[cells], self.strategy.p.trader
        weights = owned * ledger.market.marks[cells] / ledger.equity[cells[0]]
        if trader.rule.sizes_itself:  # what it leaves alone is part of the book that meets its limits
            targets = np.where(np.isnan(targets) & trader.rebalances[cells[0]], weights, targets)
        return _long_table(
            ledger.market,
            cells,
            target_weight=np.where(halted, np.nan, targets),
            weight=weights,
            shares=_as_reported(ledger, owned, cells)[0],
        )


class ForecastAnalyzer(bt.Analyzer):
    """Every forecast, dated by the bar at whose close it was made."""

    def get_analysis(self) -> pd.DataFrame:
        forecasts, ledger = self.strategy.forecasts, self.strategy.ledger
        cells = np.nonzero(~np.isnan(forecasts.value[: ledger.row + 1]))
        columns = {
            "forecast": forecasts.value,
            "prob_up": forecasts.prob_up,
            "volatility": forecasts.volatility,
        }
        if forecasts.classes is not None:
            columns |= {
                f"class_{n}": chances for n, chances in enumerate(np.moveaxis(forecasts.classes, 2, 0))
            }
        return _long_table(ledger.market, cells, **{k: v[cells] for k, v in columns.items() if v is not None})


RECORDERS: dict[str, type] = {
    "equity": EquityAnalyzer,
    "trades": TradeAnalyzer,
    "positions": PositionAnalyzer,
    "forecasts": ForecastAnalyzer,
}


def _as_reported(ledger: Any, shares: np.ndarray, cells: tuple[np.ndarray, ...]) -> tuple[np.ndarray, Any]:
    if not ledger.terms.whole_shares:
        return shares, 1.0
    real = ledger.market.real_shares[cells]
    return np.round(shares * real, 7), real


def _long_table(market: Market, cells: tuple[np.ndarray, ...], **columns: Any) -> pd.DataFrame:
    symbols = pd.Categorical.from_codes(cells[1], market.symbols)
    return pd.DataFrame({"date": market.dates[cells[0]], "symbol": symbols, **columns}, copy=False)
