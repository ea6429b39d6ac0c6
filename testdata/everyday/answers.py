"""Writes answers.json: what DuckDB answers to queries.sql on the demo's tasks.

Usage: python answers.py PATH_TO_CAPSQL
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import duckdb

HERE = Path(__file__).parent
INSTANT = "TIMESTAMP WITH TIME ZONE"


def queries() -> dict[str, str]:
    blocks = (HERE / "queries.sql").read_text().split("-- name: ")[1:]
    return {name: sql for name, _, sql in (block.partition("\n") for block in blocks)}


def answer(connection: duckdb.DuckDBPyConnection, sql: str) -> list[dict[str, object]]:
    """The rows, with dates and instants spelt as in capsql's JSON."""
    connection.execute(f"CREATE OR REPLACE TABLE answer AS SELECT * FROM ({sql.strip().rstrip(';')})")
    table = connection.table("answer")
    spellings = {INSTANT: "strftime({}, '%Y-%m-%dT%H:%M:%S+08:00')", "DATE": "{}::VARCHAR"}
    columns = [spellings.get(str(kind), "{}").format(f'"{name}"') for name, kind in zip(table.columns, table.types)]
    return [dict(zip(table.columns, row)) for row in table.select(", ".join(columns)).fetchall()]


def main(capsql: str) -> None:
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as connection:
        tasks = str(Path(folder) / "tasks.parquet")
        subprocess.run([capsql, "--demo", "-c", "SELECT * FROM tasks", "-o", tasks], check=True)
        connection.execute("SET TimeZone = 'Asia/Shanghai'")
        connection.read_parquet(tasks).create("tasks")
        lines = [f'"{name}": {json.dumps(answer(connection, sql), default=float)}' for name, sql in queries().items()]
    (HERE / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(sys.argv[1])
