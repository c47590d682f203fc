"""auxprof as a process that a test waits for, or sends signals."""

import subprocess
import time

from support import AUXPROF, environment


def start(*arguments, **streams):
    # A shell makes its background jobs ignore SIGINT, and auxprof would respect that.
    command = ["env", "--default-signal", AUXPROF, "convert", *map(str, arguments)]
    return subprocess.Popen(command, env=environment(), **{"stderr": subprocess.PIPE, **streams})


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def drafts(folder):
    return list(folder.glob(".auxprof-*"))
