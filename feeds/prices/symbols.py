"""Which symbol each row of a table belongs to."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...core.formats import listing
from ..calendar import stamp_text
from ..tables.columns import FIELD_NAMES, Hints, find_roles, plain
from ..tables.dates import Stamps
from ..tables.headers import is_number
from ..tables.table import Table, as_text, is_text

_SHARE_SERIES = ("EQ", "BE", "BZ", "SM", "ST")  # India's NSE moves a share between these
_CODE = re.compile(r"(?:[a-z]{2}\.?)?[A-Z0-9^][A-Z0-9.^=/&_-]{2,}")
_CURRENCY = re.compile(r"currency(code)?|ccy|curcdd?|crncy|wahrung|devise|moneda|valuta")


def joined(table: Table, hints: Hints) -> tuple[Table, Hints]:
    """`--columns symbol=TICKER+VENUE` gives symbols such as AAA.XNYS."""
    name = hints.columns.get("symbol", "")
    if "+" not in name or name in table.names:
        return table, hints
    parts = [replace(hints, columns={"symbol": part}) for part in name.split("+")]
    found = [find_roles(table.names, ["symbol"], part, table.origin).get("symbol") for part in parts]
    places = [at for at in found if at is not None]
    if len(places) < len(parts):
        return table, hints
    texts = [pc.utf8_trim_whitespace(as_text(table.columns[at])).cast(pa.string()) for at in places]
    names, columns = list(table.names), list(table.columns)
    names[places[0]], columns[places[0]] = name, pc.utf8_rtrim(pc.binary_join_element_wise(*texts, "."), ".")
    table = replace(table, names=names, columns=columns)
    return table.select([at for at in range(len(names)) if at not in places[1:]]), hints


def shares_only(table: Table, keys: dict[str, int]) -> Table:
    """An exchange's daily report lists a company's bonds and warrants under the symbol of its shares."""
    column = next((at for at, name in enumerate(table.names) if plain(name) in ("series", "sctysrs")), None)
    if column is None or "symbol" not in keys or column == keys["symbol"]:
        return table
    series, codes = table.labels(column)
    others = [name for name in series if name and name.upper() not in _SHARE_SERIES]
    if not others or len(others) == len(list(filter(None, series))):
        return table
    left_out, name = np.isin(series, others)[codes], table.names[column]
    table.notes.append(
        f"Left out the rows whose {name} is not that of shares ({listing(sorted(others), 5)}). To keep them, "
        f"pass --columns symbol={table.names[keys['symbol']]}+{name}."
    )
    return table.keep(~left_out)


def settle(
    table: Table, keys: dict[str, int], free: list[int], roles: dict[str, int], stamps: Stamps, hints: Hints
) -> list[int]:
    """Settles `keys["symbol"]` by what the columns hold, and returns those that are then free."""
    if "symbol" in hints.columns:
        return free
    if (at := keys.get("symbol")) is not None and is_number(table.cell(0, at)):
        labels = table.labels(at)[0]
        if len(labels) == 1 and plain(table.names[at]) == "name":  # CoinMarketCap's number of the currency
            table.notes.append(f"'{table.names[at]}' holds only a number, so the symbol is the file's name.")
            del keys["symbol"]
        elif len(labels) > 1 and not roles and not _repeat(stamps):  # prices under `Stock` or `Asset`
            return sorted([*free, keys.pop("symbol")])
    spare = [at for at in free if at not in roles.values()]
    if "symbol" not in keys and spare and len(free) > 1 and _repeat(stamps):
        for at in _telling_apart(table, spare, _row_keys(table, keys, stamps)):
            if _are_codes(table.labels(at)[0]):
                keys["symbol"] = at
                table.notes.append(f"Dates repeat, and column '{table.names[at]}' was taken for the symbols.")
                return [other for other in free if other != at]
    return free


def _are_codes(labels: list[str]) -> bool:
    """Tickers and security numbers, but not times of day, small numbers or the names of fields."""
    coded = all(_CODE.fullmatch(label) and not re.fullmatch(r"\d{1,3}|\d*\.\d*", label) for label in labels)
    clocks = all(re.fullmatch(r"([01]\d|2[0-3])[0-5][05](00)?", label) for label in labels)
    return coded and not clocks and FIELD_NAMES.isdisjoint(map(plain, labels))


def _repeat(stamps: Stamps) -> bool:
    ticks = stamps.instants.view(np.int64)
    rising = ticks[1:] > ticks[:-1]
    return not rising.all() and len(pd.unique(ticks)) < len(ticks)


def _row_keys(table: Table, keys: dict[str, int], stamps: Stamps) -> np.ndarray:
    """A number for each pair of date and symbol."""
    dates, distinct = pd.factorize(stamps.instants.view(np.int64))
    return dates + len(distinct) * table.labels(keys["symbol"])[1].astype(int) if "symbol" in keys else dates


def _telling_apart(table: Table, columns: list[int], rows: np.ndarray) -> list[int]:
    """The columns of labels that differ wherever `rows` repeat."""
    found = []
    for at in columns:
        labels, codes = table.labels(at)
        if 1 < len(labels) <= len(table) / 2 and pd.Index(rows * len(labels) + codes).is_unique:
            found.append(at)
    return found


def refuse_mixed_rows(
    table: Table, keys: dict[str, int], spare: list[int], stamps: Stamps, values: dict[str, np.ndarray]
) -> None:
    """Stops if a column shows that one symbol's rows are of several listings, or in several currencies."""
    if _repeat(stamps) and not pd.Index(rows := _row_keys(table, keys, stamps)).is_unique:
        close = next(values[name] for name in ("close", "adj_close", "returns") if name in values)
        twice = pd.Index(rows).duplicated() & ~pd.DataFrame({"row": rows, "close": close}).duplicated()
        for at in _telling_apart(table, spare, rows)[:1] if twice.any() else ():
            row, name = int(np.argmax(twice)), table.names[at]
            symbol = table.cell(row, keys["symbol"]) if "symbol" in keys else table.stem
            both = f"{table.names[keys['symbol']]}+{name}" if "symbol" in keys else name
            raise table.error(
                row,
                f"{symbol} has {stamp_text(stamps.local[row])} more than once, and column '{name}' tells "
                f"those rows apart ({listing(table.labels(at)[0], 4)}). Pass --columns symbol={both} to make "
                "each a symbol, and choose among them with --symbols. If they are times of day, pass "
                f"--columns time={name}.",
            )
    for at in spare:
        if _CURRENCY.fullmatch(plain(table.names[at])) and is_text(table.columns[at]):
            _require_one_currency(table, keys, at)


def _require_one_currency(table: Table, keys: dict[str, int], column: int) -> None:
    names, codes = table.labels(column)
    owners = table.labels(keys["symbol"])[1] if "symbol" in keys else 0
    rows = pd.DataFrame({"owner": owners, "currency": codes})[np.array(names)[codes] != ""].drop_duplicates()
    for row in rows.index[rows["owner"].duplicated()][:1]:
        symbol = table.cell(row, keys["symbol"]) if "symbol" in keys else table.stem
        raise table.error(
            row,
            f"column '{table.names[column]}' changes to {names[codes[row]]} for {symbol}. Convert its prices "
            "to one currency, and remove that column.",
        )
