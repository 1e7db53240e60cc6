"""A run's summary for a terminal or a notebook's plain output."""

from ...analyzers.analysis import RunAnalysis
from ...analyzers.run_record import RunRecord
from .. import terminal
from . import tables as run_tables
from .portfolio import portfolio_tables


def summary_text(
    record: RunRecord, analysis: RunAnalysis, *, width: int | None = None, colour: bool = False
) -> str:
    tables = [run_tables.forecast_table(record, analysis), run_tables.confusion_table(analysis)]
    if not record.scored_only:
        traded = [
            run_tables.luck_table(analysis),
            run_tables.scenarios_table(analysis),
            *portfolio_tables(analysis),
            run_tables.attribution_table(analysis),
        ]
        tables = [run_tables.metrics_table(record), *traded, *tables]
    facts = {"Run": record.title, **run_tables.facts(record)}
    return terminal.summary(
        run_tables.banner(analysis), facts, tables, run_tables.notes(record), width, colour
    )
