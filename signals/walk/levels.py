"""Does a signal read adjusted price levels? They hold later splits, so a low one marks a future winner."""

from dataclasses import replace

import numpy as np

from ...core.errors import PluginError, UserError
from ...feeds.bars import PRICE_FIELDS, Bars
from ...feeds.rescaling import ADJUSTED, rescaled, split_factors
from ...feeds.schedule import Schedule
from ..base import Signal
from ..kernels.percentiles import percentiles
from .walk_forward import forecast
lazy from ..inputs.formulas import Formulas
lazy from ..inputs.formulas.fields import spelled
lazy from ..learner import Learner

READS_LEVELS = "the forecasts depend on the level of adjusted prices"
LEVELS_ADVICE = "Use returns or ratios of prices, close times volume, or raw_close for the price of the day."
BLOCK_BARS = 21
MOST_EXTRAS = 8
TIED = 1e-5  # of the typical forecast: a smaller difference is rounding
SLIGHT = 0.01  # of the forecasts' spread: the 1 in Log(volume + 1) moves them less
RARE = 0.005  # of a formula's values: a few bars of a handful of shares, among hundreds of symbols
ROUNDING = 1e-9  # a rescaling that only shakes the last bits


def reads_levels(signal: Signal, bars: Bars, schedule: Schedule, last: int, ranks: bool = True) -> str | None:
    """The evidence, if any, from one fit and the bars up to `last`. Without `ranks`, only signs count."""
    first = max(schedule.first, last + 1 - BLOCK_BARS)
    block = replace(schedule, first=first, last=last, refits=np.array([first]))
    bars, factors = bars[: last + 1 + signal.next_open], split_factors(len(bars.symbols))

    def forecasts(scale: np.ndarray, extras: tuple[str, ...] = ()) -> np.ndarray:
        return forecast(signal, rescaled(bars, scale, extras), block).value

    def moved(scale: np.ndarray, extras: tuple[str, ...] = ()) -> np.ndarray:
        scales = (scale, 1 / scale)[: 1 + (len(scale) < 6)]  # a few symbols have to go both ways
        return np.any([moved_cells(usual, forecasts(each, extras), ranks) for each in scales], axis=0)

    try:
        # Inputs that do not move spare the fits, in which trees would make much of the last bits.
        formulas = signal.formulas_read() if isinstance(signal, Learner) else None
        if formulas and not formulas_moved(formulas, bars[: last + 1]).any():
            return None
        usual = forecast(signal, bars, block).value
        if not (found := moved(factors)).any():
            return None
        # A chaotic fit moves on any change at all.
        chaos = 3 * moved(factors**ROUNDING).sum()
        if found.sum() <= chaos or any(
            moved(factors, these).sum() <= chaos for these in extras_in_prices(bars)
        ):
            return None
    except UserError, PluginError:
        return None
    row, column = np.argwhere(found)[0]
    return (
        f"{READS_LEVELS}, which holds later splits and dividends: rescaling each symbol "
        f"moved the sign or rank of {bars.symbols[column]} on {bars.date_text(first + row)}"
    )


def formulas_moved(formulas: Formulas, bars: Bars) -> np.ndarray:
    """Whether other splits would have changed each formula's ranks on the last bars."""
    bars, factors = bars[-BLOCK_BARS - formulas.lookback :], split_factors(len(bars.symbols))
    if "volume" in bars.fields:  # on a bar without trades, the 1 in Log(volume + 1) is all there is
        traded = {"volume": np.where(bars.volume > 0, bars.volume, np.nan)}
        bars = Bars(
            bars.dates, bars.symbols, {name: bars[name] for name in bars.fields} | traded, bars.universe
        )
    usual = formulas.grid(rescaled(bars, np.ones(len(factors))), -BLOCK_BARS)
    found = np.ones(len(formulas), dtype=bool)
    vwaps = [name for name in bars.fields if spelled(name) == "vwap"]
    for extras in ((), *extras_in_prices(bars)):
        if found.any():
            after = formulas.grid(rescaled(bars, factors, (*vwaps, *extras)), -BLOCK_BARS)
            found &= [
                not np.allclose(a, b, 1e-9, 0, equal_nan=True)
                and moved_cells(a, b, ranks=True).sum() > RARE * np.isfinite(a).sum()
                for a, b in zip(usual, after)
            ]
    return found


def extras_in_prices(bars: Bars) -> list[tuple[str, ...]]:
    """The extra inputs that may be adjusted prices themselves, as a moving average is: all, or any one.

    One that all symbols share, as the benchmark is, cannot be each one's price.
    """
    extras = tuple(
        name
        for name in bars.fields
        if name not in (*PRICE_FIELDS, *ADJUSTED, "group", "benchmark") and not _market_wide(bars[name])
    )
    return list(dict.fromkeys([extras, *zip(extras[:MOST_EXTRAS])])) if extras else []


def _market_wide(values: np.ndarray) -> bool:
    shared = (~np.isnan(values)).sum(axis=1) > 1
    return bool(shared.any() and (np.fmax.reduce(values, 1) == np.fmin.reduce(values, 1))[shared].all())


def _typical(values: np.ndarray) -> float:
    sizes = np.abs(values[np.abs(values) > 0])
    return float(np.median(sizes)) if len(sizes) else 0.0


def moved_cells(before: np.ndarray, after: np.ndarray, ranks: bool) -> np.ndarray:
    known = before[np.isfinite(before)]
    spread = _typical(known - np.median(known)) if len(known) else 0.0
    changed = ~np.isclose(after, before, 0, max(TIED * _typical(known), SLIGHT * spread), equal_nan=True)
    views = (np.sign, percentiles) if ranks else (np.sign,)
    return changed & np.any(
        [~np.isclose(view(after), view(before), equal_nan=True) for view in views], axis=0
    )
