"""A simulated node: `floodmark_tasks` with local disk in place of WebHDFS. It runs on Python 3.8."""

import io
import json
import os
import sys
from pathlib import Path

from floodmark_tasks import ASSIGNMENTS, HdfsFailed
from floodmark_tasks.task import CODE, REPORTS, TaskAttempt


class Disk:
    """As `floodmark_tasks.webhdfs.TaskHdfs`."""

    def __init__(self, block=1 << 20):
        self._block = block

    def blocks(self, path, start, stop):
        data = Path(path).read_bytes()[start:stop]
        if len(data) < stop - start:
            raise HdfsFailed("it ends early")
        return (data[at : at + self._block] for at in range(0, len(data), self._block))

    def open(self, path, start, stop):
        return io.BytesIO(b"".join(self.blocks(path, start, stop)))

    def write(self, path, blocks):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_bytes(b"".join(blocks))


def run(assignments, stage, number, scratch):
    common, *own = map(json.loads, Path(assignments).read_bytes().splitlines())
    name = f"{number}-attempt"
    report = TaskAttempt({**common, **own[number]}, Disk(), str(stage), name).run(scratch)
    Disk().write(f"{stage}/{REPORTS}/{name}", [json.dumps(report).encode()])


if __name__ == "__main__":
    try:
        run(f"{CODE}/{ASSIGNMENTS}", sys.argv[1], int(sys.argv[2]), os.path.abspath(".."))
    except HdfsFailed as error:
        sys.exit(str(error))
