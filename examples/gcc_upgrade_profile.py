#!/usr/bin/python3
"""Rewrites a version 1 profile from AutoFDO 0.19 in place, so that GCC 12 can read it.

Version 1 measures each function's name in 4-byte words and pads it. Version 2 measures it in
bytes. Told to write version 2, AutoFDO 0.19 changes only the number, and GCC 12 crashes.
"""

import argparse
import struct
import sys
from pathlib import Path

HEADER = struct.Struct("<4sIIIII")  # magic, version, unused, the name table's tag, size and count


def upgraded(old: bytes) -> bytes:
    magic, version, unused, tag, size, count = HEADER.unpack_from(old)
    if (magic, version) != (b"adcg", 1):
        raise ValueError("not a profile made with --gcov_version=1")
    parts = [HEADER.pack(magic, 2, unused, tag, size, count)]
    at = HEADER.size
    for _ in range(count):
        (words,) = struct.unpack_from("<I", old, at)
        (padded,) = struct.unpack_from(f"{4 * words}s", old, at + 4)
        name = padded.rstrip(b"\0") + b"\0"
        parts += [struct.pack("<I", len(name)), name]
        at += 4 + 4 * words
    return b"".join([*parts, old[at:]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("profile", type=Path)
    profile = parser.parse_args().profile
    try:
        profile.write_bytes(upgraded(profile.read_bytes()))
    except (OSError, ValueError, struct.error) as error:
        sys.exit(f"{profile}: {error}")


if __name__ == "__main__":
    main()
