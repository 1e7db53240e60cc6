"""The operators over a symbol's last `n` bars. A window includes the current bar and skips missing values."""

import math

import numpy as np

from . import cells, merges, scans, summaries
from .fields import AGE, BLANK, POSITION
from .graph import Graph, Term
from .summaries import count, filled, presence, squares, steady, total

FORGOTTEN = 1e-16  # an exponential average ends where all earlier bars together weigh less than this


def delta(graph: Graph, x: Term, n: int) -> Term:
    return graph.down(np.subtract, x, x.back(n))


def counted(graph: Graph, x: Term, n: int) -> Term:
    number = count(graph, n, x)
    return graph.down(cells.choose, number, number, graph.source(BLANK))


def summed(graph: Graph, x: Term, n: int) -> Term:
    return graph.down(cells.where_known, total(graph, n, filled(graph, x), 1.0), steady(graph, n, x))


def mean(graph: Graph, x: Term, n: int, decay: float = 1.0) -> Term:
    sums = [total(graph, n, series, decay) for series in (filled(graph, x), presence(graph, x))]
    return graph.down(merges.average, *sums, steady(graph, n, x))


def exponential_mean(graph: Graph, x: Term, span: float) -> Term:
    """A `span` below 1 is the weight of the newest bar."""
    weight = span if span < 1 else 2 / (span + 1)
    if weight == 1:
        return x
    return mean(graph, x, math.ceil(math.log(FORGOTTEN) / math.log1p(-weight)), 1 - weight)


def weighted_mean(graph: Graph, x: Term, n: int) -> Term:
    x, length = _since_listing(graph, x, n)
    sums = []
    for series in (filled(graph, x), presence(graph, x)):
        full = graph.down(np.multiply, length, total(graph, n, series, 1.0))
        sums.append(graph.down(np.subtract, full, summaries.aged_total(graph, n, series)))
    return graph.down(merges.average, *sums, steady(graph, n, x))


def highest(graph: Graph, x: Term, n: int) -> Term:
    return summaries.highest(graph, n, x)


def lowest(graph: Graph, x: Term, n: int) -> Term:
    return graph.down(np.negative, highest(graph, graph.down(np.negative, x), n))


def place_of_highest(graph: Graph, x: Term, n: int) -> Term:
    x, length = _since_listing(graph, x, n)
    place = graph.down(np.subtract, length, summaries.bars_since_high(graph, n, x))
    return graph.down(cells.where_known, place, highest(graph, x, n))


def place_of_lowest(graph: Graph, x: Term, n: int) -> Term:
    return place_of_highest(graph, graph.down(np.negative, x), n)


def _since_listing(graph: Graph, x: Term, n: int) -> tuple[Term, Term]:
    """`x` from the symbol's first price on, and the length of its window, which starts no earlier."""
    length = graph.down(np.minimum, graph.source(AGE), graph.source(float(n)))
    return graph.down(cells.where_known, x, graph.source(AGE)), length


def rank(graph: Graph, x: Term, n: int) -> Term:
    return graph.down(scans.rank, x.window(n), count(graph, n, x))


def quantile(graph: Graph, x: Term, n: int, share: float = 0.5) -> Term:
    return graph.down(scans.quantile, x.window(n), count(graph, n, x), given=(share,))


def mean_deviation(graph: Graph, x: Term, n: int) -> Term:
    centre = summaries.anchor(graph, n, x), summaries.offset(graph, n, x)
    distances = graph.down(scans.absolute_deviations, x.window(n), *centre)
    return graph.down(cells.divide, distances, count(graph, n, x))


def variance(graph: Graph, x: Term, n: int) -> Term:
    return graph.down(merges.covariance, squares(graph, n, x), count(graph, n, x))


def deviation(graph: Graph, x: Term, n: int) -> Term:
    return graph.down(np.sqrt, variance(graph, x, n))


def skewness(graph: Graph, x: Term, n: int) -> Term:
    return graph.down(merges.skewness, count(graph, n, x), squares(graph, n, x), summaries.cubes(graph, n, x))


def kurtosis(graph: Graph, x: Term, n: int) -> Term:
    moments = count(graph, n, x), squares(graph, n, x), summaries.fourths(graph, n, x)
    return graph.down(merges.kurtosis, *moments)


def covariance(graph: Graph, x: Term, y: Term, n: int) -> Term:
    x, y = _paired(graph, x, y)
    return graph.down(merges.covariance, summaries.products(graph, n, x, y), count(graph, n, x))


def correlation(graph: Graph, x: Term, y: Term, n: int) -> Term:
    return _correlation(graph, *_paired(graph, x, y), n)


def slope(graph: Graph, x: Term, n: int) -> Term:
    time = _time(graph, x)
    return graph.down(cells.divide, summaries.products(graph, n, x, time), squares(graph, n, time))


def r_squared(graph: Graph, x: Term, n: int) -> Term:
    return graph.down(np.square, _correlation(graph, x, _time(graph, x), n))


def residual(graph: Graph, x: Term, n: int) -> Term:
    """Where `x` has a value, it is the anchor, and so lies minus the offset from the mean."""
    trend = graph.down(np.multiply, slope(graph, x, n), summaries.offset(graph, n, _time(graph, x)))
    return graph.down(cells.where_known, graph.down(np.subtract, trend, summaries.offset(graph, n, x)), x)


def _paired(graph: Graph, x: Term, y: Term) -> tuple[Term, Term]:
    return graph.down(cells.where_known, x, y), graph.down(cells.where_known, y, x)


def _time(graph: Graph, x: Term) -> Term:
    return graph.down(cells.where_known, graph.source(POSITION), x)


def _correlation(graph: Graph, x: Term, y: Term, n: int) -> Term:
    spreads = [
        graph.down(
            merges.spread, squares(graph, n, each), count(graph, n, x), summaries.anchor(graph, n, each)
        )
        for each in (x, y)
    ]
    return graph.down(merges.correlation, summaries.products(graph, n, x, y), *spreads)
