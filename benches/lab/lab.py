"""Runs seeded nights of dependent jobs on a real Spark and a real Slurm, and prints capsql's predictions beside them.

    python3 benches/lab/lab.py --capsql target/release/capsql

Needs Linux and Python 3.11, PySpark and Java for Spark, and Slurm's programs and root for Slurm.
A seed takes about 20 minutes, nearly all of it asleep.
"""

import argparse
import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from comparison import compare
from recorder import SYSTEMS, record
from recording import LabError


def program(name: str) -> str:
    found = shutil.which(name)
    if found is None:
        raise argparse.ArgumentTypeError(
            f"{name} is not a program; `cargo build --release` makes target/release/capsql"
        )
    return os.path.abspath(found)


def positive(text: str) -> int:
    if not text.isdigit() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not a whole number above 0")
    return int(text)


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    both = commands.add_parser("run", help="record in a temporary folder, and compare (the default)")
    recorder = commands.add_parser("record", help="run the workload, and write OUT/SYSTEM/seed_N/*.csv")
    comparer = commands.add_parser("compare", help="predict each size of a recording from the others")
    recorder.add_argument("--out", type=Path, required=True, help="the folder to write to")
    comparer.add_argument("folder", type=Path, help="a folder that `record` wrote")
    for command in (both, comparer):
        command.add_argument("--capsql", type=program, required=True, metavar="BINARY", help="the capsql to ask")
    for command in (both, recorder):
        command.add_argument("--seed", type=int, action="append", help="may be repeated (default: 1)")
        command.add_argument("--system", choices=SYSTEMS, action="append", help="may be repeated (default: all)")
        command.add_argument("--nights", type=positive, default=3, help="how many nights (default: 3)")
    if not arguments or arguments[0].startswith("--") and arguments[0] != "--help":
        arguments = ["run", *arguments]
    return parser.parse_args(arguments)


def record_all(out: Path, options: argparse.Namespace) -> None:
    names = [name for name in SYSTEMS if name in (options.system or SYSTEMS)]
    lacks = dict.fromkeys(lack for name in names if (lack := SYSTEMS[name].lacking()))
    if lacks:
        raise LabError("\n".join([*lacks, "--system chooses the systems to run."]))
    out.mkdir(parents=True, exist_ok=True)
    for seed in dict.fromkeys(options.seed or [1]):
        record(out, names, seed, options.nights)


def main() -> None:
    options = parse(sys.argv[1:])
    # These unwind as Ctrl-C does, which stops the clusters and removes their folders.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    try:
        if options.command == "record":
            record_all(options.out, options)
        elif options.command == "compare":
            compare(options.folder, options.capsql)
        else:
            with tempfile.TemporaryDirectory(prefix="capsql-lab-") as folder:
                record_all(Path(folder), options)
                compare(Path(folder), options.capsql)
    except (LabError, OSError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
