"""The base of signals and rules: annotated fields are parameters."""

import copy
import re
from annotationlib import Format, ForwardRef, get_annotations
from functools import cache
from typing import Any, Self, cast

from ..errors import UserError, unknown
from ..limits import check_limits, unwrapped
from ..values import convert
from .nested import by_head, with_parts

_IMMUTABLE = frozenset({int, float, bool, str, type(None)})


class Plugin:
    """Takes its annotated fields as keyword arguments, converted to their annotated types."""

    def __init__(self, **values: Any) -> None:
        self._set_parameters(values)
        for name, annotation in self.parameter_types().items():
            if not hasattr(self, name):
                raise UserError(f"{self.cli_name()} has no default for '{name}': give --set {name}=VALUE.")
            check_limits(name, getattr(self, name), unwrapped(annotation)[1])
        self.validate()

    def validate(self) -> None:
        """Raises `UserError` for parameters that cannot work."""

    @classmethod
    def cli_name(cls) -> str:
        """The name on the command line: `MeanReversion` is `mean-reversion`."""
        return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|_", "-", cls.__name__).lower()

    @classmethod
    def parameter_types(cls) -> dict[str, Any]:
        return _annotated_fields(cast(type, cls))

    @classmethod
    def converted(cls, values: dict[str, Any]) -> dict[str, Any]:
        known = cls.parameter_types()
        for name in values:
            if (head := name.partition(".")[0]) not in known:
                raise unknown(f"{cls.cli_name()} parameter", head, known)
        return {name: convert(name, value, known.get(name, Any)) for name, value in values.items()}

    def _set_parameters(self, values: dict[str, Any]) -> None:
        """`_dotted` remembers the parameters whose parts were set, as they were, and those parts."""
        plain, parts = by_head(self.converted(values))
        vars(self).update(plain)
        dotted = {name: each for name, each in vars(self).pop("_dotted", {}).items() if name not in plain}
        for name, given in parts.items():
            whole, earlier = dotted.get(name, (getattr(self, name, None), {}))
            dotted[name] = whole, earlier | given
            vars(self).update(self.converted({name: with_parts(name, *dotted[name])}))
        if dotted:
            vars(self)["_dotted"] = dotted

    def parameters_as_given(self) -> dict[str, Any]:
        """With the dotted names that set their parts, which a config file can hold."""
        given = self.parameters()
        for name, (whole, parts) in vars(self).get("_dotted", {}).items():
            given |= {name: whole} | {f"{name}.{key}": value for key, value in parts.items()}
        return given

    def parameters(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.parameter_types()}

    def fresh(self) -> Self:
        """A copy that shares no state with this one, not even a list or a model given as a default."""
        return self.__deepcopy__({})

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = object.__new__(type(self))
        for name, value in (self.parameters() | vars(self)).items():
            vars(twin)[name] = value if type(value) in _IMMUTABLE else copy.deepcopy(value, memo)
        return twin

    def changed(self, values: dict[str, Any]) -> Self:
        """A fresh copy with other parameters."""
        twin = self.fresh()
        twin._set_parameters(values)
        twin.validate()
        return twin

    def __repr__(self) -> str:
        listed = ", ".join(f"{name}={value!r}" for name, value in self.parameters().items())
        return f"{type(self).__name__}({listed})"


@cache
def _annotated_fields(plugin: type) -> dict[str, Any]:
    """A name that only the type checker imports stays a forward reference, and takes any value."""
    fields: dict[str, Any] = {}
    for owner in reversed(plugin.__mro__):
        if Plugin in owner.__bases__:  # the contract's own attributes are not parameters
            continue
        for name, annotation in get_annotations(owner, format=Format.FORWARDREF).items():
            if name.startswith("_") or "ClassVar" in str(annotation):
                continue
            if isinstance(annotation, str):
                annotation = ForwardRef(annotation, owner=owner).evaluate(format=Format.FORWARDREF)
            # A subclass that only gives a new default keeps the limits.
            if name not in fields or unwrapped(fields[name])[0] != annotation:
                fields[name] = annotation
    return fields
