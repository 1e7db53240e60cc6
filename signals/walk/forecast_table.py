"""The forecasts of a whole run."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from ..inputs.labels import Label, LabelKind


@dataclass
class ForecastTable:
    """Arrays with a row for each out-of-sample bar and a column for each symbol; NaN means no forecast.

    `classes` has a third axis. `fits` has a row for each refit: its `date`, how many symbols were `fitted`,
    `failed` and `unconverged`, and the numbers and texts that `fit` returned. `learnt` has a table for each
    Series that it returned, with a row for each refit.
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
