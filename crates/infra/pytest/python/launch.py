"""Starts pytest as the bare `pytest` command would, for the job file named on the command line."""

import functools
import gc
import importlib
import os
import sys
from typing import Any


def keep_bytecode_in(folder: str) -> None:
    """Reuses bytecode that is already there, and writes new bytecode only to `folder`."""
    machinery: Any = importlib.import_module("importlib._bootstrap_external")
    locate, write = machinery.cache_from_source, machinery.SourceFileLoader.set_data

    @functools.cache  # each import asks twice, and each look at a file stops for the watcher
    def cache_from_source(path: str, *args: Any, **kwargs: Any) -> str:
        sys.pycache_prefix = None
        beside_source: str = locate(path, *args, **kwargs)
        sys.pycache_prefix = folder
        return beside_source if os.path.exists(beside_source) else str(locate(path, *args, **kwargs))

    def set_data(loader: object, path: str, *args: Any, **kwargs: Any) -> None:
        # Bytecode beside a library may be stale, and Python would then replace it.
        # Source in shared memory is a test's own, and is never read again.
        if path.startswith(folder) and not path.startswith(f"{folder}/dev/shm/"):
            write(loader, path, *args, **kwargs)

    machinery.cache_from_source = cache_from_source
    machinery.SourceFileLoader.set_data = set_data
    sys.pycache_prefix = folder
    sys.dont_write_bytecode = False


if __name__ == "__main__":
    gc.disable()  # until plugin/garbage.py takes over
    keep_bytecode_in(sys.argv[2])
    if os.path.dirname(__file__) not in sys.path:
        sys.path.insert(0, os.path.dirname(__file__))
    from testcraft_runtime.start import main

    sys.path.remove(os.path.dirname(__file__))
    main(sys.argv[1])
