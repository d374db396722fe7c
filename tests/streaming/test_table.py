"""The table reader's own rules. Each job's tests cover what that job makes of them."""

import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from floodmark_streaming.frames import Frame
from floodmark_streaming.interactions.options import Options as ContactOptions
from floodmark_streaming.interactions.schema import Contacts
from floodmark_streaming.reviews.options import Options as ReviewOptions
from floodmark_streaming.reviews.schema import Reviews
from floodmark_streaming.table import fields
from floodmark_streaming.table.reader import Reader, examine

CONTACTS, REVIEWS = Contacts(ContactOptions()), Reviews(ReviewOptions())
TABLES = [
    (CONTACTS, "to,from,time", b"bob,ann,2014-01-17\n", ("ann", "bob", "2014-01-17")),
    (REVIEWS, "comment,price,product", b'"a,\nb",1,P\n', ("P", "1", "a, b")),
]


@pytest.mark.parametrize(("schema", "header", "record", "row"), TABLES)
def test_titles_and_headers_are_named_as_such(schema, header, record, row):
    text = f"Our export\n\n{header}\n".encode() + record + f"{header}\n".encode()
    sample = examine(text, True, schema)
    assert (sample.good, sample.bad) == (1, {})
    assert sample.passed_over == (("title", "Our export"), ("header", header), ("header", header))


@pytest.mark.parametrize(("schema", "header", "record", "row"), TABLES)
def test_a_later_piece_needs_only_the_layout_of_the_top(schema, header, record, row):
    layout = examine(f"Our export\n{header}\n".encode() + record, True, schema).layout
    reader = Reader(schema)
    assert list(reader.rows(Frame(3, False, layout), [record, f"{header}\n".encode(), record])) == [row, row]
    assert (reader.counters.bad, reader.counters.passed_over) == ({}, {"header": 1})


def test_rows_above_a_header_with_another_delimiter_are_no_titles():
    text = b"ann bob 2014-01-17\n" * 3 + b"to,from,time\nbob,ann,2014-01-17\n"
    assert list(Reader(CONTACTS).rows(Frame(0, True, ""), [text])) == [("ann", "bob", "2014-01-17")] * 4


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.text('a",; \0', max_size=5), min_size=2, max_size=4), st.sampled_from(",;"))
@pytest.mark.slow
def test_a_line_that_the_csv_module_wrote_is_split_into_its_fields(values, delimiter):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter, lineterminator="").writerow(values)
    assert fields.split(out.getvalue(), delimiter) == [value.strip(" ") for value in values]
