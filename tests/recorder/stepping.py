"""The flow of a small static A64 program, from QEMU's single steps and objdump's listing."""

import re
import subprocess
import tempfile
from collections import Counter
from dataclasses import dataclass, field

from .programs import Program

CONDITIONAL = re.compile(r"b\.\w+|[ct]bn?z")
DIRECT, INDIRECT = ("b", "bl"), ("br", "blr", "ret")


@dataclass
class Flow:
    """As if system calls were plain instructions. It ends with the last indirect branch."""

    strings: list[tuple[int, str]] = field(default_factory=list)  # an address, and its atoms
    end: int = 0  # where the last one leads
    instructions: Counter[int] = field(default_factory=Counter)
    branches: Counter[tuple[int, int]] = field(default_factory=Counter)
    indirect: set[int] = field(default_factory=set)

    def listed_branches(self) -> Counter[tuple[int, int]]:
        """A branch list has no target for an indirect one."""
        result: Counter[tuple[int, int]] = Counter()
        for (source, target), count in self.branches.items():
            result[source, 0 if source in self.indirect else target] += count
        return result


def step_through(program: Program) -> Flow:
    listing = subprocess.check_output(["aarch64-linux-gnu-objdump", "-d", program.file], text=True)
    names = {int(at, 16): name for at, name in re.findall(r"(?m)^ *(\w+):\t\w+ \t(\S+)", listing)}
    with tempfile.NamedTemporaryFile("r") as log:
        command = ["qemu-aarch64", "-singlestep", "-d", "exec,nochain", "-D", log.name]
        subprocess.run([*command, program.file], check=True, stdout=subprocess.DEVNULL)
        steps = [int(line.split("/")[1], 16) for line in log]
    while names[steps[-2]] not in INDIRECT:
        steps.pop()
    flow, start, atoms = Flow(end=steps[-1]), steps[0], ""
    for at, following in zip(steps, steps[1:]):
        name = names[at]
        is_conditional = CONDITIONAL.fullmatch(name) is not None
        is_taken = name in DIRECT + INDIRECT or (is_conditional and following != at + 4)
        flow.instructions[at] += 1
        atoms += "E" if is_taken or name == "isb" else "N" if is_conditional else ""
        if is_taken:
            flow.branches[at, following] += 1
        if name in INDIRECT:
            flow.indirect.add(at)
            flow.strings.append((start, atoms))
            start, atoms = following, ""
    return flow
