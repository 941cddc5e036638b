"""What one pytest process is asked to do, and the report that it keeps as it goes."""

from __future__ import annotations

import fcntl
import json
import os
from typing import TYPE_CHECKING, Generic, Literal, NamedTuple, TypeVar

if TYPE_CHECKING:
    from testcraft_runtime.protocol import Record, Screening  # noqa: F401 - `Report` names it in a string


_MIN_FREE_BYTES = 1 << 30
_CHANNEL, _HIGH_DESCRIPTOR = 3, 200
Sent = TypeVar("Sent")
Task = Literal["run", "trace", "carve", "analyse", "describe", "mutants", "locate", "screen", "serve", "own_command"]
Aim = Literal["count", "assertion", "value", "everything", "survivors"]


class Machine(NamedTuple):
    """A colleague's machine on another day."""

    hours_later: int
    zone: str
    zone_rule: str
    user: str
    host: str
    cores: int
    umask: int
    locale: str
    columns: int
    has_colour: bool
    earlier_rows: int
    settings: list[str]


class Bounds(NamedTuple):
    """What a new test may touch."""

    original: str
    copy: str
    home: str  # stands for the user's, and so is not the test's own
    shared_temp: str
    own: list[str]
    installed: list[str]
    stand_ins: list[str]
    lookups: dict[str, list[str]]
    real_home: str | None
    real_temp: str
    shared_folders: list[str]
    allows_processes: bool


class Job(NamedTuple):
    """The job file that `launch.rs` writes for one pytest process."""

    task: Task
    args: list[str]
    files: list[str]  # the test files to collect, or none for the whole suite
    is_resident: bool  # the process stays up for further jobs, which start the same way
    original: str  # the user's repository
    copy: str  # the scratch copy of it
    temp: str
    memory: str | None  # a folder for the `tmp_path` of tests that run many times
    bytecode: str
    report: str
    packages: list[str]  # the project's top-level import names
    extra_paths: list[str]
    tools: list[str]  # a private pytest and coverage.py, where the environment has none
    judged: list[str]  # test files that nobody has run before
    watched: list[str]  # test files whose system calls count: the judged ones, or the new ones in the whole suite
    only: list[str] | None
    skipped: list[str]
    deselected: list[str]  # tests and files that are collected, and not run
    undivided: list[str]  # judged test functions whose rows count as one test
    explains: bool  # whether failures are wanted in full
    traces_lines: bool
    keeps_pytest_cov: bool
    patience: float | None  # seconds for an existing test
    screening: Screening | None
    order: Literal["as_written", "reversed", "shuffled", "watched_first"]
    machine: Machine | None  # None is the user's own
    settings: str  # what the copy has in place of the git-ignored settings
    measured: list[str]  # source files whose coverage is wanted
    arcs: dict[str, list[tuple[int, int]]]  # by source file, what earlier runs have traced
    target: str | None
    aim: Aim  # what the mutants are tried for, as `Aim` in Rust explains
    expected_kills: list[tuple[str, list[int]]]  # test functions, each with the mutants that it is said to kill
    settled: list[int]  # mutants that need no killing
    is_unguarded: bool  # the user's own tests may do whatever the system's sandbox lets them
    seconds: float | None
    seconds_to_load: float  # what slow imports may add to a time limit
    bounds: Bounds
    allow_network: bool
    sign_in_fixture: str | None
    services: list[tuple[str, int]]  # the hosts that `sandbox.allow` names, and their addresses, each with its port
    has_own_network: bool  # its loopback interface is not the user's
    servers: str  # a folder that all jobs of the command share
    is_watched: bool  # testcraft sees the system calls, those of native code too

    @staticmethod
    def read(path: str) -> Job:
        with open(path, encoding="utf-8") as handle:
            fields = json.load(handle)
        machine = fields["machine"] and Machine(**fields["machine"])
        fields["memory"] = fields["memory"] if fields["memory"] and _is_usable(fields["memory"]) else None
        return Job(**{**fields, "machine": machine, "bounds": Bounds(**fields["bounds"])})

    @property
    def has_only_new_tests(self) -> bool:
        return self.task == "serve" or bool(self.judged)


def _is_usable(folder: str) -> bool:
    """A container's shared memory is often tiny, and runs no programs."""
    found = os.statvfs(folder)
    return found.f_bavail * found.f_frsize >= _MIN_FREE_BYTES and not found.f_flag & getattr(os, "ST_NOEXEC", 0)


def take_channel() -> int:
    """Moves the socket that leads to testcraft out of the way of the project's code, and gives its descriptor."""
    descriptor = fcntl.fcntl(_CHANNEL, fcntl.F_DUPFD_CLOEXEC, _HIGH_DESCRIPTOR)
    os.close(_CHANNEL)
    return descriptor


class Channel(Generic[Sent]):
    """Writes one JSON object a line, unbuffered, so that a crash loses nothing and the last line shows its cause."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor

    def send(self, message: Sent) -> None:
        text = json.dumps(message, ensure_ascii=False, separators=(",", ":"))
        data = (text + "\n").encode("utf-8", "replace")
        while data:
            data = data[os.write(self.descriptor, data) :]


Report = Channel["Record"]
