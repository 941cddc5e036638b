"""Mail messages are checked by their addresses, subject and text."""

from __future__ import annotations

import sys

from testcraft_runtime.worker.checks import Spot
from testcraft_runtime.worker.recipes import Recipe


class Email(Recipe):
    def look_at(self, spot: Spot) -> bool:
        if not isinstance(spot.value, getattr(sys.modules.get("email.message"), "Message", ())):
            return False
        for header in ("To", "From", "Subject"):
            spot.item(header).visit(essential=header != "From")
        spot.method("get_content" if hasattr(spot.value, "get_content") else "get_payload").visit()
        return True
