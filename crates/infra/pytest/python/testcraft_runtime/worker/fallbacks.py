"""Lets a case switch off an optional import, so that the code which stands in for it runs."""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterator

from testcraft_runtime.project import file_of
from testcraft_runtime.protocol import Form, Value
from testcraft_runtime.syntax import FUNCTIONS, nodes_in, parse_file, walk_without
from testcraft_runtime.worker import templates
from testcraft_runtime.worker.builder import CatalogBuilder
from testcraft_runtime.worker.related import Function


def add_switches(builder: CatalogBuilder) -> None:
    module = builder.module
    for name, absent in dict(_optional_names(parse_file(file_of(module)))).items():
        tests_it = functools.partial(_tests, name)
        held = vars(module).get(name)
        if held is not None and held is not False and any(map(tests_it, builder.related.in_target)):
            value: Value = "none" if absent is None else {"bool": False}
            target = templates.text(f"{module.__name__}.{name}")
            form: Form = {"template": templates.monkeypatch("setattr", target, templates.value(value))}
            words = f"without_{name.strip('_').lower().removeprefix('has_').removeprefix('have_')}"
            builder.prepare(builder.add("setattr", form, returns="none", circumstance=words), tests_it)


def _optional_names(tree: ast.Module) -> Iterator[tuple[str, object]]:
    """Each name that a `try` with an import binds, and that is otherwise `None` or `False`."""
    nodes = list(walk_without(tree, lambda node: isinstance(node, (*FUNCTIONS, ast.ClassDef))))
    tried = [
        each
        for node in nodes
        if isinstance(node, ast.Try) and nodes_in(node, ast.alias)
        for each in node.body + node.orelse
    ]
    bound = {alias.asname or alias.name for each in tried for alias in nodes_in(each, ast.alias)}
    bound |= {name.id for each in tried for name in nodes_in(each, ast.Name) if isinstance(name.ctx, ast.Store)}
    for node in nodes:
        if isinstance(node, (ast.Assign, ast.AnnAssign)) and isinstance(node.value, ast.Constant):
            name = ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)
            if name in bound and (node.value.value is None or node.value.value is False):
                yield name, node.value.value


def _tests(name: str, function: Function) -> bool:
    conditions = [node.test for node in ast.walk(function.node) if isinstance(node, (ast.If, ast.IfExp))]
    return any(each.id == name for condition in conditions for each in nodes_in(condition, ast.Name))
