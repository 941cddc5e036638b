"""Makes, starts and stops a server with the machine's own programs."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import glob
import os
import re
import select
import shutil
import signal
import subprocess
import sys
from typing import Any

from testcraft_runtime import watch
from testcraft_runtime.postgres.wire import ServerError, Session, identifier, literal

ADMINISTRATOR = "testcraft"
# The watcher knows a throwaway server by this working folder, and so keeps new tests from its port.
FOLDER_NAME = "throwaway-server"
_INSTALLED = ("/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin", "/opt/homebrew/opt/postgresql*/bin")
# The server is killed and never read again. With `mmap` it leaves nothing in /dev/shm.
_SETTINGS = (
    "fsync=off", "synchronous_commit=off", "full_page_writes=off", "autovacuum=off", "shared_buffers=32MB",
    "dynamic_shared_memory_type=mmap", "timezone=UTC", "log_min_messages=fatal", "log_min_error_statement=panic",
)  # fmt: skip
# A table that an open transaction has altered or emptied cannot even be measured until that ends.
_TABLES = """
    SELECT oid::regclass FROM pg_class
    WHERE relkind = 'r' AND relpersistence <> 't' AND oid >= 16384 AND CASE
        WHEN oid IN (SELECT relation FROM pg_locks WHERE mode = 'AccessExclusiveLock') THEN false
        ELSE pg_relation_size(oid) > 0
    END
"""
_ADVANCING = """
    SELECT setval(name, later) FROM (
        SELECT format('%I.%I', schemaname, sequencename) AS name, max_value,
            coalesce(last_value, 0) + {rows} + {step} * (row_number() OVER (ORDER BY sequencename) - 1) AS later
        FROM pg_sequences WHERE increment_by > 0
    ) AS each WHERE later < max_value
"""
# As a replica, the server neither checks foreign keys nor runs triggers.
_FOR_RESTORING = "SET session_replication_role = replica; SET lock_timeout = '1s'"
_NOBODY = 65534
# PostgreSQL refuses to run as root. Either of these changes the user and keeps root's own folders within reach.
_AS_ANOTHER_USER = (
    ["unshare", "--user"],
    ["setpriv", f"--reuid={_NOBODY}", "--inh-caps=+dac_override", "--ambient-caps=+dac_override"],
)
_LONGEST_SOCKET_PATH = 100
_PAUSE = 0.005
_TRIES = 6000
_IPC_RMID = 0
_started: list[subprocess.Popen[bytes]] = []  # one that is dropped while it runs gives a warning


class NotInstalled(ServerError):
    """The machine lacks the server's programs."""


class Server:
    """A server in a folder. Any process may take over one that another has left running there."""

    def __init__(self, parent: str) -> None:
        self._folder = os.path.join(parent, FOLDER_NAME)
        self.log = os.path.join(parent, "server.log")
        self.host, self.port, self._process_id = "", 0, 0

    def initialise(self) -> None:
        options = ["--no-sync", "--auth=trust", f"--username={ADMINISTRATOR}", "--encoding=UTF8", "--wal-segsize=1"]
        command = [_program("initdb"), *options, self._folder]
        try:
            self._run([*command, "--locale=C.UTF-8"])
        except ServerError:
            self._run([*command, "--no-locale"])

    def copy_from(self, template: Server) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
        self._run(["cp", "-R", template._folder, self._folder])

    def start(self, port: int, *, on_loopback: bool) -> None:
        settings = [*_SETTINGS, "unix_socket_directories=.", f"listen_addresses={'127.0.0.1' * on_loopback}"]
        options = [word for setting in settings for word in ("-c", setting)]
        process = self._spawn([_program("postgres"), "-D", self._folder, "-p", str(port), *options])
        _started.append(process)
        for _ in range(_TRIES):
            if process.poll() is not None or self.attach():
                break
            select.select([], [], [], _PAUSE)  # a test may have replaced `time.sleep`
        if not self.attach():
            raise self._failure()
        # The system would keep this segment after a kill. Marked so, it goes with the server's last process.
        ctypes.CDLL(None).shmctl(int(self._status()[6].split()[1]), _IPC_RMID, None)

    def attach(self) -> bool:
        """Returns whether a server is ready in the folder, and learns its address."""
        status = self._status()
        if status[7:8] != ["ready"]:
            return False
        self._process_id, self.port, self.host = int(status[0]), int(status[3]), self._folder
        if len(os.fsencode(self.socket_path)) > _LONGEST_SOCKET_PATH:
            self.host = f"/proc/{self._process_id}/cwd"
        return True

    def stop(self) -> None:
        """Only for the process that started it. The files are then fit to be copied."""
        for process in (process for process in _started if process.pid == self._process_id):
            process.send_signal(signal.SIGINT)
            process.wait()

    @property
    def socket_path(self) -> str:
        return f"{self.host}/.s.PGSQL.{self.port}"

    def session(self, database: str = "template1") -> contextlib.AbstractContextManager[Session]:
        return Session.open(self.socket_path, database, ADMINISTRATOR)

    def databases(self) -> dict[str, str]:
        """Each database with its owner, apart from the templates."""
        query = "SELECT datname, pg_get_userbyid(datdba) FROM pg_database WHERE NOT datistemplate"
        with self.session() as session:
            return {name: owner for name, owner in session.run(query).rows}

    def add_role(self, name: str) -> None:
        with self.session() as session:
            if not session.column(f"SELECT 1 FROM pg_roles WHERE rolname = {literal(name)}"):
                session.run(f"CREATE ROLE {identifier(name)} LOGIN SUPERUSER")

    def add_database(self, name: str, template: str = "template1") -> None:
        with self.session() as session:
            session.run(f"CREATE DATABASE {identifier(name)} TEMPLATE {identifier(template)}")

    def drop_database(self, name: str) -> None:
        with self.session() as session:
            session.run(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = {literal(name)}")
            session.run(f"DROP DATABASE {identifier(name)}")

    def rows(self, database: str) -> dict[str, bytes]:
        """The committed rows of each table that has had any."""
        with self.session(database) as session:
            tables = session.column(_TABLES)
            return dict(zip(tables, session.run("".join(f"COPY {table} TO STDOUT;" for table in tables)).copied))

    def replace_rows(self, database: str, rows: dict[str, bytes]) -> None:
        with self.session(database) as session:
            emptying = [f"DELETE FROM ONLY {table}" for table in session.column(_TABLES)]
            filling = [f"COPY {table} FROM STDIN" for table in rows]
            session.run(";".join([_FOR_RESTORING, *emptying, *filling]), list(rows.values()))

    def advance_sequences(self, database: str, rows: int, step: int) -> None:
        """Each sequence is advanced by `step` more than the one before."""
        with self.session(database) as session:
            session.run(_ADVANCING.format(rows=rows, step=step))

    def dump(self, database: str, file: str) -> bool:
        """Returns whether it worked. A machine may have the server without its clients."""
        return self._run_client("pg_dump", database, "--format=custom", "--compress=0", "--no-sync", f"--file={file}")

    def load(self, database: str, file: str) -> bool:
        """Returns whether it worked. If not, the database is as it was."""
        return self._run_client("pg_restore", database, "--single-transaction", "--no-owner", file)

    def _run_client(self, name: str, database: str, *options: str) -> bool:
        address = [f"--host={self.host}", f"--port={self.port}", f"--username={ADMINISTRATOR}", f"--dbname={database}"]
        # PATH may have links to only some of the programs.
        client = shutil.which(name, path=os.path.dirname(os.path.realpath(_program("postgres")))) or shutil.which(name)
        return client is not None and _start([client, *address, *options], subprocess.DEVNULL).wait() == 0

    def _status(self) -> list[str]:
        with contextlib.suppress(OSError), open(os.path.join(self._folder, "postmaster.pid"), "rb") as lines:
            return [os.fsdecode(line).strip() for line in lines]
        return []

    def _run(self, command: list[str]) -> None:
        if self._spawn(command).wait():
            raise self._failure()

    def _spawn(self, command: list[str]) -> subprocess.Popen[bytes]:
        with open(self.log, "wb") as log:
            return _start([*_without_root(), *command], log)

    def _failure(self) -> ServerError:
        with open(self.log, encoding="utf-8", errors="replace") as log:
            lines = log.read().splitlines() or ["it printed nothing"]
        return ServerError(next((line for line in lines if re.search("FATAL|error", line)), lines[-1]))


def _start(command: list[str], output: Any) -> subprocess.Popen[bytes]:
    variables = {name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ}
    return subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, cwd="/", env={**variables, "LC_ALL": "C"},
        start_new_session=True, preexec_fn=functools.partial(watch.send, watch.Stage.RUNNER),
    )  # fmt: skip


@functools.cache
def _without_root() -> list[str]:
    """The words to put before a command."""
    if os.geteuid() != 0:
        return []
    for words in _AS_ANOTHER_USER:
        if shutil.which(words[0]) and _start([*words, "true"], subprocess.DEVNULL).wait() == 0:
            return words
    raise ServerError("it does not run as root, and neither `unshare` nor `setpriv` can change the user")


@functools.cache
def programs() -> str:
    """The folder of the server's programs: on PATH, in the environment, or else the newest that a package has."""
    packaged = [folder for pattern in _INSTALLED for folder in glob.glob(pattern)]
    packaged.sort(key=lambda folder: [int(number) for number in re.findall(r"\d+", folder)], reverse=True)
    for folder in (*os.get_exec_path(), os.path.join(sys.prefix, "bin"), *packaged):
        if all(os.access(os.path.join(folder, name), os.X_OK) for name in ("initdb", "postgres")):
            return os.path.abspath(folder)
    raise NotInstalled


def _program(name: str) -> str:
    return os.path.join(programs(), name)
