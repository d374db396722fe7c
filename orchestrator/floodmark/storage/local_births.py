"""When a local file was created. A rotation reuses inodes all the time, and this tells their files apart."""

import ctypes
import os
import struct
from contextlib import suppress

_AT_FDCWD = -100
_STATX_BTIME = 0x800
_Answer = ctypes.c_char * 256
_MASK_INODE_AND_BIRTH = struct.Struct("=I28xQ40xqI")
_statx = getattr(ctypes.CDLL(None), "statx", None)
"""On Linux, Python's `stat` leaves out the birth time."""


def birth_ns(file: str, inode: int) -> int:
    """0 if the file system does not say, or if the path has another inode by now."""
    if _statx is None:
        with suppress(OSError):
            status = os.stat(file)
            return int(getattr(status, "st_birthtime", 0) * 1e9) if status.st_ino == inode else 0
        return 0
    answer = _Answer()
    if _statx(_AT_FDCWD, os.fsencode(file), 0, _STATX_BTIME, answer):
        return 0
    mask, found, seconds, nanoseconds = _MASK_INODE_AND_BIRTH.unpack_from(answer)
    return int(seconds * 10**9 + nanoseconds) if mask & _STATX_BTIME and found == inode else 0
