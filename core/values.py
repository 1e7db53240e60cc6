"""Turning what a user typed, or put in a config file, into a value of the annotated type."""

import math
import numbers
import re
from collections.abc import Mapping
from typing import Any, Literal, TypeVar, Union, get_args, get_origin
lazy import ast

from .errors import UserError, unknown
from .limits import Count, OutOfRange, check_limits, unwrapped

# A number of bars, or a calendar period.
type Interval = Count | Literal["weekly", "monthly", "quarterly", "yearly", "never"]

_WORDS = {"true": True, "false": False, "none": None}
_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def convert(name: str, value: Any, annotation: Any) -> Any:
    """`value` as the annotated type and within its limits, or an error that names `name`."""
    try:
        return _convert(name, value, annotation)
    except OutOfRange:
        raise
    except TypeError, ValueError, OverflowError:
        kinds = alternatives(annotation)
        if len(kinds) == 1 and get_origin(kinds[0]) is Literal:
            raise unknown(name, value, map(str, get_args(kinds[0]))) from None
        raise UserError(f"{name} must be {_describe(annotation)}, not {value!r}.") from None


def alternatives(annotation: Any) -> list[Any]:
    """The plain types that an annotation allows, None and type variables aside."""
    kind = unwrapped(annotation)[0]
    if get_origin(kind) is Union:
        return [each for option in get_args(kind) for each in alternatives(option)]
    return [] if kind is type(None) or isinstance(kind, TypeVar) else [kind]


def is_sequence(kind: Any) -> bool:
    return (get_origin(kind) or kind) in (tuple, list)


def _describe(annotation: Any) -> str:
    plain = {int: "a whole number", float: "a finite number", bool: "true or false", str: "text"}
    words: list[str] = []
    for kind in alternatives(annotation):
        arguments = get_args(kind)
        if is_sequence(kind):
            words.append("a list such as [a,b]" + (f", each {_describe(arguments[0])}" if arguments else ""))
        else:
            words += map(str, arguments) if get_origin(kind) is Literal else [plain.get(kind, str(kind))]
    return " or ".join(words)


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


def pairs(name: str, given: Any) -> dict[str, Any]:
    """A dict from a dict, from `a=1,b=2`, or from a list of such texts. `a=1,2` keeps its comma."""
    if isinstance(given, Mapping):
        return dict(given)
    found: dict[str, Any] = {}
    for text in given if isinstance(given, list | tuple) else [given]:
        key = ""
        for item in split_list(str(text)):
            head, equals, value = item.partition("=")
            compares = key and value.startswith("=")  # as the formulas `a == b` and `a >= b` do
            if equals and re.fullmatch(r"[^\[({<>!]+", head.strip()) and not compares:
                key = head.strip()
                found[key] = value.strip()
            elif key:
                found[key] += f",{item}"
            else:
                raise UserError(f"{name} takes NAME=VALUE, not '{text}'.")
    return found


def split_call(text: str) -> tuple[str, dict[str, Any]]:
    """The parts of `name(key=value, ...)`. Nothing is evaluated: a value is a literal or stays text."""
    text = text.strip()
    call = re.fullmatch(r"(.*?[\w.])\((.*)\)", text, re.DOTALL)
    if call is None:
        return text, {}
    values = {}
    for item in split_list(call[2]):
        key, equals, value = map(str.strip, item.partition("="))
        if not (equals and key.isidentifier()) or key in values:
            raise UserError(f"In '{text}', give each parameter once, as name=value, not '{item}'.")
        values[key] = _literal(value)
    return call[1], values


def _convert(name: str, value: Any, annotation: Any) -> Any:
    kind, notes = unwrapped(annotation)
    value = _as_kind(name, value, kind)
    check_limits(name, value, notes)
    return value


def _as_kind(name: str, value: Any, annotation: Any) -> Any:
    origin, arguments = get_origin(annotation), get_args(annotation)
    word = value.strip().lower() if isinstance(value, str) else None
    if origin is Union:
        if type(None) in arguments and (value is None or word == "none"):
            return None
        failure = ValueError(value)
        for option in filter(alternatives, arguments):
            try:
                return _convert(name, value, option)
            except (TypeError, ValueError) as error:
                failure = error if isinstance(error, OutOfRange) else failure
        raise failure
    if origin is Literal:
        spellings = [str(choice).lower() for choice in arguments]
        return arguments[spellings.index(str(value).strip().lower())]
    if is_sequence(annotation):
        if isinstance(value, str):
            value = split_list(re.sub(r"^[\[(](.*)[\])]$", r"\1", value.strip()))
        items = [value] if isinstance(value, numbers.Number) else list(value)
        repeated = len(arguments) < 2 or arguments[1] is Ellipsis
        kinds = [arguments[0] if arguments else Any] * len(items) if repeated else arguments
        return (origin or annotation)(_convert(name, *pair) for pair in zip(items, kinds, strict=True))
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
