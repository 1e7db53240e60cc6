"""The decision on each bar: whether to rebalance, and to which weights."""

from dataclasses import dataclass, field

import numpy as np

from ..core.errors import UserError, blame
from ..core.limits import Count
from ..core.values import convert
from ..feeds.bars import Bars
from ..feeds.schedule import Schedule
from ..signals.per_symbol import per_symbol
from ..signals.walk.forecast_table import ForecastTable
from .ledger import Ledger, run_ledger
from .market import AccountTerms, Market
from .rules import Ranking, Rule, TableRule
from .sizing import Sizing


class HoldingAtZero(UserError):
    """What a holding was worth is unknown. It stops a whole study, or only survivors would count."""


@dataclass
class Trader:
    """Asks `rule` on the out-of-sample rows where `rebalances` is true. It trades with its own copy.

    `first_zeros` has the columns whose closes fall to zero for good, by row, unless a haircut was given.
    """

    rule: Rule
    bars: Bars
    schedule: Schedule
    rebalances: np.ndarray
    sizing: Sizing = field(default_factory=Sizing)
    first_zeros: dict[int, list[int]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.rule = self.rule.fresh()
        self._by_table = type(self.rule).weights is TableRule.weights
        self._resized = self.sizing.active
        limit = convert("The rule's past_bars", self.rule.past_bars, Count | None)
        self._past_bars = limit or len(self.bars)

    @property
    def ignores_holdings(self) -> bool:
        """Whether each decision follows from that bar alone, whatever was traded before."""
        return isinstance(self.rule, TableRule) and self.rule.ignores_holdings()

    def decide(self, row: int, forecasts: ForecastTable, held: np.ndarray, targets: np.ndarray) -> None:
        """Writes the row's weights into `targets`, which start as NaN: no trades."""
        if not self.rebalances[row]:
            return
        bar = self.schedule.first + row
        if self._by_table:
            assert isinstance(self.rule, TableRule)
            targets[row] = self.rule.table(Ranking(forecasts.value[row : row + 1]), held)
        else:
            targets[row] = self._ask_plugin(bar, forecasts.value[row], held)
        if self._resized:
            forecast_vol = None if forecasts.volatility is None else forecasts.volatility[row]
            targets[row] = self.sizing.apply(targets[row], self.bars.returns[: bar + 1], forecast_vol)

    def _ask_plugin(self, bar: int, forecast: np.ndarray, held: np.ndarray) -> np.ndarray:
        # Copies, since the table behind `forecast` may already hold later rows.
        past = self.bars.window(max(bar + 1 - self._past_bars, 0), bar)
        try:
            weights = per_symbol(self.rule.weights(forecast.copy(), past, held.copy()), past.symbols, 0.0)
            gross = np.nansum(np.abs(weights))
            if np.isinf(gross):
                raise UserError("it returned an infinite weight.")
            if gross > self.sizing.max_leverage * (1 + 1e-6) and self.sizing.target_vol is None:
                raise UserError(
                    f"its weights add up to {gross:.4g} times equity. Allow that with --max-leverage."
                )
        except (Exception, SystemExit) as error:
            raise blame(f"Rule {self.rule.label()}, on {self.bars.date_text(bar)}", error) from error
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
        if self.ignores_holdings and not self._resized:
            assert isinstance(self.rule, TableRule)
            targets = self.rule.table(ranking or Ranking(forecasts.value), np.zeros(len(market.symbols)))
            targets[~self.rebalances] = np.nan
            return run_ledger(market, terms, targets)
        ledger = Ledger(market, terms)
        for row in np.flatnonzero(self.rebalances).tolist():
            ledger.advance(row)
            if ledger.ruined_on is not None:
                break
            self.decide(row, forecasts, ledger.held, ledger.targets)
        ledger.advance(len(market) - 1)
        return ledger
