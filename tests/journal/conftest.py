import numpy as np
import pandas as pd
import pytest

from nextbar.feeds.sources.simulated import simulate


class Vendor:
    """Publishes a market evening by evening, and adjusts all earlier rows at each split and dividend."""

    history = 120

    def __init__(self, ratio=2.0, dividend=0.0, decimals=None):
        bars = simulate(8, 181, seed=5)
        frames = {name: bars.frame(name) for name in bars.fields}
        table = pd.concat({name: frame.stack() for name, frame in frames.items()}, axis=1)
        table = table.rename_axis(["date", "symbol"]).reset_index()
        self.dates = bars.dates.delete(149)  # a holiday, on the Friday that ends July
        table = table[table["date"].isin(self.dates)]
        table = table[(table["symbol"] != "S05") | (table["date"] < self.dates[140])]  # delisted
        self.table = table[(table["symbol"] != "S03") | (table["date"] >= self.dates[127])].copy()  # listed
        self.events = [("S01", self.dates[133], ratio, 1.0), ("S06", self.dates[161], 1 / ratio, 1.0)]
        self.events += [("S02", self.dates[row], 1.0, 1 - dividend) for row in (124, 155)]
        self.decimals = decimals

    def on(self, evening):
        """In Yahoo's layout: closes follow splits, and adjusted closes follow dividends too."""
        date = self.dates[self.history + evening]
        table = self.table[self.table["date"] <= date].assign(adj_close=lambda rows: rows["close"])
        for symbol, day, ratio, kept in self.events:
            own = (table["symbol"] == symbol).to_numpy()
            split = np.where(own & (date < day), ratio, 1.0)
            table[["open", "high", "low", "close", "adj_close"]] *= split[:, None]
            table[["open", "high", "low", "close"]] /= np.where(own & (table["date"] < day), kept, 1.0)[
                :, None
            ]
            table["adj_close"] /= np.where(own & (date < day), kept, 1.0)
            table["volume"] /= split
        return (
            table if self.decimals is None else table.round(dict.fromkeys(table.columns[2:], self.decimals))
        )


@pytest.fixture(scope="session")
def make_vendor():
    return Vendor


@pytest.fixture
def vendor():
    return Vendor()
