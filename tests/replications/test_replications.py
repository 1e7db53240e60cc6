import json
import re
import shlex
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest, kurtosis

import nextbar
from nextbar.backtests.prepare import prepare
from nextbar.backtests.settings import settings_from
from nextbar.cli import main
from nextbar.feeds.bars import Bars
from nextbar.feeds.load import load_data
from nextbar.feeds.sources.simulated import simulate
from nextbar.replications.chen import experiment as chen
from nextbar.replications.chen import page as chen_page
from nextbar.replications.chen.seeds import train_seeds
from nextbar.replications.claims import Check, Claim, lead, skilled, verdict
from nextbar.replications.experiments import Request, where
from nextbar.replications.golovachev import experiment as golovachev
from nextbar.replications.golovachev.claims import _mean_reversion
from nextbar.replications.hansson import experiment as hansson
from nextbar.replications.hansson import optima as hansson_optima
from nextbar.replications.hansson import page as hansson_page

FIELDS = ("open", "high", "low", "close")


def invented(names, start, end, **options):
    dates = pd.bdate_range(start, end)
    bars = simulate(len(names), len(dates), **options)
    return Bars(dates, names, {field: bars[field] for field in FIELDS})


def as_folder(bars, folder):
    for symbol in bars.symbols:
        table = pd.DataFrame({field: bars.frame(field)[symbol] for field in FIELDS})
        table.to_csv(folder / f"{symbol}.csv")
    return folder


def only(table, **values):
    (row,) = where(table, **values).itertuples()
    return row


def rerun(command, folder):
    assert main([*shlex.split(command)[1:], "--out", str(folder)]) == 0
    return json.loads((folder / "summary.json").read_text())


@contextmanager
def small(tmp_path_factory):
    """A cache of its own, and fewer days and variants than even the quick version."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NEXTBAR_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setattr(golovachev, "COMPONENTS", [3])
        patch.setattr(golovachev, "END", "2009-02-27")
        patch.setattr(hansson, "START", "2016-06-01")
        patch.setattr(chen, "HIDDEN", [7, 8])
        patch.setattr(chen, "START", "2013-01-02")
        patch.setattr(chen, "TEST_START", "2014-09-01")
        yield


@pytest.fixture(scope="module")
def stocks(tmp_path_factory):
    bars = invented(list("ABCDEFG"), "2007-06-01", "2009-04-30")
    folder = as_folder(bars, tmp_path_factory.mktemp("stocks"))
    with small(tmp_path_factory):
        return nextbar.replicate("golovachev", folder, quick=True, full=True, jobs=1)


@pytest.fixture(scope="module")
def index_bars():
    return invented(["BVSP", "GSPC", "OMX"], "2012-06-01", "2017-06-30")


@pytest.fixture(scope="module")
def experiment(tmp_path_factory, index_bars):
    pytest.importorskip("torch")
    frames = {s: pd.DataFrame({f: index_bars.frame(f)[s] for f in FIELDS}) for s in index_bars.symbols}
    frames["OMX"] = frames["OMX"][["close"]].drop(index=index_bars.dates[1101::20])
    frames["^GSPC"] = frames.pop("GSPC")
    with small(tmp_path_factory):
        return hansson.run(Request(frames, quick=True, full=True, jobs=1))


@pytest.fixture(scope="module")
def indices(experiment):
    return hansson_page.write(experiment)


@pytest.fixture(scope="module")
def networks(tmp_path_factory):
    pytest.importorskip("torch")
    bars = invented(["GSPC", "SPY", "X"], "2013-01-02", "2014-12-31")
    with small(tmp_path_factory):
        return chen.run(Request(as_folder(bars, tmp_path_factory.mktemp("funds")), quick=True, jobs=1))


@pytest.fixture(scope="module")
def belief(networks):
    return chen_page.write(networks)


def test_golovachev_covers_the_grid_and_every_variant_repeats(stocks, tmp_path):
    results = stocks.tables["results"]
    sizes = where(results, terms="paper").groupby("part").size().to_dict()
    assert sizes == {"paper": 40, "preprocessing": 30, "absolute": 40, "choices": 20, "seeds": 6, "later": 40}
    assert (where(results, terms="paper")["costs_paid"] < 1e-6).all()
    row = only(results, part="paper", terms="tradable", signal="lm", rule="B", k=5)
    assert (row.fill, row.start, row.end) == ("next-open", "2008-11-06", "2009-02-27")
    assert row.costs_paid > 0
    assert rerun(row.command, tmp_path)["total_return"] + 1 == pytest.approx(row.final)
    curve = where(stocks.tables["equity"], part="paper", terms="tradable")["lm B 5"]
    assert curve.iloc[[0, -1]].tolist() == pytest.approx([1, row.final])


def test_golovachev_verdicts_follow_the_figures(stocks):
    claims, results = stocks.claims, where(stocks.tables["results"], part="paper", terms="paper")
    index = where(stocks.tables["equity"], part="paper", terms="paper")["index"].iloc[-1]
    level = load_data("sp500").bars.frame()["SP500"]
    assert index == pytest.approx(level["2009-02-27"] / level["2008-11-06"], rel=1e-4)
    for strategy, said in zip(golovachev.SHOWN, claims["paper_verdict"]):
        own, ar = (only(results, **strategy | change).final for change in ({}, {"signal": "ar"}))
        assert (said == "reproduces") == (own > max(ar, index))


@pytest.mark.parametrize(
    ("carried", "words"), [(-0.5, ("reproduces", "holds")), (0.5, ("does not reproduce", "fails"))]
)
def test_a_claim_holds_only_where_its_effect_is_planted(carried, words):
    # Rule B profits from reversal only if the forecasts follow the last return, as momentum's do.
    request = Request(invented(list("ABCDEFG"), "2007-06-01", "2010-04-30", autocorrelation=carried), jobs=1)
    prices, grid = request.load(""), {"rule": ["A", "B"], "k": range(1, 6), "start": golovachev.START}
    part = {t: request.study(prices, t, signal="momentum", set={"days": 1}, **grid) for t in golovachev.TERMS}
    for trial in part.values():
        trial.table = pd.concat([trial.table.assign(signal=signal) for signal in golovachev.NETWORKS])
    assert _mean_reversion(golovachev.Experiment(prices, "", pd.Series(), {"paper": part})).words() == words


def test_hansson_scores_match_a_plain_count(indices, index_bars):
    returns = index_bars.frame("returns")["BVSP"]["2016-06-02":"2017-04-28"]
    statistics = only(indices.tables["statistics"], index="Bovespa")
    assert statistics.days == len(returns)
    assert statistics.kurtosis == pytest.approx(kurtosis(returns, fisher=False, bias=False))
    tested = returns.iloc[int(0.67 * len(returns)) :].to_numpy()
    once = {"design": "fitted once", "index": "Bovespa"}
    forecasts = where(indices.tables["forecasts"], **once)
    np.testing.assert_allclose(forecasts["realized"], tested)
    said = forecasts["lstm"].to_numpy()
    score = only(indices.tables["scores"], signal="lstm", seed=0, **once)
    hits = int((said * tested > 0).sum())
    assert score.hit_rate == pytest.approx(hits / len(tested))
    assert score.binomial_p == pytest.approx(binomtest(hits, len(tested), alternative="greater").pvalue)
    assert score.squared == pytest.approx(((tested - said) ** 2).sum())
    traded = only(indices.tables["results"], signal="lstm", seed=0, rule="long-short", terms="paper", **once)
    assert traded.final == pytest.approx(np.prod(1 + np.sign(said) * np.expm1(tested)))
    assert traded.holding == pytest.approx(np.exp(tested.sum()))


def test_hansson_keeps_each_index_on_its_own_calendar_and_fill(indices):
    results = where(indices.tables["results"], terms="tradable")
    assert results.groupby("index")["fill"].first().to_dict() == {
        "Bovespa": "next-open",
        "OMX 30": "next-close",
        "S&P 500": "next-open",
    }
    assert not indices.tables["forecasts"].isna().any().any()
    assert set(where(results, design="fitted once")["refit"]) == {"never"}
    assert "never" not in set(where(results, design="walk-forward")["refit"])
    assert set(where(results, design="after the thesis")["start"]) == {"2017-04-28"}


def test_hansson_names_the_verdicts_that_rest_on_garchs_optimum(experiment, indices):
    omx = experiment.once["OMX 30"]
    same = replace(experiment, runners_up={"OMX 30": omx})
    assert hansson_optima.fragile(same, indices.checked) == []
    other = object.__new__(hansson.IndexTest)
    vars(other).update(vars(omx), scores=omx.scores.assign(hit_rate=0.54))
    changed = replace(experiment, runners_up={"OMX 30": other})
    (sentence,) = hansson_optima.fragile(changed, indices.checked)
    assert "6" in sentence.rpartition(": ")[2].rstrip(".").split(", ")
    assert len(hansson_optima.optima_section(changed).blocks[1].rows) == 2


def test_chen_has_the_papers_rows():
    pytest.importorskip("torch")
    request = Request()
    prepared = chen._prepared(
        request, request.load("sp500"), chen.Network("SP500", "tomorrow", "dbn", "linear")
    )
    first = prepared.schedule.first
    ((inputs, _),) = prepared.signal.prepare(
        prepared.bars.window(prepared.schedule.window_start(first), first)
    )
    assert (len(inputs), prepared.schedule.last - first) == (3016, 753)
    assert prepared.signal.architecture().epochs == 1200


def test_stacked_seeds_forecast_as_ordinary_runs_do():
    pytest.importorskip("torch")
    settings = {"signal": "dbn", "start": "2018-12-01", "refit": "never", "fill": "same-open"}
    settings["set"] = {"epochs": 3, "next_open": True}
    stack = train_seeds(prepare(settings_from(settings)), [0, 1])
    alone = nextbar.study(**settings, seed=[0, 1], jobs=1)
    for seed, forecasts in enumerate(stack.forecasts):
        np.testing.assert_allclose(forecasts.classes, alone.forecasts(seed).classes, atol=1e-6)
    assert np.nanmax(np.abs(stack.forecasts[0].classes - stack.forecasts[1].classes)) > 1e-3


def test_chen_trades_the_fund_as_an_ordinary_run_would(belief, tmp_path):
    network = {"symbol": "SPY", "gap": "tomorrow", "signal": "dbn", "inputs": "linear", "seed": 1}
    score = only(belief.tables["scores"], **network)
    summary = rerun(f"{score.command} --rule long-short --fill same-open", tmp_path)
    traded = only(belief.tables["results"], rule="long-short", terms="tradable", **network)
    assert summary["total_return"] + 1 == pytest.approx(traded.final)
    assert summary["hit_rate"] == pytest.approx(score.direction)
    trading = belief.checked[-1]
    assert "on GSPC" in trading.paper.figure and "on SPY" in trading.strict.figure


def test_chen_daily_hits_add_up_to_the_accuracy(networks):
    assert networks.daily_hits(signal="dbn").mean() == pytest.approx(networks.mean(signal="dbn"))


@pytest.mark.parametrize("name", ["stocks", "indices", "belief"])
def test_report_shows_every_claim_with_its_criteria(name, request, open_page, tmp_path):
    result = request.getfixturevalue(name)
    folder = result.save(tmp_path / "out")
    assert {file.stem for file in folder.glob("*.csv")} == {"claims", *result.tables}
    assert pd.read_csv(folder / "claims.csv")["paper_verdict"].equals(result.claims["paper_verdict"])
    page = open_page((folder / "report.html").read_text(encoding="utf-8"), 390)
    text, cards = page.locator("main").text_content(), page.locator("table").first.locator("tbody tr").all()
    for claim, card, row in zip(result.checked, cards, result.summary["claims"], strict=True):
        assert all(part in text for part in (claim.text, claim.paper.figure, claim.paper.criterion))
        assert card.locator("td").first.bounding_box()["width"] > 340
        for side, word in (("paper", "does not reproduce"), ("strict", "fails")):
            assert (row[f"{side}_verdict"] == word) == bool(row[f"{side}_unmet"])
            assert not row[f"{side}_unmet"] or f"{word}: {row[f'{side}_unmet']}" in card.inner_text()
    page.emulate_media(media="print")
    assert page.get_by_text(result.checked[0].paper.criterion).first.evaluate(
        "cell => cell.checkVisibility()"
    )


def test_command_prints_the_main_table(stocks, monkeypatch, tmp_path, capsys):
    def replicate(paper, out, **_):
        return replace(stocks, folder=replace(stocks).save(out))

    monkeypatch.setattr("nextbar.replications.run.replicate", replicate)
    monkeypatch.chdir(tmp_path)
    assert main(["replicate", "golovachev"]) == 0
    printed = capsys.readouterr().out
    assert stocks.main_table.rows[0][1] in printed and "quick version" in printed
    assert len(list(tmp_path.glob("results/*/report.html"))) == 1
    assert main(["replicate", "golovachev", "--json"]) == 0
    assert len(json.loads(capsys.readouterr().out)["claims"]) == len(stocks.checked)


def test_strict_checks_need_the_result_and_the_correction():
    met, missed = Check("c", "f", {"it lost": True}), Check("c", "f", {"it lost": False})
    assert [skilled(*case).met for case in ((met, 0.96), (met, 0.94), (missed, 0.99))] == [True, False, False]
    noise = np.random.default_rng(0).standard_normal(2500)
    gains = noise - noise.mean() + 0.045  # about 2.2 standard errors
    assert [lead(met, gains, tried).met for tried in (1, 20)] == [True, False]
    assert not lead(missed, gains, 1).met and not lead(met, 0 * gains, 1).met
    short = "the deflated Sharpe ratio, 94.6%, is short of 95%"
    assert Claim("", met, skilled(met, 0.946)).explained() == ["reproduces", f"fails: {short}"]
    assert skilled(missed, 0.946).unmet == f"it lost; {short}" and skilled(missed, 0.99).unmet == "it lost"
    assert re.fullmatch(r"the corrected p, 0\.\d+, is above 0.05", lead(met, gains, 20).unmet)
    claims = [Claim("", met, met), Claim("", met, missed), Claim("", met), Claim("", missed, met)]
    assert verdict(claims, []).headline == (
        "Of 4 claims, 3 reproduce. The strict test leaves 1 of the 2 put to it."
    )


@pytest.mark.parametrize(
    ("paper", "settings", "message"),
    [
        ("hanson", {}, "hansson"),
        ("chen", {"seed": 3}, "setting of a replication"),
        ("chen", {"benchmark": "sp500"}, "takes no --benchmark"),
        ("chen", {"data": "simulated"}, "none is the S&P 500"),
        ("chen", {"data": "sample-index"}, "needs prices from 2000-01-03"),
        ("chen", {"data": invented(["A"], "2000", "2015").frame()}, "no 'open' column"),
        ("chen", {"data": invented(["A"], "2000", "2015").frame()[::5]}, "daily bars"),
        ("hansson", {"data": "sp500"}, "has no Bovespa"),
        ("golovachev", {"data": "simulated"}, "needs prices from 2007"),
        ("golovachev", {"data": "sp500"}, "up to 5 stocks"),
        ("golovachev", {"data": "sample", "benchmark": invented(["A"], "2009", "2015")}, "must have prices"),
    ],
)
def test_unfit_input_is_refused(paper, settings, message):
    with pytest.raises(nextbar.UserError, match=message):
        nextbar.replicate(paper, **settings)


def test_a_folder_with_other_files_is_refused_before_any_work(tmp_path):
    (tmp_path / "claims.csv").write_text("mine")
    with pytest.raises(nextbar.UserError, match="not written by nextbar"):
        nextbar.replicate("chen", "no such data", out=tmp_path)
