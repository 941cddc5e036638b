"""Runs first in a Python program that a test has started. `testcraft_runtime.children` is the other side."""

from __future__ import annotations

import atexit
import contextlib
import importlib
import json
import os
import signal
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from testcraft_runtime.children import ChildOrder, ChildReport
    from testcraft_runtime.project import Project


_HERE = os.path.dirname(__file__)
_LOADERS = ("importlib._bootstrap", "_frozen_importlib", "zipimport", "coverage")
_target: Any = None
_at_end: list[Callable[[], None]] = []


def _follow(order: ChildOrder) -> None:
    global _target
    from launch import keep_bytecode_in

    from testcraft_runtime import machine, watch
    from testcraft_runtime.guard import Guard
    from testcraft_runtime.job import Channel, Job
    from testcraft_runtime.mutation import probes
    from testcraft_runtime.project import Project

    project = Project(Job.read(order["job"]))
    job = project.job
    report: Channel[ChildReport] = Channel(os.open(order["report"], os.O_WRONLY | os.O_APPEND | os.O_CREAT))
    keep_bytecode_in(job.bytecode)
    project.redirect_imports()
    if job.machine:
        machine.imitate(job.machine, project)
    if job.target:
        from testcraft_runtime.mutation.loader import InstrumentedModule

        _target = InstrumentedModule(project)
        _target.install()
        probes.start(probes.Setting(*order["setting"]))
        _at_end.append(lambda: report.send({"hits": sorted(probes.hits)}))
        _at_end.append(lambda: report.send({"turns": probes.turns_taken()}))
    if job.measured or job.task == "trace":
        from testcraft_runtime.tracer import arcs_of, start_coverage

        tracer = start_coverage(project, branch=True)
        _at_end.append(lambda: report.send({"arcs": arcs_of(tracer)}))
    if job.task == "trace":
        _notice_what_is_not_traced(project, lambda: report.send({"is_opaque": True}))
    if job.judged:
        guard = Guard(project)
        guard.on_violation = lambda: report.send({"violation": guard.violation})
        guard.start(importing=True)
    atexit.register(_report_at_end)
    signal.signal(signal.SIGTERM, _terminate)
    report.send({"is_followed": True})
    if order["mark"] is not None:
        watch.Current.number = order["mark"]
        watch.follow_imports(project)
        watch.enter(watch.Stage.TEST)


def _notice_what_is_not_traced(project: Project, tell: Callable[[], None]) -> None:
    from testcraft_runtime.children import STARTS_A_PROCESS

    def audit(event: str, args: tuple[Any, ...]) -> None:
        if event in STARTS_A_PROCESS:
            tell()
        elif event in ("open", "os.listdir", "os.scandir"):
            with contextlib.suppress(Exception):  # a descriptor, or a working folder that is gone
                caller = sys._getframe().f_back  # none as Python opens its script
                is_import = caller and str(caller.f_globals.get("__name__")).startswith(_LOADERS)
                if not is_import and project.owns(os.path.join(os.path.abspath(os.fsdecode(args[0] or ".")), "")):
                    tell()

    sys.addaudithook(audit)


def _report_at_end() -> None:
    while _at_end:
        _at_end.pop()()


def _terminate(number: int, _: object) -> None:
    """A test stops its server this way, which would skip the exit handlers."""
    _report_at_end()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


def run_target() -> None:
    """As `python SCRIPT` would, but with the mutants compiled in."""
    del sys.argv[0]
    sys.path[0] = os.path.dirname(_target.path)
    names = vars(sys.modules["__main__"])
    names["__file__"] = _target.path
    exec(_target.load(), names)


def _run_shadowed_sitecustomize() -> None:
    """The environment may have a `sitecustomize` of its own."""
    this_module = sys.modules.pop(__name__)
    with contextlib.suppress(ImportError):
        importlib.import_module(__name__)
    sys.modules[__name__] = this_module


sys.dont_write_bytecode = True
sys.path.remove(_HERE)
_run_shadowed_sitecustomize()
if "TESTCRAFT_CHILD" in os.environ:
    sys.path.insert(0, os.path.dirname(_HERE))
    _follow(json.loads(os.environ.pop("TESTCRAFT_CHILD")))
    sys.path.remove(os.path.dirname(_HERE))
    del sys.modules["launch"]
