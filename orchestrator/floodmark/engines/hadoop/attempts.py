"""One try at a job: its tag, its folder in HDFS, and the marker by which a later run can clear up."""

import re
import secrets
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Protocol

from floodmark.common.errors import EngineError, FloodmarkError, JobFailed, SettingsError
from floodmark.engines import java
from floodmark.engines.base import Work
from floodmark.engines.hadoop import yarn
from floodmark.engines.hadoop.commands import Commands
from floodmark.storage.base import Storage
from floodmark.storage.local import LocalStorage
from floodmark_tasks.task import FILES, REPORTS

_MARKER = re.compile(r"yarn-(floodmark-[0-9a-f]{24})")
_SUBFOLDERS = ("in", "out", "tmp", FILES, REPORTS)
_UBER_BYTES = 32 << 20
"""Up to here, tasks take turns inside the application master. Hadoop's own test sees compressed sizes."""

Files = Iterable[tuple[str, Iterable[bytes]]]


class Stage(Protocol):
    """A folder in HDFS, with subfolders that the job reads and writes."""

    @property
    def uri(self) -> str: ...

    def put(self, subfolder: str, files: Files) -> None: ...

    def fetch(self, subfolder: str) -> tuple[Storage, str]:
        """Where floodmark can read it. It is missing if the job made none."""


class Submission:
    """One try at a job on the cluster."""

    def __init__(self, commands: Commands, work: Work, folder: Path) -> None:
        self.tag = f"floodmark-{secrets.token_hex(12)}"
        self.folder = folder
        """Local, for the client."""
        self.may_be_running = False
        self.stage: Stage = (
            _InOutput(work, f"{work.folder}/{self.tag}")
            if cluster_reaches(work.output, work.folder)
            else _InHome(commands, work, folder, self.tag)
        )
        self._commands = commands
        self._work = work

    def properties(self, theirs: Mapping[str, str]) -> dict[str, str]:
        """The user's properties, with those that every job needs."""
        small = sum(source.span for source in self._work.files) <= _UBER_BYTES
        return {
            "mapreduce.job.ubertask.enable": str(small).lower(),
            **theirs,
            "mapreduce.job.tags": ",".join(filter(None, (self.tag, theirs.get("mapreduce.job.tags")))),
            "mapreduce.fileoutputcommitter.marksuccessfuljobs": "true",
        }

    @contextmanager
    def running(self, watch: java.Watch) -> Iterator[None]:
        """Surrounds the client's life. A job outlives a client that is stopped or loses contact."""
        self.may_be_running = True
        try:
            yield
        except (EngineError, JobFailed, SettingsError):
            self.may_be_running = bool(watch.applications)
            raise
        self.may_be_running = False


@contextmanager
def attempt(commands: Commands, work: Work, client: str) -> Iterator[Submission]:
    """Leaves nothing on the cluster, or else leaves the marker. `client` is the job's command."""
    commands.require()
    with java.client_folder(client, work.scratch) as folder:
        current = Submission(commands, work, folder)
        marker = f"{work.folder}/yarn-{current.tag}"
        work.output.write(marker, [])
        try:
            yield current
        except BaseException:
            # The first error says more than a failure to clear up after it.
            with suppress(FloodmarkError):
                _clear(commands, work.output, marker, current.tag, kill=current.may_be_running)
            raise
        _clear(commands, work.output, marker, current.tag, kill=False)


def sweep(commands: Commands, output: Storage, folder: str) -> None:
    if not output.names(folder):
        return
    for file in output.walk(folder, skip=lambda path: PurePosixPath(path).name in _SUBFOLDERS):
        if marker := _MARKER.fullmatch(PurePosixPath(file.path).name):
            _clear(commands, output, file.path, marker[1], kill=True)


def _clear(commands: Commands, output: Storage, marker: str, tag: str, *, kill: bool) -> None:
    if kill:
        yarn.kill_tagged(commands, tag)
    if not cluster_reaches(output, str(PurePosixPath(marker).parent)):
        commands.fs("-rm", "-r", "-f", "-skipTrash", _in_home(tag))
    output.delete(marker)


def cluster_reaches(output: Storage, folder: str) -> bool:
    uri = output.uri(folder)
    return uri.startswith("hdfs://") and java.is_plain(uri)


def hdfs_path(uri: str) -> str:
    return "/" + uri.split("/", 3)[3]


def _in_home(tag: str) -> str:
    """Hadoop starts a relative path at the user's home folder in HDFS."""
    return f".floodmark/{tag}"


def _write(work: Work, storage: Storage, folder: str, files: Files) -> None:
    def in_time(blocks: Iterable[bytes]) -> Iterator[bytes]:
        for block in blocks:
            work.check_deadline()
            yield block

    for name, blocks in files:
        storage.write(f"{folder}/{name}", in_time(blocks))


class _InOutput:
    def __init__(self, work: Work, folder: str) -> None:
        self.uri = work.output.uri(folder)
        self._work = work
        self._folder = folder

    def put(self, subfolder: str, files: Files) -> None:
        _write(self._work, self._work.output, f"{self._folder}/{subfolder}", files)

    def fetch(self, subfolder: str) -> tuple[Storage, str]:
        return self._work.output, f"{self._folder}/{subfolder}"


class _InHome:
    """For an output folder that is local, or whose name Hadoop would misread. It costs a few more JVMs."""

    def __init__(self, commands: Commands, work: Work, folder: Path, tag: str) -> None:
        self.uri = _in_home(tag)
        self._commands = commands
        self._work = work
        self._folder = folder
        self._tag = tag
        self._made = False

    def put(self, subfolder: str, files: Files) -> None:
        local = self._folder / "stage" / subfolder
        local.mkdir(parents=True)
        _write(self._work, LocalStorage(self._folder), f"stage/{subfolder}", files)
        if not self._made:
            # The folder will hold copies of input that other users may not be allowed to read.
            self._fs("-Dfs.permissions.umask-mode=077", "-mkdir", "-p", self.uri)
            self._made = True
        self._fs("-put", "-d", f"file://{local}", self.uri)

    def fetch(self, subfolder: str) -> tuple[Storage, str]:
        fetched = self._folder / "fetched"
        fetched.mkdir()
        try:
            self._fs("-get", f"{self.uri}/{subfolder}", f"file://{fetched}")
        except EngineError as error:
            if "No such file or directory" not in str(error):
                raise
        shutil.move(fetched, self._work.scratch / f"{self._tag}-{subfolder}")
        return LocalStorage(self._work.scratch), f"{self._tag}-{subfolder}/{subfolder}"

    def _fs(self, *arguments: str) -> None:
        self._commands.fs(*arguments, deadline=self._work.deadline)
