"""Follows the frames of some files as they run."""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any


@contextlib.contextmanager
def following(
    is_wanted: Callable[[str], bool], note: Callable[[FrameType, str, Any], None], *, with_lines: bool = False
) -> Iterator[None]:
    """`note` gets the events of `sys.settrace`, in the threads that start meanwhile too."""

    def on_call(frame: FrameType, *_: object) -> Any:
        # Reading the frame's code would call the guard's audit hook each time.
        if not is_wanted(frame.f_globals.get("__file__") or ""):
            return None
        frame.f_trace_lines = with_lines
        return on_event

    def on_event(frame: FrameType, event: str, details: Any) -> Any:
        note(frame, event, details)
        return on_event

    before, in_threads = sys.gettrace(), vars(threading)["_trace_hook"]
    sys.settrace(on_call)
    threading.settrace(on_call)
    try:
        yield
    finally:
        sys.settrace(before)
        threading.settrace(in_threads)
