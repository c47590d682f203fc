"""Small scripted recordings, over a program whose every instruction is known."""

import struct

import recorder
from recorder import Field
from support.snapshots import code_as_elf

BASE = 0x400000
WHO = recorder.Origin(pid=7, tid=7)
NOP, RET, SVC = 0xD503201F, 0xD65F03C0, 0xD4000001


def branch(words, link=False):
    return (0x94000000 if link else 0x14000000) | words & 0x3FFFFFF


def branch_if(words):
    return 0x54000001 | (words & 0x7FFFF) << 5


# A loop that calls a function: its atoms are E (call), E (return, to 8), E or N (loop).
LOOP = [NOP, branch(4, link=True), branch_if(-2), SVC, NOP, NOP, RET]


def rounds(encoder, count):
    for _ in range(count):
        encoder.atoms("EE").address(BASE + 8).atoms("E")
    return encoder


def loop_window(count=3):
    return rounds(recorder.Encoder().start(BASE), count).exception(BASE).take()


def _begin(out, event, path, code, unit):
    (path.parent / "app").write_bytes(code_as_elf(struct.pack(f"<{len(code)}I", *code)))
    out.write(recorder.auxtrace_info([unit or recorder.TraceUnit()]))
    out.write(event.comm(WHO, "app"))
    out.write(event.mmap2(WHO, BASE, max(0x1000, 4 * len(code)), 0x1000, "/app"))


def write_samples(path, windows, code=LOOP, unit=None, records=(), size=None):
    """The program is written beside the recording as `app`, with BASE at ELF address 0x1000."""
    fields = Field.IP | Field.TID | Field.CPU | Field.AUX
    event = recorder.Event("cycles", period=1000, sample_type=fields, aux_sample_size=8192)
    with recorder.PerfWriter(path, [event]) as out:
        _begin(out, event, path, code, unit)
        for kind, body in records:
            out.write(event.record(kind, body, WHO))
        for window in windows:
            padded = window.rjust(size or len(window) + -len(window) % 8, b"\0")
            out.write(event.sample(WHO, BASE, aux=padded))
    return [path, "--symfs", path.parent]


def write_full(path, trace, code=LOOP, unit=None):
    event = recorder.Event("cs_etm//u", type=9)
    with recorder.PerfWriter(path, [event]) as out:
        _begin(out, event, path, code, unit)
        out.write(event.aux(WHO, 0, len(trace)))
        out.write(recorder.auxtrace(trace, tid=WHO.tid))
    return [path, "--symfs", path.parent]
