"""Kerberos tickets, for floodmark's own requests and for the Hadoop commands that it runs.

The process's environment is never changed, so pipelines with different keytabs can run in one program.
"""

import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from floodmark.common.errors import FloodmarkError, missing_extra
from floodmark.common.findings import Finding
from floodmark.common.waiting import start_thread

if TYPE_CHECKING:
    from gssapi import Credentials, SecurityContext

NO_TICKET = "Run kinit, or set `keytab` and `principal`."
_EXPIRED = "the ticket has expired"

# The library lets go of the GIL, and a thread that refills a ticket cache empties it under the others.
_one_at_a_time = threading.Lock()
os.register_at_fork(
    before=_one_at_a_time.acquire,
    after_in_parent=_one_at_a_time.release,
    after_in_child=_one_at_a_time.release,
)


class NoTicket(FloodmarkError):
    """Kerberos gave no ticket. Each back end passes the message on in an error of its own kind."""


@dataclass(frozen=True)
class Login:
    """By a keytab, or else by the user's current ticket. The default principal is the keytab's first."""

    keytab: str = ""
    principal: str = ""

    def greet(self, service: str, host: str) -> tuple["SecurityContext", bytes]:
        """Begin to authenticate to a server. Returns the exchange, and its first message."""
        gssapi = _library()
        with _one_at_a_time:
            name = gssapi.Name(f"{service}@{host}", gssapi.NameType.hostbased_service)
            exchange = gssapi.SecurityContext(
                name=name, creds=self._credentials(), mech=gssapi.MechType.kerberos, usage="initiate"
            )
            try:
                return exchange, exchange.step()
            except gssapi.exceptions.GSSError as error:
                raise NoTicket(
                    f"Kerberos gave no ticket for {service}/{host}: {cause_of(error)}. "
                    "Name the server as its principal does, and check that the KDC is up."
                ) from None

    @contextmanager
    def for_commands(self) -> Iterator[dict[str, str]]:
        """The variables that lead a command to a ticket cache, which is kept fresh until the block ends.

        Hadoop's clients read the cache again when the ticket that they hold has expired.
        """
        if not self.keytab:
            yield {}
            return
        with tempfile.TemporaryDirectory(prefix="floodmark-tickets-") as folder:
            cache, done = f"{folder}/cache", threading.Event()
            keeper = start_thread(self._keep, cache, self._fill(cache), done)
            try:
                yield {"KRB5CCNAME": f"FILE:{cache}"}
            finally:
                done.set()
                keeper.join()

    def check(self) -> Finding:
        try:
            with _one_at_a_time:
                ticket = self._credentials()
                name, minutes = ticket.name, ticket.lifetime // 60
        except FloodmarkError as error:
            return Finding("Kerberos", False, str(error))
        lasting = f"from {self.keytab}" if self.keytab else f"that lasts {minutes:,} more minutes"
        return Finding("Kerberos", True, f"{name} has a ticket {lasting}")

    def _keep(self, cache: str, seconds: int, done: threading.Event) -> None:
        while not done.wait(max(1, seconds / 4)):
            # The old ticket outlasts two more tries. After that, the command itself says what is wrong.
            with suppress(NoTicket, OSError):
                seconds = self._fill(cache)

    def _fill(self, cache: str) -> int:
        """Put a new ticket in the file's place, and return the seconds for which it lasts."""
        with _one_at_a_time:
            seconds: int = self._credentials(f"FILE:{cache}.new").lifetime
        os.replace(f"{cache}.new", cache)
        return seconds

    def _credentials(self, cache: str = "") -> "Credentials":
        """With a keytab, the library itself replaces a ticket that is halfway through its life."""
        gssapi, how = _library(), {}
        if self.keytab:
            try:
                open(self.keytab, "rb").close()
            except OSError as error:
                raise NoTicket(f"Cannot read {self.keytab}: {error.strerror}. Check `keytab`.") from None
            # Java's clients cannot read a cache in memory, and get a file.
            own = cache or f"MEMORY:floodmark-{hash(self)}"
            how["store"] = {"client_keytab": os.fsencode(f"FILE:{self.keytab}"), "ccache": os.fsencode(own)}
        try:
            name = gssapi.Name(self.principal, gssapi.NameType.kerberos_principal) if self.principal else None
            found: Credentials = gssapi.Credentials(
                name=name, usage="initiate", mechs=[gssapi.MechType.kerberos], **how
            )
            # Asking this is what fetches the ticket.
            if found.lifetime:
                return found
            cause = _EXPIRED
        except gssapi.exceptions.GSSError as error:
            cause = cause_of(error)
        if not self.keytab:
            raise NoTicket(f"There is no valid Kerberos ticket: {cause}. {NO_TICKET}")
        raise NoTicket(
            f"Kerberos gave no ticket for {self.principal or 'the first principal'} in {self.keytab}: "
            f"{cause}. Check `principal` against `klist -k`, and that the KDC is up."
        )


def cause_of(error: Any) -> str:
    """The mechanism's own words, which say more than those of GSSAPI."""
    if isinstance(error, _library().exceptions.ExpiredCredentialsError):
        return _EXPIRED
    said = error.get_all_statuses(error.min_code or error.maj_code, not error.min_code)
    return "; ".join(said).rstrip(".")


def _library() -> Any:
    try:
        import gssapi
    except ImportError as error:
        raise missing_extra("kerberos", "Kerberos") from error
    return gssapi
