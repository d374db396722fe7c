"""A machine for smr-ec2: OpenSSH's sshd on 127.0.0.1, started for each connection as inetd does it."""

import getpass
import os
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

_FOR_PIP = ("PIP_", "SSL_CERT", "REQUESTS_CA", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")


def new_key(file):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", file], check=True)
    return Path(f"{file}.pub").read_text().strip()


class Sshd:
    """Reads `host_key` and `authorized_keys` in its folder at each connection. Jobs see $MACHINE."""

    def __init__(self, folder, cache):
        self.folder = folder
        self.tmp = folder / "tmp"
        self.tmp.mkdir(parents=True)
        if os.geteuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)
        variables = {name: value for name, value in os.environ.items() if name.upper().startswith(_FOR_PIP)}
        variables |= {
            "MACHINE": folder.name,
            "HOME": folder,
            "TMPDIR": self.tmp,
            "XDG_CACHE_HOME": cache,
            "PATH": f"{Path(sys.base_prefix) / 'bin'}:/usr/bin:/bin",
            "PIP_NO_COMPILE": "0",  # pip reads its negative flags backwards.
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        (folder / "config").write_text(
            f"HostKey {folder}/host_key\nAuthorizedKeysFile {folder}/authorized_keys\n"
            "StrictModes no\nUsePAM no\nPasswordAuthentication no\nPermitUserRC no\nLogLevel DEBUG\n"
            "SetEnv " + " ".join(f'"{name}={value}"' for name, value in variables.items()) + "\n"
        )
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.address = f"{getpass.getuser()}@127.0.0.1:{self.port}"
        self._sessions = []
        self._accepting = threading.Thread(target=self._accept, daemon=True)
        self._accepting.start()

    def trust(self, public_key):
        """Gives its line for known_hosts."""
        (self.folder / "authorized_keys").write_text(public_key)
        return f"[127.0.0.1]:{self.port} {new_key(self.folder / 'host_key')}\n"

    def drop_connections(self):
        for connection, _ in self._sessions.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def vanish(self):
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._accepting.join()
        self._listener.close()
        self.drop_connections()
        for connection, process in self._sessions:
            connection.close()
            process.kill()
            process.wait()

    def _accept(self):
        command = ["/usr/sbin/sshd", "-i", "-f", self.folder / "config", "-E", self.folder / "log"]
        with suppress(OSError):
            while True:
                connection, _ = self._listener.accept()
                self._sessions.append(
                    (connection, subprocess.Popen(command, stdin=connection, stdout=connection))
                )
