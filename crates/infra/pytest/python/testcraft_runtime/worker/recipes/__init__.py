"""What the worker knows of libraries.

Each file here is named after a library's import name, is loaded only where that library is, and defines
one subclass of `Recipe`.
"""

from __future__ import annotations

import contextlib
import importlib
import pkgutil
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from testcraft_runtime.protocol import Outcome, Type, Value

if TYPE_CHECKING:
    from testcraft_runtime.worker.application.substitutes import Substitute
    from testcraft_runtime.worker.application.suggestions import Suggestions
    from testcraft_runtime.worker.application.tables import Table
    from testcraft_runtime.worker.builder import CatalogBuilder, Operation
    from testcraft_runtime.worker.checks import CheckCollector, ObservedValue
    from testcraft_runtime.worker.run import Run
    from testcraft_runtime.worker.usage import Usage


class Recipe:
    """Teaches the worker one library. Every hook is optional."""

    # What a test calls a variable that holds one of the library's classes.
    nouns: dict[str, str] = {}
    # The library's modules through which projects ask the time. A test must freeze the clock there too.
    clock_wrappers: tuple[str, ...] = ()

    def __init__(self, builder: CatalogBuilder) -> None:
        self.builder = builder

    @staticmethod
    def prepare(item: Any) -> None:
        """Before pytest sets up the test that the worker serves from."""

    # Describing the module.

    def add_tables(self) -> None:
        """Adds the operations that store rows. It comes first, since parameters may take those."""

    def add_entry_points(self) -> None:
        """Adds the ways in that are no plain calls: routes, commands."""

    def type_of(self, kind: type) -> Type | None:
        """For a class of the library's that a parameter asks for: what can stand there."""
        return None

    def guess(self, name: str, usage: Usage, owner: type | None) -> Type | None:
        """The same for a parameter with no annotation."""
        return None

    def json_type(self, kind: type) -> Type | None:
        """The JSON that the class is read from."""
        return None

    def is_abstract(self, kind: type) -> bool:
        return False

    def add_builders(self, kind: type) -> bool:
        """Adds the operations that make the class, and says whether it did."""
        return False

    def fixture_for(self, kind: type) -> str | None:
        """Defines a fixture that gives a disposable object of the class, for a framework to inject."""
        return None

    def take_over_database(self) -> None:
        """Leads the application's own sessions to the tests' database, where a framework cannot inject one."""

    def substitutes(self) -> Iterable[Substitute]:
        """The library's functions that an application's tests cannot use as they are."""
        return ()

    def revise(self, operation: Operation) -> bool:
        """May change an operation, and says whether to keep it."""
        return True

    # Running a case.

    def around_case(self, run: Run) -> contextlib.AbstractContextManager[object] | None:
        """Notes in `run` the marks and fixtures that the test will need."""
        return None

    def suggest(self, suggestions: Suggestions) -> None:
        """Says which changes would take the case further."""

    def values_for(self, key: str, table: Table, row: Value) -> Iterable[tuple[str, Value]]:
        """What the library makes of a row for an input of that name, such as a token, each with a name."""
        return ()

    def add_effect_checks(self, collector: CheckCollector) -> None:
        """Adds the checks of what the act did elsewhere, such as the mail that it sent."""

    def hides_accident(self, result: object) -> bool:
        """Whether the library caught a crash and made this result of it."""
        return False

    def rules_out(self, value: object) -> bool:
        """Whether the project's validators would refuse this object of the library's."""
        return False

    def classify(self, error: BaseException) -> Outcome | None:
        """The outcome of a case that ends in one of the library's errors."""
        return None

    def add_checks(self, observed: ObservedValue) -> bool:
        """Adds the checks of a value that the library made, and says whether the value needs no others."""
        return False


def loaded() -> list[type[Recipe]]:
    names = [found.name for found in pkgutil.iter_modules(__path__) if found.name in sys.modules]
    modules = [importlib.import_module(f"{__name__}.{name}") for name in names]
    return [kind for module in modules for kind in Recipe.__subclasses__() if kind.__module__ == module.__name__]


def library(name: str) -> Any:
    return importlib.import_module(name)
