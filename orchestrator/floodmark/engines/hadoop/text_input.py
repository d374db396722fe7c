"""Input that Hadoop or Pig reads itself, where no assignment can feed the job.

That serves Pig, nodes without Python or WebHDFS, and properties that act on Hadoop's own reader. A large and
plain file is *direct*: it is read where it lies. floodmark copies the others, for Streaming into *packs*. A
pack is a gzip file that holds exactly one map task's stdin.
"""

import codecs
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import chain
from pathlib import PurePosixPath

from floodmark.common.errors import EngineError, JobFailed
from floodmark.engines import feed, java, rejects
from floodmark.engines.base import Outcome, Part, Source, StreamingJob, Work
from floodmark.engines.hadoop import map_tasks, wrappers
from floodmark.engines.hadoop.attempts import Submission, hdfs_path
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
    suited = (
        i for i, each in enumerate(work.files) if is_utf8 and each.size >= smallest and _suits(work, each)
    )
    direct = _unchanged(work, suited)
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


class TextInput:
    """The input of a Streaming job: the `direct` files where they lie, and the rest in packs."""

    def __init__(self, job: StreamingJob, work: Work, direct: Collection[int]) -> None:
        self._job = job
        self._work = work
        self._direct = {work.input.uri(work.files[index].path): index for index in direct}
        self._tasks = map_tasks.plan(job, work, [i for i in range(len(work.files)) if i not in direct])
        self._boundary = feed.new_boundary() if job.framed else ""
        self._sizes: list[int] = []

    def put(self, current: Submission) -> wrappers.MapperInput:
        packs = {f"{current.tag}-{number:06}.gz": task for number, task in enumerate(self._tasks)}
        current.stage.put("in", ((name, self._blocks(task)) for name, task in packs.items()))
        variables = {
            name: map_tasks.variables(self._work, task, self._boundary) for name, task in packs.items()
        }
        for uri, index in self._direct.items():
            own = {"map_input_file": uri, "mapreduce_map_input_file": uri}
            variables[hdfs_path(uri)] = own | rejects.variable([feed.whole(self._work, index)])
        inputs = [*([f"{current.stage.uri}/in"] if packs else []), *self._direct]
        arguments = [word for uri in inputs for word in ("-input", uri)]
        return wrappers.MapperInput(arguments, wrappers.by_input_file(variables))

    def in_order(self, parts: list[Part]) -> list[Part]:
        """Hadoop numbers its map tasks from the largest input down."""
        if self._direct or len(parts) != len(self._sizes):
            return parts
        packs = sorted(range(len(parts)), key=lambda pack: -self._sizes[pack])
        return [part for _, part in sorted(zip(packs, parts, strict=True), key=lambda pair: pair[0])]

    def _blocks(self, task: feed.Task) -> Iterator[bytes]:
        """As gzip, above all because Hadoop never splits it: a cut would part lines from their frame."""
        lines, size = feed.task_blocks(self._job, self._work, task, self._boundary), 0
        # Hadoop drops one BOM at the start of a file. Let it be this one, and not the data's.
        for block in map_tasks.gzipped(chain([codecs.BOM_UTF8], lines)):
            size += len(block)
            yield block
        self._sizes.append(size)


def _suits(work: Work, source: Source) -> bool:
    uri = work.input.uri(source.path)
    return (
        source.splittable
        and not source.start
        and uri.startswith("hdfs://")
        and java.is_plain(uri)
        and source.plain
        # Pig takes this ending for bzip2, and Hadoop does not see hidden files.
        and not source.path.endswith(".bz")
        and not PurePosixPath(source.path).name.startswith(("_", "."))
    )


def _unchanged(work: Work, indexes: Iterable[int]) -> dict[int, FileInfo]:
    found = {}
    for index in indexes:
        source = work.files[index]
        # The listed size of an open file lags behind what a reader gets, so ask in this order.
        info = None if work.input.is_open(source.path) else work.input.stat(source.path)
        if info and info.size == source.size:
            found[index] = info
    return found


def _still(work: Work, before: dict[int, FileInfo]) -> dict[int, FileInfo]:
    return {index: info for index, info in _unchanged(work, before).items() if info == before[index]}
