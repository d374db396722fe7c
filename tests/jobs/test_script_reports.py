"""What a user's script can tell floodmark, and what floodmark says of its output, on both engines."""

import pytest

from floodmark import JobFailed, Pipeline
from floodmark.engines import feed
from tests.support.cluster import BIN, WEBHDFS

PICKY = r"""
import sys
for line in sys.stdin.buffer:
    if line.startswith(b"bad"):
        sys.stderr.buffer.write(b"reporter:reject:not good, at all\t" + line)
    else:
        sys.stdout.buffer.write(line)
"""
FUSSY = r"""grep -v ^odd; printf 'reporter:reject:odd\todd total\n' >&2"""


@pytest.fixture(params=["local", pytest.param("hadoop", marks=pytest.mark.cluster)])
def run(request, landing):
    cluster = {"hadoop": str(BIN / "hadoop"), "webhdfs": WEBHDFS} if request.param == "hadoop" else {}
    return lambda **job: landing.run(job=job, engine=request.param, **cluster)


def test_rejected_lines_are_kept_with_their_file_and_reason(landing, run):
    (landing.folder / "picky.py").write_text(PICKY)
    landing.put("one", b"a\nbad\tone \xff\nb\nbad again\nodd\n")
    landing.put("two", "c\nd\nbad again\n")
    result = run(mapper="picky.py", reducer=FUSSY)
    assert landing.lines() == ["a\t", "b\t", "c\t", "d\t"]
    assert sorted((landing.output / "batches/000001/rejected.tsv").read_text().splitlines()) == [
        "\todd\todd total",
        "one\tnot good, at all\tbad again",
        "one\tnot good, at all\tbad\\tone \\xff",
        "two\tnot good, at all\tbad again",
    ]
    assert result.counters == {"rejected lines": {"not good, at all": 3, "odd": 1}}
    assert "2 of its 5 lines are bad" in result.files[0].reason


def test_a_file_whose_lines_are_mostly_rejected_is_quarantined(landing):
    (landing.folder / "picky.py").write_text(PICKY)
    landing.put("good", "a\n")
    landing.put("junk", "bad 1\nb\nbad 2\n")
    assert landing.run(job={"mapper": "picky.py"}).exit_code == 3
    assert landing.lines() == ["a"]


def test_a_job_that_writes_nothing_is_named_with_the_end_of_its_stderr(landing, run):
    landing.put("one", "a\n")
    result = run(mapper="cat >/dev/null; ls words || true", reducer="cat", merge="cat")
    (warning,) = result.warnings
    assert "read one, and wrote nothing" in warning
    assert "No such file" in warning


def test_output_that_is_not_text_is_refused(landing, run):
    landing.put("one", "a\n")
    with pytest.raises(JobFailed, match="The reducer `gzip` wrote binary data"):
        run(mapper="cat", reducer="gzip")
    assert not (landing.output / "results").exists()


@pytest.mark.parametrize(
    ("written", "kept"), [(r"a\0b\r\n", b"a\0b\n"), (r"\351\rb", b"\xe9\nb\n"), (r"\0\rb\n", None)]
)
def test_only_output_that_would_be_corrupted_counts_as_binary(landing, written, kept):
    landing.put("one", "a\n")
    pipeline = landing.pipeline({"mapper": f"printf '{written}'"})
    if kept:
        assert b"".join(pipeline.read_result(pipeline.run().published[0])) == kept
    else:
        with pytest.raises(JobFailed, match="binary"):
            pipeline.run()


def test_counters_beyond_64_bits_behave_as_on_hadoop(landing):
    landing.put("one", "a\n")
    lines = [f"g,huge,{10**30}", f"g,wraps,{2**63 - 1}", "g,wraps,1", "g,fine,1"]
    mapper = f"cat; printf 'reporter:counter:%s\\n' {' '.join(lines)} >&2"
    assert landing.run(job={"mapper": mapper}).counters == {"g": {"wraps": -(2**63), "fine": 1}}
    assert landing.pipeline({"mapper": mapper}).verify().ok


@pytest.mark.parametrize(("split", "pieces"), [(None, 2), (False, 1)])
def test_with_split_false_a_mapper_gets_whole_files(landing, split, pieces):
    landing.put("table.csv", '1,"two\nlines"\n' * (feed.SMALLEST_TASK // 6))
    landing.run(job={"mapper": "wc -l", "split": split}, workers=2)
    assert len(landing.lines()) == pieces


@pytest.mark.cluster
def test_with_split_false_hadoop_cuts_no_file_either(landing, hdfs):
    hdfs.write("table.csv", [b'1,"two\nlines"\n' * 50_000])
    small = {"mapreduce.input.fileinputformat.split.minsize": 1, "mapreduce.job.maps": 3}
    job = {"mapper": "wc -l", "split": False, "pack": False}
    cluster = {
        "engine": "hadoop",
        "hadoop": str(BIN / "hadoop"),
        "webhdfs": WEBHDFS,
        "hadoop_properties": small,
    }
    Pipeline(job, hdfs.url, landing.output, **cluster).run()
    assert landing.lines() == ["100000"]
