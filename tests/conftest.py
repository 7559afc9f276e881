"""What the suites share: the policy on skips, each file's time, and the end of the run's own cluster."""

import collections
import os

import pytest

from support import binary, node
from support.cluster import Unavailable

# `make test` runs each test once. These get the shipped binary: they lean on its OpenSSL, iconv, libcurl or
# resolver, or run a short command many times. The others, with every command that keeps running, get the
# sanitizers.
SHIPPED = ("tests/cli/secrets/", "tests/cli/check/", "tests/cli/project/", "tests/cli/inject/test_inject",
           "tests/cli/platform/test_name_lookup.py")


def pytest_itemcollected(item):
    if item.nodeid.startswith(SHIPPED):
        item.add_marker("shipped")


def pytest_collection_modifyitems(config, items):
    if binary.EMULATOR or binary.SANITIZED:
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("native")])
        items[:] = [item for item in items if not item.get_closest_marker("native")]
    for item in items:
        for marker in item.iter_markers("peer"):
            unset = [name for name in marker.args if not os.environ.get(name)]
            if unset:
                item.add_marker(pytest.mark.skip(reason=f"needs a peer's binaries: set {', '.join(unset)}"))


def forbid_skip(report):
    if report.skipped and os.environ.get("CI") and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"{report.longrepr[2]} (a skip is a failure when CI is set)"


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    if call.excinfo and call.excinfo.errisinstance(Unavailable):
        reason = str(call.excinfo.value)
        call.excinfo = pytest.CallInfo.from_call(lambda: pytest.skip(reason), call.when).excinfo
    report = (yield).get_result()
    if not item.get_closest_marker("peer"):
        forbid_skip(report)


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    forbid_skip((yield).get_result())


def pytest_terminal_summary(terminalreporter, config):
    """A file runs on one worker, so the slowest sets the least time of its suite."""
    if not config.option.durations:
        return
    seconds = collections.Counter()
    for reports in terminalreporter.stats.values():
        for report in reports:
            if isinstance(report, pytest.TestReport):
                seconds[report.fspath] += report.duration
    terminalreporter.write_sep("=", f"slowest files, of {seconds.total():.0f}s in all")
    for file, duration in seconds.most_common(config.option.durations):
        terminalreporter.write_line(f"{duration:.0f}s {file}")


def pytest_unconfigure():
    node.Node().down_if_owned_by(os.getpid())
