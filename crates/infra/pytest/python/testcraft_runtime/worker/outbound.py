"""Fakes for calls that leave the process: HTTP, mail and other programs."""

from __future__ import annotations

import ast
import functools
import importlib
import json
import re
import sys

from testcraft_runtime.job import Json
from testcraft_runtime.mutation.labels import snake
from testcraft_runtime.worker import documents, fakes, shapes, spelling
from testcraft_runtime.worker.kit import Kit
from testcraft_runtime.worker.neighbourhood import Function, source_of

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
}
_USUAL_STATUSES = (200, 404, 500)
_RESPONSE: dict[str, Json] = {
    "ok": "bool", "is_success": "bool", "text": "str", "content": "bytes",
}  # fmt: skip


def import_libraries(kit: Kit) -> None:
    """Those that the code imports only inside a function."""
    for name in _OUTBOUND:
        if name not in sys.modules and kit.near.mentions(rf"\n\s+import {name}\n"):
            kit.attempt(functools.partial(importlib.import_module, name))


def add_patches(kit: Kit) -> None:
    if not kit.near.mentions(r"\b(requests|httpx|urlopen|smtplib|subprocess|getpass|which|system|webbrowser)\b"):
        return
    known = {
        id(getattr(sys.modules[module], name)): (module, name)
        for module, names in _OUTBOUND.items()
        for name in names
        if hasattr(sys.modules.get(module), name)
    }
    uses: dict[str, list[tuple[Function, ast.Call, str, str]]] = {}
    for function in kit.near.functions:
        for call in function.calls:
            if id(function.resolve(call.func)) in known:
                module, name = known[id(function.resolve(call.func))]
                # A name that was imported by itself must be replaced where it is used.
                target = f"{function.module.__name__}.{call.func.id}" if isinstance(call.func, ast.Name) else None
                uses.setdefault(target or f"{module}.{name}", []).append((function, call, module, name))
    for target, found in uses.items():
        stubs = {path: stub for use in reversed(found) for path, stub in _stubs(kit, *use).items()}
        maker = spelling.call(spelling.symbol("unittest.mock", "MagicMock"))
        operation = add_fake(
            kit, target, maker, stubs, returns="none", name=found[0][3] if found[0][3] != "open" else "browser"
        )
        kit.prepare(operation, {function for function, *_ in found}.__contains__)


def add_fake(kit: Kit, patch: str | None, maker: Json, stubs: dict[str, Json], *, returns: Json, name: str) -> int:
    fakes.Usage.answer_paths.update(f".{path}" for path in stubs if "return_value." in path)
    form = {"fake": {"maker": maker, "name": snake(name), "stubs": list(stubs), "patch": patch}}
    return kit.add(name, form, list(stubs.values()), returns=returns)


def error_stub(kit: Kit, called: str, prefix: str, answer: Json = None) -> dict[str, Json]:
    """With `answer`, the fake may also fail only the first time."""
    errors = {"one_of": kit.errors(kit.near.caught_around(called))}
    kind = errors if answer is None else {"union": [errors, {"tuple": [errors, answer]}]}
    stub = spelling.param(f"{called}_error", kind, required=False)
    return {f"{prefix}side_effect": stub} if errors["one_of"] else {}


def response_stubs(kit: Kit, called: str, prefix: str) -> dict[str, Json]:
    # httpx raises for a redirect too.
    fakes.Usage.lowest_error = 300 if kit.near.mentions(r"\b(import|from) httpx\b") else 400
    answers = {
        name: kind for name, kind in {"status_code": _statuses(kit), **_RESPONSE}.items() if name in kit.near.attributes
    }
    if kit.near.calls_of("json"):
        answers["json.return_value"] = _json_body(kit)
    stubs = _answers(f"{prefix}return_value.", answers)
    stubs.update(error_stub(kit, "raise_for_status", f"{prefix}return_value.raise_for_status."))
    return {**stubs, **error_stub(kit, called, prefix)}


def awaited_response_stubs(kit: Kit, called: str, prefix: str) -> dict[str, Json]:
    """A real response of httpx's, since whatever an asynchronous mock makes up has to be awaited too."""
    answer = spelling.param("response", kit.instance(sys.modules["httpx"].Response), required=False, usual=True)
    return {f"{prefix}return_value": answer, **error_stub(kit, called, prefix)}


def add_response(kit: Kit, kind: type) -> None:
    params = [spelling.param("status_code", _statuses(kit))]
    keywords = {}
    if kit.near.calls_of("json") or "text" in kit.near.attributes:
        name, body = ("json", _json_body(kit)) if kit.near.calls_of("json") else ("text", "str")
        params.append(spelling.param(name, body, required=False, usual=True))
        keywords[name] = spelling.argument(1)
    if kit.near.calls_of("raise_for_status"):
        request = spelling.symbol("httpx", "Request")
        keywords["request"] = spelling.call(request, spelling.text("GET"), spelling.text("https://example.com"))
    call = spelling.call(spelling.symbol("httpx", "Response"), spelling.argument(0), **keywords)
    kit.add("Response", {"template": call}, params, returns=kit.instance(kind))


def _statuses(kit: Kit) -> Json:
    """The usual ones, those that the code names, and their neighbours."""
    named = [int(code) for module in kit.near.modules for code in re.findall(r"\b[2-5]\d\d\b", source_of(module))][:8]
    return spelling.one_of(
        *dict.fromkeys([*_USUAL_STATUSES, *named, *(code + step for code in named for step in (1, -1))])
    )


def _json_body(kit: Kit) -> Json:
    bodies = [shapes.shape_of(function.node, shapes.is_call_of("json")) for function, _ in kit.near.calls_of("json")]
    return {"union": [body for body in bodies if body != "any"] or [{"dict": ["str", "any"]}]}


def _stubs(kit: Kit, function: Function, call: ast.Call, module: str, name: str) -> dict[str, Json]:
    is_entered = isinstance(shapes.parents_in(function.node)[call], ast.withitem)
    result = "return_value." + "__enter__.return_value." * is_entered
    called = shapes.callee_name(call)
    if name in HTTP_VERBS:
        return response_stubs(kit, called, "")
    stubs = error_stub(kit, called, "")
    if name in ("Session", "Client"):
        for verb in filter(kit.near.calls_of, HTTP_VERBS):
            stubs.update(response_stubs(kit, verb, f"{result}{verb}."))
    elif name == "AsyncClient":
        for verb in filter(kit.near.awaits, HTTP_VERBS):
            stubs.update(awaited_response_stubs(kit, verb, f"return_value.__aenter__.return_value.{verb}."))
    elif name == "getpass":
        stubs.update(_answers("", {"return_value": "str"}))
    elif name == "Popen":
        status = spelling.one_of(0, 1)
        parts = {"wait.return_value": status, "poll.return_value": status, "returncode": status}
        parts["communicate.return_value"] = {"tuple": [_output_of(call)] * 2}
        stubs.update(
            _answers(result, {path: kind for path, kind in parts.items() if _used(kit, path.partition(".")[0])})
        )
    elif name == "which":
        stubs.update(_answers("", {"return_value": {"union": [spelling.one_of("/opt/bin/program"), "none"]}}))
    elif module == "smtplib":
        for method in filter(kit.near.calls_of, ("send_message", "sendmail", "login")):
            stubs.update(error_stub(kit, method, f"{result}{method}."))
    elif name == "urlopen":
        parsed = [each for each in function.calls if shapes.callee_name(each) in ("load", "loads")]
        bodies = [json.dumps(body).encode() for each in parsed for body in documents.contents_for(function, each)]
        body = {"one_of": [{"bytes": list(each)} for each in bodies]} if bodies else "bytes"
        parts = {"read.return_value": body, **dict.fromkeys(_used(kit, "status"), _statuses(kit))}
        stubs.update(_answers(result, parts))
    else:
        output, status = _output_of(call), spelling.one_of(0, 1, 2)
        parts = {"returncode": status, "stdout": output, "stderr": output}
        answers = {f"return_value.{part}": kind for part, kind in parts.items() if _used(kit, part)}
        whole = {"return_value": output if name == "check_output" else status}
        stubs.update(_answers("", answers if name == "run" else whole if kit.near.uses_result_of(called) else {}))
    return stubs


def _output_of(call: ast.Call) -> Json:
    return "str" if any(each.arg in ("text", "encoding", "universal_newlines") for each in call.keywords) else "bytes"


def _used(kit: Kit, attribute: str) -> list[str]:
    return [attribute] if attribute in kit.near.attributes else []


def _answers(prefix: str, kinds: dict[str, Json]) -> dict[str, Json]:
    names = {path: next((part for part in path.split(".") if part != "return_value"), "output") for path in kinds}
    return {
        prefix + path: spelling.param(names[path], kind, required=False, usual=True) for path, kind in kinds.items()
    }
