"""Public recordings and trace from real hardware and from Arm's models, with their known answers."""

import gzip
import random
import re
import subprocess
from collections import Counter

import pytest

from support.snapshots import Snapshot, deframe
from support import convert, jsonl, parse_counts, per_instruction, real_binaries, run, shared


def assert_native_and_verified(stats):
    assert stats["windows_opencsd"] == stats["windows_damaged"] == 0
    assert stats["windows_verified"] == stats["windows_native"] > 0


def test_neoverse_n1():
    arguments = [shared("corpus/arm/sort.data"), "--buildid-dir", real_binaries("arm")]
    result = convert(*arguments, "-f", "llvm", "--binary=sort", "--decoder=verify", "--strict")
    assert_native_and_verified(result.stats)
    assert result.stats["instructions"] == 61_432
    branches = parse_counts(result.stdout)[1]
    assert {edge: n for edge, n in branches.items() if 0x4007A0 <= edge[0] < 0x400890} == {
        (0x4007B4, 0x400880): 1,
        (0x4007C4, 0x400870): 27,
        (0x4007F8, 0x400864): 512,
        (0x40087C, 0x4007C8): 783,
        (0x400888, 0x4007B8): 27,
    }
    stacks = [
        line.rsplit(" ", 1) for line in convert(*arguments, "-f", "folded").stdout.splitlines()
    ]
    assert sum(int(n) for stack, n in stacks if stack.endswith(";bubble_sort")) == 23_016
    vdso = parse_counts(convert(*arguments, "-f", "llvm", "--binary=[vdso]").stdout)[0]
    assert per_instruction(vdso).total() == 78


def simpleperf(name, *arguments, **options):
    recording = shared(f"corpus/simpleperf/{name}")
    return convert(recording, "--symfs", real_binaries("simpleperf"), *arguments, **options)


@pytest.mark.parametrize("name", ["perf_etm.data", "perf_with_unformatted_trace.data"])
def test_simpleperf_user_trace(name):
    result = simpleperf(name, "-f", "autofdo", "--binary=etm_test_loop", "--decoder=verify")
    true_ranges, true_branches = parse_counts(
        shared("corpus/simpleperf/perf_inject.data").read_text()
    )
    true_branches[0x1088, 0x10A4] = true_branches.pop((0x1088, 0))
    ranges, branches = parse_counts(result.stdout)
    assert_native_and_verified(result.stats)
    assert result.stats["instructions"] == 944
    assert branches == true_branches
    assert per_instruction(ranges) == per_instruction(true_ranges)


def test_simpleperf_kernel_module():
    result = simpleperf("perf_kernel.data", "-f", "autofdo", "--binary=rq_stats.ko")
    ranges, branches = parse_counts(result.stdout)
    assert ranges and branches[0x2EC, 0x140] and not branches[0x2EC, 0x2EC]
    assert result.stats["buffers_truncated"] == 2


def test_simpleperf_with_no_trace_bytes():
    recording = shared("corpus/simpleperf/perf_with_missing_aux_data.data")
    assert "holds no trace" in convert(recording, "-f", "bolt", status=1).stderr


def test_simpleperf_lbr():
    result = simpleperf("perf_lbr.data", "-f", "autofdo", "--binary=lbr_test_loop")
    true_ranges, true_branches = parse_counts(
        shared("corpus/simpleperf/inject_lbr.data").read_text()
    )
    ranges, branches = parse_counts(result.stdout)
    assert result.stats["samples"] == 19
    assert {edge: n for edge, n in branches.items() if edge[0]} == true_branches
    assert {span: ranges[span] for span in true_ranges} == true_ranges
    assert ranges.total() - true_ranges.total() == branches.total() - true_branches.total() == 1


SAMPLE_COUNTS = {
    "memgaze/ubench-500k_O3.data": 252,
    "autofdo/perf-kernel.data": 24,
    "quipper/perf.data.armv7-3.4": 3893,
    "quipper/perf.data.branch-4.14": 13,
    "quipper/perf.data.branch_stack_hw_index": 5,
    "quipper/perf.data.callgraph-3.8": 1768,
    "quipper/perf.data.intel_pt-4.14": 15,
    "quipper/perf.data.piped.no_attr_ids-4.14": 7,
    "quipper/perf.data.piped.header_features_aligned-6.12": 9,
    "quipper/perf.data.ctx_switch_namespaces-4.14": 2,
    "quipper/perf.data.group_desc-4.14": 13,
    "quipper/perf.data.lost_samples-4.4": 191,
    "zstd/sleep.compressed.pipe.data": 8,
}


@pytest.mark.parametrize("name", SAMPLE_COUNTS)
def test_containers(name):
    result = convert(shared(f"corpus/{name}"), "-f", "jsonl")
    assert len(result.stdout.splitlines()) == result.stats["samples"] == SAMPLE_COUNTS[name]
    assert result.stats["records_damaged"] == 0
    assert ("foreign-trace" in result.codes) == ("intel_pt" in name or "memgaze" in name)


@pytest.mark.parametrize(
    "name",
    [
        "sleep.data",
        "sleep.compressed.data",
        "sleep.compressed2.data",
        "sleep.compressed2.pipe.data",
    ],
)
def test_files_that_are_too_new_for_perf(name):
    result = convert(shared(f"corpus/zstd/{name}"), "-f", "jsonl")
    assert "sleep" in {sample["comm"] for sample in jsonl(shared(f"corpus/zstd/{name}"))}
    assert not result.codes & {"damaged-record"}


def test_the_decoders_agree_on_windows_of_real_trace(data):
    snapshot = Snapshot(shared("corpus/opencsd/etmv4/bugfix-exact-match"))
    streams, chance, windows = deframe(snapshot.trace), random.Random(1), []
    for cpu, registers in enumerate(snapshot.units):
        stream, start = streams[int(registers["TRCTRACEIDR"], 0)], 0
        while (start := start + chance.randrange(1, 8192)) + 8192 <= len(stream):
            windows.append((cpu, bytes(stream[start : start + 8192])))
    snapshot.write_samples(data, windows)
    stats = convert(data, "--symfs", data.parent, "-f", "jsonl", "--decoder=verify").stats
    assert stats["windows_verified"] == stats["windows_decoded"] == len(windows) > 200
    assert stats["instructions"] > 5_000_000


INSTRUCTIONS = {
    "etmv4/bugfix-exact-match": 7_581_461,
    "ete/001-ack_test": 90_654,
    "ete/pauth_lr": 436,
    "ete/feat_cmpbr": 9,
    "ete/texit-poe2": 51_379,
    "ete/ete-ite-instr": 29,
    "ete/maxspec78_commopt0": 6759,
    "ete/q_elem": 1177,
}
OTHERS = "ete-bc-instr ete-wfet ete_ip ete_mem ete_spec_1 ete_spec_2 ete_spec_3 maxspec0_commopt1"
OTHERS += " src_addr tme_test ts_bit64_set ts_marker"
NEED_NEWER_OPENCSD = {"ete/maxspec78_commopt0", "ete/q_elem"}


def listing_of(name):
    folder = shared(f"corpus/opencsd/{name}")
    listing = folder.parent.parent / "expected" / f"{folder.name}.ppl.gz"
    if listing.exists():
        return gzip.decompress(listing.read_bytes()).decode()
    lister = ["trc_pkt_lister", "-ss_dir", folder, "-decode", "-decode_only", "-logstdout"]
    return subprocess.check_output(lister, text=True)


def executions(ranges):
    """How often each instruction ran, from (start, instruction count) pairs."""
    spans = Counter((int(start, 16), int(count)) for start, count in ranges)
    return per_instruction({(a, a + 4 * n - 4): times for (a, n), times in spans.items()})


@pytest.mark.parametrize("name", [*INSTRUCTIONS, *(f"ete/{name}" for name in OTHERS.split())])
def test_opencsd_snapshots(name, data, monkeypatch, request):
    monkeypatch.chdir(data.parent)
    listing = listing_of(name)
    buffer = re.search(r"Using (\w+) as trace source", listing)[1]
    Snapshot(shared(f"corpus/opencsd/{name}"), buffer).write_full(data)
    result = run("dump", data, "--symfs", data.parent, "--decoder=verify")
    if name in NEED_NEWER_OPENCSD and "old-opencsd" in result.codes:
        assert result.stats["bytes_unsupported"] > 0
        request.applymarker(pytest.mark.xfail(strict=True, reason="needs a newer OpenCSD"))
    listed = re.findall(r"INSTR_RANGE\(exec range=(\w+):\[\w+\] num_i\((\d+)\)", listing)
    assert result.stats["instructions"] == INSTRUCTIONS.get(name, sum(int(n) for _, n in listed))
    assert "old-opencsd" not in result.codes
    if "ISA=T32" not in listing:
        assert executions(re.findall(r"range (\w+)-\w+ \((\d+)\)", result.stdout)) == executions(
            listed
        )


def test_a_kernel_dump_that_is_not_the_code_that_ran(data):
    """OpenCSD lists calls and returns that were not taken, which no CPU can do."""
    assert len(re.findall(r" N i?BR +(b\+link|A64:ret)", listing_of("etmv4/juno_r1_1"))) > 1000
    Snapshot(shared("corpus/opencsd/etmv4/juno_r1_1")).write_full(data)
    assert "code-disagrees" in convert(data, "--symfs", data.parent, "-f", "folded").codes
