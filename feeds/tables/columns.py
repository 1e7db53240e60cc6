"""What vendors call their columns."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from ...core.errors import UserError, unknown
from ...core.formats import listing

# Names without case and punctuation. Where a file has several for one role, the earliest here wins.
_NAMES = {
    "date": "datetime date tradedate tradingdate pricedate datadate observationdate asofdate timestamp "
    "opentime timeopen gmttime localtime timeperiodstart snappedat dates datum fecha data dato dag "
    "unix unixtime unixtimestamp time 日期 日付 дата dlycaldt mthcaldt traddt 交易日期 날짜 일자 tarih",
    "time": "time zeit uhrzeit tid hora heure",
    "symbol": "symbol ticker tic symbols tickers tscode instrument asset stock security ric permno code "
    "pair isin secid stockid tckrsymb stockcode stkcd orderbookid 股票代码 证券代码 基金代码 代码 股票代號 "
    "證券代號 銘柄コード コード 종목코드 티커 тикер name",
    "open": "open openprice openingprice opening priceopen pxopen prcod eroffnung eroffnungskurs erster "
    "eroffn ouverture ouv apertura abertura oppningskurs otwarcie 开盘 开盘价 始値 openprc dlyopen opnpric "
    "開盤 開盤價 시가 откр открытие acilis",
    "high": "high highprice pricehigh pxhigh dayhigh prchd hoch hochst tageshoch plushaut haut maximo "
    "maxima massimo hogstakurs hogsta najwyzszy 最高 最高价 高値 askhi dlyhigh hghpric 最高價 고가 макс "
    "максимум yuksek",
    "low": "low lowprice pricelow pxlow daylow prcld tief tiefst tagestief plusbas minimo minima "
    "lagstakurs lagsta najnizszy 最低 最低价 安値 bidlo dlylow lwpric 最低價 저가 мин минимум dusuk",
    "close": "close closeprice closingprice closing priceclose closelast pxlast prccd last lastprice "
    "price settle settlement nav schluss schlusskurs zuletzt letzter kurs cloture dernier cierre ultimo "
    "fechamento chiusura slotkoers stangnkurs stangningskurs slutkurs zamkniecie 收盘 收盘价 終値 prc dlyprc "
    "mthprc clspric 收盤 收盤價 종가 закрытие цена kapanis",
    "volume": "volume tickvol vol totalvolume tradedvolume pxvolume sharestraded totaltradedquantity "
    "tottrdqty cshtrd tickvolume volumen volym totvol stucke wolumen 成交量 出来高 dlyvol mthvol ttltradgvol "
    "成交股數 거래량 объем hacim",
    "adj_close": "adjclose adjustedclose closeadj closeadjusted adjustedcloseprice adjustedclosingprice "
    "adjcloseprice adjprice adjustedprice adjusted adjustmentclose 調整後終値 수정종가",
    "raw_close": "rawclose closeraw closeunadj unadjclose unadjustedclose closeunadjusted",
    "dividend": "dividend dividends dividendamount exdividend divcash cashdividend divamt divd div "
    "dividende dividenden dividendo dividendos utdelning 分红 派息 配当 배당금",
    "split": "split splits stocksplits stocksplit splitratio splitcoefficient splitfactor",
    "factor": "adjfactor adjustfactor adjustmentfactor adjfac cumadjfactor cumulativeadjustmentfactor "
    "priceadjustmentfactor pricefactor cumfactor cfacpr dlycumfacpr ajexdi hfqfactor qfqfactor "
    "backadjustfactor foreadjustfactor 复权因子 后复权因子 前复权因子 調整係数 수정계수",
    "prev_close": "preclose prevclose previousclose prevcloseprice precloseprice priorclose adjpreclose "
    "adjprevclose prvsclsgpric 前收盘 前收盘价 昨收 昨收价",
    "returns": "ret dlyret mthret return returns totalreturn dailyreturn monthlyreturn logreturn logret "
    "pctchg pctchange changepercent change% %change chg% %chg 涨跌幅 등락률 rendite",
    "adj_open": "adjopen adjustedopen openadj",
    "adj_high": "adjhigh adjustedhigh highadj",
    "adj_low": "adjlow adjustedlow lowadj",
    "adj_volume": "adjvolume adjustedvolume volumeadj",
    "forecast": "forecast forecasts prediction predictions pred predicted ypred yhat score signal value",
    "prob_up": "probup",
    "volatility": "volatility",
    "start": "startdate start from fromdate added dateadded entry entrydate begin",
    "end": "enddate end ending to todate thru thrudate removed dateremoved exit exitdate",
    "shares": "shares quantity qty position units",
}
KEYS = ("date", "time", "symbol")
PRICES = ("open", "high", "low", "close", "volume", "adj_close", "raw_close")
EVENTS = ("dividend", "split", "factor", "prev_close")
ADJUSTED = ("adj_open", "adj_high", "adj_low", "adj_volume")
FIELDS = (*PRICES, *EVENTS, *ADJUSTED)
NO_COLUMN = "none"


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """A name without case, accents, punctuation, numbering (`4. close`) or units (`Close (USD)`)."""
    name = (
        unicodedata.normalize("NFKD", name)
        .casefold()
        .strip()
        .replace("\N{LATIN SMALL LETTER DOTLESS I}", "i")
    )
    name = re.sub(r"^\d+[a-z]?\. |(?<=.)[(\[](?![^)\]]*(adj|%))[^)\]]*[)\]]$", "", name)
    return "".join(character for character in name if character.isalnum() or character == "%")


NAMES = {role: tuple(map(plain, names.split())) for role, names in _NAMES.items()}
FIELD_NAMES = frozenset(name for role in FIELDS for name in NAMES[role])
CLOSE_NAMES = frozenset((*NAMES["close"], *NAMES["adj_close"]))


def without_counter(name: str) -> str:
    """`Close` for the `Close.1` that pandas makes of a second column of that name."""
    return re.sub(r"(?<=\D)[._ ]?\d{1,3}$", "", name)


@dataclass(frozen=True)
class Hints:
    """What the user said of a table: `--columns`, `--date-format`, `--symbols` and `--returns`.

    Unless `strict`, a column that a table lacks is passed over.
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    date_format: str | None = None
    strict: bool = True
    symbols: Collection[str] = ()
    returns: str | None = None

    @classmethod
    def of(cls, columns: Mapping[str, str] | None, date_format: str | None, strict: bool = True) -> Hints:
        roles = {plain(role): role for role in (*KEYS, *PRICES, *EVENTS, "returns")}
        for role in columns or ():
            if plain(role) not in roles:
                raise unknown("role in --columns", role, roles.values())
        return cls({roles[plain(k)]: str(v) for k, v in (columns or {}).items()}, date_format, strict)

    @property
    def date_names(self) -> tuple[str, ...]:
        """The plain names by which a header row is known."""
        return NAMES["date"] + tuple(plain(name) for name in self.columns.values() if not name.isdigit())


def find_roles(names: Sequence[str], roles: Collection[str], hints: Hints, origin: str) -> dict[str, int]:
    """The position of the column that plays each role, for the roles that the table has."""
    spellings = [plain(name) for name in names]
    found: dict[str, int] = {}
    for role, name in hints.columns.items():
        if role in roles and (name in names or plain(name) in spellings):
            found[role] = names.index(name) if name in names else spellings.index(plain(name))
        elif role in roles and plain(name) == NO_COLUMN:
            roles = [other for other in roles if other != role]
        elif role in roles and hints.strict:
            raise UserError(f"{origin}: {unknown('column', name, filter(None, names))}")
    free = {spelling: at for at, spelling in enumerate(spellings) if at not in found.values()}
    for role in roles:
        spelling = None if role in found else next((name for name in NAMES[role] if name in free), None)
        if spelling is None:
            continue
        if spellings.count(spelling) > 1:
            twins = [name for name, other in zip(names, spellings) if other == spelling]
            raise UserError(
                f"{origin} has more than one {role} column: {listing(twins)}. Remove one, or give them "
                f"different names and choose with --columns {role}=NAME."
            )
        found[role] = free.pop(spelling)
    return found
