"""A study, from end to end."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Unpack

import numpy as np

from ..backtests.config import read_config
from ..backtests.provenance import changes, origins
from ..backtests.settings import Options, SignalSpec, Spacing
from ..core.console import note
from ..core.formats import counted
from ..core.values import Interval, convert
from ..feeds.sources.kinds import DataSource, FilePath
from .analysis.comparison import Comparison
from .grid.plan import make_plan
from .grid.table import plain_study
from .grid.variants import build_grid
from .result import StudyResult, check_study_folder
from .sweep.all_variants import Sweep


def study(
    signal: SignalSpec | Iterable[SignalSpec] | None = None,
    data: DataSource | None = None,
    *,
    config: FilePath | None = None,
    variants: Sequence[Mapping[str, Any]] | None = None,
    select_every: Interval | None = None,
    **settings: Unpack[Options[Iterable[Any]]],
) -> StudyResult:
    """Runs every combination of the settings over the same dates, and corrects for having tried them all.

    `settings` are those of `backtest`, where lists and ranges vary: `rule=["A", "B"], k=range(1, 6)`.
    `variants` lists combinations one by one, each laid over `settings`. Walk-forward selection chooses anew
    every `select_every` bars, by default a quarter of a year. Files are written only if `out` is given.
    """
    given = {"signal": signal, "data": data, "variants": variants, "select_every": select_every, **settings}
    values, recorded = read_config(config, given)
    variants = values.pop("variants", None)
    every = convert("--select-every", values.pop("select_every", None), Spacing | None)
    grid = build_grid(values, variants)
    base = grid.base
    note(f"Study of {counted(len(grid.variants), 'variant')}, from {counted(len(grid.models), 'model')}.")
    plan = make_plan(grid)
    if recorded.get("format") == 1 and "fill" not in values and plan.shared.default_fill == "next-close":
        values["fill"] = "close"  # format 1 did not record its fill, and this was its default
        plan = make_plan(build_grid(values, variants))
    plain = plain_study(plan, values, variants) | ({} if every is None else {"select_every": every})
    if base["out"] is not None:
        check_study_folder(base["out"], plain)
    plain["recorded"] = origins(plain, plan.plugins())
    sweep, store = Sweep(plan), plan.shared.store
    with plan.shared.workers() as workers:
        sweep.run(store, workers)
    plain["recorded"]["final_equity"] = float(np.nanmax(sweep.figure("final_equity")))
    result = StudyResult(Comparison(sweep, every), plain)
    if base["verify"]:
        worst = np.nanmax(result.verified)
        plan.notes.append(f"Every variant's equity is within {worst:.1e} of Backtrader's own broker.")
    if recorded:
        plan.notes += changes(recorded, result.config["recorded"], given)
    if base["out"] is not None:
        result.save(base["out"])
    store.finish()
    return result
