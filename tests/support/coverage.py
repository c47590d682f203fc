"""Coverage by line: from a tracefile of lcov, and from gcov."""

import json
import re
import subprocess
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

from recorder.programs import GCC


class Record(NamedTuple):
    lines: dict[int, int]
    functions: dict[str, int]
    branches: dict[int, list[int | None]]


def parse(text):
    records = {}
    for path, body in re.findall(r"(?s)TN:\nSF:([^\n]*)\n(.*?)end_of_record\n", text):
        assert path not in records
        rows = defaultdict(list)
        for line in body.splitlines():
            rows[line.partition(":")[0]].append(line.partition(":")[2].split(","))
        own = records[path] = Record(
            {int(line): int(count) for line, count in rows["DA"]},
            {name: int(count) for count, name in rows["FNDA"]},
            defaultdict(list),
        )
        for line, _, _, count in rows["BRDA"]:
            own.branches[int(line)].append(None if count == "-" else int(count))
        ways = [count for counts in own.branches.values() for count in counts]
        for kind, counts in ("L", own.lines.values()), ("FN", own.functions.values()), ("BR", ways):
            totals = rows[kind + "F"] + rows[kind + "H"]
            assert totals == [[str(len(counts))], [str(sum(map(bool, counts)))]]
    return records


def gcov(folder, sources, flags, arguments, stdin=b""):
    """From an instrumented build at -O0, by file name. It leaves out the branches."""
    options = ["-O0", "--coverage", "-fprofile-update=atomic", "-w"]
    subprocess.run([*GCC, *options, *sources, *flags, "-o", "counted"], cwd=folder, check=True)
    run = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "./counted", *arguments]
    subprocess.run(run, cwd=folder, check=True, capture_output=True, input=stdin)
    text = subprocess.check_output(["aarch64-linux-gnu-gcov", "-jt", *folder.glob("*.gcda")])
    records = defaultdict(lambda: Record(Counter(), {}, {}))
    for file in (file for unit in text.splitlines() for file in json.loads(unit)["files"]):
        own = records[Path(file["file"]).name]
        own.functions.update({f["name"]: f["execution_count"] for f in file["functions"]})
        for line in file["lines"]:
            own.lines[line["line_number"]] += line["count"]
    return records


def ran(lines):
    return {line for line, count in lines.items() if count}
