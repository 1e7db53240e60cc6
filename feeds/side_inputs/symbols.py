"""Finding the data's symbols in a table from another vendor."""

import re
from collections.abc import Callable, Sequence


def symbol_finder(symbols: Sequence[str]) -> Callable[[str], int | None]:
    """From a name to its position among `symbols`. BRK.B, BRK/B and brk-b are one share."""
    position = {_loosely(symbol): at for at, symbol in enumerate(symbols)}
    position |= {symbol: at for at, symbol in enumerate(symbols)}
    return lambda name: position.get(name, position.get(_loosely(name)))


def _loosely(symbol: str) -> str:
    return re.sub(r"[./ ]", "-", symbol.upper())
