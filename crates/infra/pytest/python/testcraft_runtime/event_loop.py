"""Notices a test that takes away the thread's event loop, as `asyncio.run` does, and puts the loop back."""

from __future__ import annotations

import functools
import glob
import os
import sys
from typing import Any

from testcraft_runtime.project import text_of

LOST = "leaves the thread without its event loop"


def current() -> tuple[Any, bool]:
    """The loop, and whether asyncio has stopped making one on demand."""
    holder = _holder()
    return getattr(holder, "_loop", None), getattr(holder, "_set_called", False)


def restore(saved: tuple[Any, bool]) -> str | None:
    now = current()
    if now == saved:
        return None
    was_made_on_demand = saved[0] is None and now[0] is not None and not now[0].is_closed()
    if was_made_on_demand or _holder() is None:
        return None
    _holder()._loop, _holder()._set_called = saved
    return LOST


def _holder() -> Any:
    # The public way to ask makes a loop, or warns.
    return getattr(getattr(sys.modules.get("asyncio.events"), "_event_loop_policy", None), "_local", None)


@functools.cache
def is_asked_for(project_folder: str) -> bool:
    """Whether any code of the project could notice that the thread has no loop."""
    files = glob.iglob(os.path.join(glob.escape(project_folder), "**", "*.py"), recursive=True)
    return any("get_event_loop(" in text_of(file) for file in files)
