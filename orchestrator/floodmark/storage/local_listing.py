"""List a local folder. This is nearly all that an idle run does, so the inner loop is kept bare."""

import heapq
import os
import stat
from collections.abc import Callable

from floodmark.storage.base import FileInfo
from floodmark.storage.limits import check_depth
from floodmark.storage.local_errors import attempt, storage_error
from floodmark.storage.local_names import from_os

_GONE = (FileNotFoundError, NotADirectoryError)


def describe(path: str, status: os.stat_result) -> FileInfo:
    return FileInfo(path, status.st_size, status.st_mtime_ns // 1_000_000, status.st_ino, status.st_ctime_ns)


def _is_hidden(path: str) -> bool:
    return any(name.startswith((".", "_")) for name in path.split("/"))


def _in_order(names: list[str]) -> list[str]:
    """A run sorts the whole listing for its digest, which is quicker if each folder is in order.

    The names are made anew, to lie in memory in that order too. Each later pass then misses the cache less.
    """
    names.sort()
    text = "/".join(names)
    names.clear()
    return text.split("/") if text else []


class FolderWalk:
    """One walk. Links are followed last, so a file is listed once, and by its own name where possible."""

    def __init__(
        self, root: str, skip: Callable[[str], bool] | None = None, denied: list[str] | None = None
    ) -> None:
        self._denied = denied
        self._root = root
        self._skip = skip
        self._files: list[FileInfo] = []
        self._links: list[tuple[bool, str, str]] = []
        self._taken = {root}
        """The real paths of the root and of every link's target that was followed."""

    def walk(self, folder: str, path: str) -> list[FileInfo]:
        real = os.path.realpath(folder)
        self._taken.add(real)
        self._descend(real, path)
        while self._links:
            _, link_path, link = heapq.heappop(self._links)
            with attempt("follow", link):
                self._follow(link, link_path)
        return self._files

    def target(self, link: str) -> os.stat_result | None:
        """What the link is listed as: its target, itself if it is broken, or nothing."""
        try:
            status = os.stat(link)
        except OSError:
            # A broken link is listed, so that the attempt to read it tells the user what is wrong.
            try:
                return os.lstat(link)
            except _GONE:
                return None
        return None if self._is_listed(os.path.realpath(link)) else status

    def _is_listed(self, real: str) -> bool:
        """Whether the walk reaches this path already. Runs ignore a hidden name, so that does not count."""
        while real not in self._taken:
            real, name = os.path.split(real)
            if not name or _is_hidden(name):
                return False
        return True

    def _follow(self, link: str, path: str) -> None:
        status = self.target(link)
        if status is None:
            return
        real = os.path.realpath(link)
        if stat.S_ISLNK(status.st_mode):
            self._files.append(describe(path, status))
        elif stat.S_ISREG(status.st_mode):
            self._taken.add(real)
            self._files.append(describe(path, status))
        elif stat.S_ISDIR(status.st_mode) and not (self._skip and self._skip(path)):
            self._taken.add(real)
            self._descend(real, path)

    def _descend(self, top: str, top_path: str) -> None:
        pending = [(top, top_path)]
        while pending:
            folder, path = pending.pop()
            check_depth(from_os(self._root), path)
            try:
                pending += self._scan(folder, path)
            except OSError as error:
                if path and self._denied is not None and isinstance(error, PermissionError):
                    self._denied.append(path)
                elif folder == self._root or not isinstance(error, _GONE):
                    raise storage_error("list", folder, error) from error

    def _scan(self, folder: str, folder_path: str) -> list[tuple[str, str]]:
        """Note the files and links of one folder, and return its folders."""
        base = folder.rstrip("/") + "/"
        prefix = folder_path + "/" if folder_path else ""
        taken = self._taken if folder_path else ()
        add, lstat, is_file = self._files.append, os.lstat, stat.S_ISREG
        folders = []
        # Given a descriptor, each stat looks up one name and not the whole path.
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            for name in _in_order(os.listdir(descriptor)):
                path = prefix + (name if name.isascii() else from_os(name))
                if taken and base + name in taken:
                    continue
                try:
                    status = lstat(name, dir_fd=descriptor)
                except FileNotFoundError:
                    continue
                if is_file(status.st_mode):
                    # This is `describe`, without the cost of a call.
                    mtime_ms = status.st_mtime_ns // 1_000_000
                    add(FileInfo(path, status.st_size, mtime_ms, status.st_ino, status.st_ctime_ns))
                elif stat.S_ISLNK(status.st_mode):
                    heapq.heappush(self._links, (_is_hidden(path), path, base + name))
                elif stat.S_ISDIR(status.st_mode) and not (self._skip and self._skip(path)):
                    folders.append((base + name, path))
        finally:
            os.close(descriptor)
        return folders
