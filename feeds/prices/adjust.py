"""Adjusting prices for splits and dividends."""

from collections.abc import Collection

import numpy as np

from ...core.errors import UserError
from ...core.formats import listing
from ..bars import carried_forward
from ..tables.columns import ADJUSTED, EVENTS
from .events import Events, Moves
from .panel import EVENT_FIELDS, Panel
from .suspects import factor_by_another_name, refuse_hidden_events

RANGE = ("open", "high", "low")
FIRST_BARS = 5


def adjust(panel: Panel, as_given: bool, names: dict[str, str], stated: Collection[str]) -> np.ndarray:
    """Adjusts the panel's prices, and returns which symbols came with any column for that.

    `as_given` leaves the columns of events unused. `names` has each role's column, and loses those that are
    not used. The user named the roles in `stated`.
    """
    fields = panel.fields
    blank = np.broadcast_to(np.nan, (len(panel.dates), len(panel.symbols)))
    close, target = fields.pop("close", blank), fields.pop("adj_close", blank)
    ready = {name.removeprefix("adj_"): fields.pop(name) for name in ADJUSTED if name in fields}
    events = {role: fields.pop(name) for role, name in EVENT_FIELDS.items() if name in fields}
    scaled, priced = has_any(target), has_any(close)
    unadjusted = scaled & priced
    factor = target / close
    factor[:, ~unadjusted] = 1.0
    _bridge(factor, fields)
    if scaled.any() and "returns" not in names:
        which = "" if scaled.all() else f" for {scaled.sum()} of {len(scaled)} symbols"
        panel.notes.append(f"Prices follow the adjusted close{which}.")
    pending = np.flatnonzero(~scaled & priced & (not as_given))
    if "factor" not in events and (found := factor_by_another_name(panel, close, pending)):
        events["factor"], names["factor"] = fields.pop(found), found
    covered = scaled | has_any(fields.get("raw_close", blank[:1]))
    for role in events.keys() - {"dividend", "prev_close"}:  # some vendors' previous close ignores splits
        covered |= has_any(events[role])
    if events:
        unadjusted[pending] = _apply_events(panel, pending, factor, close, events, Events(names, stated))
    for role in () if len(pending) else EVENTS:
        names.pop(role, None)
    if unadjusted.any():
        given = fields.get("raw_close")
        fields["raw_close"] = close if given is None else np.where(np.isnan(given), close, given)
        for name in (name for name in fields if name in RANGE or name.lower() == "vwap"):
            fields[name] *= factor
        if "volume" in fields:
            fields["volume"] /= factor
    fields["close"] = target if scaled.all() else np.where(scaled, target, close * factor)
    if (scaled & ~priced).any():
        _without_raw_close(panel, scaled & ~priced, ready)
    refuse_hidden_events(panel, pending)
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
    fields, dropped, at_once = panel.fields, np.zeros_like(columns), np.zeros_like(columns)
    for name, values in ready.items():
        fields[name] = np.where(columns, values, fields.get(name, np.nan))
    for name in (name for name in RANGE if name in fields and name not in ready):
        ratio = np.log(fields[name] / fields["close"])
        known = ~np.isnan(ratio)
        early, count = known & (known.cumsum(axis=0) <= FIRST_BARS), np.maximum(known.sum(axis=0), 1)
        if name == "open":
            mean = np.nansum(ratio, axis=0) / count
            error = np.sqrt(np.nansum((ratio - mean) ** 2, axis=0)) / count
            dropped |= np.abs(mean) > np.maximum(0.005, 4 * error) + 0.05 * (count < FIRST_BARS)
            at_once |= np.abs(ratio.sum(axis=0, where=early)) > 0.01 * early.sum(axis=0)
        else:
            outside = ratio < -1e-3 if name == "high" else ratio > 1e-3
            dropped |= outside.sum(axis=0) > 0.05 * count
            at_once |= (outside & early).any(axis=0)
    dropped &= columns
    for column in np.flatnonzero(dropped & ~at_once)[:1]:  # leaving them out would change the earlier bars
        unused = ",".join(f"{name}=none" for name in RANGE if name in fields)
        raise UserError(
            f"The opens, highs or lows of {panel.symbols[column]} drift away from its adjusted close, and no "
            f"raw close gives their scale. Add the raw close, or pass --columns {unused}."
        )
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
    fields: dict[str, np.ndarray],
    events: Events,
) -> list[bool]:
    """Writes factors that start at 1 and move forward. Returns which of the columns had raw prices."""
    fields = fields | {name: panel.fields[name] for name in panel.fields.keys() & {"raw_close"}}
    opens, raw = panel.fields.get("open", close), []
    for column in columns:
        moves = Moves.of(panel.symbols[column], panel.dates, close[:, column], opens[:, column])
        own = {role: values[:, column] for role, values in fields.items()}
        steps = np.zeros(len(close))
        if len(moves.gap):
            steps[moves.rows[1:]] = events.steps(moves, own)
        factor[:, column] = np.exp(np.cumsum(steps))
        if "split" in own:  # an open on a split's day, with no close to confirm it
            factor[np.isnan(close[:, column]) & (own["split"] > 0) & (own["split"] != 1), column] = np.nan
        raw.append(bool(steps.any()) or not events.presumed_included)
    if events.overturned and len(columns) > 1 and not events.precedents:
        return _apply_events(panel, columns, factor, close, fields, events.with_precedents())
    events.confirm()
    panel.notes += events.notes()
    return raw
