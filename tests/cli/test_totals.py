"""Each recording counts once, and a running total survives jobs that race, and other users."""

import fcntl
import os
import re
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

import recorder
from support import AUXPROF, convert, environment, run
from support.processes import start, wait_until
from support.truth_checks import calls, tasks


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded")
    truths = {
        name: recorder.record(calls(rounds), folder / f"{name}.data", mode="full")
        for name, rounds in (("a", 10), ("b", 21), ("c", 43))
    }
    (folder / "root").symlink_to(truths["a"].root)
    return folder, {name: truth.total.instructions for name, truth in truths.items()}


@pytest.fixture
def true(recorded, tmp_path, monkeypatch):
    """The instructions of a.data, b.data and c.data, which are in the current folder."""
    for path in recorded[0].glob("*.data"):
        shutil.copy(path, tmp_path)
    (tmp_path / "root").symlink_to(recorded[0] / "root")
    monkeypatch.chdir(tmp_path)
    return SimpleNamespace(**recorded[1])


def store(output, *arguments, **options):
    return convert("--symfs=root", "-o", output, *arguments, **options)


def instructions(*arguments, **options):
    lines = convert("--symfs=root", "-ffolded", *arguments, **options).stdout.splitlines()
    return sum(int(line.split()[-1]) for line in lines)


@pytest.mark.parametrize(
    "setup, inputs",
    [
        ("true", "a.data ./a.data"),
        ("mkdir -p d/monday; cp a.data d/monday; ln -s monday d/latest", "-r d"),
        ("tar czf a.tgz a.data", "a.tgz a.data"),
        ("zstd -q a.data -o other", "a.data other"),
        ("true", "a.data a.counts"),
        ("true", "a.counts a.data a.counts"),
        ("tar cf both.tar a.data a.counts", "both.tar"),
        ("tar cf both.tar a.counts a.data", "both.tar"),
        ("true", "a.counts -"),
    ],
)
def test_a_recording_counts_once(setup, inputs, true):
    store("a.counts", "a.data")
    subprocess.run(setup, shell=True, check=True)
    stdin = Path("a.data").read_bytes()
    assert instructions(*inputs.split(), "b.data", stdin=stdin) == true.a + true.b
    result = store("sum.counts", *inputs.split(), "--strict", stdin=stdin)
    assert "already counted" in result.stderr and instructions("sum.counts") == true.a


def test_a_merge_into_its_own_folder_can_be_repeated(true):
    for name in "abc":
        store(f"{name}.counts", f"{name}.data")
        for _ in range(2):
            store("all.counts", *sorted(Path().glob("*.counts")))
    assert instructions("all.counts") == true.a + true.b + true.c


def test_counts_files_that_overlap_in_part_are_refused(true):
    store("ab.counts", "a.data", "b.data")
    store("bc.counts", "b.data", "c.data")
    message = store("all.counts", "ab.counts", "bc.counts", status=1).stderr
    assert "ab.counts and bc.counts overlap in part" in message
    assert not Path("all.counts").exists()
    assert instructions("ab.counts", "bc.counts", "c.data") == true.a + true.b + true.c


def test_what_filters_chose_is_held_apart(true, data):
    truth = recorder.record(tasks("threads", 2), data, period=1009)
    first, *others = sorted({sample.tid for sample in truth.samples})
    store("first.counts", data, f"--tid={first}")
    store("others.counts", data, "--tid=" + ",".join(map(str, others)))
    store("again.counts", data, "--tid=" + ",".join(map(str, others[::-1])))
    whole = sum(sample.period for sample in truth.samples)
    assert instructions("first.counts", "others.counts", "again.counts") == whole
    assert instructions("first.counts", data) == whole


def test_two_binaries_of_one_recording_share_its_stacks(true):
    for name in ("calls-pie", "libc.so.6"):
        store(f"{name}.counts", "a.data", f"--binary={name}")
    parts = ["calls-pie.counts", "libc.so.6.counts"]
    assert "overlap in part" in store("sum.counts", *parts, status=1).stderr
    assert instructions(*parts, "a.data") == instructions(parts[0], parts[0]) == true.a


def test_a_total_that_cannot_be_locked_is_left_alone(true):
    store("total.counts", "a.data")
    command = ["strace", "-fo", "calls", "-e", "inject=flock:error=ENOLCK", AUXPROF, "convert"]
    command += ["--symfs=root", "b.data", "-o", "total.counts"]
    options = {"env": environment(ASAN_OPTIONS="detect_leaks=0"), "capture_output": True}
    done = subprocess.run([*command, "total.counts"], **options)
    assert done.returncode == 1 and b"cannot lock" in done.stderr
    assert instructions("total.counts") == true.a
    assert subprocess.run(command, **options).returncode == 0


def test_a_retry_brings_what_lacked_its_binary(true):
    store("total.counts", "a.data")
    convert("b.data", "total.counts", "-o", "total.counts", status=None)
    store("total.counts", "b.data", "total.counts")
    assert instructions("total.counts") == true.a + true.b


def test_a_counts_file_tells_of_its_missing_binaries(true):
    store("whole.counts", "a.data")
    assert not convert("whole.counts", "--symfs=root", "-ffolded").codes
    assert convert("whole.counts", "-ffolded").codes == {"missing-binary"}
    libraries = "--search=root/lib"
    assert "missing-binary" in convert("a.data", libraries, "-o", "part.counts").codes
    result = convert("part.counts", "--symfs=root", "-ffolded", "--strict", status=3)
    assert result.codes == {"incomplete-counts"} and "calls-pie" in result.stderr


def is_locked(path):
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False


@pytest.mark.parametrize("exists", [True, False])
def test_two_jobs_take_turns(exists, true):
    if exists:
        store("total.counts", "a.data")
    add = ["--symfs=root", "-o", "total.counts", "total.counts"]
    with start(*add, "-", stdin=subprocess.PIPE) as slow:
        wait_until(lambda: is_locked("total.counts" if exists else "."))
        with start(*add, "b.data") as quick:
            with pytest.raises(subprocess.TimeoutExpired):
                quick.wait(0.3)
            slow.communicate(Path("c.data").read_bytes(), timeout=60)
            assert quick.wait(60) == 0
    assert slow.returncode == (0 if exists else 3)
    assert instructions("total.counts") == exists * true.a + true.b + true.c


def test_a_total_keeps_its_owner_group_and_mode(true):
    store("total.counts", "a.data")
    owner, group = (4321, 1234) if os.getuid() == 0 else (os.getuid(), max(os.getgroups() or [-1]))
    os.chown("total.counts", owner, group)
    os.chmod("total.counts", 0o660)
    before = os.stat("total.counts")
    store("total.counts", "b.data", "total.counts")
    after = os.stat("total.counts")
    assert (after.st_uid, after.st_gid, after.st_mode) == (owner, before.st_gid, before.st_mode)
    assert after.st_ino != before.st_ino


def test_a_total_and_its_folder_are_synced_around_the_rename(true, tmp_path):
    store("total.counts", "a.data")
    command = ["strace", "-fy", "-o", "calls", "-e", "trace=fsync,/^rename", AUXPROF, "convert"]
    command += ["--symfs=root", "b.data", "total.counts", "-o", "total.counts"]
    subprocess.run(command, env=environment(ASAN_OPTIONS="detect_leaks=0"), check=True)
    first, rename, last = re.findall(r"(?:fsync|rename\w*)\(.*", Path("calls").read_text())
    assert first.startswith("fsync") and ".auxprof-" in first and "total.counts" in rename
    assert last.startswith("fsync") and f"<{tmp_path.resolve()}>" in last


def test_a_report_counts_once_too(true):
    reports = [run("report", "--symfs=root", "--json", *["a.data"] * n).stdout for n in (1, 2)]
    assert reports[0] == reports[1] and str(true.a) in reports[0]
