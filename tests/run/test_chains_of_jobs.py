"""Chains of the real jobs: SQL after SQL, scripts with processes of their own, and pipelines in HDFS."""

from collections import Counter
from random import Random

import duckdb
import pytest

from floodmark import Pipeline
from floodmark.sources.upstream import Upstream
from tests.support.chain import CAT, Chain
from tests.support.cluster import BIN
from tests.support.landing import log

pytestmark = pytest.mark.slow

ROWS = "select day, page, n from input where page <> ''"
SUMS = "select day, page, sum(n) as n from input group by all"
ANY = "select day, page, avg(n) over (partition by day, page) as n from input"
BY_PAGE = {"sql": "select page, sum(n) as n from input group by page"}


def csv(rows):
    return "day,page,n\n" + "".join(f"{day},{page},{n}\n" for day, page, n in rows)


def by_page(chain, number):
    files = [str(file) for file in (chain.output(number) / "results").rglob("*.parquet")]
    with duckdb.connect() as database:
        rows = database.execute("select page, n from read_parquet(?)", [files]).fetchall()
    assert len(dict(rows)) == len(rows)
    return {page: pytest.approx(float(n)) for page, n in rows}


def summed(files):
    found = Counter()
    for _, page, n in (row for rows in files.values() for row in rows):
        found[page] += n
    return dict(found)


@pytest.mark.parametrize(
    "first",
    [{"sql": ROWS, "partition_by": "day"}, {"sql": SUMS, "partition_by": "day"}, {"sql": ANY}],
    ids=["rows", "groups", "any"],
)
def test_sql_after_sql_equals_one_query_over_the_counted_rows(landing, first):
    chain, random, files = Chain(landing, {"job": first, "on_change": "replace"}, BY_PAGE), Random(1), {}

    def put(name, days, n=None):
        files[name] = [(f"2014-01-0{day}", page, n or random.randint(1, 99)) for day in days for page in "ab"]
        landing.put(f"{name}/hits.csv", csv(files[name]))

    def forget(*names):
        chain[0].forget(*names)
        for name in names:
            del files[name]

    steps = [
        lambda: (put("one", "12"), put("two", "23")),
        lambda: put("one", "14"),
        lambda: forget("two"),
        lambda: (put("wider", "5", 0.5), chain[0].run(), chain[0].prune(fold=True)),
        lambda: forget("one", "wider"),
        lambda: put("again", "1"),
    ]
    for number, step in enumerate(steps):
        step()
        assert [result.exit_code for result in chain.run()] == [0, 0], number
        assert by_page(chain, 1) == summed(files), number
    assert chain[1].run().batches == []
    assert chain[1].verify(deep=True).ok


def test_a_result_of_another_type_is_held_until_its_pipeline_withdraws_it(landing):
    positive = {"sql": "select page, sum(n) as n from input where n > 0 group by page", "format": "csv"}
    chain = Chain(landing, CAT, positive)
    for name, n in (("a", 1), ("b", 0.5)):
        landing.put(name, csv([("2014-01-01", name, n)]))
        result = chain.run()[1]
    assert (result.exit_code, result.held, chain[1].run().exit_code) == (3, 1, 0)
    chain[0].forget("b")
    assert (chain[1].run().held, by_page(chain, 1)) == (0, {"a": 1})


def test_a_window_does_not_hide_the_part_file_that_replaces_a_counted_one(landing):
    window = {
        "input": "p0/results/by_day={year}-{month:02d}-{day:02d}",
        "date_range": 1,
        "end_date": "2014-01-01",
    }
    chain = Chain(landing, {"sql": ROWS, "partition_by": "day"}, {"job": BY_PAGE, **window})
    landing.put("a.csv", csv([("2013-12-31", "never", 1), ("2014-01-01", "a", 1)]))
    chain.run()
    chain.tables[1]["end_date"] = "2014-01-02"
    chain.save()
    landing.put("a.csv", csv([("2013-12-31", "never", 1), ("2014-01-01", "a", 5), ("2014-01-02", "b", 2)]))
    chain[0].redo("a.csv")
    chain.run()
    assert by_page(chain, 1) == {"a": 5, "b": 2}


def test_a_job_whose_part_file_is_pruned_under_it_is_run_again(landing, monkeypatch):
    merged = {"mapper": "cat", "merge": "cat"}
    chain, opened, calls = (
        Chain(landing, {"job": CAT, "on_change": "replace"}, merged, CAT),
        Upstream.open,
        [],
    )
    landing.put("a", log("a"))
    chain[0].run()

    def late(*arguments):
        calls.append(True)
        if len(calls) == 2:
            landing.put("a", log("b"))
            chain[0].run()
            chain[0].prune()
        return opened(*arguments)

    monkeypatch.setattr("floodmark.sources.reader._KEPT_BYTES", 0)
    monkeypatch.setattr(Upstream, "open", late)
    assert chain[1].run().batches == [1]
    chain[2].run()
    assert chain.lines(2) == chain.lines(1)
    assert [line[:2] for line in chain.lines(2)] == ["b;"]


@pytest.mark.cluster
@pytest.mark.parametrize("job", [CAT, {"mapper": "cat", "merge": "cat"}], ids=["parts", "totals"])
def test_results_in_hdfs_are_followed(hdfs_landing, job):
    site = hdfs_landing
    first = site.pipeline(job, on_change="replace")
    second = Pipeline(CAT, f"{site.output}/results", site.folder / "next", webhdfs=site.servers["webhdfs"])
    for name in ("a", "corrected"):
        site.put("a", log(name))
        first.run()
        first.prune(fold=True)
        second.run()
        # As on Hadoop, a reducer gets a tab after a key that has no value.
        expected = log(name).replace("\n", "\t\n") if "merge" in job else log(name)
        assert [file.read_text() for file in (site.folder / "next/results").iterdir()] == [expected]


@pytest.mark.cluster
def test_the_bad_lines_of_load_are_followed_only_if_they_are_asked_for(landing):
    rejected = {"job": CAT, "input": "p0/results/rejected"}
    chain = Chain(landing, {"job": "load", "pig": str(BIN / "pig")}, CAT, rejected)
    landing.put("people", "1;Ann\n2;Bob\nx;Di\n")
    chain.run()
    assert chain.lines(1) == ["1;Ann", "2;Bob"]
    assert [line.rpartition("\t")[2] for line in chain.lines(2)] == ["x;Di"]
