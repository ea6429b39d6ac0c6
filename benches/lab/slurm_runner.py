"""Runs nights of rigid jobs on a Slurm of one node, which claims as many CPUs as it is told to.

The daemons listen on every address and authenticate nobody, so the runner lives in a network namespace that has only
loopback. It is also the first process of a PID namespace: however it ends, the kernel ends the daemons and the jobs.
"""

import math
import os
import select
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from recording import LabError, Order, Timing, await_start, serve
from workload import Job, night_of

UNSHARE = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child"]
COMMAND = [*UNSHARE, sys.executable, str(Path(__file__).resolve())]
PROGRAMS = ("slurmctld", "slurmd", "sbatch", "sinfo", "squeue", "unshare", "ip")
SEARCH_PATH = os.pathsep.join([os.environ.get("PATH", os.defpath), "/usr/sbin", "/sbin"])
# The real seconds that a time limit leaves for the launch.
LAUNCH_SECONDS = 3
# By default Slurm would look for backfill every 30 s and plan it to the minute, which is as long as a job here.
SCHEDULER_PARAMETERS = {
    "builtin": "sched_interval=1",
    "backfill": "sched_interval=1,bf_interval=1,bf_resolution=1,bf_window=120,bf_window_linear=1",
}


def lacking() -> str | None:
    """What keeps this machine from running Slurm, if anything."""
    missing = [program for program in PROGRAMS if not shutil.which(program, path=SEARCH_PATH)]
    if missing:
        return (
            f"Slurm's runs need {', '.join(missing)}. On Debian or Ubuntu: "
            "apt-get install slurmctld slurmd slurm-client iproute2 util-linux (their services need not run)"
        )
    trial = subprocess.run([*UNSHARE, "true"], capture_output=True, text=True, check=False)
    if trial.returncode != 0:
        return f"Slurm's runs need root, to make a network namespace ({trial.stderr.strip()})"
    return None


def call(*command: str, script: str = "") -> str:
    done = subprocess.run(command, input=script, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise LabError(f"{command[0]} failed: {done.stderr.strip()}")
    return done.stdout.strip()


def configuration(order: Order, folder: Path) -> str:
    host = socket.gethostname().partition(".")[0]
    return f"""\
ClusterName=lab
SlurmctldHost={host}(127.0.0.1)
AuthType=auth/none
CredType=cred/none
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/pgid
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
PriorityType=priority/basic
SchedulerType=sched/{order.scheduler}
SchedulerParameters={SCHEDULER_PARAMETERS[order.scheduler]}
OverTimeLimit=1
SlurmdParameters=config_overrides
NodeName=node NodeHostname={host} NodeAddr=127.0.0.1 CPUs={order.size}
PartitionName=lab Nodes=node Default=YES State=UP
"""


def start_cluster(order: Order) -> None:
    if os.getpid() != 1:
        raise LabError("this runner needs namespaces of its own: start it through lab.py")
    folder = Path.cwd()
    (folder / "state").mkdir()
    (folder / "spool").mkdir()
    (folder / "slurm.conf").write_text(configuration(order, folder))
    # Nothing of the user's own cluster, such as SBATCH_PARTITION, may reach this one.
    os.environ.clear()
    os.environ.update(PATH=SEARCH_PATH, SLURM_CONF=str(folder / "slurm.conf"))
    call("ip", "link", "set", "lo", "up")
    # Slurm resolves with AI_ADDRCONFIG, which finds nothing while 127.0.0.1 is the only address.
    call("ip", "address", "add", "127.0.0.2/8", "dev", "lo")
    daemons = [
        subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=sys.stderr)
        for command in (["slurmctld", "-D"], ["slurmd", "-D", "-N", "node"])
    ]
    for _ in range(60):
        time.sleep(1)
        if any(daemon.poll() is not None for daemon in daemons):
            break
        if call("sinfo", "--noheader", "--format=%T") == "idle":
            return
    raise LabError("Slurm did not come up")


def reap() -> None:
    """Slurm leaves each job's slurmstepd for the first process to collect, and here that is this one."""
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def submit(job: Job, speed: int) -> None:
    """The job reports its own start and end, since Slurm keeps them only to the second."""
    seconds = job.stages[0].seconds / speed
    minutes = math.ceil((seconds + LAUNCH_SECONDS) / 60)
    script = (
        f'#!/bin/sh\nstart=$(date +%s.%N)\nsleep {seconds:.3f}\necho {job.task_id} "$start" "$(date +%s.%N)" >ended\n'
    )
    options = [
        f"--job-name={job.task_id}",
        f"--cpus-per-task={job.max_cores}",
        f"--time={minutes}",
        "--output=/dev/null",
    ]
    call("sbatch", *options, script=script)


def run_night(jobs: list[Job], speed: int, ended: int) -> list[Timing]:
    """Submits each job when it is due, and reads the jobs' reports from the pipe `ended`."""
    cores = {job.task_id: job.max_cores for job in jobs}
    waiting = sorted(jobs, key=lambda job: job.scheduled)
    submitted: dict[str, float] = {}
    timings: dict[str, Timing] = {}
    origin = time.time()
    while len(timings) < len(jobs):
        reap()
        free = [job for job in waiting if all(parent in timings for parent in job.parents)]
        pause = free[0].scheduled / speed - (time.time() - origin) if free else 60
        if pause <= 0:
            waiting.remove(free[0])
            submitted[free[0].task_id] = time.time() - origin
            submit(free[0], speed)
        elif select.select([ended], [], [], pause)[0]:
            for line in os.read(ended, 65536).decode().splitlines():
                task_id, *times = line.split()
                start, end = (float(instant) - origin for instant in times)
                timings[task_id] = Timing(task_id, submitted[task_id], start, end, (end - start) * cores[task_id])
        elif not free and not call("squeue", "--noheader") and not select.select([ended], [], [], 0)[0]:
            raise LabError(f"Slurm lost {', '.join(sorted(submitted.keys() - timings.keys()))}")
    return list(timings.values())


def run(order: Order) -> list[Timing]:
    start_cluster(order)
    os.mkfifo("ended")
    # Opened for writing too, so that the pipe never reads as closed between two jobs.
    ended = os.open("ended", os.O_RDWR)
    await_start()
    nights = [night_of(order.seed, night, rigid=True) for night in order.nights]
    return [timing for jobs in nights for timing in run_night(jobs, order.speed, ended)]


if __name__ == "__main__":
    serve(run)
