"""A part of a run is a sample of it: its error, its noise, its callers and its time."""

import shutil
from pathlib import Path

import pytest

import recorder
from optimisers.tools import branches_of, overlap
from support import PROJECT, convert, edges_in, real_binaries, run, shared
from support.truth_checks import calls, named_stacks, tasks
from viewers import builds, folded, pprof, probe
from viewers.reports import diff, report

STROBED = {"mode": "full", "preset": 3}
BESIDE = {**recorder.FIRST_COMMAND, "preset": 3, "frequency": 80_000}
ROUNDS = 40


@pytest.fixture(name="first", scope="module")
def first_fixture(tmp_path_factory):
    """The arguments for a recording like the README's, and its truth."""
    data = tmp_path_factory.mktemp("first") / "perf.data"
    truth = recorder.record(builds.requests(ROUNDS), data, history_limit=0, **BESIDE)
    return ("--symfs", truth.root, data), truth


def test_callchains_complete_the_stacks_of_bursts(first, tmp_path):
    arguments, truth = first
    true = folded.inclusive(named_stacks(truth.total, builds.requests(1).program))
    result = convert("-ffolded", "--event=instructions", *arguments)
    stacks = folded.parse(result.data)
    convert("-o", tmp_path / "a.pb.gz", *arguments)
    _, viewed = pprof.top("-sample_index=instructions", tmp_path / "a.pb.gz")
    rows = report("--inclusive", "--event=instructions", *arguments)["rows"]
    reported = {row["function"]: row["inclusive"] for row in rows}
    for found in folded.inclusive(stacks), viewed, reported:
        for name in "main", "slow_request", "quick_request", "work", "step", "divides":
            share = found[name] / truth.traced().instructions
            assert share == pytest.approx(true[name] / truth.total.instructions, abs=0.025)
    assert not result.codes and "timestamp" not in result.stderr


def test_without_callchains_the_note_names_the_cure(data):
    truth = recorder.record(builds.requests(3), data, **STROBED)
    result = convert("-ffolded", "--symfs", truth.root, data)
    assert "call-graph=fp" in result.stderr and "lost" not in result.stderr
    assert report("--inclusive", "--symfs", truth.root, data)["rows"][0]["function"] == folded.CUT


def test_stacks_of_windows_obey_the_limit_on_callers(data):
    truth = recorder.record(builds.requests(1), data, mode="full")
    true = named_stacks(truth.total, builds.requests(1).program)
    result = convert("-ffolded", "--itrace=G2", "--symfs", truth.root, data)
    stacks = folded.parse(result.data)
    deep = sum(count for stack, count in true.items() if len(stack) > 3)
    assert folded.inclusive(stacks)[folded.CUT] == deep == result.stats["stacks_over_limit"]
    assert stacks["requests-static", folded.CUT, "slow_request", "work", "step"] == sum(
        count for stack, count in true.items() if stack[-3:] == ("slow_request", "work", "step")
    )


def test_time_comes_first_and_the_rest_is_named(first, tmp_path):
    arguments, truth = first
    result = report(*arguments)
    assert result["unit"] == "cycles"
    assert result["total"] == pytest.approx(truth.total.cycles, rel=0.01)
    rows = {row["function"]: row for row in result["rows"]}
    elf = builds.requests(1).program.elf
    true = sum(sample.period for sample in truth.samples if elf.function_at(sample.ip) == "divides")
    assert rows["divides"]["count"] == true
    ran = folded.inclusive(named_stacks(truth.total, builds.requests(1).program))["divides"]
    assert rows["divides"]["cycles_per_instruction"] == pytest.approx(true / ran, rel=0.15)
    stacks = convert("-ffolded", *arguments)
    assert folded.parse(stacks.data).total() == result["total"] and "instructions" in stacks.stderr
    convert("-o", tmp_path / "a.pb.gz", *arguments)
    assert "cycles:u/count[dflt]" in pprof.raw(tmp_path / "a.pb.gz").types


def test_a_slower_run_is_slower(first, data):
    arguments, old = first
    new = recorder.record(builds.requests(ROUNDS, 40), data, **{**BESIDE, "truth": "flat"})
    result = diff(*arguments, data)
    assert (result["unit"], result["compared"]) == ("cycles", "counts")
    true = new.total.cycles / old.total.cycles
    assert result["new_total"] / result["old_total"] == pytest.approx(true, rel=0.01)
    changed = [row["function"] for row in result["rows"] if row["changed"]]
    assert changed[0] == "divides" and "slow_request" not in changed


@pytest.mark.parametrize(
    "options",
    [
        {"mode": "pause", "period": 2003, "resume_period": 30_011},
        {"mode": "snapshot", "period": 30_011, "window": 1024, "sync_period": 256},
        {"mode": "full", "overflow_period": 30_011, "loss": 28_000},
        {"mode": "full", "strobe_period": 31, "strobe_window": 1499},
    ],
    ids=str,
)
def test_the_error_of_partial_trace_is_estimated(data, options):
    command = calls(3000, "static")
    truth = recorder.record(command, data, truth="flat", **options)
    true = edges_in(truth.total.branches, command.program.path)
    error = 1 - overlap(branches_of(data, truth.root, command.program.file), true)
    [row] = report("--binary", command.program.file, data)["binaries"]
    assert row["windows"] > 150
    assert 0.4 < (1 - row["estimated_overlap"]) / error < 2.5
    assert (row["more_samples"] == 0) == (row["estimated_overlap"] >= 0.99)


def test_snapshots_are_compared_evenly_and_their_bias_is_told(tmp_path):
    """The bytes before a snapshot's first sync point keep step with the program's phases."""
    command, paths = builds.requests(30), [tmp_path / "10007", tmp_path / "11003"]
    for path in paths:
        options = {"period": int(path.name), "window": 512, "sync_period": 256, "truth": "flat"}
        truth = recorder.record(command, path, mode="snapshot", **options)
    rows = diff("--symfs", truth.root, *paths)["rows"]
    assert not any(row["changed"] for row in rows)
    ran = truth.total.addresses().items()
    true = sum(n for (_, at), n in ran if command.program.elf.function_at(at) == "divides")
    [share] = (row["new_share"] for row in rows if row["function"] == "divides")
    assert share == pytest.approx(true / truth.total.instructions, rel=0.15)
    [row] = report("--binary", command.program.file, paths[1])["binaries"]
    found = branches_of(paths[1], truth.root, command.program.file)
    error = 1 - overlap(found, edges_in(truth.total.branches, command.program.path))
    assert 0.5 < (1 - row["estimated_overlap"]) / error < 2 and row["more_samples"] is None


def test_few_bursts_are_warned_of(data):
    program = calls().program
    recorder.record(calls(), data, **STROBED)
    assert "few-windows" in convert("-fbolt", "--binary", program.file, data).codes


def test_other_presets_are_compared_by_shares_within_their_noise(tmp_path):
    paths = [tmp_path / "2", tmp_path / "4"]
    for path in paths:
        truth = recorder.record(calls(2000), path, mode="full", preset=int(path.name), truth="none")
    result = diff("--symfs", truth.root, *paths)
    assert result["compared"] == "shares" and not any(row["changed"] for row in result["rows"])


def test_one_partial_input_makes_a_total_partial(tmp_path):
    whole = recorder.record(calls(), tmp_path / "whole", mode="full", truth="flat")
    part = recorder.record(calls(), tmp_path / "part", **STROBED)
    total = tmp_path / "total.counts"
    convert("--symfs", whole.root, tmp_path / "whole", "-o", total)
    assert report("--symfs", whole.root, total)["measure"] == "exact"
    convert("--symfs", whole.root, total, tmp_path / "part", "-o", total)
    result = report("--symfs", whole.root, total)
    assert result["measure"] == "partial"
    assert result["total"] == whole.total.instructions + part.traced().instructions


@pytest.mark.parametrize("options", [{"mode": "pause"}, {"mode": "snapshot"}, STROBED, BESIDE])
def test_a_total_of_an_earlier_release_takes_partial_trace(data, options):
    """It cannot have said whether its trace was whole."""
    old = shutil.copy(PROJECT / "tests/data/counts-v1.counts", data.with_name("total.counts"))
    before = report(old)
    truth = recorder.record(calls(), data, **options)
    convert("--symfs", truth.root, old, data, "-o", old)
    after = report("--symfs", truth.root, "--event=instructions", old)
    assert (before["measure"], after["measure"]) == ("raw", "partial")
    assert after["total"] == before["total"] + truth.traced().instructions


def test_an_event_on_several_types_of_core_is_one(tmp_path):
    maps = [probe.Map("/gone/libx.so", 0x1000, 0x1000)]
    names = "armv8_cortex_a55/cycles/", "armv8_cortex_a76/cycles/"
    inputs = [
        probe.write(tmp_path / str(n), maps, [0x1004] * (n + 2), event_name=name)
        for n, name in enumerate(names)
    ]
    result = convert("-ffolded", *inputs)
    assert folded.parse(result.data).total() == 3 + 6 and "event-left-out" not in result.codes
    assert report(*inputs)["total"] == 3 + 6


def test_a_binary_that_one_side_lacks_is_not_compared(tmp_path):
    for name, flavor in ("old", "pie"), ("new", "lld"):
        program = recorder.install(Path(shutil.copy(calls(1, flavor).program.file, tmp_path / "a")))
        truth = recorder.record(recorder.Command(program, ["1"]), tmp_path / name, mode="full")
        if name == "old":
            program.file.unlink()
    arguments = "diff", "--symfs", truth.root, tmp_path / "old", tmp_path / "new"
    result = run(*arguments, "--top=0")
    assert "Not compared" in result.stdout and "calls_" not in result.stdout
    assert "not-compared" in result.codes


def test_threads(data):
    options = {"mode": "full", "timestamps": True, "thread_id": "contextid", "scope": "cpu"}
    truth = recorder.record(tasks("threads", 2), data, cpus=2, **options)
    arguments = "--by=thread", "--event=instructions", "--symfs", truth.root, data
    rows = report(*arguments)["rows"]
    true = {(t.pid, t.tid, t.comm): t.traced.instructions for t in truth.threads.values()}
    assert {(row["pid"], row["tid"], row["comm"]): row["count"] for row in rows} == true
    compared = diff(*arguments, shutil.copy(data, data.with_name("copy")))["rows"]
    assert sum(row["old_count"] for row in compared) == sum(true.values())
    assert sorted(row["comm"] for row in compared) == sorted({comm for *_, comm in true})


def test_real_trace_has_the_instructions_that_ran():
    """One of its instructions faults, and runs in the kernel's stead."""
    arguments = "--buildid-dir", real_binaries("arm"), shared("corpus/arm/sort.data")
    assert report("--event=instructions", *arguments)["total"] == 61_432
