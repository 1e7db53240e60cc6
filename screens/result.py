"""What a screen returns."""

import json
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pandas as pd
lazy from plotly.graph_objects import Figure

from ..backtests.config import FORMAT, command_line, config_text, shell_line
from ..backtests.output.folder import check_folder, new_folder_name, write_folder
from ..backtests.provenance import input_paths
from ..feeds.bars import Bars
from ..feeds.dataset import Dataset
from ..feeds.sources.kinds import FilePath
from .findings import Findings
from .page import render, running_figure
from .text import summary_text

FILE_STEMS = ("results", "ic", "config", "report")
MOST_TYPED = 20  # formulas in a command


class ScreenResult:
    """A finished screen. Its tables have the best formula first.

    `results` has a row for each formula. `ic` has a column for each, with its rank IC on each bar, or the
    mean of each stretch where there are over 5,000. `correlations` says how alike each two rank the symbols.
    """

    def __init__(
        self,
        findings: Findings,
        dataset: Dataset,
        bars: Bars,
        horizons: Sequence[int],
        config: dict[str, Any],
        notes: list[str],
    ) -> None:
        self.results: pd.DataFrame = findings.results
        self.correlations: pd.DataFrame = findings.correlations
        self.ic: pd.DataFrame = findings.ic.set_axis(dataset.with_zone(bars.dates[findings.ic.index]))
        self.folder: Path | None = None
        self._dataset, self._bars, self._first = dataset, bars, int(findings.ic.index[0])
        self._horizons, self._config, self._notes = horizons, config, notes

    @property
    def survivors(self) -> dict[str, str]:
        """The formulas that survive, by name, as `evaluate` and `screen` take them."""
        return self.results["formula"][self.results["survives"]].to_dict()

    @cached_property
    def summary(self) -> dict[str, Any]:
        bars = self._bars[self._first :]
        return {
            "format": FORMAT,
            "kind": "screen",
            "data": self._dataset.name,
            "symbols": len(bars.symbols),
            "bars": len(bars),
            "start": bars.date_text(0),
            "end": bars.date_text(-1),
            "fill": self._config["fill"],
            "horizon": self._config["horizon"],
            "horizons": list(self._horizons),
            "formulas": len(self.results),
            "survivors": list(self.survivors),
            "survivorship_bias": self._dataset.survivors,
            "notes": self._notes,
            "command": self._command(),
            "results": json.loads(self.results.reset_index().to_json(orient="records", double_precision=15)),
        }

    def _command(self) -> str:
        settings = dict(self._config)
        named = settings.pop("formulas")
        if isinstance(named, str):
            words = [named]
        elif len(named) <= MOST_TYPED and all(
            name == text or name.isidentifier() for name, text in named.items()
        ):
            words = [text if name == text else f"{name} = {text}" for name, text in named.items()]
        else:
            return "nextbar screen --config config.toml"
        return f"nextbar screen {shell_line(words)}{command_line(settings).removeprefix('nextbar')}"

    def save(self, folder: FilePath | None = None) -> Path:
        """Writes the output folder: `folder`, or a new one in results/."""
        ic = self.ic.rename(columns={"date": "formula date"}).reset_index(names="date")
        texts = {
            "config.toml": config_text(self._config, self._bars.digest()),
            "report.html": render(self.summary, self.ic, self.correlations),
        }
        tables = {"results": self.results.reset_index(), "ic": ic}
        check = partial(check_screen_folder, plain=self._config)
        self.folder = write_folder(folder or new_folder_name("screen"), self.summary, tables, texts, check)
        return self.folder

    def plot(self) -> Any:
        """A Plotly figure of the running sum of the leading formulas' rank IC."""
        return Figure(running_figure(self.summary, self.ic))

    def __repr__(self) -> str:
        return summary_text(self.summary)


def check_screen_folder(folder: FilePath, plain: dict[str, Any]) -> list[Path]:
    return check_folder(folder, FILE_STEMS, input_paths({**plain, "formulas": None}))
