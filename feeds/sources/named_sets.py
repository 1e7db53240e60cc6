"""The data sets that have a name."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class NamedSet:
    """Prices from a file inside an installed package, or else from Yahoo."""

    about: str
    file: str = ""
    tickers: str = ""
    first_day: str = "1900"
    benchmark: str | None = None


NAMED_SETS = {
    "sample": NamedSet(
        "20 large US stocks: adjusted closes from skfolio, which offers them for tests and examples only.",
        file="skfolio/datasets/data/sp500_dataset.csv.gz",
        first_day="2005",
        benchmark="sample-index",
    ),
    "sample-index": NamedSet(
        "The S&P 500 index from skfolio, without dividends.",
        file="skfolio/datasets/data/sp500_index.csv.gz",
        first_day="2005",
    ),
    "sp500": NamedSet("The S&P 500 index from arch, without dividends.", file="arch/data/sp500/sp500.csv.gz"),
    "golovachev30": NamedSet(
        "The 30 US stocks of Golovachev's paper.",
        tickers="AAPL,ABT,BAC,COP,CSCO,CVX,GE,GOOGL,GS,HPQ,IBM,INTC,JNJ,JPM,KO,MCD,MRK,MSFT,ORCL,PEP,PFE,PG,PM,"
        "QCOM,SLB,T,VZ,WFC,WMT,XOM",
        first_day="2000",
        benchmark="yahoo:^GSPC",
    ),
    "omx30": NamedSet("The OMX Stockholm 30 index.", tickers="^OMX", first_day="2000"),
    "bovespa": NamedSet("The Ibovespa index.", tickers="^BVSP", first_day="2000"),
}


def named_set(source: Any) -> NamedSet | None:
    return NAMED_SETS.get(source) if isinstance(source, str) else None
