"""Trace that is turned on and off as a thread runs: by pause and resume, or by strobing."""

from pathlib import Path
from typing import TYPE_CHECKING

from .aux_records import FullTrace
from .cpu import Chunk
from .history import burst_of, history_of
from .output import sampling_event
from .records import Event, Flag
from .tasks import Task

if TYPE_CHECKING:
    from .machine import Machine

AUX_START_PAUSED, AUX_PAUSE, AUX_RESUME = 1, 2, 4
AUTOFDO_CONFIG_ID = 0xA7C3DDDD  # the kernel's hash of the configuration's name


class Bursts(FullTrace):
    def __init__(self, machine: "Machine", path: Path) -> None:
        self._open: dict[Task, list[Chunk]] = {}
        super().__init__(machine, path)

    def collect(self, chunk: Chunk) -> None:
        super().collect(chunk)
        if chunk.task in self._open:
            self._open[chunk.task].append(chunk)

    def begin_burst(self, task: Task) -> None:
        if task not in self._open:
            self._open[task] = []
            task.resume_trace()

    def end_burst(self, task: Task) -> list[Chunk] | None:
        """Returns its trace, or None if there was no burst."""
        if task in self._open:
            task.suspend_trace()
        return self._close(task)

    def _close(self, task: Task) -> list[Chunk] | None:
        chunks = self._open.pop(task, None)
        if (burst := burst_of(task, chunks or [])).instructions:
            self.machine.truth.bursts.append(burst)
        return chunks

    def finish(self) -> None:
        super().finish()
        for task in list(self._open):
            self._close(task)


class PauseAndResume(Bursts):
    """aux-action: trace starts paused, one event resumes it and another pauses it."""

    def __init__(self, machine: "Machine", path: Path) -> None:
        self._pause = sampling_event(machine.options)
        self._resume = sampling_event(machine.options, slot=3)
        super().__init__(machine, path)

    def events(self) -> list[Event]:
        self.trace_event.aux_action = AUX_START_PAUSED
        for event, action, name in (
            (self._pause, AUX_PAUSE, "pause"),
            (self._resume, AUX_RESUME, "resume"),
        ):
            event.aux_action = action
            event.name = f"{self.options.event}/aux-action={name}/u"
        self._resume.period = self.options.resume_period
        self._resume.flags &= ~int(Flag.FREQ)
        return [self.trace_event, self._resume, self._pause]

    def task_started(self, task: Task) -> None:
        task.suspend_trace()
        self.on_overflow(task, lambda period: self._on_pause(task, period))
        on_cycles = self.options.event == "cycles"
        task.every(self.options.resume_period, lambda: self._on_resume(task), on_cycles)

    def _on_resume(self, task: Task) -> None:
        self.machine.interrupt(task)
        self.write_sample(task, self._resume, self.options.resume_period)
        self.begin_burst(task)

    def _on_pause(self, task: Task, period: int) -> None:
        self.machine.stop_trace(self.machine.interrupt(task))
        burst = self.end_burst(task)
        history = history_of(task, burst or [])
        self.write_sample(task, self._pause, period, history, whole=burst is not None)


class Strobing(Bursts):
    """cs_etm/autofdo/: the trace unit gates itself by counting cycles, and takes no exception."""

    def __init__(self, machine: "Machine", path: Path) -> None:
        self._beside = sampling_event(machine.options)
        super().__init__(machine, path)

    def events(self) -> list[Event]:
        preset = self.options.preset
        terms = f"/autofdo,preset={preset}/" if preset else "/autofdo/"
        self.trace_event.name = self.trace_event.name.replace("//", terms)
        self.trace_event.config |= preset
        self.trace_event.config2 = AUTOFDO_CONFIG_ID << 32
        return [self.trace_event, self._beside] if self.options.with_samples else [self.trace_event]

    def task_started(self, task: Task) -> None:
        super().task_started(task)
        task.suspend_trace()
        self._turn_on(task)
        window, period = self.options.strobe
        task.every(window * period, lambda: self._turn_on(task), on_cycles=True)
        if self.options.with_samples:
            self.on_overflow(task, lambda period: self._sample(task, period))

    def _sample(self, task: Task, period: int) -> None:
        self.machine.interrupt(task)
        self.write_sample(task, self._beside, period)

    def _turn_on(self, task: Task) -> None:
        self.begin_burst(task)
        task.after(self.options.strobe[0], lambda: self._turn_off(task), on_cycles=True)

    def _turn_off(self, task: Task) -> None:
        self.machine.gate_trace(task)
        self.end_burst(task)
