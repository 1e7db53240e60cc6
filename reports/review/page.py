"""A review as report.html."""

import numpy as np
import pandas as pd

from ...core.formats import counted, significant, whole
from .. import charts
from ..page import Bullets, Chart, Section, Table, Tile, render_page
from . import text

MOST_REVISIONS = 200
CONES = {
    "return": ("Return after costs", ".1%"),
    "rank_ic": ("Mean rank IC so far", ".3f"),
    "turnover": ("Mean turnover per rebalance so far", ".0%"),
}


def render(summary: text.Summary, account: pd.DataFrame, cones: pd.DataFrame, revisions: pd.DataFrame) -> str:
    start = pd.Timestamp(summary["stretches"][-1]["start"])
    drawn = [_cone(name, cone, start) for name, cone in cones.groupby("measure", sort=False)]
    decisions = [text.mismatches_table(summary), _growth(account), text.stretches_table(summary)]
    sections = [
        Section("Is the live result as expected?", [text.results_table(summary), *drawn]),
        Section("Does the backtest decide the same?", [*decisions, _revisions(revisions)]),
        Section("What did trading cost?", [text.costs_table(summary)]),
        Section("Notes", [Bullets(summary["notes"])] if summary["notes"] else []),
    ]
    banner, subtitle = text.banner(summary), text.period(summary)
    return render_page(summary["title"], banner, sections, subtitle=subtitle, tiles=_tiles(summary))


def _tiles(summary: text.Summary) -> list[Tile]:
    missed = f"{counted(len(summary['missed']), 'bar')} missed"
    return [
        Tile("Decisions", whole(summary["decisions"]), missed),
        Tile("Mismatches", whole(len(summary["mismatches"])), f"of {summary['checked']:,} checked"),
        *(
            Tile(label, show(summary[name]["live"]), f"expected {show(summary[name]['expected'])}")
            for name, (label, show) in text.MEASURES.items()
        ),
    ]


def _cone(measure: str, cone: pd.DataFrame, start: pd.Timestamp) -> Chart:
    dates, totals = (
        pd.DatetimeIndex(cone["date"]),
        cone.drop(columns=["measure", "date"]).reset_index(drop=True),
    )
    if measure == "return":
        dates, curves = dates.insert(0, start), np.expm1(totals.reindex(range(-1, len(cone)), fill_value=0.0))
    else:
        curves = totals.div(totals.index + 1, axis=0)
    limits = [
        charts.line("Alarm limits", dates, curves[name], charts.RED, width=1, dash="dot")
        | {"legendgroup": "limits", "showlegend": name == "alarm_low"}
        for name in ("alarm_low", "alarm_high")
    ]
    traces = [
        *charts.band("9 in 10 on any one bar", dates, curves["usual_low"], curves["usual_high"]),
        charts.line("Live", dates, curves["live"], charts.BLUE, width=2.2),
        charts.line("Expected", dates, curves["expected"], charts.GREY, dash="dash"),
        *limits,
    ]
    title, y_format = CONES[measure]
    main = measure == "return"
    figure = charts.figure(traces, y_format=y_format, height=380 if main else 300)
    if not main:  # the first limits of a mean are far out, and would flatten the rest
        shown = np.r_[
            curves["live"], curves[["alarm_low", "alarm_high"]][len(curves) // 4 :].to_numpy().ravel()
        ]
        low = max(shown.min(), 0.0) if measure == "turnover" else shown.min()
        figure["layout"]["yaxis"]["range"] = [float(low), float(shown.max() + 0.05 * np.ptp(shown))]
    note = "On some day or other, the line will leave the shaded cone. Only the limits are an alarm."
    return Chart(title, figure, note * main, half=not main)


def _growth(account: pd.DataFrame) -> Chart | None:
    if len(account) < 2:
        return None
    paper = (1 + account["return"].fillna(0.0)).cumprod()
    traces = [charts.line("Paper account", account.index, paper, charts.BLUE, width=2.2)]
    if account["backtest_return"][1:].notna().all():
        again = (1 + account["backtest_return"].fillna(0.0)).cumprod()
        traces.append(
            charts.line("Backtest on today's data", account.index, again, charts.ORANGE, dash="dot")
        )
    if (missed := account["missed"]).any():
        dots = charts.line("Missed", account.index[missed], paper[missed], charts.RED)
        traces.append(dots | {"mode": "markers", "marker": {"color": charts.RED, "size": 7}})
    note = "The lines part where a bar was missed, the holdings were corrected, or a decision differs."
    return Chart("Growth of 1, after costs", charts.figure(traces, y_format=",.3f"), note)


def _revisions(revisions: pd.DataFrame) -> Table | None:
    rows = [
        [date, symbol, field, significant(then, 6), significant(now, 6)]
        for date, symbol, field, then, now in revisions[-MOST_REVISIONS:].itertuples(index=False)
    ]
    more = f" These are the last {MOST_REVISIONS}; revisions.csv has all." * (len(revisions) > len(rows))
    note = f"Both are on the scale that the evening saw.{more}"
    header = ["Date", "Symbol", "Field", "Then", "Now"]
    return (
        Table("Revised and late bars", header, rows, note, text_columns=(0, 1, 2), folded=True)
        if rows
        else None
    )
