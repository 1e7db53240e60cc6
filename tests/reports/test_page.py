import base64
import json

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest

from nextbar.core import formats
from nextbar.reports import charts, terminal
from nextbar.reports.page import (
    Banner,
    Bullets,
    Chart,
    Code,
    Holdings,
    Link,
    Section,
    Table,
    Text,
    Tile,
    render_page,
)
from nextbar.reports.payload import packed_weights, script_json

MARKUP = "</script><b>x</b><!--plotly--> &amp; {{ 7*7 }}"


def every_chart(name):
    dates = pd.date_range("2020-01-01", periods=4)
    lines = [
        *charts.band(name, dates, [1, 1, 1, 1], [1, 3, 5, 40]),
        charts.line(name, dates, [1, 2, np.nan, 4]),
    ]
    return [
        charts.figure(lines, log_y=True, y_title=name),
        charts.figure([charts.bars(name, [name, "7203"], [1, -2])], y_format=".0%"),
        charts.figure([charts.bars(name, [name, "2020-01-01"], [1, np.nan], across=True)]),
        charts.figure([charts.points(name, [1, 2], [3, 4], labels=[name, name])], x_title=name),
        charts.figure([charts.heatmap([name, 2], [name], [[-1, np.inf]])]),
    ]


def test_every_block_shows_markup_as_text(open_page):
    blocks = [Text(MARKUP), Bullets([MARKUP]), Code(MARKUP), Table(MARKUP, [MARKUP], [[MARKUP]], MARKUP)]
    blocks += [Chart(MARKUP, figure, MARKUP, half=True) for figure in every_chart(MARKUP)]
    held = Holdings(
        MARKUP, np.array(["2020-01-01"], "M8[s]"), [MARKUP], packed_weights(np.ones((1, 1))), MARKUP
    )
    cards = Table("", [f'"><b>{MARKUP}'] * 2, [[MARKUP] * 2], text_columns=(0, 1))
    blocks += [held, cards, Link(MARKUP, "best/report.html")]
    sections = [Section(MARKUP, blocks), Section("Empty", [None])]
    tiles = [Tile(MARKUP, MARKUP, MARKUP)]
    page = open_page(render_page(MARKUP, Banner(MARKUP, [MARKUP]), sections, subtitle=MARKUP, tiles=tiles))
    assert page.locator("b").count() == 0
    assert page.locator("section").count() == 1
    for selector in (
        "h1",
        ".verdict p",
        "li",
        "pre",
        "td",
        ".legendtext",
        ".ytitle",
        ".xtitle",
        ".holdings td",
    ):
        assert page.locator(selector).first.text_content() == MARKUP
    assert page.locator(".chart").nth(1).locator(".xtick text").all_text_contents() == [MARKUP, "7203"]


def test_a_page_without_charts_leaves_plotly_out():
    html = render_page("Title", Banner("Headline", []), [Section("Notes", [Text("bell \a \udc80")])])
    assert len(html.encode()) < 30_000
    assert r"bell \x07 \udc80" in html


def test_plotly_accepts_the_figures():
    for figure in every_chart("name"):
        assert go.Figure(figure).data


def test_arrays_keep_their_range_and_share_their_dates():
    dates = pd.date_range("2020-01-01", periods=2).to_numpy()
    content, calendars = map(json.loads, script_json([np.array([1.0, 1e60]), dates, dates.astype("M8[s]")]))
    assert np.frombuffer(base64.b64decode(content[0]["f8"])).tolist() == [1, 1e60]
    assert content[1:] == [{"calendar": 0}] * 2 and calendars == [["2020-01-01", "2020-01-02"]]


def test_each_cell_of_a_map_through_time_covers_its_own_dates():
    dates, starts = pd.bdate_range("2020-01-01", periods=200), np.arange(1, 200, 71)
    cells = charts.stretches_map(dates, starts, ["X"], [[1, 2, 3]], ".0f")
    assert (np.searchsorted(cells["x"], dates.to_numpy()[1:]) - 1).tolist() == [
        row // 71 for row in range(199)
    ]
    assert cells["text"][0][1] == f"{dates[72]:%F} to {dates[142]:%F}"


def test_a_note_shows_once():
    html = render_page("Title", Banner("Headline", []), [Section("Notes", [Bullets(["Twice.", "Twice."])])])
    assert (
        html.count("Twice.") == terminal.summary(Banner("", []), {}, [], ["Twice."] * 2).count("Twice.") == 1
    )


@pytest.mark.parametrize("length", [12_001, 14_567, 100_000])
def test_a_thinned_line_keeps_its_ends_and_extremes(length):
    values = np.random.default_rng(length).standard_normal(length).cumsum()
    values[5:900] = np.nan
    trace = charts.line("walk", pd.date_range("2020-01-01", periods=length, freq="min"), values)
    drawn = trace["y"]
    assert len(drawn) <= charts.MAX_POINTS + 2
    assert pd.Index(trace["x"]).is_monotonic_increasing and str(trace["x"][0]) == "2020-01-01T00:00:00"
    for pick in (np.nanmin, np.nanmax, lambda series: series[-1]):
        assert pick(drawn) == pytest.approx(pick(values), rel=1e-5)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (formats.percent(0.1234), "12.3%"),
        (formats.percent(-0.00001), "0.0%"),
        (formats.percent(0.5, signed=True), "+50.0%"),
        (formats.percent(123.456), "12,346%"),
        (formats.percent(1e30), "1.0e+32%"),
        (formats.whole(1234567.8), "1,234,568"),
        (formats.number(np.nan), "n/a"),
        (formats.p_value(None), "n/a"),
        (formats.p_value(0.0004), "< 0.001"),
        (formats.counted(1, "bar"), "1 bar"),
        (formats.counted(2516, "bar"), "2,516 bars"),
    ],
)
def test_numbers_read_well(text, expected):
    assert text == expected
