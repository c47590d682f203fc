"""Reads profiles with pprof itself, built from Debian's Go packages."""

import os
import re
import subprocess
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from recorder.cache import cache_dir, cached


def executable() -> Path:
    def make(path: Path) -> None:
        go = {"GO111MODULE": "off", "GOPATH": "/usr/share/gocode", "GOFLAGS": ""}
        go["GOCACHE"] = str(cache_dir() / "go")
        command = ["go", "build", "-o", str(path), "github.com/google/pprof"]
        subprocess.run(command, env=os.environ | go, check=True)

    return cached(cache_dir() / "pprof", make)


def run(*arguments: object) -> str:
    """pprof may not open a binary: whatever it shows comes from the profile."""
    command = [str(executable()), "-symbolize=none", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, check=True).stdout.decode()


def top(*arguments: object) -> tuple[Counter[str], Counter[str]]:
    """The flat and the cumulative value of each function."""
    flat: Counter[str] = Counter()
    cumulative: Counter[str] = Counter()
    text = run("-top", "-nodefraction=0", "-nodecount=100000", *arguments)
    for own, total, name in re.findall(r"^ *(\d+) +\S+% +\S+% +(\d+) +\S+% +(.*)$", text, re.M):
        name = re.sub(r" \((partial-)?inline\)$", "", name)
        flat[name] += int(own)
        cumulative[name] += int(total)
    return +flat, cumulative


def listing(profile: Path, pattern: str, sources: Path) -> Counter[int]:
    """The flat value of each line that -list shows with its source text."""
    text = run(f"-list={pattern}", f"-source_path={sources}", profile)
    lines: Counter[int] = Counter()
    for value, line in re.findall(r"^ *(\d+) +\S+ +(\d+):(?!\?\?\?)", text, re.M):
        lines[int(line)] += int(value)
    return lines


def tags(*arguments: object) -> dict[str, dict[str, int]]:
    """The value under each setting of each label."""
    result: dict[str, dict[str, int]] = {}
    for line in run("-tags", *arguments).splitlines():
        if heading := re.match(r" *(\w+): Total", line):
            key = heading[1]
        elif row := re.match(r" *([\d.]+) *\( *[\d.]+%\): (.*)", line):
            result.setdefault(key, {})[row[2].removesuffix(key)] = round(float(row[1]))
    return result


class Frame(NamedTuple):
    function: str
    file: str
    line: int


@dataclass
class Location:
    address: int
    binary: str = ""
    frames: list[Frame] = field(default_factory=list)


@dataclass
class Raw:
    text: str
    types: list[str]
    samples: list[tuple[list[int], list[Location]]]  # values, and the stack from its leaf
    build_ids: dict[str, str]  # by binary, in the order of the mappings


def raw(*arguments: object) -> Raw:
    text = run("-raw", *arguments)
    parts = re.split(r"^(?:Samples:|Locations|Mappings)\n", text, flags=re.M)
    mappings = re.findall(r"^(\d+): \S+ (.*?) ([0-9a-f]*) (?:\[\w\w\])*$", parts[3], re.M)
    binaries = {number: binary for number, binary, _ in mappings}
    locations: dict[str, Location] = {}
    for line in parts[2].splitlines():
        if start := re.match(r" *(\d+): 0x(\w+) (?:M=(\d+) )?", line):
            location = Location(int(start[2], 16), binaries.get(start[3], ""))
            locations[start[1]] = location
            line = line[start.end() :]
        if frame := re.match(r" *(.*) (\S*):(\d+) s=\d+", line):
            location.frames.append(Frame(frame[1], frame[2], int(frame[3])))
    samples = [
        ([int(value) for value in values.split()], [locations[n] for n in stack.split()])
        for values, stack in re.findall(r"^([ \d]+): ([ \d]*)$", parts[1], re.M)
    ]
    build_ids = {binary: build_id for _, binary, build_id in mappings}
    return Raw(text, parts[1].splitlines()[0].split(), samples, build_ids)
