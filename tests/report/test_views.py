"""Each view of `auxprof report`, against what the emulator ran."""

import re
import subprocess
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest
import recorder
from recorder import Command, Program, Truth
from support import convert, run
from viewers import builds, symbolizer
from viewers.reports import report


@dataclass
class Run:
    program: Program
    truth: Truth
    data: Path

    def rows(self, by: str, *arguments: object) -> list[dict[str, Any]]:
        """The program's own, which are checked to be in order and to have their shares."""
        options = ["--symfs", self.truth.root, "--binary", self.program.file.name, *arguments]
        result = report("--by", by, *options, self.data)
        counts = [row["count"] for row in result["rows"]]
        assert counts == sorted(counts, reverse=True)
        for row in result["rows"]:
            assert row["share"] == pytest.approx(row["count"] / result["total"], abs=1e-5)
        return list(result["rows"])

    def executions(self) -> dict[int, int]:
        counts = self.truth.total.addresses()
        return {at: count for (path, at), count in counts.items() if path == self.program.path}

    def branches(self) -> dict[tuple[int, recorder.Location], int]:
        edges = self.truth.total.branches.items()
        return {(a.address, b): count for (a, b), count in edges if a.binary == self.program.path}


def record(program: Program, data: Path, *arguments: str, **options: Any) -> Run:
    return Run(program, recorder.record(Command(program, arguments), data, **options), data)


@pytest.fixture(name="full", scope="module", params=["pie", "lld"])
def full_fixture(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Run:
    data = tmp_path_factory.mktemp("full") / "perf.data"
    program = recorder.build("calls", request.param)
    return record(program, data, "60", mode="full", interrupt_period=1009, aux_size=4096)


def test_by_function(full: Run) -> None:
    elf, instructions, calls = full.program.elf, Counter[str](), Counter[str]()
    for address, count in full.executions().items():
        instructions[elf.function_at(address) or ""] += count
    for (source, target), count in full.truth.total.branches.items():
        name = elf.function_at(target.address) if target.binary == full.program.path else None
        if name and elf.functions[name].address == target.address:
            inside = source.binary == target.binary and elf.function_at(source.address) == name
            calls[name] += count * (full.truth.total.kinds[source] == "call" or not inside)
    rows = full.rows("function")
    assert sum(row["count"] for row in rows) == instructions.total()
    own = {row["function"]: row for row in rows if re.match("calls_|main", row["function"])}
    assert len(own) >= 12 and own["calls_tail_target"]["calls"] > 0
    source = (recorder.programs.PROGRAMS / "calls.c").read_text().splitlines()
    for name, row in own.items():
        assert (row["count"], row["calls"]) == (instructions[name], calls[name])
        assert int(row["address"], 16) == elf.functions[name].address
        assert row["file"].endswith("calls.c") and f" {name}(" in source[row["line"] - 1]


def test_by_line_with_inlining(data: Path) -> None:
    inlined = record(builds.inlined(), data, mode="full")
    expected: Counter[tuple[str, int]] = Counter()
    functions = {}
    for frame, count in symbolizer.instructions_by_frame(inlined.truth, inlined.program).items():
        if frame.line:
            expected[Path(frame.file).name, frame.line] += count
            functions[frame.line] = frame.function
    rows = [row for row in inlined.rows("line") if row["file"]]
    assert {(Path(row["file"]).name, row["line"]): row["count"] for row in rows} == expected
    assert len(rows) == len(expected)
    assert {row["function"] for row in rows if functions[row["line"]] == "inlined_mix"} == {
        "inlined_mix"
    }


def test_by_branch(full: Run) -> None:
    command = ["aarch64-linux-gnu-objdump", "-d", str(full.program.file)]
    code = subprocess.check_output(command, text=True)
    conditional = re.findall(r"^ *(\w+):\t\w+ \t(?:b\.\w+|cbn?z|tbn?z)\t", code, re.M)
    executions, taken = full.executions(), Counter[int]()
    for (source, _), count in full.branches().items():
        taken[source] += count
    ran = [at for at in (int(text, 16) for text in conditional) if at in executions]
    rows = full.rows("branch")
    found = {int(row["address"], 16): (row["count"], row["taken"]) for row in rows}
    assert found == {at: (executions[at], taken[at]) for at in ran}
    assert all(row["bias"] == pytest.approx(row["taken"] / row["count"]) for row in rows)
    assert {0, 1} < {row["bias"] for row in rows}


def test_by_call(full: Run) -> None:
    expected: dict[int, dict[tuple[str, int], int]] = defaultdict(dict)
    for (source, target), count in full.branches().items():
        if full.truth.total.kinds[recorder.Location(full.program.path, source)] == "call":
            expected[source][Path(target.binary).name, target.address] = count
    rows = full.rows("call")
    assert expected == {
        int(row["address"], 16): {
            (target["binary"], int(target["address"], 16)): target["count"]
            for target in row["targets"]
        }
        for row in rows
    }
    assert all(row["count"] == sum(t["count"] for t in row["targets"]) for row in rows)
    indirect = [row for row in rows if row["indirect"] and row["function"] == "calls_indirect"]
    names = {target["function"] for row in indirect for target in row["targets"]}
    assert names == {"calls_switch", "calls_tail", "calls_divide"}


def test_by_binary(full: Run) -> None:
    expected: Counter[str] = Counter()
    for (path, _), count in full.truth.total.addresses().items():
        expected[Path(path).name] += count
    result = report("--by=binary", "--symfs", full.truth.root, full.data)
    assert {row["binary"]: row["count"] for row in result["rows"]} == expected
    assert result["total"] == full.truth.total.instructions and result["measure"] == "exact"
    assert [(b["name"], b["estimated_overlap"]) for b in result["binaries"]] == [
        (name, 1) for name, _ in expected.most_common()
    ]
    assert result["binaries"][0]["build_id"] == full.program.elf.build_id.hex()


@pytest.mark.parametrize("flavor, flags", [("pie", ["-O1"]), ("pie", []), ("lld", ["-Os"])])
def test_by_loop(data: Path, flavor: str, flags: list[str]) -> None:
    """The numbers of turns are those of the source. A test at the top runs once more."""
    loops = record(builds.loops(flavor, *flags), data, mode="full", interrupt_period=701)
    rows = defaultdict(list)
    for row in loops.rows("loop"):
        assert row["iterations"] == loops.executions()[int(row["address"], 16)]
        assert row["mean_trip_count"] == pytest.approx(row["iterations"] / row["entries"])
        rows[row["function"]].append((row["depth"], row["entries"], row["iterations"]))
        if row["function"] == "loops_worked":
            size = loops.program.elf.functions["loops_worked"]
            own = [loops.executions().get(size.address + at, 0) for at in range(0, size.size, 4)]
            assert row["count"] == sum(count for count in own if count > 40)
    assert rows["loops_nested"] == [(1, 40, 40 * 7), (2, 40 * 7, 40 * 7 * 5)]
    assert rows["loops_worked"] in ([(1, 40, 40 * 300)], [(1, 40, 40 * 301)])
    assert rows["main"] in ([(1, 1, 40)], [(1, 1, 41)])
    assert not rows["loops_add"] and not rows["loops_shift"]


def test_loops_from_samples(data: Path) -> None:
    """No window holds the start of main's loop."""
    options = {"period": 200_003, "truth": "none"}
    rows = record(builds.loops(), data, "20000", **options).rows("loop")
    trips = {(row["function"], row["depth"]): row["mean_trip_count"] for row in rows}
    assert trips["loops_nested", 1] == pytest.approx(7, rel=0.03)
    assert trips["loops_nested", 2] == pytest.approx(5, rel=0.01)
    assert trips["loops_worked", 1] == pytest.approx(300, rel=0.05)
    assert trips["main", 1] is None


@pytest.mark.parametrize(
    "options",
    [
        {"mode": "full"},
        {"period": 20_011},
        {"period": 200_003, "event": "cycles"},
    ],
)
def test_cycles_per_instruction(data: Path, options: dict[str, Any]) -> None:
    """In the model a division takes 20 cycles, and the other instructions of these loops 1."""
    loops = record(builds.loops(), data, "1500", cycle_counts=True, truth="flat", **options)
    start, size = loops.program.elf.functions["loops_divide"]
    counts = [loops.executions().get(at, 0) for at in range(start, start + size, 4)]
    length = counts.count(max(counts))
    for by in "function", "loop":
        speeds = {row["function"]: row.get("cycles_per_instruction") for row in loops.rows(by)}
        assert speeds["loops_divide"] == pytest.approx((19 + length) / length, rel=0.03)
        assert speeds["loops_store"] == pytest.approx(1, rel=0.08)
    result = report("--by=binary", "--symfs", loops.truth.root, data)
    total = loops.truth.total
    unit = "instructions" if options.get("period") == 20_011 else "cycles"  # a chosen event leads
    assert result["unit"] == unit
    assert result["total"] == pytest.approx(getattr(total, unit), rel=0.05)
    for key in "instructions", "cycles":
        found = sum(row[key] for row in result["rows"])
        assert found == pytest.approx(getattr(total, key), rel=0.05)
    assert " CPI " in run("report", "--symfs", loops.truth.root, data).stdout


@pytest.mark.parametrize("by", ["function", "line", "loop", "branch", "call"])
def test_a_counts_file_and_any_number_of_jobs_give_the_same(full: Run, by: str) -> None:
    counts = full.data.with_suffix(".counts")
    convert("--symfs", full.truth.root, "-o", counts, full.data)
    assert Run(full.program, full.truth, counts).rows(by, "-j1") == full.rows(by, "-j5")


def test_a_filter_and_top(data: Path) -> None:
    options = {"mode": "full", "timestamps": True, "thread_id": "contextid", "scope": "cpu"}
    tasks = record(recorder.build("tasks"), data, "threads", "2", **options)
    for tid, thread in tasks.truth.threads.items():
        result = report("--tid", tid, "--top", 2, "--symfs", tasks.truth.root, data)
        assert result["total"] == thread.traced.instructions and len(result["rows"]) == 2


def test_samples_without_trace(data: Path) -> None:
    plain = record(recorder.build("calls"), data, mode="plain", event="cycles", period=1009)
    expected: Counter[str | None] = Counter()
    for sample in plain.truth.samples:
        path, address = plain.truth.locate(sample.ip)
        if path == plain.program.path:
            expected[plain.program.elf.function_at(address)] += sample.period
    found = {row["function"]: row["count"] for row in plain.rows("function")}
    assert {name: found[name] for name in expected if name} == {
        name: count for name, count in expected.items() if name
    }
    assert report(data)["unit"] == "cycles"
    assert "only plain samples" in run("report", "--by=loop", data, status=1).stderr


def test_recorded_branch_stacks(data: Path) -> None:
    stacks = record(builds.loops(), data, "1000", mode="branch-stack", period=2003, truth="flat")
    executions, taken = stacks.executions(), Counter[int]()
    for (source, _), count in stacks.branches().items():
        taken[source] += count
    for row in stacks.rows("branch")[:6]:
        address = int(row["address"], 16)
        assert row["bias"] == pytest.approx(taken[address] / executions[address], abs=0.05)
