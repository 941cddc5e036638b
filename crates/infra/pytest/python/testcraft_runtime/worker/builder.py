"""Collects the operations of a module's catalog."""

from __future__ import annotations

import contextlib
import functools
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from testcraft_runtime import limits, protocol
from testcraft_runtime.mutation.inventory import Inventory
from testcraft_runtime.project import file_of
from testcraft_runtime.protocol import Form, Manner, Param, Type, Value
from testcraft_runtime.state import ProcessState
from testcraft_runtime.worker import fixtures
from testcraft_runtime.worker.annotations import Types
from testcraft_runtime.worker.helpers import Helpers
from testcraft_runtime.worker.literals import make
from testcraft_runtime.worker.related import Function, RelatedCode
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
    """An operation as the engine gets it, with the live objects behind it."""

    described: protocol.Operation
    function: Any  # where its code is, if it has any
    owner: type | None


class CatalogBuilder:
    """The operations found so far, and what recipes and fakes need in order to add more."""

    def __init__(
        self, module: ModuleType, inventory: Inventory, types: Types, helpers: Helpers, own_fixtures: dict[str, Any]
    ) -> None:
        self.module = module
        self.types = types
        self.literals = types.literals
        self.instance = types.instance
        self.helpers = helpers
        self.own_fixtures = own_fixtures
        self.related = RelatedCode(types.literals.project, module)
        self.operations: list[Operation] = []
        # By the line of a function of the target, the operations that should come before it.
        self.preparations: dict[int, list[int]] = {}
        self._indices = {function.line: index for index, function in enumerate(inventory.functions)}

    def add(
        self,
        name: str,
        form: Form,
        params: Sequence[Param] = (),
        *,
        returns: Type = "any",
        receiver: type | None = None,
        runs: object = None,
        is_target: bool | None = None,
        is_void: bool = False,
        changes_state: bool = False,
        is_inert: bool = False,
        manner: Manner = "direct",
    ) -> int:
        """Adds an operation, which is a target if the function that it `runs` is the module's."""
        function = plain_function(runs)
        described: protocol.Operation = {
            "name": name,
            "form": form,
            "receiver": self.types.class_id(receiver) if receiver else None,
            "params": list(params),
            "returns": returns,
            "function": self._indices.get(function.__code__.co_firstlineno) if self.is_in_target(function) else None,
            "is_target": self.is_in_target(function) if is_target is None else is_target,
            "is_void": is_void,
            "changes_state": changes_state,
            "uses_globals": False,
            "is_inert": is_inert,
            "manner": manner,
        }
        self.operations.append(Operation(described, function, receiver))
        return len(self.operations) - 1

    def add_maker(self, name: str, form: Form, kind: type, params: Sequence[Param] = ()) -> int:
        """Adds an operation that gives an instance of `kind`."""
        return self.add(name, form, params, returns=self.instance(kind))

    def add_constructor(self, kind: type, params: Sequence[Param] = (), *, is_inert: bool = False) -> None:
        form: Form = {"construct": self.literals.symbol_of_known(kind)}
        self.add(kind.__name__, form, params, returns=self.instance(kind), is_inert=is_inert)

    def is_in_target(self, value: object) -> bool:
        function = plain_function(value)
        return function is not None and function.__code__.co_filename == file_of(self.module)

    def source_of(self, value: object) -> Function | None:
        line = plain_function(value).__code__.co_firstlineno if self.is_in_target(value) else None
        return next((function for function in self.related.in_target if function.line == line), None)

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
        for function in self.related.in_target:
            if any(map(needs_it, self.related.reachable_from(function))):
                self.preparations.setdefault(function.line, []).append(operation)

    def attempt(self, work: Callable[[], Any]) -> Any:
        """Runs the project's code once to learn from it, and undoes what it leaves. None if it fails."""
        state = ProcessState(self.literals.project)
        try:
            with limits.within(_SECONDS_FOR_AN_ATTEMPT), contextlib.redirect_stdout(io.StringIO()):
                return work()
        except BaseException:
            return None
        finally:
            state.restore()

    def errors(self, kinds: Sequence[type[BaseException]]) -> list[Value]:
        """For each class that a test can import and build, one error."""
        found: list[Value] = []
        for kind in kinds:
            for args in [("something happened",), _ERROR_ARGUMENTS.get(kind.__name__, ())]:
                with contextlib.suppress(Exception):
                    symbol = self.literals.symbol_of_known(kind)
                    kind(*args)
                    found.append(make(symbol["module"], symbol["path"], *map(self.literals.write, args)))
                    break
        return found
