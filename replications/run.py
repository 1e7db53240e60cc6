"""A replication, from end to end."""

from importlib import import_module
from typing import Unpack

from ..backtests.config import plain_settings
from ..backtests.output.folder import check_folder
from ..backtests.provenance import input_paths
from ..backtests.settings import ReplicationOptions, pick, settings_from
from ..core.console import note
from ..core.errors import UserError, unknown
from ..feeds.sources.kinds import DataSource
from . import PAPERS, SETTINGS
from .experiments import Request
from .result import FILE_STEMS, Replication


def replicate(
    paper: str,
    data: DataSource | None = None,
    *,
    full: bool = False,
    quick: bool = False,
    **settings: Unpack[ReplicationOptions],
) -> Replication:
    """Reruns the experiment of `golovachev`, `hansson` or `chen`, and checks each of the paper's claims.

    `full` adds the slower extensions. `quick` barely trains, to try the data and the installation. `settings`
    are those of `backtest` that a paper leaves open. Files are written only if `out` is given.
    """
    if not isinstance(paper, str) or paper not in PAPERS:
        raise unknown("paper", str(paper), PAPERS)
    for name in settings:
        if name not in SETTINGS:
            raise unknown("setting of a replication", name, SETTINGS)
    chosen = settings_from({"data": data, **settings})
    if chosen["benchmark"] is not None and paper != "golovachev":
        raise UserError(f"{paper} compares each index with holding it, so it takes no --benchmark.")
    inputs = input_paths(plain_settings(chosen))
    if chosen["out"] is not None:
        check_folder(chosen["out"], FILE_STEMS, inputs)
    reader = pick(chosen, "columns", "date_format", "adjusted")
    request = Request(
        full=full, quick=quick, reader=reader, **pick(chosen, "data", "benchmark", "jobs", "refresh")
    )
    note(f"Replicating {PAPERS[paper]}.")
    experiment = import_module(f".{paper}.experiment", __package__).run(request)
    result: Replication = import_module(f".{paper}.page", __package__).write(experiment)
    result.quick, result.inputs = quick, inputs
    if chosen["out"] is not None:
        result.save(chosen["out"])
    return result
