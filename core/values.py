"""Turning what a user typed, or put in a config file, into a value of the annotated type."""

import ast
import math
import numbers
import re
import types
from typing import Any, Literal, Union, get_args, get_origin

from .errors import UserError, unknown

Interval = int | Literal["weekly", "monthly", "never"]  # a number of bars, or a calendar period

_WORDS = {"true": True, "false": False, "none": None}
_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def convert(name: str, value: Any, annotation: Any) -> Any:
    """`value` as the annotated type, or an error that names `name`."""
    try:
        return _convert(value, annotation)
    except TypeError, ValueError, OverflowError:
        if get_origin(annotation) is Literal:
            raise unknown(name, value, map(str, get_args(annotation))) from None
        raise UserError(f"{name} must be {describe(annotation)}, not {value!r}.") from None


def describe(annotation: Any) -> str:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return " or ".join(map(str, arguments))
    if origin in (Union, types.UnionType):
        return " or ".join(describe(option) for option in arguments if option is not type(None))
    if (origin or annotation) in (tuple, list):
        return "a list such as [a,b]" + (f", each {describe(arguments[0])}" if arguments else "")
    plain = {int: "a whole number", float: "a finite number", bool: "true or false", str: "text"}
    return plain.get(annotation, str(annotation))


def split_list(text: str) -> list[str]:
    """Splits at the commas outside brackets: `[64,32],8` has two items."""
    items, depth = [""], 0
    for character in text:
        depth += (character in "[({") - (character in "])}")
        if character == "," and depth == 0:
            items.append("")
        else:
            items[-1] += character
    return [item.strip() for item in items if item.strip()]


def _convert(value: Any, annotation: Any) -> Any:
    origin, arguments = get_origin(annotation), get_args(annotation)
    word = value.strip().lower() if isinstance(value, str) else None
    if origin in (Union, types.UnionType):
        if type(None) in arguments and (value is None or word == "none"):
            return None
        for option in arguments:
            try:
                if option is not type(None):
                    return _convert(value, option)
            except TypeError, ValueError:
                continue
        raise ValueError(value)
    if origin is Literal:
        spellings = [str(choice).lower() for choice in arguments]
        return arguments[spellings.index(str(value).strip().lower())]
    if (origin or annotation) in (tuple, list):
        if isinstance(value, str):
            value = split_list(re.sub(r"^[\[(](.*)[\])]$", r"\1", value.strip()))
        items = [value] if isinstance(value, numbers.Number) else list(value)
        repeated = len(arguments) < 2 or arguments[1] is Ellipsis
        kinds = [arguments[0] if arguments else Any] * len(items) if repeated else arguments
        return (origin or annotation)(_convert(*pair) for pair in zip(items, kinds, strict=True))
    if annotation is bool:
        if str(value).strip().lower() not in _FLAGS:
            raise ValueError(value)
        return _FLAGS[str(value).strip().lower()]
    if annotation in (int, float):
        number = float(value)
        if isinstance(value, bool) or not math.isfinite(number) or annotation(number) != number:
            raise ValueError(value)
        exact = isinstance(value, numbers.Integral) or (word or "").isdigit()
        return annotation(value if exact else number)
    if annotation is str:
        if not isinstance(value, str | numbers.Number):
            raise TypeError(value)
        return str(value).strip() if word is None else value
    return value if word is None else _literal(value)


def _literal(text: str) -> Any:
    """Text for a parameter of no particular type: a Python literal if it is one."""
    try:
        return ast.literal_eval(text)
    except ValueError, SyntaxError:
        return _WORDS.get(text.strip().lower(), text)
