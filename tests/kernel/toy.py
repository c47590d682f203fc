"""A random program with Linux's tables of patch sites.

It is built as a vmlinux, and again with some of its sites patched, to run under QEMU.
"""

import functools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import recorder
from recorder import BuildId, Encoder, Event, Origin, simpleperf
from recorder.cache import cache_dir, cached, digest
from recorder.records import MISC_KERNEL, NONE
from recorder.stepping import Flow, step_through
from support.random_program import CODE, Writer

LINK_ADDRESS, SLIDE = 0xFFFF_8000_0801_0000, 0x12_3450_0000
TEXT = LINK_ADDRESS + SLIDE
KEYS, CAPABILITIES = 6, 4
SCRIPT = """SECTIONS {
    .text TEXT : { _stext = .; *(.text) *(.text.moved) *(.text.replacements) }
    .notes : { *(.note.gnu.build-id) }
    .altinstructions : { *(.altinstructions) }
    __jump_table : ALIGN(8) { __start___jump_table = .; *(__jump_table) __stop___jump_table = .; }
    .keys : ALIGN(8) { *(.keys) }
    _text = _stext - 0x10000;
}"""


def elsewhere(section, lines):
    flags = "ax" if section.startswith(".text") else "a"
    return [f'.pushsection {section}, "{flags}"', *lines, ".popsection"]


def either(fact, patched, original):
    return [f".ifdef {fact}", patched, ".else", original, ".endif"]


class KernelWriter(Writer):
    def __init__(self, seed, absolute):
        super().__init__(seed)
        self.absolute = absolute

    def jump_label(self, depth):
        """Half the sites jump while their key is off."""
        key, inverted = self.random.randrange(KEYS), self.random.randrange(2)
        site, target, end = self.label(), self.label(), self.label()
        versions = [f"b {target}", "nop"][:: -1 if inverted else 1]
        entry = [f".long {site} - ., {target} - .", f".quad key{key} + {inverted} - ."]
        if self.absolute:
            entry = [f".quad {site}, {target}, key{key} + {inverted}"]
        return [
            *[f"{site}:", *either(f"KEY{key}", *versions), *elsewhere("__jump_table", entry)],
            *[*self.straight(depth)[:2], f"{end}:"],
            *elsewhere(".text.moved", [f"{target}:", f"bl {self.callee()}", f"b {end}"]),
        ]

    def alternative(self, depth):
        """A jump over a call comes or goes, the latter also by the callback that writes NOPs."""
        number, kind = self.random.randrange(CAPABILITIES), self.random.randrange(3)
        site, new, end = self.label(), self.label(), self.label()
        patched, original = [f"b {end}", "nop"][:: -1 if kind else 1]
        source, flag, size = ("alt_cb_patch_nops", 0x8000, 0) if kind == 2 else (new, 0, 4)
        entry = [f".long {site} - ., {source} - .", f".short {number | flag}", f".byte 4, {size}"]
        return [
            *[f"{site}:", *either(f"CAPABILITY{number}", patched, original)],
            *[f"bl {self.callee()}", f"{end}:", *elsewhere(".altinstructions", entry)],
            *elsewhere(".text.replacements", [f"{new}:", patched]),
        ]

    def kinds(self, depth):
        return [*super().kinds(depth), self.jump_label, self.alternative]

    def program(self, rounds):
        keys = elsewhere(".keys", [f"key{key}: .quad 0" for key in range(KEYS)])
        return [*super().program(rounds), "alt_cb_patch_nops: ret", *keys]


def _link(text, address, name):
    folder = cache_dir() / "assembly"
    source = cached(folder / f"{digest([text])}.s", lambda path: path.write_text(text + "\n"))
    script = cached(folder / f"{digest([SCRIPT])}.lds", lambda path: path.write_text(SCRIPT))
    flags = [f"-Wl,--defsym=TEXT={address:#x}", f"-Wl,-T,{script},--no-warn-rwx-segments"]
    return recorder.build([source], "tiny", flags, name)


@dataclass(frozen=True)
class Kernel:
    seed: int
    absolute: bool = False  # its jump labels, as before Linux 4.20

    @property
    def source(self):
        return "\n".join(KernelWriter(self.seed, self.absolute).program(rounds=2))

    @functools.cached_property
    def vmlinux(self) -> recorder.Program:
        return _link(self.source, LINK_ADDRESS, "vmlinux")

    @functools.cache
    def run(self, *facts: str) -> Flow:
        """With these on, such as "KEY1" and "CAPABILITY0". Addresses count from CODE."""
        on = "".join(f"{fact} = 1\n" for fact in facts)
        return step_through(_link(on + self.source, CODE, "running"))

    def write_recording(
        self,
        path: Path,
        flows: Sequence[Flow],
        symbol: str = "_stext",
        cut_short: tuple[int, str] | None = None,
    ) -> Path:
        """The flows follow each other, each ended by an interrupt. `cut_short` just stops."""
        trace, context = Encoder(), recorder.context(el=1)
        for flow in flows:
            trace.start(flow.strings[0][0] - CODE + TEXT, context)
            targets = [*(start for start, _ in flow.strings[1:]), flow.end]
            for (_, atoms), target in zip(flow.strings, targets):
                trace.atoms(atoms).address(target - CODE + TEXT)
            trace.exception(flow.end - CODE + TEXT)
        if cut_short:
            trace.start(cut_short[0] - CODE + TEXT, context).atoms(cut_short[1])
        return self.write_trace(path, trace.take(), symbol)

    def write_trace(self, path: Path, data: bytes, symbol: str = "_stext") -> Path:
        who, event = Origin(7, 7), Event("cs_etm//k", type=9)
        ids = [BuildId("[kernel.kallsyms]", self.vmlinux.elf.build_id, MISC_KERNEL)]
        start = TEXT - 0x10000 * (symbol == "_text")
        with recorder.PerfWriter(path, [event], build_ids=ids) as out:
            out.write(recorder.auxtrace_info([recorder.TraceUnit()]))
            name = f"[kernel.kallsyms]{symbol}"
            out.write(event.mmap(Origin(NONE), start, 1 << 24, start, name, MISC_KERNEL))
            out.write(event.comm(who, "app"))
            out.write(event.aux(who, 0, len(data)))
            out.write(recorder.auxtrace(data, tid=7))
        return path

    def write_list(self, path: Path, flows: Sequence[Flow], text: int = TEXT) -> Path:
        """With a text of 0, it has the addresses of vmlinux."""
        shift = (text or LINK_ADDRESS) - CODE
        strings = Counter((at + shift, atoms) for flow in flows for at, atoms in flow.strings)
        build_id = self.vmlinux.elf.build_id
        binary = simpleperf.traced("[kernel.kallsyms]", build_id, strings, simpleperf.KERNEL, text)
        path.write_bytes(simpleperf.branch_list([binary]))
        return path


def in_vmlinux(*counters):
    """The sum of the flows' branches, at the addresses of vmlinux."""
    total = Counter()
    for counter in counters:
        for ends, count in counter.items():
            total[tuple(at and at - CODE + LINK_ADDRESS for at in ends)] += count
    return total
