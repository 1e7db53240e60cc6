"""Every operator by name, and the steps that a formula's tree turns into."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ....core.errors import unknown
from . import across, cells, windowed
from .fields import BLANK
from .graph import Graph, Term
from .syntax import Call, Expression, Field, Number

MOST_WINDOW = 10_000
MOST_LOOKBACK = 200_000


class Operator(NamedTuple):
    """`build(graph, *arguments)`. Arguments are series, but for those named in `NUMBERS`; `?` is optional."""

    arguments: str
    build: Callable[..., Term]
    shortest: int = 1  # window


def _cellwise(kernel: Callable[..., Any], may_overflow: bool = False) -> Callable[..., Term]:
    def build(graph: Graph, *terms: Term) -> Term:
        result = graph.down(kernel, *terms)
        return graph.down(cells.finite, result) if may_overflow else result

    return build


def _power(graph: Graph, x: Term, y: Term) -> Term:
    """NumPy would make 1 of a missing value to the power 0."""
    return graph.down(cells.where_known, _cellwise(np.power, True)(graph, x, y), graph.down(np.add, x, y))


def _comparison(*answers: float) -> Operator:
    """The answers where x is below, equal to and above y."""
    return Operator("x, y", lambda g, x, y: g.down(cells.compare, x, y, g.source(BLANK), given=answers))


def _truth(graph: Graph, x: Term) -> Term:
    return graph.down(cells.choose, x, graph.source(1.0), graph.source(0.0))


def _logical(kernel: Callable[..., Any]) -> Operator:
    return Operator("x, y", lambda g, x, y: g.down(kernel, _truth(g, x), _truth(g, y)))


def _across(function: Callable[..., Any]) -> Callable[..., Term]:
    return lambda graph, x, *numbers: graph.across(function, x, given=numbers)


def _within_groups(function: Callable[..., Any]) -> Operator:
    return Operator("x", lambda graph, x: graph.across(function, x, graph.source("group")))


OPERATORS = {
    "Add": Operator("x, y", _cellwise(np.add)),
    "Sub": Operator("x, y", _cellwise(np.subtract)),
    "Mul": Operator("x, y", _cellwise(np.multiply)),
    "Div": Operator("x, y", _cellwise(cells.divide)),
    "Power": Operator("x, y", _power),
    "Neg": Operator("x", _cellwise(np.negative)),
    "Abs": Operator("x", _cellwise(np.abs)),
    "Sign": Operator("x", _cellwise(np.sign)),
    "Log": Operator("x", _cellwise(np.log, may_overflow=True)),
    "Greater": Operator("x, y", _cellwise(np.maximum)),
    "Less": Operator("x, y", _cellwise(np.minimum)),
    "Gt": _comparison(0, 0, 1),
    "Ge": _comparison(0, 1, 1),
    "Lt": _comparison(1, 0, 0),
    "Le": _comparison(1, 1, 0),
    "Eq": _comparison(0, 1, 0),
    "Ne": _comparison(1, 0, 1),
    "And": _logical(np.minimum),
    "Or": _logical(np.maximum),
    "Not": Operator("x", lambda g, x: g.down(cells.choose, x, g.source(0.0), g.source(1.0))),
    "If": Operator("condition, x, y", _cellwise(cells.choose)),
    "Ref": Operator("x, bars", lambda graph, x, bars: x.back(bars)),
    "Delta": Operator("x, bars", windowed.delta),
    "Count": Operator("x, window", windowed.counted),
    "Sum": Operator("x, window", windowed.summed),
    "Mean": Operator("x, window", windowed.mean),
    "WMA": Operator("x, window", windowed.weighted_mean),
    "EMA": Operator("x, span", windowed.exponential_mean),
    "Max": Operator("x, window", windowed.highest),
    "Min": Operator("x, window", windowed.lowest),
    "IdxMax": Operator("x, window", windowed.place_of_highest),
    "IdxMin": Operator("x, window", windowed.place_of_lowest),
    "Rank": Operator("x, window", windowed.rank),
    "Med": Operator("x, window", windowed.quantile),
    "Quantile": Operator("x, window, share", windowed.quantile),
    "Mad": Operator("x, window", windowed.mean_deviation),
    "Var": Operator("x, window", windowed.variance, 2),
    "Std": Operator("x, window", windowed.deviation, 2),
    "Skew": Operator("x, window", windowed.skewness, 3),
    "Kurt": Operator("x, window", windowed.kurtosis, 4),
    "Slope": Operator("x, window", windowed.slope, 2),
    "Rsquare": Operator("x, window", windowed.r_squared, 2),
    "Resi": Operator("x, window", windowed.residual, 2),
    "Cov": Operator("x, y, window", windowed.covariance, 2),
    "Corr": Operator("x, y, window", windowed.correlation, 2),
    "CsRank": Operator("x", _across(across.rank)),
    "CsZScore": Operator("x", _across(across.z_score)),
    "CsDemean": Operator("x", _across(across.demeaned)),
    "CsMean": Operator("x", _across(across.mean)),
    "CsWinsorize": Operator("x, tail?", _across(across.winsorized)),
    "GroupRank": _within_groups(across.rank),
    "GroupDemean": _within_groups(across.demeaned),
}
SHARES = {"share": 1.0, "tail": 0.5}  # with their upper limits
NUMBERS = ("bars", "window", "span", *SHARES)


def lowered(graph: Graph, expression: Expression, fields: dict[str, Field]) -> tuple[Term, int]:
    """Adds the steps to `graph`, and the names that it reads to `fields`.

    Also gives the earlier bars that it takes to fill every window, where an EMA counts as its span.
    """
    if isinstance(expression, Number):
        return graph.source(expression.value), 0
    if isinstance(expression, Field):
        fields.setdefault(expression.name, expression)
        return graph.source(expression.name), 0
    name, place = expression.name, expression.place
    if name not in OPERATORS:
        raise place.error(unknown("operator", name, OPERATORS))
    operator = OPERATORS[name]
    roles = operator.arguments.replace("?", "").split(", ")
    if not len(roles) - operator.arguments.count("?") <= len(expression.arguments) <= len(roles):
        raise place.error(f"Write it as {name}({', '.join(roles)}).")
    if name.startswith("Group"):
        fields.setdefault("group", Field("group", place))
    arguments: list[Any] = []
    warm_up = 0
    for role, argument in zip(roles, expression.arguments):
        if role in NUMBERS:
            arguments.append(number := _number(expression, role, argument))
            if role not in SHARES:
                warm_up += round(2 / number - 1 if number < 1 else number) - (role != "bars")
        else:
            term, filled_after = lowered(graph, argument, fields)
            arguments.append(term)
            warm_up = max(warm_up, filled_after)
    term = operator.build(graph, *arguments)
    if (lookback := graph.lookback([term])) > MOST_LOOKBACK:
        raise place.error(f"It looks back {lookback:,} bars in all, and the limit is {MOST_LOOKBACK:,}.")
    return term, warm_up


def _number(call: Call, role: str, argument: Expression) -> float:
    error, subject = argument.place.error, f"The {role} of {call.name}"
    if not isinstance(argument, Number):
        raise error(f"{subject} must be a plain number.")
    value, shortest = argument.value, OPERATORS[call.name].shortest
    if role in SHARES:
        if not 0 <= value <= SHARES[role]:
            raise error(f"{subject} must be from 0 to {SHARES[role]:g}.")
        return value
    if value < 0:
        raise error(f"A negative number of bars would read the future. {call.name} only looks back.")
    if role == "span" and 2 / (MOST_WINDOW + 1) <= value <= MOST_WINDOW:
        return value
    if not (shortest <= value <= MOST_WINDOW and value.is_integer()):
        zero = " Qlib's 0, for all of history, would depend on where the data starts." * (value == 0)
        raise error(f"{subject} must be a whole number from {shortest} to {MOST_WINDOW:,}.{zero}")
    return int(value)
