"""Make a machine ready for a job, and map files on it."""

import io
import shlex
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import IO, Any

import paramiko

from floodmark.common.waiting import start_thread
from floodmark.jobs.smr.tasks import BLOCK, Log, Lost, MapFailed, SmrTask
from floodmark.storage.s3 import S3Storage
from floodmark_tasks import Readable
from smr.remote import ssh, wire
from smr.remote.bundle import Bundle

SIGN_OF_LIFE_SECONDS = 30.0
_SETUP_SECONDS = 1800


@dataclass(frozen=True)
class Setup:
    """What is the same for each machine of a run."""

    bundle: Bundle
    python: str
    commands: Sequence[str]
    aws_environment: Callable[[], dict[str, str]]
    log: Log
    boot_seconds: float = 0
    """How long a machine may refuse connections at first."""
    alive_file: str = ""
    """What to touch, so that the machine does not shut itself down."""


class Machine:
    """Sets itself up in the background, so that the quick ones start while the slow ones boot."""

    def __init__(self, host: ssh.Host, setup: Setup) -> None:
        self.host = host
        self.setup = setup
        self._folder = ""
        self._failure: Lost | None = None
        self._lock = threading.Lock()
        self._ready = threading.Event()
        self._over = threading.Event()
        self._control: paramiko.Transport | None = None
        start_thread(self._set_up)

    def folder(self) -> str:
        """Where the job is installed, once it is."""
        self._ready.wait()
        if self._failure:
            raise self._failure
        return self._folder

    def give_up(self, cause: str) -> Lost:
        with self._lock:
            if not self._failure:
                self._failure = Lost(cause)
                if not self._over.is_set():
                    self.setup.log(f"smr: giving up on {self.host}. {cause}")
        self._ready.set()
        return self._failure

    def close(self) -> None:
        if self._over.is_set():
            return
        self._over.set()
        lost = self._failure
        self.give_up("The run is over.")
        # Only EC2 instances have an alive file. They are about to be terminated, so they need no cleaning.
        if self._folder and not lost and not self.setup.alive_file:
            start_thread(self._remove_folder).join(5)
        self.host.hang_up()

    def _remove_folder(self) -> None:
        assert self._control
        with suppress(Lost, *ssh.BROKEN):
            control = self._control if self._control.is_active() else self.host.connect()
            ssh.run(control, f"rm -rf {shlex.quote(self._folder)}")

    def _set_up(self) -> None:
        step = "Connecting"
        try:
            self._control = control = self._first_connection()
            if self.setup.alive_file:
                start_thread(self._keep_alive, control)
            for number, command in enumerate(self.setup.commands, 1):
                step = f"Initialization command {number}"
                # The command goes on stdin and not in the arguments, as it may hold a secret.
                ssh.run(control, 'eval "$(cat)"', command.encode(), _SETUP_SECONDS)
            step = "Installing the job"
            self._folder = ssh.run(control, 'mktemp -d "${TMPDIR:-/var/tmp}/smr-XXXXXXXX"')
            install = self.setup.bundle.install_command(self._folder, self.setup.python)
            try:
                ssh.run(control, install, self.setup.bundle.archive, _SETUP_SECONDS)
            except paramiko.SSHException:
                self._remove_folder()
                raise
        except Lost as error:
            self.give_up(str(error))
        except Exception as error:
            self.give_up(f"{step} failed on {self.host}: {str(error) or type(error).__name__}")
        self._ready.set()

    def _first_connection(self) -> paramiko.Transport:
        end = time.monotonic() + self.setup.boot_seconds
        while True:
            try:
                return self.host.connect()
            except Lost as error:
                if not self.setup.boot_seconds:
                    raise
                if time.monotonic() > end or self._over.wait(2):
                    raise Lost(f"{error} Does --aws-ec2-security-group let SSH in from here?") from error

    def _keep_alive(self, transport: paramiko.Transport) -> None:
        """Touch the alive file until the machine is given up. It then shuts down, even if the run goes on."""
        while not self._failure:
            with suppress(Lost, *ssh.BROKEN):
                transport = transport if transport.is_active() else self.host.connect()
                ssh.run(transport, f"touch -c {shlex.quote(self.setup.alive_file)}")
            self._over.wait(SIGN_OF_LIFE_SECONDS)


class _Broken(Exception):
    """The connection failed. Unlike an OSError, this cannot come from a file on this machine."""


class _Stream(Readable):
    def __init__(self, channel: paramiko.Channel) -> None:
        self._channel = channel

    def writable(self) -> bool:
        return True

    def _read(self, size: int) -> bytes:
        with _connection_errors():
            return self._channel.recv(size)

    def write(self, data: Any, /) -> int:
        with _connection_errors():
            self._channel.sendall(bytes(data))
        return len(data)


@contextmanager
def _connection_errors() -> Iterator[None]:
    try:
        yield
    except ssh.BROKEN as error:
        raise _Broken(str(error) or "it has stopped answering") from error


class RemoteMapper:
    """Has a connection of its own, since sshd allows only ten commands on one."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._transport: paramiko.Transport | None = None

    def prepare(self) -> None:
        self._machine.folder()

    def map(self, task: SmrTask, output: IO[bytes]) -> None:
        if not self._transport:
            self._connect()
        try:
            answer = self._exchange(task, output)
        except (_Broken, EOFError) as error:
            # If the machine answers again, the file may be to blame, as when its map takes all the memory.
            self._disconnect()
            self._connect()
            raise MapFailed(f"smr-map died on {self._machine.host}: {error}.") from error
        except BaseException:
            self._disconnect()
            raise
        if "error" in answer:
            raise MapFailed(answer["error"])

    def close(self) -> None:
        if self._transport:
            with suppress(_Broken):
                wire.send(self._orders, {"end": True})
                self._relay.join(2)
        self._disconnect()

    def _exchange(self, task: SmrTask, output: IO[bytes]) -> dict[str, Any]:
        """The machine reads S3 itself. Any other file is sent, as it may be out of the machine's reach."""
        bucket = task.storage.url if isinstance(task.storage, S3Storage) else None
        environment = self._machine.setup.aws_environment()
        order = {"uri": task.uri, "name": task.name, "bucket": bucket, "path": task.path}
        wire.send(self._orders, order | {"environment": environment}, None if bucket else task.blocks())
        while not (answer := wire.receive(self._answers)):
            pass
        if "done" in answer:
            for block in wire.receive_blocks(self._answers):
                output.write(block)
        return answer

    def _connect(self) -> None:
        machine = self._machine
        command = machine.setup.bundle.map_command(machine.folder())
        try:
            self._transport = machine.host.connect()
            channel = ssh.start(self._transport, command)
            self._relay = ssh.relay_stderr(channel, machine.setup.log)
            self._orders: Any = _Stream(channel)
            self._answers = io.BufferedReader(_Stream(channel), BLOCK)
            wire.receive(self._answers)
        except Lost as error:
            raise machine.give_up(str(error)) from error
        except (_Broken, *ssh.BROKEN) as error:
            self._disconnect()
            raise machine.give_up(f"smr-map does not start on {machine.host}: {error}.") from error

    def _disconnect(self) -> None:
        transport, self._transport = self._transport, None
        if transport:
            transport.close()
