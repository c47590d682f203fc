"""simpleperf's branch lists, written from QEMU's single steps."""

import functools
import gzip
import json
import os
import resource
import struct
from collections import Counter
from pathlib import Path

import pytest

import recorder
from compilers.profiles import llvm_heads
from recorder import simpleperf
from recorder.simpleperf import branch_list, traced
from recorder.stepping import step_through
from support import SANITIZED, convert, edges_in, parse_counts, per_instruction, run
from viewers import folded

from .test_patched import BOOTS
from .toy import LINK_ADDRESS, Kernel, in_vmlinux


@functools.cache
def app():
    program = recorder.build("calls", "tiny", ["-DROUNDS=20"])
    return program, step_through(program)


def message(strings=None, times=1):
    program, flow = app()
    counts = Counter(flow.strings if strings is None else strings)
    counts = {string: count * times for string, count in counts.items()}
    return traced("/system/bin/app", program.elf.build_id, counts)


def write(path, contents):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(contents)
    return path


def counts(*arguments, binary=None, **options):
    """Of each instruction, and of each taken branch."""
    result = convert("-fllvm", "--binary", binary or app()[0].file, *arguments, **options)
    ranges, branches = parse_counts(result.stdout)
    return per_instruction(ranges), branches, result


def true_counts(times=1):
    tables = app()[1].instructions, app()[1].listed_branches()
    return tuple(Counter({key: n * times for key, n in table.items()}) for table in tables)


def decoded_while_recording(path, contents):
    features = {simpleperf.FEATURE_META: simpleperf.META, simpleperf.FEATURE_BRANCH_LIST: contents}
    event = recorder.Event("cs-etm:u", type=9)
    with recorder.PerfWriter(path, [event], features=features):
        return path


@pytest.mark.parametrize("form", ["old", "new", "packed"])
def test_every_form_gives_the_true_counts(form, tmp_path):
    strings = app()[1].strings
    contents = branch_list([message(strings[:100]), message(strings[100:])], form)
    paths = [write(tmp_path / "branch01.data", contents)]
    paths.append(write(tmp_path / "branch01.zst", simpleperf.zstd(contents)))
    paths.append(decoded_while_recording(tmp_path / "perf.data", contents))
    for path in paths:
        *found, result = counts(path, "--strict")
        assert tuple(found) == true_counts()
        assert result.stats["instructions"] == app()[1].instructions.total()
        assert result.stats["listed_branches"] == sum(len(atoms) for _, atoms in strings)
    assert counts("-", stdin=contents)[:2] == true_counts()


def test_every_format_of_counts_takes_them(tmp_path):
    program, flow = app()
    path = write(tmp_path / "branches", branch_list([message()]))
    for name in ("autofdo", "bolt", "callgraph", "clang", "gcc", "counts", "pprof"):
        convert(path, "-f", name, "--binary", program.file, "-o", tmp_path / name)
        assert (tmp_path / name).stat().st_size
    assert counts(tmp_path / "counts")[:2] == true_counts()
    truth = Counter()
    for address, count in flow.instructions.items():
        truth[program.elf.function_at(address)] += count
    report = json.loads(run("report", "--json", "--binary", program.file, path).stdout)
    assert report["measure"] == "raw"
    for source in (path, tmp_path / "counts"):
        stacks = folded.parse(convert(source, "-ffolded", "--binary", program.file).data)
        assert stacks.total() == truth.total()
        assert sum(n for stack, n in stacks.items() if "calls_leaf" in stack) == truth["calls_leaf"]
    assert "branch list" in run("info", path).stdout
    assert "no records or packets" in run("dump", path, status=1).stderr
    for wrong in (["-fjsonl"], ["-fclang", "--contexts"], ["-fllvm", "--pid=1"]):
        output = ["-o", tmp_path / "wrong", "--binary", program.file]
        assert "is a branch list" in convert(path, *wrong, *output, status=1).stderr


@pytest.mark.parametrize("flags", [[], ["-fpatchable-function-entry=4,2"]])
def test_clang_is_told_how_often_each_function_was_entered(flags, tmp_path):
    """Through pointers too, and past the NOPs that a kernel has for ftrace."""
    program = recorder.build("calls", "tiny", ["-DROUNDS=20", *flags])
    flow = step_through(program)
    binary = traced("/app", program.elf.build_id, Counter(flow.strings))
    path = write(tmp_path / "list", branch_list([binary]))
    convert(path, "-fclang", "--binary", program.file, "-o", tmp_path / "app.prof")
    starts = {function.address: name for name, function in program.elf.functions.items()}
    truth, indirect = Counter(), set()
    for (source, target), count in flow.branches.items():
        if target in starts and "." not in starts[target] and flow.instructions[target]:
            truth[starts[target]] += count
            indirect |= {starts[target]} if source in flow.indirect else set()
    heads = llvm_heads(tmp_path / "app.prof")
    assert {name: heads[name] for name in truth} == truth and indirect


def test_a_tree_of_them_merges_with_a_recording_and_each_counts_once(tmp_path):
    program, tree = app()[0], tmp_path / "uploads"
    write(tree / "a", branch_list([message()]))
    write(tree / "b.trace.gz", gzip.compress(branch_list([message(times=2)], "old")))
    write(tree / "again", branch_list([message()]))
    write(tree / "notes.txt", b"simpleperf")
    truth = recorder.record(program, tree / "perf.data", mode="full").total
    expected = true_counts(3)[1] + edges_in(truth.branches, program.path)
    _, branches, result = counts("-r", tree)
    assert branches == expected and result.stats["inputs_repeated"] == 1
    total = tmp_path / "total.counts"
    convert(tree / "a", "--search", program.file.parent, "-o", total)
    convert(total, "-r", tree, "--search", program.file.parent, "-o", total)
    assert counts(total)[1] == expected


def test_branch_stacks(tmp_path):
    program = app()[0]
    truth = recorder.record(program, tmp_path / "perf.data", mode="branch-stack", period=501)
    samples = [sample.branches for sample in truth.samples]
    stacks = [[((2, source), (2, target)) for source, target in sample] for sample in samples]
    stacks.append([((0, 0x10), (1, 0x20))])
    binaries = [("/system/lib64/absent.so", b"\1"), ("/system/bin/app", program.elf.build_id)]
    ranges = Counter((old[1], new[0]) for own in samples for new, old in zip(own, own[1:]))
    for form in ("old", "packed"):
        path = write(tmp_path / form, branch_list([simpleperf.stacks(binaries, stacks)], form))
        instructions, branches, result = counts(path)
        assert branches == Counter(branch for sample in samples for branch in sample)
        assert instructions == per_instruction(ranges) and instructions
        assert "missing-binary" in result.codes and result.stats["listed_branches_dropped"] == 1


@pytest.mark.parametrize("text", [0, LINK_ADDRESS + 0x7700_0000])
def test_each_list_of_a_kernel_is_patched_in_its_own_way(text, tmp_path):
    kernel = Kernel(3)
    flows = [kernel.run(*facts) for facts in BOOTS]
    paths = [kernel.write_list(tmp_path / str(n), [flow], text) for n, flow in enumerate(flows)]
    truth = in_vmlinux(*(flow.listed_branches() for flow in flows))
    _, branches, result = counts(*paths, "--strict", "-j1", binary=kernel.vmlinux.file)
    assert branches == truth
    assert counts(*paths, "-j3", binary=kernel.vmlinux.file)[2].data == result.data
    recording = kernel.write_recording(tmp_path / "perf.data", flows[:1], "_text")
    for inputs in ([recording, *paths], [*paths, recording]):
        merged = counts(*inputs, binary=kernel.vmlinux.file)[1]
        assert merged == truth + in_vmlinux(flows[0].branches)


def test_a_tie_is_dropped_and_counted(tmp_path):
    kernel = Kernel(1)
    flow = kernel.run(*BOOTS[1])
    truth = in_vmlinux(flow.listed_branches())
    _, found, result = counts(kernel.write_list(tmp_path / "l", [flow]), binary=kernel.vmlinux.file)
    assert not found - truth and result.codes == {"undecided-patch"}
    assert 0 < (truth - found).total() <= result.stats["listed_branches_dropped"] < 20


UNSEEN = pytest.mark.xfail(strict=True, reason="its strings all fit one value of a changed key")


@pytest.mark.parametrize("seed", [pytest.param(1, marks=UNSEEN), 3])
def test_a_key_that_changed_invents_no_branch(seed, tmp_path):
    kernel = Kernel(seed)
    flows = [kernel.run(*BOOTS[1]), kernel.run("KEY0", "KEY1", "CAPABILITY1")]
    truth = in_vmlinux(*(flow.listed_branches() for flow in flows))
    _, found, result = counts(kernel.write_list(tmp_path / "l", flows), binary=kernel.vmlinux.file)
    assert not found - truth and found.total() >= 0.99 * truth.total()
    assert ("undecided-patch" in result.codes) == (found != truth)


def test_what_cannot_be_followed_is_counted(tmp_path):
    program, flow = app()
    start, atoms = flow.strings[-1]
    faults = {
        "code-disagrees": {(start, atoms + "EEE"): 5},
        "no-code": {(0x10, "ENE"): 5},
        "unsupported-trace": {(start + 1, "ENE"): 5},
    }
    for code, strings in faults.items():
        path = write(tmp_path / code, branch_list([message(), message(strings)]))
        *found, result = counts(path, "--strict", status=3)
        assert tuple(found) == true_counts() and result.codes == {code}
        assert result.stats["listed_branches_dropped"] == 5 * len(next(iter(strings))[1])
    result = convert(path, "-fcounts", "-o", tmp_path / "total", status=1)
    assert "missing-binary" in result.codes and not (tmp_path / "total").exists()


def test_damage_is_named_and_what_came_before_it_is_kept(tmp_path):
    sound, path = branch_list([message()]), tmp_path / "branch.data"
    string = simpleperf.field(1, b"\1") + simpleperf.field(2, 9) + simpleperf.field(3, 1)
    faults = {
        "is cut short": branch_list([message(), message()])[:-9],
        "is damaged": sound + struct.pack("<I", 2) + b"\x12\x7f",
        "fewer atoms": branch_list([message(), b"\x12\x0b\x1a\x09\x12\x07" + string]),
        "impossible count": branch_list([message(), message(times=1 << 44)]),
        "does not name": branch_list([message(), simpleperf.stacks([], [[((1, 0), (1, 0))]])]),
    }
    for cause, contents in faults.items():
        *found, result = counts(write(path, contents))
        assert tuple(found) == true_counts() and result.codes == {"damaged-record"}
        assert f"{path}: the branch list at byte {len(sound)} " in result.stderr
        assert cause in result.stderr
    hopeless = {
        "version": sound[:24] + b"\2" + sound[25:],
        "cut short": branch_list([message()], "old")[:-9],
        "expands past": branch_list([bytes(40 << 20)], "packed"),
    }
    for cause, contents in hopeless.items():
        assert cause in counts(write(path, contents), status=1)[2].stderr


def test_many_merge_in_little_memory_and_few_descriptors(tmp_path):
    """Together they have 400 MB of atoms, so they cannot all be kept."""
    if SANITIZED:
        pytest.skip("sanitizers have memory of their own")
    ballast = simpleperf.zstd(traced("/absent", b"\1", {(4, "E" * 32_000_000): 1}))
    for number in range(100):
        packed = simpleperf.zstd(message(times=number + 1))
        parts = b"".join(struct.pack("<I", len(part)) + part for part in (packed, ballast))
        write(tmp_path / str(number), branch_list([], "packed") + parts)
    limits = {resource.RLIMIT_DATA: 250 << 20, resource.RLIMIT_NOFILE: 32}
    assert counts("-r", tmp_path, "-j2", limits=limits)[:2] == true_counts(100 * 101 // 2)


def fields(data, number):
    """The values of one field of a message."""

    def varint():
        nonlocal data
        size = next(n for n, byte in enumerate(data, 1) if byte < 128)
        value, data = sum((b & 127) << 7 * n for n, b in enumerate(data[:size])), data[size:]
        return value

    while data:
        key, value = varint(), varint()
        if key & 7 == 2:
            value, data = data[:value], data[value:]
        if key >> 3 == number:
            yield value


def test_the_real_one_is_read_whole():
    """Its vmlinux is not public."""
    if "AUXPROF_SIMPLEPERF_TESTDATA" not in os.environ:
        pytest.skip("AUXPROF_SIMPLEPERF_TESTDATA is not set")
    path = Path(os.environ["AUXPROF_SIMPLEPERF_TESTDATA"], "etm/old_branch_list.data")
    (binary,) = fields(path.read_bytes(), 2)
    strings = [string for start in fields(binary, 3) for string in fields(start, 2)]
    result = convert(path, "-fautofdo", status=1)
    atoms = sum(next(fields(string, 2)) * next(fields(string, 3)) for string in strings)
    assert (result.stats["records"], result.stats["listed_branches"]) == (len(strings), atoms)
    assert result.codes == {"missing-binary"}
    assert "8da63b942d0fb13311579b97e88471669b36f41a" in result.stderr
    assert "--vmlinux" in result.stderr
