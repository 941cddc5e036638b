"""Stops, and names, what a test must never do on the user's machine.

The operating system's sandbox is what confines. This layer sees the attempt, so that a case
which made one is never written as a test.
"""

from __future__ import annotations

import contextlib
import os
import pathlib
import sys
import threading
import traceback
from collections.abc import Callable, Collection, Iterator
from types import CodeType, FrameType
from typing import Any

from testcraft_runtime.job import Json
from testcraft_runtime.project import RUNTIME, Project, is_stdlib, is_within

# These connect from native code, which raises no audit event.
DATABASE_DRIVERS = {"psycopg", "psycopg2", "MySQLdb", "mariadb", "pyodbc", "pymssql", "cx_Oracle", "oracledb"}
_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_TRUNC
# For each event, the positions of the paths that it changes, each with that of its `dir_fd`.
_CHANGES: dict[str, list[tuple[int, int | None]]] = {
    "os.chmod": [(0, 2)],
    "os.chown": [(0, 3)],
    "os.link": [(0, 2), (1, 3)],
    "os.mkdir": [(0, 2)],
    "os.mkfifo": [(0, None)],
    "os.remove": [(0, 1)],
    "os.removexattr": [(0, None)],
    "os.rename": [(0, 2), (1, 3)],
    "os.rmdir": [(0, 1)],
    "os.setxattr": [(0, None)],
    "os.symlink": [(1, 2)],
    "os.truncate": [(0, None)],
    "os.utime": [(0, 3)],
    "shutil.rmtree": [(0, None)],
}
_SPAWNS = (
    "os.exec", "os.fork", "os.forkpty", "os.posix_spawn", "os.spawn", "os.system", "subprocess.Popen",
    "webbrowser.open", "_posixsubprocess.fork_exec",
)  # fmt: skip
_LOOKUPS = ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr")
_LOOPBACK = (None, "", "localhost", "127.0.0.1", "::1", "0.0.0.0")
# Modules through which the project's code looks at files, as opposed to a library doing so for itself.
_FILE_HELPERS = ("os", "genericpath", "posixpath", "pathlib", "shutil", "glob", "codecs", "contextlib")
_DESTRUCTIVE = {"remove", "unlink", "rmtree", "rmdir", "rename", "move", "truncate", "write_text", "system", "kill"}
_READING_GIT = ("describe", "rev-parse", "rev-list", "show", "log")


class Blocked(PermissionError):
    pass


class Guard:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._job = project.job
        original, allowed = self._job.original, self._job.allowed_paths
        in_copy = [self._job.copy + path[len(original) :] for path in allowed if is_within(path, original)]
        self._writable = [self._job.temp, self._job.bytecode, os.devnull, *allowed, *in_copy]
        self._ports: set[object] = set()
        self._importing = False
        self._rules: dict[str, Callable[[str, tuple[Any, ...]], None]] = {
            "open": self._open,
            "import": self._import,
            "sqlite3.connect": self._database,
            "socket.bind": self._bind,
            **dict.fromkeys(_CHANGES, self._change),
            **dict.fromkeys(_SPAWNS, self._spawn),
            **dict.fromkeys(("os.kill", "os.killpg"), self._signal),
            **dict.fromkeys(("socket.connect", "socket.sendto", "socket.sendmsg"), self._connect),
            **dict.fromkeys(_LOOKUPS, self._lookup),
            **dict.fromkeys(("os.listdir", "os.scandir", "os.stat"), self._look),
        }
        self._active = False
        self._only_for: Collection[str] = ()
        self._checking = threading.local()
        self.violation: Json = None
        for owner, name in ((os, "stat"), (os, "lstat"), (os, "access"), (pathlib.Path, "stat")):
            _announce(owner, name, "os.stat")
        _announce(os, "mkfifo", "os.mkfifo")
        _announce(__import__("_posixsubprocess"), "fork_exec", "_posixsubprocess.fork_exec")
        sys.addaudithook(self._audit)

    @contextlib.contextmanager
    def watching(self, *, importing: bool = False, only_for: Collection[str] = ()) -> Iterator[None]:
        """With `only_for`, what happens outside calls from those files, in a fixture say, is let through."""
        self.start(importing, only_for)
        try:
            yield
        finally:
            self.stop()

    def start(self, importing: bool = False, only_for: Collection[str] = ()) -> None:
        self.violation, self._active, self._importing, self._only_for = None, True, importing, only_for

    def stop(self) -> None:
        self._active = False
        self._ports.clear()

    def tolerates(self, path: str) -> bool:
        """Whether a test may leave the path behind."""
        return self._is_flasks_instance_folder(path) or any(is_within(path, folder) for folder in self._writable)

    def _audit(self, event: str, args: tuple[Any, ...]) -> None:
        if self._active and event in self._rules and not getattr(self._checking, "now", False):
            self._checking.now = True
            try:
                self._rules[event](event, args)
            finally:
                self._checking.now = False

    def _refuse(self, what: str, allow: str | None) -> None:
        frame = sys._getframe(1)
        if self._is_foreign_import(frame) or self._is_exempt(frame):
            return
        if self.violation is None:
            self.violation = {"what": what, "allow": allow, "place": self._project.place(frame)}
        raise Blocked(f"testcraft's sandbox: the code {what}")

    def _is_exempt(self, frame: FrameType) -> bool:
        if not self._only_for or threading.current_thread() is not threading.main_thread():
            return False
        return all(caller.f_code.co_filename not in self._only_for for caller, _ in traceback.walk_stack(frame))

    def _is_foreign_import(self, frame: FrameType | None) -> bool:
        """What a library does while it is imported is not the doing of the project or the test."""
        while frame is not None:
            code = frame.f_code
            if self._project.owns(code.co_filename):
                return False
            if code.co_name == "<module>" and not code.co_filename.startswith(("<", os.path.dirname(RUNTIME[:-1]))):
                return True
            frame = frame.f_back
        return False

    def _write(self, path: object, dir_fd: object = None, kind: str = "") -> None:
        resolved = _resolve(path, dir_fd)
        if not resolved or any(is_within(resolved, folder) for folder in self._writable):
            return
        what = "writes outside a temporary folder"
        if not is_within(resolved, self._job.copy):
            self._refuse(what, os.path.dirname(resolved))
        elif self._job.task == "serve" and not self._importing and not str(path).startswith(os.sep):
            self._refuse(what, None)  # the name may well be one that the engine has made up
        else:
            self._refuse(f"{what}, to {kind}{self._project.relative(resolved)}", None)

    def _open(self, event: str, args: tuple[Any, ...]) -> None:
        if isinstance(args[0], int):
            if self._caller_in_project():
                self._refuse("opens a file descriptor by number", None)
        elif args[2] & _WRITE_FLAGS:
            self._write(args[0])
        else:
            self._look(event, args)

    def _look(self, event: str, args: tuple[Any, ...]) -> None:
        """Code that looks at this machine's files may delete on the user's what it did not find here."""
        caller = self._caller_in_project()
        # Many modules look for their settings when imported, which is harmless unless they also clean up.
        if caller is None or (self._importing and _DESTRUCTIVE.isdisjoint(caller.co_names)):
            return
        path = _resolve(args[0] if args[0] is not None else ".", None)
        if not path or any(is_within(path, folder) for folder in (*self._writable, "/dev")):
            return
        shipped = is_within(path, self._job.copy) and event in ("open", "os.stat") and os.path.exists(path)
        by_folder = not os.path.isabs(os.fsdecode(args[0] or "."))
        if by_folder or not shipped or os.path.basename(path).startswith(".env"):
            self._refuse("depends on files outside a temporary folder", None)

    def _caller_in_project(self) -> CodeType | None:
        frame: FrameType | None = sys._getframe(1)
        while frame is not None:
            module = str(frame.f_globals.get("__name__")).partition(".")[0]
            if module not in _FILE_HELPERS and not frame.f_code.co_filename.startswith(RUNTIME):
                return frame.f_code if self._project.is_source(frame.f_code.co_filename) else None
            frame = frame.f_back
        return None

    def _change(self, event: str, args: tuple[Any, ...]) -> None:
        if event == "os.mkdir" and (os.path.isdir(args[0]) or self._is_flasks_instance_folder(args[0])):
            return
        for path, dir_fd in _CHANGES[event]:
            self._write(args[path], None if dir_fd is None else args[dir_fd])

    def _is_flasks_instance_folder(self, path: object) -> bool:
        """The usual application factory makes it, empty, whenever it is called."""
        is_named_so = isinstance(path, str) and os.path.isabs(path) and os.path.basename(path) == "instance"
        return is_named_so and "flask" in sys.modules and is_within(_resolve(path, None) or "", self._job.copy)

    def _import(self, event: str, args: tuple[Any, ...]) -> None:
        if self._job.is_exposed and not self._importing and args[0] in DATABASE_DRIVERS:
            self._refuse("loads a database driver", "network")

    def _database(self, event: str, args: tuple[Any, ...]) -> None:
        name = os.fsdecode(args[0])
        if name and ":memory:" not in name and "mode=memory" not in name:
            self._write(
                name[len("file:") :].partition("?")[0] if name.startswith("file:") else name, kind="the database "
            )

    def _spawn(self, event: str, args: tuple[Any, ...]) -> None:
        if not self._job.allow_processes and not _only_asks(sys._getframe(1), self._importing):
            self._refuse("starts another program", "processes")

    def _signal(self, event: str, args: tuple[Any, ...]) -> None:
        if not self._job.allow_processes:
            self._refuse("signals a process", "processes")

    def _bind(self, event: str, args: tuple[Any, ...]) -> None:
        self._ports.add(args[0])
        address = args[1]
        if isinstance(address, (str, bytes)):
            self._write(address)
        elif address[1] and not self._job.allow_network:
            self._refuse("listens on a fixed port", "network")

    def _connect(self, event: str, args: tuple[Any, ...]) -> None:
        if args[1] is None or self._job.allow_network:
            return
        if not any(_listens_on(opened, args[1]) for opened in self._ports):
            self._refuse("uses the network", "network")

    def _lookup(self, event: str, args: tuple[Any, ...]) -> None:
        if args[0] not in _LOOPBACK and not self._job.allow_network:
            self._refuse("uses the network", "network")


def _announce(owner: object, name: str, event: str) -> None:
    """Gives an audit event to a call that has none."""
    original = getattr(owner, name)

    def announced(*args: Any, **kwargs: Any) -> Any:
        sys.audit(event, args[0] if args else kwargs.get("path"))
        return original(*args, **kwargs)

    setattr(owner, name, announced)
    for supported in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
        if original in supported:
            supported.add(announced)


def _resolve(path: Any, dir_fd: object) -> str | None:
    if isinstance(path, int):
        path, dir_fd = f"/proc/self/fd/{path}", None
    try:
        name = os.fsdecode(path)
        if isinstance(dir_fd, int) and dir_fd >= 0:
            name = os.path.join(f"/proc/self/fd/{dir_fd}", name)
        return os.path.realpath(name)
    except (TypeError, ValueError):
        return None  # the call itself will refuse such a path


def _listens_on(opened: Any, address: Any) -> bool:
    try:
        own = opened.getsockname()
    except OSError:
        return False
    if isinstance(own, tuple) and isinstance(address, tuple):
        return address[0] in _LOOPBACK and own[1] == address[1]
    return bool(own == address)


def _only_asks(frame: FrameType | None, importing: bool) -> bool:
    """The standard library asking about the platform, or a package asking git for its version."""
    while frame is not None and (is_stdlib(frame.f_code.co_filename) or RUNTIME in frame.f_code.co_filename):
        if frame.f_globals.get("__name__") in ("platform", "ctypes.util", "uuid"):
            return True
        command = frame.f_locals.get("args") if frame.f_code.co_name == "_execute_child" else None
        if importing and isinstance(command, list) and len(command) > 1:
            return command[0] == "git" and command[1] in _READING_GIT
        frame = frame.f_back
    return False
