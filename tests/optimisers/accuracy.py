"""Prints the table of edge overlaps: python3 -m optimisers.accuracy, in tests/."""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import recorder
from support import edges_in

from .tools import branches_of, overlap
from .workloads import Workload, debian_workloads

METHODS = {
    "`L64`, raw": ("--itrace=L64", "--counts=raw"),
    "Whole window, raw": ("--counts=raw",),
    "Default": (),
}
# The modelled CPU takes about two cycles an instruction, so these give about as many samples.
SAMPLING: dict[str, dict[str, Any]] = {
    "instructions": {"event": "instructions", "period": 200_003},
    "cycles": {"event": "cycles", "period": 400_009},
    "cycles, with `cycacc`": {"event": "cycles", "period": 400_009, "cycle_counts": True},
}


def measure(workload: Workload, recording: Path, **options: Any) -> tuple[int, list[float]]:
    """The number of samples, and the overlap that each method reaches."""
    truth = recorder.record(workload.command, recording, truth="flat", **options)
    path = next(m.path for m in truth.mappings if Path(m.path).name.startswith(workload.binary))
    true = edges_in(truth.total.branches, path)
    file = recorder.Program(truth.root, path).file
    profiles = (branches_of(recording, truth.root, file, *m) for m in METHODS.values())
    events = truth.total.cycles if options["event"] == "cycles" else truth.total.instructions
    return events // options["period"], [overlap(found, true) for found in profiles]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=int, default=1, help="multiplies the periods")
    scale = parser.parse_args().scale
    print("| Program | Sampled on | Samples |", " | ".join(METHODS), "|")
    print("|---" * (3 + len(METHODS)) + "|")
    with tempfile.TemporaryDirectory() as scratch:
        for workload in debian_workloads():
            for name, options in SAMPLING.items():
                options = {**options, "period": options["period"] * scale}
                samples, overlaps = measure(workload, Path(scratch) / "perf.data", **options)
                cells = [workload.name, name, f"{samples:,}", *(f"{o:.1%}" for o in overlaps)]
                print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
