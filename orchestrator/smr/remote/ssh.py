"""A machine that is reached over SSH, and only if it shows the host key that is expected of it."""

import os
import re
import shlex
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import cast

import paramiko

from floodmark.common.errors import SettingsError
from floodmark.common.waiting import start_thread
from floodmark.jobs.smr.tasks import Lost

SILENCE_SECONDS = 60.0
BROKEN = (paramiko.SSHException, OSError, EOFError)
_CONNECT_SECONDS = 20
_ADDRESS = re.compile(r"(?:(.+)@)?(?:\[(.+)\]|([^:@]+))(?::(\d{1,5}))?")


@dataclass
class Host:
    name: str
    port: int
    user: str | None
    host_key: paramiko.PKey | None = None
    """If None, the key is looked up in `known_hosts`."""
    known_hosts: str | None = None
    key: paramiko.PKey | None = None
    """If None, the agent's keys and those in ~/.ssh are tried."""
    _clients: list[paramiko.SSHClient] = field(default_factory=list)
    _connecting: threading.Lock = field(default_factory=threading.Lock)
    _closed: bool = False

    def __str__(self) -> str:
        """As known_hosts writes it."""
        return self.name if self.port == 22 else f"[{self.name}]:{self.port}"

    def connect(self) -> paramiko.Transport:
        """Connections are made one at a time, since sshd drops them when ten are waiting to log in."""
        with self._connecting:
            client = paramiko.SSHClient()
            try:
                if not self._closed:
                    self._log_in(client)
            except BROKEN as error:
                client.close()
                raise Lost(f"Cannot connect to {self}: {_cause(error)}") from error
            self._clients.append(client)
            transport = client.get_transport()
            if self._closed or not transport:
                client.close()
                raise Lost(f"The connection to {self} was closed.")
            _watch(transport)
            return transport

    def hang_up(self) -> None:
        self._closed = True
        for client in self._clients:
            client.close()

    def _log_in(self, client: paramiko.SSHClient) -> None:
        if self.host_key:
            client.get_host_keys().add(str(self), self.host_key.get_name(), self.host_key)
        else:
            client.load_system_host_keys(self.known_hosts)
        client.set_missing_host_key_policy(paramiko.RejectPolicy())
        client.connect(
            self.name,
            self.port,
            self.user,
            pkey=self.key,
            allow_agent=not self.key,
            look_for_keys=not self.key,
            timeout=_CONNECT_SECONDS,
            banner_timeout=_CONNECT_SECONDS,
            auth_timeout=_CONNECT_SECONDS,
        )


def _watch(transport: paramiko.Transport) -> None:
    """paramiko has no time-out on a write, so a machine that vanished would hold one for a quarter hour."""
    connection = cast(socket.socket, transport.sock)
    with suppress(OSError):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, int(SILENCE_SECONDS * 1000))
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    transport.set_keepalive(int(SILENCE_SECONDS / 2))


def own_host(address: str, user: str | None, key_file: str | None, known_hosts: str | None) -> Host:
    parts = _ADDRESS.fullmatch(address)
    if not parts or int(parts[4] or 22) > 65535:
        raise SettingsError(f"--hosts: {address!r} is not HOST, USER@HOST or USER@HOST:PORT.")
    try:
        key = paramiko.PKey.from_path(os.path.expanduser(key_file)) if key_file else None
    except (*BROKEN, ValueError, TypeError) as error:
        raise SettingsError(
            f"--ssh-key: cannot use {key_file} ({error}). Load a key that has a passphrase with ssh-add."
        ) from None
    known = known_hosts and os.path.expanduser(known_hosts)
    return Host(parts[2] or parts[3], int(parts[4] or 22), parts[1] or user, known_hosts=known, key=key)


def start(transport: paramiko.Transport, command: str) -> paramiko.Channel:
    """Start the command under sh, whatever the user's login shell."""
    channel = transport.open_session(timeout=SILENCE_SECONDS)
    channel.settimeout(SILENCE_SECONDS)
    channel.exec_command(f"exec sh -c {shlex.quote(command)}")
    return channel


def run(transport: paramiko.Transport, command: str, stdin: bytes = b"", patience: float = 0) -> str:
    """The last line that it printed. `patience` is how long it may be silent."""
    tail = b""
    with start(transport, f"exec 2>&1\n{command}") as channel:
        channel.settimeout(patience or SILENCE_SECONDS)
        channel.sendall(stdin)
        channel.shutdown_write()
        while block := channel.recv(1 << 16):
            tail = (tail + block)[-4000:]
        text = tail.decode(errors="replace").strip()
        if status := channel.recv_exit_status():
            raise paramiko.SSHException(f"it ended with status {status}:\n{text}")
    return text.rpartition("\n")[2]


def relay_stderr(channel: paramiko.Channel, log: Callable[[str], object]) -> threading.Thread:
    """Pass each line of stderr to `log`. Left unread, it would fill the channel's window and stall stdout."""

    def relay() -> None:
        rest = b""
        while True:
            try:
                block = channel.recv_stderr(1 << 16)
            except TimeoutError:
                continue
            if not block:
                return
            *lines, rest = (rest[-(1 << 17) :] + block).split(b"\n")
            for line in lines:
                log(line.decode(errors="replace"))

    return start_thread(relay)


def _cause(error: BaseException) -> str:
    if isinstance(error, paramiko.BadHostKeyException):
        return "its host key is not the one expected. If it was reinstalled, correct known_hosts."
    if "not found in known_hosts" in str(error):
        return (
            "its host key is not in known_hosts. Connect once with ssh and check it, or give --known-hosts."
        )
    if isinstance(error, paramiko.AuthenticationException) or "No authentication methods" in str(error):
        return "it accepts none of the keys. Check the user's name, and --ssh-key."
    return f"{str(error).rstrip('.') or type(error).__name__}."
