"""Mutates what guards a class-based view: an access mixin, or the REST framework's `permission_classes`.

Such a view often has no code of its own. It gets more bases, which note who passes and switch the mutants.
"""

from __future__ import annotations

import ast
import re
import sys
from typing import Any, NamedTuple

from testcraft_runtime.mutation import probes
from testcraft_runtime.syntax import name_of

_MIXINS = re.compile(r"\w*(Login|Permissions?|Staff\w*|Superuser|Admin|Group)RequiredMixin|UserPassesTestMixin")


class Numbers(NamedTuple):
    """The goals and the mutants of one guard."""

    asked: int
    passed: int
    admits_all: int
    admits_none: int
    admits_any_user: int | None = None  # a guard that only asks for a user has no such mutant


def found_in(node: ast.ClassDef) -> list[ast.expr]:
    """The bases that are guards, and the value of `permission_classes` unless it lets everybody in."""
    mixins = [base for base in node.bases if _MIXINS.fullmatch(name_of(base) or "")]
    assigned = [each for each in node.body if isinstance(each, ast.Assign) and node.bases]
    values = [each.value for each in assigned if ast.unparse(each.targets[0]) == "permission_classes"]
    return [*mixins, *(each for each in values if not re.search(r"AllowAny|^[\[(][\])]$", ast.unparse(each)))]


def demands_more_than_a_user(guard: ast.expr) -> bool:
    name = name_of(guard) or ""
    return bool(_MIXINS.fullmatch(name)) and not name.endswith("LoginRequiredMixin")


def switch(node: ast.ClassDef, guard: ast.expr, numbers: list[ast.Constant]) -> None:
    """Gives the class the bases for that guard."""
    is_mixin = guard in node.bases
    helper = ast.Name("_tc_guard_mixin" if is_mixin else "_tc_guard_permissions", ast.Load())
    bases = ast.Starred(ast.Call(helper, [*[guard] * is_mixin, *numbers], []), ast.Load())
    place = node.bases.index(guard) if is_mixin else 0
    node.bases[place : place + is_mixin] = [ast.copy_location(bases, node)]


def around_mixin(mixin: type, *given: int) -> tuple[type, ...]:
    numbers = Numbers(*given)

    class Passed:
        def dispatch(self, *args: Any, **kwargs: Any) -> Any:
            probes.hits.add(numbers.passed)
            if probes.current().mutant == numbers.admits_none:
                raise sys.modules["django.core.exceptions"].PermissionDenied
            return super().dispatch(*args, **kwargs)  # type: ignore[misc]

    class Asked:
        def dispatch(self: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
            probes.hits.add(numbers.asked)
            mutant = probes.current().mutant
            if mutant == numbers.admits_all or (mutant == numbers.admits_any_user and request.user.is_authenticated):
                return Passed.dispatch(self, request, *args, **kwargs)
            return super().dispatch(request, *args, **kwargs)  # type: ignore[misc]

    return Asked, mixin, Passed


def before_permissions(*given: int) -> tuple[type, ...]:
    numbers = Numbers(*given)

    class Asked:
        def check_permissions(self: Any, request: Any) -> None:
            probes.hits.add(numbers.asked)
            if probes.current().mutant != numbers.admits_all:
                super().check_permissions(request)  # type: ignore[misc]
            probes.hits.add(numbers.passed)
            if probes.current().mutant == numbers.admits_none:
                self.permission_denied(request)

    return (Asked,)


HELPERS = {"_tc_guard_mixin": around_mixin, "_tc_guard_permissions": before_permissions}
