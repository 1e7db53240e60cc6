"""The operators across the `members` on each bar. Arrays are (rows, symbols); others get no value."""

import numpy as np

from ....core.compiled import kernel


def rank(members: np.ndarray, x: np.ndarray, groups: np.ndarray | None = None) -> np.ndarray:
    labels = _labels(members, x, groups)
    order = np.where(labels < 0, np.inf, x).argsort(axis=1)  # several times as fast without NaN
    return _ranks(x.copy(), labels, order)


def demeaned(members: np.ndarray, x: np.ndarray, groups: np.ndarray | None = None) -> np.ndarray:
    return _centred(x.copy(), _labels(members, x, groups))


def mean(members: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Every symbol gets it, so that a new member has the market's history."""
    known = members & np.isfinite(x)
    return np.broadcast_to(_sums(np.where(known, x, 0.0)) / known.sum(axis=1, keepdims=True), x.shape)


def z_score(members: np.ndarray, x: np.ndarray) -> np.ndarray:
    centred = demeaned(members, x)
    known = ~np.isnan(centred)
    variance = _sums(np.where(known, centred * centred, 0.0)) / (known.sum(axis=1, keepdims=True) - 1)
    return centred / np.sqrt(np.where(variance > 0, variance, np.nan))


def winsorized(members: np.ndarray, x: np.ndarray, share: float = 0.01) -> np.ndarray:
    x = np.where(members & np.isfinite(x), x, np.nan)
    ordered, last = np.sort(x, axis=1), np.maximum((~np.isnan(x)).sum(axis=1, keepdims=True) - 1, 0)
    limits = []
    for position in (share * last, (1 - share) * last):
        low, high = (np.take_along_axis(ordered, end(position).astype(int), 1) for end in (np.floor, np.ceil))
        limits.append(low + position % 1 * (high - low))
    return np.clip(x, *limits)


def _sums(x: np.ndarray) -> np.ndarray:
    """From left to right, so that a symbol that lists later cannot change the rounding."""
    return np.cumsum(x, axis=1)[:, -1:]


def _labels(members: np.ndarray, x: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """Each cell's group, counted from 0; -1 where it takes no part."""
    if groups is None:
        return np.where(members & np.isfinite(x), 0, -1)
    numbers = np.searchsorted(np.unique(groups), groups)
    return np.where(members & np.isfinite(x) & ~np.isnan(groups), numbers, -1)


@kernel()
def _ranks(x: np.ndarray, labels: np.ndarray, order: np.ndarray) -> np.ndarray:
    out = np.full(x.shape, np.nan)
    size, passed, before = np.zeros((3, labels.max() + 1))
    for row in range(len(x)):
        label, known = labels[row], 0
        for group in label:
            if group >= 0:
                size[group] += 1
                known += 1
        start = 0
        for stop in range(1, known + 1):
            if stop == known or x[row, order[row, stop]] != x[row, order[row, start]]:
                for place in range(start, stop):
                    group = label[order[row, place]]
                    before[group] = passed[group]
                for place in range(start, stop):
                    passed[label[order[row, place]]] += 1
                for place in range(start, stop):
                    group = label[order[row, place]]
                    out[row, order[row, place]] = (before[group] + 1 + passed[group]) / 2 / size[group]
                start = stop
        for group in label:
            if group >= 0:
                size[group] = passed[group] = 0
    return out


@kernel()
def _centred(x: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Measured from a group's first value, so that equal values come out as exactly 0."""
    out = np.full(x.shape, np.nan)
    size, first, total = np.zeros((3, labels.max() + 1))
    for row in range(len(x)):
        for column, group in enumerate(labels[row]):
            if group >= 0:
                if size[group] == 0:
                    first[group], total[group] = x[row, column], 0.0
                size[group] += 1
                total[group] += x[row, column] - first[group]
        for column, group in enumerate(labels[row]):
            if group >= 0:
                out[row, column] = x[row, column] - first[group] - total[group] / size[group]
        for group in labels[row]:
            if group >= 0:
                size[group] = 0
    return out
