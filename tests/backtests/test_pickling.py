import pickle

import backtrader as bt
import pandas as pd

import nextbar


def test_a_result_is_whole_after_pickling(tmp_path):
    class Local(nextbar.Signal):
        def predict(self, past):
            return past.returns[-1]

    class Even(nextbar.Rule):
        def weights(self, forecast, past, held):
            return (forecast > 0) / len(forecast)

    result = nextbar.backtest(
        Local, "simulated", rule=Even, start="2021-06", analyzers=[bt.analyzers.DrawDown]
    )
    copy = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(result))))
    assert (copy.summary, copy.analyzers, repr(copy)) == (result.summary, result.analyzers, repr(result))
    pd.testing.assert_frame_equal(copy.trades, result.trades)
    saved = [each.save(tmp_path / name) / "positions.csv" for name, each in (("a", result), ("b", copy))]
    assert saved[0].read_bytes() == saved[1].read_bytes()


def test_a_study_can_be_pickled_once_it_has_been_summed_up():
    study = nextbar.study("mean", "simulated", start="2021-06", rule="A,B", jobs=1)
    summary = study.summary
    copy = pickle.loads(pickle.dumps(study))
    assert copy.summary == summary and copy.backtest(1).equity.equals(study.backtest(1).equity)
