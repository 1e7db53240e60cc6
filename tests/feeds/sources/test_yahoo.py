"""yfinance's own code runs; only its HTTP session is answered here."""

import json
import time
from types import SimpleNamespace
from urllib.parse import unquote

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from nextbar import UserError
from nextbar.core.folders import cache_folder
from nextbar.feeds.benchmark import load_benchmark
from nextbar.feeds.load import load_data
from nextbar.feeds.sources import yahoo

DAYS = pd.bdate_range("2024-01-08", periods=5)
ZONES = {"7203.T": "Asia/Tokyo"}


def moment(text, zone="America/New_York"):
    return int(pd.Timestamp(text, tz=zone).timestamp())


def chart(ticker, price):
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
    closes = [price + day for day in range(5)]
    quote = dict.fromkeys(("open", "high", "low", "close"), closes) | {"volume": [100] * 5}
    indicators = {"quote": [quote], "adjclose": [{"adjclose": [close / 2 for close in closes]}]}
    stamps = [moment(f"{day:%Y-%m-%d} 09:30", zone) for day in DAYS]
    return {"meta": meta, "timestamp": stamps, "indicators": indicators}


@pytest.fixture
def server(monkeypatch, tmp_path):
    """Set `faults[ticker]` to what goes wrong, and `price` to the first close."""
    import yfinance
    from yfinance import _http

    state = SimpleNamespace(faults={}, price=100.0, asked=[], pauses=[], now=moment("2024-01-15 12:00"))

    def answer(session, method, url, **options):
        status, text = 200, "crumb"
        if "/chart/" in url:
            ticker = unquote(url.rsplit("/", 1)[1])
            state.asked.append(ticker)
            fault, result = state.faults.get(ticker), chart(ticker, state.price)
            if fault == "offline":
                raise _http.requests.exceptions.ConnectionError("no route")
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
        reply = {"status_code": status, "text": text, "content": text.encode(), "url": url}
        return SimpleNamespace(**reply, json=lambda: json.loads(text), raise_for_status=lambda: None)

    monkeypatch.setattr(_http.requests.Session, "request", answer)
    monkeypatch.setattr(yahoo, "time", SimpleNamespace(time=lambda: state.now, sleep=state.pauses.append))
    yfinance.set_tz_cache_location(str(tmp_path))
    return state


def test_a_download_is_adjusted_kept_and_refreshed(server):
    data = load_data("yahoo:aapl, 7203.T")
    assert data.bars.symbols == ("7203.T", "AAPL") and list(data.bars.dates) == list(DAYS)
    assert_allclose(
        [data.bars.open[0], data.bars.close[0], data.bars.raw_close[0]], [[50, 50]] * 2 + [[100, 100]]
    )
    assert f"on {time.strftime('%Y-%m-%d')}" in data.notes[0]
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
        *((fault, "no prices for BAD") for fault in ("unknown", "empty", "nulls", "page")),
        ("limited", "limiting requests and refused BAD"),
        ("offline", "Could not reach Yahoo for BAD"),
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
