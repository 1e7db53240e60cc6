"""Models that learn a label from a table of inputs."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from numbers import Real
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self, cast

import numpy as np
import pandas as pd
from annotated_types import Le
from numpy.typing import ArrayLike

from ..core.errors import UserError
from ..core.limits import Count, Natural
from ..core.values import Interval, convert, split_list
from ..feeds.bars import Bars
from ..feeds.schedule import tradable
from .base import EXTRAS, FitNotes, Forecast, as_dict
from .batched import FEWEST_ROWS, FLAT, Batched
from .inputs.labels import Label, LabelKind
from .inputs.rows import Reader, Rows
from .inputs.scaling import Scaling
from .inputs.splits import TooFewDates
from .per_symbol import real_numbers
lazy from .inputs.formulas import Formulas
lazy from .inputs.formulas.listing import names_a_file
lazy from .inputs.shared import SharedInputs


class Learner(Batched):
    """Learns `label` from the formulas in `inputs`. A subclass writes `learn` and `answer`."""

    inputs: Any = "basic"
    label: LabelKind = "return"
    horizon: Count = 1
    skip: Natural = 0

    train = 756
    refit = cast(Interval, "quarterly")  # an annotation would make it a parameter
    kind = cast(Literal["score", "return"], "return")
    pooled = True

    sequence: ClassVar[int | None] = None  # each row has this many bars of its inputs
    scaled: ClassVar[bool] = True  # inputs are standardised, and gaps filled, by the training rows
    row_by_row: ClassVar[bool] = False  # no row's answer depends on another's, so bars may share a call
    precision: ClassVar[type] = np.float64

    def learn(self, rows: Rows) -> FitNotes:
        """Runs at each refit, on the rows whose label is complete. It may return what `fit` may."""
        raise NotImplementedError

    def answer(self, rows: Rows) -> ArrayLike | Forecast:
        """One number for each row."""
        raise NotImplementedError

    def __init__(self, **values: Any) -> None:
        super().__init__(**values)
        self._declare()

    def changed(self, values: dict[str, Any]) -> Self:
        twin = super().changed(values)
        twin._declare()
        return twin

    def _declare(self) -> None:
        """Apart from `validate`, which a subclass may replace."""
        for method in ("learn", "answer"):
            if getattr(type(self), method) is getattr(Learner, method):
                raise UserError(f"The learner {type(self).__name__} needs a method `{method}(self, rows)`.")
        self._label = Label(convert("label", self.label, LabelKind), self.horizon, self.skip)
        self._steps = convert("sequence", self.sequence, Annotated[Count, Le(10_000)] | None)
        self.kind = self._own_kind() if self._label.in_returns else "score"
        self._declare_inputs()

    def _own_kind(self) -> Any:
        return type(self).kind

    def _declare_inputs(self) -> None:
        self.inputs = _listed(self.inputs)
        self._formulas: Formulas | None = Formulas(self.inputs)
        self._look_back = self._formulas.warm_up + (self._steps or 1) - 1
        self.reads_benchmark = self._formulas.reads_benchmark
        if type(self).min_history is None:  # a pooled model can answer for a symbol that it never saw
            self.min_history = self._look_back if self.pooled else None

    def declared_label(self) -> Label:
        return self._label

    def bars_before_window(self) -> int:
        return self._look_back

    def formulas_read(self) -> Formulas | None:
        """The formulas, if nothing else of the prices reaches the model."""
        own = (type(self).fit, type(self).predict)
        return self._formulas if all(each.__module__.startswith(f"{__package__}.") for each in own) else None

    def fit(self, past: Bars) -> FitNotes:
        if self._label.kind != "return" and len(past.symbols) < 2:
            raise UserError(f"the label {self._label.kind} compares symbols, and the data has only one.")
        rows = self._training_rows(past)
        if self.pooled:
            return self._learn(replace(rows, rng=past.rng()))
        order = np.argsort(rows.columns, kind="stable")
        edges = rows.columns[order].searchsorted(np.arange(len(past.symbols) + 1))
        earlier = vars(self).pop("by_symbol", {})  # in a warm refit, each symbol continues from its own
        copies = {
            column: earlier.get(past.symbols[column]) or self.fresh()
            for column in np.flatnonzero(past.listed[-1]).tolist()
        }
        notes = {
            column: copy._learn(
                replace(rows[order[edges[column] : edges[column + 1]]], rng=past.rng(past.symbols[column]))
            )
            for column, copy in copies.items()
        }
        self.by_symbol = {past.symbols[column]: copy for column, copy in copies.items() if copy._learnt}
        return _merged(notes, past.symbols)

    def _learn(self, rows: Rows) -> FitNotes:
        self._learnt = False
        if len(rows) < FEWEST_ROWS or rows.labels.std() < FLAT:
            return {"failed": True}
        self._scaling = self._scaling_of(rows) if self.scaled else None
        try:
            notes = self.learn(self._scaling.applied(rows) if self._scaling else rows)
        except TooFewDates:
            if self.pooled:
                raise
            return {"failed": True}  # a young symbol
        self._learnt = not (isinstance(notes, Mapping) and np.all(notes.get("failed", False)))
        return notes

    def _scaling_of(self, rows: Rows) -> Scaling:
        read = getattr(rows.read, "latest", rows.read)
        return Scaling.of(read(rows.bars, rows.columns), 0.0 if self._formulas else FLAT)

    def _training_rows(self, past: Bars) -> Rows:
        if len(past) <= self._label.reach:
            raise UserError(
                f"a label of {self._label.reach} bars does not fit in a window of {len(past)}. Raise --train."
            )
        labels = self._label.values(past)
        bars, columns = np.nonzero(tradable(past) & ~np.isnan(labels))
        known = labels[bars, columns], self._label.ends(past)[bars, columns]
        return replace(self._rows(past, bars, columns, training=True), known=known)

    def _rows_to_answer(self, pasts: Sequence[Bars]) -> Rows:
        latest = pasts[-1]
        bars = latest.window(len(latest) - len(pasts), len(latest) - 1)  # it may start before the window
        return self._rows(bars, *np.nonzero(tradable(bars)))

    def _rows(self, past: Bars, bars: np.ndarray, columns: np.ndarray, training: bool = False) -> Rows:
        assert self._formulas is not None
        shared = SharedInputs(self._formulas, self.precision, past, (self._steps or 1) - 1, training)
        read = shared.read if self._steps is None else _Sequences(shared.read, self._steps)
        return Rows(self._formulas.names, past.stamps, past.symbols, bars, columns, read)

    def answers_rows_apart(self) -> bool:
        """A subclass's own `answer` must say `row_by_row` for itself."""
        owner = next(each for each in type(self).__mro__ if {"answer", "row_by_row"} & vars(each).keys())
        return bool(vars(owner).get("row_by_row"))

    def answer_pasts(self, pasts: Sequence[Bars]) -> Forecast:
        rows, answer = (
            self._rows_to_answer(pasts),
            Forecast(np.full((len(pasts), len(pasts[0].symbols)), np.nan)),
        )
        if self.pooled:
            served = [(self, rows)] if self._learnt else []
        else:
            served = [
                (self.by_symbol[symbol], rows[rows.columns == column])
                for column, symbol in enumerate(rows.universe)
                if symbol in self.by_symbol
            ]
        together = self.answers_rows_apart()
        for model, own in served:
            own = model._scaling.applied(own) if model._scaling else own
            ends = [0, len(own)] if together else own.bars.searchsorted(np.arange(len(pasts) + 1))
            for start, stop in pairwise(ends):
                if len(part := own[start:stop]):
                    part = replace(part, calendar=part.calendar[: part.bars[-1] + 1])
                    _place(model.answer(part), part, answer)
        return answer


class _Sequences:
    """Reads each cell's last `steps` bars."""

    def __init__(self, latest: Reader, steps: int) -> None:
        self.latest, self._steps = latest, steps

    def __call__(self, bars: np.ndarray, columns: np.ndarray) -> np.ndarray:
        last = self.latest(bars, columns)
        inputs = np.empty((len(bars), self._steps, last.shape[1]), last.dtype)
        inputs[:, -1] = last
        for back in range(1, self._steps):
            inputs[:, -1 - back] = self.latest(bars - back, columns)
        return inputs


def _listed(inputs: Any) -> Any:
    """A list as the command line spells it. Files get their whole path, so that a run repeats elsewhere."""
    if isinstance(inputs, str) and "\n" not in inputs and not os.path.isfile(inputs):
        text = inputs.strip()
        items = split_list(text[1:-1] if text[:1] + text[-1:] == "[]" else text)
        inputs = items[0] if len(items) == 1 else items
    if isinstance(inputs, list | tuple):
        return [_listed(item) for item in inputs]
    is_file = isinstance(inputs, Path) or (isinstance(inputs, str) and names_a_file(inputs))
    return str(Path(inputs).expanduser().absolute()) if is_file else inputs


def _place(given: Any, rows: Rows, answer: Forecast) -> None:
    """Writes a model's answer for `rows` into arrays of (bars, symbols)."""
    given = given if isinstance(given, Forecast) else Forecast(given)
    answer.class_edges, grid = given.class_edges, np.shape(answer.value)  # type: ignore[arg-type]
    for name in ("value", *EXTRAS):
        if (values := getattr(given, name)) is None and name != "value":
            continue
        each = (len(given.class_edges) + 1,) if name == "classes" else ()
        numbers = real_numbers(values, "`answer`", "row")
        if numbers.squeeze().shape != tuple(size for size in (len(rows), *each) if size != 1):
            raise UserError(f"`answer` returned shape {numbers.shape} as {name} for {len(rows):,} rows.")
        if getattr(answer, name) is None:
            setattr(answer, name, np.full(grid + each, np.nan))
        getattr(answer, name)[rows.bars, rows.columns] = numbers.reshape(len(rows), *each)


def _merged(notes: dict[int, FitNotes], symbols: Sequence[str]) -> FitNotes:
    """Each symbol's notes as one fit's: numbers by symbol, the mean of a Series, and the distinct texts."""
    found: dict[str, dict[int, Any]] = {}
    for column, own in notes.items():
        for name, value in as_dict(own).items():
            found.setdefault(name, {})[column] = value
    merged: dict[str, Any] = {"failed": np.ones(len(symbols), dtype=bool)}
    merged["failed"][list(notes)] = False
    for name, values in found.items():
        given = list(values.values())
        if all(isinstance(each, pd.Series) for each in given):
            merged[name] = pd.DataFrame(given).mean()
        elif all(isinstance(each, Real | np.bool) for each in given):
            blank = False if name in ("failed", "unconverged") else np.nan
            merged.setdefault(name, np.full(len(symbols), blank))[list(values)] = given
        elif all(isinstance(each, str) for each in given):
            merged[name] = "; ".join(dict.fromkeys(given))
        else:
            merged[name] = {symbols[column]: each for column, each in values.items()}
    return merged


def importances(sizes: ArrayLike, names: Sequence[str]) -> pd.Series:
    """Each input's share of the whole."""
    sizes = np.abs(np.asarray(sizes, dtype=float))
    return pd.Series(sizes / (sizes.sum() or 1.0), index=list(names), name="importance")
