import numpy as np
import pandas as pd
import pytest
from scipy.stats import rankdata

from nextbar import Bars, Signal, UserError
from nextbar.feeds.schedule import plan
from nextbar.feeds.sources.simulated import simulate
from nextbar.signals.baselines import Mean, Momentum, Reversal
from nextbar.signals.catalog import SIGNALS
from nextbar.signals.ensemble import Ensemble, mean_ranks
from nextbar.signals.walk.walk_forward import forecast

pytestmark = pytest.mark.filterwarnings("error")

BARS = simulate(6, 260, seed=1, gaps=0.03)


def run(signal, bars=BARS, jobs=1):
    return forecast(signal, bars, plan(bars, 150, 5), jobs)


class Fixed(Signal):
    values: tuple = ()

    def predict(self, past):
        return dict(zip(past.symbols, self.values))


def combined(*answers):
    return Ensemble(members=[Fixed(values=answer) for answer in answers]).predict(simulate(4, 5))


def test_ranks_keep_signs_and_differ_from_plain_ranks_by_a_constant():
    rng = np.random.default_rng(0)
    for _ in range(200):
        values = rng.integers(-3, 4, rng.integers(1, 9)) + rng.choice([0.0, 5.0, -5.0])
        ranks = mean_ranks(values[None], np.ones(len(values), dtype=bool))
        np.testing.assert_array_equal(np.sign(ranks), np.sign(values))
        assert np.ptp(ranks * len(values) - rankdata(values)) < 1e-10


def test_a_worked_example_in_which_scale_does_not_matter():
    np.testing.assert_allclose(combined([-2, 1, 3, 9], [400, 300, 200, 100]), [3 / 8, 3 / 8, 3 / 8, 3 / 8])
    np.testing.assert_allclose(combined([-2, -1, 3, 9], [-4, 0, 2, -1]), [-7 / 16, -1 / 16, 3 / 16, 1 / 16])


def test_a_member_without_a_forecast_abstains():
    np.testing.assert_allclose(combined([1, 2], [-1, np.nan, 5]), [0, 3 / 4, 1 / 4, np.nan])


def test_the_order_is_that_of_the_members_average_ranks():
    members = ["ridge", "momentum", "garch"]
    ranks = sum(pd.DataFrame(run(SIGNALS.create(name)).value).rank(axis=1) for name in members)
    ours = pd.DataFrame(run(Ensemble(members=members)).value)
    pd.testing.assert_frame_equal(ours.rank(axis=1), ranks.rank(axis=1))


def test_on_one_symbol_it_is_a_vote():
    bars, members = simulate(1, 260, seed=2), [Mean(), Momentum(days=20), Reversal()]
    votes = np.mean([np.sign(run(member, bars).value) for member in members], axis=0)
    np.testing.assert_allclose(run(Ensemble(members=members), bars).value, votes / 2)


def test_symbols_outside_the_universe_and_later_bars_change_nothing():
    members = np.tile(np.arange(6) < 4, (260, 1))
    wide = Bars(BARS.dates, BARS.symbols, {"close": BARS.close}, members)
    narrow = Bars(BARS.dates[:220], BARS.symbols[:4], {"close": BARS.close[:220, :4]})
    np.testing.assert_array_equal(run(Ensemble(), wide).value[:70, :4], run(Ensemble(), narrow).value)


def test_members_are_names_files_classes_or_objects_and_reach_workers(tmp_path):
    file = tmp_path / "mine.py"
    file.write_text("from nextbar.signals import baselines\nclass Mine(baselines.Reversal): pass\n")
    typed = Ensemble(members=f"[momentum(days=20,skip=2),{file}:Mine(days=3),mean]")
    given = Ensemble(members=[Momentum(days=20, skip=2), Reversal(days=3), Mean])
    np.testing.assert_array_equal(run(typed, jobs=2).value, run(given).value)
    assert (Ensemble().cacheable, typed.cacheable, given.cacheable) == (True, False, False)


def test_walk_forward_defaults_come_from_the_members():
    class Slow(Mean):
        train, refit, next_open, default_data = 700, "monthly", True, "sp500"

        def fit(self, past):
            pass

    both = Ensemble(members=["ar", Slow])
    assert (both.train, both.refit, both.next_open, both.default_data) == (700, "monthly", True, "sp500")
    assert (Ensemble().refit, Ensemble().learns(), Ensemble(members="mean").learns()) == (1, True, False)


def test_a_members_failed_fit_is_counted_and_takes_the_symbol_out_of_the_ranks():
    close = BARS.close.copy()
    close[:, 5] = 7.0
    signal = Ensemble(members="ridge,reversal")
    result = run(signal, Bars(BARS.dates, BARS.symbols, {"close": close}))
    without = run(signal, Bars(BARS.dates, BARS.symbols[:5], {"close": close[:, :5]}))
    assert (result.fits.failed == 1).all()
    assert np.isnan(result.value[:, 5]).all()
    np.testing.assert_array_equal(result.value[:, :5], without.value)


def test_stacked_members_are_fitted_in_their_own_stacks_on_their_own_windows():
    def stacking(size):
        class Stacked(Signal):
            def refits_per_stack(self, symbols):
                return size

            @classmethod
            def fit_stack(cls, signals, pasts):
                assert len(signals) <= size
                for signal, past in zip(signals, pasts):
                    signal.fit(past)
                return [None] * len(signals)

            def fit(self, past):
                self.mean = np.nanmean(past.returns[-10 * self.scale :], axis=0)

            def predict(self, past):
                return self.mean

        return Stacked

    def members(*sizes):
        return [type("Member", (stacking(size),), {"scale": n + 1}) for n, size in enumerate(sizes)]

    stacked, plain = (run(Ensemble(members=members(*sizes))).value for sizes in [(7, 3, 1), (1, 1, 1)])
    np.testing.assert_array_equal(stacked, plain)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ("[]", "members is empty"),
        ("momentun", "Did you mean 'momentum'"),
        ("momentum(dais=3)", "Did you mean 'days'"),
        ("momentum(3)", "name=value"),
        ("momentum(days=3,days=4)", "each parameter once"),
        ("reversal,momentum(days=200)", "member momentum: it needs a window of 200 returns"),
        ([3], "not a subclass"),
    ],
)
def test_mistakes_get_a_clear_message(members, message):
    with pytest.raises(UserError, match=message):
        run(Ensemble(members=members))
