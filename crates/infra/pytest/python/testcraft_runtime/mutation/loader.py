"""Swaps the instrumented code in when the target module is imported."""

from __future__ import annotations

import ast
import sys
import warnings
from collections.abc import Callable
from types import CodeType

from testcraft_runtime.mutation import probes
from testcraft_runtime.mutation.inventory import Inventory
from testcraft_runtime.mutation.rewrite import instrument
from testcraft_runtime.project import Project, substitute_code

_DEEP_TREES = 20_000


class InstrumentedModule:
    """The target module, compiled once with its probes and mutants, whenever it is first needed."""

    def __init__(self, project: Project) -> None:
        self.path = project.absolute(project.job.target or "")
        self.is_loaded = False
        self.before_loading: Callable[[], None] | None = None
        self._is_for_search = project.job.task == "serve"
        self._compiled: tuple[CodeType, Inventory] | None = None
        probes.install(lambda filename: project.owns(filename) and not project.is_test_code(filename))
        substitute_code(self.path, self.load)

    def load(self) -> CodeType:
        code, is_first, self.is_loaded = self._compile()[0], not self.is_loaded, True
        if is_first and self.before_loading:
            self.before_loading()
        return code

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
