"""perf record --aux-sample: each sample carries the newest trace of its CPU."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from .capture import Capture
from .cpu import Chunk, Cpu, describe_unit
from .history import count_traced, from_first_sync, history_of
from .output import Output, coresight_event, origin_of, sampling_event
from .packets import IGNORE
from .records import NONE, Field, Origin, auxtrace
from .tasks import Task

if TYPE_CHECKING:
    from .machine import Machine

TRBE_ALIGNMENT = 64


class Trbe:
    """A CPU's trace since its buffer was restarted, less chunks that no window can reach."""

    def __init__(self, window: int) -> None:
        self._window = window
        self._written = 0
        self.restart()

    def restart(self) -> None:
        self.chunks: list[Chunk] = []
        self._padding = IGNORE * (-self._written % TRBE_ALIGNMENT)
        self._written += len(self._padding)
        self._held = 0
        self.wrapped = False

    def append(self, chunk: Chunk) -> None:
        self.chunks.append(chunk)
        self._written += len(chunk.data)
        self._held += len(chunk.data)
        self.wrapped |= self._held > self._window
        while self._held - len(self.chunks[0].data) >= self._window:
            self._held -= len(self.chunks.pop(0).data)

    def newest_bytes(self) -> bytes:
        return b"".join([self._padding, *(chunk.data for chunk in self.chunks)])[-self._window :]

    def decodable_chunks(self) -> list[Chunk]:
        return from_first_sync(self.chunks, self._held - self._window)


class Twin:
    """The same windows as AUX records of their threads, which perf 6.1 can decode."""

    def __init__(self, machine: "Machine", path: Path) -> None:
        options = replace(
            machine.options, mode="full", scope="thread", header_version=1, per_sink_ids=False
        )
        units = [describe_unit(options, cpu) for cpu in range(options.cpus)]
        self._event = coresight_event(options, units[0])
        self.output = Output(path, options, [self._event])
        self.output.describe_units(self._event, units)
        self._buffers: dict[int, tuple[int, int]] = {}  # a thread's index and offset

    def add(self, origin: Origin, window: bytes) -> None:
        index, offset = self._buffers.get(origin.tid, (len(self._buffers), 0))
        self.output.add(origin, self._event.aux(origin, offset, len(window)))
        self.output.add(origin, auxtrace(window, offset, index, origin.tid, NONE), False)
        self._buffers[origin.tid] = (index, offset + len(window) + -len(window) % 8)


class AuxSamples(Capture):
    needs_trace = True

    def __init__(self, machine: "Machine", path: Path, twin: Path | None = None) -> None:
        super().__init__(machine)
        options = self.options
        units = [cpu.description for cpu in machine.cpus]
        self._trace_event = coresight_event(options, units[0])
        self._event = sampling_event(options)
        self._event.sample_type |= Field.AUX
        self._event.aux_sample_size = options.window
        self.outputs = [Output(path, options, [self._trace_event, self._event])]
        self.outputs[0].describe_units(self._trace_event, units)
        self._twin = Twin(machine, twin) if twin else None
        if self._twin:
            self.outputs.append(self._twin.output)
        self._buffers = [Trbe(options.window) for _ in machine.cpus]

    def task_started(self, task: Task) -> None:
        origin = origin_of(task)
        self.outputs[0].add(origin, self._trace_event.itrace_start(origin))
        self.on_overflow(task, lambda period: self._sample(task, period))

    def switching_out(self, cpu: Cpu, task: Task) -> None:
        if self.options.scope != "system":
            self._restart(cpu)

    def executing(self, cpu: Cpu, task: Task) -> None:
        self._restart(cpu)

    def collect(self, chunk: Chunk) -> None:
        self._buffers[chunk.cpu].append(chunk)

    def _restart(self, cpu: Cpu) -> None:
        self.machine.stop_trace(cpu)
        self._buffers[cpu.number].restart()

    def _sample(self, task: Task, period: int) -> None:
        cpu = self.machine.interrupt(task)
        self.machine.stop_trace(cpu)
        buffer = self._buffers[cpu.number]
        blank = self.is_nth_sample(self.options.blank_every)
        window = b"" if blank else buffer.newest_bytes()
        chunks = [] if blank else buffer.decodable_chunks()
        count_traced(chunk for chunk in chunks if chunk.task is task)
        self.write_sample(
            task,
            self._event,
            period,
            history_of(task, chunks),
            aux=window.rjust(self.options.window, b"\0"),
            whole=not blank and not buffer.wrapped,
        )
        if self._twin and window:
            self._twin.add(origin_of(task), window)
        buffer.restart()
