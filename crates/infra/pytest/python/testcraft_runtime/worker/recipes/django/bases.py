"""Lets the tests inherit from the project's own subclass of Django's `TestCase`."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Iterator, Sequence
from unittest import mock

from testcraft_runtime.worker.builder import CatalogBuilder
from testcraft_runtime.worker.helpers import Code
from testcraft_runtime.worker.literals import name
from testcraft_runtime.worker.recipes import library

_FAST_HASHER = "django.contrib.auth.hashers.MD5PasswordHasher"


def adopt(builder: CatalogBuilder) -> None:
    inheritance = builder.inheritance
    inheritance.root = name("django.test", "TestCase")
    inheritance.decorator_for = lambda kinds: _fast_hashing(builder, kinds)
    inheritance.around_class = _connections_kept
    inheritance.adopt_base(_rolls_back)


def _rolls_back(instance: object) -> bool:
    """A base that commits its rows, or that forbids queries, cannot run inside the transaction around a case."""
    test, bases = library("django.test"), type(instance).__bases__
    return all(issubclass(base, test.TestCase) or not issubclass(base, test.SimpleTestCase) for base in bases)


def _fast_hashing(builder: CatalogBuilder, kinds: Sequence[type]) -> list[object]:
    """It must be in force before the set-up creates users. The hashes in a file of fixtures need the usual hashers."""
    source = "".join(inspect.getsource(base) for kind in kinds for base in builder.inheritance.own_classes(kind))
    is_slow = "MD5" not in library("django.conf").settings.PASSWORD_HASHERS[0]
    makes_users = any(word in source.lower() for word in ("password", "create_user", "create_superuser"))
    if not (is_slow and makes_users) or any(getattr(kind, "fixtures", None) for kind in kinds):
        return []
    return [
        Code("    @"),
        name("django.test", "override_settings"),
        Code("(PASSWORD_HASHERS=["),
        _FAST_HASHER,
        Code("])\n"),
    ]


@contextlib.contextmanager
def _connections_kept() -> Iterator[None]:
    """`tearDownClass` closes them, which would end the transaction around the case."""
    with contextlib.ExitStack() as stack:
        for connection in library("django.db").connections.all():
            stack.enter_context(mock.patch.object(connection, "close", lambda: None))
        yield
