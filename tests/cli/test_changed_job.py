"""The message for a changed job says what changed, and offers only what will work."""

import pytest

from floodmark import SettingsError, load
from floodmark.jobs.registry import make_job
from floodmark.log.records import Summary

SUMS = {"mapper": "cat", "merge": "cat"}
QUERY = {"sql": "select k, sum(n) as n from input group by k"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("before", "change", "can_be_accepted"),
    [
        (SUMS, {"mapper": "sort"}, True),
        (SUMS, {"partition_by": "day"}, False),
        (QUERY, {"sql": f"{QUERY['sql']} having sum(n) > 0"}, True),
        (QUERY, {"sql": "select k, max(n) as n from input group by k"}, False),
    ],
)
def test_accept_change_is_offered_only_if_it_will_be_granted(landing, before, change, can_be_accepted):
    landing.put("a.csv", "k\tn\na\t1\n")
    landing.pipeline(before).run()
    changed = landing.pipeline(before | change)
    with pytest.raises(SettingsError, match=r"changed since batch 1\..*redo --all") as refusal:
        changed.run()
    assert ("--accept-change" in str(refusal.value)) == can_be_accepted
    if can_be_accepted:
        assert changed.run(accept_change=True).batches == [2]
    else:
        assert changed.redo(everything=True).batches == [2]


def refusal_of(pipeline):
    with pytest.raises(SettingsError, match="The job has changed") as refusal:
        pipeline.run()
    return str(refusal.value)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("job", "change", "options", "parts"),
    [
        ("interactions", None, {"timezone": "Asia/Tokyo"}, "the option `timezone`"),
        (
            "reviews",
            None,
            {"margin": 0.2},
            "the option `margin`",
        ),
        (SUMS, {"mapper": "sort"}, {"token": "hunter2"}, "the key `mapper` and the option `token`"),
        (SUMS, {"environment": {"KEY": "hunter2"}}, {}, "the variable `KEY`"),
        (QUERY, {"sql": f"{QUERY['sql']} having n > 0"}, {"null": "x"}, "the query and the option `null`"),
        (QUERY, {"columns": {"n": "integer"}}, {}, "the key `columns`"),
    ],
)
def test_the_message_names_what_changed_and_no_value_is_stored(landing, job, change, options, parts):
    texts = {"interactions": "ann;bob;2014-02-01\n", "reviews": "product,comment\npen,good\n"}
    landing.put("a.csv", "k\tn\na\t1\n" if change else texts[job])
    landing.pipeline(job).run()
    changed = landing.pipeline(job | change if change else job, options=options)

    said = refusal_of(changed)
    assert f"It differs in {parts}. " in said
    assert "`keep`" in said
    changed.run(accept_change=True)
    assert not any("hunter2" in file.read_text() for file in landing.output.glob("batches/*/manifest.json"))


@pytest.mark.slow
def test_a_change_is_said_to_hold_for_earlier_rows_only_while_all_were_read_alike(landing):
    query = "select t::date as day, median(n) from input where n > {} group by 1"
    landing.put("a.csv", "t,n\n2014-01-17T23:00:00Z,5\n")
    landing.pipeline({"sql": query.format(0)}).run()

    for least, zone, holds in [(1, "UTC", True), (1, "Asia/Tokyo", False), (2, "Asia/Tokyo", False)]:
        changed = landing.pipeline({"sql": query.format(least)}, options={"timezone": zone})
        claim = "holds for the earlier rows too" if holds else "Earlier rows stay as they were read"
        assert claim in refusal_of(changed)
        changed.run(accept_change=True)
        assert claim in changed.status().job_notes[-1]


@pytest.mark.slow
def test_another_timezone_is_refused_where_it_would_move_stored_rows_between_partitions(landing):
    job = {"sql": "select t::date as day, median(n) from input group by 1", "partition_by": "day"}
    landing.put("a.csv", "t,n\n2014-01-17T23:30:00Z,5\n")
    landing.pipeline(job, options={"timezone": "Europe/London"}).run()

    assert "cannot be accepted" in refusal_of(landing.pipeline(job, options={"timezone": "Europe/Oslo"}))


@pytest.mark.slow
def test_an_output_of_the_last_release_shows_an_added_option(tmp_path, release_2):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.csv").write_text("k,n\na,1\n")
    settings = tmp_path / "floodmark.toml"
    pipeline = '[pipelines.p]\ninput = "in"\noutput = "out"\nsettle = 0\n'
    pipeline += 'job = { sql = "select median(n) from input" }\n'
    settings.write_text(pipeline)
    release_2("run", cwd=tmp_path)

    settings.write_text(pipeline + 'options = { timezone = "Asia/Tokyo" }\n')
    assert "It differs in the option `timezone`." in refusal_of(load(settings)["p"])
    settings.write_text(pipeline.replace("median", "mode"))
    assert "has no record" in refusal_of(load(settings)["p"])


@pytest.mark.parametrize(
    ("job", "options", "parts"),
    [
        ("load", {"schema": "a:int, b:int"}, ["the option `schema`"]),
        ({"pig": "mine"}, {"least": 1}, ["the Pig script", "the option `least`"]),
        ({"smr": "mine"}, {}, ["the file `mine`"]),
    ],
)
def test_the_other_kinds_of_job_know_their_parts(tmp_path, job, options, parts):
    (tmp_path / "mine").write_text("one")
    recorded = Summary(job_parts=make_job(job, {}, tmp_path, {}).part_digests())
    (tmp_path / "mine").write_text("two")

    assert make_job(job, options, tmp_path, {}).changed_parts(recorded) == parts
