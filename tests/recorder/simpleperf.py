"""simpleperf's branch lists, as its branch_list.proto has them, and its packed trace."""

import struct
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from .records import Type, auxtrace

MAGIC = b"simpleperf:EtmBranchList"
FEATURE_META, FEATURE_BRANCH_LIST = 129, 133
META = b"simpleperf_version\0" b"1\0"
ELF_FILE, KERNEL, KERNEL_MODULE = range(3)

Form = Literal["old", "new", "packed"]
Strings = Mapping[tuple[int, str], int]  # an address and atoms such as "ENE", to their count


def varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def zstd(data: bytes) -> bytes:
    """From a pipe, so that the frame does not state its size."""
    return subprocess.check_output(["zstd", "-q", "-c"], input=data)


def _name(path: str, build_id: bytes) -> bytes:
    return field(1, path.encode()) + field(2, build_id.ljust(20, b"\0").hex().encode())


def traced(
    path: str, build_id: bytes, strings: Strings, kind: int = ELF_FILE, kernel_text: int = 0
) -> bytes:
    """One binary's part of a message."""
    starts: dict[int, bytes] = {}
    for (address, atoms), count in strings.items():
        bits = int(atoms[::-1].translate(str.maketrans("NE", "01")), 2)
        string = field(1, bits.to_bytes((len(atoms) + 7) // 8, "little")) + field(2, len(atoms))
        starts[address] = starts.get(address, b"") + field(2, string + field(3, count))
    body = b"".join(field(3, field(1, address) + own) for address, own in starts.items())
    kernel = field(5, field(1, kernel_text)) if kind == KERNEL else b""
    return field(2, _name(path, build_id) + body + field(4, kind) + kernel)


def stacks(
    binaries: Sequence[tuple[str, bytes]],
    samples: Iterable[Sequence[tuple[tuple[int, int], tuple[int, int]]]],
) -> bytes:
    """A message of branch stacks. Each end of a branch is a binary's number and an address."""
    body = b""
    for sample in samples:
        entries = (
            field(1, source[0]) + field(2, target[0]) + field(3, source[1]) + field(4, target[1])
            for source, target in sample
        )
        body += field(1, b"".join(field(3, entry) for entry in entries))
    return field(3, body + b"".join(field(2, _name(*binary)) for binary in binaries))


def branch_list(messages: Sequence[bytes], form: Form = "new") -> bytes:
    if form == "old":
        return field(1, MAGIC) + b"".join(messages)
    packed = [zstd(message) if form == "packed" else message for message in messages]
    body = b"".join(struct.pack("<I", len(message)) + message for message in packed)
    return MAGIC + struct.pack("<IB", 1, form == "packed") + body


def packed_auxtrace(trace: bytes, offset: int, cpu: int) -> bytes:
    """The record of `record -z`, which has the size of the frame and no padding."""
    frame, plain = zstd(trace), auxtrace(b"", offset, cpu, cpu=cpu)
    assert plain[0] == Type.AUXTRACE
    return plain[:8] + struct.pack("<Q", len(frame)) + plain[16:] + frame
