"""Spells a row, and the id that the database gave it, by the variable that holds the row.

An id depends on what was stored before, so a test must never spell one out.
"""

from __future__ import annotations

import re
import uuid
from collections.abc import Sequence
from typing import Any

from testcraft_runtime.protocol import Template, Value
from testcraft_runtime.row_ids import FIRST_ID, LAST_ID
from testcraft_runtime.worker.application.tables import Row

_ID = re.compile(r"(?<![\d.])7[3-5]\d{4}(?!\d)|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_IS_SHOWN = re.compile(r"(name|title|subject|label|body|text|what|description)$")
_MADE_UP = ("12345678-1234", "00000000-0000")


class References:
    """The rows of one run."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self._rows = rows
        self._by_id = {str(row.key): row for row in rows if row.table.key and row.table.key.is_generated}

    def row_for(self, value: object) -> Row | None:
        return next((row for row in self._rows if isinstance(value, row.table.model) and value == row.stored), None)

    def titles(self) -> list[str]:
        """For each row, the first of its texts that a page is likely to show."""
        texts = (
            [held for key, held in row.values.items() if isinstance(held, str) and _IS_SHOWN.search(key)]
            for row in self._rows
        )
        return list(dict.fromkeys(found[0] for found in map(list, (filter(None, each) for each in texts)) if found))

    def is_id(self, value: object) -> bool:
        return (type(value) is int and FIRST_ID <= value < LAST_ID) or (
            type(value) is uuid.UUID and str(value) in self._by_id
        )

    def find_id(self, text: str) -> int | None:
        """Where the first generated id in a text starts."""
        return next((found.start() for found in _ID.finditer(text) if not found[0].startswith(_MADE_UP)), None)

    def of_id(self, value: object) -> Value | None:
        row = self._by_id.get(str(value))
        if row is None or row.table.key is None:
            return None
        return {"derived": ({"attribute": ({"argument": 0}, row.table.key.key)}, [{"variable": row.variable}])}

    def of_text(self, text: str) -> Value | None:
        """None if it holds the id of a row that no variable names."""
        parts: list[Value] = []
        end = 0
        for found in (found for found in _ID.finditer(text) if not found[0].startswith(_MADE_UP)):
            if (reference := self.of_id(found[0])) is None:
                return None
            parts += [{"str": text[end : found.start()]}, reference]
            end = found.end()
        parts.append({"str": text[end:]})
        template: Template = {"text": ("text", [{"argument": index} for index in range(len(parts))])}
        return {"derived": (template, parts)}

    def in_run(self, value: Any, names: dict[str, Any]) -> Any:
        """The value as another run would have it, with that run's rows and their ids."""
        if isinstance(value, dict):
            return {self.in_run(key, names): self.in_run(item, names) for key, item in value.items()}
        if isinstance(value, (list, tuple, set)):
            kind = next(kind for kind in (list, tuple, set) if isinstance(value, kind))
            return kind(self.in_run(item, names) for item in value)
        if isinstance(value, str):
            return _ID.sub(lambda found: str(self._id_in_run(found[0], names)), value)
        if self.is_id(value):
            return self._id_in_run(value, names)
        row = self.row_for(value)
        return names[row.variable] if row else value

    def _id_in_run(self, known: object, names: dict[str, Any]) -> object:
        row = self._by_id.get(str(known))
        return getattr(names[row.variable], row.table.key.key) if row and row.table.key else known
