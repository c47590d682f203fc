"""An address has one answer: its symbol and its line are of the same function."""

import json
from pathlib import Path

import pytest
import recorder
from optimisers.tools import run
from support import run as auxprof

from .profiles import llvm_heads, llvm_lines, read_gcc, record

TWIN = """__attribute__((noinline)) void {}(unsigned n) {{
  if (n & 1)
    sink += n;
}}
"""
# Nothing calls the long function, so the linker can discard it and leave its lines at address 0.
SOURCE = f"""volatile unsigned sink;
{TWIN.format("idle")}


{TWIN.format("busy")}void (*volatile chosen)(unsigned) = busy;
int main(int n, char **v) {{ if (n > 5) idle(3); for (int i = 0; i < 200; i++) chosen(i); }}
void unused(void) {{ __asm__(".space 99996"); }}
"""
LINES = {"idle": range(2, 6), "busy": range(9, 13), "main": range(14, 15)}
LINKS = {
    "lld": (*recorder.programs.CLANG, "-Wl,--icf=all"),
    "gold": (*recorder.programs.GCC, "-fno-ipa-icf", "-fuse-ld=gold", "-Wl,--icf=all"),
    "bfd": (*recorder.programs.GCC, "-fno-ipa-icf"),
}


@pytest.mark.parametrize("linker", LINKS)
def test_folded_and_discarded_functions(linker: str, tmp_path: Path) -> None:
    (tmp_path / "a.c").write_text(SOURCE)
    flags = ("-O2", "-g", "-ffunction-sections", "-Wl,--gc-sections,--build-id=sha1")
    run(*LINKS[linker], *flags, "a.c", "-o", "app", cwd=tmp_path)
    program = recorder.install(tmp_path / "app")
    functions = program.elf.functions
    folded = functions["idle"].address == functions["busy"].address
    assert "unused" not in functions and folded == (linker != "bfd")
    recording = record(program, tmp_path, mode="full", truth="none")

    where = (f"--symfs={recording.truth.root}", "--binary=app", recording.path)
    rows = json.loads(auxprof("report", "--by=line", "--json", *where).stdout)["rows"]
    placed = [(row["function"], row["line"]) for row in rows if row["line"]]
    assert len(placed) >= 4 and all(line in LINES[function] for function, line in placed)

    # Nothing tells which of the two ran, and a compiler would take one with no profile for cold.
    for name in ("busy", "idle") if folded else ("busy",):
        clang = recording.convert(program, "app.prof", "-fclang")
        assert llvm_heads(clang)[name] == 200 and llvm_lines(clang, name)["2"] == 100
        gcc = read_gcc(recording.convert(program, "app.afdo", "-fgcc"))
        assert gcc.entries[name] == 200 and gcc.lines[((name, 2, 0),)] == 100
