"""--basis trace, against the stacks that the emulator ran."""

from collections import Counter
from pathlib import Path
from typing import Any

import pytest
import recorder
from optimisers.tools import overlap
from recorder import Command
from support import SANITIZED, convert, run
from viewers import PROGRAMS, builds, folded, pprof, symbolizer

Stacks = Counter[tuple[str, ...]]
SMALL_WINDOWS: dict[str, Any] = {"window": 1024, "sync_period": 256}


def stacks_of(*arguments: object) -> Stacks:
    return folded.parse(convert("-f", "folded", *arguments).data)


def from_main(stacks: Stacks) -> Stacks:
    result: Stacks = Counter()
    for stack, value in stacks.items():
        if "main" in stack and stack[-1].startswith(("calls_", "main")):
            result[stack[stack.index("main") :]] += value
    return result


def leaves(stacks: Stacks) -> Counter[str]:
    result: Counter[str] = Counter()
    for stack, value in stacks.items():
        if stack[-1].startswith("calls_"):
            result[stack[-1]] += value
    return result


@pytest.mark.parametrize("options", [{}, {"interrupt_period": 701, "event": "cycles"}])
def test_whole_windows_and_callchains_give_the_true_stacks(
    data: Path, options: dict[str, Any]
) -> None:
    """Only the trace after the last sample is missing. Raw counts are of instructions."""
    program = recorder.build("calls")
    truth = recorder.record(Command(program, ["300"]), data, period=1009, callchain=True, **options)
    expected = from_main(symbolizer.instructions_by_stack(truth, program))
    found = from_main(stacks_of("--basis=trace", "--counts=raw", "--symfs", truth.root, data))
    assert len(expected) > 40 and not found - expected and (expected - found).total() < 1009


@pytest.mark.skipif(SANITIZED, reason="shorter tests run the same code")
@pytest.mark.parametrize("callchain", [True, False])
def test_it_is_closer_to_the_truth_than_samples_are(data: Path, callchain: bool) -> None:
    program = recorder.build("calls")
    workload = Command(program, ["3000"])
    truth = recorder.record(workload, data, period=30_011, callchain=callchain, **SMALL_WINDOWS)
    expected = from_main(symbolizer.instructions_by_stack(truth, program))
    arguments = ["--symfs", truth.root, data]
    samples, trace = stacks_of(*arguments), stacks_of("--basis=trace", *arguments)
    assert trace.total() == pytest.approx(samples.total(), rel=0.001)
    errors = [1 - overlap(leaves(found), leaves(expected)) for found in (samples, trace)]
    assert errors[1] < errors[0] / 3
    if callchain:
        assert overlap(from_main(trace), expected) > 0.98
    for basis in "samples", "trace":
        messages = convert(f"--basis={basis}", "--symfs", truth.root, data).stderr
        assert ("stacks are partial" in messages and "-g" in messages) == (not callchain)


def test_full_trace_is_the_same_on_either_basis(data: Path) -> None:
    options = {"mode": "full", "interrupt_period": 1009, "aux_size": 2048}
    truth = recorder.record(builds.shapes(), data, **options)
    arguments = ["--symfs", truth.root, data]
    assert stacks_of("--basis=trace", *arguments) == stacks_of(*arguments)


@pytest.mark.parametrize(
    "options", [{"mode": "full"}, {"period": 50_021}, {"period": 70_001, "event": "cycles"}]
)
def test_pprof_reads_instructions_and_cycles(data: Path, options: dict[str, Any]) -> None:
    """In the model a division takes 20 cycles, and the other instructions of these loops 1."""
    program, profile = builds.loops(), data.with_suffix(".pb.gz")
    options = {**options, "cycle_counts": True, "truth": "flat"}
    truth = recorder.record(Command(program, ["1000"]), data, **options)
    convert("--basis=trace", "--symfs", truth.root, "-o", profile, data)
    cycles, instructions = (pprof.top(f"-sample_index={index}", profile)[0] for index in (0, 1))
    assert instructions.total() == pytest.approx(truth.total.instructions, rel=0.05)
    assert cycles.total() == pytest.approx(truth.total.cycles, rel=0.05)
    assert cycles["loops_store"] == pytest.approx(instructions["loops_store"], rel=0.08)
    assert cycles["loops_divide"] > 5 * instructions["loops_divide"]
    source = (PROGRAMS / "loops.c").read_text().splitlines()
    lines = pprof.listing(profile, "loops_divide", PROGRAMS)
    assert lines[source.index("\t\tx += x / left;") + 1] > lines.total() / 4
    assert stacks_of("--basis=trace", "--symfs", truth.root, data).total() == pytest.approx(
        (instructions if options.get("period") == 50_021 else cycles).total(), rel=1e-4
    )


def test_blank_windows_and_missing_binaries_keep_their_samples(data: Path) -> None:
    program = recorder.build("calls")
    workload = Command(program, ["300"])
    truth = recorder.record(workload, data, period=5003, blank_every=3, **SMALL_WINDOWS)
    periods = sum(sample.period for sample in truth.samples)
    assert stacks_of("--basis=trace", "--symfs", truth.root, data).total() == pytest.approx(
        periods, rel=0.005
    )
    assert stacks_of("--basis=trace", data) == stacks_of(data)


def test_the_result_does_not_depend_on_jobs(data: Path) -> None:
    workload = Command(recorder.build("tasks"), ["threads", "3"])
    truth = recorder.record(workload, data, period=2003, cpus=2, scope="cpu", truth="none")
    arguments = ["--basis=trace", "--symfs", truth.root, data]
    assert convert("-j1", *arguments).data == convert("-j4", *arguments).data


def test_other_formats_refuse_it() -> None:
    assert "pprof" in run("convert", "--basis=trace", "-f", "bolt", "/dev/null", status=2).stderr
