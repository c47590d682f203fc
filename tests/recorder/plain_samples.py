"""Samples without trace: plain ones, and those with a branch stack as from BRBE."""

from pathlib import Path
from typing import TYPE_CHECKING

from . import native
from .capture import Capture
from .cpu import Chunk, Cpu
from .history import History
from .output import Output, sampling_event
from .records import Field
from .tasks import Task

if TYPE_CHECKING:
    from .machine import Machine

BRANCH_USER, BRANCH_ANY = 1 << 0, 1 << 3


class PlainSamples(Capture):
    def __init__(self, machine: "Machine", path: Path) -> None:
        super().__init__(machine)
        self._event = sampling_event(self.options)
        self.needs_trace = self.options.mode == "branch-stack"  # for the unit's log only
        if self.needs_trace:
            self._event.sample_type |= Field.BRANCH_STACK
            self._event.branch_sample_type = BRANCH_USER | BRANCH_ANY
        self.outputs = [Output(path, self.options, [self._event])]
        self._stacks: dict[int, list[tuple[int, int, int]]] = {}

    def task_started(self, task: Task) -> None:
        self._stacks[task.tid] = []
        self.on_overflow(task, lambda period: self._sample(task, period))

    def executing(self, cpu: Cpu, task: Task) -> None:
        self._stacks[task.tid].clear()

    def collect(self, chunk: Chunk) -> None:
        stack = self._stacks[chunk.task.tid]
        entries = native.LOG_ENTRY.iter_unpack(chunk.log)
        stack += [(kind, a, b) for kind, a, b, _ in entries if kind < native.LOG_SYNC]
        del stack[: -self.options.branch_stack_depth]

    def _sample(self, task: Task, period: int) -> None:
        self.machine.interrupt(task)
        history = History(self._stacks[task.tid])
        self.write_sample(
            task, self._event, period, history, branches=history.newest_branches(None)
        )
