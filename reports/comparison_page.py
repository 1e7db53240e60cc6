"""Runs and studies side by side, in a terminal and as report.html."""

from typing import Any

import pandas as pd

from ..core.formats import counted, number, p_value, percent, whole
from . import charts, terminal
from .page import Bullets, Chart, Section, Table, render_page
from .study.text import Summary, banner, tests_table

MOST_CURVES = 16


def render(summary: Summary, equity: pd.DataFrame) -> str:
    settings = _settings_table(summary)
    sections = [
        Section("Side by side", [_figures_table(summary), equity_chart(summary, equity)]),
        Section("Settings", [settings] if settings else []),
        Section("Skill or luck", [tests_table(summary)]),
        Section("Notes", [Bullets(summary["notes"])] if summary["notes"] else []),
    ]
    return render_page(summary["title"], banner(summary), sections, subtitle=_period(summary))


def summary_text(summary: Summary, colour: bool = False) -> str:
    facts = {"Run": summary["title"], "Period": _period(summary)}
    tables = _figures_table(summary), _settings_table(summary), tests_table(summary)
    return terminal.summary(banner(summary), facts, tables, summary["notes"], colour=colour)


def equity_chart(summary: Summary, equity: pd.DataFrame) -> Chart:
    runs = [(place, run) for place, run in _ranked(summary) if not run["same_as"]]
    lines = [
        charts.line(f"{place}. {run['title']}", equity.index, equity[run["name"]]) for place, run in runs
    ]
    note = f"The best {MOST_CURVES} of {len(runs):,}; growth.csv has all." if len(runs) > MOST_CURVES else ""
    figure = charts.figure(lines[:MOST_CURVES], y_format=",.4~g", log_y=True, height=400)
    return Chart("Growth of 1, after costs", figure, note)


def _period(summary: Summary) -> str:
    return f"{summary['start']} to {summary['end']}, {counted(summary['bars'], 'shared bar')}"


def _ranked(summary: Summary) -> list[tuple[int, dict[str, Any]]]:
    def merit(run: dict[str, Any]) -> tuple[bool, bool, float]:
        return run["name"] != summary["best"]["name"], run["sharpe"] is None, -(run["sharpe"] or 0)

    return list(enumerate(sorted(summary["runs"], key=merit), 1))


def _figures_table(summary: Summary) -> Table:
    rows = [
        [
            str(place),
            run["label"],
            "repeat" if run["same_as"] and run["tries"] == 1 else whole(run["tries"]),
            percent(run["total_return"]),
            number(run["sharpe"]),
            percent(run["max_drawdown"]),
            p_value(run["luck_p_value"]),
            percent(run["deflated_sharpe"]),
        ]
        for place, run in _ranked(summary)
    ]
    header = ["", "Run", "Tries", "Return", "Sharpe", "Drawdown", "Luck p", "Deflated"]
    note = (
        "After costs, on the shared dates. A study shows by its best variant. The luck p-value treats a run "
        "as the only one tried; the deflated Sharpe ratio allows for all of them."
    )
    return Table("By Sharpe ratio", header, rows, note, text_columns=(1,))


def _settings_table(summary: Summary) -> Table | None:
    rows = [
        [str(place), ", ".join(f"{name} {value}" for name, value in run["settings"].items())]
        for place, run in _ranked(summary)
    ]
    return Table("Settings that differ", [], rows, text_columns=(1,)) if summary["varied"] else None
