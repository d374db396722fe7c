"""Copy input for Streaming into packs: one file for each map task, holding exactly that task's stdin."""

import codecs
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain

from floodmark.engines import feed, rejects
from floodmark.engines.base import Part, StreamingJob, Work
from floodmark.engines.hadoop import wrappers
from floodmark.engines.hadoop.attempts import Attempt

_GZIP = 16 + zlib.MAX_WBITS


def plan(
    job: StreamingJob, work: Work, files: Sequence[int], cut_anywhere: Collection[int] = ()
) -> list[feed.Task]:
    count = max(feed.FEW_TASKS, sum(work.files[index].span for index in files) // feed.HADOOP_SPLIT)
    return feed.plan_tasks(
        job, work, count, files=files, smallest=feed.SMALLEST_ON_A_CLUSTER, cut_anywhere=cut_anywhere
    )


def variables(job: StreamingJob, work: Work, task: feed.Task, boundary: str) -> dict[str, str]:
    """What a task's mapper is told about its input."""
    framing = {feed.BOUNDARY_VARIABLE: boundary} if job.framed else {}
    return feed.split_of(work, task[0]) | rejects.variable(task) | framing


def gzipped(blocks: Iterable[bytes]) -> Iterator[bytes]:
    compressor = zlib.compressobj(1, wbits=_GZIP)
    yield from filter(None, map(compressor.compress, blocks))
    yield compressor.flush()


class Packs:
    """The input of a job that Hadoop reads itself: the `direct` files where they lie, and the rest packed."""

    def __init__(self, job: StreamingJob, work: Work, direct: Collection[int]) -> None:
        self._job = job
        self._work = work
        self._direct = {work.input.uri(work.files[index].path): index for index in direct}
        self._tasks = plan(job, work, [index for index in range(len(work.files)) if index not in direct])
        self._boundary = feed.new_boundary()
        self._sizes: list[int] = []

    def put(self, current: Attempt) -> wrappers.MapperInput:
        job, work = self._job, self._work
        tasks = {f"{current.tag}-{number:06}.gz": task for number, task in enumerate(self._tasks)}
        current.stage.put("in", ((name, self._blocks(task)) for name, task in tasks.items()))
        packs = {name: variables(job, work, task, self._boundary) for name, task in tasks.items()}
        inputs = [*([f"{current.stage.uri}/in"] if tasks else []), *self._direct]
        return wrappers.MapperInput(
            arguments=[word for uri in inputs for word in ("-input", uri)],
            variables=wrappers.by_input_file(job, work, packs, self._direct),
        )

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
        for block in gzipped(chain([codecs.BOM_UTF8], lines)):
            size += len(block)
            yield block
        self._sizes.append(size)
