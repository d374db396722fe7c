"""The SQL job on input that is not on this machine."""

import pytest

from floodmark import Pipeline
from tests.support import sql

QUERIES = ["select k, n from input where n > 1", "select k, max(n) as n from input where n > 1 group by k"]
LARGE = "k,n\n" + "filler,1\n" * 40_000


def test_objects_in_s3(bucket, tmp_path):
    pipeline = Pipeline({"sql": QUERIES[1]}, f"s3://{bucket.name}/in/", tmp_path)
    bucket.put_object(Key="in/a.csv", Body=LARGE + "a,2\n")
    pipeline.run()
    bucket.put_object(Key="in/b.jsonl", Body='{"k": "b", "n": 3}\n')
    pipeline.run()

    assert sql.rows_in(tmp_path / "results") == [("a", 2), ("b", 3)]


@pytest.mark.cluster
@pytest.mark.parametrize("query", QUERIES)
def test_input_and_output_in_hdfs(hdfs_landing, query):
    pipeline = hdfs_landing.pipeline({"sql": query, "partition_by": "k"})
    hdfs_landing.put("a.csv", LARGE + "a:1,2\n")
    hdfs_landing.put("b.csv", "n;k\n3;b\n")
    pipeline.run()
    hdfs_landing.append("a.csv", "c,4\n")
    pipeline.run()
    pipeline.forget("b.csv")

    assert sql.rows_in(hdfs_landing.results()) == [("a:1", 2), ("c", 4)]
    assert pipeline.verify(deep=True).ok
