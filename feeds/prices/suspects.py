"""Extra columns that explain the jumps of the prices, whatever they are called."""

import re
from collections.abc import Iterator

import numpy as np

from ...core.errors import UserError
from ..bars import PRICE_FIELDS
from ..tables.columns import NAMES, plain
from .events import LARGE, Moves, noise
from .panel import Panel
from .returns import UNITS

SAMPLE_SYMBOLS = 10
_FACTOR_WORD = re.compile("fa[ck]?t(o|eu)r|adj|coef|koef|因子|係数")
_MOVES_WITH_THE_PRICE = re.compile("amount|turnover|value|cap|vwap|average|bid|ask|limit|成交额")


def factor_by_another_name(panel: Panel, close: np.ndarray, columns: np.ndarray) -> str | None:
    """A column such as `Factor`, if each symbol's price jumps with its first step. It could be a signal."""
    for name in (name for name in _extras(panel) if _FACTOR_WORD.search(plain(name))):
        shown = []
        for column, moves in _each(panel, close, columns):
            steps = moves.changes(panel.fields[name][:, column])
            for at in np.flatnonzero(steps)[:1]:
                fitting = _explained(moves, steps)[0][at] or _explained(moves, -steps)[0][at]
                shown.append(fitting and _is_rare(steps != 0))
        if shown and all(shown):
            return name
    return None


def refuse_hidden_events(panel: Panel, columns: np.ndarray) -> None:
    """Stops if an extra input holds splits or dividends that the adjusted prices of `columns` still show."""
    names = [name for name in _extras(panel) if not _MOVES_WITH_THE_PRICE.search(plain(name))]
    if not names:
        return
    close = panel.fields["close"]
    sample = list(_each(panel, close, columns[:: max(len(columns) // SAMPLE_SYMBOLS, 1)]))
    everyone: list[tuple[int, Moves]] = []
    for name in names:
        values, name = panel.fields[name], name.removeprefix("extra_")
        returns = plain(name) in NAMES["returns"]
        if not returns and 2 * sum(any(_readings(m, values[:, c])) for c, m in sample) <= len(sample):
            continue
        everyone = everyone or list(_each(panel, close, columns))
        if returns:
            for column, moves in everyone:
                _compare_returns(
                    name, moves, values[:, column], panel.fields.get("raw_close", close)[:, column]
                )
        else:
            _compare_steps(name, values, everyone)


def _extras(panel: Panel) -> list[str]:
    return [name for name in panel.fields if name not in PRICE_FIELDS]


def _each(panel: Panel, close: np.ndarray, columns: np.ndarray) -> Iterator[tuple[int, Moves]]:
    opens = panel.fields.get("open", close)
    for column in columns.tolist():
        moves = Moves.of(panel.symbols[column], panel.dates, close[:, column], opens[:, column])
        if len(moves.gap):
            yield column, moves


def _is_rare(events: np.ndarray) -> bool:
    return bool(events.sum() <= max(2, len(events) / 3))


def _readings(moves: Moves, values: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """The roles that a column could play, each with the log steps that it would then give."""
    own, price = values[moves.rows], moves.price
    if (own < 0).any():
        return
    level = moves.changes(values)
    if _is_rare(level != 0):
        yield from (("factor", level), ("factor", -level))
    events = np.nan_to_num(own[1:])
    if _is_rare(ratios := (events != 0) & (events != 1)):
        ratio = np.log(np.where(ratios, events, 1))
        yield from (("split", ratio), ("split", -ratio))
    if _is_rare(events != 0):
        yield "dividend", np.log1p(events / price[1:])
        yield "", np.log1p(events)  # new shares for each old one
    own = np.where(own > 0, own, np.nan)
    scale = np.log(own / price)
    if (np.abs(scale[[0, -1]]) < 1e-3).any() and _is_rare(np.abs(np.diff(scale)) > moves.rounding()):
        yield "adj_close", np.nan_to_num(np.diff(scale))
    if _is_rare(~(np.abs(lag := np.log(price[:-1] / own[1:])) < moves.rounding())):
        yield "prev_close", np.nan_to_num(lag)


def _explained(moves: Moves, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The steps that the price undoes, among those that are large enough to tell."""
    scale, size = noise(moves.gap[np.abs(steps) < 1e-3]), np.abs(steps)
    telling = size > min(4 * scale, LARGE)
    return telling & (np.abs(moves.gap + steps) < np.clip(3 * scale, size / 10, size / 3)), telling


def _compare_steps(name: str, values: np.ndarray, everyone: list[tuple[int, Moves]]) -> None:
    balance: dict[tuple[str, int], int] = {}
    examples: dict[tuple[str, int], str] = {}
    for column, moves in everyone:
        seen: list[str] = []
        for role, steps in _readings(moves, values[:, column]):
            key, (explained, telling) = (role, seen.count(role)), _explained(moves, steps)
            seen.append(role)
            balance[key] = balance.get(key, 0) + 2 * int(explained.sum()) - int(telling.sum())
            if explained.any():
                at = int(explained.argmax())
                examples.setdefault(key, f"{moves.symbol} {np.expm1(moves.gap[at]):+.0%} on {moves.day(at)}")
    fitting = [key for key in balance if balance[key] > 0]
    if fitting:
        best = max(fitting, key=lambda key: (balance[key], key[0] in ("adj_close", "prev_close")))
        use = f"pass --columns {best[0]}='{name}'" if best[0] else "add 1 to it and call it 'split'"
        raise UserError(
            f"Column '{name}' explains jumps of the prices ({examples[best]}), so they seem not to be "
            f"adjusted. To adjust them by it, {use}. If they are right, pass --adjusted."
        )


def _compare_returns(name: str, moves: Moves, values: np.ndarray, raw: np.ndarray) -> None:
    """A vendor's returns that match the closes on most bars, and not on some, know of events."""
    changes = np.diff(np.log([moves.price, raw[moves.rows]]))
    given = np.where(np.diff(moves.rows) == 1, values[moves.rows[1:]], np.nan)
    with np.errstate(all="ignore"):
        beyond = {unit: np.log1p(simple(given)) - changes for unit, simple in UNITS.items()}
    agree = {unit: (np.abs(gaps) < 2 * moves.rounding()).any(axis=0).sum() for unit, gaps in beyond.items()}
    unit = max(agree, key=lambda unit: (agree[unit], unit == "percent" and "ret" not in plain(name)))
    events = ((beyond[unit] > 0.02) | (beyond[unit] < -LARGE)).all(axis=0)
    if events.any() and agree[unit] >= 0.75 * len(given):
        at = int(events.argmax())
        raise UserError(
            f"Column '{name}' has {given[at]:g} for {moves.symbol} on {moves.day(at)}, where the close moves "
            f"{np.expm1(changes[0, at]):+.1%}, so the prices seem not to be adjusted. To follow that column, "
            f"pass --returns {unit}. If the prices are right, pass --adjusted."
        )
