"""What a learner is handed, what it is scored against, and that none of it comes from the future."""

import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import nextbar
from nextbar import Bars, Forecast, Learner, Signal, UserError
from nextbar.feeds.schedule import plan
from nextbar.feeds.sources.simulated import simulate
from nextbar.signals.boosting import Lightgbm
from nextbar.signals.estimator import GBM, Sklearn
from nextbar.signals.inputs.formulas import Formulas
from nextbar.signals.linear import Ridge
from nextbar.signals.walk.store import RefitJob
from nextbar.signals.walk.walk_forward import forecast

INPUTS = {"slow": "close / Ref(close, 60) - 1", "quick": "CsRank(Sum(returns, 3))"}
PLAIN = simulate(8, 420, seed=4)
MEMBERS = np.ones((420, 8), dtype=bool)
MEMBERS[:130, 0] = MEMBERS[150:, 1] = False
BARS = Bars(PLAIN.dates, PLAIN.symbols, {"close": PLAIN.close}, MEMBERS)
TABLE = nextbar.evaluate(INPUTS, BARS)


def run(signal, bars=BARS, train=100, refit=40, jobs=1, **settings):
    history = {"min_history": signal.min_history, "look_back": signal.bars_before_window()}
    return forecast(signal, bars, plan(bars, train, refit, **history, **settings), jobs)


def spy(**members):
    learnt, asked = [], []

    def answer(self, rows):
        asked.append(rows)
        return np.zeros(len(rows))

    own = {"inputs": INPUTS, "learn": lambda self, rows: learnt.append(rows), "answer": answer}
    return type("Spy", (Learner,), own | members)(), learnt, asked


def index_of(rows):
    return pd.MultiIndex.from_arrays([rows.dates, rows.symbols])


def test_rows_are_the_members_of_the_whole_window_in_order_of_date():
    signal, learnt, asked = spy(scaled=False, horizon=5, skip=1, label="excess")
    run(signal)
    returns = np.log(BARS.frame().shift(-6) / BARS.frame().shift(-1)).where(MEMBERS)
    labels = returns.sub(returns.mean(axis=1), axis=0).stack()
    for rows, refit in zip(learnt, range(160, 420, 40), strict=True):
        expected = TABLE.loc[BARS.dates[refit - 99] : BARS.dates[refit - 6]]
        assert index_of(rows).equals(expected.index) and rows.names == ("slow", "quick")
        assert not np.isnan(rows.inputs).any()  # the look-back lies before the window
        np.testing.assert_array_equal(rows.inputs, expected)
        np.testing.assert_allclose(rows.labels, labels[expected.index], atol=1e-14)
    assert [rows.dates.unique().item() for rows in asked] == BARS.dates[160:].tolist()
    np.testing.assert_array_equal(np.vstack([rows.inputs for rows in asked]), TABLE.loc[BARS.dates[160] :])
    with pytest.raises(UserError, match="no labels"):
        _ = asked[0].labels


def test_scaling_and_filling_are_learnt_on_the_training_rows():
    inputs = {"gappy": "If(returns > 0, returns * 1e-13, Log(-1))", "flat": "0.1", "never": "Log(-close)"}
    signal, learnt, asked = spy(inputs=inputs, row_by_row=True)
    run(signal, refit="never")
    table = nextbar.evaluate(inputs, BARS)["gappy"]
    seen = table[index_of(learnt[0])]
    for rows in (learnt[0], *asked):
        expected = ((table[index_of(rows)] - seen.mean()) / seen.std(ddof=0)).fillna(0)
        np.testing.assert_allclose(rows.inputs, np.outer(expected, [1, 0, 0]), atol=1e-9)


def test_a_sequence_has_the_last_bars_oldest_first():
    signal, learnt, asked = spy(sequence=4, scaled=False)
    run(signal, refit="never")
    assert learnt[0].dates[0] == BARS.dates[64]
    wide = TABLE["slow"].unstack()
    for rows in (learnt[0], learnt[0][[50, 3, 200]], asked[0], asked[-1]):
        expected = [wide.shift(back).stack()[index_of(rows)] for back in (3, 2, 1, 0)]
        np.testing.assert_array_equal(rows.inputs[:, :, 0], np.transpose(expected))


def test_a_split_is_purged_through_gaps():
    bars = simulate(6, 300, seed=1, gaps=0.2)
    signal, learnt, _ = spy(horizon=4, skip=1)
    run(signal, bars, 200, "never")
    training, validation = learnt[0].split(0.25)
    closes = bars.frame()
    ends = [closes[symbol].dropna().loc[date:].index[5] for date, symbol in index_of(training)]
    assert max(ends) == closes.index[closes.index < validation.dates[0]][-1]
    assert validation.dates.nunique() == round(learnt[0].dates.nunique() / 4)


def test_a_users_answer_never_sees_two_bars_unless_it_says_so():
    class Centred(Lightgbm):
        def answer(self, rows):
            return rows.inputs[:, 0] - rows.inputs[:, 0].mean()

    signal = Centred(inputs=INPUTS, trees=1)
    np.testing.assert_array_equal(run(signal).value[:15], run(signal, BARS[:175]).value)


@pytest.mark.parametrize("pooled", [True, False])
def test_ridge_on_formulas_matches_a_pipeline_fitted_by_hand(pooled):
    found = run(Ridge(inputs=INPUTS, label="rank", horizon=2, pooled=pooled), refit="never")
    returns = (BARS.frame().shift(-2) / BARS.frame()).where(MEMBERS)
    labels = ((returns.rank(axis=1) - 0.5).div(returns.count(axis=1), axis=0) - 0.5).stack()
    rows = TABLE.loc[BARS.dates[61] : BARS.dates[158]]
    rows = rows if pooled else rows.xs("S03", level=1, drop_level=False)
    model = make_pipeline(StandardScaler(), linear_model.Ridge(100)).fit(rows, labels[rows.index])
    np.testing.assert_allclose(found.value[:, 3], model.predict(TABLE.xs("S03", level=1)[160:]), atol=1e-12)
    assert (found.kind, found.fits.fitted[0]) == ("score", 1 if pooled else 8)


def test_a_label_needs_no_formulas():
    ours, theirs = (
        run(kind(label="excess", skip=1, pooled=True, **values), simulate(5, 200, gaps=0.05))
        for kind, values in ((Ridge, {}), (Sklearn, {"estimator": "Ridge(alpha=100)"}))
    )
    np.testing.assert_allclose(ours.value, theirs.value, atol=1e-14)
    assert not np.allclose(
        ours.value, run(Ridge(pooled=True), simulate(5, 200, gaps=0.05)).value, equal_nan=True
    )


@pytest.mark.parametrize("window", [{}, {"expanding": True}])
def test_no_input_is_computed_twice(monkeypatch, window):
    computed, table = [], Formulas.table

    def counted(self, bars, first, stop, **settings):
        computed.extend(range(first, stop))
        return table(self, bars, first, stop, **settings)

    monkeypatch.setattr(Formulas, "table", counted)
    monkeypatch.setattr("nextbar.signals.inputs.shared.SPARE_BYTES", 0)
    run(Ridge(inputs=INPUTS, pooled=True), simulate(5, 900), 200, "quarterly", **window)
    assert computed == list(range(61, 900))


def test_shared_inputs_change_no_forecast_and_stay_with_their_data():
    signal = Ridge(inputs=["EMA(returns, 5)", "CsRank(Std(returns, 30))"], pooled=True)
    bars = simulate(6, 700, seed=2, gaps=0.05, late=0.3)
    whole = run(signal, bars, refit=150)
    later = bars.date_text(len(bars) - len(whole.value) + 300)
    for same in (bars, simulate(6, 700, seed=2, gaps=0.05, late=0.3)):
        np.testing.assert_array_equal(run(signal, same, refit=150, start=later).value, whole.value[300:])
    everyone = Bars(BARS.dates, BARS.symbols, {"close": BARS.close}, copy=False)
    assert not np.allclose(run(signal).value[:, 4], run(signal, everyone).value[:, 4])


def test_the_key_of_a_stored_fit_covers_the_look_back():
    def key(row):
        close = BARS.close.copy()
        close[row] *= 1.5
        bars = Bars(BARS.dates, BARS.symbols, {"close": close})
        job = RefitJob(Lightgbm(inputs=INPUTS), bars, plan(bars, 100, 40, start=bars.date_text(300)))
        return job.key([range(300, 340)])

    assert key(150) != key(400) == key(410)


@pytest.mark.parametrize(
    "signal",
    [
        Lightgbm(inputs="alpha158", label="rank", horizon=5, trees=5, leaf=10),
        GBM(inputs="basic", label="zscore", skip=1, trees=3),
        Ridge(inputs="basic", label="excess"),
        Sklearn(inputs=INPUTS, estimator="LassoCV(cv=2,alphas=3)", horizon=3),
    ],
    ids=lambda signal: signal.cli_name(),
)
def test_learners_pass_the_check(signal):
    assert nextbar.check_signal(signal, train=120).passed


def test_the_check_sees_a_price_level_among_the_inputs():
    with pytest.raises(nextbar.CheckFailed, match="level of adjusted prices"):
        nextbar.check_signal(
            Lightgbm(inputs=["returns", "Log(close)"], patience=0, trees=20, leaf=10), train=120
        )


def test_forecasts_are_scored_against_their_label():
    signal, _, _ = spy(label="excess", horizon=2, skip=1, answer=lambda self, rows: rows.inputs[:, 1])
    result = nextbar.backtest(signal, BARS, train=100, jobs=1)
    returns = np.log(BARS.frame().shift(-3) / BARS.frame().shift(-1)).where(MEMBERS)
    labels = returns.sub(returns.mean(axis=1), axis=0).stack().dropna()
    pairs = (
        result.forecasts.set_index(["date", "symbol"])["forecast"].to_frame().assign(label=labels).dropna()
    )
    quality = result.summary["forecast_quality"]
    assert result.summary["start"] == BARS.date_text(160)
    assert result.summary["hit_rate"] == pytest.approx((pairs.query("forecast != 0").prod(axis=1) > 0).mean())
    assert quality["squared_residuals"] == pytest.approx(((pairs["forecast"] - pairs["label"]) ** 2).sum())
    assert quality["label"] == {"kind": "excess", "horizon": 2, "skip": 1}


def test_a_study_and_today_agree_with_a_run():
    settings = {"train": 100, "refit": "quarterly", "rule": "top", "k": 2, "jobs": 1}
    values = {"inputs": "[returns,Std(returns, 20)]", "label": "rank", "trees": 5, "leaf": 10}
    result = nextbar.backtest("lightgbm", BARS, set=values, **settings)
    table = nextbar.study("lightgbm", BARS, set=values | {"label": "rank,excess"}, **settings).results
    row = table[table["label"] == "rank"].iloc[0]
    assert (row["sharpe"], row["hit_rate"]) == pytest.approx(
        (result.summary["sharpe"], result.summary["hit_rate"])
    )
    last = result.forecasts.query("date == date.max()").set_index("symbol")["forecast"]
    decided = nextbar.today("lightgbm", BARS, set=values, no_cache=True, **settings).table["forecast"]
    assert decided.dropna().to_dict() == last.to_dict()


def test_a_run_with_a_file_of_inputs_repeats_from_another_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine, new.txt").write_text("a = Mean(returns, 5)\nb = Std(returns, 10)\n")
    first = nextbar.backtest("ridge", BARS, set={"inputs": "mine, new.txt"}, out="run", jobs=1)
    monkeypatch.chdir(tmp_path / "run")
    assert nextbar.backtest(data=BARS, config="config.toml", out="../again").forecasts.equals(first.forecasts)


def test_a_plain_signal_keeps_attributes_of_a_learners_names():
    class Mine(Signal):
        inputs: int = 3
        label: str = "excess"
        skip, sequence, scaled = "never", [1], None

        def predict(self, past):
            return past.returns[-self.inputs]

    result = nextbar.backtest(Mine, BARS, set={"inputs": 2, "label": "mine"})
    assert result.summary["forecast_quality"]["label"]["kind"] == "return"
    np.testing.assert_array_equal(result.record.forecasts.value[:, 3], BARS.returns[251:-1, 3])


def test_an_answer_may_bring_probabilities():
    def answer(self, rows):
        return Forecast(rows.inputs[:, 1] - 0.5, prob_up=rows.inputs[:, 1])

    found = run(spy(answer=answer, scaled=False)[0])
    np.testing.assert_array_equal(found.prob_up[:, 3], TABLE["quick"].xs("S03", level=1)[160:])


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"label": "ranks"}, "Did you mean 'rank'"),
        ({"inputs": "Ref(close, -1)"}, "Ref"),
        ({"inputs": None}, "A formula is text"),
        ({"inputs": "volume"}, "no 'volume' column"),
        ({"skip": -1}, "skip must be at least 0"),
        ({"sequence": 0}, "sequence must be"),
        ({"horizon": 100}, "Raise --train"),
        ({"answer": Learner.answer}, "needs a method `answer"),
        ({"answer": lambda self, rows: [1, 2]}, r"shape \(2,\) as value for 7 rows"),
        ({"answer": lambda self, rows: None}, "returned None"),
        ({"learn": lambda self, rows: rows.split(1.5)}, "between 0 and 1"),
    ],
)
def test_mistakes_get_a_clear_message(members, message):
    with pytest.raises(UserError, match=message):
        run(spy(**members)[0])


def test_one_symbol_has_no_rank():
    with pytest.raises(UserError, match="compares symbols"):
        run(Ridge(label="rank"), simulate(1, 200))
