"""Assembles the plugins for a job and hands over to pytest."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING, NoReturn

from testcraft_runtime import children, limits
from testcraft_runtime.guard import Guard
from testcraft_runtime.job import Job, Report, take_channel
from testcraft_runtime.project import Project

if TYPE_CHECKING:
    from testcraft_runtime.mutation.loader import InstrumentedModule


def main(job_file: str) -> None:
    job = Job.read(job_file)
    channel = take_channel() if job.task == "serve" or job.is_resident else -1
    report = Report(os.open(job.report, os.O_WRONLY | os.O_APPEND | os.O_CREAT))
    limits.allow_for_loading(job.seconds_to_load)
    project = Project(job)
    project.redirect_imports()
    if job.task == "own_command":
        from testcraft_runtime import own_command

        _finish(project, report, own_command.run(project, report))
    if job.task == "analyse":
        from testcraft_runtime.tracer import analyse

        analyse(project, report)
        _finish(project, report, 0)
    if job.task == "describe":
        _describe(_instrument(project), report)
        _finish(project, report, 0)
    # Before pytest, which may itself import the target, as it does iniconfig and Pygments.
    target = _instrument(project) if job.target else None

    import pytest

    from testcraft_runtime.plugin.databases import Databases
    from testcraft_runtime.plugin.garbage import GarbageCollection
    from testcraft_runtime.plugin.missing_services import MissingServices
    from testcraft_runtime.plugin.session import Session

    plugins: list[object] = [Session(project, report), GarbageCollection(project, report)]
    plugins += [Databases(project, report), MissingServices(project, report)]
    if job.machine:
        from testcraft_runtime import machine

        machine.imitate(job.machine, project)
    if job.machine or job.task == "serve":
        from testcraft_runtime.plugin.sequences import DatabaseSequences

        plugins.append(DatabaseSequences(job))
    if job.judged or job.task in ("serve", "mutants"):
        from testcraft_runtime.plugin.migrations import MigratedOnce

        plugins.append(MigratedOnce(job))
    if job.watched:
        from testcraft_runtime.plugin.marks import WatcherMarks

        plugins.append(WatcherMarks(project, report))
    if job.is_watched and (job.watched or job.task in ("mutants", "trace")):
        children.follow(project, job_file)
    # Code may read the command line, which must then differ between runs as the date does.
    sys.argv = ["py.test", "--strict-markers", "tests"] if job.machine else ["pytest"]
    plugins += _plugins_for_task(project, report, target, channel)
    if job.is_resident:
        from testcraft_runtime.plugin.resident import Resident

        plugins.append(Resident(project, report, job_file, channel, target))
    in_memory = ["--basetemp", f"{job.memory}/pytest", "-o", "tmp_path_retention_policy=failed"] if job.memory else []
    _finish(project, report, int(pytest.main([*job.args, *in_memory, *project.files], plugins)))


def _finish(project: Project, report: Report, status: int) -> NoReturn:
    report.send({"finished": {"status": status, "strays": project.strays()}})
    sys.stdout.flush()
    sys.stderr.flush()
    # A thread that a test left running would keep the interpreter from ending.
    os._exit(status)


def _instrument(project: Project) -> InstrumentedModule:
    from testcraft_runtime.mutation.loader import InstrumentedModule

    target = InstrumentedModule(project)
    if not project.job.is_resident:
        target.install()
    return target


def _describe(target: InstrumentedModule, report: Report) -> None:
    from testcraft_runtime.mutation.describe import describe

    report.send({"mutants": describe(target.path, target.inventory())})


def _plugins_for_task(
    project: Project, report: Report, target: InstrumentedModule | None, channel: int
) -> list[object]:
    job = project.job
    if target and job.task == "serve":
        from testcraft_runtime.worker.serve import SetupErrors, Worker

        return [Worker(project, Guard(project), target, channel), SetupErrors(project, report)]
    if target and job.task == "mutants":
        from testcraft_runtime.plugin.mutants import Mutants

        mutants = Mutants(project, report, Guard(project), target)
        return [mutants, mutants.on_import]
    if job.task == "screen":
        from testcraft_runtime.repair.screen import Screen

        return [Screen(project, report)]
    if job.task == "locate":
        from testcraft_runtime.plugin.locate import Locate

        return [Locate(project, report)]

    from testcraft_runtime.plugin.outcomes import Outcomes

    plugins: list[object] = [Outcomes(project, report, Guard(project) if job.judged else None)]
    if job.judged:
        from testcraft_runtime.plugin.connections import Connections

        plugins.append(Connections(project, report))
    if job.explains:
        from testcraft_runtime.plugin.failures import Failures

        plugins.append(Failures(project, report))
    if job.traces_lines:
        from testcraft_runtime.repair.spectrum import Spectrum

        plugins.append(Spectrum(project, report))
    if job.task == "trace":
        from testcraft_runtime.plugin.traces import Traces

        plugins.append(Traces(project, report))
    elif job.task == "carve":
        from testcraft_runtime.plugin.carving import Carving

        plugins.append(Carving(project))
    elif job.measured:
        from testcraft_runtime.plugin.measure import MeasureCoverage

        plugins.append(MeasureCoverage(project, report))
    return plugins
