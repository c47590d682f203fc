"""CI says why each test was skipped, and takes only the reasons that are listed."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from support import PROJECT


@pytest.mark.parametrize(
    "reason, status", [("micromamba is not installed", 0), ("Perfetto is slow to start", 1)]
)
def test_a_reason_has_to_be_listed(reason: str, status: int, tmp_path: Path) -> None:
    (tmp_path / "test_one.py").write_text(f"import pytest\ndef test_it(): pytest.skip({reason!r})")
    command = [sys.executable, "-B", "-m", "pytest", "-pconftest", "--check-skips", "-n1"]
    variables = {**os.environ, "PYTHONPATH": str(PROJECT / "tests"), "AUXPROF_SANITIZED": ""}
    done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert f": {reason}\n    test_one.py::test_it\n" in done.stdout
    assert done.returncode == status
