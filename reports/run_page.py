"""One run as report.html, as a notebook's output and as a Plotly figure."""

from collections.abc import Iterable
from typing import Any

from ..analyzers.analysis import Assessment
from ..analyzers.run_record import Outcome
from ..core.formats import number, p_value, percent
from . import run_charts, run_tables
from .page import Block, Bullets, Code, Section, Table, Text, Tile, fill, render_page
from .run_holdings import holdings_blocks

TESTS_NOTE = (
    "A small p-value favours the forecasts. Symbols move together, so each test counts a bar as one draw. "
    "These are several tests of one model, so one small p-value among them can be chance."
)


def render(outcome: Outcome, assessment: Assessment) -> str:
    facts, notes = run_tables.facts(outcome), run_tables.notes(outcome)
    forecasts = [
        run_tables.forecast_table(outcome, assessment),
        *run_charts.forecast_ranks(outcome, assessment),
        run_tables.confusion_table(assessment),
        Text(TESTS_NOTE),
    ]
    stated = Table("This run", [], list(facts.items()), text_columns=(0, 1))
    sections = [_section("Forecasts", forecasts)]
    if not outcome.scored_only:
        holdings = Section("Holdings and trades", holdings_blocks(outcome))
        sections = [*_trading_sections(outcome, assessment), *sections, holdings]
    sections += [
        _section("Data and settings", [stated, Bullets(notes) if notes else None]),
        _section("Repeat this run", [Code(outcome.command) if outcome.command else None]),
    ]
    subtitle = " · ".join([facts["Data"], facts["Period"].split(",")[0], f"{outcome.market.fill} fills"])
    tiles = [] if outcome.scored_only else _tiles(outcome, assessment)
    return render_page(
        outcome.title, run_tables.verdict(assessment), sections, subtitle=subtitle, tiles=tiles
    )


def notebook_html(outcome: Outcome, assessment: Assessment) -> str:
    """The verdict and the tables, with no script: a notebook stores its outputs."""
    tables = [run_tables.forecast_table(outcome, assessment)]
    if not outcome.scored_only:
        tables = [run_tables.metrics_table(outcome), run_tables.luck_table(assessment), *tables]
    return fill(
        "notebook.html",
        title=outcome.title,
        verdict=run_tables.verdict(assessment),
        lines=[f"{name}: {text}" for name, text in run_tables.facts(outcome).items()]
        + run_tables.notes(outcome),
        tables=tables,
    )


def equity_figure(outcome: Outcome, assessment: Assessment) -> Any:
    from plotly.graph_objects import Figure

    return Figure(run_charts.equity(outcome, assessment).figure)


def _trading_sections(outcome: Outcome, assessment: Assessment) -> list[Section]:
    performance = [
        run_charts.equity(outcome, assessment),
        run_charts.drawdown(outcome),
        run_charts.rolling_sharpe(outcome),
    ]
    figures: list[Block] = [
        run_tables.metrics_table(outcome),
        run_charts.cost_sensitivity(outcome, assessment),
        run_tables.luck_table(assessment),
        run_tables.scenarios_table(assessment),
    ]
    return [
        _section("Equity and risk", performance),
        _section("Figures, costs and luck", figures),
        _section("Years and months", run_charts.calendar_returns(outcome)),
    ]


def _tiles(outcome: Outcome, assessment: Assessment) -> list[Tile]:
    found, ours, theirs = assessment.findings, outcome.metrics["strategy"], outcome.metrics["equal_weights"]
    interval = f"95%: {number(found['sharpe_low'])} to {number(found['sharpe_high'])}"
    returns = [
        Tile(run_tables.METRICS[key][0], percent(ours[key]), f"equal weights {percent(theirs[key])}")
        for key in ("total_return", "cagr", "max_drawdown")
    ]
    paid = outcome.terms.trade_bps
    break_even = "n/a" if found["break_even_bps"] is None else f"{number(found['break_even_bps'], 1)} bp"
    caution = "void if the run looked ahead" if assessment.leak else "before costs"
    return [
        Tile("Luck p-value", p_value(found["luck_p_value"]), caution),
        *returns,
        Tile("Sharpe", number(ours["sharpe"]), "" if found["sharpe_low"] is None else interval),
        Tile("Break-even cost", break_even, f"this run paid {paid:g} bp"),
    ]


def _section(title: str, blocks: Iterable[Block | None]) -> Section:
    return Section(title, [block for block in blocks if block is not None])
