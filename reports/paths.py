"""Text without the folders of this machine, for pages that are sent to others."""

import os
import re
from pathlib import Path

ROOT = re.compile(r"""(?<![\w)\].~<])(?:/(?=[^\s/])|[A-Za-z]:[\\/])""")
FOLDER = re.compile(r"[^/\\\n]+[/\\]+")
HOMES = ("/home/", "/Users/")


def without_paths(text: str) -> str:
    """Cuts each absolute path to its last name, or to its place below the working folder.

    The disk tells a path from a symbol such as /ES or a formula such as `a /b/c`, and where a path with
    spaces ends.
    """
    kept, end = [], 0
    while root := ROOT.search(text, end):
        start, cut = root.start(), _end_of_folders(text, root)
        kept.append(text[end:start])
        if Path.home().name and (home := _home_itself().match(text, start)):
            shown, end = "~", home.end()
        elif cut > root.end():
            shown, end = _from_here(text[start:cut]), cut
        else:
            shown, end = root[0], root.end()
        kept.append(shown)
    return "".join(kept) + text[end:]


def _home_itself() -> re.Pattern[str]:
    """Its last name is the user's."""
    return re.compile(rf"{re.escape(str(Path.home()))}(?![\w/\\-])")


def _end_of_folders(text: str, root: re.Match[str]) -> int:
    start, end = root.span()
    quote = text[start - 1] if start and text[start - 1] in "'\"" else " "
    while folder := FOLDER.match(text, end):
        so_far = text[start : folder.end()]
        # A folder may be gone, or on the machine that made a saved run.
        begun = end > root.end() or root[0] != "/" or so_far in HOMES
        if not (os.path.isdir(so_far) or (begun and not {quote, ","} & set(folder[0]))):
            break
        end = folder.end()
    return end


def _from_here(folder: str) -> str:
    here = Path.cwd()
    if not Path(folder).is_relative_to(here) or here in Path.home().parents or here == here.parent:
        return ""
    return "".join(part + os.sep for part in Path(folder).relative_to(here).parts)
