"""What to record. Each field is a keyword of record() and an option of the command line."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from .coresight import Protocol, ThreadId
from .perfdata import Container
from .records import Type

T = TypeVar("T")

PRESET_PERIODS = (2, 4, 8, 16, 64, 128, 512, 1024, 4096)  # of cs_etm/autofdo,preset=1/ to 9
PRESET_WINDOW = 5000
# perf record -e cs_etm/autofdo,preset=4,timestamp=0/u -e cycles/call-graph=fp/u
FIRST_COMMAND: dict[str, Any] = {
    "mode": "full",
    "preset": 4,
    "scope": "cpu",
    "time": True,
    "with_samples": True,
    "event": "cycles",
    "frequency": 4000,
    "callchain": True,
    "quantum": 3_000_017,
}


def _option(default: T, text: str) -> T:
    return field(default=default, metadata={"help": text})


@dataclass(frozen=True)
class Options:
    mode: Literal["samples", "full", "snapshot", "pause", "plain", "branch-stack", "spe"] = _option(
        "samples", "AUX samples, AUX records of three kinds, or a recording without CoreSight"
    )
    truth: Literal["all", "flat", "none"] = _option(
        "all", "flat: the run's counts only, without stacks, samples or what the trace shows"
    )
    history_limit: int | None = _option(None, "keep this many branches in a sample's truth")

    event: Literal["instructions", "cycles"] = _option("instructions", "the sampling event")
    period: int = _option(100_003, "events between samples, snapshots or pauses")
    frequency: int | None = _option(None, "samples a second, with varying periods")
    window: int = _option(8192, "bytes of trace in a sample or a snapshot")
    callchain: bool = _option(False, "record each sample's true callchain")
    blank_every: int = _option(0, "every nth window is all zeros")
    zero_ip_every: int = _option(0, "every nth sample has IP 0")
    resume_period: int = _option(350_003, "in pause mode, events between resumes")
    with_samples: bool = _option(False, "in full mode, also sample the event, without AUX data")
    strobe_period: int = _option(0, "in full mode, trace one window in this many")
    strobe_window: int = _option(5000, "cycles in a window of strobing")
    preset: int = _option(0, "in full mode, strobe by this preset of the kernel, from 1 to 9")
    branch_stack_depth: int = _option(32, "entries in a recorded branch stack")
    extra_fields: int = _option(0, "more sample_type bits for the sampling event")

    cpus: int = _option(1, "how many CPUs")
    scope: Literal["thread", "cpu", "system"] = _option(
        "thread", "--per-thread, perf's default of a buffer per CPU, or -a"
    )
    quantum: int = _option(70_001, "instructions until a thread gives up its CPU and migrates")
    interrupt_period: int = _option(0, "instructions between timer interrupts")
    time: bool = _option(False, "records have times")
    time_conv: Literal["long", "short"] = _option("long", "the form of TIME_CONV")
    kernel: bool = _option(False, "trace the kernel too")
    kaslr: int = _option(0x2A40_0000, "how far the kernel runs from its link address")

    protocol: Protocol = _option("ete", "ETMv4 is always framed")
    framed: bool = _option(False, "formatter frames, as from an ETR")
    timestamps: bool = _option(False, "timestamp packets; implies time")
    dense_timestamps: bool = _option(False, "a timestamp at every taken branch, as from hardware")
    zero_timestamps: bool = _option(False, "timestamp packets that are all zero")
    thread_id: ThreadId | None = _option(None, "what tells the running thread")
    return_stack: bool = _option(False, "predicted returns have no address packet")
    branch_broadcast: bool = _option(False, "direct branches have address packets")
    cycle_counts: bool = _option(False, "cycle count packets")
    mixed_cpus: bool = _option(False, "odd CPUs invert return_stack and cycle_counts")
    sync_period: int = _option(4096, "bytes between sync points")
    encoding_seed: int = _option(0, "if nonzero, choose at random among equivalent packets")
    address_filter: str | None = _option(None, "trace only this function, or with * the program")
    overflow_period: int = _option(0, "instructions between overflows of the trace unit")
    truncate_period: int = _option(0, "instructions between truncated AUX records")
    loss: int = _option(1000, "instructions lost at each overflow or truncation")

    aux_size: int = _option(65536, "bytes in an AUX record, roughly")
    sinks: int | None = _option(None, "framed sinks that the CPUs share; default one each")
    per_sink_ids: bool = _option(False, "trace IDs are unique only within a sink")
    header_version: int | None = _option(None, "of AUXTRACE_INFO; default 1 if perf 6.1 can decode")
    attr_size: int = _option(128, "bytes in a perf_event_attr")
    container: Container = _option("file", "killed: no data size and no features")
    compression: int | None = _option(None, "zstd, in records of type 81 or 83")
    kcore: bool = _option(False, "write a directory with a copy of the running kernel")

    def __post_init__(self) -> None:
        in_records = self.mode in ("full", "snapshot", "pause")
        shared_sinks = self.sinks is not None and self.sinks < self.cpus
        rules = {
            "period, window, quantum, loss, aux_size and cpus must be positive": min(
                self.period, self.window, self.quantum, self.loss, self.aux_size, self.cpus
            )
            > 0,
            "window must be a multiple of 16": self.window % 16 == 0,
            "AUX samples hold raw ETE": self.mode != "samples" or not self.is_framed,
            "shared sinks need framed AUX records and a buffer per CPU": not shared_sinks
            or (in_records and self.is_framed and self.scope != "thread"),
            "per_sink_ids needs header version 2": not self.per_sink_ids or self.version == 2,
            "header version 0 has no ETE": self.version > 0 or self.protocol == "etm4",
            "with_samples, strobe_period and preset need full mode": self.mode == "full"
            or not (self.with_samples or self.strobe_period or self.preset),
            "a preset is from 1 to 9, and sets the window and the period": not self.preset
            or (self.preset in range(1, 10) and not self.strobe_period),
            "strobing needs a window, and a period of 2 or more": not self.strobe_period
            or (self.strobe_period > 1 and self.strobe_window > 0),
            "truncate_period needs full mode": not self.truncate_period or self.mode == "full",
            "overflow_period and address_filter need CoreSight trace": self.has_coresight
            or not (self.overflow_period or self.address_filter),
            "kcore needs kernel": self.kernel or not self.kcore,
            "kernel needs CoreSight trace, unfiltered": not self.kernel
            or (self.has_coresight and self.address_filter is None),
            "compression is 81 or 83": self.compression
            in (None, Type.COMPRESSED, Type.COMPRESSED2),
        }
        for rule, holds in rules.items():
            if not holds:
                raise ValueError(rule)

    @property
    def strobe(self) -> tuple[int, int]:
        """The window and the period. The second is 0 without strobing."""
        if self.preset:
            return PRESET_WINDOW, PRESET_PERIODS[self.preset - 1]
        return self.strobe_window, self.strobe_period

    @property
    def has_coresight(self) -> bool:
        return self.mode in ("samples", "full", "snapshot", "pause")

    @property
    def is_framed(self) -> bool:
        return self.framed or self.protocol == "etm4"

    @property
    def has_timestamps(self) -> bool:
        return self.timestamps or self.dense_timestamps or self.zero_timestamps

    @property
    def has_time(self) -> bool:
        needed = self.thread_id == "switch" or self.container == "directory"
        return self.time or self.has_timestamps or needed

    @property
    def version(self) -> int:
        if self.header_version is not None:
            return self.header_version
        return 2 if self.mode in ("samples", "pause") or self.per_sink_ids else 1
