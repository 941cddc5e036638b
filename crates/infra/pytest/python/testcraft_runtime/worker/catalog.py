"""Everything that the engine knows of a module before it runs the first case."""

from __future__ import annotations

import ast
import enum
import re
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from testcraft_runtime.job import Json
from testcraft_runtime.mutation.chart import Chart
from testcraft_runtime.project import file_of
from testcraft_runtime.worker import literals, patterns
from testcraft_runtime.worker.annotations import Types
from testcraft_runtime.worker.operations import Operations, implements
from testcraft_runtime.worker.seeds import Harvest
from testcraft_runtime.worker.sources import FunctionNode, functions_in, parse_file

_MOST_CONSTANTS = 300
_CONVERTIBLE = {"int": "42", "float": "2.5", "Decimal": "19.99", "json.loads": '{"name": "apple"}'}
_QUOTED = re.compile(r"""(?:``|["'])([^\s"'`][^"'`\n]{0,28})(?:``|["'])""")
_READS_A_VARIABLE = re.compile(r"""(?:environ(?:\.get\(|\[)|getenv\()['"](\w+)['"]""")


def describe(module: ModuleType, chart: Chart, types: Types) -> Json:
    operations = Operations(module, chart, types).collect()
    types.is_closed = True
    seeds = Harvest(module, operations, types).collect()
    nodes = functions_in(file_of(module))
    values = list(_values_in(vars(module), types, 0))
    source = ast.unparse(parse_file(file_of(module))) if "environ" in repr(_attributes(module)) else ""
    project = types.literals.project
    loaded = {name.partition(".")[0] for name in sys.modules}
    return {
        "operations": [operation.described for operation in operations],
        "classes": [_class(kind, types) for kind in types.classes],
        "functions": [{**vars(f), **_facts(nodes[f.line], types)} for f in chart.functions],
        "goals": [vars(goal) for goal in chart.goals],
        "sites": [vars(site) for site in chart.sites],
        "faults": [vars(fault) for fault in chart.faults],
        "constants": _written(values, types),
        "patterns": [patterns.tree_of(value) for value in values if isinstance(value, re.Pattern)][:30],
        "variables": sorted(set(_READS_A_VARIABLE.findall(source))),
        "seeds": seeds,
        "libraries": sorted(name for name in loaded if literals.origin_of(project, name) == "library"),
        "packages": project.job.packages,
    }


def _attributes(module: ModuleType) -> set[str]:
    nodes = ast.walk(parse_file(file_of(module)))
    return {getattr(node, "attr", getattr(node, "id", "")).replace("getenv", "environ") for node in nodes}


def _class(kind: type, types: Types) -> Json:
    members = list(kind)[:40] if issubclass(kind, enum.Enum) else []
    return {
        "name": kind.__name__,
        "bases": [index for index, base in enumerate(types.classes) if implements(kind, base)],
        "members": _written(members, types),
    }


def _facts(node: FunctionNode, types: Types) -> Json:
    docstring = ast.get_docstring(node)
    inside = [child for statement in node.body[docstring is not None :] for child in _outside_errors(statement)]
    constants: list[Any] = [c.value for c in inside if isinstance(c, ast.Constant) and c.value not in (None, "")]
    for child in inside:
        if isinstance(child, ast.BinOp) and isinstance(child.op, ast.Mult):
            factors = [getattr(side, "value", None) for side in (child.left, child.right)]
            constants += [factors[0] * factors[1]] if all(type(f) is int for f in factors) else []  # type: ignore[operator]
    calls = {ast.unparse(child.func) for child in inside if isinstance(child, ast.Call)}
    constants += [sample for converter, sample in _CONVERTIBLE.items() if converter in calls]
    return {
        "constants": _written([*constants, *filter(str.isprintable, _QUOTED.findall(docstring or ""))], types),
        "calls": sorted({call.rpartition(".")[2] for call in calls if len(call) < 80}),
        "reads_arguments": any(re.search(r"parse_(known_)?args$", call) for call in calls)
        or "sys.argv" in ast.unparse(node),
        "reads_input": any(call == "input" or call.startswith("sys.stdin") for call in calls),
    }


def _outside_errors(node: ast.AST) -> Iterator[ast.AST]:
    """The words of error messages make poor inputs."""
    is_message = isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) in ("msg", "message")
    if not isinstance(node, (ast.Raise, ast.Assert)) and not is_message:
        yield node
        for child in ast.iter_child_nodes(node):
            yield from _outside_errors(child)


def _values_in(names: Any, types: Types, depth: int) -> Iterator[object]:
    """The constants that a module and its classes hold, with the first entries of their tables."""
    for name, value in list(names.items()):
        if name.startswith("__") and name.endswith("__"):
            continue
        if isinstance(value, type) and depth == 0 and types.literals.is_own(value):
            yield from _values_in(vars(value), types, 1)
            yield from (member.name for member in value) if issubclass(value, enum.Enum) else ()
        elif type(value) in (dict, list, tuple, set, frozenset):
            items = sorted(value, key=repr) if isinstance(value, (set, frozenset)) else list(value)
            for item in items[:12]:
                yield from item[:3] if isinstance(item, tuple) else [item]
            yield from list(value.values())[:6] if isinstance(value, dict) else ()
        elif type(value).__module__ in ("builtins", "re", "decimal", "datetime") and not callable(value):
            yield value


def _written(values: list[Any], types: Types) -> list[Json]:
    found: dict[str, Json] = {}
    for value in values:
        written = None if isinstance(value, bool) or value is None else types.literals.try_write(value, 60)
        if written is not None:
            found[repr(written)] = written
    return list(found.values())[:_MOST_CONSTANTS]
