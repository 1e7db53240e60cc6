"""Where nextbar is installed, and where it keeps what it can fetch or compute again."""

import os
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]


def cache_folder(purpose: str) -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("NEXTBAR_CACHE") or user_cache_path("nextbar")) / purpose
