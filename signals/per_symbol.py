"""What a signal or a rule returned, as one number per symbol."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..core.errors import UserError, unknown
from ..feeds.tables.frames import as_pandas


def per_symbol(answer: Any, symbols: tuple[str, ...], missing: float = np.nan) -> np.ndarray:
    """A plugin's answer as one number per symbol. Labelled answers are matched by label."""
    if type(answer) is np.ndarray and answer.shape == (len(symbols),) and answer.dtype.kind == "f":
        return answer
    if isinstance(answer := as_pandas(answer), pd.DataFrame) and len(answer) == 1:
        answer = answer.iloc[0]
    if isinstance(answer, Mapping):
        answer = pd.Series(answer, index=pd.Index(list(answer), dtype=object))
    if isinstance(answer, pd.Series) and not isinstance(answer.index, pd.RangeIndex):
        answer = by_label(answer, symbols, missing)
    if np.ma.isMaskedArray(answer):
        answer = np.ma.filled(answer.astype(float), np.nan)
    numbers = real_numbers(answer, "it", "symbol")
    if numbers.size != len(symbols) or numbers.squeeze().ndim > 1:
        raise UserError(
            f"it returned shape {numbers.shape}, not one number for each of {len(symbols)} symbols."
        )
    return numbers.reshape(-1)


def real_numbers(answer: Any, who: str, each: str) -> np.ndarray:
    try:
        if answer is None or np.iscomplexobj(answer):
            raise TypeError
        return np.asarray(answer, dtype=float)
    except TypeError, ValueError:
        raise UserError(f"{who} returned {answer!r:.60}, not one real number for each {each}.") from None


def by_label(answer: Any, symbols: tuple[str, ...], missing: float) -> Any:
    labels = answer.index.tolist()
    if labels == list(symbols):
        return answer
    if strangers := set(labels) - set(symbols):
        raise unknown("symbol in its answer", min(strangers, key=str), symbols)
    if answer.index.has_duplicates:
        raise UserError("it returned a symbol twice.")
    return answer.reindex(list(symbols), fill_value=missing)
