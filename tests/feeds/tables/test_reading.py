"""Every spelling of one table must give the same prices, or a message that names the row."""

import gzip
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nextbar import UserError
from nextbar.feeds.load import load_data
from nextbar.feeds.sources.simulated import simulate

FIELDS = ["Open", "High", "Low", "Close", "Volume"]
MARKET = simulate(3, 40, seed=4)
FRAMES = {
    symbol: pd.DataFrame(
        {name: (MARKET[name.lower()][:, at] * 15).round(2) for name in FIELDS},
        index=MARKET.dates.rename("Date"),
    )
    for at, symbol in enumerate(["007", "BRK.B", "NA"])
}
ONE = FRAMES["NA"]
LONG = pd.concat(FRAMES, names=["Ticker"]).reset_index()
LEVELS = pd.concat(FRAMES, axis=1, names=["Ticker", "Price"])


@pytest.fixture
def load(tmp_path):
    def load(text, name="x.csv", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_data(tmp_path / name, **options)

    return load


def assert_holds(bars, frames, fields=FIELDS):
    assert len(bars.symbols) == len(frames)
    for at, frame in enumerate(frames):
        assert list(bars.dates) == list(frame.index)
        for name in fields:
            assert_allclose(bars[name.lower()][:, at], frame[name], rtol=1e-12)


def spelled(number, group, decimal, prefix=""):
    return prefix + f"{number:,.2f}".translate({ord(","): group, ord("."): decimal})


TEXT = ONE.to_csv()
SPELLINGS = {
    "newest first": ONE[::-1].to_csv(),
    "shuffled": ONE.sample(frac=1, random_state=0).to_csv(),
    "columns reversed": ONE.reset_index().iloc[:, ::-1].to_csv(index=False),
    "row numbers": ONE.reset_index().to_csv(),
    "tabs": ONE.to_csv(sep="\t"),
    "bars": ONE.to_csv(sep="|"),
    "lined up": ONE.reset_index().to_string(index=False),
    "capitals": TEXT.upper(),
    "windows": "\ufeff" + TEXT.replace("\n", "\r\n"),
    "old mac": TEXT.replace("\n", "\r"),
    "quoted and spaced": ONE.to_csv(quoting=1).replace(",", ", "),
    "trailing separators": TEXT.replace("\n", ",\n") + ",,,,,,\n\n",
    "titles": "Price history\nTicker,XYZ\nExported,2024-05-06 10:00\n\n" + TEXT,
    "padded titles": "Price history,,,,,\nDate,2024-05-06,,,,\n,,,,,\n" + TEXT,
    "units": TEXT.replace("\n", "\n,USD,USD,USD,USD,shares\n", 1),
    "group names": ",Prices,,,,Trading\n" + TEXT,
    "notes": TEXT + '\nTotal,,,,,99\n"Downloaded on 05-06-2024, 10:00"\n',
    "header twice": ONE[:20].to_csv() + "\n" + ONE[20:].to_csv(),
    "no header": ONE.to_csv(header=False),
    "decimal commas": "sep=;\n" + ONE.to_csv(sep=";", decimal=","),
    "thousands commas": ONE.map(spelled, group=",", decimal=".", prefix="$").to_csv(),
    "thousands points": ONE.map(spelled, group=".", decimal=",").to_csv(),
    "thousands spaces": ONE.map(spelled, group="\xa0", decimal=",", prefix="€ ").to_csv(sep=";"),
    "thousands apostrophes": ONE.map(spelled, group="'", decimal=".").to_csv(sep=";"),
    "millions": ONE.assign(Volume=[f"{volume / 1e6:.8f}M" for volume in ONE["Volume"]]).to_csv(),
    "german": TEXT.replace("Date,Open,High,Low,Close,Volume", "Datum,Eröffnung,Hoch,Tief,Schluss,Volumen"),
    "numbered": TEXT.replace("Date,Open,High,Low,Close", "date,1. open,2. high,3. low,4. close (USD)"),
    "letters": TEXT.replace("Date,Open,High,Low,Close,Volume", "t,o,h,l,c,v"),
    "last beside close": ONE.assign(Last=1.0).to_csv(),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_one_symbol_in_any_spelling(load, name):
    bars = load(SPELLINGS[name]).bars
    assert_holds(bars, [ONE])
    assert bars.symbols == ("x",)


@pytest.mark.parametrize(
    ("encoding", "header"),
    [
        ("utf-16", "Date,Open,High,Low,Close,Volume"),
        ("utf-16-be", "Date,Open,High,Low,Close,Volume"),
        ("utf-16-le", "Date,Open,High,Low,Close,Volume"),
        ("cp1252", "Date,Ouverture,Plus haut,Plus bas,Clôture (€),Volume"),
        ("cp1252", "Fecha,Apertura,Máximo,Mínimo,Último,Vol."),
        ("gbk", "日期,开盘价,最高价,最低价,收盘价,成交量"),
        ("utf-8", "日付,始値,高値,安値,終値,出来高"),
    ],
)
@pytest.mark.parametrize("rows", [3, 40])
def test_encodings(load, encoding, header, rows):
    text = header + "\n" + ONE[:rows].to_csv(header=False)
    assert_holds(load(text.encode(encoding)).bars, [ONE[:rows]])


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_far_down_a_large_file(load, encoding):
    text = "date,symbol,close\n" + "2024-01-02,A,10\n" * 700_000 + "2024-01-02,Nestlé,20\n"
    assert load(text.encode(encoding)).bars.symbols == ("A", "Nestlé")


def write_folder(path):
    path.mkdir()
    (path / "README.txt").write_text("Prices.")
    FRAMES["007"].to_parquet(path / "007.parquet")
    (path / "BRK.B.CSV.gz").write_bytes(gzip.compress(FRAMES["BRK.B"].to_csv().encode()))
    FRAMES["NA"].to_excel(path / "NA.xlsx", startrow=2)


def flattened(pattern):
    return LEVELS.set_axis([pattern.format(*pair) for pair in LEVELS], axis=1)


FILES = {
    "folder": write_folder,
    "long.csv": lambda path: LONG.sample(frac=1, random_state=1).to_csv(path, index=False),
    "long.parquet": lambda path: LONG.astype({"Ticker": "category"}).to_parquet(path),
    "indexed.parquet": lambda path: LONG.set_index(["Date", "Ticker"]).to_parquet(path),
    "long.xlsx": lambda path: LONG.to_excel(path, index=False),
    "by_ticker.csv": LEVELS.to_csv,
    "by_field.csv": LEVELS.swaplevel(axis=1).sort_index(axis=1).to_csv,
    "unnamed_levels.csv": LEVELS.swaplevel(axis=1).rename_axis(columns=[None, None]).to_csv,
    "levels.parquet": LEVELS.to_parquet,
    "levels.xlsx": LEVELS.swaplevel(axis=1).sort_index(axis=1).to_excel,
    "suffixes.csv": flattened("{}.{}").to_csv,
    "prefixes.csv": flattened("{1}_{0}").to_csv,
}


@pytest.mark.parametrize("name", FILES)
def test_several_symbols_in_any_file(tmp_path, name):
    FILES[name](tmp_path / name)
    bars = load_data(tmp_path / name).bars
    assert bars.symbols == tuple(FRAMES)
    assert_holds(bars, FRAMES.values())
    assert_holds(load_data(str(tmp_path / name), symbols=("NA",)).bars, [ONE])


@pytest.mark.parametrize(
    "source",
    [
        FRAMES,
        LONG,
        LONG.astype(str),
        LONG.convert_dtypes(),
        LONG.assign(Date=LONG["Date"].dt.date),
        LONG.set_index(["Ticker", "Date"]).rename_axis([None, None]),
        LEVELS,
        LEVELS.swaplevel(axis=1).reset_index(),
        LEVELS.tz_localize("Asia/Tokyo"),
    ],
)
def test_dataframes(source):
    bars = load_data(source).bars
    assert bars.symbols == tuple(FRAMES)
    assert_holds(bars, FRAMES.values())


def test_wide_closes_and_a_series(load):
    wide = LEVELS.xs("Close", axis=1, level=1)
    for bars in (load_data(wide).bars, load(wide.to_csv()).bars, load(wide.rename_axis(None).to_csv()).bars):
        assert (bars.symbols, bars.fields) == (tuple(FRAMES), ("close",))
        assert_holds(bars, FRAMES.values(), ["Close"])
    assert load_data(wide["NA"]).bars.symbols == ("NA",)
    assert_holds(load_data(pd.Series(ONE["Close"].to_numpy(), ONE.index)).bars, [ONE], ["Close"])


@pytest.mark.parametrize(
    "tickers",
    [["LOW", "OPEN", "KO"], ["NAV", "KO", "PG"], ["DATA", "KO", "PG"], ["TIC", "KO", "PG"], list("CHLOV")],
)
def test_tickers_that_look_like_column_names(load, tickers):
    wide = simulate(len(tickers), 30).frame().set_axis(tickers, axis=1)
    assert_array_equal(load(wide.to_csv()).bars.frame()[tickers], wide)


def test_numeric_tickers_in_a_header(load):
    assert load(",7203,10001\n2024-01-02,1,2\n2024-01-03,1,2\n").bars.symbols == ("10001", "7203")


@pytest.mark.parametrize(
    "header", ["Päivä,Avaus,Ylin,Alin,Päätös,Määrä", "Päivä,Avaus,High,Alin,Päätös,Määrä"]
)
def test_unknown_names_are_not_taken_for_symbols(load, header):
    text = TEXT.replace("Date,Open,High,Low,Close,Volume", header)
    with pytest.raises(UserError, match=r"Päätös.*--columns"):
        load(text)
    bars = load(text, columns={"date": "Päivä", "close": "päätös", "open": "Avaus"}).bars
    assert_holds(bars, [ONE], ["Open", "Close"])


def test_a_file_without_header_takes_column_numbers(load):
    text = ONE[["Close", "Volume", "Open"]].to_csv(header=False)
    with pytest.raises(UserError, match="no header"):
        load(text)
    assert_holds(load(text, columns={"close": "2", "open": "4"}).bars, [ONE], ["Open", "Close"])


@pytest.mark.parametrize(
    ("rows", "separator", "expected"),
    [
        (['"111,360"', '"112,001"'], ",", [111360, 112001]),
        (["998", '"1,002"'], ",", [998, 1002]),
        (["998", "1.002"], ";", [998, 1002]),
        (["12", "12,125"], ";", [12, 12.125]),
        (["12.125", "12.250"], "\t", [12.125, 12.25]),
        (["1.234", "1.234,5"], ";", [1234, 1234.5]),
        (['"1,23,456.50"', "1.25e5"], ",", [123456.5, 125000]),
    ],
)
def test_marks_in_numbers(load, rows, separator, expected):
    text = "date|close\n2024-01-02|{}\n2024-01-03|{}\n".format(*rows).replace("|", separator)
    assert list(load(text).bars.close[:, 0]) == expected


def test_a_doubtful_mark_is_noted(load):
    notes = load("date;close\n2024-01-02;1,234\n2024-01-03;1,250\n").notes
    assert any("'1,234' was read as 1.234" in note for note in notes)


def test_missing_and_impossible_prices_are_missing_field_by_field(load):
    data = load(
        "date,open,close\n2024-01-02,10,10\n2024-01-03,0,11\n2024-01-04,11,-1\n2024-01-05,null,null\n"
        "2024-01-08,#VALUE!,12\n"
    )
    assert_array_equal(data.bars.open[:, 0], [10, np.nan, 11, np.nan])
    assert_array_equal(data.bars.close[:, 0], [10, 11, np.nan, 12])
    assert "1 in open (first x, 2024-01-03), 1 in close (first x, 2024-01-04)" in " ".join(data.notes)


def test_a_repeated_date_is_an_error_unless_the_rows_agree(load, tmp_path):
    rows = "date,symbol,close\n2024-01-02,A,10\n2024-01-03,A,10.5\n2024-01-03,B,7\n2024-01-03,A,{}\n"
    with pytest.raises(UserError, match=r"x\.csv, row 5: A has 2024-01-03 twice, with close 10\.5 and 11\."):
        load(rows.format(11))
    assert_array_equal(load(rows.format(10.5)).bars.close, [[10, np.nan], [10.5, 7]])
    (tmp_path / "y.csv").write_text("date,symbol,close\n2024-01-03,B,8\n")
    with pytest.raises(UserError, match=r"y\.csv, row 2: B has 2024-01-03 twice"):
        load_data(tmp_path)


GOOD = "Title\n\ndate,symbol,close\n2024-01-02,A,10.5\n\n{}\n2024-01-04,A,10.25\n"


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("2024-01-03,A,about 10", "'about 10' in column 'close'"),
        ("2024-01-03,A,inf", "not a finite number"),
        ('2024-01-03,A,"10,5"', "'10,5'"),
        ("2024-02-30,A,10", "'2024-02-30' in column 'date' is not a date"),
        (",A,10", "date in column 'date' is missing"),
        ("2024-01-03,,10", "symbol in column 'symbol' is missing"),
        ("2024-01-03,a,10", "misspelling of 'A'"),
        ("2024-01-03,A,1,010", "4 cells, where 3"),
        ("2024-01-03,10", "2 cells, where 3"),
        ('2024-01-03,A,"10', "quotation mark"),
    ],
)
def test_a_bad_row_is_named(load, row, cause):
    with pytest.raises(UserError, match=rf"x\.csv, row 6: .*{re.escape(cause)}"):
        load(GOOD.format(row))


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        ("", "x.csv", "is empty"),
        ("date,close\n", "x.csv", "no rows"),
        ("date,close\n2024-01-02,0\n", "x.csv", "holds no prices"),
        ("open,close\n1.5,2.5\n", "x.csv", "no dates.*--columns date=NAME"),
        ("N225,HSI\n33200,16700\n33500,16600\n33400,16900\n", "x.csv", "no dates"),
        ("date,close,Close\n2024-01-02,1,2\n", "x.csv", "more than one close"),
        ("date,Index Level,Change\n2024-01-02,1500,3\n", "x.csv", "no column that is known as the close"),
        ("<html><body>Too many requests</body></html>", "x.csv", r"x\.csv"),
        (bytes(range(256)), "x.csv", r"x\.csv"),
        (MARKET.frame("returns").to_csv(), "x.csv", "look like returns"),
        ("text", "x.parquet", "Cannot read"),
        ("text", "x.xlsx", "Cannot read"),
        ("text", "x.csv.gz", "Cannot read"),
        ("text", "x.xls", "Cannot read"),
        ("text", "x.zip", "Use CSV"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_refused(load, content, name, cause):
    with pytest.raises(UserError, match=cause):
        load(content, name)


def test_unknown_names_get_the_nearest(load, tmp_path):
    with pytest.raises(UserError, match=r"Did you mean 'BRK\.B'"):
        load_data(LONG, symbols=("BRKB",))
    with pytest.raises(UserError, match="Did you mean 'Close'"):
        load(TEXT, columns={"close": "Clos"})
    with pytest.raises(UserError, match="Did you mean 'close'"):
        load(TEXT, columns={"clos": "Close"})
    with pytest.raises(UserError, match="Did you mean 'sample'"):
        load_data("sampel")
    with pytest.raises(UserError, match=r"Did you mean '.*x\.csv'"):
        load_data(tmp_path / "y.csv")


def test_only_the_files_of_chosen_symbols_are_read(tmp_path):
    ONE.to_csv(tmp_path / "A.csv")
    (tmp_path / "B.csv").write_text("date,close\nsoon,1\n")
    assert_holds(load_data(tmp_path, symbols=("A",)).bars, [ONE])
    with pytest.raises(UserError, match=r"B\.csv, row 2"):
        load_data(tmp_path)


def test_data_that_cannot_fit_is_refused_with_its_size():
    rows = 400_000  # each with its own time and symbol, so that the aligned arrays are square
    dates = pd.date_range("2020", periods=rows, freq="min")
    frame = pd.DataFrame({"date": dates, "symbol": np.arange(rows) // 4, "close": 1.0})
    with pytest.raises(UserError, match=r"400,000 dates by 100,000 symbols needs about 1,920\.0 GB"):
        load_data(frame)


def test_damaged_files_load_or_raise_a_user_error(load):
    rng = np.random.default_rng(0)
    texts = [LONG[::9].to_csv(index=False), LEVELS[:6].to_csv(), ONE[:6].to_csv(header=False, sep=";")]
    refused = 0
    for trial in range(150):
        characters = list(texts[trial % 3])
        for at in rng.integers(0, len(characters), 3):
            characters[at] = rng.choice(["", ",", ";", '"', "\n", " ", "x", "-", ":", "/", "\0", "99999"])
        try:
            assert (np.nan_to_num(load("".join(characters), adjusted=True).bars.close, nan=1) > 0).all()
        except UserError:
            refused += 1
    assert 0 < refused < 150


def test_the_offline_sets():
    sample, index, invented = (load_data(name) for name in ("sample", "sp500", "simulated"))
    assert repr(sample.bars) == "<Bars: 20 symbols, 4529 bars, 2005-01-03 to 2022-12-28>"
    assert sample.survivors and sample.stale_opens is None
    assert list(load_data(sample.benchmark).bars.dates) == list(sample.bars.dates)
    assert repr(index.bars) == "<Bars: 1 symbols, 5031 bars, 1999-01-04 to 2018-12-31>"
    assert 0.35 < index.stale_opens < 0.45 and not index.survivors
    assert invented.bars.digest() == simulate().digest() and not invented.survivors
    assert load_data(invented.bars, symbols=("S03",)).bars.symbols == ("S03",)


def test_many_symbols_with_their_own_dates():
    closes = simulate(150, 12).frame()
    closes = closes.mask(np.random.default_rng(0).random(closes.shape) < 0.1)
    bars = load_data({symbol: closes[symbol].dropna() for symbol in closes.columns[::-1]}).bars
    assert_array_equal(bars.frame()[closes.columns], closes)
