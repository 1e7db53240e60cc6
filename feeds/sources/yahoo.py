"""Daily prices from Yahoo, kept on disk. Only a complete and plausible reply is kept."""

import re
import time
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd
lazy import yfinance
lazy from yfinance.data import YfData
lazy from yfinance.exceptions import YFRateLimitError

from ...core.console import note, progress
from ...core.errors import UserError
from ...core.folders import cache_folder, replacing
from ...core.formats import counted, listing

PAUSES = (2, 10, 30)  # seconds to wait after each rate limit
SETTLED_AFTER = pd.Timedelta(minutes=30)  # the closing auction and Yahoo's delay
COLUMNS = ["Open", "High", "Low", "Close", "Adj Close", "Volume"]


def split_tickers(text: str) -> list[str]:
    tickers = list(dict.fromkeys(text.upper().replace(",", " ").split()))
    wrong = [ticker for ticker in tickers if not re.fullmatch(r"[A-Z0-9^][A-Z0-9.^=&_-]{0,31}", ticker)]
    if wrong or not tickers:
        raise UserError(f"'{(wrong or [''])[0]}' is not a ticker. Write them as in yahoo:AAPL,BRK-B,^GSPC.")
    return tickers


def fetch(tickers: list[str], refresh: bool) -> dict[str, Path]:
    """Each ticker's file, downloaded first if there is none or `refresh` is set."""
    folder = cache_folder("yahoo")
    files = {ticker: folder / f"daily-{quote(ticker, safe='')}.parquet" for ticker in tickers}
    missing = {ticker: file for ticker, file in files.items() if refresh or not file.exists()}
    if missing:
        note(f"Downloading {counted(len(missing), 'ticker')} from Yahoo into {folder}")
        _download(missing)
    return files


def _download(files: dict[str, Path]) -> None:
    YfData.cache_get.cache_clear()  # it remembers failed replies too
    failures = {}
    hiding, yfinance.config.debug.hide_exceptions = yfinance.config.debug.hide_exceptions, False
    try:
        with progress("Downloading", len(files)) as advance:
            for ticker, file in files.items():
                try:
                    history = _history(yfinance.Ticker(ticker))
                except YFRateLimitError:
                    raise UserError(
                        f"Yahoo is limiting requests and refused {ticker}. Try again in a few minutes: "
                        "the tickers before it are kept."
                    ) from None
                except Exception as error:  # yfinance lets through whatever a strange reply causes
                    if isinstance(error, OSError) and not getattr(error, "response", None):
                        raise UserError(
                            f"Could not reach Yahoo for {ticker}: {error}. Check the connection, or use "
                            "your own files or the offline set 'sample'."
                        ) from None
                    failures[ticker] = f"{ticker} ({error})"
                else:
                    _save(history, file)
                advance(1)
    finally:
        yfinance.config.debug.hide_exceptions = hiding
    if failures:
        raise UserError(
            f"Yahoo gave no prices for {listing(failures.values(), 5, width=160)}. Check the spelling "
            "(BRK-B, VOLV-B.ST, ^GSPC), try again, or leave out what failed; the other tickers are kept."
        )


def _history(ticker: Any) -> pd.DataFrame:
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
        history = _finished(history, ticker.history_metadata)[COLUMNS]
    if history.empty or not (history["Adj Close"] > 0).any():
        raise ValueError("the reply holds no finished bar")
    return history.tz_localize(None).rename_axis("Date")


def _finished(history: pd.DataFrame, metadata: Any) -> pd.DataFrame:
    """Without the bar of the exchange's current day, unless that day's session is over."""
    now = pd.Timestamp(time.time(), unit="s", tz="UTC").tz_convert(history.index.tz)
    end = metadata.get("currentTradingPeriod", {}).get("regular", {}).get("end")
    over = isinstance(end, pd.Timestamp) and end.date() == now.date() and now > end + SETTLED_AFTER
    days = history.index.date
    return history[days <= now.date() if over else days < now.date()]


def _save(history: pd.DataFrame, file: Path) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with replacing(file) as draft:
            history.to_parquet(draft)
    except OSError as error:
        raise UserError(f"Cannot write {file}: {error}. Set NEXTBAR_CACHE to another folder.") from None
