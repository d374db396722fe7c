import time
from datetime import UTC, datetime
from unittest import mock

import pytest

from floodmark import FloodmarkError, Pipeline, write_report
from floodmark.common.remedies import Remedy
from floodmark.results.report.redaction import redacted
from tests.support.browsing import fits, on_first_screen
from tests.support.command import Running
from tests.support.landing import log
from tests.support.pages import report

FAILS_ON_BAD = "import sys\nfor line in sys.stdin:\n    print(int(line))\n"


def at(day):
    """The clock stands at noon on that day of 2030."""
    first = datetime(2030, 1, 1, 12, tzinfo=UTC).timestamp()
    return mock.patch("time.time", return_value=first + (day - 1) * 86_400)


def failed_after_a_success(landing, mapper="python3 mapper.py"):
    (landing.folder / "mapper.py").write_text(FAILS_ON_BAD)
    pipeline = landing.pipeline({"mapper": mapper})
    landing.put("1.txt", "1\n")
    with at(1):
        pipeline.run()
    landing.put("2.txt", "<b>two\n")
    with at(2), pytest.raises(FloodmarkError):
        pipeline.run()
    return pipeline


def test_a_sound_pipeline_is_well_and_says_when_it_last_ran(landing):
    landing.put("1.log", log("a"))
    with at(1):
        landing.run()
    with at(5):
        landing.run()
    assert report(landing).verdict == (
        "✓ All is well Last run 2030-01-05 12:00 UTC Last success 2030-01-05 12:00 UTC Backlog 0 files"
    )


def test_a_failed_run_shows_the_scripts_own_error_until_a_run_succeeds(landing):
    pipeline = failed_after_a_success(landing)
    verdict = report(landing, pipeline).verdict
    assert "The last run failed Last run 2030-01-02 12:00 UTC Last success 2030-01-01 12:00 UTC" in verdict
    assert "failed with exit status 1 while reading '2.txt'" in verdict
    assert r"ValueError: invalid literal for int() with base 10: '<b>two\n' Once the cause is" in verdict

    landing.remove("2.txt")
    with at(3):
        pipeline.run()
    found = report(landing, pipeline)
    assert "All is well" in found.verdict
    assert "The newest failed runs 2030-01-02 12:00 UTC, exit 1 The mapper" in found.text


def test_a_run_that_could_not_reach_the_ledger_is_the_last_run(landing):
    landing.put("1.log", log("a"))
    with at(1):
        landing.run()
    ledger = landing.output / "ledger.sqlite"
    kept = ledger.rename(landing.folder / "kept")
    ledger.mkdir()
    with at(2), pytest.raises(FloodmarkError):
        landing.run()
    ledger.rmdir()
    kept.rename(ledger)
    with at(2):
        verdict = report(landing).verdict
        assert landing.pipeline().status().exit_code() == 1
    assert "The last run failed Last run 2030-01-02 12:00 UTC Last success 2030-01-01 12:00 UTC" in verdict


@pytest.mark.parametrize(
    ("runs", "well", "late"),
    [
        ([1], 2, 3),
        ([1, 2, 3, 4], 5, 6),
        ([1, 8, 15, 16], 24, 28),
        ([1, 32, 60], 95, 110),
        ([1, 2, 32, 33], 34, 35),
    ],
    ids=["once", "daily", "weekly and once by hand", "monthly", "daily with an outage"],
)
def test_a_run_is_overdue_by_the_pipelines_own_rhythm(landing, runs, well, late):
    landing.put("1.log", log("a"))
    assert "No run is on record" in report(landing).verdict
    for day in runs:
        with at(day):
            landing.run()
    with at(well):
        assert "All is well" in report(landing).verdict
    with at(late):
        assert f"! No run has ended for {late - runs[-1]} days" in report(landing).verdict


def test_the_batches_show_the_rhythm_where_the_ledger_is_lost(landing):
    for day in (1, 8, 15):
        landing.put(f"{day}.log", log(f"a{day}"))
        landing.lose_ledger()
        with at(day):
            landing.run()
    with at(22):
        assert "All is well" in report(landing).verdict


@pytest.mark.parametrize("several", [False, True])
def test_a_page_that_nobody_writes_any_more_stops_saying_that_all_is_well(landing, visit, several):
    other = Pipeline("interactions", landing.input, landing.folder / "other", name="other")
    pipelines = [landing.pipeline(), other][: 1 + several]
    with at(1):
        for each in pipelines:
            each.run()
        write_report(pipelines, landing.folder / "report.html")
    page = visit(landing.folder / "report.html")
    assert "All is well" in page.inner_text("main")
    page.clock.set_fixed_time(datetime(2030, 1, 31, tzinfo=UTC))
    page.reload()
    assert "All is well" not in page.inner_text("main")
    assert "This page is out of date" in page.locator(".verdict.attention:visible").inner_text()


def test_a_run_under_way_is_well_and_a_killed_one_is_not(landing, visit):
    landing.put("1.txt", "1\n")
    mapper = "touch $HOLD.began; while [ -e $HOLD ]; do sleep 0.05; done; cat".replace(
        "$HOLD", str(hold := landing.folder / "hold")
    )
    hold.touch()
    pipeline = landing.pipeline({"mapper": mapper}, on_attention="cat > heard")
    with Running("run", "--mapper", mapper, "--input", landing.input, "--output", landing.output) as run:
        try:
            while not hold.with_suffix(".began").exists():
                assert run.poll() is None
                time.sleep(0.02)
            assert "All is well Running since" in report(landing, pipeline).verdict
            run.kill()
            run.wait()
        finally:
            hold.unlink()
    page = visit(report(landing, pipeline).file, width=390)
    assert on_first_screen(page, "The last run failed")
    assert on_first_screen(page, "was killed")
    assert pipeline.status().exit_code() == 1

    pipeline.run()
    assert "All is well Last run" in report(landing, pipeline).verdict
    assert ["was killed" in each.error for each in pipeline.history(failed=True)] == [True]
    assert "was killed" in (landing.folder / "heard").read_text()


def test_a_command_ends_a_failure_only_if_it_has_mended_it(landing):
    pipeline = failed_after_a_success(landing)
    pipeline.redo("1.txt")
    assert pipeline.status().exit_code() == 1
    pipeline.forget("2.txt")
    assert pipeline.status().exit_code() == 0


@pytest.mark.parametrize("refused", [True, False])
def test_redoing_all_with_a_mended_job_ends_the_failure(landing, refused):
    failed_after_a_success(landing)
    pipeline = landing.pipeline({"mapper": "cat"})
    with at(3):
        if refused:
            with pytest.raises(FloodmarkError, match="redo --all"):
                pipeline.run()
        pipeline.redo(everything=True)
        assert "All is well" in report(landing, pipeline).verdict
        assert pipeline.status().exit_code() == 0


def test_an_input_that_is_gone_fails_the_verdict(landing):
    landing.put("1.log", log("a"))
    landing.run()
    landing.input.rename(landing.folder / "elsewhere")
    verdict = report(landing).verdict
    assert ("✕ The input cannot be listed" in verdict, "Backlog unknown" in verdict) == (True, True)


def test_no_secret_of_a_failed_run_reaches_the_page(landing, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "from-the-environment")
    mapper = "echo $SHOP_API_KEY >&2; python3 mapper.py --token in-the-command"
    found = report(landing, failed_after_a_success(landing, mapper))
    assert "--token *** failed with exit status 1 while reading '2.txt': *** Traceback" in found.verdict
    assert ("in-the-command" in found.source, "from-the-environment" in found.source) == (False, False)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("at postgresql://ann:p@ss@db/x\nnext", "at postgresql://***@db/x\nnext"),
        ("POST https://hooks.example.com/T0/B0/abc gave 404", "POST https://hooks.example.com/*** gave 404"),
        ('    PASSWORD = "two words"', '    PASSWORD = "***"'),
        ("The mapper `curl -u ann:abc x` failed with", "The mapper `curl -u ann:*** x` failed with"),
        ("sent Bearer abc", "sent Bearer ***"),
        ("{'db_password': 'abc'}\nKeyError: 'day'", "{'db_password': ***\nKeyError: 'day'"),
        (f"run {Remedy('redo', 'key=1/a.log')}; or",) * 2,
    ],
)
def test_a_secret_is_hidden_and_the_rest_of_the_error_is_kept(text, shown):
    assert redacted(text) == shown


@pytest.mark.parametrize("scripts", [True, False])
def test_the_first_screen_of_a_phone_has_the_held_file_and_its_remedy(landing, visit, scripts):
    landing.put("monday.log", log("a"))
    landing.run()
    landing.put("monday.log", log("b"))
    landing.run()
    page = visit(report(landing).file, width=390, scripts=scripts)
    for text in ("1 file is held", "Last run", "Last success", "floodmark redo monday.log --keep-old"):
        assert on_first_screen(page, text)
    assert page.is_visible(".busiest") == (not scripts)
    assert page.is_visible("[name=search]") == scripts
    assert fits(page)


def test_the_first_screen_has_the_end_of_a_long_error_and_its_age(landing, visit):
    pipeline = failed_after_a_success(landing, "seq 100 >&2; python3 mapper.py")
    page = visit(report(landing, pipeline).file, width=390)
    assert on_first_screen(page, "ValueError: invalid literal")
    assert fits(page)
    page.clock.set_fixed_time(datetime(2030, 1, 2, 15, tzinfo=UTC))
    page.reload()
    assert page.locator(".runs .ago").all_text_contents() == [" (3 hours ago)", " (27 hours ago)"]


def test_a_page_with_no_batch_opens(landing, visit):
    landing.put("1.log", log("a"))
    assert "No batch yet" in visit(report(landing).file, width=360).inner_text("main")
