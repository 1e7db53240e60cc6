"""What a study's setting, or `--tune`, lists: `1,3`, `1..5`, `0..1:0.25`, or a Python sequence."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from .errors import UserError
from .values import alternatives, is_sequence, split_list

MOST_VARIANTS = 1_000_000
_NUMBER = r"([-+]?(?:\d+(?:\.\d+)?|\.\d+))"
_RANGE = re.compile(rf"{_NUMBER}\s*\.\.\s*{_NUMBER}(?:\s*:\s*{_NUMBER})?")


def options(name: str, given: Any, annotation: Any = None) -> list[Any]:
    """What `given` lists: `1,3`, `1..5`, `0..1:0.25`, or a Python list, range or array.

    For a parameter that is itself a tuple, `[64, 32]` is one option, and a list of lists is several.
    """
    if isinstance(given, str):
        items: Sequence[Any] = split_list(given) or [given]
    elif isinstance(given, range) and given[MOST_VARIANTS:]:
        raise too_many((given[-1] - given[0]) // given.step + 1)
    elif isinstance(given, list | tuple | range) or (isinstance(given, np.ndarray) and given.ndim == 1):
        items = given.tolist() if isinstance(given, np.ndarray) else given
        nested = any(isinstance(item, list | tuple) for item in items)
        one_value = any(map(is_sequence, alternatives(annotation)))
        if not nested and (one_value or (annotation is Any and isinstance(given, tuple))):
            return [given]
    else:
        return [given]
    if not items:
        raise UserError(f"{name} lists no value.")
    listed: list[Any] = []
    for item in items:
        listed += _expanded(name, item)
        if len(listed) > MOST_VARIANTS:
            raise too_many(len(listed))
    return listed


def _expanded(name: str, item: Any) -> list[Any]:
    match = _RANGE.fullmatch(item.strip()) if isinstance(item, str) else None
    if match is None:
        return [item]
    first, last, step = (Decimal(text) for text in match.groups("1"))
    if step <= 0 or last < first or (match[3] is None and "." in match[1] + match[2]):
        raise UserError(f"{name}: '{item}' is no range. Write low..high, or low..high:step as in 0..1:0.25.")
    count = int((last - first) / step) + 1
    if count > MOST_VARIANTS:
        raise too_many(count)
    kind = float if "." in "".join(match.groups("")) else int
    return [kind(first + place * step) for place in range(count)]


def too_many(size: int) -> UserError:
    return UserError(
        f"That is {size:,} variants or more, and the limit is {MOST_VARIANTS:,}. Shorten a list."
    )
