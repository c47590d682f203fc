"""What a compiler reads from our profile of full trace, against its own instrumented run.

This is the quick part. tests/optimisers/oracle.py has every compiler and every way to link.
"""

from pathlib import Path

import pytest
from support import SANITIZED

from . import PROGRAMS
from .readings import Reading, judge, matches, overlap
from .trials import Trial, features

# Before version 13, GCC has one count for all the blocks of a line.
LEAST_OVERLAP = {"clang-22": 0.95, "gcc-12": 0.90, "gcc-15": 0.90, "gcc-16": 0.95}


def check_readings(found: Reading, true: Reading, least_overlap: float) -> None:
    verdict = judge(found, true)
    entries, targets = overlap(found.entries, true.entries), overlap(found.targets, true.targets)
    print(f"blocks {verdict.overlap:.1%}, functions {entries:.1%}, targets {targets:.1%}")
    assert verdict.matched > 0.95
    assert not verdict.lost
    assert verdict.overlap >= least_overlap, "\n".join(verdict.worst)


def check_trial(trial: Trial, folder: Path) -> None:
    rebuilt = trial.rebuilt(trial.convert(trial.recording(mode="full"), folder))
    counted = trial.instrumented()
    assert rebuilt.output == counted.output
    check_readings(rebuilt.reading, counted.reading, LEAST_OVERLAP[trial.compiler])


@pytest.mark.skipif(SANITIZED, reason="the compiler is what takes the time")
@pytest.mark.parametrize("compiler", ["clang-22", "gcc-12"])
def test_the_compiler_reads_the_true_counts(compiler: str, tmp_path: Path) -> None:
    check_trial(Trial(features(), compiler), tmp_path)


@pytest.mark.skipif(SANITIZED, reason="the compiler is what takes the time")
@pytest.mark.parametrize(
    ("compiler", "file", "code"),
    [
        ("clang-22", "loops.c", "results[i] += values[i];"),
        ("clang-22", "loops.c", "results[i] ^= values[i] >> 3;"),
        ("clang-22", "loops.c", "value = value * 33 + values[value % VALUES];"),
        ("clang-22", "main.cpp", "sink = i;"),
        ("gcc-12", "loops.c", "results[i] += values[i];"),
        ("gcc-12", "loops.c", "results[i] ^= values[i] >> 3;"),
        ("gcc-12", "loops.c", "if (values[j] % 8 == 0)"),
        ("gcc-12", "main.cpp", "sink = total;"),
    ],
)
def test_lines_that_are_hard_to_count(compiler: str, file: str, code: str, tmp_path: Path) -> None:
    """Vector and unrolled loops, a coroutine, a `continue` and a closure: the overlap hides one."""
    trial = Trial(features(), compiler)
    found = trial.rebuilt(trial.convert(trial.recording(mode="full"), tmp_path)).reading
    lines = [line.strip() for line in (PROGRAMS / "features" / file).read_text().splitlines()]
    place = f"{file}:{lines.index(code) + 1}:"
    own = [m for m in matches(found, trial.instrumented().reading) if m.statement.startswith(place)]
    true = sum(match.block.count for match in own)
    assert true > 1000 and sum(match.found for match in own) == pytest.approx(true, rel=0.1)
