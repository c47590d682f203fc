"""The folder that holds everything the recorder builds or downloads."""

import fcntl
import hashlib
import os
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path


def cache_dir() -> Path:
    default = Path(tempfile.gettempdir()) / f"auxprof-test-cache-{os.getuid()}"
    folder = Path(os.environ.get("AUXPROF_TEST_CACHE") or default).resolve()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if folder == default.resolve() and folder.stat().st_uid != os.getuid():
        raise PermissionError(f"{folder} belongs to another user; set AUXPROF_TEST_CACHE")
    return folder


def digest(parts: Iterable[Path | str]) -> str:
    """A short hash of files' contents and of strings."""
    hasher = hashlib.sha256()
    for part in parts:
        data = part.read_bytes() if isinstance(part, Path) else part.encode()
        hasher.update(hashlib.sha256(data).digest())
    return hasher.hexdigest()[:12]


def cached(target: Path, make: Callable[[Path], object]) -> Path:
    """Has make() create a file or folder once, whole, however many processes ask for it."""
    if target.exists():
        return target
    with open(cache_dir() / f"{digest([str(target)])}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
                draft = Path(scratch) / target.name
                make(draft)
                draft.rename(target)
    return target
