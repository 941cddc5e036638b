"""Lets a case read an attribute of an earlier result, as in `cancel(booking.code)`, and fill in a blank object."""

from __future__ import annotations

import ast
import re

from testcraft_runtime.mutation.labels import snake
from testcraft_runtime.protocol import Type
from testcraft_runtime.syntax import nodes_in
from testcraft_runtime.worker import templates
from testcraft_runtime.worker.annotations import annotations_of, class_ids
from testcraft_runtime.worker.builder import CatalogBuilder
from testcraft_runtime.worker.related import source_of
from testcraft_runtime.worker.sources import function_node
from testcraft_runtime.worker.usage import attributes_of

_IDENTIFYING = ("str", "int", "uuid")


def add_getters(builder: CatalogBuilder) -> None:
    targets = [operation.described for operation in builder.operations if operation.described["is_target"]]
    users = [each for each in targets if "construct" not in each["form"]]
    params = [param for operation in users for param in operation["params"]]
    wanted = {param["name"]: param["type"] for param in params if param["type"] in _IDENTIFYING}
    # What a case builds itself holds only what the case has given it.
    made = {index for each in users for index in class_ids(each["returns"])}
    for kind in filter(builder.literals.is_own, [builder.types.classes[index] for index in sorted(made)]):
        for name in sorted(name for name in attributes_of(kind) if not name.startswith("_")):
            returns = wanted.get(name) or wanted.get(f"{snake(kind.__name__)}_{name}")
            title = f"{kind.__qualname__}.{name}"
            if returns and not callable(getattr(kind, name, None)) and all(each["name"] != title for each in targets):
                builder.add(title, {"getter": name}, returns=returns, receiver=kind)


def add_setters(builder: CatalogBuilder, kind: type) -> None:
    """For the public attributes that the constructor leaves blank and that the target reads."""
    node = function_node(vars(kind).get("__init__"))
    assignments: list[ast.Assign | ast.AnnAssign] = (
        [*nodes_in(node, ast.Assign), *nodes_in(node, ast.AnnAssign)] if node else []
    )
    for each in assignments:
        target = ast.unparse(each.targets[0] if isinstance(each, ast.Assign) else each.target)
        name = target.removeprefix("self.")
        is_blank = isinstance(each.value, ast.Constant) and not each.value.value
        if is_blank and re.fullmatch(r"self\.[a-z]\w*", target) and _is_left_to_callers(builder, kind, name):
            hint = ast.unparse(each.annotation) if isinstance(each, ast.AnnAssign) else annotations_of(kind).get(name)
            declared: Type = builder.types.of_annotation(hint, kind.__module__, kind) if hint else "any"
            blank = builder.types.of_value(getattr(each.value, "value", None))
            declared = blank if declared == "any" and blank != "none" else declared
            value = builder.related.shape_of_attribute(name) if declared in ("any", "unbuildable") else declared
            params = [templates.positional(name, value)]
            builder.add(f"{kind.__qualname__}.{name}", {"setter": name}, params, receiver=kind, changes_state=True)


def _is_left_to_callers(builder: CatalogBuilder, kind: type, name: str) -> bool:
    source = source_of(builder.module)
    if kind.__module__ != builder.module.__name__:
        return re.search(rf"(?<!self)\.{name}\b", source) is not None
    # The module reads it, and only the constructor sets it.
    return len(re.findall(rf"\.{name}\b *(?::[^=\n]+)?[-+|]?= ", source)) == 1 < len(re.findall(rf"\.{name}\b", source))
