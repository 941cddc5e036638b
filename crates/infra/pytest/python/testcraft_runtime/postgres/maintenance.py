"""Checks what a new fixture does on the database `postgres`, where it may only create and drop one of its own.

The server's log is the witness. `DROP DATABASE IF EXISTS shop` changes nothing here, and much on the user's server.
"""

from __future__ import annotations

import os
import re

from testcraft_runtime import services
from testcraft_runtime.postgres.server import Server

ROLE = "testcraft_watched"
# A statement's further lines start with a tab. An error may be that of a statement which was never logged.
_ENTRY = re.compile(r"^\S.*?\] (?:LOG:  (?:statement|execute [^:]*): |(?=ERROR:))(.*(?:\n\t.*)*)", re.MULTILINE)
_CHANGE = re.compile(r'(create|drop) database (?:if exists )?"?(\w+)"?(?: (?:with )?\(force\))?')
# What drivers and SQLAlchemy send by themselves.
_HARMLESS = re.compile(
    r"begin|commit|rollback|deallocate \w+|show [\w ]+|select [\w.]*(version|current_schema)\(\)"
    r"|select [^;]* from (pg_catalog\.)?pg_type\b[^;]*"
)
# The user's server may well have a `shop_test`.
_RANDOM_PART = re.compile(r"[0-9a-f]{8}")


class Maintenance:
    """Follows the statements of those who connect as `ROLE`."""

    def __init__(self, server: Server) -> None:
        self.created: set[str] = set()  # and not dropped since
        self._log = server.log
        self._position = os.path.getsize(server.log)
        server.add_role(ROLE)
        with server.session() as session:
            session.run(f"ALTER ROLE {ROLE} SET log_statement = 'all'; ALTER ROLE {ROLE} SET log_min_messages = error")

    def has_overstepped(self) -> bool:
        """Since it was last asked."""
        with open(self._log, "rb") as log:
            log.seek(self._position)
            entries = _ENTRY.findall(log.read().decode(errors="replace"))
            self._position = log.tell()
        refused = [entry for entry in entries if not self._accept(" ".join(entry.lower().split()).rstrip(";"))]
        return bool(refused)

    def _accept(self, statement: str) -> bool:
        change = _CHANGE.fullmatch(statement)
        if change is None:
            return _HARMLESS.fullmatch(statement) is not None
        verb, name = change.groups()
        if verb == "create":
            self.created.add(name)
            return services.is_named_for_tests(name) and _RANDOM_PART.search(name) is not None
        is_own = name in self.created
        self.created.discard(name)
        return is_own
