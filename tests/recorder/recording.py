"""The two ways to run guest programs: recorded, and only counted."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from .aux_records import FullTrace, SampledTrace, Snapshots
from .aux_samples import AuxSamples
from .bursts import PauseAndResume, Strobing
from .capture import Capture
from .machine import Machine
from .native import UNLIMITED
from .options import Options
from .plain_samples import PlainSamples
from .programs import Command, Program
from .spe import Spe
from .truth import Truth

Workload = Program | Command | Sequence[Program | Command]

_CAPTURES: dict[str, Callable[[Machine, Path], Capture]] = {
    "samples": AuxSamples,
    "full": FullTrace,
    "snapshot": Snapshots,
    "pause": PauseAndResume,
    "plain": PlainSamples,
    "branch-stack": PlainSamples,
    "spe": Spe,
}


def _capture_for(options: Options) -> Callable[[Machine, Path], Capture]:
    if options.strobe[1]:
        return Strobing
    return SampledTrace if options.with_samples else _CAPTURES[options.mode]


def _commands(workload: Workload) -> list[Command]:
    items = [workload] if isinstance(workload, Program | Command) else workload
    return [Command(item) if isinstance(item, Program) else item for item in items]


def record(workload: Workload, path: Path, *, twin: Path | None = None, **options: Any) -> Truth:
    """Runs the commands side by side and writes a perf.data. The keywords are those of Options."""
    machine = Machine(_commands(workload), Options(**options))
    if twin is None:
        return machine.run(_capture_for(machine.options)(machine, path))
    if machine.options.mode != "samples":
        raise ValueError("only AUX samples have a twin")
    return machine.run(AuxSamples(machine, path, twin))


def count(workload: Workload, *, flat: bool = False) -> Truth:
    """Runs without tracing, for stdout and the totals. flat adds branches, ranges and blocks."""
    options = Options(mode="full", truth="flat" if flat else "none", quantum=UNLIMITED // 2)
    machine = Machine(_commands(workload), options)
    return machine.run(Capture(machine))
