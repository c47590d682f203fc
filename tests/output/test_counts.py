"""The counts file: exact merging, the promise of version 1, and files that must be refused."""

import gzip
import json
import random
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest
import recorder
from optimisers.fleet import files_in, record_fleet
from support import convert, edges_in, parse_counts
from support.twins import twins

TESTS = Path(__file__).resolve().parent.parent
VERSION_1 = TESTS / "data/counts-v1.counts"
SMALLEST = """
magic: "auxprof counts" version: 1 basis: RAW
binaries { build_id: "0123456789abcdefghij" path: "/bin/app" }
events { name: "instructions" }
ranges { start: 0x10000000100 length: 8 entry: 0 count: 8192 }
branches { source: 0x10000000108 target: 0x10000000100 kind: 2 count: 4096 mispredicted: 0 }
frames { parent: 0 return_place: 0x10000000200 }
stacks { event: 0 frame: 1 leaf: 0x10000000100 instructions: 3 value: 2 samples: 0 }
"""
Fleet = tuple[list[Path], Path]


def protoc(action: str, data: bytes) -> bytes:
    command = ["protoc-c", f"--{action}=auxprof.file.Counts", "counts.proto"]
    proto = TESTS.parent / "proto"
    return subprocess.run(command, input=data, cwd=proto, stdout=subprocess.PIPE, check=True).stdout


def encoded(text: str) -> bytes:
    return gzip.compress(protoc("encode", text.encode()))


def offsets(*inputs: Path, binary: str = "app", status: int = 0) -> tuple[str, str]:
    """The profile in file offsets, which needs no binary, and the messages."""
    done = convert("-fautofdo", f"--binary={binary}", "-o", "-", *inputs, status=status)
    return done.stdout, done.stderr


@pytest.fixture(scope="module")
def fleet(tmp_path_factory: pytest.TempPathFactory) -> Fleet:
    return record_fleet(tmp_path_factory.mktemp("fleet"), 9)


def stacks(root: Path, inputs: list[Path], skipped_frames: int) -> Counter[tuple[str, ...]]:
    result: Counter[tuple[str, ...]] = Counter()
    for line in convert("-ffolded", f"--symfs={root}", "-o-", *inputs).stdout.splitlines():
        stack, value = line.rsplit(maxsplit=1)
        result[tuple(stack.split(";")[skipped_frames:])] += int(value)
    return result


def merge_in_groups(inputs: list[Path], root: Path, folder: Path, seed: int) -> Path:
    chance, pending = random.Random(seed), list(inputs)
    folder.mkdir()
    for number in range(100):
        chance.shuffle(pending)
        size, merged = chance.randint(1, 4), folder / f"{number}.counts"
        convert(f"--symfs={root}", "-o", merged, *pending[:size])
        pending = [*pending[size:], merged]
        if len(pending) == 1:
            break
    (result,) = pending
    return result


@pytest.mark.parametrize("seed", range(3))
def test_any_order_and_grouping_gives_the_same_bytes(
    fleet: Fleet, seed: int, tmp_path: Path
) -> None:
    recordings, root = fleet
    merged = merge_in_groups(recordings, root, tmp_path / "parts", seed)
    assert merged.read_bytes() == convert("-fcounts", f"--symfs={root}", "-o-", *recordings).data
    # A recording's stacks begin with its thread's name, which a counts file does not keep.
    assert stacks(root, [merged], 0) == stacks(root, recordings, 1)
    for form in ("bolt", "llvm", "autofdo"):
        direct, indirect = tmp_path / f"{form}-direct", tmp_path / form
        convert(f"-f{form}", f"--symfs={root}", "-o", direct, *recordings)
        convert(f"-f{form}", f"--symfs={root}", "-o", indirect, merged)
        assert len(files_in(direct)) == 4 and files_in(indirect) == files_in(direct)


def test_merged_full_traces_add_up_to_the_truth(tmp_path: Path) -> None:
    program = recorder.build("calls", "pie")
    true: Counter[tuple[int, int]] = Counter()
    instructions = 0
    for n in range(2):
        command = recorder.Command(program, [str(10 + n)], slide=n << 24)
        truth = recorder.record(command, tmp_path / "perf.data", mode="full")
        true += edges_in(truth.total.branches, program.path)
        instructions += truth.total.instructions
        convert(f"--symfs={truth.root}", "-o", f"{n}.counts", "perf.data", cwd=tmp_path)
    parts = (tmp_path / "0.counts", tmp_path / "1.counts")
    assert parse_counts(offsets(*parts, binary=program.elf.build_id.hex())[0])[1] == true
    folded = convert("-ffolded", "-o", "-", *parts).stdout
    assert sum(int(line.split()[-1]) for line in folded.splitlines()) == instructions


def test_binary_limits_the_counts(fleet: Fleet, tmp_path: Path) -> None:
    recordings, root = fleet
    arguments = (f"--symfs={root}", "-o", tmp_path / "one.counts", *recordings)
    assert "calls-pie" in convert("--binary=other", *arguments, status=1).stderr
    convert("--binary=calls-lld", *arguments)
    convert("-fbolt", f"--symfs={root}", "-o", tmp_path / "all", *recordings)
    kept = convert(
        "-fbolt", f"--symfs={root}", "--binary=calls-lld", "-o-", tmp_path / "one.counts"
    )
    assert kept.data == files_in(tmp_path / "all")["calls-lld.pa"]
    offsets(tmp_path / "one.counts", binary="calls-pie", status=1)


def test_version_1_is_still_read() -> None:
    """The file holds the full trace of calls.c. Its truth came from the emulator."""
    truth = json.loads(VERSION_1.with_suffix(".json").read_text())
    ranges, branches = parse_counts(offsets(VERSION_1, binary=truth["build_id"])[0])
    for name, found in (("ranges", ranges), ("branches", branches)):
        assert found == {(first, second): count for first, second, count in truth[name]}
    folded = convert("-ffolded", "-o", "-", VERSION_1).stdout
    assert sum(int(line.split()[-1]) for line in folded.splitlines()) == truth["instructions"]


def test_the_file_means_what_its_schema_says(tmp_path: Path) -> None:
    (tmp_path / "in").write_bytes(encoded(SMALLEST))
    assert offsets(tmp_path / "in")[0] == "1\n100-108:2\n0\n1\n108->100:1\n"


def test_fractions_are_rounded_once_and_never_to_zero(tmp_path: Path) -> None:
    (tmp_path / "in").write_bytes(encoded(SMALLEST.replace("8192", "1640").replace("4096", "1")))
    paths = twins(tmp_path / "in", 5)
    assert offsets(*paths)[0] == "1\n100-108:2\n0\n1\n108->100:1\n"


def changed(old: str, new: str) -> bytes:
    assert old in SMALLEST
    return encoded(SMALLEST.replace(old, new, 1))


def check_refused(bad: bytes, reason: str, folder: Path) -> None:
    (folder / "good").write_bytes(encoded(SMALLEST))
    (folder / "bad").write_bytes(bad)
    profile, messages = offsets(folder / "good", folder / "bad", status=3)
    assert profile == offsets(folder / "good")[0]
    assert re.search(f"bad: .*{reason}", messages)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("version: 1", "version: 4", "version 4, but"),
        ("auxprof counts", "auxprof mounts", "neither"),
        ("basis: RAW", "basis: WEIGHTED counted_event: 1", "do not merge"),
        ("basis: RAW", "basis: RAW counted_event: 1", "do not merge"),
        ("basis: RAW", "basis: RAW counted_event: 2", "basis"),
        ("basis: RAW", "basis: 3", "basis"),
        ("basis: RAW", "", "basis"),
        ("abcdefghij", "abcdefghijk", "a binary or an event"),
        ("/bin/app", r"/bin/app\000x", "a binary or an event"),
        ("start: 0x1", "start: 0x2", "a range"),
        ("length: 8", "length: 0xffffffffffffff00", "a range"),
        ("length: 8", "", "a range"),
        ("count: 8192", "count: 0x8000000000000000", "a range"),
        ("target: 0x1", "target: 0x2", "a branch"),
        ("kind: 2", "kind: 9", "a branch"),
        ("mispredicted: 0", "mispredicted: 4097", "a branch"),
        ("parent: 0", "parent: 1", "a stack"),
        ("frame: 1", "frame: 2", "a stack"),
        ("event: 0", "event: 1", "a stack"),
        ("instructions: 3", "instructions: 0x100001", "a stack"),
        ("frames { parent: 0 return_place: 0x10000000200 }", "", "a table is missing"),
    ],
)
def test_an_invalid_file_adds_nothing(old: str, new: str, reason: str, tmp_path: Path) -> None:
    check_refused(changed(old, new), reason, tmp_path)


def test_damaged_containers(tmp_path: Path) -> None:
    good = encoded(SMALLEST)
    message = gzip.decompress(good)
    check_refused(good[:-9], "cut short", tmp_path)
    check_refused(good[:-8] + bytes(8), "gzip finds an error", tmp_path)
    check_refused(good + good, "not cat", tmp_path)
    check_refused(gzip.compress(message[:-1]), "does not parse", tmp_path)


def test_limits(tmp_path: Path) -> None:
    message = protoc("encode", SMALLEST.encode())
    check_refused(gzip.compress(message + bytes(256 << 20), 1), "256 MiB", tmp_path)
    chain = f"parent: {list(range(5000))} return_place: {[0] * 5000}"
    deep = SMALLEST.replace("parent: 0 return_place: 0x10000000200", chain)
    deep = deep.replace("frame: 1", "frame: 5000").replace(
        "instructions: 3", "instructions: 1000000"
    )
    check_refused(encoded(deep), r"2\^32 frames", tmp_path)


def test_a_sum_that_overflows_is_an_error(tmp_path: Path) -> None:
    (tmp_path / "in").write_bytes(changed("count: 8192", "count: 0x7000000000000000"))
    assert offsets(*twins(tmp_path / "in", 2), status=1)[0] == ""
