"""Reads the tree of a FastAPI route's dependencies."""

from __future__ import annotations

import inspect
import typing
from collections.abc import Iterator
from typing import Any, NamedTuple

from testcraft_runtime.worker.annotations import annotations_of, evaluate
from testcraft_runtime.worker.sources import plain_function


class Use(NamedTuple):
    """A dependency, and the view or the dependency that asks for it."""

    consumer: Any
    dependency: Any

    @property
    def name(self) -> str:
        """Of the consumer's parameter. Empty for one that is only listed in `dependencies`."""
        return str(self.dependency.name or "")

    @property
    def annotation(self) -> Any:
        return _annotation(self.consumer.call, self.name)

    @property
    def kinds(self) -> list[type]:
        """The classes that either side declares for its result."""
        hints = [_annotation(self.dependency.call, "return"), self.annotation]
        kinds = [kind for hint in hints for kind in (typing.get_origin(hint) or hint, *typing.get_args(hint))]
        return [kind for kind in kinds if isinstance(kind, type)]

    @property
    def tree(self) -> list[Any]:
        """The dependency, and all that it depends on."""
        return [self.dependency, *(use.dependency for use in uses_below(self.dependency))]


def uses_below(dependant: Any) -> Iterator[Use]:
    """Each after those that it depends on."""
    for inner in dependant.dependencies:
        yield from uses_below(inner)
        yield Use(dependant, inner)


def function_of(call: object) -> Any:
    """The function that runs, which for an instance is its `__call__`."""
    return plain_function(call) or plain_function(call.__init__ if inspect.isclass(call) else type(call).__call__)


def _annotation(call: object, name: str) -> Any:
    function = function_of(call)
    hint = annotations_of(function).get(name)
    hint = evaluate(hint, function.__module__) if isinstance(hint, str) else hint
    return typing.get_args(hint)[0] if typing.get_origin(hint) is typing.Annotated else hint
