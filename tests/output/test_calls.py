"""The list of calls, against what the emulator ran and llvm-symbolizer's lines."""

import re
from collections import Counter
from typing import NamedTuple

import pytest
import recorder
from recorder import Command
from recorder.programs import PROGRAMS
from support import convert, run, scripted
from viewers import builds, symbolizer

WIDE = {"COLUMNS": "400"}


class Call(NamedTuple):
    depth: int
    name: str
    site: str
    instructions: str
    time: str


def threads(text):
    """Each heading's calls. The columns are found by their own headings."""
    found = {}
    for line in text.splitlines():
        if line.startswith("Thread "):
            calls = found[line] = []
        elif line.startswith("Call "):
            ends = {word[0]: word.end() for word in re.finditer(r"\w+", line)}
            site = line.index("From")
        elif line and not line.startswith("Its trace"):
            cell = {name: line.ljust(end)[:end].split(" ")[-1] for name, end in ends.items()}
            depth = len(line) - len(line.lstrip())
            own = line[site:].split(" ")[0], cell["Instr"], cell.get("Time", "")
            calls.append(Call(depth, line[:site].strip(), *own))
    return found


def listed(data, truth, *arguments, env=WIDE):
    return convert("-f", "calls", "--symfs", truth.root, *arguments, data, env=env).stdout


def line_with(comment):
    lines = (PROGRAMS / "crash.c").read_text().splitlines()
    (number,) = [i for i, line in enumerate(lines, 1) if f"/* {comment} */" in line]
    return f"crash.c:{number}"


@pytest.fixture(name="traced", scope="module")
def trace_calls(tmp_path_factory):
    data, program = tmp_path_factory.mktemp("calls") / "perf.data", recorder.build("calls")
    return data, recorder.record(Command(program, ["60"]), data, mode="full"), program


def test_each_call_is_listed_under_its_caller_with_its_line(traced):
    data, truth, program = traced
    starts = {f.address: n for n, f in program.elf.functions.items() if n.startswith("calls_")}
    edges = {
        (source.address, starts[target.address]): count
        for (source, target), count in truth.total.branches.items()
        if target.binary == program.path and target.address in starts
        if truth.total.kinds[source] == "call"
        or program.elf.function_at(source.address) != starts[target.address]
    }
    frames = symbolizer.frames(program.file, [source for source, _ in edges])
    expected, found, stack = Counter(), Counter(), []
    for (source, name), count in edges.items():
        expected[name, f"calls.c:{frames[source][0][2]}"] += count
    (calls,) = threads(listed(data, truth)).values()
    for call in calls:
        stack = [outer for outer in stack if outer.depth < call.depth] + [call]
        found[call.name, call.site] += call.name.startswith("calls_")
        if call.name == "calls_leaf":
            callers = ["main", "calls_round", "calls_via_heavy", "calls_hot"]
            assert [outer.name for outer in stack[-5:-1]] == callers
            assert call.instructions == str(program.elf.functions["calls_leaf"].size // 4)
    assert +found == expected
    outermost = [int(c.instructions.strip(">").replace("k", "000")) for c in calls if not c.depth]
    assert sum(outermost) == pytest.approx(truth.total.instructions, abs=500)


@pytest.mark.parametrize("last", [1, 5000, 100])
def test_the_last_calls_are_the_end_of_the_whole_list_under_their_callers(traced, last):
    (whole,) = threads(listed(*traced[:2])).values()
    ((heading, tail),) = threads(listed(*traced[:2], "--last", last)).items()
    callers = []
    for call in whole[: -last - 1][::-1]:
        if call.depth < (callers[0] if callers else whole[-last - 1]).depth:
            callers.insert(0, call)
    assert [call[1:] for call in tail] == [call[1:] for call in callers + whole[-last - 1 :]]
    assert f"the last {last:,} of {len(whole) - 1:,} calls" in heading


def test_a_snapshot_at_a_crash_shows_the_open_calls_and_where_it_died(data):
    options = {"period": 10**9, "window": 16384, "time": True, "dense_timestamps": True}
    truth = recorder.record(recorder.build("crash"), data, mode="snapshot", **options)
    text = listed(data, truth, "--last", 5, env={"COLUMNS": ""})
    (calls,) = threads(text).values()
    loop, inner = line_with("the loop"), line_with("calls what dies")
    assert [(*call[:3], call.instructions[:1] == ">") for call in calls] == [
        (0, "main", "", True),
        (2, "process", loop, False),
        (4, "price_of", inner, False),
        (4, "book", inner, False),
        (2, "process", loop, True),
        (4, "price_of", inner, True),
        (6, "[stops in price_of]", line_with("dies"), False),
    ]
    # The model runs at 800 MHz, and all rounds but the last are alike.
    assert calls[1].time.endswith("ns")
    per_round = truth.total.cycles / 0.8 / 20000
    assert 0.5 * per_round < int(calls[1].time[:-2]) <= per_round


@pytest.mark.parametrize("atoms, fault", [("", 0), ("E", 20), ("E", 24)])
def test_a_fault_is_located_at_its_own_instruction(data, atoms, fault):
    """Also where it is the first of a function, so that no instruction of that ran."""
    encoder = scripted.rounds(recorder.Encoder().start(scripted.BASE), 2).atoms(atoms)
    trace = encoder.exception(scripted.BASE + fault, kind=0x0C).take()
    (calls,) = threads(convert("-fcalls", *scripted.write_full(data, trace)).stdout).values()
    assert calls[-1].name.startswith("[stops in") and calls[-1].site == f"app+{0x1000 + fault:#x}"


def test_a_gap_is_shown_and_no_call_spans_it(data):
    workload = Command(recorder.build("calls"), ["30"])
    truth = recorder.record(workload, data, mode="full", overflow_period=20_000)
    (calls,) = threads(listed(data, truth)).values()
    gaps = [i for i, call in enumerate(calls) if call.name == "[gap in the trace]"]
    assert len(gaps) == truth.total.instructions // 20_000
    for i in gaps:
        assert calls[i - 1].name.startswith("[stops in") and calls[i].depth == 0
        assert calls[i + 1].depth == 0 and calls[i + 1].instructions.startswith(">")


def test_each_thread_has_a_list(data):
    workload = Command(recorder.build("tasks"), ["threads", "1"])
    truth = recorder.record(workload, data, mode="full")
    found = threads(listed(data, truth, "-j3"))
    steps = {int(h.split()[1]): sum(c.name == "tasks_step" for c in cs) for h, cs in found.items()}
    assert steps == dict(zip(sorted(truth.threads), (8000, 16000)))


def test_deep_calls_and_long_names_fit_80_columns(data):
    options = {"mode": "full", "time": True, "timestamps": True}
    truth = recorder.record([builds.shapes(), recorder.build("calls")], data, **options)
    lines = listed(data, truth, env={"COLUMNS": ""}).splitlines()
    assert max(map(len, lines)) <= 80 and any("Depth" in line for line in lines)


def test_names_stay_text(data):
    arguments = scripted.write_full(data, scripted.loop_window())
    data.write_bytes(data.read_bytes().replace(b"app\0", b"\x1b\n\xff\0"))
    (data.parent / "app").rename(data.parent / b"\x1b\n\xff".decode(errors="surrogateescape"))
    text = convert("-fcalls", *arguments).stdout
    assert "\x1b" not in text and text.count(r"\x1b\x0a\xff") > 3


def test_plain_samples_show_no_calls(data):
    truth = recorder.record(recorder.build("calls"), data, mode="plain", callchain=True)
    result = convert("-fcalls", "--symfs", truth.root, data, status=1)
    assert "samples alone do not show calls" in result.stderr
    assert " calls," not in run("info", "--symfs", truth.root, data).stdout
