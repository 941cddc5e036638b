"""Lets a case pass on an attribute of an earlier result, as in `cancel(booking.code)`."""

from __future__ import annotations

from testcraft_runtime.mutation.labels import snake
from testcraft_runtime.worker.annotations import class_ids
from testcraft_runtime.worker.builder import CatalogBuilder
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
