"""Spark is the one reader of Delta that shares no code with `deltalake`."""

import subprocess
from datetime import date, datetime
from decimal import Decimal

import pytest

from floodmark import SettingsError
from floodmark.results.export.delta import plan

pytestmark = pytest.mark.spark

QUERY = """
select n, k as "a b,;{}()=.é", date '2014-01-17' + n::int as day, n / 2 as half,
    1.25::decimal(38, 2) as price,
    18446744073709551615::ubigint as huge, time '10:00:00' as noon, [n] as list, '\\xff'::blob as raw,
    map {k: {'a': n}} as map,
    timestamptz '2014-01-17 10:00:00.0005+00' + to_days(n::int) as instant, * exclude (n)
from input
"""


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    from pyspark.sql import SparkSession

    # Spark could fetch these itself, but would also ask repositories other than Maven's.
    jars = tmp_path_factory.mktemp("jars")
    for name in "delta-spark_4.1_2.13", "delta-storage", "delta-kernel-api", "delta-kernel-defaults":
        copy = ["dependency:copy", f"-Dartifact=io.delta:{name}:4.4.1", f"-DoutputDirectory={jars}"]
        subprocess.run(["mvn", "--batch-mode", "--quiet", *copy], cwd=jars, check=True)
    settings = {
        "spark.driver.extraClassPath": f"{jars}/*",
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.databricks.delta.snapshotPartitions": "1",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.session.timeZone": "UTC",
        "spark.ui.enabled": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
    }
    with SparkSession.builder.master("local[1]").config(map=settings).getOrCreate() as session:
        yield session


def test_spark_reads_each_version_and_its_own_writes_are_noticed(sql_site, spark, monkeypatch):
    from pyspark.sql import Row

    monkeypatch.setattr(plan, "MOST_SMALL_FILES", 4)
    path, pipeline = str(sql_site.folder / "hits"), sql_site.job(QUERY).pipeline(export="delta:hits")

    def numbers(where="true", **options):
        found = spark.read.format("delta").options(**options).load(path).where(where)
        return sorted(row.n for row in found.select("n").collect())

    def stream():
        """Gives all that a stream has passed on so far."""
        writer = (
            spark.readStream.format("delta").load(path).select("n").writeStream.trigger(availableNow=True)
        )
        writer.start(f"{path}-seen", checkpointLocation=f"{path}-stream").awaitTermination()
        return sorted(row.n for row in spark.read.parquet(f"{path}-seen").collect())

    for number in range(12):
        sql_site.put(f"{number}.csv", f"k,n\nk{number},{number}\n")
        pipeline.run()
        if number in (1, 11):
            assert stream() == list(range(number + 1))
    assert numbers("map['k3'].a = 3 and list is not null") == [3]
    assert numbers(versionAsOf=2) == [0, 1, 2]
    assert numbers("instant = '2014-01-28 10:00:00.0005' and day = '2014-01-28' and k = 'k11'") == [11]

    sql_site.put("new.csv", "k,n,seen\nk12,12,2014-01-17 10:00:00.0005\n")
    pipeline.run()
    pipeline.forget("3.csv")
    assert numbers() == [0, 1, 2, *range(4, 13)]
    (row,) = spark.read.format("delta").load(path).where("seen = '2014-01-17 10:00:00.0005'").collect()
    assert {name: value for name, value in row.asDict().items() if name != "instant"} == {
        "n": 12,
        "a b,;{}()=.é": "k12",
        "day": date(2014, 1, 29),
        "half": 6.0,
        "price": Decimal("1.25"),
        "huge": 2**64 - 1,
        "noon": "10:00:00",
        "list": [12],
        "map": {"k12": Row(a=12)},
        "raw": b"\xff",
        "k": "k12",
        "seen": datetime(2014, 1, 17, 10, 0, 0, 500),
    }
    assert '"batch": 14' in spark.sql(f"DESCRIBE HISTORY delta.`{path}` LIMIT 1").first().userMetadata

    spark.sql(f"DELETE FROM delta.`{path}` WHERE n = 5")
    with pytest.raises(SettingsError, match="changed by another program"):
        pipeline.export()
    pipeline.export(replace=True)
    assert numbers() == [0, 1, 2, *range(4, 13)]
