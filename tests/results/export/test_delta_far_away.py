"""Delta tables in HDFS."""

import pytest

from floodmark import SettingsError
from floodmark.results.export.delta import plan
from floodmark.storage.access import OWNER
from tests.support import delta
from tests.support.cluster import WEBHDFS

LINES = {"mapper": "cat", "columns": {"n": "integer"}}


def live_a_life(landing, storage, monkeypatch, **settings):
    """A merge, a checkpoint, a withdrawal and a vacuum."""
    monkeypatch.setattr(plan, "MOST_SMALL_FILES", 3)
    monkeypatch.setattr("floodmark.results.export.delta.log.CHECKPOINT_EVERY", 2)
    pipeline = landing.pipeline(LINES, export=f"delta:{storage.url}", **settings)
    assert [each.ok for each in pipeline.doctor() if each.subject == "export"] == [True]
    for number in range(5):
        landing.put(str(number), f"{number}\n")
        landing.input.chmod(0o700)
        pipeline.run()
    pipeline.forget("1")
    assert not [path for path in pipeline.prune().paths if path.startswith(storage.url)]

    copy = delta.download(storage, landing.folder / "copy")
    assert (delta.rows(copy), delta.rows(copy, 1)) == ([(0,), (2,), (3,), (4,)], [(0,), (1,)])
    assert (delta.version(copy), len(list(copy.glob("_delta_log/*.parquet")))) == (5, 2)
    assert storage.readers([]) == OWNER
    assert [each.written for each in pipeline.export()] == [0]
    with pytest.raises(SettingsError, match="is inside the Delta table"):
        pipeline.export(f"delta:{storage.url}/inner")


@pytest.mark.cluster
def test_a_table_in_hdfs_needs_only_webhdfs(landing, hdfs, monkeypatch):
    live_a_life(landing, hdfs, monkeypatch, webhdfs=WEBHDFS)
