"""Choosing a signal's parameters inside a training window, by a walk forward through its second half."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
lazy import optuna

from ...core.errors import UserError
from ...core.plugins.user_state import UserCode
from ...feeds.bars import Bars
from ...feeds.schedule import Schedule, tradable
from ..base import Signal
from ..inputs.labels import Label
from ..kernels.percentiles import percentiles
from .notes import flagged

TRIALS, SPLITS = 30, 3
MADE_AHEAD = 256  # a space up to this size has all its signals made, and so checked, before the run
FEWEST_RANKED = 5  # symbols
FEWEST_BARS = 10  # to validate on
CHOSEN = "tuned."  # before a parameter's name in fits.csv, which has the next four columns too
SCORE, TRIED, UNSCORED, ERROR = "tuning.score", "tuning.tried", "tuning.unscored", "tuning.error"

type Choice = tuple[int, ...]  # a place in each list of values
type Walk = Callable[[Signal, Bars, Schedule, list[range]], Any]  # `run_refits`


@dataclass(eq=False)
class Tuning:
    """`space` lists each parameter's values. They are laid over `given` and `source`, a class or a signal."""

    source: Any
    given: dict[str, Any]
    space: dict[str, list[Any]]
    trials: int = TRIALS
    splits: int = SPLITS
    by: Literal["error", "ic"] | None = None
    made: dict[Choice, Signal] = field(default_factory=dict)

    @classmethod
    def of(cls, signal: Signal) -> Self | None:
        return vars(signal).get("_tuning")

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    @property
    def size(self) -> int:
        return math.prod(map(len, self.space.values()))

    def values(self, choice: Choice) -> dict[str, Any]:
        return {name: listed[place] for (name, listed), place in zip(self.space.items(), choice)}

    def fixed(self) -> dict[str, Any]:
        """The parameters that are neither tuned nor worked out from those."""
        first, *others = (model.parameters_as_given() for model in self.made.values())
        varying = {
            name
            for name, value in first.items()
            if _is_plain(value) and any(repr(other.get(name)) != repr(value) for other in others)
        }
        return {
            name: value
            for name, value in first.items()
            if name not in (varying - {*self.given}) | {*self.space}
        }

    def signal(self, create: Callable[[dict[str, Any]], Signal]) -> Signal:
        """The signal that stands for all candidates in a run: it asks for as much data as any of them."""
        self._make_ahead(create)
        models = list(self.made.values())
        if len(set(map(_purpose, models))) > 1:
            raise UserError(
                "--tune can only choose among models with the same label, horizon, warm_refits and end of "
                f"pretraining, and {' or '.join(self.space)} changes that. Vary it in a study."
            )
        signal, learns = max(models, key=lambda model: model.bars_before_window()).fresh(), models[0].learns()
        # With nothing to fit, `train` is what one forecast reads, and validation needs as much again.
        signal.train = max(model.train for model in models) * (1 if learns else 2)
        if any(model.min_history is not None for model in models):
            signal.min_history = max(m.train if m.min_history is None else m.min_history for m in models)
        signal.kind = "return" if all(model.kind == "return" for model in models) else "score"
        signal.pooled = all(model.pooled or not model.learns() for model in models)
        signal.cacheable = all(model.cacheable for model in models)
        signal.reads_benchmark = any(model.reads_benchmark for model in models)
        self.by = self.by or ("error" if signal.kind == "return" else "ic")
        if self.by == "error" and signal.kind != "return":
            raise UserError(f"{signal.cli_name()} gives scores, which have no error. Use --tune-by ic.")
        vars(signal).pop("_user_code", None)
        vars(signal)["_tuning"] = self
        if code := UserCode(signal):
            vars(signal)["_user_code"] = code
        return signal

    def _make_ahead(self, create: Callable[[dict[str, Any]], Signal]) -> None:
        """Some combinations may be invalid, but a value that works in none is a mistake."""
        errors: dict[Choice, UserError] = {}
        for choice in self._all() if self.size <= MADE_AHEAD else self._samples():
            try:
                self.made[choice] = create(self.given | self.values(choice))
            except UserError as error:
                errors[choice] = error
        working = {each for choice in self.made for each in enumerate(choice)}
        for choice, refusal in errors.items():
            if not self.made or (self.size <= MADE_AHEAD and not working.issuperset(enumerate(choice))):
                raise refusal
            for (axis, place), value in zip(enumerate(choice), self.values(choice).values()):
                if (axis, place) not in working and not _is_number(value):
                    raise refusal

    def _all(self) -> Iterator[Choice]:
        return product(*(range(len(listed)) for listed in self.space.values()))

    def _samples(self) -> list[Choice]:
        """The ends of the ranges in combination, with every value that is not a number."""
        axes = [
            sorted({0, len(listed) - 1}) if all(map(_is_number, listed)) else list(range(len(listed)))
            for listed in self.space.values()
        ]
        if math.prod(map(len, axes)) <= MADE_AHEAD:
            return list(product(*axes))
        ends = [tuple(places[end] for places in axes) for end in (0, -1)]
        singly = [
            (*end[:at], place, *end[at + 1 :])
            for end in ends
            for at in range(len(axes))
            for place in axes[at]
        ]
        return list(dict.fromkeys(singly))

    def candidate(self, choice: Choice) -> Signal:
        if choice in self.made:
            model = self.made[choice].fresh()
        else:
            values = self.given | self.values(choice)
            model = self.source(**values) if isinstance(self.source, type) else self.source.changed(values)
        vars(model)["_choice"] = choice
        return model

    def choose(self, history: Bars, start: int, walk: Walk) -> tuple[Signal, dict[str, Any]]:
        """The best candidate, unfitted, and notes on it. The window is `history` from row `start` on."""
        usual = next(iter(self.made))
        validation = Validation(history, start, self.made[usual].declared_label(), self.splits)
        scores: dict[Choice, float] = {}
        errors: list[UserError] = []

        def score(choice: Choice) -> float:
            if choice not in scores:
                scores[choice] = math.nan
                try:
                    forecasts = validation.forecasts(self.candidate(choice), walk)
                    scores[choice] = validation.score(forecasts, self.by == "error")
                except UserError as error:
                    errors.append(error)
            return scores[choice]

        if self.size > self.trials:
            self._search(score, int(history.rng().integers(2**32)))
        else:
            for choice in self.made if self.size <= MADE_AHEAD else self._all():
                score(choice)
        scored = sorted(choice for choice in scores if not math.isnan(scores[choice]))
        if errors and len(errors) == len(scores):
            raise UserError(
                f"no value of --tune works on half of the window, which validation fits on. {errors[0]}"
            )
        best = max(scored, key=scores.__getitem__, default=usual)
        notes = {CHOSEN + name: _shown(value) for name, value in self.values(best).items()}
        counts = {SCORE: scores.get(best, math.nan), TRIED: len(scores), UNSCORED: len(scores) - len(scored)}
        return self.candidate(best), notes | counts | {ERROR: str(errors[0]) if errors else None}

    def _search(self, score: Callable[[Choice], float], seed: int) -> None:
        """Numbers are searched by their order, and other values as categories."""
        kinds = optuna.distributions
        axes = {
            name: kinds.IntDistribution(0, len(listed) - 1)
            if all(map(_is_number, listed))
            else kinds.CategoricalDistribution(range(len(listed)))
            for name, listed in self.space.items()
        }
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        try:
            sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=max(self.trials // 3, 1))
            search = optuna.create_study(direction="maximize", sampler=sampler)
            for _ in range(self.trials):
                trial = search.ask(axes)
                found = score(tuple(trial.params[name] for name in axes))
                search.tell(trial, -math.inf if math.isnan(found) else found)
        finally:
            optuna.logging.set_verbosity(verbosity)


class Validation:
    """The second half of a window, in consecutive splits. Each is forecast by a fit on the bars before it.

    That fit sees no later bar, so it has no label that reaches into its split. Only the labels that are
    complete inside the window are scored.
    """

    def __init__(self, history: Bars, start: int, label: Label, splits: int) -> None:
        past = history[start:]
        rows = np.arange(len(past) - len(past) // 2, len(past) - label.reach)
        if len(rows) < max(splits, FEWEST_BARS):
            raise UserError(
                f"a window of {len(past):,} bars leaves {len(rows):,} for --tune to validate on, and it "
                f"needs {max(splits, FEWEST_BARS)}. Raise --train, or lower the horizon or --tune-splits."
            )
        self._parts = np.array_split(rows - rows[0], splits)
        known = tradable(past)[rows]
        for part in self._parts:  # as in a run, a symbol needs some history
            known[part] &= (~np.isnan(past.returns[: rows[part[0]] + 1])).mean(axis=0) >= 0.5
        self._labels = np.where(known, label.values(past)[rows], np.nan)
        self._known = ~np.isnan(self._labels)
        counts = self._known.sum(axis=1)
        ranked = counts.any() and np.median(counts[counts > 0]) >= FEWEST_RANKED
        self._ranks = np.nan_to_num(percentiles(self._labels) - 0.5) if ranked else None
        first, refits = start + int(rows[0]), start + rows[[part[0] for part in self._parts]]
        self._history = history
        self._schedule = Schedule(first, start + int(rows[-1]), first + 1 - start, True, 0, refits)

    def forecasts(self, model: Signal, walk: Walk) -> np.ndarray:
        block = walk(model, self._history, self._schedule, self._schedule.spans())
        values = np.where(self._known, block.columns["value"], np.nan)
        for part, notes in zip(self._parts, block.fit_notes):
            values[part] = np.where(flagged(notes, "failed"), np.nan, values[part])
        return values

    def score(self, forecasts: np.ndarray, by_error: bool) -> float:
        """Higher is better. A missing forecast counts as zero, but a split with none at all gives NaN."""
        silent = any(self._known[part].any() and np.isnan(forecasts[part]).all() for part in self._parts)
        labels = np.nan_to_num(self._labels)
        if silent or np.isinf(forecasts).any() or not labels.any():
            return math.nan
        if by_error:
            return float(1 - ((np.nan_to_num(forecasts) - labels) ** 2).sum() / (labels**2).sum())
        if self._ranks is not None:
            forecasts, labels = percentiles(forecasts) - 0.5, self._ranks
        forecasts = np.nan_to_num(forecasts)
        return float((forecasts * labels).sum() / (np.linalg.norm(forecasts) * np.linalg.norm(labels) or 1.0))


def tuning_notes(fits: pd.DataFrame) -> list[str]:
    if UNSCORED not in fits or not (unscored := fits[UNSCORED].sum()):
        return []
    cause = f"The first error: {fits[ERROR].dropna().iloc[0]}" if ERROR in fits else "Raise --train."
    return [
        f"{unscored:,.0f} of the {fits[TRIED].sum():,.0f} trials of --tune gave no forecasts to validate, "
        f"when fitted on part of the window, and could not be chosen. {cause}"
    ]


def same_choice(one: Signal, other: Signal) -> bool:
    return vars(one).get("_choice") == vars(other).get("_choice")


def ordered(values: list[Any]) -> list[Any]:
    """Without repeats, and numbers from low to high."""
    distinct = list({repr(value) if _is_plain(value) else id(value): value for value in values}.values())
    return sorted(distinct) if all(map(_is_number, distinct)) else distinct


def _purpose(model: Signal) -> tuple[Any, ...]:
    return model.declared_label(), model.next_open, model.training_ends(), model.warm_refits


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.number) and not isinstance(value, bool)


def _is_plain(value: Any) -> bool:
    return isinstance(value, str | int | float | tuple | list | Mapping | None)


def _shown(value: Any) -> Any:
    """As a note: a number, or as it would be typed."""
    if isinstance(value, tuple | list):
        return f"[{','.join(str(_shown(item)) for item in value)}]"
    return str(value).lower() if isinstance(value, bool | None) else value
