"""The terminal summary, report.html and the notebook's view of whole runs."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import nextbar
from nextbar import Forecast, Signal
from nextbar.feeds.sources.simulated import simulate
from nextbar.reports.page import Holdings
from nextbar.reports.run import holdings
from nextbar.reports.run.charts import calendar_returns
from nextbar.reports.run.page import render
from nextbar.reports.run.text import summary_text

NAMES = ["<script>x</script>", "[red]", "=1+1", "<b>7203", "a&amp;b", "\x1b[31mZ"]


class Classifier(Signal):
    train = 5

    def predict(self, past):
        last = past.returns[-1]
        classes = np.eye(3)[np.searchsorted([-0.01, 0.01], last)]
        return Forecast(last, volatility=last * 0 + 0.02, classes=classes, class_edges=(-0.01, 0.01))


class Constant(Signal):
    value: float = 1.0
    train = 1

    def predict(self, past):
        return np.full(len(past.symbols), self.value)


class Coin(Signal):
    train = 1

    def predict(self, past):
        return past.rng().standard_normal(len(past.symbols))


def page_of(result):
    return render(result.record, result.analysis)


def closes(*prices):
    return pd.DataFrame({"X": prices}, index=pd.bdate_range("2020-01-01", periods=len(prices)), dtype=float)


@pytest.fixture(scope="module")
def result():
    prices = simulate(6, 400).frame().set_axis(NAMES, axis=1)
    return nextbar.backtest(
        Classifier(), prices, rule="long-short", benchmark=NAMES[0], verify=True, fill="close"
    )


@pytest.fixture(scope="module")
def ruined():
    return nextbar.backtest(
        Constant(value=-1), closes(*np.linspace(10, 11, 40), 25, 40), rule="long-short", fill="close"
    )


@pytest.mark.parametrize("width", [1280, 360])
def test_the_report_draws_and_keeps_symbols_as_text(result, open_page, width):
    page = open_page(page_of(result), width)
    assert page.locator(".verdict p").all_text_contents() == result.summary["verdict"]
    assert page.locator(".chart").count() == 11
    assert page.locator(".subtitle").inner_text().split()[-3:] == ["·", "close", "fills"]
    assert page.locator("pre").text_content() == result.record.command.replace("\x1b", r"\x1b")
    labels = page.locator("[aria-label='Profit by symbol'] .ytick text").all_text_contents()
    assert sorted(labels) == sorted([*NAMES[:-1], r"\x1b[31mZ"])
    assert page.locator("b").count() == 0


def test_the_report_of_a_ruined_run_draws(ruined, open_page):
    assert "ruined" in open_page(page_of(ruined)).locator(".verdict h2").text_content()
    assert re.search(r"Ruin +equity reached zero on 2020-02-26", repr(ruined))


@pytest.mark.parametrize("value", [1.0, -1.0, 0.0])
@pytest.mark.parametrize("prices", [(10, 11), (10, 11, 12), (10, 11, 12, 9), (10,) * 90])
def test_runs_with_little_to_show_print_no_nan(prices, value):
    result = nextbar.backtest(Constant(value=value), closes(*prices))
    for text in (repr(result), result._repr_html_(), page_of(result).split("<script>")[0]):
        assert not re.search(r"\b(nan|inf)\b", text, re.IGNORECASE)
        assert "because" in text


@pytest.mark.parametrize("width", [80, 100])
def test_the_terminal_summary_leads_with_the_verdict_and_states_the_terms(result, width):
    flagged = pd.DataFrame({"date": result.record.market.dates[[9]], "symbol": NAMES[-1:], "ratio": 0.5})
    record = replace(result.record, dataset=replace(result.record.dataset, flagged=flagged), notes=["[red]"])
    text = summary_text(record, result.analysis, width=width)
    assert text.startswith(result.summary["headline"])
    assert max(map(len, text.splitlines())) <= width and "\x1b" not in text
    for expected in (
        "6 symbols",
        "optimistic",
        "commission 1 bp",
        "0 skipped",
        "Verified",
        "- [red]",
        NAMES[0],
    ):
        assert expected in text
    assert r"- \x1b[31mZ on 2010-01-22 is 0.5 times" in text
    sharpes = [f"{figures['sharpe']:.2f}" for figures in record.metrics.values()]
    assert re.search(r"Sharpe +" + " +".join(sharpes), text)
    coloured = summary_text(record, result.analysis, width=width, colour=True)
    assert coloured != text == re.sub(r"\x1b\[[\d;]+m", "", coloured)


def test_monthly_returns_agree_with_pandas(result):
    table = calendar_returns(result.record)[1]
    months = (1 + result.returns).resample("ME").prod() - 1
    assert [cell for row in table.rows for cell in row[1:13] if cell] == [f"{value:z.1%}" for value in months]
    ((row, column),) = table.marked
    assert (int(table.rows[row][0]), column) == (months.idxmin().year, months.idxmin().month)
    assert f"{months.idxmin():%B %Y}" in table.note
    years = (1 + result.returns).resample("YE").prod() - 1
    assert [(row[0], row[13]) for row in table.rows] == [(str(d.year), f"{v:.1%}") for d, v in years.items()]


def test_a_notebook_gets_light_html_and_a_figure(result):
    html = result._repr_html_()
    assert len(html) < 20_000 and "<script" not in html and result.summary["headline"] in html
    assert result.summary["drawdowns"][0]["trough"] in html
    strategy = next(trace for trace in result.plot().data if trace.name == "Strategy")
    assert strategy.y == pytest.approx(result.equity.to_numpy() / result.equity.iloc[0], rel=1e-5)


def test_the_report_of_500_stocks_over_ten_years_is_small_with_every_date():
    html = page_of(nextbar.backtest(Coin(), simulate(500, 2521).frame(), rule="long-short"))
    assert len(html.encode()) < 7_000_000 and "has room for" not in html


def test_holdings_that_would_not_fit_are_thinned_and_say_so(result, monkeypatch):
    monkeypatch.setattr(holdings, "HOLDINGS_BYTES", 1000)
    (block,) = [each for each in holdings.holdings_blocks(result.record) if isinstance(each, Holdings)]
    step = int(re.search(r"room for one bar in (\d+); positions.csv", block.note)[1])
    assert len(block.weights) <= 1000 and list(block.dates[::-1]) == list(result.equity.index[::-step])


def test_a_run_of_many_minutes_draws_and_dates_its_trough_to_the_minute(open_page):
    prices = simulate(2, 21_000).frame()
    prices.index = pd.date_range("2020-01-01", periods=len(prices), freq="min", tz="America/New_York")
    result = nextbar.backtest(Constant(), prices, rebalance=500)
    html, worst = page_of(result), result.summary["drawdowns"][0]
    assert f"at its deepest: {worst['depth']:.1%} on {worst['trough']}" in html
    assert "room for one bar in 2" in open_page(html).locator(".holdings .note").text_content()
