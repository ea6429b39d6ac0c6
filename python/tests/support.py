"""Servers on loopback, and processes that can reach nothing else."""

import contextlib
import dataclasses
import json
import os
import subprocess
import sys
import threading
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

import capsql

TESTS = Path(__file__).parent
REPOSITORY = TESTS.parent.parent
PACKAGES = Path(capsql.__file__).parent.parent


@dataclasses.dataclass
class Request:
    method: str
    path: str
    query: dict[str, str]
    headers: Message
    body: bytes


class Server:
    """Answers each request with the status, body and headers that `answer` returns."""

    def __init__(self):
        self.requests = []
        self.intercept = lambda request: None

    def answer(self, request):
        return 200, b"", {}

    @contextlib.contextmanager
    def running(self):
        owner = self

        class Handler(BaseHTTPRequestHandler):
            def respond(self):
                url = urlsplit(self.path)
                query = dict(parse_qsl(url.query, keep_blank_values=True))
                sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                request = Request(self.command, unquote(url.path), query, self.headers, sent)
                owner.requests.append(request)
                status, body, headers = owner.intercept(request) or owner.answer(request)
                body = json.dumps(body) if isinstance(body, dict) else body
                body = body.encode() if isinstance(body, str) else body
                self.send_response(status)
                for name, value in {"Content-Length": len(body), **headers}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(body)

            do_GET = do_POST = do_PUT = respond

            def log_message(self, *_):
                pass

        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            self.url = f"http://127.0.0.1:{server.server_port}"
            threading.Thread(target=server.serve_forever, args=[0.02]).start()
            try:
                yield self
            finally:
                server.shutdown()


@contextlib.contextmanager
def isolated(home):
    """Yields an environment with none of the user's settings, and checks that it tried to reach no other host."""
    refused = home / "refused-hosts.txt"
    yield {
        **{name: os.environ[name] for name in ("PATH", "CAPSQL_BINARY") if name in os.environ},
        "HOME": str(home),
        "TZ": "America/New_York",
        "PYTHONPATH": os.pathsep.join([str(TESTS / "loopback_only"), str(PACKAGES)]),
        "CAPSQL_TEST_REFUSED": str(refused),
    }
    assert not refused.exists(), refused.read_text()


def pull(environment, *arguments, now=None, setup=""):
    """Runs `python -m capsql.pull`, with its clock at `now` if that is given."""
    command = ["-m", "capsql.pull"]
    if now:
        command = [
            "-c",
            (
                "import datetime, runpy, capsql.pull._shared as shared\n"
                f"shared.now = lambda: datetime.datetime.fromisoformat({now!r})\n{setup}\n"
                "runpy.run_module('capsql.pull', run_name='__main__')"
            ),
        ]
    command = [sys.executable, *command, *map(str, arguments)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def files(folder):
    return sorted(path.name for path in folder.glob("*"))
