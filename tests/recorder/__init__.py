"""Makes perf.data recordings of emulated Arm programs, with their truth. See docs/recorder.md."""

from .coresight import TraceUnit, auxtrace_info
from .debian import debian_root
from .elf import Elf
from .emulator import GuestError
from .options import FIRST_COMMAND, Options
from .packets import Encoder, context, frames
from .perfdata import PerfWriter
from .programs import Command, Program, build, install
from .recording import count, record
from .records import BuildId, Event, Feature, Field, Flag, Origin, auxtrace
from .truth import NOWHERE, Counts, Location, Sample, Truth

__all__ = [
    "FIRST_COMMAND",
    "NOWHERE",
    "BuildId",
    "Command",
    "Counts",
    "Elf",
    "Encoder",
    "Event",
    "Feature",
    "Field",
    "Flag",
    "GuestError",
    "Location",
    "Options",
    "Origin",
    "PerfWriter",
    "Program",
    "Sample",
    "TraceUnit",
    "Truth",
    "auxtrace",
    "auxtrace_info",
    "build",
    "context",
    "count",
    "debian_root",
    "frames",
    "install",
    "record",
]
