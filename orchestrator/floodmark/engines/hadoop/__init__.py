"""The engine that runs jobs on YARN, through the user's own `hadoop`, `yarn` and `pig` commands."""

from collections.abc import Collection, Iterator, Mapping

from floodmark.engines import java
from floodmark.engines.base import Outcome, PigJob, StreamingJob, Work
from floodmark.engines.hadoop import attempts, checks, direct
from floodmark.engines.hadoop.commands import Commands
from floodmark.engines.hadoop.streaming import ClusterJob
from floodmark.engines.pig import Pig, stored_parts
from floodmark.engines.pig.inputs import copies
from floodmark.findings import Finding
from floodmark.storage.base import Storage


class HadoopEngine:
    """Constructing it runs nothing. `python` is a command on the cluster's nodes."""

    is_local = False

    def __init__(
        self,
        *,
        hadoop: str | None = None,
        pig: str | None = None,
        streaming_jar: str | None = None,
        python: str = "python3",
        properties: Mapping[str, str] = {},
    ) -> None:
        self._commands = Commands(hadoop, streaming_jar, dict(properties))
        self._pig = Pig(pig)
        self._python = python

    def streaming(self, job: StreamingJob, work: Work) -> Outcome:
        if not work.files:
            return Outcome([])
        run = ClusterJob(self._commands, job, work, self._python).run
        # A file that gets a mapper of its own anyway gains nothing from being copied.
        return direct.run_with_direct_files(work, job.encoding, run, smallest=direct.LARGE if job.pack else 1)

    def pig(self, job: PigJob, work: Work) -> Outcome:
        self._pig.program()
        return direct.run_with_direct_files(
            work, job.encoding, lambda files: self._run_pig(job, work, files), smallest=direct.LARGE
        )

    def sweep(self, output: Storage, folder: str) -> None:
        attempts.sweep(self._commands, output, folder)

    def check(self, *, pig: bool) -> Iterator[Finding]:
        yield from checks.findings(self._commands, streaming=not pig)
        if pig:
            yield from self._pig.check()

    def _run_pig(self, job: PigJob, work: Work, files: Collection[int]) -> Outcome:
        with attempts.attempt(self._commands, work, self._pig.program()) as current:
            stage = current.stage
            stage.put(copies(job, work, [index for index in range(len(work.files)) if index not in files]))
            watch = java.Watch(work.progress)
            with current.running(watch):
                self._pig.execute(
                    job,
                    work,
                    current.folder,
                    mode="mapreduce",
                    inputs=[f"{stage.uri}/in", *(work.input.uri(work.files[index].path) for index in files)],
                    output=f"{stage.uri}/out",
                    properties={
                        **current.properties(self._commands.properties),
                        "pig.temp.dir": f"{stage.uri}/tmp",
                    },
                    watch=watch,
                )
            return Outcome(stored_parts(job, *stage.fetch()), applications=watch.applications)
