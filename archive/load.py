"""A saved run or study, with the tables and names of the result that wrote it."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
lazy from plotly.graph_objects import Figure

from ..analyzers.returns.track import SERIES, Track
from ..backtests.output.earlier_run import BEST
from ..backtests.output.equity_series import EquitySeries
from ..backtests.output.saved import SavedFolder
from ..core.errors import UserError
from ..feeds.calendar import accrual_years
from ..feeds.sources.kinds import FilePath
from ..reports import charts, terminal
from ..reports.page import Banner, Table
from ..reports.run.tables import METRICS


def load(folder: FilePath) -> SavedRun | SavedStudy:
    """Opens the output folder of a run or a study, without running anything."""
    path = Path(folder).expanduser()
    kind = SavedFolder(path).kind
    if kind is None:
        raise UserError(f"{path} holds another kind of result. Give the output folder of a run or a study.")
    return SavedRun(path) if kind == "run" else SavedStudy(path)


class SavedRun(SavedFolder, EquitySeries):
    """A run as its folder has it. See `Result` for the tables."""

    @cached_property
    def account(self) -> pd.DataFrame:
        needed = ("equity", "net_exposure", "commission", "slippage", "borrow", "interest", "equal_weights")
        return self.table("equity", *needed).set_index("date")

    @property
    def metrics(self) -> pd.DataFrame:
        benchmarks = pd.DataFrame(self.summary["benchmarks"]).drop("name", errors="ignore")
        names = dict.fromkeys([*benchmarks.index, "trades", "skipped_orders", "settlements", "hit_rate"])
        strategy = pd.Series({name: self.summary[name] for name in names}, name="strategy")
        return pd.concat([strategy, benchmarks], axis=1).astype(float)

    @cached_property
    def forecasts(self) -> pd.DataFrame:
        return self.table("forecasts", "forecast")

    @cached_property
    def positions(self) -> pd.DataFrame:
        return self.table("positions", "target_weight", "weight", "shares")

    @cached_property
    def trades(self) -> pd.DataFrame:
        return self.table("trades", "shares", "price", "value", "commission", "slippage")

    @cached_property
    def fits(self) -> pd.DataFrame:
        return self.table("fits") if self.has("fits") else pd.DataFrame()

    @cached_property
    def learnt(self) -> pd.DataFrame:
        return self.table("learnt", "value") if self.has("learnt") else pd.DataFrame()

    @cached_property
    def track(self) -> pd.DataFrame:
        if self.has("track"):
            return self.table("track", *SERIES).set_index("date")
        return self._track_of_format_1().table(self.account.index)

    def _track_of_format_1(self) -> Track:
        """From equity.csv, with the costs of equal weights left in."""
        account, before = self.account.iloc[1:], self.equity.to_numpy()[:-1]
        gain = account["equity"].to_numpy() - before
        paid = account[["commission", "slippage", "borrow"]].sum(axis=1).to_numpy()
        opening = (account["net_exposure"] * account["equity"] + account["interest"]).to_numpy() - gain - paid
        closing = self.account["net_exposure"].to_numpy()[:-1]
        exposure = closing if self.summary["fill"] == "next-close" else opening / before
        market = self.account["equal_weights"].pct_change().fillna(0).to_numpy()[1:]
        cash = self.config.get("risk_free", 0.0) * accrual_years(self.account.index)
        return Track(
            self.returns.to_numpy(), (gain + paid) / before, exposure, market, np.zeros_like(cash), cash
        )

    def plot(self) -> Any:
        """A Plotly figure of the equity and the benchmarks."""
        return _curves(self.account.filter(["equity", "equal_weights", "index"]))

    def __repr__(self) -> str:
        metrics = self.metrics
        rows = [[label, *map(show, metrics.loc[key])] for key, (label, show) in METRICS.items()]
        return _text(self, Table("Performance after costs", ["", *metrics], rows))


class SavedStudy(SavedFolder):
    """A study as its folder has it. See `StudyResult` for the tables."""

    @cached_property
    def results(self) -> pd.DataFrame:
        return self.table("results", "total_return", "active_sharpe").set_index("variant")

    @property
    def settings(self) -> pd.DataFrame:
        return self.results.loc[:, :"end"]

    @property
    def best(self) -> int:
        return self.summary["best"]["variant"]

    @cached_property
    def best_run(self) -> SavedRun:
        return SavedRun(self.folder / BEST)

    @cached_property
    def equity(self) -> pd.DataFrame:
        return self.table("equity", "best", "benchmark").set_index("date")

    @cached_property
    def selection(self) -> pd.DataFrame:
        return self.table("selection")

    @cached_property
    def tracks(self) -> pd.DataFrame | None:
        return self.table("tracks") if self.has("tracks") else None

    def plot(self) -> Any:
        """A Plotly figure of `equity`."""
        return _curves(self.equity)

    def __repr__(self) -> str:
        return _text(self)


def _curves(table: pd.DataFrame) -> Any:
    lines = [charts.line(str(name), table.index, curve) for name, curve in table.items()]
    return Figure(charts.figure(lines, y_format=",.0f", log_y=True))


def _text(saved: SavedFolder, *tables: Table) -> str:
    """The verdict is the one that was given at the time."""
    summary = saved.summary
    facts = {
        "Run": summary["title"],
        "Period": f"{summary['start']} to {summary['end']}",
        "Folder": str(saved.folder),
    }
    return terminal.summary(Banner(summary["headline"], summary["verdict"]), facts, tables, summary["notes"])
