"""A few new reviews on top of many: what the batch writes, and that the results equal a one-off job's."""

import random
import shutil
import sqlite3
from contextlib import closing

import pytest

from floodmark import Pipeline
from floodmark.core.batch import additions
from floodmark.core.plan.decisions import Request
from tests.support.command import results
from tests.support.tripwire import Tripwire, crash

pytestmark = pytest.mark.slow

WORDS = {"classifier": "words", "positive_words": ["good"], "negative_words": ["bad"]}
GOOD, BAD = "Phone 3\t$5\tShop\tgood one\n", "A first\t$1\tShop\tbad one\nZ last\t$9\tShop\tbad one\n"


def reviews(count, seed=1):
    chance = random.Random(seed)
    return "".join(
        f"Phone {chance.randrange(9)}\t$5\tShop\t{chance.choice(['good', 'bad', 'so'])} {chance.random()}\n"
        for _ in range(count)
    )


def pipeline(landing, **settings):
    return landing.pipeline("reviews", options=WORDS, **settings)


def add(landing, name, text):
    landing.put(name, text)
    return pipeline(landing, on_duplicate="count").run()


def assert_equals_a_one_off(landing):
    shutil.rmtree(once := landing.folder / "once", ignore_errors=True)
    Pipeline("reviews", landing.input, once, options=WORDS, on_duplicate="count").run()
    assert results(landing.output) == results(once)
    assert pipeline(landing).verify(deep=True).ok


def totals(landing):
    return {file.name: file.stat().st_size for file in landing.output.glob("totals/*")}


def bytes_written():
    """By this process and those that it has waited for, into any file or pipe."""
    with open("/proc/self/io") as counts:
        return int(dict(line.split(": ") for line in counts)["wchar"])


@pytest.fixture
def added(landing):
    """A total in totals/, and one review on top of it."""
    add(landing, "1.tsv", reviews(300))
    add(landing, "2.tsv", reviews(300, 2))
    add(landing, "3.tsv", GOOD)
    assert totals(landing).keys() == {"000002-reviews", "000003-reviews"}
    return landing


def test_one_review_writes_little_but_the_result_files_that_it_changes(landing):
    add(landing, "many.tsv", reviews(60_000))
    for number, (text, changed) in enumerate([(GOOD, "positiveReview.tsv"), (BAD, "negativeReview.tsv")]):
        before = bytes_written()
        published = add(landing, f"{number}.tsv", text).published
        assert bytes_written() - before < len(results(landing.output)[changed]) + 250_000
        assert published == [changed, "reviewSummary.csv"]
    assert_equals_a_one_off(landing)


def test_the_total_is_written_again_once_the_additions_are_many(landing, monkeypatch):
    monkeypatch.setattr(additions, "MOST_BYTES", 1000)
    add(landing, "0.tsv", reviews(300))
    files = []
    for number in range(1, 6):
        # The same reviews come again, and each of them counts.
        add(landing, f"{number}.tsv", reviews(7) + BAD[: 0 if number > 1 else None] + "\n" * number)
        files.append(sorted(int(name[:6]) for name in totals(landing)))
    assert files == [[2], [3], [4], [4, 5], [4, 6]]
    assert_equals_a_one_off(landing)


@pytest.mark.parametrize("block", [1, 100, 1 << 20])
def test_additions_fall_into_place_wherever_the_blocks_end(block):
    old = sorted(reviews(50).encode().splitlines(keepends=True))
    new = sorted([*old[::7], b"A\n", b"Z\n", *reviews(20, 2).encode().splitlines(keepends=True)])
    blocks = [b"".join(old[at : at + block]) for at in range(0, len(old), block)]
    assert b"".join(additions.merged(blocks, [line[:-1] for line in new])) == b"".join(sorted(old + new))


@pytest.mark.parametrize(
    "path", ["totals/000002-reviews", "totals/000003-reviews", "results/neutralReview.tsv"]
)
@pytest.mark.parametrize("mend", ["run", "repair"])
def test_a_damaged_file_is_found_and_made_again(added, path, mend):
    (added.output / path).write_text("")
    assert [each.subject for each in pipeline(added).verify().findings if not each.ok] == [path]
    if mend == "run":
        add(added, "4.tsv", BAD)
    else:
        pipeline(added).verify(repair=True)
    assert_equals_a_one_off(added)


@pytest.mark.parametrize("name", ["1.tsv", "3.tsv"])
def test_a_forgotten_file_leaves_the_total_or_the_additions(added, name):
    added.remove(name)
    pipeline(added).forget(name)
    add(added, "4.tsv", BAD)
    assert_equals_a_one_off(added)


def test_prune_keeps_what_the_total_is_made_of(added):
    kept = totals(added)
    pipeline(added).prune()
    assert totals(added) == kept


def test_the_first_batch_may_be_folded(landing):
    add(landing, "1.tsv", reviews(300))
    add(landing, "2.tsv", GOOD)
    add(landing, "3.tsv", GOOD * 2)
    pipeline(landing).prune(fold=True)
    assert not (landing.output / "batches/000001").exists()
    assert add(landing, "4.tsv", BAD).published == ["negativeReview.tsv", "reviewSummary.csv"]
    assert_equals_a_one_off(landing)


def test_results_of_batches_that_a_backup_lacks_do_not_stay(added):
    add(added, "4.tsv", BAD)
    added.lose("batches/000004")
    added.lose_ledger()
    added.remove("4.tsv")
    add(added, "5.tsv", GOOD * 2)
    assert_equals_a_one_off(added)


def test_the_cluster_merges_both_pieces(added, tasks):
    added.put("4.tsv", BAD)
    added.pipeline("reviews", options=WORDS, engine="hadoop", max_copy=1).run()
    assert totals(added).keys() == {"000004-reviews"}
    assert_equals_a_one_off(added)


def test_an_export_follows_each_addition(added):
    for number in range(3):
        pipeline(added).export(f"sqlite:///{added.folder}/reviews.db")
        with closing(sqlite3.connect(added.folder / "reviews.db")) as database:
            assert database.execute("select count(*) from reviews").fetchall() == [(601 + number,)]
        add(added, f"more-{number}.tsv", f"Phone 3\t$5\tShop\tgood {number}\n")


def test_a_crash_at_any_step_loses_no_review(added):
    added.put("4.tsv", BAD)
    saved = shutil.copytree(added.output, added.folder / "saved")
    Pipeline("reviews", added.input, added.folder / "once", options=WORDS).run()
    for step in range(1000):
        tripwire = Tripwire(step, crash)
        tripwire.run(pipeline(added), Request())
        pipeline(added).run()
        assert results(added.output) == results(added.folder / "once"), tripwire.where
        assert pipeline(added).verify().ok, tripwire.where
        if tripwire.where is None:
            break
        shutil.rmtree(added.output)
        shutil.copytree(saved, added.output)
    assert 10 < step < 999
