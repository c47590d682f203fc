"""Compressed recordings, tar archives, and pipes."""

import os
import resource
import shutil
import subprocess
from collections import Counter

import pytest

import recorder
from recorder.records import Type
from support import SANITIZED, convert, edges_in, parse_counts
from support.truth_checks import calls
from support.twins import twin, twins

PACKERS = {"gz": "gzip", "zst": "zstd", "xz": "xz", "bz2": "bzip2"}


@pytest.fixture
def store(tmp_path, monkeypatch):
    """a.data and b.data, and a function that says how often a conversion counted their run."""
    monkeypatch.chdir(tmp_path)
    truth = recorder.record(calls(), tmp_path / "a.data", mode="full")
    recorder.record(calls(), tmp_path / "b.data", mode="full", container="pipe")
    edges = edges_in(truth.total.branches, calls().program.path)

    def times(*arguments, **options):
        options_of_llvm = ["--symfs", truth.root, "-fllvm", "--binary=calls-pie"]
        result = convert(*arguments, *options_of_llvm, **options)
        found = parse_counts(result.stdout)[1]
        count = sum(found.values()) // sum(edges.values())
        assert found == Counter({edge: count * n for edge, n in edges.items()})
        return count, result

    times.root = truth.root
    return times


def shell(line):
    subprocess.run(line, shell=True, check=True)


@pytest.mark.parametrize("ending", PACKERS)
def test_each_compression(ending, store, tmp_path):
    pack = PACKERS[ending]
    twin("a.data", "c.data", 1)
    twin("b.data", "d.data", 1)
    shell(f"mkdir d; {pack} <c.data >d/a.data.{ending}; {pack} <d.data >d/unnamed")
    shell(f"tar c a.data b.data | {pack} >d/both.tar.{ending}; echo log | {pack} >d/log.{ending}")
    assert store(f"d/a.data.{ending}")[0] == 1
    assert store("-", stdin=(tmp_path / f"d/both.tar.{ending}").read_bytes())[0] == 2
    assert store("-r", "d")[0] == 4


def test_an_archive_of_packed_recordings_counts_and_other_files(store):
    convert(twin("a.data", "c.data", 1), "--symfs", store.root, "-o", "c.counts")
    shell("zstd -q b.data; echo text >notes; gzip -k notes; mkdir d e; tar cf d/none.tar notes")
    shell("tar czf d/all.tgz notes a.data notes.gz b.data.zst c.counts")
    count, result = store("-r", "d")
    assert count == 3
    names = [f"d/all.tgz({name})" for name in ("a.data", "b.data.zst", "c.counts")]
    assert [row["path"] for row in result.stats["per_input"]] == names
    assert "holds no recordings" in convert("d/none.tar", status=1).stderr
    assert "cannot merge" in convert("d/all.tgz", "-fperfdata", "-o", "x", status=1).stderr
    shell("gzip <a.data >d/a.data.gz")
    convert("-r", "d", "--each", "-fcounts", "--symfs", store.root, "-o", "e")
    assert [store(f"e/{name}")[0] for name in ("a.counts", "all.tgz.counts")] == [1, 3]


def test_a_bad_member_is_named_and_the_rest_converted(store):
    shell("echo text >bad.data; tar cf all.tar a.data bad.data b.data")
    count, result = store("all.tar", status=3)
    assert count == 2 and "skipped: all.tar(bad.data): " in result.stderr


@pytest.mark.parametrize("ending", PACKERS)
def test_what_comes_before_a_cut_is_kept(ending, store, tmp_path):
    (tmp_path / "noise").write_bytes(os.urandom(3 << 20))
    shell(f"tar c a.data noise b.data | {PACKERS[ending]} -1 | head -c 2000000 >cut")
    count, result = store("cut", status=3)
    assert count == 1 and "skipped: cut: cannot be unpacked" in result.stderr


LONG = {
    "samples": {"period": 1009, "window": 8192, "time": True, "cpus": 2},
    "full": {"mode": "full", "cpus": 2, "aux_size": 1 << 20, "timestamps": True},
}


@pytest.mark.parametrize("kind", LONG)
def test_a_pipe_mode_recording_needs_no_scratch_file(kind, data):
    command = calls(2000 if kind == "samples" else 60_000)
    truth = recorder.record(command, data, container="pipe", truth="none", **LONG[kind])
    assert data.stat().st_size > 18 << 20
    arguments = ["--symfs", truth.root, "-fllvm", "--binary=calls-pie"]
    piped = convert("-", *arguments, stdin=data.read_bytes(), env={"TMPDIR": "/nonexistent"})
    from_file = convert(data, *arguments)
    assert piped.data == from_file.data
    for name in ("input_bytes", "records", "instructions"):
        assert piped.stats[name] == from_file.stats[name]


def test_a_file_mode_recording_on_a_pipe_needs_one(store, tmp_path):
    piped = {"stdin": (tmp_path / "a.data").read_bytes(), "env": {"TMPDIR": "/nonexistent"}}
    assert "$TMPDIR" in convert("-", status=1, **piped).stderr


@pytest.mark.parametrize("filler", [0, 300])
def test_a_build_id_that_comes_after_its_mapping(filler, store, tmp_path):
    """As `perf inject -b` writes them. Far into a stream it comes too late, and that is said."""
    shutil.copytree(store.root, "other")
    shutil.copy(recorder.build("calls", "pie", ["-O1"]).file, f"other{calls().program.path}")
    program = calls().program
    late = recorder.BuildId(program.path, program.elf.build_id).record(Type.HEADER_BUILD_ID)
    unknown = recorder.records.record(120, bytes(65_000)) * filler
    rounds = recorder.records.record(Type.FINISHED_ROUND, b"") * 3
    stream = (tmp_path / "b.data").read_bytes() + rounds + unknown + late
    result = convert("-", "--symfs=other", "-ffolded", stdin=stream, status=None)
    if not filler:
        assert "wrong-build-id" in result.codes
        return
    assert result.status == 1 and not result.data and "long after its mapping" in result.stderr
    os.remove(f"other{program.path}")
    assert "late-build-id" in convert("-", "--symfs=other", "-ffolded", stdin=stream).codes


@pytest.mark.skipif(SANITIZED, reason="the sanitizers reserve terabytes")
def test_fewer_workers_run_under_a_limit_on_address_space(data):
    truth = recorder.record(calls(300), data, period=2003)
    inputs = twins(data, 30)
    for megabytes in (100, 400):
        limits = {resource.RLIMIT_AS: megabytes << 20}
        result = convert(*inputs, "--symfs", truth.root, "-ffolded", "-j64", limits=limits)
        assert result.stats["samples_with_history"] == 30 * len(truth.samples)
