"""Starts the Airflow 2 or 3 that CAPSQL_TEST_AIRFLOW names, on SQLite and loopback."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

from support import TESTS, isolated

PASSWORD = "made-up-password"


@contextlib.contextmanager
def running(home):
    program = os.environ.get("CAPSQL_TEST_AIRFLOW") or pytest.skip("CAPSQL_TEST_AIRFLOW names no airflow program")
    is_version_3 = any(Path(program).parent.parent.glob("lib/*/site-packages/airflow/api_fastapi"))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    (home / "passwords.json").write_text(json.dumps({"reader": PASSWORD}))

    with isolated(home) as environment, (home / "airflow.log").open("w") as log:
        environment |= {
            "PATH": f"{Path(program).parent}{os.pathsep}{environment['PATH']}",
            "PYTHONPATH": str(TESTS / "loopback_only"),
            "AIRFLOW_HOME": str(home),
            "AIRFLOW__CORE__DAGS_FOLDER": str(TESTS / "dags"),
            "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
            "AIRFLOW__CORE__HOSTNAME_CALLABLE": "socket.gethostname",
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": "reader:viewer",
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(home / "passwords.json"),
            "AIRFLOW__API__AUTH_BACKENDS": "airflow.api.auth.backend.basic_auth",
            "AIRFLOW__API__BASE_URL": url,
            # Five task instances then take three pages.
            "AIRFLOW__API__MAXIMUM_PAGE_LIMIT": "2",
            "AIRFLOW__USAGE_DATA_COLLECTION__ENABLED": "false",
            "SCARF_ANALYTICS": "false",
        }
        logged = {"env": environment, "stdout": log, "stderr": log}

        def airflow(command):
            status = subprocess.call([program, *command.split()], **logged)
            assert status == 0, (home / "airflow.log").read_text()

        airflow("db migrate")
        if is_version_3:
            airflow("dags test nightly")
            serve = f"api-server --apps core --host 127.0.0.1 --port {port} --workers 1"
        else:
            airflow("sync-perm")
            airflow(f"users create -u reader -p {PASSWORD} -r Viewer -f A -l Reader -e reader@example.com")
            airflow("dags reserialize")
            # Airflow 2's `dags test` records no start times.
            airflow("dags unpause nightly")
            airflow("dags trigger nightly")
            airflow("scheduler --num-runs 12 --skip-serve-logs")
            serve = f"webserver --hostname 127.0.0.1 --port {port} --workers 1"
        with subprocess.Popen([program, *serve.split()], start_new_session=True, **logged) as server:
            try:
                while not _is_listening(port):
                    assert server.poll() is None, (home / "airflow.log").read_text()
                    time.sleep(0.2)
                yield {"AIRFLOW_URL": url, "AIRFLOW_USERNAME": "reader", "AIRFLOW_PASSWORD": PASSWORD}
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(server.pid, signal.SIGKILL)


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
