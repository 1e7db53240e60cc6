"""The settings of `evaluate` and `screen`, which are some of a run's, and the bars that they name."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, Literal, TypedDict

from ..backtests.settings import READER_SETTINGS, Day, Pairs, Settings, pick, settings_from
from ..core.errors import unknown
from ..feeds.sources.kinds import DataSource, FilePath, ReturnUnit, TableSource
lazy from ..backtests.benchmark_field import with_benchmark
lazy from ..feeds.bars import Bars
lazy from ..feeds.dataset import Dataset
lazy from ..feeds.load import load_data
lazy from ..feeds.schedule import period
lazy from ..signals.base import Signal
lazy from ..signals.inputs.formulas import Formulas

EVALUATE_SETTINGS = ("data", *READER_SETTINGS, "benchmark", "start", "end", "jobs")
SCREEN_SETTINGS = (*EVALUATE_SETTINGS, "horizon", "fill", "seed", "out")


class EvaluateOptions(TypedDict, total=False):
    """For type checkers. `backtests/settings.py` has the defaults, limits and help."""

    symbols: Iterable[str] | None
    columns: Pairs | None
    date_format: str | None
    adjusted: bool
    returns: ReturnUnit | None
    membership: TableSource | None
    features: TableSource | None
    groups: TableSource | None
    group_column: str | None
    refresh: bool
    benchmark: DataSource | None
    start: Day | None
    end: Day | None
    jobs: int | None


class ScreenOptions(EvaluateOptions, total=False):
    horizon: int | None
    fill: Literal["next-open", "next-close", "close"] | None
    seed: int
    out: FilePath | None


def checked_settings(values: Mapping[str, Any], allowed: Collection[str]) -> Settings:
    for name in values:
        if name not in allowed:
            raise unknown("setting", name, allowed)
    return settings_from(
        {**values, "data": Signal.default_data if values["data"] is None else values["data"]}
    )


def load_for(formulas: Formulas, settings: Settings) -> tuple[Dataset, Bars, int]:
    """The bars up to the last one asked for, and the first. Those before it only fill windows."""
    assert settings["data"] is not None
    dataset = load_data(settings["data"], **pick(settings, *READER_SETTINGS))
    bars = with_benchmark(dataset, settings) if formulas.reads_benchmark else dataset.bars
    formulas.check(bars)
    first, last = period(bars, **pick(settings, "start", "end"))
    return dataset, bars[: last + 1], first
