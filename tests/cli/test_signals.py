"""Signals end the command promptly, and its exit status tells whether the output was replaced."""

import os
import random
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

import recorder
from support import AUXPROF, SANITIZED, convert, edges_in, environment, parse_counts
from support.truth_checks import calls
from support.twins import twin, twins


def start(*arguments, **streams):
    # A shell makes its background jobs ignore SIGINT, and auxprof would respect that.
    command = ["env", "--default-signal", AUXPROF, "convert", *map(str, arguments)]
    return subprocess.Popen(command, env=environment(), **{"stderr": subprocess.PIPE, **streams})


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def drafts(folder):
    return list(folder.glob(".auxprof-*"))


@pytest.fixture
def piped(data):
    truth = recorder.record(calls(), data, container="pipe", period=1009)
    return data.read_bytes(), ["-", "--symfs", truth.root, "-fjsonl"], truth


def test_the_first_interrupt_lets_a_pipe_end(piped, tmp_path):
    stream, arguments, truth = piped
    with start(*arguments, "-o", tmp_path / "out", stdin=subprocess.PIPE) as process:
        process.stdin.write(stream[: len(stream) // 2])
        process.stdin.flush()
        wait_until(lambda: drafts(tmp_path))
        process.send_signal(signal.SIGINT)
        assert b"waiting for the input to end" in process.stderr.readline()
        process.communicate(stream[len(stream) // 2 :], timeout=60)
    assert process.returncode == 0
    assert len((tmp_path / "out").read_text().splitlines()) == len(truth.samples)


@pytest.mark.parametrize("jobs", [1, 4])
@pytest.mark.parametrize(
    "numbers", [[signal.SIGTERM], [signal.SIGHUP, signal.SIGTERM], [signal.SIGINT, signal.SIGINT]]
)
def test_a_signal_ends_it_while_its_input_is_idle(numbers, jobs, piped, tmp_path):
    (tmp_path / "out").write_text("earlier")
    with start(*piped[1], "-j", jobs, "-o", tmp_path / "out", stdin=subprocess.PIPE) as process:
        wait_until(lambda: drafts(tmp_path))
        for number in numbers:
            process.send_signal(number)
            process.stderr.readline()
        assert process.wait(60) == -numbers[0]
    assert not drafts(tmp_path) and (tmp_path / "out").read_text() == "earlier"


def test_a_signal_ends_it_while_its_output_is_stalled(piped, data):
    with start(*twins(data, 20), *piped[1][1:], "-j2", stdout=subprocess.PIPE) as process:
        process.stdout.read(1)
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == -signal.SIGTERM


def test_a_pipe_is_converted_as_it_arrives(piped):
    stream, arguments, _ = piped
    assert len(stream) > 500_000
    with start(*arguments, "-j1", stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        os.set_blocking(process.stdout.fileno(), False)
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=process.stdin) as feeder:
            feeder.communicate(stream[:900_000])
        wait_until(lambda: process.stdout.read(1))
        process.kill()


def test_a_closed_standard_error_does_not_make_it_fail(piped, data, tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    assert start(data, *piped[1][1:], "-o", tmp_path / "out", stderr=writing).wait(60) == 0
    os.close(writing)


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


@pytest.mark.parametrize("seed", range(int(os.environ.get("AUXPROF_SEEDS", 1))))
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
