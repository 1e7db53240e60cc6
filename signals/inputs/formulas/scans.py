"""Kernels that need every value of a window. `rows` is (rows, symbols), and starts a window before `out`."""

import numpy as np

from ....core.compiled import kernel
from .cells import Flat

STRETCH = 1024  # cells that stay in the fastest cache while their windows go by


@kernel()
def rank(rows: np.ndarray, count: Flat, out: Flat) -> None:
    """The last value's percentile in its window, with ties averaged."""
    cells, reach = rows.reshape(-1), rows.size - len(out)
    for start in range(0, len(out), STRETCH):
        balance, last = out[start : start + STRETCH], cells[reach + start :]
        balance[:] = 0.0
        for shift in range(0, reach, rows.shape[1]):
            earlier = cells[start + shift :]
            for i in range(len(balance)):
                balance[i] += (1.0 if earlier[i] < last[i] else 0.0) - (1.0 if earlier[i] > last[i] else 0.0)
    last = cells[reach:]
    for i in range(len(out)):
        place = (count[i] + 1 + out[i]) / (2 * count[i])
        out[i] = np.nan if np.isnan(last[i]) else place


@kernel()
def absolute_deviations(rows: np.ndarray, anchor: Flat, offset: Flat, out: Flat) -> None:
    """The sum of the distances from the window's mean, which is `anchor + offset`."""
    cells, reach = rows.reshape(-1), rows.size - len(out)
    for start in range(0, len(out), STRETCH):
        total, near, rest = out[start : start + STRETCH], anchor[start:], offset[start:]
        total[:] = 0.0
        for shift in range(0, reach + 1, rows.shape[1]):
            values = cells[start + shift :]
            for i in range(len(total)):
                distance = abs(values[i] - near[i] - rest[i])
                total[i] += 0.0 if np.isnan(distance) else distance


@kernel()
def quantile(rows: np.ndarray, count: Flat, share: float, out: Flat) -> None:
    """Keeps each symbol's window sorted, without a branch, so that many symbols move in one instruction."""
    width = rows.shape[1]
    window = len(rows) - len(out) // width + 1
    ordered = np.full((window + 1, width), np.inf)  # missing values sort last
    leaving, carried = np.full(width, np.inf), np.empty(width)
    for row in range(len(rows)):
        for s in range(width):
            carried[s] = rows[row, s] if rows[row, s] < np.inf else np.inf
        for place in range(min(window, row + 1)):
            for s in range(width):
                here, above, arriving = ordered[place, s], ordered[place + 1, s], carried[s]
                kept = here if here < leaving[s] else above
                ordered[place, s] = kept if kept < arriving else arriving
                carried[s] = arriving if kept < arriving else kept
        oldest = row + 1 - window
        if oldest < 0:
            continue
        for s in range(width):
            leaving[s] = rows[oldest, s] if rows[oldest, s] < np.inf else np.inf
            known = count[oldest * width + s]
            position = share * max(known - 1, 0.0)
            below = int(position)
            low, part = ordered[below, s], position - below
            value = low + part * (ordered[below + 1, s] - low) if part > 0 else low
            out[oldest * width + s] = value if known > 0 else np.nan
