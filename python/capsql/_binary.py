"""Finds the binary, runs it, and turns what it says into exceptions and warnings."""

import contextlib
import inspect
import os
import re
import shutil
import subprocess
import sys
import warnings
from importlib import metadata
from pathlib import Path

_NAME = "capsql.exe" if sys.platform == "win32" else "capsql"
_SECONDS_TO_STOP = 5


class Error(Exception):
    """capsql failed. The message is the one that the command line prints."""

    __module__ = "capsql"


class CapsqlWarning(UserWarning):
    """Something was left out, repaired or assumed on the way to a result."""

    __module__ = "capsql"


def find_binary() -> str:
    """Returns the binary that CAPSQL_BINARY names, else the one installed with this package, else the one on PATH."""
    if named := os.environ.get("CAPSQL_BINARY"):
        if found := shutil.which(named):
            return found
        raise Error(f"CAPSQL_BINARY is {named}, which is not a program")
    # The installer's record of files is right for a virtual environment, --user and --prefix alike.
    with contextlib.suppress(metadata.PackageNotFoundError):
        for file in metadata.files("capsql") or []:
            if file.name == _NAME and (path := Path(str(file.locate())).resolve()).is_file():
                return str(path)
    # pip's --target moves the scripts after it has written that record.
    if found := shutil.which(_NAME, path=Path(__file__).parent.parent / "bin") or shutil.which(_NAME):
        return found
    raise Error("the capsql binary was not found. Install the wheel, or set CAPSQL_BINARY to the binary's path")


def execute(arguments: list[str], script: str, result: Path) -> None:
    """Runs the binary with `script` as its input. It leaves its result, if there is one, in the Parquet file `result`.

    Its temporary files go into the same folder, which the caller removes.
    """
    binary, folder = find_binary(), result.parent
    command = [binary, "--format=parquet", f"--output={result}", *arguments]
    environment = os.environ | dict.fromkeys(["TMPDIR", "TMP", "TEMP"], str(folder))
    pipe = subprocess.PIPE
    try:
        process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, env=environment)
    except OSError as error:
        raise Error(f"{binary} could not be started: {error.strerror}") from error
    with process:
        try:
            printed, messages = process.communicate(script.encode())
        except BaseException:
            _stop(process)
            raise
    # Only dot commands, such as .help, print anything.
    print(printed.decode(errors="replace"), end="")
    # The caller never sees these paths.
    text = messages.decode(errors="replace").replace(str(result), "the call").replace(f"{folder}{os.sep}", "")
    _report(text, process.returncode)


def _stop(process: "subprocess.Popen[bytes]") -> None:
    try:
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_SECONDS_TO_STOP)
    finally:
        process.kill()
        process.wait()


def _report(messages: str, status: int) -> None:
    # A message lasts until the next one starts. A panic has no label, and must not pass as the end of a warning.
    failures = []
    for message in re.split(r"^(?=warning: |error: |thread '.*panicked)", messages, flags=re.MULTILINE):
        if message.startswith("warning: "):
            warnings.warn(message.removeprefix("warning: ").strip(), CapsqlWarning, stacklevel=_levels_to_caller())
        elif message.strip() and status == 0:
            print(message, end="", file=sys.stderr)
        elif message.strip():
            failures.append(message.removeprefix("error: ").strip())
    if status < 0:
        failures.append(f"capsql was stopped by signal {-status}")
    if status != 0:
        raise Error("\n".join(failures) or f"capsql exited with status {status}")


def _levels_to_caller() -> int:
    """The `stacklevel` that makes a warning name the first line outside this package."""
    frame, levels = inspect.currentframe(), 0
    while frame is not None and frame.f_globals.get("__package__") == __package__:
        frame, levels = frame.f_back, levels + 1
    return levels
