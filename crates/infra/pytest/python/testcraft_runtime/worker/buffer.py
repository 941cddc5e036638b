"""Sends observations in bulk, without losing those that came before a crash."""

from __future__ import annotations

import json
import mmap
import os
import struct
import time

from testcraft_runtime.protocol import Message, Observation

_CAPACITY = 1 << 16
_LENGTH = struct.Struct("I")
_LONGEST_WAIT = 0.5  # the engine takes a long silence for a hang
_now = time.perf_counter
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode


class ObservationBuffer:
    """Unsent lines wait in memory that a fork shares with its parent, which sends them if the fork dies."""

    def __init__(self, descriptor: int, *, is_forked: bool) -> None:
        self._descriptor = descriptor
        self._is_forked = is_forked
        self._shared = mmap.mmap(-1, _CAPACITY)
        self._due = 0.0

    def add(self, observation: Observation) -> None:
        message: Message = {"seen": observation}
        line = (_encode(message) + "\n").encode("utf-8", "replace")
        start = _LENGTH.size + _LENGTH.unpack_from(self._shared)[0]
        if self._is_forked and start + len(line) <= _CAPACITY and _now() < self._due:
            self._shared[start : start + len(line)] = line
            _LENGTH.pack_into(self._shared, 0, start + len(line) - _LENGTH.size)
        else:
            self.flush(line)

    def flush(self, last_line: bytes = b"") -> None:
        data = self._shared[_LENGTH.size : _LENGTH.size + _LENGTH.unpack_from(self._shared)[0]] + last_line
        _LENGTH.pack_into(self._shared, 0, 0)
        while data:
            data = data[os.write(self._descriptor, data) :]
        self._due = _now() + _LONGEST_WAIT
