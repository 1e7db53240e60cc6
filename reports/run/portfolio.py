"""A run's risk forecasts and capacity, for the terminal and the page."""

import numpy as np

from ...analyzers.analysis import RunAnalysis
from ...analyzers.returns.capacity import BIG_ORDER, SIZES, money
from ...analyzers.run_record import RunRecord
from ...core.formats import number, percent
from .. import charts
from ..page import Chart, PageItem, Table

CHART_BARS = 63


def portfolio_tables(analysis: RunAnalysis) -> list[Table]:
    return [table for table in (_risk_table(analysis), _capacity_table(analysis)) if table]


def portfolio_blocks(record: RunRecord, analysis: RunAnalysis) -> list[PageItem]:
    blocks = _risk_chart(record, analysis), _risk_table(analysis), _capacity_chart(analysis)
    return [block for block in (*blocks, _capacity_table(analysis)) if block]


def _risk_table(analysis: RunAnalysis) -> Table | None:
    if (risk := analysis.risk) is None:
        return None
    rows = [
        ["Forecast volatility", percent(risk["forecast_volatility"])],
        ["Realised volatility", percent(risk["realized_volatility"])],
        ["Realised over forecast", number(risk["ratio"])],
    ]
    return Table("The risk model", [], rows, "Of each close's holdings, up to the next close.", half=True)


def _capacity_table(analysis: RunAnalysis) -> Table | None:
    if (capacity := analysis.capacity) is None:
        return None
    sizes, gone = capacity.order_sizes, capacity.edge_gone_at
    rows = [
        ["Median order, of mean volume", _share(sizes["median"])],
        ["Largest order", _share(sizes["largest"])],
        [f"Traded in orders above {BIG_ORDER:.0%}", percent(capacity.big_share)],
        *(
            [f"Return from {money(each['cash'])}", percent(each["total_return"])]
            for each in capacity.summary()["by_size"]
        ),
        ["Size that ends its lead", "no lead" if gone is None else money(gone)],
    ]
    note = (
        f"Returns are estimates by starting cash, at --impact {capacity.impact:g}. The lead is over "
        f"{percent(capacity.benchmark_growth - 1)}, its benchmark's return without impact."
    )
    return Table("Capacity", [], rows, note, half=True)


def _share(share: float) -> str:
    return "< 0.01%" if share < 1e-4 else percent(share, 2)


def _risk_chart(record: RunRecord, analysis: RunAnalysis) -> Chart | None:
    if analysis.risk is None or analysis.risk_series is None:
        return None
    bars = min(CHART_BARS, analysis.risk_series.shape[1] // 2)
    window, dates = np.full(bars, record.bars_per_year / bars), record.market.dates[bars:]
    traces = [
        charts.line(name, dates, np.sqrt(np.convolve(series**2, window, "valid")), colour)
        for name, series, colour in zip(
            ("Forecast", "Realised"), analysis.risk_series, (charts.GREY, charts.BLUE)
        )
    ]
    figure = charts.figure(traces, y_format=".0%", height=220)
    return Chart("Forecast and realised volatility", figure, f"Over the last {bars} bars.", half=True)


def _capacity_chart(analysis: RunAnalysis) -> Chart | None:
    if (capacity := analysis.capacity) is None:
        return None
    marked = [*SIZES, capacity.cash, capacity.edge_gone_at or capacity.cash]
    sizes = np.geomspace(min(marked), max(marked), 41)
    benchmark = np.full(len(sizes), capacity.benchmark_growth - 1)
    traces = [
        charts.line("Strategy", sizes, capacity.growth_at(sizes) - 1, charts.BLUE),
        charts.line("Its benchmark", sizes, benchmark, charts.GREY, dash="dash"),
    ]
    figure = charts.figure(traces, y_format=",.0%", x_title="Starting cash", height=340)
    figure["layout"]["xaxis"] |= {"type": "log", "dtick": 1, "exponentformat": "B"}
    return Chart("Return by account size", figure, half=True)
