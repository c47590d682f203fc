"""auxprof-fleet, on a Dask cluster of two worker processes on the loopback interface."""

import gzip
import shlex
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
import recorder
from distributed import LocalCluster
from optimisers.fleet import files_in, record_fleet
from support import AUXPROF, PROJECT, convert
from support.truth_checks import calls

BUILT, OLD_PATH = AUXPROF.with_name("auxprof-fleet"), PROJECT / "examples/fleet/fleet.py"
Fleet = tuple[list[Path], Path]


@pytest.fixture(scope="module")
def fleet(tmp_path_factory: pytest.TempPathFactory) -> Fleet:
    return record_fleet(tmp_path_factory.mktemp("fleet"), 12)


def run_fleet(
    script: Path, fleet: Fleet, folder: Path, *options: str | Path, status: int = 0
) -> str:
    """Checks that the result gives BOLT the same bytes as the recordings. Returns the messages."""
    recordings, root = fleet
    (folder / "list").write_text("".join(f"{path}\r\n\r\n" for path in recordings))
    command: list[str | Path] = [script, "-o", "all.counts", "--batch=2"]
    command += ["--fan-in=2", f"--option=--symfs={root}", *options, "@list"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)
    assert done.returncode == status, done.stderr
    convert("-fbolt", f"--symfs={root}", "-o", folder / "direct", *recordings)
    convert("-fbolt", f"--symfs={root}", "-o", folder / "dask", folder / "all.counts")
    assert len(files_in(folder / "direct")) == 4
    assert files_in(folder / "dask") == files_in(folder / "direct")
    return done.stderr


def test_a_worker_dies_midway(fleet: Fleet, tmp_path: Path) -> None:
    """The first merge kills the worker that started it, and with it the parts that it holds."""
    wrapper = tmp_path / "auxprof"
    wrapper.write_text(
        f"""#!/bin/sh
        cd {shlex.quote(str(tmp_path))}
        echo $PPID >>workers
        case "$*" in *0.counts*) mkdir killed 2>/dev/null && kill -KILL $PPID && exit 1 ;; esac
        exec {shlex.quote(str(AUXPROF))} "$@"
        """
    )
    wrapper.chmod(0o755)
    run_fleet(BUILT, fleet, tmp_path, "--workers=2", f"--auxprof={wrapper}")
    assert (tmp_path / "killed").exists()
    assert len(set((tmp_path / "workers").read_text().split())) >= 2


def test_a_running_cluster_and_bad_inputs(fleet: Fleet, cluster: str, tmp_path: Path) -> None:
    """The first batch has nothing good in it, and the second has one recording."""
    bad = [tmp_path / name for name in ("text", "empty", "missing")]
    bad[0].write_text("not a recording")
    bad[1].touch()
    options = (f"--scheduler={cluster}", f"--auxprof={AUXPROF}")
    messages = run_fleet(OLD_PATH, fleet, tmp_path, *options, *bad, status=3)
    assert all(str(path) in messages for path in bad)


@pytest.fixture(scope="module")
def cluster() -> Iterator[str]:
    addresses = {"dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", **addresses) as own:
        yield own.scheduler_address


def on_cluster(cluster: str, root: Path, *arguments: str | Path, status: int = 0) -> str:
    command: list[str | Path] = [BUILT, f"--scheduler={cluster}", f"--auxprof={AUXPROF}"]
    command += ["--batch=1", f"--option=--symfs={root}", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == status, done.stderr
    return done.stderr


def test_lists_totals_and_copies(fleet: Fleet, cluster: str, tmp_path: Path) -> None:
    (first, second, third, *_), root = fleet
    total, listing, copy = tmp_path / "total.counts", tmp_path / "list", tmp_path / "copy.gz"
    convert(first, f"--symfs={root}", "-o", total)
    total.chmod(0o600)
    copy.write_bytes(gzip.compress(second.read_bytes()))
    listing.write_text(f"\ufeff{first}\r\n {second} \r\n{total}\r\n{third}\r\n")
    on_cluster(cluster, root, "-o", total, f"@{listing}", copy)
    assert total.read_bytes() == convert("-fcounts", f"--symfs={root}", first, second, third).data
    assert total.stat().st_mode & 0o777 == 0o600


def test_neither_an_input_nor_a_total_is_lost(fleet: Fleet, cluster: str, tmp_path: Path) -> None:
    (first, *_), root = fleet
    total, full = tmp_path / "total.counts", tmp_path / "full.data"
    convert(first, f"--symfs={root}", "-o", total)
    recorder.record(calls(20), full, mode="full")
    for output, inputs, status in ((full, [full], 2), (total, [full, total], 1)):
        before = output.read_bytes()
        on_cluster(cluster, root, "-o", output, *inputs, status=status)
        assert output.read_bytes() == before


def test_the_warnings_of_many_batches_are_cut_short(cluster: str, tmp_path: Path) -> None:
    event, who = recorder.Event("cycles"), recorder.Origin(7, 7)
    paths = [tmp_path / f"{number}.data" for number in range(12)]
    for path in paths:
        with recorder.PerfWriter(path, [event]) as out:
            for start in range(4096, 6 * 4096, 4096):
                out.write(event.mmap2(who, start, 4096, 0, f"/{path.stem}-{start}.so"))
                out.write(event.sample(who, start))
    messages = on_cluster(cluster, tmp_path, "-o", tmp_path / "all.counts", *paths)
    assert messages.count("missing binary") == 50 and "10 more warnings" in messages
