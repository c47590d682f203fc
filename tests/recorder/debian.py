"""Real programs to record: Debian's arm64 packages, unpacked into a root of their own."""

import lzma
import os
import subprocess
import tempfile
from pathlib import Path

from .cache import cache_dir, cached, digest
from .programs import hide_host_libraries


def _arm64_settings(state: Path) -> list[str]:
    """The host's apt sources, but a state of its own, so that it needs no privileges."""
    state.chmod(0o755)  # as root, apt downloads under another user
    for folder in ("lists/partial", "cache/archives/partial"):
        (state / folder).mkdir(parents=True)
    (state / "status").touch()
    settings = {
        "APT::Architecture": "arm64",
        "APT::Architectures": "arm64",
        "APT::Install-Recommends": "false",
        "Acquire::Languages": "none",
        "Debug::NoLocking": "true",
        "Dir::State": state,
        "Dir::State::status": state / "status",
        "Dir::Cache": state / "cache",
    }
    options = [f"-o{name}={value}" for name, value in settings.items()]
    subprocess.run(["apt-get", "-qq", *options, "update"], check=True)
    return options


def _download(packages: list[str], state: Path) -> list[Path]:
    apt = ["apt-get", "-qq", *_arm64_settings(state)]
    subprocess.run([*apt, "install", "--download-only", "--yes", *packages], check=True)
    return sorted((state / "cache/archives").glob("*.deb"))


def _confine_links(root: Path) -> None:
    """An absolute link would lead to the host's file."""
    for link in [path for path in root.rglob("*") if path.is_symlink()]:
        target = link.readlink()
        if target.is_absolute():
            link.unlink()
            link.symlink_to(os.path.relpath(root / target.relative_to("/"), link.parent))


def debian_root(*packages: str) -> Path:
    """A root with these packages and all that they depend on, downloaded on first use."""
    names = sorted(packages)

    def make(root: Path) -> None:
        with tempfile.TemporaryDirectory() as state:
            for archive in _download(names, Path(state)):
                subprocess.run(["dpkg-deb", "--extract", archive, root], check=True)
        _confine_links(root)
        hide_host_libraries(root)

    return cached(cache_dir() / f"debian-{digest(names)}", make)


def _extract(archive: Path, pattern: str, target: Path) -> None:
    unpack = ["dpkg-deb", "--fsys-tarfile", str(archive)]
    with subprocess.Popen(unpack, stdout=subprocess.PIPE) as tar, open(target, "wb") as file:
        command = ["tar", "-xO", "--wildcards", pattern]
        subprocess.run(command, stdin=tar.stdout, stdout=file, check=True)


def debian_kernel(package: str) -> Path:
    """A folder with the vmlinuz, vmlinux and overlay.ko of a kernel's meta-package. 300 MB."""

    def make(folder: Path) -> None:
        folder.mkdir()
        with tempfile.TemporaryDirectory() as state:
            options = [*_arm64_settings(Path(state)), "-oAPT::Sandbox::User=root"]
            needs = subprocess.check_output(["apt-cache", *options, "depends", f"{package}-dbg"])
            debug = needs.decode().split("Depends:")[1].split()[0]
            image = debug.removesuffix("-dbg") + "-unsigned"
            subprocess.run(["apt-get", "-qq", *options, "download", debug, image], cwd=state)
            (archive,) = Path(state).glob("*-unsigned_*.deb")
            _extract(archive, "./boot/vmlinuz-*", folder / "vmlinuz")
            _extract(archive, "*/overlay.ko*", folder / "overlay.ko")
            (archive,) = Path(state).glob("*-dbg_*.deb")
            _extract(archive, "./usr/lib/debug/boot/vmlinux-*", folder / "vmlinux")
        if not (module := (folder / "overlay.ko").read_bytes()).startswith(b"\x7fELF"):
            (folder / "overlay.ko").write_bytes(lzma.decompress(module))

    return cached(cache_dir() / package, make)


def debian_kernel_source(package: str) -> Path:
    """The tree of a package such as linux-source-6.12, without the code of its drivers."""

    def make(folder: Path) -> None:
        folder.mkdir()
        with tempfile.TemporaryDirectory() as state:
            options = [*_arm64_settings(Path(state)), "-oAPT::Sandbox::User=root"]
            subprocess.run(["apt-get", "-qq", *options, "download", package], cwd=state, check=True)
            (archive,) = Path(state).glob("*.deb")
            _extract(archive, f"*/{package}.tar.xz", tree := Path(state) / "tree.tar.xz")
            command = ["tar", "-xf", str(tree), "--strip-components=1"]
            subprocess.run([*command, f"--exclude={package}/drivers/*.[ch]"], cwd=folder, check=True)

    return cached(cache_dir() / package, make)
