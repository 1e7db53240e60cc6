import numpy as np
import pytest

from nextbar import Bars, UserError
from nextbar.feeds.schedule import plan
from nextbar.feeds.sources.simulated import simulate
from nextbar.signals.baselines import Mean, Momentum, Random, Reversal
from nextbar.signals.walk.walk_forward import forecast

BARS = simulate(6, 420, seed=1, late=0.3, gaps=0.05)


def run(signal, bars=BARS, train=60):
    return forecast(signal, bars, plan(bars, train, signal.refit))


@pytest.mark.parametrize(
    ("signal", "plain"),
    [
        (Mean(), lambda returns: returns.mean()),
        (Momentum(days=20), lambda returns: returns.iloc[-20:].sum()),
        (Momentum(days=20, skip=5), lambda returns: returns.iloc[-25:-5].sum()),
        (Momentum(days=60), lambda returns: returns.sum()),
        (Reversal(), lambda returns: -returns.iloc[-5:].sum()),
    ],
)
def test_forecasts_match_pandas_over_each_symbols_own_bars(signal, plain):
    values = run(signal).value
    returns = BARS.frame("returns")
    cells = np.argwhere(~np.isnan(values))[::17]
    assert len(cells) > 80
    for row, column in cells:
        window = returns.iloc[row + 1 : row + 61, column].dropna()
        assert values[row, column] == pytest.approx(plain(window), abs=1e-14)


def test_only_the_mean_is_a_return():
    assert [run(signal).kind for signal in (Mean(), Reversal(), Random())] == ["return", "score", "score"]


@pytest.mark.parametrize("signal", [Mean(), Momentum(days=20), Reversal(), Random()])
def test_a_forecast_ignores_other_symbols_and_later_bars(signal):
    alone = Bars(BARS.dates[:300], BARS.symbols[2:3], {"close": BARS.close[:300, 2:3]})
    np.testing.assert_array_equal(run(signal, alone).value[:, 0], run(signal).value[:240, 2])


def test_random_is_standard_normal_noise_that_follows_the_seed():
    first, second = run(Random()).value, run(Random(), BARS.seeded(1)).value
    known = ~np.isnan(first)
    assert abs(first[known].mean()) < 0.1
    assert first[known].std() == pytest.approx(1, abs=0.1)
    assert abs(np.corrcoef(first[known], second[known])[0, 1]) < 0.1


def test_the_default_window_follows_the_move():
    long = Momentum(days=300, skip=21)
    assert (long.train, long.changed({"days": 10}).train) == (321, 252)


def test_a_move_longer_than_the_window_is_refused():
    with pytest.raises(UserError, match="needs a window of 126 returns and has 60"):
        run(Momentum())


@pytest.mark.parametrize(
    ("signal", "values"), [(Momentum, {"days": 0}), (Momentum, {"skip": -1}), (Reversal, {"days": -3})]
)
def test_impossible_parameters_are_refused(signal, values):
    with pytest.raises(UserError, match=f"{next(iter(values))} must be at least"):
        signal(**values)
