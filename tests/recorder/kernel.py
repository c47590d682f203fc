"""The traced kernel: tests/programs/kernel.c, run once and replayed at kernel addresses."""

import os
import shutil
import struct
import tempfile
from collections.abc import Sequence
from pathlib import Path

from . import packets
from .cpu import Cpu
from .elf import PT_LOAD
from .emulator import Emulation
from .native import UNLIMITED, Stop, library
from .options import Options
from .output import Output
from .programs import PROGRAMS, Command, Program, build, install
from .records import MISC_KERNEL, NONE, BuildId, Origin
from .tasks import Replay, Task
from .truth import Mapping, Truth

LINK_ADDRESS = 0xFFFF_8000_0800_0000
EMULATED_ADDRESS = 0x40_0000
KERNEL_NAME = "[kernel.kallsyms]"
ET_CORE, EM_AARCH64 = 4, 183


def _build(address: int, *flags: str) -> Program:
    link = (f"-Wl,--defsym=TEXT={address:#x}", f"-Wl,-T,{PROGRAMS / 'kernel.lds'}")
    return build("kernel", "tiny", [*link, *flags], name="vmlinux")


def vmlinux() -> Program:
    return _build(LINK_ADDRESS)


def core_file(segments: Sequence[tuple[int, bytes]]) -> bytes:
    """An ELF core with this code at these addresses, like perf's copy of /proc/kcore."""
    start = offset = 4096
    header = b"\x7fELF\x02\x01\x01".ljust(16, b"\0")
    header += struct.pack("<HHIQQQI", ET_CORE, EM_AARCH64, 1, 0, 64, 0, 0)
    header += struct.pack("<6H", 64, 56, len(segments), 0, 0, 0)
    for address, code in segments:
        header += struct.pack("<II6Q", PT_LOAD, 7, offset, address, 0, len(code), len(code), start)
        offset += len(code)
    return header.ljust(start, b"\0") + b"".join(code for _, code in segments)


class Kernel:
    def __init__(self, options: Options, root: Path) -> None:
        self._options = options
        self._image = install(vmlinux().file, root)
        self._start = LINK_ADDRESS + options.kaslr
        text = self._image.elf.code_segments[0]
        size = text.size - text.size % 4096  # without the notes that follow the code
        self._code = self._image.elf.data[text.offset : text.offset + size]
        self.mapping = Mapping(-1, self._start, size, 0, self._image.path, options.kaslr)
        self._flow = tempfile.NamedTemporaryFile(prefix="recorder-")
        emulation = Emulation(Command(_build(EMULATED_ADDRESS, "-DEMULATED")))
        with open(emulation.first_stream, "rb") as stream:
            shutil.copyfileobj(stream, self._flow)
        self._flow.flush()
        emulation.output()
        emulation.close()

    def close(self) -> None:
        self._flow.close()

    def _kallsyms(self) -> str:
        functions = sorted(self._image.elf.functions.items(), key=lambda item: item[1])
        symbols = [(self._start, "_text"), (self._start, "_stext")]
        symbols += [(symbol.address + self._options.kaslr, name) for name, symbol in functions]
        symbols.append((self._start + self.mapping.size, "_etext"))
        return "".join(f"{address:016x} T {name}\n" for address, name in symbols)

    def describe(self, outputs: Sequence[Output], truth: Truth) -> None:
        truth.mappings.append(self.mapping)
        truth.kallsyms = self._kallsyms()
        truth.vmlinux = self._image.file
        where = (self._start, self.mapping.size, self._start, f"{KERNEL_NAME}_text")
        for output in outputs:
            output.writer.write(output.tracker.mmap(Origin(pid=NONE), *where, MISC_KERNEL))
            output.writer.build_ids.append(
                BuildId(KERNEL_NAME, self._image.elf.build_id, MISC_KERNEL)
            )
            if self._options.kcore:
                output.kernel_copy.mkdir(exist_ok=True)
                (output.kernel_copy / "kallsyms").write_text(truth.kallsyms)
                (output.kernel_copy / "modules").touch()
                (output.kernel_copy / "kcore").write_bytes(core_file([(self._start, self._code)]))

    def _run(self, cpu: Cpu, task: Task, handler: Replay, expected: Stop) -> None:
        handler.state.clock, handler.state.traced = task.state.clock, task.state.traced
        stop = library().thread_run(handler.handle, cpu.unit, UNLIMITED, UNLIMITED, UNLIMITED)
        assert stop == expected
        task.state.clock = handler.state.clock

    def enter(self, cpu: Cpu, task: Task) -> None:
        """Runs the handler up to its ISB."""
        if not task.handler:
            fd = os.open(self._flow.name, os.O_RDONLY)
            task.handler = Replay(fd, self._start - EMULATED_ADDRESS)
            level = 2 if self._options.thread_id == "vmid" else 1
            context = task.tid << packets.CONTEXT_TID_SHIFT | packets.context(el=level)
            task.handler.state.context, task.handler.state.kernel = context, True
        handler = task.handler
        if (stop := handler.fetch()) == Stop.LIMIT:
            # Step, untraced, over the branch from the stand-in for ERET back to the vector.
            limit = handler.state.instructions + 1
            library().thread_run(handler.handle, None, limit, UNLIMITED, UNLIMITED)
        while stop != Stop.LIMIT:
            if stop == Stop.END:
                os.lseek(handler.fd, 0, os.SEEK_SET)
            stop = handler.fetch()
        self._run(cpu, task, handler, Stop.BARRIER)

    def leave(self, cpu: Cpu, task: Task) -> None:
        """Runs the rest of the handler, and its ERET."""
        assert task.handler
        self._run(cpu, task, task.handler, Stop.SYSCALL)
