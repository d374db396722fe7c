import dataclasses
import gzip
import io
import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from floodmark.common.errors import Unreadable
from floodmark.engines.base import Source, StreamingJob, Work
from floodmark.engines.feed import Piece, plan_tasks, task_blocks, task_length

BOM = b"\xef\xbb\xbf"
CAT = StreamingJob("cat")
MB = 1 << 20


class Memory(dict):
    def open(self, path, offset=0, size=0):
        return io.BytesIO(self[path][offset:])


def work_of(files, sources=None):
    sources = sources or [Source(name, len(stored), len(stored)) for name, stored in files.items()]
    return Work(Memory(files), sources, None, "work", Path())


def fed(job, work, tasks, boundary=""):
    return [b"".join(task_blocks(job, work, task, boundary)) for task in tasks]


texts = st.lists(st.sampled_from([b"a", b"b" * 90, b"\n", b"\r", b"\r\n", BOM]), max_size=40).map(b"".join)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(texts, max_size=4), st.integers(1, 300))
@pytest.mark.slow
def test_each_line_is_fed_once_and_in_order_wherever_the_cuts_fall(contents, workers):
    work = work_of({f"f{number}": content for number, content in enumerate(contents)})

    tasks = plan_tasks(CAT, work, workers, smallest=1)

    lines = [line for content in contents for line in content.removeprefix(BOM).splitlines()]
    assert b"".join(fed(CAT, work, tasks)) == b"".join(line + b"\n" for line in lines)
    assert len(tasks) <= workers


def test_a_crlf_across_two_reads_is_one_line_end():
    for width in range(65_400, 65_700):
        work = work_of({"f": b"a" * (100_000 + width) + b"\r\n" + b"b" * (99_998 - width)})

        assert plan_tasks(CAT, work, 2, smallest=1)[1] == [Piece(0, 100_002 + width, 200_000)]


def test_a_large_file_is_shared_evenly_and_only_its_first_piece_is_first():
    job = StreamingJob("cat", framed=True)
    work = work_of({"f": b"line\n" * MB})

    tasks = plan_tasks(job, work, 4)

    assert [task_length(task) for task in tasks] == [pytest.approx(5 * MB / 4, abs=300)] * 4
    frames = [json.loads(stdin.split(b"\n", 1)[0].removeprefix(b"@")) for stdin in fed(job, work, tasks, "@")]
    assert frames == [{"file": 0, "first": first, "layout": ""} for first in [True, False, False, False]]


@pytest.mark.parametrize(
    ("job", "changes"),
    [
        (CAT, {"plain": False}),
        (CAT, {"splittable": False}),
        (StreamingJob("cat", encoding="utf-16"), {}),
        (StreamingJob("cat", pack=False), {}),
    ],
)
def test_a_file_that_needs_its_start_stays_whole(job, changes):
    work = work_of({}, [dataclasses.replace(Source("f", 50 * MB, 50 * MB), **changes)])

    assert plan_tasks(job, work, 4) == [[Piece(0, 0, 50 * MB)]]


def test_many_small_files_share_few_tasks_and_are_not_opened_again():
    work = work_of({}, [Source(f"f{number}", 1, 1, content=b"x") for number in range(20_000)])

    assert fed(CAT, work, plan_tasks(CAT, work, 2)) == [b"x\n" * 10_000] * 2


def test_without_packing_each_chosen_file_has_a_task():
    work = work_of({"a": b"1", "b": b"2", "c": b"3"})
    job = StreamingJob("cat", pack=False)

    assert fed(job, work, plan_tasks(job, work, 1, files=[0, 2])) == [b"1\n", b"3\n"]


def test_what_was_appended_is_left_for_later():
    member = gzip.compress(b"b\n")
    work = work_of(
        {"a": b"a\nlate\n", "b.gz": member * 2},
        [Source("a", 2, 2), Source("b.gz", len(member), 2, plain=False)],
    )

    assert fed(CAT, work, plan_tasks(CAT, work, 1)) == [b"a\nb\n"]


@pytest.mark.parametrize(
    ("name", "now", "encoding"),
    [("f", b"ab", "utf-8"), ("f.gz", b"", "utf-8"), ("f", b"abc\xff", "ascii")],
)
def test_a_file_that_is_no_longer_as_it_was_found_is_unreadable(name, now, encoding):
    work = work_of({name: now}, [Source(name, 4, 4)])

    with pytest.raises(Unreadable):
        fed(StreamingJob("cat", encoding=encoding), work, plan_tasks(CAT, work, 1))
