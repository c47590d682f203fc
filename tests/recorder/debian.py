"""Real programs to record: Debian's arm64 packages, unpacked into a root of their own."""

import os
import subprocess
import tempfile
from pathlib import Path

from .cache import cache_dir, cached, digest
from .programs import hide_host_libraries


def _download(packages: list[str], state: Path) -> list[Path]:
    """Uses the host's apt sources, but a state of its own, so it needs no privileges."""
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
    apt = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in settings.items())]
    subprocess.run([*apt, "update"], check=True)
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
