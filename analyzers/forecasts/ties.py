"""How much of a ranking rule's book the forecasts left open."""

import numpy as np


def tied_share(forecasts: np.ndarray, targets: np.ndarray) -> float:
    """The share of all target weight in symbols whose forecast equals that of one that was passed over."""
    tied, weights = 0.0, np.abs(np.nan_to_num(targets))
    for side in filter(np.any, (targets > 0, targets < 0)):
        contested = np.zeros_like(side)
        for edge, start in ((np.min, np.inf), (np.max, -np.inf)):
            level = forecasts == edge(forecasts, axis=1, where=side, initial=start, keepdims=True)
            contested |= level & (level & ~side).any(axis=1, keepdims=True)
        tied += weights.sum(where=side & contested)
    return float(tied / weights.sum()) if tied else 0.0
