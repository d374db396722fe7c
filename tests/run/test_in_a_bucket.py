"""A pipeline whose output is in a bucket, and whose machine keeps nothing."""

import csv
import io
import json
import os
import re
import time
from pathlib import Path
from unittest import mock

import pytest

from floodmark import Action, FloodmarkError, Pipeline
from floodmark.common.errors import Missing
from floodmark.log.attempt import Attempt
from floodmark.log.small_files import read_small
from floodmark.sources.compression import content_blocks
from floodmark.storage.blocks import stored_range
from tests.support import sql
from tests.support.cluster import BIN, LEDGER, WEBHDFS
from tests.support.landing import log, one_off
from tests.support.proxy import Proxy
from tests.support.smr_jobs import until
from tests.support.tripwire import Crash

SUMS = {"sql": "select k, sum(n)::int as n from input group by k order by k"}
CAT = {"mapper": "cat"}


@pytest.fixture
def site(s3_landing):
    return s3_landing


@pytest.fixture
def sent(moto_port, aws, monkeypatch):
    """Gives the first line of each request since it was last called, and all their bytes."""
    with Proxy(moto_port) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)

        def since():
            text = proxy.sent.decode("latin-1")
            proxy.sent.clear()
            return re.findall(r"(?:GET|PUT|HEAD|POST|DELETE) /\S* HTTP/1.1", text), text

        yield since


def deliver(site, *names, job="interactions", **settings):
    for name in names:
        site.upload(name, log(name))
        site.lose_ledger()
        result = site.pipeline(job, **settings).run()
    site.lose_ledger()
    return result


def test_each_run_on_a_new_machine_goes_on_where_the_last_one_stopped(site):
    assert deliver(site, "a", "b", "c").processed == ["c"]
    assert site.counts() == one_off(log(*"abc"))
    status = site.pipeline().status()
    assert (status.batches, status.exit_code(max_age=600)) == (3, 0)


@pytest.mark.parametrize("export", ["{}/hits.csv", "delta:{}/hits"])
def test_an_idle_run_with_an_export_and_hooks_makes_ten_requests_and_no_index(
    site, sent, monkeypatch, export
):
    monkeypatch.setattr("floodmark.results.export.receipts.SERVER_TRUSTED_SECONDS", 0)
    settings = {"export": export.format(site.top), "after_commit": "true", "on_attention": "true"}
    deliver(site, "a", "b", **settings)
    monkeypatch.setattr("floodmark.ledger.index.Index.rebuild", None)
    sent()

    assert site.pipeline(**settings).run().batches == []
    others = [line for line in sent()[0] if "prefix=in%2F" not in line]
    assert len(others) <= 10, others
    assert not [line for line in others if "prefix=out%2Fbatches%2F&" in line]


@pytest.mark.parametrize("note", [None, b"{", "old"])
def test_a_lost_or_old_note_of_the_newest_batch_costs_only_a_listing(site, note):
    deliver(site, "a")
    old = site.objects()["published.json"]
    deliver(site, "b", "c")
    now = site.objects()["published.json"]
    site.storage.write("published.json", [old if note == "old" else note]) if note else site.lose(
        "published.json"
    )

    assert site.run().batches == []
    assert (site.objects()["published.json"], site.counts()) == (now, one_off(log(*"abc")))


def test_a_new_machine_notices_that_batches_were_restored_from_a_backup(site):
    deliver(site, "a", "b", job=CAT)
    site.lose("batches/000002")
    site.bucket.Object("in/b").delete()

    assert "as after a restore" in site.pipeline(CAT).run().warnings[0]
    assert site.lines() == log("a").splitlines()


def test_every_command_works_on_a_new_machine(site):
    deliver(site, "a", "b", "c")
    site.upload("a", log("corrected"))
    for command, status, said in [
        ("run", 3, "held"),
        ("status", None, "held"),
        ("why a", None, "held"),
        ("redo a", 0, ""),
        ("forget b", 0, ""),
        ("files --counted", 0, "in/c"),
        ("history", 0, ""),
        ("prune --fold", 0, ""),
        ("verify --deep", 0, ""),
        ("doctor", 0, "If-Match"),
        ("export --to hits.csv", 0, ""),
        ("report --to page.html", 0, ""),
        ("status --check", 0, ""),
    ]:
        site.lose_ledger()
        done = site.command(*command.split(), *site.flags, status=status)
        assert said in done.stdout + done.stderr, command
    assert site.counts() == one_off(log("corrected", "c"))
    assert "corrected" in site.command("query", "from result", *site.flags, status=0).stdout


def test_a_failure_that_no_hook_has_heard_of_outlives_its_machine(site):
    site.upload("a", log("a"))
    with pytest.raises(FloodmarkError):
        site.pipeline({"mapper": "false"}, on_attention="false").run()
    site.lose_ledger()
    assert "the last run failed" in site.pipeline(CAT).status().failures()[0]

    site.pipeline(CAT, on_attention="cat > heard").run()
    assert len(json.loads((site.folder / "heard").read_text())["failures"]) == 1


def test_a_run_on_another_machine_is_under_way_until_it_falls_silent(site):
    deliver(site, "a")
    site.upload("b", log("b"))
    with mock.patch("floodmark.log.attempt.Attempt.commit", side_effect=Crash), pytest.raises(Crash):
        site.run()
    site.lose_ledger()
    status = site.pipeline().status()
    assert (bool(status.running_since_ms), status.failures()) == (True, [])

    with mock.patch("time.time", return_value=time.time() + 600):
        assert "was killed" in site.pipeline().status().failures()[0]
        deliver(site, "c")
        assert site.pipeline().status().failures() == []
    assert ["was killed" in each.error for each in site.pipeline().history(failed=True)] == [True]


def test_a_long_run_keeps_showing_another_machine_that_it_lives(site):
    site.upload("a", log("a"))
    commit, later, seen = Attempt.commit, time.time() + 600, []

    def commit_much_later(attempt, manifest):
        with mock.patch("time.time", return_value=later):
            until(
                lambda: (
                    json.loads(read_small(attempt.output, "running.json"))["written_ms"] == int(later * 1000)
                )
            )
            seen.append(site.pipeline(ledger="other.db").status())
        return commit(attempt, manifest)

    with (
        mock.patch("floodmark.run.last_run._RENEWAL_SECONDS", 0.05),
        mock.patch.object(Attempt, "commit", commit_much_later),
    ):
        site.run()
    assert seen[0].running_since_ms
    assert seen[0].last_run is None


def test_the_sql_job_widens_a_type_and_keeps_its_input(site):
    job, settings = {"sql": "select k, n from input", "partition_by": "k"}, {"keep": "90d"}
    for name, text in {"a.csv": "k,n\nx y,1\n", "b.csv": "k,n\nz,1.5\n"}.items():
        site.upload(name, text)
        site.pipeline(job, **settings).run()
        site.lose_ledger()
    assert sorted(sql.rows_in(site.results())) == [("x y", 1.0), ("z", 1.5)]

    site.bucket.objects.filter(Prefix="in/").delete()
    site.pipeline(SUMS | {"sql": "select sum(n) from input"}, **settings).redo(everything=True)
    assert sql.rows_in(site.results()) == [(2.5,)]


REVIEWS = "Product Name,Price,Rating,Reviews\nPhone,100,5,{} is great\n"


@pytest.mark.parametrize(
    ("job", "text"),
    [
        ("reviews", REVIEWS),
        ({"mapper": "cat", "reducer": "uniq -c"}, "{}\nboth\n"),
        ({"mapper": "cat", "merge": "cat"}, "{}\t1\n"),
        ({"sql": "select k, median(n) as n from input group by k order by k"}, "k,n\n{},1\n"),
    ],
    ids=["reviews", "reducer", "merge", "recomputed"],
)
def test_a_job_gives_the_same_results_in_a_bucket_as_on_disk(site, job, text):
    local = Pipeline(job, f"{site.top}/in", site.folder / "local")
    for name in "abc":
        site.upload(f"{name}.csv", text.format(name))
        for pipeline in (local, site.pipeline(job)):
            assert pipeline.run().processed == [f"{name}.csv"]
        site.lose_ledger()
    for pipeline in (local, site.pipeline(job)):
        pipeline.forget("b.csv")

    assert site.objects("results") == {
        f"results/{file.name}": file.read_bytes() for file in (site.folder / "local/results").iterdir()
    }


@pytest.mark.parametrize("folder", ["out/results", "out"])
def test_a_pipeline_follows_another_in_the_same_bucket(site, folder):
    site.upload("a.csv", "k,n\nx,1\n")
    site.upload("b.csv", "k,n\nx,2\ny,4\n")
    first = site.pipeline({"sql": "from input"})
    second = Pipeline(SUMS, f"{site.top}/{folder}", f"{site.top}/sums", export=f"{site.top}/lake/sums.csv")

    def sums():
        assert second.run().exit_code == 0
        text = site.bucket.Object("lake/sums.csv").get()["Body"].read().decode("utf-8-sig")
        return list(csv.reader(io.StringIO(text)))[1:]

    first.run()
    assert sums() == [["x", "3"], ["y", "4"]]
    first.forget("b.csv")
    assert sums() == [["x", "1"]]
    assert [each.key for each in site.bucket.objects.filter(Prefix="lake/")] == ["lake/sums.csv"]


@pytest.mark.parametrize(("ending", "start"), [("parquet", b"PAR1"), ("xlsx", b"PK")])
def test_a_local_pipeline_exports_a_file_to_a_bucket(landing, bucket, ending, start):
    landing.put("a", log("a"))
    landing.run(export=f"s3://{bucket.name}/hits.{ending}")
    assert bucket.Object(f"hits.{ending}").get()["Body"].read().startswith(start)


def test_a_prefix_that_has_never_had_a_file_is_named(site):
    pipeline = Pipeline("interactions", f"{site.top}/typo", site.output)
    assert [f"{site.top}/typo has never had a file" in each for each in pipeline.run().warnings] == [True]
    assert any("nothing is in it" in finding.detail for finding in pipeline.doctor())


def test_only_the_wanted_bytes_of_a_large_object_are_fetched(site, sent):
    text = log(*(f"{n}-{'x' * 2000}" for n in range(5000))).encode()
    site.upload("app.log", text)
    source = site.pipeline()._context.source

    def fetched():
        return sum(int(last) + 1 - int(first) for first, last in re.findall(r"bytes=(\d+)-(\d+)", sent()[1]))

    assert b"".join(stored_range(source, "app.log", 5000, 5100)) == text[5000:5100]
    assert fetched() == 100
    assert b"".join(content_blocks(source, "app.log", len(text), len(text) - 50)) == text[-50:]
    assert 50 < fetched() < 5000
    assert b"".join(content_blocks(source, "app.log", len(text))) == text
    assert fetched() == len(text)


def test_an_object_that_is_replaced_between_two_ranges_is_never_a_mixture(site):
    site.upload("a", b"a" * 10_000)
    with site.pipeline()._context.source.open("a", 0, 10_000) as stream:
        assert stream.read(10) == b"a" * 10
        site.upload("a", b"b" * 10_000)
        with pytest.raises(Missing, match="replaced"):
            stream.read()


def test_each_request_agrees_to_pay_only_if_that_is_set(site, sent):
    site.upload("a", log("a"))
    sent()
    site.run(requester_pays=True)
    requests, text = sent()
    assert text.count("x-amz-request-payer: requester") == len(requests) > 0
    site.run()
    assert "x-amz-request-payer" not in sent()[1]


def test_an_object_that_is_denied_names_the_key_and_counts_once_it_can_be_read(site):
    from botocore.exceptions import ClientError

    def deny(**_):
        raise ClientError({"Error": {"Code": "AccessDenied"}}, "GetObject")

    site.upload("a", log("a"))
    pipeline = site.pipeline()
    with pipeline._context.source._reading() as client:
        client.meta.events.register("before-call.s3.GetObject", deny)
    (outcome,) = pipeline.run().files
    assert (outcome.action, "kms:Decrypt" in outcome.reason) == (Action.QUARANTINE, True)
    assert site.run().processed == ["a"]


def test_a_directory_bucket_is_listed_by_whole_folders(site, sent, monkeypatch):
    """Its own endpoints and sessions cannot be simulated, so an ordinary bucket is taken for one."""
    site.upload("2014/a", log("a"))
    pipeline = site.pipeline()
    for storage in (pipeline._context.source, pipeline._context.output):
        storage._has_directories = True
    sent()
    pipeline.run()
    site.upload("2014/b", log("b"))
    pipeline.run()

    assert [file.path for file in pipeline._context.source.starting("2014/b")] == ["2014/b"]
    prefixes = re.findall(r"[?&]prefix=([^& ]*)", "\n".join(sent()[0]))
    assert {prefix[-3:] for prefix in prefixes} == {"%2F"}
    assert site.counts() == one_off(log("a", "b"))


@pytest.mark.cluster
def test_yarn_counts_from_a_bucket_into_a_bucket_with_no_connector_on_the_nodes(site):
    settings = {
        "engine": "hadoop",
        "hadoop": BIN / "hadoop",
        "webhdfs": WEBHDFS,
        "ledger": LEDGER,
    }
    assert deliver(site, "a", **settings).applications
    assert site.counts() == one_off(log("a"))
    assert site.pipeline(**settings).verify().ok
    assert not Path(os.environ["XDG_STATE_HOME"], "floodmark").exists()
