"""A table of what the user holds."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...core.errors import UserError, unknown
from ...core.formats import listing
from ..tables.columns import NAMES, Hints, find_roles, plain
from ..tables.files import read_table
from ..tables.numbers import read_numbers
from ..tables.table import Table, as_text, matches, symbol_columns

_SIDE_NAMES = ("side", "direction", "longshort", "ls", "type", "position", "positiontype", "positionside")


def read_holdings(source: Any, symbols: Sequence[str]) -> tuple[np.ndarray, float | None]:
    """Unadjusted shares of each symbol, and the amount in a row named `cash` if there is one."""
    if isinstance(source, Mapping | pd.Series):
        source = pd.Series(source, dtype=object).rename_axis("symbol").rename("shares")
    table = read_table(source, NAMES["shares"], "The holdings DataFrame")
    roles = find_roles(table.names, ("symbol", "shares"), Hints(), table.origin)
    if len(roles) < 2:
        raise UserError(f"{table.origin} needs the columns symbol,shares. It has: {listing(table.names)}.")
    shares, cash = np.zeros(len(symbols)), None
    if not len(table):
        return shares, cash
    position = symbol_columns(symbols, table)
    names, codes = table.labels(roles["symbol"])
    amounts = read_numbers(table, [roles["shares"]])[roles["shares"]]
    for at in set(range(len(table.names))) - set(roles.values()):
        amounts = _with_column(table, at, amounts, repeats=len(names) < len(codes))
    for row, (name, amount) in enumerate(zip((names[code] for code in codes), amounts)):
        if np.isnan(amount) and not name:
            continue
        if np.isnan(amount):
            raise table.error(row, f"{name} has no number of shares.")
        if name in position:  # CASH is also a ticker
            shares[position[name]] += amount
        elif name.lower() == "cash":
            cash = (cash or 0.0) + float(amount)
        else:
            raise table.error(row, str(unknown("symbol", name, [*symbols, "cash"])))
    return shares, cash


def _with_column(table: Table, column: int, amounts: np.ndarray, repeats: bool) -> np.ndarray:
    """Another column may mark the shorts, or show that the rows are not all held at once."""
    name, cells = table.names[column], as_text(table.columns[column])
    if repeats and plain(name) in NAMES["date"] and len(set(table.labels(column)[0]) - {""}) > 1:
        raise UserError(
            f"{table.origin} has rows of several dates in column '{name}'. Keep those of what is held now, "
            "or remove the column if they all add up."
        )
    if plain(name) not in _SIDE_NAMES:
        return amounts
    return np.where(matches(cells, r"\s*(short|s|sell)\s*"), -np.abs(amounts), amounts)
