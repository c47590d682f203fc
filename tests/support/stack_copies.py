"""Recordings of `perf record --call-graph dwarf`: real ones, and emulated ones for AArch64."""

import re
import shutil
import struct
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import recorder
from recorder import Field, Flag, Program
from recorder.programs import PROGRAMS
from recorder.records import words

SOURCE = PROGRAMS / "unwinding.cpp"
COPY_SIZE = 8192
EXCLUDE_CALLCHAIN_USER = 1 << 22
REGISTERS_64_BIT = 2


class Copy(NamedTuple):
    """What the program noted of itself."""

    registers: Sequence[int]
    stack: bytes
    frames: list[int]  # by libgcc, from where it was


def record_here(data: Path, rounds: int) -> subprocess.CompletedProcess[bytes]:
    program = data.with_name("unwinding")
    subprocess.run(["g++", "-O2", "-g", "-fomit-frame-pointer", SOURCE, "-o", program], check=True)
    options = ["-N", "-e", "cpu-clock", "--call-graph", "dwarf", "-o", str(data)]
    command = ["perf", "record", *options, "--", str(program), str(rounds)]
    return subprocess.run(command, capture_output=True, env={"PATH": "/usr/bin:/bin"})


def perf_script(data: Path, fields: str) -> list[str]:
    return ["perf", "script", "-i", str(data), "--no-inline", "-F", fields]


def emulate(folder: Path, count: int, *flags: str) -> tuple[Program, dict[str, int], list[Copy]]:
    """The program, where each binary was loaded, and its samples. The CPU signs pointers."""
    options = ["-fomit-frame-pointer", "-l:libstdc++.a", "-lgcc_s", *flags]
    program = recorder.build([SOURCE], "pie", options)
    qemu = [shutil.which("qemu-aarch64") or "qemu-aarch64", "-cpu", "max,pauth-impdef=on"]
    command = [*qemu, "-L", program.root, program.file, count, folder / "copies"]
    listing = subprocess.check_output(list(map(str, command)), env={}, text=True)
    found = re.findall(r"(?m)^(\w+) (/.*|)$", listing)
    bases = {path or program.path: int(base, 16) for base, path in found}
    copies = []
    for *numbers, size, stack in struct.iter_unpack(
        f"<161Q{COPY_SIZE}s", (folder / "copies").read_bytes()
    ):
        copies.append(Copy(numbers[:33], stack[:size], numbers[34:][: numbers[33]]))
    return program, bases, copies


def event(name: str = "cycles:u") -> recorder.Event:
    fields = Field.IP | Field.TID | Field.CALLCHAIN | Field.REGS_USER | Field.STACK_USER
    return recorder.Event(
        name,
        sample_type=fields,
        sample_regs_user=2**33 - 1,
        sample_stack_user=COPY_SIZE,
        flags=Flag.SAMPLE_ID_ALL | EXCLUDE_CALLCHAIN_USER,
    )


def fields_of(registers: Sequence[int], stack: bytes) -> dict[Field, bytes]:
    copy = words(COPY_SIZE) + stack.ljust(COPY_SIZE, b"\0") + words(len(stack))
    return {Field.REGS_USER: words(REGISTERS_64_BIT, *registers), Field.STACK_USER: copy}


def write(data: Path, root: Path, bases: dict[str, int], copies: Sequence[Copy]) -> None:
    who, own = recorder.Origin(7, 7), event()
    with recorder.PerfWriter(data, [own]) as out:
        for path, base in bases.items():
            for part in Program(root, path).elf.code_segments:
                out.write(own.mmap2(who, base + part.address, part.size, part.offset, path))
        for copy in copies:
            fields = fields_of(copy.registers, copy.stack)
            out.write(own.sample(who, copy.registers[32], fields=fields))
