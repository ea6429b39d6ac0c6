"""The notebooks run, and so do the manual's `python` and `bash` blocks."""

import datetime
import re
import shlex
import subprocess
import sys

import nbformat
import pytest
from nbclient import NotebookClient

from support import PACKAGES, REPOSITORY

NOTEBOOKS = sorted((REPOSITORY / "python/examples").glob("*.ipynb"))


def blocks(page, language):
    text = (REPOSITORY / "docs" / page).read_text(encoding="utf-8")
    found = re.findall(rf"^```{language}\n(.*?)^```$", text, flags=re.MULTILINE | re.DOTALL)
    assert found, f"{page} has no {language} block"
    return found


def run_commands(platform, environment):
    """Runs the pull page's commands for one platform, and returns what the last one printed."""
    programs = {"python": [sys.executable], "capsql": [sys.executable, "-m", "capsql"]}
    for line in "".join(block for block in blocks("pull.md", "bash") if platform in block).splitlines():
        program, *arguments = shlex.split(line)
        command = programs[program] + arguments
        outcome = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        assert outcome.returncode == 0, f"{line}\n{outcome.stderr}"
    return outcome.stdout


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.name)
def test_the_notebook_runs(path, monkeypatch, tmp_path):
    monkeypatch.setenv("PYTHONPATH", str(PACKAGES))
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    notebook = NotebookClient(nbformat.read(path, as_version=4)).execute()
    assert all(cell.execution_count for cell in notebook.cells if cell.cell_type == "code")


def test_the_python_page_runs(environment):
    command = [sys.executable, "-c", "\n".join(blocks("python.md", "python"))]
    outcome = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert outcome.returncode == 0, outcome.stderr
    assert "replay_elastic" in outcome.stdout


def test_the_maxcompute_commands_run(maxcompute, environment):
    for age in (4, 5):
        maxcompute.add(str(datetime.datetime.now(datetime.timezone.utc).date() - datetime.timedelta(days=age)), 100)
    assert "purchase_cu" in run_commands("maxcompute", environment)


def test_a_real_airflow_gives_priorities_with_no_other_file(real_airflow, environment):
    priorities = run_commands("airflow", environment | real_airflow)
    assert re.findall(r"nightly\.\w+", priorities) == ["nightly.extract", "nightly.load", "nightly.publish"]
