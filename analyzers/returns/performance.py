"""Return and risk figures. Each is a fraction, or None where it is undefined."""

import math
import warnings

import numpy as np
import pandas as pd

from ...core.imports import import_deferring
from ...feeds.calendar import accrual_years
from ...strategies.accounting import PARTIAL, RESUMED, SETTLED, SKIPPED, STATUSES
from ...strategies.ledger import Ledger
from ...strategies.stops import STOPS
from .shared_dates import priced_rows, returns_between, thinned_rate

# Those three take a second to import, half the time of a whole run.
empyrical = import_deferring("empyrical", unused=("scipy.stats", "scipy.optimize", "yfinance"))

type Figures = dict[str, float | None]
NO_VARIATION = 1e-13  # a smaller standard deviation of returns is rounding error
RATIOS = ("cagr", "volatility", "sharpe", "sortino", "calmar", "alpha", "beta")


def performance(
    equity: np.ndarray,
    dates: pd.DatetimeIndex,
    bars_per_year: float,
    risk_free: float = 0.0,
    benchmark: np.ndarray | None = None,
) -> Figures:
    """The figures of an equity curve, up to its ruin. Alpha and beta are against the `benchmark` curve.

    Either is NaN on the bars where an index has no price, and those are left out.
    """
    if np.isnan(equity).any():
        kept = priced_rows(equity)
        against = None if benchmark is None else benchmark[kept]
        return performance(equity[kept], dates[kept], thinned_rate(bars_per_year, kept), risk_free, against)
    if not len(equity):
        return dict.fromkeys(("final_equity", "total_return", "max_drawdown", *RATIOS))
    rows = min(int(np.count_nonzero(equity > 0)) + 1, len(equity))
    equity = equity[:rows]
    returns = equity[1:] / equity[:-1] - 1
    cash = risk_free * accrual_years(dates[:rows]) if risk_free else np.zeros(rows - 1)
    excess, years = returns - cash, _years(dates, rows - 1)
    varies = len(returns) > 1 and excess.std() > NO_VARIATION
    figures = dict.fromkeys(RATIOS, math.nan)
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        total = empyrical.cum_returns_final(returns) if len(returns) else 0.0
        drawdown = empyrical.max_drawdown(returns) if len(returns) else 0.0
        if years > 0:  # empyrical would count bars, not calendar time
            figures["cagr"] = np.float64(1 + total) ** (1 / years) - 1
        if drawdown < -NO_VARIATION:
            figures["calmar"] = figures["cagr"] / -drawdown
        figures["volatility"] = empyrical.annual_volatility(returns, annualization=bars_per_year)
        if varies:
            figures["sharpe"] = empyrical.sharpe_ratio(excess, annualization=bars_per_year)
            figures["sortino"] = empyrical.sortino_ratio(excess, annualization=bars_per_year)
        if benchmark is not None and len(shared := priced_rows(benchmark[:rows])) > 2:
            own, cash = returns_between(returns, shared), returns_between(cash, shared)
            market = benchmark[shared[1:]] / benchmark[shared[:-1]] - 1 - cash
            if market.std() > NO_VARIATION:
                per_year = thinned_rate(bars_per_year, shared)
                pair = empyrical.alpha_beta_aligned(own - cash, market, annualization=per_year)
                figures["alpha"], figures["beta"] = pair
    return defined({"final_equity": equity[-1], "total_return": total, "max_drawdown": drawdown} | figures)


def headline(equity: np.ndarray, dates: pd.DatetimeIndex, bars_per_year: float, risk_free: float) -> Figures:
    figures = performance(equity, dates, bars_per_year, risk_free)
    return {name: figures[name] for name in ("total_return", "cagr", "sharpe", "max_drawdown")}


def activity(ledger: Ledger) -> Figures:
    """How much an account traded, held and paid. Turnover is purchases plus sales over equity, a year."""
    last, dates = ledger.row, ledger.market.dates
    years = _years(dates, last)
    paid = {name: ledger[name].sum() for name in ("commission", "slippage", "impact", "borrow")}
    ordered = ledger["traded"].sum() + ledger["untraded"].sum()
    return defined(
        {
            "turnover": (ledger["traded"][1 : last + 1] / ledger.equity[:last]).sum() / years
            if years
            else math.nan,
            "exposure": ledger.share_of_equity("gross")[1 : last + 1].mean() if last else math.nan,
            "net_exposure": ledger.share_of_equity("net")[1 : last + 1].mean() if last else math.nan,
            "costs_paid": sum(paid.values()),
            **{f"{name}_paid": amount for name, amount in paid.items()},
            "untraded_share": ledger["untraded"].sum() / ordered if ordered else 0.0,
            "interest_earned": ledger["interest"].sum(),
        }
    )


def order_counts(ledger: Ledger) -> dict[str, int]:
    """`trades` includes partial fills and stops, and `settlements` those whose symbol traded again."""
    fills = ledger.fills
    counts = np.bincount(fills["status"], minlength=len(STATUSES)).tolist()
    stops = sum(count for count, status in zip(counts, STATUSES) if status in STOPS)
    resumed = fills["status"] == RESUMED
    return {
        "trades": sum(counts[:SKIPPED]) + stops,
        "stops": stops,
        "partial_fills": counts[PARTIAL],
        "skipped_orders": counts[SKIPPED],
        "settlements": counts[SETTLED],
        "resumed_holdings": len(set(zip(fills["row"][resumed], fills["column"][resumed]))),
    }


def defined(figures: dict[str, float]) -> Figures:
    return {name: float(value) if math.isfinite(value) else None for name, value in figures.items()}


def _years(dates: pd.DatetimeIndex, last: int) -> float:
    stamps = dates.values
    return float((stamps[last] - stamps[0]) / np.timedelta64(1, "s")) / (365.25 * 86_400)
