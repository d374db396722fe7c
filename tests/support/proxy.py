"""A loopback TCP proxy to put before a real server, to break its connections without touching it."""

import contextlib
import socket
import threading
from enum import Enum, auto


class Fault(Enum):
    LOSE_REQUEST = auto()
    """Hang up, and the server never sees the request."""
    LOSE_REPLY = auto()
    """Hang up once the server has answered."""
    HOLD_REPLY = auto()
    """The server answers, but the client hears nothing."""


def closed_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Proxy:
    """Use as `with Proxy(9090) as proxy:`, and connect to `proxy.address`."""

    def __init__(self, server_port):
        self.silent = False
        """While set, requests go nowhere and get no answer."""
        self.down = False
        """While set, every request is met by hanging up."""
        self.reply_limit = None
        """Hang up after passing on this many bytes from the server, on each connection."""
        self.replace = None
        """Bytes to replace in replies, as (old, new): this can reroute a redirect."""
        self.connections = 0
        self.sent = bytearray()
        """All that clients have sent."""
        self.received = 0
        """How many bytes the server has sent."""
        self._server_port = server_port
        self._faults = []
        self._sockets = []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"
        self.url = f"http://{self.address}"

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        _hang_up(self._listener)
        self.drop_connections()

    def fail(self, fault, when, times=1):
        """Apply `fault` to the next requests that hold the bytes `when`."""
        self._faults += [(when, fault)] * times

    @property
    def faults_left(self):
        return len(self._faults)

    def drop_connections(self):
        while self._sockets:
            _hang_up(self._sockets.pop())

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                server = socket.create_connection(("127.0.0.1", self._server_port))
                self.connections += 1
                self._sockets += [client, server]
                pending = []
                for relay in (self._requests, self._replies):
                    threading.Thread(target=_run, args=(relay, client, server, pending), daemon=True).start()

    def _requests(self, client, server, pending):
        while (data := client.recv(1 << 16)) and not self.down:
            self.sent += data
            if due := next((entry for entry in self._faults if entry[0] in data), None):
                self._faults.remove(due)
                pending.append(due[1])
            if Fault.LOSE_REQUEST in pending:
                return
            if not self.silent:
                server.sendall(data)

    def _replies(self, client, server, pending):
        passed = 0
        while (data := server.recv(1 << 16)) and Fault.LOSE_REPLY not in pending:
            if Fault.HOLD_REPLY in pending:
                continue
            if self.replace:
                data = data.replace(*self.replace)
            if self.reply_limit is not None and passed + len(data) > self.reply_limit:
                client.sendall(data[: self.reply_limit - passed])
                return
            passed += len(data)
            self.received += len(data)
            client.sendall(data)


def _run(relay, client, server, pending):
    with contextlib.suppress(OSError):
        relay(client, server, pending)
    _hang_up(client)
    _hang_up(server)


def _hang_up(connection):
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
    connection.close()
