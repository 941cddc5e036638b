"""Everything that the engine knows of a module before it runs the first case."""

from __future__ import annotations

import ast
import enum
import re
import sys
from collections.abc import Iterator
from typing import Any

from testcraft_runtime import protocol
from testcraft_runtime.mutation.inventory import Inventory
from testcraft_runtime.project import file_of, is_stdlib
from testcraft_runtime.protocol import Catalog, Class, Value, data_of
from testcraft_runtime.syntax import nodes_in, walk_without
from testcraft_runtime.worker import attributes, corpus, homes, patterns, sessions, variables
from testcraft_runtime.worker.annotations import Types
from testcraft_runtime.worker.application import access
from testcraft_runtime.worker.builder import CatalogBuilder
from testcraft_runtime.worker.documents import documents
from testcraft_runtime.worker.operations import Operations, implements
from testcraft_runtime.worker.private import PrivateText
from testcraft_runtime.worker.related import Function, source_of
from testcraft_runtime.worker.seeds import SeedCollector

_MAX_CONSTANTS = 300
_MAX_NEARBY = 50
_VAGUE_NAMES = ("value", "obj", "other", "item", "key", "default", "data", "x", "v", "o", "arg", "val")
_PROMPTS = re.compile(r"input|sys\.stdin.*|(click|typer)\.(prompt|confirm)|\w*(Prompt|Confirm)\.ask")
_CONVERTIBLE = {"int": "42", "float": "2.5", "Decimal": "19.99", "json.loads": '{"name": "apple"}'}
_QUOTED = re.compile(r"""(?:``|["'])([^\s"'`][^"'`\n]{0,28})(?:``|["'])""")
_READS_A_VARIABLE = re.compile(r"""(?:environ(?:\.get\(|\[)|getenv\()\s*(?:['"](\w+)['"]|(\w+))""")


def describe(builder: CatalogBuilder, inventory: Inventory) -> Catalog:
    module, types, related = builder.module, builder.types, builder.related
    Operations(builder).collect()
    _add_fixtures(builder)
    attributes.add_getters(builder)
    home = homes.add_home(builder)
    standing_fixtures = [*builder.standing_fixtures, *variables.add_fixtures(builder)]
    types.is_closed = True
    builder.substitutes  # noqa: B018 - it defines fixtures, which the catalog lists
    _share_types_by_name(builder)
    for param in (param for operation in builder.operations for param in operation.described["params"]):
        param["type"] = _without_private_words(param["type"], builder.literals.private)
    if not builder.is_application:
        corpus.add_hints(builder)
    seeds = SeedCollector(module, builder.operations, types).collect(builder.examples) + sessions.seeds(builder, home)
    sources = {function.line: function for function in related.in_target}
    for guarded in (each for each in inventory.functions if each.line not in sources):  # a class-based view
        sources[guarded.line] = Function(
            module, guarded.line, nodes_in(ast.parse(f"def {guarded.name}(): ..."), ast.FunctionDef)[0]
        )
    values = list(_values_in(vars(module), types, 0))
    values += [] if builder.is_application else _values_nearby(builder)
    project = types.literals.project
    packages = {*project.job.packages, *(module.__name__.partition(".")[0] for module in project.modules())}
    loaded = {name.partition(".")[0] for name in sys.modules} - packages
    return {
        "operations": [operation.described for operation in builder.operations],
        "classes": [_class(kind, types) for kind in types.classes],
        "functions": [_function(builder, sources[each.line], each.entry) for each in inventory.functions],
        "goals": inventory.goals,
        "sites": inventory.sites,
        "mutants": [
            {"goal": mutant.goal, "line": mutant.original.lineno, "decides_outcome": mutant.decides_outcome}
            for mutant in inventory.mutants
            if mutant.goal is not None
        ],
        "constants": _written(values, types),
        "patterns": [patterns.tree_of(value) for value in values if isinstance(value, re.Pattern)][:30],
        "documents": [each for each in documents(related) if builder.literals.try_write(each[1], 400)],
        "samples": [] if builder.is_application else corpus.samples(builder),
        "clock_library": next(filter(builder.files.depends_on, ("time_machine", "freezegun")), None),
        "errors": builder.errors(related.expected_errors),
        "uses_zones": bool(re.search(r"now\((tz=)?[\w.]+\)", source_of(module))),
        "checks_for_dates": related.mentions(r"isinstance\([^:]*\bdate|case date"),
        "has_home": home.exists,
        "helpers": builder.helpers.described,
        "fixtures": sorted({*builder.helpers.fixtures, *builder.helpers.reserved, *builder.fixtures.of_project}),
        "standing_fixtures": standing_fixtures,
        "seeds": seeds,
        "libraries": sorted(name for name in loaded if _is_library(file_of(sys.modules.get(name)))),
        "packages": sorted(packages),
        "specification": builder.specification,
    }


def _is_library(filename: str) -> bool:
    return bool(filename) and not is_stdlib(filename)


def _add_fixtures(builder: CatalogBuilder) -> None:
    """Those of the project's that give an object which the module takes."""
    clients: dict[str, tuple[int, type]] = {}
    for name, made in builder.fixture_classes.items() if builder.types.classes else ():
        kind = next((base for base in made.__mro__ if base in builder.types.classes), None)
        if kind and name not in builder.replaced_fixtures:
            known = [op for op, each in enumerate(builder.operations) if each.described["form"] == {"fixture": name}]
            op = known[0] if known else builder.add_maker(name, {"fixture": name}, kind)
            clients.update({name: (op, made)} if made.__name__.endswith("Client") else {})
    if builder.inputs:
        access.add_fixtures(builder, clients)


def _share_types_by_name(builder: CatalogBuilder) -> None:
    """A parameter of which its function shows nothing is most likely what it is in the module's other functions."""
    targets = [each.described for each in builder.operations if each.described["is_target"] and each.function]
    params = [param for target in targets for param in target["params"] if not param["kind"].startswith("var_")]
    known = {param["name"]: param["type"] for param in reversed(params) if param["type"] not in ("any", "unbuildable")}
    for param in params:
        if param["type"] == "any" and not param["is_declared"] and param["name"] not in _VAGUE_NAMES:
            param["type"] = known.get(param["name"], "any")


def _without_private_words(kind: Any, private: PrivateText) -> Any:
    """The words that a type offers come straight from the source, where one may be a key."""
    if isinstance(kind, (list, tuple)):
        return type(kind)(_without_private_words(part, private) for part in kind)
    if not isinstance(kind, dict):
        return kind
    if "one_of" not in kind:
        return {key: _without_private_words(part, private) for key, part in kind.items()}
    public = [each for each in kind["one_of"] if private.find(data_of(each).get("str", "")) is None]
    return {"one_of": public} if public or not kind["one_of"] else "str"


def _class(kind: type, types: Types) -> Class:
    members = list(kind)[:40] if issubclass(kind, enum.Enum) else []
    bases = [index for index, base in enumerate(types.classes) if implements(kind, base)]
    return {"name": kind.__name__, "bases": bases, "members": _written(members, types)}


def _function(builder: CatalogBuilder, function: Function, entry: int) -> protocol.Function:
    node, types = function.node, builder.types
    reached = builder.related.reachable_from(function) if builder.related.mentions("environ|getenv") else []
    docstring = ast.get_docstring(node)
    body = [statement for statement in node.body[docstring is not None :] if not _is_about_errors(statement)]
    inside = [child for statement in body for child in walk_without(statement, _is_about_errors)]
    constants: list[Any] = [c.value for c in inside if isinstance(c, ast.Constant) and c.value not in (None, "")]
    for child in inside:
        if isinstance(child, ast.BinOp) and isinstance(child.op, ast.Mult):
            factors = [getattr(side, "value", None) for side in (child.left, child.right)]
            constants += [factors[0] * factors[1]] if all(type(f) is int for f in factors) else []  # type: ignore[operator]
    calls = {ast.unparse(child.func) for child in inside if isinstance(child, ast.Call)}
    constants += [sample for converter, sample in _CONVERTIBLE.items() if converter in calls]
    return {
        "name": node.name,
        "line": function.line,
        "entry": entry,
        "constants": _written([*constants, *filter(str.isprintable, _QUOTED.findall(docstring or ""))], types),
        "calls": sorted({call.rpartition(".")[2] for call in calls if len(call) < 80}),
        "is_vetted": builder.call_sites.all_test_an_argument(node.name),
        "reads_arguments": any(re.search(r"parse_(known_)?args$", call) for call in calls)
        or "sys.argv" in ast.unparse(node),
        "reads_input": any(map(_PROMPTS.fullmatch, calls)),
        "variables": sorted({name for other in reached for name in _variables_read_by(other)}),
        "preparations": builder.preparations.get(function.line, []),
    }


def _variables_read_by(function: Function) -> list[str]:
    found = _READS_A_VARIABLE.findall(function.source)
    names = [literal or vars(function.module).get(constant) for literal, constant in found]
    return [name for name in names if isinstance(name, str) and name.isidentifier()]


def _is_about_errors(node: ast.AST) -> bool:
    """The words of error messages make poor inputs."""
    is_message = isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) in ("msg", "message")
    return is_message or isinstance(node, ast.Raise)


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


def _values_nearby(builder: CatalogBuilder) -> list[object]:
    """The marks and patterns of the modules that the target hands its input to, such as a parser's lexer."""
    others = [function for function in builder.related.reached if function.module is not builder.module]
    tables = (_values_in(vars(module), builder.types, 0) for module in dict.fromkeys(each.module for each in others))
    compared = (side for each in others for node in nodes_in(each.node, ast.Compare) for side in node.comparators)
    values = [*(value for table in tables for value in table), *(getattr(side, "value", None) for side in compared)]
    marks = [each for each in values if isinstance(each, str) and re.fullmatch(r"[^\w\s]{1,3}", each)]
    return [*dict.fromkeys(marks), *(each for each in values if isinstance(each, re.Pattern))][:_MAX_NEARBY]


def _written(values: list[Any], types: Types) -> list[Value]:
    telling = [value for value in values if value is not None and not isinstance(value, bool)]
    found = {repr(written): written for written in types.literals.write_each(telling, 60)}
    return list(found.values())[:_MAX_CONSTANTS]
