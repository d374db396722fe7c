"""The calls of HBase's Thrift interface that happybase has no fit public method for.

No other module uses happybase's raw client, and pyproject.toml caps its version for this module's sake.
"""

from collections.abc import Iterator

import happybase

# Importing happybase is what makes this module.
# isort: split
import Hbase_thrift as thrift
from thriftpy2.protocol import TCompactProtocol
from thriftpy2.protocol.binary import TBinaryProtocol
from thriftpy2.thrift import TClient
from thriftpy2.transport import TSocket

from floodmark.ledger.hbase_address import HBaseAddress

REFUSALS = (thrift.IOError, thrift.IllegalArgument, thrift.AlreadyExists)
"""What HBase raises when it has understood a request. The message is usually a Java stack trace."""

_SCAN_ROWS = 2000

RawRow = tuple[bytes, dict[bytes, tuple[bytes, int]]]
"""A row's key, and the value and time of each of its cells, as happybase's `Table.rows` gives them."""


def connect(at: HBaseAddress, timeout: float) -> happybase.Connection:
    connection = happybase.Connection(
        at.host, at.port, timeout * 1000, autoconnect=False, transport=at.transport, protocol=at.protocol
    )
    if at.auth == "kerberos":
        from thriftpy2.transport.sasl import TSaslClientTransport

        from floodmark.ledger.hbase_sasl import Gssapi

        mechanism = Gssapi(at.login, at.service, at.host)
        socket = TSocket(at.host, at.port, socket_timeout=connection.timeout)
        connection.transport = TSaslClientTransport(lambda: mechanism, "GSSAPI", socket)
        # The compiled binary protocol works only on a compiled transport.
        protocol = TCompactProtocol if at.protocol == "compact" else TBinaryProtocol
        connection.client = TClient(thrift.Hbase, protocol(connection.transport, decode_response=False))
    connection.open()
    return connection


def trace_of(refusal: Exception) -> str:
    if isinstance(refusal, thrift.AlreadyExists):
        return "TableExistsException"
    message = getattr(refusal, "message", None) or ""
    return message.decode(errors="replace") if isinstance(message, bytes) else str(message)


def check_and_put(
    table: happybase.Table, key: bytes, guard: bytes, expected: bytes, column: bytes, value: bytes
) -> bool:
    change = thrift.Mutation(column=column, value=value)
    return bool(table.connection.client.checkAndPut(table.name, key, guard, expected, change, {}))


def scan(
    table: happybase.Table, start: bytes, stop: bytes, columns: list[bytes] | None, limit: int | None
) -> Iterator[RawRow]:
    """Unlike happybase's `Table.scan`, this sends nothing more on a connection that has failed.

    That method closes its scanner even then, which waits out a second time-out and hides the first error,
    or a Ctrl-C.
    """
    client, size = table.connection.client, limit or _SCAN_ROWS
    request = thrift.TScan(startRow=start, stopRow=stop, columns=columns, caching=size)
    scanner = client.scannerOpenWithScan(table.name, request, {})
    while results := client.scannerGetList(scanner, size):
        for result in results:
            yield result.row, {name: (cell.value, cell.timestamp) for name, cell in result.columns.items()}
        if limit:
            break
    client.scannerClose(scanner)
