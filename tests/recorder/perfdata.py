"""Writes records into a perf.data container, as they come."""

import struct
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import TracebackType
from typing import BinaryIO, Literal, Self

from .records import (
    FIRST_USER_TYPE,
    BuildId,
    Event,
    Feature,
    Type,
    feature_string,
    padded,
    record,
    words,
)

Container = Literal["file", "pipe", "directory", "killed"]

MAGIC = b"PERFILE2"
HEADER_SIZE = 104
LAST_FEATURE = 32
ZSTD_BATCH = 256 << 10  # with one more record, still fits the ring buffer that the header declares
RING_BUFFER_SIZE = 516 << 10
# Small pieces, so that records straddle them; smaller blocks, as perf needs output from each piece.
COMPRESSED_PIECE = 16000
ZSTD = ("zstd", "-1", "--no-check", "--target-compressed-block-size=2048", "-c")


class PerfWriter:
    """A context manager. features and build_ids may be changed until it closes, except in a pipe.

    A value of None in features leaves out one that would be written by default. compression is
    the record type that carries zstd data, 81 or 83.
    """

    def __init__(
        self,
        path: Path,
        events: Sequence[Event],
        *,
        cpus: int = 1,
        features: Mapping[int, bytes | None] | None = None,
        build_ids: Sequence[BuildId] = (),
        container: Container = "file",
        compression: int | None = None,
    ) -> None:
        self.events = events
        self.build_ids = list(build_ids)
        self.features: dict[int, bytes | None] = {
            Feature.ARCH: feature_string("aarch64"),
            Feature.NRCPUS: struct.pack("<II", cpus, cpus),
            Feature.EVENT_DESC: self._event_descriptions(),
        }
        if compression:
            self.features[Feature.COMPRESSED] = struct.pack("<5I", 0, 1, 1, 4, RING_BUFFER_SIZE)
        if container == "directory":
            self.features[Feature.DIR_FORMAT] = words(1)
            path.mkdir(exist_ok=True)
        self.features.update(features or {})
        self._container = container
        self._compression = compression
        self._auxtrace_index = bytearray()
        self._file: BinaryIO = open(path / "data" if container == "directory" else path, "wb")
        self._cpu_files: list[BinaryIO] = []
        if container == "directory":
            self._cpu_files = [open(path / f"data.{cpu}", "wb") for cpu in range(cpus)]
        self._batches = {file: bytearray() for file in (self._file, *self._cpu_files)}
        if container == "pipe":
            self._start_pipe()
        else:
            self._start_file()

    def _event_descriptions(self) -> bytes:
        data = struct.pack("<II", len(self.events), self.events[0].size if self.events else 0)
        for event in self.events:
            data += event.attr() + struct.pack("<I", len(event.ids))
            data += feature_string(event.name) + words(*event.ids)
        return data

    def _start_pipe(self) -> None:
        self._file.write(MAGIC + words(16))
        for event in self.events:
            self._file.write(record(Type.HEADER_ATTR, event.attr() + words(*event.ids)))
        for number, data in [*sorted(self.features.items()), (LAST_FEATURE, b"")]:
            if data is not None:
                self._file.write(record(Type.HEADER_FEATURE, words(number) + padded(data)))
        for build_id in self.build_ids:
            self._file.write(build_id.record(Type.HEADER_BUILD_ID))

    def _start_file(self) -> None:
        ids = attrs = b""
        for event in self.events:
            attrs += event.attr() + words(HEADER_SIZE + len(ids), 8 * len(event.ids))
            ids += words(*event.ids)
        self._attrs = (len(attrs) // max(len(self.events), 1), HEADER_SIZE + len(ids), len(attrs))
        self._data_start = HEADER_SIZE + len(ids) + len(attrs)
        self._file.write(self._header(0, 0) + ids + attrs)

    def _header(self, data_size: int, feature_bits: int) -> bytes:
        sections = words(HEADER_SIZE, *self._attrs, self._data_start, data_size, 0, 0)
        return MAGIC + sections + feature_bits.to_bytes(32, "little")

    def write(self, data: bytes, cpu: int | None = None) -> None:
        """Appends one record. In a directory, cpu picks its file."""
        file = self._cpu_files[cpu] if self._cpu_files and cpu is not None else self._file
        kind = int.from_bytes(data[:4], "little")
        if self._compression and kind < FIRST_USER_TYPE:
            self._batches[file] += data
            if len(self._batches[file]) >= ZSTD_BATCH:
                self._compress(file)
            return
        self._compress(file)
        if kind == Type.AUXTRACE and self._container != "pipe":
            self._auxtrace_index += words(file.tell(), int.from_bytes(data[6:8], "little"))
        file.write(data)

    def end_round(self) -> None:
        if self._container != "directory":
            self.write(record(Type.FINISHED_ROUND))

    def _compress(self, file: BinaryIO) -> None:
        batch = self._batches[file]
        if not batch:
            return
        packed = subprocess.check_output(ZSTD, input=batch)
        batch.clear()
        for at in range(0, len(packed), COMPRESSED_PIECE):
            piece = packed[at : at + COMPRESSED_PIECE]
            if self._compression == Type.COMPRESSED2:
                file.write(record(Type.COMPRESSED2, words(len(piece)) + padded(piece)))
            else:
                file.write(record(Type.COMPRESSED, piece))

    def _finish_file(self) -> None:
        derived: dict[int, bytes | None] = {}
        if self.build_ids:
            derived[Feature.BUILD_ID] = b"".join(entry.record() for entry in self.build_ids)
        if self._auxtrace_index:
            entries = len(self._auxtrace_index) // 16
            derived[Feature.AUXTRACE] = words(entries) + self._auxtrace_index
        features = sorted((n, d) for n, d in (derived | self.features).items() if d is not None)
        data_end = self._file.tell()
        at = data_end + 16 * len(features)
        for _, data in features:
            self._file.write(words(at, len(data)))
            at += len(data)
        self._file.writelines(data for _, data in features)
        self._file.seek(0)
        feature_bits = sum(1 << number for number, _ in features)
        self._file.write(self._header(data_end - self._data_start, feature_bits))

    def close(self) -> None:
        for file in self._batches:
            self._compress(file)
        if self._container in ("file", "directory"):
            self._finish_file()
        for file in self._batches:
            file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.close()
