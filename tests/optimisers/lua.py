"""Lua, built for AArch64 from Debian's source package."""

from pathlib import Path

import recorder

from .sources import upstream_source

# Lua seeds its hashes and its sort from the clock, which would make runs differ.
LUA_FLAGS = ("-Dluai_makeseed(L)=0", "-Dl_randomizePivot()=0", "-DLUA_USE_POSIX", "-lm")


def lua_sources() -> list[Path]:
    folder = upstream_source("lua5.4") / "src"
    return sorted(file for file in folder.glob("*.c") if file.name != "luac.c")


def build_lua() -> recorder.Program:
    # On AArch64, BOLT leaves alone a function with a jump table, such as the interpreter's loop.
    flags = [*LUA_FLAGS, "-DLUA_USE_JUMPTABLE=0", "-fno-jump-tables"]
    return recorder.build(lua_sources(), "pie", flags, name="lua")
