"""Look-ahead over weeks or months, which shows only faintly in the next bar.

Over a long span, a real edge can match the return closely too. But it adds to the noise of each bar, so
that the part it misses is still as large as a random walk's. A leak knows the noise itself.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...signals.kernels.percentiles import percentiles
from ..significance import MIN_BARS
from .ranks import rank_scores, row_means

PLAUSIBLE = 0.45  # the rank correlation with a long return, once past returns are allowed for
PLAUSIBLE_OVER_TIME = 0.65  # one series has less breadth, so the same profit takes a closer match
SURELY = 0.25  # what it must exceed by `STANDARD_ERRORS`
STANDARD_ERRORS = 4
NOISE_LEFT = 0.75  # of a random walk's variance over the span
SHORTEST_SPAN, FEWEST_SPANS = 5, 3
PAST_SPANS = (0.25, 0.5, 1, 2, 4)
PERIODS = {
    "day": ("D", 1), "week": ("W", 1), "month": ("M", 1), "quarter": ("M", 3), "half-year": ("M", 6),
    "year": ("M", 12),
}  # fmt: skip


@dataclass(frozen=True)
class Span:
    """Returns from `rows` to `ends`, of which `apart` do not overlap, and from each of `starts` to `rows`."""

    name: str
    rows: np.ndarray
    ends: np.ndarray
    starts: list[np.ndarray]
    apart: int


def spans(stamps: np.ndarray, dated: np.ndarray) -> Iterator[Span]:
    """Spans of every length from the `dated` rows, and the rest of each calendar period from its middle."""
    length = SHORTEST_SPAN
    while length * FEWEST_SPANS < len(stamps):
        rows = dated[dated + length < len(stamps)]
        rows = rows[np.unique(rows // math.ceil(length / 2), return_index=True)[1]]
        starts = [np.maximum(rows - math.ceil(length * times), 0) for times in PAST_SPANS]
        yield Span(f"the next {length} bars", rows, rows + length, starts, len(np.unique(rows // length)))
        length = math.ceil(length * 1.7)
    for name, (unit, count) in PERIODS.items():
        moments = stamps + np.timedelta64(3 * (unit == "W"), "D")  # NumPy's weeks start on Thursday
        edges = np.flatnonzero(np.diff(moments.astype(f"M8[{unit}]").view(np.int64) // count))
        edges = np.unique(np.r_[0, edges, len(stamps) - 1])
        if FEWEST_SPANS < len(edges) < len(stamps) / 3:
            rows = (edges[:-1] + edges[1:]) // 2
            starts = [edges[:-1], np.maximum(2 * edges[:-1] - edges[1:], 0)]
            yield Span(f"the rest of the {name}", rows, edges[1:], starts, len(rows))


class Paths:
    """Where prices went, from each `following` log return. Ranks are `across` symbols or over time."""

    def __init__(self, following: np.ndarray, across: bool) -> None:
        self.across, self.known = across, ~np.isnan(following)
        centre = row_means(following)[:, None] if across else row_means(following.T)
        self.steps = np.where(self.known, following - centre, 0.0)
        self.levels = np.cumsum(np.r_[np.zeros_like(self.steps[:1]), self.steps], axis=0)
        self.variances = (self.steps**2).sum(axis=0) / np.maximum(self.known.sum(axis=0), 1)

    def foreseen(self, span: Span, *forecasts: np.ndarray) -> float:
        """The partial correlation of the first of these that is too close to be honest; else 0."""
        rows, ends = span.rows, span.ends
        usable = (
            self.known[rows] & self.known[ends - 1] & ~np.isnan(forecasts[0][rows]) & (self.variances > 0)
        )

        def scores(values: np.ndarray) -> np.ndarray:
            values = np.where(usable, values, np.nan)
            return rank_scores(percentiles(values)) if self.across else rank_scores(percentiles(values.T)).T

        ahead = self.levels[ends] - self.levels[rows]
        came = scores(ahead)
        for said in (scores(values[rows]) for values in forecasts):
            cells = ~np.isnan(said * came) & (ends > rows)[:, None]
            if cells.sum() < MIN_BARS or abs(np.mean((said * came)[cells])) <= SURELY:
                continue
            before = [np.nan_to_num(scores(self.levels[rows] - self.levels[at]))[cells] for at in span.starts]
            partial, missed = _partial_correlation(said[cells], came[cells], np.column_stack(before))
            spread = np.mean(ahead[cells] ** 2 / np.outer(ends - rows, self.variances)[cells])
            breadth = _breadth(said * scores(self.steps[rows])) if self.across else 1
            draws = span.apart * cells.any(axis=1).mean() * breadth - len(before) - 3
            margin = (math.atanh(min(abs(partial), 0.9999)) - math.atanh(SURELY)) * math.sqrt(max(draws, 0))
            if margin <= STANDARD_ERRORS:
                continue
            limit, noise = PLAUSIBLE, NOISE_LEFT
            if not self.across:  # a variance from a few spans is often this low by chance
                limit, noise = (
                    PLAUSIBLE_OVER_TIME,
                    min(noise, math.exp(-STANDARD_ERRORS * math.sqrt(2 / draws))),
                )
            if abs(partial) > limit and spread * missed < noise:
                return partial
        return 0.0


def _partial_correlation(said: np.ndarray, came: np.ndarray, before: np.ndarray) -> tuple[float, float]:
    """The correlation of what `before` leaves of the two, and the share of `came` that nothing explains."""
    pair = np.column_stack([said, came])
    left = pair - before @ np.linalg.lstsq(before, pair)[0]
    (own, shared), (_, theirs) = left.T @ left / len(left)
    partial = float(shared / math.sqrt(own * theirs)) if min(own, theirs) > 1e-6 else 0.0
    return partial, theirs * (1 - partial**2)


def _breadth(products: np.ndarray) -> float:
    """How many independent symbols a bar is worth: few, if they move in sectors."""
    correlations = row_means(products)
    correlations = correlations[~np.isnan(correlations)]
    return 1 / max(correlations.var(), 1 / products.shape[1]) if len(correlations) > 1 else 1.0
