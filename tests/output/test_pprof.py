"""The pprof format, as pprof reads it, against what the emulator ran."""

import gzip
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
import recorder
from recorder import Command, Event, Origin, Program, Truth
from recorder.records import CALLCHAIN_KERNEL, CALLCHAIN_USER, MISC_KERNEL, NONE
from support import convert, shared
from viewers import PROGRAMS, builds, pprof, probe, symbolizer


def profile_of(folder: Path, workload: Program | Command, **options: Any) -> tuple[Path, Truth]:
    folder.mkdir(exist_ok=True)
    truth = recorder.record(workload, folder / "perf.data", **options)
    convert("--symfs", truth.root, "-o", folder / "profile.pb.gz", folder / "perf.data")
    return folder / "profile.pb.gz", truth


@pytest.mark.parametrize("flavor", ["pie", "lld"])
@pytest.mark.parametrize("build", [builds.inlined, builds.shapes])
def test_top_and_list_give_the_true_counts(
    tmp_path: Path, build: Callable[[str], Program], flavor: str
) -> None:
    program = build(flavor)
    profile, truth = profile_of(tmp_path, program, mode="full")
    by_frame = symbolizer.instructions_by_frame(truth, program)
    by_function: Counter[str] = Counter()
    for frame, count in by_frame.items():
        by_function[frame.function] += count
    inlined = "inlined_mix" if build is builds.inlined else "long shapes::squared<long>(long)"
    assert by_function[inlined] > 0 and inlined not in program.elf.functions

    flat, _ = pprof.top(profile)
    assert {name: flat[name] for name in by_function} == by_function
    assert flat.total() == truth.traced().instructions
    for name in (inlined, "main"):
        lines = {f.line: count for f, count in by_frame.items() if f.function == name and f.line}
        assert pprof.listing(profile, f"^{re.escape(name)}$".replace("\\ ", " "), PROGRAMS) == lines


@pytest.mark.parametrize("flavor", ["pie", "lld"])
def test_full_trace_counts_each_instruction_under_its_callers(tmp_path: Path, flavor: str) -> None:
    program = builds.inlined(flavor)
    profile, truth = profile_of(tmp_path, program, mode="full")
    expected: Counter[tuple[int, ...]] = Counter()
    for (callers, (first, last)), count in truth.total.stack_blocks.items():
        calls = [caller.address - 4 for caller in callers]
        for address in range(first.address, last.address + 4, 4):
            expected[(address, *calls)] += count * (first.binary == program.path)
    raw = pprof.raw(profile)
    found: Counter[tuple[int, ...]] = Counter()
    for (count,), stack in raw.samples:
        if stack[0].binary == program.path:
            found[tuple(location.address for location in stack)] += count
    assert found == +expected
    assert next(iter(raw.build_ids.items())) == (program.path, program.elf.build_id.hex())


def test_a_large_trace_is_counted_by_line(tmp_path: Path) -> None:
    """A function of 6,000 instructions runs under 100 stacks."""
    (tmp_path / "big.c").write_text(
        '__attribute__((noipa)) void big(void) { asm(".rept 3000\\nnop\\n.endr");\n'
        'asm(".rept 3000\\nnop\\n.endr");\n'
        "}\n"
        f"int main(void) {{ {'big();' * 100} }}\n"
    )
    profile, _ = profile_of(tmp_path, recorder.build([tmp_path / "big.c"]), mode="full")
    assert pprof.listing(profile, "^big$", tmp_path) == {1: 300_000, 2: 300_000, 3: 100}
    assert len(pprof.raw(profile).samples) < 50_000


@pytest.mark.parametrize("flavor", ["pie", "lld"])
def test_each_recorded_sample_is_one_sample(tmp_path: Path, flavor: str) -> None:
    program = recorder.build("calls", flavor)
    profile, truth = profile_of(tmp_path, program, period=5003, zero_ip_every=7)
    found: Counter[tuple[int, ...]] = Counter()
    for (samples, period), stack in pprof.raw(profile).samples:
        assert period == samples * 5003
        is_cut = stack[-1].frames == [("[callers not traced]", "", 0)]
        found[tuple(location.address for location in stack[: len(stack) - is_cut])] += samples
    stacks = ([s.ip, *(caller - 4 for caller in s.callers)] for s in truth.samples if s.ip)
    expected = Counter(tuple(truth.locate(a).address for a in stack) for stack in stacks)
    assert expected <= found and found.total() == len(truth.samples)
    flat, _ = pprof.top(profile)
    assert flat.total() == sum(sample.period for sample in truth.samples)
    assert "[unknown]" not in flat


def test_tags_give_the_true_counts(tmp_path: Path) -> None:
    workload = Command(recorder.build("tasks"), ["fork", "2"])
    profile, truth = profile_of(tmp_path, workload, period=4001, cpus=2, time=True, quantum=30_000)
    tags = pprof.tags("-sample_index=samples", profile)
    for key in ("pid", "tid", "cpu", "comm"):
        assert tags[key] == Counter(str(getattr(sample, key)) for sample in truth.samples)
    assert set(tags["cpu"]) == {"0", "1"} and len(tags["pid"]) == 3

    pid = truth.samples[-1].pid
    flat, _ = pprof.top("-sample_index=samples", f"-tagfocus=pid={pid}", profile)
    assert flat.total() == tags["pid"][str(pid)]


def test_each_event_is_a_sample_type(tmp_path: Path) -> None:
    """The second input brings an event that the first does not have."""
    program = builds.inlined("lld")
    maps, main = [probe.map_of(program.file, program.path)], program.elf.functions["main"].address
    first = probe.write(tmp_path / "a.data", maps, [main] * 3, event_name="cycles")
    second = probe.write(tmp_path / "b.data", maps, [main] * 2, event_name="branch-misses")
    profile = tmp_path / "both.pb.gz"
    convert("--symfs", program.root, "-o", profile, first, second)
    types = ["samples/count", "branch-misses/count", "cycles/count[dflt]"]
    assert pprof.raw(profile).types == types
    for event, total in (("samples", 5), ("cycles", 6), ("branch-misses", 3)):
        assert pprof.top(f"-sample_index={event}", profile)[0] == {"main": total}


def test_duration_is_that_of_the_recording(tmp_path: Path) -> None:
    event = Event("cpu-clock", type=1, sample_type=probe.SAMPLE_TYPE)
    with recorder.PerfWriter(tmp_path / "perf.data", [event]) as out:
        for time in (5_000_000_000, 7_000_000_000):
            out.write(event.sample(Origin(7, 7, time), 0x1234, period=1000))
    convert("-o", tmp_path / "p.pb.gz", tmp_path / "perf.data")
    raw = pprof.raw(tmp_path / "p.pb.gz")
    assert "Duration: 2s" in raw.text and "cpu-clock/nanoseconds[dflt]" in raw.types
    assert pprof.top("-sample_index=samples", tmp_path / "p.pb.gz")[0] == {"[unknown]": 2}


def test_profiles_of_different_load_addresses_merge(tmp_path: Path) -> None:
    program = builds.inlined()
    first, _ = profile_of(tmp_path / "a", program, mode="full")
    second, _ = profile_of(tmp_path / "b", Command(program, slide=0x7654_3000), mode="full")
    one, both = pprof.raw(first), pprof.raw(first, second)
    assert both.text.partition("Mappings")[2] == one.text.partition("Mappings")[2]
    assert len(both.samples) == len(one.samples)
    assert pprof.top(first, second)[0]["inlined_mix"] == 2 * pprof.top(first)[0]["inlined_mix"]


def test_a_caller_is_its_call_unless_it_was_interrupted(tmp_path: Path) -> None:
    """An address at the start of a function tells the two apart."""
    program = builds.inlined("lld")
    leaf, loop = program.elf.functions["inlined_leaf"], program.elf.functions["inlined_loop"]
    assert leaf.address + leaf.size == loop.address
    m, kernel = probe.map_of(program.file, program.path), 0xFFFF_8000_0000_0000
    event, who = Event("cycles", sample_type=probe.SAMPLE_TYPE), Origin(7, 7)
    with recorder.PerfWriter(tmp_path / "perf.data", [event]) as out:
        out.write(
            event.mmap(Origin(NONE), kernel, 4096, kernel, "[kernel.kallsyms]_text", MISC_KERNEL)
        )
        out.write(event.mmap(who, m.start, m.size, m.offset, m.path))
        chain = [CALLCHAIN_KERNEL, kernel + 8, CALLCHAIN_USER, loop.address, loop.address]
        out.write(event.sample(who, kernel + 8, callchain=chain, misc=MISC_KERNEL))
    convert("--symfs", program.root, "-o", tmp_path / "p.pb.gz", tmp_path / "perf.data")
    [(_, stack)] = pprof.raw(tmp_path / "p.pb.gz").samples
    assert [s.frames[-1].function for s in stack[1:]] == ["inlined_loop", "inlined_leaf"]


def test_pprof_can_symbolize_a_binary_that_was_missing(tmp_path: Path) -> None:
    program = builds.inlined("pie")
    main = program.elf.functions["main"].address
    maps = [probe.map_of(program.file, "/gone/app", slide=0x5500_0000)]
    [location] = probe.locations(probe.write(tmp_path / "perf.data", maps, [0x5500_0000 + main]))
    assert (location.binary, location.address, location.frames) == ("/gone/app", main, [])
    assert pprof.top(tmp_path / "probe.pb.gz")[0] == {"[app]": 1}
    assert pprof.top("-symbolize=local", program.file, tmp_path / "probe.pb.gz")[0] == {"main": 1}


@pytest.mark.parametrize("mode", ["samples", "full"])
@pytest.mark.parametrize("output_format", ["pprof", "folded", "chrome"])
def test_output_is_the_same_for_any_number_of_workers(
    tmp_path: Path, output_format: str, mode: str
) -> None:
    workload = Command(recorder.build("calls"), ["60"])
    truth = recorder.record(workload, tmp_path / "perf.data", mode=mode, period=3001, truth="none")
    options = ["-f", output_format, "--symfs", truth.root, "-o", "-", tmp_path / "perf.data"]
    one, four = (convert("-j", workers, *options).data for workers in (1, 4))
    assert one == four and len(gzip.decompress(one) if output_format == "pprof" else one) > 500


def test_every_stack_of_a_leaf_reaches_main(tmp_path: Path) -> None:
    emulated = shared("emulated")
    convert("--symfs", emulated / "root", "-o", tmp_path / "p.pb.gz", emulated / "full.data")
    samples = pprof.raw(tmp_path / "p.pb.gz").samples
    stacks = [[f.function for location in stack for f in location.frames] for _, stack in samples]
    in_leaf = [stack for stack in stacks if "nest_leaf" in stack]
    assert in_leaf and all("main" in stack for stack in in_leaf)
    instructions = int((emulated / "full.data.edges").read_text().split()[1])
    assert sum(values[-1] for values, _ in samples) == instructions
