"""Remembers which mutants end the process, by a native crash for example, so that each is run only once."""

from __future__ import annotations

import mmap
import struct

_SLOT = struct.Struct("i")
_NONE = -1


class FatalMutants:
    """Memory that forks share with their parent. It holds the active mutant, then a flag for each mutant."""

    def __init__(self, count: int) -> None:
        self._shared = mmap.mmap(-1, _SLOT.size + count)
        self.note(_NONE)

    def __contains__(self, mutant: int) -> bool:
        return mutant != _NONE and bool(self._shared[_SLOT.size + mutant])

    def note(self, mutant: int = _NONE) -> None:
        _SLOT.pack_into(self._shared, 0, mutant)

    def blame_current(self) -> bool:
        """Counts the mutant that is on as fatal, and says whether there was one."""
        (mutant,) = _SLOT.unpack_from(self._shared)
        self.note()
        if mutant != _NONE:
            self._shared[_SLOT.size + mutant] = 1
        return bool(mutant != _NONE)
