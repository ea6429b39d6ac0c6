import pytest

from support import isolated


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def environment(tmp_path_factory):
    with isolated(tmp_path_factory.mktemp("home")) as variables:
        yield variables


@pytest.fixture
def maxcompute(environment):
    """A mock, which `environment` then names."""
    from mock_maxcompute import MaxCompute

    with MaxCompute().running() as server, server.tunnel.running():
        environment.update(server.environment())
        yield server


@pytest.fixture(scope="session")
def real_airflow(tmp_path_factory):
    """The variables that lead a pull to a real Airflow, in which the DAG `nightly` has run once."""
    from real_airflow import running

    with running(tmp_path_factory.mktemp("airflow")) as variables:
        yield variables
