"""Batches that are cheap to make: recordings of one run, which are not one recording."""

import gzip
from pathlib import Path

ARCHITECTURE = b"\x40\0\0\0aarch64" + bytes(57)


def twin(source: Path | str, path: Path | str, number: int) -> Path:
    """A copy of a recording, or of a counts file of version 1 or 2, with a serial number in it.

    The number goes where no reader looks: after the name of the architecture, or in gzip's time.
    """
    data, serial = Path(source).read_bytes(), (number + 1).to_bytes(4, "little")
    if data.startswith(b"\x1f\x8b"):
        assert gzip.decompress(data)[17] < 3
        data = data[:4] + serial + data[8:]
    else:
        end = data.rindex(ARCHITECTURE) + len(ARCHITECTURE)
        data = data[: end - 4] + serial + data[end:]
    Path(path).write_bytes(data)
    return Path(path)


def twins(source: Path | str, count: int) -> list[Path]:
    """So many of them, beside it."""
    source = Path(source)
    return [twin(source, source.with_name(f"{n}-{source.name}"), n) for n in range(count)]
