"""Another pipeline's result files, as of one of its batches.

The manifests say which files there are, so a batch that is committed but only half applied shows whole. No
lock is taken. If that pipeline moves on and takes a file away, the run that wanted it plans again.
"""

import shutil
import tempfile
import threading
import weakref
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple, cast

from floodmark.common.errors import Damaged, FloodmarkError, StorageError, Unreadable
from floodmark.log.checksums import checksum_of
from floodmark.log.layout import RESULTS, batch_of
from floodmark.log.manifests import newest_batch
from floodmark.log.reading import Log
from floodmark.log.records import Checksum, Group, Partition, Stored
from floodmark.sources.reader import InputChanged
from floodmark.storage.base import FileInfo, Storage
from floodmark.storage.blocks import file_blocks, stored_blocks
from floodmark_tasks import Readable


class UpstreamMoved(InputChanged):
    """A later batch has replaced or withdrawn a file before this run could read it."""

    def __init__(self, name: str) -> None:
        FloodmarkError.__init__(
            self, f"The results of {name} kept changing while they were read. Run this pipeline after it."
        )


class ResultFile(NamedTuple):
    info: FileInfo
    """Its path is its name in `results/`."""
    checksum: Checksum
    kept: str = ""
    """A part file's copy in its batch, which never changes. Totals have none."""


class Upstream:
    def __init__(self, output: Storage, name: str = "") -> None:
        self.output = output
        self.name = name or output.url
        self._log: Log | None = None
        self._files: dict[str, ResultFile] | None = None
        self._copies: dict[FileInfo, Path] = {}
        self._scratch: tuple[str, Callable[[], object]] | None = None
        self._lock = threading.Lock()

    @property
    def log(self) -> Log:
        with self._followable():
            self._log = self._log or Log(self.output)
        return self._log

    @property
    def files(self) -> dict[str, ResultFile]:
        if self._files is None:
            with self._followable():
                self._files = {file.info.path: file for file in _result_files(self.log)}
        return self._files

    def refresh(self) -> None:
        """Go on to the newest batch. Copies stay, so a run that has to plan again gets further each time."""
        self._log = self._files = None

    def discard_copies(self) -> None:
        if self._scratch:
            self._scratch[1]()
        self._scratch, self._copies = None, {}

    def uri(self, name: str) -> str:
        """Hadoop reads a large file in HDFS where it lies, which is safe only for a part that is in place.

        A table's part is not, since a later batch may write it again under its name.
        """
        file, path = self.files.get(name), f"{RESULTS}/{name}"
        is_final = file and file.kept and not name.endswith(".parquet")
        safe = self.output.local_path(path) or (is_final and self.output.stat(path))
        return f"{'' if safe else 'floodmark:'}{self.output.uri(path)}"

    @contextmanager
    def open(self, file: ResultFile, offset: int) -> Iterator[IO[bytes]]:
        with ExitStack() as stack:
            try:
                with self._lock:
                    if file.kept:
                        stream = stack.enter_context(self.log.files.open(file.kept, offset))
                    else:
                        stream = stack.enter_context(self._copy(file).open("rb"))
                        stream.seek(offset)
            except Unreadable as error:
                raise self._lost(file, str(error)) from error
            yield cast(IO[bytes], _Checked(stream, file.checksum, offset, lambda why: self._lost(file, why)))

    @contextmanager
    def _followable(self) -> Iterator[None]:
        try:
            yield
        except Damaged as error:
            raise StorageError(f"The results of {self.name} cannot be followed: {error}") from error

    def _copy(self, file: ResultFile) -> Path:
        """Totals are replaced in place, so a job that takes long would never find them unchanged."""
        if file.info in self._copies:
            return self._copies[file.info]
        newest, path = self.log.newest, f"{RESULTS}/{file.info.path}"
        assert newest
        try:
            copy = Path(self._folder(), str(len(self._copies)))
            # A file moves from its batch into `results/`, so it cannot slip through between these two looks.
            staged = file.info.path in newest.publishes and self._fetch(f"{newest.staged}/{path}", copy)
            if not (staged or self._fetch(path, copy)):
                raise Unreadable("it is missing, or may not be read")
            if checksum_of(file_blocks(copy)) != file.checksum:
                raise Unreadable("it was changed")
        except OSError as error:
            raise StorageError(
                f"Cannot copy {self.output.url}/{path}: {error.strerror or error}. "
                "If the disk is full, set TMPDIR to one with room."
            ) from error
        self._copies[file.info] = copy
        return copy

    def _fetch(self, path: str, to: Path) -> bool:
        with suppress(Unreadable), to.open("wb") as copy:
            copy.writelines(stored_blocks(self.output, path))
            return True
        return False

    def _folder(self) -> str:
        if self._scratch is None:
            folder = tempfile.mkdtemp(prefix="floodmark-")
            self._scratch = folder, weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return self._scratch[0]

    def _lost(self, file: ResultFile, cause: str) -> FloodmarkError:
        """Never Unreadable: the file is sound, and to quarantine it would leave its rows out."""
        if newest_batch(self.output) != self.log.batch:
            return UpstreamMoved(self.name)
        path = file.kept or f"{RESULTS}/{file.info.path}"
        return StorageError(
            f"Cannot read {self.output.url}/{path} as its batch wrote it: {cause}. "
            f"If it is lost or damaged, run `verify --repair` on {self.name}."
        )


def _result_files(log: Log) -> Iterator[ResultFile]:
    """A file's mtime is when its batch was written, and its stamp changes whenever its content may have."""
    written_ms, parts = dict[int, int](), dict[Group, dict[str, Stored]]()
    partitions: dict[str, Partition | None] = {}
    for records in log.records(results_only=True):
        written_ms.update((note.batch, note.written_ms) for note in records.notes)
        partitions |= records.partitions
        for group in records.withdraws:
            parts.pop(group, None)
        parts.update((record.group, record.parts) for record in records.groups)

    def describe(name: str, checksum: Checksum, batch: int, kind: str) -> FileInfo:
        assert log.newest
        stamp = f"upstream {kind} {log.newest.output_id} {batch} {checksum.crc32:x}"
        return FileInfo(name, checksum.size, written_ms[batch], 0, stamp)

    for name, stored in (each for some in parts.values() for each in some.items()):
        info = describe(name, stored.checksum, batch_of(stored.path), "part")
        yield ResultFile(info, stored.checksum, stored.path)
    for partition in filter(None, partitions.values()):
        for name, checksum in partition.results.items():
            yield ResultFile(describe(name, checksum, _merged_in(partition), "total"), checksum)


def _merged_in(partition: Partition) -> int:
    """A total is in `totals/<batch>-…`, or else is the one partial result in its batch's folder."""
    if partition.total is None:
        return 1
    return batch_of(partition.total.path) or int(partition.total.path.partition("/")[2].partition("-")[0])


class _Checked(Readable):
    """Fails if the file ends early, or if it is read from its start and does not have its checksum."""

    def __init__(
        self, stream: IO[bytes], checksum: Checksum, offset: int, lost: Callable[[str], FloodmarkError]
    ) -> None:
        self._stream = stream
        self._checksum = checksum
        self._left = max(0, checksum.size - offset)
        self._crc = None if offset else 0
        self._lost = lost

    def _read(self, size: int) -> bytes:
        wanted = min(size, self._left)
        try:
            block = self._stream.read(wanted) if wanted else b""
        except Unreadable as error:
            raise self._lost(str(error)) from error
        self._left -= len(block)
        if self._crc is not None:
            self._crc = zlib.crc32(block, self._crc)
        if len(block) < wanted or not (self._left or self._crc in (None, self._checksum.crc32)):
            raise self._lost("it was changed")
        return block
