"""Daily prices from Yahoo, kept on disk. Only a complete and plausible reply is kept."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from json import JSONDecodeError
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd
lazy import yfinance
lazy from yfinance.data import YfData
lazy from yfinance.exceptions import YFDataException, YFRateLimitError

from ...core.console import note, progress
from ...core.errors import UserError
from ...core.folders import cache_folder, replacing
from ...core.formats import counted, listing
from ..last_bar import StaleData

PAUSES = (2, 10, 30)  # seconds to wait after each rate limit
SETTLED_AFTER = pd.Timedelta(minutes=30)  # the closing auction and Yahoo's delay
COLUMNS = ["Open", "High", "Low", "Close", "Adj Close", "Volume"]
RESUME_SECONDS = 6 * 3600  # for so long, a refresh that was cut short goes on where it stopped

_refreshed: set[Path] = set()  # by this process, which may fetch the prices and then fail on the benchmark
_delisting = ContextVar("delisting", default=False)


@contextmanager
def allowing_delistings() -> Iterator[None]:
    """A ticker that Yahoo no longer has keeps its earlier download, so that it cannot stop a journal."""
    with _delisting.set(True):
        yield


def split_tickers(text: str) -> list[str]:
    tickers = list(dict.fromkeys(text.upper().replace(",", " ").split()))
    wrong = [ticker for ticker in tickers if not re.fullmatch(r"[A-Z0-9^][A-Z0-9.^=&_-]{0,31}", ticker)]
    if wrong or not tickers:
        raise UserError(f"'{(wrong or [''])[0]}' is not a ticker. Write them as in yahoo:AAPL,BRK-B,^GSPC.")
    return tickers


def fetch(tickers: list[str], refresh: bool) -> dict[str, Path]:
    """Each ticker's file, downloaded first if there is none, it is behind the others, or `refresh` is set.

    A file's time is the moment up to which it has all finished bars.
    """
    folder, now = cache_folder("yahoo"), time.time()
    files = {ticker: folder / f"daily-{quote(ticker, safe='')}.parquet" for ticker in tickers}
    done = {file for file in files.values() if file.exists() and (not refresh or _is_done(file, now))}
    if refresh and done:
        note(f"Going on with the last --refresh, which fetched {counted(len(done), 'ticker')} already.")
    try:
        gone = _download({ticker: file for ticker, file in files.items() if file not in done}, now, refresh)
        if behind := _behind({ticker: file for ticker, file in files.items() if ticker not in gone}):
            note(f"Fetching {listing(behind, 5)} again, since newer downloads have later bars.")
            _download(behind, now, refresh)
    except BaseException:
        for file in _refreshed if refresh else ():
            with suppress(OSError):
                _mark(file).touch()
        raise
    for file in files.values() if refresh else ():
        _mark(file).unlink(missing_ok=True)
        _refreshed.add(file)
    return files


def _mark(file: Path) -> Path:
    """Present while the refresh that fetched this file is unfinished."""
    return file.with_suffix(".resume")


def _is_done(file: Path, now: float) -> bool:
    return _mark(file).exists() and now - file.stat().st_mtime < RESUME_SECONDS


def _behind(files: dict[str, Path]) -> dict[str, Path]:
    """Those that end before one that was fetched later. Beside it, they would look delisted."""
    fetched = pd.Series({ticker: file.stat().st_mtime for ticker, file in files.items()})
    if fetched.nunique() <= 1:
        return {}
    ends = pd.Series({ticker: _last_day(file) for ticker, file in files.items()})
    return {t: file for t, file in files.items() if (ends[fetched > fetched[t]] > ends[t]).any()}


def _last_day(file: Path) -> pd.Timestamp:
    try:
        return pd.read_parquet(file, columns=[]).index.max()
    except OSError, ValueError:
        raise UserError(f"Cannot read {file}. Pass --refresh to download it again.") from None


def _download(files: dict[str, Path], now: float, refresh: bool) -> list[str]:
    """Returns the tickers that are taken for delisted."""
    if not files:
        return []
    note(f"Downloading {counted(len(files), 'ticker')} from Yahoo into {cache_folder('yahoo')}")
    YfData.cache_get.cache_clear()  # it remembers failed replies too
    failures = {}
    hiding, yfinance.config.debug.hide_exceptions = yfinance.config.debug.hide_exceptions, False
    try:
        with progress("Downloading", len(files)) as advance:
            for ticker, file in files.items():
                try:
                    history = _history(yfinance.Ticker(ticker), now)
                except Exception as error:  # yfinance lets through whatever a strange reply causes
                    _stop_unless_about(ticker, error)
                    failures[ticker] = f"{ticker} ({error})"
                else:
                    _save(history, file, now)
                    _refreshed.update([file] if refresh else [])
                advance(1)
    finally:
        yfinance.config.debug.hide_exceptions = hiding
    if failures and not (_delisting.get() and all(files[ticker].exists() for ticker in failures)):
        raise UserError(
            f"Yahoo gave no prices for {listing(failures.values(), 5, width=160)}. Check the spelling "
            "(BRK-B, VOLV-B.ST, ^GSPC), try again, or leave out what failed; the other tickers are kept."
        )
    if failures:
        note(f"Yahoo gave no prices for {listing(failures, 5)}, so the earlier download stands.")
    return list(failures)


def _stop_unless_about(ticker: str, error: Exception) -> None:
    """A fault of the line or the service would hit every other ticker too."""
    again = "the same command goes on where this one stopped"
    if isinstance(error, YFRateLimitError):
        raise StaleData(
            f"Yahoo is limiting requests and refused {ticker}. In a few minutes, {again}."
        ) from None
    if isinstance(error, JSONDecodeError | YFDataException):
        raise StaleData(
            f"Yahoo gave no prices for {ticker}, but a page of another kind. It may be down, or a proxy may "
            f"be in the way. Later, {again}."
        ) from None
    if isinstance(error, OSError) and getattr(getattr(error, "response", None), "status_code", 0) != 404:
        raise StaleData(
            f"Could not reach Yahoo for {ticker}: {str(error).rstrip('.')}. Check the connection, or use "
            "your own files or the offline set 'sample'."
        ) from None


def _history(ticker: Any, now: float) -> pd.DataFrame:
    for pause in (*PAUSES, None):
        try:
            history = ticker.history(period="max", interval="1d", auto_adjust=False, actions=False)
            break
        except YFRateLimitError:
            if pause is None:
                raise
            note(f"Yahoo is limiting requests; waiting {pause} s")
            time.sleep(pause)
    if not history.empty:
        history = _finished(history, ticker.history_metadata, now)[COLUMNS]
    if history.empty or not (history["Adj Close"] > 0).any():
        raise ValueError("the reply holds no finished bar")
    return history.tz_localize(None).rename_axis("Date")


def _finished(history: pd.DataFrame, metadata: Any, moment: float) -> pd.DataFrame:
    """Without the bar of the exchange's current day, unless that day's session is over."""
    now = pd.Timestamp(moment, unit="s", tz="UTC").tz_convert(history.index.tz)
    end = metadata.get("currentTradingPeriod", {}).get("regular", {}).get("end")
    over = isinstance(end, pd.Timestamp) and end.date() == now.date() and now > end + SETTLED_AFTER
    days = history.index.date
    return history[days <= now.date() if over else days < now.date()]


def _save(history: pd.DataFrame, file: Path, now: float) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with replacing(file) as draft:
            history.to_parquet(draft)
            os.utime(draft, (now, now))
    except OSError as error:
        raise UserError(f"Cannot write {file}: {error}. Set NEXTBAR_CACHE to another folder.") from None
