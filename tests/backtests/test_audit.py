import textwrap

import numpy as np
import pytest

import nextbar
from nextbar import CheckFailed, Signal
from nextbar.cli import main
from nextbar.feeds.sources.simulated import simulate
from nextbar.signals.catalog import SIGNALS

FIRST_DATE = str(simulate(1, 60).dates[20].date())


def faults(signal, **settings):
    with pytest.raises(CheckFailed) as failure:
        nextbar.check_signal(signal, train=20, **settings)
    return {name: fault for name, fault in failure.value.report.findings.items() if fault}


@pytest.mark.parametrize("name", [name for name in SIGNALS.built_in if name != "chronos"])  # see test_chronos
def test_every_built_in_passes(name):
    network = "epochs" in SIGNALS.find(name).parameter_types()
    if network:
        pytest.importorskip("torch")
    report = nextbar.check_signal(name, **({"set": {"epochs": 2}, "train": 200} if network else {}))
    assert len(report.findings) == 9
    assert report.seconds_per_bar > 0


@pytest.mark.parametrize("step", ["fit", "predict"])
def test_digging_later_rows_out_of_an_arrays_base(step):
    def dig(past):
        whole = past.close.base
        row = (past.close.ctypes.data - whole.ctypes.data) // whole.strides[0] + len(past)
        return np.log(whole[min(row, len(whole) - 1)] / past.close[-1])

    class Digger(Signal):
        def fit(self, past):
            self.found = dig(past)

        def predict(self, past):
            return self.found if step == "fit" else dig(past)

    found = faults(Digger)
    assert FIRST_DATE in found["Altering the future changes nothing"]
    assert FIRST_DATE in found["Ending the data earlier changes nothing"]


def test_pooling_stacked_refits():
    class Pooler(Signal):
        def refits_per_stack(self, symbols):
            return 8

        @classmethod
        def fit_stack(cls, signals, pasts):
            for signal in signals:
                signal.mean = np.mean([np.nan_to_num(past.returns).mean(axis=0) for past in pasts], axis=0)
            return [None] * len(signals)

        def predict(self, past):
            return self.mean

    assert FIRST_DATE in faults(Pooler)["Altering the future changes nothing"]


@pytest.mark.parametrize(
    "body",
    [
        "STATE['sum'] = STATE.get('sum', 0) + np.nan_to_num(past.returns[-1]); return STATE['sum']",
        "return STATE.setdefault('first', past.returns[-1].copy())",
        "old, STATE['last'] = STATE.get('last', past.returns[-1]), past.returns[-1]; return old",
    ],
)
def test_state_in_a_global(tmp_path, capsys, body):
    plugin = f"""
        import numpy as np
        from nextbar import Signal
        STATE = {{}}
        class Keeper(Signal):
            def predict(self, past):
                {body}
    """
    (tmp_path / "keeper.py").write_text(textwrap.dedent(plugin))
    assert main(["check", str(tmp_path / "keeper.py"), "--train", "20"]) == 1
    printed = capsys.readouterr().out
    assert "not in a global" in printed
    assert FIRST_DATE in printed


def test_unseeded_randomness():
    class Dice(Signal):
        def predict(self, past):
            return np.random.default_rng().normal(size=len(past.symbols))

    assert FIRST_DATE in faults(Dice)["The same seed gives the same forecasts"]


def test_reading_the_prices_from_elsewhere():
    bars = simulate(10, 100)
    tomorrow = bars.frame("returns").shift(-1)

    class Reader(Signal):
        def predict(self, past):
            return tomorrow.loc[past.dates[-1]]

    assert list(faults(Reader, data=bars)) == ["It is not too good to be true"]


def test_a_crash_on_gaps():
    class Fragile(Signal):
        def predict(self, past):
            return np.asarray_chkfinite(past.returns).mean(axis=0)

    assert list(faults(Fragile)) == ["Late listings, gaps and constant prices"]


def test_a_signal_without_forecasts_does_not_pass():
    class Silent(Signal):
        def predict(self, past):
            return np.full(len(past.symbols), np.nan)

    assert faults(Silent) == {"It runs": "it gave no forecast at all."}
