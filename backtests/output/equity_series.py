"""What a run and its saved folder both derive from the table of equity.csv."""

import pandas as pd


class EquitySeries:
    @property
    def account(self) -> pd.DataFrame:
        raise NotImplementedError

    @property
    def equity(self) -> pd.Series:
        return self.account["equity"]

    @property
    def returns(self) -> pd.Series:
        return self.equity.pct_change().iloc[1:].rename("return")
