"""Where tasks run: in this process, on this machine's cores or GPUs, or on a Dask cluster."""

import os
import re
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Generator, Hashable, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import AbstractContextManager, ExitStack, closing
from itertools import cycle, islice
from pickle import PicklingError
from typing import Any

from threadpoolctl import threadpool_limits
lazy import psutil
lazy from joblib import Parallel, delayed, parallel_config
lazy from joblib.externals.loky import ProcessPoolExecutor

from .console import note
from .errors import WorkerDied
lazy from .cluster import Cluster

type Task = tuple[Any, ...]

WORKERS_PAY_SECONDS = 4.0  # starting workers takes over a second
SUSPECTS = 16  # tasks that run one at a time after a worker died, to find the one that killed it
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Workers(AbstractContextManager):
    """With `jobs` None, tasks go to all cores once that looks worth it.

    A `cluster` takes the place of `jobs`, and needs a `with` block. Once `wary`, even a lone task goes to a
    worker. `unsent` is the reason, if any, why tasks could not be sent to workers and ran in this process.
    """

    def __init__(self, jobs: int | None = None, cluster: Cluster | None = None) -> None:
        self.jobs, self._cluster, self.wary = jobs, cluster, False
        self.unsent: str | None = None
        self._timed, self._seconds, self._longest = 0, 0.0, 0.0

    def __exit__(self, *exception: object) -> None:
        if self._cluster is not None:
            self._cluster.close()

    def map(self, work: Callable[..., Any], tasks: list[Task], gpus: int = 0) -> Generator[Any]:
        """`work(*task)` for each task, in order. Work for `gpus` gets one process for each of them."""
        if self._cluster is not None and tasks:
            yield from self._cluster.map(work, tasks)
            return
        left = deque(tasks)
        # One numerical thread here, as in each worker: sums split over threads round differently.
        with threadpool_limits(1):
            while left:
                if (len(left) > 1 or self.wary) and self._workers_pay(len(left), gpus):
                    yield from self._on_workers(work, left, gpus)
                    continue
                began = time.perf_counter()
                result = work(*left.popleft())
                took = time.perf_counter() - began
                self._timed, self._seconds = self._timed + 1, self._seconds + took
                self._longest = max(self._longest, took)
                yield result

    def map_surviving(
        self, work: Callable[..., Any], tasks: list[Task], owners: Sequence[Hashable], gpus: int = 0
    ) -> Generator[Any]:
        """As `map`, but a task that kills its worker gives `WorkerDied`, as do its owner's later tasks."""
        left, suspects = deque(zip(owners, tasks)), 0
        dead: dict[Hashable, WorkerDied] = {}
        while left:
            turn = list(islice(left, 1 if suspects else None))
            try:
                with closing(
                    self.map(work, [task for owner, task in turn if owner not in dead], gpus)
                ) as results:
                    for owner, _ in turn:
                        yield dead.get(owner) or next(results)
                        left.popleft()
                    next(results, None)  # lets the workers wind down
                suspects = max(suspects - 1, 0)
            except WorkerDied as death:
                if len(turn) == 1:
                    dead[turn[0][0]] = death
                self.jobs, self.wary, suspects = self.jobs or -1, True, 0 if len(turn) == 1 else SUSPECTS

    def _workers_pay(self, left: int, gpus: int) -> bool:
        """Whether all the work is long. The longest task is left out: it loads libraries and compiles."""
        if self.jobs is not None or gpus:
            return 1 not in (self.jobs, gpus)
        typical = (self._seconds - self._longest) / max(self._timed - 1, 1)
        return typical * (self._timed + left) > WORKERS_PAY_SECONDS

    def _on_workers(self, work: Callable[..., Any], left: deque[Task], gpus: int) -> Generator[Any]:
        # After a plugin's error the other tasks are dropped on purpose.
        warnings.filterwarnings("ignore", r"(?s).*You could benefit from adjusting", module="joblib")
        # loky takes a worker that has loaded torch for a leak, and replaces it. No task is lost.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs", module="joblib")
        jobs, tasks = self.jobs or -1, list(left)
        try:
            for result in _on_gpus(work, tasks, jobs, gpus) if gpus else _on_cores(work, tasks, jobs):
                left.popleft()
                yield result
        except (PicklingError, BrokenExecutor) as error:
            if isinstance(error, BrokenExecutor) and "un-serialize" not in str(error):
                raise WorkerDied.by("".join(re.findall(r"workers are \{(.*?)\}", str(error)))) from error
            causes = re.findall(r"(?m)^\w+Error: .*", str(error.__cause__))  # loky sends a traceback as text
            self.jobs, self.unsent = 1, (causes or [str(error)])[-1]
            note(f"The plugin cannot be sent to a worker ({self.unsent}), so it runs on one core.")


def _on_cores(work: Callable[..., Any], tasks: list[Task], jobs: int) -> Generator[Any]:
    with parallel_config("loky", inner_max_num_threads=1, initializer=_end_with, initargs=(os.getpid(),)):
        workers = Parallel(jobs, return_as="generator", max_nbytes="100K")
    yield from workers([delayed(work)(*task) for task in tasks])


def _on_gpus(work: Callable[..., Any], tasks: list[Task], jobs: int, gpus: int) -> Generator[Any]:
    """Each process sees one card. A process's hold on a card takes memory, and they only queue for it."""
    cards = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(gpus)))).split(",")[:gpus]
    with ExitStack() as stack:
        pools = []
        for card in cards[:jobs] if jobs > 0 else cards:
            seen = ONE_THREAD | {"CUDA_VISIBLE_DEVICES": card}
            pools.append(ProcessPoolExecutor(1, initializer=_end_with, initargs=(os.getpid(),), env=seen))
            stack.callback(pools[-1].shutdown, kill_workers=True)
        futures = deque(pool.submit(work, *task) for task, pool in zip(tasks, cycle(pools)))
        while futures:
            yield futures.popleft().result()


def _end_with(parent: int) -> None:
    """A run that is killed outright cannot stop its workers, so they watch for that."""

    def watch() -> None:
        while parent in (each.pid for each in psutil.Process().parents()):
            time.sleep(1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
