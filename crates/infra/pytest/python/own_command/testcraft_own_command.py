"""A pytest plugin that starts a project and collects its tests as `manage.py test` or `python -m unittest` does.

It imports nothing else of testcraft's, since `qa` loads it into an ordinary run of pytest.
"""

from __future__ import annotations

import contextlib
import inspect
import json
import os
import runpy
import sys
import unittest
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import pytest

_SETTINGS = "DJANGO_SETTINGS_MODULE"


class Command(NamedTuple):
    """`TestCommand` in Rust, with absolute paths."""

    runner: str
    folder: Path
    starts: list[Path]
    top_level: Path | None
    pattern: str
    settings: str | None
    fallback_settings: str | None
    excluded_tags: list[str]

    @staticmethod
    def read(text: str, root: Path) -> Command:
        fields = json.loads(text)
        fields.update(folder=root / fields["folder"], starts=[root / start for start in fields["starts"]])
        fields["top_level"] = None if fields["top_level"] is None else root / fields["top_level"]
        return Command(**fields)


class _HandedOver(BaseException):
    """`manage.py` has done its own part, and has called Django."""


_COMMAND = pytest.StashKey[Command]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--testcraft-command", help="the project's own test command, as JSON")
    parser.addoption("--testcraft-root", help="the folder that its paths start from")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Before pytest-django looks for the settings."""
    options = early_config.known_args_namespace
    command = early_config.stash[_COMMAND] = Command.read(options.testcraft_command, Path(options.testcraft_root))
    os.chdir(command.folder)
    sys.path.insert(0, str(command.folder))
    if command.runner == "django":
        _prepare_django(command)
    else:
        sys.path.insert(0, str(command.top_level or command.starts[0]))


def _prepare_django(command: Command) -> None:
    """Runs `manage.py` up to its call of Django, since it may load variables or extend the search path."""
    if command.settings:
        os.environ[_SETTINGS] = command.settings
    # Settings often ask whether "test" is on the command line.
    rest, sys.argv = sys.argv[1:], ["manage.py", "test"]
    handing_over = mock.patch("django.core.management.ManagementUtility.execute", side_effect=_HandedOver)
    with handing_over, contextlib.suppress(_HandedOver):
        runpy.run_path(str(command.folder / "manage.py"), run_name="__main__")
    sys.argv += rest
    if command.fallback_settings:
        os.environ.setdefault(_SETTINGS, command.fallback_settings)


def pytest_sessionstart(session: pytest.Session) -> None:
    if session.config.stash[_COMMAND].runner == "django" and _SETTINGS in os.environ:
        _prepare_own_runner(session.config)


def _prepare_own_runner(config: pytest.Config) -> None:
    """Runs a project's `TEST_RUNNER` up to its search for tests, since it may change settings for them."""
    settings, utils = import_module("django.conf").settings, import_module("django.test.utils")
    usual, kind = import_module("django.test.runner").DiscoverRunner, utils.get_runner(settings)
    if kind is usual or not issubclass(kind, usual):
        return
    parser = import_module("django.core.management.commands.test").Command().create_parser("manage.py", "test")
    runner = kind(**vars(parser.parse_args(["--noinput"])))
    handing_over = mock.patch.object(runner, "build_suite", side_effect=_HandedOver)
    with handing_over, mock.patch("unittest.installHandler"), contextlib.suppress(_HandedOver):
        runner.run_tests([])
    config.add_cleanup(runner.teardown_test_environment)
    # pytest-django would do both a second time, which Django refuses.
    vars(utils).update(dict.fromkeys(["setup_test_environment", "teardown_test_environment"], lambda **_: None))


def pytest_ignore_collect(collection_path: Path, config: pytest.Config) -> bool | None:
    starts, path = config.stash[_COMMAND].starts, collection_path
    if any(start.is_relative_to(path) for start in starts):
        return None
    is_searched = path.suffix == ".py" or (path / "__init__.py").exists()
    return None if is_searched and any(path.is_relative_to(start) for start in starts) else True


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makeitem(collector: Any, obj: object) -> list[pytest.Item] | None:
    """Beside `TestCase` classes, a function called `test_image` is a helper. A file without any is pytest's."""
    if not isinstance(collector, pytest.Module) or _is_test_case(obj):
        return None
    is_for_pytest = collector.path.name.startswith("test_") or collector.session.isinitpath(collector.path)
    return None if is_for_pytest and not any(map(_is_test_case, vars(collector.obj).values())) else []


def pytest_collection_modifyitems(config: pytest.Config, items: list[Any]) -> None:
    def tags(item: Any) -> set[str]:
        owner = getattr(item, "cls", None)
        return {*getattr(owner, "tags", ()), *getattr(getattr(owner, item.name, None), "tags", ())}

    if excluded := config.stash[_COMMAND].excluded_tags:
        items[:] = [item for item in items if tags(item).isdisjoint(excluded)]
    if config.stash[_COMMAND].runner == "django" and "django.test" in sys.modules:
        _prepare_classes([item for item in items if _is_test_case(getattr(item, "cls", None))])


def _prepare_classes(items: list[Any]) -> None:
    """What Django's runner does between finding the tests and running them."""
    django = sys.modules["django.test"]
    if items:
        # Its checks import the URLs, which is then no side effect of the first test. A test reports a failure.
        with contextlib.suppress(Exception):
            import_module("django.urls").get_resolver().url_patterns  # noqa: B018 - it imports the views
    if any(issubclass(item.cls, django.TransactionTestCase) for item in items):
        for item in (item for item in items if not issubclass(item.cls, django.SimpleTestCase)):
            item.fixturenames.insert(0, "_testcraft_database")


@pytest.fixture(scope="class")
def _testcraft_database(django_db_setup: None, django_db_blocker: Any) -> Iterator[None]:
    """Once Django has made the test database for its own classes, a plain `unittest.TestCase` can use it too."""
    with django_db_blocker.unblock():
        yield


def _is_test_case(value: Any) -> bool:
    # `isinstance` would set a lazy object up.
    return issubclass(type(value), type) and unittest.TestCase in inspect.getmro(value)
