"""Seeded random commands, jobs and signals lose nothing of a total, and count nothing twice."""

import bz2
import gzip
import lzma
import os
import random
import shutil
import signal
import subprocess
import tarfile
import time
from pathlib import Path

import pytest

import recorder
from support import AUXPROF, SANITIZED, convert, edges_in, environment, parse_counts
from support.processes import drafts, start
from support.truth_checks import calls
from support.twins import twin

SEEDS = range(int(os.environ.get("AUXPROF_SEEDS", 1)))


class Folder:
    """Recordings of one run, so that a total is always a whole multiple of that run's truth."""

    def __init__(self):
        os.mkdir("d")
        truth = recorder.record(calls(), Path("d/a.data"), mode="full")
        self.weight = sum(edges_in(truth.total.branches, calls().program.path).values())
        recorder.record(calls(), Path("sampled.data"))
        shutil.copytree(truth.root, "root")
        shutil.copy(calls().program.file, "app")
        twin("d/a.data", "d/b.data", 1)
        subprocess.run("zstd -q --rm d/b.data; echo d/a.data >list", shell=True)
        self.fixed = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
        self.totals = ["total.counts", "d/total.counts"]
        for total in self.totals:
            convert("d/a.data", "--symfs=root", "-o", total)
        os.mkdir("links")
        self.names = ["d/a.data", "d/b.data.zst", "sampled.data", "app", "list", *self.totals]
        for number, name in enumerate(self.names):
            os.symlink(f"../{name}", f"links/{number}")

    def alias(self, chance, name):
        link = f"links/{self.names.index(name)}"
        return chance.choice([name, f"./{name}", f"links/../{name}", os.path.abspath(name), link])

    def times_held(self, total):
        found = parse_counts(convert(total, "-fllvm", "--binary=app").stdout)[1]
        assert sum(found.values()) % self.weight == 0
        return sum(found.values()) // self.weight


def random_command(chance, folder):
    """The output is always read too, or is a binary. Returns it and the arguments."""
    output = chance.choice(folder.names + folder.totals * 8)
    inputs = chance.choices(folder.names[:2] * 8 + folder.names, k=chance.randint(1, 3))
    inputs = [name for name in inputs if name != output]
    arguments = [folder.alias(chance, name) for name in inputs]
    if output == "list":
        arguments.append("@" + folder.alias(chance, output))
    elif output.startswith("d/") and chance.random() < 0.3:
        arguments.append("-rd")
    elif output != "app":
        arguments.insert(chance.randint(0, len(arguments)), folder.alias(chance, output))
    extras = ["--comm=calls-pie", "--binary=app", "--counts=raw", "-fbolt", "-fpprof", "--cpu=0"]
    extras += [f"--stats={folder.alias(chance, chance.choice([output, 'app']))}"]
    arguments += ["-fcounts", *chance.choices(extras, k=chance.random() < 0.3)]
    return output, [*arguments, f"-j{chance.randint(1, 3)}", "-o", folder.alias(chance, output)]


@pytest.mark.parametrize("seed", SEEDS)
def test_random_commands_and_signals_lose_nothing(seed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    chance, folder, outcomes = random.Random(seed), Folder(), set()
    held = dict.fromkeys(folder.totals, 1)
    began = time.monotonic()
    convert("d/a.data", "total.counts", "--symfs=root", "-o", "timing.counts")
    duration = time.monotonic() - began
    for _ in range(40 if SANITIZED else 150):
        output, arguments = random_command(chance, folder)
        before = Path(output).read_bytes()
        with start(*arguments, "--symfs=root") as process:
            for _ in range(chance.choice([0, 0, 1, 2])):
                time.sleep(chance.uniform(0, duration / 2))
                process.send_signal(chance.choice([signal.SIGINT, signal.SIGTERM, signal.SIGHUP]))
            process.communicate(timeout=60)
        outcomes.add(max(process.returncode, -1))
        assert all(path.read_bytes() == data for path, data in folder.fixed.items()), arguments
        assert not drafts(tmp_path) and not drafts(tmp_path / "d")
        if process.returncode not in (0, 3):
            assert Path(output).read_bytes() == before, arguments
        elif Path(output).read_bytes() != before:
            assert folder.times_held(output) > held[output], arguments
            held[output] = folder.times_held(output)
        else:
            assert output in folder.totals, arguments
    assert {-1, 0, 2} <= outcomes and max(held.values()) > 1


class Store:
    """Different recordings, which it hands out under ever new names and packings."""

    def __init__(self, chance, count):
        self.chance, self.names = chance, 0
        self.recordings = [Path(f"{number}.data") for number in range(count)]
        self.periods = {}
        for number, path in enumerate(self.recordings):
            container = ("file", "file", "pipe", "directory")[number % 4]
            options = {"period": 5003 + number, "window": 1024, "sync_period": 256, "cpus": 2}
            truth = recorder.record(calls(20 + number), path, container=container, **options)
            self.periods[path] = sum(sample.period for sample in truth.samples)
        self.symfs = f"--symfs={truth.root}"

    def new_name(self, ending=""):
        self.names += 1
        return Path(f"copy {self.names}{ending}")

    def disguise(self, recording):
        way, path = self.chance.randrange(7), self.new_name()
        if way == 0:
            path.symlink_to(recording)
        elif way == 1:
            (shutil.copytree if recording.is_dir() else shutil.copy)(recording, path)
        elif way == 2:
            convert(recording, self.symfs, "-fcounts", "-o", path)
        elif way < 6 and recording.is_file():
            path.write_bytes((gzip, lzma, bz2)[way - 3].compress(recording.read_bytes()))
        else:
            return recording
        return path

    def arguments(self, recordings):
        paths = [self.disguise(path) for path in recordings + self.chance.choices(recordings, k=2)]
        self.chance.shuffle(paths)
        way, bundle = self.chance.randrange(4), self.new_name()
        if way == 0:
            with tarfile.open(bundle, self.chance.choice(["w", "w:gz"]), dereference=True) as tar:
                for number, path in enumerate(paths[1:]):
                    tar.add(path, f"{number}.data")
            return [paths[0], bundle]
        if way == 1:
            bundle.write_text("".join(f"{path}\r\n" for path in paths))
            return [f"@{bundle}"]
        if way == 2:
            convert(*paths, self.symfs, "-fcounts", "-o", bundle)
            return [bundle]
        return paths


class Job:
    """Adds some recordings to total.counts."""

    def __init__(self, store, recordings, on_dask):
        self.store, self.recordings, self.on_dask = store, recordings, on_dask
        self.inputs = store.arguments(recordings)

    def start(self):
        command = [AUXPROF, "convert", self.store.symfs]
        if self.on_dask:
            command = [f"{AUXPROF}-fleet", f"--auxprof={AUXPROF}", f"--option={self.store.symfs}"]
            command += ["--workers=1", "--batch=2", "--fan-in=2"]
        self.process = subprocess.Popen(
            [*command, "-o", "total.counts", "total.counts", *self.inputs],
            env=environment(TMPDIR=os.getcwd()),
            stderr=subprocess.PIPE,
            start_new_session=True,
        )

    def wait(self):
        messages = self.process.communicate(timeout=120)[1].decode()
        if self.process.returncode == 1:
            assert "overlap in part" in messages
            self.inputs = self.recordings
        else:
            assert self.process.returncode <= 0, messages
        return self.process.returncode


@pytest.mark.parametrize("seed", SEEDS)
def test_jobs_that_race_die_and_retry_count_each_recording_once(seed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    chance, rounds = random.Random(seed), 8
    store, held, statuses = Store(chance, 2 * rounds + 1), set(), set()
    convert(store.recordings[0], store.symfs, "-o", "total.counts")
    held.add(store.recordings[0])
    for number in range(rounds):
        known = store.recordings[: 2 * number + 3]
        jobs = [
            Job(store, [known[-1 - n % 2], *chance.sample(known, 2)], (number, n) == (3, 0))
            for n in range(chance.randint(2, 4))
        ]
        held.update(path for job in jobs for path in job.recordings)
        while jobs:
            for job in jobs:
                job.start()
            for job in jobs:
                if chance.random() < 0.3:
                    time.sleep(chance.uniform(0, 2 if job.on_dask else 0.02))
                    os.killpg(job.process.pid, chance.choice([signal.SIGKILL, signal.SIGTERM]))
            ends = [(job, job.wait()) for job in jobs]
            statuses.update(max(status, -1) for _, status in ends)
            jobs = [job for job, status in ends if status or chance.random() < 0.2]
        once = convert(*sorted(held), store.symfs, "-fcounts").data
        assert Path("total.counts").read_bytes() == once, number
    lines = convert("total.counts", "-ffolded").stdout.splitlines()
    assert sum(int(line.split()[-1]) for line in lines) == sum(store.periods.values())
    assert {-1, 0} <= statuses
