"""The graph that all workers share: large code, every kind of trace, and deep stacks."""

import subprocess
from collections import Counter

import pytest

import recorder
from benchmark import generated
from support import AUXPROF, SANITIZED, convert, environment, raw_counts, scripted
from support.truth_checks import (
    assert_exact,
    assert_samples,
    calls,
    decoded_branches,
    true_branches,
)


@pytest.mark.parametrize("return_stack", [False, True])
def test_a_timestamp_at_every_branch_changes_nothing(return_stack, data):
    options = {"dense_timestamps": True, "return_stack": return_stack}
    truth = recorder.record(calls(600), data, mode="full", **options)
    stats = assert_exact(data, truth).stats
    assert stats["trace_bytes"] > 2 * stats["branches"]
    assert_samples(data, recorder.record(calls(), data, **options))


def test_workers_that_grow_the_graph_together_agree_with_opencsd():
    arguments = [generated.recording(2000, 1), "--symfs", generated.program(2000).root, "-fbolt"]
    expected = convert(*arguments, "--decoder=opencsd", "--strict").data
    assert expected.count(b"\n") > 50_000
    for jobs in (1, 2, 13):
        assert convert(*arguments, "-j", jobs).data == expected


@pytest.mark.parametrize(
    "options", [{}, {"dense_timestamps": True}, {"branch_broadcast": True}], ids=str
)
def test_paths_in_a_large_graph(options, data):
    """A chain of jumps fills the graph, so that the next recording's paths are fetched ahead."""
    chain = recorder.Encoder().start(scripted.BASE).atoms("E" * 17_000).take()
    first = scripted.write_full(data.with_name("chain"), chain, [scripted.branch(1)] * 17_001)[0]
    truth = recorder.record(calls(1500), data, mode="full", interrupt_period=20_011, **options)
    found, result = decoded_branches(first, truth, data, "--search", data.parent, "-j1", "--strict")
    assert found.pop("app").total() == 17_000 and found == true_branches(truth.total.branches)
    assert result.stats["instructions"] == truth.total.instructions + 17_000


def test_paths_serve_trace_with_and_without_timestamps(tmp_path):
    """The same two packets come in either order, through branches that rejoin at once."""
    code, packets = [scripted.branch_if(1)] * 5 + [scripted.RET], {"EEE": 0xFF, "NEE": 0xFE}
    same_address = 0x90
    inputs, expected = [], Counter({(0x1014, 0x1000): 2 * 49, (0x1014, 0): 2})
    for first, second, timestamps in (("EEE", "NEE", False), ("NEE", "EEE", True)):
        trace = recorder.Encoder().start(scripted.BASE).take()
        trace += bytes([packets[first], packets[second], same_address]) * 50
        unit = recorder.TraceUnit(timestamps=timestamps)
        inputs.append(scripted.write_full(tmp_path / first, trace, code, unit)[0])
        taken = [4 * n for n, atom in enumerate((first + second)[:5]) if atom == "E"]
        expected.update({(0x1000 + at, 0x1004 + at): 50 for at in taken})
    found = raw_counts(inputs[0], tmp_path / "app", inputs[1], "--symfs", tmp_path, "-j1")
    assert found[1] == expected


@pytest.mark.skipif(SANITIZED, reason="the sanitizers have memory of their own")
def test_deep_recursion_takes_little_memory(data):
    command = recorder.Command(recorder.build("recursion"), ["10000", "6"])
    truth = recorder.record(command, data, mode="full", truth="flat")
    ours = [AUXPROF, "convert", "-j2", data, "--symfs", truth.root, "-o", data.parent / "out.pb.gz"]
    timed = subprocess.run(
        ["/usr/bin/time", "-f%M", *ours], env=environment(), check=True, capture_output=True
    )
    assert int(timed.stderr.split()[-1]) < 100 << 10
