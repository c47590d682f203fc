"""Whatever bytes a name holds, it stays one piece of valid text, in every format and message."""

import json
import subprocess
import unicodedata
from pathlib import Path

import pytest
import recorder
from recorder import Encoder, Event, Field, Origin
from support import convert, run
from viewers import chrome, folded, perfetto, pprof, probe

AWKWARD = 'a"b\\c\nd;e\x1b[2J\udcffé\x9b'  # \udcff is the byte 0xff
ESCAPED = 'a"b\\c\\x0ad;e\\x1b[2J\\xffé\\xc2\\x9b'
REPLACED = AWKWARD.replace("\udcff", "\ufffd")
COMM, FILE, SYMBOL, EVENT, SOURCE = (f"{kind}{AWKWARD}" for kind in "CFSEL")


def assert_text(data: bytes | str) -> str:
    text = data.decode() if isinstance(data, bytes) else data
    assert not [c for c in text if unicodedata.category(c) == "Cc" and c != "\n"]
    return text


@pytest.fixture(name="recording", scope="module")
def recording_fixture(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """One sample in a function that calls itself, and one in a binary that is missing."""
    folder = tmp_path_factory.mktemp("names")
    source = "".join(f"\\{byte:03o}" for byte in SOURCE.encode(errors="surrogateescape"))
    (folder / "a.s").write_text(
        f'.file 1 "/{source}"\n.type f, %function\nf: .loc 1 7\nnop\nbl f\nnop\n.size f, . - f\n'
    )
    gcc = ["aarch64-linux-gnu-gcc", "-nostdlib", "-static", "-Wl,-e0", "-Wl,--build-id"]
    subprocess.run([*gcc, folder / "a.s", "-o", folder / "a"], check=True)
    rename = ["llvm-objcopy-22", f"--redefine-sym=f={SYMBOL}", f"{folder}/a", f"{folder}/{FILE}"]
    subprocess.run(rename, check=True)
    start = recorder.Elf(folder / "a").functions["f"].address
    m = probe.map_of(folder / "a", str(folder / FILE))

    tracer = Event("cs_etm//u", ids=[1], type=9)
    fields = tracer.sample_type | Field.CPU | Field.PERIOD | Field.AUX
    event, who = Event(EVENT, ids=[2], sample_type=fields, aux_sample_size=64), Origin(7, 7)
    window = Encoder().start(start).atoms("EE").exception(start + 4).take().rjust(64, b"\0")
    with recorder.PerfWriter(folder / "perf.data", [tracer, event]) as out:
        out.write(recorder.auxtrace_info([recorder.TraceUnit()]))
        out.write(tracer.comm(who, COMM))
        out.write(tracer.mmap2(who, m.start, m.size, m.offset, m.path, build_id=m.build_id))
        out.write(tracer.mmap2(who, 0x9000, 0x1000, 0, f"/gone/M{AWKWARD}"))
        out.write(event.sample(who, start + 4, period=5, aux=window))
        out.write(
            event.sample(
                who,
                0x9004,
                period=3,
                aux=Encoder().start(0x9000).atoms("E").take().rjust(64, b"\0"),
            )
        )
    return folder / "perf.data"


def output(recording: Path, output_format: str) -> bytes:
    result = convert("-f", output_format, "-o", "-", recording)
    assert f"M{ESCAPED}" in assert_text(result.stderr)
    return result.data


def test_pprof(recording: Path, tmp_path: Path) -> None:
    profile = tmp_path / "p.pb.gz"
    profile.write_bytes(output(recording, "pprof"))
    text = assert_text(pprof.run("-raw", profile).encode())
    assert all(f"{kind}{ESCAPED}" in text for kind in "CFSELM")
    assert pprof.tags(profile)["comm"] == {f"C{ESCAPED}": 8}


def test_folded(recording: Path) -> None:
    data = output(recording, "folded")
    assert_text(data)
    name = ESCAPED.replace(";", "\\x3b")
    root = f"C{name}", folded.CUT
    assert folded.parse(data) == {(*root, *[f"S{name}"] * 3): 5, (*root, f"[M{name}]"): 3}


def test_chrome(recording: Path) -> None:
    data = output(recording, "chrome")
    assert_text(data)
    timeline = chrome.parse(data)
    assert timeline.thread_names == timeline.process_names == {7: f"C{REPLACED}"}
    assert timeline.calls() == {f"S{REPLACED}": 3}
    marks = [(mark["name"], mark["args"]["function"]) for mark in timeline.marks("sample")]
    assert marks == [(f"E{REPLACED}", f"S{REPLACED}"), (f"E{REPLACED}", f"[M{REPLACED}]")]


def test_perfetto(recording: Path, tmp_path: Path) -> None:
    (tmp_path / "trace").write_bytes(output(recording, "perfetto"))
    with perfetto.Processor(tmp_path / "trace") as processor:
        assert {piece.name for piece in processor.slices("1")} == {f"S{ESCAPED}", f"E{ESCAPED}"}
        assert processor.query("name", "thread where tid = 7") == [(f"C{ESCAPED}",)]
        leaves = [stack[-1] for _, stack in processor.sample_stacks()[7]]
    assert leaves == [f"S{ESCAPED}", f"[M{ESCAPED}]"]


def test_jsonl_with_names(recording: Path) -> None:
    lines = assert_text(convert("-f", "jsonl", "--names", recording).data).splitlines()
    found, missing = (json.loads(line)["names"]["ip"] for line in lines)
    assert [found[key] for key in ("binary", "function", "file")] == [
        f"{kind}{REPLACED}" for kind in ("F", "S", "/L")
    ]
    assert missing == {"binary": f"M{REPLACED}"}


def test_jsonl(recording: Path) -> None:
    samples = [json.loads(line) for line in assert_text(output(recording, "jsonl")).splitlines()]
    assert [(s["comm"], s["event"]) for s in samples] == [(f"C{REPLACED}", f"E{REPLACED}")] * 2


@pytest.mark.parametrize("output_format", ["bolt", "autofdo", "llvm", "perfscript"])
def test_files_named_after_binaries(recording: Path, tmp_path: Path, output_format: str) -> None:
    assert_text(convert("-f", output_format, "-o", tmp_path / "out", recording).stderr)
    [file] = (tmp_path / "out").iterdir()
    assert "\n" not in assert_text(file.name.encode(errors="surrogateescape"))
    assert not any(line.startswith("d;e") for line in assert_text(file.read_bytes()).splitlines())


@pytest.mark.parametrize("output_format", ["counts", "perfdata"])
def test_formats_that_are_read_again(recording: Path, tmp_path: Path, output_format: str) -> None:
    """The binary is found again only if its path has kept every byte."""
    assert_text(convert("-f", output_format, "-o", tmp_path / "again", recording).stderr)
    stacks = folded.parse(convert("-f", "folded", "-o", "-", tmp_path / "again").data)
    assert "S" + ESCAPED.replace(";", "\\x3b") in {stack[-1] for stack in stacks}


@pytest.mark.parametrize("by", ["function", "line", "call", "binary"])
def test_what_is_hot(recording: Path, by: str) -> None:
    commands: list[list[object]] = [["report"], ["diff", recording]]
    for command in commands[: 2 if by in ("function", "line") else 1]:
        text = assert_text(run(*command, "--by", by, recording, env={"COLUMNS": "300"}).data)
        assert f"{'F' if by == 'binary' else 'S'}{ESCAPED}" in text
        assert_text(run(*command, "--by", by, recording, env={"COLUMNS": "40"}).data)
        result = json.loads(assert_text(run(*command, "--by", by, "--json", recording).data))
        assert result["rows"][0]["binary"] == f"F{REPLACED}"


def test_reports(recording: Path, tmp_path: Path) -> None:
    for command in ("info", "dump"):
        result = run(command, recording)
        assert f"F{ESCAPED}" in assert_text(result.stdout + result.stderr)
    convert("-o", tmp_path / "p", "--verbose", "--stats", tmp_path / "stats.json", recording)
    for data in (run("info", "--json", recording).data, (tmp_path / "stats.json").read_bytes()):
        assert json.dumps(f"M{REPLACED}")[1:-1] in json.dumps(json.loads(assert_text(data)))
