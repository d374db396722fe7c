"""An earlier release left a large total of reviews in two pieces. Such an output carries on."""

import json
import random
import shutil
import sqlite3
import zlib
from contextlib import closing

import pytest

from floodmark import Pipeline
from tests.support.command import results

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


@pytest.fixture
def added(landing):
    """A total in totals/, and one review on top of it, as that release wrote them."""
    add(landing, "1.tsv", reviews(300))
    add(landing, "2.tsv", reviews(300, 2))
    large = (landing.output / "totals/000002-reviews").read_bytes()
    add(landing, "3.tsv", GOOD)
    whole = (landing.output / "totals/000003-reviews").read_bytes()
    (small,) = {*whole.splitlines(keepends=True)} - {*large.splitlines(keepends=True)}
    manifest = json.loads((file := landing.output / "batches/000003/manifest.json").read_text())
    partition = manifest["summary"]["partitions"]["reviews"]
    partition["total"][1], partition["pieces"], manifest["evicts"] = (
        [len(whole), zlib.crc32(large + small)],
        [],
        [],
    )
    for path, text in {"totals/000002-reviews": large, "totals/000003-reviews": small}.items():
        (landing.output / path).write_bytes(text)
        partition["pieces"].append([path, [len(text), zlib.crc32(text)], None])
    file.write_text(json.dumps(manifest))
    return landing


def test_the_next_batch_writes_the_total_whole(added):
    assert pipeline(added).verify().ok
    assert add(added, "4.tsv", BAD).processed == ["4.tsv"]
    assert totals(added).keys() == {"000004-reviews"}
    assert_equals_a_one_off(added)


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
def test_a_forgotten_file_leaves_either_piece(added, name):
    added.remove(name)
    pipeline(added).forget(name)
    add(added, "4.tsv", BAD)
    assert_equals_a_one_off(added)


def test_prune_keeps_what_the_total_is_made_of(added):
    kept = totals(added)
    pipeline(added).prune()
    assert totals(added) == kept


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


def test_an_export_reads_both_pieces_and_follows_later_batches(added):
    for number in range(3):
        pipeline(added).export(f"sqlite:///{added.folder}/reviews.db")
        with closing(sqlite3.connect(added.folder / "reviews.db")) as database:
            assert database.execute("select count(*) from reviews").fetchall() == [(601 + number,)]
        add(added, f"more-{number}.tsv", f"Phone 3\t$5\tShop\tgood {number}\n")
