"""Notices, and undoes, what a test leaves changed in the process."""

from __future__ import annotations

import contextlib
import decimal
import enum
import itertools
import locale
import logging
import os
import re
import signal
import socket
import struct
import sys
import weakref
from collections import deque
from collections.abc import Callable, Iterable
from functools import cache, partial
from importlib.machinery import SourceFileLoader
from types import FunctionType, ModuleType
from typing import Any

from testcraft_runtime import memo
from testcraft_runtime.project import Project, file_of, is_stdlib, stack, text_of
from testcraft_runtime.threads import Threads

_DEPTH = 4
LARGEST_WATCHED = 2000
# The wrappers in `signal` and `locale` take several times as long, and every case pays for them.
_raw_signal: Any = __import__("_signal")
_set_locale = partial(__import__("_locale").setlocale, locale.LC_ALL)
_MISSING = object()
# Django imports its routes on the first request. What that sets up is part of the start, and no test's doing.
_STARTS_LATE = ("django.urls.resolvers", "urlconf_module")
_starting: list[str] = []
_watching: weakref.WeakSet[ProcessState] = weakref.WeakSet()


def _umask() -> int:
    mask = os.umask(0)
    os.umask(mask)
    return mask


def _decimal_context() -> tuple[int, str]:
    context = decimal.getcontext()
    return context.prec, context.rounding


def _set_decimal_context(saved: tuple[int, str]) -> None:
    decimal.getcontext().prec, decimal.getcontext().rounding = saved


# The interpreter's own settings, each with how it is read and how it is put back.
_SETTINGS: list[tuple[str, Callable[[], object], Callable[[Any], object]]] = [
    ("the umask", _umask, os.umask),
    ("the decimal context", _decimal_context, _set_decimal_context),
    ("logging", partial(getattr, logging.root.manager, "disable"), logging.disable),
    ("the recursion limit", sys.getrecursionlimit, sys.setrecursionlimit),
    ("the locale", _set_locale, _set_locale),
    ("the socket time-out", socket.getdefaulttimeout, socket.setdefaulttimeout),
    *(
        (f"the handler of {number.name}", partial(_raw_signal.getsignal, number), partial(_raw_signal.signal, number))
        for number in (signal.SIGINT, signal.SIGTERM)
    ),
]


@cache
def _adopt_late_imports() -> None:
    loader: Any = SourceFileLoader
    execute = loader.exec_module

    def exec_module(instance: SourceFileLoader, module: ModuleType) -> None:
        callers = ((frame.f_globals.get("__name__"), frame.f_code.co_name) for frame in stack(sys._getframe()))
        is_start_up = not _starting and _STARTS_LATE in callers
        before = [(state, state.changed_names()) for state in _watching] if is_start_up else []
        _starting.extend([module.__name__] if is_start_up else [])
        try:
            execute(instance, module)
        finally:
            del _starting[: len(_starting) if is_start_up else 0]
        for state, changed in before:
            state.accept_modules(but=changed)
        for state in list(_watching):
            state.adopt(module)

    loader.exec_module = exec_module


class ProcessState:
    """The working folder, the environment, the interpreter's settings, and what some modules can reach."""

    def __init__(self, project: Project, modules: Iterable[ModuleType] | None = None, with_tests: bool = False) -> None:
        self._project = project
        self._folder = os.getcwd()
        self._variables: Any = getattr(os.environ, "_data")  # noqa: B009
        self._saved_variables = dict(self._variables)
        self._search_path = list(sys.path)
        self._threads = Threads(project)
        self._seen: set[int] = set()
        self._containers: list[tuple[str, Any, Any]] = []
        self._namespaces: list[tuple[str, Any, Any, dict[str, Any]]] = []
        self._caches: list[Any] = []
        self._enclosed: set[str] = set()  # the variables of closures, which no other code can reach
        self._tracked_values: list[tuple[str, Callable[[Any], object] | None]] = []  # each with how it is put back
        self._readers: list[Callable[[], object]] = []
        self._readings: list[object] = []
        for name, read, write in _SETTINGS:
            self._keep_tracked_value(name, read, write)
        for module in project.modules(with_tests=with_tests) if modules is None else modules:
            self._keep_namespace(module.__name__, module, 0)
        _watching.add(self)
        _adopt_late_imports()

    def adopt(self, module: ModuleType) -> None:
        """For a module that is first imported in the middle of a test."""
        if self._project.is_source(file_of(module)):
            self._keep_namespace(module.__name__, module, 0)

    def changed_names(self) -> set[str]:
        entries = [*self._containers, *((name, live, saved) for name, _, live, saved in self._namespaces)]
        return {name for name, live, saved in entries if not _same(live, saved)}

    def accept_modules(self, *, but: set[str]) -> None:
        """Takes what the modules hold now for their first state."""
        self._containers = [
            (name, live, saved if name in but else live.copy()) for name, live, saved in self._containers
        ]
        self._namespaces = [
            (name, owner, live, saved if name in but else dict(live)) for name, owner, live, saved in self._namespaces
        ]

    def clear_caches(self) -> None:
        """A memoised result would hide a mutant, or carry one into the next run."""
        for cached in self._caches:
            cached.cache_clear()

    def leaves_threads(self) -> bool:
        return self._threads.any_left_running()

    def has_changed_modules(self) -> bool:
        return not all(_same(*entry[-2:]) for entry in (*self._containers, *self._namespaces))

    def restore_modules(self, *, keep_caches: bool = False) -> str | None:
        """As `restore`, for only what the modules hold."""
        changed = None
        for index, (name, live, saved) in enumerate(self._containers):
            if _same(live, saved):
                continue
            is_a_librarys = _only_grew(live, saved) and self._is_a_librarys(name.rpartition(".")[2])
            if not is_a_librarys and not self._is_filled_cache(name, live, saved, keep_caches):
                changed = f"leaves {name} changed"
            elif keep_caches or is_a_librarys:
                self._containers[index] = (name, live, live.copy())
                continue
            live.clear()
            (live.extend if isinstance(live, (list, deque)) else live.update)(saved)
        touched = [entry for entry in self._namespaces if not _same(entry[2], entry[3])]
        has_compiled = any([self._accept_made_up_names(*entry[1:]) for entry in touched])  # noqa: C419
        for name, owner, live, saved in touched:
            if has_compiled:  # and a private counter has numbered those names
                counters = (each for each in saved if "__" in each[1:-2] and type(saved[each]) is int)
                saved.update({each: live[each] for each in counters if type(live.get(each)) is int})
            changed = self._restore_namespace(name, owner, live, saved, keep_caches) or changed
        return changed

    def _accept_made_up_names(self, owner: object, live: Any, saved: dict[str, Any]) -> bool:
        """Code that a decorator compiles on first use keeps its values under names that no file spells."""
        added = live.keys() - saved.keys() if isinstance(owner, ModuleType) else ()
        numbered = [each for each in added if each[-1:].isdigit() and self._is_unspelled(each)]
        saved.update({each: live[each] for each in numbered})
        return bool(numbered)

    def restore(self, *, keep_caches: bool = False) -> str | None:
        """Puts everything back, and says what had changed. Caches that are kept show what they do to later tests."""
        changed = self.restore_modules(keep_caches=keep_caches)
        if not _same([read() for read in self._readers], self._readings):
            changed = self._restore_tracked_values() or changed
        if self._variables != self._saved_variables and self._restore_variables():
            changed = "leaves the environment changed"
        if sys.path != self._search_path:
            # pytest puts a package's folder first once more as it sets that up.
            changed = changed if set(sys.path) == set(self._search_path) else "leaves sys.path changed"
            sys.path[:] = self._search_path
        if _working_folder() != self._folder:
            os.chdir(self._folder)
            changed = "leaves the working folder changed"
        return changed

    def _restore_namespace(
        self, name: str, owner: Any, live: Any, saved: dict[str, Any], keep_caches: bool
    ) -> str | None:
        changed = None
        for attribute in sorted({*live, *saved}):
            now, before = live.get(attribute, _MISSING), saved.get(attribute, _MISSING)
            if now is before or _same(now, before):
                continue
            is_first_use = (before is _MISSING or before is None) and now is not _MISSING
            is_cached = before is _MISSING and _is_computed_once(owner, attribute)
            if before is None and is_first_use and (keep_caches or memo.is_immutable(now)):
                is_cached = memo.is_set_on_first_use(attribute, self._files_naming(attribute))
            is_lazy = is_first_use and (self._is_a_librarys(attribute) or self._is_installed_by_library(owner, now))
            if is_lazy or (is_cached and keep_caches) or (_is_bookkeeping(attribute, now) and now is not _MISSING):
                saved[attribute] = now  # so that another change does count
                continue
            changed = changed if is_cached else f"leaves {name}.{attribute} changed"
            _put_back(owner, live, attribute, before)
        return changed

    def _is_filled_cache(self, name: str, live: Any, saved: Any, is_kept: bool) -> bool:
        """A table of memoised results that only grew is no more a change than an `lru_cache` is.

        Its name or its use must say so. Only a cache that is kept shows whether a test changes what it holds.
        """
        *owners, attribute = name.split(".")
        entries = live.values() if isinstance(live, dict) else live
        # An object that is a cache also evicts and reorders.
        if owners and owners[-1].startswith("_") and names_a_cache(owners[-1]) and ".".join(owners) not in sys.modules:
            return attribute.startswith("_")
        if not _only_grew(live, saved):
            return False
        is_private = attribute.startswith("_") or name in self._enclosed
        if names_a_cache(attribute) and (is_private or all(map(_is_compiled, entries))):
            return True
        if is_private and not saved and memo.is_filled_on_first_use(attribute, self._files_naming(attribute)):
            return True
        if isinstance(live, dict) and all(map(memo.is_immutable, entries)) and self._is_unread_setting(name):
            return True
        is_safe = isinstance(live, dict) and (is_kept or all(map(memo.is_immutable, entries)))
        return is_safe and memo.is_memo_table(attribute, self._files_naming(attribute), is_kept)

    def _files_naming(self, name: str) -> tuple[str, ...]:
        return tuple(file for file in map(file_of, self._project.modules()) if name in text_of(file))

    def _is_a_librarys(self, attribute: str) -> bool:
        """A private name that the project never spells, so that none of its code can tell what it holds."""
        return attribute.startswith("_") and self._is_unspelled(attribute)

    def _is_unspelled(self, attribute: str) -> bool:
        files = (file_of(module) for module in list(sys.modules.values()))
        spelling = attribute.rpartition("__")[2] or attribute  # Python adds the class to `__name`
        return not any(spelling in text_of(file) for file in files if self._project.owns(file))

    def _is_unread_setting(self, name: str) -> bool:
        """A library's options, which the project only defines. The library may add its defaults on first use."""
        attribute = name.rpartition(".")[2]
        if not attribute.endswith("_OPTIONS"):
            return False
        files = {file_of(module) for module in self._project.modules(with_tests=True)}
        return sum(text_of(file).count(attribute) for file in files) == 1

    def _is_installed_by_library(self, owner: object, value: object) -> bool:
        """A descriptor that a library's metaclass adds to a class of the project's, as a mapper does."""
        homes = [file_of(sys.modules.get(type(each).__module__)) for each in (owner, value)]
        is_foreign = all(home and not is_stdlib(home) and not self._project.owns(home) for home in homes)
        return isinstance(owner, type) and is_foreign and hasattr(type(value), "__get__")

    def _restore_tracked_values(self) -> str | None:
        changed = None
        for index, ((name, write), read) in enumerate(zip(self._tracked_values, self._readers)):
            if not _same([read()], [self._readings[index]]):
                changed = f"leaves {name} changed"
                if write:
                    write(self._readings[index])
                self._readings[index] = read()
        return changed

    def _restore_variables(self) -> bool:
        names = self._variables.keys() | self._saved_variables.keys()
        differing = [name for name in names if self._variables.get(name) != self._saved_variables.get(name)]
        differing = [name for name in differing if name != b"PYTEST_CURRENT_TEST"]
        for name in differing:
            if name in self._saved_variables:
                os.environb[name] = self._saved_variables[name]
            else:
                del os.environb[name]
        return bool(differing)

    def _keep(self, name: str, value: object, depth: int) -> None:
        if depth > _DEPTH or id(value) in self._seen:
            return
        self._seen.add(id(value))
        value = value.__func__ if issubclass(type(value), (classmethod, staticmethod)) else value  # type: ignore[attr-defined]
        kind = type(value)
        if kind.__name__ == "_lru_cache_wrapper":
            self._caches.append(value)
        elif kind.__module__ in ("builtins", "collections") and issubclass(kind, (dict, list, set, deque)):
            self._keep_container(name, value, depth)
        elif isinstance(value, FunctionType):
            code = value.__code__
            for parameter, default in zip(code.co_varnames[: code.co_argcount][::-1], (value.__defaults__ or ())[::-1]):
                self._keep(f"{name}.{parameter}", default, depth + 1)
            cells = (value.__closure__ or ()) if self._project.is_source(code.co_filename) else ()
            for variable, cell in zip(code.co_freevars, cells):
                self._keep_cell(f"{name}.{variable}", cell, depth)
        elif kind is itertools.count:
            self._keep_tracked_value(name, value.__repr__, None)
        elif not issubclass(kind, (enum.Enum, enum.EnumMeta, ModuleType)):
            home = sys.modules.get(getattr(value, "__module__", "") if issubclass(kind, type) else kind.__module__)
            if self._project.is_source(file_of(home)):
                self._keep_namespace(name, value, depth)

    def _keep_tracked_value(self, name: str, read: Callable[[], object], write: Callable[[Any], object] | None) -> None:
        self._readings.append(read())
        self._readers.append(read)
        self._tracked_values.append((name, write))

    def _keep_cell(self, name: str, cell: Any, depth: int) -> None:
        with contextlib.suppress(ValueError):  # an empty cell
            write = partial(setattr, cell, "cell_contents")
            self._enclosed.add(name)
            self._keep_tracked_value(name, lambda: cell.cell_contents, write)
            self._keep(name, cell.cell_contents, depth + 1)

    def _keep_container(self, name: str, container: Any, depth: int) -> None:
        if len(container) > LARGEST_WATCHED:
            self._keep_tracked_value(name, container.__len__, None)
        else:
            self._containers.append((name, container, container.copy()))
            for item in list(container.values() if isinstance(container, dict) else container):
                self._keep(name, item, depth + 1)

    def _keep_namespace(self, name: str, owner: object, depth: int) -> None:
        try:
            live = object.__getattribute__(owner, "__dict__") if not isinstance(owner, type) else vars(owner)
        except AttributeError:
            return
        self._namespaces.append((name, owner, live, dict(live)))
        for attribute, value in list(live.items()):
            if not _is_bookkeeping(attribute, value) or attribute == "__init__":
                self._keep(f"{name}.{attribute}", value, depth + 1)


def copy_of_containers(value: Any) -> Any:
    """New lists, dictionaries and sets around the same objects."""
    kind = type(value)
    if kind is dict:
        return {key: copy_of_containers(item) for key, item in value.items()}
    if kind in (list, tuple):
        return kind(map(copy_of_containers, value))
    return set(value) if kind is set else value


def _same(live: Any, saved: Any) -> bool:
    try:
        return bool(live == saved)
    except Exception:  # an array took the place of a value
        return False


def _only_grew(live: Any, saved: Any) -> bool:
    if isinstance(live, dict):
        return all(key in live and live[key] is value for key, value in saved.items())
    return saved <= live if isinstance(live, set) else not saved


def is_watched(value: object) -> bool:
    """Whether a change to this object of a module would be noticed, or none can be made."""
    is_frozen = issubclass(type(value), tuple) or getattr(
        getattr(type(value), "__dataclass_params__", None), "frozen", False
    )
    return is_frozen or not any(vars(base).get("__slots__") for base in type(value).__mro__)


def names_a_cache(name: str) -> bool:
    return "cache" in name.lower() or "memo" in name.lower()


def _is_compiled(value: object) -> bool:
    parts = value if isinstance(value, (list, tuple)) and value else [value]
    return all(isinstance(part, (re.Pattern, struct.Struct, type)) for part in parts)


def _is_bookkeeping(name: object, value: object) -> bool:
    """What the interpreter itself adds: submodules, warning registries, pickling caches."""
    return issubclass(type(value), ModuleType) or (str(name).startswith("__") and str(name).endswith("__"))


def _is_computed_once(owner: object, attribute: str) -> bool:
    """As `cached_property` does, a descriptor of its class has stored the value, or its `__getattr__` has."""
    if _is_looked_up_again(owner, attribute):
        return True
    kinds = (type(vars(base)[attribute]) for base in type(owner).__mro__ if attribute in vars(base))
    kind = next(kinds, object)
    is_method = kind in (FunctionType, staticmethod, classmethod)
    return hasattr(kind, "__get__") and not hasattr(kind, "__set__") and not is_method


def _is_looked_up_again(owner: Any, attribute: str) -> bool:
    """Without the attribute the object gives the same value, as a lazy object of settings does."""
    if isinstance(owner, (type, ModuleType)) or not hasattr(type(owner), "__getattr__"):
        return False
    live = object.__getattribute__(owner, "__dict__")
    if attribute not in live:
        return False
    stored = live.pop(attribute)
    try:
        return _same([getattr(owner, attribute)], [stored])
    except Exception:
        return False
    finally:
        live[attribute] = stored


def _put_back(owner: Any, live: Any, attribute: str, before: object) -> None:
    if isinstance(owner, type) and before is _MISSING:
        type.__delattr__(owner, attribute)
    elif isinstance(owner, type):
        type.__setattr__(owner, attribute, before)
    elif before is _MISSING:
        del live[attribute]
    else:
        live[attribute] = before


def _working_folder() -> str | None:
    try:
        return os.getcwd()
    except FileNotFoundError:
        return None
