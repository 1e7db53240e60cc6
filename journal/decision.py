"""A decision, its orders and its files."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..backtests.config import FORMAT
from ..backtests.output.folder import write_folder
from ..feeds.calendar import stamp_text
from ..feeds.sources.kinds import FilePath

FILE_STEMS = ("orders", "targets")
ORDER_COLUMNS = (
    "date", "symbol", "side", "order_shares", "fill", "price", "order_value", "target_weight", "shares_after",
    "stop_price", "take_profit_price",
)  # fmt: skip
ROUNDED = ("price", "target_weight", "stop_price", "take_profit_price")  # not shares: a sale must leave none


@dataclass(frozen=True)
class Decision:
    """`table` has, by symbol, `forecast`, `target_weight` (NaN: leave as it is) and the unadjusted `price`.

    Given holdings or a journal, it adds `shares`, `weight`, `order_value` and `order_shares`, estimated at
    that price. With stops, `stop_price` and `take_profit_price` are the next bar's levels. `next_rebalance`
    is a date that knows of no holidays. `left_alone` has the shares held of symbols that the data lacks. A
    decision is `stale` if the journal had it already, since the data has no later bar.
    """

    title: str
    date: pd.Timestamp
    table: pd.DataFrame
    equity: float | None
    notes: list[str]
    fill: str
    rebalance: bool
    next_rebalance: str | None
    left_alone: dict[str, float] = field(default_factory=dict)
    stale: bool = False

    @property
    def age_days(self) -> int:
        return days_old(self.date)

    @cached_property
    def orders(self) -> pd.DataFrame:
        """Sales, then purchases, then the holdings that only have a stop. Without an account, the targets."""
        table = self.table.reset_index().reindex(columns=ORDER_COLUMNS)
        change, levels = table["order_shares"], ["stop_price", "take_profit_price"]
        after = change + self.table["shares"].to_numpy() if "shares" in self.table else change
        # A stop that outlived its position would open another.
        table.loc[after.fillna(table["target_weight"]) == 0, levels] = np.nan
        sides = {
            "sell": change < 0,
            "buy": change > 0,
            "target": change.isna() & table["target_weight"].notna(),
            "hold": table[levels].notna().any(axis=1),
        }
        side = pd.Categorical.from_codes(np.select(list(sides.values()), range(len(sides)), -1), list(sides))
        table = table.assign(date=self.date, side=side, fill=self.fill, shares_after=after)
        table = table.dropna(subset="side").sort_values("side", kind="stable").reset_index(drop=True)
        short = {name: [float(f"{value:.8g}") for value in table[name]] for name in ROUNDED}
        return table.assign(**short, order_value=table["order_value"].round(2))

    @property
    def summary(self) -> dict[str, Any]:
        """What summary.json holds."""
        date = stamp_text(self.date)
        return {
            "format": FORMAT,
            "title": self.title,
            "date": date,
            "age_days": self.age_days,
            "stale": self.stale,
            "rebalance": self.rebalance,
            "next_rebalance": self.next_rebalance,
            "fill": self.fill,
            "equity": self.equity,
            "orders": plain_rows(self.orders.assign(date=date)),
            "symbols": plain_rows(self.ranked.reset_index()),
            "left_alone": self.left_alone,
            "notes": self.notes,
        }

    @property
    def ranked(self) -> pd.DataFrame:
        """`table` from the highest forecast down."""
        return self.table.sort_values("forecast", ascending=False, kind="stable")

    def save(self, folder: FilePath) -> Path:
        """Writes orders.csv, targets.csv and summary.json, in place of an earlier decision's."""
        tables = {"orders": self.orders, "targets": self.ranked.reset_index()}
        return write_folder(folder, self.summary, tables, {})


def days_old(date: pd.Timestamp) -> int:
    return (pd.Timestamp.now().normalize() - date.normalize()).days


def plain_rows(table: pd.DataFrame) -> list[dict[str, Any]]:
    """As JSON can hold them."""
    columns = [[None if value != value else value for value in cells.tolist()] for _, cells in table.items()]
    return [dict(zip(table.columns.tolist(), row)) for row in zip(*columns)]
