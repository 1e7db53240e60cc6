import tomllib

import pytest

import nextbar
from nextbar.feeds.sources.simulated import simulate


@pytest.mark.parametrize(
    ("freq", "fill"),
    [
        ("min", "next-close"),
        ("h", "next-close"),
        ("B", "next-close"),
        ("D", "next-close"),
        ("W-FRI", "close"),
        ("ME", "close"),
    ],
)
def test_closes_fill_at_the_next_one_unless_that_is_a_week_away(freq, fill):
    bars = simulate(3, 60, freq=freq)
    assert nextbar.backtest("reversal", bars.frame(), train=10).summary["fill"] == fill
    assert nextbar.backtest("reversal", bars, train=10).summary["fill"] == "next-open"


def test_a_study_records_its_fill(tmp_path):
    nextbar.study("reversal", "sample", rule="A,B", start="2022-11", out=tmp_path)
    assert tomllib.loads((tmp_path / "config.toml").read_text())["fill"] == "next-close"
    assert set(nextbar.study(config=tmp_path).results["fill"]) == {"next-close"}
