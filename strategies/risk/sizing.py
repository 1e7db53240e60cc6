"""Scaling a rule's weights by risk."""

from dataclasses import dataclass

import numpy as np

lazy from .model import Risk


@dataclass(frozen=True)
class Sizing:
    """`target_vol` is yearly. `max_leverage` bounds the sum of absolute weights."""

    inverse_vol: bool = False
    target_vol: float | None = None
    max_leverage: float = 1.0
    bars_per_year: float = 252.0

    @property
    def active(self) -> bool:
        return self.inverse_vol or self.target_vol is not None

    def apply(self, weights: np.ndarray, risk: Risk) -> np.ndarray:
        """A symbol whose volatility is unknown or zero cannot be sized, and its share stays in cash."""
        sized = np.where(risk.measured, np.nan_to_num(weights), 0.0)
        if self.inverse_vol:
            for side in (sized > 0, sized < 0):
                tilted = sized[side] / risk.volatility[side]
                sized[side] = tilted * (sized[side].sum() / tilted.sum() if side.any() else 0.0)
        if self.target_vol is not None and sized.any():
            yearly = risk.volatility_of(sized) * self.bars_per_year**0.5
            sized *= min(self.target_vol / yearly, self.max_leverage / np.abs(sized[sized != 0]).sum())
        return np.where(np.isnan(weights), np.nan, sized)
