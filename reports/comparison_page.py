"""Runs and studies side by side, in a terminal and as report.html."""

import os
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from typing import Any

import pandas as pd

from ..analyzers.returns.drawdowns import worst_drawdowns
from ..core.formats import counted, number, p_value, percent, whole
from . import charts, terminal
from .drawdowns import HEADER, drawdown_cells, drawdown_chart
from .page import Bullets, Chart, PageItem, Section, Table, render_page
from .study.text import Summary, banner, tests_table

MOST_CURVES = 16


def render(summary: Summary, equity: pd.DataFrame) -> str:
    figures = _figures_table(summary)
    rows = [[f"{place}. {label}", *cells] for place, label, *cells in figures.rows]
    figures = replace(figures, header=figures.header[1:], rows=rows, text_columns=(0,))
    sections = [
        Section("Side by side", [figures, equity_chart(summary, equity), *_drawdowns(summary, equity)]),
        Section("Settings", [_settings_table(summary, paths=False)]),
        Section("Skill or luck", [tests_table(summary)]),
        Section("Notes", [Bullets(summary["notes"])] if summary["notes"] else []),
    ]
    return render_page(summary["title"], banner(summary), sections, subtitle=_period(summary))


def summary_text(summary: Summary, colour: bool = False) -> str:
    facts = {"Run": summary["title"], "Period": _period(summary)}
    tables = _figures_table(summary), _settings_table(summary), tests_table(summary)
    return terminal.summary(banner(summary), facts, tables, summary["notes"], colour=colour)


def equity_chart(summary: Summary, equity: pd.DataFrame) -> Chart:
    runs = _distinct(summary)
    lines = [charts.line(label, equity.index, equity[name]) for name, label in runs.items()]
    note = f"The best {MOST_CURVES} of {len(runs):,}; growth.csv has all." if len(runs) > MOST_CURVES else ""
    figure = charts.figure(lines[:MOST_CURVES], y_format=",.4~g", log_y=True, height=400)
    return Chart("Growth of 1, after costs", figure, note)


def _drawdowns(summary: Summary, equity: pd.DataFrame) -> list[PageItem]:
    curves = [
        (label, equity[name].to_numpy(), colour)
        for (name, label), colour in zip(_distinct(summary).items(), cycle(charts.PALETTE))
    ]
    rows = [
        [label, *drawdown_cells(worst)]
        for label, curve, _ in curves
        for worst in worst_drawdowns(curve, equity.index, 1)
    ]
    table = Table("The worst drawdown of each", ["Run", *HEADER], rows)
    return [drawdown_chart(equity.index, curves[:MOST_CURVES]), table] if rows else []


def _distinct(summary: Summary) -> dict[str, str]:
    """The label of each run that repeats no other, by its name, best first."""
    return {run["name"]: f"{place}. {run['title']}" for place, run in _ranked(summary) if not run["same_as"]}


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


def _settings_table(summary: Summary, paths: bool = True) -> Table | None:
    def shown(name: str, value: str) -> str:
        """Two files of one name must still differ, without their folders."""
        if paths or not os.path.isabs(value):
            return value
        files = {run["settings"].get(name, "") for run in summary["runs"]}
        alike = [file for file in files if os.path.isabs(file) and Path(file).name == Path(value).name]
        if len(alike) == 1:
            return Path(value).name
        return f"{Path(value).name} (file {sorted(alike).index(value) + 1} of that name)"

    rows = [
        [str(place), ", ".join(f"{name} {shown(name, value)}" for name, value in run["settings"].items())]
        for place, run in _ranked(summary)
    ]
    return Table("Settings that differ", [], rows, text_columns=(1,)) if summary["varied"] else None
