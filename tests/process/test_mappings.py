"""Address spaces under forks, execs and very many mappings."""

import random
import resource
import subprocess
from collections import Counter

import pytest

import recorder
from recorder import Field, Origin
from recorder.records import NONE, words
from support import AUXPROF, SANITIZED, convert, environment, scripted
from support.snapshots import code_as_elf
from viewers import builds, folded, probe

TIMED = Field.IP | Field.TID | Field.TIME | Field.CPU | Field.IDENTIFIER
EVENT = recorder.Event("cycles", sample_type=TIMED)
# Far more than linear work needs, and far less than quadratic work.
LINEAR = {resource.RLIMIT_CPU: 60 if SANITIZED else 10}


def write(path, records, **options):
    with recorder.PerfWriter(path, [EVENT], **options) as out:
        for number, record in enumerate(records):
            out.write(record)
            if number % 500 == 499:
                out.end_round()


def binaries(data, *options):
    """Samples by process name and binary."""
    stacks = folded.parse(convert(data, "-f", "folded", *options, limits=LINEAR).data)
    assert all(stack[1] == folded.CUT for stack in stacks)
    return Counter({(comm, name.strip("[]")): n for (comm, _, name), n in stacks.items()})


@pytest.mark.parametrize("seed", range(4))
def test_forks_see_their_parents_mappings_as_of_the_fork(data, seed):
    """Against a model that copies. Odd seeds make long chains of generations."""
    chance, records, expected = random.Random(seed), [], Counter()
    spaces = {1: {}}
    records.append(EVENT.comm(Origin(1, 1, 1), "p1", True))
    for time in range(2, 12_000):
        pid = chance.choice(list(spaces)[-3:] if seed % 2 and time % 4 else list(spaces))
        who, pages, action = Origin(pid, pid, time), spaces[pid], chance.random()
        if action < 0.1:
            spaces[time] = dict(pages)
            records.append(EVENT.fork(Origin(time, time), who))
            records.append(EVENT.comm(Origin(time, time, time), f"p{time}"))
        elif action < 0.4:
            first, count = chance.randrange(1, 300), chance.choice([1, 2, 5, 40])
            pages |= dict.fromkeys(range(first, first + count), f"lib{time}")
            records.append(EVENT.mmap(who, first << 12, count << 12, 0, f"/lib{time}"))
        elif action < 0.403 and pid != 1:
            # Until it is forgotten, a mapping that has ended is better than none.
            spaces[pid] = {}
            records.append(EVENT.comm(who, f"p{pid}", True))
        elif action < 0.49 and len(spaces) > 8:
            del spaces[pid]
            records.append(EVENT.exit(who))
        elif pages:
            page = chance.choice(list(pages))
            records.append(EVENT.sample(who, page << 12))
            expected[f"p{pid}", pages[page]] += 1
    write(data, records)
    assert binaries(data, "-j1") == binaries(data, "-j3") == expected


def mappings(who, pages, path="/library"):
    model = EVENT.mmap(who, 0, 0x1000, 0, path)
    return b"".join(model[:16] + words(page << 13) + model[24:] for page in pages)


def test_many_mappings_inside_one(data):
    """A trace buffer is open, so nothing that is replaced is forgotten."""
    who, pages = Origin(7, 7, 1), list(range(1, 200_001))
    random.Random(1).shuffle(pages)
    records = [EVENT.itrace_start(who), EVENT.mmap(who, 0, 1 << 32, 0, "/outer")]
    records.append(mappings(who, pages, "/inner"))
    later = Origin(7, 7, 2)
    records += [EVENT.sample(later, page << 12) for page in range(2, 4002)]
    write(data, records)
    assert binaries(data) == {("[unknown]", "inner"): 2000, ("[unknown]", "outer"): 2000}


def test_the_limit_on_what_forks_replace_promises_no_output(data):
    parent = Origin(7, 7, 1)
    records = [mappings(parent, range(1, 50_001)), EVENT.sample(parent, 1 << 13)]
    for pid in range(100, 150):
        records.append(EVENT.fork(Origin(pid, pid), Origin(7, 7, pid)))
        records.append(EVENT.mmap(Origin(pid, pid, pid), 0, 1 << 40, 0, "/all"))
    write(data, records)
    output = data.with_name("out.folded")
    message = convert(data, "-o", output, status=1).stderr
    assert "parents' mappings than the limit of 2097152" in message
    assert "is in the output" not in message and not output.exists()


def test_one_build_under_many_paths(data):
    app = builds.inlined("lld")
    code, main = probe.map_of(app.file, ""), app.elf.functions["main"].address
    search = data.with_name("search")
    search.mkdir()
    for number in range(2000):
        (search / f"other{number}").touch()
    records = []
    for pid in range(1, 50_001):
        who, where = Origin(pid, pid, pid), (code.start, code.size, code.offset)
        records.append(EVENT.mmap2(who, *where, f"/box/{pid}/app{pid}", build_id=code.build_id))
    write(data, [*records, EVENT.sample(Origin(9, 9, 10**6), main)])
    options = ["--search", search, "--binary", "app50000"]
    assert binaries(data, *options) == {("[unknown]", "app1"): 1}
    (search / "renamed").symlink_to(app.file)
    assert binaries(data, *options) == {("[unknown]", "main"): 1}


def write_build(path, mode, children, libraries):
    """A make that forks short-lived compilers. Its CPU is idle from the start."""
    code = b"".join(word.to_bytes(4, "little") for word in scripted.LOOP)
    path.with_name("app").write_bytes(code_as_elf(code))
    units = [recorder.TraceUnit(cpu, 0x10 + 2 * cpu, thread_id="contextid") for cpu in range(8)]
    event = recorder.Event("cs_etm//u", type=9, sample_type=TIMED)
    if mode == "samples":
        event = recorder.Event("cycles", sample_type=TIMED | Field.AUX, aux_sample_size=64)
    heads = Counter()

    def run(who):
        encoder = recorder.Encoder().start(scripted.BASE, recorder.context(who.tid))
        trace = scripted.rounds(encoder, 3).exception(scripted.BASE).take().rjust(64, b"\0")
        if mode == "samples":
            return event.sample(who, scripted.BASE, aux=trace)
        heads[who.cpu] += 64
        at = heads[who.cpu] - 64
        return event.aux(who, at, 64) + recorder.auxtrace(trace, at, who.cpu, NONE, who.cpu)

    with recorder.PerfWriter(path, [event], cpus=8) as out:
        make = Origin(1, 1, 1, 7)
        out.write(recorder.auxtrace_info(units))
        out.write(event.mmap2(make, scripted.BASE, 0x1000, 0x1000, "/app"))
        for page in range(libraries):
            out.write(event.mmap(make, (1 << 40) + (page << 13), 0x1000, 0, "/library"))
        out.write(run(Origin(1, 1, 2, 7)))
        for pid in range(2, children + 2):
            first, then, last = (Origin(pid, pid, 10 * pid + n, pid % 7) for n in range(3))
            out.write(event.fork(first, Origin(1, 1, first.time, first.cpu)))
            out.write(run(then) + event.exit(last))
            if pid % 64 == 0:
                out.end_round()


@pytest.mark.parametrize("storm", [("full", 10_000, 500), ("samples", 2000, 20_000)], ids=str)
def test_a_builds_forks_take_little_memory(data, storm):
    write_build(data, *storm)
    peak = data.with_name("peak")
    arguments = ["convert", data, "--symfs", data.parent, "-f", "llvm", "--counts=raw", "-j2"]
    timed = ["/usr/bin/time", "-f", "%M", "-o", peak, AUXPROF, *arguments, "--binary", "app"]
    counts = subprocess.check_output(timed, env=environment(), text=True)
    assert f"1004->1014:{3 * (storm[1] + 1)}" in counts.split()
    assert SANITIZED or int(peak.read_text()) < 100 << 10
