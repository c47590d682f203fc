"""-f go through `go build`, and -f clang through rustc."""

import os
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
import recorder
from optimisers.tools import run
from recorder.cache import cache_dir
from support import SANITIZED, conda, convert
from viewers import pprof

from . import PROGRAMS
from .profiles import Recording, record

HOT_CALL = ("main.churn", "main.scramble.apply")


def in_go_module(folder: Path, command: str, source: str = "steps.go") -> str:
    """Runs a shell command among the program's sources, with Go building for AArch64."""
    (folder / "go.mod").write_text("module steps\n\ngo 1.26\n")
    shutil.copy(PROGRAMS / source, folder)
    settings = {
        "PATH": f"{conda.environment('go-nocgo=1.26')}/bin:{os.environ['PATH']}",
        "GOARCH": "arm64",
        "GOCACHE": str(cache_dir() / "go-build"),
        "GOPATH": str(cache_dir() / "go-path"),
        # Signals that preempt a goroutine would make one run differ from the next.
        "GOFLAGS": "-buildvcs=false -ldflags=-X=runtime.godebugDefault=asyncpreemptoff=1",
        "GOPROXY": "off",
        "GOTOOLCHAIN": "local",
        "CGO_ENABLED": "0",
    }
    return run("sh", "-c", command, cwd=folder, env=settings | {"HOME": str(folder)})


@pytest.fixture(scope="module")
def steps(tmp_path_factory: pytest.TempPathFactory) -> recorder.Program:
    folder = tmp_path_factory.mktemp("steps")
    in_go_module(folder, "go build")
    return recorder.install(folder / "steps")


@pytest.fixture(scope="module")
def traced(steps: recorder.Program, tmp_path_factory: pytest.TempPathFactory) -> Recording:
    return record(steps, tmp_path_factory.mktemp("traced"), mode="full", truth="flat")


def calls_in(profile: Path) -> Counter[tuple[str, ...]]:
    """The values by the two innermost functions, which is all that Go looks at."""
    result = Counter[tuple[str, ...]]()
    for values, stack in pprof.raw(profile).samples:
        names = [frame.function for location in stack for frame in location.frames]
        result[tuple(names[:2])] += values[0]
    return result


def test_a_call_weighs_its_callees_instructions(steps: recorder.Program, traced: Recording) -> None:
    calls = calls_in(traced.convert(steps, "default.pgo"))
    start, size = steps.elf.functions["main.churn"]
    ran = traced.truth.total.addresses()
    true = sum(ran[steps.path, address] for address in range(start, start + size, 4))
    assert sum(count for names, count in calls.items() if names[0] == "main.churn") == true > 0
    assert calls.most_common(1)[0][0] == HOT_CALL


@pytest.mark.skipif(SANITIZED, reason="the compiler is what takes the time")
def test_go_builds_with_it(traced: Recording, tmp_path: Path) -> None:
    done = traced.result("-o", f"{tmp_path}/my app.pgo")
    (command,) = re.findall(r"next: (.*)", done.stderr)
    log = in_go_module(tmp_path, f"{command} -gcflags=-m")
    assert "PGO devirtualizing interface call" in log and "inlining call to churn" in log
    # It panics on a wrong result, which fails the run.
    rebuilt = recorder.count(recorder.install(tmp_path / "steps")).total.branches.total()
    # The 20,000 steps called churn 45,000 times, and a call and its return are two branches.
    assert rebuilt < traced.truth.total.branches.total() - 45_000


@pytest.mark.skipif(SANITIZED, reason="the compiler is what takes the time")
def test_go_weighs_a_call_with_what_is_inlined_into_it(tmp_path: Path) -> None:
    in_go_module(tmp_path, "go build", "helpers.go")
    program = recorder.install(tmp_path / "steps")
    assert "main.helper" not in program.elf.functions
    recording = record(program, tmp_path, mode="full", truth="flat")
    recording.convert(program, "app.pgo")
    edges = in_go_module(tmp_path, "go tool preprofile -i app.pgo", "helpers.go").splitlines()
    weights = dict(zip(zip(edges[1::3], edges[2::3]), edges[3::3]))
    ran = recording.truth.total.addresses()
    for name in ("main.(*wrapper).run", "main.(*direct).run"):
        start, size = program.elf.functions[name]
        true = sum(ran[program.path, address] for address in range(start, start + size, 4))
        assert int(weights["main.work", name].split()[1]) == pytest.approx(true, rel=0.01)
    # With -pgo, the standard library would be built again too.
    log = in_go_module(tmp_path, 'go build -gcflags="-m -pgoprofile=$PWD/app.pgo"', "helpers.go")
    assert re.findall(r"PGO devirtualizing interface call .* to (.*)", log) == ["(*wrapper).run"]


@pytest.mark.parametrize("mode", ["samples", "snapshot", "plain", "branch-stack", "spe", "counts"])
def test_every_kind_of_recording(steps: recorder.Program, mode: str, tmp_path: Path) -> None:
    stored = mode == "counts"
    # With a few hundred SPE samples, the second call is close enough to come out first at times.
    period = 101 if mode == "spe" else 10_007
    options = {"mode": "plain" if stored else mode, "period": period, "truth": "all"}
    recording = record(steps, tmp_path, callchain=options["mode"] == "plain", **options)
    if stored:
        recording.result("-o", f"{tmp_path}/all.counts")
        recording.path = tmp_path / "all.counts"
    profile = recording.convert(steps, "default.pgo")
    assert calls_in(profile).most_common(1)[0][0] == HOT_CALL
    # This is the step of `go build` that accepts or rejects a profile.
    edges = in_go_module(tmp_path, "go tool preprofile -i default.pgo").splitlines()
    assert HOT_CALL[::-1] in zip(edges[1::3], edges[2::3])


def test_go_without_dwarf_is_warned_of(tmp_path: Path) -> None:
    in_go_module(tmp_path, "go build -ldflags='-w -X=runtime.godebugDefault=asyncpreemptoff=1'")
    recording = record(recorder.install(tmp_path / "steps"), tmp_path, truth="none")
    done = recording.result("-o", f"{tmp_path}/default.pgo")
    assert "-ldflags=-w" in done.stderr and "next:" not in done.stderr


def test_two_go_programs_are_not_mixed(traced: Recording, tmp_path: Path) -> None:
    in_go_module(tmp_path, "go build -ldflags='-B 0x01020304' -o other")
    other = record(recorder.install(tmp_path / "other"), tmp_path, mode="full", truth="none")
    arguments = "-fgo", "--symfs", other.truth.root, traced.path, other.path
    assert "choose one with --binary" in convert(*arguments, status=1).stderr
    assert convert(*arguments, "--binary=other").data


def test_only_go_binaries_have_a_go_profile(tmp_path: Path) -> None:
    truth = recorder.record(recorder.build("calls"), tmp_path / "perf.data", truth="none")
    arguments = (f"--symfs={truth.root}", "-o", "default.pgo", "perf.data")
    assert "no Go binary" in convert(*arguments, cwd=tmp_path, status=1).stderr
    assert not (tmp_path / "default.pgo").exists()


def rustc_command(source: Path) -> str:
    packages = ("rust=1.94", "rust-std-aarch64-unknown-linux-gnu=1.94")
    return (
        f"RUSTC_BOOTSTRAP=1 {conda.environment(*packages, dependencies=False)}/bin/rustc -O -g "
        "--edition=2021 --target=aarch64-unknown-linux-gnu -Clinker=aarch64-linux-gnu-gcc "
        f"-Zdebug-info-for-profiling {source}"
    )


@pytest.mark.skipif(SANITIZED, reason="the compiler is what takes the time")
def test_rustc_builds_with_it(tmp_path: Path) -> None:
    rustc = rustc_command(PROGRAMS / "words.rs")
    run("sh", "-c", rustc, cwd=tmp_path)
    program = recorder.install(tmp_path / "words")
    recording = record(program, tmp_path, mode="full", truth="flat")
    done = recording.result("-fclang", "--binary=words", "-o", f"{tmp_path}/words.prof")
    (option,) = re.findall(r"build again with: (.*)", done.stderr)
    run("sh", "-c", f"{rustc} {option} --emit=link,llvm-ir", cwd=tmp_path)
    assert recorder.count(recorder.install(tmp_path / "words")).stdout == recording.truth.stdout
    code = (tmp_path / "words.ll").read_text()
    (node,) = re.findall(r"define .*@words_next\(.* !prof (!\d+)", code)
    (entries,) = re.findall(rf'{node} = !{{!"function_entry_count", i64 (\d+)', code)
    assert int(entries) == pytest.approx(recording.entries(program, "words_next"), abs=1)
