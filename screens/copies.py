"""Which formulas rank the symbols in nearly the same order, or in nearly the opposite one."""

import numpy as np

NEAR_COPY = 0.9
SAMPLE_CELLS = 20_000_000  # over all formulas
CELLS_EACH = 100_000
FEWEST_SHARED = 50


def sampled_rows(scored: np.ndarray, formulas: int) -> np.ndarray:
    """The middles of equal stretches of the bars that can be scored."""
    rows = np.flatnonzero(scored.any(axis=1))
    count = min(max(min(SAMPLE_CELLS // formulas, CELLS_EACH) // scored.shape[1], 1), len(rows))
    return rows[(2 * np.arange(count) + 1) * len(rows) // (2 * count)]


def correlations(scores: np.ndarray) -> np.ndarray:
    """Of each two rows of rank scores, over the cells that both have. It overwrites `scores`."""
    known = (~np.isnan(scores)).astype(scores.dtype)
    few = known @ known.T < FEWEST_SHARED
    products = np.nan_to_num(scores, copy=False) @ scores.T
    lengths = np.square(scores, out=scores) @ known.T
    with np.errstate(invalid="ignore", divide="ignore"):
        products /= np.sqrt(lengths, out=lengths)
        products /= lengths.T
    products[few] = np.nan
    return np.clip(products, -1, 1, out=products)


def originals(alike: np.ndarray) -> np.ndarray:
    """For each formula, the nearest earlier one that it copies and that is no copy itself; or else -1."""
    found = np.full(len(alike), -1)
    for number in range(1, len(alike)):
        nearness = np.nan_to_num(np.abs(alike[number, :number])) * (found[:number] < 0)
        if nearness.max() >= NEAR_COPY:
            found[number] = nearness.argmax()
    return found
