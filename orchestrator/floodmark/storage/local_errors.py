"""Tell trouble with one local file from trouble with the disk, and name the remedy."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager

from floodmark.common.errors import FloodmarkError, Missing, StorageError, Unreadable
from floodmark.storage.local_names import from_os

_ACCESS = "Give the user that runs floodmark access to it."
_NOT_A_FOLDER = "A file is in the place of a folder: move it, or name another folder."
_REMEDIES = {
    errno.EACCES: _ACCESS,
    errno.EPERM: _ACCESS,
    errno.EEXIST: _NOT_A_FOLDER,
    errno.ENOTDIR: _NOT_A_FOLDER,
    errno.EISDIR: "A folder is in the place of a file: move it.",
    errno.ENOSPC: "Free some space, then run again.",
    errno.EDQUOT: "Free some space or raise the quota, then run again.",
    errno.EROFS: "Choose a folder that can be written.",
    errno.EMFILE: "Raise `ulimit -n`, then run again.",
    errno.ENOMEM: "Free some memory, then run again.",
    errno.ESTALE: "Mount the file system afresh, then run again.",
    errno.ENAMETOOLONG: "Shorten the names.",
}


def storage_error(action: str, file: str, error: OSError) -> StorageError:
    remedy = _REMEDIES.get(error.errno or 0, "Check the disk, then run again.")
    return StorageError(f"Cannot {action} {from_os(file)}: {error.strerror or error}. {remedy}")


@contextmanager
def attempt(action: str, file: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise storage_error(action, file, error) from error


def read_error(file: str, error: OSError) -> FloodmarkError:
    """Unreadable sets a file aside until it changes, so it is only for causes known to lie in the file."""
    match error.errno:
        case errno.ENOENT | errno.ENOTDIR | errno.ELOOP if os.path.islink(file):
            return Unreadable("it is a symbolic link that leads nowhere; repair or remove it")
        case errno.ENOENT | errno.ENOTDIR | errno.EISDIR:
            return Missing("it is not there")
        case errno.EACCES | errno.EPERM:
            return Unreadable("permission denied; let the user that runs floodmark read it")
        case errno.ENAMETOOLONG:
            return Unreadable("its path is too long to open; shorten it")
        case errno.EIO:
            return Unreadable("the disk gave an input/output error; check the disk, or deliver it again")
    return storage_error("read", file, error)
