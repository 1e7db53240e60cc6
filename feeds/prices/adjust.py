"""Adjusting prices for splits and dividends."""

import numpy as np

from ...core.errors import UserError
from ...core.formats import counted, listing
from ..bars import carried_forward
from ..tables.columns import ADJUSTED
from .panel import Panel

RANGE = ("open", "high", "low")
DECISIVE = 6.0  # a log likelihood ratio; prices with less to say than this leave it to the column names


def adjust(panel: Panel, as_given: bool, yfinance_names: bool) -> np.ndarray:
    """Adjusts the panel's prices, and returns which symbols came with any column for that.

    `as_given` leaves split and dividend columns unused. yfinance writes those beside adjusted prices.
    """
    fields = panel.fields
    blank = np.broadcast_to(np.nan, (len(panel.dates), len(panel.symbols)))
    close, target = fields.pop("close", blank), fields.pop("adj_close", blank)
    splits, dividends = fields.pop("split", blank), fields.pop("dividend", blank)
    ready = {name.removeprefix("adj_"): fields.pop(name) for name in ADJUSTED if name in fields}
    scaled, priced = has_any(target), has_any(close)
    unadjusted = scaled & priced
    factor = target / close
    factor[:, ~unadjusted] = 1.0
    _bridge(factor, fields)
    if scaled.any():
        which = "" if scaled.all() else f" for {scaled.sum()} of {len(scaled)} symbols"
        panel.notes.append(f"Prices follow the adjusted close{which}.")
    covered = scaled | has_any(fields.get("raw_close", blank[:1]))
    if splits is not blank or dividends is not blank:
        pending = np.flatnonzero(~covered & priced & (not as_given))
        unadjusted[pending] = _apply_events(panel, pending, factor, close, splits, dividends, yfinance_names)
        covered |= has_any(splits)
    if unadjusted.any():
        given = fields.get("raw_close")
        fields["raw_close"] = close if given is None else np.where(np.isnan(given), close, given)
        for name in fields.keys() & RANGE:
            fields[name] *= factor
        if "volume" in fields:
            fields["volume"] /= factor
    fields["close"] = target if scaled.all() else np.where(scaled, target, close * factor)
    if (scaled & ~priced).any():
        _without_raw_close(panel, scaled & ~priced, ready)
    return covered


def has_any(values: np.ndarray) -> np.ndarray:
    return ~np.isnan(values).all(axis=0)


def _bridge(factor: np.ndarray, fields: dict[str, np.ndarray]) -> None:
    """A bar that lacks a close keeps its other prices at the last factor, unless the factor then changes."""
    other = fields.get("open", fields.get("high", factor))
    columns = (np.isnan(factor) & ~np.isnan(other)).any(axis=0)
    if columns.any():
        before, after = carried_forward(factor[:, columns]), carried_forward(factor[::-1, columns])[::-1]
        factor[:, columns] = np.where(np.abs(after / before - 1) > 0.01, np.nan, before)


def _without_raw_close(panel: Panel, columns: np.ndarray, ready: dict[str, np.ndarray]) -> None:
    """With only an adjusted close there is no factor, so other prices must be on its scale already."""
    fields, dropped = panel.fields, np.zeros_like(columns)
    for name, values in ready.items():
        fields[name] = np.where(columns, values, fields.get(name, np.nan))
    for name in (name for name in RANGE if name in fields and name not in ready):
        ratio = np.log(fields[name] / fields["close"])
        if name == "open":
            dropped |= np.abs(np.nansum(ratio, axis=0)) > 0.005 * (~np.isnan(ratio)).sum(axis=0)
        else:
            outside = ratio < -1e-3 if name == "high" else ratio > 1e-3
            dropped |= outside.sum(axis=0) > 0.05 * (~np.isnan(ratio)).sum(axis=0)
    dropped &= columns
    if dropped.any():
        for name in fields.keys() & RANGE:
            fields[name][:, dropped] = np.nan
        names = listing([symbol for symbol, lost in zip(panel.symbols, dropped) if lost], 5)
        panel.notes.append(f"Left out the opens, highs and lows of {names}: no raw close gives their scale.")


def _apply_events(
    panel: Panel,
    columns: np.ndarray,
    factor: np.ndarray,
    close: np.ndarray,
    splits: np.ndarray,
    dividends: np.ndarray,
    yfinance_names: bool,
) -> list[bool]:
    """Writes factors that start at 1 and move forward. Returns which of the columns had raw prices."""
    raw, applied, included = [], np.zeros(2, dtype=int), np.zeros(2, dtype=int)
    for column in columns:
        rows = np.flatnonzero(~np.isnan(close[:, column]))
        price = close[rows, column]
        opening = panel.fields.get("open", close)[rows, column]
        gap = np.log(
            np.where(np.isnan(opening) | (opening == np.roll(price, 1)), price, opening)[1:] / price[:-1]
        )
        split, cash = _events(panel, column, rows, splits[:, column], dividends[:, column])
        payout = np.log1p(cash / price[1:])
        due_split, due_payout = _not_yet_included(gap, split, payout, yfinance_names)
        steps = np.zeros(len(close))
        steps[rows[1:]] = due_split + due_payout
        factor[:, column] = np.exp(np.cumsum(steps))
        waiting = np.isnan(close[:, column]) & (splits[:, column] > 0) & (splits[:, column] != 1)
        factor[waiting, column] = np.nan  # an open on a split's day, with no close to confirm it
        done = np.array([np.count_nonzero(due_split), np.count_nonzero(due_payout)])
        applied += done
        included += np.array([np.count_nonzero(split), np.count_nonzero(payout)]) - done
        raw.append(bool(done.any()) or not (yfinance_names or split.any() or payout.any()))
    for counts, sentence in ((applied, "Applied {}."), (included, "The prices already include {}.")):
        events = [counted(count, noun) for count, noun in zip(counts, ("split", "dividend")) if count]
        if events:
            panel.notes.append(sentence.format(" and ".join(events)))
    return raw


def _events(
    panel: Panel, column: int, rows: np.ndarray, splits: np.ndarray, dividends: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Log split ratios and cash from each priced row to the next, so that none is lost on a gap."""
    ratios, cash = np.log(np.where(splits > 0, splits, 1.0)), np.where(dividends > 0, dividends, 0.0)
    daily = len(rows) > 20 and np.median(np.diff(panel.dates[rows])) < np.timedelta64(5, "D")
    for name, values in (("split", ratios), ("dividend", cash)):
        if daily and np.count_nonzero(values) > len(rows) / 2:
            raise UserError(
                f"{panel.symbols[column]} has a {name} on most bars, so that column does not hold single "
                "events. Remove it, or pass --adjusted to take the prices as they are."
            )
    if len(rows) < 2:
        return ratios[:0], cash[:0]
    split, paid = (np.add.reduceat(values[: rows[-1] + 1], rows[:-1] + 1) for values in (ratios, cash))
    return split, paid


def _not_yet_included(
    gap: np.ndarray, split: np.ndarray, payout: np.ndarray, yfinance_names: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The events that the prices have still to be adjusted for: raw prices jump on the day."""
    quiet = np.abs(gap[(split == 0) & (payout == 0)])
    noise = max(1.5 * np.median(quiet), 0.002) if len(quiet) else 0.002

    def fit(moves: np.ndarray) -> np.ndarray:
        return -2.5 * np.log1p((moves / noise) ** 2 / 4)  # Student's t, 4 degrees of freedom

    # Some vendors write two-for-one as 0.5.
    inverse = (np.abs(split) > 0.3) & (np.abs(gap - split) < np.abs(split) / 4)
    split = np.where(inverse, -split, split)
    large = np.abs(split) > 0.3
    jumped = np.abs(gap + split) < np.abs(gap)
    raw = bool(jumped[large][0]) if large.any() else not yfinance_names
    evidence = fit(gap + split) - fit(gap)
    due_split = np.where(np.where(large | (np.abs(evidence) > DECISIVE), jumped, raw), split, 0.0)
    dropped = float((fit(gap + due_split + payout) - fit(gap + due_split)).sum())
    unpaid = dropped > 0 if abs(dropped) > DECISIVE else raw or not yfinance_names
    return due_split, payout * (unpaid or (raw and bool(large.any())))
