"""With each file in a task of its own, the SQL job gives what it gives in one place."""

import gzip
import json
import sys

import pytest

from floodmark import FloodmarkError, Pipeline, SettingsError
from floodmark.engines import feed
from floodmark.settings.model import ResultsOf
from tests.support.bare_remedies import bare_remedies
from tests.support.sql_site import SqlSite

pytestmark = pytest.mark.slow

SUMS = "select k, sum(n) as n, count(*) as lines from input group by k"


@pytest.fixture
def in_tasks(tasks, monkeypatch):
    monkeypatch.setattr(feed, "SMALLEST_ON_A_CLUSTER", 1)
    monkeypatch.setattr(feed, "FEW_TASKS", 10**9)
    tasks.python = sys.executable
    return tasks


def state(site):
    newest = json.loads(max(site.output.glob("batches/*/manifest.json")).read_text())
    ranges = [group["ranges"] for group in newest.get("groups", ())]
    return site.rows(), site.types(), sorted(site.rejected()), newest["summary"]["job_state"], ranges


def both(site, command="run", *arguments):
    twin = SqlSite(site.folder / f"twin-{len(list(site.folder.iterdir()))}")
    twin.input, twin.output, twin.folder = site.input, site.folder / "twin-out", site.folder
    on_hadoop = twin.job("").pipeline(site.keys, options=site.options, engine="hadoop")
    with bare_remedies():
        own, theirs = (getattr(each, command)(*arguments) for each in (site.pipeline(), on_hadoop))
    assert (theirs.files, theirs.warnings, theirs.counters) == (own.files, own.warnings, own.counters)
    assert state(twin) == state(site)
    return theirs


def test_tasks_that_agree_need_one_job(sql_site, in_tasks):
    sql_site.job(SUMS)
    sql_site.put("a.csv", "Sales\nk,n\nx,1\ny,2\nbad\n")
    sql_site.put("b.csv.gz", gzip.compress(b"k;n\nx;3\n"))
    both(sql_site)
    sql_site.append("a.csv", "x,5\ny\n")
    sql_site.put("c.jsonl", '{"k": "y", "n": 7}\n')
    both(sql_site)
    assert in_tasks.jobs == {"calls": 2}

    both(sql_site, "forget", "b.csv.gz")
    assert sql_site.rows() == [("x", 6, 2), ("y", 9, 2)]


@pytest.mark.parametrize(
    ("query", "files"),
    [
        (SUMS, ["k,n\nx,1\n", "n,k\n1.5,01\n", "k\n7\n"]),
        ("select * from input", ["a,b\n1,\n", "c,b\n2014-01-17,2\n", "c,a\n2014-01-17 10:00,n/a\n"]),
        ("select k, median(n) as m from input group by k", ["k,n\nx,\n", "other\n1\n", "k,n\nx,4\n"]),
    ],
    ids=["wider", "more columns", "null and unfit"],
)
def test_types_are_settled_over_all_tasks(sql_site, in_tasks, query, files):
    sql_site.job(query)
    for number, text in enumerate(files):
        sql_site.put(f"{number}.csv", text)
    both(sql_site)
    assert sql_site.rows()


def test_later_files_widen_a_column_or_are_held(sql_site, in_tasks):
    sql_site.job(SUMS)
    sql_site.put("a.csv", "k,n\nx,1\n")
    both(sql_site)
    for name, value in {"b": "2", "c": "0.5", "d": "007"}.items():
        sql_site.put(f"{name}.csv", f"k,n\nx,{value}\n")
    assert both(sql_site).paths("hold") == ["d.csv"]
    assert sql_site.rows() == [("x", 3.5, 3)]


def test_large_files_with_gaps_and_a_lookup(sql_site, in_tasks):
    (sql_site.folder / "names.csv").write_text("k,name\n0,even\n1,odd\n")
    sql_site.job(
        "select name, sum(n) n from input join names using (k) group by 1", lookups={"names": "names.csv"}
    )
    text = "k,n,note\n" + "".join(f'{n % 2},{n},"line\n{n**7:x}"\n' for n in range(40_000))
    sql_site.put("a.csv", text)
    sql_site.put("b.csv.gz", gzip.compress(text.replace("line", "row").encode(), 1))
    sql_site.put("damaged.csv.gz", gzip.compress(text.replace("line", "x").encode(), 1)[:-8] + bytes(8))

    result = sql_site.run(engine="hadoop")

    assert result.paths("quarantine") == ["damaged.csv.gz"]
    assert sql_site.rows() == [("even", 2 * sum(range(0, 40_000, 2))), ("odd", 2 * sum(range(1, 40_000, 2)))]


def test_the_tasks_get_a_lookup_that_is_another_pipelines_results(sql_site, in_tasks):
    (sql_site.folder / "payments").mkdir()
    (sql_site.folder / "payments/1.csv").write_text("k,paid\nx,3\n")
    Pipeline({"sql": "from input"}, "payments", "paid", base=sql_site.folder).run()
    payments = ResultsOf("payments", str(sql_site.folder / "paid"))
    sql_site.job("select n - paid from input join payments using (k)", lookups={"payments": payments})
    sql_site.put("a.csv", "k,n\nx,10\n")

    sql_site.run(engine="hadoop")

    assert sql_site.rows() == [(7,)]


def test_a_wrong_query_names_the_columns_of_all_files(sql_site, in_tasks):
    sql_site.job("select nothing from input")
    sql_site.put("a.csv", "a\n1\n")
    sql_site.put("b.csv", "b\n1\n")
    with pytest.raises(SettingsError, match="The columns of `input` are: a, b"):
        sql_site.run(engine="hadoop")


def test_a_node_without_duckdb_is_an_error_that_says_so(sql_site, tasks):
    sql_site.job(SUMS).put("a.csv", "k,n\nx,1\n")
    tasks.python = sql_site.folder / "bare"
    tasks.python.write_text(f'#!/bin/sh\nexec {sys.executable} -S "$@"\n')
    tasks.python.chmod(0o755)
    with pytest.raises(FloodmarkError, match=r"lacks the package duckdb\. Set `task_python`"):
        sql_site.run(engine="hadoop")
    assert sql_site.run(engine="hadoop", keep_in_cluster=False).batches == [1]


def test_tasks_that_find_different_new_columns_agree_on_all_of_them(sql_site, in_tasks):
    sql_site.job("from input").put("a.csv", "k\na\n")
    both(sql_site)
    sql_site.put("b.csv", "k,m\nb,1\n")
    sql_site.put("c.csv", "k,w\nc,x\n")
    both(sql_site)

    assert sql_site.rows() == [("a", None, None), ("b", 1, None), ("c", None, "x")]
