"""Walking a signal through its schedule, a block of refits at a time."""

from collections.abc import Generator, Iterable
from contextlib import AbstractContextManager, closing
from itertools import batched, islice

import numpy as np
import pandas as pd

from ...core.console import progress
from ...core.errors import UserError
from ...core.workers import Workers
from ...feeds.bars import Bars
from ...feeds.schedule import Schedule, seasoned, tradable
from ..base import Signal
from .forecast_table import ForecastTable, rows_seen
from .notes import Named, Notes, flagged, table_of
from .refits import Fitted, RefitBlock, attempt_refits, chain_head, fits_anything, stack_size
from .tuning import SCORE

REFITS_PER_BLOCK = 16
BARS_PER_BLOCK = 256


class WalkForward(AbstractContextManager):
    """A signal's forecasts, made as they are asked for. Use it in a `with` block.

    `blocks` answer `block_spans`, in order. Workers may compute them ahead of the questions. They are the
    same blocks either way, so the numbers do not depend on the workers.
    """

    def __init__(
        self, signal: Signal, bars: Bars, schedule: Schedule, blocks: Iterable[RefitBlock | Exception]
    ) -> None:
        self.signal, self.bars, self.schedule = signal, bars, schedule
        rows = slice(schedule.first, schedule.last + 1)
        self._seasoned = seasoned(bars, schedule.min_history)[rows]
        self._allowed = self._seasoned & tradable(bars)[rows]
        self._listed = bars.listed[rows]
        values, label = np.full(self._allowed.shape, np.nan), signal.declared_label()
        self._forecasts = ForecastTable(
            values, kind=signal.kind, horizon=label.horizon, label_kind=label.kind, skip=label.skip
        )
        self._forecasts.trained_until = signal.training_ends()
        self._forecasts.seen = rows_seen(bars.dates[rows], self._forecasts.trained_until)
        self._counts: dict[str, list[int]] = {"fitted": [], "failed": [], "unconverged": []}
        self._cells: dict[str, dict[int, float | str]] = {}  # what `fit` returned, by name and refit
        self._named: dict[str, dict[int, Named]] = {}
        self._ready = 0
        self._spans = iter(schedule.spans())
        self._filling = self._fill(blocks)

    def __exit__(self, *exception: object) -> None:
        self._filling.close()

    def through(self, row: int) -> ForecastTable:
        while row >= self._ready:
            next(self._filling)
        return self._forecasts

    def finish(self) -> ForecastTable:
        for _ in self._filling:
            pass
        if fits_anything(self.signal):
            dates = self.bars.dates[self.schedule.refits]
            cells = {name: pd.Series(column) for name, column in self._cells.items()}
            fits = pd.DataFrame(self._counts).join(pd.DataFrame(cells))
            fits.insert(0, "date", dates)
            self._forecasts.fits = fits
            self._forecasts.learnt = {name: table_of(notes, dates) for name, notes in self._named.items()}
            if SCORE in fits and fits[SCORE].isna().all():
                raise UserError(
                    f"Signal {self.signal.cli_name()}: no value of --tune gave forecasts to validate, in any "
                    "window. Validation fits on half of a window, so raise --train."
                )
            failed, fitted = fits["failed"].sum(), fits["fitted"].sum()
            if failed > fitted:
                raise UserError(
                    f"Signal {self.signal.cli_name()}: {failed} of {failed + fitted} fits failed. "
                    "Check that the prices vary and that --train is long enough for the model."
                )
        return self._forecasts

    def _fill(self, blocks: Iterable[RefitBlock | Exception]) -> Generator[None]:
        with progress(f"Forecasting with {self.signal.cli_name()}", len(self._allowed)) as advance:
            for block in blocks:
                if isinstance(block, Exception):
                    raise block
                self._accept(block)
                advance(len(block.columns["value"]))
                yield

    def _accept(self, block: RefitBlock) -> None:
        """Keeps the answers for the symbols that can be forecast."""
        first = self.schedule.first
        if fits_anything(self.signal):
            self._note_fits(block.fit_notes)
        rows = slice(self._ready, self._ready + len(block.columns["value"]))
        kept = self._allowed[rows] & ~np.isnan(block.columns["value"])
        for name, answers in block.columns.items():
            if getattr(self._forecasts, name) is None:
                setattr(self._forecasts, name, np.full((len(self._allowed), *answers.shape[1:]), np.nan))
            stored = getattr(self._forecasts, name)[rows]
            np.copyto(stored, answers, where=kept if answers.ndim == 2 else kept[:, :, None])
            self._refuse_impossible(name, stored, first + rows.start)
        self._forecasts.class_edges = block.class_edges or self._forecasts.class_edges
        self._ready = rows.stop

    def _note_fits(self, notes: list[Notes]) -> None:
        """Counts a block's fits, and takes away the forecasts of the symbols that they leave out."""
        spans = list(islice(self._spans, len(notes)))
        starts = np.array([span.start for span in spans]) - self.schedule.first
        due = self._seasoned[starts] & self._listed[starts]
        failed, unconverged = np.zeros((2, *due.shape), dtype=bool)
        for row, noted in enumerate(notes):
            failed[row], unconverged[row] = flagged(noted, "failed"), flagged(noted, "unconverged")
        fitted, lengths = due & ~failed, list(map(len, spans))
        served = np.repeat(~failed if self.signal.pooled else fitted, lengths, axis=0)
        self._allowed[starts[0] : starts[0] + len(served)] &= served
        for number, (noted, symbols) in enumerate(zip(notes, fitted), len(self._counts["fitted"])):
            for name, value in noted.items():
                if isinstance(value, Named):
                    self._named.setdefault(name, {})[number] = value
                    if value.names != self.bars.symbols:
                        continue
                    value = value.values
                if name != "date" and name not in self._counts:
                    self._cells.setdefault(name, {})[number] = _cell(value, symbols)
        outcomes = [fitted, due & failed, fitted & unconverged]
        if self.signal.pooled:  # one fit, however many symbols it serves
            lost = failed.all(axis=1, keepdims=True)
            outcomes = [~lost, lost, (unconverged & ~failed).any(axis=1, keepdims=True)]
        for counts, flags in zip(self._counts.values(), outcomes):
            counts += flags.sum(axis=1).tolist()

    def _refuse_impossible(self, name: str, values: np.ndarray, first_bar: int) -> None:
        wrong = np.isinf(values)
        if name != "value":
            wrong |= (values < 0) | (values > (np.inf if name == "volatility" else 1 + 1e-6))
        if wrong.any():
            cell = tuple(np.argwhere(wrong)[0])
            raise UserError(
                f"Signal {self.signal.cli_name()}, in predict on {self.bars.date_text(first_bar + cell[0])}: "
                f"{'the forecast' if name == 'value' else name} for {self.bars.symbols[cell[1]]} is "
                f"{values[cell]}. Return NaN for no forecast."
            )


def _cell(note: np.ndarray | str, fitted: np.ndarray) -> float | str:
    if isinstance(note, str):
        return note
    kept = note[fitted] if note.ndim else note
    return kept.mean() if kept.size else np.nan


def assemble(
    signal: Signal, bars: Bars, schedule: Schedule, blocks: Iterable[RefitBlock | Exception]
) -> ForecastTable:
    with WalkForward(signal, bars, schedule, blocks) as walk:
        return walk.finish()


def forecast(signal: Signal, bars: Bars, schedule: Schedule, jobs: int | None = 1) -> ForecastTable:
    """Every forecast of a schedule, with nothing kept on disk."""
    tasks = [(signal, bars, schedule, spans) for spans in block_spans(signal, bars, schedule)]
    with closing(Workers(jobs).map(attempt_refits, tasks)) as blocks:
        return assemble(signal, bars, schedule, blocks)


def fitted_on(signal: Signal, bars: Bars, schedule: Schedule, bar: int) -> Fitted:
    """The fit in force on `bar`, made again, as it stands after answering there."""
    head = chain_head(signal, schedule, bar)
    spans = [span[: bar + 1 - span.start] for span in schedule.spans() if head <= span.start <= bar]
    (block,) = Workers(1).map(attempt_refits, [(signal, bars, schedule, spans, None, True)])
    if isinstance(block, Exception):
        raise block
    return block.fitted


def block_spans(signal: Signal, bars: Bars, schedule: Schedule) -> list[list[range]]:
    """The schedule's refits in blocks, each a unit of work that depends on no other.

    So a block holds whole chains: a fit from scratch, and the warm refits that follow it.
    """
    spans, chain = schedule.spans(), signal.warm_refits + 1
    size = stack_size(signal, len(bars.symbols))
    if size == 1:
        size = max(1, min(REFITS_PER_BLOCK, BARS_PER_BLOCK // max(map(len, spans))))
    return list(map(list, batched(spans, min(max(size // chain, 1) * chain, len(spans)))))
