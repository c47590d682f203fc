"""No output replaces what is read, and a total is replaced only by a result that holds it."""

import gzip
import os
import shutil
import subprocess
from types import SimpleNamespace

import pytest

import recorder
from support import AUXPROF, convert, edges_in, environment, parse_counts, run
from support.truth_checks import calls
from support.twins import twin


@pytest.fixture(scope="module")
def first_home(tmp_path_factory):
    path = tmp_path_factory.mktemp("home")
    (path / "d").mkdir()
    truth = recorder.record(calls(), path / "d/full.data", mode="full")
    recorder.record(calls(), path / "sampled.data")
    shutil.copytree(truth.root, path / "root")
    shutil.copy(calls().program.file, path / "app")
    convert(path / "d/full.data", "--symfs", path / "root", "-o", path / "total.counts")
    return SimpleNamespace(path=path, edges=edges_in(truth.total.branches, calls().program.path))


@pytest.fixture
def home(first_home, tmp_path, monkeypatch):
    """d/full.data, sampled.data, ./app, and total.counts from the first."""
    shutil.copytree(first_home.path, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return SimpleNamespace(path=tmp_path, edges=first_home.edges)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_refused(home, *arguments, status, message, command="convert"):
    before = contents(home.path)
    assert message in run(command, "--symfs=root", *arguments, status=status).stderr
    assert contents(home.path) == before


def times_held(home, total):
    found = parse_counts(convert(total, "-fllvm", "--binary=app").stdout)[1]
    times = sum(found.values()) // sum(home.edges.values())
    assert found == {edge: times * count for edge, count in home.edges.items()}
    return times


@pytest.mark.parametrize("alias", ["total.counts", "./d/../total.counts", "link"])
def test_a_running_total_grows(alias, home):
    os.symlink("total.counts", "link")
    convert(twin("d/full.data", "2.data", 2), alias, "--symfs=root", "-o", "total.counts")
    third = twin("d/full.data", "3.data", 3)
    convert("total.counts", third, "--symfs=root", "-fcounts", "-o", alias)
    assert times_held(home, "total.counts") == 3


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["sampled.data", "total.counts"], 1, "is left as it was"),
        (["total.counts", "sampled.data"], 1, "do not merge"),
        (["d/full.data", "total.counts", "--comm=calls-pie"], 2, "that the filter keeps"),
        (["d/full.data", "total.counts", "--binary=app"], 2, "that --binary keeps"),
        (["d/full.data", "total.counts", "-fpprof"], 2, "would be overwritten"),
    ],
)
def test_a_total_is_not_replaced_by_less(arguments, status, message, home):
    assert_refused(home, *arguments, "-o", "total.counts", status=status, message=message)


@pytest.mark.parametrize("fault", ["newer", "cut"])
def test_a_total_that_cannot_be_read_stays(fault, home):
    total = home.path / "total.counts"
    message = bytearray(gzip.decompress(total.read_bytes()))
    message[17] = 4
    total.write_bytes(gzip.compress(message) if fault == "newer" else total.read_bytes()[:-5])
    arguments = ["d/full.data", total, "-o", total]
    assert_refused(home, *arguments, status=1, message="is left as it was")


def test_a_total_inside_the_folder_that_is_read(home):
    arguments = ["-r", "d", "--symfs=root", "-o", "d/total.counts"]
    convert(*arguments)
    convert(*arguments)
    assert times_held(home, "d/total.counts") == 1
    convert(*arguments, "d/total.counts", twin("d/full.data", "outside.data", 1))
    assert_refused(home, *arguments, status=1, message="name it as an input too")
    assert times_held(home, "d/total.counts") == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-fbolt", "--binary=./app", "-o", "app"], "is a binary"),
        (["-o", "root/bin/calls-pie"], "is a binary"),
        (["--stats", "app", "-o", "x"], "is a binary"),
        (["--kallsyms=names", "-o", "d/../names"], "is an input"),
        (["-o", "perf-7.map"], "a list of symbols"),
        (["@list", "-o", "./list"], "is an input"),
        (["-o", "hard"], "is an input"),
        (["-r", "d", "-fpprof", "-o", "d/other.data"], "is an input"),
        (["-fbolt", "-o", "out"], "is an input"),
        (["-fbolt", "--binary=app", "-o", "x.pa", "--stats", "./x.pa"], "are both"),
        (["-o", "new", "--stats", "dangling"], "are both"),
        (["-fllvm", "-o", "out", "--stats", "out/calls-pie.llvm"], "could be one of"),
        (["--each", "-o", "out", "--stats", "out/../out/full.pb.gz"], "are both"),
    ],
)
def test_files_are_compared_by_identity(arguments, message, home):
    os.makedirs("root/bin", exist_ok=True)
    os.mkdir("out")
    shutil.copy("app", "root/bin/calls-pie")
    shutil.copy("d/full.data", "d/other.data")
    for name in ("names", "perf-7.map"):
        (home.path / name).write_text("ffff000000001000 T _stext\n")
    (home.path / "list").write_text("d/full.data\n")
    os.link("d/full.data", "hard")
    os.symlink("../d/full.data", "out/calls-pie.pa")
    os.symlink("new", "dangling")
    assert_refused(home, "d/full.data", *arguments, status=2, message=message)


def test_the_parts_of_a_directory_and_the_standard_streams_count(home):
    recorder.record(calls(), home.path / "threads", container="directory", cpus=2)
    assert_refused(home, "threads", "-o", "threads/data.0", status=2, message="is an input")
    assert_refused(home, "sampled.data", "-o", "app", status=2, message="binary", command="info")
    before = contents(home.path)
    for line in ("- -o sampled.data <sampled.data", "sampled.data >>sampled.data"):
        command = ["sh", "-c", f'"$0" convert {line}', AUXPROF]
        assert subprocess.run(command, env=environment(), capture_output=True).returncode == 2
    assert contents(home.path) == before


@pytest.mark.parametrize("arguments", [["-o", "none/x.counts"], ["-fbolt", "-o", "none/out"]])
def test_an_output_that_cannot_be_written_is_noticed_first(arguments, home):
    result = convert("d/full.data", "--symfs=root", *arguments, status=1)
    assert "No such file" in result.stderr and result.stats["records"] == 0


@pytest.mark.parametrize("name", ["a.afdo", "a.gcov", "a.profdata", "a.FDATA", "a.yaml"])
def test_another_tools_extension_needs_a_format(name, home):
    assert_refused(home, "d/full.data", "-o", name, status=2, message="name the format: -f")
    convert("d/full.data", "--symfs=root", "-fpprof", "-o", name)


@pytest.mark.parametrize(
    "words, message",
    [
        *[
            (f"convert -o a.{extension}", "no format has the extension")
            for extension in ("html", "SVG", "txt", "csv", "txt.gz")
        ],
        ("convert -o a.afdo.gz", "another tool's extension"),
        ("convert -o a.counts.gz", "compressed already"),
        ("convert -o a.pftrace.gz", "compressed already"),
        ("convert -o a.data.gz", "cannot unpack"),
        ("convert -fclang --binary=app -o a.prof.gz", "cannot unpack"),
        ("convert -fgcc --binary=app -o a.GZ", "cannot unpack"),
        ("convert -ffolded -o a.folded.zst", "does not write .zst"),
        ("convert -o a.tar.gz", "does not write .tar"),
        ("report -o a.json", "unless --json"),
        ("report -o a.html", "writes text"),
        ("info --json -o a.pb.gz.xz", "does not write .xz"),
        ("dump -o a.counts", "writes text"),
    ],
)
def test_a_name_of_another_kind_of_file_is_refused(words, message, home):
    before = contents(home.path)
    assert message in run(*words.split(), "sampled.data", "--symfs=root", status=2).stderr
    assert contents(home.path) == before


@pytest.mark.parametrize("words", ["info", "dump", "report --json", "convert -fperfetto"])
def test_a_name_in_gz_holds_gzip(words, home):
    arguments = [*words.split(), "sampled.data", "--symfs=root"]
    run(*arguments, "-o", "a.gz")
    assert gzip.decompress((home.path / "a.gz").read_bytes()) == run(*arguments).data


def test_an_unknown_extension_is_pprof_and_gz_compresses_text(home):
    arguments = ["sampled.data", "--symfs=root", "--binary=app"]
    assert "cpu.prof is in pprof's format" in convert(*arguments, "-o", "cpu.prof").stderr
    for name, extension in (("jsonl", "jsonl"), ("bolt", "pa"), ("folded", "folded")):
        convert(*arguments, "-o", f"a.{extension}.gz")
        packed = (home.path / f"a.{extension}.gz").read_bytes()
        assert gzip.decompress(packed) == convert(*arguments, "-f", name).data


@pytest.mark.parametrize("name", ["folded", "counts"])
def test_resume_makes_an_output_again_once_its_binary_is_supplied(name, home):
    shutil.copytree("root", "partial")
    os.remove(f"partial{calls().program.path}")
    truth = recorder.record(calls(), home.path / "sampled.data")
    arguments = ["sampled.data", "-f", name, "--each", "--resume", "-o", "out", "--symfs"]
    steps = ["partial", "partial", truth.root, truth.root]
    resumed = [convert(*arguments, root).stats["inputs_resumed"] for root in steps]
    assert resumed == [0, 1, 0, 1]
    convert(*arguments[:3], "--each", "-o", "fresh", "--symfs", truth.root)
    old, new = (contents(home.path / folder) for folder in ("out", "fresh"))
    assert sorted(old.values()) == sorted(new.values())


@pytest.mark.parametrize("beside", ["full.counts", "full.data.counts", "full.data.gz"])
def test_a_recording_is_taken_once_with_its_copy_beside_it(beside, home):
    if beside.endswith(".gz"):
        subprocess.run(["gzip", "-k", "d/full.data"], check=True)
    else:
        shutil.copy("total.counts", f"d/{beside}")
    result = convert("-r", "d", "--symfs=root", "-o", "sum.counts")
    assert beside in result.stderr and not result.codes
    assert times_held(home, "sum.counts") == 1
    convert(twin("d/full.data", "monday.data", 1), "--symfs=root", "-o", "d/monday.counts")
    assert not convert("-r", "d", "--symfs=root", "-o", "sum.counts").codes
    assert times_held(home, "sum.counts") == 2
