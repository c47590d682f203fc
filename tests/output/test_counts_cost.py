"""What a counts file costs to write and to read is bounded by what it holds."""

import gzip
import resource
import subprocess
from collections import Counter

import pytest

import recorder
from support import PROJECT, SANITIZED, convert, run
from support.twins import twin
from viewers import builds

FIRST = 1 << 40
# A stall is minutes long. The limit only keeps it from holding up the other tests.
NO_STALL = {resource.RLIMIT_CPU: 20}


def write(path, version, tables):
    app = builds.inlined("lld")
    build_id = "".join(f"\\x{byte:02x}" for byte in app.elf.build_id)
    head = f'basis: RAW binaries {{ build_id: "{build_id}" path: "/app" }} events {{ name: "x" }}'
    text = f'magic: "auxprof counts" version: {version} '
    text += f"{head} {tables}" if version == 1 else f"head {{ {head} }} {tables}"
    command = ["protoc-c", "--encode=auxprof.file.Counts", "counts.proto"]
    message = subprocess.check_output(command, input=text.encode(), cwd=PROJECT / "proto")
    path.write_bytes(gzip.compress(message))
    return app


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(("rows", "length"), [(1, 1 << 38), (4000, 1 << 20)])
def test_ranges_that_run_past_their_binary(version, rows, length, tmp_path):
    file, columns = tmp_path / "in", f"length: {[length] * rows} entry: {[0] * rows}"
    columns += f" count: {[4096] * rows}"
    if version == 1:
        starts = [FIRST + n * (length + 4) for n in range(rows)]
        tables = f"ranges {{ start: {starts} {columns} }} branches {{}} frames {{}} stacks {{}}"
    else:
        tables = f"chunks {{ ranges {{ step: {[FIRST] + [length + 4] * (rows - 1)} {columns} }} }}"
    app = write(file, version, tables)
    for command in (["convert", "-fclang"], ["convert", "-fgcc"], ["report", "--by=line"]):
        arguments = [*command, file, "-o", tmp_path / "out", "--binary"]
        refused = run(*arguments, app.file, status=1, limits=NO_STALL)
        assert "can account for" in refused.stderr
        assert "can account for" not in run(*arguments, "app", status=None, limits=NO_STALL).stderr
    assert convert("-fautofdo", "--binary=app", file).stdout.startswith(f"{rows}\n0-{length:x}:1\n")


@pytest.mark.parametrize(
    ("rows", "instructions", "depth", "names"),
    [
        (4000, 1 << 20, 0, ["pprof", "folded"]),
        (1, 1 << 20, 4000, ["pprof", "folded"]),
        (4000, 1, 1 << 20, ["pprof", "folded", "counts", "autofdo"]),
    ],
)
def test_stacks_that_stand_for_endless_work(rows, instructions, depth, names, tmp_path):
    leaves = [FIRST + 4 * n * instructions for n in range(rows)]
    columns = f"event: {[0] * rows} kept: {[0] + [depth] * (rows - 1)}"
    columns += f" added: {[depth] + [0] * (rows - 1)} leaf: {leaves}"
    columns += f" instructions: {[instructions] * rows} value: {[1] * rows} samples: {[0] * rows}"
    write(tmp_path / "in", 2, f"chunks {{ stacks {{ {columns} return_place: {[0] * depth} }} }}")
    for name in names:
        arguments = ["-f", name, tmp_path / "in", "-o", tmp_path / name]
        result = convert(*arguments, status=1, limits=NO_STALL)
        assert "can account for" in result.stderr or "2^32 frames" in result.stderr


DEEP = """
volatile unsigned long sink;
static unsigned long state = 88172645463325252;
__attribute__((noipa)) void left(long n), right(long n);
static inline __attribute__((always_inline)) void descend(long n)
{
    state ^= state << 13, state ^= state >> 7, state ^= state << 17;
    if (n)
        (state & 64 ? left : right)(n - 1);
    sink++;
}
void left(long n) { descend(n); }
void right(long n) { descend(n); }
int main(void) { for (int i = 0; i < %d; i++) left(%d); }
"""


def record_deep(folder, times, depth, **options):
    (folder / "deep.c").write_text(DEEP % (times, depth))
    command = ["aarch64-linux-gnu-gcc", "-O1", "-static", "-Wl,--build-id", "deep.c", "-o", "deep"]
    subprocess.run(command, cwd=folder, check=True)
    program = recorder.install(folder / "deep", folder / "root")
    return recorder.record(recorder.Command(program), folder / "perf.data", mode="full", **options)


def test_the_stacks_of_deep_recursion_are_the_true_ones(data, tmp_path):
    truth = record_deep(tmp_path, 3, 200)
    options = ["--symfs", truth.root, "--itrace=g9", "-o"]
    inputs = [data, twin(data, tmp_path / "twin.data", 1)]
    parts = [path.with_suffix(".counts") for path in inputs]
    for path, part in zip(inputs, parts):
        convert(path, *options, part)
    convert(*inputs, *options, tmp_path / "all.counts")
    assert convert("-fcounts", *parts).data == (tmp_path / "all.counts").read_bytes()
    found = Counter()
    for line in convert("-ffolded", "--symfs", truth.root, parts[0]).stdout.splitlines():
        stack, count = line.rsplit(maxsplit=1)
        found[tuple(stack.split(";")[-10:])] += int(count)
    expected, functions = Counter(), recorder.Elf(tmp_path / "deep").functions
    names = {
        at: name
        for name in ("left", "right")
        for at in range(functions[name].address, functions[name].address + functions[name].size)
    }
    for stack, count in truth.total.stacks().items():
        expected[tuple(names.get(frame.address) for frame in stack[9::-1])] += count
    deep = [stack for stack in expected if len(stack) == 10 and set(stack) <= {"left", "right"}]
    assert len(deep) > 300 and all(found[stack] == expected[stack] for stack in deep)


@pytest.mark.skipif(SANITIZED, reason="the sanitizers reserve terabytes")
def test_deep_recursion_is_not_spelled_out_in_memory(data, tmp_path):
    """Its 30,000 stacks of 127 callers have next to no beginning in common."""
    truth = record_deep(tmp_path, 20, 1500, truth="none")
    limits = {resource.RLIMIT_AS: 150 << 20}
    convert(data, "--symfs", truth.root, "-j1", "-o", tmp_path / "out.counts", limits=limits)
    assert len(gzip.decompress((tmp_path / "out.counts").read_bytes())) > 25_000 * 100 * 6
