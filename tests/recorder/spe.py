"""Arm SPE: one record for an instruction in every period."""

import struct
from pathlib import Path
from typing import TYPE_CHECKING

from .aux_records import Buffer
from .capture import Capture
from .cpu import Cpu
from .output import Output, new_event, origin_of
from .records import NONE, Feature, Origin, Type, feature_string, record, words
from .tasks import Task
from .truth import Operation

if TYPE_CHECKING:
    from .machine import Machine

PMU_TYPE = 8
AUXTRACE_ARM_SPE = 4
CONFIG_TIMESTAMPS = 1
NEOVERSE_N1 = "0x00000000410fd0c0"
RECORD_ALIGNMENT = 16
MISS_LATENCY = 40  # CYCLES_MISS in native/a64.c
DATA_ADDRESS = 0x55_0100_0000  # the plugin does not see data addresses

END, TIMESTAMP, EVENTS, CONTEXT_EL1, CONTEXT_EL2, TOTAL_LATENCY = 0x01, 0x71, 0x52, 0x64, 0x65, 0x98
ADDRESS_PC, ADDRESS_TARGET, ADDRESS_DATA = 0xB0, 0xB1, 0xB2
OPERATION_OTHER, OPERATION_MEMORY, OPERATION_BRANCH = 0x48, 0x49, 0x4A
EVENT_RETIRED, EVENT_L1_ACCESS, EVENT_L1_REFILL, EVENT_NOT_TAKEN = 1 << 1, 1 << 2, 1 << 3, 1 << 6
NON_SECURE = 1 << 63


def _classify(word: int) -> tuple[str, bytes]:
    """An A64 instruction's kind, and its operation type packet."""
    if word & 0x7C000000 == 0x14000000:
        return "branch", bytes([OPERATION_BRANCH, 0])
    if word & 0xFF000000 == 0x54000000 or word & 0x7C000000 == 0x34000000:
        return "branch", bytes([OPERATION_BRANCH, 1])  # conditional
    if word & 0xFE000000 == 0xD6000000:
        return "branch", bytes([OPERATION_BRANCH, 2])  # indirect
    if word & 0x0A000000 == 0x08000000:
        is_store = not word & 1 << 22
        return "store" if is_store else "load", bytes([OPERATION_MEMORY, is_store])
    return "other", bytes([OPERATION_OTHER, 0])


class Spe(Capture):
    def __init__(self, machine: "Machine", path: Path) -> None:
        super().__init__(machine)
        options = self.options
        config = CONFIG_TIMESTAMPS if options.has_timestamps else 0
        self._event = new_event(options, 1, "arm_spe_0//u", PMU_TYPE, config)
        self._event.period = options.period
        features = {
            Feature.CPUID: feature_string(NEOVERSE_N1),
            Feature.PMU_MAPPINGS: struct.pack("<II", 1, PMU_TYPE) + feature_string("arm_spe_0"),
        }
        self.outputs = [Output(path, options, [self._event], features)]
        info = words(AUXTRACE_ARM_SPE, PMU_TYPE, options.scope != "thread")
        self.outputs[0].writer.write(record(Type.AUXTRACE_INFO, info))
        self._buffers: dict[int, Buffer] = {}

    def _buffer(self, origin: Origin) -> Buffer:
        if self.options.scope == "thread":
            index = len(self._buffers)
            return self._buffers.setdefault(origin.tid, Buffer(index, origin.tid, NONE))
        return self._buffers.setdefault(origin.cpu, Buffer(origin.cpu, NONE, origin.cpu))

    def task_started(self, task: Task) -> None:
        """Stops just before each sampled instruction as well, to see what it alone did."""
        cycles = taken = 0

        def before() -> None:
            nonlocal cycles, taken
            cycles, taken = task.state.cycles, task.state.taken_branches

        def after() -> None:
            self._sample(task, task.state.cycles - cycles, task.state.taken_branches > taken)

        task.every(self.options.period, after)
        task.every(self.options.period, before).due -= 1

    def _sample(self, task: Task, latency: int, taken: bool) -> None:
        options, state, origin = self.options, task.state, origin_of(task)
        kind, operation_packet = _classify(state.last_word)
        missed = latency >= MISS_LATENCY
        events = EVENT_RETIRED | (EVENT_L1_REFILL if missed else 0)
        events |= EVENT_L1_ACCESS if kind in ("load", "store") else 0
        events |= EVENT_NOT_TAKEN if kind == "branch" and not taken else 0
        data = struct.pack("<BQ", ADDRESS_PC, NON_SECURE | state.last_pc)
        if options.thread_id in ("contextid", "vmid"):
            header = CONTEXT_EL2 if options.thread_id == "vmid" else CONTEXT_EL1
            data += struct.pack("<BI", header, task.tid)
        data += operation_packet + struct.pack("<BHBH", EVENTS, events, TOTAL_LATENCY, latency)
        if taken:
            data += struct.pack("<BQ", ADDRESS_TARGET, NON_SECURE | state.pc)
        elif kind in ("load", "store"):
            data += struct.pack("<BQ", ADDRESS_DATA, DATA_ADDRESS)
        ticks = 0 if options.zero_timestamps else state.clock
        end = struct.pack("<BQ", TIMESTAMP, ticks) if options.has_timestamps else bytes([END])
        data += bytes(-(len(data) + len(end)) % RECORD_ALIGNMENT) + end
        buffer = self._buffer(origin)
        buffer.data += data
        buffer.head += len(data)
        if len(buffer.data) >= options.aux_size:
            self._read_buffer(origin)
        if options.truth == "all":
            who = (origin.pid, origin.tid, origin.cpu, origin.time)
            target = state.pc if taken else None
            operation = Operation(*who, state.last_pc, kind, target, latency, missed)
            self.machine.truth.operations.append(operation)

    def switching_out(self, cpu: Cpu, task: Task) -> None:
        self._read_buffer(origin_of(task))

    def executing(self, cpu: Cpu, task: Task) -> None:
        self._read_buffer(origin_of(task))

    def _read_buffer(self, origin: Origin) -> None:
        buffer = self._buffer(origin)
        if size := len(buffer.data):
            self.outputs[0].add(origin, self._event.aux(origin, buffer.head - size, size, flags=0))
            self.outputs[0].add(origin, buffer.record(), from_kernel=False)
            buffer.data.clear()
