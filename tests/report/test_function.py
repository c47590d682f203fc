"""`report --function` and `--inclusive`, against what the emulator ran."""

import os
from collections import Counter
from pathlib import Path

import pytest

import recorder
from support import run
from support.truth_checks import named_stacks
from viewers import PROGRAMS, builds, folded, symbolizer
from viewers.reports import report

COMMAND = builds.requests(2)


@pytest.fixture(name="full", scope="module")
def full_fixture(tmp_path_factory):
    data = tmp_path_factory.mktemp("function") / "perf.data"
    truth = recorder.record(COMMAND, data, mode="full")
    return ("--symfs", truth.root, data), truth


def true_calls(truth, program=COMMAND.program):
    pairs = Counter()
    for (source, target), count in truth.total.branches.items():
        if truth.total.kinds[source] == "call":
            pairs[tuple(program.elf.function_at(end.address) for end in (source, target))] += count
    return pairs


def test_inclusive_counts(full):
    arguments, truth = full
    true = folded.inclusive(named_stacks(truth.total, COMMAND.program))
    rows = report("--inclusive", *arguments)["rows"]
    assert rows == sorted(rows, key=lambda row: -row["inclusive"])
    found = {row["function"]: row["inclusive"] for row in rows}
    for name in "_start main slow_request quick_request rare_request work step divides".split():
        assert found[name] == true[name] > 0


def test_callers_and_callees(full):
    arguments, truth = full
    pairs, stacks = true_calls(truth), named_stacks(truth.total, COMMAND.program)
    for name in "work", "quick_request":
        result = report("--function", name, *arguments)
        for key, side in ("callers", 0), ("callees", 1):
            true = {pair[side]: count for pair, count in pairs.items() if pair[1 - side] == name}
            assert {row["function"]: row["calls"] for row in result[key]} == true
            for row in result[key]:
                both = (n for stack, n in stacks.items() if {name, row["function"]} <= set(stack))
                assert (row["inclusive"], row["binary"]) == (sum(both), COMMAND.program.file.name)
        count = sum(n for (_, callee), n in pairs.items() if callee == name)
        own = sum(n for stack, n in stacks.items() if stack[-1] == name)
        assert (result["calls"], result["count"]) == (count, own)
        assert result["self_per_call"]["instructions"] == pytest.approx(own / count, rel=1e-5)
        mean = folded.inclusive(stacks)[name] / count
        assert result["inclusive_per_call"]["instructions"] == pytest.approx(mean, rel=1e-5)


def test_lines_and_biases(full):
    arguments, truth = full
    frames = symbolizer.instructions_by_frame(truth, COMMAND.program)
    true = Counter()
    for frame, count in frames.items():
        true[frame.line] += count * (frame.function == "work")
    lines = report("--function=work", "--search", PROGRAMS, *arguments)["lines"]
    assert {line["line"]: line["count"] for line in lines if line["count"]} == +true
    source = (PROGRAMS / "requests.c").read_text().expandtabs(4).splitlines()
    assert all(line["source"] == source[line["line"] - 1] for line in lines)
    by_text = {line["source"].strip(): line for line in lines}
    assert by_text["abort();"]["runs"] == 0
    assert by_text["step(i);"]["runs"] == true_calls(truth)["work", "step"]
    ran, taken = truth.total.addresses(), Counter()
    for (start, _), count in truth.total.branches.items():
        taken[start.address] += count
    branches = [branch for line in lines for branch in line["branches"]]
    assert len(branches) >= 3
    for branch in branches:
        at = int(branch["address"], 16)
        assert (branch["count"], branch["taken"]) == (ran[COMMAND.program.path, at], taken[at])


def test_calls_from_strobed_trace_are_in_proportion(data):
    options = {**recorder.FIRST_COMMAND, "truth": "flat"}
    truth = recorder.record(builds.requests(60), data, **options)
    result = report("--function=work", "--symfs", truth.root, data)
    found, true = {row["function"]: row["calls"] for row in result["callers"]}, true_calls(truth)
    ratio = true["rare_request", "work"] / true["quick_request", "work"]
    assert found["rare_request"] / found["quick_request"] == pytest.approx(ratio, rel=0.1)
    assert result["callers"][0]["function"] == "slow_request"  # by its time
    step = report("--function=step", "--symfs", truth.root, data)["self_per_call"]
    length = COMMAND.program.elf.functions["step"].size / 4
    assert step["instructions"] == pytest.approx(length, 0.01)
    assert step["cycles"] > step["instructions"]


def test_calls_pass_the_stubs_of_a_library(data):
    source = data.with_name("library.c")
    source.write_text(
        "#include <stdlib.h>\nconst char *volatile s = \"7\";\n"
        "int main(void) { for (int i = 0; i < 9; i++) rand_r(&(unsigned){ *s }); }"
    )
    truth = recorder.record(recorder.build([source]), data, mode="full", truth="none")
    arguments = "--symfs", truth.root, data
    [callee] = report("--function=main", *arguments)["callees"]
    assert (callee["function"], callee["binary"], callee["calls"]) == ("rand_r", "libc.so.6", 9)
    [caller] = report("--function=rand_r", *arguments)["callers"]
    assert (caller["function"], caller["calls"]) == ("main", 9)


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_the_text_fits_and_stays_text(full, tmp_path, ending):
    lines = (PROGRAMS / "requests.c").read_text().splitlines()
    text = ending.join(line + " /* \x1b[2J" + "漢" * 80 + " */" for line in lines)
    (tmp_path / "requests.c").write_bytes(b"\xef\xbb\xbf" + text.encode())
    os.utime(tmp_path / "requests.c", (0, 0))
    result = run("report", "--function=work", "--search", tmp_path, *full[0]).stdout
    assert max(len(line) + line.count("漢") for line in result.splitlines()) <= 80
    assert "step(i); /* \\x1b[2J" in result and "\x1b" not in result and "Changed" not in result


def test_a_missing_or_changed_source_is_said(full, tmp_path):
    os.mkfifo(tmp_path / "requests.c")
    assert "Source not found" in run("report", "--function=work", *full[0], cwd=tmp_path).stdout
    (tmp_path / "requests.c").unlink()
    (tmp_path / "requests.c").write_text("int x;\n")
    assert "Changed since" in run("report", "--function=work", *full[0], cwd=tmp_path).stdout


def test_an_unknown_name_gets_suggestions(full):
    result = run("report", "--function=request", *full[0], status=1)
    assert "slow_request" in result.stderr and not result.data
    assert report("--function=WORK", *full[0])["function"] == "work"
    run("report", "--function=work", "--by=loop", *full[0], status=2)


TEMPLATES = """volatile int v;
namespace a_library_with_a_long_name {
template <class Text, class Pattern, bool First, bool Second>
__attribute__((noipa)) void InlinedSearchLoop(Text *, Pattern *, int n) { while (n--) v += First; }
struct PreparedText; struct CompiledPattern;
}
using namespace a_library_with_a_long_name;
#define LOOP(a, b, n) InlinedSearchLoop<PreparedText, CompiledPattern, a, b>(0, 0, n)
int main() { LOOP(true, true, 3000); LOOP(true, false, 2000); LOOP(false, false, 1000); }
"""


def test_shortened_names_stay_distinct(data):
    data.with_name("t.cpp").write_text(TEMPLATES)
    program = recorder.build([data.with_name("t.cpp")], "static")
    recorder.record(program, data, mode="full", truth="none")
    arguments = "--symfs", program.root, data
    for columns in "40", "80":
        for view in [], ["--by=loop"], ["--function=main"]:
            text = run("report", *view, "--top=3", *arguments, env={"COLUMNS": columns}).stdout
            table = text.split("Callee" if "Callee" in text else "Function")[1].splitlines()[1:4]
            names = {line.split(maxsplit=3 if view == ["--by=loop"] else 2)[-1] for line in table}
            assert len({name.lstrip("0123456789.% ").split("  ")[0] for name in names}) == 3
    listed = run("convert", "-fcalls", *arguments).stdout.splitlines()
    assert len({line.strip().split("  ")[0] for line in listed if "t.cpp:9" in line}) == 3
    result = report("--function=InlinedSearchLoop", *arguments)
    assert "true, true" in result["function"] and "true, false" in result["other_matches"]


@pytest.mark.parametrize("flavor", ["pie", "lld"])
def test_a_loop_is_located_in_its_own_function(data, flavor):
    program = builds.inlined(flavor)
    recorder.record(program, data, mode="full", truth="none")
    source = (PROGRAMS / "inlined.c").read_text().splitlines()
    rows = report("--by=loop", "--binary", program.file, data)["rows"]
    assert rows
    for row in rows:
        start = next(n for n, text in enumerate(source) if f" {row['function']}(" in text)
        assert Path(row["file"]).name == "inlined.c"
        assert start < row["line"] <= source.index("}", start) + 1
