"""A folder in S3 that is also written. Conditional requests do here what renames do in a file system."""

import secrets
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import IO, Any

from floodmark.common.errors import FloodmarkError, StorageError
from floodmark.common.findings import Finding
from floodmark.storage.access import Readers
from floodmark.storage.s3 import S3Storage
from floodmark.storage.s3_client import CONFLICT, FAILED_CONDITION, Refused
from floodmark.storage.s3_probe import require_conditions
from floodmark_tasks import tries

LARGEST_COPY = 5 * 10**9
"""A larger object can only be copied in parts."""
PART_BYTES = 1 << 30
_IN_MEMORY = 8 << 20
_PATIENCE_SECONDS = 60
_ABSENT = {"IfNoneMatch": "*"}


class S3Output(S3Storage):
    def names(self, folder: str) -> list[str]:
        prefix = f"{folder}/" if folder else ""
        files, folders = self._list(prefix, Delimiter="/")
        return [path.removeprefix(prefix) for path in (*(file.path for file in files), *folders)]

    def write(self, path: str, blocks: Iterable[bytes]) -> None:
        with tempfile.SpooledTemporaryFile(_IN_MEMORY) as copy:
            for block in blocks:
                copy.write(block)
            self._upload(copy, path)

    def take(self, file: Path, path: str) -> None:
        with file.open("rb") as stream:
            self._upload(stream, path)

    def create(self, path: str, data: bytes) -> None:
        for _ in tries(_PATIENCE_SECONDS, 0.2):
            try:
                return self._put(path, data, _ABSENT)
            except Refused as error:
                if error.code == FAILED_CONDITION:
                    raise StorageError(f"{self.uri(path)} already exists.") from error
                if error.code != CONFLICT:
                    raise
        raise self._contested(path)

    def claim(self, folder: str, into: str) -> None:
        raise StorageError(
            f"An earlier release wrote {self.url}, and it cannot be upgraded in S3. "
            "Run this version once on the folder that it was copied from, and copy that again."
        )

    def switch(self, folder: str, staged: str, leaving: Collection[str]) -> bool:
        return False

    def move(self, path: str, to: str) -> bool:
        """A copy by the server, and then a deletion.

        The server takes the source when the request arrives, so a run that wakes late finds nothing to copy,
        as with a rename. The target's ETag is read before that, so a slow copy cannot replace a newer file.
        """
        for _ in tries(_PATIENCE_SECONDS, 0.05):
            target = self.stat(to)
            try:
                self._copy(path, to, {"IfMatch": str(target.stamp)} if target else _ABSENT)
            except Refused as error:
                if self.stat(path) is None:
                    return False
                if error.code not in (FAILED_CONDITION, CONFLICT, "NoSuchKey"):
                    raise
            else:
                self._delete_key(self._key(path))
                return True
        raise self._contested(to)

    def delete(self, path: str) -> None:
        with self._writing() as client:
            pages = client.get_paginator("list_objects_v2")
            is_folder = False
            for page in pages.paginate(Bucket=self._bucket, Prefix=self._key(f"{path}/")):
                if keys := [{"Key": each["Key"]} for each in page.get("Contents", ())]:
                    reply = client.delete_objects(
                        Bucket=self._bucket, Delete={"Objects": keys, "Quiet": True}
                    )
                    for failed in reply.get("Errors", ()):
                        raise Refused("write", self.url, failed["Code"], failed["Message"])
                    is_folder = True
        if not is_folder:
            self._delete_key(self._key(path))

    def make_folder(self, path: str) -> None:
        """By custom, an empty object whose key ends in a slash."""
        if path:
            self._put(f"{path}/", b"", {})

    def restrict(self, path: str, readers: Readers) -> None:
        """The bucket's policy alone says who may read an object."""

    def require_atomic_commits(self) -> None:
        folder = f"_floodmark-check-{secrets.token_hex(8)}"
        try:
            require_conditions(self.url, f"{folder}/raced", self._put, self.stat)
            self.move(f"{folder}/raced", f"{folder}/moved")
        finally:
            with suppress(StorageError):
                self.delete(folder)

    def check(self, *, writing: bool) -> Iterator[Finding]:
        if not writing:
            yield from super().check(writing=False)
            return
        try:
            self.require_atomic_commits()
        except FloodmarkError as error:
            yield Finding(self.url, False, str(error))
        else:
            yield Finding(self.url, True, "can be written, and enforces If-None-Match and If-Match")

    def _put(self, path: str, data: bytes, condition: Mapping[str, str]) -> None:
        with self._writing() as client:
            client.put_object(Bucket=self._bucket, Key=self._key(path), Body=data, **condition)

    def _upload(self, stream: IO[bytes], path: str) -> None:
        size = stream.seek(0, 2)
        stream.seek(0)
        if size <= _IN_MEMORY:
            self._put(path, stream.read(), {})
            return
        with self._writing() as client:
            client.upload_fileobj(stream, self._bucket, self._key(path))

    def _copy(self, path: str, to: str, condition: Mapping[str, str]) -> None:
        target = {"Bucket": self._bucket, "Key": self._key(to)}
        source = {"Bucket": self._bucket, "Key": self._key(path)}
        try:
            with self._writing() as client:
                client.copy_object(CopySource=source, **target, **condition)
        except Refused as error:
            file = self.stat(path) if error.code in ("InvalidRequest", "EntityTooLarge") else None
            if not file or file.size <= LARGEST_COPY:
                raise
            self._copy_in_parts(source, file.size, target, condition)

    def _copy_in_parts(
        self, source: Mapping[str, str], size: int, target: Mapping[str, str], condition: Mapping[str, str]
    ) -> None:
        with self._writing() as client:
            upload = {**target, "UploadId": client.create_multipart_upload(**target)["UploadId"]}
            try:
                parts = []
                for number, start in enumerate(range(0, size, PART_BYTES), 1):
                    span = f"bytes={start}-{min(size, start + PART_BYTES) - 1}"
                    copied = client.upload_part_copy(
                        CopySource=source, CopySourceRange=span, PartNumber=number, **upload
                    )
                    parts.append({"PartNumber": number, "ETag": copied["CopyPartResult"]["ETag"]})
                # Another run may have finished this move meanwhile.
                client.head_object(**source)
                client.complete_multipart_upload(MultipartUpload={"Parts": parts}, **upload, **condition)
            except BaseException:
                with suppress(Exception):
                    client.abort_multipart_upload(**upload)
                raise

    def _delete_key(self, key: str) -> None:
        with self._writing() as client:
            client.delete_object(Bucket=self._bucket, Key=key)

    def _contested(self, path: str) -> StorageError:
        return StorageError(f"Other requests keep writing {self.uri(path)}. Run again when they have ended.")

    def _writing(self) -> AbstractContextManager[Any]:
        return self._connection.client("write", self.url)
