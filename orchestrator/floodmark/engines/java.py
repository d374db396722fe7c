"""What the `hadoop` and `pig` commands have in common: how they are found, started and understood."""

import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from floodmark.common.errors import EngineError
from floodmark.common.kerberos import NO_TICKET, Login, NoTicket
from floodmark.engines import processes

PATIENCE = 30.0
"""Seconds for which a server may stay silent before a job is submitted. Hadoop would wait 15 minutes."""
PATIENCE_WHILE_RUNNING = 180.0
"""Longer, to outlast the restart of an application master. It also holds for any fail-over."""
GRACE = 5
"""Seconds between SIGTERM and SIGKILL. Pig uses them to kill its jobs, and a wrapper to stop its client."""
SHARED_FOLDER = "floodmark-shared-folder"
"""An optional program beside `hadoop` or `pig`. It prints a folder that their container also sees."""

_PLAIN = re.compile(r"(hdfs://[\w.:-]*)?(/[\w.=+@-]+)+", re.ASCII)
_SUBMITTED = re.compile(r"Submitted application (application_\d+_\d+)")
_RETRY = re.compile(r"Retrying connect to server: (?:\S*/)?(\S+?)\.? ")
_FAIL_OVER = re.compile(r"(?:after (\d+) fail ?over attempts\. )?Trying to fail ?over")
_NO_TICKET = re.compile(r"Client cannot authenticate via|No valid credentials provided")
_JOB_ENDED = re.compile(r" failed with state |Status : FAILED")
_HADOOP_PROGRESS = re.compile(r" map (\d+)% reduce (\d+)%")
_PIG_PROGRESS = re.compile(r" (\d+)% complete")
_LOG_PREFIX = re.compile(r"^[\d/-]+ [\d:,.]+ (\[.*?\] )?[A-Z]+ +\S+( -)? ")
_LONGEST_PAUSE = 60


def find(name: str, setting: str | None, home_variable: str) -> str | None:
    """The setting, else the program on PATH, else the one under its home folder."""
    found = shutil.which(setting or name)
    if not found and not setting and (home := os.environ.get(home_variable)):
        found = shutil.which(os.path.join(home, "bin", name))
    return os.path.abspath(found) if found else None


def run(
    command: Sequence[str],
    login: Login | None,
    *,
    cwd: Path | None = None,
    deadline: float | None,
    on_line: processes.OnLine,
) -> processes.Finished:
    """Run a client to its end. One that ends for want of a Kerberos ticket raises EngineError."""
    refusals = []

    def heard(line: str) -> None:
        if _NO_TICKET.search(line):
            refusals.append(line)
        # A client that reports progress has found a new ticket.
        elif _HADOOP_PROGRESS.search(line) or _PIG_PROGRESS.search(line) or _JOB_ENDED.search(line):
            refusals.clear()
        on_line(line)

    try:
        with (login or Login()).for_commands() as tickets:
            # A job's id, progress and counters are only logged at INFO.
            environment = {**os.environ, **tickets, "HADOOP_ROOT_LOGGER": "INFO,console"}
            finished = processes.run(
                command, cwd=cwd, environment=environment, deadline=deadline, grace=GRACE, on_line=heard
            )
    except NoTicket as error:
        raise EngineError(str(error)) from None
    if finished.status and refusals:
        remedy = "Check that the KDC is up, and Java's krb5.conf." if tickets else NO_TICKET
        raise EngineError(f"`{os.path.basename(command[0])}` has no valid Kerberos ticket. {remedy}")
    return finished


def is_plain(location: str) -> bool:
    """Whether Hadoop and Pig read a path as it stands, and not as a list, pattern or variable."""
    return _PLAIN.fullmatch(location) is not None


@contextmanager
def client_folder(program: str, scratch: Path) -> Iterator[Path]:
    """An empty local folder for all that `program` reads and writes. Hadoop makes patterns of its path."""
    own = str(scratch.resolve())
    parent = _shared_folder(program) or (own if is_plain(own) else tempfile.gettempdir())
    try:
        made = tempfile.TemporaryDirectory(dir=parent, prefix="java-", ignore_cleanup_errors=True)
    except OSError as error:
        raise EngineError(f"Cannot work in {parent}: {error.strerror}.") from error
    with made as folder:
        yield Path(folder)


def _shared_folder(program: str) -> str | None:
    asked = Path(program).resolve().with_name(SHARED_FOLDER)
    if not asked.exists():
        return None
    finished = processes.run([str(asked)])
    if finished.status:
        raise EngineError(f"{asked} failed: {cause(finished.stderr)}")
    folder = finished.stdout.rstrip("\n")
    if folder and not is_plain(folder):
        raise EngineError(
            f"Hadoop would misread {folder!r}, which {asked} names. "
            "Share a folder whose path has only ASCII letters, digits and _ . = + @ -"
        )
    return folder or None


def definitions(properties: Mapping[str, str]) -> list[str]:
    return [f"-D{name}={value}" for name, value in properties.items()]


def without_log_prefix(line: str) -> str:
    return _LOG_PREFIX.sub("", line).strip()


def cause(stderr: str) -> str:
    """The one line of a client's last words that says the most."""
    lines = [
        without_log_prefix(line)
        for line in stderr.splitlines()
        if line.strip() and not line.startswith(("\tat ", "\t...", "Streaming Command Failed"))
    ]
    telling = [line for line in lines if re.search("Exception|Error|failed with state", line)]
    return (telling or lines or ["it gave no reason"])[-1].partition("; For more details see")[0][:500]


class Watch:
    """Follows a client's log: passes on its progress, and gives up on a server that stays down."""

    def __init__(
        self, progress: Callable[[float, str], None] = lambda fraction, note: None, *, reduces: bool = False
    ) -> None:
        self.applications: list[str] = []
        self._progress = progress
        self._reduces = reduces
        self._done = 0.0
        self._first_retry: float | None = None
        self._last_retry = 0.0

    def __call__(self, line: str) -> None:
        if retry := _RETRY.search(line):
            self._retrying(retry[1], PATIENCE_WHILE_RUNNING if self.applications else PATIENCE)
            return
        if fail_over := _FAIL_OVER.search(line):
            # Each new connection starts at the first server of a pair, and may well find it on standby.
            if int(fail_over[1] or 0) <= 1:
                self._first_retry = None
            self._retrying("any ResourceManager or NameNode of a pair", PATIENCE_WHILE_RUNNING)
            return
        if submitted := _SUBMITTED.search(line):
            self.applications.append(submitted[1])
        elif phases := _HADOOP_PROGRESS.search(line):
            maps, reduces = int(phases[1]) / 100, int(phases[2]) / 100
            self._done = max(self._done, (maps + reduces) / 2 if self._reduces else maps)
        elif complete := _PIG_PROGRESS.search(line):
            self._done = max(self._done, int(complete[1]) / 100)
        else:
            return
        self._first_retry = None
        self._progress(self._done, self.applications[-1] if self.applications else "")

    def _retrying(self, server: str, patience: float) -> None:
        now = time.monotonic()
        if self._first_retry is None or now - self._last_retry > _LONGEST_PAUSE:
            self._first_retry = now
        self._last_retry = now
        if now - self._first_retry >= patience:
            raise EngineError(
                f"Hadoop gets no answer from {server}. Start that server, or correct its address in "
                "Hadoop's settings (HADOOP_CONF_DIR)."
            )
