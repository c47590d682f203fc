"""The profiles that other converters make of auxprof's counts: llvm-profgen and create_gcov."""

import struct
import sys
from pathlib import Path

from compilers.profiles import read_gcc
from compilers.trials import Trial
from support import PROJECT, convert

from .tools import llvm_tool, run

# In millionths of the total.
CUTOFFS = (10_000, *range(100_000, 10**6, 100_000), 950_000, 990_000, 999_000, 999_900, 999_990)


def _summary(counts: list[int], entries: list[int]) -> bytes:
    counts, shares = sorted(counts, reverse=True), (*CUTOFFS, 999_999)
    figures = (sum(counts), counts[0], max(entries), len(counts), len(entries), len(shares))
    result, lines, reached = struct.pack("<I6Q", 0xA8000000, *figures), 0, 0
    for share in shares:
        while reached < figures[0] * share // 10**6:
            reached, lines = reached + counts[lines], lines + 1
        result += struct.pack("<IQQ", share, counts[lines - 1], lines)
    return result


def _to_version_3(profile: Path) -> None:
    """Adds the summary, and unknown files and times. create_gcov 0.19 is older than GCC 16."""
    data, old = profile.read_bytes(), read_gcc(profile)
    summary = _summary(list(old.lines.values()), list(old.entries.values()))
    parts = [data[:4], struct.pack("<II", 3, 0), summary, data[12:20], bytes(4), data[20:24]]
    at = 24
    for _ in range(struct.unpack_from("<I", data, 20)[0]):
        end = at + 4 + struct.unpack_from("<I", data, at)[0]
        parts += [data[at:end], struct.pack("<i", -1)]
        at = end
    for start in old.function_starts:
        parts += [data[at : start + 8], bytes(8)]
        at = start + 8
    profile.write_bytes(b"".join([*parts, data[at:]]))


def old_profile(trial: Trial, recording: Path, folder: Path) -> list[Path]:
    """For create_gcov, the trial must be built with -gdwarf-4."""
    folder.mkdir(parents=True, exist_ok=True)
    binary, counts, profile = trial.root / "app", folder / "counts", folder / "app"
    where = (f"--symfs={trial.root}", f"--binary={binary}", "-o", counts, recording)
    if trial.is_clang:
        convert("-fllvm", *where)
        options = (f"--unsymbolized-profile={counts}", "--use-offset=0", f"-o={profile}")
        run(llvm_tool("llvm-profgen"), f"--binary={binary}", *options)
        return [profile]
    convert("-fautofdo", "--autofdo-base=first-load", *where)
    options = (f"--binary={binary}", f"--profile={counts}", f"--gcov={profile}")
    run("create_gcov", "--profiler=text", "--gcov_version=1", *options)
    run(sys.executable, PROJECT / "examples/gcc_upgrade_profile.py", profile)
    if trial.compiler == "gcc-16":
        _to_version_3(profile)
    return [profile]
