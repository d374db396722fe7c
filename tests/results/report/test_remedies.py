"""What the page says of a trouble can be read, and the command beside it works when it is copied."""

import contextlib

import pytest

from floodmark import FloodmarkError, load
from tests.support.command import floodmark
from tests.support.landing import log
from tests.support.manual import shell
from tests.support.pages import report

ODD = "-it's  an `odd` $one"
TWO = "".join(
    f'[pipelines.{name}]\njob = "interactions"\ninput = "in"\noutput = "{name}"\n' for name in ("one", "two")
)


def copied(page, start, nth=0):
    """What selecting a command gives, which is not its markup's text if spaces collapse."""
    code = page.locator("code:visible", has_text=start).nth(nth)
    return code.evaluate("code => { getSelection().selectAllChildren(code); return String(getSelection()) }")


@pytest.fixture
def site(landing):
    """Runs a command for the settings of two pipelines, which are not in the usual file."""
    (landing.folder / "my  own.toml").write_text(TWO)
    (landing.folder / "elsewhere").mkdir()
    return lambda *words: floodmark(*words, "-c", "my  own.toml", cwd=landing.folder, status=None)


def opened(landing, site, visit):
    site("report", "--to", "page.html")
    page = visit(landing.folder / "page.html")
    page.get_by_role("link", name="two").click()
    page.locator("#pipeline-two").wait_for()
    return page


def exit_codes(landing):
    return [each.status().exit_code() for each in load(landing.folder / "my  own.toml").values()]


def test_the_commands_for_held_quarantined_and_flawed_files_work_for_one_pipeline(landing, site, visit):
    landing.put(f"{ODD}.log", log("a"))
    site("run")
    landing.put(f"{ODD}.log", log("b"))
    landing.put(f"{ODD}.gz", b"\x1f\x8b\x08 cut short", age=600)
    landing.put(f"{ODD}\n.txt", log(*"cdefgh") + "nonsense\n" * 3)
    site("run")
    page = opened(landing, site, visit)
    commands = [copied(page, "floodmark redo"), *(copied(page, "floodmark dismiss", at) for at in (1, 2))]
    shell("\n".join(commands), landing.folder / "elsewhere")
    assert exit_codes(landing) == [3, 0]


def test_the_commands_for_no_run_and_for_a_changed_job_work_for_one_pipeline(landing, site, visit):
    landing.put("a.log", log("a"))
    page = opened(landing, site, visit)
    shell("\n".join(copied(page, "floodmark run", at) for at in (0, 1)), landing.folder / "elsewhere")
    assert exit_codes(landing) == [1, 0]

    site("run")
    (landing.folder / "my  own.toml").write_text(TWO.replace("\ninput", "\noptions.undirected = true\ninput"))
    site("run")
    page = opened(landing, site, visit)
    commands = [copied(page, "floodmark history"), copied(page, "floodmark redo --all")]
    assert "has changed" in shell("\n".join(commands), landing.folder / "elsewhere")
    assert exit_codes(landing) == [1, 0]
    assert "All is well" in opened(landing, site, visit).inner_text("#pipeline-two .verdict")


def test_a_word_that_only_looks_like_a_secrets_name_leaves_the_cause_on_the_page(landing, visit):
    landing.put("auth.log", "-3\n")
    pipeline = landing.pipeline({"mapper": 'read n; echo "auth.log: bad passenger_count: $n" >&2; exit 1'})
    with contextlib.suppress(FloodmarkError):
        pipeline.run()
    verdict = visit(report(landing, pipeline).file).inner_text(".verdict")
    assert ("auth.log: bad passenger_count: -3" in verdict, "***" in verdict) == (True, False)


@pytest.mark.parametrize(("key", "is_shown"), [("author", True), ("token", False)])
def test_a_bad_line_keeps_its_remedy_whether_or_not_it_holds_a_secret(landing, key, is_shown):
    landing.put("a.log", f"""{{"{key}": "x'. Hunter2"}}\n""" * 5)
    landing.run()
    reason = landing.pipeline().status().quarantined[0].reason
    found = report(landing)
    assert ("Hunter2" in reason, "Hunter2" in found.source) == (True, is_shown)
    assert reason.partition("}'. ")[2].partition(" `")[0] in found.verdict
    assert "To leave it out, run cd" in found.verdict
