"""Binaries inside archives, and debug files without their binaries."""

import resource
import shutil
import subprocess
import tarfile
import zipfile

import pytest

import recorder
from recorder.kernel import LINK_ADDRESS, vmlinux
from support import convert
from support.truth_checks import assert_exact, calls
from viewers import builds, probe

LIBRARY = "lib/arm64-v8a/libapp.so"
GNU_OBJCOPY = "aarch64-linux-gnu-objcopy"


def addresses_of(app):
    functions = app.elf.functions
    return [functions[name].address + 4 for name in functions if functions[name].size > 4]


@pytest.mark.parametrize("objcopy", ["llvm-objcopy-22", GNU_OBJCOPY])
@pytest.mark.parametrize("build", [("lld",), ("pie",), ("pie", "-Wl,-z,separate-code")], ids=str)
def test_a_debug_file_names_samples_without_its_binary(tmp_path, objcopy, build):
    app = builds.inlined(*build)
    name = app.elf.build_id.hex()
    debug = tmp_path / f"root/usr/lib/debug/.build-id/{name[:2]}/{name[2:]}.debug"
    debug.parent.mkdir(parents=True)
    subprocess.run([objcopy, "--only-keep-debug", app.file, debug], check=True)
    data = probe.write(tmp_path / "perf.data", [probe.map_of(app.file, "/app")], addresses_of(app))
    expected = [(at.address, at.frames) for at in probe.locations(data, "--binary", app.file)]
    assert "main" in probe.names(data, "--binary", app.file)
    for option in ("--symfs", "--search"):
        found = probe.locations(data, option, tmp_path / "root")
        assert [(at.address, at.frames) for at in found] == expected
    assert not convert(data, "-f", "folded", "--search", tmp_path).codes


def test_trace_still_needs_the_binary(data):
    command = calls(5, "static")
    recorder.record(command, data, mode="full")
    debug = data.with_name("calls.debug")
    subprocess.run([GNU_OBJCOPY, "--only-keep-debug", command.program.file, debug], check=True)
    result = convert(data, "--search", data.parent, "-f", "folded", status=1)
    assert f"{debug} was not used: it holds debug information but no code" in result.stderr


@pytest.mark.parametrize("option", ["--symfs", "--search"])
@pytest.mark.parametrize("producer", ["simpleperf", "deflated", "perf"])
def test_a_library_is_read_from_its_apk(data, monkeypatch, option, producer):
    command = calls(10, "static")
    apk = data.parent / "root/data/app/base.apk"
    apk.parent.mkdir(parents=True)
    with zipfile.ZipFile(apk, "w") as archive:
        archive.writestr("classes.dex", bytes(10_000), zipfile.ZIP_DEFLATED)
        archive.writestr("lib/arm64-v8a/libother.so", bytes(5000))
        method = zipfile.ZIP_DEFLATED if producer == "deflated" else zipfile.ZIP_STORED
        archive.write(command.program.file, LIBRARY, method)
    name, skipped = f"/data/app/base.apk!/{LIBRARY}", 0
    if producer == "perf":
        name, skipped = "/data/app/base.apk", apk.read_bytes().index(b"\x7fELF")
    original = recorder.Event.mmap2

    def in_apk(self, origin, start, size, offset, path):
        return original(self, origin, start, size, offset + skipped, name)

    monkeypatch.setattr(recorder.Event, "mmap2", in_apk)
    truth = recorder.record(command, data, mode="full")
    result = convert(data, option, data.parent / "root", "-f", "folded")
    assert result.stats["instructions"] == truth.total.instructions
    assert ";main;calls_round;calls_via_heavy;calls_hot" in result.stdout
    assert f"{apk}!/{LIBRARY}" in result.stderr


def test_an_apk_with_another_build_is_refused(tmp_path):
    app = builds.inlined("lld")
    with zipfile.ZipFile(tmp_path / "base.apk", "w") as archive:
        archive.write(builds.inlined("pie").file, LIBRARY)
    maps = [probe.map_of(app.file, f"/base.apk!/{LIBRARY}")]
    data = probe.write(tmp_path / "perf.data", maps, addresses_of(app))
    message = convert(data, "--symfs", tmp_path, "-f", "folded").stderr
    assert f"base.apk!/{LIBRARY} was not used: it has another build ID" in message


def perf_archive(folder, files, compression="-j"):
    """perf fills the cache, and tar packs it as `perf archive` does."""
    cache, tarball = folder / "cache", folder / "perf.data.tar.bz2"
    for file in files:
        subprocess.run(["perf", "--buildid-dir", cache, "buildid-cache", "-a", file], check=True)
    subprocess.run(["tar", "-c", compression, "-f", tarball, "-C", cache, "."], check=True)
    shutil.rmtree(cache)
    return tarball


@pytest.mark.parametrize("compression", ["-j", "--zstd"])
def test_a_tarball_serves_as_the_cache(data, compression):
    truth = recorder.record(calls(10), data, mode="full")
    files = [recorder.Program(truth.root, mapping.path).file for mapping in truth.mappings]
    tarball = perf_archive(data.parent, files, compression)
    truth.root = data.parent
    assert assert_exact(data, truth, "--buildid-dir", tarball).codes <= {"no-line-tables"}


def test_a_tarball_that_is_of_no_use_is_an_error(data):
    app = builds.inlined("lld")
    probe.write(data, [probe.map_of(app.file, "/app")], addresses_of(app))
    tarball = perf_archive(data.parent, [app.file], "--no-auto-compress")
    assert "main" in probe.names(data, "--buildid-dir", tarball)
    tarball.write_bytes(tarball.read_bytes()[:6000])
    for file, cause in ((tarball, "cut short"), (data, "neither a directory nor a tar archive")):
        message = convert(data, "-f", "folded", "--buildid-dir", file, status=1).stderr
        assert f"--buildid-dir {file}" in message and cause in message


def test_a_tarball_with_a_wrong_checksum_is_an_error(data):
    app = builds.inlined("lld")
    probe.write(data, [probe.map_of(app.file, "/app")], addresses_of(app))
    tarball = perf_archive(data.parent, [app.file], "-z")
    tarball.write_bytes(tarball.read_bytes()[:-8] + bytes(4) + tarball.read_bytes()[-4:])
    assert "is damaged" in convert(data, "-ffolded", "--buildid-dir", tarball, status=1).stderr


def test_a_tarball_with_more_binaries_than_descriptors(data, tmp_path):
    app, event = builds.inlined("lld"), recorder.Event("cycles", period=1)
    code = probe.map_of(app.file, "/app")
    content, where = app.file.read_bytes(), (code.start, code.size, code.offset)
    tarball = tmp_path / "cache.tar"
    with tarfile.open(tarball, "w") as tar, recorder.PerfWriter(data, [event]) as out:
        for pid in range(1, 101):
            build_id, who = bytes([pid]) * len(app.elf.build_id), recorder.Origin(pid, pid)
            (tmp_path / "elf").write_bytes(content.replace(app.elf.build_id, build_id))
            tar.add(tmp_path / "elf", f"app/{build_id.hex()}/elf")
            out.write(event.mmap2(who, *where, "/app", build_id=build_id))
            out.write(event.sample(who, app.elf.functions["main"].address))
    (scratch := tmp_path / "scratch").mkdir()
    options = {"limits": {resource.RLIMIT_NOFILE: 32}, "env": {"TMPDIR": str(scratch)}}
    result = convert(data, "-ffolded", "--strict", "--buildid-dir", tarball, **options)
    assert result.stdout == "[unknown];[callers not traced];main 100\n"
    assert not list(scratch.iterdir())
    assert all("cache.tar!/" in binary["path"] for binary in result.stats["binaries"])


def test_a_kernels_build_id_counts_under_any_path(data):
    kernel, event = vmlinux(), recorder.Event("cycles")
    name, function = next(iter(kernel.elf.functions.items()))

    def folded(build_id):
        ids = [("/lib/modules/6.1/x.ko.xz", b"\1" * 20), ("/boot/vmlinux-6.1", build_id)]
        table = [recorder.BuildId(*entry, 1) for entry in ids]
        with recorder.PerfWriter(data, [event], build_ids=table) as out:
            where = (LINK_ADDRESS, 8192, LINK_ADDRESS, "[kernel.kallsyms]_text")
            out.write(event.mmap(recorder.Origin(0xFFFFFFFF), *where, 1))
            out.write(event.sample(recorder.Origin(7, 7), function.address + 4, misc=1))
        return convert(data, "-f", "folded", "--vmlinux", kernel.file)

    assert name in folded(kernel.elf.build_id).stdout
    wrong = folded(b"\2" * 20)
    assert name not in wrong.stdout and wrong.codes == {"wrong-build-id"}
