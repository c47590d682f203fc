"""Each stated limit: up to it the input converts, and past it the refusal is quick and names it."""

import random
import re
import resource
import struct
import subprocess
from collections import Counter

import pytest

from support import layout
import recorder
from support.random_program import CODE, assemble
from recorder.records import Type, record, words
from support import SANITIZED, convert, jsonl, raw_counts

WHO = recorder.Origin(7, 7)
EVENT = recorder.Event("cycles")
QUICK = (
    {resource.RLIMIT_CPU: 60}
    if SANITIZED
    else {resource.RLIMIT_CPU: 10, resource.RLIMIT_AS: 1 << 30}
)


def quickly(path, *arguments, status=0):
    return convert(path, "-j1", "-f", "folded", *arguments, status=status, limits=QUICK)


def write(path, records, events=(EVENT,), **options):
    with recorder.PerfWriter(path, events, **options) as out:
        for data in records:
            out.write(data)
        out.write(EVENT.sample(WHO, CODE))


@pytest.mark.parametrize("container", ["file", "pipe"])
def test_events(container, data):
    events = [recorder.Event("cycles", ids=[number + 1]) for number in range(4097)]
    options = {"container": container, "features": {recorder.Feature.EVENT_DESC: None}}
    write(data, [], events[:-1], **options)
    quickly(data)
    write(data, [], events, **options)
    assert "more events than the limit of 4096" in quickly(data, status=1).stderr


def test_cpus(data):
    write(data, [record(Type.AUXTRACE_INFO, words(3, 1, 9 << 32 | 8193, 0))])
    assert "more CPUs than the limit of 8192" in quickly(data).stderr


@pytest.mark.parametrize("depth", [65_535, 65_536, 0xC000_1088])
def test_depth_of_speculation(depth, data):
    program = assemble("nop\nb.ne _start")
    trace = recorder.Encoder().start(CODE).atoms("E").exception(CODE).raw(b"\x2d\x02").take()
    layout.write_trace(data, program, trace, speculation=depth)
    result = quickly(data, "--binary", program.file, status=int(depth > 65_535))
    assert ("speculation above the limit of 65535" in result.stderr) == (depth > 65_535)
    assert result.stats["windows_opencsd"] == (depth == 65_535)


def mappings(pages):
    model = EVENT.mmap(WHO, 0, 0x1000, 0, "/library")
    return b"".join(model[:16] + words(page << 13) + model[24:] for page in pages)


@pytest.mark.parametrize("order", ["up", "down", "random"])
def test_mappings(order, data):
    pages = list(range(262_145))
    {"up": list.sort, "down": list.reverse, "random": random.Random(1).shuffle}[order](pages)
    write(data, [mappings(pages)])
    assert "more mappings than the limit of 262144" in quickly(data, status=1).stderr


def test_many_mappings_are_all_found(data):
    """They overlap and come in any order. A sample belongs to the latest at its address."""
    chance, owners, records, expected = random.Random(1), {}, [], Counter()
    for number in range(6000):
        first, count = chance.randrange(1, 30_000), chance.randint(1, 8)
        owners |= dict.fromkeys(range(first, first + count), f"lib{number}")
        records.append(EVENT.mmap(WHO, first << 12, count << 12, 0, f"/lib{number}"))
        if number % 3 == 0:
            page = chance.choice(list(owners))
            records.append(EVENT.sample(WHO, page << 12))
            expected[owners[page]] += 1
    expected[owners.get(CODE >> 12)] += 1
    write(data, records)
    found = Counter()
    for line in quickly(data).stdout.splitlines():
        name = re.search(r"lib\d+", line)
        found[name and name[0]] += int(line.split()[-1])
    assert found == expected


@pytest.mark.parametrize("order", ["up", "down"])
def test_many_mappings_inside_one(order, data):
    """As a JIT makes them. A trace buffer is open, so none that is replaced is forgotten."""
    pages = sorted(range(2, 120_000, 2), reverse=order == "down")
    whole = EVENT.mmap(WHO, 1 << 32, 120_001 << 12, 0, "/outer")
    records = [EVENT.itrace_start(WHO), whole]
    for page in pages:
        address = (1 << 32) + (page << 12)
        records.append(EVENT.mmap(WHO, address, 0x1000, 0, "/inner"))
        records += [EVENT.sample(WHO, address), EVENT.sample(WHO, address + 0x1000)]
    write(data, [b"".join(records)])
    found = Counter()
    for line in quickly(data).stdout.splitlines():
        name = re.search("inner|outer", line)
        found[name and name[0]] += int(line.split()[-1])
    assert found == {"inner": len(pages), "outer": len(pages), None: 1}


def test_mappings_that_forks_inherit(data):
    forks = [EVENT.fork(recorder.Origin(pid, pid), WHO) for pid in range(100, 3100)]
    write(data, [mappings(range(50_000)), *forks])
    assert quickly(data).stats["samples"] == 1


def test_many_missing_binaries_are_all_listed(data):
    pages = range(1, 60_001)
    maps = [EVENT.mmap(WHO, page << 32, 0x1000, 0, f"/gone/{page}") for page in pages]
    write(data, [b"".join(maps), b"".join(EVENT.sample(WHO, page << 32) for page in pages)])
    assert quickly(data, "-v").stderr.count("): missing\n") == len(pages)


def test_files_in_a_directory(data):
    write(data, [], container="directory")
    for number in range(4097):
        (data / f"data.{number}").touch()
    files = {resource.RLIMIT_NOFILE: min(8192, resource.getrlimit(resource.RLIMIT_NOFILE)[1])}
    result = convert(data, "-f", "folded", status=1, limits=files)
    assert "more data files than the limit of 4096" in result.stderr


def test_a_header_section(data):
    write(data, [])
    with open(data, "r+b") as file:
        file.seek(16)
        file.write(words((256 << 20) + 8, 104, (256 << 20) + 8))
        file.truncate(300 << 20)
    assert "larger than the limit of 256 MiB" in quickly(data, status=1).stderr


def compressed(data):
    return record(Type.COMPRESSED, subprocess.check_output(["zstd", "-1", "-c"], input=data))


def test_the_expansion_of_one_record(data):
    write(data, [EVENT.sample(WHO, CODE), compressed(record(200, bytes(65_000)) * 4200)])
    assert "expands past the limit of 256 MiB" in quickly(data).stderr


def test_the_expansion_of_a_file(data):
    write(data, [EVENT.sample(WHO, CODE), compressed(record(200) * (4 << 20)) * 100])
    assert "expands past the limit of 16 records for each byte" in quickly(data).stderr


def test_a_record_that_claims_more_than_it_holds(data):
    event = recorder.Event("cycles", sample_type=EVENT.sample_type | recorder.Field.CALLCHAIN)
    huge = event.sample(WHO, CODE, fields={recorder.Field.CALLCHAIN: struct.pack("<Q", 1 << 61)})
    with recorder.PerfWriter(data, [event]) as out:
        out.write(huge + event.sample(WHO, CODE))
    result = quickly(data)
    assert result.stats["samples"] == 1 and "is too short for its fields" in result.stderr


def test_stack_depth(data):
    """Three times as deep as the limit, a sample still has its innermost callers."""
    program = assemble("nop\nbl _start")
    layout.write_trace(data, program, recorder.Encoder().start(CODE).take() + b"\xd4" * 2000)
    assert quickly(data, "--binary", program.file).stats["branches"] == 24 * 2000
    samples = jsonl(data, "--binary", program.file, "--itrace=i10000g100", limits=QUICK)
    assert samples and all(sample["callers"] == [CODE + 8] * 100 for sample in samples)


def test_trace_that_never_repeats(data):
    """It outgrows what the native decoder keeps of the trace that it has seen."""
    program = assemble("nop\nb.ne _start")
    lengths = random.Random(1).choices(range(4, 25), k=1_600_000)
    atoms = bytes(0xC0 + length - 4 for length in lengths)
    start = recorder.Encoder().start(CODE).take()
    parts = [start + atoms[at : at + 4000] for at in range(0, len(atoms), 4000)]
    layout.write_trace(data, program, b"".join(parts))
    _, branches = raw_counts(data, program.file, "-j1", limits=QUICK)
    assert branches == {(CODE + 4, CODE): sum(lengths) - len(parts), (CODE + 4, 0): len(parts)}


@pytest.mark.parametrize("jobs", ["-j1", "-j2"])
def test_trace_that_outlasts_what_the_decoder_keeps(jobs, data):
    """Each worker learns some 2,700 groups of packets, and forgets them after 11 MB."""
    program = assemble("nop\nb.ne _start")
    lengths = random.Random(1).choices(range(4, 18), k=40_000)
    part = recorder.Encoder().start(CODE).take() + bytes(0xC0 + length - 4 for length in lengths)
    layout.write_trace(data, program, part * 700)
    _, branches = raw_counts(data, program.file, jobs)
    assert branches == {(CODE + 4, CODE): 700 * (sum(lengths) - 1), (CODE + 4, 0): 700}


def test_work_per_byte(data):
    """Each byte is 24 rounds of a loop of a million instructions."""
    program = assemble(".fill 1000000, 4, 0xd503201f\nb _start")
    layout.write_trace(data, program, recorder.Encoder().start(CODE).take() + b"\xd4" * 4000)
    assert raw_counts(data, program.file, limits=QUICK)[1].total() == 24 * 4000
    result = quickly(data, "--binary", program.file, "--decoder=opencsd", status=1)
    assert "the limit of 256 KiB a byte" in result.stderr
    assert "work-limit" in result.codes and "old-opencsd" not in result.codes


def test_many_ways_into_one_long_straight_line(data):
    length = 1_000_000
    program, encoder = assemble(f".fill {length}, 4, 0xd503201f\nret"), recorder.Encoder()
    entries = random.Random(1).sample(range(length), 60_000)
    encoder.start(CODE + 4 * length)
    for entry in entries:
        encoder.atoms("E").address(CODE + 4 * entry)
    layout.write_trace(data, program, encoder.atoms("E").take())
    ranges, _ = raw_counts(data, program.file, limits=QUICK)
    assert ranges == {(CODE + 4 * entry, CODE + 4 * length): 1 for entry in [*entries, length]}


@pytest.mark.parametrize("decoder", ["opencsd", "verify"])
def test_long_real_loops_are_within_that_limit(decoder, data):
    program = assemble(".fill 2000, 4, 0xd503201f\nb _start")
    layout.write_trace(data, program, recorder.Encoder().start(CODE).take() + b"\xd4" * 100)
    result = quickly(data, "--binary", program.file, "--decoder", decoder, "--strict")
    assert result.stats["instructions"] == 2001 * 24 * 100
