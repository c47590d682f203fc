"""The upstream sources of Debian's packages."""

import re
import subprocess
import tempfile
from pathlib import Path

from recorder.cache import cache_dir, cached

APT = Path("/etc/apt")


def _download(package: str, state: Path) -> Path:
    """Turns the host's apt sources into source lists, in a state that needs no privileges."""
    for folder in ("lists/partial", "sources"):
        (state / folder).mkdir(parents=True)
    for file in [*APT.glob("sources.list"), *APT.glob("sources.list.d/debian.*")]:
        text = re.sub(r"(?m)^Types:.*", "Types: deb-src", file.read_text())
        (state / "sources" / file.name).write_text(re.sub(r"(?m)^deb\s", "deb-src ", text))
    settings = {
        "Dir::Etc::SourceList": "/dev/null",
        "Dir::Etc::SourceParts": state / "sources",
        "Dir::State::Lists": state / "lists",
        "Dir::Cache": state,
        "Debug::NoLocking": "true",
    }
    apt = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in settings.items())]
    subprocess.run([*apt, "update"], check=True)
    subprocess.run([*apt, "source", "--download-only", package], cwd=state, check=True)
    return next(state.glob(f"{package}_*.orig.tar.*[z2]"))


def upstream_source(package: str) -> Path:
    """The top folder, downloaded on first use."""

    def unpack(folder: Path) -> None:
        folder.mkdir()
        with tempfile.TemporaryDirectory() as state:
            archive = _download(package, Path(state))
            subprocess.run(["tar", "-xf", archive, "--strip-components=1"], cwd=folder, check=True)

    return cached(cache_dir() / f"source-{package}", unpack)
