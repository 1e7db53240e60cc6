"""Running a block of refits: the only place that calls a signal. It runs here or on any worker."""

import pickle
import random
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ...core.errors import PluginError, UserError, blame
from ...core.plugins.user_state import ONE_AT_A_TIME, UserCode, leaving_no_state
from ...feeds.bars import Bars
from ...feeds.schedule import Schedule
from ..base import EXTRAS, Forecast, Signal
from ..batched import Batched, Causal
from ..per_symbol import by_label, per_symbol
from .notes import Notes, read_notes
from .tuning import Tuning, same_choice

BARS_PER_CALL = 256
CELLS_PER_CALL = 500_000
IGNORABLE = frozenset({"seed", "refit"})

type Generators = tuple[Any, Any, Any]  # the states of those in random, NumPy and torch


@dataclass
class Fitted:
    """A model as it stands after answering its span so far, with the `notes` on what its `fit` `returned`.

    `generators` are kept for a user's code. Unless it is `whole`, it wrote outside `self`, and so cannot be
    continued from in another process.
    """

    model: Signal
    notes: Notes
    returned: Any = None
    generators: Generators | None = None
    whole: bool = True


@dataclass
class RefitBlock:
    """A signal's answers on consecutive bars, as it gave them, and what each of its fits returned.

    `forgot` says that state outside `self` was undone at each refit. Stored blocks of one `edition` are known
    to come from the same code. `ignored` are the `IGNORABLE` settings that cannot have changed an answer.
    """

    columns: dict[str, np.ndarray]
    class_edges: tuple[float, ...] = ()
    fit_notes: list[Notes] = field(default_factory=list)
    forgot: bool = False
    remembered: bool = False  # a user's `predict` wrote to `self`
    edition: str = ""
    fitted: Fitted | None = None
    ignored: frozenset[str] = frozenset()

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
    earlier: Fitted | None = None,
    keep: bool = False,
) -> RefitBlock:
    """Fits `signal` at the start of each span, and asks it on each of the span's bars.

    `earlier` is the fit as it stood on the bar before the first span, and is left as it is. It answers a span
    that starts between two refits, and a warm refit continues from it. `keep` fills the block's `fitted`.
    """
    first, symbols, next_open = spans[0].start, bars.symbols, signal.next_open
    values = np.full((spans[-1].stop - first, len(symbols)), np.nan)
    block = RefitBlock({"value": values})
    batch = max(1, min(BARS_PER_CALL, CELLS_PER_CALL // len(symbols)))
    bar, step, tuning = first, "fit", Tuning.of(signal)

    def past_on(bar: int) -> Bars:
        return bars.window(schedule.window_start(bar), bar, next_open)

    def fits() -> Iterator[Fitted]:
        fit, starts = earlier and replace(earlier, model=earlier.model.fresh()), [s.start for s in spans]
        if fit is not None and first not in schedule.refits:
            if fit.generators is not None:
                _set_generators(fit.generators)
            del starts[0]
            yield fit
        if starts and stack_size(signal, len(symbols)) > 1:
            if before_fit:
                before_fit(past_on(starts[0]))
            models = [signal.fresh() for _ in starts]
            for model, returned in zip(models, signal.fit_stack(models, list(map(past_on, starts)))):
                yield Fitted(model, read_notes(returned, symbols), returned)
            return
        for start in starts:
            model, past, chosen = signal.fresh(), past_on(start), {}
            if tuning:
                walk = partial(run_refits, before_fit=before_fit)
                model, notes = tuning.choose(bars[: start + 1], schedule.window_start(start), walk)
                chosen = read_notes(notes, symbols)
            if signal.warm_refits and chain_head(signal, schedule, start) < start:
                assert fit is not None
                model = model.warm_from(fit.model) if same_choice(model, fit.model) else model
            if before_fit:
                before_fit(past)
            stacks = model.refits_per_stack(len(symbols)) > 1
            returned = model.fit_stack([model], [past])[0] if stacks else model.fit(past)
            yield (fit := Fitted(model, chosen | read_notes(returned, symbols), returned))

    try:
        if isinstance(signal, Causal) and signal.answers_ranges() and not tuning:
            step = "predict"
            values[:] = signal.answer_rows(bars[: spans[-1].stop], first)
            block.fit_notes, block.fitted = [{} for _ in spans], Fitted(signal.fresh(), {}) if keep else None
            return block
        made = fits()
        for span in spans:
            bar, step = span.start, "fit"
            model, step = (fit := next(made)).model, "predict"
            block.fit_notes.append(fit.notes)
            if isinstance(model, Causal) and model.answers_ranges():
                values[span.start - first : span.stop - first] = model.answer_rows(bars[: span.stop], bar)
                continue
            if isinstance(model, Batched) and model.keeps_bars_apart():
                for bar in span[::batch]:
                    pasts = [past_on(each) for each in range(bar, span.stop)[:batch]]
                    _store_bars(block, bar - first, model.answer_pasts(pasts))
                continue
            for bar in span:
                answer = model.predict(past_on(bar))
                if isinstance(answer, Forecast):
                    _store_extras(block, bar - first, answer, symbols)
                    answer = answer.value
                values[bar - first] = per_symbol(answer, symbols)
            if before_fit and not block.remembered:
                block.remembered = fits_anything(signal) or _has_changed(model, signal)
    except (Exception, SystemExit) as error:
        raise blame(f"Signal {signal.cli_name()}, in {step} on {bars.date_text(bar)}", error) from error
    if keep:
        block.fitted = replace(fit, generators=_generators() if before_fit else None)
    return block


def stack_size(signal: Signal, symbols: int) -> int:
    """How many refits are fitted in one call. A warm one waits for the last, and tuned ones differ."""
    return 1 if signal.warm_refits or Tuning.of(signal) else signal.refits_per_stack(symbols)


def fits_anything(signal: Signal) -> bool:
    """Whether its refits learn or choose anything."""
    return signal.learns() or Tuning.of(signal) is not None


def chain_head(signal: Signal, schedule: Schedule, bar: int) -> int:
    """The bar of the latest fit from scratch. Forecasts on `bar` depend on no refit before it."""
    number = int(schedule.refits.searchsorted(bar, "right")) - 1
    return int(schedule.refits[number - number % (signal.warm_refits + 1)])


def attempt_refits(
    signal: Signal,
    bars: Bars,
    schedule: Schedule,
    spans: Sequence[range],
    earlier: Fitted | None = None,
    keep: bool = False,
) -> RefitBlock | Exception:
    """An error takes its block's place, so that the earliest is reported whichever worker ends first."""
    assert earlier is None or earlier.whole
    bars, seeder = bars.seeded(), _Seeder()
    run = partial(run_refits, signal, bars, schedule, earlier=earlier, keep=keep)
    try:
        if UserCode.of(signal):
            together = signal.warm_refits or stack_size(signal, len(bars.symbols)) > 1
            block = _run_apart(signal, run, seeder, spans, spans if together else spans[:1])
        else:
            block = run(spans)
    except (UserError, PluginError) as error:
        return error
    mattered = {
        "seed": bars.seed_was_read or seeder.drawn_from,
        "refit": fits_anything(signal) or block.remembered or block.forgot or seeder.drawn_from,
    }
    block.ignored = frozenset(name for name in IGNORABLE if not mattered[name])
    return block


def _run_apart(
    signal: Signal,
    run: Callable[..., RefitBlock],
    seeder: _Seeder,
    spans: Sequence[range],
    sample: Sequence[range],
) -> RefitBlock:
    """Runs a user's code so that no refit depends on what ran before it in this process, or beside it."""
    with ONE_AT_A_TIME, _generators_kept(), leaving_no_state(signal) as memory:
        assert memory is not None
        block = run(spans, seeder)
        whole = not (block.fitted and memory.changed())

        def forget(past: Bars) -> None:
            memory.restore()
            seeder(past)

        if not memory.keep_if_harmless(lambda: run(sample, seeder).repeats(block)):
            block = replace(run(spans, forget), forgot=True)
        if block.fitted:
            block.fitted.whole = whole and not block.forgot
        seeder.look()
        return block


class _Seeder:
    """Seeds the generators that libraries draw from when they are given none, and notes whether any did."""

    def __init__(self) -> None:
        self.drawn_from, self._seeded = False, b""

    def __call__(self, past: Bars) -> None:
        self.look()
        seed = int(past.seeded().rng().integers(2**32))
        random.seed(seed)
        np.random.seed(seed)
        if torch := sys.modules.get("torch"):
            torch.manual_seed(seed)
        self._seeded = b"" if self.drawn_from else self._state()

    def look(self) -> None:
        torch = sys.modules.get("torch")
        if self._seeded and (self._state() != self._seeded or (torch and torch.cuda.is_initialized())):
            self.drawn_from = True

    def _state(self) -> bytes:
        *plain, tensor = _generators()
        return pickle.dumps(plain) + (b"" if tensor is None else tensor.numpy().tobytes())


def _has_changed(model: Signal, original: Signal) -> bool:
    """Whether it may differ. A list or an array counts as changed, since comparing could take long."""
    own, first = vars(model), original.parameters() | vars(original)
    return own.keys() != first.keys() or any(value is not first[name] for name, value in own.items())


def _generators() -> Generators:
    torch = sys.modules.get("torch")
    return random.getstate(), np.random.get_state(), torch and torch.get_rng_state()


def _set_generators(states: Generators) -> None:
    random.setstate(states[0])
    np.random.set_state(states[1])
    if states[2] is not None:
        sys.modules["torch"].set_rng_state(states[2])


@contextmanager
def _generators_kept() -> Iterator[None]:
    states = _generators()
    try:
        yield
    finally:
        _set_generators(states)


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
