"""Going through a study's matrix of returns, which may be on disk."""

from collections.abc import Iterator

import numpy as np

CHUNK_CELLS = 1_000_000


def chunks(returns: np.ndarray, rows: np.ndarray, at_least: int = 1) -> Iterator[np.ndarray]:
    """`rows` in parts that are small enough to take from (variants, bars) at once.

    Each row counts as `at_least` that many cells.
    """
    size = max(1, CHUNK_CELLS // max(returns.shape[1], at_least))
    return (rows[start : start + size] for start in range(0, len(rows), size))
