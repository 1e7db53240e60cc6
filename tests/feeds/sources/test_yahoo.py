"""The code of yfinance and of curl_cffi's session runs; only the transfer itself is answered here."""

import json
from types import SimpleNamespace
from urllib.parse import unquote, urlsplit

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import nextbar
from nextbar import StaleData, UserError
from nextbar.core.folders import cache_folder
from nextbar.feeds.benchmark import load_benchmark
from nextbar.feeds.load import load_data
from nextbar.feeds.sources import yahoo

DAYS = pd.bdate_range("2024-01-08", periods=5)
ZONES = {"7203.T": "Asia/Tokyo"}


def moment(text, zone="America/New_York"):
    return int(pd.Timestamp(text, tz=zone).timestamp())


def chart(ticker, closes):
    zone = ZONES.get(ticker, "America/New_York")
    session = {
        "start": moment("2024-01-12 09:30", zone),
        "end": moment("2024-01-12 16:00", zone),
        "gmtoffset": 0,
        "timezone": "local",
    }
    meta = {
        "currency": "USD",
        "instrumentType": "EQUITY",
        "exchangeTimezoneName": zone,
        "validRanges": ["1d", "max"],
        "currentTradingPeriod": {part: dict(session) for part in ("pre", "regular", "post")},
    }
    quote = dict.fromkeys(("open", "high", "low", "close"), closes) | {"volume": [100] * len(closes)}
    indicators = {"quote": [quote], "adjclose": [{"adjclose": [close / 2 for close in closes]}]}
    stamps = [moment(f"{day:%Y-%m-%d} 09:30", zone) for day in pd.bdate_range(DAYS[0], periods=len(closes))]
    return {"meta": meta, "timestamp": stamps, "indicators": indicators}


@pytest.fixture
def server(monkeypatch, tmp_path):
    """Set `faults[ticker]` to what goes wrong, `price` to the first close, or `closes[ticker]` to all."""
    import yfinance
    from curl_cffi import Curl, CurlECode, CurlError, CurlInfo, CurlOpt

    state = SimpleNamespace(faults={}, closes={}, price=100.0, days=5, asked=[], pauses=[])
    state.now = moment("2024-01-15 12:00")
    options, told, getinfo = {}, {}, Curl.getinfo

    def perform(curl, *_):
        url = options[CurlOpt.URL].decode()
        told.clear()
        status, text = answer(urlsplit(url).path)
        told.update({CurlInfo.RESPONSE_CODE: status, CurlInfo.EFFECTIVE_URL: url.encode()})
        options[CurlOpt.WRITEDATA].write(text.encode())

    def answer(path):
        status, text = 200, "crumb"
        if path.endswith("/quote"):  # yfinance asks here about a ticker that has no chart
            text = json.dumps({"quoteResponse": {"result": [], "error": None}})
        if "/chart/" in path:
            ticker = unquote(path.rsplit("/", 1)[1])
            state.asked.append(ticker)
            closes = state.closes.get(ticker) or [state.price + day for day in range(state.days)]
            fault, result = state.faults.get(ticker), chart(ticker, closes)
            if isinstance(fault, int):
                raise CurlError("no route", CurlECode(fault))
            if fault == "empty":
                result = {"meta": result["meta"], "indicators": {"quote": [{}]}}
            if fault == "nulls":
                result["indicators"]["adjclose"] = [{"adjclose": [None] * 5}]
            text = json.dumps({"chart": {"result": [result], "error": None}})
            if fault == "unknown":
                status, text = (
                    404,
                    json.dumps({"chart": {"result": None, "error": {"description": "No data"}}}),
                )
            if fault == "page":
                text = "<html>Will be right back</html>"
            if fault == "limited" or (fault == "limited once" and not state.pauses):
                status, text = 429, "Too Many Requests"
        return status, text

    monkeypatch.setattr(Curl, "setopt", lambda curl, option, value: options.update({option: value}))
    monkeypatch.setattr(Curl, "perform", perform)
    monkeypatch.setattr(Curl, "getinfo", lambda curl, info: told.get(info) or getinfo(curl, info))
    monkeypatch.setattr(yahoo, "_refreshed", set())
    monkeypatch.setattr(yahoo, "time", SimpleNamespace(time=lambda: state.now, sleep=state.pauses.append))
    yfinance.set_tz_cache_location(str(tmp_path))
    return state


def test_a_download_is_adjusted_kept_and_refreshed(server):
    data = load_data("yahoo:aapl, 7203.T")
    assert data.bars.symbols == ("7203.T", "AAPL") and list(data.bars.dates) == list(DAYS)
    assert_allclose(
        [data.bars.open[0], data.bars.close[0], data.bars.raw_close[0]], [[50, 50]] * 2 + [[100, 100]]
    )
    assert "on 2024-01-1" in data.notes[0]
    server.asked.clear()
    server.price = 200.0
    assert load_data("yahoo:AAPL").bars.close[0, 0] == 50 and not server.asked
    assert load_data("yahoo:AAPL", refresh=True).bars.close[0, 0] == 100


@pytest.mark.parametrize(("now", "bars"), [("11:00", 4), ("16:05", 4), ("17:00", 5)])
def test_an_unfinished_bar_is_left_out(server, now, bars):
    server.now = moment(f"2024-01-12 {now}")
    assert len(load_data("yahoo:AAPL").bars) == bars


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        *((fault, "no prices for BAD .* Check the spelling") for fault in ("unknown", "empty", "nulls")),
        ("limited", "limiting requests and refused BAD"),
        ("page", "may be down"),
        *((code, "Could not reach Yahoo for BAD") for code in (5, 6, 7, 18, 28, 35, 56, 60)),  # curl's own
    ],
)
def test_a_failure_is_neither_dropped_nor_kept(server, fault, cause):
    server.faults["BAD"] = fault
    with pytest.raises(UserError, match=cause):
        load_data("yahoo:AAPL,BAD")
    assert [file.name for file in cache_folder("yahoo").iterdir()] == ["daily-AAPL.parquet"]
    server.faults.clear()
    server.asked.clear()
    assert load_data("yahoo:AAPL,BAD").bars.symbols == ("AAPL", "BAD")
    assert set(server.asked) == {"BAD"}


def test_a_rate_limit_is_waited_out(server):
    server.faults["AAPL"] = "limited once"
    assert len(load_data("yahoo:AAPL").bars) == 5 and len(server.pauses) == 1


def test_a_failed_refresh_keeps_the_earlier_download(server):
    before = load_data("yahoo:AAPL").bars.digest()
    server.faults["AAPL"] = "empty"
    with pytest.raises(UserError):
        load_data("yahoo:AAPL", refresh=True)
    assert load_data("yahoo:AAPL").bars.digest() == before


def test_older_downloads_are_fetched_again_beside_a_newer_one(server):
    server.closes["GONE"] = [10, 11]
    load_data("yahoo:A,B,GONE")
    server.now, server.days = moment("2024-07-15 12:00"), 100
    server.faults["B"] = 7
    with pytest.raises(UserError, match="Could not reach Yahoo for B"):
        load_data("yahoo:A,B,GONE,NEW")
    server.faults.clear()
    server.now += 60
    assert load_data("yahoo:A,B,GONE,NEW").bars.listed[-1].tolist() == [True, True, False, True]
    server.asked.clear()
    load_data("yahoo:A,B,GONE,NEW")
    assert not server.asked


def test_a_refresh_of_some_tickers_does_not_leave_the_others_behind(server):
    load_data("yahoo:A,B")
    server.now, server.days = moment("2024-01-16 12:00"), 6
    load_data("yahoo:A", refresh=True)
    assert load_data("yahoo:A,B").bars.raw_close[-1].tolist() == [105, 105]


@pytest.mark.parametrize("fault", ["limited", 7, "unknown"])
@pytest.mark.parametrize(("hours", "again"), [(1, {"C"}), (30, {"A", "B", "C"})])
def test_a_refresh_goes_on_where_it_stopped(server, fault, hours, again):
    load_data("yahoo:A,B,C")
    server.price, server.faults["C"] = 200.0, fault
    with pytest.raises(UserError):
        load_data("yahoo:A,B,C", refresh=True)
    server.now += 3600 * hours
    server.faults.clear()
    for expected in (again, {"A", "B", "C"}):  # once it is finished, the next one starts anew
        server.asked.clear()
        assert load_data("yahoo:A,B,C", refresh=True).bars.raw_close[0].tolist() == [200] * 3
        assert set(server.asked) == expected


def test_a_refresh_that_stopped_at_the_benchmark_keeps_the_prices(server):
    server.faults["^GSPC"] = "limited"
    with pytest.raises(UserError):
        load_benchmark("yahoo:^GSPC", load_data("yahoo:A", refresh=True).bars, refresh=True)
    server.asked.clear()
    load_data("yahoo:A", refresh=True)
    assert not server.asked


def test_the_papers_sets(server):
    data = load_data("golovachev30", symbols=("KO", "PG"))
    assert set(server.asked) == {"KO", "PG"}
    assert load_benchmark(data.benchmark, data.bars)[0] == "S&P 500"
    assert [load_data(name).bars.symbols for name in ("omx30", "bovespa")] == [("^OMX",), ("^BVSP",)]


@pytest.mark.parametrize("source", ["yahoo:", "yahoo:../x", "yahoo:A?b=c"])
def test_what_is_not_a_ticker_is_not_sent(server, source):
    with pytest.raises(UserError, match="not a ticker"):
        load_data(source)
    assert not server.asked


def test_a_journal_fetches_each_evening_and_outlives_a_delisted_ticker(server, tmp_path):
    def evening(days):
        server.days, server.now = days, moment("2024-01-15 12:00") + 7 * 86_400 * days
        return nextbar.today("mean", "yahoo:AAPL,MSFT,GONE", train=2, journal=tmp_path / "journal")

    assert evening(4).date == DAYS[3] and evening(4).stale
    server.faults["AAPL"] = 7  # no connection
    with pytest.raises(StaleData, match="Could not reach Yahoo"):
        evening(5)
    server.faults = {"GONE": "unknown"}
    decision = evening(5)
    assert decision.date == DAYS[4] and "no new price for 1 symbol (GONE)" in decision.notes[-1]
    summary = nextbar.review(tmp_path / "journal").summary
    assert (summary["checked"], summary["mismatches"]) == (2, [])
