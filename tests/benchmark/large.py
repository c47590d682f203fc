"""The sections on large programs, and on the kinds of trace that cost more."""

import filecmp
import resource
import shutil
import subprocess
from pathlib import Path
from typing import Any

import recorder
from support.twins import twin

from . import compilers, generated, inputs
from .harness import Command, Harness, medians, megabytes, row, run, table

Input = tuple[Path, Path]  # a recording, and the root of its binaries
FEATURES: dict[str, dict[str, Any]] = {
    "return stack": {"return_stack": True},
    "dense timestamps": {"dense_timestamps": True},
}


def large_programs(sizes: tuple[int, ...] = (20, 200)) -> dict[str, Input]:
    found = {
        f"{name}, {size} MB": (compilers.samples(name, size), compilers.root())
        for name in compilers.NAMES
        for size in sizes
    }
    return found | {
        f"{count:,} functions": (generated.recording(count), generated.program(count).root)
        for count in (20_000, 200_000)
    }


def featured(name: str, **options: Any) -> Input:
    if name in compilers.NAMES:
        return compilers.samples(name, 20, **options), compilers.root()
    return inputs.recording(name, 2, period=40_009, **options), inputs.root()


def with_features() -> dict[str, Input]:
    return {
        f"{name}, {feature}": featured(name, **options)
        for name in ("sqlite3", "cc1plus")
        for feature, options in FEATURES.items()
    }


def processor_seconds(command: Command) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run(command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


class LargePrograms(Harness):
    def on(self, source: Input, name: str = "bolt", jobs: int = 1) -> Command:
        return self.convert(source[0], "--symfs", source[1], name=name, jobs=jobs)

    def against_bare(self, source: Input) -> tuple[float, float]:
        """Ours runs before and after each run of the peer, which takes up to a minute."""
        bare, ours = [str(part) for part in (inputs.bare_client(), *source)], self.on(source)
        counted = self.scratch / "counted"
        times = [medians([ours], self.runs)[0]]
        peer = []
        for _ in range(self.peer_runs):
            peer.append(run(["sh", "-c", 'o=$1; shift; "$@" > "$o"', "sh", counted, *bare]))
            times.append(medians([ours], self.runs)[0])
        assert int(counted.read_text()) == self.stats(ours)["branches"], "the peers disagree"
        return sorted(peer)[len(peer) // 2], (sum(times) / len(times))

    def large(self) -> None:
        scaling = ["`-j2` gains", "`-j64`: memory", "`-j64`: processor time"]
        table("Program", "Bare OpenCSD", "`-j1`", "Speed-up", "Peak memory", *scaling)
        for label, source in large_programs().items():
            bare, ours = self.against_bare(source)
            one, two, many = (self.on(source, jobs=jobs) for jobs in (1, 2, 64))
            alone, paired = medians([one, two], self.runs)
            rounds = [processor_seconds(many) / processor_seconds(one) for _ in range(self.runs)]
            peak = self.peak_mib(one)
            row(
                *(label, f"{bare:.1f} s", f"{ours:.2f} s", f"{bare / ours:.1f}", f"{peak:.0f} MiB"),
                f"{alone / paired:.2f}",
                f"{self.peak_mib(many) / peak:.1f}×",
                f"{sorted(rounds)[self.runs // 2]:.2f}×",
            )

    def features(self) -> None:
        table("Program", "Trace", "Bytes a branch", "Time a branch", "Of plain trace")
        for name in ("sqlite3", "cc1plus"):
            kinds = {"plain": {}} | FEATURES
            commands = [self.on(featured(name, **options)) for options in kinds.values()]
            stats = [self.stats(command) for command in commands]
            costs = [t / s["branches"] for t, s in zip(medians(commands, self.runs), stats)]
            for kind, found, cost in zip(kinds, stats, costs):
                used = found["trace_bytes"] - found["bytes_padding"] - found["bytes_before_sync"]
                size = f"{used / found['branches']:.2f}"
                row(name, kind, size, f"{cost * 1e9:.1f} ns", f"{cost / costs[0]:.2f}×")

    def each(self) -> None:
        """A large input must leave nothing behind that slows the small ones."""
        table("`--each`", "`-j1`", "`-j2`", "Speed-up")
        small, (first, root) = inputs.split(1000), large_programs((20,))["20,000 functions"]
        cases = {"1,000 small": small, "1 large": [first], "Both, large first": [first, *small]}
        for label, paths in cases.items():
            arguments = [*paths, "--each", "--search", root]
            commands = [self.convert(*arguments, name="counts", jobs=jobs) for jobs in (1, 2)]
            one, two = medians(commands, self.peer_runs)
            row(label, f"{one:.2f} s", f"{two:.2f} s", f"{one / two:.2f}")
            shutil.rmtree(self.scratch / "counts")

    def counts_of_build(self, program: recorder.Program, recording: Path, number: int) -> Path:
        """The same code and trace under another build ID."""
        old, total = program.elf.build_id, self.scratch / f"{number}.counts"
        binary, data = self.scratch / program.file.name, self.scratch / "build.data"
        for source, copy in ((program.file, binary), (recording, data)):
            copy.write_bytes(source.read_bytes().replace(old, bytes([number]) + old[1:]))
        run([*self.on((data, self.scratch), "counts", 2), "-o", total, "--strict"])
        return total

    def totals(self) -> None:
        table("Ten counts files of 200,000 functions", "MB", "Time", "Peak memory")
        program, recording = generated.program(200_000), generated.recording(200_000)
        builds = [self.counts_of_build(program, recording, number) for number in range(10)]
        copies = [self.scratch / f"copy{n}.counts" for n in range(10)]
        for number, copy in enumerate(copies):
            data = twin(recording, self.scratch / "twin.data", number)
            run([*self.on((data, program.root), "counts", 2), "-o", copy, "--strict"])
        for label, paths in (("One build", copies), ("Ten builds", builds)):
            command = [*self.convert(*paths, name="counts", jobs=2), "--strict"]
            seconds, peak = run(command), self.peak_mib(command, runs=1)
            row(label, f"{megabytes(*paths):.0f}", f"{seconds:.1f} s", f"{peak:.0f} MiB")

    def quick(self) -> None:
        """For tuning: one of each kind of input, against another build or else the bare client."""
        sources = {name: (inputs.large(name), inputs.root()) for name in inputs.PROGRAMS}
        sources |= large_programs((20,)) | with_features()
        table("Input", "Peer", "`-j1`", "Speed-up", "Same bytes")
        for label, source in sources.items():
            ours, other = self.on(source), self.scratch / "other"
            if not self.baseline:
                (seconds,) = medians([ours], self.runs)
                is_short = megabytes(source[0]) < 50
                peer = run([inputs.bare_client(), *source]) if is_short else None
                shown = (f"{peer:.3f} s", f"{peer / seconds:.2f}") if peer else ("", "")
                row(label, shown[0], f"{seconds:.3f} s", shown[1], "")
                continue
            for folder in (other, self.scratch / "bolt"):
                subprocess.run(["rm", "-rf", folder], check=True)
            peer, seconds = medians([[self.baseline, *ours[1:], "-o", other], ours], self.runs)
            names = [path.name for path in other.iterdir()]
            same = filecmp.cmpfiles(other, self.scratch / "bolt", names, shallow=False)[0]
            ratio = f"{peer / seconds:.2f}"
            row(label, f"{peer:.3f} s", f"{seconds:.3f} s", ratio, f"{len(same)} of {len(names)}")
