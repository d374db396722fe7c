"""Two atomic steps on local disk: create a name only if it is absent, and switch a whole folder."""

import ctypes
import errno
import os
import secrets
import shutil
from collections.abc import Callable, Collection
from contextlib import suppress

SPENT = "-spent"
"""A staged folder gets this ending once it has been switched in. It then holds the old files."""

_AT_FDCWD = -100
_NOREPLACE, _EXCHANGE = 1, 2
_renameat2 = getattr(ctypes.CDLL(None, use_errno=True), "renameat2", None)


def rename_if_absent(draft: str, target: str) -> None:
    """`draft` may keep its name too."""
    try:
        os.link(draft, target)
    except OSError as error:
        if error.errno not in (errno.EPERM, errno.ENOTSUP):
            raise
        # File systems such as exFAT have no hard links.
        _rename(draft, target, _NOREPLACE)


def switch(live: str, staged: str, name: str, leaving: Collection[str], sync: Callable[[str], None]) -> bool:
    """Make the next state of the folder `live` out of hard links, and exchange the two.

    The new files are under `<staged>/<name>`. The next state is made inside `staged`, which is renamed when
    the switch is done. So a stalled run that wakes later finds nothing to exchange.
    """
    if os.path.islink(live) or not os.path.isdir(live):
        return False
    following = os.path.join(staged, f".{secrets.token_hex(8)}")
    try:
        _make_like(live, following)
        # The new files come first, so that one which another run moves into place meanwhile is not missed.
        _link_all(os.path.join(staged, name), following, (), sync)
        _link_all(live, following, leaving, sync)
        _rename(following, live, _EXCHANGE)
    except OSError as error:
        if not os.path.isdir(staged):
            return True
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EIO):
            raise
        # NFS cannot exchange folders, a mount point cannot be moved, and another user's cannot be copied.
        shutil.rmtree(following, ignore_errors=True)
        return False
    sync(os.path.dirname(live))
    with suppress(FileNotFoundError):
        os.rename(staged, staged + SPENT)
        sync(os.path.dirname(staged))
    return True


def _link_all(source: str, target: str, leaving: Collection[str], sync: Callable[[str], None]) -> None:
    """No parent of `target` is ever made, since that would bring back a staged folder that is spent."""
    folders = [""]
    for folder in folders:
        with os.scandir(os.path.join(source, folder)) as entries:
            for entry in entries:
                inner = os.path.join(folder, entry.name)
                copy = os.path.join(target, inner)
                if entry.is_dir(follow_symlinks=False):
                    folders.append(inner)
                    _make_like(entry.path, copy)
                elif inner not in leaving:
                    with suppress(FileExistsError):
                        os.link(entry.path, copy, follow_symlinks=False)
        sync(os.path.join(target, folder))


def _make_like(model: str, folder: str) -> None:
    """With the same owner, mode and access lists, so that the same users may read it."""
    status = os.stat(model)
    with suppress(FileExistsError):
        os.mkdir(folder, 0o700)
    os.chown(folder, status.st_uid, status.st_gid)
    shutil.copystat(model, folder)


def _rename(source: str, target: str, flags: int) -> None:
    if _renameat2 is None:
        raise OSError(errno.ENOTSUP, os.strerror(errno.ENOTSUP))
    if _renameat2(_AT_FDCWD, os.fsencode(source), _AT_FDCWD, os.fsencode(target), flags):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
