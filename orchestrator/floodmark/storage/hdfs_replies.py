"""The parts of WebHDFS's JSON answers that floodmark reads."""

from msgspec import Struct

from floodmark.storage.access import Permissions
from floodmark.storage.base import FileInfo


class FileStatus(Struct, rename="camel", gc=False):
    path_suffix: str
    type: str
    length: int
    modification_time: int
    owner: str
    group: str
    permission: str
    file_id: int = 0
    acl_bit: bool = False

    @property
    def permissions(self) -> Permissions:
        return Permissions(int(self.permission, 8), self.group, self.type == "DIRECTORY", self.acl_bit)

    def describe(self, path: str) -> FileInfo:
        stamp = f"{self.owner}:{self.group}:{self.permission}{'+' if self.acl_bit else ''}"
        return FileInfo(path, self.length, self.modification_time, self.file_id, stamp)


class _Statuses(Struct, rename="pascal"):
    file_status: list[FileStatus]


class ListReply(Struct, rename="pascal"):
    file_statuses: _Statuses


class _Page(Struct, rename="camel"):
    partial_listing: ListReply
    remaining_entries: int


class PageReply(Struct, rename="pascal"):
    directory_listing: _Page

    @property
    def entries(self) -> list[FileStatus]:
        return self.directory_listing.partial_listing.file_statuses.file_status

    @property
    def is_last(self) -> bool:
        return not (self.entries and self.directory_listing.remaining_entries)


class _Blocks(Struct, rename="camel"):
    is_under_construction: bool


class BlocksReply(Struct, rename="pascal"):
    located_blocks: _Blocks


class _Token(Struct, rename="camel"):
    url_string: str


class TokenReply(Struct, rename="pascal"):
    token: _Token | None
    """A cluster without Kerberos makes none."""
