"""The code and symbols of the kernel and its modules."""

import lzma
import re
import subprocess
from collections import Counter
from pathlib import Path
from typing import Any

import pytest
import recorder
from recorder import Elf, Encoder, Event, Origin
from recorder.kernel import LINK_ADDRESS, vmlinux
from recorder.records import MISC_KERNEL, NONE
from support import convert
from viewers import PROGRAMS, chrome, folded, probe, symbolizer

SLIDE = 0x12_3450_0000
KERNEL = LINK_ADDRESS + SLIDE
MODULE = 0xFFFF_8000_0100_0000


def kallsyms(slide: int) -> str:
    symbols = {"_text": LINK_ADDRESS, "_stext": LINK_ADDRESS}
    symbols |= {name: f.address for name, f in vmlinux().elf.functions.items()}
    return "".join(f"{address + slide:016x} T {name}\r\n" for name, address in symbols.items())


def sample_kernel(folder: Path, producer: str = "perf") -> tuple[Path, list[str]]:
    functions, build_id = vmlinux().elf.functions, vmlinux().elf.build_id
    kernel = {
        "perf": probe.Map("[kernel.kallsyms]_text", KERNEL - 4096, 8192, KERNEL, build_id, True),
        "simpleperf": probe.Map(
            "[kernel.kallsyms]_stext", KERNEL, 2**64 - 1 - KERNEL, 0, build_id, True
        ),
    }[producer]
    addresses = [f.address + SLIDE + 4 for f in functions.values()]
    return probe.write(folder / "perf.data", [kernel], addresses), list(functions)


@pytest.mark.parametrize("producer", ["perf", "simpleperf"])
def test_a_moved_kernel_is_named_by_vmlinux_or_kallsyms(tmp_path: Path, producer: str) -> None:
    recording, expected = sample_kernel(tmp_path, producer)
    found = probe.locations(recording, "--vmlinux", vmlinux().file)
    assert [location.frames[-1].function for location in found] == expected
    assert [location.address - 4 for location in found] == [
        vmlinux().elf.functions[name].address for name in expected
    ]
    # This one is from another boot.
    (tmp_path / "kallsyms").write_text(kallsyms(0x7700_0000))
    assert probe.names(recording, "--kallsyms", tmp_path / "kallsyms") == expected
    assert probe.names(recording) == [None] * len(expected)


def test_the_cache_supplies_kallsyms_unless_its_addresses_are_hidden(tmp_path: Path) -> None:
    recording, expected = sample_kernel(tmp_path)
    build_id = vmlinux().elf.build_id.hex()
    entry = tmp_path / ".build-id" / build_id[:2] / build_id[2:] / "kallsyms"
    entry.parent.mkdir(parents=True)
    entry.write_text(kallsyms(SLIDE))
    assert probe.names(recording, "--buildid-dir", tmp_path) == expected
    entry.write_text(re.sub(r"(?m)^\w+", "0" * 16, kallsyms(SLIDE)))
    assert probe.names(recording, "--buildid-dir", tmp_path) == [None] * len(expected)


def test_another_kernel_is_not_used(tmp_path: Path) -> None:
    recording, expected = sample_kernel(tmp_path)
    other = tmp_path / "vmlinux"
    other.write_bytes(vmlinux().elf.data.replace(vmlinux().elf.build_id, b"\1" * 20))
    assert probe.names(recording, "--vmlinux", other) == [None] * len(expected)


@pytest.mark.parametrize("source", ["vmlinux", "kcore", "both"])
def test_kernel_code_comes_from_kcore_before_vmlinux(tmp_path: Path, source: str) -> None:
    recording, elf = tmp_path / "perf.data", vmlinux().elf
    options: dict[str, Any] = {
        "kernel": True,
        "kaslr": SLIDE,
        "kcore": source != "vmlinux",
        "interrupt_period": 3001,
    }
    truth = recorder.record(recorder.build("calls", "tiny"), recording, mode="full", **options)
    data, code = bytearray(elf.data), elf.code_segments[0]
    if source == "both":
        for start, size in elf.functions.values():
            at = start - code.address + code.offset
            data[at : at + size] = bytes(size)
    (tmp_path / "vmlinux").write_bytes(data)
    program = recorder.build("calls", "tiny")
    arguments = [
        "--binary",
        program.file,
        *["--vmlinux", tmp_path / "vmlinux"] * (source != "kcore"),
    ]
    timeline = chrome.parse(convert("-f", "chrome", "-o", "-", *arguments, recording).data)
    account = elf.functions["kernel_account"].address
    calls = sum(
        count
        for (origin, target), count in truth.traced().branches.items()
        if target.address == account and elf.function_at(origin.address) != "kernel_account"
    )
    assert timeline.calls()["kernel_account"] == calls > 0


@pytest.fixture(name="module")
def module_fixture(tmp_path: Path) -> Path:
    gcc = [
        "aarch64-linux-gnu-gcc",
        "-O2",
        "-g",
        "-gz",
        "-fno-pie",
        "-fno-ipa-ra",
        "-r",
        "-nostdlib",
    ]
    path = tmp_path / "modules/my-driver.ko"
    path.parent.mkdir()
    subprocess.run([*gcc, "-Wl,--build-id", PROGRAMS / "module.c", "-o", path], check=True)
    return path


def linked(module: Path) -> Elf:
    """The module as the linker lays it out, which is how the kernel does."""
    script = module.parent.parent / "module.lds"
    script.write_text(f"SECTIONS {{ .text {MODULE:#x} : {{ *(.text) *(.text.unlikely) }} }}")
    options = ["-T", str(script), f"--defsym=kernel_service={MODULE + 0x100000:#x}", "-e0"]
    subprocess.run(
        ["aarch64-linux-gnu-ld", *options, module, "-o", script.with_suffix("")], check=True
    )
    return Elf(script.with_suffix(""))


@pytest.mark.parametrize("form", ["path", "name", "compressed"])
def test_a_module_has_names_and_lines(tmp_path: Path, module: Path, form: str) -> None:
    functions = linked(module).functions
    names = ["module_helper", "module_entry", "module_rare"]
    addresses = [a for n in names for a in range(functions[n].address, sum(functions[n]), 4)]
    expected = symbolizer.frames(tmp_path / "module", addresses)
    path = {"path": str(module), "name": "[my-driver]", "compressed": f"{module}.xz"}[form]
    if form == "compressed":
        Path(path).write_bytes(lzma.compress(module.read_bytes()))
        module.unlink()
    maps = [probe.Map(path, MODULE, 4096, kernel=True)]
    found = probe.locations(
        probe.write(tmp_path / "perf.data", maps, addresses), "--search", module.parent
    )
    assert {MODULE + location.address: location.frames for location in found} == expected
    assert any(stack[0].function == "module_inlined" for stack in expected.values())


def test_a_module_with_an_id_may_be_anywhere_under_symfs(tmp_path: Path, module: Path) -> None:
    notes = subprocess.check_output(["llvm-readelf-22", "-n", module], text=True)
    build_id = bytes.fromhex(notes.partition("Build ID:")[2].split()[0])
    for recorded_id, expected in ((build_id, "module_helper"), (b"\1" * 20, None), (b"", None)):
        maps = [probe.Map("/vendor/my-driver.ko", MODULE, 4096, 0, recorded_id, kernel=True)]
        recording = probe.write(tmp_path / "perf.data", maps, [MODULE])
        assert probe.names(recording, "--symfs", tmp_path) == [expected]


def test_kallsyms_names_a_module_that_is_missing(tmp_path: Path) -> None:
    (tmp_path / "kallsyms").write_text(
        f"{kallsyms(SLIDE)}{MODULE:x} t first\t[my_driver]\n{MODULE + 0x20:x} t $x\t[my_driver]\n"
        f"{MODULE + 0x20:x} T second\t[my_driver]\n{MODULE + 0x40:x} t foreign\t[my]\n"
    )
    maps = [probe.Map("/lib/modules/my-driver.ko", MODULE, 4096, kernel=True)]
    recording = probe.write(tmp_path / "perf.data", maps, [MODULE + 4, MODULE + 0x44])
    assert probe.names(recording, "--kallsyms", tmp_path / "kallsyms") == ["first", "second"]


@pytest.mark.parametrize("text", [0x24, 0x1030])
def test_a_module_whose_stubs_come_before_its_text(tmp_path: Path, text: int) -> None:
    """The loader sizes the stubs, so the file does not say where .text will be."""
    names, path = ["driver_open", "driver_poll", "driver_interrupt"], tmp_path / "m/driver.ko"
    calls = "".join(f"void import{n}(void); import{n}();" for n in range(text // 12))
    source = "".join(f"void {n}(void) {{ {calls * (n == names[0])} v++; }}\n" for n in names)
    (tmp_path / "m.c").write_text("volatile int v;\n" + source)
    stubs = "".join(f"{n} 0 : {{ BYTE(0) }} " for n in (".plt", ".text.ftrace_trampoline"))
    (tmp_path / "m.lds").write_text(f"SECTIONS {{ {stubs} }}")
    path.parent.mkdir()
    compiler = ["clang-22", "--target=aarch64-linux-gnu", "-O2", "-c", "m.c"]
    for command in (compiler, ["ld.lld-22", "-r", "-Tm.lds", "m.o", "-o", str(path)]):
        subprocess.run(command, cwd=tmp_path, check=True)
    at = {name: MODULE + text + Elf(path).functions[name].address for name in names}
    maps = [probe.Map("/lib/modules/driver.ko", MODULE, 1 << 14, kernel=True)]
    recording = probe.write(tmp_path / "perf.data", maps, [at[name] + 4 for name in names])
    for other_boot in (0, 0x5_0000):
        lines = "".join(f"{at[name] + other_boot:x} t {name}\t[driver]\n" for name in names)
        (tmp_path / "kallsyms").write_text(kallsyms(SLIDE) + lines)
        options = ["--search", path.parent, "--kallsyms", tmp_path / "kallsyms"]
        assert probe.names(recording, *options) == names
    assert probe.names(recording, "--search", path.parent) == [None] * len(names)
    assert "--kallsyms" in convert(recording, "-ffolded", "--search", path.parent).stderr


def write_kcore(folder: Path, elf: Elf) -> None:
    """A linked module has the shape of a core file that holds it."""
    folder.mkdir()
    (folder / "kcore").write_bytes(elf.data)
    (folder / "modules").write_text(
        f"other 4096 0 - Live 0x1000\nmy_driver 4096 0 - Live {MODULE:#x} (O)\n"
    )
    symbols = (f"{f.address:x} t {name}\t[my_driver]\n" for name, f in elf.functions.items())
    (folder / "kallsyms").write_text(kallsyms(SLIDE) + "".join(symbols))


@pytest.mark.parametrize("decoder, kcore", [("auto", False), ("opencsd", False), ("auto", True)])
def test_the_branches_of_a_module_are_linked(
    tmp_path: Path, module: Path, decoder: str, kcore: bool
) -> None:
    """Two calls inside the module return; the third, to the kernel, cannot be followed."""
    functions = linked(module).functions
    listing = subprocess.check_output(["llvm-objdump-22", "-d", tmp_path / "module"], text=True)
    calls = [int(address, 16) for address in re.findall(r"^ *(\w+):.*\tbl\t", listing, re.M)]
    trace = Encoder().start(functions["module_entry"].address, recorder.context(el=1))
    trace.atoms("EE").address(calls[0] + 4).atoms("EE").address(calls[1] + 4).atoms("EEEEE")
    data, who, event = trace.take(), Origin(7, 7), Event("cs_etm//", type=9)
    with recorder.PerfWriter(
        tmp_path / "perf.data", [event], container="directory" if kcore else "file"
    ) as out:
        out.write(recorder.auxtrace_info([recorder.TraceUnit()]))
        out.write(event.mmap(Origin(NONE), MODULE, 4096, 0, str(module), MISC_KERNEL))
        out.write(event.comm(who, "app"))
        out.write(event.aux(who, 0, len(data)))
        out.write(recorder.auxtrace(data, tid=7))
    if kcore:
        write_kcore(tmp_path / "perf.data/kcore_dir", linked(module))
        module.unlink()
    options = ["-f", "folded", "-o", "-", "--decoder", decoder, tmp_path / "perf.data"]
    found: Counter[str] = Counter()
    for stack, count in folded.parse(convert(*options).data).items():
        found[next(name for name in reversed(stack) if name in functions)] += count
    assert found == {
        "module_entry": (calls[2] + 4 - functions["module_entry"].address) // 4,
        "module_helper": functions["module_helper"].size // 4,
        "module_rare": functions["module_rare"].size // 4,
    }
