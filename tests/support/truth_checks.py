"""Comparisons of auxprof's output with the recorder's truth."""

import functools
import tempfile
from collections import Counter
from pathlib import Path

import recorder
from support import convert, edges_in, jsonl, parse_counts

IDENTITY = ("comm", "pid", "tid", "cpu", "time", "event", "period", "ip")


def calls(rounds=150, flavor="pie", **command):
    return recorder.Command(recorder.build("calls", flavor), [str(rounds)], **command)


def tasks(*arguments):
    return recorder.Command(recorder.build("tasks"), [str(argument) for argument in arguments])


def decoded_branches(recording, truth, *arguments):
    """Each binary's branches by its file name, and the run's result."""
    with tempfile.TemporaryDirectory() as folder:
        result = convert(
            recording, "--symfs", truth.root, "-f", "llvm", "--counts=raw", "-o", folder, *arguments
        )
        counts = {path.stem: parse_counts(path.read_text())[1] for path in Path(folder).iterdir()}
    return {name: +branches for name, branches in counts.items() if branches}, result


def true_branches(edges):
    binaries = {name for edge in edges for name, address in edge if address}
    return {Path(binary).name: edges_in(edges, binary) for binary in binaries}


def assert_exact(recording, truth, *arguments):
    """The instructions and every branch of each thread, on the native decoder and on OpenCSD."""
    for tid, thread in truth.threads.items():
        if not thread.traced.instructions:
            continue
        branches, result = decoded_branches(
            recording, truth, "--tid", tid, "--decoder=verify", *arguments
        )
        stats = result.stats
        assert stats["instructions"] - stats["instructions_filtered"] == thread.traced.instructions
        assert branches == true_branches(thread.traced.branches)
    assert stats["samples"] or stats["instructions"] == truth.traced().instructions > 0
    assert stats["windows_damaged"] == 0
    assert stats["windows_verified"] == stats["windows_native"]
    return result


def assert_samples(recording, truth, *arguments, callers=16, branches=64, field="callers"):
    samples = jsonl(recording, "--symfs", truth.root, *arguments)
    assert len(samples) == len(truth.samples) > 0
    for found, true in zip(samples, truth.samples):
        assert {key: found[key] for key in IDENTITY} == {
            key: getattr(true, key) for key in IDENTITY
        }
        assert found["callers"] == getattr(true, field)[:callers]
        assert found["branches"] == [tuple(branch) for branch in true.branches[:branches]]
    return samples


def ranges_in(ranges, binary):
    return Counter({(a.address, b.address): n for (a, b), n in ranges.items() if a[0] == binary})


def named_stacks(counts, program):
    """True instructions by the functions of a static program, outermost first."""
    name_at = functools.cache(program.elf.function_at)
    stacks = Counter()
    for (leaf, *callers), count in counts.stacks().items():
        places = [*(caller.address - 4 for caller in callers[::-1]), leaf.address]
        stacks[tuple(map(name_at, places))] += count
    return stacks
