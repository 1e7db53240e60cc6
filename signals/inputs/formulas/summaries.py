"""Summaries of the last `n` bars, each merged from those of two shorter windows.

That takes about log2(n) steps, which windows of other lengths share. Nothing is carried from bar to bar, so
no error builds up, and a value is the same to the last bit wherever the computation starts.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

from . import cells, merges
from .graph import Graph, Term

type Summary = Callable[..., Term]


def _once(summary: Summary) -> Summary:
    @wraps(summary)
    def remembered(graph: Graph, *arguments: Any) -> Term:
        if (key := (summary, *arguments)) not in graph.known:
            graph.known[key] = summary(graph, *arguments)
        return graph.known[key]

    return remembered


def _newer(n: int) -> int:
    """The bars in the newer part of a window."""
    return 1 if n % 2 else n // 2


def _parts(summary: Summary, graph: Graph, n: int, *series: Any) -> tuple[Term, Term]:
    new = _newer(n)
    return summary(graph, new, *series), summary(graph, n - new, *series).back(new)


def zero(graph: Graph) -> Term:
    return graph.down(cells.zeros)


def filled(graph: Graph, x: Term) -> Term:
    return graph.down(cells.first_known, x, zero(graph))


def presence(graph: Graph, x: Term) -> Term:
    return graph.down(cells.presence, x)


@_once
def total(graph: Graph, n: int, x: Term, decay: float) -> Term:
    """Of a series without gaps. Each bar weighs `decay` times as much as the next."""
    if n == 1:
        return x
    return graph.down(merges.weighted_sum, *_parts(total, graph, n, x, decay), given=(decay ** _newer(n),))


def count(graph: Graph, n: int, x: Term) -> Term:
    return total(graph, n, presence(graph, x), 1.0)


@_once
def aged_total(graph: Graph, n: int, x: Term) -> Term:
    """Each value times the number of bars since."""
    if n == 1:
        return zero(graph)
    apart = graph.down(merges.weighted_sum, *_parts(aged_total, graph, n, x), given=(1.0,))
    return graph.down(merges.weighted_sum, apart, _parts(total, graph, n, x, 1.0)[1], given=(_newer(n),))


@_once
def steady(graph: Graph, n: int, x: Term) -> Term:
    return x if n == 1 else graph.down(merges.steady, *_parts(steady, graph, n, x))


@_once
def highest(graph: Graph, n: int, x: Term) -> Term:
    return x if n == 1 else graph.down(merges.highest, *_parts(highest, graph, n, x))


@_once
def bars_since_high(graph: Graph, n: int, x: Term) -> Term:
    if n == 1:
        return zero(graph)
    parts = *_parts(bars_since_high, graph, n, x), *_parts(highest, graph, n, x)
    return graph.down(merges.bars_since_high, *parts, given=(_newer(n),))


@_once
def anchor(graph: Graph, n: int, x: Term) -> Term:
    """The latest value."""
    return x if n == 1 else graph.down(cells.first_known, *_parts(anchor, graph, n, x))


@_once
def offset(graph: Graph, n: int, x: Term) -> Term:
    """The mean less the anchor."""
    if n == 1:
        return zero(graph)
    return graph.down(merges.offset, *_parts(offset, graph, n, x), *_counts(graph, n, x), _gap(graph, n, x))


@_once
def products(graph: Graph, n: int, x: Term, y: Term) -> Term:
    """Of the deviations of two series with the same gaps."""
    if n == 1:
        return zero(graph)
    parts = *_parts(products, graph, n, x, y), *_counts(graph, n, x)
    return graph.down(merges.products, *parts, _gap(graph, n, x), _gap(graph, n, y))


def squares(graph: Graph, n: int, x: Term) -> Term:
    return products(graph, n, x, x)


@_once
def cubes(graph: Graph, n: int, x: Term) -> Term:
    if n == 1:
        return zero(graph)
    parts = *_parts(cubes, graph, n, x), *_counts(graph, n, x), *_parts(squares, graph, n, x)
    return graph.down(merges.cubes, *parts, _gap(graph, n, x))


@_once
def fourths(graph: Graph, n: int, x: Term) -> Term:
    if n == 1:
        return zero(graph)
    lower = *_counts(graph, n, x), *_parts(squares, graph, n, x), *_parts(cubes, graph, n, x)
    return graph.down(merges.fourths, *_parts(fourths, graph, n, x), *lower, _gap(graph, n, x))


def _counts(graph: Graph, n: int, x: Term) -> tuple[Term, Term]:
    return _parts(count, graph, n, x)


def _gap(graph: Graph, n: int, x: Term) -> Term:
    return graph.down(merges.gap, *_parts(anchor, graph, n, x), *_parts(offset, graph, n, x))
