"""The real ADBC driver for PostgreSQL, against `capsql serve` on loopback. It fetches rows with a binary COPY."""

import datetime
import subprocess

import adbc_driver_postgresql.dbapi
import pyarrow.parquet
import pytest

from capsql._binary import find_binary


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    command = [find_binary(), "--demo", "serve", "--listen", "127.0.0.1:0"]
    folder = tmp_path_factory.mktemp("server")
    with subprocess.Popen(command, cwd=folder, env={}, stderr=subprocess.PIPE, text=True) as server:
        try:
            listening = next(line for line in server.stderr if line.startswith("listening on "))
            yield f"postgresql://anyone@{listening.split()[-1]}/capsql"
        finally:
            server.terminate()


@pytest.fixture
def connection(address):
    with adbc_driver_postgresql.dbapi.connect(address) as connection:
        yield connection


def fetch(connection, sql, parameters=None):
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        return cursor.fetch_arrow_table()


def test_the_tasks_of_the_demo_are_those_that_the_command_line_gives(connection):
    sql = "SELECT * FROM tasks ORDER BY task_id"
    subprocess.run([find_binary(), "--demo", "-c", sql, "-o", "tasks.parquet"], env={}, check=True)
    expected = pyarrow.parquet.read_table("tasks.parquet")
    assert expected.num_rows > 1000
    assert fetch(connection, sql).to_pylist() == expected.to_pylist()


def test_other_types_keep_their_values(connection):
    sql = "SELECT true AS a, 2::INT AS b, DATE '2026-03-02' AS c, TIME '01:30:00' AS d, [1, NULL] AS e, '数据' AS f"
    [row] = fetch(connection, sql).to_pylist()
    assert list(row.values()) == [True, 2, datetime.date(2026, 3, 2), datetime.time(1, 30), [1, None], "数据"]


def test_an_empty_result_has_its_columns(connection):
    table = fetch(connection, "SELECT task_id FROM tasks WHERE false")
    assert (table.column_names, table.num_rows) == (["task_id"], 0)


def test_parameters_are_bound(connection):
    assert fetch(connection, "SELECT $1 * 7 AS answer", [6]).to_pylist() == [{"answer": 42}]


def test_the_catalogue_describes_the_tables(connection):
    assert connection.adbc_get_table_schema("tasks").field("cpu_seconds").type == pyarrow.float64()
    [catalogue] = connection.adbc_get_objects(table_name_filter="storage").read_all().to_pylist()
    [table] = catalogue["catalog_db_schemas"][0]["db_schema_tables"]
    assert "bytes" in [column["column_name"] for column in table["table_columns"]]
