"""Prints the figures for compilers' profiles: python3 -m benchmark.compiler_profiles, in tests/."""

import argparse
import statistics
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import recorder
from compilers.profiles import llvm_totals
from compilers.readings import overlap
from optimisers.tools import llvm_tool, run
from optimisers.workloads import HERE as WORKLOADS
from support import AUXPROF, environment

from .inputs import made, recorded

Command = Sequence[str | Path]
PROFGEN = (llvm_tool("llvm-profgen"), "--binary=unstripped", "-o=theirs")


def measure(commands: Sequence[Command], folder: Path) -> tuple[float, float]:
    """The processor's seconds for the commands in turn, and the most MiB that any of them needs."""
    seconds, peak = 0.0, 0.0
    for command in commands:
        timed = ["/usr/bin/time", "-f%U %S %M", "-oused", *command]
        subprocess.run(timed, cwd=folder, env=environment(), check=True, capture_output=True)
        user, system, kib = map(float, (folder / "used").read_text().split())
        seconds, peak = seconds + user + system, max(peak, kib / 1024)
    return seconds, peak


class Subject:
    """A Debian program, its recording, and a copy with its debug file merged for llvm-profgen."""

    def __init__(self, program: recorder.Program, recording: Path, folder: Path) -> None:
        self.program, self.recording, self.folder = program, recording, folder
        build_id = program.elf.build_id.hex()
        debug = program.root / f"usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"
        run("eu-unstrip", program.file, debug, "-o", folder / "unstripped")

    def convert(self, output: str, *options: str) -> Command:
        where = (f"--symfs={self.program.root}", f"--binary={self.program.file}")
        return [AUXPROF, "convert", "-j1", *where, *options, "-o", output, self.recording]

    def compare(self, label: str, ours: Command, theirs: Sequence[Command], runs: int) -> None:
        """Ours runs before and after each run of the peer."""
        own, other = [measure([ours], self.folder)], []
        for _ in range(runs):
            other.append(measure(theirs, self.folder))
            own.append(measure([ours], self.folder))
        (seconds, peak), (slow, large) = (
            [statistics.median(column) for column in zip(*rows)] for rows in (own, other)
        )
        totals = overlap(llvm_totals(self.folder / "ours"), llvm_totals(self.folder / "theirs"))
        print(
            f"| {label} | {seconds:.2f} s, {peak:.0f} MiB | {slow:.1f} s, {large:.0f} MiB "
            f"| {slow / seconds:.1f} | {totals:.1%} |",
            flush=True,
        )

    def flat(self, label: str, runs: int) -> None:
        profgen = (*PROFGEN, "--unsymbolized-profile=app.llvm", "--use-offset=0")
        theirs = [self.convert("app.llvm", "-fllvm"), profgen]
        self.compare(label, self.convert("ours", "-fclang"), theirs, runs)

    def contexts(self, label: str, history: str, own: Sequence[str]) -> None:
        """The peer's contexts are left as they are: with its pre-inliner it takes longer still."""
        whole = ("--csspgo-preinliner=0", "--gen-cs-nested-profile=0")
        script = self.convert("app.script", "-fperfscript", f"--itrace={history}")
        theirs = [script, (*PROFGEN, "--perfscript=app.script", *whole)]
        self.compare(label, self.convert("ours", "-fclang", "--contexts", *own), theirs, 1)


def python(folder: Path) -> Subject:
    """About 20 MB of samples."""
    root = recorder.debian_root("python3.11", "python3.11-dbg")
    program = recorder.Program(root, "/usr/bin/python3.11")
    script = (WORKLOADS / "load.py").read_bytes()
    command = recorder.Command(program, ["-B", "-S", "-", "8"], script)
    return Subject(program, recorded("python3.11", lambda: command, period=400_009), folder)


def ceph(folder: Path) -> Subject:
    """It needs a cluster to do more than start, but that runs code in nearly every unit."""
    root = recorder.debian_root("ceph-mds", "ceph-mds-dbg")
    program = recorder.Program(root, "/usr/bin/ceph-mds")
    command = recorder.Command(program, ["--version"])
    return Subject(program, recorded("ceph-mds", lambda: command, mode="full"), folder)


def many_binaries(count: int) -> Path:
    """A recording of that many builds of one program, each with one sample and one branch."""
    program = recorder.build("calls", "tiny")
    code, start = program.elf.code_segments[0], program.elf.functions["calls_leaf"].address
    data, old = program.file.read_bytes(), program.elf.build_id

    def make(folder: Path) -> None:
        event = recorder.Event("cycles")
        ids = [recorder.BuildId(f"/app{n}", (n + 1).to_bytes(20, "big")) for n in range(count)]
        with recorder.PerfWriter(folder / "perf.data", [event], build_ids=ids) as out:
            for n in range(count):
                who = recorder.Origin(n + 1, n + 1, n + 1)
                (folder / f"app{n}").write_bytes(data.replace(old, (n + 1).to_bytes(20, "big")))
                out.write(event.mmap2(who, code.address, code.size, code.offset, f"/app{n}"))
                out.write(event.sample(who, start))

    return made(f"binaries-{count}-{old.hex()[:12]}", make)


def directory(folder: Path) -> None:
    print("\n| Binaries | `-f bolt` to a directory, for each |\n|---|---|")
    for count in (1_000, 10_000):
        root = many_binaries(count)
        convert = [AUXPROF, "convert", "-j1", "-fbolt", f"--symfs={root}", f"-oout{count}"]
        seconds, _ = measure([[*convert, root / "perf.data"]], folder)
        assert len(list((folder / f"out{count}").iterdir())) == count
        print(f"| {count:,} | {seconds / count * 1e6:.0f} µs |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    usual = ["python", "contexts", "ceph", "directory"]
    parser.add_argument("sections", nargs="*", help=f"of {usual}, and whole-contexts (10 minutes)")
    parser.add_argument("--runs", type=int, default=3, help="of the peer, without contexts")
    arguments = parser.parse_args()
    sections = arguments.sections or usual
    print("| Profile | auxprof | Through llvm-profgen | Times as fast | Overlap of totals |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if "python" in sections:
            python(folder).flat("Python", arguments.runs)
        if "contexts" in sections:
            own = ["--itrace=G64L1024"]
            python(folder).contexts("Python, contexts of 1,024 branches", "G64L1024", own)
        if "whole-contexts" in sections:
            python(folder).contexts("Python, contexts of whole windows", "G65536L65536", [])
        if "ceph" in sections:
            ceph(folder).flat("ceph-mds", 1)
        if "directory" in sections:
            directory(folder)


if __name__ == "__main__":
    main()
