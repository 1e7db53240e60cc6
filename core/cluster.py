"""Running tasks on a Dask cluster."""

import io
import pickle
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import cached_property
from importlib.util import find_spec
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits
lazy import cloudpickle
lazy import dask
lazy from distributed import Client, KilledWorker

from .console import note
from .errors import RESUME_HINT, UserError, WorkerDied
from .plugins.user_state import ONE_AT_A_TIME

CONNECT_SECONDS = 10
SHARED_BYTES = 50_000  # a larger array goes to the cluster once, however many tasks use it


class Cluster:
    """A connection to the scheduler at `address`. `version()` must give the same on each worker as here."""

    def __init__(self, address: str, version: Callable[[], str]) -> None:
        self.address, self._version = address, (version, version())

    @cached_property
    def _client(self) -> Any:
        if find_spec("distributed") is None:
            raise UserError("--cluster needs Dask. Install it with: pip install dask distributed")
        try:
            client = Client(self.address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise UserError(f"Cannot reach a Dask scheduler at {self.address}: {error}") from None
        return client

    def close(self) -> None:
        if client := vars(self).pop("_client", None):
            client.close()

    def map(self, work: Callable[..., Any], tasks: list[tuple[Any, ...]]) -> Generator[Any]:
        shared = _SharedArrays(self._client)
        futures: deque[Any] = deque()
        try:
            with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
                contents, arrays = zip(*(shared.pack((work, task)) for task in tasks))
                futures += self._client.map(_run_packed, contents, arrays, version=self._version, pure=False)
            while futures:
                self._wait(futures[0])
                yield futures.popleft().result()
        except KilledWorker as error:
            raise WorkerDied.by("") from error
        except (CancelledError, OSError) as error:
            raise UserError(f"Lost the cluster at {self.address}. {RESUME_HINT}") from error
        finally:
            futures.clear()  # Dask cancels what nobody refers to

    def _wait(self, future: Any) -> None:
        """Workers may be queued for, or come back, so a cluster without any is reported and waited for."""
        said = False
        while not future.done():
            with suppress(TimeoutError):
                future.exception(CONNECT_SECONDS)
            if not (said or future.done() or self._client.nthreads()):
                said = True
                note(f"Waiting for a worker to join {self.address}.")


class _SharedArrays:
    """Pickles tasks with their large arrays set apart.

    Each array is the result of a task of its own, so the scheduler can make it again when its worker dies.
    Scattered data would be lost.
    """

    def __init__(self, client: Any) -> None:
        self.client = client
        self._sent: dict[int, tuple[np.ndarray, Any]] = {}

    def pack(self, task: Any) -> tuple[bytes, list[Any]]:
        used: list[Any] = []
        sent, client = self._sent, self.client

        class Packer(cloudpickle.Pickler):
            def persistent_id(self, value: Any) -> int | None:
                if type(value) is not np.ndarray or value.nbytes < SHARED_BYTES or value.dtype.hasobject:
                    return None
                if id(value) not in sent:
                    sent[id(value)] = value, client.submit(pickle.loads, pickle.dumps(value), pure=False)
                used.append(sent[id(value)][1])
                return len(used) - 1

        content = io.BytesIO()
        try:
            Packer(content).dump(task)
        except (TypeError, pickle.PicklingError) as error:
            raise UserError(
                f"The plugin cannot be sent to the cluster: {error}. Leave out --cluster."
            ) from None
        return content.getvalue(), used


def _run_packed(content: bytes, arrays: list[np.ndarray], version: tuple[Callable[[], str], str]) -> Any:
    if version[0]() != version[1]:
        raise UserError("A worker has another version of nextbar. Install the same one, and restart it.")

    class Unpacker(pickle.Unpickler):
        def persistent_load(self, place: int) -> np.ndarray:
            return arrays[place].view()  # a task may lock its array, and others share this one

    with ONE_AT_A_TIME:  # this sets the attributes of a user's class, which another thread may be running
        work, task = Unpacker(io.BytesIO(content)).load()
    threadpool_limits(1)  # never restored, since tasks in other threads need it too
    return work(*task)
