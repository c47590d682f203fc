"""Versions 2 and 3 of the counts file, and which inputs are in one unit."""

import array
import ctypes
import dataclasses
import gzip
import json
import re
import resource
import subprocess
from collections import Counter

import pytest

import recorder
from recorder import Field
from support import AUXPROF, PROJECT, SANITIZED, convert, edges_in, parse_counts, shared
from support.truth_checks import calls
from support.twins import twin, twins

SMALLEST = """
magic: "auxprof counts" version: 2
head {
  basis: RAW
  binaries { build_id: "0123456789abcdefghij" path: "/bin/app" windows: 5 }
  events { name: "instructions" source: TRACE config: 1 }
}
chunks { ranges { step: [0x10000000100, 16] length: [8, 4] entry: [0, 0] count: [8192, 4096] } }
chunks { branches { step: 0x10000000108 distance: -8 kind: 2 count: 4096 mispredicted: 0 } }
chunks { stacks { event: [0, 0] kept: [0, 1] added: [1, 1] leaf: [0x10000000100, 0x10000000100]
  instructions: [3, 1] value: [2, 7] samples: [0, 0] return_place: [0x10000000200, 0] } }
"""
RECORDINGS = "chunks { recordings { beginning: [1, 1] content: [2, 3] selection: [0, 4] } }"
EVIDENCE = "evidence { flags: 114 }"  # all that version 2 tells
LATEST = SMALLEST.replace("version: 2", "version: 3").replace(
    "config: 1 }\n}", f"config: 1 }}\n  recordings: 2 parts: 1 {EVIDENCE}\n}}\n{RECORDINGS}"
).replace("samples: [0, 0]", "samples: [0, 0] cut: [0, 0]")
DATA = PROJECT / "tests/data"


def protoc(action, data):
    command = ["protoc-c", f"--{action}=auxprof.file.Counts", "counts.proto"]
    return subprocess.check_output(command, input=data, cwd=PROJECT / "proto")


def write(path, text):
    path.write_bytes(gzip.compress(protoc("encode", text.encode()), 1))
    return path


def head_of(*inputs):
    message = gzip.decompress(convert("-fcounts", *inputs).data)
    return protoc("decode", message).decode().partition("\nchunks")[0]


def offsets(*inputs, binary="app", status=0):
    return convert("-fautofdo", f"--binary={binary}", *inputs, status=status)


@pytest.mark.parametrize("text", [SMALLEST, LATEST], ids=["version 2", "version 3"])
def test_the_file_means_what_its_schema_says(text, tmp_path):
    file = write(tmp_path / "in", text)
    assert offsets(file).stdout == "2\n100-108:2\n110-114:1\n0\n1\n108->100:1\n"
    assert convert("-ffolded", file).stdout == "[app];[app] 6\n[app];[unknown];[app] 7\n"
    again = convert("-fcounts", "-", stdin=file.read_bytes()).data
    if text == SMALLEST:
        own = xxh3(file.read_bytes())
        listed = f"chunks {{ recordings {{ beginning: {own} content: {own} selection: 0 }} }}"
        text = LATEST.replace("recordings: 2 parts: 1", "recordings: 1").replace(RECORDINGS, listed)
    assert gzip.decompress(again) == protoc("encode", text.encode())


def xxh3(data):
    function = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    function.restype = ctypes.c_uint64
    return function(data, ctypes.c_size_t(len(data)))


@pytest.mark.parametrize("container", ["file", "pipe", "directory"])
def test_a_recording_is_listed_by_the_hashes_of_its_bytes(container, data):
    truth = recorder.record(calls(), data, container=container, cpus=2, period=5003)
    content = b"".join(path.read_bytes() for path in sorted(data.glob("data*")) or [data])
    inputs = [(data, None)] + [("-", content)] * (container != "directory")
    for name, stdin in inputs:
        written = convert("-fcounts", "--symfs", truth.root, name, stdin=stdin).data
        listed = f"beginning: {xxh3(content[:65536])} content: {xxh3(content)} selection: 0 }}"
        assert listed in " ".join(protoc("decode", gzip.decompress(written)).decode().split())
    assert len(content) > 200_000


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("recordings: 2", "recordings: 1"),
        ("recordings: 2", "recordings: 3"),
        ("parts: 1", "parts: 3"),
        ("content: [2, 3] selection: [0, 4]", "content: [2, 2] selection: [4, 4]"),
        ("content: [2, 3]", "content: [3, 2]"),
        ("selection: [0, 4]", "selection: [0, 0xffffffffffffffff]"),
    ],
)
def test_an_invalid_list_of_recordings_hides_none(old, new, tmp_path):
    bad, good = write(tmp_path / "bad", LATEST.replace(old, new)), write(tmp_path / "good", LATEST)
    result = offsets(bad, good, status=3)
    assert result.stdout == offsets(good).stdout and re.search("bad: .*recordings", result.stderr)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("basis: RAW", "", "basis"),
        ("source: TRACE", "source: 4", "an event"),
        ("0x10000000100, 16]", "0x10000000100, 0xfffffffffffffff0]", "not in order"),
        ("0x10000000100, 16]", "0x20000000100, 16]", "a range"),
        ("length: [8, 4]", "length: 8", "a chunk"),
        ("distance: -8", "distance: 0x10000000000", "a branch"),
        ("kept: [0, 1]", "kept: [0, 2]", "a stack"),
        ("kept: [0, 1]", "kept: [0, 0]", "not in order"),
        ("added: [1, 1]", "added: [1, 2]", "a stack"),
        ("0x10000000200, 0]", "0x10000000200, 0x20000000000]", "a stack"),
        ("event: [0, 0]", "event: [0, 1]", "a stack"),
        ("version: 2", "version: 2 basis: RAW", "does not parse"),
        ("0] } }\n", "0] } } chunks {}", "a chunk"),
    ],
)
def test_an_invalid_file_adds_nothing(old, new, reason, tmp_path):
    assert old in SMALLEST
    good = write(tmp_path / "good", SMALLEST)
    result = offsets(write(tmp_path / "bad", SMALLEST.replace(old, new, 1)), good, status=3)
    assert result.stdout == offsets(good).stdout and re.search(f"bad: .*{reason}", result.stderr)


def test_a_file_that_is_cut_or_joined_adds_nothing(tmp_path):
    good = write(tmp_path / "good", SMALLEST)
    for bad, reason in ((good.read_bytes()[:-3], "cut short"), (good.read_bytes() * 2, "not cat")):
        result = convert("-fautofdo", "--binary=app", "-", good, stdin=bad, status=3)
        assert result.stdout == offsets(good).stdout and reason in result.stderr


def test_more_files_than_are_merged_at_once(tmp_path):
    names = ("0123456789abcdefghij", "zzzzzzzzzzzzzzzzzzzz", "00000000000000000000")
    files = [write(tmp_path / name, SMALLEST.replace(names[0], name)) for name in names]
    inputs = [*twins(files[0], 550), *twins(files[1], 550), files[2]]
    limits = {resource.RLIMIT_NOFILE: 24}
    convert(*inputs, "-o", tmp_path / "all.counts", limits=limits, env={"TMPDIR": "/nonexistent"})
    for name, times in zip(names, (550, 550, 1)):
        for source in (inputs, [tmp_path / "all.counts"]):
            found = parse_counts(offsets(*source, binary=name.encode().hex()).stdout)[1]
            assert found == {(0x108, 0x100): times}
    assert re.findall(r"windows: (\d+)", head_of(*inputs)) == ["5", "2750", "2750"]


def test_a_sum_that_overflows_is_an_error(tmp_path):
    file = write(tmp_path / "in", SMALLEST.replace("8192", "0x7000000000000000"))
    assert "limit of 2^51" in convert("-fcounts", *twins(file, 2), status=1).stderr


@pytest.mark.skipif(SANITIZED, reason="the sanitizers reserve terabytes")
def test_a_merge_holds_less_than_its_result(tmp_path):
    """Eight million rows take 256 MB in a profile."""
    rows = 4096
    files = []
    for build in "ab":
        head = SMALLEST.partition("chunks")[0].replace("0123", build * 4)
        columns = f"length: {[0] * rows} entry: {[0] * rows} count: {[4096] * rows}"
        start = 0x100_0800_0000
        text = f"chunks {{ ranges {{ step: {[start] + [4] * (rows - 1)} {columns} }} }}"
        chunk = protoc("encode", text.encode())
        first = chunk.index(varint(start))
        chunks = (
            chunk[:first] + varint(start + 4 * rows * n) + chunk[first + 6 :] for n in range(1000)
        )
        files.append(tmp_path / build)
        files[-1].write_bytes(gzip.compress(protoc("encode", head.encode()) + b"".join(chunks), 1))
    convert(*files, "-j1", "-o", tmp_path / "all.counts", limits={resource.RLIMIT_AS: 100 << 20})
    assert len(gzip.decompress((tmp_path / "all.counts").read_bytes())) > 2000 * rows * 5


def varint(value):
    return bytes(value >> shift & 0x7F | (0x80 if shift < 35 else 0) for shift in range(0, 42, 7))


def test_windows_are_counted_for_each_binary(data):
    truth = recorder.record(recorder.Command(recorder.build("calls", "tiny")), data, period=5003)
    head = head_of(*twins(data, 2), "--symfs", truth.root)
    assert re.findall(r"windows: (\d+)", head) == [str(2 * len(truth.samples))] * 2  # its, and all


@pytest.mark.parametrize(
    "name", ["counts-v1", "counts-v1-sampled", "counts-v2", "counts-v2-sampled"]
)
def test_a_released_version_merges_with_new_files(name, data, tmp_path):
    """Releases 0.1.0 and 0.2.0 wrote them: from the full trace of calls.c, and from its samples."""
    old, sampled = DATA / f"{name}.counts", name.endswith("sampled")
    known = json.loads((DATA / f"{name}.json").read_text())
    truth = recorder.record(calls(), data, **({"period": 1009} if sampled else {"mode": "full"}))
    convert(data, "--symfs", truth.root, "-o", tmp_path / "new.counts")
    again = twin(old, tmp_path / "again.counts", 1)
    convert(old, tmp_path / "new.counts", again, "-o", tmp_path / "all.counts")
    head = head_of(tmp_path / "all.counts", old)
    assert ("windows_incomplete: true" in head) == ("v1" in name) and "recordings: 3" in head
    assert "windows" not in known or f"windows: {2 * known['windows']}\n" in head
    new = sum(s.period for s in truth.samples) if sampled else truth.total.instructions
    folded = convert("-ffolded", tmp_path / "all.counts")
    assert total_of(folded) == 2 * known["instructions"] + new
    assert "event-left-out" not in folded.codes
    if not sampled:
        expected = Counter({(a, b): 2 * count for a, b, count in known["branches"]})
        if calls().program.elf.build_id.hex() == known["build_id"]:
            expected += edges_in(truth.total.branches, calls().program.path)
        found = offsets(tmp_path / "all.counts", binary=known["build_id"])
        assert parse_counts(found.stdout)[1] == expected


def test_a_million_recordings_fit_in_100_mib(tmp_path):
    def field(tag, data):
        size = len(data)
        return bytes([tag << 3 | 2, size & 127 | 128, size >> 7 & 127 | 128, size >> 14]) + data

    def column(numbers):
        return array.array("Q", numbers).tobytes()

    head, rows = SMALLEST.replace("version: 2", "version: 3").split("chunks", 1)
    head = protoc("encode", head.replace("basis: RAW", "basis: RAW recordings: 500000").encode())
    for half in range(2):
        message = [head]
        for first in range(half, 10**6, 8000):
            ids = column(n * 18446744073709 for n in range(first, first + 8000, 2))
            listed = field(1, ids) + field(2, ids) + field(3, bytes(4000))
            message.append(field(12, field(4, listed)))
        message.append(protoc("encode", f"chunks{rows}".encode()))
        (tmp_path / f"{half}.counts").write_bytes(gzip.compress(b"".join(message), 1))
    command = ["/usr/bin/time", "-f%M", AUXPROF, "convert", "-q", "-o", "all.counts"]
    done = subprocess.run([*command, "0.counts", "1.counts"], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0 and (SANITIZED or int(done.stderr) < 100 << 10), done.stderr
    listed = convert("--list-inputs=recordings", tmp_path / "all.counts").stdout
    assert len(set(listed.partition("\t")[0].split())) == 10**6


def total_of(folded):
    return sum(int(line.split()[-1]) for line in folded.stdout.splitlines())


def write_samples(path, *events):
    """One sample of each event, with one branch."""
    fields = Field.IP | Field.TID | Field.IDENTIFIER | Field.BRANCH_STACK
    events = [
        dataclasses.replace(event, ids=[n + 1], period=100, sample_type=fields)
        for n, event in enumerate(events)
    ]
    who = recorder.Origin(pid=7, tid=7)
    with recorder.PerfWriter(path, events) as out:
        out.write(events[0].mmap2(who, 0x1000, 0x1000, 0, "/app", build_id=b"0" * 20))
        for event in events:
            out.write(event.sample(who, 0x1100, branches=[(0x1108, 0x1100)]))
    return path


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        (("cycles:u", 0, 0), ("cpu-cycles/period=7/u", 0, 0), True),
        (("armv8_pmuv3/br_retired/", 8, 0x21), ("armv8_pmuv3/br_retired,period=7/", 9, 0x21), True),
        (("armv8_pmuv3/br_retired/", 8, 0x21), ("armv8_pmuv3/event=0x21/", 8, 0x21), True),
        (("cycles", 0, 0), ("instructions", 0, 1), False),
        (("mine", 4, 0x11), ("mine", 4, 0x08), False),
    ],
)
def test_an_event_is_its_type_and_config(first, second, same, tmp_path):
    a, b = (
        write_samples(tmp_path / f"{n}.data", recorder.Event(name, type=kind, config=config))
        for n, (name, kind, config) in enumerate((first, second))
    )
    convert(b, "-o", tmp_path / "b.counts")
    for inputs in ([a, b], [tmp_path / "b.counts", a]):
        assert total_of(convert("-ffolded", *inputs)) == (200 if same else 100)
        result = offsets(*inputs, status=0 if same else 1)
        assert ("108->100:2" in result.stdout) if same else ("do not merge" in result.stderr)
    if same:
        assert convert("-fcounts", a, b).data == convert("-fcounts", b, a).data


def test_two_events_of_one_recording_stay_apart(data):
    write_samples(data, recorder.Event("cycles:u"), recorder.Event("cycles:k"))
    assert total_of(convert("-ffolded", data)) == 100
    assert "do not merge" in offsets(data, status=1).stderr


def test_full_trace_does_not_add_to_sampled_instructions(data, tmp_path):
    truth = recorder.record(calls(), data, mode="full")
    sampled = write_samples(tmp_path / "sampled.data", recorder.Event("instructions", config=1))
    for inputs in ([data, sampled], [sampled, data]):
        folded = convert("-ffolded", "--symfs", truth.root, *inputs)
        assert total_of(folded) == truth.total.instructions and "event-left-out" in folded.codes
        profile = gzip.decompress(convert("--symfs", truth.root, *inputs).data)
        assert b"traced-instructions" in profile


def test_two_periods_merge():
    inputs = [shared(f"emulated/{name}.data") for name in ("padded", "retstack")]
    assert convert("-fcounts", "--search", shared("emulated"), *inputs).stats["inputs_skipped"] == 0
