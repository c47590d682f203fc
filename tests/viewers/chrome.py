"""Reads Chrome JSON: in exact arithmetic, and with the trace engine of Chrome's DevTools."""

import json
import subprocess
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any

from recorder.cache import cache_dir, cached

ENGINE = "@paulirish/trace_engine@0.0.71"


@dataclass
class Slice:
    name: str
    category: str
    start: int
    end: int
    stack: tuple[str, ...] = ()  # from the outermost slice to this one


@dataclass
class Timeline:
    """Times are nanoseconds, and the keys are thread IDs."""

    slices: dict[int, list[Slice]] = field(default_factory=lambda: defaultdict(list))
    instants: dict[int, list[dict[str, Any]]] = field(default_factory=lambda: defaultdict(list))
    thread_names: dict[int, str] = field(default_factory=dict)
    process_names: dict[int, str] = field(default_factory=dict)
    origin: int = 0

    def all_slices(self) -> list[Slice]:
        return [piece for pieces in self.slices.values() for piece in pieces]

    def calls(self) -> Counter[str]:
        return Counter(piece.name for piece in self.all_slices())

    def marks(self, category: str) -> list[dict[str, Any]]:
        events = (event for events in self.instants.values() for event in events)
        return [event for event in events if category in event["cat"].split(",")]


def _nest(slices: list[Slice]) -> None:
    slices.sort(key=lambda piece: (piece.start, -piece.end))
    around: list[Slice] = []
    for piece in slices:
        assert piece.end > piece.start, f"{piece} is empty"
        while around and around[-1].end <= piece.start:
            around.pop()
        assert not around or piece.end < around[-1].end, f"{piece} is not inside {around[-1]}"
        piece.stack = (*(around[-1].stack if around else ()), piece.name)
        around.append(piece)


def parse(data: bytes) -> Timeline:
    """Fails unless the slices of each thread nest strictly."""
    document = json.loads(data.decode(), parse_float=Decimal)
    timeline = Timeline(origin=int(document["otherData"]["time_origin_ns"]))
    for event in document["traceEvents"]:
        time = event["time"] = int(event["ts"] * 1000)
        if event["ph"] == "X":
            piece = Slice(event["name"], event["cat"], time, time + int(event["dur"] * 1000))
            timeline.slices[event["tid"]].append(piece)
        elif event["ph"] == "i":
            timeline.instants[event["tid"]].append(event)
        elif event["name"] == "thread_name":
            timeline.thread_names[event["tid"]] = event["args"]["name"]
        else:
            assert (event["ph"], event["name"]) == ("M", "process_name")
            timeline.process_names[event["pid"]] = event["args"]["name"]
    for slices in timeline.slices.values():
        _nest(slices)
    return timeline


def devtools_stacks(path: Path) -> Counter[tuple[str, ...]]:
    """The slices in the engine's trees, by their stacks. It leaves out those that overlap."""

    def install(folder: Path) -> None:
        folder.mkdir()
        options = ["--silent", "--ignore-scripts", "--no-audit", "--prefix", str(folder)]
        subprocess.run(["npm", "install", *options, ENGINE], check=True)

    folder = cached(cache_dir() / ENGINE.split("/")[1], install)
    engine = folder / "node_modules" / ENGINE.rpartition("@")[0]
    script = Path(__file__).with_name("devtools.mjs")
    stacks = json.loads(subprocess.check_output(["node", script, engine, path]))
    return Counter({tuple(json.loads(stack)): count for stack, count in stacks.items()})
