"""A model may have read the dates up to its `trained_until`, so they cannot show skill."""

import numpy as np
import pytest

import nextbar
from nextbar import Signal, UserError
from nextbar.feeds.sources.simulated import simulate

MARKET = simulate(8, 700)
MIDDLE = MARKET.date_text(350)
TRADING = {"rule": "top-bottom", "fill": "close", "k": 2, "train": 20}


class Knows(Signal):
    """Has a blurred memory of the next return on some rows."""

    trained_until: str | None = MIDDLE
    rows: tuple[int, int] = (0, 350)
    blur: float = 5.0

    def predict(self, past):
        row, noise = MARKET.dates.get_loc(past.dates[-1]), past.rng().normal(size=8)
        known = MARKET.returns[row + 1] if self.rows[0] <= row < self.rows[1] else 0
        return known / MARKET.returns[1:].std() + self.blur * noise


def run(**values):
    return nextbar.backtest(Knows(**values), MARKET, **TRADING)


@pytest.mark.parametrize("blur", [0.01, 5])
def test_what_was_memorised_is_no_skill(blur):
    assert run(blur=blur, trained_until=None).summary["skill"] in ("strong", "implausible")
    summary, ignorant = run(blur=blur).summary, run(rows=(0, 0)).summary
    assert (summary["skill"], summary["luck_p_value"]) == (ignorant["skill"], ignorant["luck_p_value"])
    assert summary["trained_until"] == MIDDLE
    assert f"vidence of skill after {MIDDLE};" in summary["headline"]
    assert "the 349 bars after" in summary["verdict"][0]


def test_later_skill_is_found_as_in_a_run_that_starts_then():
    summary = run(rows=(350, 699), blur=9).summary
    later = nextbar.backtest(
        Knows(rows=(350, 699), blur=9), MARKET, start=MARKET.dates[351], **TRADING
    ).summary
    assert summary["skill"] == later["skill"] in ("some", "strong")
    assert summary["luck_p_value"] == pytest.approx(later["luck_p_value"], abs=0.002)
    assert "training data" not in " ".join(later["verdict"])


@pytest.mark.parametrize("until", ["2199", "unknown", MARKET.date_text(690)])
def test_without_later_dates_nothing_is_claimed(until, tmp_path):
    signal = Knows(trained_until=until, rows=(0, 699))
    result = nextbar.backtest(signal, MARKET, out=tmp_path / "run", **TRADING)
    assert (result.summary["skill"], result.summary["same_close_luck_p_value"]) == ("untested", None)
    study = nextbar.study(signal, MARKET, seed="0,1", **TRADING)
    assert study.results["luck_p_value"].isna().all()
    for summary in (study.summary, nextbar.compare(tmp_path / "run", study).summary):
        assert (summary["skill"], summary["deflated_sharpe"], summary["spa_p_value"]) == (False, None, None)
        assert "training data" in " ".join(summary["verdict"])


def test_a_study_and_a_comparison_start_after_it():
    undeclared = nextbar.study([Knows(trained_until=None), "random"], MARKET, **TRADING)
    assert undeclared.summary["skill"]
    study = nextbar.study([Knows(), "random"], MARKET, **TRADING)
    compared = nextbar.compare(run(), nextbar.backtest("random", MARKET, **TRADING))
    ignorant = nextbar.study([Knows(rows=(0, 0)), "random"], MARKET, **TRADING).summary
    for summary in (study.summary, compared.summary):
        assert summary["start"] == MARKET.date_text(351)
        assert summary["deflated_sharpe"] == pytest.approx(ignorant["deflated_sharpe"], abs=0.01)
        assert any(MIDDLE in note for note in summary["notes"])
    early = nextbar.study([Knows(), "random"], MARKET, start=MARKET.dates[20], **TRADING).summary
    assert (early["start"], early["deflated_sharpe"]) == (MARKET.date_text(20), None)


def test_an_ensemble_has_its_members_latest_date():
    members = [Knows(trained_until="2001"), Knows(trained_until="2001-03"), "random"]
    summary = nextbar.backtest("ensemble", MARKET[:60], set={"members": members}, **TRADING).summary
    assert summary["trained_until"] == "2001-12-31"


def test_a_date_is_checked():
    with pytest.raises(UserError, match="trained_until of knows must be a date"):
        run(trained_until="03/04/2020")
    assert np.datetime64(Knows(trained_until="20200304").training_ends()) == np.datetime64("2020-03-04")
