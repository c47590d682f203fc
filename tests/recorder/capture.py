"""What every kind of recording has in common: the hooks that the machine calls, and samples."""

import random
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from .cpu import Chunk, Cpu
from .history import History
from .output import CLOCK_HZ, Output, origin_of
from .records import CALLCHAIN_USER, MISC_KERNEL, MISC_USER, Event
from .tasks import Task, Timer
from .truth import Branch, Sample

if TYPE_CHECKING:
    from .machine import Machine

MAX_CALLCHAIN = 127


class Capture:
    """Records nothing. Each mode overrides the hooks it needs."""

    needs_trace = False

    def __init__(self, machine: "Machine") -> None:
        self.machine = machine
        self.options = machine.options
        self.outputs: list[Output] = []  # the recording, then its twin
        self._sample_count = 0
        self._random = random.Random(1)

    def task_started(self, task: Task) -> None:
        pass

    def switched_in(self, cpu: Cpu, task: Task) -> None:
        pass

    def switching_out(self, cpu: Cpu, task: Task) -> None:
        """The task is in the kernel, and its trace has been collected."""

    def executing(self, cpu: Cpu, task: Task) -> None:
        """The task is about to become another program."""

    def collect(self, chunk: Chunk) -> None:
        pass

    def stepped(self, cpu: Cpu, task: Task) -> None:
        pass

    def finish(self) -> None:
        pass

    def on_overflow(self, task: Task, action: Callable[[int], None]) -> None:
        """Calls action with the period each time the task's sampling event overflows."""
        options = self.options
        last_cycles = task.state.cycles

        def overflow() -> None:
            nonlocal last_cycles
            action(timer.period)
            if options.frequency:
                # Like the kernel: start low, then chase the rate, never quite settling.
                elapsed, last_cycles = task.state.cycles - last_cycles, task.state.cycles
                ratio = min(CLOCK_HZ / options.frequency / elapsed, 4)
                timer.period = max(round(timer.period * ratio * self._random.uniform(0.7, 1.3)), 1)

        first = options.period
        if options.frequency:
            first = max(CLOCK_HZ // options.frequency // 256, 1)
        timer: Timer = task.every(first, overflow, options.event == "cycles")

    def is_nth_sample(self, n: int) -> bool:
        """Whether the next sample is an nth one. None is, if n is 0."""
        return n > 0 and (self._sample_count + 1) % n == 0

    def write_sample(
        self,
        task: Task,
        event: Event,
        period: int,
        history: History | None = None,
        *,
        aux: bytes = b"",
        branches: Sequence[Branch] = (),
        whole: bool = False,
    ) -> None:
        options = self.options
        origin = origin_of(task)
        skidded = self.is_nth_sample(options.zero_ip_every)
        self._sample_count += 1
        ip = 0 if skidded else task.state.pc
        callers = task.replay.callers() if options.callchain or options.truth == "all" else []
        record = event.sample(
            origin,
            ip,
            period=period,
            callchain=[CALLCHAIN_USER, task.state.pc, *callers[: MAX_CALLCHAIN - 1]],
            branches=branches,
            aux=aux,
            misc=MISC_KERNEL if skidded else MISC_USER,
        )
        self.outputs[0].add(origin, record)
        if options.truth != "all":
            return
        history = history or History()
        sample = Sample(
            comm=task.process.comm,
            pid=origin.pid,
            tid=origin.tid,
            cpu=origin.cpu,
            time=origin.time,
            event=event.name,
            period=period,
            ip=ip,
            true_ip=task.state.pc,
            true_callers=callers,
            callers=history.callers(),
            branches=history.newest_branches(options.history_limit),
            instructions=history.instructions,
            whole=whole,
        )
        self.machine.truth.samples.append(sample)
