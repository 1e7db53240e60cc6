"""Blocks of refits on disk: a journal for resuming a run, and a cache that slow models share across runs."""

import hashlib
import os
import pickle
import shutil
import time
import uuid
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path

import numpy as np

from ...core.console import note
from ...core.errors import WorkerDied
from ...core.folders import cache_folder, replacing
from ...core.plugins.user_state import UserCode
from ...core.workers import Workers
from ...feeds.bars import Bars
from ...feeds.schedule import Schedule
from ..base import Signal
from ..batched import Causal
from ..inputs.shared import forget_inputs
from ..networks.base import gpus_used
from .fingerprint import built_in_name, digest, fingerprint, opts_in
from .refits import RefitBlock, attempt_refits
from .tuning import Tuning
from .walk_forward import WalkForward, block_spans

CACHE_BYTES = 2 * 2**30
JOURNAL_DAYS = 14
QUICK = frozenset({"mean", "momentum", "reversal", "random", "ar", "haken-pca"})  # not worth a file

type Asked = Sequence[tuple[RefitJob, list[range]]]


class Store:
    """One run's use of the disk. It always writes the journal, and reads it only to `resume`."""

    def __init__(self, *, cache: bool = True, resume: bool = False) -> None:
        self.cache, self.resume = cache, resume
        self.journals: set[Path] = set()
        self._unpruned = 0
        self._said: set[str] = set()

    def blocks(self, asked: Asked, workers: Workers) -> Generator[RefitBlock | Exception]:
        """The block for each walk and spans, read or computed. One that fails is replaced by its error."""
        files = [self._files(job, spans) for job, spans in asked]
        found = _confirmed(asked, [self._read(*each) for each in files], workers)
        missing = [each for each, block in zip(asked, found) if block is None]
        if self.resume and any(job.fingerprint for job, _ in asked):
            note(f"Resuming: {len(asked) - len(missing):,} of {len(asked):,} blocks of refits were on disk.")
        try:
            with closing(_computed(missing, workers)) as computed:
                for (job, _), places, stored in zip(asked, files, found):
                    block = next(computed) if stored is None else stored
                    if isinstance(block, RefitBlock) and stored is None:
                        block.edition = job.edition
                        self._write(block, *places)
                    if isinstance(block, RefitBlock) and block.forgot:
                        self._say_once(
                            f"{job.signal.cli_name()} keeps state in a global or on its class. That is "
                            "undone at each refit, since refits must not depend on each other."
                        )
                    yield block
                next(computed, None)  # lets the workers wind down
        finally:
            forget_inputs()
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
                if not isinstance(error, FileNotFoundError):
                    where = cache_folder("")
                    self._say_once(
                        f"Cannot keep finished refits in {where}: {error.strerror}. Going on without."
                    )
            self._unpruned += len(content) if file is cached else 0
        if self._unpruned > CACHE_BYTES / 20:
            self._prune()

    def _say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            note(message)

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
        self.gpus, self._code = gpus_used(signal), UserCode.of(signal)
        # The fingerprint covers all that a cacheable built-in depends on, but for pretrained weights.
        covered = signal.cacheable and not self._code and signal.training_ends() is None
        self.edition = "" if covered else uuid.uuid4().hex  # other blocks must be confirmed

    @cached_property
    def journal(self) -> Path:
        plan = vars(self.schedule) | {"refits": self.schedule.refits.tolist()}
        data_hash = self._data_hash or self.bars.digest()
        return cache_folder("unfinished") / digest(self.fingerprint, self.bars.seed, data_hash, plan)[:32]

    def key(self, spans: list[range]) -> str:
        """Covers only the rows that the block may see, so that it outlives the arrival of new bars."""
        schedule, stop = self.schedule, spans[-1].stop
        looks_back = isinstance(self.signal, Causal) or self.signal.bars_before_window()
        start = 0 if looks_back else schedule.window_start(spans[0].start)
        seen = self.bars[start:stop]
        windows = [(span.start - start, schedule.window_start(span.start) - start) for span in spans]
        peeks = self.signal.next_open and "open" in seen.fields
        following = self.bars[stop : stop + 1].open.tobytes() if peeks else b""
        # The first returns and listings depend on rows before the window.
        derived = (np.ascontiguousarray(values).tobytes() for values in (seen.returns, seen.listed))
        layout = (schedule.train, schedule.expanding, windows)
        model = self.fingerprint, self._code and self._code.constants
        return digest(model, self.bars.seed, layout, seen.digest(), following, *derived)


def _confirmed(asked: Asked, found: list[RefitBlock | None], workers: Workers) -> list[RefitBlock | None]:
    """The stored blocks that still hold. A plugin may read anything, so its fullest is computed again."""
    stored = {place: block for place, block in enumerate(found) if block and asked[place][0].edition}
    ranked = sorted(stored, key=lambda place: np.count_nonzero(np.abs(stored[place].columns["value"]) > 0))
    samples = list({asked[place][0]: place for place in ranked}.values())
    for again, place in zip(_computed([asked[place] for place in samples], workers), samples):
        if isinstance(again, RefitBlock) and again.repeats(stored[place]) and stored[place].repeats(again):
            asked[place][0].edition = stored[place].edition
    return [
        block if block and block.edition == job.edition else None for (job, _), block in zip(asked, found)
    ]


def _computed(asked: Asked, workers: Workers) -> Generator[RefitBlock | Exception]:
    jobs, tasks = (
        [job for job, _ in asked],
        [(job.signal, job.bars, job.schedule, spans) for job, spans in asked],
    )
    gpus = max((job.gpus for job in jobs), default=0)
    with closing(workers.map_surviving(attempt_refits, tasks, jobs, gpus)) as blocks:
        for block, (job, spans) in zip(blocks, asked):
            if isinstance(block, WorkerDied):
                date = job.bars.date_text(spans[0].start)
                block = WorkerDied(f"Signal {job.signal.cli_name()}, in the refits from {date}: {block}")
            yield block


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
    return built_in_name(type(signal)) in QUICK and not Tuning.of(signal)


def _checksum(file: Path, content: bytes) -> bytes:
    return hashlib.sha256(file.name.encode() + content).digest()
