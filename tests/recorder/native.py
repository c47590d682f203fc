"""Builds and loads the C in native/, and mirrors the structures that it shares."""

import ctypes
import enum
import functools
import struct
import subprocess
from collections.abc import Iterator
from ctypes import POINTER, c_char_p, c_size_t, c_uint64, c_void_p
from pathlib import Path

from .cache import cache_dir, cached, digest

SOURCES = Path(__file__).parent / "native"
SYSTEM_SOURCES = Path(__file__).parent / "system"
UNLIMITED = 2**64 - 1

BRANCH_KINDS = ("jump", "call", "return")
COUNT_RANGE, COUNT_PARTIAL_RANGE, COUNT_BLOCK = 3, 4, 5
LOG_SYNC, LOG_ENTER, LOG_EXCEPTION, LOG_EXCEPTION_RETURN, LOG_GAP = range(3, 8)
LOG_ENTRY = struct.Struct("=4Q")


class Stop(enum.IntEnum):
    LIMIT = 0
    SYSCALL = 1
    EVENT = 2
    END = 3
    OUTPUT = 4
    BARRIER = 5
    DIVERTED = 6
    SIGNAL = 7


class FlowEventKind(enum.IntEnum):
    START = 0
    MAP = 1
    THREAD = 2
    FORK = 3
    SIGNAL = 4
    FAULT = 5
    SIGNAL_RETURN = 6


def _words(names: str) -> list[tuple[str, type[c_uint64]]]:
    return [(name, c_uint64) for name in names.split()]


class Bytes(ctypes.Structure):
    _fields_ = [("data", c_void_p), ("size", c_size_t), ("capacity", c_size_t)]

    def read(self) -> bytes:
        return ctypes.string_at(self.data, self.size) if self.size else b""

    def take(self) -> bytes:
        data = self.read()
        self.size = 0
        return data


class Table(ctypes.Structure):
    _fields_ = [("entries", c_void_p), ("capacity", c_size_t), ("used", c_size_t)]

    def rows(self) -> Iterator[tuple[int, ...]]:
        """The three keys and the value of each entry."""
        if self.used:
            slots = struct.iter_unpack("=4Q", ctypes.string_at(self.entries, 32 * self.capacity))
            yield from (slot for slot in slots if slot[3])


class FlowEvent(ctypes.Structure):
    _fields_ = [*_words("kind address size offset"), ("path", ctypes.c_char * 1024)]


class Unit(ctypes.Structure):
    _fields_ = [
        *_words("sync_period return_stack branch_broadcast timestamps timestamp_mask"),
        *_words("dense_timestamps cycle_threshold context_ids ete logging taken_bytes"),
        ("encoder", c_void_p),
        ("log", Bytes),
    ]


class Thread(ctypes.Structure):
    _fields_ = [
        *_words("context traced filter_start filter_end counting counting_stacks kernel"),
        *_words("pc t32 last_pc last_word clock instructions cycles taken_branches"),
        ("frames", Bytes),
        ("counts", Table),
        ("stacks", Table),
        ("event", FlowEvent),
    ]


def _compile(name: str, sources: list[Path]) -> Path:
    flags = ["-O2", "-fPIC", "-shared", "-fno-semantic-interposition", "-flto"]
    key = digest([*sources, *sorted(SOURCES.parent.glob("*/*.h")), *flags])
    return cached(
        cache_dir() / f"{name}-{key}.so",
        lambda path: subprocess.run(["cc", *flags, "-o", path, *sources], check=True),
    )


@functools.cache
def plugin() -> Path:
    return _compile("plugin", [SOURCES / "plugin.c"])


@functools.cache
def system_plugin() -> Path:
    own = [SYSTEM_SOURCES / name for name in ("plugin.c", "tracers.c", "truth.c")]
    shared = [SOURCES / name for name in ("a64.c", "packets.c", "table.c", "unit.c")]
    return _compile("system-plugin", own + shared)


@functools.cache
def library() -> ctypes.CDLL:
    sources = sorted(set(SOURCES.glob("*.c")) - {SOURCES / "plugin.c"})
    loaded = ctypes.CDLL(str(_compile("tracer", sources)))
    encoder = formatter = POINTER(Bytes)  # both structures start with their output
    unit, thread, word = POINTER(Unit), POINTER(Thread), c_uint64
    prototypes: dict[str, tuple[object, ...]] = {
        "encoder_new": (encoder, word),
        "encoder_free": (None, encoder),
        "encoder_flush": (None, encoder),
        "encoder_byte": (None, encoder, word),
        "encoder_sync": (None, encoder, word),
        "encoder_trace_on": (None, encoder),
        "encoder_overflow": (None, encoder),
        "encoder_atom": (None, encoder, word),
        "encoder_address": (None, encoder, word),
        "encoder_context": (None, encoder, word),
        "encoder_address_context": (None, encoder, word, word),
        "encoder_exception": (None, encoder, word, word, word),
        "encoder_exception_return": (None, encoder),
        "encoder_timestamp": (None, encoder, word, word),
        "encoder_cycle_count": (None, encoder, word),
        "formatter_new": (formatter,),
        "formatter_free": (None, formatter),
        "formatter_write": (None, formatter, word, c_char_p, c_size_t),
        "formatter_flush": (None, formatter),
        "table_clear": (None, POINTER(Table)),
        "unit_new": (unit, encoder),
        "unit_free": (None, unit),
        "unit_exception": (None, unit, word, word, word, word),
        "unit_gap": (None, unit),
        "unit_stop": (None, unit, word),
        "thread_new": (thread, word, word, word),
        "thread_add_t32": (None, thread, word, word),
        "thread_free": (None, thread),
        "thread_push": (None, thread, word),
        "thread_enter_handler": (None, thread),
        "thread_leave_handler": (None, thread),
        "thread_end_range": (None, thread),
        "thread_fetch": (word, thread),
        "thread_run": (word, thread, unit, word, word, word),
    }
    for name, (result, *arguments) in prototypes.items():
        function = getattr(loaded, name)
        function.restype, function.argtypes = result, arguments
    return loaded
