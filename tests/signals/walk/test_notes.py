import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import nextbar
from nextbar import Signal, UserError
from nextbar.feeds.sources.simulated import simulate

MARKET = simulate(3, 100)


def returning(notes, data=MARKET, **settings):
    class Noting(Signal):
        train, refit = 30, 25

        def fit(self, past):
            self.mean = past.returns[-5:].mean(axis=0)
            return notes(self, past)

        def predict(self, past):
            return self.mean

    return nextbar.backtest(Noting, data, **settings)


def test_every_kind_of_note_is_kept(tmp_path):
    def notes(self, past):
        return {
            "importances": pd.Series([1.0, 2.0, past.close[-1, 0]], ["a", "b", "=c"]),
            "regime": f"=calm {past.date_text(-1)}",
            "model": Ridge(alpha=3),
            "plain": object(),
            "weights": [0.5, 0.25],
            "matrix": np.eye(2),
            "each": pd.Series([3.0, 2.0, 1.0], past.symbols[::-1]),
            "sizes": {"x": 1, past.date_text(-1): 2},
            "loss": 0.5,
        }

    result = returning(notes, out=tmp_path / "run")
    fits, dates = result.fits, MARKET.dates[[30, 55, 80]]
    assert fits["regime"].tolist() == [f"=calm {date:%Y-%m-%d}" for date in dates]
    first = fits.loc[0, ["model", "plain", "matrix", "each", "loss"]].tolist()
    assert first == ["Ridge(alpha=3)", "<object object>", "ndarray of shape (2, 2)", 2.0, 0.5]
    assert result.importances["=c"].to_dict() == dict(zip(dates, MARKET.close[[30, 55, 80], 0]))
    learnt = result.learnt.set_index(["note", "date", "name"])["value"].sort_index()
    assert learnt["weights", dates[1]].to_dict() == {"0": 0.5, "1": 0.25}
    assert learnt["each", dates[1]].to_dict() == dict(zip(MARKET.symbols, [1, 2, 3]))
    assert learnt["sizes", dates[2]].to_dict() == {"x": 1, f"{dates[2]:%Y-%m-%d}": 2}
    assert result.fit_notes(dates[1])["model"].alpha == 3
    for file in ("fits.csv", "learnt.csv"):
        assert "'=c" in (tmp_path / "run" / file).read_text()
    assert nextbar.load(tmp_path / "run").fits["regime"].tolist() == fits["regime"].tolist()


def test_a_lone_note_gets_a_name():
    assert returning(lambda self, past: "fine").fits["note"].tolist() == ["fine"] * 3
    assert returning(lambda self, past: Ridge()).fits["model"].tolist() == ["Ridge()"] * 3
    assert returning(lambda self, past: pd.Series({"a": 1})).importances["a"].tolist() == [1] * 3
    assert list(returning(lambda self, past: self).fits) == ["date", "fitted", "failed", "unconverged"]


def test_a_flag_by_symbol_is_matched_by_name():
    result = returning(lambda self, past: {"failed": {past.symbols[1]: True}})
    assert set(result.forecasts.dropna(subset="forecast")["symbol"]) == {*MARKET.symbols[::2]}


def test_an_ensemble_keeps_its_members_notes():
    result = nextbar.backtest(
        "ensemble", MARKET, train=40, set={"members": ["ridge(lags=2)", "ridge(lags=3)"]}
    )
    names = result.learnt.groupby("note")["name"].nunique().to_dict()
    assert names == {"ridge.importances": 2, "ridge #2.importances": 3}


def test_the_model_in_force_is_the_one_that_made_the_forecast():
    result = nextbar.backtest("ridge", MARKET, train=40, refit=20)
    for bar in (40, 59, 60, 99):
        answer = result.model(MARKET.dates[bar]).predict(MARKET[bar - 39 : bar + 1]).value
        np.testing.assert_allclose(answer, result.record.forecasts.value[bar - 40], rtol=1e-12)


def test_a_date_counts_to_its_end():
    result = returning(lambda self, past: past.date_text(-1))
    day, eve = MARKET.dates[55], MARKET.dates[55] - pd.Timedelta(hours=1)
    for date in (day, day.date(), f"{day:%Y-%m-%d}", f"{day:%Y%m%d}", day.to_datetime64()):
        assert result.fit_notes(date) == MARKET.date_text(55)
    assert result.fit_notes(eve) == MARKET.date_text(30)
    assert result.fit_notes() == result.fit_notes(2200) == MARKET.date_text(80)
    with pytest.raises(UserError, match=f"the first was fitted on {MARKET.date_text(30)}"):
        result.model(MARKET.dates[29])
    with pytest.raises(UserError, match="such as 2020-12-31, not 'soon'"):
        result.model("soon")
