"""The package, against the real binary."""

import datetime
import errno
import os
import signal
import subprocess
import sys
import time
import zoneinfo
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import capsql

SHANGHAI = zoneinfo.ZoneInfo("Asia/Shanghai")


@pytest.fixture
def tasks():
    starts = pd.to_datetime(["2026-03-01 01:00", "2026-03-02 01:00"])
    columns = {"task_id": ["a", "b"], "start_time": starts, "end_time": starts + pd.Timedelta(hours=1)}
    return pd.DataFrame(columns | {"job": "j", "cpu_seconds": [3600, 7200], "project": pd.Categorical(["ods", "数仓"])})


def define(parameters, body):
    """Returns a session that has the function `own`."""
    Path("queries").mkdir()
    Path("queries/own.sql").write_text(f"CREATE FUNCTION own({parameters}) RETURNS TABLE RETURN ({body});")
    return capsql.Session(queries=Path("queries"), timezone=SHANGHAI)


def test_run_takes_options_beside_arguments():
    sizing = capsql.run("cu_sizing", demo=True, factor=3, threads=1)
    assert isinstance(sizing, pa.Table)
    assert sizing.select(["floor_cu", "rule_cu"]).to_pylist() == [{"floor_cu": 41, "rule_cu": 123}]


def test_every_kind_of_frame_is_a_table(tasks):
    arrow = pa.table(tasks)
    frames = {"a": tasks, "b": pl.from_arrow(arrow), "c": arrow, "d": arrow.to_reader(), "e": arrow.to_batches()[0]}
    query = " UNION ALL ".join(f"SELECT CAST(project AS VARCHAR) AS project FROM {name}" for name in frames)
    assert sorted(capsql.sql(query, tables=frames)["project"].to_pylist()) == ["ods"] * 5 + ["数仓"] * 5


def test_pyarrow_can_sort_and_filter_the_text_of_a_result():
    result = capsql.sql("SELECT CAST(column1 AS VARCHAR) AS name FROM (VALUES ('b'), ('a'), ('c'))")
    assert result.sort_by("name").filter([True, True, False])["name"].to_pylist() == ["a", "b"]


def test_only_a_named_index_is_a_column():
    frame = pd.DataFrame({"key": ["a", "b", "c"], "n": [1, 2, 3]}).iloc[[2, 0, 1]]
    assert capsql.sql("SELECT * FROM t", tables={"t": frame}).column_names == ["key", "n"]
    assert capsql.sql("SELECT * FROM t", tables={"t": frame.set_index("key")}).column_names == ["n", "key"]


def test_a_frame_or_a_path_is_a_table_argument(tasks):
    tasks.to_csv("tasks.csv", index=False)
    for table in (tasks, Path("tasks.csv")):
        assert capsql.run("usage_by_project", tasks=table)["core_hours"].to_pylist() == [2, 1]


def test_a_frame_as_a_source_is_cleaned(tasks):
    broken = tasks.assign(task_id=["c", "d"], end_time=tasks.start_time - pd.Timedelta(hours=1))
    with pytest.warns(capsql.CapsqlWarning) as caught:
        found = capsql.sql("SELECT task_id FROM tasks ORDER BY 1", sources={"tasks": [tasks, tasks, broken]})
    assert found["task_id"].to_pylist() == ["a", "b"]
    assert any("before" in str(warning.message) for warning in caught)


@pytest.mark.parametrize("role", ["sources", "tables"])
def test_a_naive_time_means_the_same_as_in_a_file(tasks, role):
    tasks.to_csv("tasks.csv", index=False)
    zoned = tasks.assign(start_time=tasks.start_time.dt.tz_localize(SHANGHAI).dt.tz_convert("UTC"))
    name = "tasks" if role == "sources" else "t"
    for data in (tasks, zoned, "tasks.csv"):
        found = capsql.sql(f"SELECT min(start_time) FROM {name}", timezone=SHANGHAI, **{role: {name: data}})
        assert found[0][0].as_py() == datetime.datetime(2026, 3, 1, 1, tzinfo=SHANGHAI)


def test_arguments_keep_their_values():
    text = "$(touch x); `touch y` ' \" --demo = 数\n"
    given = {
        "a_text": ("VARCHAR", text, text),
        "a_flag": ("BOOLEAN", False, False),
        "a_null": ("BIGINT", None, None),
        "a_number": ("DOUBLE", -1e-7, -1e-7),
        "numpy_count": ("BIGINT", np.int64(3), 3),
        "numpy_flag": ("BOOLEAN", np.True_, True),
        "texts": ("VARCHAR[]", ["a b", "数"], ["a b", "数"]),
        "no_texts": ("VARCHAR[]", [], []),
        "series": ("DOUBLE[]", pd.Series([1, 2.5]), [1, 2.5]),
        "a_day": ("DATE", datetime.date(2026, 3, 1), datetime.date(2026, 3, 1)),
        "a_time": ("TIME", datetime.time(7, 30), datetime.time(7, 30)),
        "naive": ("TIMESTAMP", pd.Timestamp("2026-03-01 08:00"), pd.Timestamp("2026-03-01 00:00Z")),
        "numpy_naive": ("TIMESTAMP", np.datetime64("2026-03-01T08:00", "ns"), pd.Timestamp("2026-03-01 00:00Z")),
        "zoned": ("TIMESTAMP", pd.Timestamp("2026-03-01 08:00Z"), pd.Timestamp("2026-03-01 08:00Z")),
        "length": ("INTERVAL", datetime.timedelta(days=1, seconds=1.5), 86401.5),
        "backwards": ("INTERVAL", datetime.timedelta(minutes=-1.5), -90),
    }
    columns = [f"{'to_seconds' * (kind == 'INTERVAL')}(${name}) AS {name}" for name, (kind, _, _) in given.items()]
    session = define(
        ", ".join(f"{name} {kind}" for name, (kind, _, _) in given.items()), f"SELECT {', '.join(columns)}"
    )
    found = session.run("own", **{name: value for name, (_, value, _) in given.items()})
    assert found.to_pylist() == [{name: expected for name, (_, _, expected) in given.items()}]
    assert os.listdir() == ["queries"]


def test_a_timedelta_is_a_step_and_a_list_names_columns(tasks):
    profile = capsql.run("load_profile", tasks=tasks, step=datetime.timedelta(days=1), by=["project"], timezone="UTC")
    assert sorted(profile["core_hours"].to_pylist()) == [1, 2]


def test_a_session_passes_on_an_argument_that_is_named_like_an_option():
    assert define("as_of BIGINT", "SELECT $as_of AS n").run("own", as_of=3).to_pylist() == [{"n": 3}]


def test_a_session_keeps_a_stream_and_its_tables_can_be_replaced():
    session = capsql.Session(tables={"t": pa.table({"n": [1]}).to_reader()})
    assert session.sql("SELECT n FROM t")["n"].to_pylist() == [1]
    assert session.sql("SELECT n FROM t", tables={"t": pa.table({"n": [2]})})["n"].to_pylist() == [2]
    assert session.sql("SELECT n FROM t")["n"].to_pylist() == [1]


def test_a_session_does_not_show_a_signed_url():
    assert repr(capsql.Session(demo=True, tables={"t": "t.csv?signature=1"})) == "<capsql.Session --demo --table t>"


def test_options_take_python_values():
    zone = datetime.timezone(datetime.timedelta(hours=-5))
    now = capsql.sql("SELECT now()", timezone=zone, as_of=datetime.date(2026, 3, 1))[0][0].as_py()
    assert now.isoformat() == "2026-03-01T00:00:00-05:00"


def test_the_project_file_counts_but_not_its_output():
    Path("t.csv").write_text("n\n7\n")
    Path("capsql.toml").write_text('table = ["t=t.csv"]\nformat = "csv"\noutput = "out.csv"')
    assert capsql.sql("SELECT n FROM t").to_pylist() == [{"n": 7}]
    assert not Path("out.csv").exists()


def test_a_script_gives_its_last_result_if_any():
    with pytest.warns(capsql.CapsqlWarning, match="^the call takes only the last result"):
        assert capsql.sql("-- A comment.\nSELECT 1 AS a; SELECT 2 AS b WHERE false").column_names == ["b"]
    assert capsql.sql("CREATE VIEW v AS SELECT 1").shape == (0, 0)


def test_each_warning_is_one_and_names_the_caller():
    with pytest.warns(capsql.CapsqlWarning) as caught:
        capsql.sql("SELECT warn_if(true, 'first') AS a, warn_if(true, 'second') AS b")
    assert [(str(warning.message), warning.filename) for warning in caught] == [
        ("first", __file__),
        ("second", __file__),
    ]


def test_an_error_has_the_message_of_the_binary_and_leaves_no_files(tmp_path, tasks, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with pytest.warns(capsql.CapsqlWarning, match="first"), pytest.raises(capsql.Error, match=r"^it broke$"):
        capsql.sql("SELECT warn_if(true, 'first'); SELECT fail_if(true, 'it broke')", tables={"t": tasks})
    with pytest.raises(capsql.Error, match="top_n"):
        capsql.run("top_jobs", top_m=1)
    with pytest.raises(capsql.Error, match="--help"):
        capsql.run("--help")
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: capsql.sql("", source={}), "no option source"),
        (lambda: capsql.sql("", sources=["tasks=a.csv"]), "must be a dictionary"),
        (lambda: capsql.sql("", tables={"t": {"n": [1]}}), "must be a location or a frame"),
        (lambda: capsql.run("plan", payg_projects=["a,b"]), "'a,b' would not stay"),
        (lambda: capsql.run("plan", current_cu=object()), "current_cu: a value of type object"),
        (lambda: capsql.run("plan", window_end=datetime.time(7, tzinfo=SHANGHAI)), "zone of its own"),
    ],
)
def test_a_value_that_would_be_misread_is_refused(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_a_wrong_binary_is_named(monkeypatch):
    monkeypatch.setenv("CAPSQL_BINARY", "./nowhere")
    with pytest.raises(capsql.Error, match=r"CAPSQL_BINARY is \./nowhere"):
        capsql.sql("SELECT 1")


def test_the_module_is_the_command_line(environment):
    command = [sys.executable, "-m", "capsql", "--format=csv", "-c", "SELECT 1 AS n", "-c", "SELECT nothing"]
    outcome = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert (outcome.returncode, outcome.stdout) == (2, "n\n1\n")


@pytest.mark.skipif(sys.platform == "win32", reason="it needs a named pipe and SIGINT")
def test_ctrl_c_stops_the_binary(tmp_path, environment):
    # The binary waits for the end of this pipe. Only Python gets the signal.
    os.mkfifo("pipe")
    (temporary := tmp_path / "temporary").mkdir()
    script = (
        "import capsql, signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "capsql.sql('SELECT * FROM t', tables={'t': 'pipe'})"
    )
    environment["TMPDIR"] = str(temporary)
    with subprocess.Popen([sys.executable, "-c", script], env=environment, stderr=subprocess.PIPE) as python:
        while (pipe := open_if_read("pipe")) is None:
            assert python.poll() is None
            time.sleep(0.05)
        with pipe:
            python.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in python.communicate()[1]
            with pytest.raises(BrokenPipeError):
                pipe.write(b"n\n")
    assert os.listdir(temporary) == []


def open_if_read(path):
    try:
        return os.fdopen(os.open(path, os.O_WRONLY | os.O_NONBLOCK), "wb", buffering=0)
    except OSError as error:
        if error.errno != errno.ENXIO:
            raise
        return None
