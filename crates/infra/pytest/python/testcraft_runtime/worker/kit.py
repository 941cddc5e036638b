"""What recipes and fakes build operations with."""

from __future__ import annotations

import contextlib
import functools
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from testcraft_runtime import limits
from testcraft_runtime.job import Json
from testcraft_runtime.mutation.chart import Chart
from testcraft_runtime.project import file_of
from testcraft_runtime.state import ProcessState
from testcraft_runtime.worker import fixtures
from testcraft_runtime.worker.annotations import Types
from testcraft_runtime.worker.helpers import Helpers
from testcraft_runtime.worker.neighbourhood import Function, Neighbourhood
from testcraft_runtime.worker.sources import plain_function

_SECONDS_FOR_AN_ATTEMPT = 3
_MAX_FIXTURES = 20
# Errors whose constructors take more than a message.
_ERROR_ARGUMENTS: dict[str, tuple[object, ...]] = {
    "CalledProcessError": (1, "command"),
    "TimeoutExpired": ("command", 5),
    "JSONDecodeError": ("something happened", "", 0),
    "HTTPError": ("https://example.com", 404, "Not Found", None, None),
    "SMTPRecipientsRefused": ({},),
}


@dataclass
class Operation:
    described: Json
    function: Any  # where its code is, if it has any
    owner: type | None


class Kit:
    def __init__(self, module: ModuleType, chart: Chart, types: Types, helpers: Helpers, own_fixtures: Json) -> None:
        self.module = module
        self.types = types
        self.literals = types.literals
        self.helpers = helpers
        self.own_fixtures: dict[str, Any] = own_fixtures
        self.near = Neighbourhood(types.literals.project, module)
        self.operations: list[Operation] = []
        # By the line of a function of the target, the operations that should come before it.
        self.preparations: dict[int, list[int]] = {}
        self._indices = {function.line: index for index, function in enumerate(chart.functions)}

    def add(
        self,
        name: str,
        form: Json,
        params: Sequence[Json] = (),
        *,
        returns: Json = "any",
        receiver: type | None = None,
        runs: object = None,
        **facts: object,
    ) -> int:
        """Adds an operation, which is a target if the function that it `runs` is the module's."""
        function = plain_function(runs)
        described = {
            "name": name,
            "form": form,
            "receiver": self.types.class_id(receiver) if receiver else None,
            "params": list(params),
            "returns": returns,
            "function": self._indices.get(function.__code__.co_firstlineno) if self.is_in_target(function) else None,
            "is_target": self.is_in_target(function),
            "is_void": False,
            "changes_state": False,
            "uses_globals": False,
            "is_inert": False,
            "manner": "direct",
            **facts,
        }
        self.operations.append(Operation(described, function, receiver))
        return len(self.operations) - 1

    def is_in_target(self, value: object) -> bool:
        function = plain_function(value)
        return function is not None and function.__code__.co_filename == file_of(self.module)

    def source_of(self, value: object) -> Function | None:
        line = plain_function(value).__code__.co_firstlineno if self.is_in_target(value) else None
        return next((function for function in self.near.own if function.line == line), None)

    def instance(self, kind: type) -> Json:
        found = self.types.class_id(kind)
        return "unbuildable" if found is None else {"instance": found}

    @functools.cached_property
    def fixture_classes(self) -> dict[str, type]:
        """Each of the project's fixtures is run once, to see what it gives."""

        def class_of(name: str) -> type:
            with contextlib.ExitStack() as stack:
                return type(fixtures.provide(name, self.own_fixtures, {}, stack))

        names = list(self.own_fixtures)[:_MAX_FIXTURES]
        return {name: made for name in names if (made := self.attempt(functools.partial(class_of, name)))}

    def fixture_of(self, kind: type) -> str | None:
        return next((name for name, made in self.fixture_classes.items() if issubclass(made, kind)), None)

    def prepare(self, operation: int, needs_it: Callable[[Function], bool]) -> None:
        for function in self.near.own:
            if any(map(needs_it, self.near.reach(function))):
                self.preparations.setdefault(function.line, []).append(operation)

    def attempt(self, work: Callable[[], Any]) -> Any:
        """Runs the project's code once to learn from it, and undoes what it leaves. None if it fails."""
        project = self.literals.project
        state = ProcessState(project, project.modules())
        try:
            with limits.within(_SECONDS_FOR_AN_ATTEMPT), contextlib.redirect_stdout(io.StringIO()):
                return work()
        except BaseException:
            return None
        finally:
            state.restore()

    def errors(self, kinds: Sequence[type[BaseException]]) -> list[Json]:
        """For each class that a test can import and build, one error."""
        found = []
        for kind in kinds:
            symbol = self.literals.symbol(kind)
            for args in [("something happened",), _ERROR_ARGUMENTS.get(kind.__name__, ())] if symbol else ():
                with contextlib.suppress(Exception):
                    kind(*args)
                    written = [self.literals.write(arg) for arg in args]
                    found.append({"make": {"callee": symbol, "args": written, "keywords": []}})
                    break
        return found
