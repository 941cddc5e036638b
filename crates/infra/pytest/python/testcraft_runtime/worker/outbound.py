"""Fakes for calls that leave the process: HTTP, mail, other programs, and interfaces that take the terminal."""

from __future__ import annotations

import ast
import functools
import importlib
import json
import re
import sys

from testcraft_runtime.mutation.labels import snake
from testcraft_runtime.protocol import Form, Param, Template, Type
from testcraft_runtime.syntax import callee_name
from testcraft_runtime.worker import documents, fakes, shapes, templates
from testcraft_runtime.worker.builder import CatalogBuilder
from testcraft_runtime.worker.related import Function

HTTP_VERBS = ("get", "post", "put", "patch", "delete", "head", "request")
_OUTBOUND = {
    "requests": (*HTTP_VERBS, "Session"),
    "httpx": (*HTTP_VERBS, "Client", "AsyncClient"),
    "urllib.request": ("urlopen",),
    "smtplib": ("SMTP", "SMTP_SSL"),
    "subprocess": ("run", "check_output", "check_call", "call", "Popen"),
    "getpass": ("getpass",),
    "shutil": ("which",),
    "os": ("system",),
    "webbrowser": ("open",),
    "click": ("edit", "launch"),
    "typer": ("edit", "launch"),
    "curses": ("wrapper",),
    "urwid": ("MainLoop",),
}
_MAY_LEAVE = r"\b(requests|httpx|urlopen|smtplib|subprocess|getpass|which|system|webbrowser|edit|launch|curses|urwid)\b"
_TITLES = {"open": "browser", "edit": "editor", "wrapper": "screen"}
_USUAL_STATUSES = (200, 404, 500)
_MOCK = templates.call_of("unittest.mock", "MagicMock")
# For each path from a fake, such as `return_value.text`, the parameter that sets it.
_Stubs = dict[str, Param]
_RESPONSE: dict[str, Type] = {"ok": "bool", "is_success": "bool", "text": "str", "content": "bytes"}


def import_libraries(builder: CatalogBuilder) -> None:
    """Those that the code imports only inside a function."""
    for name in _OUTBOUND:
        if name not in sys.modules and builder.related.mentions(rf"\n\s+import {name}\n"):
            builder.attempt(functools.partial(importlib.import_module, name))


def add_patches(builder: CatalogBuilder) -> None:
    if not builder.related.mentions(_MAY_LEAVE):
        return
    known = {
        id(getattr(sys.modules[module], name)): (module, name)
        for module, names in _OUTBOUND.items()
        for name in names
        if hasattr(sys.modules.get(module), name)
    }
    uses: dict[str, list[tuple[Function, ast.Call, str, str]]] = {}
    for function in builder.related.functions:
        for call in function.calls:
            outbound = known.get(id(function.resolve(call.func)))
            if outbound and outbound[0] not in builder.intercepted:
                module, name = outbound
                # A name that was imported by itself must be replaced where it is used.
                target = f"{function.module.__name__}.{call.func.id}" if isinstance(call.func, ast.Name) else None
                uses.setdefault(target or f"{module}.{name}", []).append((function, call, module, name))
    for target, found in uses.items():
        stubs = {path: stub for use in reversed(found) for path, stub in _stubs(builder, *use).items()}
        title = _TITLES.get(found[0][3], found[0][3])
        operation = add_fake(builder, title, stubs, "none", patch=target)
        builder.prepare(operation, {function for function, *_ in found}.__contains__)


def add_fake(
    builder: CatalogBuilder, name: str, stubs: _Stubs, returns: Type, maker: Template = _MOCK, patch: str | None = None
) -> int:
    fakes.Shared.answer_paths.update(f".{path}" for path in stubs if "return_value." in path)
    form: Form = {"fake": {"maker": maker, "name": snake(name), "stubs": list(stubs), "patch": patch}}
    return builder.add(name, form, list(stubs.values()), returns=returns)


def error_stub(builder: CatalogBuilder, called: str, prefix: str, answer: Type | None = None) -> _Stubs:
    """With `answer`, the fake may also fail only the first time."""
    errors = builder.errors(builder.related.caught_around(called))
    error: Type = {"one_of": errors}
    kind: Type = error if answer is None else {"union": [error, {"tuple": [error, answer]}]}
    stub = templates.param(f"{called}_error", kind, required=False)
    return {f"{prefix}side_effect": stub} if errors else {}


def response_stubs(builder: CatalogBuilder, called: str, prefix: str) -> _Stubs:
    # httpx raises for a redirect too.
    fakes.Shared.lowest_error = 300 if builder.related.mentions(r"\b(import|from) httpx\b") else 400
    answers = _used(builder, {"status_code": statuses(builder), **_RESPONSE})
    if builder.related.calls_of("json"):
        answers["json.return_value"] = json_body(builder)
    stubs = _answers(f"{prefix}return_value.", answers)
    stubs.update(error_stub(builder, "raise_for_status", f"{prefix}return_value.raise_for_status."))
    return {**stubs, **error_stub(builder, called, prefix)}


def awaited_response_stubs(builder: CatalogBuilder, called: str, prefix: str) -> _Stubs:
    """A real response of httpx's, since whatever an asynchronous mock makes up has to be awaited too."""
    answer = templates.usual("response", builder.instance(sys.modules["httpx"].Response))
    return {f"{prefix}return_value": answer, **error_stub(builder, called, prefix)}


def add_response(builder: CatalogBuilder, kind: type) -> None:
    params = [templates.param("status_code", statuses(builder))]
    keywords = {}
    if builder.related.calls_of("json") or "text" in builder.related.attributes:
        name, body = ("json", json_body(builder)) if builder.related.calls_of("json") else ("text", "str")
        keywords[name] = templates.given(params, templates.usual(name, body))
    if builder.related.calls_of("raise_for_status"):
        address = templates.text("https://example.com")
        keywords["request"] = templates.call_of("httpx", "Request", templates.text("GET"), address)
    call = templates.call_of("httpx", "Response", templates.argument(0), **keywords)
    builder.add_maker("Response", {"template": call}, kind, params)


def statuses(builder: CatalogBuilder) -> Type:
    """The usual ones, those that the code names, and their neighbours."""
    named = [int(code) for code in re.findall(r"\b[2-5]\d\d\b", builder.related.source)][:8]
    neighbours = [code + step for code in named for step in (1, -1)]
    return templates.one_of(*dict.fromkeys([*_USUAL_STATUSES, *named, *neighbours]))


def json_body(builder: CatalogBuilder) -> Type:
    return {"union": builder.related.shapes_of_result("json") or [{"dict": ("str", "any")}]}


def _stubs(builder: CatalogBuilder, function: Function, call: ast.Call, module: str, name: str) -> _Stubs:
    is_entered = isinstance(shapes.parents_in(function.node)[call], ast.withitem)
    result = "return_value." + "__enter__.return_value." * is_entered
    called = callee_name(call)
    if name in HTTP_VERBS:
        return response_stubs(builder, called, "")
    stubs = error_stub(builder, called, "")
    if name in ("Session", "Client"):
        for verb in filter(builder.related.calls_of, HTTP_VERBS):
            stubs.update(response_stubs(builder, verb, f"{result}{verb}."))
    elif name == "AsyncClient":
        for verb in filter(builder.related.awaits, HTTP_VERBS):
            stubs.update(awaited_response_stubs(builder, verb, f"return_value.__aenter__.return_value.{verb}."))
    elif name == "getpass":
        stubs.update(_answers("", {"return_value": "str"}))
    elif (
        name == "edit"
        and builder.related.uses_result_of(called)
        and not any(k.arg == "filename" for k in call.keywords)
    ):
        stubs.update(_answers("", {"return_value": {"union": ["str", "none"]}}))
    elif module in ("click", "typer", "curses", "urwid"):
        return stubs
    elif name == "Popen":
        status = templates.one_of(0, 1)
        parts = {"wait.return_value": status, "poll.return_value": status, "returncode": status}
        parts["communicate.return_value"] = {"tuple": [_output_of(call)] * 2}
        stubs.update(_answers(result, _used(builder, parts)))
    elif name == "which":
        stubs.update(_answers("", {"return_value": {"union": [templates.one_of("/opt/bin/program"), "none"]}}))
    elif module == "smtplib":
        for method in filter(builder.related.calls_of, ("send_message", "sendmail", "login")):
            stubs.update(error_stub(builder, method, f"{result}{method}."))
    elif name == "urlopen":
        parsed = [each for each in function.calls if callee_name(each) in ("load", "loads")]
        bodies = [json.dumps(body).encode() for each in parsed for body in documents.contents_for(function, each)]
        body: Type = {"one_of": [{"bytes": list(each)} for each in bodies]} if bodies else "bytes"
        stubs.update(_answers(result, {"read.return_value": body, **_used(builder, {"status": statuses(builder)})}))
    else:
        output, status = _output_of(call), templates.one_of(0, 1, 2)
        if name == "run":
            parts = {"returncode": status, "stdout": output, "stderr": output}
            stubs.update(_answers("return_value.", _used(builder, parts)))
        elif builder.related.uses_result_of(called):
            stubs.update(_answers("", {"return_value": output if name == "check_output" else status}))
    return stubs


def _output_of(call: ast.Call) -> Type:
    return "str" if any(each.arg in ("text", "encoding", "universal_newlines") for each in call.keywords) else "bytes"


def _used(builder: CatalogBuilder, kinds: dict[str, Type]) -> dict[str, Type]:
    """Those whose path starts with an attribute that the code names."""
    return {path: kind for path, kind in kinds.items() if path.partition(".")[0] in builder.related.attributes}


def _answers(prefix: str, kinds: dict[str, Type]) -> _Stubs:
    names = {path: next((part for part in path.split(".") if part != "return_value"), "output") for path in kinds}
    return {prefix + path: templates.usual(names[path], kind) for path, kind in kinds.items()}
