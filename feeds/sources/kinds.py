"""What may be given as prices or as a table, for type checkers."""

from collections.abc import Mapping
from typing import Any, Literal, Protocol
lazy from pathlib import Path

lazy from ..bars import Bars


class ArrowStream(Protocol):
    """A DataFrame of pandas or polars, an Arrow table, or another that speaks Arrow."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


type ReturnUnit = Literal["percent", "fraction", "log"]
type FilePath = str | Path
type TableSource = FilePath | ArrowStream
type DataSource = TableSource | Mapping[str, ArrowStream] | Bars
