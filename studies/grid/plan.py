"""A grid's models and rules, made ready over the same out-of-sample dates."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from ...analyzers.significance import MIN_BARS
from ...backtests.prepare import PreparedRun, prepare
from ...backtests.settings import READER_SETTINGS, Day, Settings, changed, pick
from ...core.errors import PluginError, UserError
from ...core.plugins.parameters import Plugin
from ...feeds.dataset import Dataset
from ...feeds.load import load_data
from ...signals.base import Signal
from ...signals.walk.forecast_table import rows_seen
from ...strategies.rules import RULES, Rule
from .variants import Choice, Grid, identity

FAILURES = (UserError, PluginError)  # what fails a variant, and not the study
MOST_HOPELESS = 1000


@dataclass(frozen=True)
class Trading:
    """A rule, and the settings that it trades under."""

    rule: Rule
    values: dict[str, Any]

    def applied(self, model: PreparedRun) -> PreparedRun:
        """What `prepare` would give for this variant, in a few microseconds."""
        return replace(model, settings=cast(Settings, model.settings | self.values), rule=self.rule)


@dataclass
class Plan:
    """`models` and `tradings` follow the grid's lists. One that cannot work is replaced by its error."""

    grid: Grid
    models: list[PreparedRun | Exception]
    tradings: list[Trading | Exception]
    notes: list[str]

    def __len__(self) -> int:
        return len(self.grid.variants)

    @cached_property
    def shared(self) -> PreparedRun:
        """Any model, for what they all have in common: the data and the dates."""
        return next(model for model in self.models if isinstance(model, PreparedRun))

    @cached_property
    def trained_until(self) -> str | None:
        """The latest end of any model's pretraining."""
        signals = [model.signal for model in self.models if isinstance(model, PreparedRun) and model.signal]
        return max(filter(None, (signal.training_ends() for signal in signals)), default=None)

    def plugins(self) -> list[Plugin]:
        signals = [model.signal for model in self.models if isinstance(model, PreparedRun) and model.signal]
        return [*signals, *(trading.rule for trading in self.tradings if isinstance(trading, Trading))]

    def prepared(self, variant: int) -> PreparedRun:
        model, trading = self.parts(variant)
        return trading.applied(replace(model, notes=list(model.notes)))

    def parts(self, variant: int) -> tuple[PreparedRun, Trading]:
        numbers = self.grid.variants[variant]
        model, trading = self.models[numbers[0]], self.tradings[numbers[1]]
        if isinstance(model, Exception):
            raise model
        if isinstance(trading, Exception):
            raise trading
        return model, trading

    def variants_by_model(self) -> list[np.ndarray]:
        models = self.grid.variants[:, 0]
        return np.split(np.argsort(models, kind="stable"), np.cumsum(np.bincount(models))[:-1])


def make_plan(grid: Grid) -> Plan:
    base, notes = grid.base, list(grid.notes)
    wanted = [choice.source.default_data for choice in grid.models if choice.source is not None]
    special = [name for name in wanted if name != Signal.default_data]
    data = [*special, Signal.default_data][0] if base["data"] is None else base["data"]
    grid = replace(grid, base=changed(base, data=data))
    dataset = load_data(data, **pick(base, *READER_SETTINGS))
    models = _prepare_all(grid, dataset, base["start"])
    ready = [model for model in models if isinstance(model, PreparedRun)]
    if not ready:
        raise next(model for model in models if isinstance(model, Exception))
    latest = max(ready, key=lambda model: model.schedule.first)
    if any(model.schedule.first < latest.schedule.first for model in ready):
        start = latest.period["start"]
        notes.append(f"All variants start on {start}, the first day that suits every model.")
        models = _prepare_all(grid, dataset, start)
    plan = Plan(grid, models, [], notes)
    dates = plan.shared.bars.dates[plan.shared.schedule.first :]
    if base["start"] is None and 0 < (seen := rows_seen(dates, plan.trained_until)) < len(dates) - MIN_BARS:
        start = plan.shared.bars.date_text(plan.shared.schedule.first + seen)
        notes[len(grid.notes) :] = [
            f"All variants start on {start}, since a model's training data may run to {plan.trained_until}."
        ]
        models = _prepare_all(grid, dataset, start)
    tradings = [_trading(choice) for choice in grid.tradings]
    _refuse_hopeless(grid, tradings, max(model.capacity for model in ready))
    return Plan(grid, models, tradings, notes)


def _refuse_hopeless(grid: Grid, tradings: list[Trading | Exception], capacity: int) -> None:
    """A few variants whose k is too large are listed as failed. A flood of them is a mistake."""
    too_large = np.array(
        [isinstance(each, Trading) and each.rule.symbols_needed() > capacity for each in tradings]
    )
    count = too_large[grid.variants[:, 1]].sum()
    if count > max(MOST_HOPELESS, len(grid.variants) / 2):
        raise UserError(
            f"{count:,} of the {len(grid.variants):,} variants need more than the {capacity:,} symbols "
            "that can be traded. Lower --k or add symbols."
        )


def _prepare_all(grid: Grid, dataset: Dataset, start: Day | None) -> list[PreparedRun | Exception]:
    """Models that differ only in their seed are prepared once."""
    models: list[PreparedRun | Exception] = []
    unseeded: dict[tuple[Any, ...], PreparedRun | Exception] = {}
    for choice in grid.models:
        seed = choice.values.get("seed", grid.base["seed"])
        key = identity(choice.values | {"seed": None}), identity(choice.parameters)
        if key not in unseeded:
            unseeded[key] = _prepare(grid, choice, dataset, start)
        model = unseeded[key]
        if isinstance(model, PreparedRun):
            model = replace(model, settings=changed(model.settings, seed=seed), bars=model.bars.seeded(seed))
        models.append(model)
    return models


def _prepare(grid: Grid, choice: Choice, dataset: Dataset, start: Day | None) -> PreparedRun | Exception:
    parameters = {f"signal.{name}": value for name, value in choice.parameters.items()}
    settings = changed(grid.base, **choice.values | {"signal": choice.source}, set=parameters, start=start)
    try:
        prepared = prepare(settings, dataset)
    except FAILURES as error:
        return error
    prepared.settings = changed(prepared.settings, signal=choice.values.get("signal"))
    return prepared


def _trading(choice: Choice) -> Trading | Exception:
    try:
        return Trading(RULES.create(choice.source, choice.parameters), choice.values)
    except FAILURES as error:
        return error
