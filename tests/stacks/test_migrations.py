"""In system-wide trace, a thread's pieces are joined across CPUs by time."""

import pytest

import recorder
from stacks import checks, generated
from support import convert, jsonl
from support.truth_checks import calls, tasks
from viewers import folded

SYSTEM = {"scope": "system", "thread_id": "contextid", "quantum": 2003, "aux_size": 2048}
TIMED = {**SYSTEM, "timestamps": True}


def stacks(data, truth, *arguments):
    return convert(data, "--symfs", truth.root, "-f", "folded", "--event=instructions", *arguments)


@pytest.mark.parametrize(
    "options",
    [
        {"cpus": 64},
        {"cpus": 3, "dense_timestamps": True, "thread_id": "switch", "header_version": 2},
        {"cpus": 4, "framed": True, "sinks": 2, "interrupt_period": 499},
    ],
    ids=str,
)
def test_stacks_are_those_of_per_thread_buffers(data, options):
    workload = [calls(40), calls(30, "static")]
    expected = stacks(data, recorder.record(workload, data, mode="full", truth="none")).data
    truth = recorder.record(workload, data, mode="full", truth="flat", **(TIMED | options))
    result = stacks(data, truth, "-j1")
    assert result.data == stacks(data, truth, "-j3").data == expected
    assert result.stats["stacks_whole"] == truth.total.instructions


def test_threads_that_start_and_end_are_whole(data):
    truth = recorder.record(tasks("threads", 2), data, mode="full", truth="flat", cpus=5, **TIMED)
    assert stacks(data, truth).stats["stacks_whole"] == truth.total.instructions


def test_samples_made_from_it_have_their_true_callers(data):
    command = generated.command(data.parent, 1, ["call", "exception"], rounds=3)
    assert checks.check_instants(data, command, cpus=7, **TIMED) == 1


@pytest.mark.parametrize("options", [{}, {"timestamps": True, "overflow_period": 30_011}], ids=str)
def test_no_frame_crosses_what_cannot_be_ordered_or_was_lost(data, options):
    truth = recorder.record(calls(60, "static"), data, mode="full", cpus=3, **SYSTEM, **options)
    true = {
        tuple(place.address for place in stack[1 : length + 1])
        for stack in truth.total.stacks()
        for length in range(len(stack))
    }
    samples = jsonl(data, "--symfs", truth.root, "--itrace=i101ig64")
    assert {tuple(sample["callers"]) for sample in samples} <= true
    result = stacks(data, truth)
    cause = "stacks_after_gap" if options else "stacks_after_migration"
    assert result.stats[cause] > result.stats["instructions"] / 2
    assert ("no timestamps to follow it by" in result.stderr) == (not options)


def test_an_idle_cpu_makes_pieces_wait_in_a_file(data):
    """The last CPU never runs, and the others have more than fits in memory."""
    options = TIMED | {"quantum": 400_003, "aux_size": 1 << 16, "cpus": 200}
    truth = recorder.record(calls(25_000, "static"), data, mode="full", truth="none", **options)
    result = stacks(data, truth)
    assert result.stats["stacks_whole"] == truth.total.instructions
    assert sum(folded.parse(result.data).values()) == truth.total.instructions
    arguments = (data, "--symfs", truth.root, "-f", "folded")
    assert "TMPDIR" in convert(*arguments, env={"TMPDIR": "/nonexistent"}, status=1).stderr
