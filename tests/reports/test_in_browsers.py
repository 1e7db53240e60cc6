"""Pages, used as a researcher uses them."""

import re
import time

import numpy as np
import pandas as pd
import pytest

import nextbar
from nextbar.feeds.sources.simulated import simulate
from nextbar.reports import charts
from nextbar.reports.page import Banner, Chart, Holdings, Section, Table, render_page
from nextbar.reports.payload import packed_weights

EQUITY, FALLS = "[aria-label='Equity after costs']", "[aria-label='Drawdown']"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    return nextbar.backtest(
        "momentum", simulate(30, 3600), rule="long-short", set={"days": 5}, jobs=1, out=out
    )


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    out = tmp_path_factory.mktemp("study")
    return nextbar.study("momentum", simulate(30, 500), rule=["A", "B"], k=range(1, 21), jobs=1, out=out)


def report(result):
    return result.folder / "report.html"


def page_with(*blocks):
    return render_page("Title", Banner("Headline", []), [Section("Section", blocks)])


def each(page, selector, expression="found.textContent"):
    return page.evaluate(f"selector => all(selector).map(found => {expression})", selector)


def rows(page, within="main"):
    return each(page, f"{within} tbody tr:not([hidden])", "[...found.cells].map(cell => cell.textContent)")


def box(page, selector):
    script = "s => (all(s)[0].scrollIntoView({block: 'center'}), all(s)[0].getBoundingClientRect().toJSON())"
    return page.evaluate(script, selector)


def middle(page, selector):
    found = box(page, selector)
    return round(found["x"] + found["width"] / 2), round(found["y"] + found["height"] / 2)


def click(page, selector):
    page.mouse.click(*middle(page, selector))


def axis(page, chart, name):
    return each(page, chart, f"found.layout.{name}axis.range")[0]


def spot(page, chart, date):
    """Where a date is in the window, to the whole pixel that a mouse gives."""
    area, (first, last) = box(page, f"{chart} .nsewdrag"), map(pd.Timestamp, axis(page, chart, "x"))
    share = (pd.Timestamp(date) - first) / (last - first)
    return round(area["x"] + area["width"] * share), round(area["y"] + 0.51 * area["height"])


def hover(page, chart, x, y):
    page.mouse.move(x, y)
    page.wait_for_function("labels => all(labels).length", arg=f"{chart} .hoverlayer text")
    return " | ".join(each(page, f"{chart} .hoverlayer text"))


def test_a_run_says_what_was_held_on_a_date(run, visit):
    page = visit(report(run))
    each(page, ".picker input", "found.focus()")
    page.keyboard.type("03152020")  # a Sunday
    assert each(page, ".picker output")[0].startswith("2020-03-13: ")
    click(page, "[aria-label='Bar after']")
    expected = run.positions[run.positions["date"] == "2020-03-16"].set_index("symbol")["weight"]
    shown = {symbol: float(weight[:-1]) / 100 for symbol, weight in rows(page, ".holdings")}
    assert len(shown) == 30 and shown == pytest.approx(expected.to_dict(), abs=5.1e-5)

    weights = "[aria-label='Weight of each symbol']"
    said = hover(page, weights, *spot(page, weights, "2020-03-16"))
    first, last = re.findall(r"\d{4}-\d\d-\d\d", said)
    assert first <= "2020-03-16" <= last
    page.mouse.click(*spot(page, weights, "2020-03-16"))
    page.wait_for_function("() => all('.picker input')[0].value !== '2020-03-16'")
    assert first <= each(page, ".picker input", "found.value")[0] <= last


def test_hovering_gives_the_true_trough_and_zooming_moves_the_drawdown(run, visit):
    page, worst = visit(report(run)), run.summary["drawdowns"][0]
    assert worst["depth"] == pytest.approx(run.summary["max_drawdown"])
    assert rows(page)[0][1:3] == [worst["peak"], worst["trough"]]
    x, y = spot(page, FALLS, worst["trough"])
    said = hover(page, FALLS, x + 3, y)  # a pixel holds several bars
    assert f"{worst['depth']:.1%} on {worst['trough']}" in said
    said = hover(page, EQUITY, *spot(page, EQUITY, "2018-06-15"))
    assert re.search(r"2018-06-\d\d", said) and ", 5th percentile" in said and "95th percentile" in said

    before = [axis(page, chart, name) for chart in (EQUITY, FALLS) for name in "xy"]
    page.mouse.move(*spot(page, EQUITY, "2012-01-01"))
    page.mouse.down()
    page.mouse.move(*spot(page, EQUITY, "2012-07-01"))
    page.mouse.up()
    page.wait_for_function("chart => !all(chart)[0].layout.yaxis.autorange", arg=FALLS)
    first, last = axis(page, EQUITY, "x")
    assert axis(page, FALLS, "x") == [first, last] and first < "2012-02" and "2012-06" < last < "2012-08"
    (low, high), growth = axis(page, EQUITY, "y"), np.log10(run.equity / run.equity.iloc[0])[first:last]
    assert low < growth.min() and growth.max() < high and high - low < np.ptp(before[1]) / 2
    assert axis(page, FALLS, "y")[0] > before[3][0]
    time.sleep(0.4)  # or the drag would count as the first click
    page.mouse.click(*spot(page, FALLS, "2012-04-01"), click_count=2)
    page.wait_for_function("chart => all(chart)[0].layout.yaxis.autorange", arg=EQUITY)
    assert [axis(page, chart, name) for chart in (EQUITY, FALLS) for name in "xy"] == before


def test_a_study_lists_sorts_finds_and_names_every_variant(study, visit):
    page, board = visit(report(study)), "#section-1"
    assert [int(row[0]) for row in rows(page, board)] == list(study.results["sharpe"].nlargest(40).index)
    assert "the best 10 of 40" in repr(study)
    assert "short of the 95%" in each(page, ".tiles")[0]
    for descending in (True, False):
        click(page, f"{board} th:nth-child(5) button")
        depths = [float(row[4][:-1]) for row in rows(page, board)]
        assert depths == sorted(depths, reverse=descending)
    click(page, f"{board} input")
    page.keyboard.type("Rule B, k 17")
    assert [row[1] for row in rows(page, board)] == ["rule B, k 17"]
    assert each(page, f"{board} output") == ["1 of 40 rows"]
    said = hover(page, board, *middle(page, f"{board} .point"))
    assert f"Variant {study.best}: {study.summary['best']['label']}" in said
    (link,) = each(page, f"{board} a", "found.href")
    assert link == report(study.best_run).as_uri() and report(study.best_run).is_file()


def test_a_leaderboard_that_is_cut_says_so_and_names_twins(open_page, monkeypatch, tmp_path):
    monkeypatch.setattr("nextbar.studies.result.LISTED", 7)
    grid = {"rule": "A", "k": range(1, 7), "seed": [0, 1]}
    page = open_page(
        report(nextbar.study("momentum", simulate(9, 400), **grid, jobs=1, out=tmp_path / "out"))
    )
    assert each(page, "h3")[0] == "Leaderboard: the best 7 of 12"
    first, twin, *_ = rows(page, "#section-1")
    assert twin[1].endswith(f"(same as {first[0]})") and twin[2:5] == first[2:5]
    assert "The line has the other 5." in each(page, "#section-1")[0]


def test_sorting_reads_numbers_as_they_are_printed(visit):
    ordered = ["1.0e+32%", "1,200%", "9.5%", "0.001", "< 0.001", "-2.0%", "-10.0%", "n/a"]
    page = visit(page_with(Table("List", ["Name", "Value"], [["", cell] for cell in sorted(ordered)])))
    for expected in (ordered, [*ordered[-2::-1], "n/a"]):
        click(page, "th:last-child button")
        assert [row[1] for row in rows(page)] == expected


def test_holdings_within_a_day_and_of_any_size(visit):
    dates = pd.date_range("2020-01-01 09:30", periods=3, freq="h").to_numpy()
    weights = packed_weights(np.array([[0, 0, 0], [-1e-9, 12.3456, 0], [0, 0, 1]]))
    page = visit(page_with(Holdings("Held", dates, ["A", "B", "C"], weights)))
    assert rows(page) == [["C", "100.00%"]]
    each(page, ".picker input", "(found.value = '2020-01-01T11:00', found.dispatchEvent(new Event('input')))")
    assert rows(page) == [["B", "1234.56%"], ["A", "0.00%"]]
    assert each(page, ".picker output") == ["2020-01-01 10:30:00: 1 long, 1 short"]
    click(page, "[aria-label='Bar before']")
    assert rows(page) == [] and "nothing held" in each(page, ".picker output")[0]


def test_a_phone_keeps_first_columns_and_labels_in_the_dark(visit):
    years = [str(year) for year in range(1990, 2023)]
    bars = Chart("Bars", charts.figure([charts.bars("Return", years, range(33))]))
    page = visit(page_with(bars, Table("Wide", ["", *years], [["First", *years]])), 390, dark=True)
    assert each(page, ".xtick text") == years
    lefts = each(page, ".xtick text", "found.getBoundingClientRect().x")
    assert np.diff(lefts).min() > float(each(page, ".xtick text", "getComputedStyle(found).fontSize")[0][:-2])
    each(page, ".scroll", "found.scrollLeft = 900")
    first, second, *_ = each(page, "td", "found.getBoundingClientRect().x")
    assert second < 0 < first

    def lightness(selector, name):
        colour = each(page, selector, f"getComputedStyle(found).{name}")[0]
        return np.mean([int(part) for part in re.findall(r"\d+", colour)[:3]])

    assert max(lightness(selector, "backgroundColor") for selector in ("body", "td", ".main-svg")) < 40
    assert lightness("td", "color") > 200 and lightness(".xtick text", "fill") > 200


def test_printing_keeps_folded_tables_shading_and_whole_charts(run, visit):
    page = visit(report(run), dark=True)
    width = box(page, f"{EQUITY} .main-svg")["width"]
    with pytest.importorskip("pypdfium2").PdfDocument(page.pdf()) as sheets:
        texts = [sheet.get_textpage().get_text_bounded() for sheet in sheets]
        months = next(sheet for sheet, text in zip(sheets, texts) if "worst month" in text)
        blue, green, red = months.render().to_numpy().astype(int).transpose(2, 0, 1)[:3]
    assert "Bars held" in "".join(texts) and "Status" in "".join(texts)
    assert "2022" in next(text for text in texts if "The growth of 1" in text).split()
    assert np.median(blue) == 255
    assert min(((red - green) > 20).mean(), ((green - red) > 20).mean()) > 0.02
    assert each(page, "details[open]") == []
    page.wait_for_function("width => charts[0].layout.width === width", arg=width)
