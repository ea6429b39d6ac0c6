"""The real PyODPS, against a mock."""

import datetime

import pytest

import capsql
from mock_maxcompute import error
from support import Server, files, pull

# 07:00 on the 15th in Shanghai.
MORNING = "2026-03-14T23:00:00+00:00"


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "history"


def pull_since(day, environment, folder, now=MORNING, setup=""):
    return pull(environment, "maxcompute", folder, "--since", day, now=now, setup=setup)


def test_a_day_past_the_row_cap_arrives_whole_and_in_the_right_zone(maxcompute, environment, folder):
    maxcompute.add("2026-03-13", 10_000)
    maxcompute.add("2026-03-14", 60_000)
    outcome = pull_since("2026-03-13", environment, folder)
    assert outcome.returncode == 0, outcome.stderr
    assert files(folder) == ["2026-03-13.parquet", "2026-03-14.parquet"]
    ranges = [request.query.get("rowrange") for request in maxcompute.tunnel.requests]
    assert ranges[-2:] == ["(0,50000)", "(50000,10000)"]

    query = "SELECT count(*) AS tasks, min(start_time) AS first FROM tasks"
    found = capsql.sql(query, sources={"maxcompute": folder}, timezone="Europe/Berlin").to_pylist()
    assert found == [{"tasks": 70_000, "first": datetime.datetime.fromisoformat("2026-03-13T01:00+08:00")}]


def test_a_day_waits_until_it_is_complete_and_is_fetched_once(maxcompute, environment, folder):
    for day in ("2026-03-13", "2026-03-14", "2026-03-15"):
        maxcompute.add(day, 3)
    early = pull_since("2026-03-13", environment, folder, now="2026-03-14T21:59:00+00:00")
    assert "2026-03-14: not complete until 06:00 on 2026-03-15" in early.stderr
    assert files(folder) == ["2026-03-13.parquet"]

    maxcompute.queries.clear()
    assert pull_since("2026-03-13", environment, folder).returncode == 0
    assert files(folder) == ["2026-03-13.parquet", "2026-03-14.parquet"]
    assert not any("20260313" in query for query in maxcompute.queries)


def test_days_that_are_expiring_or_empty_get_no_file(maxcompute, environment, folder):
    maxcompute.add("2026-03-01", 3)
    maxcompute.add("2026-03-02", 3)
    outcome = pull_since("2026-03-01", environment, folder)
    assert "before 2026-03-02 may be cut or gone" in outcome.stderr
    assert "2026-03-03 has no tasks" in outcome.stderr
    assert files(folder) == ["2026-03-02.parquet"]


@pytest.mark.parametrize(
    ("fault", "message"), [("cap", "its download offers 2,000"), ("lost_from", "broke off at 2,000")]
)
def test_a_cut_day_is_not_written_and_the_next_pull_goes_on(maxcompute, environment, folder, fault, message):
    maxcompute.add("2026-03-13", 5)
    maxcompute.add("2026-03-14", 3000)
    setattr(maxcompute.tunnel, fault, 2000)
    outcome = pull_since("2026-03-13", environment, folder)
    assert (outcome.returncode, message in outcome.stderr) == (2, True), outcome.stderr
    assert files(folder) == ["2026-03-13.parquet"]

    setattr(maxcompute.tunnel, fault, None)
    assert pull_since("2026-03-13", environment, folder).returncode == 0
    assert files(folder) == ["2026-03-13.parquet", "2026-03-14.parquet"]


def test_a_protected_project_fails_rather_than_give_the_first_rows(maxcompute, environment, folder):
    maxcompute.add("2026-03-14", 3)
    refusal = error(403, "NoPermission", "the project is protected from made-up-id with made-up-token")
    maxcompute.tunnel.intercept = lambda request: "instance_tunnel_limit_enabled" not in request.query and refusal
    outcome = pull_since("2026-03-14", environment, folder)
    assert (outcome.returncode, files(folder)) == (2, [])
    assert "the project is protected from *** with ***" in outcome.stderr
    assert "made-up" not in outcome.stdout + outcome.stderr


def test_a_failed_query_gives_its_message(maxcompute, environment, folder):
    maxcompute.failure = "ODPS-0130013:Authorization exception - no access to the view"
    outcome = pull_since("2026-03-14", environment, folder)
    assert outcome.returncode == 2
    assert "no access to the view" in outcome.stderr


@pytest.mark.parametrize("part", ["service", "tunnel"])
def test_a_redirect_is_not_followed(maxcompute, environment, folder, part):
    maxcompute.add("2026-03-14", 3)
    with Server().running() as other:
        server = maxcompute if part == "service" else maxcompute.tunnel
        server.intercept = lambda request: (307, "", {"Location": other.url})
        outcome = pull_since("2026-03-14", environment, folder, setup="import odps; odps.options.retry_times = 0")
    assert (outcome.returncode, other.requests) == (2, [])
    assert "redirect, which is not followed" in outcome.stderr


def test_the_variables_of_pyodps_work_too(maxcompute, environment, folder):
    maxcompute.add("2026-03-14", 3)
    for ours, theirs in [("ACCESS_KEY_ID",) * 2, ("ACCESS_KEY_SECRET",) * 2, ("SECURITY_TOKEN", "TOKEN")]:
        environment[f"ODPS_STS_{theirs}"] = environment.pop(f"ALIBABA_CLOUD_{ours}")
    assert pull_since("2026-03-14", environment, folder).returncode == 0
    assert files(folder) == ["2026-03-14.parquet"]


@pytest.mark.parametrize("variable", ["ODPS_ENDPOINT", "ODPS_PROJECT_NAME", "ALIBABA_CLOUD_ACCESS_KEY_SECRET"])
def test_a_missing_setting_is_named_before_any_request(maxcompute, environment, folder, variable):
    del environment[variable]
    outcome = pull_since("2026-03-14", environment, folder)
    assert (outcome.returncode, variable in outcome.stderr, maxcompute.requests) == (2, True, [])


def test_a_missing_extra_is_named(environment, folder):
    outcome = pull_since("2026-03-14", environment, folder, setup="import sys; sys.modules['odps'] = None")
    assert (outcome.returncode, "the extra [maxcompute]" in outcome.stderr) == (2, True)
