"""Predicts each size of a recording from each other size, and prints the prediction beside the real run."""

import csv
import io
import itertools
import statistics
import subprocess
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from recording import FIRST_NIGHT, LabError, write_csv

Rows = list[dict[str, str]]


class Refusal(Exception):
    """capsql gave no prediction."""


@dataclass(frozen=True)
class Recording:
    """The same nights on one system, with a file of tasks for each size."""

    system: str
    seed: str
    folder: Path
    sizes: list[int]

    @property
    def policy(self) -> str:
        return next((policy for policy in ("fair", "backfill") if self.system.endswith(policy)), "fifo")

    def tasks(self, size: int) -> Rows:
        path = self.folder / f"tasks_on_{size}.csv"
        with path.open(newline="") as file:
            rows = list(csv.DictReader(file))
        if not rows or not {"task_id", "run", "start_time", "end_time"} <= rows[0].keys():
            raise LabError(f"{path} needs rows with task_id, run, start_time and end_time")
        return [row | {"rigid": "true"} for row in rows] if self.system.startswith("slurm") else rows


def find_recordings(root: Path) -> list[Recording]:
    """Those in root/SYSTEM/seed_N, and those in root/SYSTEM itself."""
    found = []
    for system in sorted(root.glob("*/")):
        for folder in [system, *sorted(system.glob("seed_*"), key=lambda path: (len(path.name), path.name))]:
            names = (path.stem.removeprefix("tasks_on_") for path in folder.glob("tasks_on_*.csv"))
            sizes = sorted(int(name) for name in names if name.isdigit())
            if len(sizes) > 1:
                seed = "-" if folder == system else folder.name.removeprefix("seed_")
                found.append(Recording(system.name, seed, folder, sizes))
    if not found:
        raise LabError(f"{root} has no SYSTEM or SYSTEM/seed_N folder with tasks_on_SIZE.csv for two sizes or more")
    return found


def mean_night(tasks: Rows, ends: Rows) -> float:
    """The mean minutes from 01:00 to the night's last end. `tasks` tell the night of each row of `ends`."""
    end_of = {row["task_id"]: datetime.fromisoformat(row["end_time"]) for row in ends}
    nights: dict[str, Rows] = defaultdict(list)
    for task in tasks:
        nights[task["run"]].append(task)
    lengths = []
    for night in nights.values():
        day = min(datetime.fromisoformat(task["start_time"]) for task in night).date()
        last = max(end_of[task["task_id"]] for task in night)
        lengths.append((last - datetime.combine(day, FIRST_NIGHT.timetz())).total_seconds() / 60)
    return statistics.mean(lengths)


def predict(capsql: str, recording: Recording, recorded: int, other: int) -> float:
    tasks = recording.tasks(recorded)
    policy = f"policy => '{recording.policy}'"
    sql = f"SELECT task_id, end_time FROM replay(unthrottle(tasks, {recorded}, {policy}), {other}, {policy})"
    # capsql runs in an empty folder, so that the settings of a project in the current one play no part.
    with tempfile.TemporaryDirectory(prefix="capsql-lab-") as folder:
        write_csv(Path(folder, "tasks.csv"), [list(tasks[0]), *(list(task.values()) for task in tasks)])
        dependencies = recording.folder.resolve() / "dependencies.csv"
        sources = ["--source", "tasks=tasks.csv", "--source", f"dependencies={dependencies}"]
        command = [capsql, "--timezone", "UTC", *sources, "--format", "csv", "-c", sql]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        lines = done.stderr.splitlines() or [f"exit status {done.returncode}"]
        raise Refusal(next((line for line in lines if line.lower().startswith("error")), lines[0]))
    ends = [row for row in csv.DictReader(io.StringIO(done.stdout)) if row["end_time"]]
    if len(ends) < len(tasks):
        raise Refusal(f"only {len(ends)} of {len(tasks)} tasks end")
    return mean_night(tasks, ends)


def compare(root: Path, capsql: str) -> None:
    recordings = find_recordings(root)
    errors: dict[str, list[float]] = {recording.system: [] for recording in recordings}
    refusals = dict.fromkeys(errors, 0)
    print("Mean minutes from 01:00 to the night's last end\n")
    print(f"{'system':<16}{'seed':>5}{'recorded':>10}{'replayed':>10}{'real':>8}{'predicted':>11}{'error':>9}")
    for recording in recordings:
        for recorded, other in itertools.permutations(recording.sizes, 2):
            tasks = recording.tasks(other)
            real = mean_night(tasks, tasks)
            pair = f"{recording.system:<16}{recording.seed:>5}{recorded:>10}{other:>10}{real:>8.1f}"
            try:
                predicted = predict(capsql, recording, recorded, other)
            except Refusal as refusal:
                refusals[recording.system] += 1
                print(f"{pair}{'refused':>11}  {refusal}")
            else:
                errors[recording.system].append(predicted / real - 1)
                print(f"{pair}{predicted:>11.1f}{predicted / real - 1:>+9.1%}")
    print(f"\n{'system':<16}{'predicted':>10}{'refused':>9}{'worst error':>13}{'median |error|':>16}")
    for system, found in errors.items():
        worst = f"{max(found, key=abs):+.1%}" if found else "-"
        median = f"{statistics.median(map(abs, found)):.1%}" if found else "-"
        print(f"{system:<16}{len(found):>10}{refusals[system]:>9}{worst:>13}{median:>16}")
