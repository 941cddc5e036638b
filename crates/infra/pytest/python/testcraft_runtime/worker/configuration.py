"""The settings that a program's configuration file could hold, from the repository's samples and from the code."""

from __future__ import annotations

import ast
import configparser
import contextlib
import importlib
import json
import os
import re
import textwrap
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from testcraft_runtime.project import file_of
from testcraft_runtime.protocol import Field, Type
from testcraft_runtime.repository import files_named
from testcraft_runtime.syntax import callee_name, nodes_in, parse, parse_file
from testcraft_runtime.worker import shapes, templates
from testcraft_runtime.worker.annotations import union
from testcraft_runtime.worker.builder import CatalogBuilder
from testcraft_runtime.worker.private import SECRET_NAME

# In TOML and INI, the key of a setting in a section is `section.name`.
Settings = dict[str, Any]

_SAMPLE_FILE = r"(?i).*(conf|settings|rc\b|sample|example).*"
_CODE_BLOCK = re.compile(r"```\w*\n(.*?)```|::(?: \w+)?\n\n((?:[ \t][^\n]*\n|\n)+)", re.S)
_HOLDS_SETTINGS = re.compile(r"(?i)(conf|config|configuration|cfg|settings|prefs|preferences)(\(\))?$")
_NAMES_A_FOLDER = re.compile(r"(?i)(.*[_.-])?(path|dir|directory|folder|root|home)s?")
_GETTERS = {"getboolean": False, "getint": 3, "getfloat": 2.5}
_QUOTED = re.compile(r"``(\w+)``")
_MAX_SAMPLES = 3
_MAX_SETTINGS = 16


class Format(NamedTuple):
    """How a kind of file is read here, and the source of the expression with which a test writes `settings`."""

    read: Callable[[str], Any]
    writer: str
    has_sections: bool = False
    has_null: bool = True


def _read_python(text: str) -> Settings:
    found = {}
    for node in parse(text).body:
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
            with contextlib.suppress(ValueError):
                found[node.targets[0].id] = ast.literal_eval(node.value)
    return found


def _read_ini(text: str) -> Settings:
    parser = configparser.RawConfigParser(strict=False)
    parser.read_string(text)
    return {f"{section}.{key}": value for section in parser.sections() for key, value in parser.items(section)}


def _read_toml(text: str) -> Settings:
    def flat(table: Settings, prefix: str) -> Iterator[tuple[str, Any]]:
        for key, value in table.items():
            yield from flat(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]

    for name in ("tomllib", "tomli", "toml"):
        with contextlib.suppress(ImportError):
            return dict(flat(importlib.import_module(name).loads(text), ""))
    return {}


_AS_JSON = "    text = {json@dumps}(settings)\n"  # JSON is YAML too
_AS_PYTHON = '    text = "".join(f"{{key}} = {{value!r}}\\n" for key, value in settings.items())\n'
_AS_TOML = '    text = "".join(f"{{key}} = {{{json@dumps}(value)}}\\n" for key, value in settings.items())\n'
_AS_INI = """\
    sections = {{}}
    for key, value in settings.items():
        section, _, name = key.rpartition(".")
        sections.setdefault(section, [f"[{{section}}]\\n"]).append(f"{{name}} = {{value}}\\n")
    text = "".join(line for lines in sections.values() for line in lines)
"""
_FORMATS = {
    "py": Format(_read_python, _AS_PYTHON),
    "json": Format(json.loads, _AS_JSON),
    "yaml": Format(lambda text: importlib.import_module("yaml").safe_load(text), _AS_JSON),
    "toml": Format(_read_toml, _AS_TOML, has_sections=True, has_null=False),
    "ini": Format(_read_ini, _AS_INI, has_sections=True, has_null=False),
}


def format_of(builder: CatalogBuilder, path: str) -> Format | None:
    """None unless the name is that of a configuration file. One without a telling ending goes by the code's imports."""
    name = os.path.basename(path)
    ending = name.rpartition(".")[2].replace("yml", "yaml")
    if name == ".config" or not re.search(r"(?i)conf|settings|prefs|rc$|\.(ini|cfg|toml)$", name):
        return None
    parsers = {"ini": r"\bconfigparser\b", "toml": r"\btoml", "yaml": r"\byaml\b", "json": r"\bjson\b"}
    imported = (kind for kind, pattern in parsers.items() if builder.related.mentions(pattern))
    return _FORMATS.get(ending) or _FORMATS.get(next(imported, ""))


def samples(builder: CatalogBuilder, kind: Format) -> list[Settings]:
    """Sample files come before the examples in the docs. Their folders are moved into the home folder."""
    found: list[Settings] = []
    for text in _sample_texts(builder):
        try:
            read = kind.read(text)
        except Exception:
            continue
        entries = read.items() if isinstance(read, dict) else ()
        settings = {key: _at_home(value) for key, value in entries if _is_named(builder, key)}
        # The file may be somebody's real one.
        settings.update(
            {
                key: "not-a-secret"
                for key, value in settings.items()
                if isinstance(value, str) and SECRET_NAME.search(key)
            }
        )
        settings = {key: value for key, value in settings.items() if builder.literals.try_write(value, 120)}
        # A file of another tool may share a key or two.
        found += [settings] if settings and 2 * len(settings) > len(entries) and settings not in found else []
    return found[:_MAX_SAMPLES]


def _sample_texts(builder: CatalogBuilder) -> Iterator[str]:
    job = builder.literals.project.job
    code = {file_of(module) for module in builder.literals.project.modules()}
    paths = files_named(job.copy, rf"{_SAMPLE_FILE}|.*\.(md|rst)")
    for path in sorted(paths, key=lambda path: path.endswith((".md", ".rst"))):
        if path not in code and path not in job.bounds.stand_ins:
            with open(path, encoding="utf-8", errors="replace") as handle:
                text = handle.read()
            blocks = [textwrap.dedent(fenced or indented) for fenced, indented in _CODE_BLOCK.findall(text + "\n")]
            yield from blocks if path.endswith((".md", ".rst")) else [text]


def _is_named(builder: CatalogBuilder, key: object) -> bool:
    return isinstance(key, str) and builder.related.mentions(rf"""["'. ]{re.escape(key.rpartition(".")[2])}\b""")


def _at_home(value: object) -> object:
    if isinstance(value, str) and re.match(r"/\w|\$\{?HOME", value):
        parts = value.split("/")
        return "~/" + "/".join(parts[-2:] if parts[-1] in ("", "*") else parts[-1:])
    return value


def read_by_code(builder: CatalogBuilder, kind: Format) -> Settings:
    """The keys that the code looks up in its settings, each with its default or else a value that fits its name."""
    found: Settings = {}
    for function in builder.related.functions:
        for node in ast.walk(function.node):
            keys, default = _lookup(node, kind)
            if keys and (len(keys) == 2 or kind is not _FORMATS["ini"]):
                key = ".".join(keys)
                found[key] = default if found.get(key) is None else found[key]
    for key in [key for key, value in found.items() if value is None]:
        declared = [value for value in _declared_with(builder, key.rpartition(".")[2]) if _is_short(value)]
        found[key] = declared[0] if declared else _by_name(key)
    return dict(list(found.items())[:_MAX_SETTINGS])


def _lookup(node: Any, kind: Format) -> tuple[list[str], object]:
    """The keys in `config["a"]`, `config["a"]["b"]` or `config.get("a", "b")`, and the default if there is one."""
    holder: Any
    if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load):
        holder, given = node.value, [node.slice]
    elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr.startswith("get"):
        holder, given = node.func.value, [*node.args, *(keyword.value for keyword in node.keywords)]
    else:
        return [], None
    count = 2 if kind is _FORMATS["ini"] and isinstance(node, ast.Call) else 1
    if kind.has_sections and isinstance(holder, ast.Subscript):
        given, count = [holder.slice, *given], 2
        holder = holder.value
    values = [each.value if isinstance(each, ast.Constant) else None for each in given]
    keys = [key for key in values[:count] if isinstance(key, str) and re.fullmatch(r"[\w-]+", key)]
    if len(keys) < count or not _HOLDS_SETTINGS.search(ast.unparse(holder)):
        return [], None
    return keys, values[count] if len(values) > count else _GETTERS.get(callee_name(node))


def _declared_with(builder: CatalogBuilder, key: str) -> list[object]:
    """The constants beside the key in a table of defaults."""
    found: list[ast.expr] = []
    for module in builder.related.modules:
        tables = [node for node in parse_file(file_of(module)).body if isinstance(node, (ast.Assign, ast.AnnAssign))]
        for node in (node for table in tables for node in nodes_in(table, ast.expr)):
            rows: list[Any] = list(zip(node.keys, node.values)) if isinstance(node, ast.Dict) else []
            rows += [node.args] if isinstance(node, ast.Call) else [node.elts] if isinstance(node, ast.Tuple) else []
            found += [each for row in rows if row and getattr(row[0], "value", None) == key for each in row[1:] if each]
    types = {"int": 3, "bool": False, "float": 2.5}
    named = [types[name.id] for node in found for name in nodes_in(node, ast.Name) if name.id in types]
    return [*(node.value for node in found if isinstance(node, ast.Constant)), *named]


def _is_short(value: object) -> bool:
    return value is not None and len(str(value)) < 60 and "\n" not in str(value)


def _by_name(key: str) -> object:
    name = key.rpartition(".")[2]
    return f"~/{name}" if _NAMES_A_FOLDER.fullmatch(name) else shapes.sample(shapes.by_name(name))


def changes(builder: CatalogBuilder, kind: Format, known: Settings, usual: Settings) -> list[Field]:
    """What a test may set differently from the `usual` file. Paths stay, since they lead into the home folder."""
    fields = []
    for key, value in {**known, **usual}.items():
        if not isinstance(value, (str, int, float)) or re.match(r"[~$/]", str(value)):
            continue
        options: Type
        if isinstance(known.get(key, value), bool):
            options = {"one_of": [{"bool": not value}, {"bool": bool(value)}]}
        elif isinstance(value, str):
            prose = " ".join(str(text) for text in _declared_with(builder, key) if not _is_short(text))
            words = [word for word in dict.fromkeys([*_QUOTED.findall(prose), value]) if word not in known]
            options = union([{"one_of": builder.literals.write_each(words or ["apple"]) or [{"str": "apple"}]}, "str"])
        else:
            options = union([templates.one_of(3, 0), "int" if isinstance(value, int) else "float"])
        may_be_unset = kind.has_null and key in usual
        fields.append(templates.field(key, union([options, "none"]) if may_be_unset else options, required=False))
    return fields[:_MAX_SETTINGS]
