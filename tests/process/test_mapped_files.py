"""Which file was mapped: several under one path, and one with no build ID that has been rebuilt."""

import gzip
import os
import shutil
import socket
import struct
from pathlib import Path

import pytest

import recorder
from recorder import Feature, Field
from recorder.records import feature_string
from support import convert, parse_counts, scripted
from support.snapshots import code_as_elf
from viewers import builds, folded, probe

NO_ID = "-Wl,--build-id=none"
HERE, ELSEWHERE = socket.gethostname(), "another.invalid"


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(data, build_id, *mapped, host=None, **container):
    """Each process maps a program under a path, as some file, and has a sample in main()."""
    event = recorder.Event("cycles")
    ids = [recorder.BuildId(mapped[0][1], build_id)] if build_id else []
    features = {Feature.HOSTNAME: feature_string(host)} if host else {}
    with recorder.PerfWriter(data, [event], build_ids=ids, features=features, **container) as out:
        out.write(event.comm(recorder.Origin(1, 1), "init"))
        for pid, (program, path, file) in enumerate(mapped, 7):
            who, code = recorder.Origin(pid, pid), probe.map_of(program.file, path)
            out.write(event.mmap2(who, code.start, code.size, code.offset, path, file=file), 0)
            out.write(event.sample(who, program.elf.functions["main"].address), 0)
            out.end_round()
    return data


def install(program, path):
    """Puts a new file at the path, as a linker does. Returns what a mapping of it would hold."""
    Path(path).parent.mkdir(exist_ok=True)
    shutil.copy(program.file, "draft")
    os.rename("draft", path)
    status = os.stat(path)
    return os.major(status.st_dev), os.minor(status.st_dev), status.st_ino, 0


def leaves(*arguments, **options):
    result = convert(*arguments, "-f", "folded", **options)
    return {stack[-1]: count for stack, count in folded.parse(result.data).items()}, result.codes


@pytest.mark.parametrize(
    "path, file, differs",
    [
        ("/app", (8, 1, 1001, 5), False),
        ("/app", (8, 1, 1001, 0), False),
        ("/other/app", (8, 1, 2002, 5), False),
        ("/app", (8, 1, 2002, 5), True),
        ("/app", (8, 1, 1001, 6), True),
        ("/app", (0, 52, 1001, 5), True),
        ("/app (deleted)", (8, 1, 2002, 0), True),
    ],
)
def test_files_that_cannot_be_told_apart_have_no_names(data, path, file, differs):
    app = builds.inlined("lld")
    write(data, app.elf.build_id, (app, "/app", (8, 1, 1001, 5)), (app, path, file))
    arguments = [data, "--search", app.file.parent, "-f", "folded", "--strict"]
    result = convert(*arguments, status=None)
    assert ("same-path" in result.codes) == differs
    assert not differs or (result.status == 3 and "processes 7 and 8" in result.stderr)
    assert (b"main" in result.data) != differs


@pytest.mark.parametrize(
    "container",
    [{}, {"container": "pipe"}, {"container": "directory"}, {"compression": 1}],
    ids=str,
)
@pytest.mark.parametrize("new_first", [False, True])
def test_only_the_file_that_its_inode_confirms_is_named(container, new_first, data):
    old, new, path = builds.loops("lld"), builds.inlined("lld"), os.path.abspath("app")
    mapped = [(old, path, install(old, path))] * 2 + [(new, path, install(new, path))]
    write(data, new.elf.build_id, *(mapped[::-1] if new_first else mapped), **container)
    assert leaves(data) == ({"[app]": 2, "main": 1}, {"same-path"})
    convert(data, "-o", "a.counts")
    assert leaves("a.counts")[0] == {"[app]": 2, "main": 1}


def test_a_link_in_the_cache_confirms_its_file(data):
    old, new, path = builds.loops("lld"), builds.inlined("lld"), os.path.abspath("app")
    mapped = [(old, path, install(old, path)), (new, path, install(new, path))]
    write(data, new.elf.build_id, *mapped)
    entry = Path("cache/.build-id", new.elf.build_id[:1].hex(), new.elf.build_id[1:].hex())
    entry.mkdir(parents=True)
    os.rename(path, entry / "elf")
    assert leaves(data, "--buildid-dir=cache")[0] == {"[app]": 1, "main": 1}


def test_a_stream_says_that_it_learnt_of_the_second_file_too_late(data):
    app = builds.inlined("lld")
    mapped = [(app, "/app", (8, 1, inode, 1)) for inode in (1001, 2002)]
    stream = write(data, app.elf.build_id, *mapped, container="pipe").read_bytes()
    arguments = ["-", "--binary", app.file, "-ffolded", "--strict"]
    assert "too late" in convert(*arguments, stdin=gzip.compress(stream), status=3).stderr


def test_trace_confirms_a_file_or_leaves_it_unnamed(data):
    """The second process ran other code: a call of ours is a conditional branch there."""
    Path("app").write_bytes(code_as_elf(struct.pack("<7I", *scripted.LOOP)))
    other = recorder.Encoder().start(scripted.BASE).atoms("NNE").exception(scripted.BASE).take()
    fields = Field.IP | Field.TID | Field.CPU | Field.AUX
    event = recorder.Event("cycles", period=1, sample_type=fields, aux_sample_size=8192)
    with recorder.PerfWriter(data, [event]) as out:
        out.write(recorder.auxtrace_info([recorder.TraceUnit()]))
        for pid, window in ((7, scripted.loop_window(3)), (8, other)):
            who = recorder.Origin(pid, pid)
            out.write(event.mmap2(who, scripted.BASE, 4096, 4096, "/app", file=(8, 1, pid, 1)))
            out.write(event.sample(who, scripted.BASE, aux=window.rjust(256, b"\0")))
    result = convert(data, "--symfs=.", "--binary=./app", "-fllvm", "--counts=raw")
    assert parse_counts(result.stdout)[1][0x1004, 0x1014] == 3 and "same-path" in result.codes
    samples = {binary["state"]: binary["samples"] for binary in result.stats["binaries"]}
    assert samples == {"found": 1, "unconfirmed": 1}


def test_each_recording_has_its_own_inodes(data):
    app = builds.inlined("lld")
    inputs = [
        write(data.with_name(f"{inode}.data"), app.elf.build_id, (app, "/app", (8, 1, inode, 1)))
        for inode in (1001, 2002)
    ]
    assert not convert(*inputs, "--binary", app.file, "-f", "folded").codes


@pytest.mark.parametrize("flags", [(), (NO_ID,)])
def test_a_file_that_was_moved_away_is_found_by_its_inode(flags, data):
    old, new = builds.loops("lld", *flags), builds.inlined("lld", *flags)
    mapped = [(old, "/app", install(old, "app.old")), (new, "/app", install(new, "app"))]
    write(data, new.elf.build_id, *mapped)
    assert leaves(data, "--search", ".") == ({"main": 2}, set())


def record_then_rebuild(data, how, flags=(NO_ID,), host=HERE):
    old, new, path = builds.inlined("lld", *flags), builds.loops("lld", *flags), Path.cwd() / "app"
    write(data, b"", (old, str(path), install(old, path)), host=host)
    assert leaves(data) == ({"main": 1}, set())
    shutil.copy(new.file, path) if how == "written over" else install(new, path)
    # The file system's clock is coarse.
    os.utime(path, (0, data.stat().st_mtime + 1))
    return old, new


@pytest.mark.parametrize("how", ["linked anew", "written over"])
@pytest.mark.parametrize("flags", [(NO_ID,), ()], ids=["no ID", "an ID that was not recorded"])
def test_a_rebuilt_program_lends_no_names(how, flags, data):
    old, _ = record_then_rebuild(data, how, flags)
    for options in ([], ["--binary=./app"], ["--search=."], ["--symfs=/"]):
        assert leaves(data, *options) == ({"[app]": 1}, {"replaced-binary"})
    assert "replaced-binary" in convert(data, "-fbolt", "--binary=./app", status=1).codes
    convert(data, "-o", "a.counts")
    assert leaves("a.counts")[0] == {"[app]": 1}
    install(old, "kept/app")
    for cure in ("--binary=kept/app", "--search=kept"):
        assert leaves(data, cure) == ({"main": 1}, set())


def test_a_path_alone_does_not_vouch_for_a_file_of_another_host(data):
    app, path = builds.inlined("lld", NO_ID), os.path.abspath("app")
    install(app, path)
    write(data, b"", (app, path, (9, 9, 1001, 1)), host=ELSEWHERE)
    assert leaves(data) == ({"[app]": 1}, {"replaced-binary"})
    for cure in ("--binary=./app", "--symfs=/"):
        assert leaves(data, cure) == ({"main": 1}, set())


@pytest.mark.parametrize("flags", [(NO_ID,), ()], ids=["no ID", "an ID that was not recorded"])
def test_recordings_from_before_and_after_a_rebuild(flags, data):
    old, new = record_then_rebuild(data, "linked anew", flags)
    path = os.path.abspath("app")
    after = write(Path("after.data"), b"", (new, path, install(new, path)), host=HERE)
    assert leaves(data, after)[0] == leaves(after, data)[0] == {"[app]": 1, "main": 1}
    install(old, "kept/app")
    assert leaves(data, after, "--search=kept") == ({"main": 2}, set())


def test_counts_keep_the_builds_of_a_program_with_no_id_apart(data):
    old, new = builds.inlined("lld", NO_ID), builds.loops("lld", NO_ID)
    for name, program in (("old", old), ("new", new)):
        install(program, "root/app")
        write(data, b"", (program, "/app", (0, 0, 0, 0)))
        convert(data, "--symfs=root", "-o", f"{name}.counts")
    convert("old.counts", "new.counts", "-o", "both.counts")
    assert leaves("old.counts", "--symfs=root") == ({"[app]": 1}, {"unusable-binary"})
    assert leaves("both.counts", "--symfs=root")[0] == {"[app]": 1, "main": 1}
    install(old, "kept/app")
    assert leaves("both.counts", "--symfs=root", "--search=kept")[0] == {"main": 2}
