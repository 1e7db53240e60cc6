"""Where tasks run: in this process, on this machine's cores, or on a Dask cluster."""

import copyreg
import operator
import re
import time
import warnings
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import BrokenExecutor
from contextlib import AbstractContextManager
from pickle import PicklingError
from types import LazyImportType
from typing import Any

from threadpoolctl import threadpool_limits
lazy from joblib import Parallel, delayed, parallel_config

from .cluster import Cluster
from .console import note
from .errors import RESUME_HINT, UserError

WORKERS_PAY_SECONDS = 4.0  # starting workers takes over a second


# A plugin's `lazy import` is resolved on its way to a worker, since it cannot be pickled as it is.
copyreg.pickle(LazyImportType, lambda name: (operator.getitem, ([name.resolve()], 0)))


class Workers(AbstractContextManager):
    """With `jobs` None, tasks go to all cores once that looks worth it.

    A `cluster` takes the place of `jobs`, and needs a `with` block.
    `unsent` is the reason, if any, why tasks could not be sent to workers and ran in this process.
    """

    def __init__(self, jobs: int | None = None, cluster: Cluster | None = None) -> None:
        self.jobs, self._cluster = jobs, cluster
        self.unsent: str | None = None
        self._timed, self._seconds, self._longest = 0, 0.0, 0.0

    def __exit__(self, *exception: object) -> None:
        if self._cluster is not None:
            self._cluster.close()

    def map(self, work: Callable[..., Any], tasks: list[tuple[Any, ...]]) -> Generator[Any]:
        """`work(*task)` for each task, in order."""
        if self._cluster is not None and tasks:
            yield from self._cluster.map(work, tasks)
            return
        left = deque(tasks)
        # One numerical thread here, as in each worker: sums split over threads round differently.
        with threadpool_limits(1):
            while left:
                if len(left) > 1 and self._workers_pay(len(left)):
                    yield from self._on_cores(work, left)
                    continue
                began = time.perf_counter()
                result = work(*left.popleft())
                took = time.perf_counter() - began
                self._timed, self._seconds = self._timed + 1, self._seconds + took
                self._longest = max(self._longest, took)
                yield result

    def _workers_pay(self, left: int) -> bool:
        """Whether all the work is long. The longest task is left out: it loads libraries and compiles."""
        if self.jobs is not None:
            return self.jobs != 1
        typical = (self._seconds - self._longest) / max(self._timed - 1, 1)
        return typical * (self._timed + left) > WORKERS_PAY_SECONDS

    def _on_cores(self, work: Callable[..., Any], left: deque[tuple[Any, ...]]) -> Generator[Any]:
        # After a plugin's error the other tasks are dropped on purpose.
        warnings.filterwarnings("ignore", r"(?s).*You could benefit from adjusting", module="joblib")
        # loky takes a worker that has loaded torch for a leak, and replaces it. No task is lost.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs", module="joblib")
        with parallel_config("loky", inner_max_num_threads=1):
            workers = Parallel(self.jobs or -1, return_as="generator", max_nbytes="100K")
        try:
            for result in workers([delayed(work)(*task) for task in left]):
                left.popleft()
                yield result
        except PicklingError as error:
            causes = re.findall(r"(?m)^\w+Error: .*", str(error.__cause__))  # loky sends a traceback as text
            self.jobs, self.unsent = 1, (causes or [str(error)])[-1]
            note(f"The plugin cannot be sent to a worker ({self.unsent}), so it runs on one core.")
        except BrokenExecutor as error:
            raise UserError(f"A worker process died, perhaps for lack of memory. {RESUME_HINT}") from error
