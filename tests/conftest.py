import os
import sys

import pytest

# Many container images turn the bytecode cache off. Each process of a test would then compile floodmark anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
# A test that uses boto3 by mistake must not ask the machine's metadata service for credentials.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

pytest_plugins = [
    "tests.support.cluster",
    "tests.support.command",
    "tests.support.in_process",
    "tests.support.landing",
    "tests.support.tasks",
    "tests.support.hdfs_landing",
    "tests.support.release",
    "tests.support.s3",
    "tests.support.s3_landing",
    "tests.support.seaweed",
    "tests.support.sql_site",
]

SLOW_FIXTURES = {"aws", "browser", "machines", "postgres", "real_bucket"}
"""Each starts a server or a browser, so a test that uses one is marked `slow`."""
COSTLY_FIXTURES = {"browser", "machines", "postgres", "real_bucket"}
"""Each worker of xdist would set these up anew, so the tests of each go to one worker."""


@pytest.fixture(autouse=True)
def _own_state_folder(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))


def pytest_xdist_auto_num_workers():
    """One more than there are cores, since tests also wait: for the disk, a server or a signal."""
    return (os.cpu_count() or 1) + 1


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        fixtures = _fixtures(item)
        if fixtures & SLOW_FIXTURES:
            item.add_marker("slow")
        for name in fixtures & COSTLY_FIXTURES:
            item.add_marker(pytest.mark.xdist_group(name))
    # The longest tests on the cluster take minutes. If they began late, the other workers would end up idle.
    items.sort(key=lambda item: not (item.get_closest_marker("cluster") and item.get_closest_marker("slow")))


def _fixtures(item):
    """With those that a parameter names, as in `params=["sqlite", "postgres"]`."""
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    return {*item.fixturenames, *(value for value in parameters if isinstance(value, str))}


def pytest_runtest_setup(item):
    if item.get_closest_marker("alone") and hasattr(item.config, "workerinput"):
        pytest.fail("This test stops a daemon that the other workers need. Run it without -n.")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    from tests.support.command import OWN_FRAME
    from tests.support.release import NOT_IN_HISTORY

    report = yield
    # Nothing that CI could install gives a shallow clone or a source archive its history.
    if report.skipped and NOT_IN_HISTORY in str(report.longrepr):
        return report
    # A cluster test that skips has shown nothing, so it fails. In CI, so does any other.
    on_a_cluster = any(map(item.get_closest_marker, ("cluster", "secure", "failover")))
    if report.skipped and (on_a_cluster or os.environ.get("FLOODMARK_TEST_NO_SKIPS")):
        report.outcome, report.longrepr = "failed", f"This test may not skip: {report.longrepr}"
    # This catches the commands that a test starts by other means than the helpers, with its own stderr.
    elif report.when == "call" and report.passed and OWN_FRAME.search(report.capstderr):
        report.outcome, report.longrepr = "failed", "A command printed a traceback."
    return report
