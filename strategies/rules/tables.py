"""The rules that go by sign or by rank."""

from typing import ClassVar, Literal

import numpy as np

from ...core.compiled import kernel
from ...core.limits import Count, Natural
from ...feeds.bars import Bars
from ...signals.base import PerSymbol
from .base import Rule


class Ranking:
    """Forecasts of shape (bars, symbols). Each sort is made once, however many rules ask for it."""

    def __init__(self, values: np.ndarray) -> None:
        self.values = values
        self._orders: dict[tuple[bool, bool], np.ndarray] = {}

    def order(self, highest: bool, absolute: bool) -> np.ndarray:
        """Columns from the best on, with ties in column order, which is by name."""
        if (highest, absolute) not in self._orders:
            keys = np.abs(self.values) if absolute else self.values
            self._orders[highest, absolute] = (-keys if highest else keys).argsort(kind="stable")
        return self._orders[highest, absolute]

    def without(self, column: int) -> Ranking:
        """The same forecasts with one symbol's hidden. It keeps the sorts made so far: rules skip NaN."""
        hidden = Ranking(self.values.copy())
        hidden.values[:, column] = np.nan
        hidden._orders = dict(self._orders)
        return hidden


class TableRule(Rule):
    """A rule that can decide many bars at once, as long as it does not look at what is held."""

    def weights(self, forecast: np.ndarray, past: Bars, held: np.ndarray) -> PerSymbol:
        return self.table(Ranking(forecast[None]), held)[0]

    def table(self, ranking: Ranking, held: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def ignores_holdings(self) -> bool:
        return self.by_table()

    def by_table(self) -> bool:
        return type(self).weights is TableRule.weights and not self.sees_account()


class LongFlat(TableRule):
    """1/n in each symbol whose forecast is above zero, and the rest in cash."""

    shorts: ClassVar[bool] = False

    def table(self, ranking: Ranking, held: np.ndarray) -> np.ndarray:
        weights = np.zeros(ranking.values.shape)
        _weigh_by_sign(weights, ranking.values, self.shorts)
        return weights


class LongShort(LongFlat):
    """1/n in each symbol whose forecast is above zero, and -1/n where it is below."""

    shorts = True


class Top(TableRule):
    """1/k in each of the k highest forecasts."""

    k: Count = 1
    rank: Literal["signed", "absolute"] = "signed"
    hold_band: Natural = 0

    ends: ClassVar[tuple[bool, ...]] = (True,)  # whether the long side, then the short, takes the highest

    def table(self, ranking: Ranking, held: np.ndarray) -> np.ndarray:
        weights, sides = np.zeros(ranking.values.shape), len(self.ends)
        for highest, sign in zip(self.ends, (1.0, -1.0)):
            order = ranking.order(highest, self.rank == "absolute")
            _fill_slots(weights, ranking.values, order, held, self.k, self.hold_band, sides, sign)
        return weights

    def ignores_holdings(self) -> bool:
        return super().ignores_holdings() and self.hold_band == 0

    def symbols_needed(self) -> int:
        return self.k * len(self.ends)


class Bottom(Top):
    """1/k in each of the k lowest forecasts: the mean-reversion rule."""

    ends = (False,)


class TopBottom(Top):
    """1/2k long in each of the k highest forecasts, and 1/2k short in the k lowest."""

    ends = (True, False)


class BottomTop(Top):
    """1/2k long in each of the k lowest forecasts, and 1/2k short in the k highest."""

    ends = (False, True)


@kernel(_nrt=False, inline="always")
def _count_forecasts(values: np.ndarray, row: int) -> int:
    count = 0
    for column in range(values.shape[1]):
        count += not np.isnan(values[row, column])
    return count


@kernel(_nrt=False)
def _weigh_by_sign(weights: np.ndarray, values: np.ndarray, shorts: bool) -> None:
    for row in range(len(values)):
        share = 1 / max(_count_forecasts(values, row), 1)
        for column in range(values.shape[1]):
            value = values[row, column]
            weights[row, column] = share if value > 0 else -share if shorts and value < 0 else 0.0


@kernel(_nrt=False)
def _fill_slots(
    weights: np.ndarray, values: np.ndarray, order: np.ndarray, held: np.ndarray,
    k: int, band: int, sides: int, sign: float,
) -> None:  # fmt: skip
    """Gives one side's slots first to its holdings within the band, then to the best of the rest."""
    weight = sign / (k * sides)
    for row in range(len(values)):
        slots = k if sides == 1 else min(k, _count_forecasts(values, row) // sides)
        for only_holdings in (True, False):
            reach = (k + band if band else 0) if only_holdings else values.shape[1]
            for place in range(values.shape[1]):
                if slots == 0 or reach == 0:
                    break
                column = order[row, place]
                if np.isnan(values[row, column]):
                    continue
                reach -= 1
                if weights[row, column] == 0 and (held[column] * sign > 0 or not only_holdings):
                    weights[row, column] = weight
                    slots -= 1
