"""Notices when a test tries something that the system's sandbox stops, even if the code catches the error."""

from __future__ import annotations

from testcraft_runtime.guard import Guard

_ALWAYS_LET_THROUGH = (None, "processes")


class PassiveGuard(Guard):
    """A guard that records a violation and blocks nothing, since these tests are the user's own."""

    def _refuse(self, what: str, allow: str | None, path: str | None = None) -> None:
        is_device = path is not None and path.startswith("/dev/")
        is_let_through = allow in _ALWAYS_LET_THROUGH or what.startswith("listens") or is_device
        if self.violation is None and not is_let_through:
            self.violation = {"what": what, "allow": allow, "place": None}

    def _look(self, event: str, args: tuple[object, ...]) -> None:
        """Reading is not confined."""
