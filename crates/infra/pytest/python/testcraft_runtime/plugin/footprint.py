"""What a start has left outside its process. A fork does not copy that, so each job must find it as it was."""

from __future__ import annotations

import contextlib
import os
import shutil
import stat
from collections.abc import Callable, Iterator

from testcraft_runtime.project import Project, file_of

_STANDARD_STREAMS = ("0", "1", "2")


class Footprint:
    """The files that the start has loaded or written, and its positions in those that are still open."""

    def __init__(self, project: Project, launched: int) -> None:
        """`launched` is a time of the file system. testcraft dates its own writes to the copy long before it."""
        job = project.job
        self._launched = launched
        self._temporary = list(filter(None, [job.temp, job.memory, job.bounds.home, job.bounds.shared_temp]))
        in_copy = list(_below(job.copy, _is_searched))
        self._folders = [job.copy, *(entry.path for entry in in_copy if _is_folder(entry) and _is_searched(entry))]
        paths = [*self._temporary, *(entry.path for top in self._temporary for entry in _below(top, lambda _: True))]
        paths += [entry.path for entry in in_copy if self._is_recent(entry.path)]
        paths += map(file_of, project.modules(with_tests=True))
        self._stamps = {path: _stamp(path) for path in paths}
        self._positions: dict[int, int] = {}
        for descriptor in (int(name) for name in os.listdir("/proc/self/fd") if name not in _STANDARD_STREAMS):
            with contextlib.suppress(OSError):
                self._positions[descriptor] = os.lseek(descriptor, 0, os.SEEK_CUR)

    def restore(self) -> bool:
        """Removes what a job has added to the temporary folders. False if anything else has changed."""
        if any(_stamp(path) != stamp for path, stamp in self._stamps.items()) or self._has_new_file_in_copy():
            return False
        try:
            for top in self._temporary:
                for entry in _below(top, lambda folder: folder.path in self._stamps):
                    if entry.path not in self._stamps:
                        (shutil.rmtree if _is_folder(entry) else os.unlink)(entry.path)
        except OSError:
            return False
        for descriptor, position in self._positions.items():
            os.lseek(descriptor, position, os.SEEK_SET)
        return True

    def _has_new_file_in_copy(self) -> bool:
        """A start may remove it, as many do with the last run's database."""
        entries = (entry for top in filter(self._is_recent, self._folders) for entry in _below(top, lambda _: False))
        files = (entry.path for entry in entries if not _is_folder(entry) and entry.path not in self._stamps)
        return any(map(self._is_recent, files))

    def _is_recent(self, path: str) -> bool:
        with contextlib.suppress(OSError):
            return os.lstat(path).st_mtime_ns > self._launched
        return False


def _below(folder: str, is_entered: Callable[[os.DirEntry[str]], bool]) -> Iterator[os.DirEntry[str]]:
    """Follows no link, since one may lead to the user's own files."""
    entries = []
    with contextlib.suppress(OSError), os.scandir(folder) as found:
        entries = list(found)
    for entry in entries:
        yield entry
        if _is_folder(entry) and is_entered(entry):
            yield from _below(entry.path, is_entered)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    return entry.is_dir(follow_symlinks=False)


def _is_searched(folder: os.DirEntry[str]) -> bool:
    """Other runs in the same copy write to the caches of pytest and its plugins at any moment."""
    return not folder.name.startswith((".", "pytest-cache", "node_modules"))


def _stamp(path: str) -> tuple[int, ...]:
    with contextlib.suppress(OSError):
        found = os.lstat(path)
        content = () if stat.S_ISDIR(found.st_mode) else (found.st_size, found.st_mtime_ns)
        return found.st_mode, found.st_ino, *content
    return ()
