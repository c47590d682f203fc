"""Recordings as a fleet would make them."""

from pathlib import Path

import recorder


def record_fleet(folder: Path, size: int) -> tuple[list[Path], Path]:
    """Runs of two programs, of different lengths and at different addresses, and their root."""
    paths = [folder / f"host {n} é.data" for n in range(size)]
    for n, path in enumerate(paths):
        program = recorder.build("calls", "lld" if n % 3 == 2 else "pie")
        command = recorder.Command(
            program, [str(40 + 7 * n)], slide=n << 20 if program.elf.is_pie else 0
        )
        options = {"period": 10_007 + 100 * n, "window": 1024, "sync_period": 256}
        recorder.record(command, path, truth="none", **options)
    return paths, program.root


def files_in(folder: Path) -> dict[str, bytes]:
    return {file.name: file.read_bytes() for file in folder.iterdir()}
