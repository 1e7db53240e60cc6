"""What a backtest returns."""

import tomllib
from copy import copy
from functools import cached_property, partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
lazy import cloudpickle

from ..analyzers.analysis import RunAnalysis, analyze
from ..analyzers.recorders import RECORDERS
from ..analyzers.returns.drawdowns import worst_drawdowns
from ..analyzers.run_record import RunRecord
from ..core.dates import end_of
from ..core.errors import UserError
from ..feeds.sources.kinds import FilePath
from ..signals.base import Signal
from ..signals.walk.levels import reads_levels
from ..signals.walk.refits import Fitted
from ..signals.walk.walk_forward import fitted_on
from ..strategies.rules import LongFlat
from .config import FORMAT, config_text
from .output.equity_series import EquitySeries
from .output.folder import LazyTable, check_folder, new_folder_name, write_folder
from .output.tries import announce_tries
from .prepare import PreparedRun
from .provenance import input_paths
from .settings import Day
lazy from ..reports.run.page import equity_figure, notebook_html, render
lazy from ..reports.run.text import summary_text

FILE_STEMS = ("equity", "forecasts", "positions", "trades", "fits", "learnt", "track", "config", "report")


class Result(EquitySeries):
    """A finished run. `summary` and the tables have the contents of the files of the same names."""

    def __init__(self, record: RunRecord, analyzers: Any, prepared: PreparedRun) -> None:
        self.record, self._prepared = record, prepared
        self._analyses = {name: each.get_analysis for name, each in analyzers.getitems()}
        self.folder: Path | None = None

    @cached_property
    def analysis(self) -> RunAnalysis:
        """The luck test, the cost scenarios, the forecast statistics and the verdict."""
        return analyze(self.record, self._reads_levels)

    def _reads_levels(self) -> str | None:
        run, dated = self._prepared, np.flatnonzero(~np.isnan(self.record.forecasts.value).all(axis=1))
        if run.signal is None or not len(dated):
            return None
        last = run.schedule.first + int(dated[-1])
        return reads_levels(
            run.signal, run.bars, run.schedule, last, ranks=not isinstance(run.rule, LongFlat)
        )

    @cached_property
    def summary(self) -> dict[str, Any]:
        record, market = self.record, self.record.market
        benchmarks: dict[str, Any] = {name: dict(figures) for name, figures in record.metrics.items()}
        if "index" in benchmarks:
            benchmarks["index"]["name"] = record.index_name
        summary = {
            "format": FORMAT,
            "title": record.title,
            **benchmarks.pop("strategy"),
            "drawdowns": worst_drawdowns(record.ledger.equity, market.dates),
            "bars": len(market),
            "bars_per_year": record.bars_per_year,
            "start": market.bars.date_text(0),
            "end": market.bars.date_text(-1),
            "symbols": len(market.symbols),
            "fill": market.fill,
            "ruined_on": None if record.ledger.ruined_on is None else market.bars.date_text(-1),
            "verified_difference": record.verified,
            "fits": record.fit_counts,
            "trained_until": record.forecasts.trained_until,
            "benchmarks": benchmarks,
            "notes": list(dict.fromkeys(record.notes)),
            "flagged_bars": record.flagged.astype({"date": str, "symbol": str}).to_dict("records"),
            "command": record.command,
        }
        return summary | self.analysis.summary()

    @cached_property
    def account(self) -> pd.DataFrame:
        """Equity, cash, exposure and costs on each date, and the benchmarks' equity."""
        benchmarks = {name: curve for name, curve in self.record.curves.items() if name != "strategy"}
        account = self._analyses["equity"]().assign(**benchmarks)
        return account.set_axis(self.record.dataset.with_zone(account.index))

    @property
    def metrics(self) -> pd.DataFrame:
        """Each figure for the strategy, beside the benchmarks."""
        return pd.DataFrame(self.record.metrics, dtype=float)

    @property
    def track(self) -> pd.DataFrame:
        """The series that the tests of skill start from."""
        return self.analysis.track.table(self.account.index)

    @property
    def config(self) -> dict[str, Any]:
        """The contents of config.toml."""
        return tomllib.loads(self._config_text())

    def _config_text(self) -> str:
        return config_text(self.record.settings, self._prepared.data_hash)

    @cached_property
    def forecasts(self) -> pd.DataFrame:
        return self._table("forecasts")

    @cached_property
    def positions(self) -> pd.DataFrame:
        return self._table("positions")

    @cached_property
    def trades(self) -> pd.DataFrame:
        return self._table("trades")

    @property
    def fits(self) -> pd.DataFrame:
        return self._dated(self.record.forecasts.fits)

    @property
    def learnt(self) -> pd.DataFrame:
        """The Series that `fit` returned, as `date`, `note`, `name` and `value`."""
        tables = [
            table.rename_axis(columns="name").stack().dropna().rename("value").reset_index().assign(note=note)
            for note, table in self.record.forecasts.learnt.items()
        ]
        columns = ["date", "note", "name", "value"]
        return (
            self._dated(pd.concat(tables, ignore_index=True)[columns])
            if tables
            else pd.DataFrame(columns=columns)
        )

    @property
    def importances(self) -> pd.DataFrame:
        """The note of that name, with a row for each refit and a column for each input."""
        table = self.record.forecasts.learnt.get("importances")
        return pd.DataFrame() if table is None else table.set_axis(self.record.dataset.with_zone(table.index))

    def model(self, date: Day | None = None) -> Signal:
        """The fitted signal in force on that date, or on the last. It is fitted again, to the same result."""
        return self._fitted(date).model

    def fit_notes(self, date: Day | None = None) -> Any:
        """What `fit` returned at the refit in force on that date, as it was: models and tables too."""
        return self._fitted(date).returned

    def _fitted(self, date: Day | None) -> Fitted:
        run = self._prepared
        if run.signal is None:
            raise UserError("A run on given forecasts has no model.")
        bar = run.schedule.last
        if date is not None:
            moment = end_of("The date", date)
            if moment.tz is not None:  # bars whose times came with a zone are in UTC
                moment = moment.tz_convert(None) if run.dataset.zoned else moment.tz_localize(None)
            bar = int(run.bars.dates.searchsorted(moment, "right")) - 1
        if bar < run.schedule.first:
            raise UserError(f"No model is in force on {date}: the first was fitted on {run.period['start']}.")
        fitted = fitted_on(run.signal, run.bars, run.schedule, bar)
        if run.signal.warm_refits:  # given to another run, it would go on from what it has learnt
            fitted.model.trained_until = max(run.bars.date_text(bar), run.signal.training_ends() or "")
        return fitted

    def _table(self, name: str) -> pd.DataFrame:
        return self._dated(self._analyses[name]())

    def _dated(self, table: pd.DataFrame) -> pd.DataFrame:
        dataset = self.record.dataset
        return table.assign(date=dataset.with_zone(table["date"])) if dataset.zoned and len(table) else table

    @property
    def analyzers(self) -> dict[str, Any]:
        """The analyses of the Backtrader analyzers that were passed in, by lower-case class name."""
        return {name: analysis() for name, analysis in self._analyses.items() if name not in RECORDERS}

    def save(self, folder: FilePath | None = None) -> Path:
        """Writes the output folder: `folder`, or a new one in results/."""
        tables: dict[str, LazyTable] = {
            "equity": self.account.reset_index(),
            "track": self.track.reset_index(),
        }
        tables |= {name: partial(self._table, name) for name in ("forecasts", "positions", "trades")}
        tables |= {name: table for name in ("fits", "learnt") if len(table := getattr(self, name))}
        texts = {
            "config.toml": self._config_text(),
            "report.html": render(self.record, self.analysis),
        }
        check = partial(check_folder, stems=FILE_STEMS, inputs=input_paths(self.record.settings))
        folder = folder or new_folder_name(self.record.title)
        self.folder = write_folder(folder, self.summary, tables, texts, check)
        announce_tries(self.folder)
        return self.folder

    def __getstate__(self) -> bytes:
        """Backtrader and the signal stay behind. A user's rule goes by value, as it does to a worker."""
        self.analysis  # noqa: B018 - it still needs the signal
        analyses = {name: partial(copy, analysis()) for name, analysis in self._analyses.items()}
        hashed = SimpleNamespace(data_hash=self._prepared.data_hash)
        return cloudpickle.dumps(vars(self) | {"_analyses": analyses, "_prepared": hashed})

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(cloudpickle.loads(state))

    def plot(self) -> Any:
        """A Plotly figure of the equity, the benchmarks and the band of no-skill outcomes."""
        return equity_figure(self.record, self.analysis)

    def __repr__(self) -> str:
        return summary_text(self.record, self.analysis)

    def _repr_html_(self) -> str:
        return notebook_html(self.record, self.analysis)
