"""Learns which faults cost a process, such as one that leads into a native crash, so that each does so once."""

from __future__ import annotations

import mmap
import struct

_SLOT = struct.Struct("i")
_NONE = -1


class FatalFaults:
    """Made before forking, in memory that the forks share: the fault that is on, then a byte for each."""

    def __init__(self, count: int) -> None:
        self._shared = mmap.mmap(-1, _SLOT.size + count)
        self.note(_NONE)

    def __contains__(self, fault: int) -> bool:
        return fault != _NONE and bool(self._shared[_SLOT.size + fault])

    def note(self, fault: int = _NONE) -> None:
        _SLOT.pack_into(self._shared, 0, fault)

    def take_blame(self) -> bool:
        """Counts the fault that is on as fatal, and says whether there was one."""
        (fault,) = _SLOT.unpack_from(self._shared)
        self.note()
        if fault != _NONE:
            self._shared[_SLOT.size + fault] = 1
        return bool(fault != _NONE)
