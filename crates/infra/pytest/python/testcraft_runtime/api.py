"""For the probes of `generate --api`: records each answer, and puts back what the request changed in the modules."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import sys
import traceback
from collections import deque
from collections.abc import Iterator
from types import ModuleType, SimpleNamespace
from typing import Any

import pytest

from testcraft_runtime.errors import message_of
from testcraft_runtime.project import file_of
from testcraft_runtime.protocol import Answer, ChangedState, Place

_LONGEST_BODY = 1 << 20
_DEPTH = 5
_MISSING = object()
# A module's name, and the attributes that lead from it.
_Path = tuple[str, ...]


class Distorted:
    """A response with one wrong part. It has the attributes of every supported framework's response."""

    def __init__(self, status_code: int, text: str) -> None:
        self.status_code, self.text, self.content = status_code, text, text.encode()
        self.headers = {"Location": text}

    def json(self) -> Any:
        return json.loads(self.text)

    get_json = json


class Recorder:
    """Collects the answers that one probe gets from the application."""

    def __init__(self, copy: str) -> None:
        self._prefix = copy + os.sep
        self.answers: list[Answer] = []

    @contextlib.contextmanager
    def answer(self, number: int, client: Any) -> Iterator[SimpleNamespace]:
        """The block sets `response`, or raises what the application does."""
        if hasattr(client, "application"):  # Flask would show only its page for errors
            client.application.config["PROPAGATE_EXCEPTIONS"] = True
        recorded = SimpleNamespace()
        try:
            yield recorded
        except Exception as error:
            self.answers.append({**self._failure(error), "number": number})
        else:
            self.answers.append({**_described(recorded.response), "number": number})

    def document(self, client: Any) -> None:
        self.answers.append({"number": 0, "text": json.dumps(client.app.openapi())})

    def is_source(self, filename: str) -> bool:
        parts = filename[len(self._prefix) :].split(os.sep)
        is_test = parts[-1].startswith("test_") or parts[-1] == "conftest.py" or "tests" in parts
        return filename.startswith(self._prefix) and not is_test

    def _failure(self, error: Exception) -> Answer:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if self.is_source(frame.filename)]
        place: Place | None = None
        if frames:
            place = {"path": frames[-1].filename[len(self._prefix) :], "line": frames[-1].lineno or 0}
        message = message_of(error).replace(self._prefix, "").partition("\n")[0][:200]
        return {"error": f"raises {type(error).__name__}: {message}".rstrip(": "), "place": place}


def _described(response: Any) -> Answer:
    body = response.get_data() if hasattr(response, "get_data") else getattr(response, "content", b"")
    return {
        "status": response.status_code,
        "media_type": response.headers.get("Content-Type", ""),
        "location": response.headers.get("Location", ""),
        "text": body[:_LONGEST_BODY].decode(errors="replace"),
        "is_cut_short": len(body) > _LONGEST_BODY,
    }


class _Snapshot:
    """What the project's modules hold. Each object is known by the dotted path that a test could name it with."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._seen: set[int] = set()
        self._containers: list[tuple[_Path, Any, Any]] = []
        # Each entry also has the path of the container that holds the object, if there is one.
        self._namespaces: list[tuple[_Path, _Path | None, Any, dict[str, Any]]] = []
        self._counters: list[tuple[_Path, Any, object]] = []
        for name, module in sorted(sys.modules.items(), key=lambda item: item[0]):
            if recorder.is_source(file_of(module)):
                self._keep_namespace((name,), None, module, 0)

    def restore(self) -> Iterator[ChangedState]:
        for path, live, saved in self._containers:
            if _identities(live) != _identities(saved):
                live.clear()
                (live.extend if isinstance(live, (list, deque)) else live.update)(saved)
                yield _state(path, is_container=True)
        for path, owner, original in self._counters:
            if repr(getattr(owner, path[-1])) != repr(original):
                yield _state(path, initial=f"itertools.{original!r}")
            _bind(owner, path[-1], original)
        for path, holder, owner, saved in self._namespaces:
            for name, before in saved.items():
                if vars(owner).get(name, _MISSING) is not before:
                    _bind(owner, name, before)
                    is_plain = before is None or type(before) in (bool, int)
                    initial = repr(before) if is_plain else None
                    yield _state(holder, is_container=True) if holder else _state((*path, name), initial=initial)

    def _keep(self, path: _Path, holder: _Path | None, value: Any, depth: int) -> None:
        if depth > _DEPTH or id(value) in self._seen or isinstance(value, ModuleType):
            return
        self._seen.add(id(value))
        kind = type(value)
        home = sys.modules.get(getattr(value, "__module__", "") if issubclass(kind, type) else kind.__module__)
        if kind.__module__ in ("builtins", "collections") and issubclass(kind, (dict, list, set, deque)):
            self._containers.append((holder or path, value, value.copy()))
            for item in list(value.values() if isinstance(value, dict) else value):
                self._keep(path, holder or path, item, depth + 1)
        elif kind.__name__ in ("FastAPI", "Starlette") and not holder:
            self._keep_namespace((*path, "state"), None, value.state, depth)
        elif self._recorder.is_source(file_of(home)) and hasattr(value, "__dict__"):
            self._keep_namespace(path, holder, value, depth)

    def _keep_namespace(self, path: _Path, holder: _Path | None, owner: Any, depth: int) -> None:
        named = {name: value for name, value in vars(owner).items() if name.isidentifier() and name[:2] != "__"}
        self._namespaces.append((path, holder, owner, named))
        for name, value in named.items():
            if type(value) is itertools.count and not holder:
                # It cannot be wound back, so the request uses up a copy.
                self._counters.append(((*path, name), owner, value))
                _bind(owner, name, itertools.count(*json.loads(f"[{repr(value)[len('count(') : -1]}]")))
            else:
                self._keep((*path, name), holder, value, depth + 1)


def _bind(owner: Any, name: str, value: object) -> None:
    (setattr if isinstance(owner, type) else object.__setattr__)(owner, name, value)


def _identities(container: Any) -> list[int]:
    parts = [*container, *container.values()] if isinstance(container, dict) else container
    return sorted(map(id, parts)) if isinstance(container, set) else list(map(id, parts))


def _state(path: _Path, *, is_container: bool = False, initial: str | None = None) -> ChangedState:
    return {"module": path[0], "path": path[1:], "is_container": is_container, "initial": initial}


@pytest.fixture(autouse=True)
def recorder() -> Iterator[Recorder]:
    recording = Recorder(os.environ["TESTCRAFT_COPY"])
    snapshot = _Snapshot(recording)
    yield recording
    changed = list(snapshot.restore())
    for answer in recording.answers:
        with open(os.environ["TESTCRAFT_ANSWERS"], "a", encoding="utf-8") as record:
            record.write(json.dumps({**answer, "state": changed}) + "\n")
