"""Why a test may be skipped in CI. --check-skips prints each reason, and fails on any other."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

# What a machine may lack.
ALWAYS = [
    r"AUXPROF_SHARED has no .*",
    r"AUXPROF_(REAL_BINARIES|SIMPLEPERF_TESTDATA) is not set",
    r"micromamba is not installed",
    r"perf may not record here",
    r"there is no .* to find a newer perf by",
]
# What the run without sanitizers covers.
UNDER_SANITIZERS = [
    r"(the )?sanitizers (have memory of their own|need more address space|reserve terabytes)",
    r"the host program is not built with the sanitizers",
    r"this build has no shared library",
    r"the compiler is what takes the time",
    r"shorter tests run the same code",
    r"Perfetto is slow to start",
    r"it is a test of what BOLT makes of the output",
]


def is_listed(reason: str, sanitized: bool) -> bool:
    return any(re.fullmatch(p, reason) for p in ALWAYS + (UNDER_SANITIZERS if sanitized else []))


def by_reason(reports: Iterable[Any]) -> dict[str, list[str]]:
    tests = defaultdict(list)
    for report in reports:
        tests[report.longrepr[2].removeprefix("Skipped: ")].append(report.nodeid)
    return dict(sorted(tests.items()))
