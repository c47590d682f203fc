"""Nests of loops far deeper than any that a person writes."""

import json
import struct

import pytest

import recorder
from support import run, scripted
from support.snapshots import code_as_elf


def report_on_nest(data, depth):
    """Headers in a row, and then their jumps back, innermost first. A burst takes each."""
    code = [scripted.NOP] * depth + [scripted.branch_if(-2 * n - 1) for n in range(depth)]
    (data.parent / "app").write_bytes(code_as_elf(struct.pack(f"<{len(code)}I", *code)))
    event = recorder.Event("cs_etm//u", type=9)
    encoder = recorder.Encoder().start(scripted.BASE).atoms("N" * depth)
    for level in range(depth):
        jump, header = (scripted.BASE + 4 * at for at in (depth + level, depth - level - 1))
        encoder.start(jump).atoms("E").exception(header + 4)
    trace = encoder.take()
    with recorder.PerfWriter(data, [event]) as out:
        out.write(recorder.auxtrace_info([recorder.TraceUnit()]))
        out.write(event.mmap2(scripted.WHO, scripted.BASE, 1 << 20, 0x1000, "/app"))
        out.write(event.aux(scripted.WHO, 0, len(trace)))
        out.write(recorder.auxtrace(trace, tid=scripted.WHO.tid))
    result = run("report", "--by=loop", "--json", "--top=0", "--symfs", data.parent, data)
    return [row["depth"] for row in json.loads(result.stdout)["rows"]], result.codes


@pytest.mark.parametrize("depth", [3, 200])
def test_every_level_is_listed(depth, data):
    depths, codes = report_on_nest(data, depth)
    assert sorted(depths) == list(range(1, depth + 1)) and "loop-depth" not in codes


def test_the_limit_on_work_is_reported(data):
    depths, codes = report_on_nest(data, 6000)
    assert 1000 < max(depths) < 6000 and "loop-depth" in codes
