"""What a review found: its summary, its tables and its files."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...analyzers.significance import SIGNIFICANT, Undefined
from ...backtests.config import FORMAT
from ...backtests.output.folder import check_folder, new_folder_name, write_folder
from ...core.formats import counted, listing
from ...feeds.calendar import stamp_text
from ...feeds.sources.kinds import FilePath
from ...reports.review import page, text
from ...signals.inputs.labels import Label
from ..records import Evening
from .alarm import MEASURES, expectation, measured
from .fills import costs
from .replay import Replay

FILE_STEMS = ("report", "account", "cones", "mismatches", "revisions", "fills")
USUAL = 1.645  # standard deviations, for a cone that holds nine in ten on any one bar
CONE_COLUMNS = ("measure", "date", "live", "expected", "usual_low", "usual_high", "alarm_low", "alarm_high")
POSSIBLE = {"return": (-np.inf, np.inf), "rank_ic": (-1, 1), "turnover": (0, np.inf)}
GRACE = pd.Timedelta(hours=36)  # from the next bar's date, at midnight UTC, until it has closed everywhere


@dataclass
class Stretch:
    """`backtest` and `live` have a row for each bar. Without data there are no `ics`.

    If the decisions could not be made `again`, `unchecked` says why.
    """

    evenings: list[Evening]
    backtest: pd.DataFrame
    live: pd.DataFrame
    ics: pd.Series | None
    again: Replay | None
    unchecked: str | None

    def judged(self, measure: str) -> tuple[dict[str, Any], pd.DataFrame]:
        """The measure's figures, and its running total in the cone."""
        year = self.evenings[0].bars_per_year
        series = self.ics if measure == "rank_ic" else measured(self.live.assign(rank_ic=np.nan))[measure]
        values = np.empty(0) if series is None else series.to_numpy()
        figures: dict[str, Any] = dict.fromkeys(("expected", "low", "high", "alarm", "bars_to_know"))
        figures |= {"count": len(values), "live": None, "status": "undefined", "reason": None}

        def shown(total: float) -> float:
            return float(np.expm1(total) if measure == "return" else total / len(values))

        if len(values):
            figures["live"] = shown(values.sum())
        try:
            expected = expectation(self.backtest, measure, Label(**self.evenings[0].label).horizon)
            if measure != "turnover":
                figures["bars_to_know"] = expected.values_to_know()
            figures["backtest"] = (
                float(np.expm1(expected.mean * year)) if measure == "return" else expected.mean
            )
            if series is None or not len(values):
                raise Undefined("the data cannot be read" if series is None else "it has no live value yet")
        except Undefined as reason:
            return figures | {"reason": str(reason)}, pd.DataFrame(columns=CONE_COLUMNS)
        counts = np.arange(1, len(values) + 1)
        centre, usual, limit = (
            expected.mean * counts,
            USUAL * expected.spread(counts),
            expected.limits(values),
        )
        curves = [values.cumsum(), centre, centre - usual, centre + usual, centre - limit, centre + limit]
        lowest, highest = POSSIBLE[measure]
        curves = [curve.clip(lowest * counts, highest * counts) for curve in curves]
        cone = pd.DataFrame(dict(zip(CONE_COLUMNS, (measure, series.index, *curves))))
        figures |= {"expected": shown(centre[-1]), "low": shown(curves[4][-1]), "high": shown(curves[5][-1])}
        figures["status"] = "within"
        if (at := expected.first_alarm(values)) is not None:
            side = "above" if curves[0][at] > centre[at] else "below"
            figures |= {"status": side, "alarm": stamp_text(series.index[at])}
        return figures, cone

    @cached_property
    def account(self) -> pd.DataFrame:
        """The first evening and each bar after it, with a backtest on today's data."""
        first = self.evenings[0]
        table = pd.DataFrame(
            [{"date": first.date, "equity": first.account["equity"]}, *self.live.to_dict("records")]
        )
        table = table.reindex(columns=["date", "equity", "return", "turnover"]).assign(stretch=first.stretch)
        table["date"] = pd.to_datetime(table["date"], format="ISO8601")
        again = np.nan if self.again is None else self.again.equity.reindex(table["date"]).to_numpy()
        table = table.assign(backtest_equity=again)
        return table.assign(backtest_return=table["backtest_equity"].pct_change())

    @cached_property
    def summary(self) -> dict[str, Any]:
        first, backtest = self.evenings[0], self.account["backtest_equity"].to_numpy()
        growth = backtest[-1] / backtest[0] - 1 if backtest[0] > 0 else np.nan
        return {
            "stretch": first.stretch,
            "title": first.title,
            "start": first.date,
            "end": self.evenings[-1].date,
            "decisions": len(self.evenings),
            "changes": first.changes,
            "unchecked": self.unchecked,
            "backtest_bars": len(self.backtest),
            "backtest_return": None if np.isnan(growth) else float(growth),
            **{measure: self.judged(measure)[0] for measure in MEASURES},
        }


class Review:
    """`summary` is summary.json. The cones and the alarm are those of the latest stretch."""

    def __init__(
        self,
        stretches: list[Stretch],
        fills: pd.DataFrame | None,
        notes: list[str],
        inputs: Sequence[Path] = (),
    ) -> None:
        self._stretches, self._notes, self._inputs = stretches, notes, inputs
        self._evenings = [evening for each in stretches for evening in each.evenings]
        self._replays = [each.again for each in stretches if each.again]
        self.fills = fills
        self.folder: Path | None = None

    @cached_property
    def account(self) -> pd.DataFrame:
        """The paper account on each bar, before any correction on it, beside the backtest's equity."""
        table = (
            pd.concat([each.account for each in self._stretches]).drop_duplicates("date").set_index("date")
        )
        corrected = [each.stamp for each in self._evenings if each.corrected]
        decided = [each.stamp for each in self._evenings]
        return table.assign(missed=~table.index.isin(decided), corrected=table.index.isin(corrected))

    @property
    def equity(self) -> pd.Series:
        return self.account["equity"]

    @cached_property
    def cones(self) -> pd.DataFrame:
        """Running totals of log return, rank IC and turnover: live, expected, and the limits around that."""
        cones = [cone for measure in MEASURES if len(cone := self._stretches[-1].judged(measure)[1])]
        return pd.concat(cones, ignore_index=True) if cones else pd.DataFrame(columns=CONE_COLUMNS)

    @cached_property
    def mismatches(self) -> pd.DataFrame:
        """A row for each evening on which today's data and code give other targets."""
        return pd.DataFrame(self.summary["mismatches"], columns=["date", "stretch", "cause", "detail"])

    @cached_property
    def revisions(self) -> pd.DataFrame:
        """The values that have changed since an evening saw them, apart from splits and dividends."""
        found = {key: each for again in self._replays[::-1] for key, each in again.revisions.items()}
        return pd.DataFrame(sorted(found.values()), columns=["date", "symbol", "field", "then", "now"])

    @cached_property
    def summary(self) -> dict[str, Any]:
        evenings, latest = self._evenings, self._stretches[-1].summary
        mismatches = [each for again in self._replays for each in again.mismatches]
        summary = {
            "format": FORMAT,
            "title": f"Journal of {latest['title']}",
            "start": evenings[0].date,
            "end": evenings[-1].date,
            "bars_per_year": evenings[-1].bars_per_year,
            "decisions": len(evenings),
            "checked": sum(len(each.evenings) for each in self._stretches if each.again),
            "mismatches": mismatches,
            "causes": dict(Counter(each["cause"] for each in mismatches)),
            "missed": [date for each in evenings for date in each.missed],
            "recorded_late": self._late(),
            "revisions": len(self.revisions),
            "equity": evenings[-1].account["equity"],
            "alarm": any(latest[measure]["alarm"] for measure in MEASURES),
            "false_alarm_chance": SIGNIFICANT,
            **{measure: latest[measure] for measure in MEASURES},
            "stretches": [each.summary for each in self._stretches],
            "costs": None if self.fills is None else self._costs(self.fills),
            "notes": self._all_notes(),
        }
        banner = text.banner(summary)
        return summary | {"headline": banner.headline, "verdict": list(banner.sentences)}

    def _late(self) -> int:
        """How many decisions were made when a later bar had closed, and so could have known it."""
        dates = self.account.index
        following = dict(pairwise(dates))
        made = ((each.stamp, pd.Timestamp(each.made_at).tz_localize(None)) for each in self._evenings)
        return sum(date in following and moment > following[date] + GRACE for date, moment in made)

    def _costs(self, fills: pd.DataFrame) -> dict[str, Any]:
        found, backtest = costs(fills), self._stretches[-1].backtest
        if not found["fills"] or backtest.empty:
            return found
        yearly = float(backtest["turnover"].mean()) * self._evenings[-1].bars_per_year
        return found | {"excess_a_year": found["excess_bps"] / 1e4 * yearly}

    def _all_notes(self) -> list[str]:
        notes = []
        if rounded := [date for again in self._replays for date in again.rounded]:
            notes.append(
                f"On {listing(rounded, 5)} the targets differ only since the vendor re-adjusted its prices, "
                "which is no mismatch. Rounding tips a close call, as does code that reads a price's level."
            )
        if moved := sum(again.moved for again in self._replays):
            notes.append(f"On {counted(moved, 'evening')} the forecasts have changed, but not the targets.")
        if len(self.revisions):
            notes.append(f"{counted(len(self.revisions), 'bar')} came late or changed; see revisions.csv.")
        if corrected := sum(each.corrected for each in self._evenings):
            notes.append(
                f"The account was corrected to your holdings on {counted(corrected, 'evening')}. A "
                "correction is not a return: the returns are those of the assumed fills."
            )
        if alone := self._evenings[-1].left_alone:
            notes.append(f"Held, but not in the data or the equity: {listing(alone)}.")
        return notes + self._notes

    def save(self, folder: FilePath | None = None) -> Path:
        """Writes summary.json, report.html and the tables. By default the folder is a new one in results/."""
        tables = {
            "account": self.account.reset_index(),
            "cones": self.cones,
            "mismatches": self.mismatches,
            "revisions": self.revisions,
            **({} if self.fills is None else {"fills": self.fills}),
        }
        texts = {"report.html": page.render(self.summary, self.account, self.cones, self.revisions)}
        folder = new_folder_name("review") if folder is None else folder
        check = partial(check_folder, stems=FILE_STEMS, inputs=self._inputs)
        self.folder = write_folder(folder, self.summary, tables, texts, check)
        return self.folder

    def __repr__(self) -> str:
        return text.summary_text(self.summary)
