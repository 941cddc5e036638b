"""Follows a test into the Python programs that it starts, such as the project's own command.

They are watched, measured and mutated as the test's own process is. Any other program stays forbidden, as does one
that they start in turn.
"""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
from typing import TYPE_CHECKING, Any, TypedDict

from testcraft_runtime import watch
from testcraft_runtime.mutation import probes
from testcraft_runtime.project import RUNTIME, Project

if TYPE_CHECKING:
    from testcraft_runtime.protocol import Violation

VARIABLE = "TESTCRAFT_CHILD"
_HOOKS = os.path.join(os.path.dirname(RUNTIME[:-1]), "child")
_RUN_TARGET = "import sitecustomize; sitecustomize.run_target()"
_SECONDS_TO_END = 0.2
_PLAIN_COMMAND = re.compile(r"[\w./-]+( +[\w./=-]+)*")  # in which a shell has nothing to interpret
STARTS_A_PROCESS = frozenset(("os.exec", "os.fork", "os.forkpty", "os.posix_spawn", "os.system", "subprocess.Popen"))
_numbers = itertools.count()
# By the latest test, each with its report, and whether it is the interpreter itself.
_started: list[tuple[subprocess.Popen[Any], str, bool]] = []


class ChildOrder(TypedDict):
    """What a child process is told, in the variable `VARIABLE`."""

    job: str
    report: str
    mark: int | None
    setting: tuple[int, int]  # the limit of turns, and the mutant


class ChildReport(TypedDict, total=False):
    """What is known of a child process. It writes one key a line."""

    is_followed: bool
    is_running: bool
    hits: list[int]
    turns: int
    arcs: dict[str, list[tuple[int, int]]]
    is_opaque: bool  # it has started a program, or read a file of the project
    violation: Violation | None


class Starting:
    """Tells the guard that a followed program is being started, which it must let through."""

    now = False


def follow(project: Project, job_file: str) -> None:
    popen: Any = subprocess.Popen
    execute = popen._execute_child

    def execute_followed(process: Any, *given: Any) -> None:
        args, executable, preexec_fn, close_fds, pass_fds, cwd, env, startupinfo, flags, shell, *rest = given
        words = [args] if isinstance(args, (str, bytes, os.PathLike)) else list(args)
        if (
            shell
            and project.job.task == "trace"
            and len(words) == 1
            and _PLAIN_COMMAND.fullmatch(os.fsdecode(words[0]))
        ):
            words, shell = [*os.fsdecode(words[0]).split()], False
            executable = None
        program = None if shell or not words or _skips_start_up(words) else _own_program(executable or words[0], env)
        if program is None or (watch.Current.number is None and project.job.task not in ("mutants", "trace")):
            execute(process, *given)
            return
        report = os.path.join(project.job.temp, f"child-{os.getpid()}-{next(_numbers)}")
        if len(words) > 1 and _is_target(project, words[1], cwd):
            words[1:1] = ["-c", _RUN_TARGET]
        env = _environment(os.environ if env is None else env, job_file, report)
        watch.send(watch.Stage.HARMLESS_PROGRAM)  # until it has started, and marks itself
        Starting.now = True
        try:
            execute(
                process, words, program, preexec_fn, close_fds, pass_fds, cwd, env, startupinfo, flags, shell, *rest
            )
        finally:
            Starting.now = False
        _started.append((process, report, os.path.realpath(program) == os.path.realpath(sys.executable)))

    popen._execute_child = execute_followed


def _own_program(name: Any, env: Any) -> str | None:
    """The interpreter that runs the tests, or a script of its environment."""
    folder = os.path.dirname(sys.executable)
    found = shutil.which(os.fsdecode(name), path=os.pathsep.join(os.get_exec_path(env)))
    if found is None or os.path.dirname(found) != folder:
        return None
    if os.path.realpath(found) == os.path.realpath(sys.executable):
        return found
    with open(found, "rb") as script:
        start = script.read(1024)
    return found if start.startswith(b"#!") and os.fsencode(os.path.join(folder, "python")) in start else None


def _skips_start_up(words: list[Any]) -> bool:
    """With these options Python would not run our `sitecustomize`."""
    arguments = map(os.fsdecode, words[1:])
    options = itertools.takewhile(lambda word: word.startswith("-") and word not in ("-c", "-m"), arguments)
    is_python = os.path.basename(os.fsdecode(words[0])).startswith("python")
    return is_python and any(re.match(r"-[a-zA-VY]*[EIS]", option) for option in options)


def _is_target(project: Project, script: Any, folder: Any) -> bool:
    """Python reads a script by itself, past the loader that would mutate it."""
    path = os.path.abspath(os.path.join(os.fsdecode(folder or ""), os.fsdecode(script)))
    return project.job.task == "mutants" and path == project.absolute(project.job.target or "")


def _environment(given: Any, job_file: str, report: str) -> dict[str, str]:
    env = {os.fsdecode(name): os.fsdecode(value) for name, value in given.items()}
    setting = probes.current().turns, probes.current().mutant
    order: ChildOrder = {"job": job_file, "report": report, "mark": watch.Current.number, "setting": setting}
    search_path = os.pathsep.join(filter(None, [_HOOKS, env.get("PYTHONPATH")]))
    return {**env, VARIABLE: json.dumps(order), "PYTHONPATH": search_path, "COVERAGE_CORE": "ctrace"}


def is_started(process_id: int) -> bool:
    return any(process.pid == process_id for process, *_ in _started)


def forget() -> None:
    _started.clear()


def reports() -> list[ChildReport]:
    """The report of each program that the latest test started. It is empty if the program was not followed."""
    found: list[ChildReport] = []
    for process, report, is_interpreter in _started:
        child: ChildReport = {}
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_SECONDS_TO_END)
        with contextlib.suppress(OSError, ValueError), open(report, encoding="utf-8") as lines:
            for line in lines:
                child.update(json.loads(line))
        if not child and is_interpreter and process.returncode:  # it was stopped as it started, and ran nothing
            child["arcs"] = {}
        found.append({**child, "is_running": process.returncode is None})
    return found


def violation_and_leftover() -> tuple[Violation | None, str | None]:
    """The first violation by a started program, and a leftover if one is still running."""
    found = reports()
    unfollowed: Violation = {"what": "starts another program", "allow": "processes", "place": None}
    tried = (child.get("violation") if "is_followed" in child else unfollowed for child in found)
    is_running = any(child["is_running"] for child in found)
    return next(filter(None, tried), None), "leaves a program running" if is_running else None
