"""Checkpoints and subtotals bound what is read and merged. These tests count files, and never time."""

import re
import shutil
from collections import Counter

import pytest

from floodmark.common.errors import TimedOut
from floodmark.jobs.text_totals import TextTotals
from floodmark.run import totals
from floodmark.run.batch import subtotals, summary
from floodmark.storage.local import LocalStorage
from tests.support.landing import Landing, log

JOB = {"mapper": "cat", "merge": "cat"}
NAMES = [f"{number:02d}" for number in range(1, 27)]
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", autouse=True)
def short_spans():
    """So that 26 batches are a long history."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(summary, "CHECKPOINT_BATCHES", 4)
        patch.setattr(totals, "SPANS", (4, 12))
        patch.setattr(subtotals, "FEWEST", 2)
        yield


@pytest.fixture(scope="module")
def model(short_spans, tmp_path_factory):
    site = Landing(tmp_path_factory.mktemp("model"))
    for age, name in enumerate(reversed(NAMES), 100):
        site.put(name, log(name), age=age)
    assert len(site.pipeline(JOB, max_files=1).run().batches) == len(NAMES)
    return site


@pytest.fixture
def site(model, landing):
    """Its own output, of the model's input."""
    shutil.copytree(model.output, landing.output)
    landing.input = model.input
    landing.pipeline(JOB).run()
    return landing


@pytest.fixture
def reads(monkeypatch):
    """The batches whose manifests are opened."""
    found, real = set(), LocalStorage.open

    def open_(self, path, *span):
        found.update(map(int, re.findall(r"(\d+)/manifest", path)))
        return real(self, path, *span)

    monkeypatch.setattr(LocalStorage, "open", open_)
    return found


@pytest.fixture
def merges(monkeypatch):
    """How many files each merge gets."""
    found, real = [], TextTotals.merge
    monkeypatch.setattr(
        TextTotals, "merge", lambda self, files, *more: (found.append(len(files)), real(self, files, *more))
    )
    return found


def holds(site, without=()):
    assert Counter(line[:2] for line in site.lines()) == Counter(NAMES) - Counter(without)
    assert site.pipeline(JOB).verify().ok


def rebuild(site):
    site.lose_ledger()
    site.pipeline(JOB).run()


def forget(site):
    site.pipeline(JOB).forget("02")


def report(site):
    site.pipeline(JOB).write_report(site.folder / "report.html")


def status(site):
    assert site.pipeline(JOB).status().counted_files == len(NAMES)


@pytest.mark.parametrize(("work", "first"), [(rebuild, 25), (forget, 26), (report, 26), (status, 26)])
def test_only_a_rebuild_reads_earlier_batches_and_none_before_the_checkpoint(site, reads, work, first):
    work(site)

    assert min(reads) == first


def lost(file, other):
    file.unlink()


def damaged(file, other):
    file.write_bytes(file.read_bytes()[:-1] + b"?")


def stale(file, other):
    """As from a backup of `checkpoints/` alone."""
    shutil.copy(other, file)


@pytest.mark.parametrize("spoil", [lost, damaged, stale])
def test_a_bad_checkpoint_costs_one_reading_of_all_batches_and_is_written_anew(site, model, reads, spoil):
    pipeline, older = site.pipeline(JOB), model.output / "checkpoints/000024-state.jsonl.zst"
    for name in NAMES[-3:]:
        pipeline.redo(name)
    spoil(site.output / "checkpoints/000028-state.jsonl.zst", older)
    reads.clear()

    site.lose_ledger()
    forget(site)

    assert reads >= set(range(1, 30))
    reads.clear()
    pipeline.forget("03")
    rebuild(site)
    assert min(reads) == 30
    holds(site, without=["02", "03"])


def test_a_new_batch_merges_only_the_total_and_its_own_partial(site, merges):
    site.input = shutil.copytree(site.input, site.folder / "more")
    site.put("new", log("new"))

    assert site.pipeline(JOB).run().processed == ["new"]

    assert merges == [2]


@pytest.mark.parametrize("folding", [False, True], ids=["loose", "folded"])
def test_a_withdrawal_merges_subtotals_and_only_the_partials_near_it(site, merges, folding):
    site.pipeline(JOB).prune(fold=folding)

    forget(site)

    # Batches 1, 3 and 4; 5 to 8; 9 to 12; 13 to 24; 25 and 26.
    assert merges == [8]
    holds(site, without=["02"])


def test_a_subtotal_that_included_a_withdrawn_file_is_freed_and_made_anew(site, merges):
    pipeline = site.pipeline(JOB)
    for name in ["02", "14", "15"]:
        pipeline.forget(name)
    freed = [path.rpartition("/")[2] for path in pipeline.prune().paths if "subtotals" in path]
    merges.clear()

    pipeline.forget("26")

    assert sorted(name[:13] for name in freed) == [
        "000001-000004",
        "000001-000012",
        "000013-000016",
        "000013-000024",
    ]
    # The checkpoint's batch withdrew 15, so only 1 to 12 is one file again.
    assert merges == [1 + 4 + 1]
    holds(site, without=["02", "14", "15", "26"])


def test_a_lost_subtotal_gives_way_to_what_it_was_made_from(site, merges):
    (file,) = site.output.glob("batches/*/*/subtotals/000013-000024-*")
    file.write_bytes(b"damaged")

    forget(site)

    assert merges == [8 - 1 + 3]
    holds(site, without=["02"])


@pytest.mark.parametrize("trouble", ["a lost partial", "a time-out"])
def test_a_batch_commits_although_its_subtotals_cannot_be_made(landing, monkeypatch, trouble):
    def time_out(*_):
        raise TimedOut

    pipeline = landing.pipeline(JOB, max_files=1)
    for name in NAMES[:4]:
        landing.put(name, log(name))
    pipeline.run()
    if trouble == "a time-out":
        monkeypatch.setattr(subtotals, "compress", time_out)
    else:
        shutil.rmtree(*landing.output.glob("batches/000001/*/partials"))
    landing.put("05", log("05"))

    assert pipeline.run().batches == [5]

    assert [line[:2] for line in landing.lines()] == NAMES[:5]
    assert not list(landing.output.glob("batches/*/*/subtotals"))
