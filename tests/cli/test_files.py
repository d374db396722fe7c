import gzip
import io
import json
import os
import random
import subprocess
import zipfile
from collections import Counter

import pytest

from floodmark import FloodmarkError, Pipeline, SettingsError
from tests.support.command import FLOODMARK
from tests.support.landing import BOUND_BY_MODES, log, one_off

DAY = 86_400
LONG = log(*(f"name{number}" for number in range(100)))


@pytest.fixture
def calls(landing, in_process):
    return landing.pipeline()


def states(pipeline):
    return {file.path: file.state for file in pipeline.files()}


def zipped(**members):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.mkdir("folder")
        for name, text in members.items():
            archive.writestr(name, text)
    return stream.getvalue()


def test_each_file_has_one_state(landing, calls):
    landing.put("adopted", log("adopted"), age=DAY)
    calls.adopt(before=round(os.path.getmtime(landing.input / "adopted")) + 10)
    for name in ("counted", "forgotten", "held", "dismissed", "deleted"):
        landing.put(name, log(name))
    landing.put("empty", "")
    landing.put("packed.gz", gzip.compress(log("packed").encode()))
    landing.put("junk.gz", "junk")
    landing.put(".hidden", log("hidden"))
    calls.run()
    landing.put("held", log("other"))
    landing.put("dismissed", log("another"))
    landing.remove("deleted")
    calls.run()
    calls.forget("forgotten")
    calls.dismiss("dismissed")
    landing.put("new", log("new"))
    assert states(calls) == {
        **dict.fromkeys(["counted", "empty", "packed.gz"], "counted"),
        **dict.fromkeys(["adopted", "dismissed", "forgotten"], "left-out"),
        "held": "held",
        "junk.gz": "quarantined",
        "new": "waiting",
    }
    assert [file.path for file in calls.files("held", "waiting")] == ["held", "new"]
    with pytest.raises(SettingsError, match="counted"):
        calls.files("count")


def test_growth_and_half_a_line_wait(landing, calls):
    landing.put("a", log("a"))
    calls.run()
    landing.append("a", log("b") + "c;hub;20")
    assert states(calls) == {"a": "waiting"}
    calls.run()
    assert states(calls) == {"a": "waiting"}
    landing.append("a", "14-01-17\n")
    calls.run()
    assert states(calls) == {"a": "counted"}


def test_half_a_line_that_was_rotated_away_is_not_counted_until_it_is_finished(landing, calls):
    landing.put("app.log", log("a"))
    calls.run()
    landing.append("app.log", log("b") + "c;hub;20")
    landing.move("app.log", "app.log.1")
    calls.run()
    assert states(calls) == {"app.log.1": "left-out"}
    landing.append("app.log.1", "14-01-17\n")
    calls.run()
    assert states(calls) == {"app.log.1": "counted"}


def test_a_late_line_break_is_no_gap_but_a_lost_byte_is(landing, in_process):
    lines = landing.pipeline({"mapper": "cat", "pack": True})
    for name in ("break", "byte", "mate"):
        landing.put(name, f"{name} one")
    lines.run()
    landing.remove("mate")
    landing.append("break", "\r\ntwo\n")
    landing.append("byte", "!\nthree\n")
    assert "one line is not counted" in lines.run().warnings[0]
    assert states(lines) == {"break": "counted", "byte": "left-out"}


def test_what_a_file_gains_does_not_vouch_for_its_start(landing, calls):
    landing.put("adopted", log("a"), age=DAY)
    calls.adopt(before="2100-01-01")
    landing.put("partly", log("b"))
    batch = calls.run().batches[0]
    landing.append("adopted", log("c"))
    landing.append("partly", log("d"))
    calls.run()
    calls.forget(batches=[batch])
    assert states(calls) == {"adopted": "left-out", "partly": "left-out"}
    calls.redo("adopted", "partly")
    assert set(states(calls).values()) == {"counted"}


def test_an_overwrite_that_keeps_the_size_and_the_time_is_seen(landing, calls):
    landing.put("a", log("a"), age=DAY)
    calls.run()
    landing.overwrite_quietly("a", log("b"))
    assert states(calls) == {"a": "waiting"}


def test_links_and_copies_count_as_far_as_they_are_proved(landing, calls):
    original = landing.put("app.log", LONG)
    os.link(original, landing.input / "hard")
    (outside := landing.folder / "outside").write_text(log("outside"))
    (landing.input / "soft").symlink_to(outside)
    (landing.input / "broken").symlink_to("nowhere")
    calls.run()
    assert states(calls) == dict.fromkeys(["app.log", "hard", "soft"], "counted") | {"broken": "quarantined"}

    outside.write_text(log("outside", "more"))
    for name in ("app.log", "hard", "broken"):
        landing.remove(name)
    assert states(calls) == {"soft": "waiting"}
    # It agrees with the log at every recorded point, and then goes its own way.
    landing.put("app.log.1", LONG[: LONG.index("name60;")] + log("unseen"))
    calls.run()
    assert ("unseen", "hub", "2014-01-17") not in landing.counts()
    assert states(calls) == {"app.log.1": "held", "soft": "counted"}


def test_a_zip_is_named_itself_and_only_if_all_of_it_counts(landing, calls):
    landing.put("good.zip", zipped(a=log("a"), b=log("b"), _SUCCESS=""))
    landing.put("ignored.zip", zipped(c=log("c"), _hidden=log("d")))
    landing.put("bad.zip", zipped(e=log("e"), f="not a log\n"))
    landing.put("forgotten.zip", zipped(g=log("g"), h=log("h")))
    landing.put("joined.zip", zipped(i=log("i")) + zipped(j=log("j")))
    landing.put("folder.zip/k", log("k"))
    calls.run()
    calls.forget("forgotten.zip/g")
    assert states(calls) == {
        **dict.fromkeys(["good.zip", "folder.zip/k"], "counted"),
        **dict.fromkeys(["ignored.zip", "forgotten.zip", "joined.zip"], "left-out"),
        "bad.zip": "quarantined",
    }
    with zipfile.ZipFile(landing.input / "good.zip", "a") as archive:
        archive.writestr("later", log("later"))
    assert states(calls)["good.zip"] == "waiting"


@pytest.mark.slow
def test_bad_lines_are_remembered_through_growth_rotation_and_folding(landing):
    calls = landing.pipeline()
    landing.put("app.log", LONG + "nonsense\n")
    landing.put("clean", log("c"))
    calls.run()
    landing.append("app.log", log("d"))
    landing.move("app.log", "app.log.1")
    landing.put("app.log", log("e"))
    calls.run()
    calls.prune(fold=True)
    assert states(calls) == {"app.log": "needed", "app.log.1": "bad-lines", "clean": "counted"}


def test_the_lines_that_a_script_rejects_are_bad_lines(landing):
    landing.put("a", "one\ntwo\nbad\n")
    landing.put("b", "three\n")
    mapper = """awk '/bad/ { print "reporter:reject:why\\t" $0 > "/dev/stderr"; next } 1'"""
    lines = landing.pipeline({"mapper": mapper, "pack": True})
    lines.run()
    assert states(lines) == {"a": "bad-lines", "b": "counted"}


@pytest.mark.slow
def test_the_rows_that_a_sql_job_rejects_are_bad_lines(landing):
    landing.put("a.csv", "page,hits\nhome,1\nhelp,2\nnews,many\n")
    landing.put("b.csv", "page,hits\nhome,3\n")
    hits = landing.pipeline(
        {"sql": "SELECT sum(hits) FROM input", "columns": {"page": "text", "hits": "integer"}}
    )
    hits.run()
    assert states(hits) == {"a.csv": "bad-lines", "b.csv": "counted"}
    assert hits.status().job_notes


def test_days_that_have_left_the_window_can_be_cleared_away(landing, in_process):
    def window(day):
        dated = landing.input / "{year}-{month:02d}-{day:02d}"
        return Pipeline("interactions", dated, landing.output, start_date=day, end_date=day)

    for day in (15, 16, 17, 18):
        landing.put(f"2014-01-{day}/log", log(f"d{day}"))
    for day in (16, 17, 18):
        window(f"2014-01-{day}").run()
    landing.append("2014-01-17/log", log("late"))
    assert list(states(window("2014-01-18")).values()) == ["left-out", "counted", "left-out", "counted"]


@pytest.mark.slow
def test_the_files_of_a_folder_that_cannot_be_listed_are_not_vouched_for(landing):
    landing.put("closed/a", log("a"))
    landing.run()
    (landing.input / "closed").chmod(0o300)
    try:
        assert (
            landing.command("files", "--counted", *landing.flags, through=BOUND_BY_MODES, status=0).stdout
            == ""
        )
    finally:
        (landing.input / "closed").chmod(0o700)


@pytest.mark.slow
def test_any_name_reaches_rm_whole_and_no_other_file_goes(landing, calls):
    names = ["-rf", "two words", "line\nyoung", os.fsdecode(b"caf\xe9")]
    for number, name in enumerate(names):
        landing.put(name, log(f"n{number}"), age=31 * DAY)
    landing.put("young", log("young"), age=29 * DAY)
    calls.run()
    landing.put("late", log("late"), age=31 * DAY)
    flags = ["files", "--counted", "--older-than", "30d", *landing.flags]

    refused = landing.command(*flags, status=1)
    assert (refused.stdout, "Give -0" in refused.stderr) == ("", True)
    assert len([json.loads(line) for line in landing.command(*flags, "--json").stdout.splitlines()]) == 4
    listed = subprocess.run([*FLOODMARK, *flags, "-0"], capture_output=True, check=True).stdout
    subprocess.run(["xargs", "-0", "rm"], input=listed, cwd=landing.input, check=True)
    assert sorted(os.listdir(landing.input)) == ["late", "young"]


def test_an_age_alone_is_refused_since_the_list_may_be_meant_for_rm(landing):
    assert "--counted" in landing.command("files", "--older-than", "30d", *landing.flags, status=2).stderr


def test_an_age_with_no_unit_is_not_taken_for_seconds(landing):
    assert (
        "30d" in landing.command("files", "--counted", "--older-than", "30", *landing.flags, status=2).stderr
    )


def test_a_file_of_two_pipelines_is_counted_when_both_have_counted_it(landing, in_process):
    (landing.folder / "floodmark.toml").write_text(
        "".join(
            f'[pipelines.{n}]\njob = "interactions"\ninput = "in"\noutput = "{n}"\n' for n in ("one", "two")
        )
    )
    file = landing.put("a", log("a"))
    landing.command("run", "one", status=0)
    assert landing.command("files", "--counted", status=0).stdout == ""
    assert landing.command("files", "--waiting", status=0).stdout == f"{file}\n"
    landing.command("run", "two", status=0)
    assert landing.command("files", "--counted", status=0).stdout == f"{file}\n"
    (landing.folder / "two/batches/000001/manifest.json").write_text("{")
    assert landing.command("files", "--counted", status=1).stdout == ""


def test_another_pipelines_results_are_never_offered_for_deletion(landing, in_process):
    landing.put("a", log("a"))
    landing.pipeline({"mapper": "cat"}).run()
    second = Pipeline("interactions", landing.results(), landing.folder / "second")
    assert states(second) == {"part-000001-00000": "waiting"}
    assert second.run().processed == ["part-000001-00000"]
    assert second.files() == []
    landing.pipeline({"mapper": "cat"}).forget("a")
    assert second.status().backlog_files == 1


def test_a_file_that_waits_for_its_marker_says_so(landing):
    landing.put("day/a", log("a"))
    (file,) = landing.pipeline(marker="_SUCCESS").files("waiting")
    assert "marker" in file.reason


def test_an_object_in_s3_is_named_by_its_url(landing, bucket):
    bucket.put_object(Key="in/a", Body=log("a").encode())
    calls = Pipeline("interactions", f"s3://{bucket.name}/in", landing.output)
    calls.run()
    assert [file.location for file in calls.files("counted")] == [f"s3://{bucket.name}/in/a"]
    bucket.put_object(Key="in/a", Body=log("b").encode())
    assert calls.files("counted") == []


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_every_line_of_a_counted_file_is_in_the_results_whatever_happened(landing, calls, seed):
    chance, serial, vouched = random.Random(seed), iter(range(10**6)), 0

    def lines():
        return log(*(f"n{next(serial)}" for _ in range(chance.choice([1, 3, 60]))))

    def copy(name, other):
        text = (landing.input / name).read_text()
        landing.put(other, text[: text.rfind("\n", 0, chance.randint(0, 2 * len(text))) + 1])

    steps = [
        lambda name: landing.append(name, lines()),
        lambda name: landing.append(name, lines()),
        lambda name: landing.put(name, lines()),
        lambda name: landing.move(name, f"{name[0]}.1"),
        lambda name: copy(name, chance.choice([f"{name[0]}.2", "copy"])),
        landing.remove,
        calls.forget,
        calls.redo,
        calls.dismiss,
        lambda name: calls.forget(batches=[chance.randint(1, 9)]),
        lambda name: calls.adopt("2100-01-01"),
        *[lambda name: calls.run()] * 5,
    ]
    for _ in range(60):
        try:
            chance.choice(steps)(chance.choice(["a", "b", *sorted(os.listdir(landing.input))]))
        except (FloodmarkError, FileNotFoundError):
            continue
        counts = landing.counts()
        for file in calls.files("counted"):
            assert one_off((landing.input / file.path).read_text()) - counts == Counter(), file
            vouched += 1
    assert vouched
