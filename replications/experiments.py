"""What the replications share: their prices, and studies under the papers' terms or under tradable ones."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

from ..core.errors import UserError
from ..feeds.bars import Bars
from ..feeds.dataset import Dataset
from ..feeds.load import load_data
from ..feeds.schedule import period
from ..strategies.market import tradable_fill
from ..studies.result import StudyResult
from ..studies.run import study

type TermsName = Literal[
    "paper", "costs", "tradable"
]  # at the close for free; at the close; at a later price
FREE = {"commission_bps": 0, "slippage_bps": 0, "borrow_bps": 0}
SEEDS, QUICK_SEEDS, QUICK_EPOCHS = 10, 2, 3
TRADABLE_WORDS = {"next-open": "the next open", "next-close": "the next close"}
SP500_NAMES = ("GSPC", "SP500", "SPX")


@dataclass(frozen=True)
class Prices:
    """Loaded prices, with the settings that load them again, so that every variant has a command."""

    dataset: Dataset
    settings: dict[str, Any]

    @property
    def bars(self) -> Bars:
        return self.dataset.bars

    @property
    def tradable_fill(self) -> str:
        return tradable_fill(self.bars)

    def rows(self, start: str, end: str) -> tuple[int, int]:
        """The first and last rows of a paper's dates, which the prices must cover to within a week."""
        dates, week = self.bars.dates, pd.Timedelta(days=7)
        if dates[0] > pd.Timestamp(start) + week or dates[-1] < pd.Timestamp(end) - week:
            raise UserError(
                f"The experiment needs prices from {start} to {end}, and {self.describe()} runs from "
                f"{self.bars.date_text(0)} to {self.bars.date_text(-1)}. Give --data that covers those dates."
            )
        if dates.normalize().has_duplicates or dates.diff().median() > pd.Timedelta(days=1):
            raise UserError(f"The experiment needs daily bars, and {self.describe()} has another size.")
        return period(self.bars, start, end)

    def describe(self) -> str:
        symbols = self.bars.symbols
        return f"{symbols[0] if len(symbols) == 1 else f'{len(symbols)} symbols'} from {self.dataset.name}"

    def find(self, names: Collection[str]) -> str | None:
        """The symbol with one of these names, in any case and with or without Yahoo's caret."""
        return next((symbol for symbol in self.bars.symbols if symbol.lstrip("^").upper() in names), None)


class Trial:
    """A study's variants. In `table`, `final` is the value that 1 grew to."""

    def __init__(self, result: StudyResult, terms: str) -> None:
        for error in result.errors.values():
            raise error
        self.result, self.dates, self.returns = result, result.dates, result.returns
        held = result.comparison.benchmark[1]
        self.hold = held / held[0]  # equal weights on the same terms; for one symbol, buy and hold
        self.table = result.results.drop(columns="error")
        self.table.insert(0, "terms", terms)
        self.table.insert(1, "final", 1 + self.table["total_return"])

    def period(self) -> str:
        return f"{self.dates[0]:%Y-%m-%d} to {self.dates[-1]:%Y-%m-%d}"

    def curve(self, variant: int) -> np.ndarray:
        return np.r_[1.0, np.cumprod(1 + self.returns[variant].to_numpy())]

    def variant(self, **values: Any) -> int:
        """The first variant with these settings."""
        return int(where(self.table, **values).index[0])

    def median(self, figure: str = "final", **values: Any) -> float:
        """Over the variants with these settings. One that took no bets has a deflated Sharpe ratio of 0."""
        return float(where(self.table, **values)[figure].fillna(0).median())

    def mean_returns(self, **values: Any) -> np.ndarray:
        return self.returns[where(self.table, **values).index].mean(axis=1).to_numpy()


@dataclass(frozen=True)
class Request:
    """What the user asked for. `reader` has the settings for reading `data`."""

    data: Any = None
    benchmark: Any = None
    full: bool = False
    quick: bool = False
    jobs: int | None = None
    refresh: bool = False
    reader: dict[str, Any] = field(default_factory=dict)

    @property
    def seeds(self) -> range:
        return range(QUICK_SEEDS if self.quick else SEEDS)

    @property
    def training(self) -> dict[str, int]:
        """A network's parameters."""
        return {"epochs": QUICK_EPOCHS} if self.quick else {}

    def load(self, default: str, symbol: str | None = None) -> Prices:
        """The user's data, or else the paper's. One `symbol` of it keeps its own calendar."""
        source = default if self.data is None else self.data
        reader: dict[str, Any] = self.reader | {"symbols": None if symbol is None else (symbol,)}
        return Prices(load_data(source, refresh=self.refresh, **reader), {"data": source, **reader})

    def study(self, prices: Prices, terms: TermsName, **grid: Any) -> Trial:
        """The cache of refits lets a second study trade the same models without fitting them again."""
        fill = prices.tradable_fill if terms == "tradable" else "close"
        trading: dict[str, Any] = {"fill": fill, **(FREE if terms == "paper" else {})}
        return Trial(study(**prices.settings, **trading | grid, benchmark="none", jobs=self.jobs), terms)


def where(table: pd.DataFrame, **values: Any) -> pd.DataFrame:
    """The rows with these values. A list stands for any of its items."""
    for name, value in values.items():
        table = table[table[name].isin(value if isinstance(value, list) else [value])]
    return table


def stacked(tables: Collection[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, ignore_index=True)


def fitted_once(prices: Prices, opening: int, first: int, last: int) -> dict[str, Any]:
    """The settings that fit on rows `opening` to `first`, and test from there to `last`."""
    return {
        "train": first + 1 - max(opening, 1),  # the data's first row has no return
        "refit": "never",
        "start": prices.bars.date_text(first),
        "end": prices.bars.date_text(last),
    }
