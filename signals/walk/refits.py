"""Running a block of refits: the only place that calls a signal. It runs here or on any worker."""

import random
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ...core.errors import PluginError, UserError, blame
from ...core.user_state import ONE_AT_A_TIME, UserCode, leaving_no_state
from ...feeds.bars import Bars
from ...feeds.schedule import Schedule
from ..base import EXTRAS, Forecast, Signal
from ..batched import Batched, Causal
from ..per_symbol import by_label, per_symbol

BARS_PER_CALL = 256
CELLS_PER_CALL = 500_000


@dataclass
class RefitBlock:
    """A signal's answers on consecutive bars, as it gave them, and what each of its fits returned.

    `forgot` says that state outside `self` was undone at each refit. Stored blocks of one `edition` are known
    to come from the same code.
    """

    columns: dict[str, np.ndarray]
    class_edges: tuple[float, ...] = ()
    fit_notes: list[dict[str, np.ndarray]] = field(default_factory=list)
    forgot: bool = False
    edition: str = ""

    def repeats(self, other: RefitBlock) -> bool:
        """Whether it has the other's answers, as far as it goes."""
        return all(
            name in other.columns and np.array_equal(rows, other.columns[name][: len(rows)], equal_nan=True)
            for name, rows in self.columns.items()
        )

    def column(self, name: str, shape: tuple[int, ...]) -> np.ndarray:
        """Made when first asked for, with `shape` for each bar."""
        if name not in self.columns:
            self.columns[name] = np.full((len(self.columns["value"]), *shape), np.nan)
        return self.columns[name]


def run_refits(
    signal: Signal,
    bars: Bars,
    schedule: Schedule,
    spans: Sequence[range],
    before_fit: Callable[[Bars], None] | None = None,
) -> RefitBlock:
    """Fits a fresh copy of `signal` at the start of each span, and asks it on each of the span's bars."""
    first, symbols, next_open = spans[0].start, bars.symbols, signal.next_open
    values = np.full((spans[-1].stop - first, len(symbols)), np.nan)
    block = RefitBlock({"value": values})
    stacked = signal.refits_per_stack(len(symbols)) > 1
    batch = max(1, min(BARS_PER_CALL, CELLS_PER_CALL // len(symbols)))
    bar, step = first, "fit"

    def past_on(bar: int) -> Bars:
        return bars.window(schedule.window_start(bar), bar, next_open)

    try:
        if isinstance(signal, Causal) and signal.answers_ranges():
            step = "predict"
            values[:] = signal.answer_rows(bars[: spans[-1].stop], first)
            block.fit_notes = [{} for _ in spans]
            return block
        if stacked:
            if before_fit:
                before_fit(past_on(first))
            models = [signal.fresh() for _ in spans]
            stack_notes = signal.fit_stack(models, [past_on(span.start) for span in spans])
        for number, span in enumerate(spans):
            bar, step = span.start, "fit"
            if before_fit and not stacked:
                before_fit(past_on(bar))
            model, past = models[number] if stacked else signal.fresh(), past_on(bar)
            block.fit_notes.append(
                _numbers(stack_notes[number] if stacked else model.fit(past), len(symbols))
            )
            step = "predict"
            if isinstance(model, Batched) and model.keeps_bars_apart():
                for bar in span[::batch]:
                    pasts = [past_on(each) for each in range(bar, span.stop)[:batch]]
                    _store_bars(block, bar - first, model.answer_pasts(pasts))
                continue
            for bar in span:
                answer = model.predict(past if bar == span.start else past_on(bar))
                if isinstance(answer, Forecast):
                    _store_extras(block, bar - first, answer, symbols)
                    answer = answer.value
                values[bar - first] = per_symbol(answer, symbols)
    except (Exception, SystemExit) as error:
        raise blame(f"Signal {signal.cli_name()}, in {step} on {bars.date_text(bar)}", error) from error
    return block


def attempt_refits(
    signal: Signal, bars: Bars, schedule: Schedule, spans: Sequence[range]
) -> RefitBlock | Exception:
    """An error takes its block's place, so that the earliest is reported whichever worker ends first."""
    try:
        return (_run_apart if UserCode.of(signal) else run_refits)(signal, bars, schedule, spans)
    except (UserError, PluginError) as error:
        return error


def _run_apart(signal: Signal, bars: Bars, schedule: Schedule, spans: Sequence[range]) -> RefitBlock:
    """Runs a user's code so that no refit depends on what ran before it in this process, or beside it."""
    run = partial(run_refits, signal, bars, schedule)
    sample = spans if signal.refits_per_stack(len(bars.symbols)) > 1 else spans[:1]
    with ONE_AT_A_TIME, _generators_kept(), leaving_no_state(signal) as memory:
        assert memory is not None
        block = run(spans, _seed_generators)
        if memory.keep_if_harmless(lambda: run(sample, _seed_generators).repeats(block)):
            return block

        def forget(past: Bars) -> None:
            memory.restore()
            _seed_generators(past)

        return replace(run(spans, forget), forgot=True)


def _seed_generators(past: Bars) -> None:
    """Libraries draw from these when they are given no generator."""
    seed = int(past.rng().integers(2**32))
    random.seed(seed)
    np.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)


@contextmanager
def _generators_kept() -> Iterator[None]:
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_rng_state, torch.get_rng_state())
        yield


def _store_extras(block: RefitBlock, row: int, answer: Forecast, symbols: tuple[str, ...]) -> None:
    for name in EXTRAS:
        given = getattr(answer, name)
        if given is None:
            continue
        if name == "classes":
            block.class_edges = tuple(map(float, answer.class_edges))
            labelled = isinstance(given, pd.DataFrame) and not isinstance(given.index, pd.RangeIndex)
            given = np.asarray(by_label(given, symbols, np.nan) if labelled else given, dtype=float)
            if given.shape != (len(symbols), len(block.class_edges) + 1):
                raise UserError(
                    f"classes has shape {given.shape}; it needs a row for each of {len(symbols)} symbols "
                    "and one more column than class_edges."
                )
        else:
            given = per_symbol(given, symbols)
        block.column(name, given.shape)[row] = given


def _store_bars(block: RefitBlock, row: int, answer: Forecast) -> None:
    block.class_edges = tuple(map(float, answer.class_edges))
    for name in ("value", *EXTRAS):
        if (given := getattr(answer, name)) is not None:
            block.column(name, given.shape[1:])[row : row + len(given)] = given


def _numbers(notes: Any, symbols: int) -> dict[str, np.ndarray]:
    """The numbers among what `fit` returned; `return self`, a habit from scikit-learn, has none."""
    if not isinstance(notes, Mapping):
        return {}
    arrays = {str(name): np.array(value) for name, value in notes.items()}
    return {name: a for name, a in arrays.items() if a.dtype.kind in "biuf" and a.shape in ((), (symbols,))}
