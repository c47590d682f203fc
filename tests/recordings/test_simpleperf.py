"""What only simpleperf writes. Its own recordings are read from AUXPROF_SIMPLEPERF_TESTDATA."""

import json
import os
import re
import struct
from collections import Counter
from pathlib import Path

import pytest

import recorder
from recorder import Field, simpleperf
from recorder.records import Type, record, words
from recorder.simpleperf import field
from support import convert, edges_in, jsonl, layout, parse_counts, raw_counts

WHO, NOBODY = recorder.Origin(pid=7, tid=7), recorder.Origin(pid=0xFFFFFFFF)
EVENT = recorder.Event("cpu-cycles")
KERNEL, MODULE, ELF, DEX, SYMBOL_MAP = range(5)
TEXT = 0xFFFFFF928F680000
PAIR = [(1, "a"), (2, "b")]


def stored_file(feature, path, kind, address, symbols, offset=None):
    """An entry of feature 128 or of 132, as record_file_format.h has them."""
    if feature == 128:
        body = path + b"\0" + struct.pack("<IQI", kind, address, len(symbols))
        body += b"".join(struct.pack("<QI", at, 0x40) + name + b"\0" for at, name in symbols)
        body += struct.pack("<I", 0) if kind == DEX else b"" if offset is None else words(offset)
    else:
        body = field(1, path) + field(2, kind) + field(3, address)
        body += b"".join(field(4, field(1, at) + field(2, 0x40) + field(3, n)) for at, n in symbols)
        body += b"" if offset is None else field(6 if kind == ELF else 7, field(1, offset))
    return struct.pack("<I", len(body)) + body


def write(data, records, features=(), events=(EVENT,)):
    features = {129: b"simpleperf_version\0" b"1\0", **dict(features)}
    with recorder.PerfWriter(data, list(events), features=features) as out:
        for one in records:
            out.write(one)
    return data


def leaves(*arguments):
    lines = convert("-ffolded", *arguments).stdout.splitlines()
    return Counter({line.rsplit(" ", 1)[0].split(";")[-1]: int(line.split()[-1]) for line in lines})


def whole_kernel():
    return EVENT.mmap(NOBODY, 0, 2**64 - 1, 0, "[kernel.kallsyms]", 1)


@pytest.mark.parametrize("feature", [128, 132])
def test_stored_symbols_name_every_kind_of_file(feature, data):
    files = [
        (b"[kernel.kallsyms]", KERNEL, 0, [(TEXT + 0x100, b"in_kernel"), (TEXT, b"other")]),
        (b"/lib/a.ko", MODULE, 0x10, [(0x110, b"in_module")], 0x1000),
        (b"/lib/a.so", ELF, 0x21000, [(0x21100, b"_Z6in_elfv")], 0x11000),
        (b"/app/a.vdex", DEX, 0, [(0x3100, b"in.dex")]),
        (b"/app/perf-7.map", SYMBOL_MAP, 0, [(0x7000100, b"in_map")]),
    ]
    records = [
        whole_kernel(),
        EVENT.mmap(NOBODY, TEXT - 0x10000, 0x4000, 0, "/lib/a.ko", 1),
        EVENT.mmap2(WHO, 0x5000000, 0x4000, 0x10000, "/lib/a.so"),
        EVENT.mmap2(WHO, 0x6000000, 0x4000, 0x3000, "/app/a.vdex", prot=1),
        EVENT.mmap2(WHO, 0x7000000, 0x4000, 0, "/app/perf-7.map", prot=0x4001),
        *(EVENT.sample(WHO, ip, misc=1) for ip in (TEXT + 0x110, TEXT - 0x10000 + 0x1110)),
        *(EVENT.sample(WHO, ip) for ip in (0x5001110, 0x5001140, 0x6000110, 0x7000110, 0x1000)),
    ]
    write(data, records, {feature: b"".join(stored_file(feature, *file) for file in files)})
    names = ["in_kernel", "in_module", "in_elf()", "[a.so]", "in.dex", "in_map", "[unknown]"]
    assert leaves(data) == Counter(names)


def test_generated_code_needs_no_mapping(data):
    names = stored_file(132, b"perf-7.map", SYMBOL_MAP, 0, [(0x7000100, b"generated")])
    samples = [EVENT.sample(who, 0x7000110) for who in (WHO, recorder.Origin(8, 8))]
    write(data, [EVENT.comm(WHO, "app"), *samples], {132: names})
    assert leaves(data) == Counter(["generated", "[unknown]"])


def test_each_recording_adds_its_symbols_wherever_its_kernel_was(tmp_path):
    def recording(name, slide, own):
        symbols = [(TEXT + slide, b"the_longest_name"), (TEXT + slide + own, name.encode())]
        features = {132: stored_file(132, b"[kernel.kallsyms]", KERNEL, 0, symbols)}
        sample = EVENT.sample(WHO, TEXT + slide + own, misc=1)
        return write(tmp_path / name, [whole_kernel(), sample], features)

    inputs = [recording("one", 0, 0x200), recording("two", 0x100, 0x100)]
    assert leaves(*inputs) == Counter(["one", "two"])
    convert(*inputs, "--each", "-j1", "-ffolded", "-o", tmp_path / "out")
    assert (tmp_path / "out/two.folded").read_text().endswith(";two 1\n")


def test_a_kernel_that_is_mapped_everywhere(data, tmp_path):
    (tmp_path / "kallsyms").write_text(f"{TEXT:x} T _stext\n{TEXT + 0x100:x} T in_kernel\n")
    write(data, [whole_kernel(), EVENT.sample(WHO, TEXT + 0x110, misc=1), EVENT.sample(WHO, 64)])
    assert leaves(data, "--kallsyms", tmp_path / "kallsyms") == Counter(["in_kernel", "[unknown]"])
    assert leaves(data) == Counter(["[kernel.kallsyms]", "[unknown]"])
    assert "--kallsyms" in convert(data).stderr


def test_tracing_data_inside_its_record(data):
    inside = struct.pack("<IHHI", 66, 0, 12 + 128, 100) + bytes(128)
    assert len(jsonl(write(data, [inside, *[EVENT.sample(WHO, 64)] * 10]))) == 10


def test_mappings_in_a_feature_and_event_ids_in_a_record(data):
    fields = Field.IP | Field.TID | Field.TIME | Field.IDENTIFIER
    events = [recorder.Event(name, ids=[n], config=n, sample_type=fields) for n, name in PAIR]
    late = recorder.Event("b", ids=[9], sample_type=fields)
    records = [record(32774, words(1, 1, 9)), late.sample(recorder.Origin(7, 7, 5), 0x1010)]
    first = events[0].comm(WHO, "app") + events[0].mmap2(WHO, 0x1000, 0x1000, 0, "/app")
    write(data, records, {134: first}, events)
    assert convert(data, "-ffolded", "--event=b").stdout == "app;[callers not traced];[app] 1\n"


def with_packed_trace(plain, packed, damage=lambda frame: frame):
    """As `record -z` writes it: no rounds, and the other records in zstd too."""
    old, body = plain.read_bytes(), b""
    for part in layout.records(old):
        if part.type == Type.AUXTRACE:
            offset, cpu = struct.unpack_from("<Q16xi", old, part.start + 16)
            body += damage(simpleperf.packed_auxtrace(old[part.payload : part.end], offset, cpu))
        elif part.type != Type.FINISHED_ROUND:
            body += record(Type.COMPRESSED, simpleperf.zstd(old[part.start : part.end]))
    start = struct.unpack_from("<Q", old, 40)[0]
    packed.write_bytes(old[:48] + words(len(body), 0, 0) + bytes(32) + old[104:start] + body)
    return packed


def test_packed_trace_of_several_cpus(data, tmp_path):
    program = recorder.build("calls", "tiny")
    options = {"cpus": 3, "scope": "cpu", "quantum": 20_000, "aux_size": 8192, "time": True}
    options |= {"thread_id": "contextid"}
    truth = recorder.record(program, data, mode="full", **options)
    packed = with_packed_trace(data, tmp_path / "z.data")
    assert raw_counts(packed, program.file)[1] == edges_in(truth.total.branches, program.path)

    frames = []

    def damage_the_second(frame):
        frames.append(frame)
        return frame[:60] + bytes(len(frame) - 60) if len(frames) == 2 else frame

    with_packed_trace(data, packed, damage_the_second)
    result = convert(packed, "-fllvm", "--binary", program.file)
    found = parse_counts(result.stdout)[1]
    assert {"damaged-record", "missing-trace"} <= result.codes and "zstd" in result.stderr
    assert len(frames) > 3 and truth.total.taken_branches > found.total() > 0


@pytest.fixture
def testdata():
    if "AUXPROF_SIMPLEPERF_TESTDATA" not in os.environ:
        pytest.skip("AUXPROF_SIMPLEPERF_TESTDATA is not set")
    return Path(os.environ["AUXPROF_SIMPLEPERF_TESTDATA"])


def test_every_recording_of_its_own_tests_is_read_whole(testdata):
    paths = [p for p in testdata.rglob("*.data") if p.read_bytes().startswith(b"PERFILE2")]
    stats = convert(*paths, "--search", testdata, "-ffolded").stats
    assert stats["inputs"] == len(paths) > 40 and stats["records_damaged"] == 0


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("perf.data", "GlobalFunc"),
        ("perf_g_fp.data", "main;GlobalFunc"),
        ("perf_with_symbols.data", "main"),
        ("perf_with_symbols_for_nonzero_minvaddr_dso.data", "memcpy"),
        ("perf_with_mini_debug_info.data", "GlobalFunc"),
        ("perf_for_build_id_check.data", "main"),
        ("perf_with_generic_git_symbols.data", "generic_jit_symbol_one"),
        ("perf_with_kernel_symbols_available_true.data", "binder_ioctl_write_read"),
        ("perf_with_interpreter_frames.data", "artMterpAsmInstructionStart"),
    ],
)
def test_the_names_that_its_own_tests_expect(name, function, testdata):
    assert function in convert(testdata / name, "--search", testdata, "-ffolded").stdout


def test_the_figures_that_its_own_tests_expect(testdata):
    def total(name, pattern, *options):
        lines = convert(testdata / name, "--search", testdata, "-ffolded", *options).stdout
        return sum(int(line.split()[-1]) for line in lines.splitlines() if re.search(pattern, line))

    assert total("perf.data", r";GlobalFunc \d+$", "--tid=26083") == 325005586
    assert total("perf_display_bitmaps.data", r";MterpInvokeVirtual[; ]") == 51500000
    assert total("perf_display_bitmaps.data", r";MterpInvokeVirtual \d+$") == 2500000
    samples = convert(testdata / "perf_with_two_event_types.data", "-fjsonl").stdout.splitlines()
    assert {json.loads(line)["event"] for line in samples} == {"cycles", "cpu-clock"}
