"""The network signals through the public contract."""

import pickle
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest

from nextbar.core.errors import UserError
from nextbar.feeds.bars import Bars
from nextbar.feeds.schedule import plan
from nextbar.feeds.sources.simulated import simulate
from nextbar.signals.belief_network import DBN, NN
from nextbar.signals.lstm import LSTM, LSTMDeep, LSTMDeepSoftmax, LSTMSoftmax
from nextbar.signals.walk.walk_forward import block_spans, forecast

needs_torch = pytest.mark.skipif(find_spec("torch") is None, reason="needs torch")


def each(*signals):
    return pytest.mark.parametrize("signal", signals, ids=lambda signal: signal.cli_name())


quick = each(
    LSTM(epochs=2, lookback=3, batch_size=32),
    LSTMDeep(epochs=1, batch_size=32),
    LSTMSoftmax(epochs=2, batch_size=32),
    LSTMDeepSoftmax(epochs=1, batch_size=32),
    NN(epochs=5, inputs="log", batch_size=32),
    DBN(epochs=5, hidden=(8, 5), pretrain_epochs=2, batch_size=32),
)


def run(signal, bars, train=120, refit=40, jobs=1, **options):
    return forecast(signal, bars, plan(bars, train, refit, **options), jobs)


def rebuilt(bars, columns=slice(None), **fields):
    fields = {name: fields.get(name, bars[name])[:, columns] for name in bars.fields}
    return Bars(bars.dates, list(np.array(bars.symbols)[columns]), fields)


def market(returns):
    close = 100 * np.exp(np.cumsum(returns, axis=0))
    opening = np.r_[close[:1], close[:-1]]
    fields = {"open": opening, "high": np.maximum(opening, close), "low": np.minimum(opening, close)}
    symbols = [f"S{number}" for number in range(close.shape[1])]
    return Bars(pd.bdate_range("2001-01-01", periods=len(close)), symbols, fields | {"close": close})


def skill(signal, bars, train=1000):
    """The correlation of the forecasts with the returns that they forecast."""
    values = run(signal, bars, train, "never").value[:-1]
    return np.corrcoef(values.ravel(), bars.returns[train + 1 :].ravel())[0, 1]


def planted(lag):
    """A rise follows a large move of either sign `lag` bars back, which no linear model can see."""
    returns = np.random.default_rng(0).normal(0, 0.008, (1300, 1))
    for bar in range(lag, len(returns)):
        returns[bar] += 0.006 if abs(returns[bar - lag, 0]) > 0.007 else -0.006
    return market(returns)


def assert_same(left, right):
    np.testing.assert_allclose(left, right, rtol=1e-4, atol=1e-7)


@needs_torch
@each(
    LSTM(learning_rate=0.03), LSTMSoftmax(learning_rate=0.03), LSTMDeep(), LSTMDeepSoftmax(), DBN(epochs=300)
)
def test_finds_a_pattern_that_a_line_cannot(signal):
    bars = planted(lag=1)
    linear = abs(np.corrcoef(bars.returns[1000:-1, 0], bars.returns[1001:, 0])[0, 1])
    assert skill(signal, bars) > max(0.35, linear + 0.15)


@needs_torch
def test_a_longer_lookback_reaches_an_older_cause():
    bars = planted(lag=3)
    assert skill(LSTM(lookback=4, learning_rate=0.03), bars) > 0.35
    assert skill(LSTM(lookback=2, learning_rate=0.03), bars) < 0.15


@needs_torch
@each(
    LSTM(lookback=2),
    LSTMSoftmax(),
    LSTMDeep(epochs=5),
    LSTMDeepSoftmax(epochs=5),
    NN(epochs=200),
    DBN(epochs=200),
)
def test_shows_no_skill_on_noise(signal):
    bars = market(np.random.default_rng(1).normal(0, 0.01, (600, 6)))
    assert abs(skill(signal, bars, train=300)) < 3 / np.sqrt(300 * 6)


@needs_torch
@quick
def test_a_forecast_depends_on_no_other_symbol_and_no_later_bar(signal):
    bars = simulate(4, 260, late=0.25, gaps=0.04)
    whole = run(signal, bars, expanding=True).value
    assert np.isfinite(whole[:, :3]).mean() > 0.9
    alone = run(signal, rebuilt(bars, [1])[:170], expanding=True).value
    assert_same(alone[:, 0], whole[:50, 1])


@needs_torch
@quick
def test_a_stack_of_windows_with_other_seeds_and_lengths_equals_separate_fits(signal):
    bars = simulate(2, 200)
    pasts = [bars.seeded(0)[:150], bars.seeded(1)[:150], bars[:145], rebuilt(bars, [0])[:30]]
    stacked = [signal.fresh() for _ in pasts]
    answers = []
    for model, past, notes in zip(stacked, pasts, signal.fit_stack(stacked, pasts)):
        alone = signal.fresh()
        assert_same(alone.fit(past)["loss"], notes["loss"])
        pair = [model.predict(past), pickle.loads(pickle.dumps(alone)).predict(past)]
        answers.append([getattr(answer, "value", answer) for answer in pair])
        assert_same(*answers[-1])
    assert (answers[0][0] != answers[1][0]).all()


@needs_torch
def test_a_stack_refuses_signals_that_differ():
    with pytest.raises(UserError, match="different parameters"):
        NN.fit_stack([NN(), NN(inputs="log")], [simulate(1, 50)] * 2)


@needs_torch
@quick
def test_missing_bars_are_skipped(signal):
    bars = simulate(1, 150, gaps=0.1)
    present = np.flatnonzero(~np.isnan(bars.close[:, 0]))
    packed = Bars(bars.dates[present], bars.symbols, {name: bars[name][present] for name in bars.fields})
    answers = []
    for past in (bars[: present[-1] + 1], packed):
        model = signal.fresh()
        model.fit(past)
        answers.append(getattr(answer := model.predict(past), "value", answer))
    assert np.isfinite(answers).all()
    assert_same(*answers)


@needs_torch
@quick
def test_constant_prices_fail_alone_and_a_late_listing_waits(signal):
    returns = np.random.default_rng(0).normal(0, 0.01, (280, 4))
    returns[:, 0] = 0
    bars = market(returns)
    unlisted = (np.arange(280)[:, None] < 100) & (np.arange(4) == 3)
    bars = rebuilt(bars, **{name: np.where(unlisted, np.nan, bars[name]) for name in bars.fields})
    forecasts = run(signal, bars)
    assert forecasts.fits["failed"].tolist() == [1] * 4
    assert np.isfinite(forecasts.value).sum(axis=0).tolist() == [0, 160, 160, 40]


@needs_torch
@each(LSTM(epochs=2, learning_rate=1e4), LSTM(epochs=2, learning_rate=1e30), DBN(epochs=2, pretrain_rate=1e6))
def test_divergence_is_a_failed_fit(signal):
    bars = simulate(2, 200)
    model = signal.fresh()
    assert model.fit(bars)["failed"].all()
    assert np.isnan(getattr(answer := model.predict(bars), "value", answer)).all()
    with pytest.raises(UserError, match="4 of 4 fits failed"):
        run(signal, bars)


@needs_torch
def test_a_fit_that_stops_while_the_loss_is_falling_is_unconverged():
    bars = simulate(1, 500)
    assert NN(epochs=1).fit(bars)["unconverged"].all()
    assert not NN(epochs=100).fit(bars)["unconverged"].any()


@needs_torch
@quick
def test_leaves_the_random_state_and_the_threads_of_torch_alone(signal, monkeypatch):
    import torch

    before, state, seen, multiply = torch.get_num_threads(), torch.get_rng_state(), set(), torch.baddbmm
    monkeypatch.setattr(
        torch, "baddbmm", lambda *given: seen.add(torch.get_num_threads()) or multiply(*given)
    )
    torch.set_num_threads(2)
    try:
        model, bars = signal.fresh(), simulate(1, 50)
        model.fit(bars)
        model.predict(bars)
        assert (seen, torch.get_num_threads()) == ({1}, 2)
    finally:
        torch.set_num_threads(before)
    assert torch.equal(torch.get_rng_state(), state)


@needs_torch
def test_workers_change_nothing():
    signal, bars = LSTMDeep(epochs=1, device="cpu"), simulate(16, 140)
    assert len(block_spans(signal, bars, plan(bars, 120, 5))) > 1
    np.testing.assert_array_equal(run(signal, bars, refit=5, jobs=2).value, run(signal, bars, refit=5).value)


@needs_torch
def test_a_return_forecast_is_in_the_units_of_the_returns():
    returns = np.random.default_rng(0).normal(0, 0.01, (200, 1))
    small, large = (run(LSTM(epochs=3), market(returns * size)).value for size in (1, 3))
    assert_same(3 * small, large)


@needs_torch
def test_softmax_scores_are_the_probability_of_a_rise_less_a_half():
    bars = market(np.random.default_rng(0).normal(0.01, 0.01, (600, 1)))
    forecasts = run(LSTMSoftmax(learning_rate=0.03), bars, 500, "never")
    assert forecasts.kind == "score" and forecasts.class_edges == (0,)
    assert_same(forecasts.value, forecasts.prob_up - 0.5)
    assert forecasts.prob_up.mean() == pytest.approx((bars.returns[1:501] > 0).mean(), abs=0.03)


@pytest.mark.parametrize("next_open", [False, True])
@pytest.mark.parametrize("inputs", ["linear", "log"])
def test_the_ten_inputs_and_four_classes_follow_their_definitions(inputs, next_open):
    bars = simulate(1, 60)
    o, h, low, c = (bars[name][:, 0] for name in ("open", "high", "low", "close"))
    rows, classes = [], []
    for i in range(3, 59):
        pairs = [(o[i + 1], c[i]) if next_open else (o[i], c[i - 1])]
        pairs += [(series[day], series[day - 1]) for series in (c, h, low) for day in (i, i - 1, i - 2)]
        rows.append([np.log(new / old) if inputs == "log" else (new - old) / c[i] for new, old in pairs])
        classes.append(sum(c[i + 1] / c[i] - 1 > edge for edge in (-0.005, 0, 0.005)))
    expected = np.array(rows) / (1 if inputs == "log" else 2 * np.abs(rows).mean(axis=0))
    ((found, targets),) = NN(inputs=inputs, next_open=next_open).prepare(bars)
    np.testing.assert_allclose(found, expected)
    assert targets.argmax(axis=1).tolist() == classes and set(classes) == {0, 1, 2, 3}


def test_a_longer_horizon_trains_on_complete_targets_of_that_length():
    bars, lstm, network = simulate(1, 60), LSTMSoftmax(), NN(next_open=True)
    ((one_bar_inputs, _),) = network.fresh().prepare(bars[:56])
    lstm.horizon = network.horizon = 5
    rises = (bars.close[5:, 0] > bars.close[:-5, 0]).tolist()
    assert lstm.prepare(bars)[0][1][:, 1].tolist() == rises[1:]
    ((inputs, targets),) = network.prepare(bars)
    assert (targets.argmax(axis=1) > 1).tolist() == rises[3:]
    np.testing.assert_allclose(inputs, one_bar_inputs)


def test_an_input_that_is_only_rounding_is_zero():
    bars = market(np.random.default_rng(0).normal(0, 0.01, (60, 1)))
    ((inputs, _),) = NN().prepare(rebuilt(bars, open=bars.open * (1 + 3e-16)))
    assert not inputs[:, 0].any() and inputs[:, 1].all()


@needs_torch
def test_the_forecast_weighs_the_training_means_of_the_classes():
    bars = simulate(1, 160)
    forecasts = run(DBN(epochs=5), bars, 120, "never")
    returns = pd.Series(bars.returns[5:121, 0])
    means = returns.groupby(pd.cut(np.expm1(returns), [-1, -0.005, 0, 0.005, 1])).mean()
    assert_same(forecasts.value, forecasts.classes @ means.to_numpy())
    assert_same(forecasts.classes.sum(axis=2), 1)
    assert_same(forecasts.prob_up, forecasts.classes[:, :, 2:].sum(axis=2))


@needs_torch
@pytest.mark.parametrize("next_open", [False, True])
def test_only_next_open_reads_the_next_bar_and_only_its_open(next_open):
    bars, signal = simulate(1, 162), DBN(epochs=5, next_open=next_open)
    last_bar = np.where(np.arange(162)[:, None] == 161, 1.02, 1)
    before = run(signal, bars).value[:, 0]
    assert np.isnan(before[-1]) == next_open
    for name in ("open", "high", "low", "close"):
        after = run(signal, rebuilt(bars, **{name: bars[name] * last_bar})).value[:, 0]
        moved = np.flatnonzero(after[:-1] != before[:-1]).tolist()
        assert moved == ([40] if next_open and name == "open" else [])


@needs_torch
def test_the_next_open_predicts_a_market_that_has_nothing_else_to_predict():
    assert skill(DBN(epochs=100, next_open=True), simulate(2, 1300)) > 0.3


@needs_torch
def test_the_default_epochs_are_the_papers():
    signals = NN(), NN(inputs="log"), DBN(), DBN(inputs="log"), NN(epochs=7)
    assert [signal.architecture().epochs for signal in signals] == [1500, 3500, 1200, 1200, 7]


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        *[(LSTM, "hidden", value) for value in ("[]", "[4,0]", "[5000]", [4] * 9)],
        *[(LSTM, name, 0) for name in ("epochs", "lookback", "batch_size", "learning_rate")],
        *[(DBN, name, 0) for name in ("epochs", "threshold", "pretrain_epochs", "pretrain_rate")],
        (LSTMDeep, "dropout", 1),
        (LSTM, "device", "tpu"),
        (NN, "momentum", -0.1),
        (NN, "threshold", 1),
        (NN, "inputs", "cubic"),
    ],
)
def test_impossible_parameters_are_refused_by_name(kind, name, value):
    with pytest.raises(UserError, match=name):
        kind(**{name: value})


@needs_torch
def test_data_that_cannot_work_is_refused():
    bars = simulate(1, 200)
    with pytest.raises(UserError, match="no 'open' column"):
        run(DBN(), Bars(bars.dates, bars.symbols, {"close": bars.close}))
    for signal, train in [(LSTM(lookback=120), 120), (LSTM(), 10), (NN(), 4), (NN(), 13)]:
        with pytest.raises(UserError, match="--train"):
            run(signal, bars, train)


@needs_torch
def test_cuda_without_a_card_is_refused(monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    with pytest.raises(UserError, match="--device cpu"):
        run(LSTM(device="cuda"), simulate(1, 200))


def test_without_torch_the_signals_load_and_say_how_to_install_it():
    script = """
import sys
sys.modules["torch"] = None
from nextbar.core.errors import UserError
from nextbar.feeds.schedule import plan
from nextbar.feeds.sources.simulated import simulate
from nextbar.signals.catalog import SIGNALS
from nextbar.signals.walk.walk_forward import forecast
bars = simulate(1, 200)
for name in ("lstm", "lstm-deep", "lstm-softmax", "lstm-deep-softmax", "dbn", "nn"):
    signal = SIGNALS.create(name)
    assert signal.cli_name() == name and signal.parameters()["device"] == "auto"
    try:
        forecast(signal, bars, plan(bars, 120, 40))
    except UserError as error:
        print(error)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert result.stdout.count("pip install torch") == 6, result.stderr
