"""-f clang and -f gcc from plain samples, and what they tell the user to build again."""

import re
from pathlib import Path

import pytest
import recorder

from . import builds
from .profiles import llvm_lines, read_gcc, record


@pytest.mark.parametrize("event", ["instructions", "cycles"])
@pytest.mark.parametrize("form", ["clang", "gcc"])
def test_plain_samples_give_the_blocks_their_shares(form: str, event: str, tmp_path: Path) -> None:
    program = recorder.build("calls", "lld" if form == "clang" else "pie")
    command = recorder.Command(program, ["1000"])
    recording = record(command, tmp_path, mode="plain", event=event, period=211, truth="none")
    done = recording.result(f"-f{form}", f"--binary={program.file}", "-o", f"{tmp_path}/out")
    assert "plain-samples" in done.codes and "build again with" in done.stderr
    if form == "clang":
        lines = llvm_lines(tmp_path / "out", "calls_hot")
        heavy, light = lines["4"], lines["6"]
    else:
        lines = read_gcc(tmp_path / "out").lines
        heavy, light = (lines[(("calls_hot", offset, 0),)] for offset in (4, 6))
    # The loop takes its first arm 90 times a round, and the other 10 times.
    assert heavy / (heavy + light) == pytest.approx(0.9, abs=0.05)
    if event == "instructions":
        assert heavy == pytest.approx(90_000, rel=0.1)


@pytest.mark.parametrize(("compiler", "form"), [(builds.CLANG, "clang"), (builds.GCC, "gcc")])
def test_each_profile_has_its_option(compiler: tuple[str, ...], form: str, tmp_path: Path) -> None:
    recording = record(builds.gallery(compiler).program, tmp_path, truth="none", period=30_011)
    done = recording.result(f"-f{form}", "-o", f"{tmp_path}/out")
    named = re.findall(r"build again with: .*=(.*)", done.stderr)
    assert sorted(map(Path, named)) == sorted((tmp_path / "out").iterdir()) and len(named) == 2
    cures = [line for line in done.stderr.splitlines() if re.search(r"compile|rebuild", line)]
    assert not [line for line in cures if re.search(r"libc\.|libstdc|ld-linux|vdso", line)]
