"""`Engine.call`, on simulated nodes with the oldest Python."""

import gzip
import zlib

import pytest

from floodmark.common.errors import JobFailed
from floodmark.engines.base import Call, CallsJob, Part, TasksCannotRead
from floodmark.log.records import Checksum

MODULE = """
import os
from floodmark_tasks.task import Failed

def shout(task, ending):
    stored = b"".join(file.read_bytes() for file in task.fetch())
    lines = b"".join(block for portion in task.portions for block in task.lines(portion))
    (task.out / "deep").mkdir()
    (task.out / "deep" / "loud").write_bytes((stored + lines).upper())
    return {"said": os.environ["GREETING"] + ending}

def refuse(task, message):
    raise Failed(message)

def crash(task, argument):
    raise OSError("no space")
"""


@pytest.fixture
def call(local, tasks, tmp_path):
    (module := tmp_path / "own.py").write_text(MODULE)

    def make(*calls, files=()):
        job = CallsJob(calls, environment={"GREETING": "hello"}, modules=[module])
        return tasks.call(job, local.work(dict(files))).answers

    return make


def test_each_call_gives_its_value_and_its_files_with_checksums(call, local):
    local.output.write("part", [b"stored\n"])
    part = Part(local.output, "part", size=7)

    answers = call(
        Call("own:shout", "!", [part]),
        Call("own:shout", "?", files=[0, 1]),
        files={"a": b"one\n", "b.gz": gzip.compress(b"two\n")},
    )

    assert [each.value for each in answers] == [{"said": "hello!"}, {"said": "hello?"}]
    for answer, text in zip(answers, [b"STORED\n", b"ONE\nTWO\n"], strict=True):
        made = answer.files["deep/loud"]
        assert made.storage.local_path(made.path).read_bytes() == text
        assert made.checksum == Checksum(len(text), zlib.crc32(text))


def test_a_function_fails_the_job_with_its_own_message(call):
    with pytest.raises(JobFailed, match=r"^not today$"):
        call(Call("own:refuse", "not today"))


def test_any_other_exception_is_blamed_on_the_node(call):
    with pytest.raises(TasksCannotRead, match="OSError: no space"):
        call(Call("own:crash"))


def test_an_input_that_does_not_match_its_checksum_is_not_used(call, local):
    local.output.write("part", [b"stored\n"])
    part = Part(local.output, "part", size=7, checksum=Checksum(7, 0))
    with pytest.raises(TasksCannotRead, match="is damaged"):
        call(Call("floodmark_tasks.task:copy", "copy", [part]))
