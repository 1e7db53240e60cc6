"""The Backtrader broker that fills a basket of target weights in one ledger step."""

from typing import Never

import backtrader as bt

from ..feeds.backtrader_feeds import NotInBasket
from .accounting import CASH, EQUITY
from .ledger import Ledger


class BasketBroker(bt.BrokerBase):
    def __init__(self, ledger: Ledger) -> None:
        super().__init__()
        self.ledger = ledger
        self.startingcash = ledger.terms.cash
        self.row = -1

    def next(self) -> None:
        self.row += 1
        self.ledger.advance(self.row)

    def getcash(self) -> float:
        return self.ledger.book.item(self.ledger.row, CASH)

    def getvalue(self, datas: object = None) -> float:
        if datas:
            raise NotInBasket
        return self.ledger.book.item(self.ledger.row, EQUITY)

    get_cash, get_value = getcash, getvalue

    def getposition(self, data: object) -> Never:
        raise NotInBasket

    @property
    def positions(self) -> Never:
        raise NotInBasket

    orders = positions

    def get_notification(self) -> None:
        """There are no order objects to report."""
