import glob
import os
import shutil
import socket
import subprocess
import tempfile

import pytest

from tests.support.databases import PASSWORD, Postgres, Sqlite
from tests.support.programs import program


@pytest.fixture(scope="session")
def postgres_port():
    """Of a server of the tests' own, which asks for a password."""
    found = program("initdb", *sorted(glob.glob("/usr/lib/postgresql/*/bin"), reverse=True))
    programs = os.path.dirname(os.path.realpath(found))
    # The server refuses to run as root, and nobody else may enter pytest's folders.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="floodmark-postgres-") as folder, socket.socket() as probe:

        def call(program, *arguments):
            line = [f"{programs}/{program}", "-D", "data", *arguments]
            subprocess.run(line, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        with open(f"{folder}/password", "w") as file:
            file.write(PASSWORD)
        for path in (folder, f"{folder}/password") if user else ():
            shutil.chown(path, user)
        call(
            "initdb",
            "-U",
            "ann",
            "--pwfile=password",
            "-A",
            "scram-sha-256",
            "-E",
            "UTF8",
            "--no-locale",
            "-N",
        )
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        options = f"-h 127.0.0.1 -p {port} -c unix_socket_directories='' -c fsync=off"
        call("pg_ctl", "start", "--wait", "-l", "log", "-o", options)
        try:
            yield port
        finally:
            call("pg_ctl", "stop", "--wait", "-m", "immediate")


@pytest.fixture
def postgres(postgres_port, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", PASSWORD)
    database = Postgres(postgres_port, "postgres")
    database.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    return database


@pytest.fixture
def sqlite(tmp_path):
    return Sqlite(tmp_path / "calls.db")


@pytest.fixture(params=["sqlite", "postgres"])
def database(request):
    return request.getfixturevalue(request.param)
