"""The client of the `hdfs` package. No other module uses that package's private parts.

Its public calls cannot list in pages, rename strictly, ask whether a file is open or sync a write, and they
do not tell a DataNode's failure from the NameNode's. pyproject.toml caps its version for this module's sake.
"""

import base64
import logging
import re
from typing import Any
from urllib.parse import urlsplit

import requests
from hdfs import Client, InsecureClient
from hdfs.client import _Request, _to_error

from floodmark.common import logs
from floodmark.common.kerberos import Login
from floodmark.storage.hdfs_address import HdfsAddress

_TOKEN = re.compile(r"\b(delegation|token)=[\w%-]+")


class HdfsClient:
    """For one thread and one NameNode. It raises NoTicket, and the errors of `hdfs` and `requests`."""

    def __init__(self, address: HdfsAddress, identity: str | Login, timeout: tuple[float, float]) -> None:
        self._url = address.url
        self._timeout = timeout
        self._session = _Session(address, identity if isinstance(identity, Login) else None)
        how = {"url": address.url, "timeout": timeout, "session": self._session}
        self.public = Client(**how) if isinstance(identity, Login) else InsecureClient(user=identity, **how)
        # Our paths are absolute already, and `resolve` would expand a name that ends in #LATEST.
        self.public.resolve = str

    def denies_being_active(self) -> bool:
        """An Observer answers WebHDFS as the active NameNode does, but from a state that may be old."""
        if urlsplit(self._url).path:
            return False
        return self._session.request("GET", f"{self._url}/isActive", timeout=self._timeout).status_code == 405

    def ask_name_node(self, method: str, operation: str, path: str, **params: object) -> requests.Response:
        """A redirect is returned, not followed."""
        # A gateway may answer OPEN with the file itself, which must not be read into memory.
        send = _Request(method, stream=operation == "OPEN").to_method(operation)
        response: requests.Response = send(self.public, path, **params)
        if response.is_redirect:
            # Reading the empty body frees the connection for the next request.
            _ = response.content
        return response

    def ask_data_node(self, method: str, url: str, **how: Any) -> requests.Response:
        # HttpFS refuses an upload of any other content type.
        how |= {"headers": {"content-type": "application/octet-stream"}, "allow_redirects": True}
        response = self._session.request(method, url, timeout=self._timeout, **how)
        if not response.ok:
            raise _to_error(response)
        return response


class _Session(requests.Session):
    """Logs each request, authenticates to its own server alone, and follows a redirect only when asked to."""

    def __init__(self, address: HdfsAddress, login: Login | None) -> None:
        super().__init__()
        self._server = urlsplit(address.url)
        self._basic = address.basic
        self._login = login

    def request(self, *args: Any, **how: Any) -> requests.Response:
        how.setdefault("allow_redirects", False)
        return super().request(*args, **how)

    def send(self, request: requests.PreparedRequest, **how: Any) -> requests.Response:
        address, _, query = (request.url or "").partition("?")
        logs.outside("WebHDFS", request.method, address, *query.split("&"))
        own = address.lower().startswith(f"{self._server.scheme}://{self._server.netloc}/".lower())
        if own and self._basic:
            request.headers["Authorization"] = "Basic " + _base64(":".join(self._basic).encode())
        response = super().send(request, **how)
        # Hadoop answers SPNEGO with a cookie, which the session sends from then on.
        if own and self._login and not request.body and _wants_spnego(response):
            _ = response.content
            _, greeting = self._login.greet("HTTP", self._server.hostname or "")
            request.headers["Authorization"] = "Negotiate " + _base64(greeting)
            response = super().send(request, **how)
        return response


def _wants_spnego(response: requests.Response) -> bool:
    return response.status_code == 401 and "negotiate" in response.headers.get("WWW-Authenticate", "").lower()


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _hide_tokens(record: logging.LogRecord) -> bool:
    """A calling program may have turned on urllib3's log, which quotes each URL."""
    record.msg, record.args = _TOKEN.sub(r"\1=***", record.getMessage()), ()
    return True


logging.getLogger("urllib3.connectionpool").addFilter(_hide_tokens)
# Without a handler, Python would print the page with which a server refuses a login.
logging.getLogger("hdfs").addHandler(logging.NullHandler())
