"""Mail messages are checked by their addresses, subject and text."""

from __future__ import annotations

import sys

from testcraft_runtime.worker.checks import ObservedValue
from testcraft_runtime.worker.recipes import Recipe


class Email(Recipe):
    """Adds the checks of an `email.message.Message`."""

    def add_checks(self, observed: ObservedValue) -> bool:
        if not isinstance(observed.value, getattr(sys.modules.get("email.message"), "Message", ())):
            return False
        for header in ("To", "From", "Subject"):
            observed.item(header).visit(essential=header != "From")
        observed.method("get_content" if hasattr(observed.value, "get_content") else "get_payload").visit()
        return True
