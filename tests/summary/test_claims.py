"""What every command and format says of every kind of recording is true."""

import json
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest

import recorder
from support import convert, parse_counts, per_instruction, run
from support.truth_checks import named_stacks
from support.twins import twin
from viewers import builds, folded, pprof
from viewers.reports import diff, report

FULL = {"mode": "full"}
# Each has its measure, its options, and whether it tells how much of the run was traced.
MODES = {
    "full": ("exact", FULL, True),
    "overflow": ("partial", {**FULL, "overflow_period": 20_011, "loss": 15_000}, False),
    "truncation": ("partial", {**FULL, "truncate_period": 100_003, "loss": 50_000}, False),
    "strobing": ("partial", {**FULL, "strobe_period": 4}, False),
    "preset": ("partial", {**FULL, "preset": 2}, True),
    "pauses": ("partial", {"mode": "pause", "period": 5003, "resume_period": 19_997}, True),
    "snapshots": ("partial", {"mode": "snapshot", "period": 50_021, "window": 8192}, True),
    "AUX samples": ("weighted", {"period": 20_011, "window": 4096, "sync_period": 1024}, True),
    "branch stacks": ("raw", {"mode": "branch-stack", "period": 5003}, False),
    "SPE": ("raw", {"mode": "spe", "period": 1009}, False),
    "plain": ("samples", {"mode": "plain", "period": 5003, "callchain": True}, False),
    "first command": ("partial", {**recorder.FIRST_COMMAND, "frequency": 40_000}, True),
}
WITH_LOSS = "overflow", "truncation"
COMMAND = builds.requests(3)


@dataclass
class Case:
    name: str
    measure: str
    tells_share: bool
    data: Path
    truth: recorder.Truth

    @property
    def arguments(self):
        return "--symfs", self.truth.root, self.data

    @property
    def has_trace(self):
        return self.measure in ("exact", "partial", "weighted")

    @property
    def in_instructions(self):
        return *self.arguments, *["--event=instructions"] * self.has_trace

    def check_total(self, total):
        """Of instructions."""
        if self.measure in ("exact", "partial"):
            assert total == self.truth.traced().instructions
        else:
            assert total == pytest.approx(self.truth.total.instructions, rel=0.02)

    def check_summary(self, stats):
        assert stats["whole_run"] == (self.measure == "exact")
        if self.tells_share:
            true = self.truth.total.instructions
            assert stats["instructions_of_run"] == pytest.approx(true, rel=0.25)
        elif stats["instructions_of_run"]:
            assert stats["instructions"] < stats["instructions_of_run"]


@pytest.fixture(name="case", scope="module", params=MODES)
def case_fixture(request, tmp_path_factory):
    measure, options, tells_share = MODES[request.param]
    data = tmp_path_factory.mktemp("claims") / "perf.data"
    truth = recorder.record(COMMAND, data, history_limit=4, **options)
    assert (truth.traced().instructions == truth.total.instructions) <= (measure != "partial")
    return Case(request.param, measure, tells_share, data, truth)


def test_info_and_the_summary_of_every_format(case, tmp_path):
    [info] = json.loads(run("info", "--json", *case.arguments).data)["recordings"]
    case.check_summary(info)
    text = run("info", *case.arguments).stdout
    assert ("all of the run" in text) == (case.measure == "exact") and " 0 samples;" not in text
    assert len(info["formats"]) > 8
    for name in info["formats"]:
        result = convert("-f", name, "-o", tmp_path / name, *case.arguments)
        assert not result.stderr.startswith("auxprof: 0 samples")
        assert bool(re.search(r"\blost\b|overflow|truncated", result.stderr)) <= (
            case.name in WITH_LOSS
        )
        if result.stats["instructions"]:
            case.check_summary(result.stats)
            assert ("all of the run" in result.stderr) == (case.measure == "exact")
        if result.stats["instructions"] and case.name in WITH_LOSS:
            assert result.codes & {"overflow", "truncated-buffer"}
    assert run("dump", *case.arguments).data


def test_report(case):
    for by in "function", "line", "binary", "thread":
        result = report("--by", by, *case.in_instructions)
        assert result["measure"] == case.measure
        if case.measure != "raw":
            case.check_total(result["total"])
    for row in result["binaries"]:
        assert (row["estimated_overlap"] == 1) == (case.measure == "exact")
    text = run("report", *case.in_instructions).stdout
    assert ("full trace" in text) == (case.measure == "exact")
    if case.measure in ("exact", "partial"):
        taken = sum(row["taken"] for row in report("--by=branch", *case.arguments)["rows"])
        assert 0 < taken <= case.truth.traced().branches.total()


def test_a_copy_has_not_changed_and_only_exact_counts_have_no_noise(case, tmp_path):
    result = diff(*case.arguments, twin(case.data, tmp_path / "copy", 1))
    assert not any(row["changed"] for row in result["rows"])
    assert (result["rows"][0]["noise"] == 0) == (case.measure == "exact")
    has_scale = case.name in ("full", "preset", "AUX samples", "plain", "first command")
    assert result["compared"] == ("counts" if has_scale else "shares")


def test_a_stack_is_whole_or_marked(case, tmp_path):
    arguments = case.in_instructions
    if case.measure == "raw":
        arguments = *arguments, "--event=instructions"
    result = convert("-ffolded", *case.arguments if case.name == "SPE" else arguments)
    stacks = folded.parse(result.data)
    true = {stack[-3:] for stack in named_stacks(case.truth.total, COMMAND.program)}
    for _, *stack in stacks:
        assert stack[0] in ("_start", folded.CUT)
        if "work" in stack and len(stack) > 3:
            assert tuple(stack[-3:]) in true
    cut = folded.inclusive(stacks)[folded.CUT] / stacks.total()
    assert cut < 0.01 if case.name in ("full", "plain", "first command") else cut > 0.5
    if case.name != "SPE":
        case.check_total(stacks.total())
        convert("-o", tmp_path / "pb.gz", "-fpprof", *arguments)
        flat, cumulative = pprof.top(tmp_path / "pb.gz")
        assert flat.total() == stacks.total()
        assert cumulative[folded.CUT] == folded.inclusive(stacks)[folded.CUT]


def test_counts_and_timelines_hold_only_what_ran(case):
    if case.measure not in ("exact", "partial"):
        return
    ranges, _ = parse_counts(convert("-fllvm", "--binary", COMMAND.program.file, case.data).stdout)
    true = Counter({at: n for (_, at), n in case.truth.total.addresses().items()})
    counted = per_instruction(ranges)
    assert 0.99 < counted.total() / case.truth.traced().instructions < 1.001
    assert (counted - true).total() < 20  # a range spans the system calls in it
    events = json.loads(convert("-fchrome", *case.arguments).data)["traceEvents"]
    steps = [event["dur"] for event in events if event["ph"] == "X" and event["name"] == "step"]
    start, size = COMMAND.program.elf.functions["step"]
    assert counted[start] <= len(steps) <= true[start] and max(steps) < size / 100


def test_a_counts_file_keeps_the_facts(case, tmp_path):
    convert("-o", tmp_path / "a.counts", *case.arguments)
    direct = report(*case.in_instructions)
    stored = report(*[tmp_path / "a.counts" if a == case.data else a for a in case.in_instructions])
    for key in "measure", "traced_share", "unit", "total":
        assert stored[key] == direct[key]
