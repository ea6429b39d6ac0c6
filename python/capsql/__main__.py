"""`python -m capsql` runs the binary, for an environment whose scripts are not on PATH."""

import os
import signal
import subprocess
import sys

from ._binary import Error, find_binary


def main() -> int:
    try:
        command = [find_binary(), *sys.argv[1:]]
        if sys.platform != "win32":
            os.execv(command[0], command)
        # Windows has no exec. Its console sends Ctrl-C to the binary too, which decides what that means.
        signal.signal(signal.SIGINT, lambda *_: None)
        return subprocess.call(command)
    except (Error, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
