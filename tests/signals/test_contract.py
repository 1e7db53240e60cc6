"""What a plugin is handed, and what happens to its answers."""

from typing import ClassVar, Literal

import numpy as np
import pandas as pd
import pytest
from numpy import nan
from pytest import approx

from nextbar import Bars, Forecast, PluginError, Signal, UserError
from nextbar.feeds.schedule import plan
from nextbar.feeds.sources.simulated import simulate
from nextbar.signals.inputs.lags import lagged
from nextbar.signals.walk.walk_forward import forecast

BARS = simulate(3, 30)


def walk(predict, bars=BARS, train=10, refit=5, jobs=1, **members):
    signal = type("Mine", (Signal,), {"predict": predict, **members})()
    return forecast(signal, bars, plan(bars, train, refit), jobs)


def priced(**close):
    table = pd.DataFrame(close, dtype=float)
    return Bars(pd.bdate_range("2024-01-01", periods=len(table)), list(table), {"close": table.to_numpy()})


def test_the_last_training_target_ends_on_the_deciding_close():
    bars = priced(A=np.exp(np.arange(10) ** 2 / 100))
    seen = {}

    def fit(self, past):
        seen[past.dates[-1]] = len(past), self.lagged(past, 2).of(0)

    walk(lambda self, past: [0], bars, train=5, refit=1, fit=fit)
    rows, (inputs, targets) = seen[bars.dates[7]]
    assert rows == 5
    assert (*inputs[-1], targets[-1]) == approx((0.09, 0.11, 0.13))  # the last is from close 6 to close 7


def test_lags_skip_gaps_and_sum_targets_over_the_horizon():
    bars = priced(A=np.exp([0, 1, nan, 3, 6, 10, 15]), B=[nan] * 5 + [1, 2])
    rows = lagged(bars, 2, horizon=2)
    assert np.column_stack(rows.of(0)) == approx(np.array([[1, 2, 7], [2, 3, 9]]))
    assert len(rows.of(1)[1]) == 0


def test_pooled_rows_leave_out_non_members():
    members = np.ones((30, 3), dtype=bool)
    members[:20, 1] = False
    bars = Bars(BARS.dates, BARS.symbols, {"close": BARS.close}, members)
    expected = [*BARS.returns[2:, 0], *BARS.returns[21:, 1], *BARS.returns[2:, 2]]
    assert lagged(bars, 1).pooled()[1].tolist() == expected


@pytest.mark.parametrize(
    ("members", "first"),
    [({}, 22), ({"fit": lambda s, p: None}, 25), ({"fit": lambda s, p: None, "pooled": True}, 22)],
)
def test_a_late_listing_waits_for_its_history_and_its_fit(members, first):
    bars = priced(A=[10] * 30, B=[nan] * 12 + [20] * 18)
    made = ~np.isnan(walk(lambda self, past: [1, 1], bars, **members).value)
    assert made[:, 0].all()
    assert made[:, 1].tolist() == [bar >= first for bar in range(10, 30)]


def test_state_lasts_until_the_next_refit():
    def predict(self, past):
        self.seen.append(1)
        return [len(self.seen)] * 3

    made = walk(predict, seen=[], __annotations__={"seen": list})
    assert made.value[:, 0].tolist() == [1, 2, 3, 4, 5] * 4


@pytest.mark.parametrize(
    "reshape",
    [
        lambda s: s.iloc[::-1],
        lambda s: s.iloc[::-1].to_dict(),
        lambda s: s.iloc[::-1].to_frame().T,
        list,
        lambda s: s.to_numpy()[:, None],
    ],
)
def test_answers_in_other_forms_are_matched_to_their_symbols(reshape):
    made = walk(lambda self, past: reshape(past.frame("returns").iloc[-1]))
    assert np.array_equal(made.value, BARS.returns[10:])


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ([1, 2], r"shape \(2,\)"),
        (1.0, r"shape \(\)"),
        (None, "None"),
        (["up"] * 3, "not one real number"),
        ([1, np.inf, 1], "S01 is inf"),
        ({"S0": 1}, "Did you mean 'S0"),
        (Forecast([1] * 3, prob_up=[55] * 3), "prob_up for S00 is 55"),
        (Forecast([1] * 3, classes=np.ones((3, 2))), "class_edges"),
    ],
)
def test_wrong_answers_are_refused_with_the_name_and_the_date(answer, message):
    with pytest.raises(UserError, match=f"mine, in predict on 2010-01-20.*{message}"):
        walk(lambda self, past: answer if past.dates[-1] == BARS.dates[12] else [0] * 3)


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_write_to_the_past_is_traced_from_the_plugins_own_frame(jobs):
    def scribble(self, past):
        past.close[-1] = 0

    with pytest.raises(
        PluginError, match=r"(?s)mine, in predict on 2010-01-18.*in scribble.*read-only"
    ) as error:
        walk(scribble, refit=1, jobs=jobs)
    assert "refits.py" not in str(error.value)
    assert "past.close[-1] = 0" in str(error.value)


def test_a_missing_field_is_named():
    with pytest.raises(UserError, match="no 'high' column"):
        walk(lambda self, past: past.high[-1], priced(A=[1] * 20))


def test_failed_fits_are_counted_and_most_failing_is_an_error():
    notes = {"failed": np.array([True, False, False]), "unconverged": [True, True, False], "epochs": 7}
    made = walk(lambda self, past: [1] * 3, fit=lambda self, past: notes)
    assert np.isnan(made.value).all(axis=0).tolist() == [True, False, False]
    assert made.fits.iloc[0, 1:].to_dict() == {"fitted": 2, "failed": 1, "unconverged": 1, "epochs": 7}
    with pytest.raises(UserError, match="8 of 12 fits failed"):
        walk(lambda self, past: [1] * 3, fit=lambda self, past: {"failed": [True, True, False]})


def test_generators_depend_on_the_seed_the_symbol_and_the_date_alone():
    def draw(bars, symbol="S01"):
        return bars.rng(symbol).random()

    alone = Bars(BARS.dates, ["S01"], {"close": BARS.close[:, [1]]})
    assert draw(BARS[:20]) == draw(alone[5:20])
    assert len({draw(BARS[:20]), draw(BARS[:21]), draw(BARS[:20], "S02"), draw(BARS[:20].seeded(1))}) == 4


class Typed(Signal):
    days: int = 5
    rate: float | None = None
    layers: tuple[int, ...] = (4,)
    mode: Literal["last", "sum"] = "last"
    flag: bool = True
    shared: ClassVar[int] = 1


def test_parameters_are_converted_from_text():
    signal = Typed(days="10", rate="1e-3", layers="[64,32]", mode="SUM", flag="false")
    assert signal.parameters() == {
        "days": 10,
        "rate": 0.001,
        "layers": (64, 32),
        "mode": "sum",
        "flag": False,
    }


@pytest.mark.parametrize(
    "values", [{"days": "2.5"}, {"rate": "nan"}, {"mode": "lost"}, {"flag": "maybe"}, {"shared": 2}]
)
def test_wrong_parameters_are_named(values):
    with pytest.raises(UserError, match=next(iter(values))):
        Typed(**values)
