"""What a method takes from the classes that its own inherits from."""

from __future__ import annotations

import ast
import inspect
import itertools
from collections.abc import Callable, Iterator
from typing import Any

from testcraft_runtime.syntax import nodes_in
from testcraft_runtime.worker.annotations import annotations_of
from testcraft_runtime.worker.sources import function_node, plain_function
from testcraft_runtime.worker.usage import methods_of

_MAX_TEMPLATE_METHODS = 8


def annotated_in_base(function: Any, owner: type | None, name: str) -> Any:
    """The overridden method that says what the parameter is, or None. A constructor need not keep to its base's."""
    overridden = overridden_by(function, owner) if function and function.__name__ != "__init__" else ()
    return next((each for each in overridden if name in annotations_of(each)), None)


def leads_into_module(function: Any, owner: type) -> bool:
    """Whether an inherited method uses a member that the module of `owner` defines."""
    bases = [base for base in owner.__mro__ if base.__module__ == owner.__module__]
    return any(name in vars(base) for name in _members_used_by(function, owner) for base in bases)


def differs_from_base(function: Any, owner: type) -> bool:
    """Whether an inherited method can do anything for `owner` that it does not do for the class that defines it."""
    heirs = list(itertools.takewhile(lambda base: function not in methods_of(base), owner.__mro__))
    definer = owner.__mro__[len(heirs) : len(heirs) + 1]
    if not heirs or not definer or inspect.isabstract(definer[0]) or definer[0].__name__.startswith("_"):
        return True
    return any(name in vars(base) for name in {"__init__", *_members_used_by(function, owner)} for base in heirs)


def template_methods(kind: type, is_in_target: Callable[[object], bool]) -> dict[str, tuple[type, object]]:
    """The inherited public methods that call a private one of the target's, which only they can reach."""
    private = [name for name in dir(kind) if name.startswith("_") and not name.endswith("__")]
    hooks = {name for name in private if is_in_target(inspect.getattr_static(kind, name, None))}
    found: dict[str, tuple[type, object]] = {}
    for base in kind.__mro__[1:] if hooks else ():
        for name, member in vars(base).items():
            is_inherited = inspect.isfunction(member) and inspect.getattr_static(kind, name, None) is member
            if is_inherited and not name.startswith("_") and hooks & _members_used_by(member, kind):
                found[name] = base, member
    return dict(list(found.items())[:_MAX_TEMPLATE_METHODS])


def overridden_by(function: Any, owner: type | None) -> Iterator[Any]:
    name = getattr(function, "__name__", "")
    definitions = [plain_function(vars(base)[name]) for base in owner.__mro__ if name in vars(base)] if owner else []
    return filter(None, definitions[definitions.index(function) + 1 :] if function in definitions else [])


def _members_used_by(function: Any, owner: type) -> set[str]:
    """Directly, or through other members."""
    names: set[str] = set()
    pending = [function]
    for each in pending:
        node = function_node(each)
        used = {part.attr for part in nodes_in(node, ast.Attribute)} if node else set()
        # `self[key]`, `len(self)` and `for item in self` call special methods.
        is_used_whole = node is not None and _uses_self_whole(node)
        used |= {"__getitem__", "__setitem__", "__delitem__", "__iter__", "__len__"} if is_used_whole else set()
        members = [inspect.getattr_static(owner, name, None) for name in sorted(used - names)]
        pending += [member.fget if type(member) is property else member for member in members if member is not None]
        names |= used
    return names - {"__class__", "__dict__", "__doc__", "__module__", "__name__"}


def _uses_self_whole(node: ast.AST) -> bool:
    owners = [part.value for part in nodes_in(node, ast.Attribute)]
    return any(name.id == "self" and name not in owners for name in nodes_in(node, ast.Name))
