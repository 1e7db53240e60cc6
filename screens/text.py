"""A screen's verdict and main table, from its summary; and their form in a terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..analyzers.significance import MIN_BARS, SIGNIFICANT
from ..core.formats import counted, listing, number, p_value, percent
from ..reports import terminal
from ..reports.page import Banner, Table
from ..signals.walk.levels import LEVELS_ADVICE
from .findings import LEAKS, LUCK, MARKET_RISK, RANKS_ONLY, SURVIVES, UNTESTED

type Summary = Mapping[str, Any]
type Row = Mapping[str, Any]

LEADERS = 15
CLEAR_T = 4
STARTS = {"next-open": "the next open", "next-close": "the next close", "close": "the deciding close"}


def with_verdict(summary: Summary, verdict: str) -> list[Row]:
    return [row for row in summary["results"] if row["verdict"] == verdict]


def distinct(rows: Sequence[Row]) -> list[Row]:
    return [row for row in rows if row["copy_of"] is None]


def short(name: str, width: int = 40) -> str:
    return name if len(name) <= width else f"{name[: width - 3]}..."


def _named(rows: Sequence[Row]) -> str:
    return listing([short(row["name"]) for row in rows], 5)


def banner(summary: Summary) -> Banner:
    total, survivors = summary["formulas"], with_verdict(summary, SURVIVES)
    sentences = []
    if survivors:
        kept = distinct(survivors)
        copies = f", leaving out {len(survivors) - len(kept):,} that nearly copy them" * (kept != survivors)
        sentences.append(
            f"Surviving{copies}: {_named(kept)}. With no edge, at most {SIGNIFICANT:.0%} of screens have any "
            "survivor. This is before costs: trade one with --signal formula."
        )
    for verdict, meaning in (
        (RANKS_ONLY, "The ranks match beyond luck, but a long-short portfolio shows no clear return"),
        (MARKET_RISK, "The return is clear only until the market's part is taken out"),
        (UNTESTED, f"Not tested, for lack of differing values over {MIN_BARS} horizons"),
    ):
        if rows := with_verdict(summary, verdict):
            sentences.append(f"{meaning}, for {counted(len(rows), 'formula')}: {_named(rows)}.")
    sentences += _cautions(summary)
    if leaks := with_verdict(summary, LEAKS):
        warning = (
            f"No verdict on {_named(leaks)}. For the first, {leaks[0]['leak']}. Make sure that no extra "
            "input is dated too early, and that the prices are not stale or smoothed."
        )
        return Banner("Too good to be true: check for look-ahead.", [warning, *sentences], "warning")
    if len(with_verdict(summary, UNTESTED)) == total:
        return Banner("No formula could be tested.", sentences)
    if not survivors:
        return Banner(f"No formula survives, of {total:,} screened.", sentences, "warning")
    verb = "survives" if len(survivors) == 1 else "survive"
    headline = f"{len(survivors):,} of {counted(total, 'formula')} {verb}, allowing for the number screened."
    flattered = summary["fill"] == "close" or summary["survivorship_bias"]
    return Banner(headline, sentences, "neutral" if flattered else "good")


def _cautions(summary: Summary) -> list[str]:
    rows, sentences = summary["results"], []
    if levels := [row for row in rows if row["reads_levels"]]:
        sentences.append(
            "The level of adjusted prices holds later splits and dividends, so a formula that reads it "
            f"cannot survive: {_named(levels)}. {LEVELS_ADVICE}"
        )
    quick = [row for row in with_verdict(summary, LUCK) if abs(row["t_at_close"] or 0) >= CLEAR_T]
    if quick := [row for row in quick if abs(row["t"]) < CLEAR_T / 2]:
        sentences.append(
            f"Clear only from the deciding close, which is over before anyone can trade: {_named(quick)}. "
            "Bid-ask bounce looks like this."
        )
    if summary["fill"] == "close":
        sentences.append("Returns start at the deciding close, so its bid-ask bounce can pass for an edge.")
    if summary["survivorship_bias"]:
        sentences.append(
            "Every symbol lasts to the end of the data. If they were chosen with hindsight, that flatters "
            "small, cheap and volatile ones: give --membership."
        )
    return sentences


def period(summary: Summary) -> str:
    span = f"{summary['start']} to {summary['end']}, {counted(summary['bars'], 'bar')}"
    return f"{summary['data']}: {counted(summary['symbols'], 'symbol')}, {span}"


def target(summary: Summary) -> str:
    return f"the return over {counted(summary['horizon'], 'bar')} from {STARTS[summary['fill']]}"


def basis_points(value: float | None) -> str:
    return number(None if value is None else value * 1e4, 1)


def leaderboard(rows: Sequence[Row], title: str, folded: bool = False) -> Table:
    cells = [
        [
            short(row["name"]),
            number(row["ic"], 4),
            number(row["t"], 1),
            basis_points(row["spread"]),
            number(row["long_short_t"], 1),
            percent(row["turnover"], 0),
            p_value(row["adjusted_p_value"]),
            row["verdict"],
        ]
        for row in rows
    ]
    header = ["Formula", "Rank IC", "t", "Spread", "Return t", "Turnover", "p", "Verdict"]
    note = (
        "Spread: the top fifth's return less the bottom fifth's, in basis points. Turnover: the share of "
        "those fifths that is new on each bar. p: the weakest of four tests, corrected for the screening."
    )
    return Table(title, header, cells, note, text_columns=(0, 7), folded=folded)


def leaders(summary: Summary) -> Table:
    rows = distinct(summary["results"])
    title = "Formulas" if len(rows) <= LEADERS else f"The best {LEADERS} of {len(rows):,}"
    return leaderboard(rows[:LEADERS], title + ", without near copies" * (len(rows) < summary["formulas"]))


def summary_text(summary: Summary, width: int | None = None, colour: bool = False) -> str:
    copies = summary["formulas"] - len(distinct(summary["results"]))
    facts = {
        "Data": period(summary),
        "Target": target(summary),
        "Formulas": f"{summary['formulas']:,}, with {copies:,} near {'copy' if copies == 1 else 'copies'}",
    }
    return terminal.summary(banner(summary), facts, [leaders(summary)], summary["notes"], width, colour)
