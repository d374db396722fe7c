"""smr-map as a remote machine runs it: `python -m smr.remote.server job.py`.

It frames each file's output, since SSH keeps no order between stdout and the marks on stderr. It makes one
attempt at a file, and ends when the client hangs up or stops reading.
"""

import os
import sys
from contextlib import ExitStack, suppress
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

from floodmark.common.errors import FloodmarkError
from floodmark.engines.processes import ProcessGroup, in_background
from floodmark.jobs.smr.children import JobFile, LocalMapper
from floodmark.jobs.smr.pool import spool
from floodmark.jobs.smr.tasks import SmrTask, saved
from floodmark.storage.blocks import blocks_of
from floodmark.storage.s3 import S3Storage
from smr.console import Console
from smr.remote import wire


def main() -> None:
    file, scratch = (Path(argument).absolute() for argument in sys.argv[1:])
    orders, answers = sys.stdin.buffer, sys.stdout.buffer
    with suppress(EOFError, BrokenPipeError), ProcessGroup() as group:
        job = JobFile(file, group, scratch, Console().log, cwd=file.parent)
        mapper = LocalMapper(job)
        wire.send(answers, {"ready": True})
        while "uri" in (order := wire.receive(orders)):
            with ExitStack() as stack:
                os.environ.update(order["environment"])
                copy = None
                if not order["bucket"]:
                    copy = stack.enter_context(saved(wire.receive_blocks(orders), order["name"], scratch))
                output = stack.enter_context(spool(job))
                if error := _attempt(mapper, order, copy, output, answers):
                    wire.send(answers, {"error": error})
                else:
                    output.seek(0)
                    wire.send(answers, {"done": True}, blocks_of(output))
        mapper.close()


def _attempt(
    mapper: LocalMapper, order: dict[str, Any], copy: str | None, output: IO[bytes], answers: IO[bytes]
) -> str:
    """Map one file, and return the error, if any. Heartbeats tell each side that the other is still there."""

    def work() -> str:
        try:
            if copy:
                mapper.map_file(copy, order["uri"], output)
            else:
                bucket = _bucket(order["bucket"], order["environment"].get("AWS_ACCESS_KEY_ID"))
                mapper.map(SmrTask(order["uri"], 0, bucket, order["path"]), output)
        except (FloodmarkError, OSError) as error:
            return str(error)
        return ""

    outcome = in_background(work)
    while True:
        try:
            return outcome.result(wire.BEAT_SECONDS)
        except TimeoutError:
            wire.send(answers, {})


@lru_cache(maxsize=16)
def _bucket(url: str, key: str | None) -> S3Storage:
    """`key` is only for the cache: when temporary credentials are renewed, the storage is made anew."""
    return S3Storage(url)


if __name__ == "__main__":
    main()
