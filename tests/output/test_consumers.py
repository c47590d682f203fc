"""The per-binary formats, against the emulator's truth and through the tools that read them.

Wrong addresses give these tools an empty profile and status 0, so every test checks counts.
"""

import re
import shutil
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest
import recorder
from optimisers.tools import BOLT_OPTIONS, figure, llvm_tool, run
from support import PROJECT, convert, edges_in, parse_counts

CALLED = ("calls_leaf", "calls_hot", "calls_round", "calls_recurse", "calls_via_light")
PER_BINARY = ("bolt", "llvm", "autofdo", "perfscript")


@dataclass
class Recording:
    program: recorder.Program
    path: Path
    truth: recorder.Truth

    def convert(self, output: Path, *options: str) -> str:
        """Converts for the program alone, and returns the messages."""
        arguments = (f"--symfs={self.truth.root}", f"--binary={self.program.file}", *options)
        return convert(*arguments, "-o", output, self.path).stderr

    def calls(self, function: str) -> int:
        start = self.program.elf.functions[function].address
        return self.truth.total.calls()[recorder.Location(self.program.path, start)]


def record(program: recorder.Program, folder: Path, **options: object) -> Recording:
    path = folder / "perf.data"
    return Recording(program, path, recorder.record(program, path, **options))


@pytest.fixture(scope="module", params=["pie", "lld"])
def program(request: pytest.FixtureRequest) -> recorder.Program:
    return recorder.build("calls", request.param, ["-gdwarf-4"])


@pytest.fixture(scope="module")
def full(program: recorder.Program, tmp_path_factory: pytest.TempPathFactory) -> Recording:
    """Interrupts, sync points and the ends of AUX records fall inside many ranges."""
    options = {"interrupt_period": 997, "sync_period": 256, "aux_size": 4096}
    return record(program, tmp_path_factory.mktemp("full"), mode="full", **options)


@pytest.fixture(scope="module")
def sampled(program: recorder.Program, tmp_path_factory: pytest.TempPathFactory) -> Recording:
    return record(program, tmp_path_factory.mktemp("sampled"), period=1009, window=1024)


def test_one_pass_gives_every_binary_its_true_counts(full: Recording, tmp_path: Path) -> None:
    convert("-fllvm", f"--symfs={full.truth.root}", "-o", tmp_path / "new", full.path)
    paths = {mapping.path for mapping in full.truth.mappings}
    assert len(paths) == len(list((tmp_path / "new").iterdir())) == 3
    for path in paths:
        ranges, branches = parse_counts((tmp_path / "new" / f"{Path(path).name}.llvm").read_text())
        assert branches == edges_in(full.truth.total.branches, path)
        assert ranges == edges_in(full.truth.total.ranges, path)


@pytest.mark.parametrize("version", [16, 19, 22])
def test_perf2bolt(full: Recording, version: int, tmp_path: Path) -> None:
    profile, fdata = tmp_path / "app.pa", tmp_path / "app.fdata"
    assert "relocations" not in full.convert(profile)
    log = run(
        llvm_tool("perf2bolt", version), full.program.file, "--pa", "-p", profile, "-o", fdata
    )
    entries: Counter[tuple[str, str]] = Counter()
    for line in fdata.read_text().splitlines():
        _, source, _, _, target, offset, _, count = line.split()
        if source != target or offset == "0":
            entries[target, offset] += int(count)
    for function in CALLED:
        found = {offset: n for (name, offset), n in entries.items() if name == function}
        assert found == {"0": full.calls(function)}
    if version == 22:
        assert figure(r"mismatching disassembled function contents: (\d+)", log) == 0


@pytest.mark.parametrize("version", [16, 19, 22])
def test_bolt_rewrites_the_program(full: Recording, version: int, tmp_path: Path) -> None:
    profile, output = tmp_path / "app.pa", tmp_path / "app"
    full.convert(profile)
    options = [option for option in BOLT_OPTIONS if version > 16 or "cdsort" not in option]
    bolt = llvm_tool("llvm-bolt", version)
    log = run(bolt, full.program.file, "-o", output, "--pa", "-p", profile, *options)
    assert figure(r"(\d+) out of \d+ functions in the binary .* non-empty", log) >= 12
    if version == 22:
        assert figure(r"CFG discontinuity ([\d.]+)%", log) < 1
    rewritten = recorder.count(recorder.install(output))
    assert rewritten.stdout == full.truth.stdout
    assert rewritten.total.taken_branches < full.truth.total.taken_branches


def entry_counts(text: str) -> dict[str, int]:
    """From LLVM's text profile, or from dump_gcov."""
    pattern = r"(?m)^(\w+)(?::| total:)\d+(?::| head:)(\d+)$"
    return {name: int(count) for name, count in re.findall(pattern, text)}


def test_llvm_profgen(full: Recording, tmp_path: Path) -> None:
    profile, output = tmp_path / "app.llvm", tmp_path / "app.prof"
    full.convert(profile)
    options = (f"--unsymbolized-profile={profile}", "--use-offset=0", "--format=text")
    run(llvm_tool("llvm-profgen"), f"--binary={full.program.file}", *options, "-o", output)
    entries = entry_counts(output.read_text())
    assert [entries[function] for function in CALLED] == [full.calls(f) for f in CALLED]
    assert entries["main"] == 1  # called from libc


def test_create_gcov(full: Recording, tmp_path: Path) -> None:
    profile, output = tmp_path / "app.autofdo", tmp_path / "app.afdo"
    full.convert(profile, "--autofdo-base=first-load")
    options = (f"--binary={full.program.file}", f"--profile={profile}", f"--gcov={output}")
    run("create_gcov", "--profiler=text", *options, "--gcov_version=1")
    entries = entry_counts(run("dump_gcov", "--gcov_version=1", output))
    assert [entries[function] for function in CALLED] == [full.calls(f) for f in CALLED]


def test_autofdo_is_in_file_offsets(full: Recording, tmp_path: Path) -> None:
    messages = full.convert(tmp_path / "app.autofdo")
    (code,) = full.program.elf.code_segments
    shift = code.address - code.offset
    true = edges_in(full.truth.total.branches, full.program.path)
    expected = {tuple(end and end - shift for end in edge): n for edge, n in true.items()}
    assert parse_counts((tmp_path / "app.autofdo").read_text())[1] == expected
    assert ("--autofdo-base=first-load" in messages) == (not full.program.elf.is_pie)


def profgen_contexts(recording: Recording, script: Path) -> str:
    """llvm-profgen's own account of the branches that it took from the script, by context."""
    output = script.with_suffix(".raw")
    options = (f"--perfscript={script}", "--skip-symbolization", "--use-offset=0", "-o", output)
    run(llvm_tool("llvm-profgen"), f"--binary={recording.program.file}", *options)
    return re.sub(r"(?m)^\[.*| ", "", output.read_text())


def test_llvm_profgen_drops_no_perfscript_sample(sampled: Recording, tmp_path: Path) -> None:
    script = tmp_path / "app.perfscript"
    sampled.convert(script, "--counts=raw", "--itrace=G16L200")
    elf = sampled.program.elf
    true = Counter(
        (sampled.truth.locate(source), sampled.truth.locate(target))
        for sample in sampled.truth.samples
        for source, target in sample.branches[:200]
    )
    expected = {
        edge: count
        for edge, count in edges_in(true, sampled.program.path).items()
        if all((elf.function_at(end) or "").startswith("calls_") for end in edge)
    }
    found = parse_counts(profgen_contexts(sampled, script))[1]
    assert len(expected) > 30
    assert {edge: found[edge] for edge in expected} == expected


def test_perfscript_repeats_a_sample_by_its_weight(sampled: Recording, tmp_path: Path) -> None:
    sampled.convert(tmp_path / "app.perfscript", "--itrace=G16L16")
    found = parse_counts(profgen_contexts(sampled, tmp_path / "app.perfscript"))[1]
    leaf = sampled.program.elf.functions["calls_leaf"].address
    calls = sum(count for (_, target), count in found.items() if target == leaf)
    assert calls == pytest.approx(sampled.calls("calls_leaf"), rel=0.15)


def false_calls(
    program: recorder.Program, truth: recorder.Truth, script: Path
) -> set[tuple[str, str]]:
    """The pairs of caller and callee in llvm-profgen's contexts that no true stack has."""
    output = script.with_suffix(".prof")
    options = ("--format=text", "--csspgo-preinliner=0", "--gen-cs-nested-profile=0", "-o", output)
    run(llvm_tool("llvm-profgen"), f"--binary={program.file}", f"--perfscript={script}", *options)
    contexts = [
        re.findall(r"(?:^|@ )(\w+)", c) for c in re.findall(r"\[(.*)\]", output.read_text())
    ]
    assert ["calls_via_heavy", "calls_hot", "calls_leaf"] in [c[-3:] for c in contexts]
    stacks = [[program.elf.function_at(at.address) for at in s] for s in truth.total.stacks()]
    true = {pair for stack in stacks for pair in zip(stack[1:], stack)}
    found = {pair for context in contexts for pair in zip(context, context[1:])}
    # llvm-profgen puts back the frames of tail calls and inlined functions.
    restored = {"calls_tail", "calls_switch", "runtime_digits", "runtime_yield", "runtime_argument"}
    return {pair for pair in found - true if restored.isdisjoint(pair)}


@pytest.mark.parametrize("callchain", [False, True])
def test_perfscript_contexts_are_true(
    program: recorder.Program, callchain: bool, tmp_path: Path
) -> None:
    recording = record(program, tmp_path, period=1009, window=1024, callchain=callchain)
    assert "contradict" not in recording.convert(tmp_path / "app.perfscript")
    assert false_calls(program, recording.truth, tmp_path / "app.perfscript") == set()


def test_a_callchain_that_contradicts_the_trace_is_left_out(
    program: recorder.Program, tmp_path: Path
) -> None:
    recording = record(program, tmp_path, period=1009, window=1024, callchain=True)
    truth = recording.truth
    callers = {
        program.elf.function_at(truth.locate(at).address): at
        for s in truth.samples
        for at in s.true_callers
    }
    heavy, light = (
        callers[name].to_bytes(8, "little") for name in ("calls_via_heavy", "calls_via_light")
    )
    recording.path.write_bytes(recording.path.read_bytes().replace(heavy, light))
    messages = recording.convert(tmp_path / "app.perfscript", "--itrace=L1000")
    shown = sum(callers["calls_via_heavy"] in sample.callers for sample in truth.samples)
    assert figure(r"(\d+) of \d+ samples were written without", messages) == shown > 0


def test_perfscript_joins_no_branches_across_an_exception(tmp_path: Path) -> None:
    """Two trips into the kernel are not one straight line. The user code around one is."""
    options = {"kernel": True, "interrupt_period": 101, "period": 5003}
    recording = record(recorder.build("calls", "tiny"), tmp_path, **options)
    truth = recording.truth
    (tmp_path / "kallsyms").write_text(truth.kallsyms)
    options = (f"--symfs={truth.root}", f"--vmlinux={truth.vmlinux}", "--kallsyms=kallsyms")
    convert("-fperfscript", *options, "-o", "out", recording.path, cwd=tmp_path)

    def ranges(name: str) -> set[tuple[int, int]]:
        (script,) = (tmp_path / "out").glob(name)
        pairs = re.findall(r"0x(\w+)/0x\w+/\S+ (?=0x\w+/0x(\w+))", script.read_text())
        return {(int(start, 16), int(end, 16)) for end, start in pairs}

    assert set() < ranges("calls*") <= set(edges_in(truth.total.ranges, recording.program.path))
    kernel = recorder.Elf(truth.vmlinux)
    assert ranges("vmlinux*")
    for start, end in ranges("vmlinux*"):
        assert start <= end and kernel.function_at(start) == kernel.function_at(end)


def test_recorded_branch_stacks(program: recorder.Program, tmp_path: Path) -> None:
    recording = record(program, tmp_path, mode="branch-stack", period=1009)
    profile, fdata = tmp_path / "app.pa", tmp_path / "app.fdata"
    recording.convert(profile)
    log = run(llvm_tool("perf2bolt"), program.file, "--pa", "-p", profile, "-o", fdata)
    assert figure(r"mismatching disassembled function contents: (\d+)", log) == 0
    leaf = recorder.Location(program.path, program.elf.functions["calls_leaf"].address)
    true = sum(
        recording.truth.locate(to) == leaf for s in recording.truth.samples for _, to in s.branches
    )
    assert figure(r" 1 calls_leaf 0 0 (\d+)", fdata.read_text()) == true


@pytest.mark.parametrize(
    ("flags", "form", "warning"),
    [
        (["-Wl,--strip-debug"], "bolt", "--emit-relocs"),
        (["-g0"], "llvm", "no line tables"),
        (["-g0"], "autofdo", "no line tables"),
        (["-g0"], "perfscript", "no line tables"),
        (["-gdwarf-5"], "autofdo", "-gdwarf-4"),
    ],
)
def test_warns_of_what_defeats_the_consumer(
    flags: list[str], form: str, warning: str, tmp_path: Path
) -> None:
    flavor = "static" if form == "bolt" else "pie"
    unfit = record(recorder.build("calls", flavor, flags), tmp_path, truth="none")
    assert warning in unfit.convert(tmp_path / "out", f"-f{form}")
    fit = record(recorder.build("calls", "pie", ["-gdwarf-4"]), tmp_path, truth="none")
    assert warning not in fit.convert(tmp_path / "out", f"-f{form}")


def renamed(program: recorder.Program, root: Path, path: str) -> recorder.Program:
    copy = recorder.Program(root, path)
    copy.file.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(program.file, copy.file)
    return copy


@pytest.mark.parametrize("form", PER_BINARY)
def test_the_next_command_runs_as_printed(form: str, tmp_path: Path) -> None:
    tiny = recorder.build("calls", "tiny", ["-gdwarf-4"])
    program = renamed(tiny, tmp_path / "root", "/bin/-it's $(a) b")
    recorder.record(program, tmp_path / "perf.data", truth="none", period=10_007)
    done = convert(f"-f{form}", "--symfs=root", "-o", "o ut", "perf.data", cwd=tmp_path)
    (command,) = re.findall(r"next: (.*)", done.stderr)
    run("sh", "-c", f"PATH={llvm_tool('')}:{PROJECT}/examples:$PATH; {command}", cwd=tmp_path)
    (result,) = (
        f for f in tmp_path.glob("-it's $(a) b.*") if f.suffix in (".bolt", ".prof", ".afdo")
    )
    assert result.stat().st_size > 200


@pytest.fixture
def namesakes(tmp_path: Path) -> tuple[Path, list[recorder.Program], recorder.Truth]:
    """Two builds with one name, which would be hidden and holds a line break."""
    builds = [recorder.build("calls", "tiny", [f"-DROUNDS={n}"]) for n in (20, 30)]
    programs = [renamed(b, tmp_path / "root", f"/{n}/..a\nb") for n, b in enumerate(builds)]
    path = tmp_path / "perf.data"
    return path, programs, recorder.record(programs, path, mode="full", thread_id="contextid")


Namesakes = tuple[Path, list[recorder.Program], recorder.Truth]


def test_two_builds_with_one_name_stay_apart(namesakes: Namesakes, tmp_path: Path) -> None:
    path, programs, truth = namesakes
    convert("-fllvm", f"--symfs={truth.root}", "-o", tmp_path / "out", path)
    files = {file.name: parse_counts(file.read_text())[1] for file in (tmp_path / "out").iterdir()}
    assert files == {
        f"_..a\\x0ab-{p.elf.build_id.hex()}.llvm": edges_in(truth.total.branches, p.path)
        for p in programs
    }


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--binary=..a\nb", "-o", "out"], 1, "matches 2 binaries"),
        (["--binary=other", "-o", "out"], 1, "..a\\x0ab"),
        (["-o", "-"], 2, "choose one with --binary"),
        (["-o", "perf.data/out"], 1, "cannot make the directory"),
        (["-o", "root/0/..a\nb"], 1, "is not a directory"),
    ],
)
def test_refusals(
    namesakes: Namesakes, options: list[str], status: int, message: str, tmp_path: Path
) -> None:
    arguments = ("-fbolt", "--symfs=root", *options, namesakes[0])
    done = convert(*arguments, cwd=tmp_path, status=status)
    assert message in done.stderr
    assert not done.stdout and not (tmp_path / "out").exists()


def test_a_rebuilt_binary_is_refused(namesakes: Namesakes, tmp_path: Path) -> None:
    rebuilt = renamed(recorder.build("calls", "tiny"), tmp_path, "/..a\nb")
    arguments = ("-fbolt", "--symfs=root", f"--binary={rebuilt.file}", "-o", "out", namesakes[0])
    assert "build ID" in convert(*arguments, cwd=tmp_path, status=1).stderr


def test_no_file_is_replaced_unless_all_can_be(namesakes: Namesakes, tmp_path: Path) -> None:
    path, programs, truth = namesakes
    colder, hotter = (tmp_path / f"out/_..a\\x0ab-{p.elf.build_id.hex()}.pa" for p in programs)
    colder.mkdir(parents=True)
    hotter.write_text("old")
    convert("-fbolt", f"--symfs={truth.root}", "-o", tmp_path / "out", path, status=1)
    assert hotter.read_text() == "old"
    assert set((tmp_path / "out").iterdir()) == {colder, hotter}


@pytest.mark.parametrize("form", [form for form in PER_BINARY if form != "bolt"])
def test_samples_without_branches_are_no_profile(form: str, tmp_path: Path) -> None:
    truth = recorder.record(recorder.build("calls", "tiny"), tmp_path / "perf.data", mode="plain")
    arguments = (f"-f{form}", f"--symfs={truth.root}", "-o", tmp_path / "out")
    done = convert(*arguments, tmp_path / "perf.data", status=1)
    assert "branch" in done.stderr and not (tmp_path / "out").exists()
