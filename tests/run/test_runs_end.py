"""A run plans again when a job shows a file to be unsound. It must end, whatever the writers do meanwhile."""

from itertools import count

import pytest

from floodmark import Action, Busy, FloodmarkError
from floodmark.engines.base import TasksCannotRead
from floodmark.run.batch.groups import GroupRunner
from tests.support.landing import log

HITS = {"sql": "select count(*) as hits from input", "format": "combined"}
HIT = '10.0.0.1 - - [17/Jan/2014:10:00:00 +0000] "GET /{} HTTP/1.1" 200 5 "-" "curl"\n'
ERROR = "2014/01/17 10:00:00 [error] 7#7: *{} open() failed\n"


@pytest.fixture
def after_each_job(monkeypatch):
    """Takes a function that gets the job's number. The test fails if jobs go on and on."""

    def install(act):
        numbers, run = count(1), GroupRunner.run

        def run_and_act(*arguments):
            number = next(numbers)
            assert number < 200, "The run does not end."
            record = run(*arguments)
            act(number)
            return record

        monkeypatch.setattr(GroupRunner, "run", run_and_act)

    return install


def errors(first, last):
    return "".join(map(ERROR.format, range(first, last)))


@pytest.fixture
def logs(landing):
    landing.put("access.log", HIT.format("a") + HIT.format("b"))
    # Its first line passes for a hit, so only the job can show what the file is.
    landing.put("error.log", HIT.format("c") + errors(0, 20))
    return landing


def test_a_file_of_bad_lines_that_keeps_growing_is_quarantined(logs, after_each_job):
    after_each_job(lambda number: logs.append("error.log", ERROR.format(100 + number)))
    result = logs.pipeline(HITS).run()
    assert (result.processed, result.paths(Action.QUARANTINE)) == (["access.log"], ["error.log"])


def test_a_log_that_every_run_quarantines_anew_names_the_setting_that_ends_it(logs):
    logs.pipeline(HITS).run()
    logs.append("error.log", ERROR.format(100))
    (file,) = logs.pipeline(HITS).run().files
    assert (file.action, "`exclude`" in file.reason) == (Action.QUARANTINE, True)
    logs.append("error.log", ERROR.format(101))
    pipeline = logs.pipeline(HITS, exclude="error.log")
    assert (pipeline.run().exit_code, pipeline.status().quarantined) == (0, [])


def test_a_file_that_has_since_gained_mostly_good_lines_is_judged_afresh(logs, after_each_job):
    good = "".join(map(HIT.format, range(100)))
    after_each_job(lambda number: number == 1 and logs.append("error.log", good))
    assert logs.pipeline(HITS).run().processed == ["access.log", "error.log"]


def test_bad_files_that_keep_arriving_are_left_to_the_next_run(logs, after_each_job):
    def deliver(number):
        logs.put(f"more-{number}.log", HIT.format(number) + errors(100 * number, 100 * number + 20))

    after_each_job(deliver)
    result = logs.pipeline(HITS).run()
    assert (result.processed, result.paths(Action.QUARANTINE)) == (["access.log"], ["error.log"])
    assert "more-1.log" in logs.pipeline(HITS).run().paths(Action.QUARANTINE)


def test_a_bad_file_that_is_never_the_same_twice_fails_the_run_with_a_remedy(logs, after_each_job):
    after_each_job(lambda number: (logs.input / "error.log").touch())
    with pytest.raises(FloodmarkError, match=r"error\.log changed each time .* `exclude`"):
        logs.pipeline(HITS).run()
    assert logs.pipeline(HITS, exclude="error.log").run().processed == ["access.log"]


def test_tasks_that_cannot_read_get_one_more_try(landing, after_each_job):
    def fail(number):
        raise TasksCannotRead("no python3")

    landing.put("a.log", log("a"))
    after_each_job(fail)
    with pytest.raises(FloodmarkError, match="no python3"):
        landing.run()


@pytest.mark.slow
def test_a_run_that_loses_every_race_leaves_the_work_to_the_winner(landing, after_each_job, monkeypatch):
    landing.put("a.log", log("a"))
    after_each_job(lambda number: None)
    monkeypatch.setattr("floodmark.log.attempt.commit", lambda *_: False)
    with pytest.raises(Busy, match="Another run"):
        landing.run()
