"""What a map task on a cluster gets, whether an assignment feeds it or Hadoop does."""

import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence

from floodmark.engines import feed, rejects
from floodmark.engines.base import StreamingJob, Work

_GZIP = 16 + zlib.MAX_WBITS


def plan(
    job: StreamingJob, work: Work, files: Sequence[int], cut_anywhere: Collection[int] = ()
) -> list[feed.Task]:
    count = max(feed.FEW_TASKS, sum(work.files[index].span for index in files) // feed.HADOOP_SPLIT)
    return feed.plan_tasks(
        job, work, count, files=files, smallest=feed.SMALLEST_ON_A_CLUSTER, cut_anywhere=cut_anywhere
    )


def variables(work: Work, task: feed.Task, boundary: str) -> dict[str, str]:
    """What the mapper is told about its input. Only a framed job has a boundary."""
    framing = {feed.BOUNDARY_VARIABLE: boundary} if boundary else {}
    return feed.split_of(work, task[0]) | rejects.variable(task) | framing


def gzipped(blocks: Iterable[bytes]) -> Iterator[bytes]:
    compressor = zlib.compressobj(1, wbits=_GZIP)
    yield from filter(None, map(compressor.compress, blocks))
    yield compressor.flush()
