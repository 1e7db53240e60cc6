"""What split, dividend, factor and previous-close columns add to each bar's return.

Such a column may stand beside raw prices or beside adjusted ones, and raw prices jump on the day. A symbol's
first event settles which, so that later rows cannot change an earlier bar. They can only stop the run.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from ...core.errors import UserError
from ...core.formats import counted
from ..bars import carried_forward
from ..calendar import DAY, stamp_text
from ..tables.columns import plain

DECISIVE = 6.0  # a log likelihood ratio; prices with less to say than this leave it to the column's name
LARGE = 0.3  # a step that shows in any market
LEAST_NOISE = 0.002
_ROUNDING = 1e-4


@dataclass(frozen=True)
class Moves:
    """One symbol from each priced row to the next. `gap` is the log move to the open, or else the close."""

    symbol: str
    rows: np.ndarray
    dates: np.ndarray
    price: np.ndarray
    gap: np.ndarray

    @classmethod
    def of(cls, symbol: str, dates: np.ndarray, close: np.ndarray, opening: np.ndarray) -> Moves:
        rows = np.flatnonzero(~np.isnan(close))
        price, first = close[rows], opening[rows[1:]]
        first = np.where(np.isnan(first) | (first == price[:-1]), price[1:], first)
        return cls(symbol, rows, dates[rows], price, np.log(first / price[:-1]))

    def summed(self, values: np.ndarray) -> np.ndarray:
        """Events from each priced row to the next, so that none is lost on a row without a price."""
        return np.add.reduceat(values[: self.rows[-1] + 1], self.rows[:-1] + 1)

    def changes(self, level: np.ndarray) -> np.ndarray:
        """The log steps of a level that holds until its next value."""
        held = carried_forward(np.where(level > 0, level, np.nan)[:, None])[self.rows, 0]
        return np.nan_to_num(np.diff(np.log(held)))

    def day(self, step: int) -> str:
        return stamp_text(self.dates[step + 1])

    def rounding(self) -> np.ndarray:
        """How far two quotes of one price may differ: a cent."""
        return np.clip(0.0101 / self.price[1:], 5e-4, 0.01)


def noise(gaps: np.ndarray) -> float:
    """The size of a usual move. Days without a trade would make a thin market look calm."""
    gaps = gaps[gaps != 0] if np.count_nonzero(gaps) >= 5 else gaps
    return max(1.5 * float(np.median(np.abs(gaps))), LEAST_NOISE) if len(gaps) else LEAST_NOISE


def _fit(moves: np.ndarray, scale: float) -> np.ndarray:
    return -2.5 * np.log1p((moves / scale) ** 2 / 4)  # Student's t, 4 degrees of freedom


def _choice(gap: np.ndarray, at: int, steps: np.ndarray, quiet: np.ndarray) -> int:
    """Which of these steps undoes the move at `at`. The first, unless the bars up to then show another."""
    before = gap[:at][quiet[:at]]
    scale, size = noise(before), np.abs(steps).max()
    fits = _fit(gap[at] + steps, scale)
    telling = size > LARGE or fits.max() - fits[0] > DECISIVE or (size > 4 * scale and len(before) >= 10)
    return int(fits.argmax()) if telling else 0


@dataclass
class Events:
    """`names` gives each role's column. Those that the user `stated` are to be applied."""

    names: Mapping[str, str]
    stated: Collection[str]
    precedents: Mapping[str, np.ndarray] = field(default_factory=dict)
    overturned: bool = False  # some symbol's first event went against the column's name
    applied: Counter[str] = field(default_factory=Counter)
    included: Counter[str] = field(default_factory=Counter)
    _doubts: dict[tuple[str, int, int], list[tuple[np.ndarray, str]]] = field(default_factory=dict)
    _support: dict[str, list[np.ndarray]] = field(default_factory=dict)
    _backwards: list[str] = field(default_factory=list)
    _compared: int = 0

    @property
    def presumed_included(self) -> bool:
        """yfinance writes its events beside prices that are adjusted for them."""
        return "stocksplits" in plain(self.names.get("split", "")) and not {"split", "dividend"} & {
            *self.stated
        }

    def steps(self, moves: Moves, columns: Mapping[str, np.ndarray]) -> np.ndarray:
        """The log of what a holder gets on each bar beyond the move of the price."""
        due, told = self._from_the_vendors_returns(moves, columns)
        if "factor" in columns:
            stepped = np.where(told, 0, self._from_factor(moves, columns["factor"]))
            due, told = due + stepped, told | (np.abs(stepped) > _ROUNDING)
        if count := int(np.count_nonzero(np.abs(due) > _ROUNDING)):
            self.applied["adjustment"] += count
        blank = np.zeros(moves.rows[-1] + 1)
        splits, cash = columns.get("split", blank), columns.get("dividend", blank)
        split = self._single(moves, "split", np.log(np.where(splits > 0, splits, 1.0))) * ~told
        cash = self._single(moves, "dividend", np.where(cash > 0, cash, 0.0)) * ~told
        quiet = (split == 0) & (cash == 0) & (due == 0)
        split = self._from_splits(moves, split, quiet)
        return due + split + self._from_dividends(moves, cash, split, columns.get("raw_close"), quiet)

    def _from_the_vendors_returns(
        self, moves: Moves, columns: Mapping[str, np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """By how much an adjusted previous close or a total return differs, and on which bars."""
        steps, least = np.full(len(moves.gap), np.nan), moves.rounding()
        if "prev_close" in columns:
            days, before = moves.dates.astype("datetime64[D]"), columns["prev_close"][moves.rows[1:]]
            steps = np.log(moves.price[:-1] / np.where((before > 0) & (days[1:] > days[:-1]), before, np.nan))
            wrong = (steps < -least) & (steps > -LARGE)  # no event costs a holder a little
            self._backwards += [f"{moves.symbol} on {moves.day(at)}" for at in np.flatnonzero(wrong).tolist()]
            self._compared += len(steps)
        elif "total_return" in columns:
            gross = 1 + columns["total_return"][moves.rows[1:]]
            gross[(gross <= 0) | (np.diff(moves.rows) > 1)] = np.nan
            steps, least = np.log(gross * moves.price[:-1] / moves.price[1:]), np.full_like(least, 5e-4)
            if ((steps < -least) & (steps > -LARGE)).mean() > 0.1:
                steps[:] = np.nan  # the returns of other bars than these
        told = np.abs(steps) > least
        return np.where(told, steps, 0.0), told

    def _from_factor(self, moves: Moves, factor: np.ndarray) -> np.ndarray:
        """Vendors multiply by a factor or divide by it. Some give each event's own, and 1 on other days."""
        level = factor[moves.rows]
        steps = moves.changes(np.where(np.isnan(carried_forward(factor[:, None])[:, 0]), 1.0, factor))
        first = int((level > 0).argmax())
        steps[1:][(level[2:] == 1) & (level[:-2] == 1)] = 0
        quiet = np.abs(steps) <= _ROUNDING
        if first and not _choice(moves.gap, first - 1, steps[first - 1] * np.array([0, 1, -1]), quiet):
            steps[first - 1], quiet[first - 1] = 0, True  # the column only starts there
        if quiet.all():
            return np.zeros_like(steps)
        start = int(quiet.argmin())
        steps[:start] = 0
        gains = steps * np.sign(steps[start])  # small steps are payouts
        due = self._settled("factor", moves, moves.gap, np.array([gains, -gains, 0 * gains]), quiet)
        for at in np.flatnonzero((np.abs(due) > LARGE) & (np.abs(moves.gap + due) > np.abs(moves.gap)))[:1]:
            raise UserError(
                f"Column '{self.names['factor']}' steps on {moves.day(int(at))} for {moves.symbol}, and the "
                "price does not. Correct that row, or pass --adjusted to take the prices as they are."
            )
        if not due.any():
            self.included["adjustment"] += int((~quiet).sum())
        return due

    def _single(self, moves: Moves, role: str, values: np.ndarray) -> np.ndarray:
        many = len(moves.rows) > 20 and np.count_nonzero(values) > len(moves.rows) / 2
        if many and np.median(np.diff(moves.dates)) < 5 * DAY:
            raise UserError(
                f"{moves.symbol} has a {role} on most bars, so column '{self.names[role]}' does not hold "
                "single events. Remove it, or pass --adjusted to take the prices as they are."
                + f" If it is a running factor, pass --columns factor='{self.names[role]}'."
                * (role == "split")
            )
        return moves.summed(values)

    def _from_splits(self, moves: Moves, split: np.ndarray, quiet: np.ndarray) -> np.ndarray:
        """Most splits show by themselves. One that is too small follows the last large one."""
        due, raw = np.zeros_like(split), not self.presumed_included
        for at in np.flatnonzero(split).tolist():
            step, large = split[at], abs(split[at]) > LARGE
            if large and abs(moves.gap[at] - step) < abs(step) / 4:
                step = -step  # some vendors write two-for-one as 0.5
            options = np.array([step, 0] if raw else [0, step])
            due[at] = options[_choice(moves.gap, at, options, quiet)]
            raw = bool(due[at]) if large else raw
            (self.applied if due[at] else self.included)["split"] += 1
        return due

    def _from_dividends(
        self, moves: Moves, cash: np.ndarray, split: np.ndarray, raw: np.ndarray | None, quiet: np.ndarray
    ) -> np.ndarray:
        if not cash.any():
            return cash
        payout, gap = np.log1p(cash / moves.price[1:]), moves.gap + split
        raw_splits = np.flatnonzero(np.abs(split) > LARGE)
        if raw is not None and not np.isnan(raw).all():  # cash may be in its unit, or already in the close
            unadjusted = np.where(np.isnan(raw[moves.rows]), moves.price, raw[moves.rows])
            options = np.array([payout, np.log1p(cash / unadjusted[1:])])
            options *= (np.abs(np.diff(np.log(moves.price / unadjusted)) - options) > options / 2).all(axis=0)
        elif len(raw_splits) and raw_splits[0] <= (cash > 0).argmax():
            options = payout[None]
        else:
            options = np.array([0 * payout, payout] if self.presumed_included else [payout, 0 * payout])
        due = self._settled("dividend", moves, gap, options, quiet)
        if len(raw_splits) and raw is None and not due.any():
            raise self._in_doubt("dividend", moves.symbol)
        self.applied["dividend"] += int(np.count_nonzero(due))
        self.included["dividend"] += int(np.count_nonzero(cash) - np.count_nonzero(due))
        return due

    def _settled(
        self, role: str, moves: Moves, gap: np.ndarray, options: np.ndarray, quiet: np.ndarray
    ) -> np.ndarray:
        """The row of `options` that the first event points to. Keeps what all events say of the others."""
        events = (np.abs(options) > (_ROUNDING if role == "factor" else 0)).any(axis=0)
        if not events.any():
            return options[0]
        at = int(events.argmax())
        if role in self.stated and len(options) > 1 and not options[-1].any():
            options = options[:-1]
        fits = _fit(gap[events] + options[:, events], noise(gap[quiet]))
        dates, applies = moves.dates[1:][events], options.any(axis=1)
        allowed = np.arange(len(options))
        if not applies.all():
            support = fits[applies.argmax()] - fits[applies.argmin()]
            self._support.setdefault(role, []).append(np.rec.fromarrays([dates, support], names="date,raw"))
            earlier = self.precedents.get(role)
            known = 0 if earlier is None else earlier["raw"][earlier["date"] < dates[0]].sum()
            if (known if applies[0] else -known) > DECISIVE:
                allowed = allowed[applies == applies[0]]
        chosen = int(allowed[_choice(gap, at, options[allowed, at], quiet)])
        self.overturned |= bool(applies[chosen] != applies[0])
        against = (fits - fits[chosen]).sum(axis=1)
        self._doubts.setdefault((role, len(options), chosen), []).append((against, moves.symbol))
        return options[chosen]

    def with_precedents(self) -> Events:
        """For a second reading, in which one odd day does not outweigh other symbols' earlier events."""
        return Events(self.names, self.stated, {role: np.concatenate(x) for role, x in self._support.items()})

    def confirm(self) -> None:
        """Stops if the events as a whole speak against what was applied."""
        for (role, *_), doubts in self._doubts.items():
            against = np.array([fits for fits, _ in doubts])
            if against.sum(axis=0).max() > DECISIVE or against.max() > 2 * DECISIVE + np.log(len(against)):
                raise self._in_doubt(role, doubts[against.max(axis=1).argmax()][1])
        if len(self._backwards) > self._compared / 2000:
            raise UserError(
                f"Column '{self.names['prev_close']}' is above the close of the row before for "
                f"{self._backwards[0]}, which no split or dividend explains. Rows may be missing. Add them, "
                "or pass --adjusted to take the prices as they are."
            )

    def _in_doubt(self, role: str, symbol: str) -> UserError:
        name = self.names[role]
        return UserError(
            f"It is not clear whether the prices of {symbol} are adjusted for column '{name}': its first "
            "event and the later ones disagree. If they are, pass --adjusted. If not, pass --columns "
            f"{role}='{name}'."
        )

    def notes(self) -> list[str]:
        notes = []
        for counts, sentence in (
            (self.applied, "Applied {}."),
            (self.included, "The prices already include {}."),
        ):
            events = [
                counted(counts[noun], noun) for noun in ("split", "dividend", "adjustment") if counts[noun]
            ]
            notes += [sentence.format(" and ".join(events))] if events else []
        return notes
