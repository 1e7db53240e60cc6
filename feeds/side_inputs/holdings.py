"""A table of what the user holds."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...core.errors import UserError, unknown
from ...core.formats import listing
from ..tables.columns import NAMES, Hints, find_roles
from ..tables.files import read_table
from ..tables.numbers import read_numbers
from ..tables.table import symbol_columns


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
