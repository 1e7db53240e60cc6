"""Auditing a signal: does it see the future, and does it give the same answers twice?"""

from dataclasses import dataclass, field
from typing import Any, Never, Unpack

import numpy as np

from ..core.plugins.user_state import leaving_no_state
from ..feeds.sources.kinds import DataSource
from .audit_runs import AuditRuns, attempt
from .plugins import plugin_name
from .settings import Options, SignalSpec, settings_from


@dataclass(frozen=True)
class CheckReport:
    """`findings` has each check's fault, or None where it passed. `skipped` says why others were not made."""

    signal: str
    findings: dict[str, str | None]
    seconds_per_fit: float | None = None
    seconds_per_bar: float | None = None
    skipped: dict[str, str] = field(default_factory=dict)

    @property
    def passed(self) -> bool:
        return not any(self.findings.values())

    def __str__(self) -> str:
        lines = [
            f"FAIL  {name}: {fault}" if fault else f"ok    {name}" for name, fault in self.findings.items()
        ]
        lines += [f"skip  {name}: {reason}" for name, reason in self.skipped.items()]
        if self.seconds_per_fit is not None and self.seconds_per_bar is not None:
            lines.append(
                f"Time: {self.seconds_per_fit * 1e3:,.3f} ms a fit, "
                f"{self.seconds_per_bar * 1e3:,.3f} ms a bar."
            )
        return "\n".join([*lines, f"{self.signal} {'passes' if self.passed else 'fails'}."])


class CheckFailed(AssertionError):
    def __init__(self, report: CheckReport) -> None:
        super().__init__(report)
        self.report = report


def check_signal(
    signal: SignalSpec, data: DataSource | None = None, **settings: Unpack[Options[Never]]
) -> CheckReport:
    """Audits a signal, and raises `CheckFailed` with the first offending date if it fails."""
    report = audit(signal, data, **settings)
    if not report.passed:
        raise CheckFailed(report)
    return report


def audit(signal: Any, data: DataSource | None = None, **values: Any) -> CheckReport:
    """Uses the last bars of `data`, or a small invented market."""
    settings = settings_from({"signal": signal, "data": data, **values})
    runs = AuditRuns(settings)
    with leaving_no_state(runs.signal):
        return _report(runs, plugin_name(signal))


def _report(runs: AuditRuns, name: str) -> CheckReport:
    # The order matters: state left behind by one run must show in the next, so the first two start clean.
    apart = attempt(runs.on_workers)
    backwards = attempt(runs.backwards)
    expected = attempt(runs.run)
    if isinstance(expected, str) or np.isnan(expected.value).all():
        return CheckReport(
            name, {"It runs": expected if isinstance(expected, str) else "it gave no forecast at all."}
        )
    state = "Keep state on self, not in a global or on the class"
    findings = {
        "It runs": None,
        "The same seed gives the same forecasts": runs.compare(
            expected, attempt(runs.run), f"on a second run. Draw random numbers from past.rng(). {state}"
        ),
        "Altering the future changes nothing": runs.first_fault(
            expected, runs.altered, "when later bars changed"
        ),
        "Ending the data earlier changes nothing": runs.first_fault(
            expected, runs.shortened, "when the data ended sooner"
        ),
        "Refits are independent": runs.compare(
            expected, backwards, f"with the refits in reverse order. {state}"
        ),
        "Workers agree": runs.compare(expected, apart, f"in a worker process. {state}"),
        "It is not too good to be true": runs.too_good(),
        "Rescaling adjusted prices moves no sign or rank": runs.levels(),
        "Late listings, gaps and constant prices": runs.untidy(),
    }
    skipped = {}
    if unsent := runs.workers.unsent:
        del findings["Workers agree"]
        skipped["Workers agree"] = f"it cannot be sent to a worker ({unsent}), so runs use one core."
    return CheckReport(name, findings, *runs.timings(), skipped)
