"""Where nextbar is installed, and where it keeps what it can fetch or compute again."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
lazy from hashlib import file_digest
lazy from tempfile import TemporaryDirectory

lazy from platformdirs import user_cache_path

PACKAGE = Path(__file__).resolve().parents[1]


def cache_folder(purpose: str) -> Path:
    return Path(os.environ.get("NEXTBAR_CACHE") or user_cache_path("nextbar")) / purpose


def file_hash(file: Path) -> str:
    with file.open("rb") as content:
        return file_digest(content, "sha256").hexdigest()


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yields a path to write a file or a folder to. It becomes `target` in one step, or is deleted."""
    with TemporaryDirectory(prefix=".nextbar-", dir=target.parent, ignore_cleanup_errors=True) as scratch:
        draft = Path(scratch, target.name)
        yield draft
        draft.replace(target)
