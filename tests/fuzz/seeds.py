"""Writes the seeds of the fuzz targets, and the binaries that their trace runs in.

Usage: seeds.py AUXPROF FOLDER
"""

import gzip
import shutil
import struct
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any, get_args

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from kernel.toy import Kernel
from recorder import simpleperf
from recorder.stepping import step_through
from support import layout
from support import random_program
import recorder

# The bits of a trace input's first byte, as in trace.h.
ETMV4, RETURN_STACK, CONTEXT_ID, VMID, CYCLE_COUNTS, HANDOVER = (1 << bit for bit in range(6))
CONVERT_CHOICES, COUNTS_CHOICES, ALREADY_GZIPPED = 11, 6, 0x80
LIST_CHOICES = 4
TRACE_SEED_SIZE = 400

RECORDINGS: dict[str, dict[str, Any]] = {
    "samples": {"window": 256, "callchain": True, "time": True, "cpus": 2},
    "fields": {"window": 256, "extra_fields": 0xEFFFFF & ~recorder.Field.BRANCH_STACK},
    "full": {"mode": "full", "aux_size": 256, "timestamps": True, "header_version": 2},
    "framed": {"mode": "full", "protocol": "etm4", "cpus": 2, "sinks": 1, "scope": "system"}
    | {"thread_id": "switch", "quantum": 2000, "timestamps": True},
    "lossy": {"mode": "full", "overflow_period": 1500, "truncate_period": 2500, "loss": 100},
    "kernel": {"mode": "full", "kernel": True, "interrupt_period": 900},
    "snapshot": {"mode": "snapshot", "window": 512},
    "pause": {"mode": "pause", "timestamps": True, "resume_period": 2500},
    "branches": {"mode": "branch-stack", "branch_stack_depth": 4, "callchain": True},
    "spe": {"mode": "spe", "period": 301, "timestamps": True, "thread_id": "contextid"},
    "pipe": {"window": 256, "container": "pipe"},
    "zstd": {"window": 256, "compression": 81, "time": True},
    "zstd2": {"mode": "full", "compression": 83, "container": "killed"},
}
TRACES: dict[int, dict[str, Any]] = {
    0: {},
    RETURN_STACK: {"return_stack": True},
    CONTEXT_ID | HANDOVER: {"thread_id": "contextid", "timestamps": True},
    VMID | CYCLE_COUNTS: {"thread_id": "vmid", "cycle_counts": True, "branch_broadcast": True},
}


class Seeds:
    def __init__(self, folder: Path, scratch: Path) -> None:
        self.folder = folder
        self.recording = scratch / "perf.data"

    def add(self, target: str, name: str, data: bytes) -> None:
        (self.folder / target).mkdir(exist_ok=True)
        (self.folder / target / name).write_bytes(data)

    def record(self, program: recorder.Program, **options: Any) -> bytes:
        defaults: dict[str, Any] = {"period": 1501, "sync_period": 128, "truth": "none"}
        recorder.record(program, self.recording, **defaults | options)
        return self.recording.read_bytes()

    def add_process(self, programs: list[recorder.Program]) -> None:
        """One process that maps all the programs."""
        who, event = recorder.Origin(pid=4242, tid=4242), recorder.Event("dummy")
        with recorder.PerfWriter(self.folder / "process.data", [event]) as out:
            for program in programs:
                copy = self.folder / "root" / program.path.lstrip("/")
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(program.file, copy)
                truth = recorder.record(program, self.recording, mode="full", truth="none")
                for at in truth.mappings:
                    out.write(event.mmap2(who, at.start, at.size, at.offset, at.path))

    def add_recordings(self, program: recorder.Program, auxprof: str) -> None:
        for name, options in RECORDINGS.items():
            data = self.record(program, **options)
            self.add("records", name, data)
            for choice in range(CONVERT_CHOICES):
                self.add("convert", f"{name}-{choice}", bytes([choice]) + data)
            if name in ("framed", "spe"):
                self.add("spe" if name == "spe" else "deframe", name, layout.trace_of(data))
            if name in ("samples", "full", "branches"):
                command = [auxprof, "convert", "-qfcounts", "--symfs", str(program.root)]
                packed = subprocess.check_output([*command, str(self.recording)])
                self.add("counts", name, bytes([ALREADY_GZIPPED]) + packed)
                for choice in range(COUNTS_CHOICES):
                    self.add(
                        "counts", f"{name}-{choice}", bytes([choice]) + gzip.decompress(packed)
                    )

    def add_branch_lists(self, program: recorder.Program) -> None:
        flow, kernel = step_through(program), Kernel(7)
        binary = program.path, program.elf.build_id
        stack = [((1, source), (1, target)) for source, target in flow.branches]
        messages = [simpleperf.traced(*binary, Counter(flow.strings))]
        messages.append(simpleperf.stacks([binary], [stack[:8]]))
        lists = [simpleperf.branch_list(messages, form) for form in get_args(simpleperf.Form)]
        shutil.copy(kernel.vmlinux.file, self.folder / "root")
        lists.append(kernel.write_list(self.recording, [kernel.run("KEY1")]).read_bytes())
        for number, data in enumerate(lists):
            for choice in range(LIST_CHOICES):
                self.add("branch_list", f"{number}-{choice}", bytes([choice]) + data)
        patched = kernel.write_recording(self.recording, [kernel.run(), kernel.run("KEY1")])
        self.add("convert", "patched", b"\0" + patched.read_bytes())

    def add_version_1(self) -> None:
        for file in (Path(__file__).resolve().parent.parent / "data").glob("*.counts"):
            self.add("counts", file.stem, b"\0" + gzip.decompress(file.read_bytes()))

    def add_traces(self, program: recorder.Program) -> None:
        for bits, options in TRACES.items():
            options = options | {"encoding_seed": bits, "interrupt_period": 211}
            trace = layout.trace_of(self.record(program, mode="full", **options))
            for number, start in enumerate(layout.sync_points(trace)[:4]):
                seed = struct.pack("B", bits | number % 2 * ETMV4) + trace[start:][:TRACE_SEED_SIZE]
                name = f"{program.file.name}-{bits}-{number}"
                self.add("native", name, seed)
                self.add("differential", name, seed)
                self.add("opencsd", name, seed[:1] + bytes([number * 9 + bits % 8]) + seed[1:])

    def add_old_protocols(self, program: recorder.Program) -> None:
        """The recorder has no ETMv3 or PTM: a sync point, an I-Sync at the entry, and atoms."""
        entry = program.file.read_bytes()[24:28]
        for unit, i_sync in ((0x80, b"\x08\x01" + entry), (0x81, b"\x08" + entry + b"\x01")):
            seed = bytes([0, unit]) + bytes(5) + b"\x80" + i_sync + b"\x84" * 20
            self.add("opencsd", f"old-{unit}", seed)


def main(auxprof: str, folder: Path) -> None:
    calls = recorder.build("calls", "tiny", ["-DROUNDS=3"])
    programs = [calls, random_program.build(1, address=0x7F_8000_0000)]
    programs.append(recorder.build("interwork", "arm32"))
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        seeds = Seeds(folder, Path(scratch))
        seeds.add_process(programs)
        seeds.add_recordings(calls, auxprof)
        seeds.add_branch_lists(calls)
        seeds.add_old_protocols(programs[-1])
        for program in programs:
            seeds.add_version_1()
            seeds.add_traces(program)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
