"""The rule that weighs expected return against risk and costs."""

from dataclasses import replace
from functools import cache
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge, Le
lazy from scipy.optimize import brentq

from ...core.errors import UserError
from ...core.limits import Positive
from ...feeds.bars import Bars
from ..risk.model import Risk
from .base import Account, Rule
from .problem import Problem

CONCENTRATION = 4  # the default cap, in equal shares of the leverage limit
AVERSIONS = (1e-2, 1e7)  # between which a volatility target is sought


class Optimal(Rule):
    """Maximises expected return less risk and the run's costs, from what is held.

    It keeps no state: the answer follows from the forecasts, the past and the account.
    """

    neutral: tuple[Literal["dollar", "beta", "group", "none"], ...] = ()
    max_weight: Annotated[Positive | None, Le(100)] = None
    long_only: bool = False
    risk_aversion: Annotated[float, Ge(1e-3), Le(1e9)] = 5.0
    max_turnover: Positive | None = None
    ic: Annotated[float, Ge(-1), Le(1)] = 0.05

    sizes_itself = True
    smallest_trade = 1e-5

    def validate(self) -> None:
        if self.long_only and (neutral := [each for each in self.neutral if each != "none"]):
            raise UserError(
                f"long_only and neutral={','.join(neutral)} cannot both hold: a neutral book needs shorts. "
                "Drop one of them."
            )

    def decide(self, forecast: np.ndarray, past: Bars, account: Account) -> np.ndarray:
        risk, held, last = account.risk, account.held, past[-1:]
        members, priced = last.universe[0], ~np.isnan(last.close[0])
        leaving = account.stopped & (held != 0)
        chosen = ~np.isnan(forecast) & risk.measured & members & priced & ~leaving
        weights = np.zeros(len(held))
        halted = ~priced & (held != 0)
        weights[halted] = np.nan
        if not chosen.any():
            return weights
        at = np.flatnonzero(chosen | halted)
        problem = self._problem(forecast[at], last, account, risk, at, chosen[at])
        found = self._best(problem, account, at)
        if found is None and (eased := problem.eased()):
            problem, found = eased, self._best(eased, account, at)
            account.counts["eased_limits"] += found is not None
        account.counts["solves"] += 1
        account.counts["failed_solves"] += found is None
        if found is None:
            return np.full(len(held), np.nan)
        weights[at] = np.where((found == problem.held) & (found != 0), np.nan, found)
        return weights

    def expected_returns(self, forecast: np.ndarray, vol: np.ndarray, account: Account) -> np.ndarray:
        """Over the bars that a decision stands, above cash. Scores follow Grinold: IC * volatility * z."""
        if account.kind == "return":
            return forecast - account.terms.risk_free * account.horizon / account.bars_per_year
        ordered = np.sort(forecast)
        ranks = ordered.searchsorted(forecast) + ordered.searchsorted(forecast, "right") - len(forecast)
        z = ranks / np.sqrt(ranks @ ranks / len(ranks)) if ranks.any() else np.sign(forecast)
        return self.ic * _bars(account) ** 0.5 * vol * z

    def _problem(
        self, forecast: np.ndarray, last: Bars, account: Account, risk: Risk, at: np.ndarray, free: np.ndarray
    ) -> Problem:
        """For the symbols `at`, of which those that are not `free` stay as they are."""
        terms, held, bars = account.terms, account.held[at], _bars(account)
        expected = np.zeros(len(at))
        expected[free] = self.expected_returns(forecast[free], risk.volatility[at][free], account)
        cap = self.max_weight or terms.max_leverage * min(CONCENTRATION / np.count_nonzero(free), 1)
        cap = min(cap, terms.max_leverage)
        neutral = self._neutral(last, risk, at, free)
        years = bars / account.bars_per_year / 1e4
        borrows = terms.max_leverage > 1 and not {"dollar", "group"} & set(self.neutral)
        return Problem(
            expected, risk.loadings[at], risk.specific[at], self.risk_aversion * bars, held,
            np.where(free, 0.0 if self.long_only else -cap, held), np.where(free, cap, held),
            neutral, np.zeros(neutral.shape[1]), terms.max_leverage, self.max_turnover,
            terms.trade_bps / 1e4, account.impact[at], terms.borrow_bps * years,
            terms.financing_bps * years * borrows,
        )  # fmt: skip

    def _neutral(self, last: Bars, risk: Risk, at: np.ndarray, free: np.ndarray) -> np.ndarray:
        """A column for each exposure that must be zero. Neutral groups are dollar neutral already."""
        columns = np.empty((len(at), 0))
        if "group" in self.neutral:
            groups = np.nan_to_num(last["group"][0, at], nan=np.inf)  # those without one form a group
            columns = (groups[:, None] == np.unique(groups[free])).astype(float)
        elif "dollar" in self.neutral:
            columns = np.ones((len(at), 1))
        if "beta" in self.neutral:
            market = last.universe[0] & risk.measured
            columns = np.column_stack([columns, risk.betas(market / market.sum())[at]])
        return columns

    def check_data(self, bars: Bars, symbols: int) -> None:
        if "group" in self.neutral and "group" not in bars.fields:
            raise UserError("neutral=group needs each symbol's group. Give --groups FILE.")
        limits = {each for each in self.neutral if each != "none"}
        groups = int("dollar" in limits)
        if "group" in limits:
            members = np.where(bars.universe, np.nan_to_num(bars["group"], nan=np.inf), np.nan)
            ordered = np.sort(members, axis=1)
            groups = symbols - int((ordered[:, 1:] == ordered[:, :-1]).sum(axis=1).max())
        if groups + ("beta" in limits) >= symbols:
            alone = ", as a symbol that is alone in its group cannot be hedged" * ("group" in limits)
            raise UserError(
                f"neutral={','.join(sorted(limits))} leaves no book but cash with only {symbols} "
                f"symbol{'s' * (symbols > 1)}{alone}. Add symbols, or drop a limit."
            )

    def _best(self, problem: Problem, account: Account, at: np.ndarray) -> np.ndarray | None:
        if account.target_vol is not None:
            problem = _at_volatility(
                problem, account.target_vol / account.bars_per_year**0.5, account.risk, at
            )
        found, smallest = problem.solve(), account.terms.min_trade
        smallest /= account.equity if smallest >= 1 else 1
        return None if found is None else problem.without_dust(found, smallest)


def _bars(account: Account) -> int:
    return max(account.horizon, account.holding_bars)


def _at_volatility(problem: Problem, target: float, risk: Risk, at: np.ndarray) -> Problem:
    """With the risk aversion at which the book has this volatility, or comes as near as the limits allow."""

    @cache
    def excess(log_aversion: float) -> float:
        weights = replace(problem, aversion=np.exp(log_aversion)).solve()
        if weights is None:
            return 0.0
        miss = risk.volatility_of(np.bincount(at, weights, len(risk.specific))) / target - 1
        return 0.0 if -1e-4 < miss < 0 else miss + 5e-5

    near, (lowest, highest) = np.log(np.clip(problem.aversion, *AVERSIONS)), np.log(AVERSIONS)
    while excess(near):
        far = min(max(near + 1.5 * np.sign(excess(near)), lowest), highest)
        if far == near:
            break
        if excess(far) * excess(near) < 0:
            near = brentq(excess, near, far, xtol=1e-6, disp=False)
            break
        near = far
    return replace(problem, aversion=np.exp(near))
