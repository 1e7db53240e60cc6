"""Dotted names, such as `estimator.alpha`, which set a part of a parameter's value."""

import copy
import dataclasses
from collections.abc import Mapping
from typing import Any

from ..errors import UserError, unknown
from ..values import split_call


def with_parts(name: str, whole: Any, parts: Mapping[str, Any]) -> Any:
    """A copy of `whole`, the value of `name`, with each of its dotted `parts` set.

    It may be a plugin, an estimator, a dataclass or a dict; text such as `Ridge(alpha=1)` that describes
    one; or a list of those, which go by their names.
    """
    if isinstance(whole, type):
        whole = whole()
    if hasattr(whole, "parameter_types"):
        return whole.changed(dict(parts))
    if hasattr(whole, "set_params"):
        known, whole = whole.get_params(), copy.deepcopy(whole)
        for key in parts:
            if key.replace(".", "__") not in known:
                raise unknown(f"parameter of {name}", key, (each.replace("__", ".") for each in known))
        return whole.set_params(**{key.replace(".", "__"): value for key, value in parts.items()})
    if isinstance(whole, str):
        called, values = split_call(whole)
        listed = (f"{key}={_as_text(name, value)}" for key, value in _merged(name, values, parts).items())
        return f"{called}({', '.join(listed)})"
    if isinstance(whole, Mapping) or whole is None:
        return _merged(name, whole or {}, parts)
    if dataclasses.is_dataclass(whole) and not isinstance(whole, type):
        fields = {field.name: getattr(whole, field.name) for field in dataclasses.fields(whole) if field.init}
        if strangers := {key.partition(".")[0] for key in parts} - fields.keys():
            raise unknown(f"parameter of {name}", min(strangers), fields)
        return dataclasses.replace(whole, **_merged(name, fields, parts))
    if isinstance(whole, list | tuple):
        return _with_members(name, whole, parts)
    raise UserError(f"{name} is {whole!r:.60}, which has no parts, so {name}.{min(parts)} cannot be set.")


def by_head(values: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """The values with plain names, and the others by what comes before their first dot."""
    plain, dotted = {}, dict[str, dict[str, Any]]()
    for key, value in values.items():
        head, dot, rest = key.partition(".")
        if dot:
            dotted.setdefault(head, {})[rest] = value
        else:
            plain[key] = value
    return plain, dotted


def _merged(name: str, values: Mapping[str, Any], parts: Mapping[str, Any]) -> dict[str, Any]:
    plain, dotted = by_head(parts)
    merged = {**values, **plain}
    for head, inner in dotted.items():
        if head not in merged:
            raise unknown(f"part of {name}", head, map(str, merged))
        merged[head] = with_parts(f"{name}.{head}", merged[head], inner)
    return merged


def _with_members(name: str, members: Any, parts: Mapping[str, Any]) -> Any:
    names, (plain, dotted) = list(map(_member_name, members)), by_head(parts)
    for head in (*plain, *dotted):
        if head in plain or names.count(head) != 1:
            raise UserError(
                f"Name one of {name} and its parameter, as in {name}.NAME.parameter, not {name}.{head}. "
                f"They are: {', '.join(names)}."
            )
    return type(members)(
        with_parts(f"{name}.{own}", member, dotted[own]) if own in dotted else member
        for own, member in zip(names, members)
    )


def _member_name(member: Any) -> str:
    text = member.cli_name() if hasattr(member, "cli_name") else split_call(str(member))[0]
    return text.replace("\\", "/").rpartition("/")[2].rpartition(":")[2].removesuffix(".py").replace("-", "_")


def _as_text(name: str, value: Any) -> str:
    """What `split_call` reads back as this value."""
    value = value.item() if hasattr(value, "item") else value
    if isinstance(value, str) and value.endswith(")"):
        return value
    if not isinstance(value, str | int | float | tuple | list | dict | None):
        raise UserError(
            f"{name} is given as text, so {value!r:.60} cannot be a part of it. Give both as objects."
        )
    return repr(value)
