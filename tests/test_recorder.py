"""Checks the recorder against Debian's perf, and its truth against what the programs must do."""

import re
import struct
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

import recorder
from recorder import Command, Location, Program, Truth
from recorder.truth import Edge

ROUNDS = 24
STEPS = 8000  # in tasks.c


def calls(flavor: str = "pie", rounds: int = ROUNDS, **options: Any) -> Command:
    return Command(recorder.build("calls", flavor), [str(rounds)], **options)


def tiny() -> Program:
    return recorder.build("calls", "tiny", [f"-DROUNDS={ROUNDS}"])


def tasks(*args: str) -> Command:
    return Command(recorder.build("tasks"), args)


def entry(program: Program, function: str) -> Location:
    return Location(program.path, program.elf.functions[function].address)


@pytest.fixture
def data(tmp_path: Path) -> Path:
    return tmp_path / "perf.data"


def perf_script(path: Path, root: Path, *args: str) -> list[str]:
    command = ["perf", "script", "-i", str(path), "--symfs", str(root), *args]
    environment = {"PATH": "/usr/bin:/bin", "HOME": str(path.parent)}
    return subprocess.check_output(command, env=environment, text=True).splitlines()


def perf_flow(path: Path, root: Path, *args: str) -> Iterator[tuple[int, int, int, int]]:
    """The pid, tid, source and target of each branch instruction that perf decodes."""
    for line in perf_script(path, root, "--itrace=b", "-F", "pid,tid,ip,addr,flags", *args):
        match = re.fullmatch(r" *(-?\d+)/(-?\d+) +(.*?) +(\w+) => +(\w+)", line)
        assert match, line
        source, target = int(match[4], 16), int(match[5], 16)
        if source and target and not re.search("syscall|hw int|sysret|iret", match[3]):
            yield int(match[1]), int(match[2]), source, target


def perf_branches(path: Path, truth: Truth, *args: str) -> dict[int, Counter[Edge]]:
    by_thread: dict[int, Counter[Edge]] = defaultdict(Counter)
    for (pid, tid, source, target), count in Counter(perf_flow(path, truth.root, *args)).items():
        by_thread[tid][truth.locate(source, pid), truth.locate(target, pid)] += count
    return by_thread


def assert_perf_agrees(path: Path, truth: Truth, *args: str) -> None:
    """perf drops a branch that an exception or a gap follows directly, and must find the rest."""
    found = perf_branches(path, truth, *args)
    assert found.keys() == truth.threads.keys()
    for tid, thread in truth.threads.items():
        expected = thread.traced.branches - thread.traced.interrupted
        expected = Counter({e: n for e, n in expected.items() if e[1] != recorder.NOWHERE})
        assert expected.total() > 100
        assert (found[tid] - expected, expected - found[tid]) == (Counter(), Counter())


def ids(value: object) -> str | None:
    return ",".join(f"{k}={v}" for k, v in value.items()) if isinstance(value, dict) else None


@pytest.mark.parametrize(
    "flavor, options",
    [
        ("pie", {}),
        ("lld", {"protocol": "etm4"}),
        ("static", {"protocol": "etm4", "header_version": 0, "aux_size": 1024}),
        ("static", {"framed": True, "return_stack": True, "interrupt_period": 997}),
        ("static", {"branch_broadcast": True, "cycle_counts": True, "sync_period": 256}),
        ("static", {"scope": "cpu", "timestamps": True, "thread_id": "vmid", "time_conv": "short"}),
        ("static", {"encoding_seed": 1, "cycle_counts": True, "interrupt_period": 101}),
        ("static", {"protocol": "etm4", "cpus": 3, "quantum": 5003, "mixed_cpus": True}),
    ],
    ids=ids,
)
def test_perf_decodes_full_trace(data: Path, flavor: str, options: dict[str, Any]) -> None:
    truth = recorder.record(calls(flavor), data, mode="full", **options)
    assert truth.traced().branches == truth.total.branches
    assert truth.traced().instructions == truth.total.instructions
    assert_perf_agrees(data, truth)
