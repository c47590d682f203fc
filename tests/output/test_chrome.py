"""The timeline, read by two independent readers, against what the emulator ran."""

import gzip
import re
from collections import Counter
from pathlib import Path
from typing import Any

import pytest
import recorder
from recorder import Command, Event, Origin, Program, Truth
from recorder.records import TimeConversion
from support import convert, real_binaries, shared
from viewers import builds, chrome, probe


def draw(
    folder: Path, workload: Program | Command, *arguments: object, **options: Any
) -> tuple[chrome.Timeline, Truth, str]:
    truth = recorder.record(workload, folder / "perf.data", **options)
    output = folder / "timeline.json"
    result = convert("--symfs", truth.root, "-o", output, *arguments, folder / "perf.data")
    return chrome.parse(output.read_bytes()), truth, " ".join(result.stderr.split())


def true_calls(truth: Truth, program: Program, prefix: str) -> Counter[str]:
    """Calls and tail calls: the branches to a function's start, less its own loops."""
    starts = {
        f.address: name for name, f in program.elf.functions.items() if name.startswith(prefix)
    }
    calls: Counter[str] = Counter()
    for (source, (binary, target)), count in truth.total.branches.items():
        if binary == program.path and target in starts:
            own = program.elf.function_at(source.address) == starts[target]
            if truth.total.kinds[source] == "call" or not own:
                calls[starts[target]] += count
    return calls


def named(timeline: chrome.Timeline, prefix: str) -> dict[str, int]:
    return {name: count for name, count in timeline.calls().items() if name.startswith(prefix)}


@pytest.mark.parametrize(
    "flavor, options",
    [
        ("pie", {}),
        ("lld", {"time": True, "timestamps": True, "interrupt_period": 3001, "aux_size": 2048}),
        ("pie", {"time": True, "return_stack": True, "cpus": 2, "quantum": 5000}),
    ],
)
def test_full_trace_has_a_slice_for_each_call(
    tmp_path: Path, flavor: str, options: dict[str, object]
) -> None:
    program = recorder.build("calls", flavor)
    timeline, truth, messages = draw(tmp_path, Command(program, ["40"]), mode="full", **options)
    expected = true_calls(truth, program, "calls_")
    assert named(timeline, "calls_") == expected and expected["calls_tail_target"] > 0
    stacks = Counter(piece.stack for piece in timeline.all_slices())
    assert all("main" in stack for stack in stacks if stack[-1].startswith("calls_"))
    assert not any("calls_tail" in stack[:-1] for stack in stacks)
    assert chrome.devtools_stacks(tmp_path / "timeline.json") == stacks

    estimated = "timestamps" not in options
    categories = {piece.category for piece in timeline.all_slices()}
    assert categories == {"estimated" if estimated else "timestamped"}
    assert ("estimated" in messages) == estimated


def test_without_timestamps_an_instruction_is_a_nanosecond(tmp_path: Path) -> None:
    program = builds.inlined()
    timeline, truth, _ = draw(tmp_path, program, mode="full")
    size = program.elf.functions["inlined_leaf"].size
    lengths = {s.end - s.start for s in timeline.all_slices() if s.name == "inlined_leaf"}
    assert lengths == {size // 4}
    assert abs(max(s.end for s in timeline.all_slices()) - truth.total.instructions) < 20


def test_timestamps_put_slices_on_the_clock_of_the_records(tmp_path: Path) -> None:
    """The model runs at 800 MHz."""
    options = {"mode": "full", "time": True, "timestamps": True}
    timeline, truth, _ = draw(tmp_path, recorder.build("calls", "tiny", ["-DROUNDS=15"]), **options)
    slices = timeline.all_slices()
    start, end = min(s.start for s in slices), max(s.end for s in slices)
    assert start >= TimeConversion().zero
    assert end - start == pytest.approx(truth.total.cycles / 0.8, rel=0.02)


@pytest.mark.parametrize(
    "clock, category, message",
    [
        (TimeConversion(zero=3600 * 10**9), "timestamped", "too long or too short"),
        (TimeConversion(multiplier=1_280_000), "estimated", "tick faster"),
    ],
)
def test_timestamps_from_another_clock(
    tmp_path: Path, clock: TimeConversion, category: str, message: str
) -> None:
    """One clock is an hour ahead, and the other a thousand times too fast."""
    recording, program = tmp_path / "perf.data", recorder.build("calls", "tiny", ["-DROUNDS=15"])
    options: dict[str, Any] = {"time": True, "timestamps": True, "header_version": 1}
    truth = recorder.record(program, recording, mode="full", **options)
    recording.write_bytes(recording.read_bytes().replace(TimeConversion().record(), clock.record()))
    result = convert("-f", "chrome", "--symfs", truth.root, "-o", "-", recording)
    assert message in result.stderr
    assert {piece.category for piece in chrome.parse(result.data).all_slices()} == {category}


def test_real_hardware() -> None:
    """The program ran for a third of a millisecond, and its timestamps would make that 14 s."""
    options = ["--buildid-dir", real_binaries("arm"), shared("corpus/arm/sort.data")]
    slices = chrome.parse(convert("-f", "chrome", "-o", "-", *options).data).all_slices()
    [sort] = [piece for piece in slices if piece.name == "bubble_sort"]
    assert "main" in sort.stack and sort.end - sort.start == pytest.approx(23_016, abs=5)
    assert "__kernel_gettimeofday" in {piece.name for piece in slices}


def test_each_thread_has_its_own_named_track(tmp_path: Path) -> None:
    workload = Command(recorder.build("tasks"), ["threads", "2"])
    options = {"mode": "full", "time": True, "timestamps": True, "cpus": 2, "scope": "cpu"}
    timeline, truth, _ = draw(tmp_path, workload, thread_id="contextid", **options)
    step = recorder.Location(workload.program.path, workload.program.elf.functions["tasks_step"][0])
    for tid, thread in truth.threads.items():
        steps = sum(piece.name == "tasks_step" for piece in timeline.slices[tid])
        assert steps == thread.counts.calls()[step] > 0
        assert timeline.thread_names[tid] == thread.comm
    assert timeline.process_names == {4242: truth.threads[4242].comm}


@pytest.mark.parametrize(
    "flavor, options",
    [
        ("pie", {}),
        ("lld", {"time": True, "blank_every": 5}),
        ("pie", {"time": True, "timestamps": True, "callchain": True}),
    ],
)
def test_windows_end_at_their_samples(
    tmp_path: Path, flavor: str, options: dict[str, object]
) -> None:
    program = recorder.build("calls", flavor)
    timeline, truth, _ = draw(tmp_path, Command(program, ["60"]), period=7001, **options)
    marks, slices = timeline.marks("sample"), timeline.slices[4242]
    assert [int(mark["args"]["ip"], 16) for mark in marks] == [s.ip for s in truth.samples]
    if "time" in options:
        assert [mark["time"] for mark in marks] == [sample.time for sample in truth.samples]
    checked = 0
    for previous, mark, sample in zip([None, *marks], marks, truth.samples):
        floor = previous["time"] if previous else -1
        window = [piece for piece in slices if floor < piece.end <= mark["time"]]
        assert bool(window) == bool(sample.instructions)
        assert all(piece.start > floor for piece in window)
        callers = sample.true_callers if "callchain" in options else sample.callers
        places = [truth.locate(address - 4) for address in reversed(callers)]
        expected = [program.elf.function_at(a) for path, a in places if path == program.path]
        if window and expected:
            at_end = [piece for piece in window if piece.end > mark["time"] - len(callers)]
            assert max(piece.end for piece in at_end) == mark["time"]
            assert [p.name for p in at_end if p.name in program.elf.functions] == expected
            checked += 1
    assert checked > 10
    stacks = Counter(piece.stack for piece in slices)
    assert chrome.devtools_stacks(tmp_path / "timeline.json") == stacks


def test_calls_that_began_before_a_window_are_shown_from_its_start(tmp_path: Path) -> None:
    timeline, truth, _ = draw(tmp_path, Command(recorder.build("calls"), ["60"]), period=30_011)
    last, before = (mark["time"] for mark in timeline.marks("sample")[:-3:-1])
    window = [piece for piece in timeline.all_slices() if before < piece.end <= last]
    [outermost] = [piece for piece in window if len(piece.stack) == 1]
    assert outermost.name == "main" and outermost.start == min(piece.start for piece in window)
    assert abs(outermost.end - outermost.start - truth.samples[-1].instructions) < 20


def test_longjmp_invents_no_depth(tmp_path: Path) -> None:
    timeline, _, _ = draw(tmp_path, Command(builds.jumps(), ["7"]), mode="full")
    assert named(timeline, "jumps_") == {"jumps_dive": 7 * 4, "jumps_land": 4}
    [main] = [piece.stack for piece in timeline.all_slices() if piece.name == "main"]
    assert {s.stack for s in timeline.all_slices() if s.name == "jumps_land"} == {
        (*main, "jumps_land")
    }


@pytest.mark.parametrize("flavor", ["pie", "lld"])
def test_exceptions_invent_no_depth(tmp_path: Path, flavor: str) -> None:
    timeline, _, _ = draw(tmp_path, builds.shapes(flavor), mode="full")
    [main] = [piece.stack for piece in timeline.all_slices() if piece.name == "main"]
    stacks = Counter(piece.stack for piece in timeline.all_slices())
    assert stacks[(*main, "shapes::recover()")] == 4
    assert stacks[(*main, "shapes::attempt(unsigned int)", "shapes::measure(unsigned int)")] == 200


def test_depth_stops_at_the_limit_of_perfetto(tmp_path: Path) -> None:
    timeline, _, messages = draw(tmp_path, Command(builds.jumps(), ["520"]), mode="full")
    assert max(len(piece.stack) for piece in timeline.all_slices()) == 512
    assert timeline.calls()["jumps_land"] == 4 and "512 levels" in messages


def test_an_overflow_is_a_gap_that_no_slice_crosses(tmp_path: Path) -> None:
    workload = Command(recorder.build("calls"), ["40"])
    timeline, _, _ = draw(tmp_path, workload, mode="full", overflow_period=40_000)
    gaps = [mark["time"] for mark in timeline.marks("gap") if mark["name"] == "gap in the trace"]
    assert len(gaps) >= 2
    assert not any(s.start < gap < s.end for gap in gaps for s in timeline.all_slices())


@pytest.mark.parametrize("mode", ["full", "samples"])
def test_the_size_limit_says_what_it_left_out(tmp_path: Path, mode: str) -> None:
    workload = Command(recorder.build("calls"), ["40"])
    whole, truth, messages = draw(tmp_path, workload, "--max-slices", 0, mode=mode, period=5003)
    assert "--max-slices" not in messages
    cut, _, messages = draw(tmp_path, workload, "--max-slices", 1000, mode=mode, period=5003)
    left_out = re.search(r"the (\d+) shortest calls .* --min-duration (\d+)ns", messages)
    assert left_out and 500 < cut.calls().total() <= 1000 and "--max-slices" in messages
    assert cut.calls().total() + int(left_out[1]) == whole.calls().total()
    longer = [s for s in whole.all_slices() if s.end - s.start >= int(left_out[2])]
    assert cut.all_slices() == longer
    assert len(cut.marks("sample")) == len(truth.samples)


@pytest.mark.parametrize(
    "options",
    [
        {"mode": "full", "overflow_period": 9001, "loss": 8000},
        {"mode": "full", "truncate_period": 9001, "loss": 8000},
        {"mode": "pause", "period": 1009, "resume_period": 9001},
        {"mode": "snapshot", "period": 30_011, "sync_period": 512, "window": 2048},
        {"mode": "samples", "period": 9001, "overflow_period": 2003, "loss": 1500},
        {"mode": "full", "strobe_period": 20, "strobe_window": 499},
    ],
    ids=str,
)
def test_no_slice_spans_time_that_was_not_traced(tmp_path: Path, options: dict) -> None:
    """calls_leaf takes a few cycles, and one trip into the kernel at most. The clock is 800 MHz."""
    program = recorder.build("calls", "static")
    timeline, truth, _ = draw(tmp_path, Command(program, ["100"]), dense_timestamps=True, **options)
    lengths = [s.end - s.start for s in timeline.all_slices() if s.name == "calls_leaf"]
    assert len(lengths) > 100 and max(lengths) < 5 * recorder.machine.KERNEL_CYCLES / 0.8
    traced = sum(s.end - s.start for s in timeline.all_slices() if len(s.stack) == 1)
    assert traced < 0.5 * truth.total.cycles / 0.8


def test_samples_without_trace_show_their_stacks(tmp_path: Path) -> None:
    program = recorder.build("calls")
    options = {"mode": "plain", "callchain": True, "time": True, "event": "cycles", "period": 2003}
    timeline, truth, messages = draw(tmp_path, Command(program, ["40"]), **options)
    assert "sampled stacks" in messages and timeline.calls()["main"] == 1
    for sample in truth.samples:
        path, address = truth.locate(sample.ip)
        assert sample.time
        around = [
            piece for piece in timeline.all_slices() if piece.start < sample.time <= piece.end
        ]
        assert len(around) == 1 + len(sample.true_callers)
        if path == program.path and (function := program.elf.function_at(address)):
            assert around[-1].name == function
    stacks = Counter(piece.stack for piece in timeline.all_slices())
    assert chrome.devtools_stacks(tmp_path / "timeline.json") == stacks


def test_a_long_uptime_keeps_its_nanoseconds(tmp_path: Path) -> None:
    event, times = Event("cycles", sample_type=probe.SAMPLE_TYPE), [10**17 + 1, 10**17 + 502]
    with recorder.PerfWriter(tmp_path / "perf.data", [event]) as out:
        for time in times:
            out.write(event.sample(Origin(7, 7, time), 0x1234, period=400))
    convert("-f", "chrome", "-o", tmp_path / "out.json.gz", tmp_path / "perf.data")
    timeline = chrome.parse(gzip.decompress((tmp_path / "out.json.gz").read_bytes()))
    marks = timeline.marks("sample")
    assert [timeline.origin + round(float(mark["ts"]) * 1000) for mark in marks] == times
