"""The charts of one run's returns, costs and forecasts."""

import calendar

import numpy as np
import pandas as pd

from ...analyzers.analysis import RunAnalysis
from ...analyzers.run_record import RunRecord
from ...analyzers.significance import MIN_BARS, NOISE
from ...core.formats import counted, percent
from .. import charts
from ..charts import BLUE, GREY, ORANGE, RED
from ..drawdowns import drawdown_chart
from ..page import Chart, PageItem, Table
from .tables import curve_names

COLOURS = {"strategy": BLUE, "equal_weights": ORANGE, "index": GREY}


def equity(record: RunRecord, analysis: RunAnalysis) -> Chart:
    dates, band, cash = record.market.dates, analysis.band, record.terms.cash
    traces = _lines(record, {key: curve / cash for key, curve in record.curves.items()})
    note = "The growth of 1."
    if band is not None:
        low, high = (np.interp(range(len(dates)), band.bars, edge) for edge in (band.low, band.high))
        edges = "No skill, 5th percentile", "No skill, 95th percentile"
        traces = [*charts.band("No skill, 5% to 95%", dates, low, high, edges), *traces]
        note += " On any date, nine in ten no-skill draws with the same risks and costs lie in the band."
    figure = charts.figure(traces, y_format=",.4~g", log_y=record.ledger.ruined_on is None, height=400)
    return Chart("Equity after costs", figure, note)


def drawdown(record: RunRecord) -> Chart:
    curves = [(name, record.curves[key], COLOURS[key]) for key, name in curve_names(record).items()]
    return drawdown_chart(record.market.dates, curves)


def rolling_sharpe(record: RunRecord) -> Chart | None:
    """Over a year, or over a quarter of a shorter run."""
    window = min(max(round(record.bars_per_year), MIN_BARS), len(record.market) // 4)
    if window < MIN_BARS:
        return None
    excess = pd.DataFrame(record.curves).pct_change().sub(np.r_[0.0, record.ledger.cash_returns], axis=0)
    spread = excess.rolling(window).std()
    ratios = excess.rolling(window).mean() / spread.where(spread > 1e3 * NOISE) * record.bars_per_year**0.5
    if ratios["strategy"].isna().all():
        return None
    figure = charts.figure(_lines(record, dict(ratios.items())), y_format=".2~f", height=240)
    return Chart(f"Sharpe ratio over the last {counted(window, 'bar')}", figure)


def calendar_returns(record: RunRecord) -> list[PageItem]:
    """A table of the strategy's months, and a chart of each curve's years."""
    dates, names = record.market.dates, curve_names(record)
    if len(dates) < 2:
        return []
    months, years = (_period_returns(record, unit) for unit in "MY")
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
    year, month = divmod(int(np.nanargmin(grid)), 12)
    worst = f"{calendar.month_name[month + 1]} {labels[year]}, at {rows[year][month + 1]}"
    header, note = ["", *calendar.month_abbr[1:], "Year"], f"The worst month is outlined: {worst}."
    return [
        Chart("Yearly returns", charts.figure(bars, y_format=".0%"), "The first and last may be part years."),
        Table("Monthly returns", header, rows, note, shades=shades, marked=[(year, month + 1)]),
    ]


def cost_sensitivity(record: RunRecord, analysis: RunAnalysis) -> Chart:
    costs, totals = list(analysis.cost_sweep), list(analysis.cost_sweep.values())
    level = analysis.statistics["matched_benchmark_return"] or 0.0
    paid = record.terms.trade_bps
    years = max((record.market.dates[-1] - record.market.dates[0]).days / 365.25, 1)
    growths = 1 + np.r_[totals, level, analysis.cost_sweep.get(paid, np.nan)]
    *returns, level, own = growths ** (1 / years) - 1
    traces = [
        charts.line("Strategy", costs, returns, BLUE, markers=True),
        charts.line("Benchmark", costs, [level] * len(costs), ORANGE, dash="dash"),
        charts.points("This run", [paid], [own], RED, size=11),
    ]
    figure = charts.figure(
        traces, y_format=",.0%", x_title="Commission plus slippage, bp", x_format=".3~r", height=400
    )
    note = "The benchmark is equal weights at the strategy's market exposure, at this run's costs."
    return Chart(f"{'CAGR' if years > 1 else 'Total return'} by cost of trading", figure, note, half=True)


def attribution(analysis: RunAnalysis) -> Chart | None:
    if (found := analysis.attribution) is None:
        return None
    names, earned = (
        [*found.contributions, "Alpha"],
        [*found.contributions.values(), found.statistics["alpha"] or 0.0],
    )
    bars = charts.bars("Return a year", names, earned, across=True)
    figure = charts.figure([bars], x_format=".0%", height=max(260, 22 * len(names)))
    note = "Each factor's mean return times the loading on it. The bars add up to the return above cash."
    return Chart("Return a year, by source", figure, note, half=True)


def forecast_ranks(record: RunRecord, analysis: RunAnalysis) -> list[PageItem]:
    ranking = analysis.scores.ranking
    if ranking is None:
        return []
    fifths = ["Lowest", "2nd", "3rd", "4th", "Highest"]
    bars = charts.bars("Mean return", fifths, ranking.quantile_returns * 1e4, BLUE)
    among = "across symbols on each bar" if ranking.across_symbols else "over time for each symbol"
    excess = "" if record.forecasts.label.kind == "return" else ", as an excess return"
    note = f"The mean log return that followed{excess}. Forecasts are ranked {among}."
    running = charts.line("Sum", record.market.dates[ranking.rows], np.cumsum(ranking.ic), BLUE)
    quantiles = charts.figure([bars], y_title="bp", y_format=",.2~f", height=260)
    return [
        Chart("Returns by fifth of the forecasts", quantiles, note, half=True),
        Chart(
            "Running sum of the rank IC",
            charts.figure([running], y_format=",.2~f", height=260),
            "A lasting relation gives a steady slope; luck wanders.",
            half=analysis.scores.confusion is not None,
        ),
    ]


def ic_by_horizon(analysis: RunAnalysis) -> Chart | None:
    known = {bars: ic for bars, ic in analysis.scores.ic_by_horizon.items() if ic is not None}
    if len(known) < 2:
        return None
    bars = charts.bars("Rank IC", known, list(known.values()), BLUE)
    figure = charts.figure([bars], y_format=".3~f", x_title="Horizon, bars", height=260)
    return Chart("Rank IC by horizon", figure, "The same forecasts, against shorter and longer returns.")


def _lines(record: RunRecord, series: dict[str, np.ndarray]) -> list[charts.Spec]:
    return [
        charts.line(
            name, record.market.dates, series[key], COLOURS[key], width=1.8 if key == "strategy" else 1
        )
        for key, name in curve_names(record).items()
    ]


def _period_returns(record: RunRecord, unit: str) -> pd.DataFrame:
    """Each curve's return in each month ("M") or year ("Y"), numbered from 1970."""
    periods = record.market.dates.to_numpy()[1:].astype(f"datetime64[{unit}]").astype(np.int64)
    returns = pd.DataFrame(record.curves).pct_change().iloc[1:]
    return (1 + returns).groupby(periods).prod(min_count=1) - 1
