"""A formula, traded as it is."""

import numpy as np

from ..core.errors import UserError
from ..core.limits import Count
from ..feeds.bars import Bars
from .batched import Causal
from .inputs.formulas import Formulas


class Formula(Causal):
    """Scores each symbol by a formula, such as CsDemean(close / Mean(close, 20))."""

    formula: str = "-Sum(returns, 5)"
    horizon: Count = 1

    def validate(self) -> None:
        self._parsed = parsed = Formulas(self.formula)
        if len(parsed) > 1:
            raise UserError(
                f"--signal formula trades one formula, and that is {len(parsed)}. "
                "`nextbar screen` ranks many, and a study takes a list."
            )
        self.formula = parsed.texts[0]  # the text, so that a run repeats without the file that held it
        self.train = max(type(self).train, parsed.warm_up + 1)
        self.reads_benchmark = parsed.reads_benchmark

    def answer_rows(self, bars: Bars, first: int) -> np.ndarray:
        return self._parsed.grid(bars, first)[0]
