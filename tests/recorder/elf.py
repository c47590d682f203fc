"""What the recorder needs from a little-endian ELF file."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

ET_DYN = 3
PT_LOAD, PT_INTERP, PT_NOTE = 1, 3, 4
PF_X = 1
SHT_SYMTAB, SHT_DYNSYM = 2, 11
STT_FUNC = 2
NT_GNU_BUILD_ID = 3


@dataclass(frozen=True)
class Segment:
    type: int
    flags: int
    offset: int
    address: int
    size: int


class Symbol(NamedTuple):
    address: int
    size: int


class Elf:
    def __init__(self, path: Path) -> None:
        self.data = path.read_bytes()
        if self.data[:4] != b"\x7fELF":
            raise ValueError(f"{path} is not an ELF file")
        self.is_64_bit = self.data[4] == 2
        header = struct.unpack_from(self._layout("<HHIPPPIHHHHH"), self.data, 16)
        self.is_pie: bool = header[0] == ET_DYN
        self.entry: int = header[3]
        self.segments = [self._segment(header[4] + i * header[8]) for i in range(header[9])]
        self._sections = [
            struct.unpack_from(self._layout("<IIPPPPIIPP"), self.data, header[5] + i * header[10])
            for i in range(header[11])
        ]

    def _layout(self, pattern: str) -> str:
        return pattern.replace("P", "Q" if self.is_64_bit else "I")

    def _segment(self, at: int) -> Segment:
        if self.is_64_bit:
            return Segment(*struct.unpack_from("<IIQQ8xQ", self.data, at))
        kind, offset, address, size, flags = struct.unpack_from("<III4xI4xI", self.data, at)
        return Segment(kind, flags, offset, address, size)

    def _string(self, at: int) -> str:
        return self.data[at : self.data.index(0, at)].decode()

    @property
    def code_segments(self) -> list[Segment]:
        return [s for s in self.segments if s.type == PT_LOAD and s.flags & PF_X]

    @property
    def interpreter(self) -> str | None:
        return next((self._string(s.offset) for s in self.segments if s.type == PT_INTERP), None)

    @cached_property
    def build_id(self) -> bytes:
        for segment in (s for s in self.segments if s.type == PT_NOTE):
            at = segment.offset
            while at < segment.offset + segment.size:
                name_size, size, kind = struct.unpack_from("<III", self.data, at)
                body = at + 12 + (name_size + 3) // 4 * 4
                if kind == NT_GNU_BUILD_ID and self._string(at + 12) == "GNU":
                    return self.data[body : body + size]
                at = body + (size + 3) // 4 * 4
        return b""

    def _function_symbols(self) -> Iterator[tuple[str, int, int]]:
        """Each one's name, value and size. Bit 0 of the value marks T32."""
        for _, kind, _, _, offset, size, link, _, _, entry_size in self._sections:
            if kind not in (SHT_SYMTAB, SHT_DYNSYM):
                continue
            for at in range(offset, offset + size, entry_size):
                if self.is_64_bit:
                    name, info, index, value, length = struct.unpack_from("<IBxHQQ", self.data, at)
                else:
                    name, value, length, info, index = struct.unpack_from("<IIIBxH", self.data, at)
                if info & 0xF == STT_FUNC and index:
                    yield self._string(self._sections[link][4] + name), value, length

    @cached_property
    def functions(self) -> dict[str, Symbol]:
        return {name: Symbol(value & ~1, size) for name, value, size in self._function_symbols()}

    def t32_functions(self) -> list[Symbol]:
        return [Symbol(value - 1, size) for _, value, size in self._function_symbols() if value & 1]

    def function_at(self, address: int) -> str | None:
        for name, (start, size) in self.functions.items():
            if start <= address < start + size:
                return name
        return None
