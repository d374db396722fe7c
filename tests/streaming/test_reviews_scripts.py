import os
import subprocess

import pytest

from floodmark.jobs.bundled import bundled
from floodmark_streaming.reviews.results import score
from tests.support.oldest_python import oldest_python

WORDS = ["--classifier=words", "--positive-words=good,top notch", "--negative-words=bad"]


def script(name, data, *arguments, status=0, **variables):
    command = [oldest_python(), "-S", "-B", bundled("streaming") / f"reviews_{name}.py", *arguments]
    done = subprocess.run(command, input=data, capture_output=True, env=os.environ | variables)
    assert done.returncode == status, done.stderr
    assert b"Traceback" not in done.stderr
    return done


def shuffled(text, *flags):
    return b"".join(sorted(script("mapper", text.encode(), *flags).stdout.splitlines(keepends=True)))


def test_each_row_starts_with_its_file():
    records = shuffled("P\t1\tS\ttop notch\nP\t1\tS\tgood\nP\t1\tT\tgood\nP\t1\tS\t\nP\t2\tS\tbad\n", *WORDS)
    assert script("reducer", records).stdout.decode().splitlines() == [
        "neutralReview.tsv\tP:1\tComments(1)\t",
        "positiveReview.tsv\tP:1\tComments(3)\tgood || good || top notch",
        "reviewSummary.csv\tP;1;4;3;0;1;0.4385",
        "negativeReview.tsv\tP:2\tComments(1)\tbad",
        "reviewSummary.csv\tP;2;1;0;1;0;0.0000",
    ]


def test_the_regression_is_the_default_and_all_four_files_are_written(tmp_path):
    script("reducer", shuffled("P\t1\tS\tSatisfied with phone.\n"), "--into", tmp_path / "new")
    assert {file.name: file.read_text() for file in (tmp_path / "new").iterdir()} == {
        "positiveReview.tsv": "P:1\tComments(1)\tSatisfied with phone.\n",
        "negativeReview.tsv": "",
        "neutralReview.tsv": "",
        "reviewSummary.csv": "P;1;1;1;0;0;0.2065\n",
    }


def test_a_row_may_be_larger_than_what_the_reducer_holds():
    comments = [b"%05d" % number + b"x" * 1000 for number in range(20_000)]
    records = b"".join(b"R;P:1\x1f1\x1fpositive\x1f%b\t\n" % comment for comment in comments)
    row = script("reducer", records).stdout.split(b"\n")[0]
    assert row == b"positiveReview.tsv\tP:1\tComments(20000)\t" + b" || ".join(comments)


def test_the_score_is_wilsons_lower_bound():
    assert [round(score(*counts), 4) for counts in [(90, 10), (1, 0), (0, 7), (0, 0)]] == [
        0.8256,
        0.2065,
        0,
        0,
    ]


@pytest.mark.parametrize(
    ("data", "remedy"),
    [
        (b"R;b:\x1f\x1fneutral\x1f\nR;a:\x1f\x1fneutral\x1f\n", b"LC_ALL=C sort"),
        (b"P\t1\n", b"reviews_mapper"),
    ],
)
def test_the_reducer_refuses_other_input(data, remedy):
    assert remedy in script("reducer", data, status=1).stderr


def test_the_mapper_tells_a_person_of_bad_lines():
    said = script("mapper", b"P\t1\tS\tgood\nwords\n", *WORDS).stderr.decode()
    assert "reporter:counter:lines,counted,1\n" in said
    assert "1 line not counted (not a row), first: words" in said


def test_by_hand_the_mapper_refuses_a_piece_from_the_middle_of_a_file():
    assert b"split.minsize" in script("mapper", b"", status=1, mapreduce_map_input_start="9").stderr
