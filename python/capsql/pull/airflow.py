"""Fetches Airflow's task instances, their earlier tries and the DAGs' edges.

A day's file holds the DAG runs that started on that day in UTC, so no run is split between files.
"""

import datetime
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from . import _shared
from ._airflow_api import Api, NotFound, Row, path_of
from ._shared import DAY, days, note, warn, whole_file

_TIME = pa.timestamp("us", "UTC")
# Only these are kept. A reply also has rendered templates and notes, which may hold secrets.
_TRY_COLUMNS: dict[str, Any] = {
    **dict.fromkeys(["dag_id", "task_id", "dag_run_id"], pa.string()),
    **dict.fromkeys(["map_index", "try_number"], pa.int64()),
    **dict.fromkeys(["scheduled_when", "queued_when", "start_date", "end_date"], _TIME),
    "duration": pa.float64(),
    **dict.fromkeys(["state", "operator", "pool", "executor", "queue", "hostname", "region_id"], pa.string()),
    **dict.fromkeys(["pool_slots", "priority_weight", "region_index"], pa.int64()),
}
# Every file of an Airflow source must have the two dates, so the edges have them too, empty.
_EDGE_COLUMNS: dict[str, Any] = {
    **dict.fromkeys(["dag_id", "task_id", "downstream_task_id"], pa.string()),
    **dict.fromkeys(["start_date", "end_date"], _TIME),
}
# This machine's clock may be ahead of Airflow's.
_CLOCK_MARGIN = datetime.timedelta(minutes=10)


def pull(folder: Path, since: datetime.date | None = None, until: datetime.date | None = None) -> None:
    """Writes each day that `folder` lacks or has unfinished, and then the edges of every DAG in it."""
    today = _shared.now().date()
    wanted = days(since, until, today)
    api = Api()
    for day in wanted:
        _pull_day(api, folder, day)
    _pull_edges(api, folder)


def _pull_day(api: Api, folder: Path, day: datetime.date) -> None:
    finished, unfinished = folder / f"{day}.parquet", folder / f"{day}.unfinished.parquet"
    if not finished.exists():
        start = datetime.datetime.combine(day, datetime.time(), datetime.timezone.utc)
        is_over = start + DAY + _CLOCK_MARGIN <= _shared.now()
        runs = _runs(api, start, start + DAY)
        if not runs:
            # An empty day may be a lack of permission, so no file says that it is done.
            note(f"{day}: no DAG runs")
            return
        tries, is_whole = _tries_of_runs(api, runs)
        is_final = is_over and is_whole and all(run["state"] in ("success", "failed") for run in runs)
        _write(finished if is_final else unfinished, tries, _TRY_COLUMNS)
        note(f"{day}: {len(tries):,} tries in {len(runs):,} DAG runs{'' if is_final else ', unfinished'}")
    if finished.exists():
        unfinished.unlink(missing_ok=True)


def _runs(api: Api, start: datetime.datetime, end: datetime.datetime) -> list[Row]:
    runs = api.get_all(
        "/dags/~/dagRuns",
        "dag_runs",
        key=lambda run: (run["dag_id"], run["dag_run_id"]),
        start_date_gte=start.isoformat(),
        start_date_lte=end.isoformat(),
        order_by="id",
    )
    # The server's range includes its end, and Airflow 3 adds the runs that have not started.
    return [run for run in runs if run["start_date"] and start <= _instant(run["start_date"]) < end]


def _tries_of_runs(api: Api, runs: list[Row]) -> tuple[list[Row], bool]:
    """Returns the tries, and whether every run could be read."""
    tries: list[Row] = []
    is_whole = True
    without_history = 0
    # v1 refuses order_by, and v2's default order has ties.
    order = {"order_by": "id"} if api.version == 2 else {}
    for run in runs:
        path = path_of("dags", run["dag_id"], "dagRuns", run["dag_run_id"], "taskInstances")
        try:
            instances = api.get_all(path, "task_instances", key=_instance_key, **order)
        except NotFound:
            warn(f"Airflow lists the run {run['dag_run_id']!r} of {run['dag_id']!r}, but does not find its tasks")
            is_whole = False
            continue
        for instance in instances:
            try:
                found = _tries(api, path, instance)
            except NotFound:
                found = [instance]
                without_history += 1
            # Early releases of Airflow 2 do not name the run in a task instance.
            tries += [
                {name: row.get(name) for name in _TRY_COLUMNS} | {"dag_run_id": run["dag_run_id"]} for row in found
            ]
    if without_history:
        warn(f"task instances whose earlier tries Airflow does not give, as before 2.10: {without_history:,}")
    return tries, is_whole


def _instance_key(instance: Row) -> tuple[object, ...]:
    return tuple(instance.get(name) for name in ("task_id", "map_index", "region_id", "region_index"))


def _tries(api: Api, run_path: str, instance: Row) -> list[Row]:
    number = instance["try_number"]
    # A cleared task keeps its number and loses its state, which only the history then has.
    if number == 0 or (number == 1 and instance["state"] is not None):
        return [instance]
    index = instance.get("map_index", -1)
    path = run_path + path_of(instance["task_id"], *([index] if index >= 0 else []), "tries")
    by_try: dict[tuple[object, ...], Row] = {}
    # The history comes first in the reply, and is the better record of a try that is there twice.
    for row in [*api.get(path)["task_instances"], instance]:
        by_try.setdefault((*_instance_key(row), row["try_number"]), row)
    return list(by_try.values())


def _pull_edges(api: Api, folder: Path) -> None:
    """Replaces each DAG's edges with its present ones, as a mix of old and new edges could form a cycle."""
    path = folder / "edges.parquet"
    dags = {row["dag_id"] for file in folder.glob("????-??-??*.parquet") for row in _dags_in(file)}
    if not dags:
        warn(f"no DAG runs were found, so {folder} has no history. Try an earlier --since, and check the user's role")
        return
    earlier = pq.read_table(path).to_pylist() if path.exists() else []
    edges: list[Row] = []
    for dag in sorted(dags):
        try:
            tasks = api.get(path_of("dags", dag, "tasks"))["tasks"]
        except NotFound:
            warn(f"Airflow no longer has the DAG {dag!r}, so it keeps only the edges of an earlier pull, if any")
            edges += [edge for edge in earlier if edge["dag_id"] == dag]
            continue
        edges += [
            {"dag_id": dag, "task_id": task["task_id"], "downstream_task_id": child}
            for task in tasks
            for child in sorted(task["downstream_task_ids"] or [])
        ]
    _write(path, edges, _EDGE_COLUMNS)
    note(f"{len(edges):,} edges in {len(dags):,} DAGs")


def _dags_in(file: Path) -> list[Row]:
    return pq.read_table(file, columns=["dag_id"]).group_by("dag_id").aggregate([]).to_pylist()


def _instant(text: str) -> datetime.datetime:
    # Python 3.10 does not read Z.
    return datetime.datetime.fromisoformat(text.replace("Z", "+00:00"))


def _write(path: Path, rows: list[Row], columns: dict[str, Any]) -> None:
    arrays = {}
    for name, kind in columns.items():
        values = [row.get(name) for row in rows]
        if kind == _TIME:
            values = [_instant(value) if value else None for value in values]
        arrays[name] = pa.array(values, kind)
    with whole_file(path) as temporary:
        pq.write_table(pa.table(arrays), temporary, compression="zstd")
