"""llvm-symbolizer as the judge of names and lines."""

import json
import os
import subprocess
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

from recorder import Location, Program, Truth

from .pprof import Frame


def frames(binary: Path, addresses: Iterable[int]) -> dict[int, list[Frame]]:
    """Innermost first. Names are demangled by c++filt, whose spelling differs from LLVM's."""
    command = ["llvm-symbolizer-22", f"--obj={binary}", "--output-style=JSON", "--no-demangle"]
    request = "".join(f"{address:#x}\n" for address in addresses)
    reply = subprocess.check_output([*command, "--no-debuginfod"], input=request, text=True)
    reply = subprocess.check_output(["c++filt", "--no-verbose"], input=reply, text=True)
    return {
        int(entry["Address"], 16): [
            Frame(frame["FunctionName"], frame["FileName"], frame["Line"])
            for frame in entry["Symbol"]
        ]
        for entry in map(json.loads, reply.splitlines())
    }


def comparable(stack: Iterable[Frame]) -> list[Frame]:
    return [frame._replace(file=os.path.normpath(frame.file)) for frame in stack]


def instructions_by_frame(truth: Truth, program: Program) -> Counter[Frame]:
    """The program's own instructions that have lines, by their innermost frame."""
    counts = {a: n for (path, a), n in truth.total.addresses().items() if path == program.path}
    result: Counter[Frame] = Counter()
    for address, stack in frames(program.file, counts).items():
        if stack[0].file:
            result[stack[0]] += counts[address]
    return result


def instructions_by_stack(truth: Truth, program: Program) -> Counter[tuple[str, ...]]:
    """The instructions of the program's own code by their functions, from main to the leaf."""
    counts: dict[tuple[Location, ...], int] = defaultdict(int)
    for (callers, (first, last)), count in truth.total.stack_blocks.items():
        calls = [caller._replace(address=caller.address - 4) for caller in callers]
        for address in range(first.address, last.address + 4, 4):
            counts[(first._replace(address=address), *calls)] += count
    own = {address for stack in counts for path, address in stack if path == program.path}
    known = frames(program.file, own)
    result: Counter[tuple[str, ...]] = Counter()
    for stack, count in counts.items():
        names: list[str] = []
        for path, address in stack:
            if path != program.path or not known[address][0].file:
                break
            names += [frame.function for frame in known[address]]
        if "main" in names:
            result[tuple(reversed(names))] += count
    return result
