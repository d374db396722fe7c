"""These lines, these options, these counts."""

import io
from collections import Counter

import pytest

import interactions_mapper as mapper
from floodmark_streaming import frames, lines
from floodmark_streaming.interactions.options import Options, check, flags, parse_flags
from floodmark_streaming.interactions.reasons import REMEDIES
from floodmark_streaming.interactions.tally import examine

EXPECTED = {"2014-01-17;ann;bob": 1, "2014-01-18;bob;ann": 1}
ROWS = "ann;bob;2014-01-17\nbob;ann;2014-01-18\n"


def count(text, lines=None, **options):
    """Counts by `day;A;B`, and bad lines by reason. `lines` is for lines that are not one contact each."""
    data = text.encode() if isinstance(text, str) else text
    options, out = Options(**options), io.BytesIO()
    counters = mapper.run(frames.read(io.BytesIO(data), {}, options.encoding), out, options)
    counts = counts_in(out.getvalue())
    assert counters.counted == (lines or sum(counts.values()))
    return counts, counters.bad


def counts_in(records):
    counts = Counter()
    for record in records.decode().split("\n")[:-1]:
        key, value = record.split("\t")
        for entry in value.split(","):
            counts[f"{key[:7]}-{entry[:2]}{key[7:]}"] += int(entry[3:])
    return counts


@pytest.mark.parametrize(
    "text",
    [
        *(
            ROWS.replace(";", delimiter)
            for delimiter in (";", ",", "\t", "|", " ", "   ", ", ", " ; ", "\t\t")
        ),
        *(
            ROWS.replace("\n", end)
            for end in ("\r\n", "\r", "\n\n", ";\n", ";;;\n", "\n;;\n", ";x;1\n", " \n")
        ),
        "\ufeff" + ROWS[:-1],
        '"ann";"bob";"2014-01-17"\n "bob" ; "ann" ;2014-01-18\n',
        '"ann" "bob" "2014-01-17 10:00"\nbob ann 2014-01-18 10:00\n',
        "ann\tbob\t2014-01-17\nbob\t\tann   2014-01-18\n",
        ";ann;bob;2014-01-17\n;bob;ann;2014-01-18\n",
        *(
            top + ROWS
            for top in (
                "A;B;time\n",
                "sep=;\nCalls in January 2014;;\n\nFROM;TO;DATE\n",
                "Absender;Adressat;Uhrzeit\n",
                "Exported;2014-01-31;\n",
                "Exported on 2014-01-31\n",
                "Report,January,2014-01-31\nfrom;to;time\n",
                "# calls\n% 2 2 2\n#eve\n# eve;bob;2014-01-01\n",
                "0;1;2\n",
                "from;to;time\n----;--;----\n",
            )
        ),
        "Exported on 2014-01-31\n" + ROWS.replace(";", " "),
        "Call log 2014-01-31\n" + ROWS.replace(";", " "),
        "calls for 2014-01-31\n" + ROWS.replace(";", " "),
        "Sent from office\n" + ROWS.replace(";", " "),
        "Mail from staff to staff\nto from time\nbob ann 2014-01-17\nann bob 2014-01-18\n",
        "to;from;time\nbob;ann;2014-01-17\nann;bob;2014-01-18\n",
        "Report;January;2014-01-31\nto;from;time\nbob;ann;2014-01-17\nann;bob;2014-01-18\n",
        "to;from;time\n--;--;--\nbob;ann;2014-01-17\nann;bob;2014-01-18\n",
        "# to from time\nbob ann 2014-01-17\nann bob 2014-01-18\n",
        "id,Time,Recipient ID,senderId\n1,2014-01-17,bob,ann\n2,2014-01-18,ann,bob\n",
        "from,to,expires,time\nann,bob,2015-01-01,2014-01-17\nbob,ann,2015-01-01,2014-01-18\n",
        "from,to,phone,time\nann,bob,1234567890,1389952800\nbob,ann,1234567891,1390039200\n",
        "2014-01-17 10:00:00 ann bob\n2014-01-18 10:00:00 bob ann\n",
        "date time to from\n2014-01-17 10:00 bob ann\n2014-01-18 10:00 ann bob\n",
        "date,time,to,from\n2014-01-17,10:00,bob,ann\n2014-01-18,10:00,ann,bob\n",
        '"ann\tbob\t2014-01-17"\n"bob\tann\t2014-01-18"\n',
        '"Calls"\n"to,from,time"\n""\n"""bob"",ann,2014-01-17"\n"ann,bob,2014-01-18"\n',
        'ann,bob,2014-01-17\n"""bob"",ann,2014-01-18"\n',
        '{"from":"ann","to":"bob","day":"2014-01-17"}\n\n{"DAY": "2014-01-18", "To": "ann", "From": "bob"}\n',
        '{"source":"web","sender":"\\u0061nn","recipient":["bob"],"ts":1389952800.5,"cc":null}\n'
        '{"src":"bob","dst":"ann","date":"2014-01-17","time":"23:30-01:00","tags":[{"to":1}]}\n',
        "ann bob 3 1389952800\nbob ann 1 1390039200\n",
        "ann;bob;1234567890;2014-01-17\nbob;ann;1234567891;2014-01-18\n",
    ],
)
def test_a_log_reads_the_same_however_it_was_saved(text):
    assert count(text) == (EXPECTED, {})
    found = examine(b"".join(lines.normalise([text.encode()])), True, Options())
    assert (found.good, found.bad, found.splittable) == (2, {}, True)


@pytest.mark.parametrize("delimiter", [";", " "])
@pytest.mark.parametrize("repeats", [1, 20])
@pytest.mark.parametrize(
    "time",
    [
        *("2014-01-17", "2014-1-17 9:05", "2014-01-17 23:59:60", "2014-01-17T10:00:00.123456789Z"),
        *("2014-01-16T23:30:00-01:00", "2014-01-18 00:30:00 +0100", "2014-01-18 00:30:00+01"),
        *("2014-01-17 10:00:00 UTC", "2014/01/17", "2014.01.17", "17 Jan 2014", "17-JAN-2014 10:00"),
        *("January 17, 2014", "Jan 17th 2014 10:00 PM", "2014-01-16 11:30 PM -0100"),
        *("Thu, 16 Jan 2014 16:30:00 -0800 (PST)", "Fri Jan 17 10:00:00 2014", "17/Jan/2014:10:00:00 +0000"),
        *("20140117", "20140117T100000Z", "20140117100000"),
        *("1389952800", "1389952800.5", "1389952800000", "1389952800000000"),
    ],
)
def test_every_usual_spelling_of_a_time_is_read(time, delimiter, repeats):
    assert count(f"a{delimiter}b{delimiter}{time}\n" * repeats) == ({"2014-01-17;a;b": repeats}, {})


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("ann;bob;17/01/2014", "ambiguous time"),
        ("ann;bob;01.02.14 10:00", "ambiguous time"),
        ("ann;bob;2014011710", "ambiguous time"),
        ("ann;bob;2014-02-29", "bad time"),
        ("ann;bob;2014-01-17 25:00:00", "bad time"),
        ("ann;bob;2014-01-17 10:00 PST", "bad time"),
        ("ann;bob;41656", "bad time"),
        ("ann;bob;no date", "bad time"),
        ("eve;dan;", "bad time"),
        ("eve;dan;not-a-date", "bad time"),
        ("ann;dan;yesterday", "bad time"),
        ("ann;bob", "not a row"),
        ("eve;2014-01-17", "not a row"),
        ('eve;"half of a', "not a row"),
        (";bob;2014-01-17", "bad name"),
        ("a\tnn;bob;2014-01-17", "bad name"),
        ('ann";bob;2014-01-17', "bad name"),
        ("Zo\udceb;bob;2014-01-17", "not UTF-8"),
        pytest.param("x" * 3 * lines.MAX_LINE + ";bob;2014-01-17", "line too long", id="long"),
    ],
)
def test_a_bad_line_is_counted_by_reason_even_as_the_first_line(line, reason):
    for text in (f"{line}\n{ROWS}", f"{ROWS}{line}\n"):
        assert count(text.encode(errors="surrogateescape")) == (EXPECTED, {reason: 1})


@pytest.mark.parametrize(
    ("data", "option"),
    [
        (b"from;to;time\nann;bob;17/01/2014\n", "time_format"),
        (b"ann bob 01/02/2014 10:00\n", "time_format"),
        (b"ann;bob;41656\n", "time_format"),
        (b"7 48 13 926389620\n8 67 13 926418960\n", "columns"),
        (b"1;ann;1;2014-01-17\n2;ann;1;2014-01-17\n3;bob;1;2014-01-17\n", "columns"),
        (b"Ann Lee Bob Ray 2014-01-17\n", "columns"),
        (b"ann;bob;call;2014-01-17\n", "columns"),
        (b"id;user;time;peer\n1;ann;2014-01-17;bob\n", "columns"),
        (b"ann:bob:2014-01-17\n", "delimiter"),
        (ROWS.encode("utf-16"), "encoding"),
        (ROWS.encode("utf-16-be"), "encoding"),
        (b'{"x": "ann", "y": "bob", "t": 1389952800}\n', "columns"),
        (b"sent from ann to bob\n", "columns"),
        (b"We met on 2014-01-17 and talked.\nIt was a long day, and the time went by slowly.\n", "delimiter"),
        (b"This is a letter from me to you about nothing much\n", "delimiter"),
    ],
)
def test_what_cannot_be_read_for_sure_names_the_option(data, option):
    found = examine(data, True, Options())
    assert found.good == 0
    assert found.example
    assert found.bad
    assert all(f"`{option}`" in REMEDIES[reason] for reason in found.bad)


@pytest.mark.parametrize("data", [b"", b"\n;;\n", b"# nothing\n", b"A;B;time\n", b"Calls\nsrc dst time\n"])
def test_a_file_without_rows_is_blank(data):
    assert examine(data, True, Options())[1:4] == (0, {}, "")


def test_a_head_without_rows_leaves_the_layout_to_one_mapper():
    found = examine(b"# licence\n" * 100, False, Options())
    assert (found.layout, found.splittable) == ("", False)


def test_a_header_is_obeyed_when_it_ends_the_first_block():
    top = "#\n" * (lines.BLOCK // 2 - 7) + "to;from;time\n"
    assert count(top + "bob;ann;2014-01-17\nann;bob;2014-01-18\n") == (EXPECTED, {})


def test_names_stay_as_written_and_are_quoted_where_needed():
    text = '"Lee, Ann",Bob Ray,2014-01-17\na;b,"say ""hi""",2014-01-17\n#chat,007,2014-01-17\n'
    assert set(count(text)[0]) == {
        "2014-01-17;Lee, Ann;Bob Ray",
        '2014-01-17;"a;b";"say ""hi"""',
        "2014-01-17;#chat;007",
    }


def test_a_name_after_the_time_is_not_taken_for_part_of_it():
    for text in ("2014-01-17 10:00,Z,PM\n", "2014-01-17 10:00 Z PM\n"):
        assert count(text) == ({"2014-01-17;Z;PM": 1}, {})


def test_a_stray_delimiter_in_a_last_name_column_is_reported():
    text = "2014-01-17 ann bob\n2014-01-18 bob ann\n2014-01-18 Ann Lee bob\n"
    assert count(text) == (EXPECTED, {"unclear columns": 1})


def test_names_with_spaces_between_spaces_are_not_cut_short():
    assert count("2014-01-17 Ann Lee Bob Ray\n") == ({}, {"unclear columns": 1})


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("1;bob;ann;2014-01-17\n2;ann;bob;2014-01-18\n", {"columns": (3, 2, 4)}),
        ("2014-01-17 10:00 ann bob\n2014-01-18 10:00 bob ann\n", {"columns": (3, 4, 1)}),
        ("2014-01-17 10:00 ann bob\n2014-01-18 10:00 bob ann\n", {"columns": (2, 3, 1)}),
        ("n;y;x;at\n1;bob;ann;2014-01-17\n2;ann;bob;2014-01-18\n", {"columns": ("X", "Y", "at")}),
        (
            '{"y":"bob","x":"ann","on":"2014-01-17"}\n{"x":"bob","y":"ann","on":"2014-01-18"}\n',
            {"columns": ("x", "y", "on")},
        ),
        (ROWS.replace(";", "~"), {"delimiter": "~"}),
        ("ann;bob;17/01/2014\nbob;ann;18/01/2014 10:00\n", {"time_format": "%d/%m/%Y"}),
        ("ann bob 1/17/14 10:00\nbob ann 1/18/14 9:00\n", {"time_format": "%m/%d/%y %H:%M"}),
        ("ann;bob;2014011710\nbob;ann;2014011823\n", {"time_format": "%Y%m%d%H"}),
        ("ann;bob;1389915000\nbob;ann;2014-01-18 23:30\n", {"timezone": "Europe/Paris"}),
        ("ann;bob;2014-01-18T01:00Z\nbob;ann;2014-01-18 00:30\n", {"timezone": "-05:00"}),
        (ROWS.encode("utf-16"), {"encoding": "utf-16"}),
    ],
)
def test_options_settle_what_the_file_does_not(text, options):
    assert count(text, **options) == (EXPECTED, {})


@pytest.mark.parametrize("name", ["log", "report", "on", "at", "export"])
def test_a_first_row_whose_names_are_like_those_below_is_no_title(name):
    found = count(f"ann {name} 2014-02-01\nbob eve 2014-02-02\n")
    assert found == ({f"2014-02-01;ann;{name}": 1, "2014-02-02;bob;eve": 1}, {})


@pytest.mark.parametrize("repeats", [1, 300])
@pytest.mark.parametrize(
    ("line", "recipients"),
    [
        ('ann,"bob@x.org, eve@x.org",2014-01-17', ["bob@x.org", "eve@x.org"]),
        ("ann,bob@x.org;eve@x.org;,2014-01-17", ["bob@x.org", "eve@x.org"]),
        ("ann;bob@x.org,eve@x.org;2014-01-17", ["bob@x.org", "eve@x.org"]),
        ("ann\tBob <b@x>, e@x, e@x\t1389952800", ["Bob <b@x>", "e@x"]),
        ('{"from":"ann","to":["bob","e@x, d@x"],"date":"2014-01-17"}', ["bob", "e@x", "d@x"]),
        ('ann,"Smith, John",2014-01-17', ["Smith, John"]),
        ("ann;Smith, John <j@x>;2014-01-17", ["Smith, John <j@x>"]),
        ("ann;j@x, John;2014-01-17", ["j@x, John"]),
    ],
)
def test_a_list_of_addresses_is_a_contact_for_each(line, recipients, repeats):
    expected = {f"2014-01-17;ann;{recipient}": repeats for recipient in recipients}
    assert count(f"{line}\n" * repeats, lines=repeats) == (expected, {})


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ('{"from":null,"to":"bob","date":"2014-01-17"}', "bad name"),
        ('{"from":"a\\nb","to":"bob","date":"2014-01-17"}', "bad name"),
        ('{"from":"ann","to":[],"date":"2014-01-17"}', "bad name"),
        ('{"from":"ann","to":"bob"}', "bad time"),
        ('{"source":"web","to":"bob","date":"2014-01-17"}', "unclear columns"),
        ('{"from":"ann","from":"eve","to":"bob","date":"2014-01-17"}', "unclear columns"),
        ('{"from":"\\ud83d","to":"bob","date":"2014-01-17"}', "not UTF-8"),
        ('{"from":{"id":1},"to":"bob","date":"2014-01-17"}', "not a row"),
        ('{"from":"ann","to":"bo', "not a row"),
        pytest.param('{"from":' + "[" * 100_000, "not a row", id="deep"),
    ],
)
def test_a_bad_line_among_json_lines_has_a_reason(line, reason):
    good = '{"from":7,"to":"bob","date":"2014-01-17"}\n'
    assert count(f"{good}{line}\n{good}") == ({"2014-01-17;7;bob": 2}, {reason: 1})


@pytest.mark.parametrize("header", ["to;from;time", "# to;from;time", "TO;FROM;Date"])
@pytest.mark.parametrize("gap", [0, 1, 2])
def test_a_later_header_is_obeyed_when_it_ends_a_block(header, gap):
    row, out = b"bob;ann;2014-01-17\n", io.BytesIO()
    mapper.run([f"from;to;time\n{ROWS * 9}{header}\n".encode() + row * gap, row * (20 - gap)], out, Options())
    assert counts_in(out.getvalue()) == {"2014-01-17;ann;bob": 29, "2014-01-18;bob;ann": 9}


def test_rows_below_a_header_that_cannot_be_followed_are_bad_lines():
    text = f"x;y;time\n{ROWS}y;x;time\n{ROWS}x;y;time\n"
    assert count(text) == (EXPECTED, {"changed header": 2})


def test_a_sentence_with_the_words_of_a_header_costs_one_line():
    text = f"{ROWS}lost the link from here to there\n{ROWS}".replace(";", " ")
    assert count(text) == (dict.fromkeys(EXPECTED, 2), {"unclear columns": 1})


def test_undirected_counts_both_ways_as_one_pair():
    assert count(ROWS * 9, undirected=True)[0] == {"2014-01-17;ann;bob": 9, "2014-01-18;ann;bob": 9}


@pytest.mark.parametrize("repeats", [3, 40])
def test_concatenated_files_may_each_have_their_own_layout(repeats):
    files = [
        "from;to;time\n" + ROWS * repeats,
        "\ufefffrom;to;time\n" + ROWS * repeats,
        "to;from;time\n" + "bob;ann;2014-01-17\nann;bob;2014-01-18\n" * repeats,
        "Calls\n" + ROWS.replace(";", ",") * repeats,
        "ann bob 1 1389952800\nbob ann 1 1390039200\n" * repeats,
    ]
    assert count("".join(files)) == (dict.fromkeys(EXPECTED, 5 * repeats), {})


@pytest.mark.parametrize(
    "options",
    [
        {"columns": (0, 1, 2)},
        {"columns": (1, 1, 2)},
        {"columns": ("from", 2, 3)},
        {"delimiter": ""},
        {"delimiter": '"'},
        {"time_format": "dd/mm/yyyy"},
        {"time_format": "%d/%m"},
        {"time_format": "%Y-%M-%d"},
        {"timezone": "Mars/Olympus"},
        {"timezone": "Europe"},
        {"encoding": "klingon"},
        {"encoding": "base64"},
    ],
)
def test_a_wrong_option_is_named(options):
    with pytest.raises(ValueError, match=f"`{next(iter(options))}`"):
        check(Options(**options))


def test_flags_carry_every_option():
    options = Options((1, 2, 4), ",", "%d/%m/%Y %H:%M", "-05:00", True, "cp1252")
    assert parse_flags(flags(options)) == options
    assert parse_flags(flags(named := Options(("Caller ID", "peer", "at")))) == named
    assert flags(Options()) == []
