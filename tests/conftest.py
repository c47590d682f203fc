"""Common fixtures, and the closing line `N passed, N failed, N skipped`."""

import pytest

pytest.register_assert_rewrite("support", "support.truth_checks")

from support import SANITIZED, skips  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--one-case", action="store_true", help="run only each test's last case")
    parser.addoption("--check-skips", action="store_true", help="see tests/support/skips.py")


def pytest_collection_modifyitems(config, items):
    if config.getoption("one_case"):
        items[:] = {(item.path, item.originalname): item for item in items}.values()


def pytest_sessionfinish(session):
    config = session.config
    if not config.getoption("check_skips") or hasattr(config, "workerinput"):
        return
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    reporter.write_line("")
    for reason, tests in skips.by_reason(reporter.stats.get("skipped", [])).items():
        listed = skips.is_listed(reason, SANITIZED)
        reporter.write_line(f"{'skipped' if listed else 'NOT IN support/skips.py'}: {reason}")
        reporter.write_line("\n".join(f"    {test}" for test in sorted(tests)))
        if not listed:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter is None or hasattr(config, "workerinput"):
        return
    outcomes = "passed", "failed", "error", "skipped", "xfailed"
    passed, failed, errors, skipped, expected = (len(reporter.stats.get(o, [])) for o in outcomes)
    reporter.write_line(f"{passed} passed, {failed + errors} failed, {skipped + expected} skipped")


@pytest.fixture
def data(tmp_path):
    """Where a test writes its recording."""
    return tmp_path / "perf.data"
