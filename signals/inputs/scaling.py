"""Standardising and filling inputs by what a training window shows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .rows import Rows

ROUNDING = 1e-10  # of the mean: an input that varies less is constant


@dataclass(frozen=True)
class Scaling:
    """An input that the window never had gets a `mean` of NaN, and so stays filled."""

    mean: np.ndarray
    scale: np.ndarray

    @classmethod
    def of(cls, inputs: np.ndarray, flat: float = 0.0) -> Self:
        """Spoils `inputs`. A standard deviation up to `flat` counts as none."""
        missing = np.isnan(inputs)
        counts = len(inputs) - missing.sum(axis=0)
        inputs[missing] = 0.0
        with np.errstate(invalid="ignore", over="ignore"):
            mean = inputs.sum(axis=0) / counts
            inputs -= mean
            inputs[missing] = 0.0
            scale = np.sqrt(np.square(inputs, out=inputs).sum(axis=0) / counts)
        return cls(mean, np.where(scale > np.maximum(flat, ROUNDING * np.abs(mean)), scale, 1.0))

    def applied(self, rows: Rows) -> Rows:
        def read(bars: np.ndarray, columns: np.ndarray) -> np.ndarray:
            inputs = rows.read(bars, columns)
            inputs -= self.mean
            inputs /= self.scale
            inputs[np.isnan(inputs)] = 0.0
            return inputs

        return replace(rows, read=read)
