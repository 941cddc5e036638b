"""What one pytest process is asked to do, and the report that it keeps as it goes."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass
from typing import Any

Json = Any


@dataclass(frozen=True)
class Job:
    task: str  # "run", "faults", "locate", "screen" or "serve"
    args: list[str]
    original: str  # the user's repository
    copy: str  # the scratch copy of it
    temp: str
    bytecode: str
    report: str
    packages: list[str]  # the project's top-level import names
    extra_paths: list[str]
    tools: list[str]  # a private pytest and coverage.py, where the environment has none
    judged: list[str]  # test files that nobody has run before
    only: list[str] | None
    skipped: list[str]
    undivided: list[str]  # judged test functions whose rows count as one test
    explains: bool  # whether failures are wanted in full
    traces_lines: bool
    patience: float | None  # seconds for an existing test
    screening: Json
    order: str
    hours_later: int
    measured: list[str]  # source files whose coverage is wanted
    target: str | None
    settled: list[int]  # faults that need no catching
    seconds: float | None
    allowed_paths: list[str]
    allow_network: bool
    allow_processes: bool
    is_exposed: bool  # the network is neither cut nor allowed

    @staticmethod
    def read(path: str) -> Job:
        with open(path, encoding="utf-8") as handle:
            return Job(**json.load(handle))


class Report:
    """One JSON object a line, written at once, so that a crash loses nothing and has an owner."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor

    def send(self, kind: str, content: Json) -> None:
        text = json.dumps({kind: content}, ensure_ascii=False, separators=(",", ":"))
        data = (text + "\n").encode("utf-8", "replace")
        while data:
            data = data[os.write(self.descriptor, data) :]
