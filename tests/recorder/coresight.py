"""How perf describes the trace units: their registers, the event's config, AUXTRACE_INFO."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from .records import Type, record, words

Protocol = Literal["ete", "etm4"]
ThreadId = Literal["contextid", "vmid", "switch"]

PMU_TYPE = 9
AUXTRACE_CORESIGHT = 3
MAGIC = {"etm4": 0x4040404040404040, "ete": 0x5050505050505050}
CYCLE_THRESHOLD = 256
LEGACY_TRACE_ID = 0x10  # plus twice the CPU's number


@dataclass(frozen=True)
class TraceUnit:
    """One CPU's trace unit: 32-bit context IDs and VMIDs, and 64-bit timestamps."""

    cpu: int = 0
    trace_id: int = LEGACY_TRACE_ID
    protocol: Protocol = "ete"
    return_stack: bool = False
    branch_broadcast: bool = False
    cycle_counts: bool = False
    timestamps: bool = False
    thread_id: ThreadId | None = None
    speculation: int = 0  # its greatest depth, for scripted trace

    def _settings(self) -> list[tuple[bool, int, int]]:
        """Whether each option is on, its bits in TRCCONFIGR, and its bit in the event's config."""
        return [
            (self.branch_broadcast, 1 << 3, 1 << 8),
            (self.cycle_counts, 1 << 4, 1 << 12),
            (self.thread_id == "contextid", 1 << 6, 1 << 14),
            (self.thread_id == "vmid", 1 << 7 | 1 << 15, 1 << 15),
            (self.timestamps, 1 << 11, 1 << 28),
            (self.return_stack, 1 << 12, 1 << 29),
        ]

    @property
    def event_config(self) -> int:
        return sum(bit for on, _, bit in self._settings() if on)

    def parameters(self, version: int) -> list[int]:
        configr = sum(bits for on, bits, _ in self._settings() if on)
        ete = self.protocol == "ete"
        idr0, idr1, idr2 = (
            (0x280006A1, 0x4100FFF0, 0xC0001088) if ete else (0x28000EA1, 0x4100F421, 0x20001088)
        )
        values = [configr, self.trace_id, idr0, idr1, idr2, self.speculation, 0xCC]
        if ete:
            values.append(0x47715A13)  # TRCDEVARCH
        if version >= 2:
            values.append(1)  # timestamps are virtual time
        return values


def auxtrace_info(units: Sequence[TraceUnit], version: int = 1, snapshot: bool = False) -> bytes:
    values = [AUXTRACE_CORESIGHT, version, PMU_TYPE << 32 | len(units), snapshot]
    for unit in units:
        parameters = unit.parameters(version)
        values += [MAGIC[unit.protocol], unit.cpu, *[len(parameters)] * (version > 0), *parameters]
    return record(Type.AUXTRACE_INFO, words(*values))
