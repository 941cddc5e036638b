"""Background tasks of Celery, RQ and huey: a test calls a task directly, and records those that the code sends."""

from __future__ import annotations

import ast
import functools
import re
import sys
from typing import Any, NamedTuple, NoReturn

from testcraft_runtime.syntax import nodes_in
from testcraft_runtime.worker.builder import CatalogBuilder

_RECORDER = '''\
@pytest.fixture(autouse=True)
def {name}(monkeypatch):
    """Records each task in place of sending it to the broker."""
    sent = []

    def record(task, args, kwargs, **options):
        parts = {{"task": task, "args": list(args or ()), "kwargs": kwargs, **options}}
        sent.append({{key: value for key, value in parts.items() if value}})

STAND_INS    return sent
'''
_CELERY = """\
    def send_task(app, name, args=None, kwargs=None, countdown=None, **options):
        record(name, args, kwargs, countdown=countdown, queue=options.get("queue"))
        return {celery.result@EagerResult}(f"task-{{len(sent)}}", None, "PENDING")

    monkeypatch.setattr("celery.Celery.send_task", send_task)
"""
_RQ = """\
    def enqueue_job(queue, job, *args, **options):
        record(job.func_name, job.args, job.kwargs, queue=queue.name)
        return job

    monkeypatch.setattr("rq.Queue.enqueue_job", enqueue_job)
    monkeypatch.setattr("rq.Queue.schedule_job", enqueue_job)
"""
_HUEY = """\
    def enqueue(huey, task):
        record(task.name, task.args, task.kwargs)
        return {huey.api@Result}(huey, task)

    monkeypatch.setattr("huey.api.Huey.enqueue", enqueue)
"""
_HOLDS_TASKS = re.compile(r"\b(tasks?|jobs?|celery|rq|django_rq|huey|workers?|queues?)\b")


class _Library(NamedTuple):
    module: str
    kind: str
    last_stops: tuple[str, ...]  # every task passes one of these methods on its way to the broker
    sending: str  # a pattern for source that may send a task
    stand_in: str


_LIBRARIES = (
    _Library("celery", "Celery", ("send_task",), r"\.(delay|apply_async)(_on_commit)?\b|\bsend_task\b", _CELERY),
    _Library("rq", "Queue", ("enqueue_job", "schedule_job"), r"\.(delay|enqueue\w*)\b", _RQ),
    # A plain call sends one of huey's tasks.
    _Library("huey.api", "Huey", ("enqueue",), r"huey\b|\b(tasks|jobs)\b", _HUEY),
)


def direct_call(name: str, value: Any) -> tuple[str, object] | None:
    """For a task: the path by which a test runs it at once, and its function. RQ's tasks are plain functions."""
    homes = {base.__module__ for base in type(value).__mro__}
    try:
        if "huey.api" in homes:
            return f"{name}.call_local", value.func
        return (name, value.run) if homes & {"celery.local", "celery.app.task"} else None
    except Exception:  # another of the library's objects
        return None


def add_recorder(builder: CatalogBuilder) -> None:
    """Every test has the recorder, so that none would reach a broker even after a change to the code."""
    _import_late_modules(builder)
    loaded = [library for library in _LIBRARIES if library.module in sys.modules]
    for library in loaded:
        for method in library.last_stops:
            setattr(getattr(sys.modules[library.module], library.kind), method, _refuse)
    # In an application, a signal's receiver may send a task whenever a row is saved.
    anywhere = builder.files.modules_with if builder.is_application else builder.related.mentions
    stand_ins = "\n".join(library.stand_in for library in loaded if anywhere(library.sending))
    if stand_ins:
        source = _RECORDER.replace("STAND_INS", stand_ins)
        builder.standing_fixtures.append(builder.helpers.define_name("sent_tasks", source))


def _refuse(*_: object, **__: object) -> NoReturn:
    """Stops a case without the recorder at once, and not after the library's retries."""
    sys.audit("testcraft.send_task")
    raise ConnectionRefusedError


def _import_late_modules(builder: CatalogBuilder) -> None:
    """To avoid a cycle, tasks are often imported inside the function that sends them."""
    for function in builder.related.reached:
        for statement in nodes_in(function.node, ast.ImportFrom):
            if _HOLDS_TASKS.search(ast.unparse(statement)):
                names = [alias.name for alias in statement.names]
                load = functools.partial(__import__, statement.module or "", vars(function.module))
                builder.attempt(functools.partial(load, fromlist=names, level=statement.level))
