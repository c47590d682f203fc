"""-f clang, against llvm-profgen, the emulator's truth, and Clang itself."""

import re
from collections import Counter
from pathlib import Path

import pytest
import recorder
from optimisers.tools import llvm_tool, run
from support import convert

from . import builds
from .profiles import Recording, llvm_heads, llvm_lines, llvm_text, llvm_totals, profgen, record
from .readings import overlap

FOR_PROFILING = ("-fdebug-info-for-profiling", "-funique-internal-linkage-names")
BUILDS = {
    "plain": (),
    "thinlto": (*FOR_PROFILING, "-flto=thin"),
    "flow-sensitive": (*FOR_PROFILING, "-mllvm", "-enable-fs-discriminator"),
}
CALLED = ("calls_leaf", "calls_hot", "calls_round", "calls_recurse", "calls_via_light")


def calls(*flags: str) -> recorder.Program:
    return recorder.build("calls", "lld", flags)


def agreement(ours: Path, theirs: Path) -> float:
    """In totals and entries. A line's count is where llvm-profgen errs: see test_oracle.py."""
    return min(overlap(read(ours), read(theirs)) for read in (llvm_totals, llvm_heads))


def without_line_counts(profile: Path) -> list[str]:
    return re.sub(r"(?m)^( +[\d.]+): [1-9]\d*", r"\1: ran", llvm_text(profile)).splitlines()


@pytest.mark.parametrize("build", BUILDS)
def test_it_is_what_llvm_profgen_makes_of_the_counts(build: str, tmp_path: Path) -> None:
    gallery = builds.gallery(builds.CLANG, BUILDS[build])
    recording = record(gallery.program, tmp_path, truth="none", period=60_013)
    for binary in (gallery.program, gallery.library):
        ours = recording.convert(binary, "ours", "-fclang")
        theirs = profgen(binary.file, recording.convert(binary, "app.llvm", "-fllvm"))
        assert agreement(ours, theirs) >= 0.995
        show = (llvm_tool("llvm-profdata"), "show", "--sample", "--show-sec-info-only")
        flags = [re.findall(r"Flags: {(.+)}", run(*show, file)) for file in (ours, theirs)]
        assert flags[0] == flags[1]
        assert ("fs-discriminator" in flags[0]) == (build == "flow-sensitive")


def test_whole_counts_give_llvm_profgens_profile_but_for_copied_lines(tmp_path: Path) -> None:
    """With call targets, names that ThinLTO has changed, and zeros for what never ran."""
    gallery = builds.gallery(builds.CLANG, BUILDS["thinlto"])
    command = recorder.Command(gallery.program, ["2"])
    recording = record(command, tmp_path, mode="full", truth="none")
    ours = recording.convert(gallery.program, "ours", "-fclang")
    theirs = profgen(gallery.program.file, recording.convert(gallery.program, "app.llvm", "-fllvm"))
    assert without_line_counts(ours) == without_line_counts(theirs)
    assert re.search(r"(?m)^ +[\d.]+: 0$", llvm_text(ours))
    again = tmp_path / "again"  # with a summary that LLVM has made from our counts
    run(llvm_tool("llvm-profdata"), "merge", "--sample", "--extbinary", ours, "-o", again)
    show = (llvm_tool("llvm-profdata"), "show", "--sample", "--show-sec-info-only")
    summary = re.search(r"Summary.*Offset: (\d+), Size: (\d+)", run(*show, ours))
    assert summary
    start, size = map(int, summary.groups())
    assert ours.read_bytes()[start : start + size] in again.read_bytes()


def test_a_split_function_is_one_and_is_entered_once(tmp_path: Path) -> None:
    split = ("-fno-jump-tables", "-Xclang", "-fbasic-block-sections=all")
    program = calls(*split, "-Wl,--shuffle-sections=*=1")
    assert any(".__part." in line for line in run("nm", program.file).split())
    recording = record(program, tmp_path, mode="full", truth="flat")
    ours = recording.convert(program, "ours", "-fclang")
    true = recording.truth.total.calls()
    starts = {name: (program.path, program.elf.functions[name].address) for name in CALLED}
    assert {name: llvm_heads(ours)[name] for name in CALLED} == {n: true[starts[n]] for n in CALLED}
    theirs = profgen(program.file, recording.convert(program, "app.llvm", "-fllvm"))
    assert without_line_counts(ours) == without_line_counts(theirs)


@pytest.mark.parametrize("options", [(), ("--contexts",)])
def test_the_copies_of_a_line_add_up(options: tuple[str, ...], tmp_path: Path) -> None:
    """Clang copies a loop's test to before the loop, and a return into each case of a switch."""
    program = calls()
    recording = record(program, tmp_path, mode="full", truth="flat")
    profile = recording.convert(program, "ours", "-fclang", *options)
    tests = 200 * (90 + 1 + 10 + 1)
    assert llvm_lines(profile, "calls_hot")["2"] == pytest.approx(tests, abs=2)
    assert llvm_lines(profile, "calls_hot")["7"] == pytest.approx(200 * (90 + 10), abs=2)
    returns = recording.entries(program, "calls_switch")
    assert llvm_lines(profile, "calls_switch")["28"] == pytest.approx(returns, abs=2)


def test_an_arm_whose_code_has_no_line_is_counted(tmp_path: Path) -> None:
    (tmp_path / "a.c").write_text(
        "volatile unsigned sink;\n__attribute__((noinline)) void f(unsigned n) {\n"
        "  if (n % 8 == 0)\n    sink = n;\n  sink++;\n}\n"
        "int main(void) { for (unsigned i = 0; i < 800; i++) f(i); }\n"
    )
    clang = (*recorder.programs.CLANG, "-Qunused-arguments")
    run(*clang, "-O1", "-g", "-S", "a.c", cwd=tmp_path)
    code, edits = re.subn(r"(\.loc\s+\d+) 4 ", r"\1 0 ", (tmp_path / "a.s").read_text())
    assert edits
    (tmp_path / "a.s").write_text(code)
    run(*clang, "-Wl,--build-id=sha1", "a.s", "-o", "app", cwd=tmp_path)
    program = recorder.install(tmp_path / "app")
    recording = record(program, tmp_path, mode="full", truth="none")
    lines = llvm_lines(recording.convert(program, "ours", "-fclang"), "f")
    assert [lines[offset] for offset in "123"] == [800, 100, 800]


@pytest.mark.parametrize("options", [(), ("--contexts",)])
def test_clang_builds_with_it(options: tuple[str, ...], tmp_path: Path) -> None:
    program = calls()
    recording = record(program, tmp_path, mode="full", truth="flat")
    done = recording.result("-fclang", *options, "--binary=calls-lld", "-o", f"{tmp_path}/my app")
    (option,) = re.findall(r"build again with: (.*)", done.stderr)
    compiler = f"{' '.join(recorder.programs.CLANG)} -O2 -g -Werror {option}"
    source = recorder.programs.PROGRAMS / "calls.c"
    run("sh", "-c", f"{compiler} {source} -o rebuilt", cwd=tmp_path)
    assert recorder.count(recorder.install(tmp_path / "rebuilt")).stdout == recording.truth.stdout
    if not options:
        code = run("sh", "-c", f"{compiler} -Qunused-arguments -S -emit-llvm {source} -o -")
        for name in CALLED:
            (node,) = re.findall(rf"define .*@{name}\(.* !prof (!\d+)", code)
            (entries,) = re.findall(rf'{node} = !{{!"function_entry_count", i64 (\d+)', code)
            assert int(entries) == recording.entries(program, name)


def test_cxx_is_rebuilt_with_thinlto_from_a_directory_of_profiles(tmp_path: Path) -> None:
    gallery = builds.gallery(builds.CLANG, BUILDS["thinlto"])
    recording = record(gallery.program, tmp_path, mode="full", truth="flat")
    done = recording.result("-fclang", "-o", f"{tmp_path}/out")
    assert {file.name for file in (tmp_path / "out").iterdir()} == {
        "gallery.prof",
        "libshapes.so.prof",
    }
    assert "no profile was written for libc.so.6" in done.stderr
    heads = llvm_heads(tmp_path / "out/libshapes.so.prof")
    assert heads["_Z10make_shapejj"] == recording.entries(gallery.library, "_Z10make_shapejj") > 0
    flags = [
        (*BUILDS["thinlto"], f"-fprofile-sample-use={tmp_path}/out/{name}.prof")
        for name in ("gallery", "libshapes.so")
    ]
    rebuilt = recorder.count(builds.gallery(builds.CLANG, *flags).program)
    assert rebuilt.stdout == recording.truth.stdout
    # Clang has used the profiles.
    assert rebuilt.total.taken_branches != recording.truth.total.taken_branches


@pytest.mark.parametrize("options", [("-fclang",), ("-fclang", "--contexts"), ("-fgcc",)])
def test_workers_do_not_change_it(options: tuple[str, ...], tmp_path: Path) -> None:
    gallery = builds.gallery(builds.CLANG, BUILDS["thinlto"])
    recording = record(gallery.program, tmp_path, truth="none", period=30_011)
    found = {recording.result(*options, "--binary=gallery", f"-j{n}").data for n in (1, 2, 13)}
    assert len(found) == 1


@pytest.mark.parametrize(
    ("flags", "form", "cause"),
    [
        (["-fpseudo-probe-for-profiling"], "clang", "-fpseudo-probe-for-profiling"),
        (["-g0"], "clang", "compile with -g"),
        (["-g0"], "gcc", "compile with -g"),
    ],
)
def test_refusals(flags: list[str], form: str, cause: str, tmp_path: Path) -> None:
    program = calls(*flags)
    recording = record(program, tmp_path, truth="none")
    (tmp_path / "out").write_text("old")
    options = (f"-f{form}", f"--binary={program.file}", "-o", f"{tmp_path}/out")
    assert cause in recording.result(*options, status=1).stderr
    assert (tmp_path / "out").read_text() == "old"


def test_code_without_debug_information_is_reported(tmp_path: Path) -> None:
    program = recorder.build("calls", "static")
    recording = record(recorder.Command(program, ["5"]), tmp_path, mode="full", truth="flat")
    headers = run("readelf", "-SW", program.file)
    plt, size = (int(n, 16) for n in re.findall(r" \.plt +\w+ +(\w+) \w+ (\w+)", headers)[0])
    everything = recording.truth.total.addresses().items()
    ran = Counter({at: n for at, n in everything if not 0 <= at.address - plt < size})
    own = [f for name, f in program.elf.functions.items() if re.match("main|calls_|runtime_", name)]
    placed = sum(n for (_, at), n in ran.items() if any(0 <= at - a < size for a, size in own))
    done = recording.result("-fclang", f"--binary={program.file}")
    assert f"{1 - placed / ran.total():.1%} of what ran" in done.stderr
    assert "code-without-lines" in done.codes


def test_contexts_are_llvm_profgens(tmp_path: Path) -> None:
    """Only with flow-sensitive discriminators is it free of the slips in docs/clang.md."""
    program = builds.gallery(builds.CLANG, BUILDS["flow-sensitive"]).program
    recording = record(program, tmp_path, truth="none", period=60_013, callchain=True)
    for history in ("G127L65536", "G127L64"):
        options = (f"--itrace={history}",)
        script = recording.convert(program, "app.script", "-fperfscript", "--counts=raw", *options)
        own = options if history.endswith("L64") else ()
        ours = recording.convert(program, "ours", "-fclang", "--contexts", "--counts=raw", *own)
        # Which contexts are cold follows from the lines' counts, so llvm-profgen keeps them all.
        theirs = llvm_totals(profgen(program.file, script, "--csprof-merge-cold-context=0"))
        kept = {context: n for context, n in llvm_totals(ours).items() if " @ " in context}
        assert overlap(theirs, kept) >= 0.98
        assert sum(llvm_totals(ours).values()) == pytest.approx(sum(theirs.values()), rel=0.02)
        assert sum(kept.values()) > 0.75 * sum(theirs.values())


def functions_of(context: str) -> list[str]:
    return [frame.partition(":")[0] for frame in context.split(" @ ")]


Stacks = Counter[tuple[str, ...]]


def true_calls(recording: Recording, program: recorder.Program, function: str) -> Stacks:
    """The entries of a function, by the functions of the stack from main on."""
    start, result = program.elf.functions[function].address, Stacks()
    for (callers, (first, _)), count in recording.truth.total.stack_blocks.items():
        if first == (program.path, start):
            own = [at.address - 4 for at in callers if at.binary == program.path]
            names = [program.elf.function_at(address) or "" for address in reversed(own)]
            result[(*names[names.index("main") :], function)] += count
    return result


def found_calls(profile: Path, function: str) -> Stacks:
    result = Stacks()
    for context, count in llvm_heads(profile).items():
        if functions_of(context)[-1] == function:
            result[tuple(functions_of(context))] += count
    return +result


def test_contexts_of_full_trace_are_the_true_stacks(tmp_path: Path) -> None:
    program = calls("-fno-inline")
    options = {"interrupt_period": 997, "sync_period": 256, "aux_size": 4096}
    recording = record(program, tmp_path, mode="full", **options)
    profile = recording.convert(program, "ours", "-fclang", "--contexts")
    for name in CALLED:
        assert found_calls(profile, name).total() == recording.entries(program, name)
    assert len(true_calls(recording, program, "calls_hot")) == 2
    for name in ("calls_hot", "calls_leaf"):
        assert found_calls(profile, name) == true_calls(recording, program, name)
    assert max(s.count("calls_recurse") for s in found_calls(profile, "calls_recurse")) == 2


@pytest.mark.parametrize("mode", ["samples", "branch-stack"])
@pytest.mark.parametrize("callchain", [False, True])
def test_a_callchain_supplies_the_outer_frames(mode: str, callchain: bool, tmp_path: Path) -> None:
    program = calls("-fno-inline")
    recording = record(program, tmp_path, mode=mode, period=503, window=256, callchain=callchain)
    profile = recording.convert(program, "ours", "-fclang", "--contexts")
    true, found = true_calls(recording, program, "calls_leaf"), found_calls(profile, "calls_leaf")
    assert all(any(whole[-len(stack) :] == stack for whole in true) for stack in found)
    under_main = sum(count for stack, count in found.items() if stack[0] == "main") / found.total()
    assert under_main > 0.95 if callchain else under_main < 0.5


def test_contexts_are_weighted(tmp_path: Path) -> None:
    program = calls()
    command = recorder.Command(program, ["2000"])
    recording = record(command, tmp_path, truth="flat", period=50_021, window=1024, sync_period=256)
    found = found_calls(recording.convert(program, "ours", "-fclang", "--contexts"), "calls_leaf")
    assert found.total() == pytest.approx(recording.entries(program, "calls_leaf"), rel=0.1)


def test_what_has_no_contexts_is_refused(tmp_path: Path) -> None:
    program = calls()
    options = ("-fclang", "--contexts", f"--binary={program.file}")
    recording = record(program, tmp_path, mode="spe", period=101)
    assert "single branches" in recording.result(*options, status=1).stderr
    counts = recording.convert(program, "all.counts")
    assert "is a counts file" in convert(*options, counts, status=1).stderr
    assert "-f clang" in recording.result("-fgcc", "--contexts", status=2).stderr
