"""A vdso that has no build ID, as with perf's --buildid-mmap."""

import ctypes
import os
import shutil
import subprocess

import pytest

import recorder
from recorder import Elf, Feature
from recorder.records import feature_string
from support import convert

START, WHO, EVENT = 0xFFFF_8000_0000, recorder.Origin(7, 7), recorder.Event("cycles")
AT_SYSINFO_EHDR = 33


def sampled(data, offset, release, *options, host="elsewhere", arch="aarch64"):
    strings = {Feature.HOSTNAME: host, Feature.OSRELEASE: release, Feature.ARCH: arch}
    features = {number: feature_string(text) for number, text in strings.items()}
    with recorder.PerfWriter(data, [EVENT], features=features) as out:
        out.write(EVENT.mmap2(WHO, START, 0x4000, 0, "[vdso]"))
        out.write(EVENT.sample(WHO, START + offset))
    result = convert(data, "-ffolded", *options)
    return result.stdout.split(";")[-1].split()[0], result


def cached_vdso(cache, function, version, salt=""):
    """Its function is at offset 0x1000."""
    note = '.long 6, 2f - 1f, {}\n.asciz "Linux"\n.balign 4\n1: {}\n2: .balign 4\n'
    source = ".globl F\n.type F, %function\nF: nop\n.size F, 4\n".replace("F", function)
    source += '.section .note.Linux, "a", %note\n' + note.format(0, f".long {version:#x}")
    source += note.format(0x100, f'.asciz "{salt}"')
    command = "aarch64-linux-gnu-gcc -shared -nostdlib -Wl,--build-id,-Ttext=0x1000 -xassembler -"
    built = cache.parent / "built"
    subprocess.run([*command.split(), "-o", built], input=source.encode(), check=True)
    folder = cache / "[vdso]" / Elf(built).build_id.hex()
    folder.mkdir(parents=True)
    return shutil.move(built, folder / "vdso")


def test_the_cache_serves_if_one_file_is_of_the_recorded_release(data, tmp_path):
    cache = tmp_path / "cache"
    cached_vdso(cache, "upstream", 0x060C05)
    cached_vdso(cache, "debian", 0x0601B0, "6.1.0-50-arm64")
    cached_vdso(cache, "one_build", 0x0506FF)
    copy = cached_vdso(cache, "another_build", 0x0506FF)
    expected = {"6.12.5-custom": "upstream", "6.1.0-50-arm64": "debian"}
    expected |= dict.fromkeys(["6.1.176", "6.12.6", "5.6.300"], "[vdso]")
    for release, name in expected.items():
        found, result = sampled(data, 0x1000, release, "--buildid-dir", cache)
        assert found == name and ("missing-binary" in result.codes) == (name == "[vdso]")
    assert "a copy of that name under --search" in result.stderr
    (tmp_path / "files").mkdir()
    shutil.copy(copy, tmp_path / "files/[vdso]")
    assert sampled(data, 0x1000, "5.6.300", "--search", tmp_path / "files")[0] == "another_build"


@pytest.mark.parametrize("differs", ["host", "release", None])
def test_the_hosts_own_serves_only_for_its_own_recordings(data, differs):
    """The dynamic loader says where its function is."""
    host, libc = os.uname(), ctypes.CDLL(None)
    libc.getauxval.restype = ctypes.c_ulong
    prefix = "__kernel" if host.machine == "aarch64" else "__vdso"
    function = getattr(ctypes.CDLL("linux-vdso.so.1"), f"{prefix}_clock_getres")
    offset = ctypes.cast(function, ctypes.c_void_p).value - libc.getauxval(AT_SYSINFO_EHDR)
    release, name = host.release + "x" * (differs == "release"), host.nodename
    found = sampled(data, offset, release, host=name + "x" * (differs == "host"), arch=host.machine)
    assert found[0] == "[vdso]" if differs else found[0].endswith("clock_getres")
