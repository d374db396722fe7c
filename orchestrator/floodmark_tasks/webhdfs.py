"""Read and write HDFS from a task, as the job's own user, with the standard library."""

from __future__ import annotations

import io
import json
import os
import re
import ssl
from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from typing import IO, Any, Iterable, Iterator, Sequence
from urllib.parse import quote, urlencode, urlsplit

from floodmark_tasks import BLOCK, HdfsFailed, tokens, tries
from floodmark_tasks.block_stream import BlockStream

_TIMEOUT = 120
_FAIL_OVER_SECONDS = 60
_PASSING = ("StandbyException", "RetriableException", "ObserverRetryOnActiveException")


class TaskHdfs:
    def __init__(self, urls: Sequence[str], certificates: str = "") -> None:
        """`certificates` are those of a private authority, as PEM."""
        self._urls = list(urls)
        self._active = self._urls[0] if len(urls) == 1 else ""
        self._certificates = certificates
        token = tokens.hdfs_token()
        self._identity = {"delegation": token} if token else {"user.name": _job_user()}

    def blocks(self, path: str, start: int, stop: int) -> Iterator[bytes]:
        """Exactly these bytes."""
        if start >= stop:
            return
        reply = self._name_node("GET", "OPEN", path, offset=start, length=stop - start)
        with closing(self._follow(reply, "GET") if _is_redirect(reply) else reply) as body:
            while start < stop:
                try:
                    block = body.read(min(BLOCK, stop - start))
                except (OSError, HTTPException) as error:
                    raise HdfsFailed(f"reading {path!r} broke off: {error}") from None
                if not block:
                    raise HdfsFailed(f"{path!r} ends {stop - start:,} bytes early")
                start += len(block)
                yield block

    def open(self, path: str, start: int, stop: int) -> IO[bytes]:
        return io.BufferedReader(BlockStream(self.blocks(path, start, stop)))

    def write(self, path: str, blocks: Iterable[bytes]) -> None:
        # Without sync_block, a closed file may be in the DataNodes' memory only.
        reply = self._name_node("PUT", "CREATE", path, overwrite="true", createflag="create,sync_block")
        if not _is_redirect(reply):
            raise HdfsFailed(f"{self._urls[0]} does not answer as WebHDFS does")
        self._follow(reply, "PUT", filter(None, blocks)).close()

    def _name_node(self, method: str, operation: str, path: str, **params: object) -> HTTPResponse:
        """Try each NameNode in turn, and wait for a while if one is about to become active."""
        query = urlencode({"op": operation, **self._identity, **params})
        for _ in tries(_FAIL_OVER_SECONDS, pause=1):
            failures = []
            for url in self._urls:
                try:
                    self._require_active(url)
                    reply = self._request(method, f"{url}/webhdfs/v1{quote(path)}?{query}")
                except HdfsFailed as error:
                    if error.exception and error.exception not in _PASSING:
                        raise
                    failures.append(error)
                else:
                    self._active = url
                    self._urls.sort(key=url.__ne__)
                    return reply
            if not any(each.exception for each in failures):
                break
        raise failures[0]

    def _require_active(self, url: str) -> None:
        """An Observer would answer too, but may not know the newest files."""
        if url == self._active:
            return
        try:
            self._request("GET", f"{url}/isActive").close()
        except HdfsFailed as error:
            if str(error).endswith("HTTP status 405"):
                raise HdfsFailed(f"{url} is not active", _PASSING[0]) from None

    def _follow(self, redirect: HTTPResponse, method: str, body: Any = None) -> HTTPResponse:
        redirect.close()
        return self._request(method, redirect.headers["Location"], body)

    def _request(self, method: str, url: str, body: Any = None) -> HTTPResponse:
        parts = urlsplit(url)
        connection = HTTPConnection(parts.netloc, timeout=_TIMEOUT)
        headers = {"Content-Type": "application/octet-stream", "Connection": "close"}
        try:
            if parts.scheme == "https":
                context = ssl.create_default_context(cadata=self._certificates or None)
                connection = HTTPSConnection(parts.netloc, timeout=_TIMEOUT, context=context)
            connection.request(method, f"{parts.path}?{parts.query}", body, headers)
            reply = connection.getresponse()
            if reply.status < 400:
                return reply
            with reply:
                raise _refusal(parts.netloc, reply.status, reply.read())
        except (OSError, HTTPException) as error:
            raise HdfsFailed(f"cannot reach {parts.scheme}://{parts.netloc}: {error}") from None


def _job_user() -> str:
    return os.environ.get("mapreduce_job_user_name", "")  # noqa: SIM112 (Streaming names it)


def _is_redirect(reply: HTTPResponse) -> bool:
    return reply.status >= 300 and "Location" in reply.headers


def _refusal(server: str, status: int, body: bytes) -> HdfsFailed:
    try:
        remote = json.loads(body)["RemoteException"]
        cause = str(remote.get("message")).strip().partition("\n")[0][:300]
        # A NameNode that checks a token wraps the exception, and may quote the token's identifier.
        passing = remote["exception"] == "SecurityException" and any(name in cause for name in _PASSING)
        said = re.sub(r"[Tt]oken \(.*", "token", cause)
        return HdfsFailed(f"{server} refused: {said}", _PASSING[0] if passing else remote["exception"])
    except (ValueError, KeyError, TypeError):
        return HdfsFailed(f"{server} answered with HTTP status {status}")
