"""Enough of PostgreSQL's protocol to manage a server that asks for no password.

The project's driver may be asynchronous, or mocked by a test, and it cannot speak on another driver's connection.
"""

from __future__ import annotations

import _socket
import contextlib
import os
import select
import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_VERSION = 3 << 16
_SECONDS_TO_ANSWER = 60


class ServerError(Exception):
    """The server cannot be started, or has refused a statement."""


class Reply(NamedTuple):
    rows: list[list[str]]
    copied: list[bytes]  # the output of each `COPY ... TO STDOUT`
    is_in_transaction: bool


class Session:
    """One session, on a descriptor that is idle. It reads no further than each answer, so a driver can go on."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor

    @staticmethod
    @contextlib.contextmanager
    def open(socket_path: str, database: str, role: str) -> Iterator[Session]:
        with contextlib.closing(_socket.socket(_socket.AF_UNIX)) as opened:
            opened.connect(socket_path)
            session = Session(opened.fileno())
            session._exchange(
                _message(b"", struct.pack("!I", _VERSION) + _texts("user", role, "database", database, ""))
            )
            yield session

    def run(self, statements: str, copied: Sequence[bytes] = ()) -> Reply:
        """`copied` has the input of each `COPY ... FROM STDIN`."""
        inputs = (_message(b"d", data) + _message(b"c", b"") for data in copied)
        return self._exchange(_message(b"Q", _texts(statements)) + b"".join(inputs))

    def column(self, query: str) -> list[str]:
        return [row[0] for row in self.run(query).rows]

    def prepare(self, name: str, statement: str, types: Sequence[int]) -> None:
        parse = _texts(name, statement) + struct.pack(f"!H{len(types)}I", len(types), *types)
        self._exchange(_message(b"P", parse) + _message(b"S", b""))

    def _exchange(self, request: bytes) -> Reply:
        while request:
            self._wait(select.POLLOUT)
            request = request[os.write(self.descriptor, request) :]
        rows, problem = [], None
        copied: list[list[bytes]] = []
        while True:
            kind, length = struct.unpack("!cI", self._read(5))
            body = self._read(length - 4)
            if kind == b"D":
                rows.append(list(_fields(body)))
            elif kind == b"H":
                copied.append([])
            elif kind == b"d":
                copied[-1].append(body)
            elif kind == b"E":
                problem = {field[:1]: field[1:].decode(errors="replace") for field in body.split(b"\0")}
            if problem and (kind == b"Z" or problem.get(b"V") != "ERROR"):
                raise ServerError(problem.get(b"M"))
            if kind == b"Z":
                return Reply(rows, list(map(b"".join, copied)), body != b"I")

    def _read(self, length: int) -> bytes:
        data = b""
        while len(data) < length:
            self._wait(select.POLLIN)
            more = os.read(self.descriptor, length - len(data))
            if not more:
                raise ServerError("the server has closed the connection")
            data += more
        return data

    def _wait(self, event: int) -> None:
        poll = select.poll()
        poll.register(self.descriptor, event)
        if not poll.poll(_SECONDS_TO_ANSWER * 1000):
            raise ServerError("the server does not answer")


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _message(kind: bytes, body: bytes) -> bytes:
    return kind + struct.pack("!I", len(body) + 4) + body


def _texts(*texts: str) -> bytes:
    return b"".join(text.encode(errors="surrogateescape") + b"\0" for text in texts)


def _fields(row: bytes) -> Iterator[str]:
    """A null reads as an empty text."""
    start = 2
    while start < len(row):
        length = max(0, struct.unpack_from("!i", row, start)[0])
        yield row[start + 4 : start + 4 + length].decode(errors="surrogateescape")
        start += 4 + length
