"""A few refits of one signal, run in the ways that would expose a fault."""

import dataclasses
import time
from collections.abc import Callable
from contextlib import nullcontext
from itertools import batched
from typing import Any

import numpy as np

from ..analyzers.forecasts.leaks import find_leak
from ..core.errors import PluginError, UserError
from ..core.plugins.user_state import UserCode
from ..core.workers import Workers
from ..feeds.bars import Bars
from ..feeds.calendar import bars_per_year
from ..feeds.load import load_data
from ..feeds.schedule import Schedule
from ..feeds.sources.simulated import simulate
from ..signals.base import EXTRAS, Signal
from ..signals.walk.forecast_table import ForecastTable
from ..signals.walk.levels import LEVELS_ADVICE, reads_levels
from ..signals.walk.refits import RefitBlock, run_refits, stack_size
from ..signals.walk.walk_forward import assemble, block_spans, forecast
from .benchmark_field import with_benchmark
from .plugins import create_plugins
from .settings import READER_SETTINGS, Settings, pick

SYMBOLS, REFITS, BARS_PER_REFIT = 5, 4, 10
LONG_BARS = 1260  # a slow leak shows only over years
ROUNDING = 1e-9  # of the largest forecast
STACK_ROUNDING = 1e-3  # single precision, in stacks of another size


def attempt(run: Callable[..., ForecastTable], *arguments: Any) -> ForecastTable | str:
    try:
        return run(*arguments)
    except (UserError, PluginError) as error:
        return str(error)


def _invented(rows: int, seed: int) -> Bars:
    bars = simulate(SYMBOLS, rows, seed)
    fields = {name: bars[name] for name in bars.fields}
    extras = {"raw_close": bars.close.copy(), "group": np.tile(np.arange(SYMBOLS) % 2, (rows, 1))}
    return Bars(bars.dates, bars.symbols, fields | extras)


def _unguarded(signal: Signal, bars: Bars, schedule: Schedule, spans: list[range]) -> RefitBlock | Exception:
    """A block with none of a run's seeding and forgetting, which would hide the faults."""
    code = UserCode.of(signal)
    try:
        with code.importing() if code else nullcontext():
            return run_refits(signal, bars, schedule, spans)
    except (UserError, PluginError) as error:
        return error


class AuditRuns:
    """A few refits of one signal, to be run in several ways."""

    def __init__(self, settings: Settings) -> None:
        signal, *_ = create_plugins(settings)
        assert signal is not None
        self.signal: Signal = signal
        signal.warm_refits = min(signal.warm_refits, 1)  # two chains, to be run apart and in reverse
        train = settings["train"] or signal.train
        history = train if signal.min_history is None else signal.min_history
        first = max(train + signal.bars_before_window(), history)
        rows = first + REFITS * BARS_PER_REFIT
        source = _invented(rows, settings["seed"]) if settings["data"] is None else settings["data"]
        dataset = load_data(source, **pick(settings, *READER_SETTINGS))
        bars = with_benchmark(dataset, settings) if signal.reads_benchmark else dataset.bars
        if len(bars) < rows:
            raise UserError(f"The check needs {rows} bars and the data has {len(bars)}. Lower --train.")
        self.long = None if settings["data"] is None else bars[-first - LONG_BARS :].seeded(settings["seed"])
        self.source = bars[-rows:].seeded(settings["seed"])
        self.bars = self._rebuilt(lambda name, values: None)
        refits = np.arange(first, rows, BARS_PER_REFIT)
        self.schedule = Schedule(first, rows - 1, train, settings["window"] == "expanding", history, refits)
        self.workers = Workers(2)
        self.stacked = stack_size(signal, len(bars.symbols)) > 1

    def _rebuilt(self, change: Callable[[str, np.ndarray], None], rows: int | None = None) -> Bars:
        """New arrays, so that nothing of the original lies behind them."""
        source = self.source[:rows]
        fields = {name: source[name].copy() for name in source.fields}
        for name, values in fields.items():
            change(name, values)
        return Bars(source.dates, source.symbols, fields, source.universe).seeded(source.seed)

    def run(self, bars: Bars | None = None) -> ForecastTable:
        bars = self.bars if bars is None else bars
        refits = self.schedule.refits[self.schedule.refits < len(bars)]
        schedule = dataclasses.replace(self.schedule, last=len(bars) - 1, refits=refits)
        tasks = [(self.signal, bars, schedule, spans) for spans in block_spans(self.signal, bars, schedule)]
        return assemble(self.signal, bars, schedule, list(Workers(1).map(_unguarded, tasks)))

    def on_workers(self) -> ForecastTable:
        blocks = self._blocks(self._chains(), self.workers)
        return assemble(self.signal, self.bars, self.schedule, blocks)

    def backwards(self) -> ForecastTable:
        blocks = self._blocks(self._chains()[::-1], Workers(1))
        return assemble(self.signal, self.bars, self.schedule, blocks[::-1])

    def _chains(self) -> list[tuple[range, ...]]:
        return list(batched(self.schedule.spans(), self.signal.warm_refits + 1))

    def _blocks(self, chains: list[tuple[range, ...]], workers: Workers) -> list[RefitBlock | Exception]:
        tasks = [(self.signal, self.bars, self.schedule, spans) for spans in chains]
        return list(workers.map(_unguarded, tasks))

    def altered(self, cut: int) -> Bars:
        """Every value after bar `cut` moves, and each return changes its sign and size."""
        rng = np.random.default_rng(cut)
        later = np.nan_to_num(self.source.returns[cut + 1 :])
        factors = np.exp(
            np.cumsum(-later * rng.uniform(1.5, 3, later.shape) + rng.normal(0, 1e-3, later.shape), 0)
        )

        def change(name: str, values: np.ndarray) -> None:
            known = int(name == "open" and self.signal.next_open)
            values[cut + 1 + known :] *= factors[known:]
            if name not in ("open", "high", "low", "close", "raw_close"):
                values[cut + 1 :] *= rng.uniform(0.5, 2, later.shape)
                values[cut + 1 :] += rng.random(later.shape)

        return self._rebuilt(change)

    def shortened(self, cut: int) -> Bars:
        return self._rebuilt(lambda name, values: None, cut + 1 + self.signal.next_open)

    def first_fault(self, expected: ForecastTable, variant: Callable[[int], Bars], when: str) -> str | None:
        """Cuts on a refit, between two and on the eve of one."""
        for row in (0, BARS_PER_REFIT + 3, 3 * BARS_PER_REFIT - 1):
            found = attempt(self.run, variant(self.schedule.first + row))
            if fault := self.compare(expected.head(row + 1), found, when):
                return fault
        return None

    def compare(self, expected: ForecastTable, found: ForecastTable | str, when: str) -> str | None:
        if isinstance(found, str):
            return found
        for name in ("value", *EXTRAS):
            before, after = getattr(expected, name), getattr(found, name)
            if before is None or after is None:
                continue
            tolerance = np.nanmax(np.abs(before), initial=0) * (STACK_ROUNDING if self.stacked else ROUNDING)
            moved = ~np.isclose(after[: len(before)], before, rtol=0, atol=tolerance, equal_nan=True)
            if moved.any():
                cell = tuple(np.argwhere(moved)[0])
                return (
                    f"the {name.replace('value', 'forecast')} for {self.bars.symbols[cell[1]]} on "
                    f"{self.bars.date_text(self.schedule.first + cell[0])} moved from {before[cell]:.6g} to "
                    f"{after[cell]:.6g} {when}."
                )
        return None

    def too_good(self) -> str | None:
        """A signal that reads the prices from their file ignores ours, so no alteration can show it."""
        bars, first = self.long or self.bars, self.schedule.first
        refits = np.linspace(first, len(bars), REFITS, endpoint=False, dtype=int)
        schedule = dataclasses.replace(self.schedule, last=len(bars) - 1, refits=refits)
        if isinstance(found := attempt(forecast, self.signal, bars, schedule), str):
            return found
        leak = find_leak(found.value, bars[first:], bars_per_year(bars.dates), self.signal.next_open)
        return leak and f"from {bars.date_text(first)} on, {leak}. Does it, or an input, read later prices?"

    def levels(self) -> str | None:
        leak = reads_levels(self.signal, self.bars, self.schedule, self.schedule.last)
        return leak and f"{leak}. {LEVELS_ADVICE}"

    def untidy(self) -> str | None:
        """Each kind of untidiness gets a symbol; with few symbols, they take turns."""
        first, columns = self.schedule.first, len(self.bars.symbols)
        kinds = ["late", "gaps", "constant"]
        for turn in [kinds] if columns > len(kinds) else [[kind] for kind in kinds]:

            def change(name: str, values: np.ndarray, turn: list[str] = turn) -> None:
                for column, kind in enumerate(turn):
                    if kind == "late":
                        values[: first + BARS_PER_REFIT + 5, column] = np.nan
                    elif kind == "gaps":
                        values[3::7, column] = values[first + BARS_PER_REFIT, column] = np.nan
                    else:
                        values[:, column] = 100.0

            found = attempt(self.run, self._rebuilt(change))
            if isinstance(found, str) and not (columns == 1 and "fits failed" in found):
                return found
            if columns > len(turn) and not isinstance(found, str) and np.isnan(found.value).all():
                return f"from {self.bars.date_text(first)} on, one untidy symbol left all without a forecast."
        return None

    def timings(self) -> tuple[float, float]:
        """Seconds for one fit and for one bar, of all symbols."""
        first = self.schedule.first
        past = self.bars.window(self.schedule.window_start(first), first, self.signal.next_open)
        model, began = self.signal.fresh(), time.perf_counter()
        model.fit_stack([model], [past])
        fitted = time.perf_counter()
        for _ in range(BARS_PER_REFIT):
            model.predict(past)
        return fitted - began, (time.perf_counter() - fitted) / BARS_PER_REFIT
