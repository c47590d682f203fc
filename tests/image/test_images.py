"""Which file is used for a binary, and the kernel, its modules and JIT code."""

import dataclasses
import http.server
import os
import resource
import shutil
import subprocess
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
import recorder
from recorder import Program
from support import SANITIZED, convert
from viewers import builds, folded, probe


@pytest.fixture(name="app")
def app_fixture() -> Program:
    return builds.inlined("lld")


def marked(app: Program, path: Path, mark: str = "main") -> Path:
    """A copy whose main() has another name, which shows the copy that was used."""
    path.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["llvm-objcopy-22", f"--redefine-sym=main={mark}", app.file, path], check=True)
    return path


def sample_main(folder: Path, app: Program, path: object, with_id: bool = True) -> Path:
    maps = [probe.map_of(app.file, str(path), with_id=with_id)]
    return probe.write(folder / "perf.data", maps, [app.elf.functions["main"].address])


def cache_entry(cache: Path, build_id: bytes) -> Path:
    return cache / ".build-id" / build_id.hex()[:2] / build_id.hex()[2:]


def messages(recording: Path, *options: object, status: int = 0) -> str:
    return convert("-f", "folded", "-o", "-", *options, recording, status=status).stderr


def test_the_order_of_lookup(tmp_path: Path, app: Program) -> None:
    recorded = tmp_path / "recorded/app"
    places = {
        "symfs": Path(f"{tmp_path}/root{recorded}"),
        "cache": cache_entry(tmp_path / "cache", app.elf.build_id) / "elf",
        "search": tmp_path / "search/deep/renamed",
        "recorded": recorded,
    }
    for mark, path in places.items():
        marked(app, path, mark)
    recording = sample_main(tmp_path, app, recorded)
    options = ["--symfs", tmp_path / "root", "--buildid-dir", tmp_path / "cache"]
    options += ["--search", tmp_path / "search"]
    binary = marked(app, tmp_path / "another-name", "binary")
    assert probe.names(recording, *options, "--binary", binary) == ["binary"]
    for mark, path in places.items():
        assert probe.names(recording, *options) == [mark]
        shutil.copy(builds.inlined("lld", "-O1").file, path)
    assert probe.names(recording, *options) == [None]
    assert "build ID" in messages(recording, *options, "--strict", status=3)


def test_the_cache_defaults_to_the_home_folder(tmp_path: Path, app: Program) -> None:
    """In its old layout, where the link leads to the file itself."""
    marked(app, cache_entry(tmp_path / ".debug", app.elf.build_id))
    recording = sample_main(tmp_path, app, "/gone/app")
    assert probe.names(recording, env={"HOME": str(tmp_path)}) == ["main"]


def test_a_padded_build_id_matches(tmp_path: Path) -> None:
    app = builds.inlined("lld", "-Wl,--build-id=md5")
    marked(app, cache_entry(tmp_path / "cache", app.elf.build_id) / "elf")
    padded = dataclasses.replace(probe.map_of(app.file, "/gone/app"), sized_id=False)
    recording = probe.write(tmp_path / "perf.data", [padded], [app.elf.functions["main"].address])
    assert probe.names(recording, "--buildid-dir", tmp_path / "cache") == ["main"]


def test_without_an_id_files_are_found_by_name(tmp_path: Path, app: Program) -> None:
    recording = sample_main(tmp_path, app, "/usr/bin/app (deleted)", with_id=False)
    marked(app, tmp_path / "search/a/app", "unlike")
    marked(app, tmp_path / "search/z/usr/bin/app", "alike")
    assert probe.names(recording, "--search", tmp_path / "search") == ["alike"]
    assert probe.names(recording, "--binary", tmp_path / "search/a/app") == ["unlike"]


def test_the_hosts_files_need_proof(tmp_path: Path, app: Program) -> None:
    own = marked(app, tmp_path / "app")
    recording = sample_main(tmp_path, app, own, with_id=False)
    assert probe.names(recording) == ["main"]
    (tmp_path / "root").mkdir()
    assert probe.names(recording, "--symfs", tmp_path / "root") == [None]

    maps = [probe.map_of(own, str(own), with_id=False)]
    probe.write(recording, maps, [app.elf.functions["main"].address], arch="x86_64")
    assert probe.names(recording) == [None]
    assert "another architecture" in messages(recording)


@pytest.mark.parametrize(
    "kind, reason",
    [
        ("fifo", "not a regular file"),
        ("directory", "not a regular file"),
        ("device", "not a regular file"),
        ("text", "not an ELF file"),
        ("cut", "cut short"),
        ("debug", "no code"),
    ],
)
def test_what_is_no_binary_is_named(tmp_path: Path, app: Program, kind: str, reason: str) -> None:
    path = tmp_path / "app"
    makers: dict[str, Callable[[], object]] = {
        "fifo": lambda: os.mkfifo(path),
        "directory": path.mkdir,
        "device": lambda: path.symlink_to("/dev/null"),
        "text": lambda: path.write_text("#!/bin/sh\n"),
        "cut": lambda: path.write_bytes(app.elf.data[: app.elf.code_segments[0].offset + 16]),
        "debug": lambda: subprocess.run(["llvm-objcopy-22", "--only-keep-debug", app.file, path]),
    }
    makers[kind]()
    assert reason in messages(sample_main(tmp_path, app, path), "--search", tmp_path)


@pytest.mark.parametrize("option", ["--binary", "--symfs", "--search", "--vmlinux", "--kallsyms"])
def test_a_mistyped_path_is_an_error(tmp_path: Path, app: Program, option: str) -> None:
    text = messages(sample_main(tmp_path, app, "/app"), option, tmp_path / "typo", status=1)
    assert f"{option} {tmp_path}/typo" in text and "such file" in text


def test_binary_selects_by_path_name_or_id(tmp_path: Path) -> None:
    program, recording = recorder.build("calls", "lld"), tmp_path / "perf.data"
    truth = recorder.record(program, recording, mode="full", truth="none")
    options = ["-f", "llvm", "-o", "-", "--symfs", truth.root, recording, "--binary"]
    renamed = shutil.copy(program.file, tmp_path / "renamed")
    expected = convert(*options, program.file).data
    assert f"->{program.elf.functions['calls_leaf'].address:x}:".encode() in expected
    for binary in (program.file.name, program.path, program.elf.build_id.hex(), renamed):
        assert convert(*options, binary).data == expected

    rebuilt = shutil.copy(
        recorder.build("calls", "lld", ["-O1"]).file, tmp_path / program.file.name
    )
    assert "build ID" in convert(*options, rebuilt, status=1).stderr


def test_binaries_need_no_descriptor_each(tmp_path: Path, app: Program) -> None:
    count, main = 200, app.elf.functions["main"].address
    maps = []
    for number in range(count):
        path = tmp_path / f"app{number}"
        path.write_bytes(app.elf.data.replace(app.elf.build_id, (number + 1).to_bytes(20)))
        maps.append(probe.map_of(path, str(path), slide=number << 24))
    recording = probe.write(tmp_path / "perf.data", maps, [main + (n << 24) for n in range(count)])
    result = convert("-f", "folded", "-o", "-", recording, limits={resource.RLIMIT_NOFILE: 64})
    stacks = folded.parse(result.data)
    assert stacks == {("probe", folded.CUT, "main"): count * (count + 1) // 2}


@pytest.mark.skipif(SANITIZED, reason="sanitizers need more address space")
def test_workers_without_an_arena_read_symbols(tmp_path: Path, app: Program) -> None:
    """Under this limit malloc works in every thread, but sets errno to ENOMEM in some."""
    truth = recorder.record(app, tmp_path / "perf.data", period=501, truth="none")
    options = ["-f", "chrome", "-o", "-", "-j", 4, "--symfs", truth.root, tmp_path / "perf.data"]
    limits = {resource.RLIMIT_AS: 120 << 20, resource.RLIMIT_STACK: 8 << 20}
    assert convert(*options, limits=limits).data == convert(*options).data


@pytest.fixture(name="server")
def server_fixture(tmp_path: Path) -> Iterator[tuple[str, list[str]]]:
    """A debuginfod server is files under /buildid. Gives its URL and the paths it is asked for."""
    asked: list[str] = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def translate_path(self, path: str) -> str:
            asked.append(path)
            return f"{tmp_path}{path}"

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


def test_debuginfod(tmp_path: Path, app: Program, server: tuple[str, list[str]]) -> None:
    url, asked = server
    served = tmp_path / "buildid" / app.elf.build_id.hex()
    marked(app, served / "debuginfo", "served")
    subprocess.run(["llvm-strip-22", app.file, "-o", served / "executable"], check=True)
    recording = sample_main(tmp_path, app, "/gone/app")
    env = {"DEBUGINFOD_CACHE_PATH": str(tmp_path / "downloads"), "no_proxy": "127.0.0.1"}
    assert probe.names(recording, env=env) == [None] and not asked
    [location] = probe.locations(recording, env=env | {"DEBUGINFOD_URLS": url})
    assert location.frames[-1][:2] == ("served", "./inlined.c")


def test_a_binary_that_shrinks_is_an_error(
    tmp_path: Path, app: Program, monkeypatch: pytest.MonkeyPatch, server: tuple[str, list[str]]
) -> None:
    """The request for its debug file comes after it was chosen, and before its symbols are read."""
    binary = tmp_path / "app"
    subprocess.run(["llvm-strip-22", app.file, "-o", binary], check=True)
    send_head = http.server.SimpleHTTPRequestHandler.send_head

    def shrink(handler: http.server.SimpleHTTPRequestHandler) -> object:
        os.truncate(binary, 100)
        return send_head(handler)

    monkeypatch.setattr(http.server.SimpleHTTPRequestHandler, "send_head", shrink)
    env = {"DEBUGINFOD_CACHE_PATH": str(tmp_path / "downloads"), "no_proxy": "127.0.0.1"}
    env["DEBUGINFOD_URLS"] = server[0]
    result = convert("-o", tmp_path / "p", sample_main(tmp_path, app, binary), env=env, status=1)
    assert f"{binary} changed" in result.stderr and not (tmp_path / "p").exists()


def test_the_vdso_comes_from_the_cache(tmp_path: Path, app: Program) -> None:
    marked(app, cache_entry(tmp_path / "cache", app.elf.build_id) / "vdso", "__kernel_gettimeofday")
    recording = sample_main(tmp_path, app, "[vdso]")
    assert probe.names(recording, "--buildid-dir", tmp_path / "cache") == ["__kernel_gettimeofday"]
    assert probe.names(recording) == [None]


def test_anonymous_code_is_named_by_a_perf_map(tmp_path: Path) -> None:
    start = 0xFFFF_8123_0000
    (tmp_path / "tmp").mkdir()
    (tmp_path / f"tmp/perf-{probe.PID}.map").write_bytes(
        f"\ufeff{start:x} 40 replaced\r\n\r\nnot an entry\r\n"
        f"{start + 0x40:#x} 0x20 LazyCompile:*run app.js:7\r\n{start:x} 20 recompiled".encode()
    )
    addresses = [start + 0x1C, start + 0x40, start + 0x60]
    recording = probe.write(tmp_path / "perf.data", [probe.Map("//anon", start, 4096)], addresses)
    names = probe.names(recording, "--symfs", tmp_path)
    assert names == ["recompiled", "LazyCompile:*run app.js:7", None]


@pytest.mark.parametrize("has_segments", [True, False])
def test_files_of_perf_inject_jit(tmp_path: Path, app: Program, has_segments: bool) -> None:
    """Their mappings start at the code, in the middle of a page."""
    main, code = app.elf.functions["main"], app.elf.code_segments[0]
    path = tmp_path / "jitted-7-1.so"
    data = app.elf.data
    path.write_bytes(data if has_segments else data[:56] + bytes(2) + data[58:])
    offset = main.address - code.address + code.offset
    maps = [probe.Map(str(path), 0xFFFF_0000_1230, main.size, offset)]
    assert probe.names(probe.write(tmp_path / "perf.data", maps, [0xFFFF_0000_1234])) == ["main"]
