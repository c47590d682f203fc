"""Damaged input and a failing system: what is kept, what is said, and that nothing crashes."""

import functools
import os
import random
import re
import resource
import shutil
import signal
import subprocess

import pytest

from support import layout
import recorder
from long import sweep
from recorder.cache import cache_dir, cached, digest
from recorder.records import Type
from support import AUXPROF, PROJECT, SANITIZED, convert, environment, parse_jsonl, raw_counts
from support.truth_checks import assert_samples
from support.twins import twin

DECODERS = ["auto", "opencsd"]
FORMATS = sweep.FORMATS
WINDOW = 512


def program():
    return recorder.build("calls", "tiny", ["-DROUNDS=12"])


def record(path, **options):
    options = {"period": 2003, "window": WINDOW, "sync_period": 128} | options
    return recorder.record(program(), path, **options)


def histories(samples):
    return [sample["branches"] for sample in samples]


def true_histories(truth):
    return [sample.branches[:64] for sample in truth.samples]


def test_a_slice_of_the_sweep():
    outcomes = sweep.sweep(AUXPROF, range(150 if SANITIZED else 400), jobs=2)
    assert set(outcomes) == {"written", "refused"}


@pytest.mark.parametrize("container", ["file", "pipe", "killed"])
def test_a_recording_cut_short_gives_all_that_came_before(container, data):
    truth = record(data, container=container)
    sound = data.read_bytes()
    samples = [record for record in layout.records(sound) if record.type == Type.SAMPLE]
    for kept in (1, 4, len(samples) - 1):
        for into in (1, 8, WINDOW):
            data.write_bytes(sound[: samples[kept].start + into])
            result = convert(data, "-f", "jsonl", "--symfs", truth.root)
            assert histories(parse_jsonl(result.stdout)) == true_histories(truth)[:kept]
            assert "truncated" in result.codes
    convert(data, "-f", "jsonl", "--symfs", truth.root, "--strict", status=3)


def test_a_directory_that_lacks_a_file_says_so(data):
    truth = record(data, container="directory", cpus=3, scope="cpu", quantum=3001)
    arguments = [data, "-f", "jsonl", "--symfs", truth.root]
    convert(*arguments, "--strict")
    (data / "data.1").unlink()
    result = convert(*arguments, "--strict", status=3)
    assert "data.1 is missing" in result.stderr
    kept = [sample.cpu for sample in truth.samples if sample.cpu != 1]
    assert 2 in kept and result.stats["samples"] == len(kept)


def test_full_trace_cut_short_gives_part_of_the_truth(data):
    truth = record(data, mode="full", aux_size=512)
    true = {(a.address, b.address): n for (a, b), n in truth.traced().branches.items()}
    sound, totals = data.read_bytes(), []
    for buffer in layout.records(sound):
        if buffer.type == Type.AUXTRACE:
            data.write_bytes(sound[: (buffer.payload + buffer.end) // 2])
            _, branches = raw_counts(data, program().file)
            assert all(n <= true[edge] for edge, n in branches.items() if edge[1])
            totals.append(branches.total())
    assert len(totals) > 3 and totals == sorted(set(totals))


@pytest.mark.parametrize("decoder", DECODERS)
def test_damage_inside_a_window_costs_no_other_window(decoder, data):
    truth = record(data)
    sound, chance = data.read_bytes(), random.Random(1)
    ends = [record.end for record in layout.records(sound) if record.type == Type.SAMPLE]
    noticed = 0
    for parity in (0, 1) * 5:
        damaged = bytearray(sound)
        for end in ends[parity::2]:
            at = end - chance.randrange(20, 150)
            damaged[at : at + 12] = chance.randbytes(12)
        data.write_bytes(damaged)
        result = convert(data, "-f", "jsonl", "--symfs", truth.root, "--decoder", decoder)
        samples = parse_jsonl(result.stdout)
        assert [sample["ip"] for sample in samples] == [sample.ip for sample in truth.samples]
        assert histories(samples)[1 - parity :: 2] == true_histories(truth)[1 - parity :: 2]
        noticed += result.stats["windows_damaged"]
    assert noticed > 5 * len(ends) / 2


@functools.cache
def fault_library():
    source = PROJECT / "tests/support/faults.c"
    command = ["cc", "-shared", "-fPIC", "-D_GNU_SOURCE", source, "-o"]
    target = cache_dir() / f"faults-{digest([source, *map(str, command)])}.so"
    return cached(target, lambda path: subprocess.run([*command, path], check=True))


def run_with_fault(kind, at, *arguments, **variables):
    variables |= {"LD_PRELOAD": str(fault_library()), "FAULT": kind, "FAULT_AT": str(at)}
    # A tree that OpenCSD crashed in is abandoned, and other libraries leak when memory runs out.
    leaks = int(kind not in ("allocate", "opencsd"))
    variables["ASAN_OPTIONS"] = f"verify_asan_link_order=0:handle_segv=0:detect_leaks={leaks}"
    return subprocess.run(
        [AUXPROF, "convert", "-j1", *map(str, arguments)],
        env=environment(**variables),
        capture_output=True,
        text=True,
        timeout=60,
    )


def count_calls(done):
    return int(re.search(r"calls: (\d+)", done.stderr)[1])


def each_fault(kind, output, *arguments, most=25):
    """Fails each call of a kind in turn. A run writes the right output, or else none at all."""
    arguments = [*arguments, "-o", output]
    sound = run_with_fault(kind, 0, *arguments)
    expected, calls = output.read_bytes(), count_calls(sound)
    output.unlink()
    before = set(output.parent.iterdir())
    most = calls if os.environ.get("AUXPROF_ALL_FAULTS") else min(calls, most)
    failures = []
    chance = random.Random(calls)
    for at in (chance.randint(n * calls // most + 1, (n + 1) * calls // most) for n in range(most)):
        done = run_with_fault(kind, at, *arguments)
        assert done.returncode in (0, 1, 3), f"call {at}: {done.stderr}"
        if done.returncode == 1:
            failures.append(f"call {at}: {done.stderr}")
        else:
            assert output.read_bytes() == expected, f"call {at}: {done.stderr}"
            output.unlink()
        assert set(output.parent.iterdir()) == before
    assert failures
    return failures


MEMORY_CASES = {
    **{name: ({}, ["-f", name]) for name in FORMATS},
    "opencsd": ({"period": 9001}, ["-f", "bolt", "--decoder=opencsd"]),
    "full": ({"mode": "full", "framed": True, "timestamps": True}, ["-f", "chrome"]),
    "stacks": ({"mode": "full", "compression": 81, "time": True}, ["-f", "pprof"]),
    "pause": ({"mode": "pause", "timestamps": True, "resume_period": 5003}, ["-f", "folded"]),
    "spe": ({"mode": "spe", "container": "pipe"}, ["-f", "jsonl"]),
}


@pytest.mark.parametrize("case", MEMORY_CASES)
def test_a_failed_allocation_is_a_clean_error(case, data, tmp_path):
    options, arguments = MEMORY_CASES[case]
    record(data, **options)
    arguments = [data, "--binary", program().file, *arguments]
    most = 150 if case == "opencsd" else 20
    for message in each_fault("allocate", tmp_path / "output", *arguments, most=most):
        assert "out of memory" in message


@pytest.mark.parametrize("name", FORMATS)
def test_a_failed_write_is_a_clean_error(name, data, tmp_path):
    record(data, mode="full")
    arguments = [data, "--binary", program().file, "-f", name, "--itrace=i20l64"]
    for message in each_fault("write", tmp_path / "output", *arguments, most=4):
        assert "No space left on device" in message
    assert "No space left" in convert(*arguments, "-o", "/dev/full", status=1).stderr


def test_a_file_size_limit_is_an_error_and_keeps_the_old_output(data, tmp_path):
    truth, output = record(data), tmp_path / "old.jsonl"
    output.write_text("old")
    limits = {resource.RLIMIT_FSIZE: 8192}
    result = convert(data, "--symfs", truth.root, "-o", output, limits=limits, status=1)
    assert "File too large" in result.stderr and output.read_text() == "old"


@pytest.mark.parametrize("name", ["pprof", "bolt", "chrome"])
def test_a_failed_read_is_a_clean_error(name, data, tmp_path):
    record(data, mode="full")
    each_fault("read", tmp_path / "output", data, "--binary", program().file, "-f", name)


@pytest.mark.parametrize("victim", ["recording", "binary"])
def test_a_file_that_shrinks_is_an_error(victim, data, tmp_path):
    record(data, period=199, window=4096)
    binary = shutil.copy(program().file, tmp_path)
    path, output = str(data if victim == "recording" else binary), tmp_path / "output"
    arguments = [data, "--binary", binary, "-f", "folded", "-o", output]
    calls = count_calls(run_with_fault("shrink", 0, *arguments, FAULT_FILE=path))
    output.unlink()
    done = run_with_fault("shrink", calls, *arguments, FAULT_FILE=path)
    assert done.returncode == 1 and not output.exists()
    assert re.search(rf"{re.escape(path)}.*(shrank|changed).* while", done.stderr)


def test_a_crash_in_opencsd_costs_one_window(data, tmp_path):
    truth = record(data)
    other = twin(data, tmp_path / "other.data", 1)
    arguments = [data, other, "-f", "jsonl", "--symfs", truth.root, "--decoder=opencsd"]
    done = run_with_fault("opencsd", 1, *arguments)
    assert done.returncode == 0 and "the trace is damaged in 1 of" in done.stderr
    assert histories(parse_jsonl(done.stdout)) == [[], *(2 * true_histories(truth))[1:]]


@pytest.mark.parametrize("kind", ["callback", "signal"])
def test_no_other_crash_is_hidden(kind, data):
    truth = record(data)
    done = run_with_fault(kind, 1, data, "-fjsonl", "--symfs", truth.root, "--decoder=opencsd")
    assert done.returncode == -signal.SIGSEGV


@pytest.mark.parametrize("kind", ["fifo", "device", "directory"])
def test_a_mapped_path_that_is_no_file_is_not_read(kind, data, tmp_path):
    truth = record(data)
    path = tmp_path / "root" / program().path.lstrip("/")
    path.parent.mkdir(parents=True)
    make = {"fifo": os.mkfifo, "directory": os.mkdir}
    make.get(kind, functools.partial(os.symlink, "/dev/zero"))(path)
    result = convert(data, "-f", "jsonl", "--symfs", tmp_path / "root")
    assert len(parse_jsonl(result.stdout)) == len(truth.samples)
    assert "not a regular file" in result.stderr
    assert_samples(data, truth)


@pytest.mark.parametrize(
    "name", ["../../up", "/a/..", "/a/.", "/a/", "/-o", "/a\nb", "/" + "x" * 999]
)
def test_a_recorded_name_places_no_output_outside(name, data, tmp_path):
    who, elf = recorder.Origin(7, 7), program().elf
    event = recorder.Event("../event", sample_type=0x803)
    start = 0x40_0000 + program().file.read_bytes()[24] + (program().file.read_bytes()[25] << 8)
    with recorder.PerfWriter(data, [event]) as out:
        out.write(event.comm(who, "../comm"))
        out.write(event.mmap2(who, 0x40_0000, 0x1000, 0, name, build_id=elf.build_id))
        out.write(event.sample(who, start, branches=[(start + 4, start)] * 3))
    output = tmp_path / "a/b/output"
    output.parent.mkdir(parents=True)
    before = set(tmp_path.rglob("*"))
    convert(data, "-f", "bolt", "--search", program().file.parent, "-o", output)
    (written,) = set(tmp_path.rglob("*")) - before - {output}
    assert written.parent == output and written.name[0] not in ".-"
