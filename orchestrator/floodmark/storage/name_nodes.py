"""Bring a request to the active NameNode, or to the DataNode that it names, and say what a failure means."""

import getpass
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import urlsplit

import msgspec

from floodmark.common.errors import SettingsError, StorageError
from floodmark.common.kerberos import Login, NoTicket
from floodmark.common.logs import without_secrets
from floodmark.storage.hdfs_address import HdfsAddress
from floodmark.storage.hdfs_errors import WANTS_KERBEROS, Refused, Unreachable
from floodmark_tasks import tries

if TYPE_CHECKING:
    from requests import Response

    from floodmark.storage.hdfs_client import HdfsClient

T = TypeVar("T")

_TRUSTED_SECONDS = 10
"""How long a NameNode that has shown itself active is not asked about that again."""
_PAUSE = 0.5


class NameNodes:
    """Safe to share between threads, and to hand to another process."""

    def __init__(self, addresses: Sequence[HdfsAddress], identity: str | Login, timeout: float) -> None:
        """`identity` is a login by Kerberos, a user's name, or empty for the default user."""
        self.addresses = tuple(addresses)
        self.identity = identity
        self.active = self.addresses[0]
        self._trusted_until = 0.0
        self._timeout = timeout
        self._local = threading.local()

    def __reduce__(self) -> tuple[type["NameNodes"], tuple[object, ...]]:
        return NameNodes, (self.addresses, self.identity, self._timeout)

    def call(self, operation: str, path: str, action: Callable[["HdfsClient"], T]) -> T:
        """Try each NameNode in turn. While one of several is on standby, wait for it to take over."""
        for _ in tries(self._timeout, _PAUSE):
            standing_by: Refused | None = None
            for address in sorted(self.addresses, key=self.active.__ne__):
                try:
                    return self._call_at(address, operation, path, action)
                except Unreachable as error:
                    unreachable = error
                except Refused as error:
                    if not error.passing:
                        raise
                    standing_by = error
                self._trusted_until = 0
            if standing_by is None or len(self.addresses) == 1:
                raise standing_by or unreachable
        raise StorageError(
            f"No NameNode at {self._shown()} became active within `server_timeout` ({self._timeout:g} s). "
            "Check that `webhdfs` lists them all, and see `hdfs haadmin -getAllServiceState`."
        )

    def follow(self, redirect: "Response", method: str, operation: str, path: str, **how: Any) -> "Response":
        if not redirect.is_redirect:
            raise self._not_webhdfs()
        location = redirect.headers["location"]
        with self._translated(
            operation,
            path,
            f"the DataNode at {urlsplit(location).netloc}, to which the NameNode redirects",
            "Check that it is up, and that this machine can reach it by that name "
            "(dfs.datanode.hostname) and port.",
        ):
            return self._client(self.active).ask_data_node(method, location, **how)

    def cause(self, error: BaseException) -> str:
        """The few useful words at the bottom of a chain of network errors."""
        while inner := error.__cause__ or error.__context__:
            if isinstance(error, TimeoutError) or (isinstance(error, OSError) and error.strerror):
                break
            error = inner
        if isinstance(error, TimeoutError):
            return f"no answer within `server_timeout` ({self._timeout:g} s)"
        said = without_secrets(str(getattr(error, "strerror", None) or error))
        return " ".join(said.split())[:200].rstrip(".")

    def _call_at(
        self, address: HdfsAddress, operation: str, path: str, action: Callable[["HdfsClient"], T]
    ) -> T:
        remedy = "Check that the NameNode is up and that `webhdfs` has its HTTP address."
        with self._translated(operation, path, f"WebHDFS at {self._shown()}", remedy):
            client = self._client(address)
            if address != self.active or time.monotonic() > self._trusted_until:
                if client.denies_being_active():
                    cause = f"{address.url} is on standby or an Observer"
                    raise Refused(operation, path, "StandbyException", cause)
                self.active, self._trusted_until = address, time.monotonic() + _TRUSTED_SECONDS
            return action(client)

    @contextmanager
    def _translated(self, operation: str, path: str, server: str, remedy: str) -> Iterator[None]:
        """Turn each way in which the block's request can fail into a StorageError.

        The library's error is left out of the chain, because it may quote a URL with a token in it.
        """
        import requests
        from hdfs import HdfsError

        try:
            yield
        except NoTicket as error:
            raise StorageError(str(error)) from None
        except HdfsError as error:
            raise self._refusal(operation, path, error) from None
        # The client raises KeyError or TypeError for JSON that is not Hadoop's.
        except (requests.JSONDecodeError, msgspec.DecodeError, KeyError, TypeError):
            raise self._not_webhdfs() from None
        except requests.RequestException as error:
            if "CERTIFICATE_VERIFY_FAILED" in (cause := self.cause(error)):
                remedy = "Set REQUESTS_CA_BUNDLE to its authority's certificate, and check the host's name."
            raise Unreachable(f"Cannot reach {server}: {cause}. {remedy}") from None
        # This is how `requests` says that the file of certificates is missing.
        except OSError as error:
            if "certificate bundle" not in str(error):
                raise
            raise StorageError(f"{error}. Correct REQUESTS_CA_BUNDLE.") from None

    def _refusal(self, operation: str, path: str, error: Any) -> StorageError:
        if error.exception:
            return Refused(operation, path, error.exception, error.message or "")
        if not str(error.message).startswith("Authentication failure"):
            return self._not_webhdfs()
        remedy = WANTS_KERBEROS
        if self.active.basic:
            remedy = "Check the user and password in `webhdfs`."
        elif isinstance(self.identity, Login):
            remedy = "It refused the Kerberos ticket: check its log, and that the two clocks agree."
        return StorageError(f"WebHDFS at {self.active.url} wants authentication. {remedy}")

    def _not_webhdfs(self) -> StorageError:
        return StorageError(
            f"{self._shown()} does not answer as WebHDFS does. "
            "Set `webhdfs` to the NameNode's HTTP address, usually port 9870."
        )

    def _shown(self) -> str:
        return " or ".join(address.url for address in self.addresses)

    def _client(self, address: HdfsAddress) -> "HdfsClient":
        """Each thread has its own clients, and a forked process makes new ones."""
        from floodmark.storage.hdfs_client import HdfsClient

        if getattr(self._local, "pid", None) != os.getpid():
            self._local.clients, self._local.pid = {}, os.getpid()
        clients: dict[HdfsAddress, HdfsClient] = self._local.clients
        if address not in clients:
            # The time to connect is divided, so that trying every NameNode takes one time-out in all.
            timeout = (self._timeout / len(self.addresses), self._timeout)
            clients[address] = HdfsClient(address, self.identity or _default_user(), timeout)
        return clients[address]


def _default_user() -> str:
    """The user that the `hadoop` command would act as, so that jobs and floodmark own the same files."""
    try:
        return os.environ.get("HADOOP_USER_NAME") or getpass.getuser()
    except (KeyError, OSError) as error:
        raise SettingsError("This user has no name that HDFS could go by. Set `hdfs_user`.") from error
