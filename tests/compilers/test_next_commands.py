"""Every `next:` line is pasted into a shell, and what it makes is checked."""

import re
import shutil
from pathlib import Path

import pytest
import recorder
from optimisers.tools import run
from support import PROJECT, convert

from .profiles import Recording, llvm_heads, llvm_text, read_gcc, record
from .test_linkers import paste


def recorded(folder: Path, *flags: str, stripped: bool = False) -> tuple[Recording, int]:
    """A recording of ./app, and how often it called calls_leaf."""
    program = recorder.build("calls", "pie", flags)
    recording = record(program, folder, mode="full", truth="flat")
    shutil.copy(program.file, folder / "app")
    if stripped:
        run("aarch64-linux-gnu-objcopy", "--only-keep-debug", "app", "app.debug", cwd=folder)
        run("aarch64-linux-gnu-objcopy", "-S", "--add-gnu-debuglink=app.debug", "app", cwd=folder)
    return recording, recording.entries(program, "calls_leaf")


def advice(folder: Path, *options: str) -> str:
    return convert(*options, "--binary=./app", "-o", "out", "perf.data", cwd=folder).stderr


@pytest.mark.parametrize("stripped", [False, True])
@pytest.mark.parametrize("form", ["llvm", "perfscript"])
def test_llvm_profgen(form: str, stripped: bool, tmp_path: Path) -> None:
    _, calls = recorded(tmp_path, "-gdwarf-4", stripped=stripped)
    if form == "llvm":
        paste(advice(tmp_path, "-fllvm"), tmp_path)
        assert llvm_heads(tmp_path / "calls-pie.prof")["calls_leaf"] == calls
    else:
        paste(advice(tmp_path, "-fperfscript"), tmp_path)
        assert "calls_leaf" in llvm_text(tmp_path / "calls-pie.prof")


@pytest.mark.parametrize("stripped", [False, True])
def test_create_gcov_for_gcc_12(
    stripped: bool, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("PATH", str(PROJECT / "examples"), prepend=":")
    _, calls = recorded(tmp_path, "-gdwarf-4", stripped=stripped)
    paste(advice(tmp_path, "-fautofdo"), tmp_path)
    assert read_gcc(tmp_path / "calls-pie.afdo").entries["calls_leaf"] == calls
    compiler = ("aarch64-linux-gnu-gcc-12", "-O2", "-g", "-Werror", "-fauto-profile=calls-pie.afdo")
    source = recorder.programs.PROGRAMS / "calls.c"
    run(*compiler, "-fdump-ipa-whole-program=dump", "-c", source, cwd=tmp_path)
    assert f"count:{calls} (auto FDO)" in (tmp_path / "dump").read_text()


@pytest.mark.parametrize("stripped", [False, True])
def test_bolt(stripped: bool, tmp_path: Path) -> None:
    recording, calls = recorded(tmp_path, "-gdwarf-4", stripped=stripped)
    paste(advice(tmp_path, "-fbolt"), tmp_path)
    entries = re.findall(r" 1 calls_leaf 0 0 (\d+)", (tmp_path / "calls-pie.fdata").read_text())
    assert sum(map(int, entries)) == calls
    rewritten = recorder.count(recorder.install(tmp_path / "calls-pie.bolt"))
    assert rewritten.stdout == recording.truth.stdout


@pytest.mark.parametrize(
    ("form", "strip", "cause"),
    [("bolt", "-S", "stripped"), ("llvm", "-g", "no line tables"), ("autofdo", "-p", "-f gcc")],
)
def test_no_command_is_given_that_could_not_work(
    form: str, strip: str, cause: str, tmp_path: Path
) -> None:
    recorded(tmp_path, "-gdwarf-5")
    run("aarch64-linux-gnu-objcopy", strip, "app", cwd=tmp_path)
    messages = advice(tmp_path, f"-f{form}")
    assert cause in messages and "next:" not in messages


def test_a_binary_that_is_not_in_the_recording_is_an_error(tmp_path: Path) -> None:
    recording = record(recorder.build("calls", "tiny"), tmp_path, truth="none", period=10_007)
    other = recorder.build("calls", "tiny", ["-DROUNDS=20"], name="other")
    rebuilt = recorder.build("calls", "tiny", ["-DROUNDS=20"])
    names = re.findall(r"one of (.*)", convert("-fnone", status=2).stderr)[0].split(", ")
    assert {"pprof", "chrome", "counts", "clang", "go"} < set(names)
    for name in names:
        for binary in ("absent", other.file, rebuilt.file):
            options = (f"-f{name}", f"--binary={binary}", "-o", f"{tmp_path}/out")
            assert "--binary" in recording.result(*options, status=1).stderr
            assert not (tmp_path / "out").exists()
