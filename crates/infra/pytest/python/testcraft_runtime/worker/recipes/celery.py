"""Celery: a task that is called directly and asks to be retried raises the error that it gave."""

from __future__ import annotations

from testcraft_runtime import errors
from testcraft_runtime.project import file_of
from testcraft_runtime.protocol import Outcome
from testcraft_runtime.worker import exceptions
from testcraft_runtime.worker.recipes import Recipe


class Celery(Recipe):
    """`tasks.py` has what Celery shares with other queues."""

    def classify(self, error: BaseException) -> Outcome | None:
        entries, literals = errors.tracebacks(error), self.builder.literals
        for caller, called in zip(entries, entries[1:]):
            place = called.tb_frame.f_globals.get("__name__"), called.tb_frame.f_code.co_name
            is_asked = place == ("celery.app.task", "retry") and errors.file_at(caller) == file_of(self.builder.module)
            # An error that was raised before the retry is judged by where it came from.
            is_new = entries[-1].tb_frame.f_globals.get("__name__", "").startswith("celery.")
            if is_asked and is_new and (symbol := literals.symbol(type(error))):
                message = None if symbol["module"].startswith("celery") else exceptions.own_message(error, literals)
                return {"raised": {"class": symbol, "message": message, "line": caller.tb_lineno}}
        return None
