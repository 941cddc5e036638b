"""Lists the files of the project's copy that are read for examples."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Iterator

_MAX_FILES = 3000
_LARGEST_FILE = 200_000


def files_named(root: str, pattern: str) -> Iterator[str]:
    """Those of a readable size whose names match, in a fixed order."""
    paths = (path for path in _files_in(root) if re.fullmatch(pattern, os.path.basename(path)) and os.path.isfile(path))
    return (path for path in itertools.islice(paths, _MAX_FILES) if os.path.getsize(path) <= _LARGEST_FILE)


def texts_of(root: str, pattern: str) -> Iterator[str]:
    return map(read, files_named(root, pattern))


def read(path: str) -> str:
    with open(path, encoding="utf-8", errors="replace") as handle:
        return handle.read()


def _files_in(root: str) -> Iterator[str]:
    for folder, folders, files in os.walk(root):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (os.path.join(folder, name) for name in sorted(files))
