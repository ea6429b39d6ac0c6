"""The command line of the pulls."""

import argparse
import datetime
import importlib
import sys
from pathlib import Path

from ._shared import PullError, note, without_secrets

_PLATFORMS = {
    "maxcompute": (
        "TASKS_HISTORY, through PyODPS",
        "Set ODPS_ENDPOINT, ODPS_PROJECT_NAME, ALIBABA_CLOUD_ACCESS_KEY_ID and ALIBABA_CLOUD_ACCESS_KEY_SECRET.",
    ),
    "airflow": (
        "task instances, their earlier tries and the DAGs' edges, through the REST API",
        "Set AIRFLOW_URL, and either AIRFLOW_TOKEN or AIRFLOW_USERNAME and AIRFLOW_PASSWORD.",
    ),
}


def _day(text: str) -> datetime.date:
    try:
        return datetime.date.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError("write a day as 2026-03-14") from None


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="python -m capsql.pull",
        description="Fetch a platform's history into a folder, a file a day. Days that are already there are kept.",
    )
    platforms = parser.add_subparsers(dest="platform", required=True)
    for name, (summary, settings) in _PLATFORMS.items():
        platform = platforms.add_parser(name, help=summary, description=f"Fetch {summary}.", epilog=settings)
        platform.add_argument("folder", type=Path, help=f"read it with capsql --source {name}=FOLDER")
        platform.add_argument("--since", type=_day, metavar="DAY", help="the first day (default: 13 days ago)")
        platform.add_argument("--until", type=_day, metavar="DAY", help="the last day (default: the latest)")
    given = parser.parse_args(arguments)
    try:
        module = importlib.import_module(f".{given.platform}", __package__)
    except ModuleNotFoundError as error:
        note(f"error: this pull needs the module {error.name}. Install capsql with the extra [{given.platform}]")
        return 2
    try:
        module.pull(given.folder, given.since, given.until)
        return 0
    except KeyboardInterrupt:
        note("error: interrupted. Run the same command again to go on")
    except PullError as error:
        note(f"error: {error}")
    except Exception as error:  # noqa: BLE001
        # A library's message or traceback may quote a request.
        note(f"error: {type(error).__name__}: {without_secrets(error)}")
    return 2


if __name__ == "__main__":
    sys.exit(main())
