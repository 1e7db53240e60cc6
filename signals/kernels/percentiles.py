"""Ranks within rows, with ties."""

import numpy as np

from ...core.compiled import kernel


def percentiles(values: np.ndarray) -> np.ndarray:
    """Each value's place in its row, between 0 and 1 and a half on average. Ties share their mean place."""
    values = np.array(values, dtype=float, order="C")
    order = np.where(np.isnan(values), np.inf, values).argsort(axis=1)  # several times as fast without NaN
    _rank_in_place(values, order)
    return values


@kernel(_nrt=False)
def _rank_in_place(values: np.ndarray, order: np.ndarray) -> None:
    for row in range(len(values)):
        count = 0
        for column in order[row]:
            order[row, count] = column
            count += not np.isnan(values[row, column])
        start = 0
        for stop in range(1, count + 1):
            if stop == count or values[row, order[row, stop]] != values[row, order[row, start]]:
                for place in range(start, stop):
                    values[row, order[row, place]] = (start + stop) / 2 / count
                start = stop
