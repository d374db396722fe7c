"""One Streaming job on the cluster."""

import re
from collections.abc import Collection, Sequence

from floodmark.engines import feed, java, processes
from floodmark.engines.base import Outcome, Part, StreamingJob, Work
from floodmark.engines.hadoop import wrappers, yarn
from floodmark.engines.hadoop.attempts import Attempt, attempt
from floodmark.engines.hadoop.commands import Commands
from floodmark.engines.hadoop.counters import CounterReport
from floodmark.engines.hadoop.packs import Packs
from floodmark.errors import EngineError, FloodmarkError, JobFailed

_TASK_STATUS = re.compile(r"subprocess failed with code (\d+)")
_STDERR_LINES = 40


class ClusterJob:
    def __init__(self, commands: Commands, job: StreamingJob, work: Work, python: str) -> None:
        self._commands = commands
        self._job = job
        self._work = work
        self._python = python
        self._reducers = job.reducers if job.reducer else 0

    def run(self, direct: Collection[int]) -> Outcome:
        work = self._work
        command = [self._commands.hadoop, "jar", self._commands.streaming_jar]
        with attempt(self._commands, work, self._commands.hadoop) as current:
            packed = [index for index in range(len(work.files)) if index not in direct]
            packs = Packs(self._job, work, packed, current.tag)
            current.stage.put(packs.files())
            log = _Log(java.Watch(work.progress, reduces=bool(self._reducers)))
            arguments = self._arguments(current, packs, direct)
            with current.running(log.watch):
                finished = processes.run(
                    [*command, *arguments],
                    cwd=current.folder,
                    environment=java.environment(),
                    deadline=work.deadline,
                    grace=java.GRACE,
                    on_line=log,
                )
                if finished.status:
                    raise self._failure(finished, log)
            parts = _parts(current)
        if not self._reducers and not direct:
            parts = _in_order_of_packs(parts, packs.sizes)
        work.progress(1, "".join(log.watch.applications[-1:]))
        return Outcome(parts, log.report.counters, log.watch.applications)

    def _arguments(self, current: Attempt, packs: Packs, direct: Collection[int]) -> list[str]:
        job, work = self._job, self._work
        uris = {work.input.uri(work.files[index].path): index for index in direct}
        variables = wrappers.mapper_variables(job, work, packs.tasks, uris, packs.boundary)
        files, commands = wrappers.write(job, current.folder, self._python, variables)
        properties = {
            "mapreduce.job.name": re.sub(r"[^\w .:-]", "_", work.name),
            "mapreduce.input.fileinputformat.split.minsize": str(feed.HADOOP_SPLIT),
            **current.properties(),
            "mapreduce.job.reduces": str(self._reducers),
            "mapreduce.output.fileoutputformat.compress": "false",
            # Otherwise a line with no tab gains one.
            f"stream.{'reduce' if self._reducers else 'map'}.output": "keyonlytext",
            # Every property becomes a variable, and a long list of inputs would keep tasks from starting.
            "stream.jobconf.truncate.limit": "20000",
        }
        inputs = [*([f"{current.stage.uri}/in"] if packs.tasks else []), *uris]
        return [
            *java.definitions(properties),
            *("-files", ",".join(f"file://{current.folder}/{name}" for name in files)),
            *(word for uri in inputs for word in ("-input", uri)),
            *("-output", f"{current.stage.uri}/out"),
            *("-mapper", commands["mapper"]),
            *("-reducer", commands["reducer"] if self._reducers else "NONE"),
        ]

    def _failure(self, finished: processes.Finished, log: "_Log") -> FloodmarkError:
        application = "".join(log.watch.applications[-1:])
        if log.tasks_failed and log.task_status == wrappers.NO_PYTHON:
            return self._no_python()
        # In uber mode the client is not told how a task ended, so only the logs can say.
        if log.tasks_failed and log.task_status in (wrappers.SCRIPT_FAILED, None):
            if application and (found := yarn.search_logs(self._commands, application, wrappers.FAILURE)):
                return self._script_failure(application, found)
            if log.task_status:
                return JobFailed(
                    "A command of the job failed, and YARN did not give its stderr. Turn on log aggregation, "
                    f"or look for {application or 'the job'} on the ResourceManager's page."
                )
        reason = log.diagnosis or java.cause(finished.stderr)
        if application:
            return EngineError(
                f"{application} did not finish: {reason}. See `yarn logs -applicationId {application}`."
            )
        return EngineError(f"Hadoop did not take the job: {reason}. Run `floodmark doctor`.")

    def _no_python(self) -> EngineError:
        return EngineError(
            f"The cluster's nodes have no {self._python!r}. Set `task_python` to a Python that they have."
        )

    def _script_failure(self, application: str, found: re.Match[str]) -> FloodmarkError:
        if found["no_python"]:
            return self._no_python()
        command = self._job.mapper if found["role"] == "mapper" else self._job.reducer
        stderr = "\n".join(found["stderr"].strip("\n").splitlines()[-_STDERR_LINES:])
        if "No space left on device" in stderr:
            return EngineError(f"A task of {application} found its node's disk full. Free some space.")
        said = f":\n{stderr}" if stderr else ". It wrote nothing to stderr."
        return JobFailed(
            f"The {found['role']} `{command}` failed with exit status {found['status']} "
            f"in {application}{said}"
        )


class _Log:
    """What the client says of a job."""

    def __init__(self, watch: java.Watch) -> None:
        self.watch = watch
        self.report = CounterReport()
        self.diagnosis = ""
        self.tasks_failed = False
        """The job failed because a task used up its attempts. It was not killed, and its master lived."""
        self.task_status: int | None = None
        """Of the last attempt that failed."""

    def __call__(self, line: str) -> None:
        if status := _TASK_STATUS.search(line):
            self.task_status = int(status[1])
        elif "Status : FAILED" in line:
            self.task_status = None
        elif " failed with state " in line:
            self.diagnosis = java.without_log_prefix(line)[:500].rstrip(". ")
            self.tasks_failed = "FAILED due to: Task failed" in line
        self.report(line)
        self.watch(line)


def _parts(current: Attempt) -> list[Part]:
    storage, folder = current.stage.fetch()
    names = storage.names(folder)
    if "_SUCCESS" not in names:
        raise EngineError(
            f"Hadoop reported success, but floodmark sees no _SUCCESS in {storage.uri(folder)}. "
            "Check that `webhdfs` and the `hadoop` command lead to the same cluster."
        )
    numbered = sorted(
        (name for name in names if name.startswith("part-")), key=lambda name: (len(name), name)
    )
    return [Part(storage, f"{folder}/{name}") for name in numbered]


def _in_order_of_packs(parts: list[Part], sizes: Sequence[int]) -> list[Part]:
    """Hadoop numbers its map tasks from the largest input down."""
    if len(parts) != len(sizes):
        return parts
    packs = sorted(range(len(sizes)), key=lambda pack: -sizes[pack])
    return [part for _, part in sorted(zip(packs, parts, strict=True), key=lambda pair: pair[0])]
