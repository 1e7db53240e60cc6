"""Finished runs and studies side by side."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
lazy from plotly.graph_objects import Figure

from ..analyzers.forecasts.leaks import implausible_profit
from ..analyzers.returns.drawdowns import worst_drawdowns
from ..analyzers.returns.performance import defined
from ..backtests.config import FORMAT
from ..backtests.output.earlier_run import SUMMARY
from ..backtests.output.folder import new_folder_name, write_folder
from ..backtests.output.tries import same_data, saved_in
from ..backtests.result import Result
from ..core.errors import UserError
from ..core.formats import counted, listing
from ..feeds.calendar import stamp_text
from ..feeds.sources.kinds import FilePath
from ..reports import comparison_page
from ..reports.study.text import banner
from ..studies.result import StudyResult
from .entries import Entry, Finished, entry
from .load import SavedRun, SavedStudy, load
from .shared_bars import SharedBars, growth

FIGURES = (
    "total_return",
    "cagr",
    "sharpe",
    "max_drawdown",
    "active_sharpe",
    "luck_p_value",
    "deflated_sharpe",
)

type Compared = Finished | FilePath


def compare(
    *finished: Compared | Iterable[Compared], like: FilePath | None = None, out: FilePath | None = None
) -> ComparisonResult:
    """Judges runs and studies on the dates that they share, as the variants of one study.

    Each is a result, an output folder, or a folder of those. `like` keeps the ones on the same data as that
    folder. Files are written only if `out` is given.
    """
    found = list(_opened(finished))
    if like is not None:
        config = load(like).config
        found = [each for each in found if same_data(each.config, config)]
    if not found:
        raise UserError("There is no run or study to compare" + (f" on the data of {like}." if like else "."))
    result = ComparisonResult(SharedBars([entry(*pair) for pair in zip(_names(found), found)]))
    if out is not None:
        result.save(out)
    return result


def _opened(items: Iterable[Any]) -> Iterator[Finished]:
    for item in items:
        if isinstance(item, Result | StudyResult | SavedRun | SavedStudy):
            yield item
        elif isinstance(item, str | Path):
            path = Path(item).expanduser()
            inside = list(saved_in(path)) if path.is_dir() and not (path / SUMMARY).exists() else []
            yield from map(load, [saved.folder for saved in inside] or [path])
        elif isinstance(item, Iterable) and not isinstance(item, bytes):
            yield from _opened(item)
        else:
            raise UserError(f"Cannot compare a {type(item).__name__}. Give results, or their output folders.")


def _names(found: Sequence[Finished]) -> list[str]:
    names, seen = [], Counter[str]()
    for each in found:
        name = each.folder.resolve().name if each.folder else each.summary["title"]
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return names


class ComparisonResult:
    """A study shows by its variant that is best on the shared dates, and counts with all of them."""

    def __init__(self, shared: SharedBars) -> None:
        self._shared, self._trials, self._entries = shared, shared.trials, shared.entries
        self._names = pd.Index([each.name for each in self._entries], name="name")
        self._leaders = shared.table.loc[self._trials.ranking, "entry"].drop_duplicates().sort_values().index
        self.folder: Path | None = None

    @cached_property
    def results(self) -> pd.DataFrame:
        """A row for each run or study, with its figures on the shared dates."""
        table = self._shared.table.assign(deflated_sharpe=self._trials.deflated_sharpes)
        first = table["entry"].to_numpy()[self._trials.twins[self._leaders]]
        about = {
            "title": [each.summary["title"] for each in self._entries],
            "variant": table["label"][self._leaders].tolist(),
            "tries": [len(each.tracks) + len(each.unseen) for each in self._entries],
            "same_as": [None if twin == at else self._names[twin] for at, twin in enumerate(first)],
        }
        figures = table.loc[self._leaders, list(FIGURES)].set_axis(self._names)
        return pd.DataFrame(about, self._names).join(figures)

    @cached_property
    def settings(self) -> pd.DataFrame:
        """Those that differ, as they are typed. A setting that does not apply is missing."""
        table = pd.DataFrame([each.settings for each in self._entries], self._names, dtype=str)
        return table.loc[:, table.nunique(dropna=False) > 1]

    @cached_property
    def equity(self) -> pd.DataFrame:
        """The growth of 1 on the shared dates, with a column for each run or study."""
        curves = {name: growth(self._trials.returns[at]) for name, at in zip(self._names, self._leaders)}
        return pd.DataFrame(curves, self._shared.dates.rename("date"))

    @cached_property
    def summary(self) -> dict[str, Any]:
        shared, trials, tests = self._shared, self._trials, self._trials.summary()
        track, at = shared.tracks[trials.best], int(shared.table["entry"][trials.best])
        rows = [self._row(name) for name in self._names]
        leak = implausible_profit(track.active, shared.bars_per_year)
        warning = self._entries[at].warning or (leak and f"No verdict on skill: {leak}.")
        summary = {
            "format": FORMAT,
            "title": f"Comparison of {counted(len(rows), 'result')}",
            "variants": tests["distinct"],
            **tests,
            "skill": tests["skill"] and not warning,
            "implausible": warning,
            "cautions": self._entries[at].cautions,
            "failed": 0,
            "luck_hurdle": trials.hurdle * shared.bars_per_year**0.5,
            "start": stamp_text(shared.dates[0]),
            "end": stamp_text(shared.dates[-1]),
            "bars": len(shared.dates),
            "bars_per_year": shared.bars_per_year,
            "trained_until": shared.trained_until,
            "varied": list(self.settings),
            "best": rows[at],
            "benchmark": {"name": "equal weights", "partial": False}
            | shared.figures(track.market - track.market_costs, track.cash),
            "runs": rows,
            "undefined": trials.reasons,
            "notes": self._notes(),
        }
        found = banner(summary)
        return summary | {"headline": found.headline, "verdict": list(found.sentences)}

    def _row(self, name: str) -> dict[str, Any]:
        row = self.results.loc[name]
        return {
            "name": name,
            "label": f"{name} ({row['variant']})" if row["variant"] else name,
            "title": row["title"],
            "tries": int(row["tries"]),
            "same_as": None if pd.isna(row["same_as"]) else row["same_as"],
            **defined({figure: row[figure] for figure in FIGURES}),
            "drawdowns": worst_drawdowns(self.equity[name].to_numpy(), self.equity.index),
            "settings": self.settings.loc[name].dropna().to_dict(),
        }

    def _notes(self) -> list[str]:
        entries, bars = self._entries, len(self._shared.dates)
        subjects: dict[str, list[Entry]] = {
            "Only the shared dates are compared, which leaves out some of": [
                each for each in entries if len(each.dates) > bars
            ],
            f"These ran on other data than {entries[0].name}": [
                each for each in entries if not same_data(each.config, entries[0].config)
            ],
            "These studies kept only their best variant's returns, so the rest count by Sharpe ratio": [
                each for each in entries if each.unseen
            ],
            "These are of format 1, so their returns before costs are estimated from equity.csv": [
                each for each in entries if each.summary["format"] == 1
            ],
            "These may have looked ahead": [each for each in entries if each.warning],
        }
        notes = [
            f"{text}: {listing([each.name for each in these], 6, 99)}."
            for text, these in subjects.items()
            if these
        ]
        if (until := self._shared.trained_until) and not self._trials.untestable:
            notes.append(f"A model's training data may run to {until}, so only later dates are compared.")
        if twins := len(self._trials.traded) - len(self._trials.distinct):
            notes.append(f"{twins:,} of the tries repeat another's returns exactly, and count once.")
        return notes

    def save(self, folder: FilePath | None = None) -> Path:
        """Writes the output folder: `folder`, or a new one in results/."""
        table = self.results.join(self.settings, suffixes=("", " (setting)"))
        tables = {"comparison": table.reset_index(), "growth": self.equity.reset_index()}
        texts = {"report.html": comparison_page.render(self.summary, self.equity)}
        self.folder = write_folder(folder or new_folder_name("comparison"), self.summary, tables, texts)
        return self.folder

    def plot(self) -> Any:
        """A Plotly figure of `equity`."""
        return Figure(comparison_page.equity_chart(self.summary, self.equity).figure)

    def __repr__(self) -> str:
        return comparison_page.summary_text(self.summary)
