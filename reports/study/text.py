"""A study's verdict and main tables, from its summary; and their form in a terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

from ...analyzers.selection.trials import SKILL_CONFIDENCE
from ...analyzers.significance import SIGNIFICANT
from ...core.formats import counted, number, p_value, percent
from .. import terminal
from ..page import Banner, Table

type Summary = Mapping[str, Any]

PBO_READING = "luck alone would give about 50%"


def banner(summary: Summary) -> Banner:
    best, benchmark = summary["best"], summary["benchmark"]
    sentences = [
        f"The best of {counted(summary['variants'] - summary['failed'], 'variant')} is {best['label']}. "
        f"It returned {percent(best['total_return'])} after costs with a Sharpe ratio of "
        f"{number(best['sharpe'])}, against {percent(benchmark['total_return'])} and "
        f"{number(benchmark['sharpe'])} for {benchmark['name']}"
        + (", which covers only part of that time (see the notes)." if benchmark["partial"] else "."),
        _luck(summary),
        *_choosing(summary),
        *summary["cautions"],
    ]
    if summary["failed"]:
        sentences.append(f"{counted(summary['failed'], 'variant')} failed, and took no part.")
    if summary["implausible"]:
        return Banner(
            "Too good to be true: check for look-ahead.", [summary["implausible"], sentences[0]], "warning"
        )
    if summary["deflated_sharpe"] is None:
        return Banner("The tests cannot tell skill from luck here.", sentences)
    beats = summary["spa_p_value"] is not None and summary["spa_p_value"] <= SIGNIFICANT
    if beats and not summary["skill"]:
        return Banner("Some variant beats its benchmark, but that falls short of showing skill.", sentences)
    if not summary["skill"]:
        return Banner("No evidence of skill: the best variant could be luck.", sentences, "warning")
    if (best["total_return"] or 0) <= 0:
        return Banner("The best variant shows skill, but loses money after costs.", sentences, "warning")
    if not beats:
        return Banner(
            "The best variant shows skill, but none clearly beats its benchmark after costs.", sentences
        )
    return Banner("The best variant shows skill, even allowing for the number tried.", sentences, "good")


def _luck(summary: Summary) -> str:
    if summary["deflated_sharpe"] is None:
        return f"There is no deflated Sharpe ratio, because {summary['undefined']['deflated_sharpe']}."
    return (
        f"Its own bets, before costs, have a Sharpe ratio of {number(summary['best']['active_sharpe'])}. The "
        f"luckiest of {counted(summary['trials'], 'variant')} with no skill would reach about "
        f"{number(summary['luck_hurdle'])}. The confidence that it is really above that, its deflated Sharpe "
        f"ratio, is {percent(summary['deflated_sharpe'])}; a claim of skill needs 95%."
    )


def _choosing(summary: Summary) -> list[str]:
    sentences, chosen = [], summary.get("selection")
    if (spa := summary["spa_p_value"]) is not None:
        found = "some variant earns" if spa <= SIGNIFICANT else "no variant clearly earns"
        sentences.append(
            f"After costs, {found} more than equal weights at its own market exposure "
            f"(SPA p-value {p_value(spa)})."
        )
    if summary["pbo"] is not None:
        sentences.append(
            "The leader on half of the dates is in the worse half on the other dates "
            f"{percent(summary['pbo'], 0)} of the time; with no skill that is about 50%."
        )
    if chosen and summary["distinct"] > 1:
        sentences.append(
            f"Choosing on the past alone from {chosen['start']} would have returned "
            f"{percent(chosen['total_return'])}, against {percent(chosen['best']['total_return'])} for the "
            f"winner in hindsight and {percent(chosen['benchmark']['total_return'])} for "
            f"{summary['benchmark']['name']}."
        )
    return sentences


def subtitle(summary: Summary) -> str:
    period = f"{summary['start']} to {summary['end']}, {counted(summary['bars'], 'bar')}"
    return f"{summary['data']}: {counted(summary['symbols'], 'symbol')}, {period} out of sample"


def leaderboard(summary: Summary, ranked: Sequence[Summary]) -> Table:
    rows = [
        [
            str(row["variant"]),
            row["label"] + ("" if row["same_as"] is None else f" (same as {row['same_as']})"),
            number(row["sharpe"]),
            percent(row["cagr"]),
            percent(row["max_drawdown"]),
            p_value(row["luck_p_value"]),
            percent(row["deflated_sharpe"]),
            "n/a" if row["in_set"] is None else "yes" if row["in_set"] else "no",
        ]
        for row in ranked
    ]
    header = ["Variant", "Settings", "Sharpe", "CAGR", "Drawdown", "Luck p", "Deflated", "In set"]
    note = (
        "By Sharpe ratio after costs. The luck p-value treats a variant as if it were the only one tried; "
        "the deflated Sharpe ratio allows for all of them. Those in the 90% model confidence set cannot be "
        "told from the best."
    )
    if len(rows) == (traded := summary["variants"] - summary["failed"]):
        return Table("Leaderboard", header, rows, note, text_columns=(1,))
    title = f"Leaderboard: the best {len(rows):,} of {traded:,}"
    return Table(title, header, rows, f"{note} results.csv has them all.", text_columns=(1,))


def deflated_reading(summary: Summary) -> str:
    """What this study's figure means. The bare threshold beside it would read as a finding."""
    if summary["deflated_sharpe"] is None:
        return "could not be measured"
    if summary["implausible"]:
        return "void if the run looked ahead"
    outcome = "reaches" if summary["deflated_sharpe"] >= SKILL_CONFIDENCE else "short of"
    return f"{outcome} the {SKILL_CONFIDENCE:.0%} that a claim of skill needs"


def spa_reading(summary: Summary) -> str:
    if summary["spa_p_value"] is None:
        return "could not be measured"
    if summary["spa_p_value"] <= SIGNIFICANT:
        return f"at most {SIGNIFICANT}: some variant beats its benchmark"
    return f"above {SIGNIFICANT}: none clearly beats its benchmark"


def tests_table(summary: Summary) -> Table:
    rows = {
        "deflated_sharpe": [
            "Deflated Sharpe ratio",
            percent(summary["deflated_sharpe"]),
            deflated_reading(summary),
        ],
        "pbo": ["Probability of backtest overfitting", percent(summary["pbo"]), PBO_READING],
        "spa_p_value": [
            "Hansen's SPA p-value",
            p_value(summary["spa_p_value"]),
            spa_reading(summary),
        ],
    }
    if "confidence_set" in summary:
        members = summary["confidence_set"]
        rows["confidence_set"] = [
            "Model confidence set",
            "n/a" if members is None else f"{len(members)} of {summary['confidence_set_candidates']}",
            "leading variants that cannot be told from the best",
        ]
    for name in rows.keys() & summary["undefined"].keys():
        rows[name][2] = summary["undefined"][name]
    return Table(
        "Allowing for the number tried",
        ["Test", "Result", "Reading"],
        list(rows.values()),
        text_columns=(0, 2),
    )


def failures_table(summary: Summary, most: int | None = None) -> Table:
    rows = [
        [
            ", ".join(map(str, each["variants"]))
            + (", ..." if each["count"] > len(each["variants"]) else ""),
            each["error"],
        ]
        for each in summary["failures"][:most]
    ]
    listed = sum(each["count"] for each in summary["failures"][:most])
    note = f"These causes cover {listed:,} of them. " * (listed < summary["failed"])
    note += "The error column of results.csv has the cause of each."
    return Table(
        f"{counted(summary['failed'], 'variant')} failed",
        ["Variants", "Cause"],
        rows,
        note,
        text_columns=(0, 1),
    )


def summary_text(summary: Summary, colour: bool = False) -> str:
    facts = {"Run": summary["title"], "Data": subtitle(summary)}
    tables = leaderboard(summary, summary["leaders"][:10]), tests_table(summary), failures_table(summary, 10)
    return terminal.summary(banner(summary), facts, tables, summary["notes"], colour=colour)
