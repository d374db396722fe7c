"""A folder in HDFS, reached through WebHDFS."""

import copy
import io
import posixpath
import re
import secrets
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING

from floodmark.common import waiting
from floodmark.common.errors import FloodmarkError, Missing, NoFolder, SettingsError, StorageError, Unreadable
from floodmark.common.findings import Finding
from floodmark.common.kerberos import Login
from floodmark.storage.access import Readers, in_common
from floodmark.storage.base import FileInfo, draft_of
from floodmark.storage.blocks import blocks_of
from floodmark.storage.hdfs_errors import Refused
from floodmark.storage.hdfs_replies import BlocksReply, FileStatus, ListReply, PageReply
from floodmark.storage.limits import check_depth
from floodmark.storage.local_errors import attempt
from floodmark.storage.webhdfs import WebHdfs
from floodmark_tasks import Readable

if TYPE_CHECKING:
    from requests import Response

_LISTING_THREADS = 8
_NAME_THE_NAME_NODE = "If `webhdfs` names a gateway such as HttpFS, name the NameNodes instead."


class HdfsStorage:
    is_bucket = False

    def __init__(
        self,
        url: str,
        webhdfs: Sequence[str],
        *,
        user: str | None = None,
        login: Login | None = None,
        timeout: float = 30,
    ) -> None:
        # urlsplit would cut the path at "?" or "#", which are ordinary characters in a Hadoop path.
        parts = re.fullmatch(r"(?is)hdfs://([^/]*)/+([^:]*)", url)
        if not parts:
            raise SettingsError(
                f"{url!r} is not an HDFS folder. Write hdfs:///data/calls or hdfs://nameservice/data/calls, "
                "with no colon in the path."
            )
        self._authority = parts[1]
        self._root = posixpath.normpath("/" + parts[2])
        self._server = WebHdfs(webhdfs, login or user or "", timeout)
        self._lists_in_pages = True
        self._can_replace = False

    @property
    def url(self) -> str:
        return self.uri("")

    def uri(self, path: str) -> str:
        return f"hdfs://{self._authority}{self._absolute(path)}"

    def local_path(self, path: str) -> Path | None:
        return None

    def walk(
        self, folder: str = "", skip: Callable[[str], bool] | None = None, denied: list[str] | None = None
    ) -> list[FileInfo]:

        def entries_of(path: str) -> list[FileStatus] | None:
            try:
                return self._list(path)
            except Refused as error:
                if not (error.denied and path) or denied is None:
                    raise
                denied.append(path)
                return []

        files = []
        level = [folder]
        # One pool serves all the levels, since each thread has a connection of its own.
        pool = ThreadPoolExecutor(waiting.at_most(_LISTING_THREADS))
        try:
            while level:
                listings = pool.map(entries_of, level) if len(level) > 1 else [entries_of(level[0])]
                below = []
                for parent, entries in zip(level, listings, strict=True):
                    for entry in entries or ():
                        path = posixpath.join(parent, entry.path_suffix)
                        if entry.type == "FILE":
                            files.append(entry.describe(path))
                        elif entry.type == "DIRECTORY" and not (skip and skip(path)):
                            check_depth(self.url, path)
                            below.append(path)
                    if entries is None:
                        self._require_root()
                level = below
        finally:
            # With the server gone, each folder still queued would wait out its own time-out.
            pool.shutdown(cancel_futures=True)
        return files

    def stat(self, path: str) -> FileInfo | None:
        status = self._status(self._absolute(path))
        return status.describe(path) if status and status.type == "FILE" else None

    def is_open(self, path: str) -> bool:
        try:
            reply = self._server.ask("GET_BLOCK_LOCATIONS", self._absolute(path), BlocksReply, length=1)
        except Refused as error:
            # A file that is missing or private is reported when it is read. A gateway may not know this
            # operation at all.
            if error.missing or error.denied or error.unknown_operation:
                return False
            raise
        return reply.located_blocks.is_under_construction

    def open(self, path: str, offset: int = 0, size: int = 0) -> AbstractContextManager[IO[bytes]]:
        try:
            response = self._server.download(self._absolute(path), offset, size)
        except Refused as error:
            if error.missing:
                raise Missing("it is not there") from error
            if error.denied:
                raise Unreadable(f"{error.cause}; let that user read it, or set `hdfs_user`") from error
            # HDFS refuses an offset at or past the end.
            if offset and (found := self.stat(path)) and offset >= found.size:
                return io.BytesIO()
            raise
        return io.BufferedReader(_Download(response, self.uri(path), self._server))

    def parent(self) -> "HdfsStorage | None":
        if self._root == "/":
            return None
        above = copy.copy(self)
        above._root = posixpath.dirname(self._root)
        return above

    def readers(self, paths: Collection[str]) -> Readers:
        return in_common(status.permissions.readers for status in self._on_the_way(paths))

    def make_folder(self, path: str) -> None:
        self._require_replacing()
        self._server.make_folder(self._absolute(path))

    def restrict(self, path: str, readers: Readers) -> None:
        absolute = self._absolute(path)

        def change_group(group: str) -> bool:
            try:
                self._server.set_group(absolute, group)
            except Refused:
                # A user can give a file only to a group of which they are a member.
                return False
            return True

        status = self._status(absolute)
        if status is None:
            return
        now = status.permissions
        if (mode := now.narrowed(readers, change_group)) != now.mode:
            self._server.set_mode(absolute, mode)

    def names(self, folder: str) -> list[str]:
        entries = self._list(folder)
        if entries is None and self._status(self._root):
            self._require_root()
        return [entry.path_suffix for entry in entries or ()]

    def write(self, path: str, blocks: Iterable[bytes]) -> None:
        self._require_replacing()
        failures: list[Exception] = []

        def watched() -> Iterator[bytes]:
            try:
                yield from filter(None, blocks)
            except Exception as error:
                failures.append(error)
                raise

        try:
            self._server.upload(self._absolute(path), watched())
        except Exception:
            # requests would report an OSError from `blocks` as a network failure, so that error wins.
            if not failures:
                raise
        if failures:
            raise failures[0]

    def take(self, file: Path, path: str) -> None:
        with attempt("read", str(file)), file.open("rb") as source:
            self.write(path, blocks_of(source))

    def create(self, path: str, data: bytes) -> None:
        # A file that HDFS creates is empty at first. A rename is atomic, and fails if the name is taken.
        draft, created = draft_of(path), False
        try:
            self.write(draft, [data])
            created = self._server.rename(self._absolute(draft), self._absolute(path))
        finally:
            if not created:
                with suppress(StorageError):
                    self.delete(draft)
        if not created:
            raise StorageError(f"{self.uri(path)} already exists, or its folder was deleted.")

    def require_atomic_commits(self) -> None:
        """The NameNode takes one rename at a time."""

    def switch(self, folder: str, staged: str, leaving: Collection[str]) -> bool:
        return False

    def claim(self, folder: str, into: str) -> None:
        # HDFS moves a folder into an existing target folder, and fails if its name is taken there. The
        # option for a strict rename is avoided, because a gateway might drop it.
        self._server.make_folder(self._absolute(into))
        if not self._server.rename(self._absolute(folder), self._absolute(into)):
            target = self.uri(posixpath.join(into, posixpath.basename(folder)))
            raise StorageError(f"{target} already exists, or {self.uri(folder)} is gone.")

    def move(self, path: str, to: str) -> bool:
        for last_try in (False, True):
            try:
                if self._server.rename(self._absolute(path), self._absolute(to), renameoptions="OVERWRITE"):
                    return True
            except Refused as error:
                if error.exception != "FileNotFoundException":
                    raise
            if not self._status(self._absolute(path)):
                return False
            if not last_try:
                self._server.make_folder(posixpath.dirname(self._absolute(to)))
        raise StorageError(f"HDFS would not rename a file over {self.uri(to)}. {_NAME_THE_NAME_NODE}")

    def delete(self, path: str) -> None:
        try:
            self._server.delete(self._absolute(path))
        except Refused as error:
            if not error.missing:
                raise

    def check(self, *, writing: bool) -> Iterator[Finding]:
        steps = [("WebHDFS", self._try_name_node)]
        if writing:
            steps += [(self.url, self._try_writing)]
        else:
            steps += [(self.url, self._try_listing), ("DataNode", self._try_reading)]
        for subject, step in steps:
            try:
                finding = Finding(subject, True, step())
            except FloodmarkError as error:
                finding = Finding(subject, False, str(error))
            yield finding
            if not finding.ok:
                return

    def _try_name_node(self) -> str:
        self._status("/")
        return f"the NameNode answers at {self._server.nodes.active.url}"

    def _try_listing(self) -> str:
        self._require_root()
        self._first_entries()
        return "can be listed"

    def _try_reading(self) -> str:
        files = (entry for entry in self._first_entries() if entry.type == "FILE" and entry.length)
        if file := next(files, None):
            with suppress(Unreadable), self.open(file.path_suffix) as stream:
                stream.read(1)
                return "served a byte through the NameNode's redirect"
        # With no file to read, open the folder: the NameNode redirects that too, and a refusal from the
        # DataNode shows that it can be reached.
        with suppress(Missing), self.open(""):
            pass
        return "answers at the address to which the NameNode redirects"

    def _try_writing(self) -> str:
        self._require_replacing()
        nearest = self._root
        while nearest != "/" and not self._status(nearest):
            nearest = posixpath.dirname(nearest)
        probe = posixpath.join(nearest, f"_floodmark-check-{secrets.token_hex(8)}")
        try:
            self._server.upload(probe, iter([b"x"]))
            with _Download(self._server.download(probe, 0), probe, self._server) as stream:
                stream.read(1)
        finally:
            with suppress(StorageError):
                self._server.delete(probe)
        return "a byte was written and read back through a DataNode"

    def _absolute(self, path: str) -> str:
        return posixpath.join(self._root, path.lstrip("/")) if path else self._root

    def _status(self, absolute: str) -> FileStatus | None:
        try:
            return self._server.status(absolute)
        except Refused as error:
            if error.missing:
                return None
            raise

    def _on_the_way(self, paths: Collection[str]) -> Iterator[FileStatus]:
        """The root, these paths and the folders between, with one request for each folder."""
        wanted = defaultdict[str, set[str]](set)
        for path in paths:
            while path:
                path, _, name = path.rstrip("/").rpartition("/")
                wanted[path].add(name)

        def entries_of(folder: str) -> list[FileStatus]:
            names = wanted[folder]
            try:
                if len(names) > 1:
                    return [entry for entry in self._list(folder) or () if entry.path_suffix in names]
                only = self._status(self._absolute(posixpath.join(folder, *names)))
            except Refused as error:
                # What floodmark cannot even look at adds nothing to its results.
                if not error.denied:
                    raise
                return []
            return [only] if only else []

        if root := self._status(self._root):
            yield root
        for folder in sorted(wanted):
            yield from entries_of(folder)

    def _require_replacing(self) -> None:
        """HttpFS drops a rename's options, and so cannot put a new result in the place of an old one.

        That shows in its answer for a file that is not there: it says no, where a NameNode raises an error.
        """
        if self._can_replace:
            return
        nothing = self._absolute(f"_floodmark-check-{secrets.token_hex(8)}")
        try:
            self._server.rename(nothing, f"{nothing}.to", renameoptions="OVERWRITE")
        except Refused as error:
            if not (error.missing or error.denied):
                raise
            self._can_replace = True
        else:
            raise StorageError(
                f"{self._server.nodes.active.url} cannot replace a file in one step, so floodmark "
                f"writes nothing to {self.url} through it. {_NAME_THE_NAME_NODE}"
            )

    def _page(self, absolute: str, after: str | None = None) -> tuple[list[FileStatus], bool] | None:
        """The entries, and whether they are the last. None if the server cannot list in pages."""
        if not self._lists_in_pages:
            return None
        try:
            # The documentation spells the parameter "startAfter". But a capital in a parameter's name makes
            # the NameNode decode the query twice, and the page after a name such as "a%41" then skips or
            # repeats files.
            page = self._server.ask("LISTSTATUS_BATCH", absolute, PageReply, startafter=after)
        except Refused as error:
            # The Router does not have this operation.
            if not error.unknown_operation:
                raise
        else:
            # HttpFS knows only the other spelling, and sends the first page again.
            if after is None or all(entry.path_suffix != after for entry in page.entries):
                return page.entries, page.is_last
        self._lists_in_pages = False
        return None

    def _all_entries(self, absolute: str) -> list[FileStatus]:
        return self._server.ask("LISTSTATUS", absolute, ListReply).file_statuses.file_status

    def _first_entries(self) -> list[FileStatus]:
        page = self._page(self._root)
        return page[0] if page else self._all_entries(self._root)

    def _list(self, folder: str) -> list[FileStatus] | None:
        """None if there is no such folder."""
        absolute, entries = self._absolute(folder), list[FileStatus]()
        try:
            while page := self._page(absolute, entries[-1].path_suffix if entries else None):
                entries += page[0]
                if page[1]:
                    break
            else:
                entries = self._all_entries(absolute)
        except Refused as error:
            if error.missing:
                return None
            raise
        # Asked to list a file, HDFS gives one entry with an empty name.
        return None if entries and not entries[0].path_suffix else entries

    def _require_root(self) -> None:
        status = self._status(self._root)
        if status is None:
            hint = ""
            if self._authority:
                hint = f" Here {self._authority} names the cluster; a bare path follows three slashes."
            raise NoFolder(f"The folder {self.url} does not exist. Make it, or correct the path.{hint}")
        if status.type != "DIRECTORY":
            raise StorageError(f"{self.url} is a file, not a folder. Name a folder.")


class _Download(Readable):
    """A file's bytes. A transfer that breaks off is an error, never a short file."""

    def __init__(self, response: "Response", uri: str, server: WebHdfs) -> None:
        self._response = response
        self._uri = uri
        self._server = server
        # Before version 2, urllib3 accepts a body that is shorter than its Content-Length.
        response.raw.enforce_content_length = True

    def _read(self, size: int) -> bytes:
        from urllib3.exceptions import HTTPError

        try:
            return self._response.raw.read(size, decode_content=True)
        except (HTTPError, OSError) as error:
            raise StorageError(
                f"Reading {self._uri!r} broke off: {self._server.nodes.cause(error)}. "
                "Run again; if it recurs, check the DataNodes and run `hdfs fsck` on the file."
            ) from None

    def close(self) -> None:
        self._response.close()
        super().close()
