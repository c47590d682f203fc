"""A program and a compiler: built, recorded, instrumented, and built again with each profile."""

import functools
import os
import pickle
import shlex
import shutil
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pytest
import recorder
from optimisers.tools import llvm_tool, output_of, run
from recorder.cache import cache_dir, cached, digest
from recorder.programs import RUNTIME_LIBRARIES, hide_host_libraries
from support import conda, convert

from . import PROGRAMS
from .profiles import read_gcc
from .readings import GCC_DUMPS, Reading, read_gcc_dump, read_llvm_dump

COMPILERS = ("clang-22", "gcc-12", "gcc-15", "gcc-16")
SHARED_LIBRARY = "library"
# Each builds with these flags. With "library", all files but the last become a shared library.
LINKS = {
    "bfd": ("-fuse-ld=bfd",),
    "gold": ("-fuse-ld=gold",),
    "lld": ("-fuse-ld=lld",),
    "lto": ("-flto",),
    SHARED_LIBRARY: ("-fPIC",),
    "gc-sections": ("-ffunction-sections", "-Wl,--gc-sections"),
}


def compiler_command(name: str) -> list[str]:
    """GCC 16 is in neither Debian 12 nor conda-forge: AUXPROF_GCC16 names one for AArch64."""
    if name == "clang-22":
        return [*recorder.programs.CLANG, "-Qunused-arguments", "-fdebug-info-for-profiling"]
    if name == "gcc-15":
        prefix = conda.environment("gcc_impl_linux-aarch64=15.2", "gxx_impl_linux-aarch64=15.2")
        return [f"{prefix}/bin/aarch64-conda-linux-gnu-gcc"]
    if name == "gcc-16":
        return shlex.split(os.environ.get("AUXPROF_GCC16") or pytest.skip("no AUXPROF_GCC16"))
    return [f"aarch64-linux-gnu-{name}"]


@dataclass(frozen=True)
class Input:
    arguments: Sequence[str] = ()
    stdin: bytes = b""


@dataclass(frozen=True)
class Subject:
    name: str
    sources: Sequence[Path]
    flags: Sequence[str] = ()
    training: Input = Input()
    trial: Input = Input()


def features() -> Subject:
    files = [PROGRAMS / "features" / name for name in ("loops.c", "branches.c", "main.cpp")]
    return Subject("features", files, ["-lstdc++"])


@dataclass
class Build:
    reading: Reading
    output: bytes
    instructions: int
    taken_branches: int
    cycles: int
    mean_cycles: float
    root: Path


def mean_cycles(done: recorder.Truth) -> float:
    """The model's cycles, averaged over all addresses that the code could have.

    In the model a load's place in its page decides whether it misses the cache. That moves the
    cycles of one hot loop by a tenth, whatever the compiler did.
    """
    load = functools.cache(lambda path: recorder.Program(done.root, path).elf)
    cycles = float(done.total.cycles)
    for (path, address), count in done.total.addresses().items():
        elf = load(path)
        at = address - elf.code_segments[0].address + elf.code_segments[0].offset
        if int.from_bytes(elf.data[at : at + 4], "little") & 0x0A400000 == 0x08400000:
            misses = (address & 0xFFF) * 0x9E3779B1 >> 28 & 15 == 0
            cycles += count * (40 - 3) * (1 / 16 - misses)
    return cycles


def _gcc_scale(flags: Sequence[str]) -> int:
    """GCC 16 multiplies a profile's counts, so that the greatest has 50 bits."""
    paths = [flag.partition("=")[2] for flag in flags if flag.startswith("-fauto-profile=")]
    summary = read_gcc(Path(paths[0])).summary if paths else ()
    return max(2**50 // summary[1], 1) if summary else 1


class Trial:
    """What does not depend on auxprof is kept in the tests' cache."""

    def __init__(self, subject: Subject, compiler: str, link: str = "", *flags: str) -> None:
        self.subject, self.compiler = subject, compiler
        self.is_clang = compiler.startswith("clang")
        self.command = [*compiler_command(compiler), "-O2", "-g", *LINKS.get(link, ()), *flags]
        # GCC's dumps are otherwise not written before the link.
        self.command += ["-ffat-lto-objects"] if link == "lto" and not self.is_clang else []
        self.binaries = ["app", "lib/libown.so"] if link == SHARED_LIBRARY else ["app"]
        key = digest([*subject.sources, repr((subject, self.command))])
        self.home = cache_dir() / f"trial-{subject.name}-{compiler}-{key}"

    def _new_root(self, root: Path) -> None:
        (root / "lib").mkdir(parents=True)
        for name in (*RUNTIME_LIBRARIES, "libstdc++.so.6", "libdl.so.2"):
            shutil.copy(output_of(*self.command, f"-print-file-name={name}").strip(), root / "lib")
        (root / "lib64").symlink_to("lib")
        hide_host_libraries(root)

    def _read(self, root: Path, name: str, arguments: list[str], after: str) -> Reading:
        """Runs the compiler. `after` is the pass that gives Clang's blocks their counts, or ""."""
        dump, command = root / f"{name}.dump", [*self.command, *arguments]
        if after and self.is_clang:
            option = "-mllvm={}" if "-c" in arguments else "-Wl,-mllvm,{}"
            command += map(option.format, (f"-print-after={after}", "-print-module-scope"))
            with open(dump, "w") as file:
                subprocess.run([*command, "-w"], cwd=root, stderr=file, check=True)
            return read_llvm_dump(dump)
        run(*command, *(option.format(dump) for option in GCC_DUMPS if after), cwd=root)
        return read_gcc_dump(dump) if after else Reading()

    def _build(self, root: Path, flags: Sequence[str] = (), after: str = "") -> Reading:
        """In a flag, {} stands for the name of the binary that a file goes into."""
        self._new_root(root)
        sources, reading = list(self.subject.sources), Reading()
        parts = {"app": sources}
        if len(self.binaries) > 1:
            parts = {self.binaries[1]: sources[:-1], "app": sources[-1:]}
        # With LTO, Clang finds the counts of what is inlined across files only at the link.
        at_link = self.is_clang and "-flto" in self.command and after == "sample-profile"
        for binary, files in parts.items():
            own = [*self.subject.flags, *(flag.format(Path(binary).name) for flag in flags)]
            scale = _gcc_scale(own)
            for source in files:
                arguments = [*own, "-c", str(source), *["-std=c++20"] * (source.suffix == ".cpp")]
                reading.add(self._read(root, source.stem, arguments, after), scale)
            link = [f"{source.stem}.o" for source in files]
            link += ["-shared"] if binary != "app" else ["-Llib", "-lown"] * (len(parts) > 1)
            # A cross GCC looks for lld under the target's name, or where -B says.
            link += [f"-B{llvm_tool('')}"] * ("-fuse-ld=lld" in self.command)
            # Newer ones come without gold, and Debian 12's cannot load their plugins.
            if "-fuse-ld=gold" in self.command and not self.is_clang:
                link += ["-B/usr/aarch64-linux-gnu/bin", "-fno-use-linker-plugin"]
            link += ["-Wl,--build-id", *own, "-o", binary]
            reading.fill_in(self._read(root, "link", link, after * at_link))
        return reading

    def _command(self, root: Path, given: Input) -> recorder.Command:
        return recorder.Command(recorder.Program(root, "/app"), given.arguments, given.stdin)

    def _measure(self, root: Path, reading: Reading) -> Build:
        done = recorder.count(self._command(root, self.subject.trial), flat=True)
        figures = (done.total.instructions, done.total.taken_branches, done.total.cycles)
        return Build(reading, done.stdout, *figures, mean_cycles(done), root)

    def _kept(self, name: str, make: Callable[[Path], Build]) -> Build:
        def store(folder: Path) -> None:
            folder.mkdir()
            (folder / "build").write_bytes(pickle.dumps(make(folder / "root")))
            for file in [*folder.glob("root/*.dump*"), *folder.glob("root/lib/*.so.*")]:
                file.unlink()

        folder = cached(self.home / name, store)
        return replace(pickle.loads((folder / "build").read_bytes()), root=folder / "root")

    @property
    def root(self) -> Path:
        """The build without a profile."""
        return cached(self.home / "plain", self._build)

    def plain(self) -> Build:
        return self._kept("measured", lambda _: self._measure(self.root, Reading()))

    def recording(self, **options: Any) -> Path:
        command = self._command(self.root, self.subject.training)
        return cached(
            self.home / f"{digest([repr(options)])}.data",
            lambda path: recorder.record(command, path, truth="none", **options),
        )

    def convert(self, recording: Path, folder: Path, *options: str) -> list[Path]:
        """A profile for each binary, named after it."""
        folder.mkdir(parents=True, exist_ok=True)
        for binary in self.binaries:
            where = (f"--symfs={self.root}", f"--binary={self.root / binary}")
            form = "-fclang" if self.is_clang else "-fgcc"
            convert(*where, form, *options, "-o", folder / Path(binary).name, recording)
        return [folder / Path(binary).name for binary in self.binaries]

    def rebuilt(self, profiles: Sequence[Path]) -> Build:
        option = "-fprofile-sample-use" if self.is_clang else "-fauto-profile"
        flags = [f"{option}={profiles[0].parent}/{{}}"]
        return self._kept(
            digest(profiles),
            lambda root: self._measure(root, self._build(root, flags, "sample-profile")),
        )

    def instrumented(self) -> Build:
        def make(root: Path) -> Build:
            counts = root.with_name("counts")
            flags, use = [f"-fprofile-generate={counts}"], f"-fprofile-use={counts}"
            if self.is_clang:
                # The runtime for AArch64 is not among the host's packages.
                runtime = recorder.debian_root("libclang-rt-22-dev").rglob("*rt.profile-*64.a")
                flags += ["-noprofilelib", "-Wl,-u,__llvm_profile_runtime", str(next(runtime))]
                use += ".merged"
            self._build(root, flags)
            recorder.count(self._command(root, self.subject.training))
            if self.is_clang:
                run(llvm_tool("llvm-profdata"), "merge", counts, "-o", f"{counts}.merged")
            shutil.rmtree(root)
            return self._measure(root, self._build(root, [use], "pgo-instr-use"))

        return self._kept("instrumented", make)
