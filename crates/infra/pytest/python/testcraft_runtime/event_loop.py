"""Notices a test that takes away the thread's event loop, as `asyncio.run` does, and puts the loop back."""

from __future__ import annotations

import sys
from typing import Any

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
