import backtrader as bt
import numpy as np
import pytest
from pytest import approx

import nextbar
from nextbar.core.errors import UserError
from nextbar.feeds.sources.simulated import simulate

FRAMES = bt.TimeFrame


class Labels(bt.Analyzer):
    def get_analysis(self):
        return self.data._timeframe, self.data._compression


@pytest.mark.parametrize(
    ("freq", "labels"),
    [
        ("5s", (FRAMES.Seconds, 5)),
        ("90s", (FRAMES.Seconds, 90)),
        ("4h", (FRAMES.Minutes, 240)),
        ("B", (FRAMES.Days, 1)),
        ("W-FRI", (FRAMES.Weeks, 1)),
        ("2W-FRI", (FRAMES.Weeks, 2)),
        ("BME", (FRAMES.Months, 1)),
        ("QE", (FRAMES.Months, 3)),
        ("YE", (FRAMES.Years, 1)),
    ],
)
def test_feeds_are_labelled_with_their_bar_size(freq, labels):
    bars = simulate(2, 40, freq=freq)
    result = nextbar.backtest("mean", bars, train=5, analyzers=[Labels, bt.analyzers.TimeReturn])
    assert result.analyzers["labels"] == labels
    assert list(result.analyzers["timereturn"].values()) == approx([0, *result.returns])
    feed = nextbar.feeds_for("mean", bars, train=5)["S00"]
    assert (feed.p.timeframe, feed.p.compression) == labels


def test_backtrader_annualises_yearly_bars_by_years():
    result = nextbar.backtest("mean", simulate(2, 40, freq="YE"), train=5, analyzers=[bt.analyzers.Returns])
    growth = result.equity.iloc[-1] / result.equity.iloc[0]
    assert result.analyzers["returns"]["rnorm"] == approx(np.expm1(np.log(growth) / len(result.equity)))


@pytest.mark.parametrize(
    "read",
    [
        lambda self: self.data.close[0],
        lambda self: self.data[0],
        lambda self: self.datas[0].volume.get(size=1),
        lambda self: self.strategy.position.size,
        lambda self: self.strategy.getpositionbyname("S00"),
        lambda self: self.strategy.getdatabyname("S00"),
        lambda self: self.strategy.broker.orders,
        lambda self: self.strategy.broker.positions,
        lambda self: self.strategy.broker.getvalue([self.data]),
    ],
)
def test_an_analyzer_of_one_symbols_prices_or_position_is_refused(read):
    class Curious(bt.Analyzer):
        next = read

    with pytest.raises(UserError, match=r"analyzer Curious needs .* a feed for each symbol"):
        nextbar.backtest("mean", simulate(2, 40), train=5, analyzers=[Curious])


def test_so_is_one_that_reads_them_after_the_run():
    class Late(bt.Analyzer):
        def get_analysis(self):
            return self.data.close[0]

    with pytest.raises(UserError, match="a feed for each symbol"):
        assert nextbar.backtest("mean", simulate(2, 40), train=5, analyzers=[Late]).analyzers


def test_so_is_an_analyzers_indicator():
    class Smooth(bt.Analyzer):
        def __init__(self):
            self.mean = bt.indicators.SMA(self.data.close, period=3)

        def next(self):
            self.rets[len(self)] = self.mean[0]

    with pytest.raises(UserError, match="a feed for each symbol"):
        nextbar.backtest("mean", simulate(2, 40), train=5, analyzers=[Smooth])
