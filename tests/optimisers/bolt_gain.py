"""Prints how many taken branches BOLT saves Lua: python3 -m optimisers.bolt_gain, in tests/."""

import argparse
import tempfile
from pathlib import Path

import recorder

from .lua import build_lua
from .tools import BOLT_OPTIONS, convert_binary, llvm_tool, run
from .workloads import lua_command

TRAINING_SEED, TRIAL_SEED = 1, 2


def rewrite(program: recorder.Program, profile: str, folder: Path) -> recorder.Program:
    (folder / "profile.pa").write_text(profile)
    output = folder / program.file.name
    run(llvm_tool("perf2bolt"), program.file, "--pa", "-p", "profile.pa", "-o", "fdata", cwd=folder)
    run(
        llvm_tool("llvm-bolt"),
        program.file,
        "-o",
        output,
        "--data=fdata",
        *BOLT_OPTIONS,
        cwd=folder,
    )
    return recorder.install(output)


def taken_branches(rounds: int, period: int, folder: Path) -> dict[str, int]:
    """Of the whole process, on another input than the recorded one, by the profile BOLT had."""
    lua = build_lua()
    training = lua_command(lua, rounds, TRAINING_SEED)
    sampled, full = folder / "sampled.data", folder / "full.data"
    recorder.record(training, sampled, truth="none", period=period)
    recorder.record(training, full, truth="none", mode="full")
    profiles = {
        "`L64`, raw": (sampled, ["--itrace=L64", "--counts=raw"]),
        "Default": (sampled, []),
        "Whole trace": (full, []),
    }
    original = recorder.count(lua_command(lua, rounds, TRIAL_SEED))
    result = {"None": original.total.taken_branches}
    for name, (recording, options) in profiles.items():
        profile = convert_binary(recording, lua.root, lua.file, "-fbolt", *options)
        trial = recorder.count(lua_command(rewrite(lua, profile, folder), rounds, TRIAL_SEED))
        if trial.stdout != original.stdout:
            raise AssertionError(f"{name}: Lua printed {trial.stdout!r}, not {original.stdout!r}")
        result[name] = trial.total.taken_branches
    return result


def share_of_gain(taken: dict[str, int], name: str) -> float:
    return (taken["None"] - taken[name]) / (taken["None"] - taken["Whole trace"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=500, help="the length of the run")
    parser.add_argument("--period", type=int, default=1_000_003, help="instructions per sample")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        taken = taken_branches(arguments.rounds, arguments.period, Path(scratch))
    print(
        "| Profile | Taken branches | Drop | Share of the whole trace's gain |\n|---|---|---|---|"
    )
    for name, count in taken.items():
        drop = 1 - count / taken["None"]
        print(f"| {name} | {count:,} | {drop:.1%} | {share_of_gain(taken, name):.1%} |")


if __name__ == "__main__":
    main()
