import csv
import gzip
import io
import random
import shutil

import pytest

from floodmark import Action, Pipeline, SettingsError
from floodmark.engines import feed
from floodmark.jobs.reviews import shipped
from floodmark_streaming import sentiment
from floodmark_streaming.sentiment import lexicon
from floodmark_streaming.sentiment.model import SHIPPED
from tests.support.cluster import BIN, WEBHDFS
from tests.support.command import results
from tests.support.manual import ROOT, blocks, shell

WORDS = {"classifier": "words", "positive_words": ["good"], "negative_words": "bad, awful"}
FILES = {"positiveReview.tsv", "negativeReview.tsv", "neutralReview.tsv", "reviewSummary.csv"}
NAMES = ["A", "A B", "A:1", "A;1", 'A 5"', "!;0", "Zoë", "=1+1"]


def run(landing, options=WORDS, **settings):
    return landing.pipeline("reviews", options=options, **settings).run()


def summary(landing):
    text = results(landing.output)["reviewSummary.csv"].decode()
    return list(csv.reader(io.StringIO(text), delimiter=";"))


def reviews(count, seed, comments=("good", "bad", "so so", "", "good é", '"good')):
    chance = random.Random(seed)
    return [
        (chance.choice(NAMES), chance.choice(["1", "2", ""]), chance.choice(comments)) for _ in range(count)
    ]


def plain(rows):
    return "".join(f"{product}\t{price}\tShop\t{comment}\n" for product, price, comment in rows)


def export(rows, delimiter=","):
    out = io.StringIO()
    table = [("Review", "Price", "Product"), *(row[::-1] for row in rows)]
    csv.writer(out, delimiter=delimiter).writerows(table)
    return out.getvalue()


def mixed_files():
    long = ("good\nA,1,Shop,bad\n" + "x" * 200, 'bad, "very"\n', "a || b")
    return {
        "plain.tsv": (plain(reviews(300, 1)) + "no row\n").encode(),
        "export.csv": export(reviews(300, 2, long)).encode(),
        "sheet.tsv": export(reviews(300, 3, long), "\t").encode(),
        "packed.csv.gz": gzip.compress(export(reviews(300, 4, long), ";").encode()),
    }


def test_a_second_run_adds_to_the_totals(landing):
    landing.put("1.tsv", "P\t1\tS\tgood\nP\t1\tS\tvery good\n")
    run(landing)
    assert results(landing.output).keys() == FILES
    landing.put("2.csv", 'Comment,Product,Price\ngood,P,1\n"so\nawful",P,1\n,O,2\n')
    assert run(landing).processed == ["2.csv"]
    assert results(landing.output) == {
        "positiveReview.tsv": b"P:1\tComments(3)\tgood || good || very good\n",
        "negativeReview.tsv": b"P:1\tComments(1)\tso awful\n",
        "neutralReview.tsv": b"O:2\tComments(1)\t\n",
        "reviewSummary.csv": b"O;2;1;0;0;1;0.0000\nP;1;4;3;1;0;0.3006\n",
    }


@pytest.mark.slow
def test_the_results_do_not_depend_on_the_batches(landing):
    for name, content in mixed_files().items():
        landing.put(name, content)
        run(landing)
    Pipeline("reviews", landing.input, landing.folder / "once", options=WORDS).run()
    assert results(landing.output) == results(landing.folder / "once")
    assert sum(int(row[2]) for row in summary(landing)) == 1200
    assert landing.pipeline("reviews", options=WORDS).verify(deep=True).ok
    for name in FILES - {"reviewSummary.csv"}:
        rows = [line.split(b"\t") for line in results(landing.output)[name].splitlines()]
        assert [row[0] for row in rows] == sorted(row[0] for row in rows)
        for _, count, text in rows:
            comments = text.split(b" || ")
            assert (count, comments) == (b"Comments(%d)" % len(comments), sorted(comments))


def test_names_with_the_formats_own_marks_stay_distinct(landing):
    keys = [("a:b", "1"), ("a", "b:1"), ("a;b", '1"'), ("!;0", "")]
    landing.put("1.csv", export((*key, "good") for key in keys))
    run(landing)
    assert sorted((product, price, total) for product, price, total, *_ in summary(landing)) == sorted(
        (*key, "1") for key in keys
    )


@pytest.mark.parametrize(
    ("start", "end", "tasks"),
    [("", "", 2), ('P\t1\tShop\t5" is good\n', "", 2), ("", 'P\t1\tShop\t"two\nlines"\n', 1)],
)
def test_only_a_file_with_no_quoted_record_is_split(landing, monkeypatch, start, end, tasks):
    planned, plan = [], feed.plan_tasks
    monkeypatch.setattr(
        feed, "plan_tasks", lambda *given, **more: planned.extend(plan(*given, **more)) or planned
    )
    landing.put("big.tsv", start + f"P\t1\tShop\t{'x' * 1000}\n" * 2500 + end)
    run(landing, workers=2)
    assert len(planned) == tasks
    assert summary(landing)[0][2] == str(2500 + bool(start or end))


def test_no_header_and_no_quote_reaches_into_the_next_file(landing):
    landing.put("1.csv", 'comment,price,product\ngood,1,P\ngood,1,P\n"bad,1,P\n')
    landing.put("2.csv", 'Q,2,Shop,good 5"\n')
    run(landing, workers=1)
    assert [row[:3] for row in summary(landing)] == [["P", "1", "2"], ["Q", "2", "1"]]
    assert (landing.output / "batches/000001/rejected.tsv").read_text() == '1.csv\tunclosed quote\t"bad,1,P\n'


def test_a_first_record_may_be_longer_than_the_head(landing):
    landing.put("1.csv", export([("P", "1", "good, and more\n" * 6000), ("Q", "2", "bad")]))
    assert run(landing).processed == ["1.csv"]
    assert [row[:4] for row in summary(landing)] == [["P", "1", "1", "1"], ["Q", "2", "1", "0"]]


def test_another_kind_of_file_is_quarantined_with_the_remedy(landing):
    landing.put("calls.log", "ann;bob;2014-02-01\nbob;ann;2014-02-01\n")
    landing.put("header.csv", "product,price,comment\n")
    assert run(landing).paths(Action.QUARANTINE) == ["calls.log"]
    assert "`columns`" in landing.pipeline("reviews", options=WORDS).why("calls.log")[0].reason


def test_forgetting_every_review_leaves_four_empty_files(landing):
    landing.put("1.tsv", "P\t1\tS\tgood\n")
    run(landing)
    landing.pipeline("reviews", options=WORDS).forget("1.tsv")
    assert results(landing.output) == dict.fromkeys(FILES, b"")


def test_columns_delimiter_and_encoding_reach_the_mapper(landing):
    landing.put("1.txt", "Avis, long~L'objet~Coût\ngood é~P~1\n".encode("utf-16"))
    given = {"columns": ["L'objet", "Coût", "Avis, long"], "delimiter": "~", "encoding": "utf-16"}
    run(landing, WORDS | given)
    assert results(landing.output)["positiveReview.tsv"].decode() == "P:1\tComments(1)\tgood é\n"


def test_a_word_list_is_the_same_as_a_list_a_text_or_a_file(landing):
    landing.put("1.tsv", "P\t1\tS\tzippy\nP\t1\tS\ta real bargain\nP\t1\tS\tgood\n")
    (landing.folder / "my list.txt").write_text("\ufeff# ours\r\nzippy\r\n\r\nreal bargain\r\n")
    for words in ("my list.txt", ["zippy", "real bargain"], "real bargain, zippy"):
        assert run(landing, {"classifier": "words", "positive_words": words}).exit_code == 0
    assert summary(landing)[0][2:6] == ["3", "2", "0", "1"]
    (landing.folder / "my list.txt").write_text("zippy\n")
    with pytest.raises(SettingsError, match="redo"):
        run(landing, {"classifier": "words", "positive_words": "my list.txt"})


def test_a_users_model_is_shipped_and_is_part_of_the_fingerprint(landing):
    model = shutil.copy(SHIPPED, landing.folder / "my model.tsv")
    landing.put("1.tsv", "P\t1\tS\tExcellent, I love it\n")
    run(landing, {"model": "my model.tsv", "margin": "0.1"})
    assert summary(landing)[0][3] == "1"
    model.write_text(model.read_text() + "zzzz\t1\n")
    with pytest.raises(SettingsError, match="redo"):
        run(landing, {"model": "my model.tsv", "margin": "0.1"})


def test_an_idle_run_loads_no_weights(landing, monkeypatch):
    landing.put("1.tsv", "P\t1\tS\tgood\n")
    run(landing, {})
    monkeypatch.setattr(sentiment, "regression", lambda *_: pytest.fail("the weights were loaded"))
    assert run(landing, {}).processed == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"classifier": "vader"}, '"regression" or "words"'),
        ({"margin": 0.5}, "below 0.5"),
        ({"model": "none.tsv"}, "no file"),
        ({"model": "in/1.tsv"}, "1.tsv"),
        ({"positive_words": "good"}, 'need classifier = "words"'),
        (WORDS | {"margin": 0.1}, "do not go with"),
        (WORDS | {"positive_words": "lists/none.txt"}, "cannot read"),
        ({"columns": "1,1,2"}, "`columns` takes"),
        ({"columns": [0, 1, 2]}, "`columns` takes"),
        ({"columns": ""}, "`columns` takes"),
        ({"delimiter": "ab"}, "one character"),
        ({"colums": "1,2,3"}, "Did you mean 'columns'"),
    ],
)
def test_wrong_options_are_refused_with_the_remedy(landing, options, message):
    landing.put("1.tsv", "P\t1\tS\tgood\n")
    with pytest.raises(SettingsError, match=message):
        run(landing, options)
    assert not (landing.output / "results").exists()


@pytest.mark.slow
def test_the_examples_of_the_manual_print_what_it_shows(tmp_path):
    for folder in ("examples", "streaming"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    printed = shell("".join(blocks("docs/reviews.md")), tmp_path)
    shown = printed[printed.index("reviews: the best") :]
    assert f"```\n{shown}```" in (ROOT / "docs/reviews.md").read_text()
    assert {name: (tmp_path / "by-hand" / name).read_bytes() for name in FILES} == results(
        tmp_path / "phones"
    )


@pytest.mark.cluster
def test_hadoop_gives_the_local_engines_bytes(landing, hdfs):
    """The two large files are of the size at which Hadoop would read them in place."""
    padding = "x" * 2000
    large = {
        "large.tsv": plain(reviews(9000, 5, [f"good {padding}", f"bad {padding}"])).encode(),
        "large.csv": export(reviews(9000, 6, [f'good\n"{padding}",\nA,1,b'])).encode(),
    }
    options = {"model": str(shutil.copy(SHIPPED, landing.folder / "own.tsv"))}
    cluster = {"engine": "hadoop", "webhdfs": WEBHDFS, "hadoop": str(BIN / "hadoop")}
    on_hadoop = Pipeline("reviews", f"{hdfs.url}/in", f"{hdfs.url}/out", options=options, **cluster)
    for files in (mixed_files(), large):
        for name, content in files.items():
            hdfs.write(f"in/{name}", [content])
            landing.put(name, content)
        assert on_hadoop.run().processed == sorted(files)
    run(landing, options)
    assert {name: b"".join(on_hadoop.read_result(name)) for name in FILES} == results(landing.output)
    assert sum(int(row[2]) for row in summary(landing)) == 19_200


@pytest.fixture
def new_weights(tmp_path, monkeypatch):
    """Call it to ship other weights, as a later release might."""

    def ship():
        shutil.copy(SHIPPED, file := tmp_path / "shipped.tsv")
        with file.open("a") as weights:
            weights.write("zippier\t900\n")
        monkeypatch.setattr(shipped, "SHIPPED", str(file))

    return ship


def fingerprint(landing, options):
    return landing.pipeline("reviews", options=options)._context.job.fingerprint


def test_new_shipped_weights_are_a_change_of_the_job(landing, new_weights):
    landing.put("a", plain([("A", "1", "good")]))
    run(landing, {})
    new_weights()
    landing.put("b", plain([("A", "1", "bad")]))
    with pytest.raises(SettingsError, match="redo --all"):
        run(landing, {})
    landing.pipeline("reviews").redo(everything=True)
    assert run(landing, {}).exit_code == 0
    assert [row[:3] for row in summary(landing)] == [["A", "1", "2"]]


def test_what_is_shipped_changes_only_the_jobs_that_use_it(landing, new_weights, monkeypatch):
    jobs = {
        "regression": {},
        "own model": {"model": SHIPPED},
        "own lists": WORDS,
        "own praise": {"classifier": "words", "positive_words": ["good"]},
        "own complaints": {"classifier": "words", "negative_words": ["bad"]},
    }

    def changed_by(upgrade):
        before = {name: fingerprint(landing, options) for name, options in jobs.items()}
        upgrade()
        return {name for name, options in jobs.items() if fingerprint(landing, options) != before[name]}

    assert changed_by(new_weights) == {"regression"}
    new_praise = changed_by(lambda: monkeypatch.setattr(lexicon, "POSITIVE", [*lexicon.POSITIVE, "zippier"]))
    assert new_praise == {"regression", "own model", "own complaints"}


def test_an_earlier_release_s_job_is_recognised_until_a_shipped_part_in_use_changes(landing, new_weights):
    stored = {"regression": "6fb3a4f72c4f95e4bf0812a2ebf20f2b", "words": "641857494686c13fcb3b58182c8fede2"}

    def recognised():
        jobs = {name: landing.pipeline("reviews", options={"classifier": name}) for name in stored}
        return [name for name, each in jobs.items() if each._context.job.is_known_by(stored[name])]

    assert recognised() == ["regression", "words"]
    new_weights()
    assert recognised() == ["words"]
