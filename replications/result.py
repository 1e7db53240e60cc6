"""What a replication returns."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from ..backtests.config import FORMAT
from ..backtests.output.folder import check_folder, new_folder_name, write_folder
from ..feeds.sources.kinds import FilePath
from ..reports.page import Banner, Section, Table, render_page
from ..reports.terminal import MAX_WIDTH, table_lines, wrapped
from .claims import Claim, claims_frame, claims_section, verdict

FILE_STEMS = ("claims", "results", "scores", "equity", "forecasts", "statistics", "report")
QUICK = "This is the quick version, with too little training to say anything about the paper."


@dataclass
class Replication:
    """`tables` have the contents of the CSV files. `terms` say what the two verdicts on a claim assume."""

    paper: str
    title: str
    subtitle: str
    terms: Sequence[str]
    checked: Sequence[Claim]
    main_table: Table
    sections: Sequence[Section]
    tables: Mapping[str, pd.DataFrame]
    quick: bool = False
    folder: Path | None = None
    inputs: Sequence[Path] = ()

    @property
    def claims(self) -> pd.DataFrame:
        """A row for each claim, with a criterion, a figure and a verdict for `paper` and for `strict`."""
        return claims_frame(self.checked)

    @property
    def verdict(self) -> Banner:
        found = verdict(self.checked, self.terms)
        return Banner(QUICK, [found.headline, *found.sentences], "warning") if self.quick else found

    @property
    def summary(self) -> dict[str, Any]:
        claims = json.loads(self.claims.to_json(orient="records"))
        return {"format": FORMAT, "paper": self.paper, "quick": self.quick, "claims": claims}

    def save(self, folder: FilePath | None = None) -> Path:
        """Writes the output folder: `folder`, or a new one in results/."""
        sections = [claims_section(self.checked), *self.sections]
        texts = {"report.html": render_page(self.title, self.verdict, sections, subtitle=self.subtitle)}
        folder = folder or new_folder_name(f"replicate {self.paper}")
        check = partial(check_folder, stems=(*FILE_STEMS, *self.tables), inputs=self.inputs)
        self.folder = write_folder(folder, self.summary, {"claims": self.claims, **self.tables}, texts, check)
        return self.folder

    def __repr__(self) -> str:
        """The main table, and each claim with its verdicts."""
        claims = []
        for place, claim in enumerate(self.checked, 1):
            paper, strict = claim.words()
            words = paper + (f"; strict test {strict}" if strict else "")
            claims += wrapped(claim.text, MAX_WIDTH, f"{place:>2}  {words:<38}")
            for said in claim.explained():
                claims += wrapped(f"({said})", MAX_WIDTH, " " * 42) if ": " in said else []
        verdict = self.verdict
        paragraphs = [
            wrapped(self.subtitle, MAX_WIDTH),
            table_lines(self.main_table, MAX_WIDTH),
            claims,
            [verdict.headline, *(line for s in verdict.sentences for line in wrapped(s, MAX_WIDTH, "- "))],
        ]
        return "\n\n".join("\n".join(lines) for lines in paragraphs)
