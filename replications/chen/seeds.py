"""Networks that differ only in their seed, trained as one stack: several times faster than one by one."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from ...backtests.prepare import PreparedRun
from ...feeds.bars import Bars
from ...signals.base import Signal
from ...signals.walk.forecast_table import ForecastTable
from ...signals.walk.walk_forward import forecast


class Stack(NamedTuple):
    """Each seed's forecasts, and the CPU seconds of training for each network."""

    forecasts: list[ForecastTable]
    seconds: float


def train_seeds(prepared: PreparedRun, seeds: Sequence[int]) -> Stack:
    """What a run that never refits would forecast with each of these seeds."""
    signal, schedule = prepared.signal, prepared.schedule
    assert signal is not None and len(schedule.refits) == 1
    past = prepared.bars.window(schedule.window_start(schedule.first), schedule.first, signal.next_open)
    models = [signal.fresh() for _ in seeds]
    signal.refits_per_stack(1)  # loads torch, which is no part of the training time
    began = time.process_time()
    signal.fit_stack(models, [past.seeded(seed) for seed in seeds])
    seconds = (time.process_time() - began) / len(seeds)
    return Stack([forecast(_trained(model), prepared.bars, schedule) for model in models], seconds)


def _trained(model: Signal) -> Signal:
    """A signal with nothing left to fit."""

    class Trained(Signal):
        kind, next_open = model.kind, model.next_open

        def predict(self, past: Bars) -> Any:
            return model.predict(past)

    return Trained()
