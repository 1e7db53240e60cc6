"""Where tasks run: in this process, on this machine's cores, or on a Dask cluster."""

import time
import warnings
from collections.abc import Callable, Generator
from concurrent.futures import BrokenExecutor
from pickle import PicklingError
from typing import Any, Self

from threadpoolctl import threadpool_limits

from ..core.console import note
from ..core.errors import RESUME_HINT, UserError
from .cluster import Cluster

WORKERS_PAY_SECONDS = 4.0  # starting workers takes over a second


class Workers:
    """With `jobs` None, tasks go to all cores once that looks worth it.

    `cluster` is a Dask scheduler's address. It takes the place of `jobs`, and needs a `with` block.
    """

    def __init__(self, jobs: int | None = None, cluster: str | None = None) -> None:
        self.jobs, self.address = jobs, cluster
        self._cluster: Cluster | None = None
        self._seconds = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._cluster is not None:
            self._cluster.close()
            self._cluster = None

    def map(self, work: Callable[..., Any], tasks: list[tuple[Any, ...]]) -> Generator[Any]:
        """`work(*task)` for each task, in order."""
        if self.address is not None and tasks:
            self._cluster = self._cluster or Cluster(self.address)
            yield from self._cluster.map(work, tasks)
            return
        began = time.monotonic()
        try:
            yield from _on_cores(work, tasks, self.jobs)
        except BrokenExecutor as error:
            raise UserError(f"A worker process died, perhaps for lack of memory. {RESUME_HINT}") from error
        self._seconds += time.monotonic() - began
        if self.jobs is None and self._seconds > 2 * WORKERS_PAY_SECONDS:
            self.jobs = -1  # all cores from now on, without timing the first tasks again


def _on_cores(work: Callable[..., Any], tasks: list[tuple[Any, ...]], jobs: int | None) -> Generator[Any]:
    done = 0
    # One numerical thread here, as in each worker: sums split over threads round differently.
    with threadpool_limits(1):
        durations: list[float] = []
        while done < len(tasks):
            left = len(tasks) - done
            if left > 1 and jobs != 1 and (jobs is not None or _workers_pay(durations, left)):
                break
            began = time.perf_counter()
            result = work(*tasks[done])
            durations = [*durations[-200:], time.perf_counter() - began]
            done += 1
            yield result
    if done < len(tasks):
        from joblib import Parallel, delayed, parallel_config

        # After a plugin's error the other tasks are dropped on purpose.
        warnings.filterwarnings("ignore", r"(?s).*You could benefit from adjusting", module="joblib")
        # loky takes a worker that has loaded torch for a leak, and replaces it. No task is lost.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs", module="joblib")
        with parallel_config("loky", inner_max_num_threads=1):
            workers = Parallel(jobs or -1, return_as="generator", max_nbytes="100K")
        try:
            for result in workers(delayed(work)(*task) for task in tasks[done:]):
                done += 1
                yield result
        except PicklingError:
            note("The plugin holds something that cannot be sent to a worker, so it runs on one core.")
            yield from _on_cores(work, tasks[done:], 1)


def _workers_pay(durations: list[float], left: int) -> bool:
    """The first block also loads libraries and compiles, so alone it counts only when it was very slow."""
    if len(durations) == 1:
        return durations[0] > 4 * WORKERS_PAY_SECONDS
    if sum(durations[1:]) > WORKERS_PAY_SECONDS:  # a study mixes quick blocks with slow ones
        return sum(durations[1:]) / len(durations) * left > WORKERS_PAY_SECONDS
    return bool(durations) and min(durations[-3:]) * left > WORKERS_PAY_SECONDS
