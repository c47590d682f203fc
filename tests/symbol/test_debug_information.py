"""Debug information in every place and packing, and what is said when it cannot be read."""

import lzma
import os
import re
import shutil
import struct
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest
import recorder
from optimisers.tools import run
from support import AUXPROF, PROJECT, SANITIZED, Result, convert, environment
from viewers import PROGRAMS, builds, pprof, probe

from .test_symbols import assert_lines_agree, look_at

OBJCOPY = "llvm-objcopy-22"


def copied(folder: Path, *flags: str) -> Path:
    return Path(shutil.copy(builds.inlined("lld", *flags).file, folder / "app"))


@pytest.mark.parametrize("packing", ["zlib", "zlib-gnu", "zstd"])
def test_compressed_sections(packing: str, tmp_path: Path) -> None:
    binary = copied(tmp_path)
    objcopy = "aarch64-linux-gnu-objcopy" if packing == "zlib-gnu" else OBJCOPY
    run(objcopy, f"--compress-debug-sections={packing}", binary)
    assert b"inlined_" not in section_of(binary, "debug_str")
    assert_lines_agree(tmp_path, binary, builds.inlined("lld").file)


def split_build(folder: Path, compiler: tuple[str, ...], *flags: str) -> Path:
    options = ("-O2", "-g", "-gsplit-dwarf", *flags, "-c", PROGRAMS / "inlined.c", "-o", "app.o")
    run(*compiler, *options, cwd=folder)
    run(*compiler, "-Wl,--build-id", "app.o", "-o", "app", cwd=folder)
    return folder / "app"


@pytest.mark.parametrize("version", [4, 5])
@pytest.mark.parametrize("compiler", [recorder.programs.GCC, recorder.programs.CLANG])
def test_split_dwarf(compiler: tuple[str, ...], version: int, tmp_path: Path) -> None:
    binary = split_build(tmp_path, compiler, f"-gdwarf-{version}")
    assert_lines_agree(tmp_path, binary, binary)


def test_split_dwarf_that_moved_with_its_binary(tmp_path: Path) -> None:
    (tmp_path / "built").mkdir()
    split_build(tmp_path / "built", recorder.programs.CLANG)
    (tmp_path / "built").rename(tmp_path / "moved")
    assert any(len(at.frames) > 1 for at in own_locations(tmp_path, tmp_path / "moved/app"))


def own_locations(folder: Path, binary: Path) -> list[pprof.Location]:
    functions = recorder.Elf(binary).functions
    own = (f for name, f in functions.items() if name.startswith(("main", "inlined_")))
    addresses = [at for start, size in own for at in range(start, start + size, 4)]
    return look_at(folder, binary, addresses)


def embed(binary: Path, *strip: str, packed: Callable[[bytes], bytes] = lzma.compress) -> None:
    mini = binary.with_name("mini")
    run(OBJCOPY, "--only-keep-debug", *strip, binary, mini)
    mini.write_bytes(packed(mini.read_bytes()))
    run(OBJCOPY, "--strip-all-gnu", f"--add-section=.gnu_debugdata={mini}", binary)
    mini.unlink()


def test_names_in_gnu_debugdata(tmp_path: Path) -> None:
    binary, main = copied(tmp_path), builds.inlined("lld").elf.functions["main"].address
    embed(binary, "--strip-debug")
    assert look_at(tmp_path, binary, [main])[0].frames == [("main", "", 0)]


def test_lines_in_gnu_debugdata(tmp_path: Path) -> None:
    binary = copied(tmp_path)
    embed(binary)
    assert_lines_agree(tmp_path, binary, builds.inlined("lld").file)


def test_a_debug_file_without_its_binary(tmp_path: Path) -> None:
    binary = builds.inlined("lld").file
    (tmp_path / "search").mkdir()
    run(OBJCOPY, "--only-keep-debug", binary, tmp_path / "search/app.debug")
    assert_lines_agree(tmp_path, binary, binary, "--search", tmp_path / "search")


def test_discarded_code_gives_no_lines_to_what_lies_at_its_addresses(tmp_path: Path) -> None:
    """The linker moves it to address 0, from where it reaches over the code of a PIE."""
    body = "".join(f"\tsink = sink * {n} + 1;\n" for n in range(3, 600))
    source = (PROGRAMS / "inlined.c").read_text()
    unused = f"void unused(void)\n{{\nvolatile int sink = 1;\n{body}}}\n"
    (tmp_path / "app.c").write_text(source + unused)
    options = ("-O2", "-g", "-ffunction-sections", "-Wl,--gc-sections,--build-id", "app.c", "-oapp")
    run(*recorder.programs.GCC, *options, cwd=tmp_path)
    found = own_locations(tmp_path, tmp_path / "app")
    lines = [frame.line for at in found for frame in at.frames if "app.c" in frame.file]
    assert 0 < min(lines) and max(lines) <= source.count("\n")


def section_span(binary: Path, ending: str) -> slice:
    table = [line.partition("]")[2].split() for line in run("readelf", "-SW", binary).splitlines()]
    row = next(row for row in table if row and row[0].endswith(ending))
    return slice(int(row[3], 16), int(row[3], 16) + int(row[4], 16))


def section_of(binary: Path, ending: str) -> bytes:
    return binary.read_bytes()[section_span(binary, ending)]


def overwrite(binary: Path, section: str, at: int, new: bytes) -> None:
    data, start = bytearray(binary.read_bytes()), section_span(binary, section).start + at
    data[start : start + len(new)] = new
    binary.write_bytes(data)


def folded(folder: Path, binary: Path, judged: Path) -> Result:
    slide = 0x5500_0000 if recorder.Elf(binary).is_pie else 0
    main = recorder.Elf(judged).functions["main"].address + slide
    maps = [probe.map_of(binary, "/app", slide=slide)]
    recording = probe.write(folder / "perf.data", maps, [main])
    return convert("-ffolded", f"--binary={binary}", recording)


@pytest.mark.parametrize(
    ("packing", "section", "at", "new", "cause"),
    [
        ("zlib", ".debug_info", 30, bytes(20), "a compressed debug section is damaged"),
        ("zstd", ".debug_line", 24, bytes(8), "a compressed debug section is damaged"),
        ("zstd", ".debug_str", 8, struct.pack("<Q", 1 << 50), "a compressed debug section"),
        ("zlib", ".debug_info", 0, b"\x09", "neither zlib nor zstd"),
        ("none", ".debug_info", 4, b"\x63", "unknown version"),
        ("none", ".debug_line", 4, b"\x63", "line table of the unit at 0xc .* version is unknown"),
        ("none", ".debug_line", 0, b"\xff\xff\x00", "beyond the end of .debug_line"),
        ("none", ".debug_line", 16, b"\x00", "header is damaged"),
    ],
)
def test_damage_is_named(
    packing: str, section: str, at: int, new: bytes, cause: str, tmp_path: Path
) -> None:
    binary = copied(tmp_path)
    if packing != "none":
        run(OBJCOPY, f"--compress-debug-sections={packing}", binary)
    assert not folded(tmp_path, binary, binary).codes
    overwrite(binary, section, at, new)
    assert_warned(folded(tmp_path, binary, binary), cause)


def assert_warned(done: Result, cause: str, name: str = "main") -> None:
    assert done.codes == {"unreadable-debug-info"} and name in done.stdout
    assert re.search(cause, done.stderr)


def test_a_damaged_gnu_debugdata_is_named(tmp_path: Path) -> None:
    binary = copied(tmp_path)
    embed(binary, packed=lambda data: lzma.compress(data)[:-99])
    assert_warned(folded(tmp_path, binary, builds.inlined("lld").file), ".gnu_debugdata", "app+")


@pytest.mark.parametrize("replace", [lambda path: None, os.mkfifo, Path.touch])
def test_a_missing_split_file_is_named(replace: Callable[[Path], object], tmp_path: Path) -> None:
    binary = split_build(tmp_path, recorder.programs.CLANG)
    (tmp_path / "app.dwo").unlink()
    replace(tmp_path / "app.dwo")
    assert_warned(folded(tmp_path, binary, binary), "app.dwo is missing")


def test_a_missing_dwz_file_is_named(tmp_path: Path) -> None:
    for name in ("app", "twin"):
        shutil.copy(builds.inlined("pie", "-gdwarf-4").file, tmp_path / name)
    run("dwz", "-m", "common.debug", "app", "twin", cwd=tmp_path)
    (tmp_path / "common.debug").unlink()
    assert_warned(folded(tmp_path, tmp_path / "app", tmp_path / "app"), "common.debug, which")


@pytest.mark.parametrize("section", [".debug_line", ".debug_info"])
def test_any_damaged_byte_is_survived(section: str, tmp_path: Path) -> None:
    binary = copied(tmp_path, "-Wl,--build-id=none")
    recorder.record(recorder.install(binary), tmp_path / "perf.data", mode="full", truth="none")
    whole, size = binary.read_bytes(), len(section_of(binary, section))
    start, outcomes = section_span(binary, section).start, []
    arguments = ("-fclang", "--binary=./app", "perf.data")
    clean = convert(*arguments, cwd=tmp_path)
    for at in range(start, start + size, size // 25):
        binary.write_bytes(whole[:at] + bytes([whole[at] ^ 0xF5]) + whole[at + 1 :])
        outcomes.append(result := convert(*arguments, cwd=tmp_path, status=None))
        assert result.stats["instructions"] == clean.stats["instructions"]
        if result.status:
            assert (result.status, result.data) == (1, b"")
            assert re.search("app has (no )?(debug information|line tables)", result.stats["error"])
        else:
            (tmp_path / "app.prof").write_bytes(result.data)
            shown = run("llvm-profdata-22", "show", "--sample", "app.prof", cwd=tmp_path)
            assert "Function: " in shown
    assert sum(result.status for result in outcomes) < len(outcomes) / 4
    assert len({result.data for result in outcomes}) > 2
    assert any("unreadable-debug-info" in result.codes for result in outcomes)


@pytest.mark.skipif(SANITIZED, reason="the host program is not built with the sanitizers")
@pytest.mark.parametrize("form", ["folded", "clang"])
def test_a_hosts_thread_with_a_small_stack(form: str, tmp_path: Path) -> None:
    library = AUXPROF.parent / ".libs"
    source, host = Path(__file__).with_name("small_stack_host.c"), tmp_path / "host"
    run("cc", f"-I{PROJECT}/include", source, f"-L{library}", "-lauxprof", "-pthread", "-o", host)
    # The demangler's use of the stack grows with a name.
    name = "_Z1fI" + "1aI" * 240 + "i" + "E" * 241 + "vv"
    program = recorder.build("calls", "pie", [f"-Dcalls_leaf={name}"])
    recorder.record(program, tmp_path / "perf.data", mode="full", truth="none")
    arguments = (form, program.file, tmp_path / "perf.data")
    variables = environment(LD_LIBRARY_PATH=str(library))
    written = subprocess.run([host, *arguments], env=variables, check=True, capture_output=True)
    expected = convert(f"-f{form}", f"--binary={program.file}", tmp_path / "perf.data").data
    assert written.stdout == expected and b"calls_hot" in expected
