"""Lets testcraft choose where psycopg, psycopg2 and asyncpg connect.

A listener alone could not stand in for a host such as `db`, or for a socket in /run. Nor could it tell who connects.
"""

from __future__ import annotations

import functools
import getpass
import os
import sys
import weakref
from collections.abc import Callable, Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

DEFAULT_PORT = 5432
# Without a password, a driver would look for one in the home folder.
_PASSWORD = "unused"
_SWITCHED_OFF = {"hostaddr": "", "sslmode": "disable", "gssencmode": "disable", "channel_binding": "disable"}
# The open connections of libpq, which keeps so little state of its own that a fork can be given another socket.
redirected: weakref.WeakSet[Any] = weakref.WeakSet()


class Target(NamedTuple):
    """What a connection asks for. A host that starts with a slash is the folder of a socket."""

    host: str
    port: int
    role: str
    database: str

    @staticmethod
    def of(given: Mapping[str, object]) -> Target:
        """From libpq's keywords, with its defaults. Of several hosts, the first counts."""

        def value(keyword: str, variable: str) -> str:
            found = given.get(keyword) or os.environ.get(variable, "")
            return str(found[0] if isinstance(found, (list, tuple)) else found)

        host, port = (value(name, f"PG{name.upper()}").partition(",")[0] for name in ("host", "port"))
        role = value("user", "PGUSER") or getpass.getuser()
        number = int(port) if port.isdecimal() else DEFAULT_PORT
        return Target(value("hostaddr", "PGHOSTADDR") or host, number, role, value("dbname", "PGDATABASE") or role)


# Gives the target to use instead, or None to leave the connection alone.
Choose = Callable[[Target], "Target | None"]


def redirect(choose: Choose) -> None:
    """Applies to each driver from its import on."""
    patches = {"psycopg": _psycopg, "psycopg2": _psycopg2, "asyncpg": _asyncpg}
    sys.meta_path.insert(0, _AfterImport({name: functools.partial(patch, choose) for name, patch in patches.items()}))


class _AfterImport:
    def __init__(self, patches: Mapping[str, Callable[[ModuleType], None]]) -> None:
        self._patches = patches

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name) if name in self._patches else None
        loader: Any = spec and spec.origin and spec.loader
        if not loader:
            return None
        execute = loader.exec_module

        def execute_and_patch(module: ModuleType) -> None:
            execute(module)
            self._patches[name](module)

        loader.exec_module = execute_and_patch
        return spec


def _libpq_keywords(choose: Choose, given: Mapping[str, object]) -> dict[str, object]:
    """Those that must change, if any."""
    to = choose(Target.of(given))
    if to is None:
        return {}
    keywords = {"host": to.host, "port": to.port, "user": to.role, "dbname": to.database, "password": _PASSWORD}
    return {**keywords, **{name: value for name, value in _SWITCHED_OFF.items() if name in given}}


def _psycopg(choose: Choose, module: Any) -> None:
    connect, connect_async = module.Connection.connect.__func__, module.AsyncConnection.connect.__func__

    def changes(conninfo: str, keywords: dict[str, Any]) -> dict[str, object]:
        given = {name: value for name, value in keywords.items() if value is not None}
        return _libpq_keywords(choose, {**module.conninfo.conninfo_to_dict(conninfo), **given})

    @functools.wraps(connect)
    def chosen(kind: type, conninfo: str = "", **keywords: Any) -> Any:
        changed = changes(conninfo, keywords)
        return _noted(connect(kind, conninfo, **{**keywords, **changed}), changed)

    @functools.wraps(connect_async)
    async def chosen_async(kind: type, conninfo: str = "", **keywords: Any) -> Any:
        changed = changes(conninfo, keywords)
        return _noted(await connect_async(kind, conninfo, **{**keywords, **changed}), changed)

    method: Any = classmethod
    module.Connection.connect, module.AsyncConnection.connect = method(chosen), method(chosen_async)
    module.connect = module.Connection.connect


def _psycopg2(choose: Choose, module: Any) -> None:
    connect = module._connect

    def chosen(dsn: str, **options: Any) -> Any:
        changed = _libpq_keywords(choose, module.extensions.parse_dsn(dsn))
        return _noted(connect(module.extensions.make_dsn(dsn, **changed), **options), changed)

    module._connect = chosen


def _asyncpg(choose: Choose, module: Any) -> None:
    connect = module.connect

    @functools.wraps(connect)
    async def chosen(dsn: str | None = None, **keywords: Any) -> Any:
        url = urlsplit(dsn or "")
        named = [("host", url.hostname), ("user", url.username), ("dbname", url.path[1:])]
        given: dict[str, object] = {name: unquote(value) for name, value in named if value}
        given.update([("port", url.netloc.partition(",")[0].rpartition(":")[2]), *parse_qsl(url.query)])
        given.update({name.replace("database", "dbname"): value for name, value in keywords.items() if value})
        to = choose(Target.of(given))
        if to is not None:
            keywords.update(host=to.host, port=to.port, user=to.role, database=to.database)
            keywords.update(password=_PASSWORD, ssl=False)
        return await connect(dsn, **keywords)

    module.connect = module.connection.connect = chosen


def _noted(connection: Any, changed: dict[str, object]) -> Any:
    redirected.update([connection] if changed else [])
    return connection
