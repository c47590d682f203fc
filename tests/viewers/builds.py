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
