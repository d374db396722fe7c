"""Choose the files that Hadoop reads where they lie. The others are copied for it."""

import codecs
from collections.abc import Callable, Collection, Sequence
from pathlib import PurePosixPath

from floodmark.engines import java
from floodmark.engines.base import Outcome, Work
from floodmark.errors import EngineError, JobFailed
from floodmark.storage.base import FileInfo

LARGE = 16 << 20
"""A smaller file is copied in less time than a map task of its own takes to start."""


def run_with_direct_files(
    work: Work, encoding: str, run: Callable[[Collection[int]], Outcome], *, smallest: int
) -> Outcome:
    """Call `run` with the indexes of the direct files.

    Hadoop reads a file to its end, and not to `Source.size`. So if a direct file changed under the job,
    the job runs again with a copy of that file.
    """
    is_utf8 = codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")
    direct = _unchanged(work, [i for i in range(len(work.files)) if is_utf8 and _suits(work, i, smallest)])
    while True:
        try:
            outcome = run(direct.keys())
        except (JobFailed, EngineError):
            if (after := _still(work, direct)) == direct:
                raise
        else:
            if (after := _still(work, direct)) == direct:
                return outcome
        direct = after


def _suits(work: Work, index: int, smallest: int) -> bool:
    source = work.files[index]
    uri = work.input.uri(source.path)
    return (
        source.size >= smallest
        and source.splittable
        and not source.start
        and uri.startswith("hdfs://")
        and java.is_plain(uri)
        and source.plain
        # Pig takes this ending for bzip2, and Hadoop does not see hidden files.
        and not source.path.endswith(".bz")
        and not PurePosixPath(source.path).name.startswith(("_", "."))
    )


def _unchanged(work: Work, indexes: Sequence[int]) -> dict[int, FileInfo]:
    found = {}
    for index in indexes:
        source = work.files[index]
        # The listed size of an open file lags behind what a reader gets, so ask in this order.
        info = None if work.input.is_open(source.path) else work.input.stat(source.path)
        if info and info.size == source.size:
            found[index] = info
    return found


def _still(work: Work, before: dict[int, FileInfo]) -> dict[int, FileInfo]:
    return {index: info for index, info in _unchanged(work, list(before)).items() if info == before[index]}
