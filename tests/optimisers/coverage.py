"""Prints the table of docs/coverage.md: python3 -m optimisers.coverage, in tests/."""

import sys
import tempfile
from pathlib import Path

import recorder
from support import convert
from support.coverage import gcov, parse, ran

from . import subjects


def compare(subject: subjects.Subject, folder: Path) -> None:
    arguments, stdin = subject.training.arguments, subject.training.stdin
    flags = [flag for flag in subject.flags if flag != "-lstdc++"] + ["-l:libstdc++.a", "-lgcc_s"]
    theirs = gcov(folder, subject.sources, flags, arguments, stdin)
    names = {source.name for source in subject.sources}
    true = {(name, line) for name in names for line in ran(theirs[name].lines)}
    for level in "-O0", "-O2":
        program = recorder.build(subject.sources, "pie", [*flags, level, "-w"])
        command = recorder.Command(program, arguments, stdin)
        recorder.record(command, folder / "perf.data", mode="full", truth="none")
        inputs = "--symfs", program.root, folder / "perf.data"
        text = convert("-flcov", *inputs, cwd=subject.sources[0].parent).stdout
        ours = {
            (Path(path).name, line): count
            for path, record in parse(text).items()
            for line, count in record.lines.items()
            if Path(path).name in names
        }
        seen = ran(ours)
        false = {(name, line) for name, line in seen - true if line in theirs[name].lines}
        cells = [len(true), len(true - set(ours)), len(true & set(ours) - seen), len(false)]
        print(f"| {subject.name} | `{level}`", *cells, f"{len(seen - true - false)} |", sep=" | ")


def main() -> None:
    print("| Program | Built with | Ran, by gcov | Not listed | Wrongly 0 | Wrongly run | Extra |")
    print("|---" * 7 + "|")
    for name in sys.argv[1:] or ["bzip2", "cjson", "libyaml", "tinyxml2"]:
        with tempfile.TemporaryDirectory() as folder:
            compare(getattr(subjects, name)(), Path(folder))


main()
