"""One run as report.html, as a notebook's output and as a Plotly figure."""

from typing import Any

lazy from plotly.graph_objects import Figure

from ...analyzers.analysis import RunAnalysis
from ...analyzers.returns.drawdowns import worst_drawdowns
from ...analyzers.run_record import RunRecord
from ...core.formats import number, p_value, percent
from ..drawdowns import drawdown_table
from ..page import Bullets, Code, PageItem, Section, Table, Text, Tile, fill, render_page
from . import charts as run_charts
from . import tables as run_tables
from .holdings import holdings_blocks
from .learnt import learnt_blocks
from .portfolio import portfolio_blocks, portfolio_tables

TESTS_NOTE = (
    "A small p-value favours the forecasts. Symbols move together, so each test counts a bar as one draw. "
    "These are several tests of one model, so one small p-value among them can be chance."
)


def render(record: RunRecord, analysis: RunAnalysis) -> str:
    facts, notes = run_tables.facts(record), run_tables.notes(record)
    forecasts = [
        run_tables.forecast_table(record, analysis),
        *run_charts.forecast_ranks(record, analysis),
        run_tables.confusion_table(analysis),
        run_charts.ic_by_horizon(analysis),
        Text(TESTS_NOTE),
    ]
    stated = Table("This run", [], list(facts.items()), text_columns=(0, 1))
    sections = [Section("Forecasts", forecasts), Section("What was learnt", learnt_blocks(record))]
    if not record.scored_only:
        holdings = Section("Holdings and trades", holdings_blocks(record))
        sections = [*_trading_sections(record, analysis), *sections, holdings]
    sections += [
        Section("Data and settings", [stated, Bullets(notes) if notes else None]),
        Section("Repeat this run", [Code(record.command) if record.command else None]),
    ]
    subtitle = " · ".join([facts["Data"], facts["Period"].split(",")[0], f"{record.market.fill} fills"])
    tiles = [] if record.scored_only else _tiles(record, analysis)
    return render_page(record.title, run_tables.banner(analysis), sections, subtitle=subtitle, tiles=tiles)


def notebook_html(record: RunRecord, analysis: RunAnalysis) -> str:
    """The verdict and the tables, with no script: a notebook stores its outputs."""
    tables: list[Table | None] = [run_tables.forecast_table(record, analysis)]
    if not record.scored_only:
        tables = [
            run_tables.metrics_table(record),
            _drawdowns(record),
            run_tables.luck_table(analysis),
            *portfolio_tables(analysis),
            run_tables.attribution_table(analysis),
            *tables,
        ]
    return fill(
        "notebook.html",
        title=record.title,
        verdict=run_tables.banner(analysis),
        lines=[f"{name}: {text}" for name, text in run_tables.facts(record).items()]
        + run_tables.notes(record),
        tables=filter(None, tables),
    )


def equity_figure(record: RunRecord, analysis: RunAnalysis) -> Any:
    return Figure(run_charts.equity(record, analysis).figure)


def _trading_sections(record: RunRecord, analysis: RunAnalysis) -> list[Section]:
    performance = [
        run_charts.equity(record, analysis),
        run_charts.drawdown(record),
        _drawdowns(record),
        run_charts.rolling_sharpe(record),
    ]
    figures: list[PageItem] = [
        run_tables.metrics_table(record),
        run_charts.cost_sensitivity(record, analysis),
        run_tables.luck_table(analysis),
        run_tables.scenarios_table(analysis),
    ]
    return [
        Section("Equity and risk", performance),
        Section("Figures, costs and luck", figures),
        Section("Risk and capacity", portfolio_blocks(record, analysis)),
        Section("Known styles", [run_charts.attribution(analysis), run_tables.attribution_table(analysis)]),
        Section("Years and months", run_charts.calendar_returns(record)),
    ]


def _tiles(record: RunRecord, analysis: RunAnalysis) -> list[Tile]:
    found, ours, theirs = analysis.statistics, record.metrics["strategy"], record.metrics["equal_weights"]
    interval = f"95% interval: {number(found['sharpe_low'])} to {number(found['sharpe_high'])}"
    returns = [
        Tile(run_tables.METRICS[key][0], percent(ours[key]), f"equal weights {percent(theirs[key])}")
        for key in ("total_return", "cagr", "max_drawdown")
    ]
    paid = record.terms.trade_bps
    break_even = "n/a" if found["break_even_bps"] is None else f"{number(found['break_even_bps'], 1)} bp"
    caution = "void if the run looked ahead" if analysis.leak else "before costs"
    return [
        Tile("Luck p-value", p_value(found["luck_p_value"]), caution),
        *returns,
        Tile("Sharpe", number(ours["sharpe"]), "" if found["sharpe_low"] is None else interval),
        Tile(run_tables.LEAD_COST, break_even, f"over its benchmark; it paid {paid:g} bp"),
    ]


def _drawdowns(record: RunRecord) -> Table | None:
    return drawdown_table(worst_drawdowns(record.ledger.equity, record.market.dates))
