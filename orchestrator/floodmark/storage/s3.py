"""A folder in S3, to read from. boto3's standard chain finds the credentials, at the first request."""

import copy
import io
import re
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import IO, Any

from floodmark.common import logs
from floodmark.common.errors import (
    Archived,
    FloodmarkError,
    Missing,
    SettingsError,
    StorageError,
    Unreadable,
    missing_extra,
)
from floodmark.common.findings import Finding
from floodmark.common.waiting import in_threads
from floodmark.storage.access import OWNER, Readers
from floodmark.storage.base import FileInfo
from floodmark.storage.limits import check_depth
from floodmark_tasks import Readable

_LISTING_THREADS = 8
# A key may have empty names, as in "a//b". A path may not, so NUL, which no key holds, stands for them.
_EMPTY_NAME = re.compile(r"(?<![^/])(?=/)")
_REMEDIES = {
    "NoSuchBucket": "Check the bucket's name.",
    "AccessDenied": "Allow s3:ListBucket and s3:GetObject, or set AWS_PROFILE to an identity that has them.",
    "NoCredentialsError": "Set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.",
}
_ARCHIVED = (
    "it is archived in Glacier; restore it with `aws s3api restore-object`, "
    "and the first run that can read it counts it"
)


class _Refused(StorageError):
    def __init__(self, url: str, code: str, error: Exception) -> None:
        remedy = _REMEDIES.get(code, "Check the network and the AWS settings, then run again.")
        super().__init__(f"Cannot read {url}: {' '.join(str(error).split()).rstrip('.')}. {remedy}")
        self.code = code


class S3Storage:
    def __init__(
        self, url: str, *, access_key: str | None = None, secret_key: str | None = None, timeout: float = 30
    ) -> None:
        # urlsplit would cut the path at "?" or "#", which are ordinary characters in a key.
        parts = re.fullmatch(r"(?is)s3://([\w.-]+)(?:/(.*))?", url)
        if not parts:
            raise SettingsError(f"{url!r} is not an S3 folder. Write s3://bucket/folder.")
        folder = (parts[2] or "").removesuffix("/")
        self._bucket = parts[1]
        self._root = f"{folder}/" if folder else ""
        self._keys = {"aws_access_key_id": access_key, "aws_secret_access_key": secret_key}
        self._timeout = timeout
        self._client: Any = None
        self._connecting = threading.Lock()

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
        files = []
        level = [folder]
        while level:
            found = in_threads(lambda each: self._scan(each, skip), level, _LISTING_THREADS)
            files += [file for inside, _ in found for file in inside]
            level = [path for _, below in found for path in below]
        return files

    def starting(self, prefix: str) -> list[FileInfo]:
        """The files whose path starts with this text, which may end inside a name."""
        return self._list(prefix)[0]

    def stat(self, path: str) -> FileInfo | None:
        # Unlike HEAD, a listing needs no right to read the file, and gives the very values that `walk` does.
        with self._connected() as client:
            page = client.list_objects_v2(Bucket=self._bucket, Prefix=self._key(path), MaxKeys=1)
        return next((file for file in self._files(page) if file.path == path), None)

    def is_open(self, path: str) -> bool:
        """An object appears whole or not at all."""
        return False

    def open(self, path: str, offset: int = 0, size: int = 0) -> AbstractContextManager[IO[bytes]]:
        span = {"Range": f"bytes={offset}-"} if offset else {}
        try:
            with self._connected() as client:
                body = client.get_object(Bucket=self._bucket, Key=self._key(path), **span)["Body"]
        except _Refused as error:
            if error.code == "InvalidRange":
                return io.BytesIO()
            if error.code == "NoSuchKey":
                raise Missing("it is not there") from error
            if error.code == "InvalidObjectState":
                raise Archived(_ARCHIVED) from error
            if error.code == "AccessDenied":
                raise Unreadable("access is denied; allow s3:GetObject on it") from error
            raise
        return io.BufferedReader(_Download(body, self._connected))

    def parent(self) -> "S3Storage | None":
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
            with self._connected() as client:
                client.list_objects_v2(Bucket=self._bucket, Prefix=self._root, MaxKeys=1)
        except FloodmarkError as error:
            yield Finding(self.url, False, str(error))
        else:
            yield Finding(self.url, True, "it can be listed")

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
        with self._connected() as client:
            pages = client.get_paginator("list_objects_v2")
            for page in pages.paginate(Bucket=self._bucket, Prefix=self._key(prefix), **how):
                files += self._files(page)
                folders += [self._path(each["Prefix"])[:-1] for each in page.get("CommonPrefixes", ())]
        return files, folders

    def _files(self, page: Any) -> list[FileInfo]:
        """A key that ends in a slash only marks a folder."""
        return [
            FileInfo(self._path(o["Key"]), o["Size"], int(o["LastModified"].timestamp() * 1000), 0, o["ETag"])
            for o in page.get("Contents", ())
            if not o["Key"].endswith("/")
        ]

    def _key(self, path: str) -> str:
        return self._root + path.replace("\0", "")

    def _path(self, key: str) -> str:
        return _EMPTY_NAME.sub("\0", key.removeprefix(self._root))

    @contextmanager
    def _connected(self) -> Iterator[Any]:
        try:
            import boto3
            from botocore.config import Config
            from botocore.exceptions import BotoCoreError, ClientError
        except ImportError:
            raise missing_extra("s3", "S3") from None
        try:
            with self._connecting:
                if self._client is None:
                    waits = {"connect_timeout": self._timeout, "read_timeout": self._timeout}
                    config = Config(retries={"mode": "standard"}, **waits)
                    self._client = boto3.Session(**self._keys).client("s3", config=config)
                    self._client.meta.events.register("before-send.s3", _log_request)
            yield self._client
        except ClientError as error:
            raise _Refused(self.url, error.response["Error"]["Code"], error) from error
        except BotoCoreError as error:
            raise _Refused(self.url, type(error).__name__, error) from error


def _log_request(request: Any, **_: object) -> None:
    address, _mark, query = request.url.partition("?")
    logs.outside("S3", request.method, address, *filter(None, query.split("&")))


def _folders(path: str, prefix: str) -> list[str]:
    """The folders between `prefix` and the file."""
    return [path[: slash.start()] for slash in re.finditer("/", path) if slash.start() >= len(prefix)]


class _Download(Readable):
    """botocore turns a transfer that breaks off into an error, so no file is ever read short."""

    def __init__(self, body: Any, connected: Callable[[], AbstractContextManager[object]]) -> None:
        self._body = body
        self._connected = connected

    def _read(self, size: int) -> bytes:
        with self._connected():
            return bytes(self._body.read(size))

    def close(self) -> None:
        self._body.close()
        super().close()
