"""Numba, set up once for every kernel."""

import multiprocessing
from collections.abc import Callable
from typing import Any

import numba
from numba.core import event

from .console import note
from .imports import import_deferring

# Numba imports SciPy's BLAS only to see that it is there, which takes a twentieth of a run.
import_deferring("numba.np.arraymath", unused=("scipy.linalg.cython_blas",))


def kernel[Function: Callable[..., Any]](**options: Any) -> Callable[[Function], Function]:
    """Compiles a function on its first call and keeps the machine code on disk.

    Write x * x in a kernel. Numba compiles `**` once in a process, with the `fastmath` of its first user,
    so the rounding would depend on which model ran first.
    """

    def compiled(function: Function) -> Function:
        dispatcher = numba.njit(nogil=True, error_model="numpy", **options)(function)
        try:
            dispatcher.enable_caching()
        except RuntimeError:  # neither the installation nor the user's cache folder can be written to
            _CompileNotice.advice = "on each run; set NUMBA_CACHE_DIR to a writable folder to skip it"
        return dispatcher

    return compiled


class _CompileNotice(event.Listener):
    """Says once why a first run is waiting."""

    said, advice = False, "once; later runs skip it"

    def on_start(self, compilation: Any) -> None:
        ours = str(compilation.data["dispatcher"].py_func.__module__).startswith("nextbar.")
        if ours and not self.said and multiprocessing.parent_process() is None:
            self.said = True
            note(f"Compiling for this machine. This takes a few seconds, {self.advice}.")

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
