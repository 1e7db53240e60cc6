"""A review's verdict and tables, for the terminal and the page."""

from collections.abc import Callable
from functools import partial
from typing import Any

from ...core.formats import counted, listing, number, percent, whole
from .. import terminal
from ..page import Banner, Table

type Summary = dict[str, Any]

MEASURES: dict[str, tuple[str, Callable[[float | None], str]]] = {
    "return": ("Return", partial(percent, signed=True)),
    "rank_ic": ("Rank IC", partial(number, decimals=3, signed=True)),
    "turnover": ("Turnover per rebalance", percent),
}
NAMES = {"return": "return", "rank_ic": "rank IC", "turnover": "turnover"}
SHOWN_MISMATCHES = 10  # in the terminal


def banner(summary: Summary) -> Banner:
    wrong, unchecked = len(summary["mismatches"]), summary["decisions"] - summary["checked"]
    alarms = [f"{NAMES[name]} is {summary[name]['status']}" for name in MEASURES if summary[name]["alarm"]]
    judged = any(summary[name]["status"] != "undefined" for name in MEASURES)
    live = "No alarm so far." if judged else "There is nothing to judge the live result by yet."
    if alarms:
        live = f"Alarm: the {' and the '.join(alarms)} what the backtest led one to expect."
    same = "The backtest makes the same decisions."
    if wrong:
        same = f"The backtest differs on {wrong:,} of {counted(summary['decisions'], 'decision')}."
    elif unchecked:
        same = f"{unchecked:,} of {counted(summary['decisions'], 'decision')} could not be checked."
    sentences = [*_on_decisions(summary), *_on_results(summary), *_on_costs(summary["costs"])]
    return Banner(f"{same} {live}", sentences, "warning" if wrong or alarms or unchecked else "neutral")


def _on_decisions(summary: Summary) -> list[str]:
    sentences, checked = [], summary["checked"]
    if checked:
        causes = ", ".join(f"{cause} ({count:,})" for cause, count in summary["causes"].items())
        sentences.append(
            f"On today's data, {checked - len(summary['mismatches']):,} of {counted(checked, 'decision')} "
            "come out the same." + (f" The causes of the others: {causes}." if causes else "")
        )
    for each in summary["stretches"]:
        if each["unchecked"]:
            sentences.append(f"Stretch {each['stretch']} cannot be run again. {each['unchecked']}")
    if missed := summary["missed"]:
        sentences.append(f"Missed {counted(len(missed), 'bar')}, with no decision: {listing(missed, 5)}.")
    if late := summary["recorded_late"]:
        sentences.append(
            f"{late:,} of the decisions were recorded after the next bar had closed. Those are a rehearsal, "
            "and no proof against hindsight."
        )
    return sentences


def _on_results(summary: Summary) -> list[str]:
    sentences = []
    for name in MEASURES:
        if date := summary[name]["alarm"]:
            sentences.append(f"The {NAMES[name]} went {summary[name]['status']} its limit on {date}.")
    for name in ("return", "rank_ic"):
        figures = summary[name]
        if (mean := figures.get("backtest")) is None:
            continue
        claim = f"The backtest's {NAMES[name]} of {MEASURES[name][1](mean)}{' a year' * (name == 'return')}"
        if mean <= 0:
            sentences.append(f"{claim} leaves no gain to confirm.")
        else:
            time = _duration(figures["bars_to_know"], summary["bars_per_year"])
            sentences.append(f"{claim} would take {time} of live trading to tell from zero.")
    return sentences


def _duration(bars: int | None, year: float) -> str:
    if bars is None or bars > 100 * year:
        return "over 100 years" if bars or year <= 1000 else "over 100,000 bars"
    if bars < year / 6:
        return f"about {counted(bars, 'bar')}"
    return f"about {bars / year:.0f} years" if bars >= 2 * year else f"about {12 * bars / year:.0f} months"


def _on_costs(costs: Summary | None) -> list[str]:
    if costs is None:
        return []
    left = [f"{count:,} {reason}" for reason, count in costs["left_out"].items()]
    sentences = [f"Fills left out: {'; '.join(left)}."] if left else []
    if not costs["fills"]:
        return ["No fill could be compared.", *sentences]
    said = (
        f"Trading cost {number(costs['cost_bps'], 1)} bps of the value traded, against "
        f"{number(costs['assumed_cost_bps'], 1)} assumed."
    )
    if "excess_a_year" in costs:
        change = percent(-costs["excess_a_year"], signed=True)
        said += f" At the backtest's turnover, that changes the return by {change} a year."
    return [said, *sentences]


def results_table(summary: Summary) -> Table:
    rows, reasons = [], []
    for name, (label, show) in MEASURES.items():
        each = summary[name]
        limits = f"{show(each['low'])} to {show(each['high'])}" if each["reason"] is None else show(None)
        status = f"{each['status']} on {each['alarm']}" if each["alarm"] else "no"
        rows.append(
            [label, show(each["live"]), show(each["expected"]), limits, "n/a" if each["reason"] else status]
        )
        reasons += [f" No limits for the {NAMES[name]}, because {each['reason']}."] * bool(each["reason"])
    note = (
        "The limits allow for a look on every bar: if live trading is like the backtest, the chance of ever "
        f"seeing an alarm is meant to stay under {percent(summary['false_alarm_chance'], 0)}."
    )
    title = f"Live against the backtest, since {summary['stretches'][-1]['start']}"
    return Table(title, ["", "Live", "Expected", "Limits", "Alarm"], rows, note + "".join(reasons))


def mismatches_table(summary: Summary, most: int | None = None) -> Table | None:
    def change(targets: list[Summary]) -> str:
        moves = [
            f"{each['symbol']} {percent(each['then'], 2)} to {percent(each['now'], 2)}" for each in targets
        ]
        return listing(moves, 2, 60)

    found = summary["mismatches"]
    rows = [[each["date"], each["cause"], each["detail"], change(each["targets"])] for each in found[:most]]
    note = f"The first {most} of {len(found):,}; mismatches.csv has all." if len(rows) < len(found) else ""
    header = ["Date", "Cause", "What changed", "Targets, then and now"]
    return Table("Mismatches", header, rows, note, text_columns=(0, 1, 2, 3)) if rows else None


def stretches_table(summary: Summary) -> Table:
    rows = [
        [
            f"{each['start']} to {each['end']}",
            whole(each["decisions"]),
            percent(each["return"]["live"], 2, signed=True),
            percent(each["backtest_return"], 2, signed=True),
            ", ".join(NAMES[name] for name in MEASURES if each[name]["alarm"]) or "none",
            "; ".join(each["changes"]) or "the first evening",
        ]
        for each in summary["stretches"]
    ]
    header = ["Stretch", "Decisions", "Paper", "Backtest", "Alarms", "Began with"]
    note = "The returns of the paper account, and of a backtest on today's data, which misses no bar."
    return Table("Stretches", header, rows, note, text_columns=(0, 4, 5))


def costs_table(summary: Summary) -> Table | None:
    costs = summary["costs"]
    if not costs or not costs["fills"]:
        return None
    parts = {"Slippage and impact": "slippage", "Commission": "commission", "In all": "cost"}
    rows = [
        [label, number(costs[f"{name}_bps"], 1), number(costs[f"assumed_{name}_bps"], 1)]
        for label, name in parts.items()
    ]
    error = costs["excess_error_bps"]
    notes = [
        f"{counted(costs['fills'], 'fill')} worth {whole(costs['value'])}, against the backtest's prices.",
        f"They cost {whole(abs(costs['excess']))} {'less' if costs['excess'] < 0 else 'more'} than assumed.",
        "" if error is None else f"The difference has a standard error of {number(error, 1)} bps.",
        "" if costs["has_commissions"] else "The file has no commissions, so they are taken as assumed.",
        f"No order matches {costs['not_ordered']:,} of them." * bool(costs["not_ordered"]),
    ]
    return Table("Costs, in basis points", ["", "Real", "Assumed"], rows, " ".join(filter(None, notes)))


def period(summary: Summary) -> str:
    return f"{summary['start']} to {summary['end']}, {counted(summary['decisions'], 'decision')}"


def summary_text(summary: Summary, colour: bool = False) -> str:
    facts = {"Run": summary["title"], "Period": period(summary), "Equity": number(summary["equity"])}
    tables = (
        mismatches_table(summary, SHOWN_MISMATCHES),
        results_table(summary),
        costs_table(summary),
        stretches_table(summary),
    )
    return terminal.summary(banner(summary), facts, tables, summary["notes"], colour=colour)
