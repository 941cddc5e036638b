"""Finds the function to which another hands on its `**kwargs`, since that one says what they may be."""

from __future__ import annotations

import ast
import inspect
from typing import Any, NamedTuple

from testcraft_runtime.worker.overriding import overridden_by
from testcraft_runtime.worker.related import Function, RelatedCode
from testcraft_runtime.worker.sources import plain_function

_RECEIVERS = ("self", "cls")


class Forwarding(NamedTuple):
    """The function that gets them, and the parameters of it that are still free."""

    function: Any
    signature: inspect.Signature
    takes_all: bool  # it gets `*args` too


def forwarded_to(related: RelatedCode, function: Any, owner: type | None) -> Forwarding | None:
    source = related.read(function)
    if source is None or source.node.args.kwarg is None:
        return None
    for call in source.calls:
        spread = [ast.unparse(keyword.value) for keyword in call.keywords if keyword.arg is None]
        callee = _callee_of(call, source, function, owner) if source.node.args.kwarg.arg in spread else None
        if callee is None or callee is function:
            continue
        args, params = call.args, list(inspect.signature(callee).parameters.values())
        if params and params[0].name in _RECEIVERS:
            is_spelled_out = ast.unparse(call.func).endswith(".__init__") and args and ast.unparse(args[0]) == "self"
            args, params = args[1:] if is_spelled_out else args, params[1:]
        given = sum(not isinstance(arg, ast.Starred) for arg in args)
        named = {keyword.arg for keyword in call.keywords}
        free = [param for param in params[given:] if param.name not in named]
        return Forwarding(callee, inspect.Signature(free), given < len(args))
    return None


def _callee_of(call: ast.Call, source: Function, function: Any, owner: type | None) -> Any:
    holder, _, name = ast.unparse(call.func).rpartition(".")
    if holder == "super()":
        return next(overridden_by(function, owner), None) if name == function.__name__ else None
    if holder in _RECEIVERS:
        return plain_function(inspect.getattr_static(owner, name, None))
    found = owner if (holder, name) == ("", "cls") else source.resolve(call.func)
    return plain_function(inspect.getattr_static(found, "__init__") if issubclass(type(found), type) else found)
