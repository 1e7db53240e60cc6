"""Limits on values, stated in annotations with annotated-types: `Annotated[int, Ge(1), Le(100)]`."""

import operator
from collections.abc import Iterable, Sized
from typing import Annotated, Any, TypeAliasType, get_args, get_origin

from annotated_types import Ge, Gt, Le, Lt, MaxLen, MinLen

from .errors import UserError

type Count = Annotated[int, Ge(1)]
type Natural = Annotated[int, Ge(0)]
type Positive = Annotated[float, Gt(0)]
type NotNegative = Annotated[float, Ge(0)]
type Share = Annotated[float, Ge(0), Lt(1)]

_TESTS = {
    Ge: ("ge", operator.ge, "at least {:g}"),
    Gt: ("gt", operator.gt, "above {:g}"),
    Le: ("le", operator.le, "at most {:g}"),
    Lt: ("lt", operator.lt, "below {:g}"),
    MinLen: ("min_length", operator.ge, "at least {} long"),
    MaxLen: ("max_length", operator.le, "at most {} long"),
}


class OutOfRange(UserError):
    """A value of the right type that is beyond its limits."""


def unwrapped(annotation: Any) -> tuple[Any, list[Any]]:
    """The type behind any aliases and `Annotated`, and what they say of it."""
    origin = get_origin(annotation)
    if origin is Annotated:
        inner, notes = unwrapped(annotation.__origin__)
        for note in annotation.__metadata__:
            grouped = hasattr(note, "__is_annotated_types_grouped_metadata__")  # as its protocol asks
            notes += note if grouped else [note]
        return inner, notes
    if isinstance(origin or annotation, TypeAliasType):
        try:
            value = annotation.__value__
        except NameError:  # a name that only the type checker imports
            return Any, []
        return unwrapped(value[get_args(annotation)] if origin else value)
    return annotation, []


def check_limits(name: str, value: Any, notes: Iterable[Any]) -> None:
    """Numbers and lengths are checked, so that one limit can cover `int | None` or `int | Literal[...]`."""
    allowed, kept = [], True
    for note in notes:
        if type(note) in _TESTS:
            attribute, test, words = _TESTS[type(note)]
            measure = len(value) if "length" in attribute and isinstance(value, Sized) else value
            allowed.append(words.format(getattr(note, attribute)))
            kept &= not isinstance(measure, int | float) or test(measure, getattr(note, attribute))
    if not kept:
        raise OutOfRange(f"{name} must be {' and '.join(allowed)}, not {str(value).removesuffix('.0')}.")
