"""A real Linux kernel under qemu-system: its recordings, and the truth. See docs/recorder.md."""

import bisect
import functools
import shutil
import struct
import subprocess
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from . import simpleperf
from .bursts import AUTOFDO_CONFIG_ID
from .cache import cache_dir, cached, digest
from .coresight import PMU_TYPE, TraceUnit, auxtrace_info
from .debian import debian_kernel
from .elf import Elf
from .emulator import GuestError
from .kernel import KERNEL_NAME, core_file
from .native import SYSTEM_SOURCES, system_plugin
from .perfdata import PerfWriter
from .programs import Program, build
from .records import MISC_KERNEL, NONE, BuildId, Event, Field, Origin, TimeConversion, auxtrace

LINUX_6_1, LINUX_6_12 = "linux-image-cloud-arm64", "linux-image-6.12-cloud-arm64"
MODULE_PATH = "/lib/modules/overlay.ko"
FIXED_MAPPINGS = 0xFFFF_FBFF_F000_0000  # they lie above all that the kernel allocates


@dataclass(frozen=True)
class Trace:
    """One recording of a run. Strobing traces 5,000 instructions in every strobe_period such."""

    user: bool = False
    return_stack: bool = False
    timestamps: bool = False
    strobe_period: int = 0

    def argument(self) -> str:
        fields = (self.user, self.return_stack, self.timestamps, 5000, self.strobe_period)
        return "trace=" + ":".join(str(int(field)) for field in fields)


TRACES = {
    "kernel": Trace(),
    "strobed": Trace(strobe_period=16),
    "sparse": Trace(strobe_period=256),
    "return_stack": Trace(return_stack=True),
    "with_user": Trace(user=True, timestamps=True),
}


class Symbols:
    """The code symbols of a binary, as nm lists them."""

    def __init__(self, path: Path) -> None:
        listing = subprocess.check_output(["aarch64-linux-gnu-nm", "-n", "--defined-only", path])
        rows = [line.split() for line in listing.decode().splitlines()]
        self.address = {name: int(value, 16) for value, kind, name in rows}
        self._code = [(int(v, 16), name) for v, kind, name in rows if kind in "tTwW"]

    def holding(self, address: int) -> tuple[int, str]:
        """The start and a name of the function that holds an address."""
        return self._code[bisect.bisect(self._code, address, key=lambda row: row[0]) - 1]


@functools.cache
def symbols(path: Path) -> Symbols:
    return Symbols(path)


def _rows(path: Path, words: int = 4) -> Iterator[tuple[int, ...]]:
    return struct.iter_unpack(f"={words}Q", path.read_bytes())


def _read_code(path: Path, address: int, size: int) -> bytes:
    segment = [s for s in Elf(path).code_segments if s.address <= address][-1]
    with open(path, "rb") as file:
        file.seek(address - segment.address + segment.offset)
        return file.read(size)


@functools.cache
def _build_id(path: Path) -> bytes:
    notes = subprocess.check_output(["aarch64-linux-gnu-readelf", "-n", path], text=True)
    return bytes.fromhex(notes.split("Build ID:")[1].split()[0])


@dataclass
class Run:
    """A run that is kept in the cache. Its addresses are those at run time."""

    folder: Path
    kernel: Path  # the folder with vmlinux and overlay.ko
    init: Program
    cpus: int

    def __post_init__(self) -> None:
        self.vmlinux, self.module = self.kernel / "vmlinux", self.kernel / "overlay.ko"
        lines = (self.folder / "console").read_text(errors="replace").splitlines()
        told = [line[1:].split() for line in lines if line.startswith("@")]
        self.threads = {int(row[1]): row[2] for row in told if row[0] == "thread"}
        facts = {row[0]: row[1:] for row in told}
        linked = symbols(self.vmlinux).address
        self.slide = int(facts["text"][0], 16) - linked["_stext"]
        self.text = range(linked["_stext"] + self.slide, linked["_etext"] + self.slide)
        base = int(facts["module"][5], 16)
        self.module_text = range(base, base + int(facts["module"][1]))

    @functools.cached_property
    def trampoline(self) -> range:
        """Where page table isolation maps the exception vectors a second time, if it does."""
        code = {a: word for a, word in _rows(self.folder / "code", 2) if a >= FIXED_MAPPINGS}
        linked = symbols(self.vmlinux).address
        start, end = linked["__entry_tramp_text_start"], linked["__entry_tramp_text_end"]
        own = _read_code(self.vmlinux, start, end - start)
        for base in range(min(code, default=0) & ~0xFFF, max(code, default=0) - len(own), -4096):
            same = sum(own[a - base :][:4] == struct.pack("<I", w) for a, w in code.items())
            if same > 0.8 * len(code):  # the rest is patched
                return range(base, base + len(own))
        assert not code
        return range(0)

    def in_vmlinux(self, address: int) -> int:
        """Its ELF address, or 0 if it is elsewhere."""
        if address in self.trampoline:
            start = symbols(self.vmlinux).address["__entry_tramp_text_start"]
            return start + address - self.trampoline.start
        return address - self.slide if address in self.text else 0

    @functools.cached_property
    def branches(self) -> Counter[tuple[int, int]]:
        """Every taken branch but ERET, in user code too."""
        return Counter({(row[0], row[1]): row[3] for row in _rows(self.folder / "branches")})

    @functools.cached_property
    def indirect(self) -> set[int]:
        """The addresses of the indirect ones."""
        return {row[0] for row in _rows(self.folder / "branches") if row[2]}

    def stacks(self, name_at: Callable[[int], str]) -> Counter[tuple[str, ...]]:
        """Instructions by the names at their open calls and exceptions, and then their own."""
        name_at = functools.cache(name_at)
        numbers: dict[tuple[int, str], int] = {}
        paths: list[tuple[str, ...]] = [()]

        def extend(path: int, address: int) -> int:
            if (key := (path, name_at(address))) not in numbers:
                numbers[key] = len(paths)
                paths.append((*paths[path], key[1]))
            return numbers[key]

        of_frame = [0]
        for parent, site, _, _ in sorted(_rows(self.folder / "frames"), key=lambda row: row[3]):
            of_frame.append(extend(of_frame[parent], site))
        counts: Counter[int] = Counter()
        for _, frame, block, count in _rows(self.folder / "instructions"):
            counts[extend(of_frame[frame], block)] += count
        return Counter({paths[path]: count for path, count in counts.items()})

    def strings(self) -> Iterator[tuple[int, str, int]]:
        """The kernel's flow as a branch list has it: an address, the atoms after it, a count."""
        counts = {row[:3]: row[3] for row in _rows(self.folder / "strings")}
        data, at = (self.folder / "atoms").read_bytes(), 0
        while at < len(data):
            key, start, length = struct.unpack_from("=3Q", data, at)
            end = at + 24 + (length + 63) // 64 * 8
            bits = f"{int.from_bytes(data[at + 24 : end], 'little'):0{length}b}"[::-1]
            yield start, bits.translate(str.maketrans("01", "NE")), counts[start, length, key]
            at = end

    def recording(self, trace: str = "kernel", kcore: bool = False) -> Path:
        """What `perf record -a` would have written. With kcore, as of the end of the run."""
        name = f"{trace}{'-kcore' * kcore}-{digest([Path(__file__)])}.data"
        return cached(self.folder / name, lambda path: self._write(path, trace, kcore))

    def branch_list(self) -> Path:
        """What `simpleperf inject --output branch-list` would have made of the kernel's trace."""

        def write(path: Path) -> None:
            own: dict[tuple[int, str], int] = {}
            module: dict[tuple[int, str], int] = {}
            for start, atoms, count in self.strings():
                if start in self.module_text:
                    module[start - self.module_text.start, atoms] = count
                else:
                    own[start, atoms] = count
            vmlinux_id, module_id = _build_id(self.vmlinux), _build_id(self.module)
            message = simpleperf.traced(
                KERNEL_NAME, vmlinux_id, own, simpleperf.KERNEL, self.text.start
            ) + simpleperf.traced(MODULE_PATH, module_id, module, simpleperf.KERNEL_MODULE)
            path.write_bytes(simpleperf.branch_list([message], "packed"))

        return cached(self.folder / f"branches-{digest([Path(__file__)])}.data", write)

    def _write(self, path: Path, name: str, kcore: bool) -> None:
        trace, clock = TRACES[name], TimeConversion()
        units = [
            TraceUnit(
                cpu,
                return_stack=trace.return_stack,
                timestamps=trace.timestamps,
                thread_id="contextid",
            )
            for cpu in range(self.cpus)
        ]
        event = Event(
            "cs_etm//" + "k" * (not trace.user),
            type=PMU_TYPE,
            config=units[0].event_config,
            config2=(AUTOFDO_CONFIG_ID << 32) * bool(trace.strobe_period),
            sample_type=Field.TID | Field.TIME | Field.CPU | Field.IDENTIFIER,
        )
        ids = [
            BuildId(KERNEL_NAME, _build_id(self.vmlinux), MISC_KERNEL),
            BuildId(MODULE_PATH, _build_id(self.module), MISC_KERNEL),
            BuildId(self.init.path, self.init.elf.build_id),
        ]
        if kcore:
            path.mkdir()
            self._write_kcore(path / "kcore_dir")
        file = path / "data" if kcore else path
        with PerfWriter(file, [event], cpus=self.cpus, build_ids=ids) as out:
            out.write(clock.record())
            out.write(auxtrace_info(units, version=2))
            for record in self._sideband(event):
                out.write(record)
            data = (self.folder / f"trace.{list(TRACES).index(name)}").read_bytes()
            offsets, at = [0] * self.cpus, 0
            while at < len(data):
                cpu, ticks, size = struct.unpack_from("=3Q", data, at)
                at += 24 + size
                who = Origin(NONE, NONE, clock.nanoseconds(ticks), cpu)
                out.write(event.aux(who, offsets[cpu], size))
                out.write(auxtrace(data[at - size : at], offsets[cpu], cpu, cpu=cpu))
                out.end_round()
                offsets[cpu] += size + -size % 8

    def _sideband(self, event: Event) -> Iterator[bytes]:
        """Every process is there from the start, and runs the one program."""
        nobody, text, module = Origin(pid=NONE), self.text, self.module_text
        name = f"{KERNEL_NAME}_stext"
        yield event.mmap(nobody, text.start, len(text), text.start, name, MISC_KERNEL)
        yield event.mmap(nobody, module.start, len(module), 0, MODULE_PATH, MISC_KERNEL)
        rows = list(_rows(self.folder / "threads"))
        programs = {row[0] for row in rows if row[1]}
        code = self.init.elf.code_segments[0]
        for tid in sorted({row[0] for row in rows} - {0}):
            who = Origin(tid, tid)
            yield event.comm(who, "init" if tid in programs else self.threads.get(tid, "kworker"))
            if tid in programs:
                yield event.mmap2(who, code.address, code.size, code.offset, self.init.path)

    def _write_kcore(self, folder: Path) -> None:
        text = bytearray(_read_code(self.vmlinux, self.text.start - self.slide, len(self.text)))
        module = bytearray(len(self.module_text))
        for address, word in _rows(self.folder / "code", 2):
            for where, memory in ((self.text, text), (self.module_text, module)):
                if address in where:
                    struct.pack_into("<I", memory, address - where.start, word)
        folder.mkdir()
        base = self.module_text.start
        (folder / "kcore").write_bytes(core_file([(self.text.start, text), (base, module)]))
        (folder / "kallsyms").write_text(f"{self.text.start:x} T _stext\n")
        (folder / "modules").write_text(f"overlay {len(module)} 1 - Live {base:#x}\n")


def _initial_files(folder: Path, kernel: Path, init: Program) -> bytes:
    shutil.copy(init.file, folder / "init")
    shutil.copy(kernel / "overlay.ko", folder)
    command = ["cpio", "--quiet", "--create", "--format=newc"]
    return subprocess.check_output(command, input=b"init\noverlay.ko\n", cwd=folder)


def run(
    package: str = LINUX_6_1,
    model: str = "neoverse-n1",
    *,
    cpus: int = 2,
    rounds: int = 120,
    change_keys: bool = False,
    parameters: str = "",
) -> Run:
    """Boots one of Debian's kernels on one of QEMU's CPU models, unless the cache has the run."""
    kernel, init = debian_kernel(package), build([SYSTEM_SOURCES / "init.c"], "static", name="init")
    plugin = ",".join([str(system_plugin()), *(trace.argument() for trace in TRACES.values())])
    command = [
        *"qemu-system-aarch64 -M virt -accel tcg,thread=single -m 512 -nic none".split(),
        *"-display none -monitor none -serial file:console -no-reboot -initrd initrd".split(),
        *("-cpu", model, "-smp", str(cpus), "-kernel", str(kernel / "vmlinuz"), "-plugin", plugin),
        *("-append", f"quiet panic=-1 cryptomgr.notests {parameters} -- {rounds} {change_keys:d}"),
    ]

    def make(folder: Path) -> None:
        folder.mkdir()
        (folder / "initrd").write_bytes(_initial_files(folder, kernel, init))
        subprocess.run(command, cwd=folder, check=True, timeout=1200)
        console = (folder / "console").read_text(errors="replace")
        if "@failed" in console or "@module" not in console:
            raise GuestError(console)

    folder = cached(cache_dir() / f"linux-{digest([*command, init.file])}", make)
    return Run(folder, kernel, init, cpus)
