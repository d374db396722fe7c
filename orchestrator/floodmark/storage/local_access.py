"""Read and narrow the permissions of local files. Trouble raises OSError."""

import grp
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from floodmark.storage.access import EVERYONE, Permissions, Readers, in_common


def readers_below(root: str, files: Iterable[str]) -> Readers:
    """Who may read all these files, given that they reach the folder above `root`, which is a real path."""
    return in_common(map(_readers, _on_the_way(root, files)))


def restrict(path: str | Path, readers: Readers) -> None:
    now = _permissions(path, os.stat(path))
    if (mode := now.narrowed(readers, partial(_change_group, path))) != now.mode:
        os.chmod(path, mode)


def is_unchanged_since(path: str | Path, time_ms: int) -> bool:
    """Whether nobody has written the file or set its mode since then. A missing file has not changed."""
    try:
        return os.stat(path).st_ctime_ns // 10**6 <= time_ms
    except FileNotFoundError:
        return True


def prepare_draft(draft: Path, target: Path, readers: Readers, narrowed_ms: int) -> None:
    """Give a draft the mode and group of the file that it will replace.

    It is closed to all but `readers` if there is no such file, or if that has its mode from before they
    were narrowed.
    """
    with suppress(FileNotFoundError):
        old = _permissions(target, os.stat(target))
        # What the old file allows its group must not pass to another.
        same_group = _group_name(draft.stat().st_gid) == old.group or _change_group(draft, old.group)
        draft.chmod(old.mode if same_group or old.readers.everyone else old.mode & ~stat.S_IRWXG)
    if is_unchanged_since(target, narrowed_ms):
        restrict(draft, readers)


def _on_the_way(root: str, files: Iterable[str]) -> Iterator[str]:
    """The root, the files, and each folder between them or above the target of a link."""
    yield root
    seen = {root, *map(str, Path(root).parents)}
    for file in files:
        todo, mode = [file.rpartition("/")[0] or "/"], _own_mode(file)
        if stat.S_ISLNK(mode):
            todo.append(os.path.realpath(file))
        # There may be very many files, and one that everyone may read needs no second look.
        if not (stat.S_ISREG(mode) and mode & stat.S_IROTH):
            yield file
        while todo:
            if (place := todo.pop()) not in seen:
                seen.add(place)
                yield place
                todo += [os.path.dirname(place), os.path.realpath(place)]


def _own_mode(path: str) -> int:
    try:
        return os.lstat(path).st_mode
    except OSError:
        return 0


def _readers(path: str) -> Readers:
    try:
        return _permissions(path, os.stat(path)).readers
    except OSError:
        # What floodmark cannot even look at adds nothing to its results.
        return EVERYONE


def _permissions(path: str | Path, status: os.stat_result) -> Permissions:
    mode, has_acl = stat.S_IMODE(status.st_mode), False
    # Only Linux has this call, and some of its file systems refuse it.
    with suppress(AttributeError, OSError):
        has_acl = not mode & stat.S_IROTH and "system.posix_acl_access" in os.listxattr(path)
    return Permissions(mode, _group_name(status.st_gid), stat.S_ISDIR(status.st_mode), has_acl)


@cache
def _group_name(gid: int) -> str:
    try:
        return grp.getgrgid(gid).gr_name
    except KeyError:
        return str(gid)


def _change_group(path: str | Path, group: str) -> bool:
    """A user can give a file only to a group of which they are a member."""
    try:
        os.chown(path, -1, int(group) if group.isdecimal() else grp.getgrnam(group).gr_gid)
    except (KeyError, OSError):
        return False
    return True
