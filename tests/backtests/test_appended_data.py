"""Appending rows to every file of a run changes nothing that came before them.

Prices, features, membership and groups go through their readers and the account together, so whatever is
inferred from later rows shows up in a bar, a forecast, a trade or the equity.
"""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import nextbar
from nextbar import UserError

BARS, TRAIN = 90, 10
SYMBOLS = ["ALFA", "BRAVO", "CHAR", "DELTA", "ECHO", "LATE"]
CALENDARS = ["B", "B", "D", "W-FRI", "B", "4h"]


class ReadsEverything(nextbar.Signal):
    train = TRAIN

    def predict(self, past):
        inputs = [past[name][-1] for name in past.fields] + [past.returns[-1], past.listed[-1]]
        return np.sin(np.nansum(np.log1p(np.abs(inputs)), axis=0) * 50) / 100


def history(rng, dates, symbol):
    """One symbol's raw bars. It may list late, pause, be suspended, split, pay dividends and end."""
    close = 50 * np.exp(rng.normal(0, 0.02, BARS).cumsum())
    split = np.where(np.arange(BARS) == rng.integers(2 * BARS), rng.choice([2, 3, 0.25]), 1.0)
    paid = np.where(rng.random(BARS) < 0.04, 0.02, 0)
    scale = np.cumprod(split * (1 + paid))
    rows = pd.DataFrame({"date": dates, "symbol": symbol, "close": close / scale, "adj_close": close})
    rows["open"] = rows["close"] * np.exp(rng.normal(0, 0.005, BARS))
    rows["volume"] = rng.integers(1_000, 9_000, BARS) * scale
    rows["split"], rows["dividend"] = split, paid * rows["close"]
    if symbol == SYMBOLS[0]:
        return rows
    first, last = np.sort(rng.integers(2 * TRAIN, BARS, 2))
    fate = "lists" if symbol == "LATE" else rng.choice(["lives", "pauses", "is suspended", "ends"])
    if fate == "is suspended" and (scale[first : first + 4] == scale[first]).all():
        rows.loc[first + 1 : first + 3, ["open", "close"]] = rows["close"][first]
        rows.loc[first + 1 : first + 3, ["adj_close", "volume"]] = rows["adj_close"][first], 0
    gone = {"lists": range(first), "pauses": range(first, last), "ends": range(last, BARS)}
    return rows.drop(gone.get(fate, []))


def changing_feature(rng, dates, turn):
    """Of one rhythm at first, and of another later."""
    before = dates[0] - pd.Timedelta(days=100)
    early, late = rng.choice(["MS", "ME", "W-MON", "W-FRI", "B"], 2)
    stamps = pd.date_range(before, turn, freq=early).union(pd.date_range(turn, dates[-1], freq=late))
    return pd.DataFrame({"date": stamps.normalize().unique()}).assign(rate=lambda x: rng.random(len(x)))


def layouts(raw):
    """The same market as different vendors give it. The reader has to work out which it is."""
    rows = raw[["date", "symbol", "open", "close", "volume"]]
    factor, events = raw["adj_close"] / raw["close"], raw[["split", "dividend"]]
    adjusted = rows.assign(open=raw["open"] * factor, close=raw["adj_close"], volume=raw["volume"] / factor)
    yfinance = events.rename(columns={"split": "Stock Splits"})
    return [
        rows.assign(adj_close=raw["adj_close"]),
        rows.assign(**events),
        adjusted.assign(**yfinance),
        rows.assign(adj_factor=factor),
        rows.assign(pre_close=raw.groupby("symbol")["adj_close"].shift() / factor),
    ]


def random_prices(rng, dates, seed):
    raw = pd.concat(history(rng, dates, symbol) for symbol in SYMBOLS)
    given = layouts(raw.sort_values(["date", "symbol"], ignore_index=True))
    prices = given[seed % len(given)]
    with_opens = [SYMBOLS, [], SYMBOLS[:-1], SYMBOLS[-1:]][seed % 4]
    return prices.assign(open=prices["open"].where(prices["symbol"].isin(with_opens)))


def random_run(seed):
    rng = np.random.default_rng(seed)
    dates = pd.date_range("2023-01-13", periods=BARS, freq=rng.choice(CALENDARS))
    days = dates.normalize().unique()
    changes = np.r_[days[:1], np.sort(rng.choice(days[1:], 4, replace=False))]
    turn = dates[rng.integers(BARS // 3, BARS - 1)]
    features = pd.concat(changing_feature(rng, dates, turn).assign(symbol=symbol) for symbol in SYMBOLS)
    members = [",".join(["ALFA", "LATE", *rng.permutation(SYMBOLS[1:-1])[:3]]) for _ in changes]
    tables = {
        "data": random_prices(rng, dates, seed),
        "features": [features, changing_feature(rng, dates, turn)][rng.integers(2)],
        "membership": pd.DataFrame({"date": changes, "tickers": members}),
        "groups": pd.DataFrame(
            {"date": changes, "symbol": rng.choice(SYMBOLS[:2], 5), "sector": rng.choice([10, 20, 30], 5)}
        ),
    }
    settings = {
        "fill": None if seed % 4 > 1 else [None, "close", "next-close"][rng.integers(3)],
        "rule": "AB"[rng.integers(2)],
        "k": int(rng.integers(1, 3)),
        "rebalance": [None, 3, "weekly"][rng.integers(3 if len(days) == BARS else 2)],
        "slippage_bps": 5,
        "risk_free": rng.choice([0, 0.05]),
        "max_volume_share": [None, 0.05][rng.integers(2)],
    }
    form = {"sep": rng.choice([",", ";"]), "date_format": rng.choice(["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y"])}
    form["decimal"] = "," if form["sep"] == ";" else "."
    form["date_format"] += " %H:%M" * (len(days) < BARS)
    listing = tables["data"].query("symbol == 'LATE'")["date"].min()
    cuts = [dates[dates < listing][-1], turn, dates[rng.integers(2 * TRAIN, BARS - 1)]]
    return tables, {name: value for name, value in settings.items() if value is not None}, form, cuts


def run(folder, tables, settings, form, in_one_file, until):
    """The backtest of the files as they were on that date."""
    folder.mkdir()
    files = {name: folder / f"{name}.csv" for name in tables}
    known = {name: table[table["date"] <= until] for name, table in tables.items()}
    if not in_one_file:
        files["data"] = folder / "prices"
        files["data"].mkdir()
        for symbol, rows in known.pop("data").groupby("symbol"):
            rows = rows.drop(columns="symbol").dropna(axis=1, how="all")
            rows.to_csv(files["data"] / f"{symbol}.csv", index=False, **form)
    for name, table in known.items():
        table.to_csv(files[name], index=False, **form)
    try:
        return nextbar.backtest(ReadsEverything, **files, **settings, jobs=1)
    except UserError as error:
        if "--date-format" not in str(error):  # a file of two rows may not show the order of day and month
            raise
    return nextbar.backtest(ReadsEverything, **files, **settings, date_format=form["date_format"], jobs=1)


def past(result, until):
    tables = {name: getattr(result, name) for name in ("forecasts", "trades", "positions")}
    tables["equity"] = result.equity.rename_axis("date").reset_index()
    # The decision on a run's last bar is not traded, and a fill at the close would fall on that bar.
    last_fill = until - pd.Timedelta(seconds=int(result.record.settings["fill"] == "close"))
    return {
        name: table[table["date"] <= (until if name == "forecasts" else last_fill)].astype(
            {"symbol": str} if "symbol" in table else {}
        )
        for name, table in tables.items()
    }


@pytest.mark.parametrize("seed", range(12))
def test_appended_rows_change_nothing_before_them(tmp_path, seed):
    tables, settings, form, cuts = random_run(seed)
    ends, layout = [*cuts, tables["data"]["date"].max()], seed // 4 % 2
    try:
        whole = run(tmp_path / "whole", tables, settings, form, layout, ends[-1])
    except UserError as error:  # later rows may make a run ask, but never quietly choose anew
        assert "--fill" in str(error)
        settings["fill"] = "next-close"
        whole = run(tmp_path / "again", tables, settings, form, layout, ends[-1])
    assert len(whole.trades) > 5
    for at, cut in enumerate(cuts):
        earlier = run(tmp_path / str(at), tables, settings, form, layout, cut)
        expected = past(whole, cut)
        for name, table in past(earlier, cut).items():
            assert_frame_equal(table, expected[name], rtol=1e-12, obj=f"{name} up to {cut}")
