"""A throwaway PostgreSQL cluster on loopback."""

import os
import secrets
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg
import pytest

from tests.support.server import free_port, wait_for


def require_program(name, *folders):
    """Its path. Without it the test is skipped, except in CI."""
    found = shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ["PATH"]]))
    if not found:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} is not installed")
    return Path(found)


class Postgres:
    def __init__(self):
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        self._programs = require_program("initdb", *debian).resolve().parent
        self._folder = Path(tempfile.mkdtemp(prefix="locallogit-postgres-"))
        self._password = secrets.token_hex(16)
        self._port = free_port()
        self._process = None
        (self._folder / "password").write_text(self._password)
        self._run_as = {"cwd": self._folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            shutil.chown(self._folder, "nobody")
            self._run_as["user"] = "nobody"
        options = ["--username=locallogit", "--pwfile=password", "--auth=password", "--encoding=UTF8", "--no-locale"]
        initdb = [self._programs / "initdb", *options, "--no-sync", "data"]
        subprocess.run(initdb, check=True, capture_output=True, **self._run_as)

    def url(self, database="postgres"):
        return f"postgresql://locallogit:{self._password}@127.0.0.1:{self._port}/{database}"

    def new_database(self):
        """The URL of an empty schema, which is far quicker to make and remove than a whole database."""
        name = f"test_{secrets.token_hex(6)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA {name}")
        return f"{self.url()}?options=-csearch_path%3D{name}"

    @contextmanager
    def pooled(self):
        """The URL of a new database behind PgBouncer, which gives its three sessions to transactions in turn."""
        name, port = f"test_{secrets.token_hex(6)}", free_port()
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
            connection.execute(f"ALTER DATABASE {name} SET synchronous_commit = off")
        (self._folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self._port} user=locallogit password={self._password}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
            "pool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"
        )
        url = f"postgresql://locallogit@127.0.0.1:{port}/{name}"

        def listening():
            with suppress(psycopg.OperationalError), psycopg.connect(url):
                return True

        command = [require_program("pgbouncer", "/usr/sbin"), "--quiet", "pgbouncer.ini"]
        with subprocess.Popen(command, **self._run_as) as process:
            try:
                wait_for(listening)
                yield url
            finally:
                process.kill()

    def start(self):
        # Tests end processes, never the machine, so nothing needs to reach the disk itself.
        command = [self._programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(self._port), "-k", "", "-F"]
        with (self._folder / "log").open("ab") as log:
            self._process = subprocess.Popen(command, stdout=log, stderr=log, **self._run_as)
        deadline = time.monotonic() + 60
        while self._process.poll() is None and time.monotonic() < deadline:
            try:
                psycopg.connect(self.url()).close()
                return
            except psycopg.OperationalError:
                time.sleep(0.05)
        raise RuntimeError((self._folder / "log").read_text())

    def stop(self):
        """As in a crash: connections are cut, and the next start recovers from the log."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait(60)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)
