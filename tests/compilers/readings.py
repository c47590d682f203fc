"""What a compiler made of a profile, from its own dumps, and how two such readings compare."""

import hashlib
import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from optimisers.tools import llvm_tool, run

Key = TypeVar("Key")


@dataclass
class Block:
    function: str
    count: float
    # Each is its place in the source and its operation, which inlining leaves as they are.
    statements: list[str] = field(default_factory=list)


@dataclass
class Reading:
    blocks: list[Block] = field(default_factory=list)
    entries: Counter[str] = field(default_factory=Counter)
    targets: Counter[tuple[str, str]] = field(default_factory=Counter)  # by call and callee

    def add(self, other: "Reading", scale: int = 1) -> None:
        self.blocks += [replace(block, count=block.count / scale) for block in other.blocks]
        self.entries |= Counter({name: count // scale for name, count in other.entries.items()})
        self.targets |= other.targets

    def fill_in(self, later: "Reading") -> None:
        """Takes from a later pass the statements that have no count yet."""
        known = self.by_statement()
        for block in later.blocks:
            missing = [own for own in block.statements if not known.get(own)]
            self.blocks.append(replace(block, statements=missing))

    def by_statement(self) -> dict[str, float]:
        counts: dict[str, float] = defaultdict(float)
        for block in self.blocks:
            for statement in block.statements:
                counts[statement] += block.count
        return counts


GCC_DUMPS = (
    "-fdump-ipa-whole-program-lineno-blocks-details={0}",
    "-fdump-ipa-profile_estimate={0}.calls",
)
_GCC_PLACE = r"\[(?:[^\s\[]*/)?([^\s/]+:\d+:\d+(?: discrim \d+)?)\] "


def _gcc_operation(statement: str) -> str:
    """Without its operands, which inlining changes."""
    shape = re.sub(rf"{_GCC_PLACE}|(?!if )\b[\w.]+|\(D\)", "", statement)
    if shape.startswith("if ") or "<" in shape and "%" in shape and ":" in shape:
        return "branch"
    if shape.endswith(");"):
        return "call"
    binary = re.search(r"= \S* ([-+*/%&|^<>=!]+) \S*;$", shape)
    return binary[1] if binary else "="


def read_gcc_dump(dump: Path) -> Reading:
    reading = Reading()
    if not dump.exists():
        return reading
    text = dump.read_text(errors="replace")
    for node in re.split(r"(?m)^(?=\S+/\d+ \()", text):
        if found := re.match(r"(?s)(\S+)/\d+ .*?\n  Function flags: count:(\d+) \((?!est)", node):
            reading.entries[found[1]] = int(found[2])
    for name, body in re.findall(r"(?ms)^(\S[^\n]*)\n{\n(.*?)^}", text):
        for code in body.split(";;   basic block ")[1:]:
            # An estimate has no scale: its function is taken never to run, or has no profile.
            count = re.match(r".*, count (\d+) \((?!estimated)", code)
            block = Block(name.partition(" (")[0].split()[-1], int(count[1]) if count else 0)
            for place, statement in re.findall(rf"(?m)^  {_GCC_PLACE}(.*)", code):
                if not re.match(r"# |goto |return|//|.*CLOBBER", statement):
                    block.statements.append(f"{place} {_gcc_operation(statement)}")
            reading.blocks.append(block)
    calls = Path(f"{dump}.calls").read_text(errors="replace")
    for caller, callee, share in re.findall(r"module (.+)/\d+ => (.+)/\d+, prob ([\d.]+)", calls):
        reading.targets[caller, callee] = round(100 * float(share))
    return reading


def _llvm_places(code: str) -> dict[str, str]:
    nodes = dict(re.findall(r"(?m)^(!\d+) = (?:distinct )?!DI((?:Loc|Lex|Subp|File).*)", code))

    def value(node: str, name: str) -> str:
        found = re.search(rf"\b{name}: ([^,)]+)", nodes.get(node, ""))
        return found[1] if found else ""

    places = {}
    for node, text in nodes.items():
        if text.startswith("Location") and value(node, "line") != "0":
            scope = value(node, "scope")
            file = Path(value(value(scope, "file"), "filename").strip('"')).name
            where = (value(node, "line"), value(node, "column"), value(scope, "discriminator"))
            places[node] = ":".join((file, *where))
    return places


def _llvm_hash(name: str) -> str:
    return str(int.from_bytes(hashlib.md5(name.encode()).digest()[:8], "little", signed=True))


def read_llvm_dump(dump: Path) -> Reading:
    """From the module as -print-after gives it. LLVM's own analysis turns its weights to counts."""
    code = re.sub(r"(?m)^; \*\*\* IR Dump.*", "", dump.read_text().split("\n; *** IR Dump")[0])
    dump.write_text(code)
    run(llvm_tool("opt"), "-passes=instnamer", "-S", dump, "-o", dump)
    listing = run(llvm_tool("opt"), "-passes=print<block-freq>", "-disable-output", dump)
    counts = {
        (part.split()[0], label): int(count)
        for part in listing.split("block-frequency-info: ")[1:]
        for label, count in re.findall(r"(?m)^ - (\S+): .*count = (\d+)", part)
    }
    code = dump.read_text()
    places, reading = _llvm_places(code), Reading()
    weights = dict(re.findall(r'(?m)^(!\d+) = !{!"VP", i32 0, i64 \d+, (.*)}', code))
    symbols = re.findall(r'(?m)^(?:define|declare) [^@]*@"?([^"(]+)', code)
    source = re.findall(r'source_filename = "(.*)"', code)[0]
    names = {_llvm_hash(prefix + name): name for name in symbols for prefix in ("", f"{source};")}
    for head, name, body in re.findall(r'(?ms)^define ([^@]*)@"?([^"(]+)[^\n]*\n(.*?)^}', code):
        if "available_externally" in head:
            continue
        for index, (label, text) in enumerate(re.findall(r"(?ms)^(\S+):(.*?)(?=^\S|\Z)", body)):
            block = Block(name, counts.get((name, label), 0))
            if not index:
                reading.entries[name] = int(block.count)
            pattern = r"(?m)^  (?:%\S+ = )?(?:tail )?([\w\]]+)(.*), !dbg (!\d+)(.*)"
            for operation, operands, node, rest in re.findall(pattern, text):
                no_code = re.match(r"phi |br label|call .*@llvm.life", operation + operands)
                if node not in places or no_code:
                    continue
                block.statements.append(f"{places[node]} {operation}")
                profile = "".join(weights.get(n, "") for n in re.findall(r"!prof (!\d+)", rest))
                for hash, count in re.findall(r"i64 (-?\d+), i64 (\d+)", profile):
                    reading.targets[places[node], names.get(hash, hash)] += int(count)
            reading.blocks.append(block)
    return reading


def overlap(found: Mapping[Key, float], true: Mapping[Key, float]) -> float:
    """The sum of each item's smaller share, over the items that `true` has."""
    found_total, true_total = sum(found.get(key, 0) for key in true) or 1, sum(true.values())
    return sum(min(found.get(key, 0) / found_total, n / true_total) for key, n in true.items())


@dataclass
class Match:
    """A block of the instrumented build, and the count that the same code got from a profile."""

    block: Block
    statement: str
    found: float


def matches(found: Reading, true: Reading) -> Iterator[Match]:
    """The builds inline differently, so each statement's count is summed over its copies."""
    found_counts, true_counts = found.by_statement(), true.by_statement()
    copies = Counter(statement for block in true.blocks for statement in block.statements)

    def match(block: Block, own: str) -> Match:
        share = block.count / true_counts[own] if true_counts[own] else 1 / copies[own]
        return Match(block, own, found_counts[own] * share)

    for block in true.blocks:
        shared = [own for own in block.statements if own in found_counts]
        # A call may be inlined, and an operation simplified, in some copies only.
        shared = [own for own in shared if not re.search(r"call$|invoke$", own)] or shared
        if candidates := sorted((match(block, own) for own in shared), key=lambda m: m.found):
            yield candidates[(len(candidates) - 1) // 2]


@dataclass
class Verdict:
    overlap: float
    matched: float  # the share of the true counts whose blocks both builds have
    lost: list[str]  # blocks with over 1% of the statements that ran, and the count 0
    worst: list[str]


def judge(found: Reading, true: Reading) -> Verdict:
    pairs = list(matches(found, true))
    work = sum(block.count * len(block.statements) for block in true.blocks)
    true_total = sum(match.block.count for match in pairs)
    found_total = sum(match.found for match in pairs) or 1

    # A recording of a part of the run has a part of the counts.
    scale = statistics.median(m.found / m.block.count for m in pairs if m.found * m.block.count)

    def error(match: Match) -> float:
        return match.found / found_total - match.block.count / true_total

    def describe(match: Match) -> str:
        counts = f"{match.found / scale:.0f} for {match.block.count:.0f}"
        return f"{error(match):+.2%} {match.block.function[:40]} {match.statement}: {counts}"

    heavy = [m for m in pairs if m.block.count * len(m.block.statements) > work / 100]
    return Verdict(
        1 - sum(abs(error(match)) for match in pairs) / 2,
        true_total / sum(block.count for block in true.blocks if block.statements),
        [describe(match) for match in heavy if not match.found],
        [describe(match) for match in sorted(pairs, key=lambda m: -abs(error(m)))[:30]],
    )
