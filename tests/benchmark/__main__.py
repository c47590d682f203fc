"""Prints the tables of docs/speed.md: python3 -m benchmark AUXPROF [SECTION]..., in tests/."""

import argparse
import subprocess
import tempfile
from pathlib import Path

import support
from support import stack_copies
from support.snapshots import Snapshot

from . import inputs
from .formats import Formats
from .harness import Command, medians, megabytes, row, run, table
from .kernel import Kernels
from .large import large_programs, with_features


class Benchmark(Formats, Kernels):
    def peers(self) -> None:
        """One core, against the peers. They run on the smaller size, and are compared per byte."""
        formats = ["bolt", "pprof", "perfscript"]
        table(
            "Program", "MB", "`cat`", "Bare OpenCSD", "perf", *(f"`-f {name}`" for name in formats)
        )
        for name in inputs.PROGRAMS:
            small, large = inputs.small(name), inputs.large(name)
            bare: Command = [inputs.bare_client(), small, inputs.root()]
            counted = int(subprocess.check_output(list(map(str, bare))))
            assert counted == self.stats(self.convert(small))["branches"], "the peers disagree"
            perf = ["perf", "script", "-i", small.with_name("twin.data"), "--symfs", inputs.root()]
            perf += ["--itrace=i1000il64", "-F", "ip,brstack"]
            peers = [
                megabytes(small) / seconds for seconds in medians([bare, perf], self.peer_runs)
            ]
            ours = [["cat", large], *(self.convert(large, name=name) for name in formats)]
            cat, bolt, *others = (
                megabytes(large) / seconds for seconds in medians(ours, self.runs)
            )
            row(
                *(
                    name,
                    f"{megabytes(large):.0f}",
                    f"{cat:.0f} MB/s",
                    *(f"{r:.2f} MB/s" for r in peers),
                ),
                f"{bolt:.0f} MB/s: {bolt / peers[0]:.0f}× OpenCSD, {bolt / peers[1]:.0f}× perf",
                *(f"{rate:.0f} MB/s: {rate / peers[1]:.0f}× perf" for rate in others),
            )

    def workers(self) -> None:
        """Two processes at once show what the host's second core is worth in that minute."""
        table("Recording", "MB", "`-j1`", "`-j2`", "Speed-up", "Two processes")
        for name in inputs.PROGRAMS:
            for label, path in (
                ("AUX samples", inputs.large(name)),
                ("full trace", inputs.full(name)),
            ):
                alone = self.convert(path)
                pair = ["sh", "-c", 'o=$1; shift; "$@" -o "$o" & "$@" && wait $!', "sh"]
                pair += [str(self.scratch / "other"), *map(str, alone)]
                one, two, both = medians([alone, self.convert(path, jobs=2), pair], self.runs)
                row(
                    f"{name}, {label}",
                    f"{megabytes(path):.0f}",
                    f"{one:.3f} s",
                    f"{two:.3f} s",
                    f"{one / two:.2f}",
                    f"{2 * one / both:.2f}",
                )

    def growth(self) -> None:
        table("Smaller", "Larger", "Bytes", "Time", "Peak memory", "From a pipe")
        pairs = {
            (f"{name}, small", "large"): (inputs.small(name), inputs.large(name))
            for name in inputs.PROGRAMS
        }
        pairs["sqlite3, 200 MB", "2 GB"] = inputs.dense(2), inputs.dense(20)
        pairs["1,000 processes", "10,000"] = inputs.short_lived(1000), inputs.short_lived(10_000)
        for labels, paths in pairs.items():
            commands = [self.convert(path, jobs=2) for path in paths]
            before, after = medians(commands, self.runs)
            memory = [self.peak_mib(command) for command in commands]
            piped = [self.peak_mib(self.convert("-", jobs=2), path) for path in paths]
            row(
                *labels,
                f"{megabytes(paths[1]) / megabytes(paths[0]):.1f}×",
                f"{after / before:.1f}×",
                *(
                    f"{low:.0f} to {high:.0f} MiB, {high / low:.2f}×"
                    for low, high in (memory, piped)
                ),
            )

    def batches(self) -> None:
        table("Inputs", "MB", "Rate", "Share of one large", "Peak memory", "Open files needed")
        parts = inputs.split(1000)
        batches = [[inputs.large("sqlite3")], parts[::10], parts]
        commands = [self.convert(*paths, jobs=2) for paths in batches]
        rates = [megabytes(*paths) / s for paths, s in zip(batches, medians(commands, self.runs))]
        for paths, command, rate in zip(batches, commands, rates):
            row(
                *(
                    len(paths),
                    f"{megabytes(*paths):.0f}",
                    f"{rate:.0f} MB/s",
                    f"{rate / rates[0]:.0%}",
                ),
                *(f"{self.peak_mib(command):.0f} MiB", self.open_files(command)),
            )

    def open_files(self, command: Command) -> int:
        """The lowest limit under which nothing is lost."""
        for limit in range(4, 1024):
            try:
                run(["prlimit", f"--nofile={limit}", *command, "--strict"])
                return limit
            except subprocess.CalledProcessError:
                continue
        raise RuntimeError("it fails under every limit")

    def real_trace(self) -> Command:
        """The arguments that convert it, or none if it is not at hand."""
        folder = support.SHARED / "corpus/opencsd/etmv4/bugfix-exact-match"
        if not folder.exists():
            return []
        Snapshot(folder).write_full(self.scratch / "juno.data")
        return [self.scratch / "juno.data", "--symfs", self.scratch]

    def hardware(self) -> None:
        if not (arguments := self.real_trace()):
            return
        table("Real trace", "MB", "`--decoder opencsd`", "Native", "Speed-up")
        command = self.convert(*arguments)
        reference, native = medians([[*command, "--decoder=opencsd"], command], self.runs)
        row(
            "A compiler on a Juno board",
            f"{megabytes(self.scratch / 'juno.data'):.1f}",
            f"{reference:.3f} s",
            f"{native:.3f} s",
            f"{reference / native:.0f}",
        )

    def unwinding(self) -> None:
        """A real recording, made now, of a C++ program without frame pointers."""
        data = self.scratch / "dwarf.data"
        stack_copies.record_here(data, 2_000_000).check_returncode()
        ours = [self.auxprof, "convert", "-ffolded", "-j1", data]
        perf = stack_copies.perf_script(data, "comm,ip,sym")
        times = medians([ours, perf], self.runs)
        table("Samples", "MB", "`-f folded`", "`perf script --no-inline`", "Speed-up")
        sizes = f"{self.stats(ours)['samples']:,}", f"{megabytes(data):.0f}"
        row(*sizes, *(f"{seconds:.2f} s" for seconds in times), f"{times[1] / times[0]:.1f}")

    def verify(self) -> None:
        """Slow: OpenCSD decodes every input. A window on which the two differ ends the run."""
        table("Input", "Windows", "Verified")
        cases = {
            f"{name}, {label}": [recording(name)]
            for name in inputs.PROGRAMS
            for label, recording in (
                ("small", inputs.small),
                ("large", inputs.large),
                ("full trace", inputs.full),
            )
        }
        cases["sqlite3, 200 MB"], cases["sqlite3, 2 GB"] = [inputs.dense(2)], [inputs.dense(20)]
        cases["sqlite3, in 1,000 files"] = inputs.split(1000)
        cases |= {f"{n:,} processes": [inputs.short_lived(n)] for n in (1000, 10_000)}
        options: dict[str, Command] = {name: [*paths, "--strict"] for name, paths in cases.items()}
        for label, (path, root) in (large_programs() | with_features()).items():
            options[label] = [path, "--symfs", root]
        if real := self.real_trace():
            options["A compiler on a Juno board"] = real
        for label, arguments in options.items():
            stats = self.stats(self.convert(*arguments, "--decoder=verify", jobs=2))
            row(label, stats["windows"], stats["windows_verified"])
            assert (
                stats["windows_verified"] == stats["windows_native"] > 0
            ), "some were not compared"


def main() -> None:
    sections = ["formats", "stacks", "budget", "peers", "large", "features", "workers", "growth"]
    sections += ["batches", "each"]
    sections += ["totals", "kernel", "lists", "hardware", "unwinding", "verify"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("auxprof", type=Path)
    parser.add_argument("sections", nargs="*", help=f"quick, or of {', '.join(sections)}")
    parser.add_argument("--baseline", type=Path, help="another auxprof, for the section quick")
    parser.add_argument("--runs", type=int, default=7)
    parser.add_argument("--peer-runs", type=int, default=3)
    options = parser.parse_args()
    if not set(options.sections) <= {"quick", *sections}:
        parser.error(f"the sections are quick, {', '.join(sections)}")
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = Benchmark(
            options.auxprof.resolve(), Path(scratch), options.runs, options.peer_runs
        )
        benchmark.baseline = options.baseline and options.baseline.resolve()
        for section in options.sections or sections:
            getattr(benchmark, section)()


main()
