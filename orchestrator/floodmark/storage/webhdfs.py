"""The operations of WebHDFS that floodmark uses, on absolute paths."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, TypeVar

import msgspec

from floodmark.common.errors import SettingsError, StorageError
from floodmark.common.kerberos import Login
from floodmark.storage import delegation
from floodmark.storage.hdfs_address import HdfsAddress
from floodmark.storage.hdfs_errors import Refused
from floodmark.storage.hdfs_replies import FileStatus, TokenReply
from floodmark.storage.name_nodes import NameNodes

if TYPE_CHECKING:
    from requests import Response

    from floodmark.storage.hdfs_client import HdfsClient

T = TypeVar("T")


class WebHdfs:
    """Safe to share between threads, and to hand to another process."""

    def __init__(self, urls: Sequence[str], identity: str | Login, timeout: float) -> None:
        if not urls:
            raise SettingsError('HDFS needs `webhdfs`, the URL of the NameNode: "http://namenode:9870".')
        self.nodes = NameNodes([HdfsAddress.parse(url) for url in urls], identity, timeout)

    def status(self, path: str) -> FileStatus:
        return self.nodes.call(
            "GETFILESTATUS", path, lambda client: msgspec.convert(client.public.status(path), FileStatus)
        )

    def make_folder(self, path: str) -> None:
        self.nodes.call("MKDIRS", path, lambda client: client.public.makedirs(path))

    def set_mode(self, path: str, mode: int) -> None:
        self.nodes.call("SETPERMISSION", path, lambda client: client.public.set_permission(path, f"{mode:o}"))

    def set_group(self, path: str, group: str) -> None:
        self.nodes.call("SETOWNER", path, lambda client: client.public.set_owner(path, group=group))

    def delete(self, path: str) -> None:
        self.nodes.call("DELETE", path, lambda client: client.public.delete(path, recursive=True))

    def rename(self, path: str, to: str, **options: str) -> bool:
        # A rename with options answers with an empty body, and one without with a boolean.
        return b"false" not in self._send("PUT", "RENAME", path, destination=to, **options).content

    def ask(self, operation: str, path: str, answer: type[T], **params: object) -> T:
        def decoded(client: "HdfsClient") -> T:
            response = client.ask_name_node("GET", operation, path, **params)
            return msgspec.json.decode(response.content, type=answer)

        return self.nodes.call(operation, path, decoded)

    def download(self, path: str, offset: int, size: int = 0) -> "Response":
        try:
            return self._open(path, offset, size)
        except Refused as error:
            # A DataNode learns only by using it that its connection to a restarted NameNode is dead.
            if error.exception != "EOFException":
                raise
        return self._open(path, offset, size)

    def upload(self, path: str, blocks: Iterator[bytes]) -> None:
        # Without sync_block, a closed file may be in the DataNodes' memory only.
        response = self._send_with_token(
            "PUT", "CREATE", path, overwrite="true", createflag="create,sync_block"
        )
        self.nodes.follow(response, "PUT", "CREATE", path, data=blocks)

    def _open(self, path: str, offset: int, size: int) -> "Response":
        response = self._send_with_token("GET", "OPEN", path, offset=offset, length=size or None)
        # A gateway such as HttpFS serves the bytes itself.
        if not response.is_redirect:
            return response
        try:
            return self.nodes.follow(response, "GET", "OPEN", path, stream=True)
        except Refused as error:
            # The DataNode asks a NameNode of its own choice. If the file has really gone, `status` says so.
            if error.missing and self.status(path).type == "FILE":
                raise StorageError(
                    f"A DataNode does not find {path!r}, which the active NameNode has. Run again. If the "
                    "cluster has an Observer, set dfs.namenode.state.context.enabled on the NameNodes."
                ) from None
            raise

    def _send(self, method: str, operation: str, path: str, **params: object) -> "Response":
        return self.nodes.call(
            operation, path, lambda client: client.ask_name_node(method, operation, path, **params)
        )

    def _send_with_token(self, method: str, operation: str, path: str, **params: object) -> "Response":
        token = self._token()
        try:
            return self._send(method, operation, path, delegation=token or None, **params)
        except Refused as error:
            # A token lasts a day, and a run may last longer.
            if not (token and error.bad_token):
                raise
        return self._send(method, operation, path, delegation=self._token(stale=token), **params)

    def _token(self, stale: str = "") -> str:
        nodes = self.nodes
        if not isinstance(nodes.identity, Login):
            return ""

        def fetch() -> str:
            made = self.ask("GETDELEGATIONTOKEN", "/", TokenReply).token
            return made.url_string if made else ""

        def cancel(token: str) -> None:
            self._send("PUT", "CANCELDELEGATIONTOKEN", "/", token=token)

        return delegation.token((nodes.addresses, nodes.identity), fetch, cancel, stale)
