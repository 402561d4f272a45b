"""Private PostgreSQL servers for tests and benchmarks.

A server lives in a temporary directory, listens only on a Unix socket there, and is a child of this process, so
it can never be confused with one that is already running.

    with Cluster({"work_mem": "8MB"}) as cluster, cluster.session() as session:
        assert session.value("SELECT 1") == 1
"""

import atexit
import functools
import os
import pwd
import re
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import psycopg2

SUPERUSER = "postgres"
PORT = 5432  # Only names the socket file.
PATIENCE_SECONDS = 60
DEFAULT_SETTINGS = {"fsync": "off", "shared_buffers": "64MB", "timezone": "UTC", "max_prepared_transactions": 10}


class ClusterError(RuntimeError):
    """A server or one of its programs failed."""


@functools.cache
def default_bindir():
    """The directory of the server's programs: IVM_BINDIR, or else what PG_CONFIG or pg_config reports."""
    if os.environ.get("IVM_BINDIR"):
        return Path(os.environ["IVM_BINDIR"])
    pg_config = os.environ.get("PG_CONFIG") or "pg_config"
    return Path(subprocess.run([pg_config, "--bindir"], check=True, stdout=subprocess.PIPE, text=True).stdout.strip())


def _forget_libpq_variables():
    """libpq reads PGHOSTADDR, PGOPTIONS and their like from this process, and some override a connection string."""
    for name in list(os.environ):
        if re.match("PG[A-Z]", name):
            del os.environ[name]


def _server_account():
    """Arguments for subprocess that select the server's account: PostgreSQL refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


class Session:
    """One connection in autocommit mode: transactions are begun and ended in SQL, as in psql."""

    def __init__(self, dsn):
        self.connection = psycopg2.connect(dsn)
        self.connection.autocommit = True

    def execute(self, sql, parameters=None):
        """Run one or more statements, and return the last one's rows as tuples (none if it is not a query)."""
        with self.connection.cursor() as cursor:
            cursor.execute(sql, parameters)
            return cursor.fetchall() if cursor.description is not None else []

    def value(self, sql, parameters=None):
        """Run a query that returns exactly one value."""
        [(value,)] = self.execute(sql, parameters)
        return value

    def close(self):
        self.connection.close()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()


class Cluster:
    """A data directory and its server. As a context manager it starts the server, and removes everything after.

    With `standby_of`, the data directory is a base backup of that running cluster, set up to stream from it.
    With `clock`, a support.clock.Clock, the server takes the time of day from that.
    Creating a cluster removes libpq's PG* variables from this process's environment.
    """

    def __init__(self, settings=None, *, bindir=None, standby_of=None, clock=None):
        _forget_libpq_variables()
        self.clock = clock
        self.bindir = Path(bindir or default_bindir())
        self.directory = Path(tempfile.mkdtemp(prefix="ivm-"))
        self.data_directory = self.directory / "data"
        self._log_path = self.directory / "server.log"
        self._account = _server_account()
        self._postmaster = None
        atexit.register(self.destroy)
        if self._account:
            os.chown(self.directory, self._account["user"], self._account["group"])
        if standby_of:
            self.run("pg_basebackup", "-d", standby_of.dsn(), "-D", self.data_directory, "--write-recovery-conf",
                     "--checkpoint=fast", "--no-sync", as_server=True)
        else:
            self.run("initdb", "-D", self.data_directory, "-U", SUPERUSER, "--auth=trust", "--encoding=UTF8",
                     "--locale=C", "--no-sync", as_server=True)
            self.configure(DEFAULT_SETTINGS)
        self.configure({**(settings or {}),
                        "listen_addresses": "", "port": PORT, "unix_socket_directories": self.directory})

    def configure(self, settings):
        """Change settings. A running server is told to reload; those that need a restart wait for one."""
        with open(self.data_directory / "postgresql.conf", "a") as file:
            for name, value in settings.items():
                escaped = str(value).replace("\\", "\\\\").replace("'", "''")
                file.write(f"{name} = '{escaped}'\n")
        if self.running:
            self._postmaster.send_signal(signal.SIGHUP)

    @property
    def running(self):
        return self._postmaster is not None and self._postmaster.poll() is None

    def start(self):
        if self.running:
            raise ClusterError("the server is already running")
        with open(self._log_path, "ab") as log:
            self._postmaster = subprocess.Popen(
                [self.bindir / "postgres", "-D", self.data_directory], cwd=self.directory, stdin=subprocess.DEVNULL,
                stdout=log, stderr=log, start_new_session=True, **self._account,
                env={**os.environ, **self.clock.environment()} if self.clock else None)
        self.wait_until_ready()

    def wait_until_ready(self):
        """Wait until the server takes connections: after a start, or while it recovers from a backend's crash."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self.running and time.monotonic() < deadline:
            try:
                with self.session() as session:
                    session.execute("SELECT 1")
                return
            except psycopg2.Error:
                time.sleep(0.02)
        raise ClusterError(f"the server did not come up; its log ends:\n{self.log()[-2000:]}")

    def stop(self):
        """Shut down cleanly, rolling back open transactions."""
        self._shut_down(signal.SIGINT)

    def crash(self):
        """Stop at once, with no checkpoint: the next start() runs crash recovery."""
        self._shut_down(signal.SIGQUIT)

    def restart(self):
        self.stop()
        self.start()

    def destroy(self):
        """Stop the server and remove its files."""
        self.crash()
        shutil.rmtree(self.directory, ignore_errors=True)
        atexit.unregister(self.destroy)

    def _shut_down(self, how):
        if self.running:
            self._postmaster.send_signal(how)
            self._postmaster.wait(PATIENCE_SECONDS)

    def dsn(self, database="postgres", user=SUPERUSER):
        return psycopg2.extensions.make_dsn(host=str(self.directory), port=PORT, dbname=database, user=user)

    def session(self, database="postgres", user=SUPERUSER):
        return Session(self.dsn(database, user))

    def environment(self, database="postgres"):
        """The environment in which a libpq program connects to this server."""
        return {**os.environ, "PGHOST": str(self.directory), "PGPORT": str(PORT), "PGUSER": SUPERUSER,
                "PGDATABASE": database}

    def run(self, program, *arguments, database="postgres", input=None, check=True, as_server=False):
        """Run one of PostgreSQL's programs (or any, by absolute path) against this server, capturing its text.

        `as_server` runs it under the server's account and in the cluster's directory, as pg_upgrade needs.
        """
        account = {**self._account, "cwd": self.directory} if as_server else {}
        result = subprocess.run([self.bindir / program, *map(str, arguments)], env=self.environment(database),
                                input=input, capture_output=True, text=True, **account)
        if check and result.returncode != 0:
            raise ClusterError(f"{program} exited with status {result.returncode}:\n{result.stderr or result.stdout}")
        return result

    def log(self):
        """Everything that the server has logged."""
        return self._log_path.read_text(errors="replace")

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.destroy()
