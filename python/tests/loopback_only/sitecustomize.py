"""With this folder on PYTHONPATH, a Python process can connect to loopback alone, and notes any other attempt."""

import os
import sys


def _refuse_other_hosts(event, arguments):
    if event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
        if host not in ("127.0.0.1", "::1", "localhost"):
            with open(os.environ["CAPSQL_TEST_REFUSED"], "a") as log:
                print(host, file=log)
            raise OSError(f"the tests may not reach {host}")


sys.addaudithook(_refuse_other_hosts)
