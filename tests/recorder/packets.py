"""Scripted trace: ETE and ETMv4 packets, and formatter frames."""

import weakref
from collections.abc import Iterable
from typing import Self

from .native import library

EXCEPTION_CALL = 0x02
EXCEPTION_IRQ = 0x0E
IGNORE = b"\x70"
FRAME_SIZE = 16

CONTEXT_EL_MASK = 0x03
CONTEXT_AARCH64 = 0x10
CONTEXT_NON_SECURE = 0x20
CONTEXT_HAS_VMID = 0x40
CONTEXT_HAS_ID = 0x80
CONTEXT_TID_SHIFT = 8


def context(tid: int | None = None, *, el: int = 0, vmid: bool = False, a64: bool = True) -> int:
    """A context for Encoder. The thread's ID, if any, goes in CONTEXTID or in VMID."""
    info = el | CONTEXT_NON_SECURE | (CONTEXT_AARCH64 if a64 else 0)
    if tid is None:
        return info
    return tid << CONTEXT_TID_SHIFT | info | (CONTEXT_HAS_VMID if vmid else CONTEXT_HAS_ID)


class Encoder:
    """Writes the packets it is told to, and checks nothing. Calls chain.

    Each packet takes its shortest form, or with a nonzero seed any form that means the same.
    An address with bit 0 set is T32.
    """

    def __init__(self, seed: int = 0) -> None:
        self._library = library()
        self.handle = self._library.encoder_new(seed)
        weakref.finalize(self, self._library.encoder_free, self.handle)

    def start(self, address: int, in_context: int = context()) -> Self:
        """What a trace unit writes when it is enabled."""
        return self.sync().trace_on().address(address, in_context)

    def sync(self, cycle_threshold: int = 0) -> Self:
        """A-Sync and Trace Info. A nonzero threshold turns cycle counting on."""
        self._library.encoder_sync(self.handle, cycle_threshold)
        return self

    def trace_on(self) -> Self:
        self._library.encoder_trace_on(self.handle)
        return self

    def overflow(self) -> Self:
        self._library.encoder_overflow(self.handle)
        return self

    def atoms(self, pattern: str) -> Self:
        """E for taken and N for not taken, oldest first."""
        for atom in pattern:
            self._library.encoder_atom(self.handle, "NE".index(atom))
        return self

    def address(self, address: int, in_context: int | None = None) -> Self:
        if in_context is None:
            self._library.encoder_address(self.handle, address)
        else:
            self._library.encoder_address_context(self.handle, address, in_context)
        return self

    def context(self, in_context: int) -> Self:
        self._library.encoder_context(self.handle, in_context)
        return self

    def exception(self, address: int, kind: int = EXCEPTION_IRQ, at_target: bool = False) -> Self:
        """address is where the exception returns; at_target makes it a branch's target too."""
        self._library.encoder_exception(self.handle, kind, address, at_target)
        return self

    def exception_return(self) -> Self:
        self._library.encoder_exception_return(self.handle)
        return self

    def timestamp(self, ticks: int, cycles: int = 0) -> Self:
        self._library.encoder_timestamp(self.handle, ticks, cycles)
        return self

    def cycle_count(self, cycles: int) -> Self:
        self._library.encoder_cycle_count(self.handle, cycles)
        return self

    def raw(self, data: bytes) -> Self:
        for byte in data:
            self._library.encoder_byte(self.handle, byte)
        return self

    def take(self) -> bytes:
        """The bytes written since the last call."""
        self._library.encoder_flush(self.handle)
        return bytes(self.handle.contents.take())


class Formatter:
    """Interleaves the trace of several sources into frames."""

    def __init__(self) -> None:
        self._library = library()
        self._handle = self._library.formatter_new()
        weakref.finalize(self, self._library.formatter_free, self._handle)

    @property
    def position(self) -> int:
        """The offset of the frame being filled."""
        return int(self._handle.contents.size)

    def write(self, trace_id: int, data: bytes) -> None:
        self._library.formatter_write(self._handle, trace_id, data, len(data))

    def take(self) -> bytes:
        """The frames since the last call, the last one padded."""
        self._library.formatter_flush(self._handle)
        return bytes(self._handle.contents.take())


def frames(pieces: Iterable[tuple[int, bytes]]) -> bytes:
    """Frames that hold each (trace ID, bytes) in turn."""
    formatter = Formatter()
    for trace_id, data in pieces:
        formatter.write(trace_id, data)
    return formatter.take()
