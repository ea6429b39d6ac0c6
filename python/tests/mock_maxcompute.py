"""As much of MaxCompute as a pull uses. It follows what PyODPS sends and parses, and not a live service.

The instances follow odps/models/instance.py, and the downloads odps/tunnel/instancetunnel.py and tunnel/io/reader.py.
"""

import datetime
import json
import re
import struct
from xml.etree import ElementTree

import pyarrow as pa
from odps.tunnel.checksum import Checksum

from support import Server

TYPES = {pa.string(): "string", pa.int64(): "bigint", pa.float64(): "double", pa.timestamp("ms"): "datetime"}
STAMP = "Sat, 14 Mar 2026 00:00:00 GMT"
CHUNK_BYTES = 4096


def history(day, count):
    """Tasks of ten minutes, a second apart from 01:00 in Shanghai. The tunnel sends instants with no zone."""
    first = datetime.datetime.fromisoformat(f"{day}T01:00") - datetime.timedelta(hours=8)
    starts = [first + datetime.timedelta(seconds=number) for number in range(count)]
    return pa.table(
        {
            "task_catalog": ["sales"] * count,
            "task_name": ["load"] * count,
            "inst_id": [f"{start:%Y%m%d%H%M%S}000gabcdefgh" for start in starts],
            "status": ["Terminated"] * count,
            "start_time": pa.array(starts, pa.timestamp("ms")),
            "end_time": pa.array([start + datetime.timedelta(minutes=10) for start in starts], pa.timestamp("ms")),
            "cost_cpu": [360_000.0] * count,
            "ds": [day.replace("-", "")] * count,
        }
    )


def error(status, code, message):
    fields = f"<Code>{code}</Code><Message>{message}</Message><RequestId>1</RequestId><HostId>mock</HostId>"
    return status, f"<Error>{fields}</Error>", {}


def _crc(data):
    checksum = Checksum()
    checksum.update(data)
    return struct.pack("!I", checksum.getvalue())


def _chunked(table):
    """Arrow batches with no schema, in chunks. Each ends in its checksum, and the last in that of them all."""
    data = b"".join(batch.serialize().to_pybytes() for batch in table.to_batches(max_chunksize=1000))
    whole = len(data) - len(data) % CHUNK_BYTES
    chunks = [data[start : start + CHUNK_BYTES] for start in range(0, whole, CHUNK_BYTES)]
    return struct.pack("!I", CHUNK_BYTES) + b"".join(c + _crc(c) for c in chunks) + data[whole:] + _crc(data)


class Tunnel(Server):
    def __init__(self, results):
        super().__init__()
        self.results = results
        self.cap = None
        self.lost_from = None

    def answer(self, request):
        table = self.results[int(request.path.rsplit("/", 1)[1])]
        table = table.slice(0, 10_000 if "instance_tunnel_limit_enabled" in request.query else self.cap)
        if "data" not in request.query:
            columns = [{"name": field.name, "type": TYPES[field.type]} for field in table.schema]
            schema = {"columns": columns, "partitionKeys": []}
            return 200, {"DownloadID": "1", "Status": "normal", "RecordCount": table.num_rows, "Schema": schema}, {}
        start, count = map(int, re.findall(r"\d+", request.query["rowrange"]))
        return 200, _chunked(table.slice(0, self.lost_from).slice(start, count)), {}


class MaxCompute(Server):
    def __init__(self):
        super().__init__()
        self.partitions = {}
        self.queries = []
        self.failure = None
        self.tunnel = Tunnel([])

    def add(self, day, count):
        self.partitions[day.replace("-", "")] = history(day, count)

    def environment(self):
        return {
            "ODPS_ENDPOINT": f"{self.url}/api",
            "ODPS_PROJECT_NAME": "sales",
            "ALIBABA_CLOUD_ACCESS_KEY_ID": "made-up-id",
            "ALIBABA_CLOUD_ACCESS_KEY_SECRET": "made-up-secret",
            "ALIBABA_CLOUD_SECURITY_TOKEN": "made-up-token",
        }

    def answer(self, request):
        if not request.headers.get("Authorization", "").startswith("ODPS made-up-id"):
            return error(401, "Unauthorized", "the request is not signed")
        if request.path == "/api/projects/sales/tunnel":
            return 200, self.tunnel.url.removeprefix("http://"), {}
        if request.path == "/api/projects/sales/instances":
            return self._submit(ElementTree.fromstring(request.body))
        if request.path.startswith("/api/projects/sales/instances/"):
            status = "Failed" if self.failure else "Success"
            task = f"<Name>AnonymousSQLTask</Name><Status>{status}</Status><Result>{self.failure}</Result>"
            body = f'<Instance><Status>Terminated</Status><Tasks><Task Type="SQL">{task}</Task></Tasks></Instance>'
            return 200, body, {"x-odps-start-time": STAMP, "x-odps-end-time": STAMP}
        return error(404, "NoSuchObject", request.path)

    def _submit(self, job):
        query = job.findtext(".//Query")
        settings = json.loads(job.findtext(".//Property[Name='settings']/Value"))
        if settings.get("odps.namespace.schema") != "true" or "SYSTEM_CATALOG.INFORMATION_SCHEMA." not in query:
            return error(400, "InvalidArgument", "the view needs its three-part name, and odps.namespace.schema")
        self.queries.append(query)
        named = re.findall(r"'(\d{8})'", query)
        if "COUNT(*)" in query:
            found = {ds: table.num_rows for ds, table in self.partitions.items() if named[0] <= ds <= named[1]}
            ds, counts = pa.array(found.keys(), pa.string()), pa.array(found.values(), pa.int64())
            result = pa.table({"ds": ds, "row_count": counts})
        else:
            result = self.partitions[named[0]]
        self.tunnel.results.append(result)
        return 201, "", {"Location": f"{self.url}/api/projects/sales/instances/{len(self.tunnel.results) - 1}"}
