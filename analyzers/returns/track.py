"""What a run earned beyond its exposure to the market. Every test of skill starts from this."""

from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ...strategies.ledger import Ledger
from ..significance import MIN_BARS, NOISE
from .shared_dates import returns_between


@dataclass(frozen=True)
class Track:
    """A value for each bar after the first. Returns are simple ones.

    `returns` are after costs, and `exposure` is the net exposure held during the bar. `market` is the return
    of equal weights before their costs, and `market_costs` is what those take from it.
    """

    returns: np.ndarray
    before_costs: np.ndarray
    exposure: np.ndarray
    market: np.ndarray
    market_costs: np.ndarray
    cash: np.ndarray

    @classmethod
    def of(cls, account: Ledger, free: Ledger, equal_weights: Ledger, free_weights: Ledger) -> Track:
        """From an account and equal weights, each with its twin on the terms `for_skill`; up to any ruin."""
        market = free_weights.returns
        series = (account.returns, free.returns, held_exposure(free), market, market - equal_weights.returns)
        return cls(*(values[: account.row] for values in (*series, account.cash_returns)))

    def at_other_costs(self, account: Ledger, equal_weights: Ledger) -> Track:
        """For an account that made the same decisions and lasted as long."""
        rows = account.row
        other = replace(
            self, returns=account.returns[:rows], market_costs=self.market - equal_weights.returns[:rows]
        )
        vars(other).update(market_exposure=self.market_exposure, active=self.active)
        return other

    def between(self, rows: np.ndarray) -> Track:
        """From each of these rows of the account to the next."""
        joined = {name: returns_between(getattr(self, name), rows) for name in SERIES if name != "exposure"}
        return Track(exposure=self.exposure[rows[:-1]], **joined)

    def after(self, row: int) -> Track:
        """From this row of the account on."""
        return Track(*(getattr(self, name)[row:] for name in SERIES)) if row else self

    def table(self, dates: pd.DatetimeIndex) -> pd.DataFrame:
        """A row for each bar, dated by its end. The first of `dates` is the start, and has no values."""
        values = np.column_stack([getattr(self, name) for name in SERIES])
        rows = np.r_[np.full((1, len(SERIES)), np.nan), values]
        return pd.DataFrame(rows, dates[: len(rows)].rename("date"), list(SERIES))

    @cached_property
    def market_exposure(self) -> np.ndarray:
        """How much of equal weights the matched benchmark holds on each bar."""
        return self._timing_free + self._picking_slopes()[0] if self._steady is None else self._steady

    @cached_property
    def active(self) -> np.ndarray:
        """What picking and timing added, before costs."""
        return self.before_costs - self.cash - self.market_exposure * (self.market - self.cash)

    @cached_property
    def benchmark(self) -> np.ndarray:
        """The matched benchmark's returns, after its costs."""
        return self.before_costs - self.active - np.abs(self.market_exposure) * self.market_costs

    @property
    def excess(self) -> np.ndarray:
        """The lead over the matched benchmark, after costs."""
        return self.returns - self.benchmark

    def active_beyond(self, factors: np.ndarray) -> np.ndarray:
        """`active` with the run's loadings on these (bars, factors) of returns taken out too."""
        if self._steady is not None:
            return self.active
        beta, *loadings = self._picking_slopes(factors)
        passive = self.cash + (self._timing_free + beta) * (self.market - self.cash)
        return self.before_costs - passive - factors @ loadings

    @cached_property
    def _steady(self) -> np.ndarray | None:
        """The exposure of a run that is a fixed share of the market on all but a few bars.

        Estimates would smear those few bets over every bar, where the market's drift would pass for skill.
        """
        if not len(self.exposure):
            return self.exposure
        usual = np.full_like(self.exposure, np.median(self.exposure))
        departures = self.before_costs - self.cash - usual * (self.market - self.cash)
        return usual if np.count_nonzero(np.abs(departures) > NOISE) < MIN_BARS else None

    @cached_property
    def _timing_free(self) -> np.ndarray:
        """The mean exposure so far, shifted by what it lags: else a late start would pass for timing."""
        earlier = np.concatenate([self.exposure[:1], self.exposure[:-1]])
        so_far = np.cumsum(earlier) / np.arange(1, len(earlier) + 1)
        return so_far + (self.exposure - so_far).mean()

    def _picking_slopes(self, *factors: np.ndarray) -> np.ndarray:
        """The beta that comes from which symbols are held, then the loadings on `factors`.

        Exposure is taken out first. In one regression the wildest bars would set the beta, and a volatility
        target, which holds least on those, would look like skill in a rising market.
        """
        market = self.market - self.cash
        picking = self.before_costs - self.cash - self.exposure * market
        inputs = np.column_stack([market, *factors])
        inputs = inputs - inputs.sum(axis=0) / max(len(inputs), 1)
        inputs[:, np.abs(inputs).max(axis=0, initial=0) <= NOISE] = 0.0
        return np.linalg.lstsq(inputs.T @ inputs, picking @ inputs, rcond=NOISE)[0]


SERIES = tuple(field.name for field in fields(Track))


def held_exposure(account: Ledger) -> np.ndarray:
    """The net exposure during each bar after the first, in an account without costs."""
    closing = account.share_of_equity("net")
    if account.market.fill == "next-close":  # nothing is held in the first bar, by the benchmark either
        return np.concatenate([closing[1:2], closing[1:-1]])
    # A bar's own move changes its closing exposure, which would make a constant short look like skill.
    opening = account["net"][1:] + account["stopped"][1:] - np.diff(account.equity) + account["interest"][1:]
    alive = account.equity[1:] > 0
    return np.divide(opening, account.equity[:-1], out=closing[:-1], where=alive)
