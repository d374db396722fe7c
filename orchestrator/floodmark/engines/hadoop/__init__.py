"""The engine that runs jobs on YARN, through the user's own `hadoop`, `yarn` and `pig` commands."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from floodmark.common.findings import Finding
from floodmark.common.kerberos import Login
from floodmark.engines import java
from floodmark.engines.base import Called, CallsJob, Engine, Outcome, PigJob, Source, StreamingJob, Work
from floodmark.engines.hadoop import assignments, attempts, checks, text_input
from floodmark.engines.hadoop.assignments import Assignments
from floodmark.engines.hadoop.commands import Commands
from floodmark.engines.hadoop.streaming import ClusterJob
from floodmark.engines.pig import Pig, stored_parts
from floodmark.engines.pig.inputs import copies
from floodmark.sources import gaps
from floodmark.sources.zips import may_be_member
from floodmark.storage.base import InputStorage, Storage
from floodmark_tasks.task import FILES


class HadoopEngine:
    """Constructing it runs nothing. `python` and `webhdfs` are as the cluster's nodes know them."""

    is_local = False

    def __init__(
        self,
        *,
        hadoop: str | None = None,
        pig: str | None = None,
        streaming_jar: str | None = None,
        python: str = "python3",
        properties: Mapping[str, str] = {},
        webhdfs: Sequence[str] = (),
        login: Login | None = None,
    ) -> None:
        self._commands = Commands(hadoop, streaming_jar, dict(properties), login)
        self._pig = Pig(pig, login)
        self._python = python
        self._webhdfs = webhdfs

    def reaches(self, storage: InputStorage, path: str) -> bool:
        return bool(self._webhdfs) and storage.uri(path).startswith("hdfs://") and not may_be_member(path)

    def can_call(self, output: Storage | None = None) -> bool:
        return bool(self._webhdfs) and (output is None or attempts.cluster_reaches(output, "folder"))

    def streaming(self, job: StreamingJob, work: Work) -> Outcome:
        if not work.files:
            return Outcome([])
        cluster_job = ClusterJob(self._commands, job, work, self._python)
        if in_place := self._in_place(job, work):
            return cluster_job.run_assigned(assignments.for_mappers(self._webhdfs, job, work, in_place))
        if job.framed:
            # Hadoop's own splits would come without frames.
            return cluster_job.run_on_text(direct=())
        # A file that gets a mapper of its own anyway gains nothing from being copied.
        smallest = text_input.LARGE if job.pack else 1
        return text_input.run_with_direct_files(
            work, job.encoding, cluster_job.run_on_text, smallest=smallest
        )

    def call(self, job: CallsJob, work: Work) -> Called:
        with attempts.attempt(self._commands, work, self._commands.hadoop) as current:
            assigned = self._for_calls(job, work)
            log = ClusterJob(self._commands, assigned.job, work, self._python).submit_assigned(
                current, assigned
            )
            return Called(assigned.answers(*current.stage.fetch(FILES)), log.watch.applications)

    def pig(self, job: PigJob, work: Work) -> Outcome:
        self._pig.program()
        return text_input.run_with_direct_files(
            work, job.encoding, lambda files: self._run_pig(job, work, files), smallest=text_input.LARGE
        )

    def sweep(self, output: Storage, folder: str) -> None:
        attempts.sweep(self._commands, output, folder)

    def check(self, *, pig: bool) -> Iterator[Finding]:
        yield from checks.findings(self._commands, streaming=not pig)
        if pig:
            yield from self._pig.check()

    def _for_calls(self, job: CallsJob, work: Work) -> Assignments:
        sources = enumerate(work.files)
        opened = [i for i, each in sources if each.content is None and _opens(self, work, each)]
        return assignments.for_calls(self._webhdfs, job, work, opened)

    def _in_place(self, job: StreamingJob, work: Work) -> list[int]:
        """The files for the tasks to open. Where all are small, copying them is quicker and asks less."""
        reached = [
            (index, source)
            for index, source in enumerate(work.files if work.learn else ())
            if (source.content is None or not job.pack) and _opens(self, work, source)
        ]
        large = any(source.gap or source.stored_span > gaps.SMALLEST for _, source in reached)
        return [index for index, _ in reached] if large else []

    def _measure_for_pig(
        self, job: PigJob, work: Work, current: attempts.Submission, direct_files: Collection[int]
    ) -> list[str]:
        """Pig cannot measure, so a Streaming job reads the files with a gap first. Returns its copies."""
        files = [index for index, source in enumerate(work.files) if source.gap]
        if not files:
            return []
        assigned = assignments.for_pig(self._webhdfs, job, work, files, direct_files)
        ClusterJob(self._commands, assigned.job, work, self._python).submit_assigned(
            current, assigned, "measured"
        )
        return [
            f"{current.stage.uri}/{FILES}/{each.name}/0" for each in assigned.reports if each.answers[0].files
        ]

    def _run_pig(self, job: PigJob, work: Work, files: Collection[int]) -> Outcome:
        with attempts.attempt(self._commands, work, self._pig.program()) as current:
            stage = current.stage
            made = self._measure_for_pig(job, work, current, files)
            others = [i for i, source in enumerate(work.files) if i not in files and not source.gap]
            stage.put("in", copies(job, work, others))
            watch = java.Watch(work.progress)
            with current.running(watch):
                self._pig.execute(
                    job,
                    work,
                    current.folder,
                    mode="mapreduce",
                    inputs=[
                        f"{stage.uri}/in",
                        *made,
                        *(work.input.uri(work.files[index].path) for index in files),
                    ],
                    output=f"{stage.uri}/out",
                    properties={
                        **current.properties(self._commands.properties),
                        "pig.temp.dir": f"{stage.uri}/tmp",
                    },
                    watch=watch,
                )
            return Outcome(stored_parts(job, *stage.fetch("out")), applications=watch.applications)


def _opens(engine: Engine, work: Work, source: Source) -> bool:
    """Whether a task can read the source where it lies."""
    if source.kept_as:
        return bool(source.frames) and engine.reaches(work.output, source.frames[0].pack)
    return engine.reaches(work.input, source.path)
