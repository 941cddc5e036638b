"""What a start has left outside its process. A fork does not copy that, so each job must find it as it was."""

from __future__ import annotations

import contextlib
import os
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator

from testcraft_runtime.project import Project

# Other runs in the same copy write to the caches at any moment.
_PASSED_OVER = (".pytest_cache", "pytest-cache-files", ".hypothesis", "node_modules")


class Footprint:
    """The files that the start has loaded or written, and its positions in those that are still open."""

    def __init__(self, project: Project, launched: int, loaded: Iterable[str]) -> None:
        """`launched` is a time of the file system. testcraft dates its own writes to the copy long before it."""
        job = project.job
        self._launched = launched
        self._temporary = list(filter(None, [job.temp, job.memory, job.bounds.home, job.bounds.shared_temp]))
        in_copy = list(_below(job.copy, _is_searched))
        self._folders = {job.copy, *(entry.path for entry in in_copy if _is_folder(entry) and _is_searched(entry))}
        paths = [*self._temporary, *(entry.path for top in self._temporary for entry in _below(top, lambda _: True))]
        paths += [entry.path for entry in in_copy if _is_searched(entry) and self._is_recent(entry.path)]
        self._stamps = {path: _stamp(path) for path in [*paths, *loaded]}
        self._open = dict(_open_files(but=[os.fstat(1), os.fstat(2), os.stat(job.report)]))

    def restore(self) -> bool:
        """Removes what a job has added to the temporary folders. False if anything else has changed."""
        if any(_stamp(path) != stamp for path, stamp in self._stamps.items()) or self._has_news_in_copy():
            return False
        if any(os.fstat(descriptor).st_size != size for descriptor, (size, _) in self._open.items()):
            return False
        try:
            for top in self._temporary:
                for entry in _below(top, lambda folder: folder.path in self._stamps):
                    if entry.path not in self._stamps:
                        (shutil.rmtree if _is_folder(entry) else os.unlink)(entry.path)
        except OSError:
            return False
        for descriptor, (_, position) in self._open.items():
            os.lseek(descriptor, position, os.SEEK_SET)
        return True

    def _has_news_in_copy(self) -> bool:
        """A start may remove what a job has left, as many do with the last run's database."""
        changed = filter(self._is_recent, self._folders)
        return any(self._is_new(entry) for folder in changed for entry in _entries(folder))

    def _is_new(self, entry: os.DirEntry[str]) -> bool:
        """A folder that holds only what testcraft has put there is no job's doing."""
        if entry.path in self._stamps or entry.path in self._folders or not _is_searched(entry):
            return False
        inside = _entries(entry.path) if _is_folder(entry) else []
        return any(map(self._is_new, inside)) if inside else self._is_recent(entry.path)

    def _is_recent(self, path: str) -> bool:
        with contextlib.suppress(OSError):
            return os.lstat(path).st_mtime_ns > self._launched
        return False


def _entries(folder: str) -> list[os.DirEntry[str]]:
    with contextlib.suppress(OSError), os.scandir(folder) as found:
        return list(found)
    return []


def _below(folder: str, is_entered: Callable[[os.DirEntry[str]], bool]) -> Iterator[os.DirEntry[str]]:
    """Follows no link, since one may lead to the user's own files."""
    for entry in _entries(folder):
        yield entry
        if _is_folder(entry) and is_entered(entry):
            yield from _below(entry.path, is_entered)


def _open_files(but: list[os.stat_result]) -> Iterator[tuple[int, tuple[int, int]]]:
    """Each descriptor with the size of its file and its position."""
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with contextlib.suppress(OSError):
            found = os.fstat(descriptor)
            if stat.S_ISREG(found.st_mode) and not any(os.path.samestat(found, other) for other in but):
                yield descriptor, (found.st_size, os.lseek(descriptor, 0, os.SEEK_CUR))


def _is_folder(entry: os.DirEntry[str]) -> bool:
    return entry.is_dir(follow_symlinks=False)


def _is_searched(entry: os.DirEntry[str]) -> bool:
    return not entry.name.startswith(_PASSED_OVER)


def _stamp(path: str) -> tuple[int, ...]:
    with contextlib.suppress(OSError):
        found = os.lstat(path)
        content = () if stat.S_ISDIR(found.st_mode) else (found.st_size, found.st_mtime_ns)
        return found.st_mode, found.st_ino, *content
    return ()
