"""Numbers, dates and rows as people and programs write them: each is read rightly, or its file is held."""

from datetime import date, datetime

import pytest

from floodmark import FloodmarkError, SettingsError

pytestmark = pytest.mark.slow


def held(site):
    assert site.run().exit_code == 3
    [trouble] = site.pipeline().status().held
    return trouble.reason


def test_times_are_read_in_their_usual_spellings(sql_site):
    spelt = {
        "2024-01-17T20:00:00.583118365-05:00": datetime(2024, 1, 18, 1, 0, 0, 583118),
        "2024-01-17 10:00:00,747": datetime(2024, 1, 17, 10, 0, 0, 747000),
        "1/17/2024 3:04 pm": datetime(2024, 1, 17, 15, 4),
        "17 Jan 2024 10:00": datetime(2024, 1, 17, 10),
        "January 17, 2024": datetime(2024, 1, 17),
        "2024/01/17 10:00:00 +0100": datetime(2024, 1, 17, 9),
    }
    sql_site.job("from input").put("a.csv", "n|t\n" + "".join(f"{n}|{t}\n" for n, t in enumerate(spelt)))
    sql_site.run()

    assert [moment for _, moment in sql_site.rows()] == list(spelt.values())


@pytest.mark.parametrize("ending", ["csv", "jsonl"])
def test_the_hour_that_the_clocks_go_back_keeps_its_order(sql_site, ending):
    row = {"csv": "{1},{0}\n", "jsonl": '{{"t": "{0}", "state": "{1}"}}\n'}[ending].format
    top = "state,t\n" * (ending == "csv")
    sql_site.job(
        "select t::date, arg_max(state, t) from input group by 1", options={"timezone": "Europe/Berlin"}
    )
    sql_site.put(f"a.{ending}", top + row("2023-10-29T00:50:00Z", "early"))
    sql_site.run()
    sql_site.put(
        f"b.{ending}", top + row("2023-10-29T01:10:00Z", "late") + row("2023-10-28T22:30:00Z", "first")
    )
    sql_site.run()

    assert sql_site.rows() == [(date(2023, 10, 29), "late")]


@pytest.mark.parametrize("in_first_batch", [False, True])
def test_a_file_with_a_renamed_column_is_held_until_rename_says_so(sql_site, in_first_batch):
    query = "select sum(amount) from input"
    sql_site.job(query).put("a.csv", "k,amount\na,1\n")
    in_first_batch or sql_site.run()
    sql_site.put("b.csv", "k,amount_eur\nb,2\n")
    assert 'rename = { "amount_eur" = "amount" }' in held(sql_site)

    assert sql_site.job(query, rename={"Amount_EUR": "amount"}).run().exit_code == 0
    assert sql_site.rows() == [(3,)]
    sql_site.job(query, rename={"amount_eur": "amount", "k": "key"}).put("c.csv", "k,amount\nc,4\n")
    with pytest.raises(SettingsError, match="counted files have that column"):
        sql_site.run()


def test_a_column_that_is_renamed_to_itself_is_known(sql_site):
    sql_site.job("select count(*), sum(n) from input").put("a.csv", "k,n\na,1\n")
    sql_site.run()
    sql_site.put("b.csv", "k,note\nb,x\n")
    held(sql_site)
    sql_site.job("select count(*), sum(n) from input", rename={"note": "note"}).run()

    assert sql_site.rows() == [(2, 1)]


@pytest.mark.parametrize(("sparse", "total"), [("", 1), ('{"k": "z"}\n', 1)], ids=["always", "sometimes"])
def test_a_json_key_is_missed_only_if_every_row_had_it(sql_site, sparse, total):
    sql_site.job("select sum(amount) from input").put("a.jsonl", '{"k": "a", "amount": 1}\n' + sparse)
    sql_site.run()
    sql_site.put("b.jsonl", '{"k": "b", "amount": null}\n' * 30 + '{"k": "b", "net": 2}\n')

    assert (sql_site.run().held, sql_site.rows()) == (0 if sparse else 1, [(total,)])
    sql_site.job("select sum(amount) from input", rename={"net": "amount"})
    if not sparse:
        assert (sql_site.run().held, sql_site.rows()) == (0, [(3,)])


def test_a_word_among_numbers_holds_its_file_unless_the_type_is_declared(sql_site):
    sql_site.job("select count(n) from input").put("a.csv", "k,n\na,4\n")
    sql_site.run()
    sql_site.put("b.csv", "k,n\nb,5\nb,R-5\n")
    assert "holds 'R-5', but is recorded as integer" in held(sql_site)

    sql_site.job("select count(n) from input", columns={"n": "integer"}).pipeline().run(accept_change=True)
    assert (sql_site.rows(), [line for *_, line in sql_site.rejected()]) == ([(2,)], ["b,R-5"])


@pytest.mark.parametrize("columns", [{}, {"n": "integer", "d": "date"}], ids=["found", "declared"])
def test_words_for_no_value_are_null_among_numbers_and_dates_and_text_elsewhere(sql_site, columns):
    words = ["n/a", "NA", "null", r"\N", "#N/A"]
    sql_site.job("select max(n), count(n), max(d), count(k) from input", columns=columns)
    sql_site.put("a.csv", "k,n,d\nx,9,2024-01-17\nx,10,\n" + "".join(f"{w},{w},{w}\n" for w in words))

    assert sql_site.run().warnings == []
    assert (sql_site.rows(), sql_site.rejected()) == ([(10, 2, date(2024, 1, 17), 7)], [])


def test_text_after_words_that_were_taken_for_null_holds_its_file(sql_site):
    sql_site.job("select country from input").put("a.csv", "k,country\na,NA\n")
    sql_site.run()
    sql_site.put("b.csv", "k,country\nb,NO\n")

    assert "taken for NULL" in held(sql_site)
    sql_site.job("select country from input", columns={"country": "text"}).pipeline().redo(everything=True)
    assert sql_site.rows() == [("NA",), ("NO",)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("k;p;n\na;9,50;1.250\nb;30,00;500\n", (30, 1250)),
        ("k;p;n\na;9.50;1.250\nb;30.00;0.5\n", (30, 1.25)),
        ('k,p,n\na,9.50,"1,250"\nb,30,500\n', (30, 1250)),
        ('k,p,n\na,"9,50",1.250\nb,30,500\n', (30, 1250)),
        ("k,p,n\na,9,1.250\nb,30,1\n", (30, 1.25)),
        ("k;p;n\na;9;1.250\nb;1 030,5;1\n", (1030.5, 1250)),
        ("k;p;n;other\n" + "a;9;1.250;\n" * 9000 + "b;30;500;0,5\n", (30, 1250)),
        ("k\tp\tn\n" + "a\t9\t1.250\n" * 9000 + "b\t30,5\t500\n", (30.5, 1250)),
    ],
    ids=range(8),
)
def test_numbers_follow_one_convention_in_a_file(sql_site, text, expected):
    sql_site.job("select max(p), max(n) from input").put("a.csv", text)

    assert (sql_site.run().exit_code, sql_site.rows()) == (0, [expected])


@pytest.mark.parametrize(("mark", "value"), [(".", 1.25), (",", 1250)])
def test_a_file_that_leaves_the_decimal_mark_open_is_held(sql_site, mark, value):
    sql_site.job("select max(n) from input").put("a.csv", "k;n\na;1.250\nb;1\n")
    assert "`decimal`" in held(sql_site)

    sql_site.job("select max(n) from input", options={"decimal": mark}).run()
    assert sql_site.rows() == [(value,)]


def test_an_order_of_day_and_month_that_earlier_files_proved_stands(sql_site):
    sql_site.job("select max(d) from input").put("a.csv", "k,d\na,12/31/2023\nb,01/15/2024\n")
    sql_site.run()
    sql_site.put("b.csv", "k,d\nc,02/03/2024\n")
    sql_site.run()
    sql_site.put("c.csv", "k,d\nd,25/03/2024\ne,04/05/2024\n")

    assert "earlier dates have the month first" in held(sql_site)
    assert sql_site.rows() == [(date(2024, 2, 3),)]


@pytest.mark.parametrize(("value", "form"), [("02/03/2024", "%d/%m/%Y"), ("3/2/24", "%m/%d/%y")])
def test_a_date_that_is_open_is_held_and_date_format_settles_it(sql_site, value, form):
    sql_site.job("select d from input").put("a.csv", f"k,d\na,{value}\n")
    assert "`date_format`" in held(sql_site)

    sql_site.job("select d from input", options={"date_format": form}).run()
    assert sql_site.rows() == [(date(2024, 3, 2),)]


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%d/%m/%y"])
def test_date_format_reads_years_of_two_and_of_four_digits(sql_site, form):
    sql_site.job("select d from input", options={"date_format": form})
    sql_site.put("a.csv", "k,d\na,2/3/24\nb,2/3/2024\n")
    sql_site.run()

    assert sql_site.rows() == [(date(2024, 3, 2),)] * 2


@pytest.mark.parametrize(
    ("expression", "value", "expected"),
    [
        ("strptime(v, '%d/%m/%Y')::date", "02/03/2024", date(2024, 3, 2)),
        ("strptime(v || ' 10', '%d.%m.%Y %H')::date", "02.03.2024", date(2024, 3, 2)),
        ("replace(v, ',', '.')::double", "9,50", 9.5),
        ("left(v, 4)", "20240302", "2024"),
        ("nullif(v, 'n/a')::int", "n/a", None),
    ],
)
def test_a_column_that_a_text_function_gets_stays_text(sql_site, expression, value, expected):
    sql_site.job(f"select {expression} from input").put("a.csv", f"k;v\na;{value}\n")

    assert (sql_site.run().exit_code, sql_site.rows()) == (0, [(expected,)])


@pytest.mark.parametrize(
    ("last", "total", "passed"),
    [("Total,,3", 3, True), ("Grand Total,1.5,3", 3, True), ("Total,,4", 7, False)],
)
def test_a_last_row_is_passed_over_if_it_adds_up_the_others(sql_site, any_reader, last, total, passed):
    sql_site.job("select sum(n) from input").put("a.csv", f"k,mean,n\na,1,1\nb,2,2\n{last}\n,,\n")
    warnings = sql_site.run().warnings

    [why] = sql_site.pipeline().why("a.csv")
    assert (sql_site.rows(), not warnings) == ([(total,)], passed)
    assert [each.text for each in why.passed_over if each.kind == "total"] == [last] * passed


def test_a_total_that_comes_with_a_files_growth_is_passed_over(sql_site):
    sql_site.job("select sum(n) from input").put("a.csv", "k;n\na;1,5\n")
    sql_site.run()
    sql_site.append("a.csv", "b;2\nSumme;3,5\n")
    sql_site.run()

    assert sql_site.rows() == [(3.5,)]


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("city\nOslo\nParis; France\n", 2),
        ("city\nParis; France\nRome; Italy\n", 2),
        ("city\nOslo\nNice|France\n", 2),
        ("Sales\nname;n\nann;1\n", 1),
        ("All our cities\nname;land\nOslo;Norway\n", 1),
    ],
)
def test_no_row_is_taken_for_a_title_without_evidence(sql_site, text, count):
    sql_site.job("select count(*) from input").put("a.csv", text)
    sql_site.run()

    assert sql_site.rows() == [(count,)]


@pytest.mark.parametrize(
    ("rows", "notes"),
    [
        ('1,"a \\"b\\" c"\n2,"d\\\\e"\n', ['a "b" c', "d\\e"]),
        ('1,"C:\\dir\\"\n2,"d\\\\e"\n', ["C:\\dir\\", "d\\\\e"]),
        ('1, Ann \n2, " Ann, B"\n', ["Ann", " Ann, B"]),
    ],
    ids=["escapes", "no escapes", "padding"],
)
def test_quotes_and_padding(sql_site, any_reader, rows, notes):
    sql_site.job("from input").put("a.csv", f"n,note\n{rows}")
    sql_site.run()

    assert ([note for _, note in sql_site.rows()], sql_site.rejected()) == (notes, [])


def test_a_header_may_have_five_thousand_columns(sql_site):
    names, numbers = (",".join(f"{start}{n}" for n in range(5000)) for start in ("a_rather_long_name_", ""))
    sql_site.job("select sum(a_rather_long_name_4999) from input").put("a.csv", f"{names}\n{numbers}\n")
    sql_site.put("b.csv", f"{names}\n{numbers}\n".replace("a_rather_long_name_", "c", 4999))
    sql_site.run()

    assert sql_site.rows() == [(2 * 4999,)]


@pytest.mark.parametrize(("narrow", "wide"), [("9", "R-5"), ("9", "1.5"), ("2024-01-17", "2024-01-17 10:00")])
def test_a_file_that_alone_decides_a_type_is_not_forgotten_in_silence(sql_site, narrow, wide):
    sql_site.job("select max(v) from input").put("a.csv", f"k,v\na,{narrow}\n")
    sql_site.put("b.csv", f"k,v\nb,{wide}\n")
    sql_site.put("c.csv", f"k,v\nc,{narrow}\n")
    sql_site.run()
    sql_site.pipeline().forget("c.csv")
    with pytest.raises(FloodmarkError, match=r"Nothing was changed: v is .* because of files"):
        sql_site.pipeline().forget("b.csv")

    sql_site.remove("b.csv")
    sql_site.pipeline().redo(everything=True, drop_missing=True)
    assert str(sql_site.rows()[0][0]) == narrow


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"columns": {"n": "varchar collate nocase"}}, "cannot have a collation"),
        ({"columns": {"n": "decimal(50,2)"}}, "up to 38 digits"),
        ({"options": {"decimal": ";"}}, "`decimal` takes"),
        ({"options": {"date_format": "dd/mm/yyyy"}}, "`date_format` takes"),
    ],
)
def test_what_cannot_be_honoured_is_refused(sql_site, keys, message):
    sql_site.job("select n from input", **keys).put("a.csv", "n,k\n1,a\n")

    with pytest.raises(SettingsError, match=message):
        sql_site.run()


def test_a_later_share_can_change_the_type_of_an_earlier_one(sql_site, monkeypatch):
    monkeypatch.setattr("floodmark.jobs.sql.input.shares.SHARE_BYTES", 1)
    sql_site.job("select n, d, late from input").put("a.csv", "n,d\n1,02/03/2024\nshort\n")
    sql_site.put("b.csv", "n,d,late\n1.5,25/03/2024,x\n")
    sql_site.run()

    assert sql_site.rows() == [(1.0, date(2024, 3, 2), None), (1.5, date(2024, 3, 25), "x")]
    assert len(sql_site.rejected()) == 1


def test_the_path_is_data(sql_site):
    sql_site.job("select *, filename from input")
    sql_site.put("host=Z%C3%BCrich/day=2024-01-17/a.csv", "n\n1\n")
    sql_site.put("host=__HIVE_DEFAULT_PARTITION__/day=2024-01-18/b.jsonl", '{"n": 2}\n')
    sql_site.put("host=cut/it's.csv", "n,host\n3,own\n")
    sql_site.run()

    assert sql_site.types() == {"n": "BIGINT", "host": "VARCHAR", "day": "DATE", "filename": "VARCHAR"}
    assert sql_site.rows() == [
        (1, "Zürich", date(2024, 1, 17), "host=Z%C3%BCrich/day=2024-01-17/a.csv"),
        (2, None, date(2024, 1, 18), "host=__HIVE_DEFAULT_PARTITION__/day=2024-01-18/b.jsonl"),
        (3, "own", None, "host=cut/it's.csv"),
    ]


def test_a_files_own_column_filename_comes_first(sql_site):
    sql_site.job("select filename from input").put("a.jsonl", '{"filename": "own"}\n{"n": 1}\n')
    sql_site.run()

    assert sql_site.rows() == [("own",), (None,)]
