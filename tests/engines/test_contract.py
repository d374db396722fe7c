"""What every engine promises for Streaming jobs. A job takes many seconds on YARN, so each shows much."""

import bz2
import dataclasses
import gzip
import json
import time

import pytest

from floodmark.common.errors import JobFailed, TimedOut
from floodmark.engines.base import StreamingJob


def script(folder, name, text):
    (folder / name).write_text(text)
    return {name: folder / name}


def lines(output):
    assert output.endswith(b"\n")
    return sorted(output[:-1].split(b"\n"))


def test_mappers_get_each_line_once_however_the_file_is_saved_or_named(bench):
    odd = [
        "a,b",
        "g[1]",
        "st*r",
        "{x}",
        'it\'s "q"',
        "$(id) ${user.name}",
        "50%#",
        "-d",
        "new\nline",
        "日志/é",
    ]
    files = {
        "ends": b"\xef\xbb\xbflf\ncrlf\r\ncr\r\r\nunended",
        "kept": b"x\n\xef\xbb\xbfbom\n\xff\x0b\x0c\x00\ntab\t\n",
        "two.gz": gzip.compress(b"gz1\n") + gzip.compress(b"gz2"),
        "one.bz2": bz2.compress(b"bz\r\n"),
        "empty": b"",
        **{name: b"odd%d" % number for number, name in enumerate(odd)},
    }
    expected = [
        b"lf",
        b"crlf",
        b"cr",
        b"",
        b"unended",
        b"x",
        b"\xef\xbb\xbfbom",
        b"\xff\x0b\x0c\x00",
        b"tab\t",
    ]
    expected += [b"gz1", b"gz2", b"bz", *(b"odd%d" % number for number in range(len(odd)))]

    assert lines(bench.run(StreamingJob("cat"), files)) == sorted(expected)


def test_input_is_recoded_and_what_was_appended_since_is_left(bench):
    stored = "é\r\n日\n".encode("utf-16")
    work = bench.work({"wide": stored})
    bench.input.write("wide", [stored + "late\n".encode("utf-16-le")])

    outcome = bench.engine.streaming(StreamingJob("cat", encoding="utf-16"), work)

    assert b"".join(bench.parts(outcome)) == "é\n日\n".encode()


def test_a_reducer_gets_key_tab_value_in_byte_order_of_keys(bench):
    job = StreamingJob(r"tr '^' '\r'", r"tr '\t' '|'")
    given = "b\t1\né\t2\nB\t3\na\x01\t4\na\t5\t6\nbare\nc\t7^a b\t8\n".encode()

    assert bench.run(job, {"f": given}).decode() == "B|3\na|5|6\na\x01|4\na b|8\nb|1\nbare|\nc|7\né|2\n"


def test_keys_are_partitioned_as_java_hashes_them_and_an_idle_reducer_gives_nothing(bench):
    reducer = 'echo "$mapreduce_task_partition:$(cut -f1 | paste -sd, -)"; echo reporter:counter:g,ran,1 >&2'
    work = bench.work({"f": "a\nb\né\n".encode(), "g": "e\na\n日本語 long key\n".encode()})

    outcome = bench.engine.streaming(StreamingJob("cat", reducer, reducers=3), work)

    assert b"".join(bench.parts(outcome)).decode() == "0:b,e,日本語 long key\n2:a,a,é\n"
    assert outcome.counters == {"g": {"ran": 2}}


def test_a_script_gets_shipped_files_variables_and_its_input_file_and_can_count(bench, tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "word.txt").write_text("shipped")
    mapper = """#!/usr/bin/env python3
import json, os, sys
env = os.environ
for line in sys.stdin:
    seen = [env["map_input_file"], env["mapreduce_map_input_file"], env["VALUE"], open("lib/word.txt").read()]
    print(json.dumps([line.strip(), *seen, *sys.argv[1:]]))
    print("reporter:counter:my group,lines,2", file=sys.stderr)
print("reporter:counter:malformed,1\\nreporter:status:fine", file=sys.stderr)
"""
    value = "two  words 'single' \"double\" $HOME ${user.name} a=b,c\\\né"
    job = StreamingJob(
        "./m.py --x='a b' ''",
        ship={**script(tmp_path, "m.py", mapper), "lib": tmp_path / "lib"},
        environment={"VALUE": value},
        pack=False,
    )

    outcome = bench.engine.streaming(job, bench.work({"a #1.txt": b"1\n", "b": b"2\n"}))

    assert [json.loads(line) for line in lines(b"".join(bench.parts(outcome)))] == [
        [line, bench.input.uri(name), bench.input.uri(name), value, "shipped", "--x=a b", ""]
        for line, name in [("1", "a #1.txt"), ("2", "b")]
    ]
    assert outcome.counters == {"my group": {"lines": 4}}


def test_a_framed_mapper_knows_the_file_and_layout_of_each_line(bench, tmp_path):
    mapper = """
import json, os, sys
boundary = os.environ.get("FLOODMARK_BOUNDARY")
for line in sys.stdin:
    if boundary and line.startswith(boundary):
        frame = json.loads(line[len(boundary):])
    else:
        print(json.dumps([line, frame]))
"""
    job = StreamingJob('"$FLOODMARK_PYTHON" m.py', ship=script(tmp_path, "m.py", mapper), framed=True)
    work = bench.work({"a": b"1\n2", "b.gz": gzip.compress(b"3\n"), "c": b"4\n"}, layouts={"a": '\t"é\n'})
    files = [*work.files[:2], dataclasses.replace(work.files[2], content=b"4\n")]

    outcome = bench.engine.streaming(job, dataclasses.replace(work, files=files))

    assert [json.loads(line) for line in lines(b"".join(bench.parts(outcome)))] == [
        [line, {"file": file, "first": True, "layout": layout}]
        for line, file, layout in [("1\n", 0, '\t"é\n'), ("2\n", 0, '\t"é\n'), ("3\n", 1, ""), ("4\n", 2, "")]
    ]


def test_a_failure_inside_a_pipeline_shows_the_traceback(bench, tmp_path):
    script(tmp_path, "not_shipped.py", "")
    job = StreamingJob('"$FLOODMARK_PYTHON" m.py | cat', ship=script(tmp_path, "m.py", "import not_shipped"))

    with pytest.raises(JobFailed, match=r"(?s)Traceback.*No module named 'not_shipped'"):
        bench.run(job, {"f": b"x\n"})


@pytest.mark.slow
def test_a_job_is_stopped_at_the_deadline(bench):
    with pytest.raises(TimedOut):
        bench.run(StreamingJob("sleep 600", "cat"), {"f": b"x\n"}, deadline=time.monotonic() + 1)
