"""Several signals combined by their ranks."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Self

import numpy as np

from ..core.errors import UserError
from ..core.values import Interval
from ..feeds.bars import Bars
from .answers import per_symbol
from .base import FitNotes, Forecast, Signal
from .calls import split_call
from .catalog import SIGNALS


class Ensemble(Signal):
    """Averages other signals' ranks, each counted from where its forecasts change sign."""

    members: tuple[Any, ...] = ("momentum", "reversal", "ar")

    def validate(self) -> None:
        if not self.members:
            raise UserError("members is empty. Name some signals, as in members=[momentum,reversal(days=3)].")
        self._models = models = [_create(member) for member in self.members]
        self._failed: np.ndarray = np.array(False)
        learners = [model for model in models if model.learns()]
        self.train = max(model.train for model in models)
        self.refit = max((model.refit for model in learners or models), key=_bars_between)
        waits = [model.train if model.min_history is None else model.min_history for model in models]
        self.min_history = None if all(model.min_history is None for model in models) else max(waits)
        self.horizon = min(model.horizon for model in models)
        self.pooled = all(model.pooled for model in learners)
        self.next_open = any(model.next_open for model in models)
        wanted = [model.default_data for model in models if model.default_data != Signal.default_data]
        self.default_data = wanted[0] if wanted else Signal.default_data
        self.cacheable = all(
            isinstance(member, str) and member.partition("(")[0] in SIGNALS.built_in and model.cacheable
            for member, model in zip(self.members, models)
        )

    def learns(self) -> bool:
        return any(model.learns() for model in self._models)

    def refits_per_stack(self, symbols: int) -> int:
        return max(model.refits_per_stack(symbols) for model in self._models)

    def fit(self, past: Bars) -> FitNotes:
        return self.fit_stack([self], [past])[0]

    @classmethod
    def fit_stack(cls, signals: Sequence[Self], pasts: Sequence[Bars]) -> Sequence[FitNotes]:
        by_member = [_fit_copies(copies, pasts) for copies in zip(*(signal._models for signal in signals))]
        combined: list[FitNotes] = []
        for signal, past, notes in zip(signals, pasts, zip(*by_member)):
            signal._failed = _any_flagged(notes, "failed", past)
            combined.append(
                {"failed": signal._failed, "unconverged": _any_flagged(notes, "unconverged", past)}
            )
        return combined

    def predict(self, past: Bars) -> np.ndarray:
        live = past.universe[-1] & ~np.isnan(past.close[-1]) & ~self._failed
        total, votes = np.zeros(len(live)), np.zeros(len(live))
        for model in self._models:
            with _naming(model):
                answer = model.predict(past)
                values = per_symbol(answer.value if isinstance(answer, Forecast) else answer, past.symbols)
            ranked = live & np.isfinite(values)
            total[ranked] += ranks_from_zero(values[ranked])
            votes += ranked
        # Rounding keeps a tie a tie, and a split vote at exactly 0.
        return np.round(total / np.where(votes > 0, votes, np.nan), 12)


def ranks_from_zero(values: np.ndarray) -> np.ndarray:
    """Ranks less the rank that 0 would have, over their number: the values' order and signs. Ties share."""
    ordered, sought = np.sort(values), np.append(values, 0.0)
    ranks = (ordered.searchsorted(sought, "left") + ordered.searchsorted(sought, "right")) / 2
    return (ranks[:-1] - ranks[-1]) / len(values)


def _create(member: Any) -> Signal:
    spec, values = split_call(member) if isinstance(member, str) else (member, {})
    return SIGNALS.create(spec, values).fresh()


def _bars_between(refit: Interval) -> float:
    return refit if isinstance(refit, int) else {"weekly": 5, "monthly": 21, "never": math.inf}[refit]


def _fit_copies(copies: Sequence[Signal], pasts: Sequence[Bars]) -> list[FitNotes]:
    """Fits copies of one member, each on its own window, in stacks of the size that the member asks for."""
    first = copies[0]
    size = first.refits_per_stack(len(pasts[0].symbols))
    with _naming(first):
        if size == 1:
            return [model.fit(past) for model, past in zip(copies, pasts)]
        stacks = [slice(start, start + size) for start in range(0, len(pasts), size)]
        return [notes for stack in stacks for notes in first.fit_stack(copies[stack], pasts[stack])]


def _any_flagged(notes: Sequence[FitNotes], flag: str, past: Bars) -> np.ndarray:
    flagged = np.zeros(len(past.symbols), dtype=bool)
    for member in notes:
        if isinstance(member, Mapping):
            flagged |= np.asarray(member.get(flag, False), dtype=bool)
    return flagged


@contextmanager
def _naming(member: Signal) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"member {member.label()}: {error}") from error
