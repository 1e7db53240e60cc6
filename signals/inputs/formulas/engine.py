"""Running a graph over a range of bars.

Steps down each symbol's bars run on tiles of a few symbols, small enough for the processor's cache. Steps
across symbols need whole rows, so they divide the graph into stages, and only what crosses is kept whole.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ....core.compiled import kernel
from ....feeds.bars import Bars
from ....feeds.schedule import tradable
from . import fields
from .graph import Graph, Term

TILE_CELLS = 24_576
TILE_WIDTH = 64
MOST_TILE_CELLS = 262_144  # a long look-back narrows the tile
BAND_CELLS = 24_000_000  # in all the arrays that are kept whole
ROWS_PER_LOOKBACK = 4  # so that reading the look-back again costs little


class Rows(NamedTuple):
    """Values of all symbols, from row `first` of the bars on."""

    first: int
    values: np.ndarray

    def copy_to(self, out: np.ndarray, first: int, column: int = 0) -> np.ndarray:
        """Fills `out` from this row and column on, with NaN where there is nothing."""
        skipped = min(max(self.first - first, 0), len(out))
        start = max(first - self.first, 0)
        part = self.values[start : start + len(out) - skipped, column : column + out.shape[1]]
        if part.shape != out.shape:
            out.fill(np.nan)
        out[skipped : skipped + len(part), : part.shape[1]] = part
        return out


class Stage:
    """The steps of one level that run down the bars, with a buffer for each that is reused once it is read.

    `results` are the formulas that end here, by number. `kept` are the steps that later levels read.
    """

    def __init__(self, graph: Graph, level: int, results: dict[int, Term], kept: list[int]) -> None:
        self.graph, self.kept = graph, kept
        self.endings: dict[int, list[tuple[int, Term]]] = {}
        for number, term in results.items():
            self.endings.setdefault(term.step, []).append((number, term))
        steps = graph.steps
        self.own = {
            at
            for at, step in enumerate(steps)
            if step.kind == "down" and (graph.levels[at] == level or not step.terms)
        }
        self.needs = rows_needed(graph, [*results.values(), *map(Term, kept)], self.own)
        self.lookback = max(self.needs.values(), default=0)
        reads = {at: {t.step for t in steps[at].terms} if at in self.own else set() for at in self.needs}
        last_reader = {read: at for at in sorted(reads) for read in (at, *reads[at])}
        self.buffers: dict[int, int] = {}
        self.size = 0
        free: list[int] = []
        for at in sorted(reads):
            if not free:
                free, self.size = [self.size], self.size + 1
            self.buffers[at] = free.pop()
            free += [self.buffers[read] for read in (*reads[at], at) if last_reader[read] == at]

    def tile_shape(self, rows: int, symbols: int) -> tuple[int, int]:
        least = ROWS_PER_LOOKBACK * self.lookback
        width = min(symbols, TILE_WIDTH, max(MOST_TILE_CELLS // (min(rows, least) + self.lookback + 1), 1))
        return math.ceil(rows / math.ceil(rows / max(TILE_CELLS // width, least))), width

    def run(
        self,
        whole: dict[int, Rows],
        places: Rows,
        out: np.ndarray,
        shape: tuple[int, int],
        corners: Iterable[tuple[int, int]],
    ) -> None:
        """Computes the tiles with these first rows and columns."""
        height, width = shape
        pool = np.empty((self.size, (height + self.lookback) * width + 8))
        spots = np.empty(shape, dtype=np.int64)
        row = column = 0

        def view(term: Term, earlier: int = 0) -> np.ndarray:
            stop = self.needs[term.step] + height - term.lag
            start = stop - height - earlier - (term.extra or 0)
            cells = pool[self.buffers[term.step], start * width : stop * width]
            return cells if term.extra is None else cells.reshape(-1, width)

        def load(source: Rows, buffer: np.ndarray, earlier: int) -> None:
            source.copy_to(buffer, row - earlier, column)

        def keep(buffer: np.ndarray, target: Rows) -> None:
            start = max(row - target.first, 0)
            part = target.values[start : max(row + height - target.first, 0), column : column + width]
            skipped = max(target.first - row, 0)
            part[:] = buffer[skipped : skipped + len(part), : part.shape[1]]

        calls: list[Callable[[], Any]] = []
        for at, earlier in sorted(self.needs.items()):
            step, buffer = self.graph.steps[at], view(Term(at), earlier)
            if at in self.own:
                arguments = *(view(term, earlier) for term in step.terms), *map(float, step.constants)
                calls.append(partial(step.work, *arguments, out=buffer))
            else:
                calls.append(partial(load, whole[at], buffer.reshape(-1, width), earlier))
            if at in self.kept:
                calls.append(partial(keep, view(Term(at)).reshape(shape), whole[at]))
            for number, term in self.endings.get(at, ()):
                calls.append(partial(_scatter, view(term), spots.reshape(-1), out[number]))
        with np.errstate(all="ignore"):
            for row, column in corners:
                spots[:] = np.nan_to_num(places.copy_to(np.empty(shape), row, column), nan=-1)
                for call in calls:
                    call()


class Engine:
    def __init__(self, graph: Graph, results: Sequence[Term]) -> None:
        self.graph, self.lookback = graph, graph.lookback(results)
        steps, levels = graph.steps, graph.levels
        self.needs = rows_needed(graph, results, range(len(steps)))
        crossing = {
            term.step
            for at in self.needs
            for term in steps[at].terms
            if steps[term.step].kind == "down" and steps[term.step].terms and levels[term.step] < levels[at]
        }
        self.stages = [
            Stage(
                graph,
                level,
                {number: term for number, term in enumerate(results) if levels[term.step] == level},
                [at for at in crossing if levels[at] == level],
            )
            for level in range(max(levels) + 1)
        ]
        derived = [at for at in self.needs if steps[at].kind == "across" or isinstance(steps[at].work, str)]
        self._kept_whole = len(crossing) + len(derived) + 1

    def run(self, bars: Bars, first: int, places: np.ndarray, out: np.ndarray, jobs: int) -> None:
        """Writes each formula's values to its row of `out`, at the `places` that are not negative.

        `places` is (rows, symbols), for the rows of `bars` from `first` on.
        """
        band = max(BAND_CELLS // (self._kept_whole * len(bars.symbols)), self.lookback, 1)
        with ThreadPoolExecutor(jobs) as threads:
            for start in range(0, len(places), band):
                part = Rows(first + start, places[start : start + band])
                few = jobs == 1 or part.values.size < 2 * TILE_CELLS
                each = map if few else threads.map
                self._run_band(bars[: part.first + len(part.values)], part, out, each, 1 if few else jobs)

    def _run_band(self, bars: Bars, places: Rows, out: np.ndarray, each: Any, jobs: int) -> None:
        steps, symbols = self.graph.steps, len(bars.symbols)
        starts = {at: max(places.first - need, 0) for at, need in self.needs.items()}
        whole = {
            at: Rows(start, fields.read(bars, steps[at].work, start))
            for at, start in starts.items()
            if steps[at].kind == "source"
        }

        def across(at: int) -> None:
            start, step = starts[at], steps[at]
            members = tradable(bars[start:])
            inputs = [whole[t.step].copy_to(np.empty(members.shape), start - t.lag) for t in step.terms]
            with np.errstate(all="ignore"):
                whole[at] = Rows(start, step.work(members, *inputs, *step.constants))

        for level, stage in enumerate(self.stages):
            due = [at for at in starts if steps[at].kind == "across" and self.graph.levels[at] == level]
            list(each(across, due))
            whole |= {at: Rows(starts[at], np.empty((len(bars) - starts[at], symbols))) for at in stage.kept}
            first = min([places.first, *(starts[at] for at in stage.kept)])
            shape = stage.tile_shape(len(bars) - first, symbols)
            corners = list(product(range(first, len(bars), shape[0]), range(0, symbols, shape[1])))
            share = math.ceil(len(corners) / jobs)
            shares = [corners[start : start + share] for start in range(0, len(corners), share)]
            list(each(partial(stage.run, whole, places, out, shape), shares))


def rows_needed(graph: Graph, results: Iterable[Term], through: set[int] | range) -> dict[int, int]:
    """For each step that the results read by way of the steps in `through`: its rows before the first."""
    needs: dict[int, int] = {}

    def ask(terms: Iterable[Term], earlier: int) -> None:
        for term in terms:
            needs[term.step] = max(needs.get(term.step, 0), earlier + term.reach)

    ask(results, 0)
    for at in sorted(through, reverse=True):
        if at in needs:
            ask(graph.steps[at].terms, needs[at])
    return needs


@kernel(_nrt=False)
def _scatter(values: np.ndarray, places: np.ndarray, out: np.ndarray) -> None:
    largest = np.finfo(out.dtype).max
    for i in range(len(values)):
        if places[i] >= 0:
            out[np.uint64(places[i])] = values[i] + 0.0 if abs(values[i]) <= largest else np.nan  # never -0
