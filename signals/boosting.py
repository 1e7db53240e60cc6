"""LightGBM on formulas, stopped early on the last dates of its window."""

from typing import Annotated, Any

import numpy as np
from annotated_types import Ge, Gt, Le, Lt
lazy import lightgbm

from ..core.errors import UserError
from ..core.limits import Count, Natural, NotNegative, Positive
from .base import FitNotes
from .batched import FEWEST_ROWS
from .inputs.rows import Rows
from .learner import Learner, importances

type Part = Annotated[float, Gt(0), Le(1)]
BINNING_ROWS = 50_000  # the sample that sets the edges of each input's 255 bins


class Lightgbm(Learner):
    """LightGBM's boosted trees on formulas, pooled over the universe."""

    trees: Annotated[Count, Le(10**6)] = 300
    learning_rate: Positive = 0.05
    leaves: Annotated[int, Ge(2), Le(131_072)] = 31
    depth: Annotated[Count | None, Le(10**6)] = None
    leaf: Annotated[Count, Le(10**9)] = 100
    l1: NotNegative = 0.0
    l2: NotNegative = 0.0
    input_share: Part = 1.0
    row_share: Part = 1.0
    patience: Natural = 30
    validation: Annotated[float, Gt(0), Lt(1)] = 0.2
    pooled: bool = True

    cacheable = True
    scaled = False
    row_by_row = True
    precision = np.float32

    def learn(self, rows: Rows) -> FitNotes:
        self._mean, self._scale = rows.labels.mean(), rows.labels.std()
        settings = self.settings() | {"seed": int(rows.rng.integers(2**31))}
        parts = rows.split(self.validation) if self.patience else [rows]
        if self.row_share < 1 and self.row_share * len(parts[0]) < FEWEST_ROWS:
            raise UserError(f"a row_share of {self.row_share:g} leaves too few of {len(parts[0]):,} rows.")
        chosen = rows.rng.permutation(len(parts[0]))[:BINNING_ROWS]
        bins = lightgbm.Dataset(parts[0][np.sort(chosen)].inputs, params=settings)
        lightgbm.Sequence.register(_Batches)
        sets = [
            lightgbm.Dataset(_Batches(part), (part.labels - self._mean) / self._scale, bins, params=settings)
            for part in parts
        ]
        for each in sets:
            each.construct()
        stopping: list[Any] = [lightgbm.early_stopping(self.patience, verbose=False)] if self.patience else []
        self.model = lightgbm.train(settings, sets[0], self.trees, sets[1:], callbacks=stopping)
        gains = self.model.feature_importance("gain")
        return {
            "rows": len(rows),
            "trees": self.model.num_trees(),
            "importances": importances(gains, rows.names),
        }

    def answer(self, rows: Rows) -> np.ndarray:
        return self._mean + self._scale * np.asarray(self.model.predict(rows.inputs, num_threads=1))

    def settings(self) -> dict[str, Any]:
        """The parameters under LightGBM's names. One thread and one method give the same trees anywhere."""
        return {
            "objective": "l2",
            "learning_rate": self.learning_rate,
            "num_leaves": self.leaves,
            "max_depth": self.depth or -1,
            "min_data_in_leaf": self.leaf,
            "lambda_l1": self.l1,
            "lambda_l2": self.l2,
            "feature_fraction": self.input_share,
            "bagging_fraction": self.row_share,
            "bagging_freq": int(self.row_share < 1),
            "feature_pre_filter": False,  # it would judge by the sample
            "num_threads": 1,
            "deterministic": True,
            "force_col_wise": True,
            "verbosity": -1,
        }


class _Batches:
    """Hands LightGBM a few rows at a time, so that a window's inputs are not in memory twice."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, some: slice) -> np.ndarray:
        return self._rows[some].inputs
