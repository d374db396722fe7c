"""The commit in a bucket, on a real server. A step lies before each request that writes."""

import itertools
import os
from contextlib import ExitStack, suppress

import pytest

from floodmark.plan.decisions import Request, Selection
from floodmark.run.loop import run
from floodmark.storage.s3_output import S3Output
from tests.support.command import Running
from tests.support.landing import log, one_off
from tests.support.proxy import Fault, Proxy
from tests.support.tripwire import Crash, Tripwire, crash

WRITES = ("PutObject", "CopyObject", "DeleteObject", "DeleteObjects")
CAT = {"mapper": "cat"}
JOBS = pytest.mark.parametrize("job", ["interactions", CAT], ids=["totals", "parts"])


@pytest.fixture
def site(real_s3_landing, monkeypatch):
    """The probe has tests of its own, and a race takes this server seconds."""
    monkeypatch.setattr(S3Output, "require_atomic_commits", lambda _: None)
    return real_s3_landing


def stopped_at_each_step(site, job, sprung, request=Request()):  # noqa: B008
    """Each try starts from a copy of the output as it is now, on a machine with no ledger."""
    saved = site.objects()
    for step in itertools.count():
        site.lose_ledger()
        tripwire, context = Tripwire(step, sprung), site.pipeline(job)._context
        with context.output._writing() as client:
            for name in WRITES:
                client.meta.events.register(
                    f"before-call.s3.{name}", lambda at=name, on=tripwire, **_: on._pass(f"before {at}")
                )
        with suppress(Crash):
            run(context, request)
        context.ledger.close()
        if tripwire.where is None:
            assert step >= 5  # A batch that only withdraws a part writes no more.
            return
        yield f"{step}, {tripwire.where}"
        site.output = f"{site.top}/try-{step}"
        site.storage = S3Output(site.output)
        for path, content in saved.items():
            site.storage.write(path, [content])


def check(site, job, names, where):
    if job == CAT:
        assert site.lines() == sorted(log(*names).splitlines()), where
    else:
        assert site.counts() == one_off(log(*names)), where


def deliver(site, job, *names):
    for name in names:
        site.put(name, log(name))
        site.pipeline(job).run()


@JOBS
@pytest.mark.parametrize("what", ["first run", "later run", "forget"])
def test_a_crash_at_any_write_is_made_good_by_a_new_machine(site, job, what):
    deliver(site, job, *"ab" * (what != "first run"))
    site.put("c", log("c"))
    request = Request(forget=Selection(frozenset("a"))) if what == "forget" else Request()
    expected = {"first run": "c", "later run": "abc", "forget": "bc"}[what]
    for where in stopped_at_each_step(site, job, crash, request):
        site.lose_ledger()
        pipeline = site.pipeline(job)
        if request.forget:
            pipeline.forget("a")
        pipeline.run()
        check(site, job, expected, where)
        assert pipeline.verify().ok, where


@JOBS
def test_a_run_that_stalls_at_any_write_and_wakes_after_a_fold_changes_no_result(site, job):
    """After the `forget`, the total has the very bytes, and so the ETag, that the stalled run has seen."""
    deliver(site, job, "a")
    site.put("b", log("b"))
    results = {}

    def overtake():
        other = site.pipeline(job, ledger=site.folder / "other.sqlite")
        other.run()
        other.forget("b")
        assert other.prune(fold=True).folded >= 2
        results.update(site.objects("results"))

    for where in stopped_at_each_step(site, job, overtake):
        assert site.objects("results") == results, where
        check(site, job, "a", where)
        assert site.pipeline(job).run().batches == [], where
        assert site.pipeline(job).verify().ok, where
        results.clear()
        (site.folder / "other.sqlite").unlink()


def test_a_part_that_is_withdrawn_while_the_server_copies_it_does_not_come_back(site):
    deliver(site, CAT, "a")
    site.put("b", log("b"))
    context = site.pipeline(CAT)._context

    def slow_copy(path, to, condition):
        taken = site.objects()[path]
        site.pipeline(CAT, ledger=site.folder / "other.sqlite").forget("b")
        context.output._put(to, taken, condition)

    context.output._copy = slow_copy
    assert run(context, Request()).batches == [2]
    check(site, CAT, "a", "")


@pytest.mark.parametrize("request_", [b'{"format":3,', b"x-amz-copy-source"], ids=["commit", "copy"])
@pytest.mark.parametrize("attempts", ["1", "3"], ids=["once", "retried"])
def test_a_lost_reply_counts_nothing_twice(site, seaweed_port, monkeypatch, request_, attempts):
    deliver(site, "interactions", "a")
    site.put("b", log("b"))
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", attempts)
    with Proxy(seaweed_port) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)
        proxy.fail(Fault.LOSE_REPLY, request_)
        # The commit is found by its token. Without a retry, the next run finishes the copy.
        site.command("run", *site.flags, status=int(attempts == "1" and b"copy" in request_))
        assert not proxy.faults_left
        assert site.run().batches == []
        assert site.pipeline().status().batches == 2
        check(site, "interactions", "ab", "")


def test_sixteen_runs_on_sixteen_machines_count_each_file_once(site):
    deliver(site, "interactions", "first")
    names = [f"f{number}" for number in range(4)]
    for name in names:
        site.put(name, log(name))
    with ExitStack() as stack:
        machines = (os.environ | {"XDG_STATE_HOME": f"{site.folder}/{number}"} for number in range(16))
        runs = [
            stack.enter_context(Running("run", *site.flags, "--max-files=1", env=each)) for each in machines
        ]
        assert [each.wait(600) for each in runs] == [0] * 16, [each.stderr_text() for each in runs]

    check(site, "interactions", ["first", *names], "")
    assert site.pipeline().status().batches == 5
    assert site.pipeline().verify(deep=True).ok
