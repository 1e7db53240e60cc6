"""Running a plan: each model's forecasts once, and then every variant's trades."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import batched
from typing import Any

import numpy as np

from ...analyzers.returns.luck import uneven_luck_p_values
from ...analyzers.returns.track import SERIES
from ...backtests.prepare import PreparedRun
from ...backtests.settings import changed
from ...core.console import progress
from ...core.errors import WorkerDied
from ...core.plugins.user_state import UserCode
from ...core.workers import Task, Workers
from ...signals.walk.forecast_table import ForecastTable
from ...signals.walk.refits import IGNORABLE, RefitBlock
from ...signals.walk.store import RefitJob, Store
from ...signals.walk.walk_forward import assemble
from ...strategies.ledger import Ledger
from ...strategies.trader import HoldingAtZero
from ..grid.plan import FAILURES, Plan, Trading
from .disk_backed import SpooledObjects, zeros
from .twins import Twins
from .variant_trader import FIGURES, VariantTrader, trade_batch

# Work goes out in waves, so that memory does not grow with the size of the study.
WAVE_CELLS = 8_000_000
BATCH_VARIANTS = 200
TRACK_CELLS = 3_000_000  # variants times bars; a larger study keeps only its best variant's track


class Sweep:
    """Arrays have a row for each variant. One that failed is in `errors`, with no figures and no returns."""

    def __init__(self, plan: Plan) -> None:
        self.plan, shared = plan, plan.shared
        self.dates = shared.bars.dates[shared.schedule.first :]
        self.index_name, self.index = shared.index()
        shared.factors()  # a fault in their file should not wait for the end
        self.figures = np.full((len(plan), len(FIGURES)), np.nan)
        self.returns, self.active, self.excess = zeros(3, len(plan), len(self.dates) - 1)
        kept = self.returns.size <= TRACK_CELLS
        self.tracks = np.full((len(plan), len(SERIES), len(self.dates) - 1 if kept else 0), np.nan)
        self.errors: dict[int, Exception] = {}
        self._forecasts = SpooledObjects()
        self._originals: dict[int, int] = {}  # the model that stands for each twin
        self._copies: dict[int, int] = {}  # and the variant
        self._failed = {
            number: model for number, model in enumerate(plan.models) if isinstance(model, Exception)
        }
        self._cells = len(self.dates) * len(shared.bars.symbols)

    def run(self, store: Store, workers: Workers) -> None:
        workers.wary = any(map(UserCode.of, self.plan.plugins()))  # a user's code may crash
        self._forecast_all(store, workers)
        self._trade_all(workers)
        self.errors = dict(sorted(self.errors.items()))
        for error in self.errors.values():
            if isinstance(error, HoldingAtZero):  # or the best would be chosen among the survivors
                raise error
        if len(self.errors) == len(self.plan):
            raise self.errors[0]

    def figure(self, name: str) -> np.ndarray:
        return self.figures[:, FIGURES.index(name)]

    def forecasts(self, variant: int) -> ForecastTable:
        model = int(self.plan.grid.variants[variant, 0])
        if model in self._failed:
            raise self._failed[model]
        return self._forecasts[self._originals.get(model, model)]

    def parts(self, variant: int) -> tuple[PreparedRun, Trading]:
        if variant in self.errors:
            raise self.errors[variant]
        return self.plan.parts(variant)

    def ledger(self, variant: int) -> Ledger:
        """A variant's whole account, traded again."""
        model, trading = self.parts(variant)
        return VariantTrader(model, self.forecasts(variant)).trade(trading)

    def _forecast_all(self, store: Store, workers: Workers) -> None:
        """Takes quick and slow models in a mixed order, so that the time so far predicts the time to go."""
        plan, twins, jobs = self.plan, Twins(self.plan.grid.models), dict[int, PreparedRun]()
        for number in np.random.default_rng(0).permutation(len(plan.models)).tolist():
            model = plan.models[number]
            if isinstance(model, PreparedRun) and model.signal is not None:
                jobs[number] = model
            elif isinstance(model, PreparedRun):
                self._forecasts[number] = model.given
        with progress("Forecasting", len(jobs) * len(self.dates)) as advance:
            while due := twins.due(jobs):
                wanted = [(number, self._job(jobs[number])) for number in due]
                # Models that train on a GPU share few processes, so the others go in waves of their own.
                kinds = [
                    [item for item in wanted if bool(item[1].gpus) == on_gpu] for on_gpu in (False, True)
                ]
                for wave in [*_waves(kinds[0], self._job_cells), *_waves(kinds[1], self._job_cells)]:
                    self._forecast(wave, store, workers, twins, advance)
        self._originals = twins.originals(jobs)

    def _job(self, model: PreparedRun) -> RefitJob:
        assert model.signal is not None
        return RefitJob(model.signal, model.bars, model.schedule, self.plan.shared.data_hash)

    def _forecast(
        self, wave: list[tuple[int, RefitJob]], store: Store, workers: Workers, twins: Twins,
        advance: Callable[[int], None],
    ) -> None:  # fmt: skip
        asked = [(job, spans) for _, job in wave for spans in job.groups]
        asked.sort(key=lambda item: item[1][0].start)
        done: dict[RefitJob, list[Any]] = {job: [] for _, job in wave}
        with closing(store.blocks(asked, workers)) as blocks:
            for block, (job, spans) in zip(blocks, asked):
                done[job].append(block)
                advance(spans[-1].stop - spans[0].start)
        for number, job in wave:
            self._assemble(number, job, made := done.pop(job))
            twins.computed(
                number, () if number in self._failed else IGNORABLE.intersection(*(b.ignored for b in made))
            )

    def _job_cells(self, item: tuple[int, RefitJob]) -> int:
        return self._cells + 1000 * len(item[1].groups)

    def _assemble(self, number: int, job: RefitJob, blocks: list[RefitBlock | Exception]) -> None:
        try:
            forecasts = assemble(job.signal, job.bars, job.schedule, blocks)
        except FAILURES as error:
            self._failed[number] = error
        else:
            self._forecasts[number] = forecasts

    def _trade_all(self, workers: Workers) -> None:
        self._find_copies()
        with progress("Trading", len(self.plan) - len(self._copies)) as advance:
            for wave in _waves(self._batches(), lambda item: self._cells + len(item[0]) * len(self.dates)):
                self._trade(wave, workers, advance)
        self._fill_copies()

    def _find_copies(self) -> None:
        """A twin's trades repeat its original's, unless a user's rule reads the seed."""
        plan = self.plan
        pairs = list(map(tuple, plan.grid.variants.tolist())) if self._originals else []
        variants = {pair: variant for variant, pair in enumerate(pairs)}
        for variant, (model, way) in enumerate(pairs):
            original, trading = variants.get((self._originals.get(model), way)), plan.tradings[way]
            if original is not None and isinstance(trading, Trading) and not UserCode.of(trading.rule):
                self._copies[variant] = original

    def _fill_copies(self) -> None:
        seeds: dict[int, list[int]] = {}
        for variant, original in self._copies.items():
            for values in (self.figures, self.returns, self.active, self.excess, self.tracks):
                values[variant] = values[original]
            if original in self.errors:
                self.errors[variant] = self.errors[original]
            elif not np.isnan(self.figure("luck_p_value")[original]):
                seeds.setdefault(self.plan.parts(variant)[0].settings["seed"], []).append(variant)
        for seed, variants in seeds.items():  # it seeds the luck test too
            bars = self.figure("bars")[variants]
            self.figure("luck_p_value")[variants] = uneven_luck_p_values(self.active[variants], bars, seed)

    def _trade(
        self, wave: list[tuple[np.ndarray, Task]], workers: Workers, advance: Callable[[int], None]
    ) -> None:
        """A batch that kills its worker is traded again one variant at a time."""
        singly: list[tuple[np.ndarray, Task]] = []
        tasks = [task for _, task in wave]
        for batch, (variants, task) in zip(workers.map_surviving(trade_batch, tasks, range(len(wave))), wave):
            if isinstance(batch, WorkerDied) and len(variants) > 1:
                singly += [
                    (variants[[at]], (*task[:2], [task[2][at]], *task[3:])) for at in range(len(variants))
                ]
                continue
            if isinstance(batch, WorkerDied):
                self.errors[int(variants[0])] = WorkerDied(f"Rule {task[2][0].rule.cli_name()}: {batch}")
            else:
                self.figures[variants] = batch.figures
                self.returns[variants], self.active[variants] = batch.returns, batch.active
                self.excess[variants], self.tracks[variants] = batch.excess, batch.tracks
                self.errors |= {int(variants[place]): error for place, error in batch.errors.items()}
            advance(len(variants))
        if singly:
            self._trade(singly, workers, advance)

    def _batches(self) -> Iterator[tuple[np.ndarray, Task]]:
        """Variants of one model, with the task that trades them."""
        plan = self.plan
        size = max(1, min(BATCH_VARIANTS, WAVE_CELLS // 8 // len(self.dates)))
        for number, variants in enumerate(plan.variants_by_model()):
            tradings = {
                variant: plan.tradings[plan.grid.variants[variant, 1]] for variant in variants.tolist()
            }
            for variant, trading in tradings.items():
                if isinstance(error := self._failed.get(number, trading), Exception):
                    self.errors[variant] = error
            left = [
                variant for variant in tradings if variant not in self.errors and variant not in self._copies
            ]
            if not left:
                continue
            full = self.forecasts(left[0])
            forecasts = replace(full, prob_up=None, classes=None, fits=full.fits[:0], learnt={})
            model = self.parts(left[0])[0]
            model = replace(model, settings=changed(model.settings, data=None, forecasts=None, factors=None))
            for part in batched(left, size):
                yield (
                    np.array(part),
                    (model, forecasts, [tradings[each] for each in part], self.index, self.tracks.size > 0),
                )


def _waves[Item](items: Iterable[Item], cells: Callable[[Item], int]) -> Iterator[list[Item]]:
    wave, total = [], 0
    for item in items:
        wave.append(item)
        total += cells(item)
        if total >= WAVE_CELLS:
            yield wave
            wave, total = [], 0
    if wave:
        yield wave
