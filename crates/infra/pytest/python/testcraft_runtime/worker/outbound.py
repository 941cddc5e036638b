"""Fakes for calls that leave the process: HTTP, mail and other programs."""

from __future__ import annotations

import ast
import json
import sys

from testcraft_runtime.job import Json
from testcraft_runtime.mutation.labels import snake
from testcraft_runtime.worker import documents, fakes, shapes, spelling
from testcraft_runtime.worker.kit import Kit
from testcraft_runtime.worker.neighbourhood import Function

HTTP_VERBS = ("get", "post", "put", "patch", "delete", "head", "request")
_OUTBOUND = {
    "requests": (*HTTP_VERBS, "Session"),
    "httpx": (*HTTP_VERBS, "Client"),
    "urllib.request": ("urlopen",),
    "smtplib": ("SMTP", "SMTP_SSL"),
    "subprocess": ("run", "check_output", "check_call", "call"),
}
_STATUS: Json = {"union": [spelling.one_of(200, 404, 500), "int"]}
_RESPONSE: dict[str, Json] = {
    "status_code": _STATUS, "ok": "bool", "is_success": "bool", "text": "str", "content": "bytes",
}  # fmt: skip


def add_patches(kit: Kit) -> None:
    if not kit.near.mentions(r"\b(requests|httpx|urlopen|smtplib|subprocess)\b"):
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
        operation = add_fake(kit, target, maker, stubs, returns="none", name=found[0][3].lower())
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
    answers = {name: kind for name, kind in _RESPONSE.items() if name in kit.near.attributes}
    bodies = [shapes.shape_of(function.node, shapes.is_call_of("json")) for function, _ in kit.near.calls_of("json")]
    if bodies:
        known = [body for body in bodies if body != "any"]
        answers["json.return_value"] = {"union": known or [{"dict": ["str", "any"]}]}
    stubs = _answers(f"{prefix}return_value.", answers)
    stubs.update(error_stub(kit, "raise_for_status", f"{prefix}return_value.raise_for_status."))
    return {**stubs, **error_stub(kit, called, prefix)}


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
    elif module == "smtplib":
        for method in filter(kit.near.calls_of, ("send_message", "sendmail", "login")):
            stubs.update(error_stub(kit, method, f"{result}{method}."))
    elif name == "urlopen":
        parsed = [each for each in function.calls if shapes.callee_name(each) in ("load", "loads")]
        bodies = [json.dumps(body).encode() for each in parsed for body in documents.contents_for(function, each)]
        body = {"one_of": [{"bytes": list(each)} for each in bodies]} if bodies else "bytes"
        stubs.update(_answers(result, {"read.return_value": body, **{"status": _STATUS for _ in _used(kit, "status")}}))
    else:
        is_text = any(each.arg in ("text", "encoding", "universal_newlines") for each in call.keywords)
        output, status = "str" if is_text else "bytes", spelling.one_of(0, 1, 2)
        parts = {"returncode": status, "stdout": output, "stderr": output}
        answers = {f"return_value.{part}": kind for part, kind in parts.items() if _used(kit, part)}
        whole = {"return_value": output if name == "check_output" else status}
        stubs.update(_answers("", answers if name == "run" else whole if kit.near.uses_result_of(called) else {}))
    return stubs


def _used(kit: Kit, attribute: str) -> list[str]:
    return [attribute] if attribute in kit.near.attributes else []


def _answers(prefix: str, kinds: dict[str, Json]) -> dict[str, Json]:
    names = {path: next((part for part in path.split(".") if part != "return_value"), "output") for path in kinds}
    return {prefix + path: spelling.param(names[path], kind, required=False, usual=True) for path, kind in kinds.items()}
