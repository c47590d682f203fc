"""The project as users get it: from a tarball or a clone, installed, and built for Arm."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from collections import Counter

import pytest

from support import conda, example
import recorder
from support import AUXPROF, PROJECT, convert, parse_jsonl

JOBS = f"-j{os.cpu_count()}"
ON_THE_EXAMPLE = [example.RECORDING, "--binary", example.BINARY]


def call(*command, cwd=None, **variables):
    done = subprocess.run(command, cwd=cwd, env={**os.environ, **variables}, capture_output=True)
    assert done.returncode == 0, (done.stdout[-2000:] + done.stderr[-4000:]).decode(errors="replace")
    return done.stdout


@pytest.fixture(scope="module")
def truth():
    return example.truth()


@pytest.fixture(scope="module")
def tarball(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    call(PROJECT / "configure", cwd=folder)
    call("make", "dist", cwd=folder)
    return next(folder.glob("auxprof-*.tar.gz"))


def unpack(tarball, folder):
    folder.mkdir()
    call("tar", "-xf", tarball, "--strip-components=1", "-C", folder)
    return folder


def test_the_quick_start(truth):
    output = call(PROJECT / "examples/quickstart.sh").decode()
    written = sorted((PROJECT / "build/example").iterdir())
    assert [path.suffix for path in written] == [".autofdo", ".json", ".pa", ".gz", ".pftrace"]
    report, _, files = output.partition("$ build/auxprof report")[2].partition("Written in")
    assert " calls_hot\n" in report and all(path.name in files for path in written)
    assert len(output.splitlines()) < 45 and (PROJECT / "build/quickstart.log").stat().st_size
    top = call("go", "tool", "pprof", "-top", "-sample_index=0", written[3]).decode()
    hot = sum(recorder.Elf(example.BINARY).function_at(s.ip) == "calls_hot" for s in truth.samples)
    assert f"of {len(truth.samples)} total" in top and hot > 0 and "calls_hot" in top


def test_installing_a_clone_under_a_prefix(truth, tmp_path):
    """`make distcheck` installs and runs the tarball."""
    source, prefix = tmp_path / "source", tmp_path / "prefix"
    if not (PROJECT / ".git").exists():
        pytest.skip("not a git checkout")
    call("git", "clone", f"file://{PROJECT}", source)
    call("autoreconf", "-i", cwd=source)
    call("./configure", f"--prefix={prefix}", "CFLAGS=-O0", cwd=source)
    call("make", JOBS, "install", cwd=source)
    call("rm", "-rf", source)

    samples = parse_jsonl(
        call(prefix / "bin/auxprof", "convert", *ON_THE_EXAMPLE, "-f", "jsonl").decode()
    )
    assert [sample["branches"] for sample in samples] == [s.branches[:64] for s in truth.samples]
    result = json.loads(call(prefix / "bin/auxprof", "report", *ON_THE_EXAMPLE, "--json"))
    assert result["total"] == sum(sample.instructions for sample in truth.samples)
    version = call(prefix / "bin/auxprof", "--version").split()[1]
    assert call(prefix / "bin/auxprof-fleet", "--version").split() == [b"auxprof-fleet", version]
    for path in (
        "man/man1/auxprof.1",
        "man/man1/auxprof-fleet.1",
        "man/man3/libauxprof.3",
        "bash-completion/completions/auxprof",
    ):
        assert (prefix / "share" / path).stat().st_size
    symbols = call("nm", "-D", "--defined-only", "-j", prefix / "lib/libauxprof.so.0").decode()
    exported = [name for name in symbols.split() if not name.startswith("AUXPROF_")]
    header = (prefix / "include/auxprof.h").read_text()
    assert all(name.split("@@AUXPROF_")[0] + "(" in header for name in exported)
    assert "auxprof_convert@@AUXPROF_0.1" in exported

    def build_and_run(program, *arguments):
        flags = call(
            "pkg-config", "--cflags", "--libs", "auxprof", PKG_CONFIG_PATH=f"{prefix}/lib/pkgconfig"
        )
        call("cc", PROJECT / program, *flags.split(), "-o", tmp_path / "client")
        inputs = [example.RECORDING, example.BINARY, *arguments]
        return call(tmp_path / "client", *inputs, LD_LIBRARY_PATH=f"{prefix}/lib").decode()

    hottest = Counter(branch for sample in truth.samples for branch in sample.branches[:64])
    branch, *functions = build_and_run("examples/hottest.c").splitlines()
    source_address, _, target, count = branch.replace(":", "").split()[:4]
    assert [line.split()[-1] for line in functions] == [r["function"] for r in result["rows"][:5]]
    assert int(functions[0].split()[0]) == result["rows"][0]["count"]
    assert hottest[int(source_address, 16), int(target, 16)] == int(count) == max(hottest.values())
    lines = build_and_run("tests/support/library_client.c", tmp_path / "calls.pa").splitlines()
    for line, s in zip(lines, truth.samples, strict=True):
        fields = [s.comm, s.event, s.pid, s.tid, s.cpu, s.time, s.period, s.ip, *s.callers[:16]]
        assert line.split() == list(
            map(str, fields + [a for pair in s.branches[:64] for a in pair])
        )
    assert (tmp_path / "calls.pa").read_bytes() == convert(*ON_THE_EXAMPLE, "-f", "bolt").data


def cross_compiler(root):
    """GCC 15 where it can be had, so that the build is also one with a newer compiler."""
    if not shutil.which("micromamba"):
        return f"aarch64-linux-gnu-gcc --sysroot={root}"
    gcc = conda.environment("gcc_impl_linux-aarch64=15.2") / "bin/aarch64-conda-linux-gnu-gcc"
    # It does not know Debian's folders for each architecture.
    libraries = [f"{root}/{folder}/aarch64-linux-gnu" for folder in ("usr/lib", "lib")]
    flags = [f"-B{folder} -Wl,-rpath-link,{folder}" for folder in libraries]
    return f"{gcc} --sysroot={root} -isystem {root}/usr/include/aarch64-linux-gnu {' '.join(flags)}"


@pytest.fixture(scope="module")
def on_aarch64(tarball, tmp_path_factory):
    """A command that runs a cross-built auxprof under QEMU."""
    libraries = ["opencsd", "protobuf-c", "zstd", "elf", "dw", "iberty", "archive"]
    libraries += ["xxhash", "utf8proc"]
    root = recorder.debian_root("zlib1g-dev", *(f"lib{name}-dev" for name in libraries))
    source = unpack(tarball, tmp_path_factory.mktemp("aarch64") / "source")
    call(
        *("./configure", "--host=aarch64-linux-gnu", "--disable-shared", "--enable-static"),
        *("--enable-werror", f"CC={cross_compiler(root)}", "CFLAGS=-O1"),
        "PKG_CONFIG=pkg-config",
        cwd=source,
        PKG_CONFIG_LIBDIR=f"{root}/usr/lib/aarch64-linux-gnu/pkgconfig",
        PKG_CONFIG_SYSROOT_DIR=str(root),
    )
    call("make", JOBS, cwd=source)
    words = shlex.join(["qemu-aarch64", "-L", str(root), str(source / "auxprof")])
    (source / "emulated").write_text(f'#!/bin/sh\nexec {words} "$@"\n')
    (source / "emulated").chmod(0o755)
    return source / "emulated"


def test_it_gives_the_same_output_on_aarch64(on_aarch64):
    names = "pprof chrome perfetto bolt clang gcc callgraph autofdo llvm perfscript perfdata folded"
    commands = [["convert", "-f", name] for name in [*names.split(), "jsonl", "counts", "calls"]]
    commands += [["convert", "--basis=trace"], ["diff", "--json", example.RECORDING]]
    commands += [["report", "--json", f"--by={by}"] for by in ("line", "loop", "branch", "call")]
    for command in commands:
        arguments = [*command, *ON_THE_EXAMPLE, "--decoder=verify", "-j2"]
        assert call(on_aarch64, *arguments) == call(AUXPROF, *arguments), command


def test_some_tests_pass_on_aarch64(on_aarch64):
    """Decoding against the truth, names, and the arithmetic of cycles."""
    files = ["tests/decode/test_code_ends.py", "tests/output/test_folded.py", "tests/report"]
    chosen = "test_code_ends or test_folded or by_loop or (cycles_per and options1)"
    command = [sys.executable, "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider", "-k", chosen]
    assert b" 0 failed" in call(*command, *files, cwd=PROJECT, AUXPROF=str(on_aarch64))
