"""The flags of the settings, for any subcommand."""

import argparse
from collections.abc import Collection
from typing import Any, NoReturn, get_args

from ..backtests.settings import FLAGS, TYPES, flag
from ..core.errors import UserError, unknown
from ..core.values import alternatives, pairs


class Parser(argparse.ArgumentParser):
    """Reports a mistake in one line, with the nearest flag."""

    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter, **options)

    def error(self, message: str) -> NoReturn:
        if message.startswith("unrecognized arguments: -"):
            typed = message.split()[2].partition("=")[0]
            raise unknown("option", typed, self._option_string_actions)
        raise UserError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


def add_settings(parser: argparse.ArgumentParser, only: Collection[str] = FLAGS) -> None:
    """Adds a flag for each setting. Values stay as text, and an absent flag leaves no trace."""
    groups: dict[str, Any] = {}
    for name, about in FLAGS.items():
        if name not in only:
            continue
        group = groups.get(about.group) or groups.setdefault(
            about.group, parser.add_argument_group(about.group)
        )
        shown = f"{about.default:.10g}" if isinstance(about.default, float) else about.default
        default = "" if about.default is None or about.default is False else f" (default: {shown})"
        options = {"help": (about.help + default).replace("%", "%%"), "default": argparse.SUPPRESS}
        if about.default is False:
            group.add_argument(flag(name), action="store_true", **options)
        else:
            action = "append" if about.read is pairs else "store"
            group.add_argument(flag(name), action=action, metavar=about.metavar or _metavar(name), **options)


def given(arguments: argparse.Namespace) -> dict[str, Any]:
    """The settings that were typed."""
    return {name: value for name, value in vars(arguments).items() if name in FLAGS}


def _metavar(name: str) -> str:
    return "|".join(word for kind in alternatives(TYPES[name]) for word in get_args(kind) or ["N"])
