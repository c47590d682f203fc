"""Many inputs in one command."""

import os
import resource
import shutil
import signal
import subprocess
import time
from collections import Counter

import pytest

import recorder
from support import AUXPROF, convert, edges_in, environment, parse_counts
from support.truth_checks import calls
from support.twins import twins

LLVM = ["-f", "llvm", "--binary=calls-pie"]


@pytest.fixture
def batch(tmp_path):
    """Three recordings at different load addresses, their options and each one's true branches."""
    paths = [tmp_path / "in" / name for name in ("a/perf.data", "b/perf.data", "café run.data")]
    truths = []
    for n, path in enumerate(paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        truths.append(recorder.record(calls(10 + n, slide=n << 24), path, mode="full"))
    edges = [edges_in(truth.total.branches, calls().program.path) for truth in truths]
    return paths, ["--symfs", truths[0].root, *LLVM], edges


def branches(text):
    return parse_counts(text)[1]


def test_inputs_merge_in_any_order(batch):
    paths, options, edges = batch
    result = convert(*paths, *options)
    assert branches(result.stdout) == sum(edges, Counter())
    assert convert(*reversed(paths), *options, "-j3").data == result.data
    assert [row["path"] for row in result.stats["per_input"]] == list(map(str, paths))


def test_builds_merge_by_id_and_not_by_name(tmp_path):
    program, other = calls().program, recorder.build("calls", "pie", ["-O1"])
    renamed = recorder.install(shutil.copy(program.file, tmp_path / "renamed"))
    truths = [
        recorder.record(recorder.Command(one, ["10"]), tmp_path / f"{n}.data", mode="full")
        for n, one in enumerate([program, renamed, other])
    ]
    search = [word for truth in truths for word in ("--search", truth.root)]
    first, second, third = (
        edges_in(truth.total.branches, one.path)
        for truth, one in zip(truths, [program, renamed, other])
    )
    same_build = [tmp_path / "0.data", tmp_path / "1.data", "--binary", program.elf.build_id.hex()]
    assert branches(convert(*same_build, *search, "-f", "llvm").stdout) == first + second
    convert(tmp_path / "0.data", tmp_path / "2.data", *search, "-f", "llvm", "-o", tmp_path / "out")
    found = [branches(path.read_text()) for path in (tmp_path / "out").glob("calls-pie*")]
    assert found in ([first, third], [third, first])


@pytest.mark.parametrize(
    "form",
    ["{}\n{}\n{}\n", "{}\r\n\r\n{}\r\n{}", "\ufeff{}\n \t\n  {} \n{}\n\n", "{}\r{}\r{}\r"],
    ids=repr,
)
def test_lists_as_people_save_them(form, batch, tmp_path):
    paths, options, edges = batch
    (tmp_path / "list").write_bytes(form.format(*paths).encode())
    assert branches(convert(f"@{tmp_path}/list", *options).stdout) == sum(edges, Counter())


def test_lists_that_cannot_be_used(batch, tmp_path):
    (tmp_path / "wide").write_text(f"{batch[0][0]}\n", encoding="utf-16")
    (tmp_path / "empty").write_text("\n")
    for name, cause in [
        ("wide", "line 1 has a NUL byte; a list is UTF-8"),
        ("empty", "holds no recordings"),
        ("none", "No such file"),
    ]:
        assert cause in convert(f"@{tmp_path / name}", status=1).stderr


def test_a_tree(batch, tmp_path):
    paths, options, edges = batch
    (tmp_path / "in" / "notes.txt").write_text("not a recording")
    (tmp_path / "in" / "loop").symlink_to(tmp_path / "in")
    paths[1].rename(paths[1].with_name("no extension"))
    assert branches(convert("-r", tmp_path / "in", *options).stdout) == sum(edges, Counter())


def test_bad_inputs_are_named_and_the_rest_converted(batch, tmp_path):
    paths, options, edges = batch
    cut, text, missing = (tmp_path / f"{name}.data" for name in ("cut", "text", "missing"))
    cut.write_bytes(paths[0].read_bytes()[:200])
    text.write_text("hello\n")
    result = convert(cut, paths[0], text, missing, paths[1], *options, status=3)
    assert branches(result.stdout) == edges[0] + edges[1]
    for path, cause in [(cut, "cut short"), (text, "not a perf.data"), (missing, "No such file")]:
        assert f"skipped: {path}: {cause}" in result.stderr
    assert [bool(row["error"]) for row in result.stats["per_input"]] == [
        True,
        False,
        True,
        True,
        False,
    ]
    assert "no input could be read" in convert(cut, text, *options, status=1).stderr


def test_raw_and_weighted_counts_do_not_merge(batch, data):
    paths, options, _ = batch
    recorder.record(calls(), data)
    assert "do not merge" in convert(paths[0], data, *options, status=1).stderr


@pytest.mark.parametrize("one_binary", [True, False])
def test_each_and_resume(one_binary, batch, tmp_path):
    paths, options, edges = batch
    arguments = [*paths, tmp_path / "missing", *options[: None if one_binary else -1]]
    arguments += ["--each", "-o", tmp_path / "out"]

    def files(result):
        rows = result.stats["per_input"][:3]
        return [tmp_path / row["output"] / ("" if one_binary else "calls-pie.llvm") for row in rows]

    outputs = files(convert(*arguments, status=3))
    assert [branches(path.read_text()) for path in outputs] == edges
    assert len(list((tmp_path / "out").iterdir())) == 3
    outputs[0].unlink() if one_binary else shutil.rmtree(outputs[0].parent)
    os.utime(paths[1], (time.time() + 10,) * 2)
    resumed = convert(*arguments, "--resume", status=3)
    assert [row["inputs_resumed"] for row in resumed.stats["per_input"]] == [0, 0, 1, 0]
    assert files(resumed) == outputs
    assert [branches(path.read_text()) for path in outputs] == edges


def test_each_skips_an_input_that_gives_nothing(batch, data, tmp_path):
    paths, options, _ = batch
    recorder.record(calls(), data, mode="plain")
    result = convert(data, paths[2], *options, "--each", "-o", tmp_path / "out", status=3)
    assert f"skipped: {data}: nothing was written" in result.stderr
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["café run.llvm"]


def test_open_files_do_not_grow_with_the_batch(batch):
    paths, options, edges = batch
    result = convert(*twins(paths[0], 200), *options, "-j16", limits={resource.RLIMIT_NOFILE: 24})
    assert branches(result.stdout) == {edge: 200 * count for edge, count in edges[0].items()}


@pytest.mark.parametrize("name", ["llvm", "pprof", "jsonl"])
def test_a_full_disk_harms_no_existing_file(name, batch, tmp_path):
    paths, options, _ = batch
    (output := tmp_path / "profile").write_text("earlier")
    result = convert(
        *paths, *options, "-f", name, "-o", output, status=1, limits={resource.RLIMIT_FSIZE: 64}
    )
    assert f"cannot write {output}: File too large" in result.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "profile"]
    assert output.read_text() == "earlier"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_no_partial_output(number, batch, tmp_path):
    paths, options, _ = batch
    (output := tmp_path / "profile").write_text("earlier")
    os.mkfifo(tmp_path / "in" / "pipe")
    command = [
        AUXPROF,
        "convert",
        paths[0],
        tmp_path / "in" / "pipe",
        *options,
        "-f",
        "jsonl",
        "-o",
        output,
    ]
    # A shell makes its background jobs ignore SIGINT, and auxprof would respect that.
    command = ["env", "--default-signal", *command]
    with subprocess.Popen(command, stderr=subprocess.PIPE, env=environment()) as process:
        # Opening the pipe waits until the first input has been read.
        with open(tmp_path / "in" / "pipe", "wb"):
            process.send_signal(number)
            # Were the pipe closed first, the conversion could end before the signal is seen.
            process.wait(60)
        assert b"interrupted" in process.communicate()[1]
    assert process.returncode == -number
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "profile"]
    assert output.read_text() == "earlier"
