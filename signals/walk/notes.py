"""What `fit` returned, in a form that any worker can send and any file can hold."""

import re
from collections import Counter
from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..base import as_dict
from ..per_symbol import by_label

FLAGS = ("failed", "unconverged")
LONGEST_DESCRIPTION = 200
_NUMBERS = (np.ndarray, np.number, np.bool, int, float)


class Named(NamedTuple):
    """A number for each of some names, such as the importance of each input."""

    names: tuple[str, ...]
    values: np.ndarray


type Note = np.ndarray | str | Named  # an array is one number, or one for each symbol
type Notes = dict[str, Note]


def read_notes(returned: Any, symbols: tuple[str, ...]) -> Notes:
    notes = as_dict(returned).items()
    return {str(name): _note(name, value, symbols) for name, value in notes if value is not None}


def flagged(notes: Notes, flag: str) -> np.ndarray | bool:
    """One of `FLAGS`, for all symbols or for each."""
    value = notes.get(flag)
    return value.astype(bool) if isinstance(value, np.ndarray) else False


def _note(name: str, value: Any, symbols: tuple[str, ...]) -> Note:
    if isinstance(value, str):
        return str(value)
    names = None
    if not isinstance(value, _NUMBERS):
        if isinstance(value, Mapping) and all(isinstance(each, Real | np.bool) for each in value.values()):
            value = pd.Series(dict(value), dtype=float)
        if isinstance(value, pd.Series) and not isinstance(value.index, pd.RangeIndex):
            if name in FLAGS or (len(value) == len(symbols) and set(value.index) == set(symbols)):
                value = by_label(value.astype(float) if name in FLAGS else value, symbols, 0.0)
            names = None if name in FLAGS else tuple(map(str, value.index))
    if (numbers := _numbers(value)) is None or numbers.ndim > 1:
        return _description(value)
    if not numbers.ndim or (names is None and len(numbers) == len(symbols) and name != "importances"):
        return numbers
    return Named(names or tuple(map(str, range(len(numbers)))), numbers.astype(float))


def _numbers(value: Any) -> np.ndarray | None:
    if isinstance(value, pd.Series) and value.dtype.kind in "iuf":  # it may hold pandas' NA
        return value.to_numpy(float, copy=True, na_value=np.nan)
    if hasattr(value, "detach"):  # a tensor
        value = value.detach().cpu().double()
    if not (isinstance(value, (*_NUMBERS, list, tuple)) or hasattr(value, "__array__")):
        return None
    try:
        numbers = np.asarray(value).copy()
    except ValueError, TypeError, RuntimeError:  # ragged, or a list of objects
        return None
    return numbers if numbers.dtype.kind in "biuf" else None


def _description(value: Any) -> str:
    """The same in any process, so without an object's address."""
    if shape := getattr(value, "shape", None):
        return f"{type(value).__name__} of shape {tuple(shape)}"
    text = " ".join(re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value)).split())
    return text if len(text) <= LONGEST_DESCRIPTION else text[: LONGEST_DESCRIPTION - 3] + "..."


def table_of(notes: Mapping[int, Named], dates: pd.DatetimeIndex) -> pd.DataFrame:
    """A row for each refit that gave this note, and a column for each name."""
    layouts = dict.fromkeys(note.names for note in notes.values())
    columns = pd.Index(list(dict.fromkeys(name for names in layouts for name in distinct(names))))
    places = {names: columns.get_indexer(distinct(names)) for names in layouts}
    table = np.full((len(notes), len(columns)), np.nan)
    for row, note in zip(table, notes.values()):
        row[places[note.names]] = note.values
    return pd.DataFrame(table, dates[list(notes)], columns)


def distinct(names: tuple[str, ...]) -> list[str]:
    """A name that comes again is numbered."""
    counts, found = Counter[str](), []
    for name in names:
        counts[name] += 1
        found.append(name if counts[name] == 1 else f"{name} #{counts[name]}")
    return found
