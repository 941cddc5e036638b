"""The two sides of the comparisons that a run met, for the engine to put into its next inputs."""

from __future__ import annotations

from typing import Any

from testcraft_runtime.mutation import probes
from testcraft_runtime.protocol import Operand, OtherSide
from testcraft_runtime.worker import patterns
from testcraft_runtime.worker.literals import Literals

_MAX_OPERANDS = 12


class Operands:
    """Reads the operands that the probes have noted. It sends each pattern's tree only once."""

    def __init__(self, literals: Literals) -> None:
        self._literals = literals
        self._sent_patterns: set[object] = set()

    def read(self) -> list[Operand]:
        found: list[Operand] = []
        for site, (relation, left, right) in list(probes.operands.items())[-_MAX_OPERANDS:]:
            subject = self._literals.try_write(left, 400)
            if subject is None or self._literals.has_reference:
                continue
            # A row is no input that the engine could vary.
            if (other := self._other_side(relation, right)) and "'variable'" not in repr(other):
                found.append({"site": site, "subject": subject, "other": other})
        return found

    def _other_side(self, relation: str, value: Any) -> OtherSide | None:
        if relation == "pattern":
            is_new = value not in self._sent_patterns
            self._sent_patterns.add(value)
            return {"pattern": {"source": str(value.pattern), "tree": patterns.tree_of(value) if is_new else None}}
        if relation == "equal":
            equal = self._literals.try_write(value, 120)
            return {"equal": equal} if equal else None
        options = value if isinstance(value, (list, tuple)) else [value]
        written = sorted(self._literals.write_each(options, 80), key=repr)
        return {"member": written} if relation == "member" else {"affix": written}
