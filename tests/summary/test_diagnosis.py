"""Each way to lose data has a message with its share and its cure, and the right exit status."""

import json
import os
import re
import shutil
import struct

import pytest

import recorder
from support.scripted import BASE, loop_window, write_samples
from recorder.records import Type, words
from support import convert, run, scripted
from support.truth_checks import calls, tasks


def assert_warns(arguments, code, *patterns):
    """One line, exit status 0, and 3 with --strict."""
    result = convert(*arguments, "-f", "jsonl")
    (message,) = (note["message"] for note in result.stats["notes"] if note["code"] == code)
    assert all(re.search(pattern, message) for pattern in patterns), message
    assert result.stderr.count(f"auxprof: warning: {message}\n") == 1
    assert convert(*arguments, "-f", "jsonl", "--strict", status=3).data == result.data
    return result


def assert_empty(arguments, pattern, tmp_path):
    output = tmp_path / "profile"
    output.write_text("earlier")
    result = convert(*arguments, "-o", output, status=1)
    assert re.search(pattern, result.stderr), result.stderr
    assert output.read_text() == "earlier"
    assert not list(tmp_path.glob(".auxprof*"))


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (None, "No such file"),
        (b"", "is empty"),
        (b"main;work 12\n", "not a perf.data"),
        (b"PERFILE2" + struct.pack("<Q", 104), "cut short: it ends at byte 16"),
        (b"2ELIFREP" + bytes(200), "big-endian"),
    ],
)
def test_a_file_that_is_no_recording(contents, cause, data, tmp_path):
    if contents is not None:
        data.write_bytes(contents)
    assert_empty([data], f"error: {data}: .*{cause}", tmp_path)


def test_a_directory_that_is_no_recording(tmp_path):
    assert "use -r" in convert(tmp_path, status=1).stderr


def test_a_recording_cut_short(data):
    truth = recorder.record(calls(), data, period=20_011)
    os.truncate(data, data.stat().st_size // 2)
    result = assert_warns([data, "--symfs", truth.root], "truncated", f"{data}: cut short")
    assert 0 < result.stats["samples"] == result.stats["windows_decoded"] < len(truth.samples)


def test_a_sound_recording_passes_strict(data):
    truth = recorder.record(calls(), data, period=20_011, blank_every=4)
    result = convert(data, "--symfs", truth.root, "-f", "jsonl", "--strict")
    count = len(truth.samples)
    assert result.codes == set()
    assert (
        f"{count} samples; {count} windows: {count - count // 4} decoded, {count // 4} blank"
        in result.stderr
    )
    assert result.stats["branches"] == truth.traced().branches.total()


def test_no_trace_in_the_file(data, tmp_path):
    truth = recorder.record(calls(), data, mode="plain")
    arguments = [data, "--symfs", truth.root, "-f", "llvm", "--binary=calls-pie"]
    assert_empty(arguments, "holds no trace .*record with -e cs_etm/autofdo", tmp_path)


def test_no_samples_at_all(data, tmp_path):
    with recorder.PerfWriter(data, [recorder.Event("cycles")]) as out:
        out.end_round()
    assert_empty([data], "no samples and no trace", tmp_path)


def test_only_blank_windows(data, tmp_path):
    arguments = write_samples(data, [bytes(64)] * 3)
    assert_empty([*arguments, "-f", "llvm", "--binary=app"], "every window is blank", tmp_path)


def test_windows_too_small_for_a_sync_point(data, tmp_path):
    truth = recorder.record(calls(), data, period=20_011, window=1024)
    small = sum(not sample.instructions for sample in truth.samples)
    share = rf"{small} of {len(truth.samples)} windows \(\d+\.\d%\)"
    assert_warns([data, "--symfs", truth.root], "no-sync-point", share, "needs 8192 or more")
    arguments = write_samples(data, [loop_window()[-16:]])
    assert_empty(
        [*arguments, "-f", "llvm", "--binary=app"], "no window holds a sync point", tmp_path
    )


def copy_root(truth, tmp_path):
    for mapping in truth.mappings:
        (tmp_path / f"root{mapping.path}").parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(f"{truth.root}{mapping.path}", tmp_path / f"root{mapping.path}")
    return tmp_path / "root"


def test_a_missing_binary(data, tmp_path):
    program = calls().program
    root = copy_root(recorder.record(calls(), data, period=20_011), tmp_path)
    (root / program.path[1:]).unlink()
    build_id = program.elf.build_id.hex()
    result = assert_warns(
        [data, "--symfs", root], "missing-binary", program.path, build_id, "%", "--symfs"
    )
    (missing,) = (binary for binary in result.stats["binaries"] if binary["state"] == "missing")
    assert (missing["name"], missing["build_id"]) == (program.path, build_id)
    assert_empty(
        [data, "-f", "bolt", "--binary=calls-pie"], f"missing binary {program.path}", tmp_path
    )


def test_a_wrong_build_id(data, tmp_path):
    root = copy_root(recorder.record(calls(), data, period=20_011), tmp_path)
    shutil.copyfile(tasks().program.file, root / calls().program.path[1:])
    result = assert_warns(
        [data, "--symfs", root], "wrong-build-id", calls().program.elf.build_id.hex(), "%"
    )
    assert result.stats["windows_damaged"] == 0


@pytest.mark.parametrize("decoder", ["auto", "opencsd"])
def test_a_rebuilt_binary_with_no_build_id(decoder, data, tmp_path):
    recorded, rebuilt = (recorder.build("calls", "static", [level]) for level in ("-O2", "-O1"))
    truth = recorder.record(
        recorder.Command(recorded, ["300"]), data, period=40_009, container="pipe"
    )
    root = copy_root(truth, tmp_path)
    shutil.copyfile(rebuilt.file, root / recorded.path[1:])
    arguments = [data, "--symfs", root, "--decoder", decoder]
    result = assert_warns(arguments, "code-disagrees", "most likely another build", "--binary")
    assert result.stats["instructions"] == 0
    assert_empty([*arguments, "-f", "llvm", "--binary", rebuilt.file.name], "disagrees", tmp_path)


def test_a_patched_kernel(data, tmp_path):
    truth = recorder.record(calls(), data, period=20_011, kernel=True, thread_id="contextid")
    vmlinux = bytearray(truth.vmlinux.read_bytes())
    (segment,) = recorder.Elf(truth.vmlinux).code_segments
    hot = max(
        (n, source) for (source, _), n in truth.traced().branches.items() if source.address >> 63
    )
    offset = hot[1].address - segment.address + segment.offset
    vmlinux[offset : offset + 4] = struct.pack("<I", 0xD503201F)
    (tmp_path / "vmlinux").write_bytes(vmlinux)
    arguments = [data, "--symfs", truth.root, "--vmlinux", tmp_path / "vmlinux"]
    assert_warns(arguments, "patched-kernel", "%", "--kcore")


def test_lost_records(data):
    arguments = write_samples(data, [loop_window()], records=[(Type.LOST, words(1, 15))])
    assert_warns(arguments, "lost-records", r"15 of 20 records \(75.0%\)", "-m")


def test_damaged_trace(data):
    arguments = write_samples(data, [loop_window(), loop_window()[:-3] + b"\x08\x08\x08"] * 50)
    assert_warns(
        arguments, "damaged-trace", r"50 of 100 windows \(50.0%\)", f"{data}, in the record at byte"
    )


def test_code_outside_every_mapping(data):
    window = recorder.Encoder().start(BASE + 0x8000).atoms("EE").take()
    assert_warns(write_samples(data, [window]), "unmapped-code", "0x408000")


@pytest.mark.parametrize(
    ("options", "code"),
    [({"overflow_period": 50_021}, "overflow"), ({"truncate_period": 50_021}, "truncated-buffer")],
)
def test_trace_that_the_hardware_lost(options, code, data):
    truth = recorder.record(calls(), data, mode="full", **options)
    assert_warns(
        [data, "--symfs", truth.root], code, f" {truth.total.instructions // 50_021} times"
    )


def test_bursts_with_no_time(data):
    truth = recorder.record(
        calls(), data, mode="pause", period=10_007, resume_period=35_003, timestamps=True
    )
    assert_warns([data, "--symfs", truth.root, "--itrace=Z"], "untimed-bursts", "timestamp")


@pytest.mark.parametrize("mode", ["samples", "full"])
@pytest.mark.parametrize(
    "choice", ["--pid=1", "--comm=x", "--cpu=9", "--event=faults", "--time=1,1.1"]
)
def test_a_filter_that_matches_nothing(mode, choice, data, tmp_path):
    truth = recorder.record(calls(20), data, mode=mode)
    assert_empty([data, "--symfs", truth.root, choice], "filters matched nothing", tmp_path)


def test_info(data):
    truth = recorder.record(
        tasks("threads", 1), data, period=20_011, cpus=2, blank_every=3, thread_id="vmid"
    )
    report = json.loads(run("info", "--json", data, "--symfs", truth.root).stdout)
    (recording,) = report["recordings"]
    count = len(truth.samples)
    assert (recording["mode"], recording["samples"]) == ("AUX samples", count)
    assert (recording["windows_blank"], recording["trace_bytes"]) == (count // 3, count * 8192)
    assert {e["name"]: e["samples"] for e in recording["events"]}[truth.samples[0].event] == count
    assert [(u["cpu"], u["protocol"], u["thread_id"]) for u in recording["trace_units"]] == [
        (0, "ETE", "VMID"),
        (1, "ETE", "VMID"),
    ]
    assert {t["tid"] for t in recording["threads"]} == {sample.tid for sample in truth.samples}
    program = tasks().program
    assert [
        (b["build_id"], b["path"]) for b in report["binaries"] if b["name"] == program.path
    ] == [(program.elf.build_id.hex(), str(program.file))]
    text = run("info", data, "--symfs", truth.root).stdout
    assert all(
        part in text for part in ("AUX samples", "CPU 1: ETE", program.elf.build_id.hex(), "bolt")
    )


@pytest.mark.parametrize(
    ("mode", "name", "has_flow"),
    [
        ("full", "full trace", True),
        ("snapshot", "snapshot", True),
        ("branch-stack", "branch stacks", True),
        ("spe", "Arm SPE", True),
        ("plain", "samples", False),
    ],
)
def test_info_names_the_mode_and_formats_that_work(mode, name, has_flow, data):
    truth = recorder.record(calls(20), data, mode=mode, period=1009)
    (recording,) = json.loads(run("info", "--json", data, "--symfs", truth.root).stdout)[
        "recordings"
    ]
    assert (recording["mode"], "llvm" in recording["formats"]) == (name, has_flow)
    for suited in recording["formats"]:
        binary = ["--binary=calls-pie"] * (has_flow or suited in ("bolt", "clang", "gcc"))
        assert convert(data, "--symfs", truth.root, "-f", suited, *binary).data
    assert run("dump", data, "--symfs", truth.root).stdout.count("MMAP2") == len(truth.mappings)


def test_dump(data):
    arguments = write_samples(data, [loop_window(1)])
    lines = [
        re.sub(r"^\d+ |packet \d+: ", "", line.strip())
        for line in run("dump", *arguments).stdout.splitlines()
    ]
    start = lines.index("sync")
    assert lines[start:] == [
        "sync",
        "trace info",
        "trace on",
        "address 0x400000 EL0 AArch64 context ID 0 VMID 0",
        "atoms EE",
        "address 0x400008",
        "atoms E",
        "exception 14",
        "address 0x400000",
        "flow of 7/7 from 0x400000 until an exception",
        "range 0x400000-0x400004 (2) call 0x400014",
        "range 0x400014-0x400018 (2) return 0x400008",
        "range 0x400008-0x400008 (1) conditional 0x400000",
    ]
    assert "SAMPLE [7/7] [cpu 0] ip 0x400000 period 1000 cycles" in lines
    assert "[7/7]" not in run("dump", *arguments, "--tid=8").stdout


@pytest.mark.parametrize(
    "finish, reason",
    [
        (lambda encoder: encoder, "the end of tracing"),
        (lambda encoder: encoder.overflow(), "lost trace"),
        (lambda encoder: encoder.atoms("EE").address(0x900000).atoms("E"), "missing code"),
    ],
)
def test_dump_says_why_flow_ends(data, finish, reason):
    trace = finish(scripted.rounds(recorder.Encoder().start(scripted.BASE), 1)).take()
    text = run("dump", *scripted.write_full(data, trace)).stdout
    assert re.findall(r"flow of .* until (.*)", text) == [reason]
