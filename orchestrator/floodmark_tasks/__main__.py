"""Do the assignment of one of Hadoop's tasks. The engine's wrapper gives its number as the argument."""

import json
import os
import posixpath
import sys
import threading
import time
from itertools import islice

from floodmark_tasks import ASSIGNMENTS, FOUND_FAULTS, HdfsFailed, show_life
from floodmark_tasks.task import CODE, REPORTS, TaskAttempt
from floodmark_tasks.webhdfs import TaskHdfs


def main(number: int) -> int:
    with open(f"{CODE}/{ASSIGNMENTS}", encoding="utf-8") as lines:
        assignment = {**json.loads(next(lines)), **json.loads(next(islice(lines, number, None)))}
    # Hadoop's timeout must still end a task whose mapper hangs.
    if not assignment["feeds_mapper"]:
        threading.Thread(target=_stay_alive, daemon=True).start()
    output = os.environ["mapreduce_output_fileoutputformat_outputdir"]  # noqa: SIM112
    stage = posixpath.dirname("/" + output.partition("://")[2].partition("/")[2])
    name = f"{number}-{os.urandom(8).hex()}"
    try:
        hdfs = TaskHdfs(assignment["webhdfs"], assignment["certificates"])
        report = TaskAttempt(assignment, hdfs, stage, name).run(scratch=os.path.abspath(".."))
        hdfs.write(f"{stage}/{REPORTS}/{name}", [json.dumps(report).encode()])
    except HdfsFailed as error:
        sys.exit(str(error))
    except ImportError as error:
        sys.exit(f"{sys.executable} lacks the package {error.name}, for this kind of compression")
    return FOUND_FAULTS if report["faults"] else 0


def _stay_alive() -> None:
    while True:
        time.sleep(10)
        show_life()


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1])))
