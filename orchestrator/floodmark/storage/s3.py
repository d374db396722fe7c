"""A folder in S3, to read from."""

import copy
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager
from functools import cache, partial
from pathlib import Path
from typing import IO, Any, Self, cast

from floodmark.common.errors import FloodmarkError, Missing, SettingsError, Withheld
from floodmark.common.findings import Finding
from floodmark.common.waiting import in_threads
from floodmark.storage.access import OWNER, Readers
from floodmark.storage.base import FileInfo
from floodmark.storage.limits import check_depth
from floodmark.storage.s3_client import DENIED, FAILED_CONDITION, Connection, Refused
from floodmark.storage.s3_download import Download

_LISTING_THREADS = 8
# A key may have empty names, as in "a//b". A path may not, so NUL, which no key holds, stands for them.
_EMPTY_NAME = re.compile(r"(?<![^/])(?=/)")
_ARCHIVED = (
    "it is archived in Glacier; restore it with `aws s3api restore-object`, "
    "and the first run that can read it counts it"
)
_DENIED = (
    "access is denied; allow s3:GetObject on it, and kms:Decrypt if a KMS key encrypts it. "
    "The first run that can read it counts it"
)


class S3Storage:
    is_bucket = True

    def __init__(
        self,
        url: str,
        *,
        access_key: str | None = None,
        secret_key: str | None = None,
        timeout: float = 30,
        requester_pays: bool = False,
    ) -> None:
        # urlsplit would cut the path at "?" or "#", which are ordinary characters in a key.
        parts = re.fullmatch(r"(?is)s3://([\w.-]+)(?:/(.*))?", url)
        if not parts:
            raise SettingsError(f"{url!r} is not an S3 folder. Write s3://bucket/folder.")
        folder = (parts[2] or "").removesuffix("/")
        self._bucket = parts[1]
        self._root = f"{folder}/" if folder else ""
        self._has_directories = self._bucket.endswith("--x-s3")
        """Such a bucket lists only whole folders."""
        self._connection = Connection(access_key, secret_key, timeout, requester_pays)

    @property
    def url(self) -> str:
        return self.uri("").removesuffix("/")

    def uri(self, path: str) -> str:
        return f"s3://{self._bucket}/{self._key(path)}"

    def local_path(self, path: str) -> Path | None:
        return None

    def walk(
        self, folder: str = "", skip: Callable[[str], bool] | None = None, denied: list[str] | None = None
    ) -> list[FileInfo]:
        files, level = [], [folder]
        # A flat listing asks about a folder once for each of its files, and an answer can take a request.
        skip = cache(skip) if skip else None
        while level:
            found = in_threads(lambda each: self._scan(each, skip), level, _LISTING_THREADS)
            files += [file for inside, _ in found for file in inside]
            level = [path for _, below in found for path in below]
        return files

    def starting(self, prefix: str) -> list[FileInfo]:
        """The files whose path starts with this text, which may end inside a name."""
        listed = prefix[: prefix.rfind("/") + 1] if self._has_directories else prefix
        return [file for file in self._list(listed)[0] if file.path.startswith(prefix)]

    def stat(self, path: str) -> FileInfo | None:
        if self._has_directories:
            return self._head(path)
        # Unlike HEAD, a listing needs no right to read the file, and gives the very values that `walk` does.
        with self._reading() as client:
            page = client.list_objects_v2(Bucket=self._bucket, Prefix=self._key(path), MaxKeys=1)
        return next((file for file in self._files(page) if file.path == path), None)

    def is_open(self, path: str) -> bool:
        """An object appears whole or not at all."""
        return False

    def open(self, path: str, offset: int = 0, size: int = 0) -> AbstractContextManager[IO[bytes]]:
        return cast(IO[bytes], Download(partial(self._fetch, path), self._reading, offset, size))

    def parent(self) -> Self | None:
        if not self._root:
            return None
        above = copy.copy(self)
        above._root = self._root[: self._root.rfind("/", 0, -1) + 1]
        return above

    def readers(self, paths: Collection[str]) -> Readers:
        """Reading takes this user's credentials, which the machine's other users do not have."""
        return OWNER

    def check(self, *, writing: bool) -> Iterator[Finding]:
        try:
            with self._reading() as client:
                page = client.list_objects_v2(Bucket=self._bucket, Prefix=self._root, MaxKeys=1)
        except FloodmarkError as error:
            yield Finding(self.url, False, str(error))
        else:
            empty = "" if page.get("Contents") else ", but nothing is in it. Check the path"
            yield Finding(self.url, True, f"it can be listed{empty}")

    def _fetch(self, path: str, start: int, stop: int | None, etag: str) -> Any:
        how = {"IfMatch": etag} if etag else {}
        if start or stop:
            how["Range"] = f"bytes={start}-{stop - 1 if stop else ''}"
        try:
            with self._reading() as client:
                return client.get_object(Bucket=self._bucket, Key=self._key(path), **how)
        except Refused as error:
            if error.code == "InvalidRange":
                return None
            if error.code == FAILED_CONDITION:
                raise Missing("it was replaced while it was read") from error
            # A policy that allows listing only under a prefix makes S3 deny a key that is missing.
            if error.code == "NoSuchKey" or (error.code == DENIED and not self._may_have(path)):
                raise Missing("it is not there") from error
            if error.code == "InvalidObjectState":
                raise Withheld(_ARCHIVED) from error
            if error.code == DENIED:
                raise Withheld(_DENIED) from error
            raise

    def _may_have(self, path: str) -> bool:
        try:
            return self.stat(path) is not None
        except Refused:
            return True

    def _head(self, path: str) -> FileInfo | None:
        try:
            with self._reading() as client:
                found = client.head_object(Bucket=self._bucket, Key=self._key(path))
        except Refused as error:
            if error.code == "404":
                return None
            raise
        return self._describe(path, found["ContentLength"], found)

    def _scan(self, folder: str, skip: Callable[[str], bool] | None) -> tuple[list[FileInfo], list[str]]:
        """The files found under a folder, and the folders in it that are still to be scanned."""
        check_depth(self.url, folder)
        prefix = f"{folder}/" if folder else ""
        files, below = self._list(prefix, Delimiter="/")
        wanted = [path for path in below if not (skip and skip(path))]
        if len(wanted) <= _LISTING_THREADS * 4 or len(wanted) < len(below) * 0.9:
            return files, wanted
        # Where nearly all of many folders are wanted, one flat listing takes far fewer requests.
        every = self.starting(prefix)
        return [file for file in every if not (skip and any(map(skip, _folders(file.path, prefix))))], []

    def _list(self, prefix: str, **how: str) -> tuple[list[FileInfo], list[str]]:
        files, folders = [], []
        with self._reading() as client:
            pages = client.get_paginator("list_objects_v2")
            for page in pages.paginate(Bucket=self._bucket, Prefix=self._key(prefix), **how):
                files += self._files(page)
                folders += [self._path(each["Prefix"])[:-1] for each in page.get("CommonPrefixes", ())]
        return files, folders

    def _files(self, page: Any) -> list[FileInfo]:
        """A key that ends in a slash only marks a folder."""
        return [
            self._describe(self._path(each["Key"]), each["Size"], each)
            for each in page.get("Contents", ())
            if not each["Key"].endswith("/")
        ]

    def _describe(self, path: str, size: int, found: Any) -> FileInfo:
        mtime_ms = int(found["LastModified"].timestamp() * 1000)
        # Where `stat` is a HEAD, which has whole seconds, a listing must not tell more.
        mtime_ms -= mtime_ms % 1000 if self._has_directories else 0
        return FileInfo(path, size, mtime_ms, 0, found["ETag"])

    def _key(self, path: str) -> str:
        return self._root + path.replace("\0", "")

    def _path(self, key: str) -> str:
        return _EMPTY_NAME.sub("\0", key.removeprefix(self._root))

    def _reading(self) -> AbstractContextManager[Any]:
        return self._connection.client("read", self.url)


def _folders(path: str, prefix: str) -> list[str]:
    """The folders between `prefix` and the file."""
    return [path[: slash.start()] for slash in re.finditer("/", path) if slash.start() >= len(prefix)]
