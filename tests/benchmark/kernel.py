"""A real kernel: decoding it from vmlinux alone, and merging its branch lists."""

import json
import struct

from recorder import linux, simpleperf

from .harness import Harness, medians, megabytes, row, table

MODELS = ["cortex-a53", "neoverse-n1", "max,pauth-impdef=on"]


class Kernels(Harness):
    def convert_kernel(self, run, *inputs, jobs=1):
        files = ["--binary", run.vmlinux, "--search", run.kernel]
        return [self.auxprof, "convert", "-fbolt", "-j", jobs, "-o", "-", *files, *inputs]

    def kernel(self) -> None:
        table("Kernel", "CPU", "MB", "With kcore", "From vmlinux", "Ratio")
        for package in (linux.LINUX_6_1, linux.LINUX_6_12):
            for model in MODELS:
                run = linux.run(package, model)
                commands = [self.convert_kernel(run, run.recording(kcore=k)) for k in (True, False)]
                kcore, alone = medians(commands, self.runs)
                times = f"{kcore:.2f} s", f"{alone:.2f} s", f"{alone / kcore:.2f}"
                row(package, model, f"{megabytes(run.recording()):.0f}", *times)

    def lists(self) -> None:
        """Copies of one list, each with an unknown field that makes it another recording."""
        table("Lists", "MB", "Lists a second", "Times as long as `cat`", "Peak memory")
        run, folder = linux.run(), self.scratch / "lists"
        folder.mkdir()
        original, paths = run.branch_list().read_bytes(), []
        for count in (100, 1000, 10_000):
            for number in range(len(paths), count):
                mark = simpleperf.zstd(simpleperf.field(15, number))
                paths.append(folder / str(number))
                paths[-1].write_bytes(original + struct.pack("<I", len(mark)) + mark)
            command = self.convert_kernel(run, "-r", folder, jobs=2)
            timed = ["/usr/bin/time", "-f", "%M", "-o", self.scratch / "peak", *command]
            stats = self.scratch / "stats"
            cat, seconds = medians([["cat", *paths], [*timed, "--stats", stats]], 1)
            assert json.loads(stats.read_text())["branch_lists"] == count
            peak = int((self.scratch / "peak").read_text()) / 1024
            speed = f"{count / seconds:.0f}", f"{seconds / cat:.0f}"
            row(f"{count:,}", f"{megabytes(*paths):.0f}", *speed, f"{peak:.0f} MiB")
