"""What a study returns."""

import tomllib
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
lazy from plotly.graph_objects import Figure

from ..analyzers.returns.shared_dates import bridged
from ..analyzers.returns.track import SERIES
from ..backtests.config import config_text
from ..backtests.output.earlier_run import BEST
from ..backtests.output.folder import check_folder, new_folder_name, write_folder
from ..backtests.output.tries import announce_tries
from ..backtests.provenance import input_paths
from ..backtests.result import FILE_STEMS as RUN_STEMS
from ..backtests.result import Result
from ..backtests.run import run
from ..backtests.settings import changed
from ..core.console import progress
from ..feeds.sources.kinds import FilePath
from ..reports.study.page import LISTED, equity_figure, render
from ..reports.study.text import summary_text
from ..signals.walk.forecast_table import ForecastTable
from ..strategies.ledger import run_ledger
from ..strategies.verify import verify
from .analysis.comparison import Comparison
from .analysis.summary import ranked_rows, summarize
from .grid.table import commands, settings_table, varied_columns
from .sweep.variant_trader import FIGURES

FILE_STEMS = ("results", "equity", "selection", "tracks", "config", "report")


class StudyResult:
    """A finished study. Variants are numbered from 0, in the order of `results`."""

    def __init__(self, comparison: Comparison, config: dict[str, Any]) -> None:
        self.comparison, self._sweep, self._config = comparison, comparison.sweep, config
        self.folder: Path | None = None

    @cached_property
    def settings(self) -> pd.DataFrame:
        """The first columns of `results`."""
        return settings_table(self._sweep.plan)

    @cached_property
    def results(self) -> pd.DataFrame:
        """A row for each variant: its settings, its figures, and the `command` that repeats it."""
        sweep, comparison = self._sweep, self.comparison
        figures = pd.DataFrame(sweep.figures, columns=list(FIGURES)).astype({"bars": "Int64"})
        figures["active_sharpe"] = comparison.active_sharpe * np.sqrt(comparison.bars_per_year)
        figures["deflated_sharpe"] = comparison.deflated_sharpes
        if sweep.plan.grid.base["verify"]:
            figures["verified_difference"] = self.verified
        figures["error"] = pd.Series({n: brief(error) for n, error in sweep.errors.items()}, dtype=str)
        figures["command"] = commands(sweep.plan)
        clashes = {name: f"set.{name}" for name in self.settings.columns.intersection(figures.columns)}
        return self.settings.rename(columns=clashes).join(figures)

    @cached_property
    def verified(self) -> np.ndarray:
        """Each variant's largest relative difference from Backtrader's own broker."""
        found, distinct = np.full(len(self._sweep.plan), np.nan), self.comparison.distinct.tolist()
        with progress("Verifying variants", len(distinct)) as advance:
            for variant in distinct:
                ledger = self._sweep.ledger(variant)
                recorded = run_ledger(ledger.market, ledger.terms, ledger.targets, record=True)
                found[variant] = verify(recorded, self._sweep.plan.grid.base["jobs"])
                advance(1)
        return found[self.comparison.twins]

    @property
    def best(self) -> int:
        """The variant with the highest Sharpe ratio after costs."""
        return self.comparison.best

    @property
    def errors(self) -> dict[int, Exception]:
        return self._sweep.errors

    @property
    def returns(self) -> pd.DataFrame:
        """Returns after costs, with a column for each variant that did not fail."""
        sweep, traded = self._sweep, self.comparison.traded
        values = sweep.returns[traded] if sweep.errors else sweep.returns
        return pd.DataFrame(values.T, index=self.dates[1:], columns=pd.Index(traded, name="variant"))

    @property
    def tracks(self) -> pd.DataFrame | None:
        """Each distinct variant's `Result.track`, one below the other; None for a study that is too large."""
        if not self._sweep.tracks.size:
            return None
        variants, dates = self.comparison.distinct, self.dates
        values = np.pad(self._sweep.tracks[variants], ((0, 0), (0, 0), (1, 0)), constant_values=np.nan)
        keys = {
            "variant": variants.repeat(len(dates)),
            "date": dates[np.tile(range(len(dates)), len(variants))],
        }
        return pd.DataFrame(keys | {name: values[:, at].ravel() for at, name in enumerate(SERIES)})

    @property
    def config(self) -> dict[str, Any]:
        """The contents of config.toml."""
        return tomllib.loads(self._config_text())

    def _config_text(self) -> str:
        return config_text(self._config, self._sweep.plan.shared.data_hash)

    def forecasts(self, variant: int) -> ForecastTable:
        """The arrays of this variant's model, with a row for each of `dates`."""
        return self._sweep.forecasts(variant)

    @property
    def dates(self) -> pd.DatetimeIndex:
        return self._sweep.plan.shared.dataset.with_zone(self._sweep.dates)

    def backtest(self, variant: int, *, verify: bool = False) -> Result:
        """The variant as a single run through Cerebro, without fitting again."""
        prepared = self._sweep.plan.prepared(variant)
        prepared.settings = changed(prepared.settings, verify=verify)
        return run(prepared, self.forecasts(variant))

    @cached_property
    def best_run(self) -> Result:
        """The best variant, run again and verified against Backtrader's own broker."""
        return self.backtest(self.best, verify=True)

    @cached_property
    def summary(self) -> dict[str, Any]:
        return summarize(self.comparison, self.settings, self.results, self.best_run)

    @cached_property
    def equity(self) -> pd.DataFrame:
        """The accounts of the `best` variant, of walk-forward `selection`, and of the `benchmark`."""
        comparison, selection = self.comparison, self.comparison.selection
        curves = {"best": comparison.best_ledger.equity, "benchmark": bridged(comparison.benchmark[1])}
        if selection is not None:
            curves["selection"] = np.r_[np.full(selection.rows[0], np.nan), selection.equity]
        return pd.DataFrame(curves, index=self.dates)

    @cached_property
    def selection(self) -> pd.DataFrame:
        """The variant chosen on each date, and the share of equity that turning to it cost."""
        found = self.comparison.selection
        rows, chosen, costs = (found.rows, found.chosen, found.switch_costs) if found else ([], [], [])
        table = pd.DataFrame({"date": self.dates[rows], "variant": chosen, "switch_cost": costs})
        varied = self.settings[varied_columns(self._sweep.plan, self.settings)]
        return table.join(varied.drop(columns=table.columns, errors="ignore"), on="variant")

    def save(self, folder: FilePath | None = None) -> Path:
        """Writes the output folder: `folder`, or a new one in results/."""
        folder = Path(folder or new_folder_name("study")).expanduser()
        overfitting = self.comparison.overfitting
        ranks = None if overfitting is None else overfitting.ranks
        tables = {"results": self.results.reset_index(), "equity": self.equity.reset_index()}
        if (tracks := self.tracks) is not None:
            tables["tracks.parquet"] = tracks
        listed = ranked_rows(self.comparison, self.settings, self.results, self.comparison.ranking[:LISTED])
        texts = {
            "config.toml": self._config_text(),
            "report.html": render(
                self.summary, listed, self.settings, self.results["sharpe"], self.equity, ranks
            ),
        }
        tables["selection"], check = self.selection, partial(check_study_folder, plain=self._config)
        try:
            self.folder = write_folder(folder, self.summary, tables, texts, check, self.best_run.save)
        finally:
            self.best_run.folder = self.folder and self.folder / BEST
        announce_tries(self.folder)
        return self.folder

    def plot(self) -> Any:
        """A Plotly figure of `equity`, from the first choice of walk-forward selection on."""
        return Figure(equity_figure(self.summary, self.equity))

    def __repr__(self) -> str:
        return summary_text(self.summary)


def check_study_folder(folder: FilePath, plain: dict[str, Any]) -> list[Path]:
    return check_folder(folder, FILE_STEMS, input_paths(plain), RUN_STEMS)


def brief(error: Exception) -> str:
    """A plugin's error without the traceback between its first and last lines."""
    lines = str(error).splitlines()
    return lines[0] if len(lines) == 1 else f"{lines[0]} {lines[-1]}"
