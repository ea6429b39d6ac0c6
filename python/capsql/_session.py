"""Turns a call into a command line, and its Parquet file into a table."""

from __future__ import annotations

import datetime
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict

import pyarrow as pa
import pyarrow.parquet as pq

from ._binary import execute
from ._values import Argument, Data, Location, is_column, is_frame, to_location, to_table, to_text, without_views

if TYPE_CHECKING:
    from typing_extensions import Unpack

# The flag, the name of the kind or table, and the data.
_Input = tuple[str, str, Location | pa.Table]


class Options(TypedDict, total=False):
    """The command line's flags. One that is None or False is not given."""

    sources: Mapping[str, Data | Sequence[Data]] | None
    tables: Mapping[str, Data] | None
    demo: bool
    timezone: str | datetime.tzinfo | None
    as_of: str | datetime.date | None
    config: Location | None
    queries: Location | Sequence[Location] | None
    store_auth: Literal["keys", "anonymous", "instance-role"] | None
    encoding: str | None
    date_format: str | None
    decimal: Literal["point", "comma"] | None
    columns: Sequence[str] | None
    sheet: str | None
    skip_bad_rows: bool
    trust_export: bool
    memory_limit: str | int | None
    threads: int | None
    cluster: str | None


class Session:
    """Holds sources, tables and options for many calls.

    No process stays open. Each call reads the sources again, and a view or function lasts for one call.
    """

    def __init__(self, **options: Unpack[Options]) -> None:
        if unknown := sorted(options.keys() - Options.__annotations__):
            raise TypeError(f"there is no option {unknown[0]}. The options are {', '.join(Options.__annotations__)}")
        self._inputs = [
            *_inputs("source", options.pop("sources", None)),
            *_inputs("table", options.pop("tables", None)),
        ]
        self._flags = [flag for name, value in options.items() for flag in _flags(name, value)]

    def __repr__(self) -> str:
        # A location may be a signed URL, so only the names are shown.
        return f"<capsql.Session {' '.join([*self._flags, *(f'--{flag} {name}' for flag, name, _ in self._inputs)])}>"

    def sql(self, query: str, /, *, tables: Mapping[str, Data] | None = None) -> pa.Table:
        """Runs SQL statements, and returns the last result. `tables` add to the session's, or replace them by name."""
        return self._call([], _inputs("table", tables), script=query)

    def run(self, name: str, /, **arguments: Argument) -> pa.Table:
        """Runs a saved query or any table function. A frame or a `Path` is a table argument."""
        flags, tables = [], []
        for key, value in arguments.items():
            if isinstance(value, os.PathLike) or (is_frame(value) and not is_column(value)):
                tables += _inputs("table", {f"{key}_argument": value})
                value = f"{key}_argument"
            flags.append(f"--arg={key}={to_text(key, value)}")
        return self._call(["run", *flags, "--", name], tables)

    def _call(self, command: list[str], tables: list[_Input], script: str = "") -> pa.Table:
        replaced = {(flag, name) for flag, name, _ in tables}
        inputs = [entry for entry in self._inputs if entry[:2] not in replaced] + tables
        with tempfile.TemporaryDirectory(prefix="capsql-") as temporary:
            folder = Path(temporary)
            result = folder / "result.parquet"
            flags = list(self._flags)
            for number, (flag, name, data) in enumerate(inputs, start=1):
                flags.append(f"--{flag}={name}={to_location(data, folder / f'frame-{number}.parquet')}")
            execute(flags + command, script, result)
            if not result.exists():
                return pa.table({})
            with pq.ParquetFile(result) as file:
                # PyArrow 18 fails on a file with no row groups.
                return without_views(file.read() if file.num_row_groups else file.schema_arrow.empty_table())


def sql(query: str, /, **options: Unpack[Options]) -> pa.Table:
    """Runs SQL statements, and returns the last result, as in `sql("SELECT * FROM t", tables={"t": frame})`."""
    return Session(**options).sql(query)


def run(name: str, /, **arguments: Argument | Sequence[Data] | Mapping[str, Any] | datetime.tzinfo) -> pa.Table:
    """Runs a saved query or any table function, as in `run("plan", demo=True, current_cu=100)`.

    A keyword that is one of the `Options` is taken as that option. The others are the function's arguments.
    """
    options: Any = {key: value for key, value in arguments.items() if key in Options.__annotations__}
    others: Any = {key: value for key, value in arguments.items() if key not in options}
    return Session(**options).run(name, **others)


def _each(value: Any) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else [value]


def _inputs(flag: str, named: Mapping[str, Any] | None) -> list[_Input]:
    if named is None:
        return []
    if not isinstance(named, Mapping):
        raise TypeError(f"{flag}s must be a dictionary, such as {{'tasks': frame}}")
    inputs: list[_Input] = []
    for name, value in named.items():
        if not isinstance(name, str) or "=" in name:
            raise ValueError(f"{name!r} can't be the name of a {flag}")
        for data in _each(value):
            if isinstance(data, str | os.PathLike):
                inputs.append((flag, name, data))
            elif is_frame(data):
                # It is read at once, as a stream can be read only one time.
                inputs.append((flag, name, to_table(data)))
            else:
                raise TypeError(f"the {flag} {name} must be a location or a frame, and is a {type(data).__name__}")
    return inputs


def _flags(name: str, value: Any) -> Iterator[str]:
    flag = "--" + name.replace("_", "-")
    if value is None or value is False:
        return
    if value is True:
        yield flag
    elif name in ("config", "queries"):
        yield from (f"{flag}={os.fspath(path)}" for path in _each(value))
    elif name == "columns":
        yield f"{flag}={','.join(_each(value))}"
    elif isinstance(value, datetime.tzinfo):
        # A fixed offset prints as UTC+08:00.
        yield f"{flag}={str(value).removeprefix('UTC') or 'UTC'}"
    else:
        yield f"{flag}={to_text(name, value)}"
