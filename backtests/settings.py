"""Every setting of a run and its default, for the command line, config files and Python alike."""

import dataclasses
import operator
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal

from ..core.errors import UserError, unknown
from ..core.values import Interval, convert, split_list

Fill = Literal["next-open", "close", "next-close", "same-open"]
Source = Any  # a name or a path; in Python also the object itself
Pairs = dict[str, Any]


def setting(default: Any, group: str, help: str, metavar: str = "", **limits: float) -> Any:
    """`limits` are `least`, `above` and `most`."""
    metadata = {"group": group, "help": help, "metavar": metavar, **limits}
    return dataclasses.field(default=default, metadata=metadata)


@dataclass(frozen=True)
class Settings:
    """Values are converted and checked on creation. None leaves a choice to the signal, rule or data."""

    # fmt: off
    signal: Source = setting(None, "model", "a name that `signals` lists, or file.py[:Class]", "NAME")
    set: Pairs | None = setting(None, "model", "a signal's or rule's parameter; repeatable", "NAME=VALUE")
    forecasts: Source = setting(None, "model", "trade this file of date,symbol,forecast instead", "FILE")
    forecast_kind: Literal["score", "return"] = setting("score", "model", "what a --forecasts file holds")
    horizon: int | None = setting(None, "model", "the bars that a forecast covers", least=1)
    train: int | None = setting(None, "model", "returns in the window (default: the signal's)", least=1)
    window: Literal["rolling", "expanding"] = setting("rolling", "model", "the kind of window")
    refit: Interval | None = setting(None, "model", "bars between refits (default: the signal's)",
                                     "N|weekly|monthly|never", least=1)
    seed: int = setting(0, "model", "seeds the model and the luck test", least=0)
    device: Literal["auto", "cpu", "cuda"] | None = setting(None, "model", "for networks (default: auto)")

    data: Source = setting(None, "data", "a file, a folder, yahoo:AAPL,MSFT, or sample (the default), sp500, "
                           "simulated, golovachev30, omx30, bovespa", "SOURCE")
    symbols: tuple[str, ...] | None = setting(None, "data", "use only these", "A,B")
    start: str | None = setting(None, "data", "the first decision; earlier bars are for training", "DATE")
    end: str | None = setting(None, "data", "the last bar", "DATE")
    benchmark: Source = setting(None, "data", "the index: a source, a symbol or none", "SOURCE")
    membership: Source = setting(None, "data", "when each symbol was in the index", "FILE")
    features: Source = setting(None, "data", "dated extra inputs for the signal", "FILE")
    columns: Pairs | None = setting(None, "data", "what the columns are called", "date=NAME,close=NAME")
    date_format: str | None = setting(None, "data", "how dates are written, such as %d/%m/%Y", "FORMAT")
    adjusted: bool = setting(False, "data", "the prices are right, even where they look like splits")
    refresh: bool = setting(False, "data", "download again")
    bars_per_year: float | None = setting(None, "data", "(default: counted from the dates)", above=0)

    rule: Source = setting("long-flat", "trading", "long-flat, long-short, A (top), B (bottom), top-bottom, "
                           "bottom-top, or file.py[:Class]", "NAME")
    k: int | None = setting(None, "trading", "symbols on each side of a ranking rule (default: 1)", least=1)
    rank: Literal["signed", "absolute"] | None = setting(None, "trading", "by value (the default) or size")
    hold_band: int | None = setting(None, "trading", "keep a holding until it falls N ranks past k", least=0)
    rebalance: Interval = setting(1, "trading", "bars between decisions", "N|weekly|monthly", least=1)
    fill: Fill | None = setting(None, "trading", "where a decision trades (default: next-open, or close "
                                "for data without opens)")
    sizing: Literal["equal", "inverse-vol"] = setting("equal", "trading", "weights within each side")
    target_vol: float | None = setting(None, "trading", "scale to this yearly volatility, such as 0.1",
                                       above=0, most=2)
    max_leverage: float = setting(1.0, "trading", "the limit on gross exposure", least=1, most=100)
    max_volume_share: float | None = setting(None, "trading", "trade at most this share of the deciding "
                                             "bar's volume", above=0, most=1)
    whole_shares: bool = setting(False, "trading", "round positions toward zero")
    cash: float = setting(1_000_000.0, "trading", "the starting cash", above=0, most=1e18)

    commission_bps: float = setting(1.0, "costs", "on the value traded", least=0, most=2000)
    slippage_bps: float = setting(2.0, "costs", "against the price", least=0, most=2000)
    borrow_bps: float = setting(50.0, "costs", "a year, on shorts", least=0)
    financing_bps: float = setting(50.0, "costs", "a year above --risk-free, on borrowed cash", least=0)
    risk_free: float = setting(0.0, "costs", "the yearly rate on cash, such as 0.02", least=-0.5, most=0.99)
    delisting_haircut: float = setting(0.0, "costs", "the share lost when a long is settled", least=0, most=1)

    verify: bool = setting(False, "run", "replay the fills through Backtrader's own broker, and compare")
    jobs: int | None = setting(None, "run", "worker processes (default: all cores where that pays)",
                               least=1, most=1024)
    cluster: str | None = setting(None, "run", "work on the Dask cluster with this scheduler", "ADDRESS")
    resume: bool = setting(False, "run", "reuse the refits of the same command, which was cut short")
    no_cache: bool = setting(False, "run", "neither read nor fill the cache of slow models' refits")
    out: Source = setting(None, "run", "the output folder (default: a new one in results/)", "FOLDER")
    # fmt: on

    def __post_init__(self) -> None:
        for name in FIELDS:
            object.__setattr__(self, name, checked(name, getattr(self, name)))

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Settings:
        for name in values:
            if name not in FIELDS:
                raise unknown("setting", name, FIELDS)
        return cls(**{name: value for name, value in values.items() if value is not None})

    def changed(self, **values: Any) -> Settings:
        """A copy with other values. It checks only those, since a study makes a great many copies."""
        twin = object.__new__(Settings)
        vars(twin).update(vars(self), **{name: checked(name, value) for name, value in values.items()})
        return twin

    def pick(self, *names: str) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names}


FIELDS = {field.name: field for field in dataclasses.fields(Settings)}
READER_SETTINGS = ("symbols", "columns", "date_format", "adjusted", "membership", "features", "refresh")


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def checked(name: str, value: Any) -> Any:
    """A setting's value in its own type and within its limits."""
    field = FIELDS[name]
    if field.type is Source or value is field.default:
        return value
    if field.type == Pairs | None:
        return pairs(flag(name), value)
    if isinstance(value, date):
        value = str(value).removesuffix(" 00:00:00")
    value = convert(flag(name), value, field.type)
    if isinstance(value, int | float):
        limits = field.metadata
        for word, kept in (("least", operator.ge), ("above", operator.gt), ("most", operator.le)):
            if word in limits and not kept(value, limits[word]):
                bound = word if word == "above" else f"at {word}"
                raise UserError(f"{flag(name)} must be {bound} {limits[word]:g}, not {value:g}.")
    return value


def pairs(name: str, given: Any) -> Pairs:
    """A dict from a dict, from `a=1,b=2`, or from a list of such texts. `a=1,2` keeps its comma."""
    if isinstance(given, Mapping):
        return dict(given)
    found: Pairs = {}
    for text in given if isinstance(given, list | tuple) else [given]:
        key = ""
        for item in split_list(str(text)):
            head, equals, value = item.partition("=")
            if equals and head.strip() and not head.startswith(("[", "(", "{")):
                key = head.strip()
                found[key] = value.strip()
            elif key:
                found[key] += f",{item}"
            else:
                raise UserError(f"{name} takes NAME=VALUE, not '{text}'.")
    return found
