"""The release of format 2 left a large total of reviews in two pieces. Such an output carries on."""

import random
import shutil
import sqlite3
from contextlib import closing

import pytest
import tomli_w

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
def added(landing, release_2):
    """A total in totals/, and one review on top of it."""
    settings = {"job": "reviews", "input": "in", "output": "out", "on_duplicate": "count", "options": WORDS}
    name = pipeline(landing).name
    (landing.folder / "floodmark.toml").write_text(tomli_w.dumps({"pipelines": {name: settings}}))
    for file, text in {"1.tsv": reviews(300), "2.tsv": reviews(300, 2), "3.tsv": GOOD}.items():
        landing.put(file, text)
        release_2("run", cwd=landing.folder)
    assert totals(landing).keys() == {"000002-reviews", "000003-reviews"}
    return landing


def test_the_results_stay_and_the_next_batch_writes_the_total_whole(added):
    before = results(added.output)
    assert pipeline(added).verify().ok
    assert pipeline(added, on_duplicate="count").run().processed == []
    assert results(added.output) == before
    assert pipeline(added).verify().ok

    assert add(added, "4.tsv", BAD).processed == ["4.tsv"]
    assert totals(added).keys() == {"000005-reviews"}
    assert_equals_a_one_off(added)


def test_a_damaged_result_is_found_and_made_again(added):
    (added.output / (path := "results/neutralReview.tsv")).write_text("")
    assert [each.subject for each in pipeline(added).verify().findings if not each.ok] == [path]
    pipeline(added).verify(repair=True)
    assert_equals_a_one_off(added)


@pytest.mark.parametrize("name", ["1.tsv", "3.tsv"])
def test_a_forgotten_file_leaves_either_piece(added, name):
    added.remove(name)
    pipeline(added).forget(name)
    add(added, "4.tsv", BAD)
    assert_equals_a_one_off(added)


def test_the_cluster_merges_the_total_again(added, tasks):
    added.put("4.tsv", BAD)
    added.pipeline("reviews", options=WORDS, engine="hadoop", max_copy=1).run()
    assert totals(added).keys() == {"000005-reviews"}
    assert_equals_a_one_off(added)


def test_an_export_has_both_pieces_and_follows_later_batches(added):
    for number in range(3):
        pipeline(added).export(f"sqlite:///{added.folder}/reviews.db")
        with closing(sqlite3.connect(added.folder / "reviews.db")) as database:
            assert database.execute("select count(*) from reviews").fetchall() == [(601 + number,)]
        add(added, f"more-{number}.tsv", f"Phone 3\t$5\tShop\tgood {number}\n")
