"""Prints what each kind of profile saves: python3 -m optimisers.compiler_gain, in tests/."""

import argparse
import statistics
import tempfile
from pathlib import Path

import recorder
from compilers.readings import judge
from compilers.trials import COMPILERS, Build, Trial

from .converters import old_profile
from .subjects import SUBJECTS

FIGURES = ("instructions", "taken_branches", "cycles", "mean_cycles")


def trial_of(program: str, compiler: str) -> Trial:
    """create_gcov cannot read DWARF 5. The code is the same with either."""
    flags = ["-gdwarf-4"] if compiler.startswith("gcc") else []
    return Trial(SUBJECTS[program](), compiler, "", *flags)


def rebuilds(trial: Trial, folder: Path) -> dict[str, Build]:
    recording = trial.recording(**recorder.FIRST_COMMAND)
    return {
        "auxprof": trial.rebuilt(trial.convert(recording, folder / "ours")),
        "old converter": trial.rebuilt(old_profile(trial, recording, folder / "old")),
        "instrumented": trial.instrumented(),
    }


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_table(compiler: str, programs: list[str]) -> None:
    """Each cell has the savings with auxprof's profile, the old converter's, and instrumented."""
    print(f"\n{compiler}\n")
    print_row("Program", *(name.replace("_", " ").capitalize() for name in FIGURES), "Overlap")
    print("|---" * (len(FIGURES) + 2) + "|")
    ratios: dict[str, list[list[float]]] = {figure: [] for figure in FIGURES}

    def cell(own: list[float]) -> str:
        return " / ".join(f"{100 * (1 - ratio):.1f}" for ratio in own)

    for program in programs:
        trial = trial_of(program, compiler)
        with tempfile.TemporaryDirectory() as scratch:
            before, after = trial.plain(), rebuilds(trial, Path(scratch))
        assert {build.output for build in after.values()} == {before.output}
        for figure, rows in ratios.items():
            rows.append([getattr(own, figure) / getattr(before, figure) for own in after.values()])
        *sampled, true = (build.reading for build in after.values())
        overlaps = " / ".join(f"{100 * judge(own, true).overlap:.1f}" for own in sampled)
        print_row(trial.subject.name, *(cell(rows[-1]) for rows in ratios.values()), overlaps)
    means = ([*map(statistics.geometric_mean, zip(*rows))] for rows in ratios.values())
    print_row("Geometric mean", *map(cell, means), "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compilers", nargs="+", choices=COMPILERS, default=COMPILERS)
    parser.add_argument("--programs", nargs="+", choices=SUBJECTS, default=[*SUBJECTS])
    arguments = parser.parse_args()
    for compiler in arguments.compilers:
        print_table(compiler, arguments.programs)


if __name__ == "__main__":
    main()
