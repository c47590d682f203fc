"""Common fixtures, and the closing line `N passed, N failed, N skipped`."""

import pytest

pytest.register_assert_rewrite("support", "truth_checks")


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter is None or hasattr(config, "workerinput"):
        return
    passed, failed, errors, skipped = (
        len(reporter.stats.get(outcome, [])) for outcome in ("passed", "failed", "error", "skipped")
    )
    reporter.write_line(f"{passed} passed, {failed + errors} failed, {skipped} skipped")


@pytest.fixture
def data(tmp_path):
    """Where a test writes its recording."""
    return tmp_path / "perf.data"
