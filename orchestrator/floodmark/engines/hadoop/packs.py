"""Copy input for Streaming into packs: one file for each map task, holding exactly that task's stdin."""

import codecs
import zlib
from collections.abc import Iterator, Sequence

from floodmark.engines import feed
from floodmark.engines.base import StreamingJob, Work

SMALLEST_PACK = 16 << 20
_MOST_SMALL_PACKS = 8
_GZIP = 16 + zlib.MAX_WBITS


class Packs:
    def __init__(self, job: StreamingJob, work: Work, files: Sequence[int], tag: str) -> None:
        total = sum(work.files[index].span for index in files)
        count = max(_MOST_SMALL_PACKS, total // feed.HADOOP_SPLIT)
        tasks = feed.plan_tasks(job, work, count, files=files, smallest=SMALLEST_PACK)
        self.tasks = {f"{tag}-{number:06}.gz": task for number, task in enumerate(tasks)}
        self.boundary = feed.new_boundary()
        self.sizes: list[int] = []
        """Of the packs that have been written."""
        self._job = job
        self._work = work

    def files(self) -> Iterator[tuple[str, Iterator[bytes]]]:
        return ((name, self._blocks(task)) for name, task in self.tasks.items())

    def _blocks(self, task: feed.Task) -> Iterator[bytes]:
        """As gzip, above all because Hadoop never splits it: a cut would part lines from their frame."""
        compressor = zlib.compressobj(1, wbits=_GZIP)
        # Hadoop drops one BOM at the start of a file. Let it be this one, and not the data's.
        pending = compressor.compress(codecs.BOM_UTF8)
        size = 0
        for block in feed.task_blocks(self._job, self._work, task, self.boundary):
            pending += compressor.compress(block)
            if pending:
                yield pending
                size, pending = size + len(pending), b""
        pending += compressor.flush()
        yield pending
        self.sizes.append(size + len(pending))
