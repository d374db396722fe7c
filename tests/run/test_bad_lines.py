"""Bad lines are always told, and too many of them need attention until they are dismissed."""

import json
import sys

import pytest

from floodmark import Action, SettingsError
from floodmark.engines.base import Outcome
from floodmark.engines.local import LocalEngine
from tests.support.landing import log

REJECTS = """awk '/^junk/ { print "reporter:reject:junk\\t" $0 > "/dev/stderr"; next } { print }'"""
REJECTS_UNNAMED = REJECTS.replace('junk\\t" $0', 'junk"')
JOBS = {
    "interactions": ("interactions", "ann{};bob;2014-01-17 10:00:00\n"),
    "reviews": ("reviews", "Phone {}\tRs. 9,999.00\tFlipkart\tGreat phone\n"),
    "load": ("load", "{};Ann\n"),
    "sql": ({"sql": "select count(*) from input", "pattern": r"(?P<n>\d+)"}, "{}\n"),
    "mapper": ({"mapper": REJECTS}, "{}\n"),
    "reducer": ({"mapper": "cat", "reducer": REJECTS}, "{}\n"),
    "mapper that names no line": ({"mapper": REJECTS_UNNAMED}, "{}\n"),
}


def lines(good, bad, first=0):
    return log(*(f"p{number}" for number in range(first, first + good))) + "junk\n" * bad


def attention(pipeline):
    return [each.path for each in pipeline.status().bad_lines if each.needs_attention]


def test_two_bad_lines_of_five_are_told_everywhere_but_need_no_attention(landing):
    landing.put("a.log", lines(3, 2))
    for_run = landing.command("run", "--quiet", *landing.flags, status=0)
    assert "a.log: 2 of its 5 lines are bad" in for_run.stderr
    assert landing.command("run", "--quiet", *landing.flags, status=0).stderr == ""
    status = landing.command("status", "--check", *landing.flags, status=0).stdout
    assert "bad lines    2 in 1 file" in status
    assert "a.log: 2 of its 5 lines are bad" in status
    assert "a.log: 2 of its 5 lines are bad" in landing.command("history", *landing.flags).stdout
    metrics = landing.command("status", "--prometheus", *landing.flags).stdout
    assert 'floodmark_bad_lines{pipeline="interactions"} 2\n' in metrics
    assert 'floodmark_bad_line_files{pipeline="interactions"} 0\n' in metrics
    landing.pipeline().write_report(page := landing.folder / "page.html")
    assert "All is well" in page.read_text()
    assert "2 bad lines" in page.read_text()


def test_more_need_attention_until_the_printed_command_dismisses_them(landing):
    landing.put("a.log", lines(7, 3))
    flags = [*landing.flags, "--on-attention", "cat >> heard"]
    said = landing.command("run", "--quiet", *flags, status=3).stderr
    assert "more than `max_bad_lines` allows" in said
    assert sum(landing.counts().values()) == 7
    landing.command("run", *flags, status=0)
    (heard,) = map(json.loads, (landing.folder / "heard").read_text().splitlines())
    assert [(each["path"], each["lines"]) for each in heard["bad_lines"]] == [("a.log", 3)]
    landing.command("status", "--check", *flags, status=3)
    metrics = landing.command("status", "--prometheus", *flags).stdout
    assert 'floodmark_bad_line_files{pipeline="interactions"} 1\n' in metrics
    landing.pipeline().write_report(page := landing.folder / "page.html")
    assert "1 file has too many bad lines" in page.read_text()

    assert "`floodmark dismiss a.log --job" in said
    assert "would dismiss a.log" in landing.command("dismiss", "a.log", "-n", *flags, status=0).stdout
    landing.command("status", "--check", *flags, status=3)
    assert "dismissed a.log" in landing.command("dismiss", "a.log", *flags, status=0).stdout
    assert "3 in 1 file" in landing.command("status", "--check", *flags, status=0).stdout
    landing.command("dismiss", "a.log", *flags, status=2)
    assert sum(landing.counts().values()) == 7
    assert landing.pipeline().verify().ok


@pytest.mark.parametrize("files", [1, 3])
@pytest.mark.parametrize(("job", "row"), JOBS.values(), ids=JOBS)
def test_it_holds_for_every_job(landing, monkeypatch, job, row, files):
    # Pig only passes on the rows that `load` has checked, and needs Java.
    monkeypatch.setattr(LocalEngine, "pig", lambda *_: Outcome([]))
    for number in range(files):
        rows = "".join(row.format(100 * number + each) for each in range(20))
        landing.put(f"{number}.log", rows + "junk\n" * 3 * (number == 0))
    pipeline = landing.pipeline(job, workers=1)
    result = pipeline.run()
    assert (result.exit_code, [(each.path, each.lines) for each in result.bad_lines]) == (3, [("0.log", 3)])
    assert (pipeline.status().exit_code(), attention(pipeline)) == (3, ["0.log"])
    assert [each.lines for each in pipeline.history()[-1].bad_lines] == [3]
    assert pipeline.dismiss("0.log").paths(Action.DISMISS) == ["0.log"]
    assert pipeline.status().exit_code() == 0


@pytest.mark.parametrize(
    ("good", "bad", "limit", "exit_code"),
    [(297, 3, "1%", 0), (296, 3, "1%", 3), (7, 3, "30%", 0), (998, 2, "0%", 0), (997, 3, "0.29 %", 3)],
)
def test_the_limit_is_a_share_and_two_lines_are_always_allowed(landing, good, bad, limit, exit_code):
    landing.put("a.log", lines(good, bad))
    assert landing.run(max_bad_lines=limit).exit_code == exit_code


@pytest.mark.parametrize("limit", [5, "0.01", "101%", "-1%", "nan%", "%", True])
def test_a_limit_that_is_no_percentage_is_refused(landing, limit):
    with pytest.raises(SettingsError, match=r"`max_bad_lines`: expected a share .* such as 1%"):
        landing.pipeline(max_bad_lines=limit)


def test_the_share_is_of_all_lines_so_far_however_many_runs_they_took(landing):
    landing.put("app.log", lines(400, 0))
    codes = [landing.run().exit_code]
    for number in range(5):
        landing.append("app.log", lines(1, 1, first=1000 + number))
        landing.lose_ledger()
        codes.append(landing.run().exit_code)
    assert codes == [0, 0, 0, 0, 0, 3]
    assert "5 of its 410 lines are bad" in landing.pipeline().status().bad_lines[0].reason


def test_attention_outlasts_good_growth_a_rotation_and_the_deletion(landing):
    pipeline = landing.pipeline()
    landing.put("app.log", lines(7, 3))
    pipeline.run()
    landing.append("app.log", lines(1000, 0, first=10))
    assert (pipeline.run().exit_code, attention(pipeline)) == (0, ["app.log"])
    landing.move("app.log", "app.log.1")
    landing.put("app.log", log("new"))
    assert (pipeline.run().exit_code, attention(pipeline)) == (0, ["app.log.1"])
    landing.remove("app.log.1")
    assert (pipeline.run().exit_code, attention(pipeline)) == (0, ["app.log.1"])
    pipeline.dismiss("app.log.1")
    assert attention(pipeline) == []


@pytest.mark.parametrize("job", ["interactions", {"mapper": REJECTS, "split": False}], ids=["range", "whole"])
def test_dismissed_lines_do_not_count_against_a_growing_file_but_new_ones_do(landing, job):
    pipeline = landing.pipeline(job)
    landing.put("app.log", lines(20, 3))
    pipeline.run()
    pipeline.dismiss("app.log")
    landing.append("app.log", lines(5, 2, first=100))
    assert pipeline.run().exit_code == 0
    landing.append("app.log", lines(5, 1, first=200))
    assert pipeline.run().exit_code == 3
    assert [each.lines for each in pipeline.status().bad_lines] == [6]


def test_bad_lines_leave_with_their_file_and_are_not_doubled_by_a_redo(landing):
    pipeline = landing.pipeline(on_change="replace")
    for number, name in enumerate(["corrected.log", "forgotten.log", "redone.log"]):
        landing.put(name, lines(7, 3, first=10 * number))
    pipeline.run()
    landing.put("corrected.log", lines(10, 0))
    assert pipeline.run().exit_code == 0
    pipeline.forget("forgotten.log")
    assert pipeline.redo("redone.log").exit_code == 3
    assert [(each.path, each.lines) for each in pipeline.status().bad_lines] == [("redone.log", 3)]


def test_lines_that_name_no_file_are_held_against_all_the_files_of_their_job(landing):
    landing.put("a.log", lines(5, 3))
    landing.put("b.log", lines(500, 0, first=10))
    result = landing.pipeline({"mapper": "cat", "reducer": REJECTS}).run()
    assert result.exit_code == 0
    assert "3 lines of it or of the files that were counted with it are bad" in result.bad_lines[0].reason


def test_a_script_that_gives_each_line_its_own_reason_does_not_swell_the_manifest(landing):
    script = "import sys\nfor n, line in enumerate(sys.stdin):\n"
    script += "    print(line) if n % 3 else print(f'reporter:reject:line {n}', file=sys.stderr)\n"
    (landing.folder / "map.py").write_text(script)
    landing.put("a.log", lines(9000, 0))
    assert landing.pipeline({"mapper": f"{sys.executable} map.py"}).run().bad_lines[0].lines == 3000
    assert (landing.output / "batches/000001/manifest.json").stat().st_size < 10_000
