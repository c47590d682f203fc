"""The command line: usage, outputs, messages, and that its four descriptions agree."""

import gzip
import json
import os
import pty
import re
import subprocess
import time

import pytest

from support.scripted import loop_window, write_samples
from support import AUXPROF, PROJECT, convert, environment, run


@pytest.fixture
def small(data):
    return write_samples(data, [loop_window()])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Usage:"),
        (["perf.data"], "not a command"),
        (["convert"], "no input"),
        (["convert", "x", "--nonsense"], "unrecognized option"),
        (["convert", "x", "-f", "svg"], "one of pprof, chrome"),
        (["convert", "x", "-j", "0"], "from 1 to"),
        (["convert", "x", "-j", "2x"], "from 1 to"),
        (["convert", "x", "--decoder=fast"], "auto, opencsd, verify"),
        (["convert", "x", "--itrace=b"], "'b' is not supported"),
        (["convert", "x", "--itrace=L0"], "from 1 to 65536"),
        (["convert", "x", "--itrace=G99999999999999999999"], "from 1 to 65536"),
        (["convert", "x", "--cpu=3-1"], "numbers or ranges"),
        (["convert", "x", "--comm=a,,b"], "empty"),
        (["convert", "x", "--time=10%"], "START,STOP"),
        (["convert", "x", "--symfs="], "needs a value"),
        (["convert", "x", "--each"], "needs a directory"),
        (["convert", "x", "--resume"], "goes with --each"),
        (["convert", "x", "--json"], "goes with info"),
        (["report", "x", "--contexts"], "--contexts goes with -f clang, not with report"),
        (["convert", "x", "-fbolt", "--names"], "goes with -f jsonl, not with convert -f bolt"),
        (["convert", "x", "--max-slices=0"], "goes with -f chrome, -f perfetto and"),
        (["convert", "x", "-fbolt", "--basis=samples"], "goes with -f pprof and -f folded"),
        (["convert", "x", "--autofdo-base=file-offset"], "goes with -f autofdo"),
        (["convert", "x", "--by=function"], "goes with report and diff"),
        (["convert", "x", "-fjsonl", "--counts=raw"], "does not apply to -f jsonl"),
        (["diff", "x", "y", "--min-duration=1us"], "not with diff"),
        (["info", "x", "-fbolt"], "--format goes with convert, not with info"),
        (["info", "x", "--stitch"], "does not apply to info"),
        (["dump", "x", "--json"], "goes with info, report and diff, not with dump"),
        (["convert", "x", "y", "-f", "perfdata"], "cannot merge"),
    ],
)
def test_wrong_usage(arguments, message):
    result = run(*arguments, status=2)
    assert message in result.stderr
    assert not result.data


def test_an_input_is_never_overwritten(small, data):
    before = data.read_bytes()
    for arguments in (
        ["-o", data],
        ["--stats", data],
        ["-f", "perfdata", "--each", "-o", data.parent],
    ):
        assert "would be overwritten" in convert(*small, *arguments, status=2).stderr
    assert data.read_bytes() == before


def test_the_format_follows_the_extension(small, tmp_path):
    for name in ("a.JSON", "a.json.gz", "a.jsonl", "a.pa", "a.unknown"):
        convert(*small, "--binary=app", "-o", tmp_path / name)
    assert json.loads((tmp_path / "a.JSON").read_text())["traceEvents"]
    assert json.loads(gzip.decompress((tmp_path / "a.json.gz").read_bytes()))["traceEvents"]
    assert json.loads((tmp_path / "a.jsonl").read_text())["comm"] == "app"
    assert re.match(r"[BF] ", (tmp_path / "a.pa").read_text())
    assert (tmp_path / "a.unknown").read_bytes() == convert(
        *small, "--binary=app", "-f", "PPROF"
    ).data


def test_an_output_behind_a_link_keeps_its_link_and_mode(small, tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    convert(*small, "-f", "jsonl", "-o", tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600
    assert json.loads((tmp_path / "real").read_text())["pid"] == 7


def test_outputs_that_cannot_be_written(small, tmp_path):
    assert "No space left" in convert(*small, "-o", "/dev/full", status=1).stderr
    assert "cannot write" in convert(*small, "-o", tmp_path / "none" / "p", status=1).stderr
    assert "cannot write" in convert(*small, "--stats", tmp_path / "none" / "s", status=3).stderr


def test_quiet_and_verbose(small):
    quiet, normal, verbose = (convert(*small, *flag).stderr for flag in (["-q"], [], ["--verbose"]))
    assert all(line.startswith("auxprof: warning:") for line in quiet.splitlines())
    assert "1 samples; 1 windows" in normal and "/app (no build ID): found" not in normal
    assert "/app (no build ID): found" in verbose


@pytest.mark.parametrize("quiet", [False, True])
def test_progress_is_drawn_on_a_terminal(quiet, small, data, tmp_path):
    controller, terminal = pty.openpty()
    command = [AUXPROF, "convert", "-", *small[1:], "-o", tmp_path / "out", *["-q"] * quiet]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stderr=terminal, env=environment()
    ) as process:
        # More than a pipe holds, so this returns once the program runs; a bar needs 0.1 s more.
        process.stdin.write(data.read_bytes() + bytes(1 << 20))
        time.sleep(0.15)
    shown = os.read(controller, 1 << 16).decode()
    assert bool(re.search(r"\[#* *\] +\d+% +\d+ MB/s +\d+:\d\d left", shown)) != quiet
    assert "\r" not in convert(*small).stderr


def complete(*words):
    script = 'source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _auxprof; echo "${COMPREPLY[@]}"'
    command = ["bash", "-c", script, "bash", PROJECT / "src/cli/auxprof.bash", "auxprof", *words]
    return subprocess.check_output(command, text=True).split()


def test_help_manual_and_completion_name_every_option():
    source = (PROJECT / "src/options/option_table.c").read_text()
    options = {f"--{name}" for name in re.findall(r'^\t\{ "([a-z-]+)"', source, re.M)[:-4]}
    manual = (PROJECT / "docs/auxprof.1").read_text().replace("\\-", "-")
    assert len(options) > 25
    assert options <= set(re.findall(r"--[a-z-]+", run("--help").stdout))
    assert options <= set(re.findall(r"--[a-z-]+", manual))
    assert options == set(complete("convert", "--"))
    formats = run("convert", "-f", "?", status=2).stderr.split("one of ")[1].splitlines()[0]
    assert complete("convert", "-f", "") == formats.split(", ")
    assert complete("convert", "--decoder", "=", "v") == ["verify"]
    assert complete("c") == ["convert"]


def test_version():
    version = re.search(r"AC_INIT\(\[auxprof\], \[(.*?)\]", (PROJECT / "configure.ac").read_text())[
        1
    ]
    assert run("--version").stdout == f"auxprof {version}\n"
