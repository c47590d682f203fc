"""The events of a recording, and its records in time order."""

import heapq
import itertools
import struct
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from .coresight import LEGACY_TRACE_ID, PMU_TYPE, TraceUnit, auxtrace_info
from .options import Options
from .perfdata import PerfWriter
from .records import Event, Feature, Field, Flag, Origin, TimeConversion, feature_string
from .tasks import Task

CLOCK = TimeConversion()
CLOCK_HZ = 800_000_000
ROUND_BYTES = 256 << 10
TYPE_SOFTWARE, SOFTWARE_DUMMY = 1, 9
HARDWARE_EVENTS = {"cycles": 0, "instructions": 1}


def new_event(options: Options, slot: int, name: str, kind: int, config: int) -> Event:
    """An event with the fields and flags that all have. Each slot has its own IDs."""
    sample_type = Field.IP | Field.TID | Field.IDENTIFIER
    flags = Flag.SAMPLE_ID_ALL | Flag.EXCLUDE_HV
    if options.has_time:
        sample_type |= Field.TIME
    needs_cpu = options.mode == "samples" or options.version >= 2  # for AUX_OUTPUT_HW_ID
    if options.scope != "thread" or needs_cpu:
        sample_type |= Field.CPU
    if options.scope != "thread":
        flags |= Flag.INHERIT
    if not options.kernel:
        flags |= Flag.EXCLUDE_KERNEL
    ids = range(1000 * slot, 1000 * slot + (1 if options.scope == "thread" else options.cpus))
    return Event(
        name, ids, kind, config, sample_type=sample_type, flags=flags, size=options.attr_size
    )


def coresight_event(options: Options, unit: TraceUnit) -> Event:
    name = "cs_etm//" if options.kernel else "cs_etm//u"
    return new_event(options, 1, name, PMU_TYPE, unit.event_config)


def sampling_event(options: Options, slot: int = 2) -> Event:
    event = new_event(options, slot, f"{options.event}:u", 0, HARDWARE_EVENTS[options.event])
    event.period = options.frequency or options.period
    event.flags |= Flag.EXCLUDE_KERNEL | (Flag.FREQ if options.frequency else 0)
    event.sample_type |= Field.PERIOD | options.extra_fields
    if options.callchain:
        event.sample_type |= Field.CALLCHAIN
    if options.extra_fields & Field.REGS_USER:
        event.sample_regs_user = (1 << 33) - 1
    if options.extra_fields & Field.REGS_INTR:
        event.sample_regs_intr = 0b111
    if options.extra_fields & Field.STACK_USER:
        event.sample_stack_user = 64
    return event


def tracking_event(options: Options) -> Event:
    event = new_event(options, 9, "dummy:u", TYPE_SOFTWARE, SOFTWARE_DUMMY)
    event.flags |= Flag.MMAP | Flag.MMAP2 | Flag.COMM | Flag.COMM_EXEC | Flag.TASK
    if options.thread_id == "switch":
        event.flags |= Flag.CONTEXT_SWITCH
    return event


def origin_of(task: Task) -> Origin:
    time = CLOCK.nanoseconds(task.state.clock)
    return Origin(task.process.pid, task.tid, time, max(task.last_cpu, 0))


class Output:
    """One perf.data. CPUs have their own clocks, so a record waits until none is behind it."""

    def __init__(
        self,
        path: Path,
        options: Options,
        events: Sequence[Event],
        extra_features: Mapping[Feature, bytes] | None = None,
    ) -> None:
        self.options = options
        self.tracker = tracking_event(options)
        self.kernel_copy = path / "kcore_dir"
        features: dict[int, bytes | None] = {n: data for n, data in (extra_features or {}).items()}
        if options.has_coresight:
            one_pmu = struct.pack("<II", 1, PMU_TYPE)
            features[Feature.PMU_MAPPINGS] = one_pmu + feature_string("cs_etm")
        if options.mode == "branch-stack":
            features[Feature.BRANCH_STACK] = b""
        if options.kcore and options.container != "directory":
            path.mkdir(exist_ok=True)
            path /= "data"
        self.writer = PerfWriter(
            path,
            [*events, self.tracker],
            cpus=options.cpus,
            features=features,
            container=options.container,
            compression=options.compression,
        )
        if options.has_time:
            self.writer.write(CLOCK.record(options.time_conv == "long"))
        self._waiting: list[tuple[int, int, bytes, int | None]] = []
        self._sequence = itertools.count()
        self._round_bytes = 0

    def describe_units(self, event: Event, units: Sequence[TraceUnit]) -> None:
        """From version 2 the header's trace IDs are stale, and only the records' are right."""
        options = self.options
        legacy = [replace(unit, trace_id=LEGACY_TRACE_ID + 2 * unit.cpu) for unit in units]
        self.writer.write(auxtrace_info(legacy, options.version, options.mode == "snapshot"))
        if options.version < 2:
            return
        for unit in units:
            sink = 0xA000 + unit.cpu % (options.sinks or options.cpus)
            origin = Origin(time=CLOCK.zero, cpu=unit.cpu)
            self.writer.write(
                event.hardware_id(origin, unit.trace_id, sink if options.per_sink_ids else None)
            )

    def add(self, origin: Origin, data: bytes, from_kernel: bool = True) -> None:
        cpu = origin.cpu if from_kernel else None
        heapq.heappush(self._waiting, (origin.time, next(self._sequence), data, cpu))

    def release(self, until: int) -> None:
        while self._waiting and self._waiting[0][0] <= until:
            _, _, data, cpu = heapq.heappop(self._waiting)
            self.writer.write(data, cpu)
            self._round_bytes += len(data)
            if self._round_bytes >= ROUND_BYTES:
                self.writer.end_round()
                self._round_bytes = 0

    def close(self) -> None:
        self.release(2**64)
        self.writer.end_round()
        self.writer.close()
