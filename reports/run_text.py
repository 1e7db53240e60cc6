"""A run's summary for a terminal or a notebook's plain output."""

from ..analyzers.analysis import Assessment
from ..analyzers.run_record import Outcome
from . import run_tables, terminal


def summary_text(
    outcome: Outcome, assessment: Assessment, *, width: int | None = None, colour: bool = False
) -> str:
    tables = [run_tables.forecast_table(outcome, assessment), run_tables.confusion_table(assessment)]
    if not outcome.scored_only:
        traded = [run_tables.luck_table(assessment), run_tables.scenarios_table(assessment)]
        tables = [run_tables.metrics_table(outcome), *traded, *tables]
    facts = {"Run": outcome.title, **run_tables.facts(outcome)}
    return terminal.summary(
        run_tables.verdict(assessment), facts, tables, run_tables.notes(outcome), width, colour
    )
