"""Several signals combined by their ranks."""

import math
from collections.abc import Callable, Sequence
from itertools import batched
from typing import Any, Self

import numpy as np

from ..core.errors import UserError
from ..core.values import Interval, split_call
from ..feeds.bars import Bars
from .base import FitNotes, Forecast, Signal, as_dict
from .catalog import SIGNALS
from .inputs.labels import Label
from .kernels.percentiles import percentiles
from .per_symbol import per_symbol
from .walk.notes import FLAGS, distinct, flagged, read_notes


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
        self.reads_benchmark = any(model.reads_benchmark for model in models)
        wanted = [model.default_data for model in models if model.default_data != Signal.default_data]
        self.default_data = wanted[0] if wanted else Signal.default_data
        self.trained_until = max(filter(None, (model.training_ends() for model in models)), default=None)
        self.warm_refits, self._age = math.lcm(*(model.warm_refits + 1 for model in models)) - 1, 0
        self.cacheable = all(
            isinstance(member, str) and member.partition("(")[0] in SIGNALS.built_in and model.cacheable
            for member, model in zip(self.members, models)
        )

    def declared_label(self) -> Label:
        """A vote's sign is about the universe only if every member's is."""
        labels = [model.declared_label() for model in self._models]
        kinds = {label.kind for label in labels}
        kind = "return" if "return" in kinds else labels[0].kind if len(kinds) == 1 else "rank"
        return Label(kind, self.horizon, min(label.skip for label in labels))

    def bars_before_window(self) -> int:
        return max(model.bars_before_window() for model in self._models)

    def learns(self) -> bool:
        return any(model.learns() for model in self._models)

    def warm_from(self, previous: Self) -> Self:
        """Each member starts from scratch whenever it would on its own."""
        self._age = previous._age + 1
        self._models = [
            model.warm_from(earlier) if self._age % (model.warm_refits + 1) else model
            for model, earlier in zip(self._models, previous._models)
        ]
        return self

    def refits_per_stack(self, symbols: int) -> int:
        return max(model.refits_per_stack(symbols) for model in self._models)

    def fit(self, past: Bars) -> FitNotes:
        return self.fit_stack([self], [past])[0]

    @classmethod
    def fit_stack(cls, signals: Sequence[Self], pasts: Sequence[Bars]) -> Sequence[FitNotes]:
        by_member = [_fit_copies(copies, pasts) for copies in zip(*(signal._models for signal in signals))]
        combined: list[FitNotes] = []
        for signal, past, returned in zip(signals, pasts, zip(*by_member)):
            flags = {flag: _any_flagged(returned, flag, past) for flag in FLAGS}
            signal._failed = flags["failed"]
            combined.append(flags | signal._members_notes(returned))
        return combined

    def _members_notes(self, returned: Sequence[FitNotes]) -> dict[str, Any]:
        names = distinct(tuple(model.cli_name() for model in self._models))
        return {
            f"{member}.{name}": note
            for member, notes in zip(names, returned)
            for name, note in as_dict(notes).items()
            if name not in FLAGS
        }

    def predict(self, past: Bars) -> np.ndarray:
        answers = np.empty((len(self._models), len(past.symbols)))
        for values, model in zip(answers, self._models):
            answer = _naming(model, model.predict, past)
            answer = answer.value if isinstance(answer, Forecast) else answer
            values[:] = _naming(model, per_symbol, answer, past.symbols)
        return mean_ranks(answers, past.universe[-1] & ~np.isnan(past.close[-1]) & ~self._failed)


def mean_ranks(answers: np.ndarray, live: np.ndarray) -> np.ndarray:
    """Each symbol's mean over the rows of its rank, less the rank that 0 would have, over the number ranked.

    That keeps a row's order and signs. Ties share a rank, and only `live`, finite values take part.
    """
    voting = live & np.isfinite(answers)
    answers = np.where(voting, answers, np.nan)
    with np.errstate(invalid="ignore"):
        zero = ((answers < 0).sum(axis=1) + (answers <= 0).sum(axis=1)) / 2 / voting.sum(axis=1)
        votes = (percentiles(answers) - zero[:, None]).sum(axis=0, where=voting) / voting.sum(axis=0)
    return votes.round(12)  # keeps a tie a tie, and a split vote at exactly 0


def _create(member: Any) -> Signal:
    spec, values = split_call(member) if isinstance(member, str) else (member, {})
    return SIGNALS.create(spec, values).fresh()


def _bars_between(refit: Interval) -> float:
    periods = {"weekly": 5, "monthly": 21, "quarterly": 63, "yearly": 252, "never": math.inf}
    return refit if isinstance(refit, int) else periods[refit]


def _fit_copies(copies: Sequence[Signal], pasts: Sequence[Bars]) -> list[FitNotes]:
    """Fits copies of one member, each on its own window, in stacks of the size that the member asks for."""
    first = copies[0]
    size = first.refits_per_stack(len(pasts[0].symbols))
    if size == 1:
        return [_naming(first, model.fit, past) for model, past in zip(copies, pasts)]
    stacks = zip(batched(copies, size), batched(pasts, size))
    return [notes for stack in stacks for notes in _naming(first, first.fit_stack, *stack)]


def _any_flagged(notes: Sequence[FitNotes], flag: str, past: Bars) -> np.ndarray:
    found = np.zeros(len(past.symbols), dtype=bool)
    for member in notes:
        found |= flagged(read_notes({flag: as_dict(member).get(flag)}, past.symbols), flag)
    return found


def _naming(member: Signal, call: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return call(*arguments)
    except UserError as error:
        raise UserError(f"member {member.cli_name()}: {error}") from error
