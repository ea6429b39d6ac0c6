"""Runs a stream of sleeping jobs on a Slurm of many nodes, with its accounting, and saves what `sacct` says of them.

Each node is a slurmd of its own. As in slurm_runner.py, all the daemons live in namespaces that have only loopback.
"""

import math
import os
import random
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import slurm_runner
from recording import LabError, Order, Timing, await_start, serve
from slurm_runner import (
    LAUNCH_SECONDS,
    SCHEDULER_PARAMETERS,
    SEARCH_PATH,
    UNSHARE,
    call,
    reap,
)

COMMAND = [*UNSHARE, sys.executable, str(Path(__file__).resolve())]
PROGRAMS = ("slurmdbd", "sacct", "mariadbd", "mariadb-install-db")
CORES_PER_NODE = 4
EXPORT = "sacct.txt"
FIELDS = "JobID,JobIDRaw,Cluster,User,Account,Partition,State,Submit,Eligible,Start,End,Elapsed,AllocTRES,JobName"
WIDTHS = (1, 1, 2, 2, 4, 4, 4, 8, 8, 12)
JOBS = 100
ARRIVAL_SECONDS = 200


@dataclass(frozen=True)
class Arrival:
    at_seconds: float
    cores: int
    seconds: float


def arrivals_of(seed: int) -> list[Arrival]:
    """About 17 nodes' worth of work, which comes at random times."""
    chance = random.Random(f"arrivals {seed}")
    times = sorted(chance.uniform(0, ARRIVAL_SECONDS) for _ in range(JOBS))
    return [Arrival(at, chance.choice(WIDTHS), chance.uniform(10, 50)) for at in times]


def lacking() -> str | None:
    missing = [program for program in PROGRAMS if not shutil.which(program, path=SEARCH_PATH)]
    if missing:
        return (
            f"Slurm's accounting needs {', '.join(missing)}. On Debian or Ubuntu: "
            "apt-get install slurmdbd mariadb-server (their services need not run)"
        )
    return slurm_runner.lacking()


def configure(order: Order, folder: Path) -> None:
    host = socket.gethostname().partition(".")[0]
    nodes = "".join(
        f"NodeName=n{node} NodeHostname={host} NodeAddr=127.0.0.1 Port={17000 + node} CPUs={CORES_PER_NODE} "
        "RealMemory=16384\n"
        for node in range(order.size)
    )
    (folder / "slurm.conf").write_text(f"""\
ClusterName=lab
SlurmctldHost={host}(127.0.0.1)
AuthType=auth/none
CredType=cred/none
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/pgid
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=2048
PriorityType=priority/basic
SchedulerType=sched/{order.scheduler}
SchedulerParameters={SCHEDULER_PARAMETERS[order.scheduler]}
OverTimeLimit=1
SlurmdParameters=config_overrides
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
{nodes}PartitionName=lab Nodes=ALL Default=YES State=UP
""")
    accounting = folder / "slurmdbd.conf"
    accounting.write_text(f"""\
AuthType=auth/none
DbdHost=localhost
DbdAddr=127.0.0.1
PidFile={folder}/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StorageUser=root
""")
    accounting.chmod(0o600)


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def start(commands: list[list[str]], is_up: Callable[[], bool]) -> None:
    daemons = [subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=sys.stderr) for command in commands]
    for _ in range(120):
        time.sleep(1)
        if any(daemon.poll() is not None for daemon in daemons):
            break
        if is_up():
            return
    raise LabError(f"{commands[0][0]} did not come up")


def start_cluster(order: Order) -> None:
    if os.getpid() != 1:
        raise LabError("this runner needs namespaces of its own: start it through nodes_lab.py")
    folder = Path.cwd()
    (folder / "state").mkdir()
    configure(order, folder)
    # Nothing of the user's own cluster, such as SBATCH_PARTITION, may reach this one.
    os.environ.clear()
    os.environ.update(PATH=SEARCH_PATH, SLURM_CONF=str(folder / "slurm.conf"), TZ="UTC")
    call("ip", "link", "set", "lo", "up")
    # Slurm resolves with AI_ADDRCONFIG, which finds nothing while 127.0.0.1 is the only address.
    call("ip", "address", "add", "127.0.0.2/8", "dev", "lo")
    # MariaDB names temporary tables by its process id, which is the same in each namespace.
    database = [
        "--no-defaults",
        "--user=root",
        f"--datadir={folder}/db",
        f"--tmpdir={folder}",
        "--innodb-log-file-size=16M",
    ]
    call("mariadb-install-db", *database, "--skip-test-db")
    server = ["mariadbd", *database, f"--socket={folder}/db.sock", "--bind-address=127.0.0.1", "--skip-grant-tables"]
    start([server], lambda: listens(3306))
    start([["slurmdbd", "-D"]], lambda: listens(6819))
    start([["slurmctld", "-D"]], lambda: listens(6817))
    nodes = [["slurmd", "-D", "-N", f"n{node}"] for node in range(order.size)]
    start(nodes, lambda: call("sinfo", "--noheader", "--format=%T") == "idle")


def submit(number: int, job: Arrival) -> None:
    minutes = math.ceil((job.seconds + LAUNCH_SECONDS) / 60)
    options = [f"--job-name=job{number}", f"--ntasks={job.cores}", f"--time={minutes}", "--output=/dev/null"]
    call("sbatch", *options, script=f"#!/bin/sh\nsleep {job.seconds:.3f}\n")


def sacct(*options: str) -> str:
    return call("sacct", "--allusers", "--parsable2", "--duplicates", "--starttime=now-1days", *options)


def run(order: Order) -> list[Timing]:
    """The result is the export alone, so there are no timings."""
    start_cluster(order)
    await_start()
    jobs, origin = arrivals_of(order.seed), time.time()
    for number, job in enumerate(jobs):
        reap()
        time.sleep(max(0.0, origin + job.at_seconds - time.time()))
        submit(number, job)
    while call("squeue", "--noheader"):
        reap()
        time.sleep(3)
    # The accounting hears of a job's end a little later.
    for _ in range(30):
        if sacct("--allocations", "--noheader", "--format=State").split() == ["COMPLETED"] * len(jobs):
            Path(EXPORT).write_text(sacct("--allocations", f"--format={FIELDS}") + "\n")
            return []
        time.sleep(2)
    raise LabError("sacct does not list every job as completed")


if __name__ == "__main__":
    serve(run)
