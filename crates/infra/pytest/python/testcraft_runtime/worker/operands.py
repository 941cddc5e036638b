"""The two sides of the comparisons that a run met, for the engine to put into its next inputs."""

from __future__ import annotations

from typing import Any

from testcraft_runtime.job import Json
from testcraft_runtime.mutation import probes
from testcraft_runtime.worker import patterns
from testcraft_runtime.worker.literals import Literals

_MAX_OPERANDS = 12


class Operands:
    def __init__(self, literals: Literals) -> None:
        self._literals = literals
        self._sent_patterns: set[object] = set()

    def read(self) -> list[Json]:
        found = []
        for site, (relation, left, right) in list(probes.operands.items())[-_MAX_OPERANDS:]:
            subject = self._literals.try_write(left, 400)
            other = self._other_side(relation, right) if subject is not None else None
            if other is not None:
                found.append({"site": site, "subject": subject, "other": {relation: other}})
        return found

    def _other_side(self, relation: str, value: Any) -> Json:
        if relation == "pattern":
            is_new = value not in self._sent_patterns
            self._sent_patterns.add(value)
            return {"source": str(value.pattern), "tree": patterns.tree_of(value) if is_new else None}
        if relation == "equal":
            return self._literals.try_write(value, 120)
        options = value if isinstance(value, (list, tuple)) else [value]
        written = [self._literals.try_write(option, 80) for option in options]
        return sorted(filter(None, written), key=repr)
