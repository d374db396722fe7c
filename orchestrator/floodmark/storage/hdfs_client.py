"""The client of the `hdfs` package. No other module uses that package's private parts.

Its public calls cannot list in pages, rename strictly, ask whether a file is open or sync a write, and they
do not tell a DataNode's failure from the NameNode's. pyproject.toml caps its version for this module's sake.
"""

from collections.abc import Sequence
from typing import Any

import requests
from hdfs import InsecureClient
from hdfs.client import _Request, _to_error

from floodmark import logs
from floodmark.errors import missing_extra


class HdfsClient:
    """For one thread. With no user it uses Kerberos. It raises the errors of `hdfs` and `requests`."""

    def __init__(self, urls: Sequence[str], user: str | None, timeout: float) -> None:
        # The time to connect is divided, so that trying every NameNode takes one time-out in all.
        self._timeout = (timeout / len(urls), timeout)
        self.session = _Session()
        how = {"url": ";".join(urls), "timeout": self._timeout, "session": self.session}
        if user is None:
            try:
                from hdfs.ext.kerberos import KerberosClient
            except ImportError as error:
                raise missing_extra("kerberos", "`kerberos = true`") from error
            self.public = KerberosClient(**how)
        else:
            self.public = InsecureClient(user=user, **how)
        # Our paths are absolute already, and `resolve` would expand a name that ends in #LATEST.
        self.public.resolve = str

    def ask_name_node(self, method: str, operation: str, path: str, **params: object) -> requests.Response:
        """Try each NameNode in turn. A redirect is returned, not followed."""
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
        response = self.session.request(method, url, timeout=self._timeout, **how)
        if not response.ok:
            raise _to_error(response)
        return response


class _Session(requests.Session):
    """Logs each request, and follows a redirect only when asked to."""

    last_url = ""

    def request(self, *args: Any, **how: Any) -> requests.Response:
        how.setdefault("allow_redirects", False)
        return super().request(*args, **how)

    def send(self, request: requests.PreparedRequest, **how: Any) -> requests.Response:
        self.last_url = request.url or ""
        address, _, query = self.last_url.partition("?")
        logs.outside("WebHDFS", request.method, address, *query.split("&"))
        return super().send(request, **how)
