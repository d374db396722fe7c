"""DuckDB's reader and the table reader must make the same of any CSV file, however messy."""

import os
from random import Random

import pytest

from floodmark import FloodmarkError
from floodmark.jobs.sql.input.csv_rows import CsvLines
from tests.support.sql_site import SqlSite

pytestmark = pytest.mark.slow

SEEDS = range(*map(int, os.environ.get("FLOODMARK_TEST_CSV", "0:12").split(":")))
QUERIES = [
    "from input",
    "select k from input",
    "select count(*) from input",
    "select k, sum(n) from input group by k",
]
ODD_FIELDS = [
    *(
        "",
        " ",
        '""',
        '" "',
        " x ",
        ' "x"',
        '"x" ',
        '"x"y',
        'x"y',
        '"a""b"',
        '"a\nb"',
        '"a\r\nb"',
        '"a\n\nb"',
        "a\rb",
    ),
    *(
        '"',
        '"{0}"',
        "{0}",
        "\\",
        '"\\""',
        "#",
        "\0",
        "\xa0",
        "\ufeff",
        "NULL",
        "k",
        "N",
        " 1",
        "1.0",
        "-0",
        "1e2",
        "0x1",
    ),
]
ODD_LINES = [
    "",
    " ",
    "{0}{0}",
    "k{0}n{0}t",
    "K{0}N{0}T",
    "t{0}k{0}n",
    "a",
    "a{0}1",
    "a{0}1{0}2014-01-17{0}",
    "# note",
]


def messy(random):
    delimiter, end = random.choice(",;\t"), random.choice(["\n", "\n", "\r\n"])
    rows = [["k", "n", "t"], *([random.choice("abc"), str(n), "2014-01-17"] for n in range(70))]
    for _ in range(random.choice([0, 1, 1, 1, 2])):
        random.choice([rows[1], rows[-1], random.choice(rows[1:])])[random.randrange(3)] = random.choice(
            ODD_FIELDS
        )
    lines = [delimiter.join(row) for row in rows]
    if random.random() < 0.3:
        lines.insert(random.randint(1, len(lines)), random.choice(ODD_LINES))
    return (end.join(lines) + random.choice([end, ""])).replace("{0}", delimiter)


def unsound_until_mended(relation, *arguments, split=CsvLines.split):
    sound, values = split(relation, *arguments)
    return sound if relation._shape.mended else "false", values


def outcome(site, content):
    site.put("a.csv", content)
    try:
        exit_code = site.run().exit_code
    except FloodmarkError as error:
        return type(error)
    return exit_code or (site.types(), site.rows(), sorted(site.rejected()))


@pytest.mark.parametrize("seed", SEEDS)
def test_both_give_the_same_rows_and_rejects(tmp_path, monkeypatch, seed):
    random, found = Random(seed), []
    content, query = messy(random), random.choice(QUERIES)
    columns = random.choice([{}, {"n": "integer", "t": "date"}])
    monkeypatch.setattr("floodmark.jobs.sql.input.lines.SMALL", 0)
    for reader in ("DuckDB", "the table reader"):
        found.append(outcome(SqlSite(tmp_path / reader).job(query, columns=columns), content))
        monkeypatch.setattr(CsvLines, "split", unsound_until_mended)

    odd = [
        line for line in content.split("\n") if not line.rstrip("\r").endswith("2014-01-17") or len(line) > 16
    ]
    assert found[0] == found[1], (query, odd)
