"""Folded stacks against what the emulator ran."""

from collections import Counter
from pathlib import Path

import pytest
import recorder
from support import convert
from viewers import builds, folded, probe, symbolizer


@pytest.mark.parametrize("flavor", ["pie", "lld"])
def test_full_trace_gives_the_true_count_of_each_stack(tmp_path: Path, flavor: str) -> None:
    program = builds.inlined(flavor)
    truth = recorder.record(program, tmp_path / "perf.data", mode="full")
    output = convert("-f", "folded", "--symfs", truth.root, "-o", "-", tmp_path / "perf.data").data
    stacks = folded.parse(output)
    found = {s[s.index("main") :]: count for s, count in stacks.items() if "main" in s}
    assert found == symbolizer.instructions_by_stack(truth, program)
    assert ("main", "inlined_loop", "inlined_twice", "inlined_mix") in found
    assert stacks.total() == truth.traced().instructions
    assert output.splitlines() == sorted(set(output.splitlines()))


def test_samples_add_their_periods_under_the_thread_name(tmp_path: Path) -> None:
    program = builds.inlined()
    truth = recorder.record(program, tmp_path / "perf.data", period=211, callchain=True)
    convert("--symfs", truth.root, "-o", tmp_path / "out.folded", tmp_path / "perf.data")
    stacks = folded.parse((tmp_path / "out.folded").read_bytes())
    assert {stack[0] for stack in stacks} == {truth.samples[0].comm}
    assert stacks.total() == sum(sample.period for sample in truth.samples)

    expected: Counter[str] = Counter()
    for sample in truth.samples:
        for path, address in map(truth.locate, [sample.ip, *sample.true_callers]):
            expected[program.elf.function_at(address) or ""] += sample.period * (
                path == program.path
            )
    for name in ("main", "inlined_loop", "inlined_leaf"):
        assert sum(count for stack, count in stacks.items() if name in stack) == expected[name] > 0


def test_events_are_never_added_together(tmp_path: Path) -> None:
    maps = [probe.Map("/gone/libx.so", 0x1000, 0x1000)]
    first = probe.write(tmp_path / "a.data", maps, [0x1004], event_name="branch-misses")
    second = probe.write(tmp_path / "b.data", maps, [0x1004, 0x9000], event_name="cycles")
    result = convert("-f", "folded", "-o", "-", first, second)
    assert result.data == f"probe;{folded.CUT};[libx.so] 1\nprobe;{folded.CUT};[unknown] 2\n".encode()
    assert "branch-misses" in result.stderr and "--event" in result.stderr
