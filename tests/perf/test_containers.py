"""The forms that a recording can take, and samples that need no CoreSight."""

import re
import subprocess
from collections import Counter

import pytest

import recorder
from support.scripted import WHO, loop_window, write_samples
from recorder import Field, Origin
from recorder.peers import perf_script
from recorder.records import record
from support import convert, edges_in, jsonl, parse_jsonl, raw_counts
from support.truth_checks import assert_exact, assert_samples, calls, tasks

CONTAINERS = [
    {"container": "pipe"},
    {"container": "directory"},
    {"compression": 81},
    {"compression": 83},
    {"container": "pipe", "compression": 83},
    {"container": "directory", "compression": 81},
]


@pytest.mark.parametrize("options", CONTAINERS, ids=str)
def test_aux_samples_in_any_container(options, data):
    truth = recorder.record(tasks("threads", 2), data, period=9001, cpus=2, time=True, **options)
    assert_samples(data, truth)


@pytest.mark.parametrize("container", ["file", "pipe"])
def test_standard_input(container, data):
    truth = recorder.record(calls(), data, mode="full", container=container)
    from_file = convert(data, "--symfs", truth.root, "-f", "folded")
    from_pipe = convert("-", "--symfs", truth.root, "-f", "folded", stdin=data.read_bytes())
    assert from_pipe.data == from_file.data
    assert from_pipe.stats["instructions"] == truth.total.instructions
    assert from_pipe.codes == ({"unverified-binary"} if container == "pipe" else set())


def test_a_recording_whose_perf_was_killed(data):
    truth = recorder.record(calls(), data, mode="full", container="killed")
    assert "unfinished" in assert_exact(data, truth).codes


def test_unknown_records_and_features_are_skipped(data):
    event = recorder.Event("cycles")
    with recorder.PerfWriter(data, [event], features={17: b"\xff" * 9, 200: b"new"}) as out:
        out.write(event.record(40, b"\xff" * 24, WHO) + record(99, b"\xff" * 16))
        out.write(event.sample(WHO, 0x1234))
    result = convert(data, "-f", "jsonl")
    assert [sample["ip"] for sample in parse_jsonl(result.stdout)] == [0x1234]
    assert (result.stats["records_unknown"], result.codes) == (2, set())


@pytest.mark.parametrize("rounds", [False, True])
def test_samples_come_in_time_order(rounds, data):
    event = recorder.Event("cycles", sample_type=Field.IP | Field.TID | Field.TIME)
    written = [[(30, 1), (50, 2), (10, 3)], [(50, 4), (20, 5), (70, 6)], [(60, 7), (50, 8)]]
    with recorder.PerfWriter(data, [event]) as out:
        for samples in written:
            for time, ip in samples:
                out.write(event.sample(Origin(7, 7, time), ip))
            if rounds:
                out.end_round()
    assert [sample["ip"] for sample in jsonl(data)] == [3, 5, 1, 2, 4, 8, 7, 6]


def test_names_follow_comm_fork_exec_and_exit(data):
    event = recorder.Event("cycles", sample_type=Field.IP | Field.TID | Field.TIME)
    clock = iter(range(1, 100))

    def now(pid, tid):
        return Origin(pid, tid, next(clock))

    with recorder.PerfWriter(data, [event]) as out:
        out.write(event.comm(now(1, 1), "shell") + event.fork(Origin(2, 2), now(1, 1)))
        out.write(event.sample(now(2, 2)) + event.comm(now(2, 2), "app", is_exec=True))
        out.write(event.fork(Origin(2, 3), now(2, 2)) + event.sample(now(2, 3)))
        out.write(
            event.comm(now(2, 3), "worker") + event.sample(now(2, 3)) + event.sample(now(2, 2))
        )
        out.write(
            event.exit(now(2, 3)) + event.fork(Origin(3, 3), now(1, 1)) + event.sample(now(3, 3))
        )
    assert [sample["comm"] for sample in jsonl(data)] == ["shell", "app", "worker", "app", "shell"]


def test_thousands_of_processes_come_and_go(data):
    """Those that have ended are forgotten on the way, and the one that lives on is not."""
    write_samples(data, [])
    fields = Field.IP | Field.TID | Field.TIME | Field.CPU | Field.AUX
    event = recorder.Event("cycles", sample_type=fields, aux_sample_size=64)
    window = loop_window().rjust(64, b"\0")
    with recorder.PerfWriter(data, [event]) as out:
        out.write(recorder.auxtrace_info([recorder.TraceUnit()]))
        out.write(event.mmap2(Origin(1, 1, 1), 0x400000, 0x1000, 0x1000, "/app"))
        for pid in range(2, 3000):
            out.write(event.fork(Origin(pid, pid), Origin(1, 1, 10 * pid)))
            out.write(event.exit(Origin(pid, pid, 10 * pid + 1)))
            out.write(event.sample(Origin(pid, pid, 10 * pid + 2), 0x400000, aux=window))
    samples = jsonl(data, "--symfs", data.parent, "-j4")
    assert [len(sample["branches"]) for sample in samples] == [9] * 2998


def test_plain_samples_with_callchains(data):
    truth = recorder.record(calls(), data, mode="plain", period=5003, callchain=True, scope="cpu")
    assert_samples(data, truth, callers=None, field="true_callers")


def test_recorded_branch_stacks(data):
    truth = recorder.record(calls(), data, mode="branch-stack", period=5003, scope="cpu")
    assert_samples(data, truth, "--itrace=L4", callers=0)
    stacks = [[tuple(map(truth.locate, pair)) for pair in s.branches] for s in truth.samples]
    spans = [(old[1], new[0]) for stack in stacks for new, old in zip(stack, stack[1:])]
    ranges, branches = raw_counts(data, "calls-pie", "--symfs", truth.root)
    assert branches == edges_in(Counter(sum(stacks, [])), calls().program.path)
    assert ranges == edges_in(Counter(spans), calls().program.path)


@pytest.mark.parametrize("scope", ["cpu", "system"])
def test_spe_agrees_with_perf_and_the_truth(scope, data):
    options = {
        "period": 97,
        "cpus": 2,
        "quantum": 9001,
        "timestamps": True,
        "thread_id": "contextid",
    }
    program = tasks("threads", 2) if scope == "system" else calls(40)
    truth = recorder.record(program, data, mode="spe", scope=scope, **options)
    samples = jsonl(data, "--symfs", truth.root)
    assert [s["time"] for s in samples] == sorted(s["time"] for s in samples)
    every = sorted((s["time"], s["tid"], s["ip"]) for s in samples if s["event"] == "instructions")
    assert every == sorted((op.time, op.tid, op.ip) for op in truth.operations)
    lines = perf_script(data, truth.root, "--itrace=i1ifmtaMb", "-F", "tid,event,ip")
    theirs = Counter(
        (int(tid), event[:-1], int(ip, 16)) for tid, event, ip in map(str.split, lines)
    )
    assert Counter((s["tid"], s["event"], s["ip"]) for s in samples) == theirs
    assert len({event for _, event, _ in theirs}) >= 4
    taken = Counter(
        (truth.locate(op.ip), truth.locate(op.target)) for op in truth.operations if op.target
    )
    ranges, branches = raw_counts(data, program.program.file, "--symfs", truth.root)
    assert branches == edges_in(taken, program.program.path)
    executed = {
        place.address for place in truth.total.addresses() if place[0] == program.program.path
    }
    assert ranges and all(set(range(start, end + 4, 4)) <= executed for start, end in ranges)


@pytest.mark.parametrize(
    "options",
    [["-g"], ["-g", "-z"], ["-g", "-o", "-"], ["-g", "--threads"], ["--call-graph", "dwarf"]],
    ids=" ".join,
)
def test_this_machines_perf(options, data):
    busy = ["sh", "-c", "i=0; while [ $i -lt 60000 ]; do i=$((i + 1)); done; ls / >/dev/null"]
    command = [
        "perf",
        "record",
        "-N",
        "-e",
        "cpu-clock",
        "-F",
        "997",
        "-o",
        data,
        *options,
        "--",
        *busy,
    ]
    done = subprocess.run(command, capture_output=True, env={"PATH": "/usr/bin:/bin"})
    if done.returncode and b"perf_event" in done.stderr:
        pytest.skip("perf may not record here")
    assert done.returncode == 0, done.stderr
    if "-" in options:
        data.write_bytes(done.stdout)
    fields = ["--ns", "-F", "comm,pid,tid,time,period,ip"]
    lines = perf_script(data, type(data)("/"), "-G", *fields)
    pattern = r" *(.*?) +(\d+)/(\d+) +(\d+)\.(\d+): +(\d+) +(\w+)"
    rows = [re.fullmatch(pattern, line).groups() for line in lines]
    theirs = [
        (c, int(p), int(t), int(s + ns), int(n), int(ip, 16)) for c, p, t, s, ns, n, ip in rows
    ]
    samples = jsonl(data)
    assert [
        tuple(s[k] for k in ("comm", "pid", "tid", "time", "period", "ip")) for s in samples
    ] == theirs
    assert len(theirs) > 20
    dump = "\n".join(perf_script(data, type(data)("/"), "-D"))
    chains = [re.findall(r"\.\.\.\.\. +\d+: (\w+)", part) for part in dump.split("FP chain")[1:]]
    chains = [[a for entry in chain if (a := int(entry, 16)) < 2**64 - 4095] for chain in chains]
    # recordings/test_unwinding.py checks the callers that come from copies of the stack.
    recorded = [[a for a in s["callers"] if a >> 63 or "dwarf" not in options] for s in samples]
    assert recorded == [chain[1:] for chain in chains]
