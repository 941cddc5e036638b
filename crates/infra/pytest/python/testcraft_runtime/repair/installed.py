"""Reads from an installed package what it has in place of a name that an error misses. It imports nothing new."""

from __future__ import annotations

import ast
import functools
import gc
import inspect
import pathlib
import re
import sys
from types import FunctionType, ModuleType, TracebackType

from testcraft_runtime import errors
from testcraft_runtime.project import Project, file_of
from testcraft_runtime.protocol import PackageLookup
from testcraft_runtime.syntax import parse_file

_NO_NAME = re.compile(
    r"cannot import name '(?P<imported>\w+)' from '(?P<source>[\w.]+)'"
    r"|module '(?P<module>[\w.]+)' has no attribute '(?P<name>\w+)'"
)
_NO_KEYWORD = re.compile(r"([\w.<>]+)\(\) got an unexpected keyword argument '(\w+)'")
_TELLS_OF_A_CHANGE = re.compile(r"renam|deprecat|replac|instead|in favou?r|versionchanged", re.IGNORECASE)
# Folders whose names are no part of a package's current interface.
_NO_INTERFACE = re.compile(r"tests?|v\d+|deprecated|_?vendor(ed)?|examples?")
_MAX_HOMES = 3
_MAX_NAMES = 1000


def look_up(project: Project, error: BaseException, message: str, entry: TracebackType | None) -> PackageLookup:
    """`entry` is the innermost frame of the project."""
    try:
        return _look_up(project, error, message, entry)
    except Exception:  # a package's objects may raise anything when they are inspected
        return _found()


def _look_up(project: Project, error: BaseException, message: str, entry: TracebackType | None) -> PackageLookup:
    if isinstance(error, ModuleNotFoundError) and error.name and "." in error.name and entry:
        names = _imported_at(entry, error.name)
        homes = [home for name in names for home in _homes(project, error.name, name)]
        return _found(homes=homes if names else _modules_like(project, error.name))
    if isinstance(error, (ImportError, AttributeError)) and (missing := _NO_NAME.search(message)):
        module, name = missing["source"] or missing["module"], missing["imported"] or missing["name"]
        if not _folder_of(project, module):
            return _found()
        return _found(_homes(project, module, name), dir(sys.modules[module]), name, [sys.modules[module]])
    if isinstance(error, AttributeError) and (owner := getattr(error, "obj", None)) is not None:
        kind = owner if isinstance(owner, type) else type(owner)
        foreign = [base for base in kind.__mro__ if _folder_of(project, base.__module__)]
        names = [*(name for base in foreign for name in vars(base)), *getattr(owner, "__dict__", ())]
        return _found([], names, str(getattr(error, "name", "")), [*foreign]) if foreign else _found()
    if isinstance(error, TypeError) and (keyword := _NO_KEYWORD.search(message)):
        functions = [function for function in _functions(keyword[1]) if _folder_of(project, function.__module__)]
        if len(functions) == 1:
            owner = vars(sys.modules[functions[0].__module__]).get(keyword[1].partition(".")[0])
            return _found([], list(inspect.signature(functions[0]).parameters), keyword[2], [functions[0], owner])
    return _found()


def _found(
    homes: list[str] | None = None, names: list[str] | None = None, old: str = "", owners: list[object] | None = None
) -> PackageLookup:
    public = sorted({name for name in names or () if not name.startswith("_")})[:_MAX_NAMES]
    paragraphs = [text for owner in owners or () for text in (inspect.getdoc(owner) or "").split("\n\n")]
    notes = [re.findall(r"\w+", text) for text in paragraphs if _TELLS_OF_A_CHANGE.search(text)]
    # The successor is the first name of the package's that follows the old one.
    following = [[word for word in words[words.index(old) :] if word in public] for words in notes if old in words]
    return {"homes": homes or [], "names": public, "documented": [words[0] for words in following if words]}


def _folder_of(project: Project, module: str) -> pathlib.Path | None:
    """The folder of the installed package that the module belongs to."""
    package = sys.modules.get(str(module).partition(".")[0])
    file = file_of(package) if isinstance(package, ModuleType) else None
    return pathlib.Path(file).parent if file and file.endswith("__init__.py") and not project.owns(file) else None


@functools.cache
def _sources(folder: pathlib.Path) -> dict[str, tuple[pathlib.Path, str]]:
    """The package's modules by their dotted names, each with its file and its text."""
    found = {}
    for file in folder.rglob("*.py"):
        parts = [part for part in file.relative_to(folder.parent).with_suffix("").parts if part != "__init__"]
        if not any(map(_NO_INTERFACE.fullmatch, parts[1:])):
            found[".".join(parts)] = file, file.read_text(errors="replace")
    return found


@functools.cache
def _homes(project: Project, old: str, name: str) -> list[str]:
    """The modules that define the name, and the packages that pass it on."""
    folder = _folder_of(project, old)
    mentions = {module: source for module, source in _sources(folder).items() if name in source[1]} if folder else {}
    definition = re.compile(rf"^(?:(?:async )?def {name}\(|class {name}\b|{name}\s*(?::.*)?=)", re.MULTILINE)
    export = re.compile(rf"^(?:from \S+ import .*\b{name}\b|\s+{name},$)", re.MULTILINE)
    defining = [module for module, (_, text) in mentions.items() if definition.search(text)]
    passing = [module for module, (file, text) in mentions.items() if file.stem == "__init__" and export.search(text)]
    return [f"{module}:{name}" for module in _ranked([*defining, *passing] if defining else [], old)]


def _modules_like(project: Project, old: str) -> list[str]:
    folder, last = _folder_of(project, old), old.rpartition(".")[2]
    return _ranked([module for module in (_sources(folder) if folder else ()) if module.endswith(f".{last}")], old)


def _ranked(modules: list[str], old: str) -> list[str]:
    """The shortest first. A private module takes the place only of another private one."""
    public = {module for module in modules if module != old and ("._" not in module or "._" in old)}
    return sorted(public, key=lambda module: (module.count("."), module))[:_MAX_HOMES]


def _imported_at(entry: TracebackType, module: str) -> list[str]:
    imports = [node for node in ast.walk(parse_file(errors.file_at(entry))) if isinstance(node, ast.ImportFrom)]
    failing = [node for node in imports if node.lineno == entry.tb_lineno and node.module == module]
    return [alias.name for node in failing for alias in node.names if alias.name != "*"]


@functools.cache
def _functions(qualified_name: str) -> list[FunctionType]:
    """The functions of that name, without the wrappers that have only taken it."""
    functions = (found for found in gc.get_objects() if type(found) is FunctionType)
    return [found for found in functions if found.__qualname__ == qualified_name and "__wrapped__" not in vars(found)]
