"""A real kernel: decoding it from vmlinux alone, and merging its branch lists."""

import json
import statistics
import struct

from recorder import linux, simpleperf

from . import harness
from .harness import Harness, megabytes, row, table

MODELS = ["cortex-a53", "neoverse-n1", "max,pauth-impdef=on"]


class Kernels(Harness):
    def convert_kernel(self, run, *inputs, jobs=1):
        files = ["--binary", run.vmlinux, "--search", run.kernel]
        return [self.auxprof, "convert", "-fbolt", "-j", jobs, "-o", "-", *files, *inputs]

    def cost(self, command):
        """Processor time in seconds, and peak memory in MiB."""
        harness.run(["/usr/bin/time", "-f", "%U %S %M", "-o", self.scratch / "cost", *command])
        user, system, peak = map(float, (self.scratch / "cost").read_text().split())
        return user + system, peak / 1024

    def kernel(self) -> None:
        table("Kernel", "CPU", "MB", "With kcore", "From vmlinux", "Ratio")
        for package in (linux.LINUX_6_1, linux.LINUX_6_12):
            for model in MODELS:
                run = linux.run(package, model)
                commands = [self.convert_kernel(run, run.recording(kcore=k)) for k in (True, False)]
                rounds = [[self.cost(c)[0] for c in commands] for _ in range(self.runs)]
                kcore, alone = map(statistics.median, zip(*rounds))
                times = f"{kcore:.2f} s", f"{alone:.2f} s", f"{alone / kcore:.2f}"
                row(package, model, f"{megabytes(run.recording()):.0f}", *times)

    def lists(self) -> None:
        """Copies of one list, each with an unknown field that makes it another recording."""
        table("Lists", "MB", "Lists a second", "Times the cost of `cat`", "Peak memory")
        run, folder = linux.run(), self.scratch / "lists"
        folder.mkdir()
        original, paths = run.branch_list().read_bytes(), []
        for count in (100, 1000, 10_000):
            for number in range(len(paths), count):
                mark = simpleperf.zstd(simpleperf.field(15, number))
                paths.append(folder / str(number))
                paths[-1].write_bytes(original + struct.pack("<I", len(mark)) + mark)
            command = self.convert_kernel(run, "-r", folder, jobs=2)
            stats = self.scratch / "stats"
            cat = self.cost(["cat", *paths])[0]
            seconds, peak = self.cost([*command, "--stats", stats])
            assert json.loads(stats.read_text())["branch_lists"] == count
            speed = f"{count / seconds:.0f}", f"{seconds / max(cat, 0.01):.0f}"
            row(f"{count:,}", f"{megabytes(*paths):.0f}", *speed, f"{peak:.0f} MiB")
