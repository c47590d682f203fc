"""SPE, branch stacks of several kinds, groups, and callchains that come in parts."""

import struct
import subprocess
from collections import Counter

import pytest

import recorder
from recorder import Field, Flag, spe
from recorder.records import CALLCHAIN_KERNEL, CALLCHAIN_USER, Type, record, words
from support import convert, jsonl, layout, parse_counts
from support.random_program import CODE, assemble
from support.truth_checks import calls

WHO = recorder.Origin(pid=7, tid=7)
BASIC = Field.IP | Field.TID | Field.IDENTIFIER
DEFERRED = 2**64 - 640


@pytest.mark.parametrize("version", [1, 2])
def test_spe_has_its_period_latency_and_data_address(version, data, monkeypatch):
    if version == 2:
        metadata = words(4, 2, 4, spe.PMU_TYPE, 1, 0x1010101010101010, 0, 4, 0x410FD4F0, 8, 1024, 0)
        monkeypatch.setattr(spe, "words", lambda *_: metadata)
    truth = recorder.record(calls(), data, mode="spe", period=1031)
    found = jsonl(data, "--symfs", truth.root, "--event=instructions")
    assert [(s["ip"], s["period"], s["latency"], s.get("data_address")) for s in found] == [
        (o.ip, 1031, o.latency, hex(spe.DATA_ADDRESS) if o.kind in ("load", "store") else None)
        for o in truth.operations
    ]


def test_spe_counts_whole_ranges_from_the_previous_target(data):
    program = assemble("nop\nb.eq 1f\nnop\nb.ne _start\n1: nop\nb _start")

    def branch(pc, previous, target=None):
        packets = struct.pack("<BQBQ", spe.ADDRESS_PC, pc, 0xB4, previous) + b"\x4a\x01"
        packets += struct.pack("<BH", spe.EVENTS, 0 if target else spe.EVENT_NOT_TAKEN)
        return packets + (struct.pack("<BQ", spe.ADDRESS_TARGET, target) if target else b"") + b"\1"

    trace = branch(CODE + 4, CODE) + branch(CODE + 12, CODE, CODE) * 2
    event = recorder.Event("arm_spe_0//u", type=8, period=1000)
    with recorder.PerfWriter(data, [event]) as out:
        out.write(record(Type.AUXTRACE_INFO, words(4, 8, 0)))
        out.write(event.mmap2(WHO, 0x40_0000, program.file.stat().st_size, 0, program.path))
        out.write(event.aux(WHO, 0, len(trace), flags=0))
        out.write(recorder.auxtrace(trace, tid=7))
    ranges, branches = parse_counts(convert(data, "-fllvm", "--binary", program.file).stdout)
    assert (ranges, branches) == ({(CODE, CODE + 12): 2}, {(CODE + 12, CODE): 2})
    assert jsonl(data)[0]["previous_target"] == hex(CODE)


def rewrite_with_branches(data, branch_type, choose):
    """The true samples of a run, with a branch stack that `choose` makes of each."""
    command = calls(flavor="tiny")
    truth = recorder.record(command, data, period=5003, window=16384)
    event = recorder.Event(
        "cycles", sample_type=BASIC | Field.BRANCH_STACK, branch_sample_type=branch_type
    )
    segment = command.program.elf.code_segments[0]
    with recorder.PerfWriter(data, [event]) as out:
        mapping = segment.address, segment.size, segment.offset
        out.write(event.mmap2(WHO, *mapping, command.program.path))
        for sample in truth.samples:
            out.write(event.sample(WHO, sample.ip, branches=choose(truth, sample)))
    return truth, [data, "--binary", command.program.file]


def test_a_stack_of_open_calls_gives_callers_and_no_branches(data):
    truth, arguments = rewrite_with_branches(
        data, 1 | 1 << 11, lambda _, sample: [(back - 4, 0) for back in sample.true_callers]
    )
    assert [(s["callers"], s["branches"]) for s in jsonl(*arguments)] == [
        (list(sample.true_callers), []) for sample in truth.samples
    ]
    assert "no branch stacks" in convert(*arguments, "-fllvm", status=1).stderr


def test_a_filtered_stack_gives_branches_and_no_ranges(data):
    def only_calls(truth, sample):
        kinds = truth.total.kinds
        return [tuple(b) for b in sample.branches if kinds[truth.locate(b[0])] == "call"][:16]

    truth, arguments = rewrite_with_branches(data, 1 | 1 << 4, only_calls)
    result = convert(*arguments, "-fllvm")
    expected = Counter(edge for sample in truth.samples for edge in only_calls(truth, sample))
    assert parse_counts(result.stdout) == ({}, expected) and "filtered-branches" in result.codes


def perf_script(data, fields):
    command = ["perf", "script", "-f", "-i", data, "-F", fields]
    return [line.split() for line in subprocess.check_output(command, text=True).splitlines()]


def test_the_members_of_a_group_have_the_samples_that_perf_gives_them(data):
    shared = {"sample_type": BASIC | Field.PERIOD | Field.READ, "read_format": 1 | 4 | 8}
    leader = recorder.Event("cycles", ids=[1, 2], period=100, **shared)
    member = recorder.Event("instructions", ids=[3, 4], config=1, period=0, **shared)
    with recorder.PerfWriter(data, [leader, member]) as out:
        for cpu, cycles, instructions in ((0, 100, 250), (1, 100, 7), (0, 200, 250), (0, 300, 900)):
            counters = words(2, 5, cycles, 1 + cpu, instructions, 3 + cpu)
            origin = recorder.Origin(7, 7, cpu=cpu)
            out.write(leader.sample(origin, 0x1000, fields={Field.READ: counters}))
    found = [[str(s["period"]), s["event"] + ":"] for s in jsonl(data)]
    assert found == perf_script(data, "period,event") and len(found) == 7


def test_a_deferred_callchain_is_joined_to_its_samples(data):
    flags = Flag.SAMPLE_ID_ALL | 1 << 38
    event = recorder.Event("cycles", sample_type=BASIC | Field.TIME | Field.CALLCHAIN, flags=flags)
    kernel = 0xFFFF_8000_0000_1000

    def sample(tid, time, cookie):
        chain = [CALLCHAIN_KERNEL, kernel, kernel + 8, DEFERRED, cookie]
        return event.sample(recorder.Origin(7, tid, time), kernel, callchain=chain, misc=1)

    def user_part(tid, time, cookie, *addresses):
        body = words(cookie, len(addresses), *addresses)
        return event.record(22, body, recorder.Origin(7, tid, time))

    with recorder.PerfWriter(data, [event]) as out:
        for part in (sample(7, 1, 55), sample(8, 2, 55), sample(7, 3, 55), sample(9, 4, 66)):
            out.write(part)
        out.write(user_part(8, 5, 55, 0x3000))
        out.write(event.sample(recorder.Origin(7, 8, 6), 4, callchain=[CALLCHAIN_USER, 4, 8]))
        out.write(user_part(7, 7, 55, 0x1000, 0x2000))
    whole = [kernel + 8, 0x1000, 0x2000]
    expected = [whole, [kernel + 8, 0x3000], whole, whole[:1], [8]]
    assert [s["callers"] for s in jsonl(data)] == expected
    result = convert(data)
    assert "deferred-callchain" in result.codes and result.stats["records_unknown"] == 0


def test_a_copy_of_another_machines_stack_is_said_not_to_be_unwound(data):
    fields = BASIC | Field.CALLCHAIN | Field.REGS_USER | Field.STACK_USER
    dwarf = {"sample_regs_user": 7, "sample_stack_user": 64, "flags": Flag.SAMPLE_ID_ALL | 1 << 22}
    event = recorder.Event("cycles", sample_type=fields, **dwarf)
    features = {recorder.Feature.ARCH: recorder.records.feature_string("riscv64")}
    with recorder.PerfWriter(data, [event], features=features) as out:
        out.write(event.sample(WHO, 0x1000))
    assert "stack-not-unwound" in convert(data, "--strict", status=3).codes


def test_a_transaction_is_decoded_whatever_commtrans_says(data):
    """TRCIDR0.COMMTRANS is 0 here, so the start of a transaction is a P0 element."""
    program = assemble("nop\nb.ne _start\nnop")
    encoder = recorder.Encoder().start(CODE).atoms("E").raw(b"\x0a").atoms("E").raw(b"\x0b")
    layout.write_trace(data, program, encoder.atoms("E").exception(CODE).take())
    results = [
        convert(data, "-fllvm", "--binary", program.file, f"--decoder={decoder}")
        for decoder in ("auto", "opencsd")
    ]
    assert [parse_counts(result.stdout)[1] for result in results] == [{(CODE + 4, CODE): 3}] * 2


IRQ, ERET, DATA_FAULT = 12 << 20, 11 << 20, 15 << 20 | 1 << 26
VECTOR = 0xFFFF_8000_0801_0C80


@pytest.mark.parametrize(
    ("middle", "ranges"),
    [
        ([(0, 0x0C, ERET), (0x0C, 0, IRQ)], {(0x04, 0x14): 1}),
        ([(0, 0x0C, 0), (0x0C, 0, 0)], {(0x04, 0x14): 1}),
        ([(0, 0x10, ERET), (0x0C, VECTOR, DATA_FAULT)], {(0x04, 0x08): 1, (0x10, 0x14): 1}),
        ([(0x0C, VECTOR, IRQ)], {(0x04, 0x08): 1}),
        ([(0x04, VECTOR, IRQ)], {}),
    ],
)
def test_an_interrupt_in_a_branch_stack_is_no_branch(middle, ranges, data):
    """Its source has not run. The entries are newest first, and count from the code's start."""
    program = assemble("b 1f\n1: nop\nnop\nnop\nnop\nb _start")
    stack = words(len(middle) + 2, 0x14 + CODE, CODE, 2 << 20)
    for *ends, flags in middle:
        stack += words(*(at if at in (0, VECTOR) else CODE + at for at in ends), flags)
    stack += words(CODE, CODE + 4, 2 << 20)
    fields = Field.IP | Field.TID | Field.BRANCH_STACK
    who, event = recorder.Origin(7, 7), recorder.Event("cycles", sample_type=fields)
    with recorder.PerfWriter(data, [event]) as out:
        out.write(event.mmap2(who, 0x40_0000, 0x2000, 0, program.path))
        out.write(event.sample(who, CODE, fields={Field.BRANCH_STACK: stack}))
    found, branches = parse_counts(convert(data, "-fllvm", "--binary", program.file).stdout)
    assert found == {(CODE + a, CODE + b): n for (a, b), n in ranges.items()}
    assert {ends for ends in branches if ends[0]} == {(CODE, CODE + 4), (CODE + 0x14, CODE)}
