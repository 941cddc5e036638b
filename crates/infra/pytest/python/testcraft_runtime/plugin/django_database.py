"""Decides whether the search may use Django's test database, and sets it up."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import pytest

from testcraft_runtime.plugin.databases import Databases
from testcraft_runtime.postgres.drivers import Target
from testcraft_runtime.services import DJANGO_DATABASE, Lacking

if TYPE_CHECKING:
    from testcraft_runtime.protocol import Violation

_CAUSE = pytest.StashKey["Violation | None"]()
_SEQUENCES = """
    SELECT 'SELECT count(setval(id, value)) FROM (VALUES '
        || string_agg(format('(%s, %s)', format('%I.%I', schemaname, sequencename)::regclass::oid, last_value), ', ')
        || ') AS earlier (id, value)'
    FROM pg_sequences WHERE last_value IS NOT NULL
"""
_NOT_DISPOSABLE = "needs Django's test database, which is used only on SQLite or on a throwaway PostgreSQL server"


def has_disposable_django_database(item: Any) -> bool:
    """Whether each of Django's test databases is a new one, which goes away with the run, and could be migrated."""
    settings = getattr(sys.modules.get("django.conf"), "settings", None)
    databases = list(settings.DATABASES.values()) if settings is not None and settings.configured else []
    if not databases or not all(map(_is_disposable, databases)):
        item.stash[_CAUSE] = {"what": _NOT_DISPOSABLE, "allow": None, "place": None}
        return False
    known = item._fixtureinfo.name2fixturedefs
    earlier = [name for name in item.fixturenames if name in known and known[name][-1].scope == "session"]
    item.add_marker(pytest.mark.django_db)  # pytest-django creates only the databases that some test asks for
    try:
        item.session._setupstate.setup(item.session)
        for name in [*earlier, DJANGO_DATABASE]:
            item._request.getfixturevalue(name)
    except Exception:
        item.stash[_CAUSE] = Lacking.cause
        return False
    finally:
        item.own_markers.pop()
    return True


def why_no_django_database(item: pytest.Item) -> Violation | None:
    """Why `has_disposable_django_database` said no."""
    return item.stash.get(_CAUSE, None)


def rewinding_of_sequences() -> Callable[[], None]:
    """A function that sets PostgreSQL's sequences back to where they are now, which no rollback does."""
    connection = sys.modules["django.db"].connection
    if connection.vendor != "postgresql":
        return lambda: None
    with connection.cursor() as cursor:
        cursor.execute(_SEQUENCES)
        rewinding = cursor.fetchone()[0] or "SELECT"

    def rewind() -> None:
        with connection.cursor() as cursor:
            cursor.execute(rewinding)

    return rewind


def _is_disposable(database: dict[str, Any]) -> bool:
    """`database` is one of Django's `DATABASES`. A backend of another package is known by its name."""
    engine, name = str(database.get("ENGINE")), (database.get("TEST") or {}).get("NAME")
    if "sqlite" in engine:
        if name and os.path.realpath(str(name)) != os.path.realpath(str(database.get("NAME"))):
            name = database["TEST"]["NAME"] = None  # workers share the copy, and forks would share the file
        return name in (None, "", ":memory:") or "mode=memory" in str(name)
    target = Target.of({"host": database.get("HOST"), "port": database.get("PORT"), "user": "unused"})
    is_apart = not name or name != database.get("NAME")
    return "postg" in engine and is_apart and not Databases.current.is_left_alone(target)
