"""The sections on what the README shows: its recording, its formats, and pprof's part."""

import subprocess
from collections import Counter
from pathlib import Path

import recorder
from viewers import pprof

from . import compilers, generated, inputs
from .harness import Command, medians, megabytes, row, run, table
from .large import Input, LargePrograms

PROGRAMS = ["sqlite3", *compilers.NAMES]
FIRST = {"period": recorder.Options.period, **recorder.FIRST_COMMAND}
SHOWN = ["bolt", "pprof", "folded", "perfetto"]  # Debian's binaries have no lines for -f clang


def first(name: str, scale: int = 1) -> Input:
    if name not in compilers.NAMES:
        return inputs.recording(name, scale, **FIRST), inputs.root()
    command = compilers.command_of(name, compilers.SAMPLED_SOURCE)
    return inputs.recorded(name, lambda: command, **FIRST), compilers.root()


def for_stacks() -> dict[str, tuple[Input, list[str]]]:
    """Each recording, and its options."""
    found: dict[str, tuple[Input, list[str]]] = {}
    for name in PROGRAMS:
        if name in compilers.NAMES:
            root, samples = compilers.root(), compilers.samples(name, 20)
            full = compilers.full(name)
        else:
            root, samples = inputs.root(), inputs.small(name)
            full = inputs.recording(name, 1, mode="full", aux_size=32 << 20)
        found[f"{name}, strobed"] = first(name), []
        found[f"{name}, `--basis trace`"] = (samples, root), ["--basis=trace"]
        found[f"{name}, full trace"] = (full, root), []
    flat = generated.recording(20_000), generated.program(20_000).root
    return found | {"20,000 functions, `--basis trace`": (flat, ["--basis=trace"])}


def counts_of(path: Path) -> tuple[Counter[bytes], Counter[bytes]]:
    """Each function's own count in folded stacks, and that with its callees."""
    own: Counter[bytes] = Counter()
    inclusive: Counter[bytes] = Counter()
    with path.open("rb") as lines:
        for stack, _, value in (line.rpartition(b" ") for line in lines):
            frames = stack.split(b";")
            own[frames[-1]] += int(value)
            inclusive.update(dict.fromkeys(frames, int(value)))
    return own, inclusive


class Formats(LargePrograms):
    def opening(self) -> tuple[float, float]:
        """The seconds and MiB that pprof takes for the latest profile."""
        command = [pprof.executable(), "-top", "-symbolize=none", self.scratch / "pprof"]
        return run(command), self.peak_mib(command, runs=1)

    def formats(self) -> None:
        names = [*(f"`-f {name}`" for name in SHOWN), "`report`"]
        table("Program", "MB", "perf", "Bare OpenCSD", *names, "pprof opens it")
        for name in PROGRAMS:
            data, root = source = first(name)
            perf: Command = ["perf", "script", "-i", data, "--symfs", root, "--itrace=i1000il64"]
            peers = [[*perf, "-F", "ip"], [inputs.bare_client(), data, root]]
            counted = int(subprocess.check_output(list(map(str, peers[1]))))
            assert counted == self.stats(self.on(source))["branches"], "the peers disagree"
            ours = [self.on(source, shown) for shown in SHOWN]
            ours.append([self.auxprof, "report", "-j1", "--symfs", root, data])
            times = medians(peers, self.peer_runs)
            row(
                *(name, f"{megabytes(data):.0f}", *(f"{seconds:.1f} s" for seconds in times)),
                *(f"{s:.2f} s: {times[0] / s:.0f}×" for s in medians(ours, self.runs)),
                "{:.1f} s, {:.0f} MiB".format(*self.opening()),
            )

    def stacks(self) -> None:
        times = ["`-f bolt`", "`-f pprof`", "`-f folded`", "`-j2` gains"]
        table("Recording", "MB", *times, "Memory", "pprof's memory")
        for label, (source, options) in for_stacks().items():
            ways = ("pprof", 1), ("folded", 1), ("pprof", 2)
            commands = [self.on(source), *([*self.on(source, *way), *options] for way in ways)]
            counts, one, text, two = medians(commands, self.peer_runs)
            memory = [self.peak_mib(command, runs=1) for command in commands[:3]]
            row(
                *(label, f"{megabytes(source[0]):.0f}", f"{counts:.2f} s"),
                *(f"{one / counts:.1f}×", f"{text / counts:.1f}×", f"{one / two:.2f}"),
                *(f"{max(memory[1:]) / memory[0]:.1f}×", f"{self.opening()[1]:.0f} MiB"),
            )

    def budget(self) -> None:
        """Against --max-stacks 0, in instructions."""
        table("Recording", "Worst own count", "Worst inclusive share, in points")
        for label, (source, options) in list(for_stacks().items())[:-1]:
            results = []
            for limit in [], ["--max-stacks=0"]:
                run([*self.on(source, "folded", 2), "--event=instructions", *options, *limit])
                results.append(counts_of(self.scratch / "folded"))
            differences = ((a - b) + (b - a) for a, b in zip(*results))
            own, inclusive = (max(found.values(), default=0) for found in differences)
            row(label, own, f"{100 * inclusive / results[1][0].total():.2f}")
