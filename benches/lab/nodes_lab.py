"""Records a real Slurm, asks `plan` for the nodes that meet a target wait, and runs the same jobs on that many.

    python3 benches/lab/nodes_lab.py --capsql target/release/capsql

The jobs are also run on a fifth fewer nodes, which should miss the target. Needs Linux, Python 3.11, root, Slurm's programs
with slurmdbd, and MariaDB. A seed takes about 12 minutes, nearly all of it asleep.
"""

import argparse
import csv
import json
import math
import shutil
import subprocess
import time
from contextlib import ExitStack
from dataclasses import asdict
from datetime import datetime
from pathlib import Path

from command import carry_out, parse, program
from nodes_runner import COMMAND, CORES_PER_NODE, EXPORT, lacking
from recording import LabError, Order, seed_folders
from runner import Runner

RECORDED_NODES = 16
TARGET_SECONDS = 20
# `target_wait` is for this share of the jobs.
SHARE = 0.95
OFFERS = (
    f"platform,offer,unit,cores_per_unit,gb_per_unit,price,currency\nslurm,reserved,node,{CORES_PER_NODE},16,100,EUR\n"
)


def export_of(folder: Path, nodes: int) -> Path:
    return folder / f"nodes_{nodes}.txt"


def run_on(folder: Path, seed: int, sizes: list[int]) -> None:
    """Each size is a cluster of its own, and they run side by side."""
    with ExitStack() as cleanup:
        runners = {
            nodes: Runner(
                f"Slurm on {nodes} nodes",
                [*COMMAND, json.dumps(asdict(Order("backfill", 1, seed, nodes, [])))],
                cleanup,
            )
            for nodes in sizes
        }
        for runner in runners.values():
            runner.await_ready()
        for runner in runners.values():
            runner.begin()
        while sum(runner.has_ended() for runner in runners.values()) < len(runners):
            time.sleep(1)
        for nodes, runner in runners.items():
            shutil.copy(runner.folder / EXPORT, export_of(folder, nodes))


def planned_nodes(folder: Path, capsql: str) -> int:
    """The reruns have the same jobs, so no headroom is asked for."""
    query = (
        f"SELECT reserved_cu FROM plan(current_cu => {RECORDED_NODES}, headroom => 1, "
        f"target_wait => INTERVAL '{TARGET_SECONDS} seconds') WHERE method = 'replay'"
    )
    sources = ["--source", f"slurm={export_of(folder, RECORDED_NODES)}", "--source", f"offers={folder / 'offers.csv'}"]
    command = [capsql, *sources, "--timezone", "UTC", "--format", "csv", "-c", query]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise LabError(f"capsql failed: {done.stderr.strip()}")
    return round(float(done.stdout.split()[-1]))


def fifth_fewer(nodes: int) -> int:
    return round(0.8 * nodes)


def waits_of(export: Path) -> list[float]:
    """Read apart from capsql, which is what is being judged."""
    with export.open(newline="") as file:
        jobs = list(csv.DictReader(file, delimiter="|"))
    return sorted(
        (datetime.fromisoformat(job["Start"]) - datetime.fromisoformat(job["Eligible"])).total_seconds() for job in jobs
    )


def add_options(command: argparse.ArgumentParser) -> None:
    # What is run depends on the answer, so `record` needs the binary too.
    if command.prog.endswith("record"):
        command.add_argument("--capsql", type=program, required=True, metavar="BINARY", help="the capsql to ask")


def record_all(out: Path, options: argparse.Namespace) -> None:
    if lack := lacking():
        raise LabError(lack)
    for seed in dict.fromkeys(options.seed or [1]):
        folder = out / f"seed_{seed}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "offers.csv").write_text(OFFERS)
        run_on(folder, seed, [RECORDED_NODES])
        nodes = planned_nodes(folder, options.capsql)
        run_on(folder, seed, [size for size in (nodes, fifth_fewer(nodes)) if size != RECORDED_NODES])


def compare(out: Path, capsql: str) -> None:
    folders = seed_folders(out)
    if not folders:
        raise LabError(f"{out} has no folder that `record` wrote")
    print(f"| Seed | Run | Nodes | Jobs that waited over {TARGET_SECONDS} s | 95th percentile | Target |")
    print("|---|---|---|---|---|---|")
    for folder in folders:
        planned = planned_nodes(folder, capsql)
        for run, nodes in (("recorded", RECORDED_NODES), ("planned", planned), ("a fifth fewer", fifth_fewer(planned))):
            if not export_of(folder, nodes).exists():
                raise LabError(f"plan now gives {planned} nodes, and {folder} has no run on {nodes}. Record it again")
            waits = waits_of(export_of(folder, nodes))
            late, wait = sum(wait > TARGET_SECONDS for wait in waits), waits[math.ceil(SHARE * len(waits)) - 1]
            verdict = "met" if wait <= TARGET_SECONDS else "missed"
            seed = folder.name.removeprefix("seed_")
            print(f"| {seed} | {run} | {nodes} | {late} of {len(waits)} | {wait:.0f} s | {verdict} |")


if __name__ == "__main__":
    carry_out(parse(__doc__, add_options), record_all, compare)
