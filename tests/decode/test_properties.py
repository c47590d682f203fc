"""Seeded properties: random programs and encodings, cut windows, and splitting and merging."""

import gzip
import itertools
import random
import re
import struct
import subprocess
from collections import Counter

import pytest

from support import layout
from support import random_program
import recorder
from recorder.records import Type
from support import PROJECT, convert, jsonl, per_instruction, raw_counts
from support.truth_checks import assert_exact, assert_samples

DECODERS = ["auto", "opencsd"]
ALL_BRANCHES = 60_000
WINDOW_SIZE = 128 << 10


def random_unit(seed):
    chance = random.Random(seed)
    flags = ["return_stack", "branch_broadcast", "cycle_counts", "timestamps"]
    return {flag: chance.random() < 0.4 for flag in flags} | {
        "encoding_seed": seed,
        "thread_id": chance.choice([None, "contextid", "vmid"]),
        "sync_period": chance.choice([64, 256, 4096]),
        "interrupt_period": chance.choice([0, 37, 1009]),
    }


def random_address(seed):
    """Addresses are compressed against the last one, so code that straddles a boundary matters."""
    return [0x40_0000, 0x1_F000, 0xFFFF_F000, 0x7F_FFFF_F000][seed % 4]


@pytest.mark.parametrize("seed", range(1, 25))
def test_random_full_trace_decodes_to_the_truth(seed, data):
    program = random_program.build(seed, address=random_address(seed))
    protocol = ["ete", "etm4"][seed // 4 % 2]
    truth = recorder.record(program, data, mode="full", protocol=protocol, **random_unit(seed))
    assert_exact(data, truth)
    ranges, _ = raw_counts(data, program.file, "--decoder", DECODERS[seed % 3 % 2])
    ran = {place.address: count for place, count in truth.total.addresses().items()}
    assert per_instruction(ranges) == ran


@pytest.mark.parametrize("seed", range(25, 37))
def test_random_samples_decode_to_the_truth(seed, data):
    program = random_program.build(seed, address=random_address(seed))
    options = random_unit(seed) | {"period": 1511, "window": 512, "sync_period": 128}
    truth = recorder.record(program, data, **options)
    limits = ["--itrace=G100L4000", "--decoder=verify"]
    assert_samples(data, truth, *limits, callers=100, branches=4000)


def first_sample(seed, data, **options):
    """The truth, and the file split into what precedes the first sample, it, and its window."""
    program = random_program.build(seed)
    truth = recorder.record(program, data, container="pipe", **options)
    sound = data.read_bytes()
    sample = next(record for record in layout.records(sound) if record.type == Type.SAMPLE)
    window = sample.end - options["window"]
    assert truth.samples[0].whole
    return truth, sound[: sample.start], sound[sample.start : window], sound[window : sample.end]


@pytest.mark.parametrize("decoder", DECODERS)
@pytest.mark.parametrize("seed", range(1, 5))
def test_a_window_cut_at_any_byte_gives_part_of_the_truth(seed, decoder, data):
    options = random_unit(seed) | {"period": 1009, "window": 2048, "sync_period": 100}
    truth, start, sample, window = first_sample(seed, data, **options)
    trace = window[layout.sync_points(window)[0] :]
    true = truth.samples[0].branches[::-1]

    def histories(cuts):
        data.write_bytes(start + b"".join(sample + cut.rjust(len(window), b"\0") for cut in cuts))
        samples = jsonl(data, "--symfs", truth.root, "--itrace=L4000", "--decoder", decoder)
        assert len(samples) == len(cuts)
        return [sample["branches"][::-1] for sample in samples]

    heads = histories([trace[:size] for size in range(len(trace) + 1)])
    tails = histories([trace[start:] for start in range(len(trace) + 1)])
    for head in filter(None, heads):
        source, target = true[len(head) - 1]
        assert head[:-1] == true[: len(head) - 1]
        assert head[-1] in [(source, target), (source, 0)]
    for tail in filter(None, tails):
        assert tail == true[-len(tail) :]
    assert heads[-1] == tails[0] == true
    assert len({len(head) for head in heads}) > 5


def waypoints(program, branches):
    """The atom of each waypoint on the way of the branches, where it led, and if indirectly."""
    code, address = program.file.read_bytes(), branches[0][1]

    def instruction():
        return struct.unpack_from("<I", code, address - 0x40_0000)[0]

    for source, target in branches[1:]:
        while address != source:
            word = instruction()
            address += 4
            if word >> 24 & 0x7C == 0x34 or word >> 24 == 0x54:  # CBZ, TBZ and B.cond
                yield "N", address, False
            elif word == 0xD5033FDF:  # ISB
                yield "E", address, False
        yield "E", target, instruction() >> 25 == 0x6B
        address = target


def trace_with_late_addresses(seed, program, branches, padding):
    """As hardware does, it puts atoms and addresses between a sync point and its context."""
    chance = random.Random(seed)
    encoder = recorder.Encoder(seed).start(branches[0][1])
    parts, delay = [], None
    steps = list(waypoints(program, branches))
    syncs = set(chance.sample(range(len(steps) - 20), 30))
    for number, (atom, address, indirect) in enumerate(steps):
        encoder.atoms(atom)
        if indirect:
            encoder.address(address)
        if number in syncs and delay is None:
            parts += [encoder.take(), padding]
            encoder.sync()
            delay = chance.randrange(12)
        if delay == 0:
            encoder.address(address, recorder.context())
        delay = delay - 1 if delay else None
    return b"".join([*parts, encoder.exception(branches[-1][1]).take()])


@pytest.mark.parametrize("decoder", DECODERS)
@pytest.mark.parametrize("seed", range(1, 5))
def test_splitting_at_sync_points_changes_nothing(seed, decoder, data):
    program = random_program.build(seed)
    truth = recorder.record(program, data, period=8009, window=32768)
    branches = [(0, program.elf.entry), *truth.samples[0].branches[::-1]]
    lines = Counter((a[1], b[0]) for a, b in itertools.pairwise(branches))
    stacks = []
    for padding in (b"", b"\x70" * WINDOW_SIZE):
        trace = trace_with_late_addresses(seed, program, branches, padding)
        layout.write_trace(data, program, trace)
        arguments = ["--decoder", decoder, "--strict", "-j3"]
        assert raw_counts(data, program.file, *arguments) == (lines, Counter(branches[1:]))
        result = convert(data, "-f", "folded", "--symfs", program.root, *arguments)
        assert result.stats["windows"] > 15 if padding else result.stats["windows"] == 1
        stacks.append(result.stdout)
    assert stacks[0] == stacks[1] and "not traced" not in stacks[0]


@pytest.mark.parametrize("seed", range(1, 4))
def test_dealing_samples_into_files_and_merging_them_changes_nothing(seed, data, tmp_path):
    program = random_program.build(seed)
    recorder.record(program, data, container="pipe", period=503, window=256, sync_period=64)
    sound, chance = data.read_bytes(), random.Random(seed)
    hands = [bytearray(sound[: layout.PIPE_HEADER_SIZE]) for _ in range(3)]
    for record in layout.records(sound):
        for hand in [chance.choice(hands)] if record.type == Type.SAMPLE else hands:
            hand += sound[record.start : record.end]
    parts = [tmp_path / f"{number}.counts" for number in range(len(hands))]
    for part, hand in zip(parts, hands):
        convert("-", "-o", part, "--symfs", program.root, stdin=bytes(hand))
    for name in ("bolt", "autofdo", "counts"):
        arguments = ["-f", name, "--binary", program.file]
        merged, whole = convert(*parts, *arguments).data, convert(data, *arguments).data
        assert counted(merged) == counted(whole) if name == "counts" else merged == whole


def counted(file):
    """A counts file as text, without its list of recordings."""
    command = ["protoc-c", "--decode=auxprof.file.Counts", "counts.proto"]
    text = subprocess.check_output(command, input=gzip.decompress(file), cwd=PROJECT / "proto")
    return re.sub(rb"(recordings|parts)( \{.*?\}|: \d+)", b"", text, flags=re.S).split()
