"""Replacing the run that an output folder holds, with nothing lost and nothing mixed."""

import json
import os
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
lazy from tempfile import TemporaryDirectory, mkdtemp

from ...core.console import note
from ...core.errors import UserError
from ...core.folders import file_hash, replacing

SUMMARY = "summary.json"
CHECKSUMS = "SHA256SUMS"  # as `sha256sum --check` reads them
BEST = "best"  # in a study's folder, the best variant's own run
SUFFIXES = (".csv", ".parquet", ".json", ".toml", ".html")
COPY_SECONDS = 2  # files that were copied together may be this far apart
ELSEWHERE = "Choose another --out."


def replaceable(folder: Path, stems: Collection[str], inputs: Collection[Path]) -> list[Path]:
    """The files of the earlier run in `folder`, if a run with files of these stems may take their place."""
    existing = next(path for path in (folder, *folder.absolute().parents) if os.path.exists(path))
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise UserError(f"Cannot write to {folder}: {existing} is not a folder that can be written to.")
    if not folder.is_dir():
        return []
    if any(map(folder.samefile, inputs)):
        raise UserError(f"This run reads {folder}, and its results would be read next time. {ELSEWHERE}")
    written, files = _written(folder), sorted(folder.iterdir())
    ours = [file for file in files if file.name in written and file.is_file()]
    for file in ours:
        if any(map(file.samefile, inputs)):
            raise UserError(f"This run reads {file}, and would replace it. {ELSEWHERE}")
    for file in files:
        in_the_way = file.stem in ("summary", CHECKSUMS, *stems) and file.suffix in ("", *SUFFIXES)
        if file in ours and not in_the_way:
            raise UserError(f"{folder} holds another kind of result, with its {file.name}. {ELSEWHERE}")
        if file in ours and _edited(file, written[file.name]):
            raise UserError(f"{file} has changed since nextbar wrote it, and stays as it is. {ELSEWHERE}")
        if file not in ours and in_the_way and (file.suffix or file.name == CHECKSUMS):
            raise UserError(f"{file} was not written by nextbar, and stays as it is. {ELSEWHERE}")
    return ours


def refuse_part_of_study(folder: Path) -> None:
    folder = Path(os.path.realpath(folder))
    if folder.name == BEST and "selection.csv" in _written(folder.parent):
        raise UserError(f"{folder} belongs to the study in {folder.parent}. {ELSEWHERE}")


def checksums_text(files: Sequence[Path]) -> str:
    return "".join(f"{file_hash(file)}  {file.name}\n" for file in files)


@contextmanager
def drafting(folder: Path, check: Callable[[Path], list[Path]]) -> Iterator[Path]:
    """Yields an empty folder to write to. Its files then replace those that `check` finds in `folder`."""
    if not os.path.isdir(folder):
        check(folder)
        folder.parent.mkdir(parents=True, exist_ok=True)
        with replacing(folder) as draft:
            draft.mkdir()
            yield draft
        return
    with TemporaryDirectory(prefix=".nextbar-", dir=folder, ignore_cleanup_errors=True) as scratch:
        yield Path(scratch)
        aside = folder / ".nextbar-replaced"  # also a lock against another run
        try:
            aside.mkdir()
        except FileExistsError:
            raise UserError(
                f"Another run is replacing {folder}, or was cut short doing so. If none is running, take "
                f"what you need from {aside} and delete that."
            ) from None
        try:
            earlier = check(folder)
            _keep_unchecked(folder, earlier)
            _swap(folder, earlier, Path(scratch), aside)
        finally:
            for emptied in (aside / BEST, aside):  # a file that could not go back stays there
                with suppress(OSError):
                    emptied.rmdir()


def _keep_unchecked(folder: Path, files: Sequence[Path]) -> None:
    """Copies a run that has no checksums, since nothing can prove that it holds no edits."""
    if all(file.with_name(CHECKSUMS).exists() for file in files):
        return
    real = folder.resolve()
    kept = Path(mkdtemp(prefix=f"{real.name}-earlier-", dir=real.parent))
    try:
        for file in files:
            (kept / file.relative_to(folder)).parent.mkdir(exist_ok=True)
            shutil.copy2(file, kept / file.relative_to(folder))
    except OSError:
        shutil.rmtree(kept)
        raise
    note(f"The earlier run has no checksums to show that it was not edited, so it is kept in {kept}.")


def _swap(folder: Path, earlier: Sequence[Path], draft: Path, aside: Path) -> None:
    """Moves all `earlier` files to `aside` and then all of `draft` in, or else moves everything back.

    The checksums leave last and come first, so that what a killed process leaves is known as ours.
    """
    drafts = sorted((file for file in draft.rglob("*") if file.is_file()), key=_arrival)
    moves = [(file, aside / file.relative_to(folder)) for file in sorted(earlier, key=_arrival)[::-1]]
    moves += [(file, folder / file.relative_to(draft)) for file in drafts]
    begun = []
    try:
        for source, target in moves:
            target.parent.mkdir(exist_ok=True)
            begun.append((source, target))
            source.replace(target)
    except BaseException:
        for source, target in reversed(begun):
            if not source.exists():
                shutil.move(target, source)
        raise
    for _, replaced in moves[: len(earlier)]:
        with suppress(OSError):
            replaced.unlink()


def _arrival(file: Path) -> tuple[bool, bool, int]:
    return file.name != CHECKSUMS, file.name == SUMMARY, -len(file.parts)


def _written(folder: Path) -> Mapping[str, str | None]:
    """The files that nextbar wrote here, with their checksums. Format 1 has none."""
    with suppress(OSError, ValueError):
        lines = (folder / CHECKSUMS).read_text("utf-8").splitlines()
        listed = {name: checksum for checksum, name in (line.split("  ") for line in lines)}
        if SUMMARY in listed:
            return {**listed, CHECKSUMS: None}
    with suppress(OSError, ValueError, KeyError, TypeError):
        summary = json.loads((folder / SUMMARY).read_bytes())
        if summary["written_by"] == "nextbar":
            return dict.fromkeys(summary["files"])
    return {}


def _edited(file: Path, checksum: str | None) -> bool:
    """Without a checksum, a file is edited if it is younger than the summary, which was written last."""
    if checksum is not None or file.name == CHECKSUMS:
        return checksum is not None and checksum != file_hash(file)
    return file.stat().st_mtime > file.with_name(SUMMARY).stat().st_mtime + COPY_SECONDS
