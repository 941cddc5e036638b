"""Collects the operations of a module's catalog."""

from __future__ import annotations

import contextlib
import functools
import inspect
import io
import re
import sys
import traceback
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from testcraft_runtime import errors, limits, protocol
from testcraft_runtime.guard import Guard
from testcraft_runtime.mutation.inventory import Inventory
from testcraft_runtime.plugin import carving
from testcraft_runtime.project import file_of
from testcraft_runtime.protocol import Form, Manner, Param, Symbol, Type, Value, Violation
from testcraft_runtime.state import ProcessState
from testcraft_runtime.worker.annotations import Types
from testcraft_runtime.worker.application import passwords
from testcraft_runtime.worker.application.access import Credentials, SignIn
from testcraft_runtime.worker.application.factories import Factories
from testcraft_runtime.worker.application.forms import Inputs
from testcraft_runtime.worker.application.inheritance import Inheritance
from testcraft_runtime.worker.application.mentions import MentionIndex
from testcraft_runtime.worker.application.settings import Setting
from testcraft_runtime.worker.application.substitutes import Substitutes, for_network
from testcraft_runtime.worker.application.tables import Tables
from testcraft_runtime.worker.call_sites import CallSites
from testcraft_runtime.worker.commands import Command
from testcraft_runtime.worker.fixtures import Fixtures
from testcraft_runtime.worker.helpers import Helpers
from testcraft_runtime.worker.literals import make
from testcraft_runtime.worker.project_files import ProjectFiles
from testcraft_runtime.worker.related import Function, RelatedCode, source_of
from testcraft_runtime.worker.run import Run
from testcraft_runtime.worker.sources import plain_function

_SECONDS_FOR_AN_ATTEMPT = 3
_SECONDS_TO_START = 20
_MAX_FIXTURES = 30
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
        self, module: ModuleType, inventory: Inventory, types: Types, helpers: Helpers, fixtures: Fixtures, guard: Guard
    ) -> None:
        self.module = module
        self.types = types
        self.literals = types.literals
        self.instance = types.instance
        self.helpers = helpers
        self.fixtures = fixtures
        self.files = ProjectFiles(types.literals.project)
        self._guard = guard
        self.related = RelatedCode(types.literals.project, module)
        self.call_sites = CallSites(types.literals.project)
        self.operations: list[Operation] = []
        self.commands: list[Command] = []
        # By the line of a function of the target, the operations that should come before it.
        self.preparations: dict[int, list[int]] = {}
        self._indices = {function.line: index for index, function in enumerate(inventory.functions)}
        sources = {function.line: function for function in self.related.in_target}
        self._by_entry = {each.entry: sources[each.line] for each in inventory.functions if each.line in sources}
        self._goals = inventory.goals
        self._goals_at: dict[int, list[int]] = {}
        # What the recipes for an application add besides operations.
        self.tables = Tables(self)
        self.factories = Factories(self)
        self.inheritance = Inheritance(self)
        self.inputs: dict[int, Inputs] = {}
        self.api: protocol.Api | None = None  # under `--api`
        self.examples: list[str] = []  # calls that a model offers, as source
        self.specification: str | None = None  # that the application makes of its own routes
        # The keys of a request that the code has failed without, and those that it has failed on unless they are ids.
        self.needed_keys: set[str] = set()
        self.id_keys: set[str] = set()
        self.settings: list[Setting] = []
        self.sign_ins: list[SignIn] = []
        self.credentials = Credentials()
        self.standing_fixtures: list[str] = []
        self.intercepted: set[str] = set()  # the libraries whose outbound calls a recipe answers
        self.replaced_fixtures: set[str] = set()  # the project's, which a written one stands in for
        self.redirects: dict[str, str] = {}  # for a path, the fixture that moves it to a test's own folder
        self.session_setter: int | None = None  # the operation that puts a key into the client's session
        self.has_application = False  # that every case runs in, with or without requests
        self.application_commands: Any = None  # the Click group that only its own runner can invoke
        self.has_application_database = False  # a disposable one, in the context that every case runs in
        self.start_failure: Violation | None = None  # of the last `start`
        self.why_no_application: Violation | None = None
        self.mentions = MentionIndex(self.related)

    @property
    def is_application(self) -> bool:
        """Whether its cases make requests, fill in forms or use a database."""
        return bool(self.inputs or self.tables.by_op)

    @functools.cached_property
    def substitutes(self) -> Substitutes | None:
        if not (self.is_application or self.has_application):
            return None
        allows_network = self.literals.project.job.allow_network
        found = [*passwords.cheap_hashing(self), *([] if allows_network else for_network())]
        return Substitutes(
            self.helpers, [*found, *(each for recipe in self.types.recipes for each in recipe.substitutes())]
        )

    @functools.cached_property
    def password_hash(self) -> Value | None:
        return passwords.hash_of_password(self)

    @functools.cached_property
    def recorded_inputs(self) -> dict[str, list[Value]]:
        """By the name of a request's field or a command's option, the values that the existing suite sends."""
        recorded = carving.inputs_of_suite(self.literals.project.job)
        return {name: self.literals.write_each(values) for name, values in recorded.items()}

    def functions_with(self, goals: Iterable[int]) -> list[Function]:
        """The module's functions that were entered on the way to these goals."""
        return [self._by_entry[goal] for goal in goals if goal in self._by_entry]

    def goals_at(self, line: int) -> list[int]:
        """The goals of which a case reaches one if it runs the line."""
        if line not in self._goals_at:
            blocks = [
                (goal["line"], index, goal["fork"]) for index, goal in enumerate(self._goals) if goal["kind"] == "block"
            ]
            around = max((block for block in blocks if block[0] <= line and block[0] != block[2]), default=None)
            decided = [
                index for start, index, fork in blocks if fork is not None and fork <= line < max(start, fork + 1)
            ]
            self._goals_at[line] = [*decided, *([around[1]] if around else [])]
        return self._goals_at[line]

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
        stores_row: bool = False,
        circumstance: str | None = None,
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
            "stores_row": stores_row,
            "circumstance": circumstance,
            "manner": manner,
            "route": None,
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
    def fixture_values(self) -> dict[str, object]:
        """Each of the project's fixtures is run once, to see what it gives."""
        found = {}
        named = self.literals.project.job.sign_in_fixture
        for name in sorted(self.fixtures.of_project, key=lambda name: name != named)[:_MAX_FIXTURES]:
            shared = self.start(functools.partial(self.fixtures.set_up_shared, name))
            made = shared and self.attempt_in_case(lambda names: [names[name]], [name])  # noqa: B023 - called at once
            found.update({name: made[0]} if made else {})
        return found

    @property
    def fixture_classes(self) -> dict[str, type]:
        return {name: type(value) for name, value in self.fixture_values.items()}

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

    def attempt_in_case(self, work: Callable[[dict[str, Any]], Any], fixtures: Sequence[str] = ()) -> Any:
        """As `attempt`, with what surrounds a case, so that its rows are taken back. `work` gets the fixtures."""

        def surrounded() -> Any:
            run = Run(self.types.recipes)
            with contextlib.ExitStack() as stack:
                for recipe in self.types.recipes:
                    stack.enter_context(recipe.around_case(run) or contextlib.nullcontext())
                self.fixtures.provide(fixtures, run.names, stack)
                return work(run.names)

        return self.attempt(surrounded)

    def attempt_quickly(self, work: Callable[[], Any]) -> Any:
        """For what is known to leave nothing."""
        try:
            return work()
        except Exception:
            return None

    def start(self, work: Callable[[], Any]) -> Any:
        """Runs the project's code for what it leaves, such as an application that every case uses.

        None if it fails, or does what no test may."""
        self._guard.violation, self._guard.databases_opened = None, set()
        try:
            with limits.within(_SECONDS_TO_START), contextlib.redirect_stdout(io.StringIO()):
                made = work()
        except BaseException as error:
            traceback.print_exc()
            # The message may hold a setting.
            place = errors.place_of(self.literals.project, error)
            failure: Violation = {"what": f"raises {type(error).__name__}", "allow": None, "place": place}
            self.start_failure = self._guard.violation or failure
            return None
        self.start_failure = self._guard.violation
        return None if self._guard.violation else made

    @property
    def databases_opened(self) -> set[str]:
        """The SQLite databases that the last `start` has asked for."""
        return self._guard.databases_opened

    @property
    def refused_path(self) -> str | None:
        """What the last `start` was not allowed to touch."""
        return self._guard.violation.get("path") if self._guard.violation else None

    def holder_of(self, value: object) -> Symbol | None:
        """How a test imports an object that has no name of its own, such as an application."""
        if inspect.ismethod(value) and (owner := self.holder_of(value.__self__)):
            return {**owner, "path": f"{owner['path']}.{value.__name__}"}
        modules = [*self.related.modules, *self.literals.project.modules()]
        names = [(module.__name__, name) for module in modules for name, held in vars(module).items() if held is value]

        def rank(holder: tuple[str, str]) -> tuple[bool, bool]:
            """A public name first, and in the module that makes it, not in one that imports it."""
            module, name = holder
            is_made = re.search(rf"^{name}\b.* = |def {name}\(", source_of(sys.modules[module]), re.MULTILINE)
            return name.startswith("_"), not is_made

        best = min((each for each in names if not each[1].startswith("__")), key=rank, default=None)
        return {"module": best[0], "path": best[1]} if best else None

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
