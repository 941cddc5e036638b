"""Learns which faults end the process, such as one that leads into a native crash, so that each does so once."""

from __future__ import annotations

import mmap
import struct

_SLOT = struct.Struct("i")
_NONE = -1


class FatalFaults:
    """Made before forking. A fork notes what it is about to try in memory that its parent shares."""

    def __init__(self) -> None:
        self._known: set[int] = set()
        self._shared = mmap.mmap(-1, _SLOT.size)
        self.note(_NONE)

    def __contains__(self, fault: int) -> bool:
        return fault in self._known

    def note(self, fault: int = _NONE) -> None:
        _SLOT.pack_into(self._shared, 0, fault)

    def take_blame(self) -> bool:
        """For the parent, once a fork has ended: whether a fault was on."""
        (fault,) = _SLOT.unpack_from(self._shared)
        self.note()
        self._known.update({fault} - {_NONE})
        return bool(fault != _NONE)
