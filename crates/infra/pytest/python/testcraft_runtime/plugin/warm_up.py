"""Starts an application once, before the forks that would each have to."""

from __future__ import annotations

import contextlib
import gc
import os
import sys
import time
from collections.abc import Sequence
from typing import Any

from testcraft_runtime import limits, services
from testcraft_runtime.mutation import probes
from testcraft_runtime.project import Project

_SECONDS = 60
_MAX_TEMPLATES = 150
_SECONDS_FOR_EACH_TEST = 0.05
_processor_time = time.process_time  # before a test stops the clock


def set_up_shared_fixtures(project: Project, items: Sequence[Any]) -> None:
    """Django's test database, and the fixtures that serve a whole judged file.

    The module's code that one of these runs then counts as run on import, where mutants are slow to try. So a quick
    fixture that runs any is left to each test."""
    first = items[0] if items else None
    if first is None or not hasattr(first, "_request"):
        return
    definitions = {name: found[-1] for name, found in first._fixtureinfo.name2fixturedefs.items()}
    # A `TestCase` has `setUpClass` in their place. Django's would open a transaction.
    is_djangos = hasattr(getattr(first, "cls", None), "databases")
    is_one_class = not is_djangos and all(item.parent is first.parent for item in items)
    scopes = ("module", "class") if is_one_class else ("module",)
    is_own = [name for name, each in definitions.items() if each.scope in scopes and each.baseid == first.parent.nodeid]
    shared = is_own if str(first.path) in project.judged_files else []

    def set_up(names: list[str]) -> bool:
        before, started = set(probes.hits), _processor_time()
        with limits.within(_SECONDS, fatal=False):
            first.session._setupstate.setup(first.parent if shared else first.session)
            for name in names:
                first._request.getfixturevalue(name)
        return probes.hits == before or _processor_time() - started > _SECONDS_FOR_EACH_TEST

    uses_database = any(item.get_closest_marker("django_db") or _is_djangos(item) for item in items)
    names = [services.DJANGO_DATABASE] * uses_database
    is_worth_sharing = limits.result_in_fork(lambda: set_up(shared)) if shared else False
    names += shared if is_worth_sharing else []
    if names:
        with contextlib.suppress(Exception, limits.OutOfTime):
            set_up(names)
            load_templates(project)
        first._request = False


def load_templates(project: Project) -> None:
    """Compiling a page takes many times as long as rendering it. A broken one is left for the test that needs it."""
    loaders: list[tuple[Any, list[str]]] = []
    if "django.template" in sys.modules and getattr(sys.modules["django.conf"].settings, "ROOT_URLCONF", None):
        with contextlib.suppress(Exception):
            sys.modules["django.urls"].get_resolver().reverse_dict  # noqa: B018 - it imports the views
            for engine in sys.modules["django.template"].engines.all():
                folders = [str(folder) for folder in engine.template_dirs if project.owns(str(folder))]
                loaders.append((engine, [name for folder in folders for name in _files_in(folder)]))
    if "flask" in sys.modules:
        apps = [each for each in gc.get_objects() if issubclass(type(each), sys.modules["flask"].Flask)]
        loaders += [(app.jinja_env, app.jinja_env.list_templates()) for app in apps]
    for loader, names in loaders:
        for name in names[:_MAX_TEMPLATES]:
            with contextlib.suppress(Exception):
                loader.get_template(name)


def _files_in(folder: str) -> list[str]:
    found = [os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names]
    return sorted(os.path.relpath(path, folder) for path in found)


def _is_djangos(item: Any) -> bool:
    base = getattr(sys.modules.get("django.test"), "TransactionTestCase", ())
    return isinstance(getattr(item, "cls", None), type) and issubclass(item.cls, base)
