"""--resume keeps no output of an input that was still being copied."""

import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

import recorder
from support import convert

EVENT, WHO = recorder.Event("cycles", period=1), recorder.Origin(7, 7)
SAMPLE_SIZE = len(EVENT.sample(WHO, 0))


def copy_with_old_time(source, target):
    """As cp -p, rsync -a and tar do."""
    shutil.copyfile(source, target)
    os.utime(target, (1e9, 1e9))


def resume(name):
    result = convert(name, "--each", "--resume", "-ffolded", "-o", "out", status=None)
    (output,) = Path("out").glob("*.folded")
    return result.stats["inputs_resumed"], int(output.read_text().split()[-1])


@pytest.mark.parametrize("kind", ["file", "pipe", "directory", "tar"])
def test_a_copy_that_keeps_its_time(kind, tmp_path, monkeypatch):
    """A pipe's recording and a directory's file are cut between records, where nothing shows."""
    monkeypatch.chdir(tmp_path)
    container = "file" if kind == "tar" else kind
    with recorder.PerfWriter(Path("whole"), [EVENT], container=container) as out:
        out.write(EVENT.comm(WHO, "app"))
        for _ in range(1000):
            out.write(EVENT.sample(WHO, 64), cpu=0)
    source, target = Path("whole"), Path("copy")
    if kind == "directory":
        shutil.copytree(source, target)
        source, target = source / "data.0", target / "data.0"
    elif kind == "tar":
        subprocess.run("tar cf packed whole && mv packed whole", shell=True, check=True)
    Path("half").write_bytes(source.read_bytes()[: -500 * SAMPLE_SIZE])
    copy_with_old_time("half", target)
    assert resume("copy")[1] < 1000
    time.sleep(0.02)  # the clock of files has ticks of up to 10 ms
    copy_with_old_time(source, target)
    assert [resume("copy"), resume("copy")] == [(0, 1000), (1, 1000)]
    assert os.listdir("out") == ["copy.folded"]
