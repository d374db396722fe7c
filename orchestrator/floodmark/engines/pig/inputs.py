"""Copy input for Pig as plain UTF-8 under generated names, so that no file name becomes Pig Latin."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from floodmark.engines import feed
from floodmark.engines.base import PigJob, StreamingJob, Work
from floodmark_tasks.content import is_compressed

_PER_FILE_OPTIONS = re.compile(rb"-tag(?:File|Path|source)|SKIP_INPUT_HEADER")


def copies(job: PigJob, work: Work, files: Sequence[int]) -> Iterator[tuple[str, Iterator[bytes]]]:
    """Each copy's path and bytes. Files are joined, unless the script's loader cares where one starts."""
    reading = StreamingJob(mapper="", encoding=job.encoding)
    pieces = [feed.whole(work, index) for index in files]
    if pieces and minds_files(job):
        for piece in pieces:
            name = plain_name(work.files[piece.file].name)
            yield f"{piece.file:06}/{name}", feed.task_blocks(reading, work, [piece])
    else:
        yield "rows", feed.task_blocks(reading, work, pieces)


def minds_files(job: PigJob) -> bool:
    return bool(_PER_FILE_OPTIONS.search(job.script.read_bytes()))


def plain_name(path: str) -> str:
    """The file's name, as nearly as Hadoop allows for one that is neither hidden nor compressed."""
    file = PurePosixPath(path)
    name = re.sub(r"[^\w.=+@-]", "_", file.stem if is_compressed(path) else file.name, flags=re.ASCII)
    return re.sub(r"^(?=[_.])", "x", re.sub(r"\.(gz|bz2?)$", r"_\1", name, flags=re.IGNORECASE))
