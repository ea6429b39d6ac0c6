"""Fetches MaxCompute's TASKS_HISTORY through PyODPS, a file for each `ds` partition."""

import contextlib
import datetime
import os
import time
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import requests
from odps import ODPS, accounts, options
from odps.rest import RestClient
from odps.tunnel import InstanceTunnel

from . import _shared
from ._shared import DAY, PullError, address, days, note, secret, warn, whole_file

_VIEW = "SYSTEM_CATALOG.INFORMATION_SCHEMA.TASKS_HISTORY"
# A partition holds the tasks that ended on its day in this zone.
_PARTITION_ZONE = datetime.timezone(datetime.timedelta(hours=8))
# The view lags: yesterday is complete at this time of day.
_SETTLED_AFTER = datetime.timedelta(hours=6)
_KEPT_DAYS = 14
_PAGE_ROWS = 50_000


def pull(folder: Path, since: datetime.date | None = None, until: datetime.date | None = None) -> None:
    """Writes each complete day that `folder` lacks."""
    client = _connect()
    local_now = _shared.now().astimezone(_PARTITION_ZONE)
    oldest, newest = local_now.date() - (_KEPT_DAYS - 1) * DAY, (local_now - _SETTLED_AFTER).date() - DAY
    missing = [day for day in days(since, until, local_now.date()) if not _file(folder, day).exists()]
    if missing and missing[0] < oldest:
        warn(f"the view keeps {_KEPT_DAYS} days, so those before {oldest} may be cut or gone, and are not fetched")
    for day in missing:
        if day > newest:
            note(f"{day}: not complete until 06:00 on {day + DAY} (UTC+8), and left for a later pull")
    wanted = [day for day in missing if oldest <= day <= newest]
    if not wanted:
        note(f"{folder} has every day that can be fetched now")
        return
    try:
        counts = _count_rows(client, wanted[0], wanted[-1])
        for day in wanted:
            if count := counts.get(f"{day:%Y%m%d}"):
                _fetch_day(client, day, count, _file(folder, day))
                note(f"{day}: {count:,} tasks")
            else:
                # An empty day may be a lack of permission, so no file says that it is done.
                warn(f"{day} has no tasks that this account can see, so it has no file")
    except requests.TooManyRedirects:
        raise PullError("MaxCompute answered with a redirect, which is not followed. Check ODPS_ENDPOINT") from None


def _file(folder: Path, day: datetime.date) -> Path:
    return folder / f"{day}.parquet"


def _connect() -> Any:
    endpoint = address("ODPS_ENDPOINT", "https://service.cn-hangzhou.maxcompute.aliyun.com/api")
    project = os.environ.get("ODPS_PROJECT_NAME")
    if not project:
        raise PullError("set ODPS_PROJECT_NAME to the project that is to run the queries")
    account = _account()
    # By default times come in the machine's zone, with nothing to say which that was.
    options.local_timezone = "UTC"
    _refuse_redirects(RestClient(account, endpoint))
    return ODPS(account=account, project=project, endpoint=endpoint)


def _account() -> Any:
    key_id, key, token = (
        secret(os.environ.get(f"ALIBABA_CLOUD_{name}"))
        for name in ("ACCESS_KEY_ID", "ACCESS_KEY_SECRET", "SECURITY_TOKEN")
    )
    if key_id and key:
        return accounts.StsAccount(key_id, key, token) if token else accounts.AliyunAccount(key_id, key)
    account = accounts.from_environments()
    if account is None:
        raise PullError("set ALIBABA_CLOUD_ACCESS_KEY_ID and ALIBABA_CLOUD_ACCESS_KEY_SECRET")
    for name in ("access_id", "secret_access_key", "sts_token", "token"):
        secret(getattr(account, name, None))
    return account


def _refuse_redirects(rest: Any) -> None:
    """PyODPS sends tokens in headers of its own, which requests would carry to any host that a redirect names.

    A thread's clients of one endpoint share their session, so this holds for those that PyODPS makes later.
    """
    rest.session.max_redirects = 0


def _query(client: Any, sql: str) -> Any:
    """Runs a query, and opens its whole result."""
    instance = client.run_sql(sql, hints={"odps.namespace.schema": "true"})
    try:
        # PyODPS's own wait swallows Ctrl-C.
        while not instance.is_terminated():
            time.sleep(1)
    except KeyboardInterrupt:
        with contextlib.suppress(Exception):
            instance.stop()
        raise
    instance.wait_for_success()
    tunnel = InstanceTunnel(client).tunnel_rest
    _refuse_redirects(tunnel)
    # Unless both tunnel and limit are given, a failure falls back to the first 10,000 rows.
    return instance.open_reader(tunnel=True, limit=False, arrow=True, endpoint=tunnel.endpoint)


def _count_rows(client: Any, first: datetime.date, last: datetime.date) -> dict[str, int]:
    """The rows of each partition. A download can't vouch for itself: a capped one states the capped count."""
    reader = _query(
        client,
        f"SELECT ds, COUNT(*) AS row_count FROM {_VIEW} WHERE ds >= '{first:%Y%m%d}' AND ds <= '{last:%Y%m%d}' "
        "GROUP BY ds;",
    )
    return {row["ds"]: row["row_count"] for row in reader.read_all().to_pylist()}


def _fetch_day(client: Any, day: datetime.date, count: int, path: Path) -> None:
    reader = _query(client, f"SELECT * FROM {_VIEW} WHERE ds = '{day:%Y%m%d}';")
    if reader.count != count:
        raise PullError(
            f"{day} has {count:,} tasks, but its download offers {reader.count:,}, so it is not written. "
            "The project may cap downloads, or the day may still be changing"
        )
    with whole_file(path) as temporary, contextlib.ExitStack() as stack:
        writer = None
        received = 0
        while received < count:
            page: pa.Table = reader.read_all(start=received, count=min(_PAGE_ROWS, count - received))
            if not 0 < page.num_rows <= count - received:
                raise PullError(f"the download of {day} broke off at {received:,} of {count:,} tasks. Pull again")
            writer = writer or stack.enter_context(pq.ParquetWriter(temporary, page.schema, compression="zstd"))
            writer.write_table(page)
            received += page.num_rows
