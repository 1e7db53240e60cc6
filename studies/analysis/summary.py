"""A study's summary.json, which its report is made from."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...analyzers.returns.performance import defined, headline
from ...backtests.config import FORMAT, typed
from ...backtests.result import Result
from ...core.formats import counted
from ...reports.study.text import banner
from ..grid.table import varied_columns
from . import breakdowns, reruns
from .comparison import Comparison
from .forecast_tests import forecast_tests

LEADERS = 20
MOST_CAUSES = 50


def summarize(
    comparison: Comparison, settings: pd.DataFrame, results: pd.DataFrame, best_run: Result
) -> dict[str, Any]:
    sweep, plan, tests = comparison.sweep, comparison.sweep.plan, comparison.summary()
    leak, verdict = best_run.analysis.leak, best_run.analysis.verdict
    varied = varied_columns(plan, settings)
    source = settings.get("signal", settings.get("forecasts"))
    members, (benchmark, curve) = comparison.confidence_set, comparison.benchmark
    summary = {
        "format": FORMAT,
        "title": f"Study of {counted(len(plan), 'variant')}",
        "variants": len(plan),
        **tests,
        "skill": tests["skill"] and leak is None,
        "implausible": leak and verdict.sentences[0],
        "cautions": verdict.sentences[2:],
        "failed": len(sweep.errors),
        "models": len(plan.models),
        "luck_hurdle": comparison.hurdle * comparison.bars_per_year**0.5,
        "data": plan.shared.dataset.name,
        "symbols": len(plan.shared.bars.symbols),
        "bars": len(sweep.dates),
        "bars_per_year": comparison.bars_per_year,
        **plan.shared.period,
        "trained_until": plan.trained_until,
        "varied": varied,
        "best": _labelled(results.loc[[comparison.best]], settings, varied)[0]
        | {"verified_difference": best_run.record.verified, "drawdowns": best_run.summary["drawdowns"]},
        "benchmark": {"name": benchmark, "partial": bool(np.isnan(curve[[0, -1]]).any())}
        | _headline(comparison, curve),
        "leaders": ranked_rows(comparison, settings, results, comparison.distinct_ranking[:LEADERS]),
        "confidence_set": None if members is None else sorted(members.tolist()),
        "confidence_set_candidates": len(comparison.candidates),
        "selection": _selection(comparison),
        "forecast_tests": forecast_tests(comparison, source.fillna("given forecasts").tolist()),
        "by_year": breakdowns.by_year(comparison),
        "by_regime": breakdowns.by_regime(comparison),
        "by_cost": reruns.by_cost(comparison),
        "without_symbol": reruns.without_each_symbol(comparison, best_run.record.ledger),
        "over_seeds": breakdowns.over_seeds(comparison, settings),
        "failures": _failures(results["error"]),
        "undefined": comparison.reasons,
        "notes": _notes(comparison, best_run),
    }
    for row in summary["over_seeds"]:
        shown = settings.loc[row["variant"], varied or settings.columns[:1]]
        row["label"] = variant_label(shown.drop("seed", errors="ignore"))
    found = banner(summary)
    return summary | {"headline": found.headline, "verdict": list(found.sentences)}


def ranked_rows(
    comparison: Comparison, settings: pd.DataFrame, results: pd.DataFrame, variants: np.ndarray
) -> list[dict[str, Any]]:
    """Rows of a leaderboard. `in_set` is None for a variant that was no candidate for the confidence set."""
    varied, members = varied_columns(comparison.sweep.plan, settings), comparison.confidence_set
    rows = _labelled(results.loc[variants].drop(columns=["error", "command"]), settings, varied)
    for row, twin in zip(rows, comparison.twins[variants].tolist()):
        row["same_as"] = None if twin == row["variant"] else twin
        row["in_set"] = twin in members if members is not None and twin in comparison.candidates else None
    return rows


def _labelled(table: pd.DataFrame, settings: pd.DataFrame, varied: list[str]) -> list[dict[str, Any]]:
    shown = settings.loc[table.index, varied or settings.columns[:1]].to_dict("records")
    return [row | {"label": variant_label(values)} for row, values in zip(_rows(table), shown)]


def variant_label(settings: pd.Series | Mapping[str, Any]) -> str:
    return ", ".join(
        typed(value) if name == "signal" else f"{name.rpartition('.')[2]} {typed(value)}"
        for name, value in settings.items()
        if pd.isna(value) is not True
    )


def _rows(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Plain values at full precision, with null for what is missing."""
    records = table.reset_index().to_dict("records")
    return [{name: None if pd.isna(value) else value for name, value in row.items()} for row in records]


def _headline(comparison: Comparison, equity: np.ndarray) -> dict[str, Any]:
    """The figures of a curve that ends with the study."""
    dates, rate = comparison.sweep.dates[-len(equity) :], comparison.best_ledger.terms.risk_free
    return headline(equity, dates, comparison.bars_per_year, rate)


def _selection(comparison: Comparison) -> dict[str, Any] | None:
    """Selection beside the winner in hindsight and the benchmark, all from the first choice on."""
    selection = comparison.selection
    if selection is None:
        return None
    first = int(selection.rows[0])
    return {
        **_headline(comparison, selection.equity),
        "start": comparison.best_ledger.market.bars.date_text(first),
        "every": comparison.select_every,
        "choices": len(selection.rows),
        "switches": selection.switches,
        **defined({"switch_costs": selection.switch_costs.sum()}),
        "best": _headline(comparison, comparison.best_ledger.equity[first:]),
        "benchmark": _headline(comparison, comparison.benchmark[1][first:]),
    }


def _failures(errors: pd.Series) -> list[dict[str, Any]]:
    """The commonest causes. results.csv has every variant's."""
    causes = errors.dropna().to_frame().groupby("error", sort=False).groups
    ranked = sorted(causes.items(), key=lambda cause: -len(cause[1]))[:MOST_CAUSES]
    return [{"error": error, "count": len(rows), "variants": rows[:10].tolist()} for error, rows in ranked]


def _notes(comparison: Comparison, best_run: Result) -> list[str]:
    plan, record = comparison.sweep.plan, best_run.record
    notes = [*plan.notes, *record.notes, *plan.shared.notes]
    if twins := len(comparison.traded) - len(comparison.distinct):
        notes.append(f"{twins:,} of the variants repeat another's returns exactly, and count once.")
    if record.scored_only:
        notes.append(
            "The best variant's signal reads the next open, so it trades only with --fill same-open."
        )
    if not np.isclose(
        record.ledger.equity[-1], comparison.sweep.figure("final_equity")[comparison.best], 1e-9
    ):
        notes.append("The best variant ended differently when it was run again: its rule does not repeat.")
    return list(dict.fromkeys(notes))
