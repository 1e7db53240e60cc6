"""What may be wrong with prices that were read correctly."""

import numpy as np
import pandas as pd

from ...core.errors import UserError
from ...core.formats import counted, listing
from ..bars import Bars, carried_forward
from ..calendar import DAY, DAY_SECONDS, YEAR_DAYS, bar_size, gap_sizes, period_ends, size_name, stamp_text
from .panel import Panel

SPLIT_RATIOS = np.array([2, 3, 4, 5, 6, 7, 8, 10, 15, 20])
STOPPING_RATE = 1 / 100  # flags per symbol-year; adjusted data has far fewer, raw data far more
MANY_SYMBOLS = 10
_PRICE_FIELDS = ("open", "high", "low", "close", "adj_close", "raw_close", "adj_open", "adj_high", "adj_low")
_CHANGED_AFTER = 20  # gaps of another size in a row


def remove_impossible(panel: Panel, origin: str) -> None:
    """A price of zero or less is missing, and so is a negative volume."""
    counts = []
    for name in (name for name in (*_PRICE_FIELDS, "volume") if name in panel.fields):
        values = panel.fields[name]
        wrong = values < 0 if name == "volume" else values <= 0
        if not wrong.any():
            continue
        if name == "close" and (values < 0).sum() > max(5, (values > 0).sum() / 3):
            raise UserError(
                f"{origin}: many closes are negative, so these look like returns. Give prices, or for --data "
                "say their unit with --returns percent, fraction or log."
            )
        if name in ("close", "adj_close"):
            panel.ended |= _final_zeros(panel, values, np.flatnonzero(wrong.any(axis=0)))
        row, column = divmod(int(wrong.argmax()), wrong.shape[1])
        counts.append(
            f"{wrong.sum():,} in {name} (first {panel.symbols[column]}, {stamp_text(panel.dates[row])})"
        )
        values[wrong] = np.nan
    if counts:
        panel.notes.append(f"Zero or negative values count as missing: {', '.join(counts)}.")
    if panel.ended:
        names = [f"{symbol} from {stamp_text(days[0])}" for symbol, days in panel.ended.items()]
        panel.notes.append(f"Closes fall to zero and stay there: {listing(names, 5, width=80)}.")
    if "high" in panel.fields and "low" in panel.fields:
        crossed = int((panel.fields["high"] < panel.fields["low"]).sum())
        if crossed:
            panel.notes.append(f"The high is below the low on {counted(crossed, 'bar')}.")


def _final_zeros(panel: Panel, closes: np.ndarray, columns: np.ndarray) -> dict[str, np.ndarray]:
    ended = {}
    for column in columns:
        priced, zeros = np.flatnonzero(closes[:, column] > 0), np.flatnonzero(closes[:, column] == 0)
        if len(priced) and len(zeros := zeros[zeros > priced[-1]]):
            ended[panel.symbols[column]] = panel.dates[zeros[[0, -1]]]
    together = 1 < len(ended) == len(panel.symbols) and len({days[0] for days in ended.values()}) == 1
    return {} if together else ended  # a whole market does not fail at once: those rows await their prices


def require_one_bar_size(panel: Panel) -> None:
    priced = ~np.isnan(panel.fields["close"])
    counts = priced.sum(axis=0)
    extents = np.array([priced.argmax(axis=0), priced[::-1].argmax(axis=0), counts])
    examples: dict[float | None, str] = {}
    for column in np.unique(extents, axis=1, return_index=True)[1]:  # one stands for those of its extent
        if counts[column] > 3:
            examples.setdefault(bar_size(panel.dates[priced[:, column]]), panel.symbols[column])
    examples.pop(None, None)
    if len(examples) > 1:
        sizes = ", ".join(f"{symbol} is {size_name(size)}" for size, symbol in examples.items())
        raise UserError(f"The data mixes bar sizes: {sizes}. Resample to one size, or choose with --symbols.")
    gaps = gap_sizes(panel.dates)
    starts = np.flatnonzero(np.diff(gaps, prepend=np.nan, append=np.nan))
    steady = starts[:-1][np.diff(starts) >= _CHANGED_AFTER]
    usual = bar_size(panel.dates)
    days = panel.dates.astype("datetime64[D]")
    if (usual or 0) >= DAY_SECONDS and (again := days[1:] == days[:-1]).any():
        raise UserError(
            f"The data mixes bar sizes: most bars are {size_name(usual)}, but {days[again.argmax()]} has "
            "several. Remove or resample one part."
        )
    odd = [at for at in steady if usual is not None and not 1 / 4 < gaps[at] / usual < 4]
    if odd:
        raise UserError(
            f"The data mixes bar sizes: most bars are {size_name(usual)}, but those from "
            f"{stamp_text(panel.dates[odd[0]])} are {size_name(gaps[odd[0]])}. Remove or resample one part."
        )


def merge_periods(panel: Panel) -> None:
    """Weekly or monthly bars that symbols stamp on different days move to the latest of those days."""
    priced = ~np.isnan(panel.fields["close"])
    size = bar_size(panel.dates[priced[:, priced.sum(axis=0).argmax()]])
    if size is None or size <= DAY_SECONDS:
        return
    _, starts, lengths = np.unique(period_ends(panel.dates, size), return_index=True, return_counts=True)
    kept = np.ones(len(priced), dtype=bool)
    for start, stop in zip(starts[lengths > 1], (starts + lengths)[lengths > 1]):
        if priced[start:stop].sum(axis=0).max() == 1:
            for values in panel.fields.values():
                values[stop - 1] = carried_forward(values[start:stop])[-1]
            kept[start : stop - 1] = False
    if not kept.all():
        panel.keep_rows(kept)
        panel.notes.append(
            f"Symbols date their {size_name(size)} bars differently; each took the latest date."
        )


def stale_share(opens: np.ndarray, closes: np.ndarray) -> float | None:
    """The share of opens that equal the previous close."""
    ratio = opens[1:] / closes[:-1]
    compared = np.count_nonzero(ratio > 0)
    return float(np.count_nonzero((ratio > 1 - 1e-7) & (ratio < 1 + 1e-7)) / compared) if compared else None


def all_survive(bars: Bars) -> bool:
    return len(bars.symbols) >= MANY_SYMBOLS and bool(bars.listed[-1].all())


def flag_splits(bars: Bars) -> pd.DataFrame:
    """Bars that look like unadjusted splits. A crash differs: it swings in the day, on heavy volume."""
    rows, columns = np.nonzero(np.abs(bars.returns) > 0.2)  # the least that any rule below allows
    close = bars.close[rows, columns]
    move = np.exp(bars.returns[rows, columns])
    opening = bars.open[rows, columns] if "open" in bars.fields else close * np.nan
    gap = move * opening / close
    # An open that only repeats the previous close says nothing.
    closes_only = np.isnan(gap) | (np.abs(gap - 1) < 1e-7)
    gapped = _near(gap, 1 / SPLIT_RATIOS, 0.08) | _near(gap, SPLIT_RATIOS, 0.08) | _near(gap, [2 / 3], 0.03)
    gapped &= np.abs(close / opening - 1) <= 0.15
    if "high" in bars.fields and "low" in bars.fields:
        gapped &= ~(bars.high[rows, columns] > 1.2 * bars.low[rows, columns])
    for at in np.flatnonzero(gapped) if "volume" in bars.fields else ():
        volume = bars.volume[: rows[at] + 1, columns[at]]
        usual = volume[:-1][volume[:-1] > 0][-20:]
        gapped[at] = not (len(usual) and volume[-1] * gap[at] >= 3.5 * np.median(usual))
    flagged = np.where(closes_only, _near(move, 1 / SPLIT_RATIOS, 0.05), gapped)
    symbols = pd.array([bars.symbols[column] for column in columns[flagged]], dtype="str")
    ratio = np.where(closes_only, move, gap)[flagged]
    return pd.DataFrame({"date": bars.dates[rows[flagged]], "symbol": symbols, "ratio": ratio})


def _near(ratios: np.ndarray, targets: np.ndarray | list[float], within: float) -> np.ndarray:
    return (np.abs(ratios[:, None] / np.asarray(targets) - 1) <= within).any(axis=1)


def refuse_unadjusted(bars: Bars, flagged: pd.DataFrame, doubtful: np.ndarray, name: str) -> None:
    """Stops if the `doubtful` symbols, which have no adjustment, are flagged as often as raw ones."""
    flagged = flagged[doubtful[pd.Index(bars.symbols).get_indexer(flagged["symbol"])]]
    if flagged.empty:
        return
    priced, dates = ~np.isnan(bars.close[:, doubtful]), bars.dates.to_numpy()
    days = (dates[::-1][priced[::-1].argmax(axis=0)] - dates[priced.argmax(axis=0)]) / DAY
    if len(flagged) >= STOPPING_RATE * days.sum() / YEAR_DAYS:
        raise UserError(
            f"{name} seems not to be adjusted for splits: {describe_flags(flagged)}. Use adjusted prices, "
            "add an adjusted close or a split column, or leave the symbol out with --symbols. If the prices "
            "are right, pass --adjusted."
        )


def describe_flags(flagged: pd.DataFrame) -> str:
    moves = [f"{symbol} {ratio - 1:+.0%} on {stamp_text(date)}" for date, symbol, ratio in flagged.to_numpy()]
    return listing(moves, 5, width=200)
