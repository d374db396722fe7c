"""Who may read a file, by the modes that a local disk and HDFS have in common."""

import stat
from collections.abc import Callable, Iterable
from typing import NamedTuple


class Readers(NamedTuple):
    """The users who may read something, apart from its owner."""

    everyone: bool = False
    group: str = ""
    """The name of the one group that may, if not everyone may."""

    def __and__(self, other: "Readers") -> "Readers":
        """Those who may read both."""
        if self.everyone:
            return other
        return self if other.everyone or other == self else OWNER


EVERYONE = Readers(everyone=True)
OWNER = Readers()


class Permissions(NamedTuple):
    """Of one file or folder."""

    mode: int
    group: str
    is_folder: bool
    has_acl: bool = False

    @property
    def readers(self) -> Readers:
        """For a folder, those who may reach the files in it."""
        others, group = (stat.S_IXOTH, stat.S_IXGRP) if self.is_folder else (stat.S_IROTH, stat.S_IRGRP)
        if self.mode & others:
            return EVERYONE
        # With an ACL, the group's bits are only a limit for the users and groups that it names.
        return Readers(group=self.group) if self.mode & group and not self.has_acl else OWNER

    def narrowed(self, readers: Readers, change_group: Callable[[str], bool]) -> int:
        """The mode that lets only `readers` in, and nobody who is kept out now.

        `change_group` is called if the file needs another group, and says whether it got it.
        """
        if readers.everyone:
            return self.mode
        closed = self.mode & ~stat.S_IRWXO
        if readers.group == self.group:
            return closed
        if readers.group and self.readers.everyone and change_group(readers.group):
            # The members of the new group keep the right to read that they had as other users.
            return closed & ~stat.S_IRWXG | (self.mode & (stat.S_IROTH | stat.S_IXOTH)) << 3
        return closed & ~stat.S_IRWXG


def in_common(many: Iterable[Readers]) -> Readers:
    """Those who may read all. It stops taking from `many` once only the owner is left."""
    common = EVERYONE
    for readers in many:
        if (common := common & readers) == OWNER:
            break
    return common
