"""The Backtrader strategy that asks the signal at each bar, and the Cerebro that runs it."""

import traceback
from collections.abc import Sequence
from typing import Any, Never

import backtrader as bt

from ..core.errors import UserError
from ..feeds.backtrader_feeds import ArrayFeed, NotInBasket, bar_labels
from ..signals.walk.forecast_table import ForecastTable
from ..signals.walk.walk_forward import WalkForward
from .broker import BasketBroker
from .ledger import Ledger
from .trader import Trader

type AnalyzerSpec = type | tuple[type, dict[str, Any]]


class SignalStrategy(bt.Strategy):
    params = (("source", None), ("trader", None), ("user_analyzers", False))

    def start(self) -> None:
        self.ledger: Ledger = self.broker.ledger
        self._source, self._trader, self._user_analyzers = self.p.source, self.p.trader, self.p.user_analyzers
        self._steppers = [each.next for each in self.analyzers if type(each).next is not bt.Analyzer.next]
        for analyzer in self.analyzers:
            _refuse_order_based(analyzer)

    def next(self) -> None:
        ledger = self.ledger
        if self._trader.first_zeros:
            self._trader.refuse_zeros(ledger, ledger.row)
        self.forecasts: ForecastTable = self._source.through(ledger.row)
        if ledger.ruined_on is None:
            self._trader.decide(ledger.row, self.forecasts, ledger)
        else:
            self.env.runstop()

    def getdatabyname(self, name: str) -> Never:
        raise NotInBasket

    def getpositionbyname(self, name: str | None = None, broker: object = None) -> Never:
        raise NotInBasket

    def getwriterinfo(self) -> dict[str, Any]:
        """Cerebro asks for this even with no writer, and it would build every analyzer's table."""
        return {}

    def _oncepost(self, dt: float) -> None:
        """Skips the indicators, observers and notifications that only a user's analyzers can need."""
        if self._user_analyzers:
            super()._oncepost(dt)
            return
        self.next()
        for step in self._steppers:
            step()


def run_cerebro(
    source: ForecastTable | WalkForward,
    trader: Trader,
    ledger: Ledger,
    analyzers: dict[str, type],
    user_analyzers: Sequence[AnalyzerSpec] = (),
) -> SignalStrategy:
    """Runs with our `analyzers` and a user's, each of those a class or a pair of class and parameters."""
    dates = ledger.market.dates
    cerebro = bt.Cerebro(stdstats=False)
    cerebro.broker = BasketBroker(ledger)
    cerebro.adddata(ArrayFeed(dates=dates, **bar_labels(dates)), name="universe")
    cerebro.addstrategy(SignalStrategy, source=source, trader=trader, user_analyzers=bool(user_analyzers))
    for name, analyzer in analyzers.items():
        cerebro.addanalyzer(analyzer, _name=name)
    if user_analyzers:
        cerebro.addobserver(bt.observers.Broker)  # AnnualReturn reads it
    for given in user_analyzers:
        analyzer, parameters = given if isinstance(given, tuple) else (given, {})
        if not (isinstance(analyzer, type) and issubclass(analyzer, bt.Analyzer)):
            raise UserError(f"{analyzer!r:.60} is not a Backtrader analyzer class.")
        _refuse_order_based(analyzer)
        cerebro.addanalyzer(analyzer, **parameters)
    try:
        return cerebro.run()[0]
    except NotInBasket as error:
        callers = (frame.f_locals.get("self") for frame, _ in traceback.walk_tb(error.__traceback__))
        names = [type(caller).__name__ for caller in callers if isinstance(caller, bt.Analyzer)]
        if not names:
            raise
        raise NotInBasket(f"The analyzer {names[0]}") from None


def _refuse_order_based(analyzer: Any) -> None:
    """Analyzers of orders, trades or single feeds would stay empty, since a basket has none of those."""
    kind = analyzer if isinstance(analyzer, type) else type(analyzer)
    needs_orders = any(
        getattr(kind, hook) is not getattr(bt.Analyzer, hook) for hook in ("notify_order", "notify_trade")
    )
    if needs_orders or issubclass(kind, bt.analyzers.PositionsValue | bt.analyzers.PyFolio):
        raise NotInBasket(f"The analyzer {kind.__name__}")
    for child in getattr(analyzer, "_children", ()):
        _refuse_order_based(child)
