"""A call through a linker's stub counts for the function behind it, in every profile."""

import re
from pathlib import Path

import pytest
import recorder
from optimisers.tools import run

from . import builds
from .profiles import Recording, llvm_heads, llvm_text, read_gcc, record
from .test_linkers import read_graph

WORK = """volatile unsigned sink;
__attribute__((noinline, section(".far"))) void leaf(unsigned n) {
  for (unsigned i = 0; i < n; i++)
    sink += i;
}
void (*volatile chosen)(unsigned) = leaf;
__attribute__((noinline)) void entry(void) {
  CALLEE(30);
  sink++;
}
"""
MAIN = "void entry(void);\nint main(void) { for (int i = 0; i < 200; i++) entry(); }\n"
CLANG = " ".join(recorder.programs.CLANG) + " -fdebug-info-for-profiling -fno-unroll-loops"
GCC = "aarch64-linux-gnu-gcc-12"
APART = "--section-start=.far=0x20000000,--section-start=.text=0x600000"
FAR = f"main.c work.c -o app -no-pie -Wl,{APART}"
CFI = "-flto -fvisibility=hidden -fsanitize=cfi-icall -fno-sanitize-ignorelist"
LIBRARY = "-fPIC -shared work.c -o lib/libwork.so"
# The compiler, its arguments, and the function that `entry` names.
STUBS = {
    "thunk": (CLANG, FAR, "leaf"),
    "veneer": (GCC, FAR, "leaf"),
    "gold": (GCC, f"{FAR} -fuse-ld=gold", "leaf"),
    "plt": (CLANG, LIBRARY, "leaf"),
    "gnu-plt": (GCC, LIBRARY, "leaf"),
    "jump-table": (CLANG, f"main.c work.c -o app {CFI}", "chosen"),
}


def recorded(stub: str, folder: Path) -> tuple[Recording, recorder.Program]:
    compiler, arguments, callee = STUBS[stub]
    root = folder / "root"
    builds.new_root(root)
    (root / "work.c").write_text(WORK.replace("CALLEE", callee))
    (root / "main.c").write_text(MAIN)
    run(*f"{compiler} -O2 -g -Wl,--build-id {arguments}".split(), cwd=root)
    if arguments == LIBRARY:
        run(GCC, "main.c", "-Llib", "-lwork", "-o", "app", cwd=root)
    binary = recorder.Program(root, "/lib/libwork.so" if arguments == LIBRARY else "/app")
    return record(recorder.Program(root, "/app"), folder, mode="full", truth="flat"), binary


@pytest.mark.parametrize("stub", STUBS)
def test_the_call_reaches_its_function(stub: str, tmp_path: Path) -> None:
    recording, binary = recorded(stub, tmp_path)
    start, size = binary.elf.functions["entry"]
    total = recording.truth.total
    (called,) = {
        target.address
        for source, target in total.branches
        if source.binary == binary.path and 0 <= source.address - start < size
        if total.kinds[source] == "call"
    }
    functions = binary.elf.functions
    assert called != functions.get("leaf.cfi", functions["leaf"]).address, "there is no stub"

    for options in ((), ("--contexts",)):
        profile = recording.convert(binary, "app.prof", "-fclang", *options)
        assert sum(n for name, n in llvm_heads(profile).items() if name.endswith("leaf")) == 200
        calls = re.findall(r"(?m)^ +1[.\d]*: (\d+) leaf:(\d+)$", llvm_text(profile))
        assert calls == [("200", "200")]
    assert read_gcc(recording.convert(binary, "app.afdo", "-fgcc")).entries["leaf"] == 200
    graph = read_graph(recording.convert(binary, "graph", "-fcallgraph"))
    assert {to.removesuffix(".cfi"): n for (at, to), n in graph.items() if at == "entry"} == {
        "leaf": 200
    }
