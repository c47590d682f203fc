"""Running the tools that read auxprof's output, and measuring its accuracy."""

import re
import subprocess
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from support import convert, parse_counts

Pair = tuple[int, int]

BOLT_OPTIONS = ("--reorder-blocks=ext-tsp", "--reorder-functions=cdsort", "--split-functions")


def llvm_tool(name: str, version: int = 22) -> Path:
    """By its real name: perf2bolt acts as llvm-bolt when it is called perf2bolt-19."""
    return Path(f"/usr/lib/llvm-{version}/bin/{name}")


def run(*command: str | Path, cwd: Path | None = None, env: dict[str, str] | None = None) -> str:
    """Returns standard output and then standard error. The command must succeed."""
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True)
    messages = (done.stdout + done.stderr).decode(errors="replace")
    assert done.returncode == 0, f"{command}:\n{messages}"
    return messages


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def convert_binary(recording: Path, root: Path, binary: str | Path, *options: str) -> str:
    """The text profile of one binary."""
    arguments = (f"--symfs={root}", f"--binary={binary}", *options, "-o", "-", recording)
    return convert(*arguments).stdout


def branches_of(recording: Path, root: Path, binary: str | Path, *options: str) -> Counter[Pair]:
    return parse_counts(convert_binary(recording, root, binary, "-fllvm", *options))[1]


def overlap(found: Mapping[Pair, int], true: Mapping[Pair, int]) -> float:
    """The sum of each edge's smaller share, over the edges with both ends in the binary."""
    found, true = ({e: n for e, n in edges.items() if all(e)} for edges in (found, true))
    found_total, true_total = sum(found.values()), sum(true.values())
    return sum(min(found.get(e, 0) / found_total, n / true_total) for e, n in true.items())


def figure(pattern: str, log: str) -> float:
    """The number that the pattern's group matches in a tool's messages."""
    found = re.search(pattern, log)
    assert found, f"no {pattern!r} in:\n{log}"
    return float(found[1])
