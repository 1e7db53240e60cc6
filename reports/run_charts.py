"""The charts of one run's returns, costs and forecasts."""

import calendar

import numpy as np
import pandas as pd

from ..analyzers.analysis import Assessment
from ..analyzers.run_record import Outcome
from ..analyzers.significance import MIN_BARS, NOISE
from ..core.formats import counted, percent
from . import charts
from .charts import BLUE, GREY, ORANGE, RED
from .page import Block, Chart, Table
from .run_tables import curve_names

COLOURS = {"strategy": BLUE, "equal_weights": ORANGE, "index": GREY}


def equity(outcome: Outcome, assessment: Assessment) -> Chart:
    dates, band, cash = outcome.market.dates, assessment.band, outcome.terms.cash
    traces = _lines(outcome, {key: curve / cash for key, curve in outcome.curves.items()})
    note = "The growth of 1."
    if band is not None:
        traces = [*charts.band("No skill, 5% to 95%", dates[band.bars], band.low, band.high), *traces]
        note += " On any date, nine in ten no-skill draws with the same risks and costs lie in the band."
    figure = charts.figure(traces, y_format=",.4~g", log_y=outcome.ledger.ruined_on is None, height=400)
    return Chart("Equity after costs", figure, note)


def drawdown(outcome: Outcome) -> Chart:
    falls = {key: curve / np.fmax.accumulate(curve) - 1 for key, curve in outcome.curves.items()}
    return Chart("Drawdown", charts.figure(_lines(outcome, falls), y_format=".0%"), half=True)


def rolling_sharpe(outcome: Outcome) -> Chart | None:
    """Over a year, or over a quarter of a shorter run."""
    window = min(max(round(outcome.bars_per_year), MIN_BARS), len(outcome.market) // 4)
    if window < MIN_BARS:
        return None
    excess = pd.DataFrame(outcome.curves).pct_change() - outcome.terms.risk_free / outcome.bars_per_year
    spread = excess.rolling(window).std()
    ratios = excess.rolling(window).mean() / spread.where(spread > 1e3 * NOISE) * outcome.bars_per_year**0.5
    if ratios["strategy"].isna().all():
        return None
    figure = charts.figure(_lines(outcome, dict(ratios.items())), y_format=".2~f")
    return Chart(f"Sharpe ratio over the last {counted(window, 'bar')}", figure, half=True)


def calendar_returns(outcome: Outcome) -> list[Block]:
    """A table of the strategy's months, and a chart of each curve's years."""
    dates, names = outcome.market.dates, curve_names(outcome)
    if len(dates) < 2:
        return []
    months, years = (_period_returns(outcome, unit) for unit in "MY")
    grid = np.full((len(years), 12), np.nan)
    grid[years.index.get_indexer(months.index // 12), months.index % 12] = months["strategy"]
    labels = [str(1970 + year) for year in years.index]
    rows = [
        [label, *("" if np.isnan(value) else percent(value) for value in row), percent(total)]
        for label, row, total in zip(labels, grid, years["strategy"])
    ]
    scale = max(np.nanquantile(np.abs(grid), 0.95), 1e-4)
    shades = np.pad(np.clip(np.nan_to_num(grid) / scale, -1, 1), ((0, 0), (1, 1))).tolist()
    bars = [charts.bars(name, labels, years[key], COLOURS[key]) for key, name in names.items()]
    return [
        Chart("Yearly returns", charts.figure(bars, y_format=".0%"), "The first and last may be part years."),
        Table("Monthly returns", ["", *calendar.month_abbr[1:], "Year"], rows, shades=shades),
    ]


def cost_sensitivity(outcome: Outcome, assessment: Assessment) -> Chart:
    costs, totals = list(assessment.cost_sweep), list(assessment.cost_sweep.values())
    level = assessment.findings["matched_benchmark_return"] or 0.0
    paid = outcome.terms.trade_bps
    years = max((outcome.market.dates[-1] - outcome.market.dates[0]).days / 365.25, 1)
    growths = 1 + np.r_[totals, level, assessment.cost_sweep.get(paid, np.nan)]
    *returns, level, own = growths ** (1 / years) - 1
    traces = [
        charts.line("Strategy", costs, returns, BLUE, markers=True),
        charts.line("Benchmark", costs, [level] * len(costs), ORANGE, dash="dash"),
        charts.points("This run", [paid], [own], RED, size=11),
    ]
    figure = charts.figure(
        traces, y_format=",.0%", x_title="Commission plus slippage, bp", x_format=".3~r", height=400
    )
    note = "The benchmark is equal weights at the strategy's mean net exposure, at this run's costs."
    return Chart(f"{'CAGR' if years > 1 else 'Total return'} by cost of trading", figure, note, half=True)


def forecast_ranks(outcome: Outcome, assessment: Assessment) -> list[Block]:
    ranking = assessment.scores.ranking
    if ranking is None:
        return []
    fifths = ["Lowest", "2nd", "3rd", "4th", "Highest"]
    bars = charts.bars("Mean return", fifths, ranking.quantile_returns * 1e4, BLUE)
    among = "across symbols on each bar" if ranking.across_symbols else "over time for each symbol"
    note = f"The mean log return that followed. Forecasts are ranked {among}."
    running = charts.line("Sum", outcome.market.dates[ranking.rows], np.cumsum(ranking.ic), BLUE)
    quantiles = charts.figure([bars], y_title="bp", y_format=",.2~f", height=260)
    return [
        Chart("Returns by fifth of the forecasts", quantiles, note, half=True),
        Chart(
            "Running sum of the rank IC",
            charts.figure([running], y_format=",.2~f", height=260),
            "A lasting relation gives a steady slope; luck wanders.",
            half=assessment.scores.confusion is not None,
        ),
    ]


def _lines(outcome: Outcome, series: dict[str, np.ndarray]) -> list[charts.Spec]:
    return [
        charts.line(
            name, outcome.market.dates, series[key], COLOURS[key], width=1.8 if key == "strategy" else 1
        )
        for key, name in curve_names(outcome).items()
    ]


def _period_returns(outcome: Outcome, unit: str) -> pd.DataFrame:
    """Each curve's return in each month ("M") or year ("Y"), numbered from 1970."""
    periods = outcome.market.dates.to_numpy()[1:].astype(f"datetime64[{unit}]").astype(np.int64)
    ends = np.flatnonzero(np.diff(periods, append=periods[-1] + 1))
    levels = pd.DataFrame({key: curve[np.r_[0, ends + 1]] for key, curve in outcome.curves.items()})
    return levels.pct_change().iloc[1:].set_axis(periods[ends])
