"""The decision on each bar: whether to rebalance, and to which weights."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..core.errors import UserError, blame
from ..core.limits import Count
from ..core.values import convert
from ..feeds.bars import Bars
from ..feeds.schedule import Schedule
from ..signals.per_symbol import per_symbol
from ..signals.walk.forecast_table import ForecastTable
from .accounting import CASH, EQUITY
from .ledger import Ledger, run_ledger
from .market import AccountTerms, Market
from .risk.sizing import Sizing
from .rules import Account, Ranking, Rule, TableRule
lazy from .risk.model import Risk, RiskModel


class HoldingAtZero(UserError):
    """What a holding was worth is unknown. It stops a whole study, or only survivors would count."""


@dataclass
class Trader:
    """Asks `rule` on the out-of-sample rows where `rebalances` is true. It trades with its own copy.

    `first_zeros` has the columns whose closes fall to zero for good, by row, unless a haircut was given.
    `risk_model` and `benchmark`, its level on each of `bars`, are called only if they are needed.
    `spacing` is the usual number of bars between rebalances. `counts` has what the rule has counted.
    """

    rule: Rule
    bars: Bars
    schedule: Schedule
    rebalances: np.ndarray
    sizing: Sizing
    first_zeros: dict[int, list[int]]
    risk_model: Callable[[], RiskModel]
    benchmark: Callable[[], np.ndarray]
    spacing: int = 1
    counts: Counter[str] = field(default_factory=Counter)
    used_risk: bool = False

    def __post_init__(self) -> None:
        self.rule = self.rule.fresh()
        self._by_table = isinstance(self.rule, TableRule) and self.rule.by_table()
        self._sees_account = self.rule.sees_account()
        self._resized = self.sizing.active and not self.rule.sizes_itself
        if self.sizing.inverse_vol and self.rule.sizes_itself:
            raise UserError(
                f"The rule {self.rule.cli_name()} sizes its own positions, and --sizing inverse-vol would "
                "undo its limits. Leave that out."
            )
        limit = convert("The rule's past_bars", self.rule.past_bars, Count | None)
        self._past_bars = limit or len(self.bars)

    @property
    def ignores_holdings(self) -> bool:
        """Whether each decision follows from that bar alone, whatever was traded before."""
        return isinstance(self.rule, TableRule) and self.rule.ignores_holdings()

    @property
    def bar_by_bar(self) -> bool:
        """Whether each decision is a call into the rule's own code, which may be slow."""
        return not self._by_table

    @property
    def decides_by_table(self) -> bool:
        """Whether all its decisions are made at once, without an account."""
        return self.ignores_holdings and not self._resized

    def decide(self, row: int, forecasts: ForecastTable, ledger: Ledger) -> None:
        """Writes the row's weights into the targets of `ledger`, which is booked up to that close."""
        if not self.rebalances[row]:
            return
        if self._by_table:
            assert isinstance(self.rule, TableRule)
            weights = self.rule.table(Ranking(forecasts.value[row : row + 1]), ledger.held)[0]
        else:
            weights = self._ask_plugin(row, forecasts, ledger)
        if self._resized:
            weights = self.sizing.apply(weights, self.risk(row, forecasts))
        ledger.targets[ledger.row] = weights

    def risk(self, row: int, forecasts: ForecastTable) -> Risk:
        self.used_risk = True
        forecast_vol = None if forecasts.volatility is None else forecasts.volatility[row]
        return self.risk_model().at(self.schedule.first + row, forecast_vol)

    @cached_property
    def _gaps(self) -> np.ndarray:
        """On each rebalance, the bars since the one before."""
        gaps, rows = np.zeros(len(self.rebalances), dtype=int), np.flatnonzero(self.rebalances)
        gaps[rows[1:]] = np.diff(rows)
        return gaps

    def _account(self, row: int, forecasts: ForecastTable, ledger: Ledger, past: Bars) -> Account:
        stop = self.schedule.first + row + 1
        return Account(
            ledger.book.item(ledger.row, EQUITY), ledger.book.item(ledger.row, CASH), ledger.held.copy(),
            ledger.entry_prices, ledger.stopped, ledger.terms, self.sizing.target_vol,
            self.sizing.bars_per_year, forecasts.kind, forecasts.horizon,
            max(self.spacing, self._gaps.item(row)), self.counts,
            lambda: self.risk(row, forecasts),
            lambda: self.benchmark()[stop - len(past) : stop].copy(),
            lambda: ledger.market.impact_rates[ledger.row],
        )  # fmt: skip

    def _ask_plugin(self, row: int, forecasts: ForecastTable, ledger: Ledger) -> np.ndarray:
        bar, forecast = self.schedule.first + row, forecasts.value[row].copy()  # the table holds later rows
        past = self.bars.window(max(bar + 1 - self._past_bars, 0), bar)
        try:
            if self._sees_account:
                answer = self.rule.decide(forecast, past, self._account(row, forecasts, ledger, past))
            else:
                answer = self.rule.weights(forecast, past, ledger.held.copy())
            weights = per_symbol(answer, past.symbols, 0.0)
            gross = np.nansum(np.abs(weights))
            if np.isinf(gross):
                raise UserError("it returned an infinite weight.")
            bounded = self.sizing.target_vol is not None or self.rule.sizes_itself
            if gross > self.sizing.max_leverage * (1 + 1e-6) and not bounded:
                raise UserError(
                    f"its weights add up to {gross:.4g} times equity. Allow that with --max-leverage."
                )
        except (Exception, SystemExit) as error:
            raise blame(f"Rule {self.rule.cli_name()}, on {self.bars.date_text(bar)}", error) from error
        return weights

    def refuse_zeros(self, ledger: Ledger, row: int) -> None:
        """Nothing trades after its last price, so this holds on `row` and at any time later."""
        for column in self.first_zeros.get(row, ()):
            if row <= ledger.row and ledger.has_stake(column):
                market = ledger.market
                raise HoldingAtZero(
                    f"The account holds {market.symbols[column]}, whose close falls from "
                    f"{market.marks[row, column]:.6g} to 0 on {market.bars.date_text(row)} and stays there. "
                    "Pass --delisting-haircut 1 if it became worthless, or --delisting-haircut 0 if the "
                    "zeros only stand for missing prices."
                )

    def trade(
        self, forecasts: ForecastTable, market: Market, terms: AccountTerms, ranking: Ranking | None = None
    ) -> Ledger:
        """The account that a Backtrader run would end with, without the event loop.

        Variants of one model share their sorting through `ranking`, a `Ranking` of `forecasts.value`.
        """
        ledger = self._follow(forecasts, market, terms, ranking)
        for row in sorted(self.first_zeros):
            self.refuse_zeros(ledger, row)
        return ledger

    def _follow(
        self, forecasts: ForecastTable, market: Market, terms: AccountTerms, ranking: Ranking | None
    ) -> Ledger:
        if self.decides_by_table:
            assert isinstance(self.rule, TableRule)
            targets = self.rule.table(ranking or Ranking(forecasts.value), np.zeros(len(market.symbols)))
            targets[~self.rebalances] = np.nan
            return run_ledger(market, terms, targets)
        ledger = Ledger(market, terms)
        for row in np.flatnonzero(self.rebalances).tolist():
            ledger.advance(row)
            if ledger.ruined_on is not None:
                break
            self.decide(row, forecasts, ledger)
        ledger.advance(len(market) - 1)
        return ledger
