"""Reads folded stacks as flame graph tools do."""

from collections import Counter

CUT = "[callers not traced]"


def parse(data: bytes) -> Counter[tuple[str, ...]]:
    stacks: Counter[tuple[str, ...]] = Counter()
    for line in data.decode().splitlines():
        stack, _, value = line.rpartition(" ")
        stacks[tuple(stack.split(";"))] += int(value)
    return stacks


def inclusive(stacks: Counter[tuple[str, ...]]) -> Counter[str]:
    """Each frame's value with its callees."""
    values: Counter[str] = Counter()
    for stack, value in stacks.items():
        values.update(dict.fromkeys(stack, value))
    return values
