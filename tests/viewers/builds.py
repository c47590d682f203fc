"""The programs in this folder, built for AArch64."""

import recorder
from recorder import Program

from . import PROGRAMS


def inlined(flavor: str = "pie", *flags: str) -> Program:
    return recorder.build([PROGRAMS / "inlined.c"], flavor, flags)


def shapes(flavor: str = "pie", *flags: str) -> Program:
    return recorder.build([PROGRAMS / "shapes.cpp"], flavor, [*flags, "-l:libstdc++.a", "-lgcc_s"])


def jumps() -> Program:
    return recorder.build([PROGRAMS / "jumps.c"], "pie")


def loops(flavor: str = "pie", *flags: str) -> Program:
    return recorder.build([PROGRAMS / "loops.c"], flavor, flags)


def clones(*flags: str, flavor: str = "lld") -> Program:
    return recorder.build([PROGRAMS / "clones.c", PROGRAMS / "clones_parts.c"], flavor, flags)


def requests(rounds: int, steps: int = 20) -> recorder.Command:
    program = recorder.build([PROGRAMS / "requests.c"], "static")
    return recorder.Command(program, [str(rounds), str(steps)])
