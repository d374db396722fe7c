"""Logs that grow and rotate in HDFS, with the ledger in HBase and the jobs on YARN."""

import gzip

import pytest

from floodmark import Action
from tests.support.cluster import BIN
from tests.support.landing import log, one_off

pytestmark = [pytest.mark.cluster, pytest.mark.slow]

ON_YARN = {"engine": "hadoop", "hadoop": str(BIN / "hadoop"), "pig": str(BIN / "pig")}


def test_a_log_that_grows_and_is_rotated_counts_once_and_can_be_withdrawn_alone(hdfs_landing):
    files, pipeline = hdfs_landing, hdfs_landing.pipeline(**ON_YARN)
    first, more, last, new, other = (log(*(f"{name}{n}" for n in range(3000))) for name in "abcde")
    files.put("app.log", first)
    files.put("other.log", other)
    pipeline.run()

    files.append("app.log", more)
    files.append("other.log", log("other"))
    grown = pipeline.run()
    assert (grown.paths(Action.GROW), len(grown.applications)) == (["app.log", "other.log"], 1)
    assert files.counts() == one_off(first, more, other, log("other"))

    files.put("app.log.1.gz", gzip.compress((first + more + last).encode()))
    files.put("app.log", new)
    assert pipeline.run().exit_code == 0
    assert files.counts() == one_off(first, more, last, new, other, log("other"))

    files.remove("other.log")
    assert pipeline.forget("app.log.1.gz").applications == []
    assert files.counts() == one_off(new, other, log("other"))
    assert files.pipeline().verify(deep=True).ok


@pytest.mark.parametrize("job", ["script", "load"])
def test_pig_gets_only_the_new_lines(job, hdfs_landing):
    files = hdfs_landing
    (files.folder / "copy.pig").write_text("rows = LOAD '$input';\nSTORE rows INTO '$output';\n")
    pipeline = files.pipeline({"pig": "copy.pig", "split": True} if job == "script" else job, **ON_YARN)
    # The load job can read the new lines only with the header at the file's top.
    top, more = ("1;Ann\n", "2;Bob\n") if job == "script" else ("name,id\nAnn,1\n", "Bob,2\n")
    files.put("people", top)
    pipeline.run()

    files.append("people", more)
    pipeline.run()

    parts = sorted(files.results().glob("part-*"))
    assert [part.read_text() for part in parts] == ["1;Ann\n", "2;Bob\n"]
