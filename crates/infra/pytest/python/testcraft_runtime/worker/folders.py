"""Moves what the code looks for on disk into the temporary folder: the working folder, the home folder,
paths kept in constants or the environment, and the files that it lists."""

from __future__ import annotations

import ast
import os
import pathlib
import re
from collections.abc import Iterator
from typing import Any, Union

from testcraft_runtime.protocol import Form, Param, Template, Type
from testcraft_runtime.worker import templates
from testcraft_runtime.worker.annotations import union
from testcraft_runtime.worker.builder import CatalogBuilder
from testcraft_runtime.worker.documents import documents
from testcraft_runtime.worker.literals import temp
from testcraft_runtime.worker.related import Function

_WRITE_FILES = """
    def {name}(folder, files):
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, encoding="utf-8")
"""
_LISTS = re.compile(r"\b(i?glob|rglob|iterdir|listdir|scandir|os\.walk|copytree|make_archive)\(")
_USES_FILES = re.compile(
    rf"{_LISTS.pattern}|\b(open|exists|is_?file|is_?dir|(read|write)_(text|bytes)|mkdir|makedirs|sqlite3\.connect)\("
)
_ASKS_FOR_HOME = re.compile(r"\bexpanduser\(|\bPath\.home\(")
_ASKS_FOR_FOLDER = re.compile(r"\b(getcwd|cwd|abspath)\(")
_FILE_NAME = re.compile(r"(?:~/)?((?:\.?\w[\w-]*/)*[\w-]*\.[a-z]{2,7})")
# These take the name of a view, a template, a logger or a module, which only looks like a file name.
_TAKES_A_NAME = re.compile(r"\b(url_for|reverse|render|render_template|get_template|getLogger|import_module)$")
_SUFFIX = re.compile(r"(?:\*\*/)?\*?(\.[a-z]{2,4})")
_NAMES_A_PATH = re.compile(r"(.*_)?(PATH|FILE|DIR|FOLDER|DB|DATABASE)")
_PATH_VARIABLE = re.compile(r"""(?:environ(?:\.get\(|\[)|getenv\()['"](\w+_(?:PATH|FILE|DIR|FOLDER|HOME))['"]""")
_ANY_FILES = ("notes.txt", ".hidden", "docs/guide.md")
_MAX_FILES = 7
_Path = Union[str, pathlib.Path]
_TEMPORARY = temp("")


def add_preparations(builder: CatalogBuilder) -> None:
    if not builder.related.mentions(f"{_USES_FILES.pattern}|{_ASKS_FOR_HOME.pattern}|{_ASKS_FOR_FOLDER.pattern}"):
        return
    reached = builder.related.reached
    names = {f: found for f in reached if (found := list(_file_names(f))) and builder.related.reaches(f, _USES_FILES)}
    _add_files(builder, [name for found in names.values() for name in found], {*names})
    folder = templates.value(_TEMPORARY)
    _add(builder, "chdir", [folder], [], {*names, *(f for f in reached if _ASKS_FOR_FOLDER.search(f.source))})
    home = [templates.text("HOME"), templates.call_of("builtins", "str", folder)]
    _add(builder, "setenv", home, [], {f for f in reached if _ASKS_FOR_HOME.search(f.source)})
    for name in dict.fromkeys(name for function in reached for name in _PATH_VARIABLE.findall(function.source)):
        users = {function for function in reached if name in function.words}
        _add_setting(builder, "setenv", name, "data.txt", users)
    for module in builder.related.modules:
        for name, value in list(vars(module).items()):
            is_path = issubclass(type(value), pathlib.Path) or (type(value) is str and os.path.isabs(value))
            if is_path and _NAMES_A_PATH.fullmatch(name):
                users = {f for f in reached if f.module is module and name in f.words}
                _add_setting(builder, "setattr", f"{module.__name__}.{name}", value, users)


def _file_names(function: Function) -> Iterator[str]:
    """Those that it spells out or takes from a constant, and a few that its patterns would match."""
    nodes = list(ast.walk(function.node))
    naming = [call for call in function.calls if _TAKES_A_NAME.search(ast.unparse(call.func))]
    no_files = [argument for call in naming for argument in call.args]
    values: list[Any] = [node.value for node in nodes if isinstance(node, ast.Constant) and node not in no_files]
    values += [function.resolve(node) for node in nodes if isinstance(node, ast.Name) and node.id.isupper()]
    for text in (os.fspath(value) for value in values if issubclass(type(value), (str, pathlib.Path))):
        if suffix := _SUFFIX.fullmatch(text):
            yield from (f"{stem}{suffix.group(1)}" for stem in ("alpha", "beta", "gamma"))
        elif name := _FILE_NAME.fullmatch(text):
            yield name.group(1)
    yield from _ANY_FILES if _LISTS.search(function.source) else ()


def _add_files(builder: CatalogBuilder, names: list[str], users: set[Function]) -> None:
    known, fields = documents(builder.related), []
    for name in list(dict.fromkeys(names))[:_MAX_FILES]:
        fitting = [text for other, text in known if os.path.splitext(other)[1] == os.path.splitext(name)[1]]
        fitting = [text for text in fitting if builder.literals.try_write(text, 400)]
        kind = union([templates.one_of(*fitting), "str"]) if fitting else "str"
        fields.append(templates.field(name, kind, required=False))
    if fields:
        helper = builder.helpers.define_name("write_files", _WRITE_FILES)
        call = templates.call_of("", helper, templates.value(_TEMPORARY), templates.argument(0))
        params = [templates.param("files", {"record": fields})]
        builder.prepare(builder.add("write_files", {"template": call}, params, returns="none"), users.__contains__)


def _add_setting(builder: CatalogBuilder, method: str, target: str, value: _Path, users: set[Function]) -> None:
    is_folder = target.endswith(("DIR", "FOLDER", "HOME"))
    is_nameable = not is_folder and builder.literals.try_write(os.path.basename(value))
    usual: Type = {"one_of": [temp(os.path.basename(value)) if is_nameable else _TEMPORARY]}
    kind = usual if is_folder else union([usual, "path"])
    given = templates.argument(0)
    if isinstance(value, str):
        given = templates.call_of("builtins", "str", given)
    _add(builder, method, [templates.text(target), given], [templates.param("path", kind)], users)


def _add(builder: CatalogBuilder, method: str, args: list[Template], params: list[Param], users: set[Function]) -> None:
    if users:
        form: Form = {"template": templates.monkeypatch(method, *args)}
        builder.prepare(builder.add(method, form, params, returns="none"), users.__contains__)
