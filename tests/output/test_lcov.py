"""Coverage, against gcov for the same input, the emulator's truth, and genhtml."""

import re
import subprocess
from collections import Counter, defaultdict
from pathlib import Path

import pytest
import recorder
from recorder import Command
from recorder.programs import PROGRAMS
from support import convert
from support.coverage import gcov, parse, ran
from viewers import symbolizer

CXX = ["-l:libstdc++.a", "-lgcc_s"]
SUBJECTS = {
    "calls": (PROGRAMS / "calls.c", [], ["3"]),
    "tasks": (PROGRAMS / "tasks.c", [], ["threads", "1"]),
    "covered": (PROGRAMS / "covered.cpp", CXX, ["4"]),
}


def cover(data, source, flags, arguments, **options):
    program = recorder.build([source], "pie", flags)
    truth = recorder.record(Command(program, arguments), data, **{"mode": "full", **options})
    return convert("-flcov", "--symfs", truth.root, data, cwd=source.parent), truth, program


@pytest.mark.parametrize("name", SUBJECTS)
def test_without_optimisation_the_lines_that_ran_are_gcovs(data, name):
    source, flags, arguments = SUBJECTS[name]
    lines, functions, _ = gcov(data.parent, [source], flags, arguments)[source.name]
    result = cover(data, source, ["-O0", *flags], arguments)[0]
    own = parse(result.stdout)[source.name]
    assert ran(own.lines) == ran(lines) and set(lines) - ran(lines)
    assert set(own.lines) >= set(lines)
    assert own.functions == functions
    assert "partial-coverage" not in result.codes


def test_optimised_code_agrees_with_gcov_on_the_lines_that_both_have(data):
    source, flags, arguments = SUBJECTS["calls"]
    lines, functions, _ = gcov(data.parent, [source], flags, arguments)[source.name]
    own = parse(cover(data, source, flags, arguments)[0].stdout)[source.name]
    both = set(own.lines) & set(lines)
    assert len(both) > 0.9 * len(lines) and both - ran(lines)
    assert ran(own.lines) & both == ran(lines) & both
    assert own.functions == functions


@pytest.mark.parametrize("flavor", ["pie", "lld"])
def test_each_branch_went_each_way_as_often_as_in_the_emulator(data, flavor):
    program = recorder.build("calls", flavor)
    truth = recorder.record(Command(program, ["3"]), data, mode="full", interrupt_period=997)
    listing = subprocess.check_output(["aarch64-linux-gnu-objdump", "-d", program.file], text=True)
    sites = [int(at, 16) for at in re.findall(r"(?m)^ *(\w+):\t\w+ \t(?:b\.|[ct]bn?z)", listing)]
    runs, taken, expected = truth.total.addresses(), Counter(), defaultdict(list)
    for (source, _), count in truth.total.branches.items():
        taken[source] += count
    for at, frames in sorted(symbolizer.frames(program.file, sites).items()):
        place, (_, file, line) = (program.path, at), frames[0]
        if Path(file).name == "calls.c" and line:
            ways = [runs[place] - taken[place], taken[place]]
            expected[line] += ways if runs[place] else [None, None]
    own = parse(convert("-flcov", "--symfs", truth.root, data).stdout)["calls.c"]
    assert own.branches == expected and len(expected) > 5


def test_coverage_merges_through_counts_files(tmp_path):
    source, outputs, parts = PROGRAMS / "tasks.c", [], []
    for mode in "threads", "spawn":
        result, truth, _ = cover(tmp_path / mode, source, [], [mode, "1"])
        outputs.append(parse(result.stdout)["tasks.c"].lines)
        parts.append(tmp_path / f"{mode}.counts")
        convert("--symfs", truth.root, "-o", parts[-1], tmp_path / mode)
    convert("--symfs", truth.root, "-o", tmp_path / "all.lcov", *parts, cwd=PROGRAMS)
    merged = parse((tmp_path / "all.lcov").read_text())["tasks.c"].lines
    assert ran(merged) == ran(outputs[0]) | ran(outputs[1]) not in map(ran, outputs)


def test_from_partial_trace_zero_means_not_seen(data):
    source, flags, _ = SUBJECTS["calls"]
    whole = parse(cover(data, source, flags, ["200"])[0].stdout)["calls.c"].lines
    result = cover(data, source, flags, ["200"], **recorder.FIRST_COMMAND)[0]
    part = parse(result.stdout)["calls.c"].lines
    assert set(part) == set(whole) and set() < ran(part) < ran(whole)
    assert "partial-coverage" in result.codes and '0 means "not seen"' in result.stderr


@pytest.mark.parametrize("with_source", [True, False])
def test_the_next_command_renders_it(data, with_source):
    source, flags, arguments = SUBJECTS["covered"]
    truth = cover(data, source, flags, arguments)[1]
    if with_source:
        (data.parent / source.name).write_bytes(source.read_bytes().replace(b"\n", b"\r\n"))
    result = convert("--symfs", truth.root, "-o", "app.info", data, cwd=data.parent)
    assert ("such as covered.cpp" in result.stderr) != with_source
    command = re.search(r"next: (.*)", result.stderr)[1]
    subprocess.run(command, shell=True, cwd=data.parent, check=True, capture_output=True)
    (page,) = data.parent.glob("coverage/**/covered.cpp.gcov.html")
    lines = parse((data.parent / "app.info").read_text())[source.name].lines
    assert page.read_text().count('<span class="lineNoCov">') >= len(lines) - len(ran(lines)) > 0


def test_names_stay_text_and_no_path_leads_upwards(tmp_path, data):
    source = tmp_path / "names.c"
    source.write_text(
        '#line 1 "a\\nDA:1,9\\033.c"\n'
        'int f(void) __asm__("\\"x,y\\"");\nint f(void) { return 0; }\n'
        '#line 1 "../../up/./../b.c"\nint main(void) { return f(); }\n'
    )
    records = parse(cover(data, source, ["-O0"], [])[0].stdout)
    assert set(records) == {r"a\x0aDA:1,9\x1b.c", str(tmp_path.parent.parent / "b.c")}
    assert list(records[r"a\x0aDA:1,9\x1b.c"].functions) == [r'"x\x2cy"']


def test_without_line_tables_nothing_is_written(data):
    truth = recorder.record(recorder.build("calls", "pie", ["-g0"]), data, mode="full")
    result = convert("--symfs", truth.root, "-o", data.with_name("a.info"), data, status=1)
    assert "compile with -g" in result.stderr and not data.with_name("a.info").exists()
