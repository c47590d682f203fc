"""Prints how far partial trace, and what report and diff say of it, is from the truth.

In tests/: python3 -m viewers.partial [first|errors]. The results are kept in the tests' cache.
"""

import dataclasses
import functools
import pickle
import re
import shutil
import statistics
import struct
import subprocess
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import recorder
from benchmark import compilers
from optimisers.tools import branches_of, overlap
from optimisers.workloads import Workload, debian_workloads
from recorder import Counts, Location
from recorder.cache import cache_dir, cached, digest
from support import edges_in

from . import reports
from .estimates import Function, bounds_in, function_at

T = TypeVar("T")
WINDOWS = (220, 1000, 5000)
SLOWER = 0.2
NOP, BRANCH = 0xD503201F, 0x14000000


def remembered(name: str, make: Callable[[Path], T]) -> tuple[Path, T]:
    """A recording's path, and what `make` returned when it wrote that."""

    def fill(folder: Path) -> None:
        folder.mkdir()
        (folder / "result").write_bytes(pickle.dumps(make(folder / "perf.data")))

    folder = cached(cache_dir() / f"partial-{name}", fill)
    result: T = pickle.loads((folder / "result").read_bytes())
    return folder / "perf.data", result


@dataclasses.dataclass
class Subject:
    workload: Workload
    first: Path  # as the README records it
    counts: Counts
    inclusive: Counter[Function]

    @property
    def root(self) -> Path:
        return self.workload.command.program.root

    @property
    def program(self) -> recorder.Program:
        paths = (path for (path, _), _ in self.counts.branches)
        return recorder.Program(
            self.root, next(p for p in paths if Path(p).name.startswith(self.workload.binary))
        )

    def error(self, data: Path) -> tuple[float, dict[str, Any]]:
        """Of its branch counts, and the report's row for the binary."""
        true = edges_in(self.counts.branches, self.program.path)
        arguments = "--binary", self.program.file, "--symfs", self.root, data
        [row] = reports.report(*arguments)["binaries"]
        return 1 - overlap(branches_of(data, self.root, self.program.file), true), row


def subject_of(workload: Workload) -> Subject:
    def make(data: Path) -> tuple[Counts, Counter[Function]]:
        options = {**recorder.FIRST_COMMAND, "history_limit": 0}
        total = recorder.record(workload.command, data, **options).total
        function = functools.cache(functools.partial(function_at, workload.command.program.root))
        own: Counter[tuple[tuple[Location, ...], Function]] = Counter()
        for (callers, (first, last)), count in total.stack_blocks.items():
            own[callers, function(*first)] += count * ((last.address - first.address) // 4 + 1)
        inclusive: Counter[Function] = Counter()
        for (callers, leaf), count in own.items():
            for member in {leaf, *(function(path, at - 4) for path, at in callers if path)}:
                inclusive[member] += count
        total.stack_blocks.clear()
        return total, inclusive

    data, (counts, inclusive) = remembered(workload.name, make)
    return Subject(workload, data, counts, inclusive)


def first_command_row(subject: Subject) -> str:
    result = reports.report(
        "--inclusive", "--event=instructions", "--symfs", subject.root, subject.first
    )
    paths = {binary["name"]: binary["path"] for binary in result["binaries"]}
    found: Counter[Function] = Counter()
    for row in result["rows"]:
        if row["address"] and row["binary"] in paths:
            function = function_at(subject.root, paths[row["binary"]], int(row["address"], 16))
            found[function] += row["inclusive_share"]
    total = subject.counts.instructions
    errors = [abs(found[f] - n / total) for f, n in subject.inclusive.most_common(50)]
    error, row = subject.error(subject.first)
    return (
        f"| {subject.workload.name} | {total / 1e6:.0f} million | {1 - error:.1%} | "
        f"{row['estimated_overlap']:.1%} | {100 * statistics.mean(errors):.2f} | "
        f"{100 * max(errors):.2f} |"
    )


def modes(counts: Counts, windows: int) -> dict[str, dict[str, Any]]:
    period = counts.instructions // windows | 1
    return {
        "Strobing": {"mode": "full", "strobe_period": round(counts.cycles / windows / 5000)},
        "Pauses": {"mode": "pause", "period": 10_007, "resume_period": period},
        "Snapshots": {"mode": "snapshot", "period": period, "window": 4096, "sync_period": 1024},
        "Overflow": {"mode": "full", "overflow_period": period, "loss": period - 5000},
    }


def slowed(subject: Subject) -> tuple[recorder.Command, Path, int]:
    """A copy whose hottest function takes a detour through code of its own that never ran."""
    program, runs = subject.program, Counter[int]()
    for (path, address), count in subject.counts.addresses().items():
        runs[address] += count * (path == program.path)
    start, end = max(bounds_in(program.file), key=lambda b: sum(runs[at] for at in range(*b, 4)))
    own, code = range(start, end, 4), bytearray(program.file.read_bytes())
    segment = next(s for s in program.elf.code_segments if s.address <= start)
    shift = segment.offset - segment.address
    words = {at: struct.unpack_from("<I", code, at + shift)[0] for at in own}
    ran = "".join("01"[runs[at] > 0] for at in own)
    unused = max(re.finditer("0+", ran), key=lambda match: len(match[0]))
    extra, cave = SLOWER * sum(runs[at] for at in own), start + 4 * unused.start()
    # Arithmetic on registers means the same at any address.
    movable = [at for at in own if runs[at] and words[at] >> 25 & 7 == 5]
    moved, added = min(
        ((at, count) for at in movable for count in range(2, min(len(unused[0]), 30))),
        key=lambda choice: abs(runs[choice[0]] * choice[1] - extra),
    )
    assert abs(runs[moved] * added / extra - 1) < 0.1
    back = BRANCH | (moved + 4 - cave - 4 * (added - 1)) // 4 & 0x3FFFFFF
    struct.pack_into(f"<{added}I", code, cave + shift, *[NOP] * (added - 2), words[moved], back)
    struct.pack_into("<I", code, moved + shift, BRANCH | (cave - moved) // 4 & 0x3FFFFFF)
    code[code.index(program.elf.build_id)] ^= 1

    def make(root: Path) -> None:
        subprocess.run(["cp", "-al", subject.root, root], check=True)
        copy = recorder.Program(root, program.path).file
        copy.unlink()
        copy.write_bytes(code)
        shutil.copymode(program.file, copy)

    root = cached(cache_dir() / f"partial-slower-{subject.workload.name}", make)
    command = subject.workload.command
    command = dataclasses.replace(command, program=recorder.Program(root, command.program.path))
    return command, recorder.Program(root, program.path).file.parent, start


def recorded(command: recorder.Command, options: dict[str, Any]) -> Path:
    name = digest([str(command.program.file), repr(options)])
    return remembered(name, lambda data: recorder.record(command, data, truth="none", **options))[0]


def marked(rows: list[dict[str, Any]]) -> int:
    return sum(row["changed"] for row in sorted(rows, key=lambda row: -row["old_count"])[:100])


def error_rows(subject: Subject) -> None:
    command, symfs = subject.workload.command, ["--symfs", subject.root]
    slower, folder, start = slowed(subject)
    functions = reports.report("--binary", subject.program.file, subject.first, "-q")["rows"]
    name = next(row["function"] for row in functions if int(row["address"] or "0", 16) == start)
    for mode in modes(subject.counts, 1):
        paths = [recorded(command, modes(subject.counts, n)[mode]) for n in WINDOWS]
        cells = []
        for error, row in map(subject.error, paths):
            cells.append(f"{error:.1%}; {(1 - row['estimated_overlap']) / error:.2f}")
        options = modes(subject.counts, WINDOWS[-1] * 17 // 16)[mode]
        others = [*paths[:-1], recorded(command, options)]
        cells.append(str(max(marked(reports.diff(*symfs, paths[-1], o)["rows"]) for o in others)))
        pair = paths[-1], recorded(slower, options)
        rows = reports.diff(*symfs, "--search", folder, *pair)["rows"]
        row = next(row for row in rows if row["function"] == name)
        cells.append(f"{row['relative_change']:+.0%}, {'found' if row['changed'] else 'missed'}")
        print(f"| {subject.workload.name} | {mode} |", " | ".join(cells), "|", flush=True)


def main() -> None:
    compiler = compilers.command_of("cc1plus", compilers.TRACED_SOURCE)
    sqlite, lua, _ = debian_workloads()
    workloads = [sqlite, lua, Workload("cc1plus", compiler, "cc1plus")]
    if sys.argv[1:] != ["errors"]:
        print("Instructions | overlap, its estimate | inclusive shares: mean and worst error")
        for workload in workloads:
            print(first_command_row(subject_of(workload)), flush=True)
    if sys.argv[1:] != ["first"]:
        print("Windows:", *WINDOWS, "| false changes of 100 | the function that is slower")
        for workload in workloads[::2]:
            error_rows(subject_of(workload))


if __name__ == "__main__":
    main()
