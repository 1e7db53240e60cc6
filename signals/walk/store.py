"""Blocks of refits on disk: a journal for resuming a run, and a cache that slow models share across runs."""

import hashlib
import os
import pickle
import shutil
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path

import numpy as np

from ...core.console import note
from ...core.folders import cache_folder, replacing
from ...core.workers import Workers
from ...feeds.bars import Bars
from ...feeds.schedule import Schedule
from ..base import Signal
from ..batched import Causal
from .fingerprint import built_in_name, digest, fingerprint, opts_in
from .refits import RefitBlock, attempt_refits
from .walk_forward import WalkForward, block_spans

CACHE_BYTES = 2 * 2**30
JOURNAL_DAYS = 14
QUICK = frozenset({"mean", "momentum", "reversal", "random", "ar", "haken-pca"})  # not worth a file


class Store:
    """One run's use of the disk. It always writes the journal, and reads it only to `resume`."""

    def __init__(self, *, cache: bool = True, resume: bool = False) -> None:
        self.cache, self.resume = cache, resume
        self.journals: set[Path] = set()
        self._unpruned = 0
        self._complained = False

    def blocks(
        self, asked: Sequence[tuple[RefitJob, list[range]]], workers: Workers
    ) -> Generator[RefitBlock | Exception]:
        """The block for each walk and spans, read or computed. One that fails is replaced by its error."""
        wanted = [(job, spans, self._files(job, spans)) for job, spans in asked]
        found = [self._read(*files) for _, _, files in wanted]
        tasks = [
            (job.signal, job.bars, job.schedule, spans)
            for (job, spans, _), block in zip(wanted, found)
            if block is None
        ]
        if self.resume and any(job.fingerprint for job, _ in asked):
            note(f"Resuming: {len(wanted) - len(tasks):,} of {len(wanted):,} blocks of refits were on disk.")
        try:
            with closing(workers.map(attempt_refits, tasks)) as computed:
                for (_, _, files), stored in zip(wanted, found):
                    block = next(computed) if stored is None else stored
                    if stored is None and isinstance(block, RefitBlock):
                        self._write(block, *files)
                    yield block
                next(computed, None)  # lets the workers wind down
        finally:
            if self._unpruned:
                self._prune()

    def finish(self) -> None:
        """Drops this run's journal, and those that were abandoned long ago."""
        if not self.journals:
            return
        for folder in cache_folder("unfinished").glob("*"):
            with suppress(OSError):  # another run may get there first
                if folder in self.journals or time.time() - folder.stat().st_mtime > JOURNAL_DAYS * 86_400:
                    shutil.rmtree(folder)

    def _files(self, job: RefitJob, spans: list[range]) -> tuple[Path | None, Path | None]:
        """Where a block belongs in the journal and in the cache."""
        if job.fingerprint is None:
            return None, None
        self.journals.add(job.journal)
        cached = cache_folder("refits") / job.key(spans) if self.cache and job.cacheable else None
        return job.journal / f"{job.journal.name}-{spans[0].start}-{spans[-1].stop}", cached

    def _read(self, journal: Path | None, cached: Path | None) -> RefitBlock | None:
        for file in filter(None, (cached, journal if self.resume else None)):
            with suppress(OSError):
                content = file.read_bytes()
                if content[:32] == _checksum(file, content[32:]):
                    with suppress(OSError):
                        os.utime(file)  # the cache drops what was used least recently
                    return pickle.loads(content[32:])
        return None

    def _write(self, block: RefitBlock, journal: Path | None, cached: Path | None) -> None:
        for file in filter(None, (journal, cached)):
            content = pickle.dumps(block)
            try:
                file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                with replacing(file) as draft:
                    draft.write_bytes(_checksum(file, content) + content)
            except OSError as error:
                # A missing folder is a twin run that has finished and tidied up.
                if not self._complained and not isinstance(error, FileNotFoundError):
                    self._complained = True
                    note(f"Cannot keep finished refits in {file.parent}: {error.strerror}. Going on without.")
            self._unpruned += len(content) if file is cached else 0
        if self._unpruned > CACHE_BYTES / 20:
            self._prune()

    def _prune(self) -> None:
        self._unpruned = 0
        entries = []
        for file in cache_folder("refits").glob("*"):
            with suppress(OSError):
                status = file.stat()
                entries.append((status.st_mtime_ns, status.st_size, file))
        total = 0
        for _, size, file in sorted(entries, reverse=True):
            total += size
            if total > CACHE_BYTES:
                with suppress(OSError):
                    file.unlink()


class RefitJob:
    """A model's walk through its schedule. Without `kept`, none of it touches the disk."""

    def __init__(
        self, signal: Signal, bars: Bars, schedule: Schedule, data_hash: str | None = None, kept: bool = True
    ) -> None:
        self.signal, self.bars, self.schedule, self._data_hash = signal, bars, schedule, data_hash
        self.groups = block_spans(signal, bars, schedule)
        self.fingerprint = fingerprint(signal) if kept else None
        self.cacheable = opts_in(signal) and not is_quick(signal)

    @cached_property
    def journal(self) -> Path:
        plan = vars(self.schedule) | {"refits": self.schedule.refits.tolist()}
        data_hash = self._data_hash or self.bars.digest()
        return cache_folder("unfinished") / digest(self.fingerprint, self.bars.seed, data_hash, plan)[:32]

    def key(self, spans: list[range]) -> str:
        """Covers only the rows that the block may see, so that it outlives the arrival of new bars."""
        schedule, stop = self.schedule, spans[-1].stop
        start = 0 if isinstance(self.signal, Causal) else schedule.window_start(spans[0].start)
        seen = self.bars[start:stop]
        windows = [(span.start - start, schedule.window_start(span.start) - start) for span in spans]
        peeks = self.signal.next_open and "open" in seen.fields
        following = self.bars[stop : stop + 1].open.tobytes() if peeks else b""
        # The first returns and listings depend on rows before the window.
        derived = (np.ascontiguousarray(values).tobytes() for values in (seen.returns, seen.listed))
        layout = (schedule.train, schedule.expanding, windows)
        return digest(self.fingerprint, self.bars.seed, layout, seen.digest(), following, *derived)


@contextmanager
def stored_walk(
    signal: Signal, bars: Bars, schedule: Schedule, store: Store, workers: Workers
) -> Iterator[WalkForward]:
    """A single run's `WalkForward`, with its blocks going through the store."""
    job = RefitJob(signal, bars, schedule, kept=not is_quick(signal))
    with (
        workers,
        closing(store.blocks([(job, spans) for spans in job.groups], workers)) as blocks,
        WalkForward(signal, bars, schedule, blocks) as walking,
    ):
        yield walking


def is_quick(signal: Signal) -> bool:
    return built_in_name(type(signal)) in QUICK


def _checksum(file: Path, content: bytes) -> bytes:
    return hashlib.sha256(file.name.encode() + content).digest()
