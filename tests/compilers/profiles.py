"""Reading compilers' profiles: LLVM's through llvm-profdata, and GCC's by its layout."""

import re
import struct
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import recorder
from optimisers.tools import llvm_tool, output_of, run
from support import Result, convert


@dataclass
class Recording:
    path: Path
    truth: recorder.Truth

    def convert(self, binary: recorder.Program, name: str, *options: str) -> Path:
        output = self.path.with_name(name)
        self.result(f"--binary={binary.file}", "-o", str(output), *options)
        return output

    def result(self, *options: str, status: int = 0) -> Result:
        return convert(f"--symfs={self.truth.root}", *options, self.path, status=status)

    def entries(self, binary: recorder.Program, function: str) -> int:
        """Calls, and jumps from other functions."""
        start, size = binary.elf.functions[function]
        total = self.truth.total
        return sum(
            count
            for (source, target), count in total.branches.items()
            if target == (binary.path, start)
            and (
                total.kinds[source] == "call"
                or source.binary != binary.path
                or not start <= source.address < start + size
            )
        )


def record(command: recorder.Program | recorder.Command, folder: Path, **how: object) -> Recording:
    folder.mkdir(exist_ok=True)
    return Recording(folder / "perf.data", recorder.record(command, folder / "perf.data", **how))


def llvm_text(profile: Path) -> str:
    return output_of(llvm_tool("llvm-profdata"), "merge", "--sample", "--text", profile, "-o", "-")


def llvm_heads(profile: Path) -> dict[str, int]:
    """The entry count of each function, or of each context."""
    pattern = r"(?m)^\[?(\S.*?)\]?:\d+:(\d+)$"
    return {name: int(count) for name, count in re.findall(pattern, llvm_text(profile))}


def llvm_totals(profile: Path) -> dict[str, int]:
    """How much code ran in each function, or in each context."""
    pattern = r"(?m)^\[?(\S.*?)\]?:(\d+):\d+$"
    return {name: int(total) for name, total in re.findall(pattern, llvm_text(profile))}


def llvm_lines(profile: Path, function: str) -> dict[str, int]:
    """The counts of a function's own lines, in all its contexts, by offset and discriminator."""
    pattern = rf"(?m)^\[?(?:.* @ )?{re.escape(function)}\]?:\d+:\d+\n((?: .*\n)*)"
    counts = Counter[str]()
    for body in re.findall(pattern, llvm_text(profile)):
        for location, count in re.findall(r"(?m)^ ([\d.]+): (\d+)", body):
            counts[location] += int(count)
    return counts


def profgen(binary: Path, counts: Path, *options: str) -> Path:
    """From -f llvm, or from -f perfscript with its contexts neither inlined nor nested."""
    output = counts.with_suffix(".reference")
    if counts.suffix == ".llvm":
        options += (f"--unsymbolized-profile={counts}", "--use-offset=0")
    else:
        options += (f"--perfscript={counts}", "--csspgo-preinliner=0", "--gen-cs-nested-profile=0")
    run(llvm_tool("llvm-profgen"), f"--binary={binary}", *options, "-o", output)
    return output


# A chain of (function, line offset, discriminator), outermost first.
Place = tuple[tuple[str, int, int], ...]


@dataclass
class GccProfile:
    version: int = 0
    summary: tuple[int, ...] = ()  # total, most, most entries, lines, functions
    cutoffs: list[tuple[int, ...]] = field(default_factory=list)  # share, least, lines
    files: dict[str, str] = field(default_factory=dict)
    entries: dict[str, int] = field(default_factory=dict)
    function_starts: list[int] = field(default_factory=list)  # in the file
    lines: dict[Place, int] = field(default_factory=dict)
    targets: Counter[tuple[Place, str]] = field(default_factory=Counter)


class _Words:
    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    def take(self, layout: str) -> tuple[int, ...]:
        self.at += struct.calcsize(f"<{layout}")
        return struct.unpack_from(f"<{layout}", self.data, self.at - struct.calcsize(f"<{layout}"))

    def each(self) -> Iterator[int]:
        return iter(range(self.take("I")[0]))

    def string(self) -> str:
        (size,) = self.take("I")
        self.at += size
        assert self.data[self.at - 1] == 0
        return self.data[self.at - size : self.at - 1].decode()


def _read_function(words: _Words, names: list[str], profile: GccProfile, outer: Place) -> str:
    name, lines, calls = words.take("III")
    for _ in range(lines):
        discriminator, offset, targets, count = words.take("HHIQ")
        place = (*outer, (names[name], offset, discriminator))
        profile.lines[place] = count
        for _ in range(targets):
            _, target, count = words.take("IQQ")
            profile.targets[place, names[target]] = count
    for _ in range(calls):
        discriminator, offset = words.take("HH")
        _read_function(words, names, profile, (*outer, (names[name], offset, discriminator)))
    return names[name]


def read_gcc(path: Path) -> GccProfile:
    words = _Words(path.read_bytes())
    magic, version, _ = words.take("III")
    assert magic == 0x67636461
    profile, files, names = GccProfile(version), [], []
    if version >= 3:
        assert words.take("I") == (0xA8000000,)
        profile.summary = words.take("5Q")
        profile.cutoffs = [words.take("IQQ") for _ in range(words.take("Q")[0])]
    assert words.take("II")[0] == 0xAA000000
    if version >= 3:
        files = [words.string() for _ in words.each()]
    for _ in words.each():
        names.append(words.string())
        if version >= 3 and (file := words.take("i")[0]) >= 0:
            profile.files[names[-1]] = files[file]
    assert words.take("II")[0] == 0xAC000000
    for _ in words.each():
        profile.function_starts.append(words.at)
        entries = words.take("QQ" if version >= 3 else "Q")[0]
        profile.entries[_read_function(words, names, profile, ())] = entries
    modules, _, count, working_sets, size = words.take("IIIII")
    assert (modules, count, working_sets, size) == (0xAE000000, 0, 0xAF000000, 3 * 128)
    assert len(words.data) == words.at + 12 * 128
    return profile
