"""Callers from copies of the stack, against perf on this machine and libgcc on AArch64."""

import bisect
import json
import random
import re
import subprocess

import pytest
import recorder
from recorder import Field
from recorder.records import words
from support import convert, jsonl, stack_copies


def test_a_real_recording_has_the_stacks_of_perf_script(data):
    done = stack_copies.record_here(data, 150_000)
    if done.returncode and b"perf_event" in done.stderr:
        pytest.skip("perf may not record here")
    text = subprocess.check_output(stack_copies.perf_script(data, "tid,ip,dso"), text=True)
    # perf gives file offsets, and a caller's is the last byte of its call, as ours is on x86.
    theirs = [
        [(int(at, 16), name) for at, name in re.findall(r"(\w+) \(/.*/(.*)\)", sample)]
        for sample in text.strip("\n").split("\n\n")
    ]
    ours = []
    for line in convert("-fjsonl", "--names", data).stdout.splitlines():
        sample = json.loads(line)
        frames = zip(
            [sample["ip"], *sample["callers"]], [sample["names"]["ip"], *sample["names"]["callers"]]
        )
        ours.append([(int(f["address"], 16), f["binary"]) for at, f in frames if in_user(at, f)])
    assert len(ours) == len(theirs) > 300 and max(map(len, ours)) > 12
    assert sum(map(agree, ours, theirs)) >= 0.99 * len(ours)


def in_user(address, frame):
    return frame and "address" in frame and not int(address, 16) >> 63


def agree(ours, theirs):
    """Machines differ in which byte of a call stands for it, and perf in how it names a file."""
    return len(ours) == len(theirs) and all(
        0 <= b - a < 4 and other.startswith(name) for (a, name), (b, other) in zip(ours, theirs)
    )


@pytest.fixture(name="emulated", scope="module", params=["none", "standard"])
def emulate(request, tmp_path_factory):
    """With branch protection, the return addresses on the stack are signed."""
    folder = tmp_path_factory.mktemp("copies")
    return stack_copies.emulate(folder, 400, f"-mbranch-protection={request.param}")


def unwound(data, emulated, copies, *arguments):
    program, bases, _ = emulated
    stack_copies.write(data, program.root, bases, copies)
    return [s["callers"] for s in jsonl("--symfs", program.root, data, *arguments)]


def known(emulated):
    """libgcc finds no way out of a PLT stub, which has no tables."""
    return [copy for copy in emulated[2] if len(copy.frames) > 1]


def test_aarch64_has_the_stacks_of_libgcc(data, emulated):
    copies = known(emulated)
    assert len(copies) > 250 and max(len(copy.frames) for copy in copies) > 12
    for jobs in "-j1", "-j3":
        assert unwound(data, emulated, copies, jobs) == [copy.frames[1:] for copy in copies]
    stack_copies.write(data, emulated[0].root, *emulated[1:])
    result = convert("-ffolded", "--symfs", emulated[0].root, data)
    assert result.stats["unwound_whole"] == 400
    assert all(";_start;" in line and ";main" in line for line in result.stdout.splitlines())


def test_a_short_copy_gives_the_inner_callers_and_a_cut_stack(data, emulated):
    copies = [copy._replace(stack=copy.stack[:160]) for copy in known(emulated)]
    found = unwound(data, emulated, copies)
    assert all(own == copy.frames[1:][: len(own)] for own, copy in zip(found, copies))
    assert sum(map(len, found)) > len(copies) / 2
    result = convert("-ffolded", "--symfs", emulated[0].root, data)
    assert result.stats["unwound_to_copy_end"] == len(copies) and "dwarf,32768" in result.stderr
    assert all(";[callers not traced];" in line for line in result.stdout.splitlines())


@pytest.mark.parametrize("damage", ["zeros", "own address", "registers", "random"])
def test_a_damaged_copy_costs_only_its_own_callers(data, emulated, damage):
    copies, choice = known(emulated), random.Random(1)
    for i in range(0, len(copies), 2):
        registers, stack, frames = copies[i]
        if damage == "registers":
            registers = [*(choice.getrandbits(64) for _ in range(32)), registers[32]]
        else:
            word = {"zeros": words(0), "own address": words(frames[1]), "random": None}[damage]
            stack = word * (len(stack) // 8) if word else choice.randbytes(len(stack))
        copies[i] = stack_copies.Copy(registers, stack, frames)
    found = unwound(data, emulated, copies)
    assert len(found) == len(copies)
    assert found[1::2] == [copy.frames[1:] for copy in copies[1::2]]
    result = convert("--symfs", emulated[0].root, data)
    intact = sum(own == copy.frames[1:] for own, copy in zip(found, copies))
    assert result.stats["unwound_whole"] == intact < 0.75 * len(copies)
    assert f"of {len(copies)} samples lack their outer callers" in result.stderr


def test_callers_end_at_a_missing_binary_and_nothing_is_guessed(data, emulated):
    program, bases, _ = emulated
    copies = known(emulated)
    stack_copies.write(data, program.root, bases, copies)
    arguments = ["--binary", program.file, data]
    start = bases[program.path]
    for sample, copy in zip(jsonl(*arguments), copies):
        outside = [not 0 <= at - start < program.file.stat().st_size for at in copy.frames]
        assert sample["callers"] == copy.frames[1 : outside.index(True) + 1]
    assert "stack-not-unwound" in convert(*arguments).codes


def frame_layouts(program):
    """From readelf: each address from which a frame has a size, and its return address a slot."""
    text = subprocess.check_output(["readelf", "-wF", program.file], text=True)
    rows = []
    for start, table in re.findall(r"(?s)FDE cie=\w+ pc=(\w+)(.*?)\n\n", text + "\n"):
        found = re.findall(r"(?m)^(\w{16}) sp\+(\d+) .*?(?:c-(\d+))? *$", table)
        saves = re.search(r" ra *\n", table)
        for at, size, slot in found or [(start, "0", "")]:
            rows.append((int(at, 16), int(size), int(slot) if slot and saves else None))
    return sorted(rows)


def test_unwound_callers_complete_strobed_trace_as_callchains_do(tmp_path, monkeypatch):
    """The recorder has no registers, so the copies are laid out from its true callers."""
    flags = ["-DROUNDS=1500", "-fomit-frame-pointer", "-fasynchronous-unwind-tables"]
    program = recorder.build("calls", "tiny", flags)
    layouts = frame_layouts(program)

    class Copying(recorder.Event):
        def sample(self, origin, ip=0, *, callchain=(), **rest):
            frames, stack, link = callchain[1:], b"", 0
            for depth, (at, caller) in enumerate(zip(frames, frames[1:])):
                _, size, slot = layouts[bisect.bisect(layouts, (at + (not depth),)) - 1]
                if slot:
                    stack += bytes(size - slot) + words(caller) + bytes(slot - 8)
                else:
                    stack, link = stack + bytes(size), caller
            fields = stack_copies.fields_of([0] * 30 + [link, 2**47, frames[0]], stack)
            return super().sample(origin, ip, fields=fields, **rest)

    def copying_event(options, make=recorder.bursts.sampling_event):
        event, model = Copying(**vars(make(options))), stack_copies.event()
        event.sample_type |= Field.REGS_USER | Field.STACK_USER
        event.flags |= model.flags
        event.sample_regs_user = model.sample_regs_user
        event.sample_stack_user = model.sample_stack_user
        return event

    def folded(name):
        options = recorder.FIRST_COMMAND | {"frequency": 40_000}
        recorder.record(program, tmp_path / name, **options)
        return convert("-ffolded", "--event=instructions", "--symfs", program.root, tmp_path / name)

    with_frame_pointers = folded("fp.data")
    monkeypatch.setattr(recorder.bursts, "sampling_event", copying_event)
    result = folded("dwarf.data")
    assert result.stats["unwound_whole"] > 100 and result.stats["bursts"] > 20
    assert result.stdout == with_frame_pointers.stdout
    rows = [line.rpartition(" ") for line in result.stdout.splitlines()]
    under_main = sum(int(count) for stack, _, count in rows if ";main" in stack)
    assert under_main > 0.9 * result.stats["instructions"]
