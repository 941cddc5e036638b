"""Hands a test a wrong HTTP response. That shows whether its assertions are real, where no mutant does."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

import pytest

# Each test client's module and class, and the method that all its requests go through.
_CLIENTS = (
    ("django.test.client", "Client", "request"),
    ("starlette.testclient", "TestClient", "request"),
    ("werkzeug.test", "Client", "open"),
)


def has_a_client() -> bool:
    return any(module in sys.modules for module, _, _ in _CLIENTS)


@contextlib.contextmanager
def wrong_statuses() -> Iterator[None]:
    """Changes each status to the next."""

    def changing(original: Any) -> Any:
        def request(*args: Any, **kwargs: Any) -> Any:
            response = original(*args, **kwargs)
            response.status_code += 1
            return response

        return request

    with pytest.MonkeyPatch.context() as patch:
        for module, name, method in (each for each in _CLIENTS if each[0] in sys.modules):
            client = getattr(sys.modules[module], name)
            patch.setattr(client, method, changing(getattr(client, method)))
        yield
