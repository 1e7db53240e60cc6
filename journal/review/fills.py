"""Real executions, and what they cost against the prices and costs that the backtest assumes."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...core.errors import UserError
from ...core.formats import listing
from ...feeds.side_inputs.other_columns import reading_notes, refuse_marks, without_remarks
from ...feeds.side_inputs.symbols import respellings
from ...feeds.sources.kinds import TableSource
from ...feeds.tables.columns import Hints, find_roles, plain
from ...feeds.tables.dates import dated_rows
from ...feeds.tables.files import read_table
from ...feeds.tables.numbers import read_numbers
from ...feeds.tables.table import Table, as_text, matches, symbol_columns
from ...strategies.stops import STOPS
from ..records import PRICES, Evening, Journal
from ..seen_prices import seen_frame

FURTHEST = 0.25  # from the assumed price: beyond it lies a split, another currency or a slip of the pen
COMPARED = (
    "order", "bar", "assumed_price", "value", "slippage", "assumed_slippage", "assumed_commission",
    "left_out",
)  # fmt: skip
# Patterns of columns' names. Where a file has several for one role, the earliest here wins.
_NAMES = {
    "date": "(fill(ed)?|exec(ution|uted)?|transaction|trade|run|activity)(date|time|datetime|at)",
    "shares": "(fill(ed)?|exec(uted)?)(qty|quantity|shares) filled shares quantity qty ordershares units",
    "price": "(avg|average)?(fill(ed)?|exec(ution|uted)?|trade|t)(avg)?price (avg|average)price price",
    "side": "side buysell bs action direction (trade|transaction)type type",
}
_FEES = "(ib)?comm(issions?)?(fees?)?|(reg|sec|exchange)?fees?(comm)?|costs?"
_BUY, _SELL = r"b|bot|(you )?(buy|bought).*|cover", r"s|ss|sld|(you )?(sell|sold|short).*"


def read_fills(
    source: TableSource, symbols: Sequence[str], date_format: str | None, timed: bool, notes: list[str]
) -> pd.DataFrame:
    """`date`, `symbol`, signed `shares`, `price` and `commission`, which is NaN if the file has none."""
    table = without_remarks(read_table(source, label="The fills DataFrame"), symbols)
    hints = Hints(date_format=date_format)
    roles = find_roles(table.names, ("date", "time", "symbol"), hints, table.origin)
    for role, pattern in _NAMES.items():
        for spelling in () if role in roles else pattern.split():
            if found := _called(table, spelling):
                if len(found) > 1:
                    twins = listing([table.names[at] for at in found])
                    raise UserError(f"{table.origin} has more than one {role} column: {twins}. Remove one.")
                roles[role] = found[0]
                break
    if {"date", "symbol", "shares", "price"} - roles.keys():
        raise UserError(
            f"{table.origin} needs the columns date,symbol,shares,price. It has: {listing(table.names)}."
        )
    table, stamps = dated_rows(table, roles, hints)
    fees = _called(table, _FEES)
    refuse_marks(
        table,
        _called(table, ".*status"),
        "cancell?ed|rejected|expired|pending|open",
        "mark no fill. Remove it.",
    )
    numbers = read_numbers(table, [roles["shares"], roles["price"], *fees])
    shares, prices = numbers[roles["shares"]], numbers[roles["price"]]
    if (wrong := np.isnan(shares) | (~(prices > 0) & (shares != 0))).any():
        raise table.error(int(wrong.argmax()), "a fill needs its shares, and a price above zero.")
    if "side" in roles:
        shares = _signed(table, roles["side"], shares)
    names, codes = table.labels(roles["symbol"])
    if "" in names:
        raise table.error(int((codes == names.index("")).argmax()), "the symbol is missing.")
    position = respellings(names, symbols) | symbol_columns(symbols, table)
    notes += reading_notes(table, [*roles.values(), *fees], "fills")
    paid = [np.nan_to_num(numbers[at]) for at in fees]
    columns = {
        "date": stamps.instants if timed else stamps.local.astype("M8[D]").astype("M8[us]"),
        "symbol": [
            symbols[position[name]] if name in position else name for name in np.array(names)[codes].tolist()
        ],
        "shares": shares,
        "price": prices,
        # Some brokers write what they charge as negative. A rebate has the other sign.
        "commission": sum(each * (-1 if each.sum() < 0 else 1) for each in paid) if fees else np.nan,
    }
    return pd.DataFrame(columns)[shares != 0].reset_index(drop=True)


def _called(table: Table, pattern: str) -> list[int]:
    return [at for at, name in enumerate(table.names) if re.fullmatch(pattern, plain(name))]


def _signed(table: Table, column: int, shares: np.ndarray) -> np.ndarray:
    buys, sells = (matches(as_text(table.columns[column]), rf"\s*({words})\s*") for words in (_BUY, _SELL))
    if plain(table.names[column]) == "type" and not (buys | sells).any():  # of the order, or of the security
        return shares
    refuse_marks(table, [column], ".*", "be no side. Write buy or sell.", ~(buys | sells) & (shares != 0))
    refuse_marks(table, [column], ".*", "be a purchase, but its shares are negative.", buys & (shares < 0))
    return np.where(sells, -np.abs(shares), shares)


def priced_fills(journal: Journal, evenings: Sequence[Evening], fills: pd.DataFrame) -> pd.DataFrame:
    """Adds the columns `COMPARED`, with costs in money. `left_out` says why a fill cannot be compared."""
    compared = map(_Assumptions(journal, evenings).of, *(fills[name] for name in fills.columns[:4]))
    table = fills.join(pd.DataFrame(list(compared), columns=[*COMPARED, "push"]))
    # An order's impact grows with the square root of its whole size, however many fills it took.
    size = table.groupby(["bar", "symbol", "order", table["shares"] > 0])["value"].transform("sum")
    table["assumed_slippage"] += table["push"] * table["value"] * size.astype(float) ** 0.5
    return table.drop(columns="push")


class _Assumptions:
    """What the backtest takes a trade to cost.

    A fill carries out the latest decision that ordered such a trade, or a stop that the paper account hit on
    its bar. If neither fits, it is compared with the prices of its own bar.
    """

    def __init__(self, journal: Journal, evenings: Sequence[Evening]) -> None:
        self.evenings, self.quotes = evenings, _quotes(journal, evenings)
        self.bars, self.stamps = (
            self.quotes["close"].index,
            pd.DatetimeIndex([each.date for each in evenings]),
        )
        self.paper = {
            (
                self.bars.searchsorted(each["date"]),
                each["symbol"],
                each["shares"] > 0,
                each["status"] in STOPS,
            ): each
            for evening in evenings
            for each in evening.trades
            if each["shares"]
        }

    def of(self, date: pd.Timestamp, symbol: str, shares: float, price: float) -> dict[str, Any]:
        at, bar = int(self.stamps.searchsorted(date, "right")) - 1, int(self.bars.searchsorted(date))
        if at >= 0 and self.stamps[at] == date and self.evenings[at].settings["fill"] != "close":
            at -= 1
        if at < 0:
            return {"left_out": "before the first decision"}
        terms, (order, ordered) = self.evenings[at].settings, self._order(at, symbol, shares)
        stop = self.paper.get((bar, symbol, shares > 0, True))
        if stop and order and abs(ordered - shares) < abs(stop["shares"] - shares):
            stop = None
        if order and not stop:
            bar = self.bars.get_loc(order.stamp) + (terms["fill"] != "close")
        if bar >= len(self.bars):
            return {"left_out": "after the journal's last bar"}
        assumed = (
            self.quotes["open" if terms["fill"].endswith("open") else "close"].iloc[bar].get(symbol, np.nan)
        )
        if stop:
            assumed = stop["price"] - stop["slippage"] / stop["shares"]
        if not abs(price / assumed - 1) <= FURTHEST:
            far = f"over {FURTHEST:.0%} from the assumed price"
            return {"left_out": "with no price in the data" if np.isnan(assumed) else far}
        value, twin = abs(shares) * assumed, stop or self.paper.get((bar, symbol, shares > 0, False))
        return {
            "order": "stop" if stop else order.date if order else "none",
            "bar": self.bars[bar],
            "assumed_price": assumed,
            "value": value,
            "slippage": shares * (price - assumed),
            "assumed_slippage": value * terms["slippage_bps"] / 1e4,
            "assumed_commission": value * terms["commission_bps"] / 1e4,
            "push": twin["impact"] / abs(twin["shares"] * twin["price"]) ** 1.5 if twin else 0.0,
        }

    def _order(self, at: int, symbol: str, shares: float) -> tuple[Evening | None, float]:
        """It stands until the next rebalance, so a fill that comes late pays for the delay."""
        for evening in self.evenings[at::-1]:
            if (ordered := evening.table["order_shares"].get(symbol, 0.0)) * shares > 0:
                return evening, ordered
            if evening.rebalance:
                break
        return None, 0.0


def _quotes(journal: Journal, evenings: Sequence[Evening]) -> dict[str, pd.DataFrame]:
    """Unadjusted opens and closes as they were first seen, before any later split could touch them."""
    parts: dict[str, list[pd.DataFrame]] = {"open": [], "close": []}
    for evening in evenings:
        seen, new = journal.table(evening, PRICES), -max(len(evening.booked), 1)
        close = seen_frame(seen, "close")[new:]
        raw = seen_frame(seen, "raw_close")[new:] if "raw_close" in seen else close
        parts["close"].append(raw)
        parts["open"].append(seen_frame(seen, "open")[new:] * raw / close if "open" in seen else raw * np.nan)
    return {name: pd.concat(frames) for name, frames in parts.items()}


def costs(table: pd.DataFrame) -> dict[str, Any]:
    """In basis points of the value traded. The fills of one bar share its market, so a bar is one draw."""
    used = table[table["left_out"].isna()]
    counts = {
        "fills": len(used),
        "not_ordered": int((used["order"] == "none").sum()),
        "left_out": table["left_out"].value_counts().to_dict(),
        "value": float(used["value"].sum()),
    }
    if used.empty:
        return counts
    known, value = used["commission"].notna().all(), counts["value"]
    money = used[["slippage", "commission", "assumed_slippage", "assumed_commission", "value"]].astype(float)
    money["commission"] = money["commission"].fillna(money["assumed_commission"])
    money["cost"] = money["slippage"] + money["commission"]
    money["assumed_cost"] = money["assumed_slippage"] + money["assumed_commission"]
    money["excess"] = money["cost"] - money["assumed_cost"]
    bps = {
        f"{name}_bps": 1e4 * float(total) / value for name, total in money.drop(columns="value").sum().items()
    }
    days = money.groupby(used["bar"]).sum()
    misses = days["excess"] - days["value"] * bps["excess_bps"] / 1e4
    error = 1e4 * float(misses.std() * len(days) ** 0.5) / value if len(days) > 1 else None
    return (
        counts
        | bps
        | {"excess_error_bps": error, "excess": float(money["excess"].sum()), "has_commissions": bool(known)}
    )
