"""Replaces, in every case of an application, the library functions that are slow on purpose or ask the network.

A test asks for the fixture that does the same only if its case has called one.
"""

from __future__ import annotations

import contextlib
import functools
import pkgutil
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pytest

from testcraft_runtime.worker.helpers import Code, Helpers, attribute_patch
from testcraft_runtime.worker.literals import name

if TYPE_CHECKING:
    from testcraft_runtime.worker.run import Run

_FIXTURE = """
    @pytest.fixture
    def {name}(monkeypatch):
    {lines}"""
_OFFLINE = "the tests are offline"
# For a class it first tries an import that fails, which every case would pay for.
_owner_named = functools.cache(pkgutil.resolve_name)


@dataclass
class Substitute:
    """A function or an object in the place of `target`, and the lines of a fixture that put it there."""

    fixture: str
    target: str
    value: object
    lines: list[Any]
    is_remembered: bool = False  # the code may keep its answer, and so hide from later cases that they need it


def for_network() -> list[Substitute]:
    """A mail's id holds the name of the host, and a call that the code can do without fails at once."""
    host = attribute_patch("socket.getfqdn", Code('lambda name="": "localhost"'))
    found = [Substitute("fixed_host_name", "socket.getfqdn", lambda name="": "localhost", host)]
    if "requests" in sys.modules:
        found.append(_refusal("offline", "requests.Session.request", "requests", "ConnectionError"))
    if "smtplib" in sys.modules:
        found.append(_refusal("no_mail_server", "smtplib.SMTP.connect", "builtins", "ConnectionRefusedError"))
    return found


def _refusal(fixture: str, target: str, module: str, error: str) -> Substitute:
    def refuse(*_: object, **__: object) -> None:
        raise getattr(sys.modules[module], error)(_OFFLINE)

    kind = Code(error) if module == "builtins" else name(module, error)
    lines: list[object] = [Code("    def refuse(*args, **kwargs):\n        raise "), kind]
    lines += [Code("("), _OFFLINE, Code(")\n\n"), *attribute_patch(target, Code("refuse"))]
    return Substitute(fixture, target, refuse, lines, is_remembered=True)


class _Noting:
    """Stands for a function or an object, which it fetches at each use."""

    def __init__(self, fetch: Callable[[], Any]) -> None:
        self._fetch = fetch

    def __call__(self, *args: object, **kwargs: object) -> object:
        return self._fetch()(*args, **kwargs)

    def __getattr__(self, name: str) -> object:
        return getattr(self._fetch(), name)


class Substitutes:
    """Defines their fixtures, and applies them to a case."""

    def __init__(self, helpers: Helpers, substitutes: list[Substitute]) -> None:
        self._fixtures = {}
        for title in dict.fromkeys(each.fixture for each in substitutes):
            lines = [each.lines for each in substitutes if each.fixture == title]
            self._fixtures[title] = helpers.define_name(title, _FIXTURE, lines=lines)
        self._substitutes = substitutes
        self._remembered: set[str] = set()

    @contextlib.contextmanager
    def applied(self, run: Run) -> Iterator[None]:
        def used(substitute: Substitute) -> Any:
            run.needs.add(self._fixtures[substitute.fixture])
            self._remembered.update([self._fixtures[substitute.fixture]] * substitute.is_remembered)
            run.calls_out |= substitute.is_remembered
            return substitute.value

        run.needs |= self._remembered
        with pytest.MonkeyPatch.context() as patch:
            for substitute in self._substitutes:
                owner, _, attribute = substitute.target.rpartition(".")
                patch.setattr(_owner_named(owner), attribute, _Noting(functools.partial(used, substitute)))
            yield
        if run.error is not None and run.error.args[:1] == (_OFFLINE,):
            run.blocked = {"what": "uses the network", "allow": "network", "place": None}
