"""A real Airflow for the main path, and a mock of v1 for what a real one can't be made to do."""

import base64

import pyarrow.parquet as pq
import pytest

import capsql
from support import Server, files, pull

NOON = "2026-03-15T12:00:00+00:00"
BASIC = base64.b64encode(b"reader:made-up-password").decode()


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "airflow"


def test_a_real_airflow_gives_every_try_and_edge(real_airflow, environment, folder):
    outcome = pull(environment | real_airflow, "airflow", folder)
    assert outcome.returncode == 0, outcome.stderr
    assert "warning" not in outcome.stderr

    session = capsql.Session(sources={"airflow": folder})
    query = "SELECT job, split_part(task_id, '/', 4), split_part(task_id, '/', 5), status FROM tasks ORDER BY 1, 2, 3"
    assert [tuple(row.values()) for row in session.sql(query).to_pylist()] == [
        ("nightly.extract", "-1", "1", "failed"),
        ("nightly.extract", "-1", "2", "succeeded"),
        ("nightly.load", "0", "1", "succeeded"),
        ("nightly.load", "1", "1", "failed"),
        ("nightly.load", "1", "2", "succeeded"),
        ("nightly.load", "2", "1", "succeeded"),
        ("nightly.publish", "-1", "1", "succeeded"),
    ]
    assert session.sql("SELECT * FROM job_dependencies ORDER BY 1").to_pydict() == {
        "parent_job": ["nightly.extract", "nightly.load"],
        "child_job": ["nightly.load", "nightly.publish"],
    }


def test_a_real_airflow_refuses_a_wrong_password(real_airflow, environment, folder):
    outcome = pull(environment | real_airflow | {"AIRFLOW_PASSWORD": "made-up-and-wrong"}, "airflow", folder)
    assert (outcome.returncode, "Airflow refused" in outcome.stderr, files(folder)) == (2, True, [])
    assert "made-up" not in outcome.stdout + outcome.stderr


class Airflow2(Server):
    """One DAG of three tasks, with a run at midnight on each of two days. Pages hold two rows."""

    def __init__(self):
        super().__init__()
        self.states = {"2026-03-13": "success", "2026-03-14": "success"}
        self.edges = {"a": ["b"], "b": ["c"], "c": []}
        self.authorization = f"Basic {BASIC}"

    def answer(self, request):
        if request.path == "/api/v1/version":
            return 200, {"version": "2.9.3"}, {}
        if request.path.startswith("/api/v1/") and request.headers["Authorization"] != self.authorization:
            return 401, {}, {}
        match request.path.removeprefix("/api/v1/dags/").split("/"):
            case ["~", "dagRuns"]:
                first, last = request.query["start_date_gte"], request.query["start_date_lte"]
                runs = [
                    {"dag_id": "d", "dag_run_id": f"run #{day}", "state": state, "start_date": f"{day}T00:00:00+00:00"}
                    for day, state in self.states.items()
                ]
                return self.page(request, "dag_runs", [run for run in runs if first <= run["start_date"] <= last])
            case ["d", "dagRuns", run, "taskInstances"] if "order_by" not in request.query:
                return self.page(request, "task_instances", [self.instance(run, task) for task in "abc"])
            case ["d", "tasks"]:
                tasks = [{"task_id": task, "downstream_task_ids": ids} for task, ids in self.edges.items()]
                return 200, {"tasks": tasks}, {}
        return 404, {}, {}

    def page(self, request, field, rows):
        return 200, {field: rows[int(request.query["offset"]) :][:2], "total_entries": len(rows)}, {}

    def instance(self, run, task):
        hour = f"{run[-10:]}T0{'abc'.index(task)}"
        return {
            "dag_id": "d",
            "task_id": task,
            "try_number": 2 if task == "b" else 1,
            "state": "success",
            "start_date": f"{hour}:00:00+00:00",
            "end_date": f"{hour}:30:00.500000Z",
            "rendered_fields": {"bash_command": "login made-up-password"},
        }


@pytest.fixture
def airflow(environment):
    with Airflow2().running() as server:
        environment.update(AIRFLOW_URL=server.url, AIRFLOW_USERNAME="reader", AIRFLOW_PASSWORD="made-up-password")
        yield server


@pytest.fixture
def pulled(environment, folder):
    return lambda now=NOON: pull(environment, "airflow", folder, "--since", "2026-03-13", now=now)


def edges(folder):
    return [
        edge["task_id"] + edge["downstream_task_id"] for edge in pq.read_table(folder / "edges.parquet").to_pylist()
    ]


def test_v1_gives_each_run_once_and_no_rendered_fields(airflow, pulled, folder):
    outcome = pulled()
    assert outcome.returncode == 0, outcome.stderr
    assert "earlier tries Airflow does not give, as before 2.10: 1" in outcome.stderr
    assert files(folder) == ["2026-03-13.parquet", "2026-03-14.parquet", "edges.parquet"]
    assert "made-up" not in str(pq.read_table(folder / "2026-03-13.parquet").to_pylist())
    runs = capsql.sql("SELECT run, count(*) AS tasks FROM tasks GROUP BY run ORDER BY run", sources={"airflow": folder})
    assert runs.to_pydict() == {"run": ["run #2026-03-13", "run #2026-03-14"], "tasks": [3, 3]}


def test_only_an_unfinished_day_is_fetched_again(airflow, pulled, folder):
    airflow.states["2026-03-14"] = "running"
    pulled()
    assert files(folder) == ["2026-03-13.parquet", "2026-03-14.unfinished.parquet", "edges.parquet"]

    airflow.states["2026-03-14"] = "failed"
    airflow.requests.clear()
    pulled()
    assert files(folder) == ["2026-03-13.parquet", "2026-03-14.parquet", "edges.parquet"]
    assert not any("2026-03-13" in request.path for request in airflow.requests)


def test_today_is_unfinished_even_if_its_runs_have_ended(airflow, pulled, folder):
    pulled(now="2026-03-14T23:59:00+00:00")
    assert "2026-03-14.unfinished.parquet" in files(folder)


def test_edges_are_replaced_unless_the_dag_is_gone(airflow, pulled, folder):
    pulled()
    airflow.edges = {"b": ["a"]}
    pulled()
    assert edges(folder) == ["ba"]

    airflow.intercept = lambda request: request.path.endswith("/tasks") and (404, {}, {})
    assert "no longer has the DAG 'd'" in pulled().stderr
    assert edges(folder) == ["ba"]


def test_dags_without_edges_can_be_read(airflow, pulled, folder):
    airflow.edges = {}
    pulled()
    assert capsql.sql("SELECT * FROM tasks", sources={"airflow": folder}).num_rows == 6


def test_pages_that_miss_a_row_are_not_written(airflow, pulled, folder):
    repeated = {"task_instances": [airflow.instance("2026-03-14", "a")], "total_entries": 3}
    airflow.intercept = lambda request: "14" in request.path and request.query["offset"] == "2" and (200, repeated, {})
    outcome = pulled()
    assert (outcome.returncode, "has 3 entries, but its pages gave 2" in outcome.stderr) == (2, True)
    assert files(folder) == ["2026-03-13.parquet"]


def test_a_busy_server_is_asked_again(airflow, pulled):
    airflow.intercept = lambda request: len(airflow.requests) == 4 and (503, "", {})
    assert pulled().returncode == 0


def test_a_token_takes_the_place_of_a_password(airflow, pulled, environment):
    environment["AIRFLOW_TOKEN"] = "made-up-token\n"
    airflow.authorization = "Bearer made-up-token"
    assert pulled().returncode == 0


def test_an_expired_token_of_v2_is_renewed(airflow, pulled):
    def answer(request):
        logins = sum(earlier.path == "/auth/token" for earlier in airflow.requests)
        if request.path in ("/auth/token", "/api/v2/version"):
            return 200, {"access_token": f"token-{logins}"}, {}
        is_valid = request.headers["Authorization"] == "Bearer token-2"
        return 200 if is_valid else 401, {"dag_runs": [], "total_entries": 0}, {}

    airflow.intercept = answer
    outcome = pulled()
    assert (outcome.returncode, "no DAG runs were found" in outcome.stderr) == (0, True)


def test_a_reply_that_quotes_the_secrets_is_printed_without_them(airflow, pulled):
    airflow.intercept = lambda request: "dagRuns" in request.path and (400, f"bad: {BASIC}, made-up-password", {})
    assert "bad: ***, ***" in pulled().stderr


def test_a_redirect_is_not_followed(airflow, pulled):
    with Server().running() as other:
        airflow.intercept = lambda request: "dagRuns" in request.path and (307, "", {"Location": other.url})
        outcome = pulled()
    assert (outcome.returncode, "redirect" in outcome.stderr, other.requests) == (2, True, [])


def test_a_password_in_the_address_is_refused_and_not_repeated(airflow, pulled, environment):
    environment["AIRFLOW_URL"] = airflow.url.replace("//", "//reader:in-the-address@")
    outcome = pulled()
    assert (outcome.returncode, "in-the-address" in outcome.stderr, airflow.requests) == (2, False, [])
