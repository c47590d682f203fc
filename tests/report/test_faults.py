"""When an allocation fails, the output is right or there is none, and the message says why."""

import random
import re
import subprocess
from pathlib import Path

import pytest
import recorder
from recorder.cache import cache_dir, cached, digest
from support import AUXPROF, PROJECT, environment

COMMANDS = [
    "report --by=line --json",
    "report --by=loop",
    "report --by=call",
    "diff --by=line INPUT",
    "convert --basis=trace",
    "convert -f perfetto --min-duration=5ns",
    "convert -f lcov",
    "convert -f calls --last=5",
    "convert -f jsonl --names",
]


@pytest.fixture(name="recording", scope="module")
def recording_fixture(tmp_path_factory: pytest.TempPathFactory) -> list[str]:
    data, program = tmp_path_factory.mktemp("faults") / "perf.data", recorder.build("calls", "tiny")
    recorder.record(program, data, period=30_011, window=512, sync_period=128, cycle_counts=True)
    return [f"--symfs={program.root}", str(data)]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_failed_allocation(recording: list[str], command: str, tmp_path: Path) -> None:
    source, output = PROJECT / "tests/support/faults.c", tmp_path / "output"
    build = ["cc", "-shared", "-fPIC", "-D_GNU_SOURCE", str(source), "-o"]
    library = cache_dir() / f"faults-{digest([source, *build])}.so"
    cached(library, lambda path: subprocess.run([*build, path], check=True))
    words = [str(AUXPROF), *command.replace("INPUT", recording[-1]).split(), *recording]
    words += ["-j1", f"-o{output}"]

    def run(at: int) -> subprocess.CompletedProcess[str]:
        variables = environment(LD_PRELOAD=str(library), FAULT="allocate", FAULT_AT=str(at))
        variables["ASAN_OPTIONS"] = "verify_asan_link_order=0:detect_leaks=0"
        output.unlink(missing_ok=True)
        return subprocess.run(words, env=variables, capture_output=True, text=True)

    calls = int(re.findall(r"calls: (\d+)", run(0).stderr)[0])
    expected, failures = output.read_bytes(), 0
    for at in random.Random(calls).sample(range(1, calls + 1), 25):
        done = run(at)
        failures += done.returncode == 1
        if done.returncode == 1:
            assert "out of memory" in done.stderr and not output.exists(), at
        else:
            assert done.returncode in (0, 3) and output.read_bytes() == expected, at
    assert failures
