"""The same target weights on other terms: at no or other costs, at the same close and one bar late."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from ...strategies.ledger import Ledger, run_ledger
from ...strategies.market import AccountTerms, Market
from ..significance import NOISE, Undefined
from .track import Track

SWEEP_BPS = (0.0, 5.0, 10.0, 25.0)
MAX_BPS = 2000.0


def equal_weight_account(market: Market, terms: AccountTerms) -> Ledger:
    """The universe in equal weights on every bar, with the same fills and costs, and no stops or limits."""
    liquid = replace(terms.without_stops(), whole_shares=False, max_volume_share=None, min_trade=0.0)
    return run_ledger(market, liquid, market.equal_weights)


class Scenarios:
    def __init__(self, ledger: Ledger, equal_weights: Ledger) -> None:
        self.ledger, self.equal_weights, terms = ledger, equal_weights, ledger.terms
        self.cost_bps = terms.trade_bps
        self._free = terms.without_costs()
        self._growths = {self.cost_bps: ledger.equity[-1] / terms.cash}

    @cached_property
    def before_costs(self) -> Ledger:
        return run_ledger(self.ledger.market, self._free, self.ledger.targets)

    @cached_property
    def for_skill(self) -> Ledger:
        ledger, terms = self.ledger, self.ledger.terms.for_skill()
        return self.before_costs if terms == self._free else run_ledger(ledger.market, terms, ledger.targets)

    @cached_property
    def without_impact(self) -> Scenarios:
        market, terms = self.ledger.market, replace(self.ledger.terms, impact=0.0)
        if terms == self.ledger.terms:
            return self
        return Scenarios(run_ledger(market, terms, self.ledger.targets), equal_weight_account(market, terms))

    @cached_property
    def one_bar_late(self) -> Ledger:
        targets = self.ledger.targets
        delayed = np.concatenate([np.full_like(targets[:1], np.nan), targets[:-1]])
        return run_ledger(self.ledger.market, self.ledger.terms, delayed)

    @cached_property
    def same_close(self) -> Scenarios:
        """The same decisions, filled at the close that they were made on."""
        market, terms = self.ledger.market, self.ledger.terms
        if market.fill == "close":
            return self
        early = market.filled_at_close()
        return Scenarios(run_ledger(early, terms, self.ledger.targets), equal_weight_account(early, terms))

    @cached_property
    def track(self) -> Track:
        free_weights = equal_weight_account(self.ledger.market, self._free)
        return Track.of(self.ledger, self.for_skill, self.equal_weights, free_weights)

    @cached_property
    def benchmark_growth(self) -> float:
        """What 1 became in the matched benchmark."""
        return float(np.prod(np.maximum(1 + self.track.benchmark, 0)))

    def growth_at(self, bps: float) -> float:
        """What 1 becomes with commission and slippage of `bps` in all, in this run's proportion."""
        if bps not in self._growths:
            ledger = self.ledger
            commission = bps * (ledger.terms.commission_bps / self.cost_bps if self.cost_bps else 1)
            terms = replace(ledger.terms, commission_bps=commission, slippage_bps=max(bps - commission, 0.0))
            self._growths[bps] = run_ledger(ledger.market, terms, ledger.targets).equity[-1] / terms.cash
        return float(self._growths[bps])

    def sweep(self) -> dict[float, float]:
        """The growth at each of several costs, this run's among them."""
        return {bps: self.growth_at(bps) for bps in sorted({*SWEEP_BPS, *self._growths})}

    def break_even_bps(self) -> float:
        """The cost at which the strategy ends level with `benchmark_growth`."""
        if not self.before_costs["traded"].any():
            raise Undefined("there were no trades")
        if not np.abs(self.track.active).max(initial=0) > NOISE or self._edge(0.0) <= NOISE:
            cheapest = "with impact as the only trading cost" if self.ledger.terms.impact else "at no cost"
            raise Undefined(f"there is no edge over the benchmark even {cheapest}")
        levels = list(self.sweep())
        if self._edge(levels[-1]) > 0:
            levels += [bps for bps in (100.0, 400.0, MAX_BPS) if bps > levels[-1]]
        high = next((bps for bps in levels if self._edge(bps) <= 0), None)
        if high is None:
            raise Undefined(f"the edge outlasts costs of {MAX_BPS:,.0f} bp")
        low = levels[levels.index(high) - 1]
        # The log of growth is all but linear in the cost, so one step and a second estimate are enough.
        guess = self._crossing(low, high)
        return self._crossing(*((guess, high) if self._edge(guess) > 0 else (low, guess)))

    def _edge(self, bps: float) -> float:
        return math.log(max(self.growth_at(bps), 1e-300)) - math.log(max(self.benchmark_growth, 1e-300))

    def _crossing(self, low: float, high: float) -> float:
        return low + (high - low) * self._edge(low) / (self._edge(low) - self._edge(high))
