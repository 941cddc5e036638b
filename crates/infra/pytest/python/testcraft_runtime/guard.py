"""Stops, and names, what Python code tries that a test must never do on the user's machine.

The watcher of system calls makes the final decision. This layer adds the line of the attempt, and is cheap enough to
run on every case of the search, so that the search can move on to another case.
"""

from __future__ import annotations

import contextlib
import os
import pathlib
import sys
import threading
from collections.abc import Callable, Collection, Iterator
from types import FrameType
from typing import TYPE_CHECKING, Any

from testcraft_runtime import children, services, watch
from testcraft_runtime.project import RUNTIME, Project, file_of, is_stdlib, is_within, package_of, stack

if TYPE_CHECKING:
    from testcraft_runtime.protocol import Violation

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
# Modules through which the project's code looks at files, as opposed to a library doing so for itself.
_FILE_HELPERS = ("os", "genericpath", "posixpath", "pathlib", "shutil", "glob", "codecs", "contextlib")
_DESTRUCTIVE = {"remove", "unlink", "rmtree", "rmdir", "rename", "move", "truncate", "write_text", "system", "kill"}
_IMPORT_SYSTEM = ("importlib", "_frozen_importlib", "_frozen_importlib_external")
# These list and search a project's folders for its code.
_IMPORTERS = (*_IMPORT_SYSTEM, "pkgutil", "inspect", "linecache", "_pytest", "coverage")
_SYSTEM = ("/usr", "/lib", "/lib64", "/bin", "/dev", "/proc", "/sys", "/etc", "/nix", "/system/bin")
_READING_GIT = ("describe", "rev-parse", "rev-list", "show", "log")


class Blocked(PermissionError):
    """Raised inside the code under test, in place of the call that the guard refuses."""


class Guard:
    """An audit hook with one rule for each event. It keeps the first violation since it was started."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._job = project.job
        self._bounds = self._job.bounds
        self._writable = [*self._bounds.own, os.devnull]
        self._claimed: set[str] = set()  # by `tempfile`, under new names in the shared temporary folder
        self._own_native_code = set() if self._job.is_watched else set(_native_modules())
        self._ports: set[object] = set()
        self._last_written: object = None
        self._importing = False
        self._rules: dict[str, Callable[[str, tuple[Any, ...]], None]] = {
            "open": self._open,
            "import": self._import,
            "sqlite3.connect": self._database,
            "socket.bind": self._bind,
            services.UNAVAILABLE: lambda _, args: self._refuse_for(args[0]),
            **dict.fromkeys(("tempfile.mkdtemp", "tempfile.mkstemp"), self._claim),
            "testcraft.send_task": lambda *_: self._refuse("sends a task to a broker", None),
            "ctypes.dlopen": self._load_library,
            **dict.fromkeys(_CHANGES, self._change),
            **dict.fromkeys(_SPAWNS, self._spawn),
            **dict.fromkeys(("os.kill", "os.killpg"), self._signal),
            **dict.fromkeys(("socket.connect", "socket.sendto", "socket.sendmsg"), self._connect),
            **dict.fromkeys(_LOOKUPS, self._lookup),
            **dict.fromkeys(("os.listdir", "os.scandir", "os.stat"), self._look),
        }
        if self._job.is_unguarded:  # the sandbox stops everything else, and a mutant may signal any process
            self._rules = {event: rule for event, rule in self._rules.items() if rule == self._signal}
        self._active = False
        self._only_for: Collection[str] = ()
        self._checking = threading.local()
        self.violation: Violation | None = None
        self.databases_opened: set[str] = set()
        self.on_violation: Callable[[], None] = lambda: None
        for owner, name in ((os, "stat"), (os, "lstat"), (os, "access"), (pathlib.Path, "stat")):
            _add_audit_event(owner, name, "os.stat")
        _add_audit_event(os, "mkfifo", "os.mkfifo")
        _add_audit_event(__import__("_posixsubprocess"), "fork_exec", "_posixsubprocess.fork_exec")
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
        return self._is_flasks_instance_folder(path) or self._is_own(path)

    def unseen_code(self) -> str | None:
        """Where system calls cannot be watched, a loaded module that raises no audit events."""
        return None if self._job.is_watched else min(set(_native_modules()) - self._own_native_code, default=None)

    def _is_own(self, path: str) -> bool:
        if is_within(path, self._bounds.shared_temp):
            first = path[len(self._bounds.shared_temp) :].lstrip(os.sep).partition(os.sep)[0]
            if first in self._claimed:
                return True
        return any(is_within(path, folder) for folder in self._writable)

    def _is_new_name(self, path: object) -> bool:
        """Whether `tempfile` made up the name. A look at the disk would count against the test."""
        folder, name = os.path.split(path) if isinstance(path, str) else ("", "")
        return folder == self._bounds.shared_temp and name in self._claimed

    def _claim(self, event: str, args: tuple[Any, ...]) -> None:
        folder, name = os.path.split(os.fsdecode(args[0]))
        self._claimed.update([name] if folder == self._bounds.shared_temp else [])

    def _audit(self, event: str, args: tuple[Any, ...]) -> None:
        is_wanted = self._active or event.startswith("tempfile.")
        if is_wanted and event in self._rules and not getattr(self._checking, "now", False) and not watch.is_own_work():
            self._checking.now = True
            try:
                self._rules[event](event, args)
            finally:
                self._checking.now = False

    def _refuse(self, what: str, allow: str | None, path: str | None = None) -> None:
        """`path` tells the worker what it would have to redirect."""
        frame = sys._getframe(1)
        if self._is_foreign_import(frame) or self._is_exempt(frame):
            return
        if self.violation is None:
            self.violation = {"what": what, "allow": allow, "place": self._project.place(frame), "path": path}
            self.on_violation()
        raise Blocked(f"testcraft's sandbox: the code {what}")

    def _refuse_for(self, cause: Violation) -> None:
        self._refuse(cause["what"], cause["allow"])

    def _is_exempt(self, frame: FrameType) -> bool:
        if not self._only_for or threading.current_thread() is not threading.main_thread():
            return False
        return all(caller.f_code.co_filename not in self._only_for for caller in stack(frame))

    def _is_foreign_import(self, frame: FrameType) -> bool:
        """What a library does while it is imported is not the doing of the project or the test."""
        for code in (caller.f_code for caller in stack(frame)):
            if self._project.owns(code.co_filename):
                return False
            if code.co_name == "<module>" and not code.co_filename.startswith(("<", os.path.dirname(RUNTIME[:-1]))):
                return True
        return False

    def _write(self, path: object, dir_fd: object = None, kind: str = "") -> None:
        resolved = _resolve(path, dir_fd)
        if not resolved or self._is_own(resolved):
            return
        what = "writes outside a temporary folder"
        if not is_within(resolved, self._job.copy):
            self._refuse(what, self._allowance_for(resolved), resolved)
        elif self._job.task == "serve" and not self._importing and not str(path).startswith(os.sep):
            self._refuse(what, None)  # the name may well be one that the engine has made up
        else:
            self._refuse(f"{what}, to {kind}{self._project.relative(resolved)}", None, resolved)

    def _allowance_for(self, path: str) -> str | None:
        """As `allowance_for` in testcraft-process, for the path as the user knows it."""
        bounds, home = self._bounds, self._bounds.real_home or "~"
        for private, real in ((bounds.home, home), (bounds.shared_temp, bounds.real_temp)):
            path = real + path[len(private) :] if is_within(path, private) else path
        for folder in (os.path.dirname(path), path):
            if folder.count(os.sep) > 1 and not any(is_within(shared, folder) for shared in bounds.shared_folders):
                return "~" + folder[len(home) :] if is_within(folder, home) else folder
        return None

    def _open(self, event: str, args: tuple[Any, ...]) -> None:
        if isinstance(args[0], int):
            caller = _caller()
            is_known = _resolve(args[0], None) == _resolve(self._last_written, None)  # as after `mkstemp`
            if caller is not None and self._project.is_source(caller.f_code.co_filename) and not is_known:
                self._refuse("opens a file descriptor by number", None)
        elif args[0] == self._bounds.shared_temp:
            return  # `tempfile` makes a file without a name
        elif sys._getframe(2).f_globals.get("__name__") == "testcraft_runtime.limits":
            return  # the alarm interrupts the code, and asks how busy the machine is
        elif args[2] & _WRITE_FLAGS:
            if args[2] & os.O_EXCL and sys._getframe(2).f_globals.get("__name__") == "tempfile":
                self._claim(event, args)
            if not self._is_new_name(args[0]):
                self._write(args[0])
            self._last_written = args[0]
        else:
            self._look(event, args)

    def _look(self, event: str, args: tuple[Any, ...]) -> None:
        """Even a look is refused: code that finds nothing here may find, and delete, files on the user's machine."""
        caller = _caller()
        if _is_emptying_a_folder():
            return
        if caller is None or not self._project.is_source(caller.f_code.co_filename):
            if caller is not None and not self._importing and self._job.has_only_new_tests:
                self._look_for_library(event, args[0], caller)
            return
        # Many modules look for their settings when imported, which is harmless unless they also clean up.
        if self._importing and not self._may_clean_up(caller):
            return
        path = _resolve(args[0] if args[0] is not None else ".", None)
        if not path or _is_everywhere(path) or self._is_own(path) or self._is_made_anyway(event, path):
            return
        is_there = event in ("open", "os.stat") and os.path.exists(path)
        by_folder = not os.path.isabs(os.fsdecode(args[0] or "."))
        # Whoever resolves a path looks at each folder on the way.
        places = (self._bounds.home, self._bounds.shared_temp, self._job.copy, *self._bounds.own)
        if is_there and not by_folder and any(is_within(known, path) for known in places):
            return
        # The engine's own names are made up. A person may well name a tracked file from the working folder.
        by_folder &= self._job.task == "serve"
        if by_folder or not (is_there and is_within(path, self._job.copy)) or self._is_local(path):
            is_made_up = by_folder and not self._is_local(path)
            self._refuse(self._dependence_on(path), None, None if is_made_up else path)

    def _look_for_library(self, event: str, name: Any, caller: FrameType) -> None:
        """A library may search the project for code and templates. What else is missing from the copy may be data."""
        if isinstance(name, int) or package_of(caller) in _IMPORTERS:
            return
        try:
            path = os.path.abspath(os.fsdecode("." if name is None else name))
        except (TypeError, ValueError):
            return
        bounds, is_listing = self._bounds, event in ("os.listdir", "os.scandir")
        if any(is_within(path, folder) for folder in (*bounds.installed, *_SYSTEM)) or self._is_own(path):
            return
        if self._is_made_anyway(event, path):
            return
        if is_within(path, bounds.copy):
            inside = self._project.relative(path)
            is_lookup = not set(bounds.lookups["folders"]).isdisjoint(inside.split(os.sep))
            is_lookup |= inside.rpartition(".")[2] in (*bounds.lookups["endings"], "html") or "<" in inside
            if not self._job.is_watched and not set(bounds.lookups["mixed"]).isdisjoint(inside.split(os.sep)[:-1]):
                is_lookup &= "." in os.path.basename(path)
            is_allowed = is_lookup or self._is_local(path) or os.path.exists(path)
            # Which folders may be listed is left to the watcher, where there is one.
            is_allowed &= is_lookup or not is_listing or self._job.is_watched
        else:
            is_on_the_way = any(is_within(known, path) for known in (bounds.copy, bounds.home, bounds.shared_temp))
            is_private = is_within(path, bounds.home) or is_within(path, bounds.shared_temp)
            is_allowed = (is_on_the_way and not is_listing) or (self._job.is_watched and not is_private)
        if not is_allowed:
            self._refuse(self._dependence_on(path), None, path)

    def _dependence_on(self, path: str) -> str:
        """The message. It names no file during the search, where the engine may have made the name up."""
        what = "depends on files outside a temporary folder"
        for folder, shown in ((self._job.copy, ""), (self._bounds.home, "~/")):
            if self._job.task != "serve" and path != folder and is_within(path, folder):
                return f"{what}, such as {shown}{os.path.relpath(path, folder)}"
        return what

    def _is_made_anyway(self, event: str, path: str) -> bool:
        return event == "os.stat" and self._is_flasks_instance_folder(path)

    def _is_local(self, path: str) -> bool:
        return path in self._bounds.stand_ins or os.path.basename(path).startswith(".env")

    def _may_clean_up(self, caller: FrameType) -> bool:
        """Whether the function that looks, or one that it looks for, names a way to destroy what is found."""
        frames = [frame for frame in stack(caller) if self._project.is_source(frame.f_code.co_filename)]
        is_inner = [frame.f_code.co_name != "<module>" for frame in frames]
        reach = is_inner.index(False) + 1 if False in is_inner else len(frames)
        return any(not _DESTRUCTIVE.isdisjoint(frame.f_code.co_names) for frame in frames[:reach])

    def _change(self, event: str, args: tuple[Any, ...]) -> None:
        if event == "os.mkdir" and self._is_new_name(args[0]):
            return
        if event == "os.mkdir" and (os.path.isdir(args[0]) or self._is_flasks_instance_folder(args[0])):
            return
        for path, dir_fd in _CHANGES[event]:
            self._write(args[path], None if dir_fd is None else args[dir_fd])

    def _is_flasks_instance_folder(self, path: object) -> bool:
        """The usual application factory makes it, empty, whenever it is called."""
        is_named_so = isinstance(path, str) and os.path.isabs(path) and os.path.basename(path) == "instance"
        return is_named_so and "flask" in sys.modules and is_within(_resolve(path, None) or "", self._job.copy)

    def _import(self, event: str, args: tuple[Any, ...]) -> None:
        if not self._job.is_watched and self._job.has_only_new_tests and _is_native(args[1], args[0]):
            self._refuse_unseen(args[0])

    def _load_library(self, event: str, args: tuple[Any, ...]) -> None:
        if not self._job.is_watched and self._job.has_only_new_tests and args[0]:
            self._refuse_unseen(os.path.basename(str(args[0])))

    def _refuse_unseen(self, name: str) -> None:
        self.violation = self.violation or {**unseen(name), "place": self._project.place(sys._getframe())}
        raise Blocked(f"testcraft's sandbox: the code {self.violation['what']}")

    def _database(self, event: str, args: tuple[Any, ...]) -> None:
        name = os.fsdecode(args[0])
        self.databases_opened.add(name)
        if name and ":memory:" not in name and "mode=memory" not in name:
            path = name[len("file:") :].partition("?")[0] if name.startswith("file:") else name
            self._write(path, kind="the database ")

    def _spawn(self, event: str, args: tuple[Any, ...]) -> None:
        if self._bounds.allows_processes or children.Starting.now:
            return
        if _is_harmless_query(sys._getframe(1), self._importing):
            watch.send(watch.Stage.HARMLESS_PROGRAM)
        else:
            self._refuse("starts another program", "processes")

    def _signal(self, event: str, args: tuple[Any, ...]) -> None:
        if not self._bounds.allows_processes and args[0] < watch.FIRST_MARK and not children.is_started(args[0]):
            self._refuse("signals a process", "processes")

    def _bind(self, event: str, args: tuple[Any, ...]) -> None:
        self._ports.add(args[0])
        address = args[1]
        if isinstance(address, (str, bytes)):
            self._write(address)
        elif address[1] and not self._job.allow_network:
            self._refuse("listens on a fixed port", "network")

    def _connect(self, event: str, args: tuple[Any, ...]) -> None:
        if args[1] is None or services.is_allowed(self._job, args[1]):
            return
        if not any(_listens_on(opened, args[1]) for opened in self._ports):
            self._refuse_for(services.cut_off(args[1]))

    def _lookup(self, event: str, args: tuple[Any, ...]) -> None:
        address = (*args, None)[:2]
        if args[0] not in services.LOOPBACK and not services.is_allowed(self._job, address):
            self._refuse_for(services.cut_off(address))


def unseen(name: str) -> Violation:
    what = f"runs the native code of {name}, and this system offers no way to watch that"
    return {"what": what, "allow": None, "place": None, "unseen": name}


def _is_native(filename: object, name: str) -> bool:
    is_compiled = isinstance(filename, str) and filename.endswith((".so", ".pyd", ".dylib")) and not is_stdlib(filename)
    return is_compiled and not name.startswith(("coverage.", "greenlet."))  # which measuring loads


def _native_modules() -> Iterator[str]:
    return (name for name, module in list(sys.modules.items()) if _is_native(file_of(module), name))


def _is_everywhere(path: str) -> bool:
    """A device, or the rules of a time zone, which `ZoneInfo` opens with no frame of its own."""
    zones = getattr(sys.modules.get("zoneinfo"), "TZPATH", ()) if "zoneinfo" in path else ()
    return any(is_within(path, folder) for folder in ("/dev", *map(os.path.realpath, zones)))


def _is_emptying_a_folder() -> bool:
    """`rmtree` names files from the folder that it is in. Its own event has named that folder."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename.startswith(RUNTIME):
        frame = frame.f_back
    return frame.f_code.co_name.startswith("_rmtree")


def _caller() -> FrameType | None:
    """The frame that asks about a file, skipping `os`, `pathlib` and the like."""
    for frame in stack(sys._getframe(1)):
        if package_of(frame) not in _FILE_HELPERS and not frame.f_code.co_filename.startswith(RUNTIME):
            return frame
    return None


def _add_audit_event(owner: object, name: str, event: str) -> None:
    """Gives an audit event to a call that has none."""
    original = getattr(owner, name)

    def audited(*args: Any, **kwargs: Any) -> Any:
        sys.audit(event, args[0] if args else kwargs.get("path"))
        return original(*args, **kwargs)

    setattr(owner, name, audited)
    for supported in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
        if original in supported:
            supported.add(audited)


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
        bound = opened.getsockname()
    except OSError:
        return False
    if isinstance(bound, tuple) and isinstance(address, tuple):
        return address[0] in services.LOOPBACK and bound[1] == address[1]
    return bool(bound == address)


def _is_harmless_query(frame: FrameType | None, importing: bool) -> bool:
    """Whether the standard library asks about the platform, or a package asks git for its version."""
    while frame is not None and (is_stdlib(frame.f_code.co_filename) or RUNTIME in frame.f_code.co_filename):
        if frame.f_globals.get("__name__") in ("platform", "ctypes.util", "uuid"):
            return True
        command = frame.f_locals.get("args") if frame.f_code.co_name == "_execute_child" else None
        if importing and isinstance(command, list) and len(command) > 1:
            return command[0] == "git" and command[1] in _READING_GIT
        frame = frame.f_back
    return False
