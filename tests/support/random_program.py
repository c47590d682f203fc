"""Random A64 programs that use every kind of branch, and always end.

x19 is a pseudo-random word that decides the branches. x20 is fuel: each call burns one unit, and
a function returns at once when there is none left.
"""

import random
from collections.abc import Callable

import recorder
from recorder.cache import cache_dir, cached, digest

CODE = 0x40_1000
FUNCTIONS = 12
STIR = ["eor x19, x19, x19, lsl #13", "eor x19, x19, x19, lsr #7", "eor x19, x19, x19, lsl #17"]
LEAVE = ["ldp x21, x30, [sp], #16"]


class Writer:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.labels = 0

    def label(self) -> str:
        self.labels += 1
        return f".L{self.labels}"

    def callee(self) -> str:
        return f"f{self.random.randrange(FUNCTIONS)}"

    def straight(self, depth: int) -> list[str]:
        return ["add x9, x9, #1"] * self.random.choice([1, 1, 2, 5, 40, 200])

    def condition(self, depth: int) -> list[str]:
        end, bit = self.label(), self.random.randrange(60)
        test = self.random.choice(
            [
                [f"tbz x19, #{bit}, {end}"],
                [f"tbnz x19, #{bit}, {end}"],
                [f"and x9, x19, #{3 << bit}", f"cbz x9, {end}"],
                [f"and x9, x19, #{7 << bit}", f"cbnz x9, {end}"],
                [f"tst x19, #{1 << bit}", f"b.ne {end}"],
            ]
        )
        return [*STIR, *test, *self.body(depth + 1), f"{end}:"]

    def loop(self, depth: int) -> list[str]:
        """Long ones make the longest atom packets."""
        top, rounds = self.label(), self.random.choice([2, 3, 7, 30, 60])
        body = self.body(depth + 1) if rounds < 5 else self.straight(depth)[:3]
        return [
            *["str x21, [sp, #-16]!", f"mov x21, #{rounds}", f"{top}:", *body],
            *["subs x21, x21, #1", f"b.ne {top}", "ldr x21, [sp], #16"],
        ]

    def switch(self, depth: int) -> list[str]:
        table, end, cases = self.label(), self.label(), [self.label() for _ in range(4)]
        lines = [*STIR, "and x9, x19, #3", f"adr x10, {table}", "add x10, x10, x9, lsl #2"]
        lines += ["br x10", f"{table}:", *[f"b {case}" for case in cases]]
        for case in cases:
            lines += [f"{case}:", *self.body(depth + 2), f"b {end}"]
        return [*lines, "nop", f"{end}:"]

    def call(self, depth: int) -> list[str]:
        return self.random.choice([[f"bl {self.callee()}"], [f"adr x9, {self.callee()}", "blr x9"]])

    def system(self, depth: int) -> list[str]:
        return self.random.choice([["isb"], ["mov x8, #172", "svc #0"]])  # getpid

    def kinds(self, depth: int) -> list[Callable[[int], list[str]]]:
        kinds: list[Callable[[int], list[str]]] = [self.straight, self.call, self.call]
        if depth < 3:
            kinds += [self.condition, self.condition, self.loop, self.switch, self.system]
        return kinds

    def body(self, depth: int) -> list[str]:
        kinds, count = self.kinds(depth), self.random.randint(1, 4 if depth == 0 else 2)
        return [line for _ in range(count) for line in self.random.choice(kinds)(depth)]

    def function(self, name: str) -> list[str]:
        empty, callee = self.label(), self.callee()
        ending = self.random.choice(
            [["ret"], ["ret"], ["br x30"], [f"b {callee}"], [f"adr x9, {callee}", "br x9"]]
        )
        return [
            *[f".type {name}, %function", f"{name}:", f"cbz x20, {empty}", "sub x20, x20, #1"],
            *["stp x21, x30, [sp, #-16]!", *self.body(0), *LEAVE, *ending],
            *[f"{empty}:", "ret", f".size {name}, . - {name}"],
        ]

    def program(self, rounds: int) -> list[str]:
        lines = [".globl _start", ".type _start, %function", "_start:", "mov x19, #0x1235"]
        lines += [f"ldr x22, ={rounds}", "1:"]
        for number in range(FUNCTIONS):
            lines += [f"mov x20, #{self.random.choice([3, 10, 40])}", f"bl f{number}"]
        lines += ["subs x22, x22, #1", "b.ne 1b", "mov x0, #0", "mov x8, #93", "svc #0"]
        lines.append(".size _start, . - _start")
        return lines + [line for n in range(FUNCTIONS) for line in self.function(f"f{n}")]


def _link(text: str, flag: str, name: str) -> recorder.Program:
    source = cache_dir() / "assembly" / f"{digest([text])}.s"
    cached(source, lambda path: path.write_text(text + "\n"))
    return recorder.build([source], "tiny", [flag], name)


def build(seed: int, rounds: int = 2, address: int = 0x40_0000) -> recorder.Program:
    text = "\n".join(Writer(seed).program(rounds))
    return _link(text, f"-Wl,-Ttext-segment={address:#x}", f"random-{seed}")


def assemble(text: str) -> recorder.Program:
    """A given program instead, for scripted trace. Its first instruction is at CODE."""
    return _link(f".globl _start\n_start:\n{text}", f"-Wl,-Ttext={CODE:#x}", "assembled")
