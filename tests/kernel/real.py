"""Debian's kernels under qemu-system. tests/long/kernel.sh runs this, and shows its figures."""

import functools
import re
import subprocess
from collections import Counter

import pytest

from compilers.profiles import llvm_heads
from recorder import linux
from recorder.cache import cached
from recorder.debian import debian_kernel_source
from support import convert, parse_counts
from viewers import folded

KERNELS = [linux.LINUX_6_1, linux.LINUX_6_12]
MODELS = ["cortex-a53", "neoverse-n1", "max,pauth-impdef=on"]
PATHS = [("use_file", "ksys_write"), ("compute", "el0t_64_irq"), ("schedule", "__switch_to")]
each_kernel = pytest.mark.parametrize("package", KERNELS)
each_model = pytest.mark.parametrize("model", MODELS)


def files(run):
    return ["--vmlinux", run.vmlinux, "--search", run.kernel, "--search", run.init.file.parent]


def branches(run, recording, *options, binary="vmlinux"):
    result = convert(recording, "-fllvm", "--binary", binary, *files(run), *options)
    return parse_counts(result.stdout)[1], result


def true_branches(run, locate, listed=False):
    """With 0 for an address outside the binary."""
    truth = Counter()
    for (source, target), count in run.branches.items():
        ends = locate(source), 0 if listed and source in run.indirect else locate(target)
        if any(ends):
            truth[ends] += count
    return truth


def score(label, found, truth):
    """The overlap in percent, and how many branches in 10,000 never ran."""
    ours, theirs = found.total(), truth.total()
    overlap = 100 * sum(min(n / ours, truth[ends] / theirs) for ends, n in found.items())
    false = sum(n for ends, n in found.items() if ends not in truth)
    print(f"\n{label}: overlap {overlap:.3f}%; {false} of {ours} branches never ran", end="")
    return overlap, 10_000 * false / ours


@each_model
@each_kernel
def test_full_trace_from_vmlinux_alone(package, model):
    run = linux.run(package, model)
    truth = true_branches(run, run.in_vmlinux)
    found, result = branches(run, run.recording(), "-j1")
    overlap, false = score(f"{package}, {model}", found, truth)
    assert overlap >= 99.9 and false <= 1 and result.codes <= {"undecided-patch"}
    assert branches(run, run.recording(), "-j3")[1].data == result.data
    assert score("with kcore", branches(run, run.recording(kcore=True))[0], truth)[0] > 99.999


@each_model
@each_kernel
def test_strobed_trace_is_as_good_as_with_kcore(package, model):
    run = linux.run(package, model)
    truth = true_branches(run, run.in_vmlinux)
    for trace in ("strobed", "sparse"):
        alone, with_kcore = (
            score(f"{trace}, {kcore=}", branches(run, run.recording(trace, kcore))[0], truth)
            for kcore in (False, True)
        )
        assert alone[0] >= with_kcore[0] - 0.5 and alone[1] <= 1


@each_kernel
def test_keys_that_change_while_recording(package):
    run = linux.run(package, change_keys=True)
    found, result = branches(run, run.recording(), "-j1")
    overlap, false = score(package, found, true_branches(run, run.in_vmlinux))
    assert overlap >= 99.9 and false <= 1
    assert branches(run, run.recording(), "-j3")[1].data == result.data


@each_kernel
def test_a_return_stack_costs_flow_but_invents_next_to_none(package):
    run = linux.run(package)
    found, result = branches(run, run.recording("return_stack"))
    overlap, false = score(package, found, true_branches(run, run.in_vmlinux))
    assert overlap >= 90 and false <= 1 and result.codes <= {"undecided-patch"}


UNSEEN = pytest.mark.xfail(strict=True, reason="both versions of one changed site fit its trace")


@pytest.mark.parametrize(
    ("package", "change_keys"),
    [
        *((package, False) for package in KERNELS),
        (linux.LINUX_6_1, True),
        pytest.param(linux.LINUX_6_12, True, marks=UNSEEN),
    ],
)
def test_the_module(package, change_keys):
    """Only the branches inside it are compared, since the truth has those of its stubs too."""
    run = linux.run(package, change_keys=change_keys)
    text = run.module_text
    found, result = branches(run, run.recording(), binary="overlay.ko")
    assert "left out" not in result.stderr
    found = Counter({ends: n for ends, n in found.items() if all(ends)})
    truth = true_branches(run, lambda at: at - text.start if at in text else 0)
    stubs = max(max(ends) for ends in found)
    truth = Counter({ends: n for ends, n in truth.items() if all(ends) and max(ends) <= stubs})
    overlap, false = score(package, found, truth)
    assert overlap >= 99.9 and false <= 1


@each_model
@each_kernel
def test_a_branch_list(package, model):
    """Its strings come from the emulator, and not from the trace. Branches of vmlinux count."""
    run = linux.run(package, model)
    found, truth = (
        Counter({ends: count for ends, count in table.items() if ends[0]})
        for table in (branches(run, run.branch_list())[0], true_branches(run, run.in_vmlinux, True))
    )
    overlap, false = score(f"{package}, {model}", found, truth)
    assert overlap >= 99.9 and false <= 1


def without_lines(run):
    """So that stacks have functions alone, and not what is inlined into them."""

    def strip(folder):
        folder.mkdir()
        for file in (run.vmlinux, run.module, run.init.file):
            command = ["aarch64-linux-gnu-objcopy", "--strip-debug", file, folder / file.name]
            subprocess.run(command, check=True)

    return cached(run.folder / "without-lines", strip)


def true_stacks(run):
    """Outermost first. Aliases share a name, and the module's functions are all one."""
    kernel, user = linux.symbols(run.vmlinux), linux.symbols(run.init.file)

    @functools.cache
    def same_name(name):
        for table in (kernel, user):
            if name in table.address:
                return table.holding(table.address[name])[1]
        return "module" if name in linux.symbols(run.module).address or ".ko]" in name else name

    def name_at(address):
        if address in run.module_text:
            return "module"
        table = kernel if address >> 63 else user
        return same_name(table.holding(run.in_vmlinux(address) or address)[1])

    return run.stacks(name_at), same_name


@each_kernel
def test_stacks_through_system_calls_interrupts_and_switches(package):
    run = linux.run(package)
    truth, same_name = true_stacks(run)
    options = ["-ffolded", "--max-stacks=0", "--event=instructions", "--search", without_lines(run)]
    found = Counter()
    for stack, count in folded.parse(convert(run.recording("with_user"), *options).data).items():
        found[tuple(same_name(n) for n in stack[1:] if n != "[callers not traced]")] += count
    inner_parts = {stack[start:] for stack in truth for start in range(len(stack))}
    whole = (found & truth).total() / truth.total()
    false = sum(n for stack, n in found.items() if stack not in inner_parts) / found.total()
    print(f"\n{package}: {whole:.3%} of instructions have their stack, {false:.3%} a false one")
    assert whole >= 0.99 and false <= 0.001
    for path in PATHS:
        ours, theirs = (sum(n for s, n in c.items() if set(path) <= set(s)) for c in (found, truth))
        assert ours == pytest.approx(theirs, rel=0.02) and theirs


@pytest.mark.parametrize("source", ["recording", "branch_list"])
def test_clang_applies_the_profile_to_a_source_file(source, tmp_path):
    run, tree = linux.run(linux.LINUX_6_12), debian_kernel_source("linux-source-6.12")
    result = convert(getattr(run, source)(), "-fclang", *files(run), "-o", f"{tmp_path}/out/")
    profile = tmp_path / "out/vmlinux.prof"
    assert profile.exists() and f"CLANG_AUTOFDO_PROFILE={profile}" in result.stderr
    make = ["make", "-sC", tree, "ARCH=arm64", "LLVM=-22", "HOSTCC=cc"]

    def prepare(folder):
        subprocess.run([*make, f"O={folder}", "defconfig", "prepare"], check=True)

    flags = f"-gmlt -fdebug-info-for-profiling -fprofile-sample-use={profile}"
    flags += " -Rpass-analysis=sample-profile -Rpass=sample-profile"
    command = [*make, f"O={cached(tree.with_name(tree.name + '-built'), prepare)}"]
    command += [f"KCFLAGS={flags}", "fs/pipe.o"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    applied = re.findall(r"fs/pipe\.c:(\d+):\d+: remark: Applied (\d+) samples", done.stderr)
    lines = (tree / "fs/pipe.c").read_text().splitlines()
    start = next(n for n, line in enumerate(lines, 1) if line.startswith("pipe_write("))
    lock = next(n for n, line in enumerate(lines, 1) if n > start and "mutex_lock(" in line)
    entry = linux.symbols(run.vmlinux).address["pipe_write"] + run.slide
    calls = sum(count for (_, target), count in run.branches.items() if target == entry)
    print(f"\n{len(applied)} remarks; pipe_write ran {calls} times")
    assert llvm_heads(profile)["pipe_write"] == pytest.approx(calls, rel=0.1)
    assert {int(count) for line, count in applied if int(line) == lock} == {calls}
