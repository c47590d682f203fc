"""The command line, whose options are the fields of Options."""

import argparse
import dataclasses
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from .debian import debian_root
from .emulator import GuestError
from .options import Options
from .programs import FLAVORS, Command, Program, build
from .recording import count, record
from .truth import Truth


def integer(text: str) -> int:
    return int(text, 0)


def _parsing_of(annotation: Any) -> dict[str, Any]:
    if annotation is bool:
        return {"action": "store_true"}
    if type(None) in get_args(annotation):
        annotation = get_args(annotation)[0]
    if get_origin(annotation) is Literal:
        return {"choices": get_args(annotation)}
    return {"type": integer, "metavar": "N"} if annotation is int else {"metavar": "NAME"}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="recorder", description="Records an Arm program under QEMU as perf record would."
    )
    add = parser.add_argument
    add("program", help="a name in tests/programs, or a guest path under --root or --debian")
    add("args", nargs=argparse.REMAINDER, help="the program's arguments")
    add("-o", "--output", type=Path, help="the recording; without it, only count the run")
    add("--twin", type=Path, help="also write the samples' windows as AUX records")
    add("--symfs", type=Path, help="copy the binaries that were mapped into this folder")
    add("--flavor", choices=FLAVORS, default="pie", help="how to build a test program")
    add("--cflag", action="append", default=[], help="a flag to build it with, as --cflag=-DX")
    add("--root", type=Path, help="the guest's root folder")
    add("--debian", action="append", metavar="PACKAGE", help="make the root from arm64 packages")
    add("--stdin", type=Path, help="a file for the program's standard input")
    for option in dataclasses.fields(Options):
        text = option.metadata["help"] + (" (%(default)s)" if option.default else "")
        name = f"--{option.name.replace('_', '-')}"
        add(name, default=option.default, help=text, **_parsing_of(option.type))
    return parser


def _command(arguments: argparse.Namespace) -> Command:
    root = debian_root(*arguments.debian) if arguments.debian else arguments.root
    if root:
        program = Program(root.resolve(), arguments.program)
    else:
        program = build(arguments.program, arguments.flavor, arguments.cflag)
    stdin = arguments.stdin.read_bytes() if arguments.stdin else b""
    return Command(program, arguments.args, stdin)


def _copy_binaries(truth: Truth, folder: Path) -> None:
    for path in {mapping.path for mapping in truth.mappings}:
        copy = Program(folder, path).file
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(Program(truth.root, path).file, copy)


def _run(arguments: argparse.Namespace) -> Truth:
    if not arguments.output:
        return count(_command(arguments))
    options = {field.name: getattr(arguments, field.name) for field in dataclasses.fields(Options)}
    truth = record(_command(arguments), arguments.output, twin=arguments.twin, **options)
    if arguments.truth != "none":
        truth.write(arguments.output)
    if truth.kallsyms:
        Path(f"{arguments.output}.kallsyms").write_text(truth.kallsyms)
    return truth


def main() -> int:
    arguments = _parser().parse_args()
    try:
        truth = _run(arguments)
        if arguments.symfs:
            _copy_binaries(truth, arguments.symfs)
    except (GuestError, OSError, ValueError, subprocess.CalledProcessError) as error:
        print(f"recorder: {error}", file=sys.stderr)
        return 1
    sys.stdout.buffer.write(truth.stdout)
    print(f"instructions {truth.total.instructions}", file=sys.stderr)
    print(f"taken-branches {truth.total.taken_branches}", file=sys.stderr)
    print(f"symfs {arguments.symfs or truth.root}", file=sys.stderr)
    return 0
