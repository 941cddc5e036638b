"""Swaps the instrumented code in when the target module is imported."""

from __future__ import annotations

import ast
import builtins
import sys
import warnings
from collections.abc import Callable, Collection, Iterator
from types import CodeType

from testcraft_runtime.mutation import class_guards, probes
from testcraft_runtime.mutation.inventory import Inventory
from testcraft_runtime.mutation.rewrite import instrument
from testcraft_runtime.project import Project, live_functions, substitute_code

_DEEP_TREES = 20_000


class InstrumentedModule:
    """The target module, compiled once with its probes and mutants, whenever it is first needed."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self.is_loaded = False
        self.before_loading: Callable[[], None] | None = None
        self._is_for_search = project.job.task == "serve"
        self._compiled: tuple[CodeType, Inventory] | None = None
        probes.install(lambda filename: project.owns(filename) and not project.is_test_code(filename))
        vars(builtins).update(class_guards.HELPERS)

    @property
    def path(self) -> str:
        return self._project.absolute(self._project.job.target or "")

    def install(self) -> None:
        """From now on, an import of the module runs the instrumented code."""
        substitute_code(self.path, self.load)

    def load(self) -> CodeType:
        code, is_first, self.is_loaded = self._compile()[0], not self.is_loaded, True
        if is_first and self.before_loading:
            self.before_loading()
        return code

    def install_late(self, loaded: Collection[str]) -> bool:
        """As `install`, once the project has started. False if that has `loaded` the module, and must be repeated."""
        self.install()
        # Some mutants take effect on import, and the search leaves those to the gates.
        return self.path not in loaded or (self._is_for_search and self._patch_functions())

    def _patch_functions(self) -> bool:
        """Gives the functions that the import has made their instrumented code. False if that is not enough."""
        code = self._compile()[0]
        codes = {(each.co_name, each.co_firstlineno): each for each in _nested_in(code) if each.co_name != "<lambda>"}
        # What guards a view is switched as the module is imported.
        if any(name.startswith("_tc_guard") for each in [code, *codes.values()] for name in each.co_names):
            return False
        for key, functions in live_functions(self.path).items():
            for function in functions if key in codes else ():
                if function.__code__.co_freevars != codes[key].co_freevars:
                    return False
                function.__code__ = codes[key]
        return True

    def inventory(self) -> Inventory:
        return self._compile()[1]

    def _compile(self) -> tuple[CodeType, Inventory]:
        if self._compiled is None:
            with open(self.path, "rb") as handle:
                source = handle.read()
            limit = sys.getrecursionlimit()
            sys.setrecursionlimit(_DEEP_TREES)
            try:
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore")
                    tree, inventory = instrument(ast.parse(source, self.path), is_for_search=self._is_for_search)
                    self._compiled = compile(tree, self.path, "exec", dont_inherit=True), inventory
            finally:
                sys.setrecursionlimit(limit)
        return self._compiled


def _nested_in(code: CodeType) -> Iterator[CodeType]:
    for inner in (constant for constant in code.co_consts if isinstance(constant, CodeType)):
        yield inner
        yield from _nested_in(inner)
