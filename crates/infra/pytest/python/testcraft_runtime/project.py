"""Tells the project's own code from everything else, and makes imports find the scratch copy."""

from __future__ import annotations

import contextlib
import functools
import gc
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import TYPE_CHECKING, Any

from testcraft_runtime.job import Job

if TYPE_CHECKING:
    from testcraft_runtime.protocol import Place

RUNTIME = os.path.dirname(__file__) + os.sep
STDLIB = os.path.dirname(os.__file__) + os.sep
_now = time.perf_counter  # before a test stops the clock


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def is_stdlib(filename: str) -> bool:
    return filename.startswith("<frozen") or (filename.startswith(STDLIB) and "-packages" not in filename)


def stack(frame: FrameType | None) -> Iterator[FrameType]:
    """The frame, then those that called it."""
    while frame is not None:
        yield frame
        frame = frame.f_back


def package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


class Project:
    """The scratch copy of the user's project, as a job describes it."""

    def __init__(self, job: Job) -> None:
        self._prefix = job.copy + os.sep
        self.take(job)

    def take(self, job: Job) -> None:
        """A resident process gets one job after another, so no plugin keeps what differs between them."""
        self.job = job
        self.job_began = _now()
        self.test_files = set(job.judged)  # whatever they are called
        self.files = list(map(self.absolute, job.files))
        self.judged_files = list(map(self.absolute, job.judged))
        self.watched_files = list(map(self.absolute, job.watched))

    def owns(self, filename: str) -> bool:
        return filename.startswith(self._prefix)

    def is_source(self, filename: str) -> bool:
        """The project's code, apart from its tests."""
        name = os.path.basename(filename)
        is_test = name.startswith("test_") or name.endswith("_test.py") or name == "conftest.py"
        return self.owns(filename) and not is_test

    def is_test_code(self, filename: str) -> bool:
        """A test file, or a helper in a folder of tests."""
        path = self.relative(filename)
        is_helper = not {"tests", "test"}.isdisjoint(path.split(os.sep)[:-1]) or path.endswith("tests.py")
        is_named_so = not self.is_source(filename) or is_helper or path in self.test_files
        return self.owns(filename) and is_named_so and path != self.job.target

    def relative(self, filename: str) -> str:
        return filename[len(self._prefix) :]

    def absolute(self, path: str) -> str:
        return os.path.join(self.job.copy, path)

    def modules(self, *, with_tests: bool = False) -> list[ModuleType]:
        """The source modules that are loaded, by name."""
        loaded = sorted(sys.modules.items(), key=lambda item: item[0])
        is_wanted = self.owns if with_tests else self.is_source
        return [module for _, module in loaded if is_wanted(file_of(module))]

    def place(self, frame: FrameType | None) -> Place | None:
        """The innermost line of the project's source on the stack."""
        frames = (caller for caller in stack(frame) if self.is_source(caller.f_code.co_filename))
        return next((self.place_at(caller.f_code.co_filename, caller.f_lineno) for caller in frames), None)

    def place_at(self, filename: str, line: int | None) -> Place:
        return {"path": self.relative(filename), "line": line or 0}

    def strays(self) -> list[str]:
        """Project modules that came from the user's repository instead of the copy. A built one is the same in both."""
        files = {name: file_of(module) for name, module in list(sys.modules.items())}
        return sorted(name for name, file in files.items() if self._in_copy(file) and not file.endswith(".so"))

    def redirect_imports(self) -> None:
        """An editable install points at the user's repository; point it at the copy."""
        sys.path[:] = [*self.job.extra_paths, *(self._in_copy(entry) or entry for entry in sys.path)]
        sys.path.extend(self.job.tools)
        locations = {name: self._in_copy(locate(name) or "") for name in self.job.packages}
        sys.meta_path.insert(0, _CopyFinder({name: os.path.dirname(path) for name, path in locations.items() if path}))

    def _in_copy(self, path: str) -> str | None:
        if not os.path.isabs(path) or "-packages" in path or is_stdlib(path):
            return None
        path = os.path.realpath(path)
        if not is_within(path, self.job.original) or is_within(path, self.job.copy):
            return None
        copied = os.path.normpath(os.path.join(self.job.copy, os.path.relpath(path, self.job.original)))
        return copied if os.path.exists(copied) else None


class _CopyFinder:
    def __init__(self, homes: dict[str, str]) -> None:
        self._homes = homes

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [self._homes[name]]) if name in self._homes else None


def substitute_code(filename: str, load: Callable[[], CodeType]) -> None:
    """From now on, an import of the file runs the code that `load` gives."""
    loader: Any = SourceFileLoader
    get_code = loader.get_code
    loader.get_code = lambda instance, name: load() if instance.path == filename else get_code(instance, name)


def live_functions(filename: str) -> dict[tuple[str, int], list[FunctionType]]:
    """The file's functions, by the name and the first line of their code."""
    gc.unfreeze()  # which would hide them
    found: dict[tuple[str, int], list[FunctionType]] = {}
    for each in gc.get_objects():
        if type(each) is FunctionType and each.__code__.co_filename == filename:
            found.setdefault((each.__code__.co_name, each.__code__.co_firstlineno), []).append(each)
    return found


def namespace_of(value: object) -> Any:
    """Its `__dict__`. A lazy module or object would set itself up on any ordinary access."""
    try:
        return object.__getattribute__(value, "__dict__")
    except (AttributeError, TypeError):
        return {}


def file_of(module: object) -> str:
    found = namespace_of(module).get("__file__")
    return found if isinstance(found, str) else ""


def is_hidden(module: str) -> bool:
    """Whether its package holds something else under its name, such as its blueprint. A dotted name then misses it."""
    package, _, name = module.rpartition(".")
    held = namespace_of(sys.modules.get(package)).get(name, sys.modules.get(module))
    return module in sys.modules and (held is not sys.modules[module] or is_hidden(package))


def locate(name: str) -> str | None:
    """The folder or file that a top-level name would be imported from."""
    try:
        spec = find_spec(name)
    except (ImportError, ValueError):
        return None
    return next(iter(spec.submodule_search_locations or ()), spec.origin) if spec else None


@functools.cache
def text_of(filename: str) -> str:
    """Enough to look for a name in."""
    with contextlib.suppress(OSError), open(filename, encoding="utf-8", errors="replace") as handle:
        return handle.read()
    return ""
