"""A packed input gives what the unpacked one gives, or fails."""

import gzip
import io
import os
import random
import signal
import subprocess
import tarfile
import time
from pathlib import Path

import pytest

import recorder
from support import AUXPROF, convert, environment
from support.twins import twin

PACKERS = ["gzip", "zstd", "xz", "bzip2"]
EVENT, WHO = recorder.Event("cycles", period=1), recorder.Origin(7, 7)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.mkdir("scratch")
    monkeypatch.setenv("TMPDIR", str(tmp_path / "scratch"))
    yield
    assert not os.listdir("scratch")


def write(name, samples, **options):
    """Random addresses, so that it does not compress to nothing."""
    chance = random.Random(name)
    with recorder.PerfWriter(Path(name), [EVENT], **options) as out:
        for number in range(samples):
            out.write(EVENT.sample(WHO, chance.getrandbits(40)), cpu=number % 3)
    return Path(name)


def samples_in(*arguments, **options):
    result = convert("-ffolded", *arguments, **options)
    return sum(int(line.split()[-1]) for line in result.stdout.splitlines()), result


def tar_of(*paths, form=tarfile.GNU_FORMAT):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w", format=form) as tar:
        for path in paths:
            tar.add(path)
    return data.getvalue()


def pack(packer, data):
    return subprocess.check_output([packer, "-1"], input=data)


def with_wrong_checksum(data):
    packed = bytearray(gzip.compress(data, 1))
    packed[-6] ^= 1
    return packed


def test_a_wrong_checksum_skips_the_input():
    Path("a.gz").write_bytes(with_wrong_checksum(write("a.data", 20_000).read_bytes()))
    count, result = samples_in("a.gz", write("b.data", 5), status=3)
    assert count == 5 and "skipped: a.gz: is damaged" in result.stderr


@pytest.mark.parametrize("kind", ["pipe", "tar"])
def test_a_wrong_checksum_that_shows_late_fails_the_result(kind):
    if kind == "pipe":
        data = write("a.data", 20_000, container="pipe").read_bytes()
        data += recorder.records.record(120, bytes(65_000)) * 300  # more than is read ahead
    else:
        data = tar_of(write("a.data", 20_000), write("c.data", 20_000))
    Path("a.gz").write_bytes(with_wrong_checksum(data))
    result = convert("a.gz", write("b.data", 5), "-o", "out.counts", status=1)
    assert "a.gz: is damaged" in result.stderr and not os.path.exists("out.counts")
    convert("a.gz", "b.data", "--each", "-fcounts", "-o", "each", status=3)
    assert os.listdir("each") == ["b.counts"]


@pytest.mark.parametrize("packer", PACKERS)
@pytest.mark.parametrize("in_tar", [False, True])
def test_no_changed_byte_gives_another_result(packer, in_tar):
    path = write("a.data", 6000)
    right = convert("-fjsonl", path).data
    packed = pack(packer, tar_of(path) if in_tar else path.read_bytes())
    statuses = set()
    for at in [*range(12, len(packed), len(packed) // 6), len(packed) - 2, len(packed) - 6]:
        changed = packed[:at] + bytes([packed[at] ^ 4]) + packed[at + 1 :]
        result = convert("-fjsonl", "-", "-o", "out", stdin=changed, status=None)
        statuses.add(result.status)
        assert result.status == 1 or Path("out").read_bytes() == right, at
    assert 1 in statuses


@pytest.mark.parametrize("packer", PACKERS)
def test_what_follows_the_compressed_data(packer):
    data = write("a.data", 100).read_bytes()
    assert samples_in("-", stdin=pack(packer, data[:999]) + pack(packer, data[999:]))[0] == 100
    result = convert("-", "-ffolded", stdin=pack(packer, data) + b"more" * 9, status=None)
    assert result.status == 1 or "follow its end" in result.stderr
    if packer != "zstd":
        count, result = samples_in("-", stdin=pack(packer, data) + bytes(5120))
        assert count == 100 and "truncated" not in result.codes


@pytest.mark.parametrize("form", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
@pytest.mark.parametrize("compressed", [False, True])
def test_a_tar_archive_that_is_cut_anywhere(form, compressed):
    Path("notes").write_text("x" * 700)
    data = tar_of(write("a.data", 9), "notes", write("b" * 120 + ".data", 7), form=form)
    end = -(-len(data.rstrip(b"\0")) // 512) * 512
    for size in range(1024, end + 1, 256):
        cut = gzip.compress(data[:size]) if compressed else data[:size]
        assert convert("-", "-ffolded", stdin=cut, status=None).status in (1, 3), size
    assert samples_in("-", stdin=data[: end + 1024] + tar_of(write("c.data", 1)))[0] == 17


def test_bytes_after_the_end_of_a_recording():
    data = write("a.data", 9).read_bytes()
    count, result = samples_in("-", stdin=data + b"more")
    assert count == 9 and f"ends at byte {len(data)}, and the 4 bytes" in result.stderr
    assert result.codes - samples_in("a.data")[1].codes == {"trailing-bytes"}


@pytest.mark.parametrize("container", ["file", "pipe"])
@pytest.mark.parametrize("packer", [bytes, gzip.compress])
def test_recordings_that_were_joined_with_cat(container, packer):
    first, second = (write(name, 9, container=container).read_bytes() for name in "ab")
    result = convert("-", "-ffolded", stdin=packer(first) + packer(second), status=1)
    assert f"another recording follows at byte {len(first)}" in result.stderr


def test_a_packed_counts_file():
    convert(write("a.data", 9), "-o", "a.counts")
    for packer in PACKERS:
        assert samples_in("-", stdin=pack(packer, Path("a.counts").read_bytes()))[0] == 9


@pytest.mark.parametrize("seed", range(4))
def test_directories_in_a_tar_archive_in_any_order(seed):
    for name, samples in (("one", 100), ("two", 2)):
        write(name, samples, container="directory", cpus=3)
    os.mkdir("lone")
    write("lone/data", 1000)
    write("lone/data.1", 10_000)
    files = sorted(Path().glob("*/data*"))
    random.Random(seed).shuffle(files)
    Path("all.tgz").write_bytes(gzip.compress(tar_of(*files)))
    count, result = samples_in("all.tgz", "one", "two/data")
    assert count == 11_102 and result.stats["inputs_repeated"] == 2
    assert "all.tgz(one/data)" in [row["path"] for row in result.stats["per_input"]]


def test_a_directory_in_a_tar_archive_keeps_its_kernel():
    command = recorder.Command(recorder.build("calls", "tiny"))
    truth = recorder.record(command, Path("rec"), mode="full", kernel=True, kcore=True)
    options = ["-ffolded", "--strict", "--symfs", truth.root]
    Path("rec.tar").write_bytes(tar_of("rec"))
    unpacked, packed = (convert(name, *options) for name in ("rec", "rec.tar"))
    assert packed.data == unpacked.data and "_syscall " in packed.stdout


def test_a_signal_leaves_nothing_of_a_directory_behind():
    write("rec", 30_000, container="directory", cpus=3)
    data = tar_of("rec")
    command = [AUXPROF, "convert", "-", "-o", "out"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=environment()) as process:
        process.stdin.write(data[: len(data) // 2])
        process.stdin.flush()
        deadline = time.monotonic() + 60
        while not list(Path("scratch").glob("*/data.0")):
            assert time.monotonic() < deadline
            time.sleep(0.01)
        time.sleep(0.1)
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == -signal.SIGTERM


def test_a_stream_is_copied_only_if_it_may_be_a_repeat():
    first = write("a.data", 20_000, container="pipe")
    other, nowhere = twin(first, "b.data", 1).read_bytes(), {"TMPDIR": "/nonexistent"}
    assert samples_in(first, "-", stdin=other, env=nowhere)[0] == 40_000
    assert samples_in(first, "-", stdin=first.read_bytes())[0] == 20_000
    assert samples_in("-", first, stdin=first.read_bytes(), env=nowhere)[0] == 20_000
    longer = first.read_bytes() + EVENT.sample(WHO, 4)
    assert samples_in(first, "-", stdin=longer)[0] == 40_001
