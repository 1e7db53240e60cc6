"""A stretch's decisions, made again on today's data and with today's code."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ...backtests.prepare import PreparedRun
from ...core.formats import counted
from ...core.plugins.user_state import leaving_no_state
from ..forecasts import forecasts_from
from ..paper import asked_again
from ..records import PRICES, Evening, Journal
from ..stretches import changed_code, code_of
from .causes import CODE, INPUT, REVISED, UNKNOWN, Revision, Revisions

SAME_WEIGHT = 1e-4  # a basis point of equity
SAME_FORECAST = 1e-3  # of the forecasts' mean size


@dataclass
class Replay:
    """`equity` is the backtest's. `rounded` are the evenings that differ only since prices were re-adjusted.

    `moved` counts those whose forecasts changed, and whose targets did not.
    """

    equity: pd.Series
    mismatches: list[dict[str, Any]] = field(default_factory=list)
    rounded: list[str] = field(default_factory=list)
    revisions: dict[tuple[str, str], Revision] = field(default_factory=dict)
    moved: int = 0


def replay(journal: Journal, evenings: Sequence[Evening], prepared: PreparedRun) -> Replay:
    """Each decision starts from the account that the journal had, so one mismatch does not cause the next."""
    bars, first = prepared.bars, prepared.schedule.first
    forecasts, code = forecasts_from(prepared, first), code_of(prepared)
    with leaving_no_state(prepared.rule):
        equity = prepared.trader().trade(forecasts, prepared.market(), prepared.terms()).equity
    with leaving_no_state(prepared.rule):
        decided = list(asked_again(prepared, prepared.trader(), forecasts, evenings))
    found, revisions = Replay(pd.Series(equity, bars.dates[first:])), Revisions(bars)
    for evening, targets in zip(evenings, decided):
        for each in revisions.see(journal.table(evening, PRICES)):
            found.revisions.setdefault((each.date, each.symbol), each)
        if targets is None:
            found.mismatches.append(_mismatch(evening, REVISED, "the data no longer has this bar", []))
            continue
        now = pd.Series(forecasts.value[bars.dates.get_loc(evening.stamp) - first], bars.symbols)
        then = evening.table["forecast"]
        moved = _distances(then, now) / (then.abs().mean() or 1.0)
        before, after = pd.Series(evening.state.targets, dtype=float), pd.Series(targets, bars.symbols)
        if not (changes := _changes(evening, before, after)):
            found.moved += bool((moved > SAME_FORECAST).any())
        elif edits := changed_code(evening.code, code):
            found.mismatches.append(_mismatch(evening, CODE, "; ".join(edits), changes))
        elif revised := revisions.likeliest(moved):
            more = f" (and {counted(len(revised) - 1, 'other revision')})" * (len(revised) > 1)
            found.mismatches.append(_mismatch(evening, revised[0].cause, f"{revised[0]}{more}", changes))
        elif upgrades := changed_code(evening.code, code, libraries=True):
            found.mismatches.append(_mismatch(evening, CODE, "; ".join(upgrades), changes))
        elif prepared.given is not None and (moved > SAME_FORECAST).any():
            found.mismatches.append(_mismatch(evening, INPUT, "the given forecasts have changed", changes))
        elif revisions.readjusted:
            found.rounded.append(evening.date)
        else:
            detail = "the recorded prices and the code are unchanged, so the plugin reads something else"
            found.mismatches.append(_mismatch(evening, UNKNOWN, detail, changes))
    return found


def _distances(then: pd.Series, now: pd.Series) -> pd.Series:
    """By symbol; infinite where only one has a value."""
    then, now = then.align(now)
    return (now - then).abs().fillna(0.0).mask(then.isna() != now.isna(), np.inf)


def _changes(evening: Evening, before: pd.Series, after: pd.Series) -> list[dict[str, Any]]:
    """The weights that differ, largest first. No target leaves the weight that was held."""
    symbols = evening.table.index.union(after.index)
    held = evening.table["weight"].reindex(symbols).fillna(0.0)
    before, after = (each.reindex(symbols).fillna(held) for each in (before, after))
    gaps = (after - before).abs().sort_values(ascending=False, kind="stable")
    return [
        {"symbol": symbol, "then": float(before[symbol]), "now": float(after[symbol])}
        for symbol in gaps.index[gaps > SAME_WEIGHT]
    ]


def _mismatch(
    evening: Evening, cause: str, detail: str, changes: Sequence[Mapping[str, Any]]
) -> dict[str, Any]:
    return {
        "date": evening.date,
        "stretch": evening.stretch,
        "cause": cause,
        "detail": detail,
        "targets": changes,
    }
