"""What vendors call their columns."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from ...core.errors import UserError, unknown
from ...core.formats import listing

# Names as `plain` spells them. Where a file has several for one role, the earliest here wins.
_NAMES = {
    "date": "datetime date tradedate tradingdate pricedate datadate observationdate asofdate timestamp "
    "opentime timeopen gmttime localtime timeperiodstart snappedat dates datum fecha data dato dag "
    "unix unixtime unixtimestamp time 日期 日付 дата",
    "time": "time zeit uhrzeit tid hora heure",
    "symbol": "symbol ticker tic symbols tickers tscode instrument asset stock security ric permno code "
    "pair isin secid stockid name",
    "open": "open openprice openingprice opening priceopen pxopen prcod eroffnung eroffnungskurs erster "
    "eroffn ouverture ouv apertura abertura oppningskurs otwarcie 开盘 开盘价 始値",
    "high": "high highprice pricehigh pxhigh dayhigh prchd hoch hochst tageshoch plushaut haut maximo "
    "maxima massimo hogstakurs hogsta najwyzszy 最高 最高价 高値",
    "low": "low lowprice pricelow pxlow daylow prcld tief tiefst tagestief plusbas minimo minima "
    "lagstakurs lagsta najnizszy 最低 最低价 安値",
    "close": "close closeprice closingprice closing priceclose closelast pxlast prccd last lastprice "
    "price settle settlement nav schluss schlusskurs zuletzt letzter kurs cloture dernier cierre ultimo "
    "fechamento chiusura slotkoers stangnkurs stangningskurs slutkurs zamkniecie 收盘 收盘价 終値",
    "volume": "volume tickvol vol totalvolume tradedvolume pxvolume sharestraded totaltradedquantity "
    "tottrdqty cshtrd tickvolume volumen volym totvol stucke wolumen 成交量 出来高",
    "adj_close": "adjclose adjustedclose closeadj closeadjusted adjustedcloseprice adjustedclosingprice "
    "adjcloseprice adjprice adjustedprice adjusted",
    "raw_close": "rawclose closeraw closeunadj unadjclose unadjustedclose",
    "dividend": "dividend dividends dividendamount exdividend divcash cashdividend divamt",
    "split": "split splits stocksplits stocksplit splitratio splitcoefficient splitfactor",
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
NAMES = {role: tuple(names.split()) for role, names in _NAMES.items()}
KEYS = ("date", "time", "symbol")
PRICES = ("open", "high", "low", "close", "volume", "adj_close", "raw_close", "dividend", "split")
ADJUSTED = ("adj_open", "adj_high", "adj_low", "adj_volume")
FIELD_NAMES = frozenset(name for role in (*PRICES, *ADJUSTED) for name in NAMES[role])


@dataclass(frozen=True)
class Hints:
    """`--columns` and `--date-format`. Unless `strict`, a column that a table lacks is passed over."""

    columns: Mapping[str, str] = field(default_factory=dict)
    date_format: str | None = None
    strict: bool = True

    @classmethod
    def of(cls, columns: Mapping[str, str] | None, date_format: str | None, strict: bool = True) -> Hints:
        roles = {plain(role): role for role in (*KEYS, *PRICES)}
        for role in columns or ():
            if plain(role) not in roles:
                raise unknown("role in --columns", role, roles.values())
        return cls({roles[plain(k)]: str(v) for k, v in (columns or {}).items()}, date_format, strict)

    @property
    def date_names(self) -> tuple[str, ...]:
        """The plain names by which a header row is known."""
        return NAMES["date"] + tuple(plain(name) for name in self.columns.values() if not name.isdigit())


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """A name without case, accents, punctuation, numbering (`4. close`) or units (`Close (USD)`)."""
    name = unicodedata.normalize("NFKD", name).casefold().strip()
    name = re.sub(r"^\d+[a-z]?\. |(?<=.)[(\[](?![^)\]]*(adj|%))[^)\]]*[)\]]$", "", name)
    return "".join(character for character in name if character.isalnum() or character == "%")


def find_roles(names: Sequence[str], roles: Collection[str], hints: Hints, origin: str) -> dict[str, int]:
    """The position of the column that plays each role, for the roles that the table has."""
    spellings = [plain(name) for name in names]
    found: dict[str, int] = {}
    for role, name in hints.columns.items():
        if role in roles and (name in names or plain(name) in spellings):
            found[role] = names.index(name) if name in names else spellings.index(plain(name))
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
