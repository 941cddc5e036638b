"""Records what each test, and the import of each file, runs and reads. testcraft keeps that to choose tests by."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from importlib.machinery import SourceFileLoader
from types import FrameType, ModuleType
from typing import TYPE_CHECKING, Any

import pytest

from testcraft_runtime import children
from testcraft_runtime.job import Report
from testcraft_runtime.plugin.session import Plugin, id_of, path_of
from testcraft_runtime.project import Project, stack
from testcraft_runtime.tracer import start_coverage

if TYPE_CHECKING:
    from testcraft_runtime.protocol import TraceOwner

Arcs = dict[str, set[tuple[int, int]]]

_WRITES = os.O_WRONLY | os.O_RDWR
# These read a source file in order to run it, to quote it in a traceback, or to measure it.
_READERS_OF_SOURCE = ("importlib", "_frozen_importlib", "zipimport", "coverage", "_pytest", "testcraft_runtime")
_abspath, _getframe = os.path.abspath, sys._getframe  # before a test patches them


@dataclass
class _Trace:
    arcs: Arcs = field(default_factory=dict)
    reads: set[str] = field(default_factory=set)
    is_opaque: bool = False  # it ran code that the tracer did not see

    def add_arcs(self, arcs: Any) -> None:
        for file, pairs in arcs.items():
            self.arcs.setdefault(file, set()).update(pairs)

    def include(self, other: _Trace) -> None:
        self.add_arcs(other.arcs)
        self.reads |= other.reads
        self.is_opaque |= other.is_opaque


class Traces(Plugin):
    """A plugin that divides coverage.py's arcs among the tests, the imports and the start of the run."""

    def __init__(self, project: Project, report: Report) -> None:
        super().__init__(project, report)
        self._open = [_Trace()]  # the start, and then whatever is under way
        self._collecting = ""
        self._test = ""
        self._unsent: list[tuple[TraceOwner, _Trace]] = []
        self._fixtures: dict[str, _Trace] = {}
        self._visits: dict[tuple[str, frozenset[tuple[int, int]]], int] = {}
        self._coverage = start_coverage(project, branch=True)
        # Its database would take longer than most tests.
        vars(self._coverage.get_data())["add_arcs"] = lambda arcs: self._open[-1].add_arcs(arcs)
        self._follow_imports()
        sys.addaudithook(self._audit)

    @contextlib.contextmanager
    def _tracing(self, trace: _Trace) -> Iterator[None]:
        self._coverage.switch_context("")
        self._open.append(trace)
        try:
            yield
        finally:
            self._coverage.switch_context("")
            # Another thread may have begun an import meanwhile.
            self._open = [other for other in self._open if other is not trace]

    def _follow_imports(self) -> None:
        loader: Any = SourceFileLoader
        execute, process = loader.exec_module, os.getpid()
        get_process = os.getpid

        def exec_module(instance: SourceFileLoader, module: ModuleType) -> None:
            if not self._project.owns(str(instance.path)) or get_process() != process:
                execute(instance, module)
                return
            trace, path = _Trace(), self._project.relative(str(instance.path))
            self._unsent.append(({"import": {"path": path, "by": self._test or self._collecting}}, trace))
            try:
                with self._tracing(trace):
                    execute(instance, module)
            finally:
                if self._test:  # it may import the module anew, and check what that does
                    self._open[-1].include(trace)

        # Warnings and tracebacks skip frames with this name.
        exec_module.__code__ = exec_module.__code__.replace(co_filename=execute.__code__.co_filename)
        loader.exec_module = exec_module

    def _audit(self, event: str, args: tuple[Any, ...]) -> None:
        if event in children.STARTS_A_PROCESS:
            # Only a test's own programs are asked for their reports.
            self._open[-1].is_opaque |= not (children.Starting.now and self._test and len(self._open) == 2)
        elif event in ("os.listdir", "os.scandir") and not isinstance(args[0], int):
            with contextlib.suppress(Exception):
                folder = os.path.join(_abspath(os.fsdecode(args[0] or ".")), "")
                if self._project.owns(folder) and self._is_for_the_project(_getframe(1)):
                    self._open[-1].reads.add(self._project.relative(folder).rstrip("/"))
        elif event == "open" and not isinstance(args[0], int) and not (args[2] or 0) & _WRITES:
            with contextlib.suppress(Exception):  # the working folder may be gone
                path = _abspath(os.fsdecode(args[0]))
                reader = str(_getframe(1).f_globals.get("__name__"))
                is_loaded = path.endswith((".py", ".pyc")) and reader.startswith(_READERS_OF_SOURCE)
                if self._project.owns(path) and not is_loaded:
                    self._open[-1].reads.add(self._project.relative(path))

    def _is_for_the_project(self, caller: FrameType) -> bool:
        """Each import, and pytest itself, lists folders too."""
        for frame in stack(caller):
            name = str(frame.f_globals.get("__name__"))
            if name.startswith(_READERS_OF_SOURCE) and not name.startswith("importlib.resources"):
                return False
            if self._project.owns(frame.f_code.co_filename):
                return True
        return False

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._open[-1].is_opaque |= _may_run_next_time(report)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> None:
        """A test may also ask for a fixture as it runs."""
        for name in getattr(getattr(item, "_request", None) or item, "fixturenames", ()):
            self._open[-1].include(self._fixtures.get(name, _Trace()))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        """What collecting a file runs, as for a table of parameters, counts as part of its import."""
        if not any(isinstance(node, pytest.File) for node in collector.listchain()):
            yield
            return
        trace, path = _Trace(), path_of(self._project, collector)
        self._collecting = path
        with self._tracing(trace):
            outcome = yield
        trace.is_opaque |= not outcome.excinfo and _may_run_next_time(outcome.get_result())
        self._collecting = ""
        self._unsent.append(({"import": {"path": path, "by": path}}, trace))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, None]:
        if fixturedef.scope == "function":
            yield
            return
        trace = _Trace()
        with self._tracing(trace):
            yield
        self._fixtures.setdefault(fixturedef.argname, _Trace()).include(trace)
        self._open[-1].include(trace)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, None]:
        trace, tracer, self._test = _Trace(), sys.gettrace(), id_of(self._project, item)
        with self._tracing(trace):
            yield
        if sys.gettrace() is not tracer:
            trace.is_opaque = True
            sys.settrace(tracer)
        for child in children.reports():
            trace.is_opaque |= "arcs" not in child or "is_opaque" in child
            trace.add_arcs({file: map(tuple, pairs) for file, pairs in child.get("arcs", {}).items()})
        self._unsent.append(({"test": self._test}, trace))
        self._test = ""
        self._send()

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self) -> None:
        self._coverage.switch_context("")
        self._coverage.stop()
        self._unsent.append(({"import": {"path": "", "by": ""}}, self._open[0]))
        self._send()

    def _send(self) -> None:
        """Only between tests, since a test may have patched what sending needs."""
        unsent, self._unsent = self._unsent, []
        for owner, trace in unsent:
            files = (entry for entry in trace.arcs.items() if entry[1] and self._project.owns(entry[0]))
            visits = [self._number_of(file, frozenset(arcs)) for file, arcs in files]
            reads, is_opaque = sorted(trace.reads), trace.is_opaque
            self._report.send({"trace": {"owner": owner, "visits": visits, "reads": reads, "is_opaque": is_opaque}})

    def _number_of(self, file: str, arcs: frozenset[tuple[int, int]]) -> int:
        """Many tests take the same way through a file, so each way is sent once."""
        if (file, arcs) not in self._visits:
            self._visits[file, arcs] = len(self._visits)
            self._report.send({"visit": {"path": self._project.relative(file), "arcs": list(arcs)}})
        return self._visits[file, arcs]


def _may_run_next_time(report: pytest.TestReport | pytest.CollectReport) -> bool:
    """A missing program or server may come back unseen. A package that gets installed is noticed."""
    return report.skipped and not hasattr(report, "wasxfail") and "could not import" not in str(report.longrepr)
