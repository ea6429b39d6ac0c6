"""Writes Python's values as the binary reads them: frames as Parquet files, and the rest as text."""

import datetime
import decimal
import numbers
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol, TypeAlias, TypeGuard

import pyarrow as pa
import pyarrow.parquet as pq


class Frame(Protocol):
    """A table that offers an Arrow stream, as those of PyArrow, pandas, Polars and DuckDB do."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Location: TypeAlias = str | os.PathLike[str]
Data: TypeAlias = Location | Frame
Scalar: TypeAlias = str | bool | int | float | decimal.Decimal | datetime.date | datetime.time | datetime.timedelta
Argument: TypeAlias = Scalar | Sequence[Scalar] | Data | None


def is_frame(value: object) -> TypeGuard[Frame]:
    return hasattr(value, "__arrow_c_stream__")


def is_column(value: object) -> bool:
    """A Series offers an Arrow stream too, but it is a list of values."""
    return hasattr(value, "dtype") and len(getattr(value, "shape", ())) == 1


def to_table(frame: Frame) -> pa.Table:
    table: pa.Table = pa.table(frame)
    # pandas adds its unnamed index after any filter or sort. A named index is data, and stays.
    kept = [i for i, name in enumerate(table.column_names) if not re.fullmatch(r"__index_level_\d+__", name)]
    return without_views(table.select(kept))


def without_views(table: pa.Table) -> pa.Table:
    """Polars and the binary hold text as string views, which PyArrow can't always sort, filter or write to Parquet."""
    return pa.table([_plain_text(column) for column in table.columns], names=table.column_names)


def _plain_text(column: "pa.ChunkedArray[Any]") -> "pa.ChunkedArray[Any]":
    if pa.types.is_dictionary(column.type) and pa.types.is_string_view(column.type.value_type):
        chunks: list[Any] = column.chunks
        texts = [chunk.dictionary.cast(pa.large_string()).take(chunk.indices) for chunk in chunks]
        return pa.chunked_array(texts, pa.large_string())
    return column.cast(_plain_type(column.type))


def _plain_type(kind: Any) -> Any:
    if pa.types.is_string_view(kind):
        return pa.large_string()
    if pa.types.is_list(kind):
        return pa.list_(kind.value_field.with_type(_plain_type(kind.value_type)))
    if pa.types.is_large_list(kind):
        return pa.large_list(_plain_type(kind.value_type))
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_plain_type(field.type)) for field in kind])
    return kind


def to_location(data: Location | pa.Table, path: Path) -> str:
    """Returns where the binary finds `data`. A table is first written to `path`."""
    if not isinstance(data, pa.Table):
        return os.fspath(data)
    pq.write_table(data, path)
    return str(path)


def to_text(name: str, value: Any) -> str:
    """Spells a value as `--arg` takes it. `name` is for the error."""
    if not isinstance(value, list | tuple | range | set | frozenset) and not is_column(value):
        return _scalar_text(name, value)
    items = [_scalar_text(name, item) for item in value]
    for item in items:
        if not item or "," in item or item != item.strip().strip("'\""):
            raise ValueError(f"{name}: the item {item!r} would not stay as it is in a list. Write the call in SQL")
    return f"[{','.join(items)}]"


def _scalar_text(name: str, value: Any) -> str:
    if value is None:
        return "null"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return value
    if isinstance(value, datetime.timedelta):
        return _interval_text(value)
    if isinstance(value, datetime.time) and value.tzinfo is not None:
        raise ValueError(f"{name}: a time of day can't have a zone of its own. Give the option timezone")
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    # NumPy's booleans and times are not Python's. Left in nanoseconds, its times would become plain numbers.
    if (kind := getattr(getattr(value, "dtype", None), "kind", None)) in ("b", "m", "M") and value.shape == ():
        return _scalar_text(name, (value if kind == "b" else value.astype(f"{kind}8[us]")).item())
    if isinstance(value, numbers.Real | decimal.Decimal):
        return str(value)
    raise TypeError(f"{name}: a value of type {type(value).__name__} can't be an argument")


def _interval_text(value: datetime.timedelta) -> str:
    sign, size = "-" if value < datetime.timedelta(0) else "", abs(value)
    parts = [(size.days, "days"), (size.seconds, "seconds"), (size.microseconds, "microseconds")]
    return " ".join(f"{sign}{count} {unit}" for count, unit in parts if count) or "0 seconds"
