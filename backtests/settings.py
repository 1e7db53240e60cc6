"""Every setting of a run, for the command line, config files, Python and type checkers alike.

In each class, `Many` is what a study may give in place of one value.
"""

from collections.abc import Callable, Iterable, Mapping
from datetime import date
from typing import Annotated, Any, Literal, NamedTuple, Never, TypedDict, cast

from annotated_types import Ge, Le, Lt

from ..core.errors import unknown
from ..core.limits import Count, Natural, NotNegative, Positive
from ..core.values import Interval, convert, pairs
from ..feeds.sources.kinds import DataSource, FilePath, ReturnUnit, TableSource
lazy from ..signals.base import Signal
lazy from ..strategies.rules import Rule

type SignalSpec = FilePath | Signal | type[Signal]
type RuleSpec = FilePath | Rule | type[Rule]
type Pairs = Mapping[str, Any] | str | list[str]
type Day = str | date | int
type Fill = Literal["next-open", "close", "next-close", "same-open"]
type BarCount = Annotated[Count, Le(10**9)]
type Spacing = Annotated[Interval, Le(10**9)]
type TradeCost = Annotated[NotNegative, Le(2000)]

MODEL, DATA, TRADING, COSTS, RUN = GROUPS = ("model", "data", "trading", "costs", "run")


class Flag(NamedTuple):
    """A setting's help and default. None leaves the choice to the signal, the rule or the data.

    `read(flag, value)` takes the place of conversion to the annotated type. With `sets`, the flag is short
    for the parameter of its name: `--k 3` for `--set rule.k=3`.
    """

    group: str
    help: str
    metavar: str = ""
    default: Any = None
    read: Callable[[str, Any], Any] | None = None
    sets: Literal["signal", "rule"] | None = None


def as_given(flag: str, source: Any) -> Any:
    """A name or a path; in Python also the object itself."""
    return source


def _names(flag: str, value: Any) -> tuple[str, ...] | None:
    return convert(flag, value, tuple[str, ...] | None)


def _day(flag: str, value: Any) -> str | None:
    text = str(value).removesuffix(" 00:00:00") if isinstance(value, date) else value
    return convert(flag, text, str | None)


# fmt: off
class _Positional(TypedDict, total=False):
    signal: Annotated[SignalSpec | None, Flag(
        MODEL, "a name that `signals` lists, or file.py[:Class]", "NAME", read=as_given)]
    data: Annotated[DataSource | None, Flag(
        DATA, "a file, a folder, yahoo:AAPL,MSFT, or sample (the default), sp500, simulated, golovachev30, "
        "omx30, bovespa", "SOURCE", read=as_given)]


class ReplicationOptions(TypedDict, total=False):
    """The settings that a paper leaves open."""

    benchmark: Annotated[DataSource | None, Flag(
        DATA, "the index: a source, a symbol or none", "SOURCE", read=as_given)]
    columns: Annotated[Pairs | None, Flag(
        DATA, "what the columns are called", "date=NAME,close=NAME", read=pairs)]
    date_format: Annotated[str | None, Flag(DATA, "how dates are written, such as %d/%m/%Y", "FORMAT")]
    adjusted: Annotated[bool, Flag(DATA, "the prices are right, even where they look like splits", "", False)]
    refresh: Annotated[bool, Flag(DATA, "download again", "", False)]
    jobs: Annotated[Count | None, Le(1024), Flag(RUN, "worker processes (default: all cores if that pays)")]
    out: Annotated[FilePath | None, Flag(
        RUN, "the output folder (default: a new one in results/)", "FOLDER", read=as_given)]


class Options[Many](ReplicationOptions, total=False):
    """The keywords of `backtest`, `study` and the others."""

    set: Annotated[Pairs | None, Flag(
        MODEL, "a signal's or rule's parameter; repeatable", "NAME=VALUE", read=pairs)]
    forecasts: Annotated[TableSource | Many | None, Flag(
        MODEL, "trade this file of date,symbol,forecast instead", "FILE", read=as_given)]
    forecast_kind: Annotated[Literal["score", "return"] | Many, Flag(
        MODEL, "what a --forecasts file holds", "", "score")]
    horizon: Annotated[BarCount | Many | None, Flag(MODEL, "the bars that a forecast covers", sets="signal")]
    train: Annotated[BarCount | Many | None, Flag(MODEL, "returns in the window (default: the signal's)")]
    window: Annotated[Literal["rolling", "expanding"] | Many, Flag(
        MODEL, "the kind of training window", "", "rolling")]
    refit: Annotated[Spacing | Many | None, Flag(MODEL, "bars between refits (default: the signal's)")]
    tune: Annotated[Pairs | None, Flag(
        MODEL, "choose among these inside each training window; repeatable", "NAME=VALUES", read=pairs)]
    tune_trials: Annotated[Count | Many | None, Le(10_000), Flag(
        MODEL, "the most combinations that --tune tries in a window (default: 30)")]
    tune_splits: Annotated[Count | Many | None, Le(100), Flag(MODEL, "validation splits (default: 3)")]
    tune_by: Annotated[Literal["error", "ic"] | Many | None, Flag(
        MODEL, "what --tune goes by (default: error for returns, ic for scores)")]
    seed: Annotated[Natural | Many, Le(2**63 - 1), Flag(MODEL, "seeds the model and the luck test", "", 0)]
    device: Annotated[Literal["auto", "cpu", "cuda"] | None, Flag(
        MODEL, "for networks (default: auto)", sets="signal")]

    returns: Annotated[ReturnUnit | None, Flag(DATA, "the data holds returns in this unit, not prices")]
    symbols: Annotated[Iterable[str] | None, Flag(DATA, "use only these", "A,B", read=_names)]
    start: Annotated[Day | None, Flag(
        DATA, "the first decision; earlier bars are for training", "DATE", read=_day)]
    end: Annotated[Day | None, Flag(DATA, "the last bar", "DATE", read=_day)]
    membership: Annotated[TableSource | None, Flag(
        DATA, "when each symbol was in the index", "FILE", read=as_given)]
    features: Annotated[TableSource | None, Flag(
        DATA, "dated extra inputs for the signal", "FILE", read=as_given)]
    groups: Annotated[TableSource | None, Flag(
        DATA, "each symbol's sector, with dates if it changes", "FILE", read=as_given)]
    group_column: Annotated[str | None, Flag(DATA, "the column of --groups, if not the sector", "NAME")]
    factors: Annotated[TableSource | None, Flag(
        DATA, "factor returns to explain the result by (default: built-in styles)", "FILE", read=as_given)]
    bars_per_year: Annotated[Positive | None, Flag(DATA, "(default: counted from the dates)")]

    rule: Annotated[RuleSpec | Many, Flag(
        TRADING, "long-flat, long-short, A (top), B (bottom), top-bottom, bottom-top, optimal, "
        "or file.py[:Class]", "NAME", "long-flat", as_given)]
    k: Annotated[Count | Many | None, Le(10**9), Flag(
        TRADING, "symbols on each side of a ranking rule (default: 1)", sets="rule")]
    rank: Annotated[Literal["signed", "absolute"] | Many | None, Flag(
        TRADING, "by value (the default) or size", sets="rule")]
    hold_band: Annotated[Natural | Many | None, Le(10**9), Flag(
        TRADING, "keep a holding until it falls N ranks past k", sets="rule")]
    rebalance: Annotated[Spacing | Many, Flag(TRADING, "bars between decisions", "", 1)]
    fill: Annotated[Fill | Many | None, Flag(
        TRADING, "where a decision trades (default: next-open, or next-close without opens)")]
    sizing: Annotated[Literal["equal", "inverse-vol"] | Many, Flag(
        TRADING, "weights within each side", "", "equal")]
    target_vol: Annotated[Positive | Many | None, Le(2), Flag(
        TRADING, "scale to this yearly volatility, such as 0.1")]
    max_leverage: Annotated[float | Many, Ge(1), Le(100), Flag(
        TRADING, "the limit on gross exposure", "", 1.0)]
    max_volume_share: Annotated[Positive | Many | None, Le(1), Flag(
        TRADING, "trade at most this share of the deciding bar's volume")]
    whole_shares: Annotated[bool | Many, Flag(TRADING, "round positions toward zero", "", False)]
    min_trade: Annotated[NotNegative | Many | None, Flag(
        TRADING, "skip smaller orders: a share of equity if below 1, or else money")]
    stop_loss: Annotated[Positive | Many | None, Lt(1), Flag(
        TRADING, "close a position that has lost this share of its entry price, such as 0.05")]
    take_profit: Annotated[Positive | Many | None, Lt(10), Flag(
        TRADING, "close a position that has gained this share of its entry price")]
    trailing_stop: Annotated[Positive | Many | None, Lt(1), Flag(
        TRADING, "close a position that is this share off its best price")]
    cash: Annotated[Positive | Many, Le(1e18), Flag(TRADING, "the starting cash", "", 1_000_000.0)]

    commission_bps: Annotated[TradeCost | Many, Flag(COSTS, "on the value traded", "", 1.0)]
    slippage_bps: Annotated[TradeCost | Many, Flag(COSTS, "against the price", "", 2.0)]
    impact: Annotated[NotNegative | Many, Le(100), Flag(
        COSTS, "an order pays Y * volatility * sqrt(its share of the volume); try 1", "Y", 0.0)]
    borrow_bps: Annotated[NotNegative | Many, Flag(COSTS, "a year, on shorts", "", 50.0)]
    financing_bps: Annotated[NotNegative | Many, Flag(
        COSTS, "a year above --risk-free, on borrowed cash", "", 50.0)]
    risk_free: Annotated[float | Many, Ge(-0.5), Le(0.99), Flag(
        COSTS, "the yearly rate on cash, such as 0.02", "", 0.0)]
    delisting_haircut: Annotated[NotNegative | Many | None, Le(1), Flag(
        COSTS, "the share lost when a long is settled (default: 0)")]

    verify: Annotated[bool, Flag(RUN, "replay the fills through Backtrader's broker, and compare", "", False)]
    cluster: Annotated[str | None, Flag(RUN, "work on the Dask cluster with this scheduler", "ADDRESS")]
    resume: Annotated[bool, Flag(RUN, "reuse the refits of the same command, which was cut short", "", False)]
    no_cache: Annotated[bool, Flag(RUN, "neither read nor fill the cache of slow models' refits", "", False)]
# fmt: on


class Settings(_Positional, Options[Never]):
    """What was asked for, converted and checked, with a default for every setting that was not."""


TYPES = Settings.__annotations__
FLAGS: dict[str, Flag] = {
    name: kind.__metadata__[-1]
    for g in GROUPS
    for name, kind in TYPES.items()
    if kind.__metadata__[-1].group == g
}
DEFAULTS = cast(Settings, {name: about.default for name, about in FLAGS.items()})
RULE_FLAGS = tuple(name for name, about in FLAGS.items() if about.sets == "rule")
READER_SETTINGS = (
    "symbols",
    "columns",
    "date_format",
    "adjusted",
    "returns",
    "membership",
    "features",
    "groups",
    "group_column",
    "refresh",
)


def settings_from(values: Mapping[str, Any]) -> Settings:
    return changed(DEFAULTS, **{k: v for k, v in values.items() if v is not None or k not in FLAGS})


def changed(settings: Settings, /, **values: Any) -> Settings:
    return cast(Settings, {**settings, **{name: checked(name, value) for name, value in values.items()}})


def pick(settings: Mapping[str, Any], *names: str) -> dict[str, Any]:
    return {name: settings[name] for name in names}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def checked(name: str, value: Any) -> Any:
    """A setting's value in its own type and within its limits."""
    if name not in FLAGS:
        raise unknown("setting", name, FLAGS)
    about = FLAGS[name]
    if value is about.default:
        return value
    return about.read(flag(name), value) if about.read else convert(flag(name), value, TYPES[name])
