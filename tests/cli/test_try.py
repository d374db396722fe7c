import bz2
import json
import os
import zipfile

import duckdb
import pytest

from floodmark import JobFailed, Pipeline
from floodmark.sources.samples import first_lines
from tests.support.command import floodmark, results

CALL = "ann;bob;2014-02-01\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "in").mkdir()
    monkeypatch.chdir(tmp_path)
    return tmp_path


def tried(*arguments, status=0):
    return json.loads(floodmark("try", "--json", *arguments, status=status).stdout)


def everything_in(folder):
    return {file: file.is_file() and file.read_bytes() for file in folder.rglob("*")}


def test_it_prints_what_a_run_would_write_and_writes_nothing(folder):
    (folder / "in/a.log").write_text("from;to;date\n" + CALL * 3 + "ann;bob;2014-02-31\n")
    (folder / "floodmark.toml").write_text(
        '[pipelines.calls]\njob = "interactions"\ninput = "in"\noutput = "out"\nexport = ["calls.csv"]\n'
        'after_commit = "touch hook"\non_attention = "touch hook"\n'
    )
    before = everything_in(folder)
    said = floodmark("try", "--engine", "hadoop", "--hadoop", "/no/hadoop").stdout
    assert everything_in(folder) == before

    floodmark("run")
    assert results(folder / "out")["interactions-2014-02.csv"].decode() in said
    assert "a.log: 5 lines, which is all" in said
    assert "bad lines: 1 " in said
    assert said.partition("Bad lines:\n")[2].endswith(": ann;bob;2014-02-31\n")
    assert "from;to;date" not in said
    before = everything_in(folder)
    assert floodmark("try", "calls").stdout == said
    assert everything_in(folder) == before


def test_it_takes_the_first_lines_of_the_three_newest_files_that_a_run_would_see(folder):
    for age, name in enumerate(["empty", ".hidden", "skip.txt", "d", "c", "b", "a"]):
        (folder / "in" / name).write_text("" if name == "empty" else f"{name}1\n{name}2\n{name}3\n")
        os.utime(folder / "in" / name, (1000 - age, 1000 - age))
    trial = tried("--mapper", "cat", "--input", "in", "--exclude", "*.txt", "--lines", "2")
    assert trial["results"] == {"part-00000": ["b1", "b2", "c1", "c2", "d1", "d2"]}
    assert [(file["path"], file["lines"], file["whole"]) for file in trial["files"]] == [
        (name, 2, False) for name in "bcd"
    ]


def test_a_script_shows_its_total_counters_bad_lines_and_stderr(folder):
    (folder / "words.txt").write_text("b a b\n!\n")
    (folder / "map.sh").write_text(
        "echo reporter:counter:seen,files,1 >&2; echo 'reporter:reject:no word\t!' >&2; echo debugging >&2\n"
        "tr ' ' '\\n' | grep '[a-z]' | sed 's/$/\t1/'\n"
    )
    add = """awk '{ n[$1] += $2 } END { for (k in n) print k "\\t" n[k] }'"""
    said = floodmark("try", "--mapper", "map.sh", "--reducer", add, "--merge", add, "words.txt").stdout
    assert "part-total:\na\t1\nb\t2\n" in said
    assert "seen: 1 files" in said
    assert "no word: !\n" in said
    assert said.endswith("stderr:\ndebugging\n")


def test_a_script_that_fails_shows_its_traceback(folder):
    (folder / "in/a").write_text("1\nx\n3\n")
    (folder / "map.py").write_text("import sys\nfor line in sys.stdin:\n    print(int(line))\n")
    said = floodmark("try", "--mapper", "map.py", "--input", "in", status=1).stderr
    assert "while reading 'a'" in said
    assert "line 3" in said
    assert "ValueError" in said
    with pytest.raises(JobFailed, match="ValueError"):
        Pipeline({"mapper": "map.py"}, "in", "out").try_out()
    assert Pipeline({"mapper": "map.py"}, "in", "out").try_out("a", lines=1).results == {"part-00000": ["1"]}


def test_a_job_that_needs_whole_files_is_told_how_to_get_them(folder):
    (folder / "a.json").write_text("[\n1,\n2]\n")
    job = ["--job", '{ mapper = "python3 -m json.tool --compact", split = false }', "a.json"]
    assert "--lines 0" in floodmark("try", *job, "--lines", "2", status=1).stderr
    assert tried(*job, "--lines", "0")["results"] == {"part-00000": ["[1,2]"]}


def test_compressed_files_archives_and_other_encodings_are_cut_at_a_line(folder):
    text = "é1\r\né2\r\né3\r\n".encode("utf-16")
    (folder / "in/a.bz2").write_bytes(bz2.compress(text))
    with zipfile.ZipFile(folder / "in/b.zip", "w") as archive:
        archive.writestr("inner.txt", text)
        archive.writestr("__MACOSX/._inner.txt", "junk")
    job = ["--job", '{ mapper = "cat", encoding = "utf-16" }', "--input", "in", "--lines"]
    trial = tried(*job, "2")
    assert [file["path"] for file in trial["files"]] == ["a.bz2", "b.zip/inner.txt"]
    assert trial["results"] == {"part-00000": ["é1", "é2"] * 2}
    assert tried(*job, "3")["results"] == {"part-00000": ["é1", "é2", "é3"] * 2}


def test_a_file_that_a_run_would_quarantine_is_named_and_the_others_are_tried(folder):
    (folder / "in/a.log").write_text(CALL)
    (folder / "in/notes.txt").write_text("Remember the milk\n")
    (folder / "in/torn.gz").write_bytes(b"\x1f\x8b\x08torn")
    trial = tried("--job", "interactions", "--input", "in", status=3)
    assert [bool(file["fault"]) for file in trial["files"]] == [False, True, True]
    assert trial["results"]["interactions-2014-02.csv"][0].startswith("ann;bob;1;")


def test_named_files_and_folders_may_be_in_the_input_or_anywhere(folder):
    for path in ("in/a", "in/day/b", "in/other", "elsewhere/a", "more/c"):
        (folder / path).parent.mkdir(exist_ok=True)
        (folder / path).write_text(f"{path}\n")
    trial = tried("--mapper", "cat", "--input", "in", "a", "in/a", "day", "elsewhere/a", "more")
    assert trial["results"] == {"part-00000": ["in/a", "in/day/b", "elsewhere/a", "more/c"]}


def test_nothing_to_try_is_an_error_with_a_remedy():
    job = ["try", "--mapper", "cat", "--input", "in"]
    assert "has no file to try" in floodmark(*job, status=2).stderr
    assert "There is no file typo.log" in floodmark(*job, "typo.log", status=2).stderr
    assert "give --input" in floodmark("try", "--mapper", "cat", status=2).stderr


def test_long_output_is_cut_short_and_control_codes_are_escaped(folder):
    (folder / "a").write_text("\x1b[2J\t`floodmark run`\n" * 30)
    said = floodmark("try", "--mapper", "cat", "a").stdout
    assert said.count("\\x1b[2J\t`floodmark run`\n") == 20
    assert "and 10 more lines" in said
    assert floodmark("try", "--mapper", "cat", "a", "-v").stdout.count("[2J") == 30


@pytest.mark.parametrize("size", [1, 2, 3, 100])
def test_a_sample_ends_outside_quotes_wherever_the_blocks_end(size):
    def cut(text, count, quoted):
        blocks = (text[at : at + size] for at in range(0, len(text), size))
        return first_lines(blocks, count, "utf-8", quoted=quoted)

    text = b'a\r\n"b\r\nc"\r\nd\r\n'
    assert cut(text, 2, quoted=False) == b'a\r\n"b\r\n'
    assert cut(text, 2, quoted=True) == b'a\r\n"b\r\nc"\r\n'
    assert cut(text, 4, quoted=True) is None
    assert cut(b'5" disk\n' + b"x\n" * 1100, 2, quoted=True) == b'5" disk\nx\n'


def test_a_trial_of_load_does_not_store_into_hbase(folder):
    """This stands in for Pig only to show which script it is given."""
    (folder / "in/a").write_text("one;two\n")
    pig = folder / "pig"
    pig.write_text(f'#!/bin/sh\necho "$@" >> {folder}/given\nexit 1\n')
    pig.chmod(0o755)
    options = ["--option", "schema=k:chararray, v:chararray", "--option", "hbase_table=t"]
    floodmark("try", "--job", "load", "--input", "in", "--pig", pig, *options, status=1)
    given = (folder / "given").read_text()
    assert "load.pig" in given
    assert "hbase" not in given


@pytest.mark.slow
def test_a_query_shows_its_columns_its_way_and_its_result(folder):
    (folder / "a.csv").write_text('name,amount\nann,1\n"two\nlines",2\nann,4\n')
    said = floodmark("try", "--sql", "select sum(amount) as total from input", "a.csv", "--lines", "3").stdout
    assert "amount (integer)" in said
    assert "merges" in said
    assert said.endswith("total\n3\n")
    assert "amount" in floodmark("try", "--sql", "select typo from input", "a.csv", status=2).stderr


@pytest.mark.slow
def test_a_query_gets_the_first_rows_of_a_parquet_file(folder):
    duckdb.sql("copy (select range as n, hash(range) as h from range(50000)) to 'in/a.parquet'")
    job = ["--sql", "select count(*) as n from input", "--input", "in"]
    assert tried(*job)["results"] == {"result": ["n", "1000"]}
    assert tried(*job, "--lines", "0")["results"] == {"result": ["n", "50000"]}
    assert os.listdir("in") == ["a.parquet"]


def test_files_in_s3_are_tried_whole_or_cut(bucket):
    bucket.put_object(Key="in/day/long.log", Body=b"1\n2\n3\n")
    bucket.put_object(Key="in/short.log.bz2", Body=bz2.compress(b"a\n"))
    job = ["--mapper", "cat", "--input", f"s3://{bucket.name}/in", "--lines", "2"]
    assert tried(*job)["results"] == {"part-00000": ["1", "2", "a"]}
    assert tried(*job, f"s3://{bucket.name}/in/day")["results"] == {"part-00000": ["1", "2"]}
