"""The forecasts on a run's last bars, from no more fits than those depend on."""

from dataclasses import replace

import numpy as np

from ..backtests.prepare import PreparedRun
from ..core.workers import Workers
from ..feeds.schedule import Schedule
from ..signals.walk.forecast_table import ForecastTable
from ..signals.walk.refits import Fitted, attempt_refits, chain_head
from ..signals.walk.store import stored_walk
from ..signals.walk.walk_forward import assemble
from .kept import Kept, attributes
from .seen_prices import anchors, on_scale_of


def forecasts_from(prepared: PreparedRun, bar: int, last: int | None = None) -> ForecastTable:
    """A table of the whole period, with forecasts at least from `bar` to the end, or to `last`."""
    if prepared.signal is None:
        assert prepared.given is not None
        return prepared.given
    schedule = prepared.schedule
    part = _part(
        schedule, chain_head(prepared.signal, schedule, bar), schedule.last if last is None else last
    )
    with stored_walk(prepared.signal, prepared.bars, part, prepared.store, prepared.workers()) as walk:
        made = walk.finish()
    prepared.store.finish()
    return _in_period(made, part, schedule)


def going_on(prepared: PreparedRun, kept: Kept | None, whole: bool) -> tuple[ForecastTable, Kept | None]:
    """The last bar's forecasts, or the `whole` period's, and the model to keep for the next evening.

    A `kept` model answers each bar since its last, at the prices' scale that it was fitted on.
    """
    signal, bars, schedule = prepared.signal, prepared.bars, prepared.schedule
    if signal is None:
        return forecasts_from(prepared, schedule.first), None
    head = start = chain_head(signal, schedule, schedule.last)
    earlier = None
    if kept is not None and not whole and (answered := _last_answered(kept, prepared)) >= head:
        earlier = Fitted(kept.into(signal), kept.extra["notes"], generators=kept.extra["generators"])
        start, bars = answered + 1, on_scale_of(kept.closes, bars)
    part = _part(schedule, _refit_on(schedule, start), schedule.last)
    spans = [range(max(span.start, start), span.stop) for span in part.spans()]
    (block,) = Workers(1).map(attempt_refits, [(signal, bars, schedule, spans, earlier, True)])
    if isinstance(block, Exception):
        if earlier is None:
            raise block
        return going_on(prepared, None, whole)  # the kept model may be at fault
    block.columns = {name: _padded(rows, start - part.first, 0) for name, rows in block.columns.items()}
    table = _in_period(assemble(signal, bars, part, [block]), part, schedule)
    if whole and head > schedule.first:
        rows = slice(head - schedule.first)
        for name, values in _arrays(forecasts_from(prepared, schedule.first, head - 1)).items():
            if getattr(table, name) is None:
                setattr(table, name, values)
            getattr(table, name)[rows] = values[rows]
    fit = block.fitted
    extra = {"notes": fit.notes, "generators": fit.generators, "refit": bars.dates[schedule.refits[-1]]}
    return table, Kept(attributes(fit.model), anchors(bars), extra) if fit.whole else None


def _last_answered(kept: Kept, prepared: PreparedRun) -> int:
    """-1 unless the model is one of this schedule, with a column for each of these symbols."""
    bars, schedule = prepared.bars, prepared.schedule
    bar = int(bars.dates.get_indexer(kept.closes.index[-1:])[0])
    fits = tuple(kept.closes.columns) == bars.symbols and schedule.first <= bar < schedule.last
    return bar if fits and bars.dates[_refit_on(schedule, bar)] == kept.extra["refit"] else -1


def _refit_on(schedule: Schedule, bar: int) -> int:
    return int(schedule.refits[schedule.refits <= bar][-1])


def _part(schedule: Schedule, first: int, last: int) -> Schedule:
    """From the refit on `first`. An expanding window keeps its start."""
    train = schedule.train + (first - schedule.first if schedule.expanding else 0)
    refits = schedule.refits[(schedule.refits >= first) & (schedule.refits <= last)]
    return replace(schedule, first=first, last=last, train=train, refits=refits)


def _in_period(table: ForecastTable, part: Schedule, schedule: Schedule) -> ForecastTable:
    around = part.first - schedule.first, schedule.last - part.last
    arrays = {name: _padded(values, *around) for name, values in _arrays(table).items()}
    return replace(table, **arrays)  # type: ignore[arg-type]


def _arrays(table: ForecastTable) -> dict[str, np.ndarray]:
    return {name: values for name, values in vars(table).items() if isinstance(values, np.ndarray)}


def _padded(rows: np.ndarray, before: int, after: int) -> np.ndarray:
    return np.pad(rows, [(before, after), *[(0, 0)] * (rows.ndim - 1)], constant_values=np.nan)
