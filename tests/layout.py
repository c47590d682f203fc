"""Where things are in a perf.data file, for the tests that damage or rearrange one."""

import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

from recorder.records import Type

SYNC = bytes(11) + b"\x80"
PIPE_HEADER_SIZE = 16


class Record(NamedTuple):
    type: int
    start: int
    payload: int  # where the trace of an AUXTRACE record starts
    end: int


def records(data: bytes) -> Iterator[Record]:
    """The records of a sound file. Compressed ones are not expanded."""
    header_size, at, size = struct.unpack_from("<8xQ24xQQ", data)
    if header_size == PIPE_HEADER_SIZE:
        at, size = PIPE_HEADER_SIZE, 0
    end = at + size if size else len(data)
    while at < end:
        kind, length = struct.unpack_from("<I2xH", data, at)
        extra = struct.unpack_from("<Q", data, at + 8)[0] if kind == Type.AUXTRACE else 0
        yield Record(kind, at, at + length, at + length + extra)
        at += length + extra


def trace_of(data: bytes) -> bytes:
    """The bytes of all AUXTRACE records."""
    return b"".join(data[record.payload : record.end] for record in records(data))


def sync_points(trace: bytes) -> list[int]:
    return [match.start() for match in re.finditer(SYNC, trace)]
