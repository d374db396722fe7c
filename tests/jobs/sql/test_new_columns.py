"""A column or key that comes later arrives by itself, and is NULL in the earlier rows."""

import json
import sqlite3
from contextlib import closing

import pytest

from floodmark import SettingsError

pytestmark = pytest.mark.slow


def count(site, query, *files, **keys):
    """Each file is a batch, and is gone when the next one comes."""
    site.job(query, **keys)
    for number, text in enumerate(files):
        site.put(name := f"{number}.{'jsonl' if text.startswith('{') else 'csv'}", text)
        result = site.run()
        if not result.held:
            site.remove(name)
    return result


def held(site):
    (only,) = site.pipeline().status().held
    return only.reason


@pytest.mark.parametrize("query", ["from input", "select distinct * from input order by k"])
def test_a_new_column_is_in_the_results_and_the_exports(sql_site, query):
    table, database = sql_site.folder / "out.csv", sql_site.folder / "out.db"
    count(sql_site, query, "k,n\na,1\n")
    sql_site.pipeline().export(table, f"sqlite:///{database}")
    sql_site.put("b.csv", "Price,k,n\n2.5,b,2\n")
    sql_site.run()
    sql_site.pipeline().export(table, f"sqlite:///{database}")

    assert sql_site.rows() == [("a", 1, None), ("b", 2, 2.5)]
    assert table.read_text().replace('"', "").split() == ["k,n,Price", "a,1,", "b,2,2.5"]
    with closing(sqlite3.connect(database)) as exported:
        assert exported.execute("select k, n, price from result order by k").fetchall() == sql_site.rows()
    assert sql_site.pipeline().verify(deep=True).ok


@pytest.mark.parametrize("query", ["from input", "select o, l from input group by all"])
def test_a_nested_key_arrives_in_a_struct_and_in_a_list(sql_site, query):
    later = '{"o": {"b": {"c": true}, "a": 2}, "l": [{"x": 2, "y": "z"}]}\n'
    count(sql_site, query, '{"o": {"a": 1}, "l": [{"x": 1}]}\n', later)

    assert sql_site.rows() == [
        ({"a": 1, "b": None}, [{"x": 1, "y": None}]),
        ({"a": 2, "b": {"c": True}}, [{"x": 2, "y": "z"}]),
    ]


@pytest.mark.parametrize(
    ("query", "files", "reason"),
    [
        ("from input", ["k,n\na,1\n", "k,m\nb,2\n"], 'rename = { "m" = "n" }'),
        ("select sum(n) from input", ["k,n\na,1\n", "k,n,m\nb,2,2\n", "k,m\nc,3\n"], '{ "m" = "n" }'),
        ("select *, n + 1 as m from input", ["k,n\na,1\n", "k,n,m\nb,2,7\n"], '{ "m" = "…" }'),
        ("from input natural join names", ["k,n\na,1\n", "k,n,m\na,2,7\n"], "for something else"),
        (
            "select to_json(o), count(*) from input group by 1",
            ['{"o": {"a": 1}}\n', '{"o": {"a": 1, "b": 2}}\n'],
            "Declare o as JSON",
        ),
        (
            "from input",
            ['{"o": {"a": 1}}\n', json.dumps({"o": {f"k{n}": n for n in range(200)}}) + "\n"],
            "one too many",
        ),
    ],
)
def test_a_file_is_held_if_its_new_column_cannot_simply_be_added(sql_site, query, files, reason):
    (sql_site.folder / "names.csv").write_text("k,m\na,5\n")
    count(sql_site, query, *files, lookups={"names": "names.csv"})

    assert reason in held(sql_site)


def test_a_new_column_does_not_take_the_place_of_an_alias(sql_site):
    query = "select upper(k) as kind, sum(n) from input group by kind"
    result = count(sql_site, query, "k,n\na,1\n", "k,n,kind\na,2,x\n")

    assert sql_site.rows() == [("A", 3)]
    assert "for something else: kind" in result.warnings[0]


@pytest.mark.parametrize(
    ("before", "after", "rows"),
    [
        ("select k from input", "select k, i.m from input i", [("a", None), ("b", 7)]),
        ("select median(n) from input", "select median(n), sum(m) from input", [(1.5, 7)]),
        ("select o.a from input", "select o.a, o.b, p.q from input", [(1, None, None), (2, 3, 4)]),
    ],
)
def test_a_query_may_begin_to_use_a_column_as_it_comes(sql_site, before, after, rows):
    count(sql_site, before, '{"k": "a", "n": 1, "o": {"a": 1}}\n')
    with pytest.raises(SettingsError, match="no file has the column"):
        sql_site.job(after).pipeline().run(accept_change=True)

    sql_site.put("b.jsonl", '{"k": "b", "n": 2, "m": 7, "o": {"a": 2, "b": 3}, "p": {"q": 4}}\n')
    sql_site.pipeline().run(accept_change=True)

    assert sql_site.rows() == rows


def test_values_that_were_not_stored_need_the_files_again(sql_site):
    sql_site.job("select median(n) from input").put("a.csv", "k,n\na,1\n")
    sql_site.run()
    sql_site.put("b.csv", "k,n,m\nb,2,7\n")
    sql_site.run()
    sql_site.job("select median(n), sum(m) from input")

    with pytest.raises(SettingsError, match="counted files had the column m, which was not stored"):
        sql_site.pipeline().run(accept_change=True)
    sql_site.pipeline(max_files=1).redo(everything=True)

    assert sql_site.rows() == [(1.5, 7)]
