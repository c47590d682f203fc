"""-f gcc, against the emulator's truth and through GCC itself."""

import json
import re
from collections import defaultdict
from pathlib import Path

import pytest
import recorder
from optimisers.tools import output_of, run
from support import SANITIZED, conda

from . import PROGRAMS, builds
from .profiles import GccProfile, llvm_lines, read_gcc, record

CALLS = recorder.programs.PROGRAMS / "calls.c"
DUMP_GCOV = ("dump_gcov", "--gcov_version=1")
CALLED = ("calls_leaf", "calls_hot", "calls_round", "calls_recurse", "calls_via_light")


def compiler_of(version: int) -> str:
    if version == 12:
        return "aarch64-linux-gnu-gcc-12"
    if SANITIZED:
        pytest.skip("the compiler is what takes the time")
    return f"{conda.environment('gcc_impl_linux-aarch64=15.2')}/bin/aarch64-conda-linux-gnu-gcc"


def counted_lines(folder: Path) -> dict[tuple[str, int], int]:
    """How often lines of calls.c run, by gcov, by their function and their offset there.

    Left out are a `for`, whose blocks gcov adds up, and a `return x`, which has no code.
    """
    run(compiler_of(12), "--coverage", CALLS, "-o", "counted", cwd=folder)
    recorder.count(recorder.install(folder / "counted"))
    listing = output_of("aarch64-linux-gnu-gcov-12", "-jt", folder / "counted-calls.gcda")
    (file,) = (own for own in json.loads(listing)["files"] if own["file"].endswith("calls.c"))
    text = ["", *CALLS.read_text().splitlines()]
    starts = {function["name"]: function["start_line"] for function in file["functions"]}
    return {
        (own["function_name"], own["line_number"] - starts[own["function_name"]]): own["count"]
        for own in file["lines"]
        if not re.match(r"\s*(for |return x;)", text[own["line_number"]])
    }


def wrong_lines(profile: GccProfile, true: dict[tuple[str, int], int]) -> set[tuple[str, int]]:
    """Those of which no block has the line's count."""
    blocks = defaultdict(set)
    for place, count in profile.lines.items():
        if len(place) == 1 and place[0][:2] in true:
            blocks[place[0][:2]].add(count)
    # The others are declarations, labels and what GCC 12 has to infer.
    assert len(blocks) > 0.6 * len(true)
    return {line for line, counts in blocks.items() if max(true[line], 1) not in counts}


@pytest.mark.parametrize("version", [12, 15])
def test_gcc_reports_the_true_entry_counts(version: int, tmp_path: Path) -> None:
    compiler = f"{compiler_of(version)} -O2 -g -Werror -Wl,--build-id {CALLS}"
    run("sh", "-c", f"{compiler} -o app", cwd=tmp_path)
    program = recorder.install(tmp_path / "app")
    recording = record(program, tmp_path, mode="full", truth="flat")
    done = recording.result("-fgcc", "--binary=app", "-o", f"{tmp_path}/my app")
    profile = read_gcc(tmp_path / "my app")
    assert profile.version == 2
    # GCC 15 tests `heavy` once for the whole loop, and leaves no trace of the line inside it.
    moved = {("calls_hot", 3)} if version == 15 else set()
    assert wrong_lines(profile, counted_lines(tmp_path)) == moved

    (option,) = re.findall(r"build again with: (.*)", done.stderr)
    run("sh", "-c", f"{compiler} {option} -fdump-ipa-whole-program=dump -o rebuilt", cwd=tmp_path)
    assert recorder.count(recorder.install(tmp_path / "rebuilt")).stdout == recording.truth.stdout
    pattern = r"(?ms)^(\w+)/\d+ .*?^  Function flags: count:(\d+) \(auto FDO\)|^\S"
    nodes = re.split(r"(?m)^(?=\w+/\d+ )", (tmp_path / "dump").read_text())
    reported = {m[1]: int(m[2]) for node in nodes if (m := re.match(pattern, node)) and m[1]}
    assert {n: reported[n] for n in CALLED} == {n: recording.entries(program, n) for n in CALLED}


@pytest.mark.parametrize("flags", [(), ("-flto",)])
def test_clones_and_parts_count_for_their_function(flags: tuple[str, ...], tmp_path: Path) -> None:
    program = recorder.build([PROGRAMS / "clones.c"], "pie", ["-fipa-cp-clone", *flags])
    names = program.elf.functions
    clones = [name for name in names if re.match(r"clones_scale\.constprop", name)]
    assert len(clones) >= 2 and any(name.startswith("clones_guarded.part") for name in names)
    recording = record(program, tmp_path, mode="full", truth="flat")
    profile = read_gcc(recording.convert(program, "app.afdo", "-fgcc"))
    assert not any("." in name for name in profile.entries)
    calls = sum(recording.entries(program, name) for name in clones)
    assert profile.entries["clones_scale"] == calls == 2000
    own = [n for place, n in profile.lines.items() if [p[0] for p in place] == ["clones_scale"]]
    assert calls in own
    # Its first test is inlined into its caller, and one call in eight goes on to the part.
    assert recording.entries(program, "clones_guarded.part.0") == 250
    assert profile.entries["clones_guarded"] == 2000
    # Its loop begins at its first instruction.
    assert profile.entries["clones_spin"] == 1000
    assert {name: n for (_, name), n in profile.targets.items()} == {
        "clones_even": 500,
        "clones_odd": 500,
    }


@pytest.mark.parametrize("form", ["clang", "gcc"])
def test_bursts_give_the_shares_of_full_trace(form: str, tmp_path: Path) -> None:
    """They begin and end inside blocks, and miss the entry of a function that runs for long."""
    program = recorder.build([PROGRAMS / "macros.c"], "lld" if form == "clang" else "pie")
    recording = record(program, tmp_path, truth="none", **recorder.FIRST_COMMAND)
    profile = recording.convert(program, "out", f"-f{form}")
    if form == "clang":
        lines = llvm_lines(profile, "macros_run")
        before, macro = lines["3"], lines["4"]
    else:
        found = read_gcc(profile)
        before, macro = (found.lines[(("macros_run", offset, 0),)] for offset in (3, 4))
        assert found.entries["macros_run"] == 1
    assert macro == pytest.approx(before, rel=0.02) and before > 5000


def test_cxx_is_rebuilt(tmp_path: Path) -> None:
    gallery = builds.gallery(builds.GCC)
    recording = record(gallery.program, tmp_path, mode="full", truth="flat")
    recording.result("-fgcc", "-o", f"{tmp_path}/out")
    entries = read_gcc(tmp_path / "out/libshapes.so.afdo").entries
    # It is local to its file, so only its symbol has the name that GCC looks for.
    local = "_ZNK12_GLOBAL__N_16Square4areaEv"
    assert entries[local] == recording.entries(gallery.library, local) > 0
    flags = [(f"-fauto-profile={tmp_path}/out/{n}.afdo",) for n in ("gallery", "libshapes.so")]
    rebuilt = recorder.count(builds.gallery(builds.GCC, *flags).program)
    assert rebuilt.stdout == recording.truth.stdout


@pytest.mark.parametrize(("producer", "version"), [(11, 1), (12, 2), (16, 3)])
def test_the_version_follows_the_producer(producer: int, version: int, tmp_path: Path) -> None:
    """Only the name in the debug information is that version's. tests/optimisers has GCC 16."""
    run(compiler_of(12), "-O2", "-g", "-S", CALLS, "-o", "a.s", cwd=tmp_path)
    code = (tmp_path / "a.s").read_text()
    (tmp_path / "a.s").write_text(code.replace("GNU C17 12.", f"GNU C17 {producer}."))
    run(compiler_of(12), "-Wl,--build-id", "a.s", "-o", "app", cwd=tmp_path)
    program = recorder.install(tmp_path / "app")
    recording = record(program, tmp_path, mode="full", truth="flat")
    profile = recording.convert(program, "app.afdo", "-fgcc")
    calls = recording.entries(program, "calls_leaf")
    if version == 1:
        assert re.search(rf"calls_leaf total:\d+ head:{calls}\n", run(*DUMP_GCOV, profile))
    else:
        found = read_gcc(profile)
        assert (found.version, found.entries["calls_leaf"]) == (version, calls)
    assert read_gcc(recording.convert(program, "2.afdo", "-fgcc", "--gcov-version=2")).version == 2


def test_version_3_adds_a_summary_and_files(tmp_path: Path) -> None:
    program = recorder.build("calls")
    recording = record(program, tmp_path, mode="full", truth="flat")
    new = read_gcc(recording.convert(program, "new", "-fgcc", "--gcov-version=3"))
    old = read_gcc(recording.convert(program, "old", "-fgcc"))
    assert (old.version, new.version) == (2, 3)
    assert new.lines == old.lines and new.entries == old.entries
    counts = sorted(new.lines.values(), reverse=True)
    most = max(new.entries.values())
    assert new.summary == (sum(counts), counts[0], most, len(counts), len(new.entries))
    assert len(new.cutoffs) == 16
    for share, least, lines in new.cutoffs:
        wanted = sum(counts) * share // 10**6
        assert sum(counts[:lines]) >= wanted > sum(count for count in counts if count > least)
        assert counts[lines - 1] == least > max(counts[lines:], default=0)
    assert Path(new.files["calls_leaf"]).name == "calls.c"
    assert Path(new.files["runtime_yield"]).name == "runtime.h"
