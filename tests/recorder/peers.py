"""Second opinions on a recording: Debian's perf, and OpenCSD's packet lister."""

import re
import struct
import subprocess
from collections.abc import Iterator
from pathlib import Path

from .programs import Program
from .records import Type


def perf_script(path: Path, root: Path, *args: str) -> list[str]:
    """perf's home, and so its build ID cache, is the recording's folder."""
    command = ["perf", "script", "-i", str(path), *args]
    command += [] if root == Path("/") else ["--symfs", str(root)]
    environment = {"PATH": "/usr/bin:/bin", "HOME": str(path.parent)}
    return subprocess.check_output(command, env=environment, text=True).splitlines()


def perf_flow(path: Path, root: Path, *args: str) -> Iterator[tuple[int, int, int, int]]:
    """The pid, tid, source and target of each branch instruction that perf decodes."""
    for line in perf_script(path, root, "--itrace=b", "-F", "pid,tid,ip,addr", *args):
        match = re.fullmatch(r" *(-?\d+)/(-?\d+) +(\w+) => +(\w+)", line)
        if not match:
            continue  # a recorded sample
        source, target = int(match[3], 16), int(match[4], 16)
        # An exception or its return changes the privilege level, or has 0 at one end.
        if source and target and source >> 63 == target >> 63:
            yield int(match[1]), int(match[2]), source, target


def file_records(path: Path) -> Iterator[tuple[int, bytes]]:
    """The type and body of each record in an ordinary file."""
    content = path.read_bytes()
    at, size = struct.unpack_from("<2Q", content, 40)
    end = at + size
    while at < end:
        kind, length = struct.unpack_from("<I2xH", content, at)
        if kind == Type.AUXTRACE:
            length += struct.unpack_from("<Q", content, at + 8)[0]
        yield kind, content[at + 8 : at + length]
        at += length


def list_trace(folder: Path, program: Program, units: list[list[int]], trace: bytes) -> str:
    """trc_pkt_lister's decoding of framed ETMv4. A unit is its parameters in AUXTRACE_INFO."""
    code = program.elf.code_segments[0]
    (folder / "code").write_bytes(program.elf.data[code.offset : code.offset + code.size])
    (folder / "trace").write_bytes(trace)
    names = "CONFIGR TRACEIDR IDR0 IDR1 IDR2 IDR8 AUTHSTATUS IDR9 IDR10 IDR11 IDR12 IDR13".split()
    devices = {}
    for n, values in enumerate(units):
        registers = "".join(f"TRC{k}={v:#x}\n" for k, v in zip(names, values + [0] * 5))
        devices[f"etm{n}"] = f"class=trace_source\ntype=ETM4\n[regs]\n{registers}"
        memory = f"[dump]\nfile=code\naddress={code.address:#x}\n"
        devices[f"cpu{n}"] = f"class=core\ntype=Cortex-A53\n[regs]\n{memory}"
    for name, text in devices.items():
        (folder / f"{name}.ini").write_text(f"[device]\nname={name}\n{text}")
    (folder / "snapshot.ini").write_text(
        "[snapshot]\nversion=1.0\n[trace]\nmetadata=trace.ini\n[device_list]\n"
        + "".join(f"{name}={name}.ini\n" for name in devices)
    )
    (folder / "trace.ini").write_text(
        "[trace_buffers]\nbuffers=b\n[b]\nname=etr\nfile=trace\nformat=coresight\n"
        + "[source_buffers]\n"
        + "".join(f"etm{n}=etr\n" for n in range(len(units)))
        + "[core_trace_sources]\n"
        + "".join(f"cpu{n}=etm{n}\n" for n in range(len(units)))
    )
    command = ["trc_pkt_lister", "-ss_dir", ".", "-decode_only", "-logstdout"]
    return subprocess.check_output(command, cwd=folder, text=True)
