"""Every column is used, named in a note, or stops the run with its name."""

from itertools import zip_longest

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nextbar import UserError
from nextbar.feeds.load import load_data

DAYS = pd.bdate_range("2023-10-16", periods=9)
KO = pd.Series([51, 51.5, 52.1, 51.7, 52.4, 52.9, 53.2, 52.8], DAYS[:8])
BP = pd.Series([5.3, 5.4, 5.35, 5.45, 5.5, 5.42], DAYS[[0, 1, 3, 4, 7, 8]])
BOTH = pd.DataFrame({"BP": BP, "KO": KO})
VOLUMES = [7300, 9100, 6400, 8800, 7000, 10500, 8100, 6900]
SPELLINGS = {
    "ISO": lambda days: days.strftime("%Y-%m-%d"),
    "day first": lambda days: days.strftime("%d.%m.%Y"),
    "digits": lambda days: days.strftime("%Y%m%d"),
    "day numbers": lambda days: (days - pd.Timestamp("1899-12-30")).days.astype(str),
}


def sheet(*columns):
    return pd.DataFrame(list(zip_longest(*columns)), dtype=object)


def pairs(headers, spell=SPELLINGS["ISO"]):
    bodies = [spell(KO.index), KO, spell(BP.index), BP]
    return sheet(*([*cells, *body] for cells, body in zip(zip(*headers), bodies)))


def assert_closes(data, expected):
    assert list(data.bars.dates) == list(expected.index) and data.bars.symbols == tuple(expected)
    assert_allclose(data.bars.close, expected)


@pytest.mark.parametrize("name", ["x.csv", "x.xlsx"])
@pytest.mark.parametrize(
    "headers",
    [
        [["Date", "KO", "Date", "BP"]],
        [["Datum", "KO", "Datum.1", "BP"]],
        [["Päivä", "KO", "Lontoo", "BP"]],
        [["", "KO", "", "BP"]],
        [["KO", "", "BP", ""]],
        [["KO_Date", "KO_Close", "BP_Date", "BP_Close"]],
        [["KO", "", "BP", ""], ["Date", "PX_LAST", "Date", "PX_LAST"]],
        [["", "KO", "", "BP"], ["Date", "Close", "Date", "Close"]],
        [["Prices", "", "", ""], ["KO", "", "BP", ""], ["Date", "Close", "Date.1", "Close.1"]],
        [["Security", "KO", "Security", "BP"], ["Date", "PX_LAST", "Date", "PX_LAST"]],
    ],
    ids=str,
)
def test_series_side_by_side_keep_their_own_dates(load, headers, name):
    assert_closes(load(pairs(headers), name, header=False), BOTH)


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("second", ["Date", "Date.1", ""])
def test_series_side_by_side_in_any_spelling_of_dates(load, spelling, second):
    assert_closes(load(pairs([["Date", "KO", second, "BP"]], SPELLINGS[spelling]), header=False), BOTH)


def test_series_side_by_side_in_other_shapes(load):
    frame = pd.concat(
        [series.rename_axis("Date").reset_index() for series in (BOTH.KO.dropna(), BP.rename("BP"))], axis=1
    )
    assert_closes(load_data(frame), BOTH)
    assert_closes(load(frame.iloc[:, [1, 0, 3, 2]]), BOTH)
    long = [
        pd.DataFrame({"Ticker": s, "Date": x.index, "Close": x.values}) for s, x in (("KO", KO), ("BP", BP))
    ]
    assert_closes(load(pd.concat(long, axis=1)), BOTH)


def test_series_side_by_side_need_names(load):
    with pytest.raises(UserError, match="2 series side by side"):
        load(pairs([["Date", "Close", "Date", "Close"]]), header=False)


def test_a_second_calendar_stops_the_run_and_other_dates_are_noted(load):
    frame = pd.DataFrame({"Date": DAYS[:8], "Close": KO.values, "Fixing": DAYS[1:], "Rate": 4.5})
    with pytest.raises(UserError, match=r"'Fixing' has the date 2023-10-17.*--columns date=NAME"):
        load(frame)
    assert list(load(frame, columns={"date": "Fixing"}).bars.dates) == list(DAYS[1:])
    for other in (frame.assign(Fixing=DAYS[-1]), frame.rename(columns={"Fixing": "Close time"})):
        assert any(f"not used: {other.columns[2]}" in note for note in load(other).notes)


def test_terminals_sheets_with_labels_and_summaries(load):
    labelled = sheet(
        ["Name", "Code", "CURRENCY", *KO.index],
        ["KO", "904282(P)", "U$", *KO],
        ["PG", "912228(P)", "U$", *KO * 3],
    )
    assert_closes(load(labelled, "x.xlsx", header=False), pd.DataFrame({"KO": KO, "PG": KO * 3}))
    summary = sheet(
        ["KO | Price History", "", "High", "Low", "", "Exchange Date", *KO.index],
        ["", "", 53.2, 51, "", "Close", *KO],
        ["", "", DAYS[6], DAYS[0], "", "Volume", *VOLUMES],
    )
    assert_closes(load(summary, "KO.xlsx", header=False), KO.to_frame("KO"))
    fields = sheet(
        ["", "", "Dates", *KO.index],
        ["KO", "Last Price", "PX_LAST", *KO],
        ["PG", "Last Price", "PX_LAST", *KO * 3],
    )
    assert_closes(load(fields, "x.xlsx", header=False), pd.DataFrame({"KO": KO, "PG": KO * 3}))


@pytest.mark.parametrize(
    "header",
    ["date,PRC,VOL", "DlyCalDt,DlyPrc,DlyVol", "일자,종가,거래량", "Tarih,Kapanış,Hacim", "Дата,Цена,Объём"],  # noqa: RUF001
)
def test_one_symbols_fields_in_other_languages(load, header):
    bars = load(pd.DataFrame(dict(zip(header.split(","), (KO.index, KO.values, VOLUMES))))).bars
    assert bars.symbols == ("x",)
    assert_array_equal(np.c_[bars.close, bars.volume], np.c_[KO, VOLUMES])


@pytest.mark.parametrize(
    ("other", "values"),
    [("Khối lượng", VOLUMES), ("Thay đổi", KO.diff().values), ("RET", 0.01), ("QTY", 5), ("Faktor", 1.0)],
)
def test_fields_under_unknown_names_do_not_become_symbols(load, other, values):
    frame = pd.DataFrame({"Ngày": KO.index, "Giá": KO.values, other: values})
    with pytest.raises(UserError, match=rf"{other}.*--columns close=NAME"):
        load(frame)
    assert_closes(load(frame, columns={"close": "Giá"}), KO.to_frame("x"))
    assert_closes(load(frame, symbols=["Giá"]), KO.to_frame("Giá"))


@pytest.mark.parametrize("seed", range(10))
def test_a_wild_stock_in_whole_numbers_is_still_a_symbol(seed):
    moves = np.random.default_rng(seed).normal(0, [0.008, 0.05], (60, 2))
    closes = pd.DataFrame(np.round(9e4 * np.exp(moves.cumsum(axis=0))), pd.bdate_range("2022", periods=60))
    assert load_data(closes.set_axis(["가나전자", "다라바이오"], axis=1)).bars.close.shape == (60, 2)


@pytest.mark.parametrize("name", ["Index", "INDEX", "index", "Stock", "Asset"])
def test_prices_under_a_name_that_is_often_something_else(load, name):
    wide = pd.DataFrame({"Bond": KO, name: KO * 80.5})
    assert_closes(load(wide.reset_index(names="Date")), wide.sort_index(axis=1))


def test_row_numbers_are_no_symbol_and_a_nameless_column_is_not_lost(load):
    rows = BOTH.reset_index(names="date")
    assert_closes(load_data(rows.reset_index()), BOTH)
    assert_closes(load(rows.reset_index(names="Index").to_csv()), BOTH)
    with pytest.raises(UserError, match="column 3 has numbers but no name"):
        load(rows.rename(columns={"KO": ""}))
    assert "Index" in load(rows.rename(columns={"KO": "Close", "BP": "Index"})).bars.fields


def long(symbol="symbol", labels=("BP", "KO"), date="date", close="close"):
    rows = BOTH.set_axis(labels, axis=1).rename_axis(index=date, columns=symbol).stack().dropna()
    return rows.rename(close).reset_index()


def test_text_columns_are_named(load):
    assert "Columns not used: sector. Sectors go in --groups." in load(long().assign(sector="Energy")).notes
    assert "Columns not used: comment." in load(BOTH.reset_index(names="date").assign(comment="ok")).notes


def test_a_change_of_currency_stops_the_run(load):
    rows = long().assign(Currency=lambda rows: rows["symbol"].map({"BP": "GBP", "KO": "USD"}))
    assert_closes(load(rows), BOTH)
    rows.loc[rows.index[-1], "Currency"] = "EUR"
    with pytest.raises(UserError, match="'Currency' changes to EUR for BP"):
        load(rows)


@pytest.mark.parametrize("labels", [("000017", "600233"), ("sh600233", "sz000017"), ("BBCA", "TLKM")])
@pytest.mark.parametrize(
    "names",
    [
        ("股票代码", "日期", "收盘"),
        ("종목코드", "날짜", "종가"),
        ("Emiten", "Tanggal", "Harga"),
        ("id", "date", "close"),
    ],
)
def test_a_column_of_symbols_under_any_name(load, names, labels):
    assert_closes(load(long(names[0], labels, *names[1:])), BOTH.set_axis(labels, axis=1))


def test_a_column_that_tells_repeated_dates_apart_is_named(load):
    with pytest.raises(UserError, match=r"'Firma' tells those rows apart.*--columns symbol=Firma"):
        load(long("Firma", ("Öl AG", "Brause AG")))
    rows = long("Venue", ("XLON", "XNYS")).assign(Ticker="AB")
    with pytest.raises(UserError, match=r"AB has 2023-10-16 more than once.*--columns symbol=Ticker\+Venue"):
        load(rows)
    assert_closes(load(rows, columns={"symbol": "Ticker+Venue"}, symbols=["AB.XNYS"]), KO.to_frame("AB.XNYS"))


def test_only_shares_are_taken_from_an_exchanges_report(load):
    rows = long("SERIES", ("N5", "EQ")).assign(SYMBOL="AB")
    rows.loc[(rows["SERIES"] == "EQ") & (rows["date"] > DAYS[4]), "SERIES"] = "BE"
    data = load(rows)
    assert_closes(data, KO.to_frame("AB"))
    assert "SERIES is not that of shares (N5)" in data.notes[0]
    assert load(rows, columns={"symbol": "SYMBOL+SERIES"}).bars.symbols == ("AB.BE", "AB.EQ", "AB.N5")


def test_files_that_share_a_label_are_named_after_themselves(tmp_path):
    def write(**label):
        for symbol, closes in BOTH.items():
            closes.dropna().to_frame("close").assign(**label).to_csv(tmp_path / f"{symbol}.csv", sep=";")

    write(name=1027)
    assert_closes(load_data(tmp_path), BOTH)
    assert_closes(load_data(tmp_path, symbols=["KO"]), KO.to_frame("KO"))
    write(asset="coin")
    with pytest.raises(UserError, match="symbol=none"):
        load_data(tmp_path)
    assert_closes(load_data(tmp_path, columns={"symbol": "none"}), BOTH)


@pytest.mark.parametrize(
    "content", ["", "Date,Close", "Date;Open;Close\r\n;;\r\n\r\n", "Price,Close,Open\nTicker,ZZ,ZZ\nDate,,\n"]
)
def test_a_file_without_rows_is_left_out_of_a_folder(tmp_path, content):
    (tmp_path / "AA.csv").write_text(content)
    with pytest.raises(UserError, match=r"AA\.csv"):
        load_data(tmp_path)
    KO.rename("Close").to_csv(tmp_path / "KO.csv")
    data = load_data(tmp_path)
    assert_closes(data, KO.to_frame("KO"))
    assert "Left out for having no rows: AA." in data.notes
    with pytest.raises(UserError, match=r"AA\.csv"):
        load_data(tmp_path, symbols=["AA", "KO"])
    assert_closes(load_data({"AA": pd.DataFrame(), "KO": KO}), KO.to_frame("KO"))


def test_prices_that_could_pass_for_day_numbers_are_prices():
    wide = pd.DataFrame({"Consolidated": KO * 870, "Maritime": KO * 880}).round()
    assert_closes(load_data(wide), wide)
