"""CSV files as they come, whether DuckDB reads them where they lie or from a copy."""

import gzip
import json

import pytest

from floodmark import SettingsError
from floodmark.jobs.sql.input.typed_rows import Passes

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("any_reader")]

SUMS = "select name, sum(n) as n from input group by all"
CLEAN = "name,n,note\nann,1,x\nbob,2,y\nann,4,z\n"
SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "a byte order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "lone CRs": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN[:-1],
    "capitals and spaces": CLEAN.replace("name,n,note", "NAME, N ,Note"),
    "titles": "Sales report\nJanuary, 2014\n\n" + CLEAN,
    "a padded title": "Sales report,,\n,,\n" + CLEAN,
    "Excel's sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("bob", "\n,,\nbob") + "\n\n",
    "a trailing delimiter": CLEAN.replace("\n", ",\n"),
    "quotes": '"name","n","note"\n"ann","1","x"\n"bob","2","a ""b"",\nc"\n"ann","4",""\n',
    "a repeated header": CLEAN.replace("bob", "name,n,note\nbob"),
    "a header that moves the columns": "name,n,note\nann,1,x\nnote,name,n\ny,bob,2\nz,ann,4\n",
    "another order": "note,extra,n,name\nx,,1,ann\ny,,2,bob\nz,,4,ann\n",
    "decimal commas in another column": "name;n;price\nann;1;1,50\nbob;2;2,50\nann;4;3,50\n",
    "a bad byte in another column": CLEAN.encode().replace(b"y", b"\xe9"),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_counts_like_a_clean_one(sql_site, content):
    sql_site.job(SUMS).put("a.csv", content)

    assert sql_site.run().exit_code == 0
    assert (sql_site.rows(), sql_site.rejected()) == ([("ann", 5), ("bob", 2)], [])


def test_columns_go_by_name_and_a_missing_one_is_null(sql_site):
    sql_site.job("select * from input").put("a.csv", "zip,n\n01234,1\n")
    sql_site.run()
    sql_site.put("b.csv.gz", gzip.compress(b"new;ZIP;n\nx;99999;\n"))
    sql_site.put("c.csv", "n\n3\n")

    result = sql_site.run()

    assert sql_site.rows() == [("01234", 1, None), ("99999", None, "x"), (None, 3, None)]
    assert result.warnings == []


def test_a_quoted_field_may_cross_the_end_of_a_range(sql_site):
    sql_site.job("select * from input").put("a.csv", 'n,note\n1,one\n2,two\n3,"first\n')
    sql_site.run()
    sql_site.append("a.csv", '9,second"\n4,four\n')
    sql_site.run()

    assert sql_site.rows() == [(1, "one"), (2, "two"), (3, "first\n9,second"), (4, "four")]


def test_growth_is_read_with_the_files_header(sql_site):
    sql_site.job(SUMS).put("a.csv", "A title\nn;name\n1;ann\n")
    sql_site.run()
    sql_site.append("a.csv", "2;ann\n")
    sql_site.run()
    sql_site.append("a.csv", "name;n\nbob;7\n")
    sql_site.run()

    assert (sql_site.rows(), sql_site.rejected()) == ([("ann", 3), ("bob", 7)], [])


def test_each_line_that_does_not_fit_is_rejected_with_its_reason(sql_site):
    sql_site.job(SUMS, columns={"n": "integer"}).put("a.csv", CLEAN)
    sql_site.run()
    bad = b'cy,many,x\ncy,1\ncy,1,x,y\n\xe9,1,x\ncy,1,"open\n'
    sql_site.put("b.csv", b"name,n,note\n" + b"dee,1,x\n" * 6 + bad)

    result = sql_site.run()

    assert sql_site.rows() == [("ann", 5), ("bob", 2), ("dee", 6)]
    assert sorted(sql_site.rejected()) == [
        ("b.csv", "n is not of type integer", "cy,many,x"),
        ("b.csv", "not UTF-8", r"\xe9,1,x"),
        ("b.csv", "unclosed quote", 'cy,1,"open'),
        ("b.csv", "wrong number of fields", "cy,1"),
        ("b.csv", "wrong number of fields", "cy,1,x,y"),
    ]
    assert (result.exit_code, sum(result.counters["bad lines"].values())) == (3, 5)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("b.csv", "name,n\ncy\ncy\ncy\ncy,1\n", "wrong number of fields"),
        ("b.csv", "colour,size\nred,9\n", "none of the columns name, n"),
        ("b.csv", "cy,1,x\ncy,2,y\n", "no header"),
        ("b.log", "name,n,note\ncy,1,x\n", "Set `format`"),
        ("b.csv", CLEAN.encode("utf-16"), "UTF-16"),
    ],
)
def test_a_file_that_is_not_this_jobs_input_is_quarantined(sql_site, name, content, cause):
    sql_site.job(SUMS).put("a.csv", CLEAN)
    sql_site.run()
    sql_site.put(name, content)

    assert sql_site.run().exit_code == 3
    [trouble] = sql_site.pipeline().status().quarantined
    assert cause in trouble.reason
    assert sql_site.rows() == [("ann", 5), ("bob", 2)]


def test_a_file_without_a_header_takes_the_declared_columns(sql_site):
    options = {"header": False, "encoding": "cp1252"}
    sql_site.job(SUMS, columns={"name": "text", "n": "integer"}, options=options)
    sql_site.put("a.csv", "zoë;1\nzoë;02\n".encode("cp1252"))
    sql_site.run()

    assert sql_site.rows() == [("zoë", 3)]


def test_file_names_stay_text(sql_site):
    names = [
        "a[1].csv",
        "a1.csv",
        "*.csv",
        "it's'); drop table x;--.csv",
        "name=eve/a.csv",
        "back\\slash.csv",
    ]
    sql_site.job(SUMS).output = sql_site.folder / "o[u]t's*" / "n=9"
    for number, name in enumerate(names):
        sql_site.put(name, f"name,n\nann,{10**number}\n")
    sql_site.run(max_files=4)

    assert sql_site.rows() == [("ann", 111_111)]


def test_lines_that_arrive_while_a_file_is_read_wait_for_the_next_run(sql_site, monkeypatch):
    file = sql_site.job(SUMS).put("a.csv", CLEAN + "".join(f"cy,0,{n}\n" for n in range(40_000)))
    quick = Passes.quick

    def late(*arguments):
        monkeypatch.setattr(Passes, "quick", quick)
        sql_site.append(file.name, "bob,10,late\n")
        return quick(*arguments)

    monkeypatch.setattr(Passes, "quick", late)
    sql_site.run()
    first = sql_site.rows()
    sql_site.run()

    assert (first[1], sql_site.rows()[1]) == (("bob", 2), ("bob", 12))


def test_a_value_far_below_the_top_still_decides_the_type(sql_site):
    rows = "".join(f"{n},{n},{n},\n" for n in range(5000))
    sql_site.job("select max(a) a, min(b) b, count(c) c, max(d) d from input")
    sql_site.put("a.csv", f"a,b,c,d\n{rows}5000.5,00,x,2014-01-17\n")
    sql_site.run()

    assert sql_site.types() == {"a": "DOUBLE", "b": "VARCHAR", "c": "BIGINT", "d": "DATE"}
    assert sql_site.rows()[0][:3] == (5000.5, "0", 5001)


def test_the_value_that_made_a_column_text_is_named(sql_site):
    sql_site.job(SUMS).put("a.csv", CLEAN + "cy,many,x\n")

    with pytest.raises(SettingsError, match="n is text because it holds 'many'"):
        sql_site.run()


def test_a_single_column_may_hold_semicolons(sql_site):
    sql_site.job("select note from input").put("a.csv", "note\nyes; no\n\nmaybe\n")
    sql_site.run()

    assert sql_site.rows() == [("maybe",), ("yes; no",)]


def test_a_withdrawn_file_takes_only_its_own_bad_lines_from_the_counters(sql_site):
    sql_site.job(SUMS).put("a.csv", CLEAN + "short\n")
    sql_site.put("b.csv", CLEAN.replace("ann", "cy") + "short\nshorter\n")
    sql_site.run()
    sql_site.pipeline().forget("b.csv")

    [group] = json.loads((sql_site.output / "batches/000002/manifest.json").read_text())["groups"]
    assert group["counters"] == {"bad lines": {"wrong number of fields": 1}}


@pytest.mark.parametrize(
    "content", ["name,city\nann,rome,\nbob,oslo,\n", "[name],city\nann,rome\nbob,oslo\n"]
)
def test_an_odd_header_is_still_the_header_when_the_file_grows(sql_site, content):
    sql_site.job("select count(*) from input").put("a.csv", content)
    sql_site.run()
    sql_site.append("a.csv", "cy,nice\n")
    sql_site.run()

    assert sql_site.rows() == [(3,)]


def test_a_stray_file_in_the_first_batch_is_quarantined(sql_site):
    sql_site.job(SUMS).put("a.csv", CLEAN)
    sql_site.put("0.csv", "colour,size\nred,9\n")

    assert (sql_site.run().exit_code, sql_site.rows()) == (3, [("ann", 5), ("bob", 2)])


def test_a_word_among_numbers_gets_a_warning_unless_it_stands_for_null(sql_site):
    sql_site.job("select max(n) from input").put("a.csv", "k,n\na,9\na,?\na,10\n")
    [warning] = sql_site.run().warnings
    assert "n is text because it holds '?'" in warning

    sql_site.job("select max(n) from input", options={"null": "?"})
    assert (sql_site.pipeline().redo(everything=True).warnings, sql_site.rows()) == ([], [(10,)])


@pytest.mark.parametrize("moment", ["2024-01-01 10:00:00", "2024-01-01T10:00:00Z"])
@pytest.mark.parametrize(
    "source",
    ["input where v > 1", "input join (values (5), (1.4)) l(v) using (v)", "input where v::text <> '1'"],
)
def test_a_filter_never_sees_a_value_before_it_is_checked(sql_site, source, moment):
    sql_site.job(f"select count(*), max(t) is null from {source}")
    sql_site.put("a.csv", "v,t\n" + f"5,{moment}\n" * 3000 + "1.4,\n")
    sql_site.run()

    assert sql_site.rows() == [(3001, False)]


def test_a_line_that_does_not_fit_is_rejected_although_a_filter_would_drop_it(sql_site):
    sql_site.job("select sum(n) from input where k = 'a'", columns={"n": "integer"})
    sql_site.put("a.csv", "k,n\n" + "a,1\n" * 3000 + "b,many\n")
    sql_site.run()

    assert (sql_site.rows(), len(sql_site.rejected())) == ([(3000,)], 1)


def test_a_file_may_be_wide(sql_site):
    names, numbers = (",".join(f"{start}{n}" for n in range(800)) for start in ("c", ""))
    sql_site.job("from input").put("a.csv", f"{names}\n{numbers}\n{numbers}e0\n")
    sql_site.run()

    assert sql_site.rows() == [tuple(range(800))] * 2


@pytest.mark.slow
def test_large_files_that_are_read_in_any_order_lose_no_row_and_no_bad_line(sql_site):
    sql_site.job("select k, count(*), sum(n) from input group by k order by k")
    for key in "abc":
        rows = f"{key},1\n" * 300_000
        sql_site.put(f"{key}.csv", f"k,n\n{rows}{key},1,first\n{key},1.0\n{rows}{key},1,second\n")
    sql_site.run()

    assert sql_site.rows() == [(key, 600_001, 600_001) for key in "abc"]
    assert [file for file, *_ in sql_site.rejected()] == [f"{key}.csv" for key in "aabbcc"]
