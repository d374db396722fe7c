"""Run a Pig script through the user's own `pig` command."""

import re
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath

from floodmark.common.errors import EngineError, FloodmarkError, JobFailed, SettingsError
from floodmark.common.findings import Finding
from floodmark.common.kerberos import Login
from floodmark.common.remedies import Remedy
from floodmark.engines import java, processes
from floodmark.engines.base import Outcome, Part, PigJob, Work
from floodmark.engines.pig.inputs import copies, plain_name
from floodmark.engines.pig.parameters import parameter_file, require_harmless
from floodmark.storage.base import Storage
from floodmark.storage.local import LocalStorage

_CHECK_SECONDS = 60
_COMPLAINT = re.compile(r"\bERROR\b|^Caused by: |^[\w.]+(?:Exception|Error): |\bMessage: ")
_NOT_THE_SCRIPT = re.compile(
    r"ConnectException|ConnectTimeoutException|UnknownHostException|NoRouteToHostException|SafeModeException"
    r"|AccessControlException|QuotaExceededException|BlockMissingException|No space left on device"
    r"|InvalidResourceRequestException|Failed to submit application|due to AM Container"
    r"|Application \S+ was killed|Job received Kill|Kill job \S+ received|ConnectionLossException"
    r"|StandbyException|SaslException|GSSException|InvalidToken"
)


class Pig:
    """Constructing it runs nothing."""

    def __init__(self, command: str | None = None, login: Login | None = None) -> None:
        self._command = command
        self._login = login

    def program(self) -> str:
        if found := java.find("pig", self._command, "PIG_HOME"):
            return found
        where = f"at {self._command!r}" if self._command else "on PATH or in PIG_HOME"
        raise EngineError(
            f"This job needs Apache Pig, and there is no `pig` command {where}. Install Java and Pig "
            "(pig.apache.org), or run `docker/cluster fetch` in a floodmark checkout to get docker/bin/pig; "
            'then set `pig = "/path/to/bin/pig"`.'
        )

    def run_local(self, job: PigJob, work: Work) -> Outcome:
        stored = LocalStorage(work.scratch)
        with java.client_folder(self.program(), work.scratch) as folder:
            for path, blocks in copies(job, work, range(len(work.files))):
                LocalStorage(folder).write(f"in/{path}", blocks)
                work.check_deadline()
            temporary = ("pig.temp.dir", "hadoop.tmp.dir", "mapreduce.jobtracker.staging.root.dir")
            self.execute(
                job,
                work,
                folder,
                mode="local",
                inputs=[f"file://{folder}/in"],
                output=f"file://{folder}/out",
                properties={
                    **dict.fromkeys(temporary, f"{folder}/tmp"),
                    "mapreduce.client.completion.pollinterval": "100",
                },
                watch=java.Watch(work.progress),
            )
            if (folder / "out").is_dir():
                shutil.move(folder / "out", work.scratch / "stored")
        return Outcome(stored_parts(job, stored, "stored"))

    def execute(
        self,
        job: PigJob,
        work: Work,
        folder: Path,
        *,
        mode: str,
        inputs: Sequence[str],
        output: str,
        properties: Mapping[str, str],
        watch: java.Watch,
    ) -> None:
        """Run the script to its end, keeping Pig's own files in the local `folder`."""
        script, start = _lay_out(job, folder)
        parameters, log = folder / "parameters", folder / "pig.log"
        parameters.write_text(parameter_file({**job.parameters, "input": ",".join(inputs), "output": output}))
        complaints: dict[str, None] = {}

        def on_line(line: str) -> None:
            if _COMPLAINT.search(line) and len(complaints) < 100:
                complaints[java.without_log_prefix(line)[:1000]] = None
            watch(line)

        finished = java.run(
            [
                self.program(),
                *java.definitions({**properties, "mapreduce.fileoutputcommitter.marksuccessfuljobs": "true"}),
                *("-x", mode, "-stop_on_failure", "-logfile", str(log)),
                *("-param_file", str(parameters), "-file", str(script)),
            ],
            self._login,
            cwd=start,
            deadline=work.deadline,
            on_line=on_line,
        )
        if finished.status:
            # The causes of an error, and whatever a task threw, are only in Pig's log file.
            logged = log.read_text(errors="replace").splitlines() if log.exists() else []
            complaints.update({line.strip()[:1000]: None for line in logged if _COMPLAINT.search(line)})
            raise _failure(job, finished, [line.replace(f"{script.parent}/", "") for line in complaints])

    def check(self) -> Iterator[Finding]:
        try:
            program = self.program()
            deadline = time.monotonic() + _CHECK_SECONDS
            finished = processes.run([program, "-version"], deadline=deadline, grace=java.GRACE)
        except EngineError as error:
            yield Finding("pig", False, str(error))
        except FloodmarkError:
            yield Finding(
                "pig", False, f"`pig -version` gave no answer in {_CHECK_SECONDS} s. Try it by hand."
            )
        else:
            version = re.search(r"Apache Pig version \S+", finished.stdout + finished.stderr)
            if version and not finished.status:
                yield Finding("pig", True, f"{version[0]}, at {program}")
            else:
                reason = java.cause(finished.stderr or finished.stdout)
                yield Finding("pig", False, f"`{program} -version` failed: {reason}. Check JAVA_HOME.")


def stored_parts(job: PigJob, storage: Storage, folder: str) -> list[Part]:
    """What the script stored under `$output`, which was `folder`."""
    sizes = {PurePosixPath(file.path).relative_to(folder): file.size for file in storage.walk(folder)}
    if not sizes:
        raise JobFailed(f"{job.script.name} stored nothing. It must STORE into '$output', or a folder in it.")
    return [
        Part(storage, f"{folder}/{path}", "/".join(path.parts[:-1]), size)
        for path, size in sorted(sizes.items())
        if not any(name.startswith(("_", ".")) for name in path.parts)
    ]


def _lay_out(job: PigJob, folder: Path) -> tuple[Path, Path]:
    """Copy the script, and make the folder where Pig starts."""
    script, start = folder / "script" / plain_name(job.script.name), folder / "start"
    script.parent.mkdir()
    start.mkdir()
    try:
        # Pig stumbles over the BOM and the line ends that Windows editors write.
        script.write_text(job.script.read_text("utf-8-sig"), "utf-8")
        for name, source in job.ship.items():
            (start / name).parent.mkdir(parents=True, exist_ok=True)
            (shutil.copytree if source.is_dir() else shutil.copy)(source, start / name)
    except (OSError, UnicodeError) as error:
        raise SettingsError(
            f"Cannot read {job.script.name} as UTF-8, or one of its files: {error}"
        ) from error
    scripts = [script, *start.rglob("*.pig"), *start.rglob("*.macro")]
    require_harmless(job.parameters, (file.read_text("utf-8", errors="replace") for file in scripts))
    return script, start


def _failure(job: PigJob, finished: processes.Finished, complaints: Sequence[str]) -> FloodmarkError:
    if not complaints or not 0 < finished.status < 126:
        return EngineError(f"Pig ended with status {finished.status}: {java.cause(finished.stderr)}")
    for line in reversed(complaints):
        if _NOT_THE_SCRIPT.search(line):
            return EngineError(f"Pig could not run the job: {java.cause(line)}. Run {Remedy('doctor')}.")
    # Pig repeats an error inside each exception that wraps it.
    distinct: list[str] = []
    for line in complaints:
        if not any(line[-60:] in earlier for earlier in distinct):
            distinct.append(line)
    return JobFailed("\n".join([f"{job.script.name} failed. Pig said:", *distinct[:12]]))
