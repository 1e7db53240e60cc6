"""Formulas as one list of steps, in which equal steps appear once.

A step reads other steps on the same bar or a stated number of bars back. No step can name a later bar.
"""

from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple


class Term(NamedTuple):
    """A step's values, `lag` bars ago. With `extra`, the reader gets that many earlier rows as well."""

    step: int
    lag: int = 0
    extra: int | None = None

    def back(self, bars: int) -> Term:
        return self._replace(lag=self.lag + bars)

    def window(self, bars: int) -> Term:
        return self._replace(extra=bars - 1)

    @property
    def reach(self) -> int:
        return self.lag + (self.extra or 0)


class Step(NamedTuple):
    """`work` is a source's name or number, a kernel down each symbol's bars, or a function across symbols."""

    kind: Literal["source", "down", "across"]
    work: Any
    terms: tuple[Term, ...] = ()
    constants: tuple[float, ...] = ()


class Graph:
    """Each step comes after those that it reads.

    A step's level counts the steps across symbols behind it, and its look-back the earlier bars it reads.
    """

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.levels: list[int] = []
        self.lookbacks: list[int] = []
        self.known: dict[Any, Term] = {}

    def source(self, name: str | float) -> Term:
        return self._added(Step("source", name))

    def down(self, kernel: Callable[..., Any], *terms: Term, given: tuple[float, ...] = ()) -> Term:
        """`kernel(*terms, *given, out)`, on flat arrays."""
        return self._added(Step("down", kernel, terms, given))

    def across(self, function: Callable[..., Any], *terms: Term, given: tuple[float, ...] = ()) -> Term:
        """`function(members, *terms, *given)`, on arrays of (rows, symbols)."""
        return self._added(Step("across", function, terms, given))

    def lookback(self, terms: Iterable[Term]) -> int:
        return max((self.lookbacks[term.step] + term.reach for term in terms), default=0)

    def _added(self, step: Step) -> Term:
        if step not in self.known:
            self.known[step] = Term(len(self.steps))
            self.steps.append(step)
            level = max((self.levels[term.step] for term in step.terms), default=0)
            self.levels.append(level + (step.kind == "across"))
            self.lookbacks.append(self.lookback(step.terms))
        return self.known[step]
