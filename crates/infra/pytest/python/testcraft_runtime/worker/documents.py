"""Files that the module could read, in the formats and with the keys that its code asks for."""

from __future__ import annotations

import ast
import json
from collections.abc import Iterator
from typing import Any

from testcraft_runtime.mutation.labels import snake
from testcraft_runtime.syntax import callee_name
from testcraft_runtime.worker import shapes
from testcraft_runtime.worker.related import Function, RelatedCode

_MAX_DOCUMENTS = 24
_MAX_KEYS = 8


def documents(related: RelatedCode) -> list[tuple[str, str]]:
    if not related.mentions(r"\b(json|yaml|tomllib|tomli|toml|csv|configparser)\b"):
        return []
    return list(dict.fromkeys(found for function in related.reached for found in _read_by(function)))[:_MAX_DOCUMENTS]


def _read_by(function: Function) -> Iterator[tuple[str, str]]:
    for call in function.calls:
        callee = function.resolve(call.func)
        library, name = str(getattr(callee, "__module__", "")).strip("_").partition(".")[0], callee_name(call)
        if library == "csv" and "eader" in name:
            columns = _header_in(function) or _keys_in(function)
            yield from (("data.csv", text) for text in _tables(columns, has_header=name != "reader"))
        elif library in ("json", "yaml") and "load" in name:  # JSON is YAML too
            yield from ((f"data.{library}", json.dumps(each)) for each in contents_for(function, call))
        elif library.startswith("toml") and "load" in name:
            yield from (("data.toml", _toml(each)) for each in contents_for(function, call) if isinstance(each, dict))
        elif library == "configparser":
            section, *options = _keys_in(function) or ["main"]
            yield "data.ini", f"[{section}]\n" + "".join(f"{key} = {_cell(key)}\n" for key in options)


def contents_for(function: Function, call: ast.Call) -> list[Any]:
    """Plain values that the result of `call` could be."""
    shape = shapes.shape_of(function.node, lambda node: node is call)
    if not isinstance(shape, str):
        whole = shapes.sample(shape)
        return [whole, shapes.sample(shape, whole=False), type(whole)()]
    defaults = [pair for table in function.named_values() if type(table) is dict for pair in table.items()]
    kinds = {key: type(value).__name__ for key, value in defaults if isinstance(key, str)}
    known = [{key: shapes.sample(kind)} for key, kind in list(kinds.items())[:3]]
    return [*known, {"name": "apple"}, {"name": "apple", "size": 3}]


def _keys_in(function: Function) -> list[str]:
    nodes = sorted(ast.walk(function.node), key=lambda n: (getattr(n, "lineno", 0), getattr(n, "col_offset", 0)))
    keys = []
    for node in nodes:
        if isinstance(node, (ast.Call, ast.Subscript)) and ast.unparse(node).startswith(("os.environ", "os.getenv")):
            continue
        is_getter = callee_name(node).startswith("get")
        given = [node.slice] if isinstance(node, ast.Subscript) else getattr(node, "args", [])[:2] if is_getter else []
        keys += [key.value for key in given if isinstance(key, ast.Constant) and isinstance(key.value, str)]
    return [key for key in dict.fromkeys(keys) if key.isprintable()][:_MAX_KEYS]


def _header_in(function: Function) -> list[str]:
    """The list of words that the code holds the file's field names to."""
    if "fieldnames" not in function.words:
        return []
    written = [ast.literal_eval(node) for node in ast.walk(function.node) if _is_list_of_words(node)]
    named = [value for value in function.named_values() if type(value) in (list, tuple)]
    found = (each for each in [*written, *named] if len(each) > 1 and all(type(word) is str for word in each))
    return list(next(found, []))


def _is_list_of_words(node: ast.AST) -> bool:
    return isinstance(node, (ast.List, ast.Tuple)) and all(isinstance(each, ast.Constant) for each in node.elts)


def _cell(key: str) -> str:
    words = snake(key).split("_")
    return "2024-01-10" if "date" in words else str(shapes.sample(shapes.by_name(snake(key))))


def _tables(columns: list[str], *, has_header: bool) -> Iterator[str]:
    columns = columns or ["name", "size"]
    row = [_cell(column) for column in columns]
    other = [{"3": "12", "apple": "banana"}.get(cell, cell) for cell in row]
    spoiled = [[*row[:at], bad, *row[at + 1 :]] for at in range(min(len(row), 3)) for bad in ("", "many")]
    emptied = [[*row[:at], "", *row[at + 1 :]] for at in range(3, len(row))]
    for rows in ([row], [row, other], *([bad, other] for bad in spoiled), *([each] for each in emptied)):
        yield "".join(",".join(line) + "\n" for line in [columns] * has_header + rows)


def _toml(table: dict[str, Any]) -> str:
    plain = [f"{key} = {json.dumps(value)}\n" for key, value in table.items() if not isinstance(value, dict)]
    return "".join([*plain, *(f"[{key}]\n{_toml(value)}" for key, value in table.items() if isinstance(value, dict))])
