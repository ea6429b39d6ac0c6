"""A DAG with edges, a task that fails once, and a mapped task of which one index fails once."""

import datetime

try:
    from airflow.sdk import dag, task
except ImportError:
    from airflow.decorators import dag, task

AT_ONCE = {"retries": 1, "retry_delay": datetime.timedelta(0)}


@dag(schedule=None, start_date=datetime.datetime(2026, 1, 1, tzinfo=datetime.timezone.utc), default_args=AT_ONCE)
def nightly():
    @task
    def extract(ti=None):
        if ti.try_number == 1:
            raise RuntimeError("the first try fails")
        return [0, 1, 2]

    @task
    def load(part, ti=None):
        if part == 1 and ti.try_number == 1:
            raise RuntimeError("the first try fails")

    @task
    def publish():
        pass

    load.expand(part=extract()) >> publish()


nightly()
