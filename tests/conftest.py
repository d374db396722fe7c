import os
import sys

import pytest

# Many container images turn the bytecode cache off. Each process of a test would then compile floodmark anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

pytest_plugins = [
    "tests.support.cluster",
    "tests.support.command",
    "tests.support.landing",
    "tests.support.hdfs_landing",
    "tests.support.s3",
]


@pytest.fixture(autouse=True)
def _own_state_folder(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """A cluster test that skips has shown nothing, so it fails. In CI, so does any other."""
    report = yield
    if report.skipped and (item.get_closest_marker("cluster") or os.environ.get("FLOODMARK_TEST_NO_SKIPS")):
        report.outcome, report.longrepr = "failed", f"This test may not skip: {report.longrepr}"
    return report
