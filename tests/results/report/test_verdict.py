import time
from datetime import UTC, datetime
from unittest import mock

import pytest

from floodmark import FloodmarkError
from floodmark.common.remedies import Remedy
from floodmark.results.report.redaction import redacted
from tests.support.browsing import fits, on_first_screen
from tests.support.landing import log
from tests.support.pages import report

FAILS_ON_BAD = "import sys\nfor line in sys.stdin:\n    print(int(line))\n"


def at(day):
    """The clock stands at noon on that day of January 2030."""
    return mock.patch("time.time", return_value=datetime(2030, 1, day, 12, tzinfo=UTC).timestamp())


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
    assert verdict.endswith(r"ValueError: invalid literal for int() with base 10: '<b>two\n'")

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
    verdict = report(landing).verdict
    assert "The last run failed Last run 2030-01-02 12:00 UTC Last success 2030-01-01 12:00 UTC" in verdict


def test_waiting_files_need_attention_only_once_the_runs_have_stopped(landing):
    landing.put("1.log", log("a"))
    assert "No run is on record" in report(landing).verdict
    landing.run()
    with mock.patch("time.time", return_value=time.time() + 2 * 86_400):
        assert "All is well" in report(landing).verdict
        landing.put("2.log", log("b"))
        assert "Files are waiting, and no run has ended for over a day" in report(landing).verdict
    assert "All is well" in report(landing).verdict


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
    assert "No batch yet" in visit(report(landing).file, width=360).inner_text("main")
