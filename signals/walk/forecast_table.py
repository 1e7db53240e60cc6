"""The forecasts of a whole run."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from ..base import UNKNOWN
from ..inputs.labels import Label, LabelKind


@dataclass
class ForecastTable:
    """Arrays with a row for each out-of-sample bar and a column for each symbol; NaN means no forecast.

    `classes` has a third axis. `fits` has a row for each refit: its `date`, how many symbols were `fitted`,
    `failed` and `unconverged`, and the numbers and texts that `fit` returned. `learnt` has a table for each
    Series that it returned, with a row for each refit. The first `seen` rows are no later than
    `trained_until`, the end of the signal's pretraining, and cannot show skill.
    """

    value: np.ndarray
    prob_up: np.ndarray | None = None
    volatility: np.ndarray | None = None
    classes: np.ndarray | None = None
    class_edges: tuple[float, ...] = ()
    kind: str = "score"
    horizon: int = 1
    fits: pd.DataFrame = field(default_factory=pd.DataFrame)
    label_kind: LabelKind = "return"
    skip: int = 0
    learnt: dict[str, pd.DataFrame] = field(default_factory=dict)
    trained_until: str | None = None
    seen: int = 0

    @property
    def label(self) -> Label:
        """What the forecasts are scored against."""
        return Label(self.label_kind, self.horizon, self.skip)

    def through(self, row: int) -> ForecastTable:
        """Forecasts that are complete up to `row`. A strategy asks this of a table and of a live signal."""
        return self

    def finish(self) -> ForecastTable:
        return self

    def head(self, rows: int) -> ForecastTable:
        arrays = {name: value[:rows] for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        return replace(self, **arrays)  # type: ignore[arg-type]


def rows_seen(dates: pd.DatetimeIndex, trained_until: str | None) -> int:
    """How many of `dates` a pretrained model may have read."""
    if trained_until in (None, UNKNOWN):
        return len(dates) if trained_until else 0
    return int(dates.tz_localize(None).normalize().searchsorted(pd.Timestamp(trained_until), "right"))


def too_late(trained_until: str | None) -> str:
    """Why skill cannot be tested on the rows seen."""
    if trained_until == UNKNOWN:
        return "it is not known when a model's training data ends; give --set trained_until=DATE"
    return f"a model's training data may run to {trained_until}, and a test needs dates after that"
