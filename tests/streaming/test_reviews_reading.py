import csv
import io
import re

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from floodmark_streaming import frames
from floodmark_streaming.counters import Counters
from floodmark_streaming.lines import MAX_LINE
from floodmark_streaming.reviews.options import Options, columns_from
from floodmark_streaming.reviews.schema import Reviews
from floodmark_streaming.table.reader import Reader, examine

A, B = ("Moto G", "Rs. 7,499.00", "Good, cheap"), ('Tab 7"', "", "Bad")
PLAIN = 'Moto G\tRs. 7,499.00\tShop\tGood, cheap\nTab 7"\t\tShop\tBad\n'


def read(text, columns=None, **options):
    """The reviews, and the bad records by reason."""
    data = text.encode() if isinstance(text, str) else text
    frame, *blocks = frames.read(io.BytesIO(data), {}, "utf-8")
    chosen, counters = Options(columns=columns and columns_from(columns), **options), Counters()
    found = list(Reader(Reviews(chosen), counters).rows(frame, blocks))
    assert counters.counted == len(found)
    return found, counters.bad


def saved(rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows(rows)
    return out.getvalue()


@pytest.mark.parametrize("top", [[], [["Reviews, May 2016"], []], [["Export", "", "", ""], ["", "", "", ""]]])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("delimiter", "\t,;|")
@pytest.mark.parametrize(
    ("header", "order"),
    [
        (["product", "price", "vendor", "comment"], [0, 1, 3, 2]),
        (["REVIEW TEXT", "Price (INR)", "productName"], [2, 1, 0]),
        (["Name", "Product", "Reviews", "review_body", "price_usd"], [3, 0, 3, 2, 1]),
        (["Title", "Preis", "Kommentar", ""], [0, 1, 2, 3]),
    ],
)
def test_an_export_is_read_by_its_header(header, order, delimiter, quoting, top):
    rows = [[(*row, "x" if header[-1] else "")[column] for column in order] for row in (A, B)]
    text = saved([*top, header, rows[0], [], [""] * 4, header, rows[1]], delimiter=delimiter, quoting=quoting)
    assert read("\ufeff" + text) == ([A, B], {})


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        PLAIN.replace("\n", "\r\n").rstrip(),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace("\n", "\t\n\n\t\t\t\n"),
        PLAIN.replace("\t", " \t\xa0"),
        PLAIN.replace("Moto G\tRs. ", "Moto\xa0G\0\tRs.\xa0"),
        "Handy\tKosten\tLaden\tMeinung\n" + PLAIN,
        saved(([line] for line in PLAIN.splitlines()), quoting=csv.QUOTE_ALL),
        "sep=;\n" + PLAIN.replace("\t", ";"),
        PLAIN.replace("\t", ";"),
        'Moto G, "Rs. 7,499.00", Shop, "Good, cheap"\n"Tab 7""",,Shop,Bad\n',
        'Moto G\t"Rs. 7,499.00"\tShop\t"Good, cheap"\n"Tab 7"""\t\tShop\tBad\n',
    ],
)
def test_the_four_columns_need_no_header(text):
    assert read(text) == ([A, B], {})


@pytest.mark.parametrize("header", ["", "product\tprice\tvendor\tcomment\n"])
@pytest.mark.parametrize(
    "comments",
    [
        ['"Awesome!!!', "fine", 'the screen is 5"'],
        ['"Awesome', 'ends"'],
        ['"New" it was not', '"Great"', 'a ""b"" c'],
        ['"Great"'],
        ['"', '"', "ok"],
    ],
)
def test_quotes_are_text_in_the_plain_format(comments, header):
    text = header + "".join(f"P\t1\tShop\t{comment}\n" for comment in comments)
    assert read(text) == ([("P", "1", comment) for comment in comments], {})


def test_quotes_in_names_swallow_nothing():
    rows = [("P", "1", '"Wow'), ('Tab 7"', "2", "ok"), ('"Nokia', "3", 'a 5"'), ('"Nokia', "4", "x")]
    rows += [('Tab 8"', "5", "y")]
    assert read("".join(f"{p}\t{price}\tShop\t{c}\n" for p, price, c in rows)) == (rows, {})


def test_a_comment_loses_its_tabs_breaks_and_double_bars():
    assert read("P\t1\tS\t|a\tb|||c||\x1fd\u2028e|\n")[0] == [("P", "1", "|a b|c| d e|")]
    assert read('product,price,comment\nP,1,"a\r\nb\n\nc\td"\n')[0] == [("P", "1", "a b  c d")]


def test_a_trimmed_row_has_an_empty_comment():
    assert read("P\t1\tShop\nP\t\tShop\nP\t1\tShop\tok\n") == (
        [("P", "1", ""), ("P", "", ""), ("P", "1", "ok")],
        {},
    )
    assert read("product,price,comment,votes\nP,1\nP,1,ok\n") == ([("P", "1", ""), ("P", "1", "ok")], {})


def test_a_spreadsheets_first_quote_may_come_late():
    rows = [["P", "1", "Shop", "fine"]] * 6000 + [["P", "1", "Shop", 'two\n"lines"']]
    found, bad = read(saved(rows, delimiter="\t"))
    assert (len(found), found[-1], bad) == (6001, ("P", "1", 'two "lines"'), {})


def test_a_quoted_comment_may_hold_what_looks_like_a_row_or_a_header():
    text = 'product,price,comment\nP,1,"a\nQ,2,b\nproduct,price,comment\nc"\n'
    assert read(text) == ([("P", "1", "a Q,2,b product,price,comment c")], {})


@pytest.mark.parametrize("after", ["", 'R,3,"c, d"\n'])
def test_an_unclosed_quote_costs_one_line(after):
    found, bad = read('product,price,comment\nP,1,"a\nQ,2,b\n' + after)
    assert (found[0], len(found), bad) == (("Q", "2", "b"), 1 + bool(after), {"unclosed quote": 1})


def test_a_record_has_a_size_limit():
    rows = f"Q,2,{'b' * 1000}\n" * 1100
    found, bad = read(f'product,price,comment\nP,1,"a\n{rows}R,3,5"\nS,4,{"x" * MAX_LINE}\nT,5,ok\n')
    assert (len(found), bad) == (1102, {"unclosed quote": 1, "line too long": 1})


def test_an_unquoted_delimiter_is_kept_only_where_it_is_surely_in_the_comment():
    text = "product,price,vendor,comment\nP,1,S,good, cheap\nP,7,499,S,good\nP, black,1,S,good\n"
    assert read(text) == ([("P", "1", "good, cheap")], {"too many fields": 2})


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (b"just words", "not a row"),
        (b"Total\t\t\t", "not a row"),
        (b"Total\t2816.17\t\t", "not a row"),
        (b"\t1\tShop\tok", "bad product"),
        (b"P" * 3000 + b"\t1\tShop\tok", "bad product"),
        (b"P\t1\tShop\tcaf\xe9", "not UTF-8"),
        (b"P\tShop\t199\tok", "unclear columns"),
    ],
)
def test_a_bad_line_has_a_reason_and_the_rest_count(line, reason):
    assert read(PLAIN.encode() + line + b"\n" + PLAIN.encode()) == ([A, B, A, B], {reason: 1})


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("P\t1\tgood\nP\t1\tbad\n", "1,2,3"),
        ("0\tP\t1\tShop\tgood\n1\tP\t1\tShop\tbad\n", "2,3,4,5"),
        ("P,1,Shop,good,5\nP,1,Shop,bad,1\n", [1, 2, 4]),
        ("Ware;Kosten;Meinung\nP;1;good\nP;1;bad\n", "1,2,3"),
        ("Title\nMeinung;Ware;Kosten\ngood;P;1\nbad;P;1\n", "ware, KOSTEN, Meinung"),
        ("product,tariff,comment\nP,1,good\nP,1,bad\n", ["product", 2, "comment"]),
        ("product,price,review,review\nP,1,x,good\nP,1,y,bad\n", "1,2,4"),
    ],
)
def test_unclear_columns_are_refused_until_the_option_names_them(text, columns):
    found, bad = read(text)
    assert (found, set(bad)) == ([], {"unclear columns"})
    assert read(text, columns) == ([("P", "1", "good"), ("P", "1", "bad")], {})


def test_an_export_may_have_no_prices():
    assert read("Review,Product\ngood,P\n") == ([("P", "", "good")], {})
    assert read("product,stars,review\nP,5,good\n", "product,review") == ([("P", "", "good")], {})


def test_exports_joined_by_cat_each_follow_their_own_header():
    text = "product,price,comment\nP,1,a\n\ufeffcomment;product;price\nb;Q;2\nprice;comment;product\n3;c;R\n"
    assert read(text) == ([("P", "1", "a"), ("Q", "2", "b"), ("R", "3", "c")], {})


def test_a_comment_that_lists_column_names_is_no_header():
    comment = "Fine, product, price, review"
    text = f"product\tprice\tcomment\nP\tOn request\t{comment}\nP\t1\tok\n"
    assert read(text) == ([("P", "On request", comment), ("P", "1", "ok")], {})


@pytest.mark.parametrize(
    "text",
    [
        "ProductName,Price,Rate,Review,Summary\nP,1,5,Nice,it lasts\n",
        "Summary,Review,Price,ProductName\nit lasts,Nice,1,P\n",
        "product,price,title,body\nP,1,Nice,it lasts\n",
        "asin,price,reviewText,summary\nP,1,it lasts,Nice.\n",
        "asin,price,title,text\nP,1,Nice,it lasts\n",
        "title,price,review_headline,review_body\nP,1,Nice,it lasts\n",
        '{"Product":"P","body":"it lasts","price":1,"title":"Nice"}\n',
    ],
)
def test_a_headline_and_its_text_are_one_comment(text):
    assert read(text) == ([("P", "1", "Nice. it lasts")], {})


def test_a_headline_or_a_text_may_stand_alone():
    text = "product,price,Review,Summary\nP,1,Bad\nP,1,,bad\nP,1,Bad,Bad\nP,1,Bad!,slow, hot\n"
    assert [review.comment for review in read(text)[0]] == ["Bad", "bad", "Bad", "Bad! slow, hot"]
    assert read(text, "product,price,Summary")[0][1:3] == [("P", "1", "bad"), ("P", "1", "Bad")]


def test_a_title_beside_an_id_may_be_the_products_and_is_left_out():
    assert read("asin,title,price,review\nB1,Great Phone X,1,bad\n") == ([("B1", "1", "bad")], {})


@pytest.mark.parametrize("columns", [None, "1,2,3", "product,price,review"])
def test_json_lines_are_read_by_their_keys(columns):
    text = (
        '{"product": "P", "price": 1.50, "review": "a, \\"b\\"\\nc \\ud83d\\ude00", "stars": 5}\n'
        '{"REVIEW": null, "Product": 7, "more": {"price": 2}}\n'
        '{"product": "P", "price": 1}\n{"price": 1, "review": "x"}\n{"product": "P", "pri\n'
    )
    rows = [("P", "1.50", 'a, "b" c \U0001f600'), ("7", "", ""), ("P", "1", "")]
    assert read(text, columns) == (rows, {"bad product": 1, "not a row": 1})


def test_the_option_names_other_keys():
    text = '{"ware": "P", "kosten": 1, "meinung": "good"}\n'
    assert read(text) == ([], {"unclear columns": 1})
    assert read(text, "ware,kosten,meinung") == ([("P", "1", "good")], {})


def test_no_piece_of_json_in_a_table_is_a_review():
    text = "P,good\n" * 9 + '{"product": "P", "review": "x"}\n  "review": "good, cheap",\n'
    assert read(text, "1,2") == ([("P", "", "good")] * 9, {"not a row": 2})


def test_a_record_of_lines_that_are_each_quoted_whole_may_span_them():
    text = saved([line] for line in ["product,price,review", 'P,1,"a, b', 'c, d"', "Q,2,e"])
    assert read(text) == ([("P", "1", "a, b c, d"), ("Q", "2", "e")], {})


def test_a_later_header_is_obeyed_where_there_are_no_prices():
    assert read("product,review\nP,a\nreview,product\nb,Q\n") == ([("P", "", "a"), ("Q", "", "b")], {})


def test_utf16_is_named_as_the_cause():
    found, bad = read(PLAIN.encode("utf-16"))
    assert (found, set(bad)) == ([], {"not UTF-8"})


def test_a_head_that_ends_inside_the_first_record_condemns_nothing():
    sample = examine(b'product,price,comment\nP,1,"a\n' + b"more, text\n" * 50, False, Reviews(Options()))
    assert (sample.bad, sample.splittable) == ({}, False)


def tidy(text):
    return text.replace("\n", " ").replace("\t", " ").strip()


NAMES = st.text('ab":;, ', min_size=1, max_size=5).filter(str.strip)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.lists(st.tuples(NAMES, st.text('ab",;\n\t ', max_size=8)), max_size=5),
    st.sampled_from(",;"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
@pytest.mark.slow
def test_whatever_a_csv_writer_writes_is_read_back(rows, delimiter, quoting):
    table = [["comment", "price", "product"], *([comment, "1", name] for name, comment in rows)]
    expected = [(name.strip(), "1", tidy(comment)) for name, comment in rows]
    assert read(saved(table, delimiter=delimiter, quoting=quoting)) == (expected, {})


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.tuples(NAMES, st.text('ab",\t ', max_size=6)), min_size=1, max_size=5))
@pytest.mark.slow
def test_every_plain_line_is_one_review(rows):
    # A line that opens a quote in its name and closes it before a further tab is also sound CSV.
    assume(not any(name.lstrip().startswith('"') and re.search('" *\t', comment) for name, comment in rows))
    found, bad = read("".join(f"{name}x\t{n}\tShop\t{comment}\n" for n, (name, comment) in enumerate(rows)))
    assert ([review.price for review in found], bad) == ([str(n) for n in range(len(rows))], {})
