"""The whole of compilers/test_oracle.py: tests/run.sh -rP tests/optimisers/oracle.py"""

import re
from pathlib import Path

import pytest
import recorder
from compilers import PROGRAMS
from compilers.profiles import record
from compilers.readings import Reading, read_llvm_dump
from compilers.test_go_and_rust import rustc_command
from compilers.test_oracle import check_readings, check_trial
from compilers.trials import COMPILERS, LINKS, Trial, features

from .tools import llvm_tool, run

NAMELESS = [("gcc-12", "lto"), ("gcc-15", "lto")]


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("compiler", COMPILERS)
def test_the_gallery(
    compiler: str, link: str, tmp_path: Path, request: pytest.FixtureRequest
) -> None:
    if (compiler, link) in NAMELESS:
        reason = "with -flto it looks for inlined closures under names that DWARF does not have"
        request.applymarker(pytest.mark.xfail(strict=True, reason=reason))
    check_trial(Trial(features(), compiler, link), tmp_path)


def test_rust(tmp_path: Path) -> None:
    rustc = rustc_command(PROGRAMS / "features/features.rs") + " -Ccodegen-units=1 -o app"

    def build(flags: str) -> recorder.Program:
        run("sh", "-c", f"{rustc} {flags}", cwd=tmp_path)
        return recorder.install(tmp_path / "app")

    def read(flag: str, after: str) -> Reading:
        build(f"{flag} -Cllvm-args=-print-after={after} -Cllvm-args=-print-module-scope 2>dump")
        return read_llvm_dump(tmp_path / "dump")

    program = build("")
    recording = record(program, tmp_path, mode="full", truth="none")
    done = recording.result("-fclang", "--binary=app", "-o", f"{tmp_path}/ours")
    (advice,) = re.findall(r"build again with: (.*)", done.stderr)
    recorder.count(build(f"-Cprofile-generate={tmp_path}/counts"))
    # Its LLVM is older than ours.
    merge = (llvm_tool("llvm-profdata"), "merge", "--write-prev-version")
    run(*merge, "counts", "-o", "merged", cwd=tmp_path)
    true = read(f"-Cprofile-use={tmp_path}/merged", "pgo-instr-use")
    check_readings(read(advice, "sample-profile"), true, 0.95)
