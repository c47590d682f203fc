#!/usr/bin/python3
"""Converts recordings on a Dask cluster, and merges the results into one counts file.

Each worker needs auxprof, and must see the recordings and the binaries at the same paths as this
script. Counts travel between workers through Dask. auxprof itself reads the lists and writes the
result, so its guards hold here too. See auxprof-fleet(1).
"""

# Dask leaves its own functions untyped.
# mypy: allow-untyped-calls

import argparse
import contextlib
import json
import logging
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

try:
    from distributed import Client, KilledWorker, LocalCluster
except ImportError:
    sys.exit(f"auxprof-fleet: {sys.executable} lacks Dask (Debian: python3-distributed)")

T = TypeVar("T")

VERSION = "from the source tree"  # until it is built

# auxprof's exit statuses, and this script's
WRITTEN, NOTHING_WRITTEN, WRONG_USAGE, INCOMPLETE = 0, 1, 2, 3
RETRIES = 2
WARNINGS_SHOWN = 50
ROUNDS = 5  # of the whole job, while other jobs add some of its recordings to its total


@dataclass(frozen=True)
class Part:
    """The counts of some of the recordings, and what auxprof had to say about them."""

    counts: bytes
    messages: tuple[str, ...]
    complete: bool


@dataclass(frozen=True)
class Input:
    path: str
    recordings: frozenset[str]  # as --list-inputs prints them


class Failure(Exception):
    """auxprof's exit status, and its messages."""


def call(command: Sequence[str], paths: Sequence[str] = ()) -> subprocess.CompletedProcess[bytes]:
    """The paths go in a list, since arguments are limited; but a list cannot hold every name."""
    odd = [path for path in paths if path != path.rstrip() or "\n" in path or "\r" in path]
    lines = b"".join(os.fsencode(path) + b"\n" for path in paths if path not in odd)
    return subprocess.run([*command, *odd, *["@-"] * bool(lines)], input=lines, capture_output=True)


def messages_of(done: subprocess.CompletedProcess[bytes], accepted: set[int]) -> tuple[str, ...]:
    messages = done.stderr.decode(errors="replace").strip()
    if done.returncode not in accepted:
        raise Failure(done.returncode, messages or f"auxprof ended with status {done.returncode}")
    return (messages,) if done.returncode or "warning:" in messages else ()


def listed(done: subprocess.CompletedProcess[bytes]) -> list[str]:
    messages_of(done, {WRITTEN})
    return os.fsdecode(done.stdout).split("\0")[:-1]


def identify(paths: Sequence[str], auxprof: str) -> list[Input]:
    lines = listed(call([auxprof, "convert", "--list-inputs=recordings"], paths))
    rows = (line.split("\t", 1) for line in lines)
    return [Input(path, frozenset(recordings.split())) for recordings, path in rows]


def had_nothing(stats: dict[str, Any], count: int) -> bool:
    """Whether a batch failed only for that reason, so that the job can do without it."""
    return len(stats["per_input"]) >= count and all(
        (row["error"] or row["records"] or row["inputs_repeated"])
        and not (row["samples"] or row["instructions"] - row["instructions_filtered"])
        for row in stats["per_input"]
    )


def convert(paths: Sequence[str], auxprof: str, options: Sequence[str]) -> Part:
    with tempfile.NamedTemporaryFile() as stats:
        # Dask already runs a task on each core.
        command = [auxprof, "convert", "-j1", *options, "-fcounts", "-o-", "--stats", stats.name]
        done = call(command, paths)
        text = Path(stats.name).read_text()
    if done.returncode == NOTHING_WRITTEN and text and had_nothing(json.loads(text), len(paths)):
        return Part(b"", messages_of(done, {NOTHING_WRITTEN}), False)
    return Part(done.stdout, messages_of(done, {WRITTEN, INCOMPLETE}), done.returncode == WRITTEN)


def merge(parts: Sequence[Part], auxprof: str) -> Part:
    """A part that does not merge, such as one of another event, fails the whole job."""
    merged = b""
    with tempfile.TemporaryDirectory() as folder:
        files = {Path(folder, f"{n}.counts"): p.counts for n, p in enumerate(parts) if p.counts}
        for file, counts in files.items():
            file.write_bytes(counts)
        if files:
            done = call([auxprof, "convert", "-j1", "-fcounts", "-o-", *map(str, files)])
            messages_of(done, {WRITTEN})
            merged = done.stdout
    messages = tuple(message for part in parts for message in part.messages)
    return Part(merged, messages, all(part.complete for part in parts))


def groups(items: Sequence[T], size: int) -> list[Sequence[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def families(inputs: Sequence[Input]) -> list[list[Input]]:
    """Inputs that share a recording must be converted together, for auxprof to count it once."""
    leaders = list(range(len(inputs)))

    def leader(number: int) -> int:
        while leaders[number] != number:
            leaders[number] = leaders[leaders[number]]
            number = leaders[number]
        return number

    first_with: dict[str, int] = {}
    for number, own in enumerate(inputs):
        for recording in own.recordings:
            other = first_with.setdefault(recording.partition("/")[0], number)
            leaders[leader(number)] = leader(other)
    found: dict[int, list[Input]] = {}
    for number, own in enumerate(inputs):
        found.setdefault(leader(number), []).append(own)
    return list(found.values())


def share_out(inputs: list[Input], total: Input, size: int) -> tuple[list[list[str]], list[str]]:
    """The batches, and the inputs that overlap with the total and so must wait for it."""
    new = [own for own in inputs if not own.recordings or own.recordings - total.recordings]
    with_total, *others = families([total, *new])
    batches: list[list[str]] = []
    for family in others:
        if not batches or len(batches[-1]) + len(family) > size:
            batches.append([])
        batches[-1] += [own.path for own in family]
    if len(new) < len(inputs):
        count = len(inputs) - len(new)
        say(f"auxprof-fleet: note: {count} inputs are left out: {total.path} already holds them")
    return batches, [own.path for own in with_total[1:]]


def convert_all(client: Client, batches: list[list[str]], arguments: argparse.Namespace) -> Part:
    level = client.map(convert, batches, options=arguments.option, **task_options(arguments))
    while len(level) > 1:
        level = client.map(merge, groups(level, arguments.fan_in), **task_options(arguments))
    result: Part = level[0].result() if level else Part(b"", (), True)
    return result


def task_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """Dask runs again whatever a dead worker held. The tasks have no side effects to repeat."""
    return {"auxprof": arguments.auxprof, "retries": RETRIES, "pure": False}


def is_same_file(a: str, b: str) -> bool:
    with contextlib.suppress(OSError):
        if os.path.samefile(a, b):
            return True
    # It may not exist yet, or have been replaced just now.
    return os.path.realpath(a) == os.path.realpath(b)


def run_job(client: Client, paths: list[str], arguments: argparse.Namespace) -> int:
    """Only the last step reads the total's counts, and auxprof holds its lock meanwhile."""
    auxprof, output = arguments.own_auxprof, arguments.output
    others = [path for path in paths if not is_same_file(path, output)]
    totals = [output] * (len(others) < len(paths))
    tasks = client.map(identify, groups(others, arguments.batch), **task_options(arguments))
    inputs = [own for task in tasks for own in task.result()]
    for rounds_left in reversed(range(ROUNDS)):
        total = identify(totals, auxprof)[0] if totals else Input(output, frozenset())
        batches, last = share_out(inputs, total, arguments.batch)
        result = convert_all(client, batches, arguments)
        with tempfile.TemporaryDirectory() as folder:
            merged = Path(folder, "merged.counts")
            merged.write_bytes(result.counts)
            options = arguments.option if last else []
            last += totals + [str(merged)] * bool(result.counts)
            done = call([auxprof, "convert", *options, "-fcounts", "-o", output], last)
        failed = done.returncode == NOTHING_WRITTEN
        if not (failed and rounds_left and totals and identify(totals, auxprof) != [total]):
            break
    say(*shortened(result.messages))
    if not last:
        raise Failure(NOTHING_WRITTEN, "auxprof-fleet: no recording gave any counts")
    say(*messages_of(done, {WRITTEN, INCOMPLETE}))
    if b"skipped: " + bytes(merged) in done.stderr:
        raise Failure(NOTHING_WRITTEN, f"auxprof-fleet: the counts were not added to {output}")
    return done.returncode if result.complete else INCOMPLETE


def shortened(messages: Sequence[str]) -> list[str]:
    """Every batch may warn of the same missing binaries. Skipped inputs are all named."""
    lines = dict.fromkeys(line for message in messages for line in message.splitlines())
    skipped = [line for line in lines if line.startswith("auxprof: skipped: ")]
    warnings = [line for line in lines if line.startswith(("auxprof: warning", "auxprof: error"))]
    hidden = len(warnings) - WARNINGS_SHOWN
    more = [f"auxprof-fleet: warning: {hidden} more warnings are not shown"] * (hidden > 0)
    return skipped + warnings[:WARNINGS_SHOWN] + more


def say(*messages: str) -> None:
    for message in messages:
        print(message, file=sys.stderr)


@contextlib.contextmanager
def connect(scheduler: str | None, workers: int | None) -> Iterator[Client]:
    with contextlib.ExitStack() as stack:
        local = None if scheduler else stack.enter_context(local_cluster(workers))
        yield stack.enter_context(Client(scheduler or local))


def local_cluster(workers: int | None) -> LocalCluster:
    """Dask runs any code that it is sent, so every port stays on the loopback interface."""
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        silence_logs=logging.ERROR,
    )


def absolute(path: str) -> str:
    """Unlike abspath(), it keeps the meaning of LINK/.."""
    return os.path.join(os.getcwd(), path)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("auxprof-fleet", description=__doc__)
    add = parser.add_argument
    add("recordings", nargs="+", metavar="INPUT", help="a recording, a counts file, or @LIST")
    add("-o", "--output", type=absolute, required=True, help="the counts file to write")
    add("--scheduler", metavar="ADDRESS", help="of a running cluster; by default one is started")
    add("--workers", type=int, help="processes in the local cluster; by default one a core")
    add("--batch", type=int, default=32, help="recordings per conversion (%(default)s)")
    add("--fan-in", type=int, default=16, help="parts per merge (%(default)s)")
    add("--auxprof", default="auxprof", help="the command, as the workers know it")
    add("--option", action="append", default=[], help="for auxprof, as --option=--symfs=DIR")
    add("--version", action="version", version=f"%(prog)s {VERSION}")
    arguments = parser.parse_args()
    if "-" in arguments.recordings:
        parser.error("the workers cannot read standard input")
    if arguments.batch < 1 or arguments.fan_in < 2:
        parser.error("--batch must be at least 1, and --fan-in at least 2")
    arguments.own_auxprof = shutil.which(arguments.auxprof) or "auxprof"
    return arguments


def check_and_list(arguments: argparse.Namespace) -> list[str]:
    """auxprof refuses what it would refuse if it did the whole job itself."""
    command = [arguments.own_auxprof, "convert", *arguments.option, "--list-inputs=paths"]
    command += ["-fcounts", "-o", arguments.output, "--", *arguments.recordings]
    paths = listed(subprocess.run(command, capture_output=True))
    return [absolute(path) for path in paths]


def main() -> int:
    arguments = parse_arguments()
    try:
        paths = check_and_list(arguments)
        with connect(arguments.scheduler, arguments.workers) as client:
            return run_job(client, paths, arguments)
    except Failure as failure:
        status, messages = failure.args
        say(messages)
        return WRONG_USAGE if status == WRONG_USAGE else NOTHING_WRITTEN
    except (OSError, RuntimeError, KilledWorker) as error:
        say(f"auxprof-fleet: {error}")
        return NOTHING_WRITTEN


if __name__ == "__main__":
    sys.exit(main())
