"""Signals end the command promptly, and its exit status tells whether the output was replaced."""

import os
import signal
import subprocess

import pytest

import recorder
from support.processes import drafts, start, wait_until
from support.truth_checks import calls
from support.twins import twins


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
