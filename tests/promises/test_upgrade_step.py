"""The upgrade itself: readers do without it, and no kill, rival or restore makes it lose anything."""

import itertools
import json
import shutil
from collections import Counter

import pytest

from floodmark import load
from floodmark.log.reading import Log
from floodmark.log.records import FORMAT
from floodmark.plan.decisions import Request
from floodmark.run.recovery import recovered
from tests.promises.old_site import Site
from tests.support.chain import tripped
from tests.support.tripwire import Tripwire, crash

pytestmark = pytest.mark.slow

HALF_APPLIED = "floodmark.storage.local.LocalStorage.move"


def pipeline(site):
    return load(site.settings)[site.name]


def begun(landing, release, job="interactions", more=""):
    site = Site(landing, release, job, more)
    for name in ("a", "b"):
        site.deliver(name, name)
        site.old("run")
    return site


def at_each_step(site, sprung, operation):
    """Yields where the tripwire sprang, each time from the same output."""
    output = site.files.output
    shutil.copytree(output, saved := site.files.folder / "saved")
    for step in itertools.count():
        tripwire = Tripwire(step, sprung)
        operation(tripwire)
        if tripwire.where is None:
            return
        yield tripwire.where
        shutil.rmtree(output)
        shutil.copytree(saved, output)


@pytest.mark.parametrize("dies_at", ["", HALF_APPLIED], ids=["applied", "half applied"])
def test_commands_that_only_read_work_before_the_upgrade_and_write_nothing(landing, release, dies_at):
    site = begun(landing, release, more='export = "calls.csv"')
    site.deliver("c", "c")
    site.old("run", dies_at=dies_at)
    site.deliver("new", "new")
    before = landing.snapshot()

    def said(*command):
        return json.loads(site.new(*command, "--json").stdout)

    assert (said("status")["batches"], said("status")["backlog_files"]) == (3, 1)
    assert "batch 2" in site.new("why", "b").stdout
    assert site.new("files", "--counted").stdout.split() == [str(landing.input / name) for name in "abc"]
    assert len(site.new("history", "--json").stdout.splitlines()) == 3
    assert said("run", "--dry-run")["processed"] == ["new"]
    assert "3 files give the stored output again" in site.new("verify", "--deep", status=bool(dies_at)).stdout
    for command in ("redo a --dry-run", "forget a --dry-run", "prune --fold --dry-run"):
        site.new(*command.split())
    site.new("report", "--to", page := landing.folder / "page.html")

    page.unlink()
    assert landing.snapshot() == before


@pytest.mark.parametrize("job", ["interactions", "cat"])
def test_a_kill_at_any_step_loses_nothing(landing, release, job):
    site = begun(landing, release, job)
    site.grow("a", "grown")
    site.old("run", dies_at=HALF_APPLIED)
    for name in "ab":
        landing.remove(name)
    seen = set()

    for where in at_each_step(site, crash, lambda wire: tripped(pipeline(site), wire, recovered)):
        seen.add(where)
        result = pipeline(site).run()
        assert (result.processed, result.warnings, site.counted()) == ([], [], site.expected), where
        assert pipeline(site).verify().ok, where

    assert seen >= {"after move", "before claim", "after claim", "after put", "after advance"}


def test_a_release_that_runs_at_any_step_either_commits_first_or_is_refused(landing, release):
    site, statuses = begun(landing, release, "cat"), set()
    site.deliver("c", "c")

    def rival():
        statuses.add(site.old("run", status=None).returncode)

    def upgrade(tripwire):
        tripped(pipeline(site), tripwire, recovered)

    for where in at_each_step(site, rival, upgrade):
        assert Log(pipeline(site)._context.output).newest.format == FORMAT, where
        assert (pipeline(site).run().warnings, site.counted()) == ([], site.expected), where
        assert pipeline(site).verify().ok, where

    assert statuses - {1, 2} == {0}
    assert statuses & {1, 2}


def test_another_upgrade_may_win_at_any_step(landing, release):
    site = begun(landing, release, "cat")
    site.deliver("c", "c")

    def rival():
        Tripwire(-1, crash).run(pipeline(site), Request())

    for where in at_each_step(site, rival, lambda wire: tripped(pipeline(site), wire, recovered)):
        assert (pipeline(site).run().batches, site.counted()) == ([], site.expected), where
        assert pipeline(site).verify().ok, where


@pytest.mark.parametrize("step", ["core.run.commit", "ledger.sqlite.SqliteLedger.put"])
def test_a_release_that_stalled_changes_nothing_when_it_wakes_after_the_upgrade(landing, release, step):
    site = begun(landing, release)
    site.deliver("c", "c")

    def upgrade():
        site.deliver("d", "d")
        Tripwire(-1, crash).run(pipeline(site), Request())

    site.old("run", status=None, stalls_at=f"floodmark.{step}", meanwhile=upgrade)

    assert site.then("run")["batches"] == []
    site.verify()


@pytest.mark.parametrize("job", ["interactions", "cat"])
@pytest.mark.parametrize("ledger", ["kept", "lost"])
def test_batches_that_are_restored_from_a_backup_decide_the_results(landing, release, job, ledger):
    site = begun(landing, release, job)
    shutil.copytree(landing.output / "batches", backup := landing.folder / "backup")
    for name in ("deleted", "again"):
        site.deliver(name, name)
        site.old("run")
    site.old("forget", "a")
    landing.remove("deleted")
    landing.lose("batches")
    backup.rename(landing.output / "batches")
    if ledger == "lost":
        landing.lose_ledger()

    done = site.then("run", withdraws=["deleted"])

    assert done["processed"] == ["again"]
    assert done["warnings"][0].startswith("The batches after 2 are missing")
    assert site.then("run")["batches"] == []
    site.verify()


def test_a_stray_that_a_half_applied_batch_had_to_put_aside_is_kept(landing, release_2):
    site = begun(landing, release_2, "cat")
    landing.lose("batches/000002")
    landing.remove("b")
    site.old("run", dies_at=HALF_APPLIED)

    site.then("run", withdraws=["b"])

    assert [file.read_text() for file in landing.output.glob("batches/*/withdrawn/*")] == ["b\n"]


@pytest.mark.parametrize("job", ["interactions", "cat"])
def test_batches_that_the_release_folded_carry_on(landing, release_2, job):
    site = begun(landing, release_2, job)
    site.deliver("c", "c")
    site.old("run")
    site.old("prune", "--fold")
    before = site.results()

    assert site.then("run")["processed"] == []

    assert site.results() == before
    site.then("forget", "a", withdraws=["a"])
    site.new("prune", "--fold")
    for lost in ("results", "ledger.sqlite"):
        landing.lose(lost)
    site.then("verify", "--repair")


def test_an_output_that_has_seen_both_releases_carries_on(landing, release_1, release_2):
    site = begun(landing, release_1)
    site.grow("a", "grown")
    release_2("run", cwd=landing.folder)

    assert site.then("run")["processed"] == []

    site.then("forget", "a", withdraws=["a", "grown"])
    site.verify()


@pytest.mark.parametrize("command", ["prune", "verify --repair"])
def test_a_command_that_needs_no_input_upgrades_without_the_input_folder(landing, release, command):
    site = begun(landing, release)
    shutil.rmtree(landing.input)

    site.then(*command.split())


def test_hooks_do_not_hear_again_of_what_the_release_told_them(landing, release_2):
    site = begun(landing, release_2, "cat", 'after_commit = "cat >> heard"\non_attention = "cat >> heard"')
    landing.put("a", "other\n")
    landing.put("cut.gz", b"\x1f\x8b")
    site.old("run", status=3)
    (heard := landing.folder / "heard").unlink()
    site.deliver("c", "c")

    site.then("run")

    (told,) = map(json.loads, heard.read_text().splitlines())
    assert (told["batches"], told["published"], told["withdrawn"]) == ([4, 5], ["part-000005-00000"], [])


def test_old_batches_show_as_they_did_and_their_bad_lines_are_found(landing, release, release_2):
    site = begun(landing, release)
    site.deliver("flawed", *["flawed"] * 200)
    landing.append("flawed", "a;b;never\n")
    site.old("run")
    site.deliver("c", "c")
    landing.put("a", site.text("other"))
    landing.put("cut.gz", b"\x1f\x8b")
    landing.move("b", "moved")
    site.old("run", status=3)
    site.old("forget", "c")
    site.expected -= Counter(["c"])

    def history(text):
        entries = [json.loads(line) for line in text.splitlines()][:5]
        for entry in entries:
            entry.pop("bad_lines", None)
            entry |= {key: [each["path"] for each in entry[key]] for key in ("held", "quarantined")}
        return entries

    before = history(release_2("history", "--json", cwd=landing.folder).stdout)
    if release.format == 1:
        # The release of format 2 did not show what a batch of format 1 had stopped.
        before[3] |= {"held": ["a"], "quarantined": ["cut.gz"]}
    assert [(each["files"], each["held"], each["withdrew"]) for each in before[2:]] == [
        (1, [], False),
        (1, ["a"], False),
        (0, [], True),
    ]
    for _ in ("before the upgrade", "after it"):
        assert history(site.new("history", "--json").stdout) == before
        assert site.new("files", "--counted").stdout.split() == [str(landing.input / "moved")]
        assert f"{landing.output}/batches/000003/rejected.tsv" in site.new("why", "flawed").stdout
        assert "a;b;never" in (landing.output / "batches/000003/rejected.tsv").read_text()
        site.then("run")


@pytest.mark.parametrize(("earlier", "expected"), [(0o644, 0o700), (0o600, 0o755)])
def test_the_first_new_file_closes_the_output_only_if_it_is_more_closed(landing, release, earlier, expected):
    site = begun(landing, release)
    site.deliver("c", "c")
    for name, bits in {"a": earlier, "b": earlier, "c": 0o600}.items():
        (landing.input / name).chmod(bits)
    landing.output.chmod(0o755)
    site.new("run")
    assert landing.output.stat().st_mode & 0o777 == expected
