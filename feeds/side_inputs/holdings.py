"""A table of what the user holds."""

import re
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
from .other_columns import reading_notes, refuse_marks, without_remarks
from .spans import holds_dates
from .symbols import respellings

_SIDE = "(position|trade|transaction)?(side|direction)|longshort|ls|buysell|bs"
_MAY_BE_SIDE = "(position|trade|transaction)?type|position|action"
_SHORT, _LONG = r"short( ?(sell|sale))?|s|sell( ?short)?|sold|-1(\.0)?", r"long|l|b|buy|bought|\+?1(\.0)?|"
_NOT_ZERO = r"true|y(es)?|x|.*[1-9].*"
_KEEP = "Keep only the rows of shares that are held now, or remove the column."
# The names of columns, the cells in them that change what a row means, and what those seem to do.
_MARKS = (
    (".*", "closed|sold|cancell?ed|expired|pending", f"mark shares that are not held. {_KEEP}"),
    ("(is)?(closed|sold)", _NOT_ZERO, f"mark shares that are not held. {_KEEP}"),
    (
        ".*(type|class|category|right|putcall)",
        "opt(ions?)?|call|put|fut(ures?)?",
        f"mark a derivative. {_KEEP}",
    ),
    ("(contract)?multiplier", r"[2-9].*|1\d.*|0\.\d*[1-9].*", f"mark a derivative. {_KEEP}"),
    ("cash(balance)?", _NOT_ZERO, "be your cash. Put that in a row called cash, and remove the column."),
)
_SHORT_MARKS = {
    "(?!.*(term|period)).*": "short|sell",
    _MAY_BE_SIDE: "s",
    "(is)?short(ed)?(shares|qty|quantity|position)?": _NOT_ZERO,
}
_BOUGHT = re.compile("acqui|purchas|bought|buy|open|entry|lot|settle|div|earn")
_SOLD = re.compile("clos|sold|sell|sale|exit")


def read_holdings(
    source: Any,
    symbols: Sequence[str],
    notes: list[str] | None = None,
    strangers: dict[str, float] | None = None,
) -> tuple[np.ndarray, float | None]:
    """Unadjusted shares of each symbol, and the amount in a row named `cash` if there is one.

    A symbol that is not among `symbols` is refused, unless `strangers` is there to take it.
    """
    if isinstance(source, Mapping | pd.Series):
        source = pd.Series(source, dtype=object).rename_axis("symbol").rename("shares")
    table = without_remarks(read_table(source, NAMES["shares"], "The holdings DataFrame"), symbols)
    roles = find_roles(table.names, ("symbol", "shares"), Hints(), table.origin)
    if len(roles) < 2:
        raise UserError(f"{table.origin} needs the columns symbol,shares. It has: {listing(table.names)}.")
    shares, cash = np.zeros(len(symbols)), None
    if not len(table):
        return shares, cash
    names, codes = table.labels(roles["symbol"])
    tickers = [name for name in names if name.lower() not in ("cash", "total")]
    position = respellings(tickers, symbols) | symbol_columns(symbols, table)
    _refuse_doubtful_marks(table, roles["shares"])
    amounts = read_numbers(table, [roles["shares"]])[roles["shares"]]
    others = [at for at in range(len(table.names)) if at not in roles.values()]
    sides = [at for at in others if _is_side(table, at)]
    for at in sides:
        amounts = np.where(matches(as_text(table.columns[at]), rf"\s*({_SHORT})\s*"), -abs(amounts), amounts)
    stocks = np.array([name in position or (strangers is not None and name in tickers) for name in names])[
        codes
    ]
    for at in others:
        _check_column(table, at, stocks, amounts, at in sides, len(set(codes[stocks])) < stocks.sum())
        if re.fullmatch("currency(code)?|ccy", plain(table.names[at])):
            _require_one_currency(table, at, ~np.isnan(amounts) & (amounts != 0))
    if notes is not None:
        notes += reading_notes(table, [*roles.values(), *sides], "holdings")
    for row, (name, amount) in enumerate(zip((names[code] for code in codes), amounts)):
        if (np.isnan(amount) and not name) or (name.lower() == "total" and name not in position):
            continue
        if np.isnan(amount):
            raise table.error(row, f"{name} has no number of shares.")
        if not name:
            raise table.error(row, "the symbol is missing.")
        if name in position:  # CASH is also a ticker
            shares[position[name]] += amount
        elif name.lower() == "cash":
            _check_cash(table, row, others, amount)
            cash = (cash or 0.0) + float(amount)
        elif strangers is not None:
            strangers[name] = strangers.get(name, 0.0) + float(amount)
        else:
            raise table.error(row, str(unknown("symbol", name, [*symbols, "cash"])))
    return shares, cash


def _refuse_doubtful_marks(table: Table, column: int) -> None:
    """Where commas do not separate the cells, 1.200 is as likely to be 1200 as 1.2."""
    cells = as_text(table.columns[column])
    either = matches(cells, r"[^\d.,]*[1-9]\d{0,2}[.,]\d{3}[^\d.,]*")
    if table.separator not in (",", None) and np.array_equal(either, matches(cells, r".*\d[.,]\d.*")):
        cause = "have either thousands or three decimals. Write 1200, or 1.2000."
        refuse_marks(table, [column], ".+", cause, either)


def _require_one_currency(table: Table, column: int, held: np.ndarray) -> None:
    names, codes = table.labels(column)
    if len(found := sorted({names[code].upper() for code in codes[held]} - {""})) > 1:
        raise UserError(
            f"{table.origin} has several currencies in column '{table.names[column]}': {listing(found)}. "
            "Nothing is converted: give the prices and the cash in one, and remove the column."
        )


def _is_side(table: Table, column: int) -> bool:
    name, cells = plain(table.names[column]), as_text(table.columns[column])
    worded = matches(cells, r"\s*(l|long|buy|short|sell|short ?sell|sell ?short|sold)\s*").any()
    return bool(re.fullmatch(_SIDE, name) or (re.fullmatch(_MAY_BE_SIDE, name) and worded))


def _check_column(
    table: Table, column: int, stocks: np.ndarray, amounts: np.ndarray, is_side: bool, repeats: bool
) -> None:
    """Another column may show that the rows of `stocks` are not all plain shares, or not all held at once."""
    name, cells = plain(table.names[column]), as_text(table.columns[column])
    if is_side:
        known = matches(cells, rf"\s*({_SHORT}|{_LONG}|cash|margin)\s*")
        refuse_marks(table, [column], ".+", "give a side. Write long or short.", stocks & ~known)
        return
    for names, marks, cause in _MARKS:
        if re.fullmatch(names, name):
            refuse_marks(table, [column], marks, cause, stocks)
    for names, marks in _SHORT_MARKS.items():
        if re.fullmatch(names, name):
            cause = "mark a short. Give a short negative shares, or remove the column."
            refuse_marks(table, [column], marks, cause, stocks & ~(amounts < 0))
    if not holds_dates(cells, None) or _BOUGHT.search(name):
        return
    if _SOLD.search(name):
        refuse_marks(table, [column], r".*\d.*", f"be when it was sold. {_KEEP}", stocks)
    if repeats and len(set(table.labels(column)[0]) - {""}) > 1:
        raise UserError(
            f"{table.origin} has rows of several dates in column '{table.names[column]}'. Keep those of what "
            "is held now, or remove the column if they all add up."
        )


def _check_cash(table: Table, row: int, others: list[int], amount: float) -> None:
    """Brokers list cash as no shares, or one, and give the amount as its value."""
    valued = [at for at in others if re.search("value|amount|balance", plain(table.names[at]))]
    for at, values in read_numbers(table, (), valued).items() if amount in (0, 1) else ():
        if abs(values[row]) > 1:
            cause = "be your cash. Put that amount in the column of shares."
            refuse_marks(table, [at], ".+", cause, np.arange(len(table)) == row)
