"""Real programs from Debian's arm64 packages, each running some 450 million instructions."""

from dataclasses import dataclass
from pathlib import Path

import recorder

HERE = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Workload:
    name: str
    command: recorder.Command
    binary: str  # how the file name of the binary that does the work begins


def lua_command(lua: recorder.Program, rounds: int, seed: int) -> recorder.Command:
    return recorder.Command(lua, ["-", str(rounds), str(seed)], (HERE / "load.lua").read_bytes())


def debian_workloads() -> list[Workload]:
    root = recorder.debian_root("sqlite3", "lua5.4", "xz-utils")
    sqlite, lua, xz = (recorder.Program(root, f"/usr/bin/{n}") for n in ("sqlite3", "lua5.4", "xz"))
    sql = b".parameter set @rows 12000\n" + (HERE / "load.sql").read_bytes()
    code = recorder.Program(root, "/lib/aarch64-linux-gnu/libc.so.6").file.read_bytes()
    return [
        Workload("sqlite3", recorder.Command(sqlite, [":memory:"], sql), "libsqlite3.so"),
        Workload("lua5.4", lua_command(lua, 250, 1), "lua5.4"),
        Workload("xz", recorder.Command(xz, ["-6", "-T1"], code[:350_000]), "liblzma.so"),
    ]
