"""The scripts as processes, with nothing installed."""

import json
import subprocess
from pathlib import Path

import pytest

from floodmark_streaming.interactions.options import Options
from floodmark_streaming.interactions.tally import examine
from tests.support.oldest_python import oldest_python

STREAMING = Path(__file__).parents[2] / "streaming"


def run(script, data, *arguments, **environ):
    command = [oldest_python(), "-S", STREAMING / f"interactions_{script}.py", *arguments]
    return subprocess.run(command, input=data, capture_output=True, env=environ, check=False)


def in_order(output):
    return b"".join(sorted(output.splitlines(keepends=True)))


def test_the_shell_pipeline_gives_one_count_for_each_day_of_the_month():
    result = subprocess.run(
        "./interactions_mapper.py | LC_ALL=C sort | ./interactions_reducer.py",
        shell=True,
        cwd=STREAMING,
        input=b"a,b,2016-02-29\na,b,2014-02-01\na,b,2016-02-29\n",
        capture_output=True,
        check=True,
    )
    assert result.stdout == b"2014-02\ta;b;1" + b";0" * 27 + b"\n2016-02\ta;b" + b";0" * 28 + b";2\n"
    assert result.stderr == b"reporter:counter:lines,counted,3\n"


def test_pieces_are_read_by_their_own_layout_and_bad_lines_keep_their_file():
    one, two = b"Calls\nto;from;time\nb;a;2014-01-17\n", b"a b 1389952800\n"

    def frame(file, first, head):
        return json.dumps({"file": file, "first": first, "layout": examine(head, True, Options()).layout})

    data = f"XYZ{frame(1, True, one)}\n".encode() + one + f"XYZ{frame(2, True, two)}\n".encode() + two
    data += f"XYZ{frame(1, False, one)}\nb;a;2014-01-18\nb;a;\tnever\n".encode()
    result = run("mapper", data, FLOODMARK_BOUNDARY="XYZ")

    headings = b"!;1\ttitle\tCalls\n!;1\theader\tto;from;time\n"
    assert result.stdout == headings + b"!;1\tbad time\tb;a;\\tnever\n2014-01;a;b\t17:2,18:1\n"
    assert result.stderr == (
        b"reporter:counter:lines,counted,3\nreporter:counter:lines,passed over as headings,2\n"
        b"reporter:counter:bad lines,bad time,1\n"
    )


def test_by_hand_bad_lines_get_a_remedy_and_stay_out_of_the_output():
    result = run("mapper", b"a;b;17/01/2014\n")
    assert result.stdout == b""
    assert b"a;b;17/01/2014" in result.stderr
    assert b"`time_format`" in result.stderr


def test_mergeable_results_merge_and_keep_the_bad_lines():
    rejects = b"!;1\tbad time\tx\n" * 2
    old = run("reducer", rejects + b"2014-02;a;b\t01:9\n", "--mergeable").stdout
    merged = run("reducer", in_order(old + b"2014-02;a;b\t1:1,28:3\n"), "--mergeable").stdout
    assert merged == rejects + b"2014-02;a;b\t10" + b";0" * 26 + b";3\n"
    assert run("reducer", merged).stdout == b"2014-02\ta;b;10" + b";0" * 26 + b";3\n"


def test_a_named_zone_follows_daylight_saving_time():
    data = b"a;b;2014-01-17T22:30Z\na;b;2014-07-17T22:30Z\n"
    assert run("mapper", data, "--timezone=Europe/Paris").stdout == b"2014-01;a;b\t17:1\n2014-07;a;b\t18:1\n"


@pytest.mark.parametrize(
    ("script", "data", "arguments", "message"),
    [
        ("mapper", b"", ["--timezone=Mars/Olympus"], b"`timezone`"),
        ("mapper", b"", ["--columns=a,b"], b"`columns`"),
        ("mapper", b"\xff", ["--encoding=ascii"], b"`encoding`"),
        ("reducer", b"a;b;2014-01-17\n", [], b"interactions_mapper.py"),
        ("reducer", b"2014-02;a;b\t29:1\n", [], b"29:1"),
        ("reducer", b"2014-02;a;b\t1;2\n", [], b"1;2"),
    ],
)
def test_a_mistake_gets_a_message_and_no_traceback(script, data, arguments, message):
    result = run(script, data, *arguments)
    assert result.returncode != 0
    assert message in result.stderr
    assert b"Traceback" not in result.stderr
