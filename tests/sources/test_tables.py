"""A Delta, Iceberg or Hudi table keeps replaced files beside their successors, so it is no input."""

import pytest

from floodmark import Pipeline, SettingsError
from floodmark.storage.hdfs import HdfsStorage
from tests.support.cluster import WEBHDFS
from tests.support.landing import log, one_off

LOGS = {
    "_delta_log/00000000000000000000.json": "Delta",
    "metadata/v1.metadata.json": "Iceberg",
    "metadata/00003-9c1e.gz.metadata.json": "Iceberg",
    "metadata/v2.metadata.json.gz": "Iceberg",
    ".hoodie/hoodie.properties": "Hudi",
}
DATA = "lake/calls/data/2014/01/part-0.csv"
INPUTS = {
    "the table": "in/lake/calls",
    "a folder that holds it": "in",
    "a folder inside it": "in/lake/calls/data/2014",
    "dates inside it": "in/lake/calls/data/{year}/{month:02d}",
    "a glob through it": ["in/*/*/data/*/*/*.csv"],
}


@pytest.mark.parametrize("place", INPUTS)
@pytest.mark.parametrize("log_file", LOGS)
def test_a_table_is_refused_however_the_input_reaches_it(landing, log_file, place):
    landing.put(f"lake/calls/{log_file}", "{}")
    landing.put(DATA, log("a"))
    with pytest.raises(SettingsError, match=f"in/lake/calls is an? {LOGS[log_file]} table.*count twice"):
        Pipeline("interactions", INPUTS[place], "out", base=landing.folder).run()
    assert not list(landing.output.glob("batches/*/manifest.json"))


def test_leaving_out_only_the_tables_log_does_not_help(landing):
    landing.put("metadata/v1.metadata.json", "{}")
    landing.put("data/a.csv", log("a"))
    for settings in ({"exclude": ["metadata"]}, {"include": ["*.csv"]}):
        with pytest.raises(SettingsError, match="Iceberg"):
            landing.run(**settings)


def test_a_table_that_appears_stops_the_runs_until_it_is_excluded_as_the_message_says(landing):
    landing.put("a.log", log("a"))
    landing.run()
    landing.put("lake/t/_delta_log/0.json", "{}")
    landing.put("lake/t/part-0.csv", log("b"))
    landing.put("lake/t2.log", log("c"))
    for command in (["run"], ["try"], ["files", "--counted"]):
        assert 'add "/lake/t" to `exclude`' in landing.command(*command, *landing.flags, status=2).stderr
    assert "Delta" in landing.pipeline().status().input_error
    assert landing.run(exclude=["/lake/t"]).exit_code == 0
    assert landing.counts() == one_off(log("a", "c"))


def test_a_table_round_the_input_is_refused_whatever_the_mtime_of_its_new_files(landing):
    calls = Pipeline("interactions", "in/day=1", "out", base=landing.folder)
    landing.put("day=1/part-0.csv", log("a"))
    calls.run()
    landing.put("_delta_log/0.json", "{}")
    landing.put("day=1/part-1.csv", log("b", "a"), age=86400)
    for dry_run in (True, False):
        with pytest.raises(SettingsError, match="Delta"):
            calls.run(dry_run=dry_run)
    assert landing.counts() == one_off(log("a"))


def test_a_file_with_the_name_of_a_tables_log_hides_no_table_above_it(landing):
    landing.put(".hoodie/hoodie.properties", "x")
    landing.put("2014/metadata", "x")
    landing.put("2014/01/a.csv", log("a"))
    with pytest.raises(SettingsError, match="Hudi"):
        Pipeline("interactions", "in/2014/01", "out", base=landing.folder).run()


def test_a_table_from_which_no_file_is_taken_and_a_plain_folder_called_metadata_do_no_harm(landing):
    landing.put("t/_delta_log/0.json", "{}")
    landing.put("t/part-0.parquet", "PAR1")
    landing.put("metadata/a.log", log("a"))
    landing.put("metadata/notes.json", "{}")
    assert landing.run(include=["*.log"]).processed == ["metadata/a.log"]


def test_a_hidden_folder_is_no_part_of_the_table_round_it(landing):
    landing.put("_delta_log/0.json", "{}")
    landing.put("_landing/new/a.log", log("a"))
    calls = Pipeline("interactions", "in/_landing/new", "out", base=landing.folder)
    assert calls.run().processed == ["a.log"]


def test_a_table_in_s3_is_refused(landing, bucket):
    bucket.put_object(Key="t/_delta_log/0.json", Body=b"{}")
    bucket.put_object(Key="t/day=1/part-0.csv", Body=log("a").encode())
    for folder in ("", "/t", "/t/day=1"):
        with pytest.raises(SettingsError, match=f"{bucket.name}/t is a Delta table"):
            Pipeline("interactions", f"s3://{bucket.name}{folder}", landing.output).run()


@pytest.mark.cluster
def test_a_folder_inside_a_table_in_hdfs_is_refused(landing, hdfs_folder):
    table = HdfsStorage(f"hdfs://{hdfs_folder}/t", [WEBHDFS])
    table.write(".hoodie/hoodie.properties", [b"x"])
    table.write("2014/01/a.csv", [log("a").encode()])
    with pytest.raises(SettingsError, match="/t is a Hudi table"):
        Pipeline("interactions", table.uri("2014/01"), landing.output, webhdfs=WEBHDFS).run()
