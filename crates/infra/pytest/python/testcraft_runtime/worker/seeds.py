"""Collects starting cases from doctests, the README, the docs, existing tests, call sites and recorded calls."""

from __future__ import annotations

import ast
import builtins
import contextlib
import datetime
import decimal
import doctest
import enum
import re
import textwrap
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from testcraft_runtime import protocol
from testcraft_runtime.plugin import carving
from testcraft_runtime.project import file_of
from testcraft_runtime.protocol import Case, Param, Step, Value, data_of
from testcraft_runtime.repository import files_named, read
from testcraft_runtime.syntax import FUNCTIONS, callee_name, nodes_in, parameters_of, parse, parse_file
from testcraft_runtime.worker.annotations import Types, names_in
from testcraft_runtime.worker.builder import Operation

_MAX_FILES = 60
_MAX_SEEDS = 400
_MAX_STEPS = 5
_MAX_HINTS = 24
_CODE_BLOCK = re.compile(r"```(?:python|py)?\n(.*?)```|::(?: python)?\n\n((?:[ \t][^\n]*\n|\n)+)", re.S)
_SAFE_TO_BUILD = ("datetime", "decimal", "fractions", "uuid", "collections")
_SAFE_BUILTINS = ("range", "dict", "list", "set", "tuple", "frozenset", "float", "bytes")


class _NotPlain(Exception):
    """An expression that the engine's cases cannot hold."""


class SeedCollector:
    """Reads example code statement by statement, and turns the calls of the target into cases."""

    def __init__(self, module: ModuleType, operations: list[Operation], types: Types) -> None:
        self.seeds: list[Case] = []
        self._module = module
        self._types = types
        self._operations = [operation.described for operation in operations]
        self._by_name: dict[str, list[int]] = {}
        for index, operation in enumerate(self._operations):
            if not {"fake", "fixture", "template"} & set(operation["form"]):  # an example spells those otherwise
                self._by_name.setdefault(operation["name"].rpartition(".")[2], []).append(index)
        self._values: dict[str, Value] = {}
        self._steps: list[Step] = []
        self._is_offered = False  # the script is a model's

    def collect(self, examples: list[str]) -> list[Case]:
        offered = (parse(example).body for example in examples)
        for is_offered, scripts in ((True, offered), (False, self._scripts())):
            self._is_offered = is_offered
            for script in scripts:
                self._values, self._steps = {}, []
                for statement in script:
                    self._statement(statement)
        return self.seeds[:_MAX_SEEDS]

    def _scripts(self) -> Iterator[list[ast.stmt]]:
        yield from _scripts_in_code(parse_file(file_of(self._module)))
        job = self._types.literals.project.job
        yield from (parse(script).body for script in carving.scripts_for(job, file_of(self._module))[: _MAX_SEEDS // 2])
        targets = {op["name"].partition(".")[0] for op in self._operations if op["is_target"]}
        mention = re.compile(r"\b(" + "|".join(map(re.escape, sorted(targets))) + r")\(")
        found = 0
        for path in files_named(job.copy, r".*\.(py|md|rst)") if targets else ():
            text = read(path)
            if path != file_of(self._module) and mention.search(text) and "# testcraft:" not in text:
                yield from _scripts_in_code(parse(text)) if path.endswith(".py") else _scripts_in_prose(text)
                found += 1
            if found >= _MAX_FILES:
                return

    def _statement(self, statement: ast.stmt) -> None:
        target = statement.targets[0] if isinstance(statement, ast.Assign) else None
        if isinstance(statement, ast.Assign) and isinstance(target, ast.Name):
            self._values.pop(target.id, None)
            with contextlib.suppress(_NotPlain):
                value = self._value(statement.value)
                call = data_of(value).get("call")
                self._values[target.id] = self._record(call, keep=True) if call else value
                return
        if isinstance(statement, ast.Assign) and isinstance(target, ast.Subscript):
            method = ast.Attribute(target.value, "__setitem__", ast.Load())
            statement = ast.Expr(ast.Call(method, [target.slice, statement.value], []))
        if isinstance(statement, (*FUNCTIONS, ast.ClassDef)):
            return
        for node in nodes_in(statement, ast.Call):
            self._note_hints(node)
            with contextlib.suppress(_NotPlain):
                call = self._call(node, leaves_open=not self._is_offered)
                changes = call["receiver"] is not None and self._operations[call["op"]]["changes_state"]
                self._record(call, keep=changes and getattr(statement, "value", None) is node)

    def _record(self, call: protocol.Call, *, keep: bool) -> Value:
        step: Step = {"id": len(self._steps), "action": {"call": call}}
        seed: Case = {"steps": [*self._steps, step]}
        if self._operations[call["op"]]["is_target"] and seed not in self.seeds[-50:]:
            self.seeds.append(seed)
        if keep and len(self._steps) >= 4 * _MAX_STEPS:
            raise _NotPlain
        if keep:
            self._steps.append(step)
        return {"local": step["id"]}

    def _note_hints(self, node: ast.Call) -> None:
        """Even where the whole call cannot be followed, its plain arguments show what fits."""
        for index in self._by_name.get(callee_name(node), [])[:8]:
            params = self._operations[index]["params"]
            for position, argument in _bind(params, node):
                hints = params[position]["hints"]
                with contextlib.suppress(_NotPlain):
                    value = self._value(argument)
                    if "local" not in repr(value) and value not in ("none", *hints) and len(hints) < _MAX_HINTS:
                        params[position]["hints"] = [*hints, value]

    def _call(self, node: ast.Call, *, leaves_open: bool = False) -> protocol.Call:
        name, receiver = callee_name(node), None
        if isinstance(node.func, ast.Attribute) and name in self._by_name:
            with contextlib.suppress(_NotPlain):
                receiver = self._value(node.func.value)
        receiver = receiver if receiver and ("local" in receiver or "call" in receiver) else None
        index = self._operation(name, receiver)
        params = self._operations[index]["params"]
        bound = _bind(params, node)
        if len(bound) != len(node.args) + len(node.keywords):
            raise _NotPlain
        args: dict[int, Value] = {}
        for position, argument in bound:
            try:
                value = self._value(argument)
            except _NotPlain:
                # The engine fills in what an example leaves open, if the rest is worth that.
                if not (leaves_open and len(bound) > 1 and params[position]["is_required"]):
                    raise
                leaves_open = False
                continue
            if params[position]["kind"] == "var_positional":
                data_of(args.setdefault(position, {"list": []}))["list"].append(value)
            elif params[position]["kind"] == "var_keyword":
                key = next(keyword.arg for keyword in node.keywords if keyword.value is argument)
                data_of(args.setdefault(position, {"dict": []}))["dict"].append(({"str": str(key)}, value))
            elif params[position]["is_required"] or value != params[position]["default"] or len(node.args) > position:
                args[position] = value
        return {"op": index, "receiver": receiver, "args": sorted(args.items())}

    def _operation(self, name: str, receiver: Value | None) -> int:
        given = data_of(receiver)
        made = self._steps[given["local"]]["action"]["call"] if "local" in given else given.get("call")
        made_type = self._operations[made["op"]]["returns"] if made else None
        receivers = {index: self._operations[index]["receiver"] for index in self._by_name.get(name, ())}
        candidates = [index for index, kind in receivers.items() if (kind is None) == (receiver is None)]
        exact = [index for index in candidates if made_type == {"instance": receivers[index]}]
        if not candidates:
            raise _NotPlain
        return (exact or candidates)[0]

    def _value(self, node: ast.expr) -> Value:
        if isinstance(node, ast.Name) and node.id in self._values:
            return self._values[node.id]
        if isinstance(node, (ast.List, ast.Tuple)):
            items = [self._value(item) for item in node.elts]
            return {"list": items} if isinstance(node, ast.List) else {"tuple": items}
        if isinstance(node, ast.Dict) and all(node.keys):
            return {"dict": [(self._value(k), self._value(v)) for k, v in zip(node.keys, node.values) if k]}
        if isinstance(node, ast.Lambda):
            return self._lambda(node)
        if isinstance(node, ast.Call):
            with contextlib.suppress(_NotPlain):
                return {"call": self._call(node)}
        written = self._types.literals.try_write(self._constant(node), 600)
        if written is None:
            raise _NotPlain
        return written

    def _lambda(self, node: ast.Lambda) -> Value:
        free = {name.id for name in nodes_in(node.body, ast.Name)} - parameters_of(node)
        text = ast.unparse(node)
        if not free <= vars(builtins).keys() or self._types.literals.try_write(text, 70) is None:
            raise _NotPlain
        return {"code": text if '"' in text or "\\" in text else text.replace("'", '"')}

    def _constant(self, node: ast.expr) -> Any:
        """Evaluates an expression in which only the standard library's plain constructors are called."""
        names = {**_standard_names(), **names_in(self._module.__name__)}
        try:
            for child in ast.walk(node):
                if isinstance(child, (ast.Pow, ast.comprehension, ast.Lambda, ast.NamedExpr)):
                    raise _NotPlain
                if isinstance(child, ast.Call) and not _is_plain_constructor(child.func, names):
                    raise _NotPlain
                if self._is_offered and _reads_data(child, names):
                    raise _NotPlain
            return eval(compile(ast.Expression(node), "<example>", "eval"), names)
        except Exception as error:
            raise _NotPlain from error


def _standard_names() -> dict[str, object]:
    return {"dt": datetime, "timedelta": datetime.timedelta, "date": datetime.date, "Decimal": decimal.Decimal}


def _reads_data(node: ast.AST, names: dict[str, Any]) -> bool:
    """A part of one of the module's values, as in `API_KEY[:-1]`, would pass for no secret."""
    if not isinstance(node, (ast.Name, ast.Attribute)):
        return False
    is_dotted = re.fullmatch(r"[\w.]+", ast.unparse(node))
    return not is_dotted or not isinstance(
        eval(ast.unparse(node), names), (type, ModuleType, enum.Enum, datetime.tzinfo)
    )


def _is_plain_constructor(node: ast.expr, names: dict[str, Any]) -> bool:
    if not re.fullmatch(r"[\w.]+", ast.unparse(node)):
        return False
    callee = eval(ast.unparse(node), names)
    return isinstance(callee, type) and (callee.__module__ in _SAFE_TO_BUILD or callee.__name__ in _SAFE_BUILTINS)


def _bind(params: list[Param], call: ast.Call) -> list[tuple[int, ast.expr]]:
    """Each argument that fits, with the position of its parameter."""
    kinds = [param["kind"] for param in params]
    positional = [index for index, kind in enumerate(kinds) if kind.startswith("positional")]
    positional += [kinds.index("var_positional")] * len(call.args) if "var_positional" in kinds else []
    bound = [(i, arg) for i, arg in zip(positional, call.args) if not isinstance(arg, ast.Starred)]
    by_name = {param["name"]: index for index, param in enumerate(params) if not param["kind"].startswith("var")}
    rest = kinds.index("var_keyword") if "var_keyword" in kinds else None
    for keyword in call.keywords:
        position = by_name.get(keyword.arg, rest) if keyword.arg else None
        bound += [] if position is None else [(position, keyword.value)]
    return bound


def _scripts_in_code(tree: ast.Module) -> Iterator[list[ast.stmt]]:
    for node in ast.walk(tree):
        if isinstance(node, (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)):
            yield from _scripts_in_prose(ast.get_docstring(node) or "")
            yield node.body


def _scripts_in_prose(text: str) -> Iterator[list[ast.stmt]]:
    if ">>>" in text:
        with contextlib.suppress(ValueError):
            examples = doctest.DocTestParser().get_examples(text)
            yield [statement for example in examples for statement in parse(example.source).body]
    for fenced, indented in _CODE_BLOCK.findall(text + "\n"):
        yield parse(textwrap.dedent(fenced or indented)).body
