"""One HBase table, through the Thrift gateway, with a new connection whenever the old one is in doubt.

The gateway drops a connection that is idle for a minute. One that has failed in any way is never used
again, because it can replay old requests and hand a call the answer to an earlier one.
"""

import os
import re
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, TypeVar

from floodmark.common import logs
from floodmark.common.errors import FloodmarkError, LedgerError
from floodmark.common.kerberos import NoTicket
from floodmark.ledger.hbase_address import HBaseAddress
from floodmark_tasks import tries

T = TypeVar("T")

_IDLE_SECONDS = 20
# A framed gateway takes 2 MB in one request.
_REQUEST_BYTES = 1 << 20
_OVERHEAD_BYTES = 40
_FOREVER = 2**31 - 1


class Cell(NamedTuple):
    value: bytes
    written_ms: int
    """By the region server's clock."""


Cells = dict[bytes, Cell]


class HBaseTable:
    """Reading a table that is missing finds nothing. Every failure raises `error`."""

    def __init__(
        self, address: HBaseAddress, timeout: float, error: type[FloodmarkError] = LedgerError
    ) -> None:
        self.address = address
        self.timeout = timeout
        self._error = error
        self._mutex = threading.RLock()
        self._connection: Any = None
        self._pid = 0
        self._used = 0.0

    def families(self) -> dict[str, int | None]:
        """Each column family, with the seconds after which its cells expire. Empty if there is no table."""
        found: Any = self._call("describe", lambda table: table.families(), if_missing={})
        seconds = {name.decode(): family["time_to_live"] for name, family in found.items()}
        return {name: ttl if 0 < ttl < _FOREVER else None for name, ttl in seconds.items()}

    def ensure(self, family: str) -> None:
        """Make the table if it is missing, and see that it has this family."""
        if not self.families():
            self._call("create", partial(_create, family))
        # While another run is making the table, HBase describes it before it can serve any row.
        for _ in tries(self.timeout, pause=0.2):
            if self._call("get", lambda table: table.row(b"\0"), if_missing=False) is not False:
                break
        else:
            raise self._error(f"{self.address.url} was made but is not ready yet. Run again.")
        self.require(family)

    def require(self, family: str) -> None:
        if family not in self.families():
            raise self._error(
                f"{self.address.url} has no column family {family}. Name another table, or add it in the "
                f"HBase shell: alter '{self.address.table}', '{family}'"
            )

    def row(self, key: bytes) -> Cells:
        return self.rows([key]).get(key, {})

    def rows(self, keys: Iterable[bytes]) -> dict[bytes, Cells]:
        """The cells of each of these rows that exists."""
        found: dict[bytes, Cells] = {}
        for some in _requests(keys, len):
            some_rows: dict[bytes, Cells] = self._call(f"get {len(some):,} rows", partial(_get, some), {})
            found |= some_rows
        return found

    def scan(
        self, start: bytes, stop: bytes, columns: list[bytes] | None = None, limit: int | None = None
    ) -> dict[bytes, Cells]:
        """The rows from `start` up to `stop`, by key and in order."""

        from floodmark.ledger.hbase_thrift import scan

        def read(table: Any) -> dict[bytes, Cells]:
            return {key: _cells(row) for key, row in scan(table, start, stop, columns, limit)}

        return self._call("scan", read, if_missing={})

    def put(self, rows: Iterable[tuple[bytes, Mapping[bytes, bytes]]]) -> None:
        """Each row is written atomically."""
        for some in _requests(rows, _row_bytes):
            self._call(f"put {len(some):,} rows", partial(_put, some))

    def delete(self, keys: Iterable[bytes], family: str) -> None:
        """Delete the cells that these rows have in one family."""
        self.delete_columns(dict.fromkeys(keys, (family.encode(),)))

    def delete_columns(self, columns: Mapping[bytes, Sequence[bytes]]) -> None:
        """`columns` is by row key."""
        for some in _requests(columns.items(), lambda row: len(row[0]) + _OVERHEAD_BYTES * len(row[1])):
            self._call(f"delete in {len(some):,} rows", partial(_delete, some))

    def put_if(self, key: bytes, guard: bytes, expected: bytes, column: bytes, value: bytes) -> bool:
        """Write one cell if the row's `guard` column holds `expected`; b"" matches a missing cell.

        After a lost reply this can be False, or raise, though the cell was written. `swap` finds out.
        """
        from floodmark.ledger.hbase_thrift import check_and_put

        return self._call(
            f"check {guard.decode()} and put {column.decode()}",
            lambda table: check_and_put(table, key, guard, expected, column, value),
        )

    def swap(self, key: bytes, column: bytes, expected: bytes, value: bytes) -> bool:
        """Compare and set. Returns whether the cell now holds `value`."""
        try:
            return self.put_if(key, column, expected, column, value) or self._holds(key, column, value)
        except self._error:
            if self._holds(key, column, value):
                return True
            raise

    def close(self) -> None:
        with self._mutex:
            connection, self._connection = self._connection, None
            if connection:
                with suppress(Exception):
                    connection.close()

    def _holds(self, key: bytes, column: bytes, value: bytes) -> bool:
        return self.row(key).get(column, Cell(b"", 0)).value == value

    def _call(self, request: str, action: Callable[[Any], T], if_missing: T | None = None) -> T:
        """Run `action` on happybase's Table. It is repeated if the connection drops, so that must be safe."""
        from floodmark.ledger.hbase_thrift import REFUSALS, trace_of

        with self._mutex:
            retried = False
            while True:
                logs.outside("Thrift", self.address.url, request)
                table = self._connect().table(self.address.table)
                try:
                    result = action(table)
                except REFUSALS as error:
                    self.close()
                    if if_missing is not None and "TableNotFoundException" in trace_of(error):
                        return if_missing
                    raise self._refusal(trace_of(error)) from error
                # A server of another kind can make the decoder raise anything.
                except Exception as error:
                    self.close()
                    if retried or isinstance(error, TimeoutError):
                        raise self._broken(error) from error
                    retried = True
                except BaseException:
                    self.close()
                    raise
                else:
                    self._used = time.monotonic()
                    return result

    def _connect(self) -> Any:
        from thriftpy2.transport import TTransportException

        from floodmark.ledger.hbase_thrift import connect

        if time.monotonic() - self._used > _IDLE_SECONDS or self._pid != os.getpid():
            self.close()
        if self._connection is None:
            at = self.address
            try:
                self._connection = connect(at, self.timeout)
            except NoTicket as error:
                raise self._error(str(error)) from None
            except (TTransportException, OSError, UnicodeError) as error:
                cause = error.__context__ or error
                if at.auth == "kerberos" and not isinstance(cause, OSError | UnicodeError):
                    raise self._error(
                        f"HBase's Thrift gateway at {at.host}:{at.port} did not accept Kerberos: "
                        f"{getattr(error, 'message', error)}. Check its hbase.thrift.security.qop, and "
                        f"that its principal is {at.service}/{at.host}; another goes in the URL as &service=."
                    ) from error
                raise self._error(
                    f"Cannot reach HBase's Thrift gateway at {at.host}:{at.port}: "
                    f"{getattr(cause, 'strerror', None) or cause}. "
                    "Start it (`hbase thrift start`), or correct the hbase:// URL."
                ) from error
            self._pid = os.getpid()
        return self._connection

    def _broken(self, error: Exception) -> FloodmarkError:
        at = self.address
        if isinstance(error, TimeoutError):
            what = f"gave no answer within `server_timeout` ({self.timeout:g} s). Check that HBase is up, and"
        else:
            what = "hung up or gave an answer that makes no sense. Check"
        return self._error(
            f"HBase's Thrift gateway at {at.host}:{at.port} {what} that this is the port of `hbase thrift` "
            f"(not thrift2) with transport={at.transport} and protocol={at.protocol}; "
            "others go in the URL, as in ?transport=framed&protocol=compact or ?auth=kerberos."
        )

    def _refusal(self, trace: str) -> FloodmarkError:
        table = self.address.table
        remedies = {
            "NamespaceNotFoundException": f"In the HBase shell: create_namespace '{table.partition(':')[0]}'",
            "TableNotEnabledException": f"In the HBase shell: enable '{table}'",
            "AccessDeniedException": "Grant the gateway's user, or with Kerberos yours, access to the table.",
            "TableNotFoundException": "The table was dropped meanwhile. Run again.",
        }
        remedy = next((text for name, text in remedies.items() if name in trace), "Check that HBase is up.")
        cause = re.sub(r"\b(?:[a-z]+\.)+(?=[A-Z]\w+Exception)", "", trace.strip().partition("\n")[0])
        return self._error(f"HBase refused a request to {self.address.url}: {cause[:300]}. {remedy}")


def _create(family: str, table: Any) -> None:
    from floodmark.ledger.hbase_thrift import REFUSALS, trace_of

    # Thrift's defaults are three versions, no bloom filter and no cache.
    options = {"max_versions": 1, "bloom_filter_type": "ROW", "block_cache_enabled": True}
    try:
        table.connection.create_table(table.name, {family: options})
    except REFUSALS as error:
        if "TableExistsException" not in trace_of(error):
            raise


def _get(keys: list[bytes], table: Any) -> dict[bytes, Cells]:
    return {key: _cells(row) for key, row in table.rows(keys, include_timestamp=True)}


def _put(rows: list[tuple[bytes, Mapping[bytes, bytes]]], table: Any) -> None:
    with table.batch(transaction=True) as batch:
        for key, cells in rows:
            batch.put(key, cells)


def _delete(rows: list[tuple[bytes, Sequence[bytes]]], table: Any) -> None:
    with table.batch(transaction=True) as batch:
        for key, columns in rows:
            batch.delete(key, list(columns))


def _cells(row: Mapping[bytes, tuple[bytes, int]]) -> Cells:
    return {column: Cell(*cell) for column, cell in row.items()}


def _row_bytes(row: tuple[bytes, Mapping[bytes, bytes]]) -> int:
    key, cells = row
    return len(key) + sum(len(column) + len(value) + _OVERHEAD_BYTES for column, value in cells.items())


def _requests(items: Iterable[T], size: Callable[[T], int]) -> Iterator[list[T]]:
    some: list[T] = []
    total = 0
    for item in items:
        weight = size(item) + _OVERHEAD_BYTES
        if some and total + weight > _REQUEST_BYTES:
            yield some
            some, total = [], 0
        some.append(item)
        total += weight
    if some:
        yield some
