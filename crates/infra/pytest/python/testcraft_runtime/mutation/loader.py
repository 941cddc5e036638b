"""Swaps the instrumented code in when the target module is imported."""

from __future__ import annotations

import ast
import os
import sys
import warnings
from importlib.machinery import SourceFileLoader
from types import CodeType
from typing import Any

from testcraft_runtime.mutation import probes
from testcraft_runtime.mutation.chart import Chart
from testcraft_runtime.mutation.rewrite import instrument
from testcraft_runtime.project import Project

_DEEP_TREES = 20_000


class Instrumented:
    def __init__(self, project: Project) -> None:
        self.path = os.path.join(project.job.copy, project.job.target or "")
        self._compiled: tuple[CodeType, Chart] | None = None
        probes.install()
        loader: Any = SourceFileLoader
        get_code = loader.get_code

        def get_instrumented_code(instance: SourceFileLoader, name: str) -> Any:
            return self._compile()[0] if instance.path == self.path else get_code(instance, name)

        loader.get_code = get_instrumented_code

    def chart(self) -> Chart:
        return self._compile()[1]

    def _compile(self) -> tuple[CodeType, Chart]:
        if self._compiled is None:
            with open(self.path, "rb") as handle:
                source = handle.read()
            limit = sys.getrecursionlimit()
            sys.setrecursionlimit(_DEEP_TREES)
            try:
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore")
                    tree, chart = instrument(ast.parse(source, self.path))
                    self._compiled = compile(tree, self.path, "exec", dont_inherit=True), chart
            finally:
                sys.setrecursionlimit(limit)
        return self._compiled
