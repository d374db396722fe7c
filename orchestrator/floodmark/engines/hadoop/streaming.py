"""One Streaming job on the cluster."""

import re
from collections.abc import Collection

from floodmark.common.errors import EngineError, FloodmarkError, JobFailed, not_text
from floodmark.common.remedies import Remedy
from floodmark.engines import feed, java, processes, rejects
from floodmark.engines import properties as names
from floodmark.engines.base import Outcome, Part, StreamingJob, TasksCannotRead, Work
from floodmark.engines.hadoop import wrappers, yarn
from floodmark.engines.hadoop.assignments import Assignments
from floodmark.engines.hadoop.attempts import Submission, attempt
from floodmark.engines.hadoop.commands import Commands
from floodmark.engines.hadoop.counters import CounterReport
from floodmark.engines.hadoop.text_input import TextInput

_TASK_STATUS = re.compile(r"subprocess failed with code (\d+)")
_EXCEPTION = re.compile(r"java\.lang\.\w+Exception.*")
_STDERR_LINES = 40
BYTES_PER_REDUCER = 1 << 30
_MOST_REDUCERS = 999
"""Both are about what Pig takes by default."""
_FAILED_OR_UNREAD = re.compile(f"{wrappers.FAILURE.pattern}|{wrappers.UNREAD.pattern}", re.MULTILINE)


class ClusterJob:
    def __init__(self, commands: Commands, job: StreamingJob, work: Work, python: str) -> None:
        self._commands = commands
        self._job = job
        self._work = work
        self._python = python
        self._reducers = job.reducers if job.reducer else 0
        if job.scales:
            worth = -(-sum(source.span for source in work.files) // BYTES_PER_REDUCER)
            self._reducers = max(1, min(worth, _MOST_REDUCERS))

    def run_on_text(self, direct: Collection[int]) -> Outcome:
        """Hadoop reads the files with these indexes, and floodmark packs the others."""
        text = TextInput(self._job, self._work, direct)
        with attempt(self._commands, self._work, self._commands.hadoop) as current:
            log = self._submit(current, text.put(current))
            parts, rejected = _parts(current)
        return self._outcome(self._work, parts if self._reducers else text.in_order(parts), rejected, log)

    def run_assigned(self, assignments: Assignments) -> Outcome:
        with attempt(self._commands, self._work, self._commands.hadoop) as current:
            log = self.submit_assigned(current, assignments)
            return self._outcome(assignments.work, *_parts(current), log)

    def submit_assigned(self, current: Submission, assignments: Assignments, output: str = "out") -> "_Log":
        source = assignments.put(current.stage, current.folder)
        with assignments.reporting(current.stage):
            return self._submit(current, source, output)

    def _submit(self, current: Submission, source: wrappers.MapperInput, output: str = "out") -> "_Log":
        """Run the job to its end. `output` is a subfolder of the stage."""
        work = self._work
        log = _Log(java.Watch(work.progress, reduces=bool(self._reducers)))
        command = [self._commands.hadoop, "jar", self._commands.streaming_jar]
        arguments = self._arguments(current, source, output)
        with current.running(log.watch):
            finished = java.run(
                [*command, *arguments],
                self._commands.login,
                cwd=current.folder,
                deadline=work.deadline,
                on_line=log,
            )
            if finished.status:
                raise self._failure(finished, log)
        return log

    def _outcome(self, work: Work, parts: list[Part], rejected: list[Part], log: "_Log") -> Outcome:
        application = "".join(log.watch.applications[-1:])
        work.progress(1, application)
        spoke = log.report.counters.pop(wrappers.OWN_COUNTERS, None)
        return Outcome(
            parts,
            log.report.counters,
            log.watch.applications,
            rejects.Rejects(self._job, work, rejected),
            stderr=lambda: self._stderr(application) if spoke else "",
        )

    def _stderr(self, application: str) -> str:
        found = yarn.search_logs(self._commands, application, wrappers.SAID)
        return _last_lines(found["stderr"]) if found else f"(see `yarn logs -applicationId {application}`)"

    def _arguments(self, current: Submission, source: wrappers.MapperInput, output: str) -> list[str]:
        job, work = self._job, self._work
        files, commands = wrappers.write(job, current.folder, self._python, source)
        # A user's own job has taken over those that change results, and they would upset a built-in one.
        theirs = {
            name: value
            for name, value in self._commands.properties.items()
            if not names.changes_results(name, value)
        }
        properties = {
            "mapreduce.job.name": re.sub(r"[^\w .:-]", "_", work.name),
            "mapreduce.input.fileinputformat.split.minsize": str(feed.HADOOP_SPLIT),
            **current.properties(theirs | dict(job.properties)),
            **source.properties,
            "mapreduce.job.reduces": str(self._reducers),
            "mapreduce.output.fileoutputformat.compress": "false",
            # A job that may lose some of its tasks would lose lines in silence.
            "mapreduce.map.failures.maxpercent": "0",
            "mapreduce.reduce.failures.maxpercent": "0",
            **self._output_properties(),
            # Every property becomes a variable, and a long list of inputs would keep tasks from starting.
            "stream.jobconf.truncate.limit": "20000",
        }
        return [
            *java.definitions(properties),
            *("-files", ",".join(f"file://{current.folder}/{name}" for name in files)),
            *source.arguments,
            *("-output", f"{current.stage.uri}/{output}"),
            *("-mapper", commands["mapper"]),
            *(("-combiner", commands["combiner"]) if job.combiner else ()),
            *("-reducer", "aggregate" if job.aggregates else commands.get("reducer", "NONE")),
        ]

    def _output_properties(self) -> dict[str, str]:
        """These have Hadoop write each line as the last command did, where it would add a tab to some."""
        job = self._job
        if job.combiner or job.aggregates:
            # A combiner is read with the reducer's settings, and needs its values.
            separator = "\t" if job.aggregates else job.properties.get(names.REDUCE_SEPARATOR, "\t")
            return {"stream.reduce.output": "text", names.OUTPUT_SEPARATOR: separator}
        return {f"stream.{'reduce' if self._reducers else 'map'}.output": "keyonlytext"}

    def _failure(self, finished: processes.Finished, log: "_Log") -> FloodmarkError:
        application = "".join(log.watch.applications[-1:])
        if log.tasks_failed and log.task_status == wrappers.NO_PYTHON:
            return self._no_python()
        if log.tasks_failed and log.aggregator_error:
            return JobFailed(
                f"The reducer `aggregate` cannot use a line of the mapper's, in {application}: "
                f"{log.aggregator_error}. It needs lines such as `LongValueSum:key<TAB>1`."
            )
        # In uber mode the client is not told how a task ended, so only the logs can say.
        if log.tasks_failed and log.task_status in (wrappers.SCRIPT_FAILED, wrappers.CANNOT_READ, None):
            if application and (found := yarn.search_logs(self._commands, application, _FAILED_OR_UNREAD)):
                # A script may well fail on input that breaks off.
                unread = wrappers.UNREAD.search(found.string)
                return (
                    TasksCannotRead(unread["cause"]) if unread else self._script_failure(application, found)
                )
            if log.task_status == wrappers.CANNOT_READ:
                return TasksCannotRead(f"see the logs of {application}")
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
        return EngineError(f"Hadoop did not take the job: {reason}. Run {Remedy('doctor')}.")

    def _no_python(self) -> EngineError:
        return EngineError(
            f"The cluster's nodes have no {self._python!r}. Set `task_python` to a Python that they have."
        )

    def _script_failure(self, application: str, found: re.Match[str]) -> FloodmarkError:
        if found["no_python"]:
            return self._no_python()
        command, stderr = getattr(self._job, found["role"]), _last_lines(found["stderr"])
        if found["status"] == wrappers.BINARY:
            return not_text(found["role"], command)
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
        self.aggregator_error = ""
        self._exception = ""

    def __call__(self, line: str) -> None:
        if status := _TASK_STATUS.search(line):
            self.task_status = int(status[1])
        elif "Status : FAILED" in line:
            self.task_status = None
        elif " failed with state " in line:
            self.diagnosis = java.without_log_prefix(line)[:500].rstrip(". ")
            self.tasks_failed = "FAILED due to: Task failed" in line
        if exception := _EXCEPTION.search(line):
            self._exception = exception[0][:300]
        elif ".lib.aggregate." in line:
            self.aggregator_error = self._exception
        self.report(line)
        self.watch(line)


def _last_lines(stderr: str) -> str:
    return "\n".join(stderr.strip("\n").splitlines()[-_STDERR_LINES:])


def _parts(current: Submission) -> tuple[list[Part], list[Part]]:
    """The part files, and the files of rejected lines."""
    storage, folder = current.stage.fetch("out")
    sizes = {file.path.rpartition("/")[2]: file.size for file in storage.walk(folder, skip=bool)}
    files = sorted(sizes, key=lambda name: (len(name), name))
    if "_SUCCESS" not in files:
        raise EngineError(
            f"Hadoop reported success, but floodmark sees no _SUCCESS in {storage.uri(folder)}. "
            "Check that `webhdfs` and the `hadoop` command lead to the same cluster."
        )
    parts, reports = (
        [Part(storage, f"{folder}/{name}", size=sizes[name]) for name in files if name.startswith(prefix)]
        for prefix in ("part-", rejects.FILE_PREFIX)
    )
    return parts, reports
