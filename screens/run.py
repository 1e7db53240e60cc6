"""A screen, from end to end."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np

from ..analyzers.forecasts.ranks import QUANTILES
from ..analyzers.significance import MIN_BARS
from ..backtests.config import plain_settings, read_config
from ..backtests.settings import pick
from ..core.errors import UserError
from ..core.formats import counted
from ..feeds.schedule import tradable
from ..feeds.sources.kinds import DataSource, FilePath
from ..signals.inputs.formulas import Formulas
from ..signals.inputs.formulas.listing import FormulaSource
from ..signals.inputs.formulas.named_sets import NAMED_SETS
from .evidence import wave_count
from .findings import examine
from .result import ScreenResult, check_screen_folder
from .settings import SCREEN_SETTINGS, ScreenOptions, checked_settings, load_for
from .targets import screen_fill, targets_for

HORIZONS = (1, 5, 10, 21, 63)


def screen(
    formulas: FormulaSource | None = None,
    data: DataSource | None = None,
    *,
    config: FilePath | None = None,
    **settings: Unpack[ScreenOptions],
) -> ScreenResult:
    """Tests whether each formula ranks the symbols' coming returns, and corrects for having tried them all.

    `formulas` is what `evaluate` takes. The returns are over `horizon` bars, by default 1, from the `fill`
    after each bar. Files are written only if `out` is given.
    """
    values, recorded = read_config(config, {"formulas": formulas, "data": data, **settings})
    if values.get("set") == {}:  # a file always gives one
        del values["set"]
    source = values.pop("formulas", ())
    chosen = checked_settings({"data": None, **values}, SCREEN_SETTINGS)
    if chosen["fill"] == "same-open":
        raise UserError("A formula reads its bar's close, so --fill is next-open, next-close or close.")
    parsed = Formulas(source)
    dataset, bars, first = load_for(parsed, chosen)
    if (most := tradable(bars[first:]).sum(axis=1).max()) < QUANTILES:
        raise UserError(
            f"A screen ranks symbols against each other, so it needs {QUANTILES} on one bar and has {most}. "
            "To test a formula on fewer, trade it with --signal formula."
        )
    horizon, fill = chosen["horizon"] or 1, chosen["fill"] or screen_fill(dataset, bars, first)
    plain = plain_settings(pick(chosen, *SCREEN_SETTINGS) | {"fill": fill, "horizon": horizon})
    plain["formulas"] = _plain_formulas(source, parsed)
    if chosen["out"] is not None:
        check_screen_folder(chosen["out"], plain)
    horizons = sorted({horizon, *(each for each in HORIZONS if MIN_BARS * each < len(bars) - first)})
    targets = targets_for(bars, first, fill, horizons, horizon)
    if not wave_count(known := ~np.isnan(targets.market), horizon):
        raise UserError(
            f"Too little history: a horizon of {counted(horizon, 'bar')} needs {MIN_BARS * horizon:,} bars "
            f"with a later return, and there are {known.sum():,}. Use a longer period or a shorter --horizon."
        )
    notes = list(dataset.notes)
    if chosen["fill"] is None and fill != "next-open" and "open" in bars.fields:
        notes.append("Many opens are missing or only repeat the previous close, so returns start at a close.")
    if "data_hash" in recorded and recorded["data_hash"] != bars.digest():
        notes.append("The data is not the same as in the screen that wrote this config file.")
    findings = examine(parsed, bars, targets, chosen["seed"], chosen["jobs"])
    result = ScreenResult(findings, dataset, bars, horizons, plain, notes)
    if chosen["out"] is not None:
        result.save(chosen["out"])
    return result


def _plain_formulas(source: Any, parsed: Formulas) -> str | dict[str, str]:
    """A set's name, or else every text, so that the screen repeats without the file that held them."""
    only = source[0] if isinstance(source, Sequence) and len(source) == 1 else source
    return only if isinstance(only, str) and only in NAMED_SETS else dict(zip(parsed.names, parsed.texts))
