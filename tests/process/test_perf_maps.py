"""Whose perf-PID.map names generated code."""

import recorder
from recorder import Field, Origin
from support import convert
from viewers import folded

MEMORY = 0x7F00_0000_0000
EVENT = recorder.Event("cycles", sample_type=Field.IP | Field.TID | Field.TIME | Field.IDENTIFIER)


def names(folder, maps, processes, samples):
    """A process forks from an ID, or maps memory at an offset. A sample is an ID and an offset."""
    (folder / "tmp").mkdir()
    for pid, entries in maps.items():
        lines = (f"{MEMORY + at:x} {size:x} {name}\n" for at, size, name in entries)
        (folder / f"tmp/perf-{pid}.map").write_text("".join(lines))
    with recorder.PerfWriter(folder / "perf.data", [EVENT]) as out:
        for time, (pid, (kind, value)) in enumerate(processes.items(), 1):
            who = Origin(pid, pid, time)
            if kind == "fork":
                out.write(EVENT.fork(who, Origin(value, value, time)))
            else:
                out.write(EVENT.mmap2(who, MEMORY + value, 4096, MEMORY + value, "//anon", prot=7))
        for number, (pid, at) in enumerate(samples):
            out.write(EVENT.comm(Origin(pid, pid, 100 + 2 * number), str(number)))
            out.write(EVENT.sample(Origin(pid, pid, 101 + 2 * number), MEMORY + at))
    stacks = folded.parse(convert(folder / "perf.data", "-ffolded", "--symfs", folder).data)
    return [stack[-1] for stack in sorted(stacks, key=lambda stack: int(stack[0]))]


def test_a_fork_has_its_own_names_before_those_of_its_ancestors(tmp_path):
    maps = {
        7: [(0, 0x40, "before_the_fork"), (0x120, 0x40, "master_later")],
        8: [(0x100, 0x40, "worker")],
        10: [(0x200, 0x40, "grandchild")],
    }
    processes = {7: ("map", 0), 8: ("fork", 7), 9: ("fork", 8), 10: ("fork", 9)}
    expected = {
        (7, 0x130): "master_later",
        (7, 0x110): "[anonymous]",
        (8, 0x10): "before_the_fork",
        (8, 0x130): "worker",
        (8, 0x150): "[anonymous]",
        (9, 0x110): "worker",
        (10, 0x10): "before_the_fork",
        (10, 0x110): "worker",
        (10, 0x210): "grandchild",
    }
    assert names(tmp_path, maps, processes, expected) == list(expected.values())


def test_a_containers_map_is_known_by_its_addresses(tmp_path):
    maps = {1: [(0x10, 0x40, "first")], 12: [(0x10_0010, 0x40, "second")]}
    processes = {5001: ("map", 0x10_0000), 5002: ("map", 0), 5003: ("map", 0x20_0000)}
    samples = [(5001, 0x10_0020), (5002, 0x20), (5003, 0x20_0020)]
    assert names(tmp_path, maps, processes, samples) == ["second", "first", "[anonymous]"]


def test_a_map_that_may_be_anothers_is_not_used(tmp_path):
    maps = {1: [(0, 0x40, "one")], 2: [(0, 0x40, "two")], 5002: [(0x10_0000, 0x40, "own")]}
    processes = {5000: ("map", 0), **{pid: ("map", 0x10_0000) for pid in (5001, 5002, 5003)}}
    samples = [(5000, 0x20), *((pid, 0x10_0020) for pid in (5001, 5002, 5003))]
    unnamed = "[anonymous]"
    assert names(tmp_path, maps, processes, samples) == [unnamed, unnamed, "own", unnamed]
