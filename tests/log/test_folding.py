"""`prune --fold` leaves few files, and everything that reads old batches works as before."""

import json
import shutil
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from floodmark import load
from floodmark.common.errors import Damaged
from floodmark.ledger.history import History
from floodmark.operations import fold
from floodmark.plan.decisions import Request
from floodmark.run.loop import run
from tests.support.landing import log, one_off, without_ids
from tests.support.samples import unpack

CAT = {"mapper": "cat"}
SUM = {"mapper": "cat", "merge": "cat"}
slow = pytest.mark.slow


def batches_of(site, names, job=CAT):
    for name in names:
        site.put(name, log(name))
        site.pipeline(job).run()
    return site.pipeline(job)


def kept(site):
    """The files under `batches/`, with the newest batch's folder as one."""
    top = site.output / "batches"
    return sorted({*(each.name for each in top.iterdir()), *(each.name for each in top.glob("folded/*"))})


def members(site):
    found = []
    for file in sorted(site.output.glob("batches/folded/*")):
        with zipfile.ZipFile(file) as archive:
            found += archive.namelist()
    return found


def spoil(file, text):
    """Change a byte of a stored member in place."""
    data = file.read_bytes()
    assert text in data
    file.write_bytes(data.replace(text, b"?" + text[1:]))


@slow
@pytest.mark.parametrize("job", [CAT, SUM], ids=["parts", "merge"])
def test_folded_batches_can_be_checked_rebuilt_redone_and_forgotten(anywhere, job):
    pipeline = batches_of(anywhere, "abcd", job)

    pruned = pipeline.prune(fold=True)

    assert (pruned.folded, pruned.folds) == (3, ["batches/folded/000001-000003.zip"])
    assert sorted(pipeline._context.output.names("batches")) == ["000004", "folded"]
    anywhere.lose_ledger()
    anywhere.lose("results")
    assert pipeline.verify(repair=True).ok
    assert [line[0] for line in anywhere.lines()] == [*"abcd"]
    assert pipeline.verify(deep=True).ok
    assert pipeline.redo(batches=[2]).processed == ["b"]
    pipeline.forget(batches=[1])
    pipeline.forget("c")
    assert [line[0] for line in anywhere.lines()] == [*"bd"]
    assert pipeline.prune(fold=True).folded == 4
    assert pipeline.verify(deep=True).ok


@slow
def test_a_folded_file_of_a_built_in_job_is_explained_reported_exported_and_withdrawn_alone(landing):
    landing.put("a", log("a", "a2") + "nonsense\n")
    landing.put("b", log("b"))
    landing.run()
    database = landing.folder / "calls.db"
    landing.pipeline().export(f"sqlite:///{database}")
    landing.put("feb", log("c", day="2014-02-01"))
    landing.run()
    rejected = (landing.output / "batches/000001/rejected.tsv").read_bytes()
    pipeline = landing.pipeline()

    pipeline.prune(fold=True)

    place = "batches/folded/000001-000001.zip, as 000001/rejected.tsv"
    assert place in " ".join(pipeline.why("a")[0].notes)
    pipeline.write_report(landing.folder / "report.html")
    assert place in (landing.folder / "report.html").read_text()
    with zipfile.ZipFile(landing.output / place.partition(",")[0]) as archive:
        assert archive.read("000001/rejected.tsv") == rejected
    assert pipeline.export(f"sqlite:///{database}")[0].written == 1
    landing.remove("a")
    landing.remove("b")
    pipeline.forget("b")
    assert landing.counts() == one_off(log("a", "a2"), log("c", day="2014-02-01"))
    pipeline.export(f"sqlite:///{database}")
    with closing(sqlite3.connect(database)) as db:
        assert db.execute("SELECT sum(count) FROM interactions").fetchone() == (3,)
    assert pipeline.verify(deep=True).ok


@slow
@pytest.mark.parametrize("step", ["take", "create"])
def test_a_run_that_wakes_after_its_number_was_folded_does_not_win(anywhere, monkeypatch, step):
    anywhere.put("a", log("a"))
    context = anywhere.pipeline(CAT)._context
    real = getattr(context.output, step)

    def stall(path, *more):
        if step == "create" or "/partials/" in more[0]:
            monkeypatch.undo()
            # A run may fail to sweep up the attempts that it has beaten, so `prune` must not rely on that.
            monkeypatch.setattr("floodmark.run.loop.discard_decided", lambda *_: [])
            assert batches_of(anywhere, "bc").prune(fold=True).folded == 1
        return real(path, *more)

    monkeypatch.setattr(context.output, step, stall)
    with closing(context.ledger):
        assert run(context, Request()).batches == []

    assert anywhere.pipeline(CAT).verify().ok
    anywhere.pipeline(CAT).prune(fold=True)
    assert sorted(context.output.names("batches")) == ["000002", "folded"]
    assert anywhere.lines() == log(*"abc").splitlines()


def test_the_manifests_of_a_span_are_the_same_folded_or_not(landing):
    pipeline = batches_of(landing, "abcd")
    context = pipeline._context
    with closing(context.ledger):
        before = list(History(context.output, context.ledger).manifests(2))
        opened_before = History(context.output, context.ledger)

    pipeline.prune(fold=True)

    assert [each.batch for each in before] == [2, 3, 4]
    assert list(opened_before.manifests(2)) == before


def test_folding_again_and_again_fills_one_fold_before_it_starts_the_next(landing, monkeypatch):
    monkeypatch.setattr(fold, "MOST_BATCHES", 3)
    written = [batches_of(landing, name).prune(fold=True).folds for name in "abcdef"]

    assert [Path(path).stem for paths in written for path in paths] == [
        f"{first:06d}-{last:06d}" for first, last in [(1, 1), (1, 2), (1, 3), (4, 4), (4, 5)]
    ]
    assert kept(landing) == ["000001-000003.zip", "000004-000005.zip", "000006", "folded"]
    again = landing.pipeline(CAT).prune(fold=True)
    assert (again.folded, again.folds, again.paths) == (0, [], [])


def test_a_large_fold_is_not_copied_again(landing, monkeypatch):
    monkeypatch.setattr(fold, "ENOUGH_BYTES", 1)
    batches_of(landing, "ab").prune(fold=True)

    assert batches_of(landing, "c").prune(fold=True).folds == ["batches/folded/000002-000002.zip"]


def test_a_plain_prune_frees_what_was_withdrawn_from_a_fold(landing):
    pipeline = batches_of(landing, "abc")
    pipeline.prune(fold=True)
    pipeline.forget("a")

    pruned = pipeline.prune()

    assert without_ids(pruned.paths) == ["batches/000001/partials/part-000001-00000"]
    assert (pruned.size, pruned.folded) == (len(log("a")), 0)
    partials = [name for name in members(landing) if "partials" in name]
    assert without_ids(partials) == ["000002/partials/part-000002-00000"]
    assert kept(landing) == ["000001-000002.zip", "000003", "000004", "folded"]
    assert pipeline.verify().ok


def test_the_command_rehearses_and_then_does_the_same(landing):
    batches_of(landing, "abc")
    flags = ["--mapper", "cat", *landing.flags[2:]]
    before = landing.snapshot()

    told = landing.command("prune", "--fold", "--dry-run", *flags, status=0).stdout
    planned = json.loads(landing.command("prune", "--fold", "-n", "--json", *flags, status=0).stdout)

    assert "would fold 2 batches\n  batches/folded/000001-000002.zip" in told
    assert landing.snapshot() == before
    done = json.loads(landing.command("prune", "--fold", "--json", *flags, status=0).stdout)
    assert done == planned | {"dry_run": False}
    assert kept(landing) == ["000001-000002.zip", "000003", "folded"]


def test_an_output_with_no_batch_has_nothing_to_fold(landing):
    assert landing.pipeline().prune(fold=True).folds == []


@pytest.mark.parametrize("lost", ["folded/000001-000002.zip", "000003"])
def test_a_lost_fold_or_newest_batch_is_a_gap(landing, lost):
    pipeline = batches_of(landing, "abc")
    pipeline.prune(fold=True)
    landing.lose(f"batches/{lost}")

    with pytest.raises(Damaged, match="has a gap"):
        pipeline.run()


def test_a_fold_that_was_cut_short_is_named_and_restored_folders_are_folded_anew(landing):
    pipeline = batches_of(landing, "abc")
    backup = shutil.copytree(landing.output / "batches", landing.folder / "backup")
    file = landing.output / pipeline.prune(fold=True).folds[0]
    file.write_bytes(file.read_bytes()[:-30])

    (finding,) = pipeline.verify().findings
    assert not finding.ok
    assert f"{file} is damaged" in finding.detail
    shutil.copytree(backup, landing.output / "batches", dirs_exist_ok=True)
    with pytest.raises(Damaged, match=r"000002\.zip is damaged"):
        pipeline.prune(fold=True)
    file.unlink()
    assert pipeline.prune(fold=True).folded == 2
    assert pipeline.verify().ok


def test_a_damaged_partial_in_a_fold_stops_folding_until_its_batch_is_redone(landing):
    pipeline = batches_of(landing, "abc")
    spoil(landing.output / pipeline.prune(fold=True).folds[0], b"a;hub")
    batches_of(landing, "d")

    with pytest.raises(Damaged, match="verify --repair"):
        pipeline.prune(fold=True)

    assert without_ids(pipeline.verify(repair=True).repaired) == ["batches/000001/partials/part-000001-00000"]
    assert pipeline.prune(fold=True).folded == 2
    assert pipeline.verify(deep=True).ok


def test_a_damaged_manifest_is_not_folded(landing):
    pipeline = batches_of(landing, "ab")
    (landing.output / "batches/000001/manifest.json").write_text("{")

    with pytest.raises(Damaged, match=r"000001/manifest\.json is damaged"):
        pipeline.prune(fold=True)

    assert kept(landing) == ["000001", "000002"]


@slow
@pytest.mark.parametrize("name", ["calls", "phones", "words", "lines"])
def test_an_output_of_format_1_is_folded_and_carries_on(tmp_path, name):
    unpack("format", 1, tmp_path)
    twin = shutil.copytree(tmp_path / name, tmp_path / "twin")

    def carried_on(*, folding):
        pipeline = load(tmp_path / "floodmark.toml")[name]
        assert pipeline.prune(fold=folding).folded == 8 * folding
        assert pipeline.verify().ok
        (tmp_path / name / "out/ledger.sqlite").unlink()
        pipeline.forget("kept")
        pipeline.prune(fold=folding)
        pipeline.redo("held")
        assert pipeline.verify(deep=True).ok
        return {file.name: file.read_bytes() for file in (tmp_path / name / "out/results").iterdir()}

    folded = carried_on(folding=True)
    shutil.rmtree(tmp_path / name)
    twin.rename(tmp_path / name)
    assert folded == carried_on(folding=False)
