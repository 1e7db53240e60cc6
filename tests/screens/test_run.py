"""A screen's figures against pandas and SciPy, and its verdicts on markets whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from nextbar import Bars, UserError, evaluate, screen
from nextbar.feeds.sources.simulated import simulate
from nextbar.screens import findings, scores, targets

EDGE = simulate(30, 700, autocorrelation=-0.08)
FORMULAS = {"full": "returns", "late": "Log(Delta(close, 30) / close)", "tied": "Sum(returns > 0, 9)"}


def made(bars, members=None, **fields):
    return Bars(bars.dates, bars.symbols, {name: bars[name] for name in bars.fields} | fields, members)


def closes(growth):
    names = [f"S{number:02}" for number in range(growth.shape[1])]
    return Bars(pd.bdate_range("2010", periods=len(growth)), names, {"close": 50 * growth.cumprod(axis=0)})


def ragged():
    bars = simulate(23, 150, 1, late=0.3, gaps=0.05)
    return made(bars, np.random.default_rng(0).random(bars.close.shape) < 0.9)


@pytest.mark.parametrize(
    ("fill", "field", "delay"), [("next-open", "open", 1), ("next-close", "close", 1), ("close", "close", 0)]
)
def test_figures_match_pandas(fill, field, delay):
    bars = ragged()
    found = screen(FORMULAS, bars, horizon=3, fill=fill)
    prices = bars.frame(field)
    leaving = prices.fillna(bars.frame().ffill())
    ahead = {n: leaving.shift(-delay - n) / prices.shift(-delay) - 1 for n in (1, 3, 5)}
    values = evaluate(FORMULAS, bars)
    universe = pd.Series(1.0, values.index).unstack() * prices.shift(-delay)
    for name, row in found.results.iterrows():
        said = values[name].unstack().where(universe.notna())
        said = said[(said.count(axis=1) >= 5) & (said.nunique(axis=1) > 1)].reindex(said.index)
        ic = {n: said.corrwith(ahead[n], axis=1, method="spearman") for n in ahead}
        assert_allclose(found.ic[name], ic[3], atol=1e-12)
        assert_allclose(row[["ic", "ic_1", "ic_5"]].astype(float), [ic[n].mean() for n in (3, 1, 5)])
        assert row["bars"] == ic[3].count()

        places = (said.rank(axis=1) - 0.5).div(said.count(axis=1), axis=0)
        fifth = np.floor(places * 5)
        excess = ahead[3].sub(ahead[3].where(universe.notna()).mean(axis=1), axis=0)
        means = [excess.where(fifth == number).mean(axis=1).mean() for number in range(5)]
        assert_allclose(row["q1":"spread"].astype(float), [*means, means[4] - means[0]], atol=1e-8)
        weights = (places - 0.5).div((places - 0.5).abs().sum(axis=1) / 2, axis=0)
        assert_allclose(row["long_short"], (weights * ahead[3]).sum(axis=1, min_count=1).mean(), atol=1e-8)


def test_turnover_and_copies_match_pandas():
    bars = simulate(20, 120)
    texts = {"a": "Sum(returns, 20)", "b": "-Sum(returns, 21)", "c": "Std(returns, 2) * 0 + returns"}
    found = screen(texts, bars, start="2010-03")
    ranks = evaluate(texts, bars, start="2010-03").drop(bars.dates[-1]).groupby("date").rank()
    assert_allclose(found.correlations.loc[list(texts), list(texts)], ranks.corr(), atol=1e-5)
    copy = found.results.dropna(subset="copy_of")
    assert {*copy.index, *copy["copy_of"]} == {"a", "b"}
    assert_allclose(copy["copy_correlation"], ranks.corr().loc["a", "b"], atol=1e-5)
    for name, row in found.results.iterrows():
        wide = ranks[name].unstack()
        side = 1 * (wide > 16) - 1 * (wide <= 4)
        assert row["turnover"] == pytest.approx(
            ((side != 0) & (side != side.shift()))[1:].sum(axis=1).mean() / 8
        )
        assert row["autocorrelation"] == pytest.approx(wide.corrwith(wide.shift(), axis=1).mean())


def test_batches_bands_and_threads_change_nothing(monkeypatch):
    expected = screen(["basic", *FORMULAS.values()], ragged(), jobs=1)
    for module, name, small in [
        (scores, "BAND_CELLS", 500),
        (scores, "ROWS_PER_LOOKBACK", 0),
        (targets, "CELLS_AT_ONCE", 200),
    ]:
        monkeypatch.setattr(module, name, small)
    found = screen(["basic", *FORMULAS.values()], ragged(), jobs=3)
    pd.testing.assert_frame_equal(found.results, expected.results, rtol=1e-9)


def test_a_long_period_keeps_the_mean_ic_of_stretches(monkeypatch):
    every = screen("returns", EDGE).ic["returns"]
    monkeypatch.setattr(findings, "MOST_IC_ROWS", 100)
    assert_allclose(screen("returns", EDGE).ic["returns"], every.groupby(np.arange(700) // 7).mean())


def test_an_edge_survives_in_either_sign_and_its_neighbours_do_not():
    found = screen(["-returns", "up = returns", "Ref(returns, 9)", "Std(returns, 20)", "1"], EDGE)
    assert found.survivors == {"-returns": "-returns", "up": "returns"}
    assert found.results["verdict"].tolist()[2:] == ["could be luck", "could be luck", "untested"]
    assert found.results["copy_correlation"].min() == pytest.approx(-1)
    assert "2 of 5 formulas survive" in repr(found)


def test_a_symbol_that_fails_counts_to_its_last_price():
    growth = np.ones((130, 6))
    growth[60, 0], growth[61:, 0] = 0.5, np.nan
    ic = screen("x", made(closes(growth), x=np.tile(np.arange(6.0), (130, 1))), horizon=5).ic["x"]
    assert ic.dropna().index.tolist() == ic.index[54:59].tolist()


def test_few_screens_without_an_edge_have_a_survivor():
    slow = [f"{name}(returns, {n})" for name in ("Mean", "Std") for n in (50, 55, 200)]
    found = [screen(slow, simulate(12, 420, seed), horizon=15, jobs=1).survivors for seed in range(40)]
    assert sum(map(bool, found)) <= 3


def test_skewed_returns_move_ranks_only():
    shocks = np.random.default_rng(0).exponential(size=(800, 30)) - 1
    found = screen("Std(returns, 60)", closes(1 + shocks * np.linspace(0.005, 0.03, 30)))
    assert found.results["verdict"].item() == "ranks only"


def test_beta_in_a_rising_market_is_no_edge():
    rng = np.random.default_rng(0)
    returns = rng.normal(0.002, 0.01, (900, 1)) * np.linspace(0.3, 1.9, 30) + rng.normal(0, 0.01, (900, 30))
    found = screen("Cov(returns, CsMean(returns), 100)", closes(1 + returns))
    assert found.results["verdict"].item() == "market risk"


@pytest.mark.parametrize("stale_opens", [False, True])
def test_bid_ask_bounce_is_no_edge(stale_opens):
    rng = np.random.default_rng(0)
    bars = closes(1 + rng.normal(0, 0.015, (600, 30)))
    close = bars.close * (1 + 0.005 * rng.choice([-1, 1], bars.close.shape))
    bars = made(bars, close=close, **{"open": np.r_[close[:1], close[:-1]]} if stale_opens else {})
    found = screen("-returns", bars)
    assert not found.survivors
    assert "Bid-ask bounce" in " ".join(repr(found).split())
    assert "Returns start at the deciding close" in " ".join(
        repr(screen("-returns", bars, fill="close")).split()
    )


def test_formulas_that_read_adjusted_levels_are_flagged():
    bars = made(
        EDGE,
        sma=EDGE.frame().rolling(5).mean().to_numpy(),
        vix=np.linspace(10, 30, 700),
        raw_close=EDGE.close,
    )
    early = np.where(np.arange(700)[:, None] < 400, np.ones(EDGE.close.shape), np.nan)
    reading = ["-close", "Delta(close, 1)", "volume", "close / benchmark", "close / vix", "close * early"]
    free = ["close / sma", "close * volume", "raw_close", "vwap / close", "Corr(close, Log(volume + 1), 5)"]
    results = screen(reading + free, made(bars, early=early, VWAP=EDGE.open)).results
    assert set(results.index[results["reads_levels"]]) == set(reading)
    assert results.loc["Delta(close, 1)", ["verdict", "survives"]].tolist() == ["reads price levels", False]
    assert not screen("alpha158", EDGE[:100]).results["reads_levels"].any()


def test_an_input_from_the_future_is_too_good_to_be_true():
    found = screen(["tip", "Ref(tip, 2)"], made(EDGE, tip=np.roll(EDGE.returns, -1, axis=0)))
    assert found.results["verdict"].to_dict() == {
        "tip": "too good to be true",
        "Ref(tip, 2)": "could be luck",
    }
    assert repr(found).startswith("Too good to be true")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"symbols": ["S01", "S02"]}, "needs 5 on one bar and has 2"),
        ({"horizon": 50}, "50 bars needs 1,000 bars with a later return, and there are 649"),
        ({"horizon": 10**9}, "Too little history"),
        ({"fill": "same-open"}, "next-open, next-close or close"),
        ({"k": 3}, "Unknown setting 'k'"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(UserError, match=message):
        screen("returns", EDGE, **settings)
