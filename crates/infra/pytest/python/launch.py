"""Starts pytest as the bare `pytest` command would, for the job file named on the command line."""

from __future__ import annotations

import contextlib
import functools
import gc
import importlib
import io
import marshal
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


def reuse_code(kept: str, new: str | None) -> None:
    """Takes code from `kept`, where earlier commands have left it under a hash of its source, and adds to `new`.

    Each command works in a copy of its own, whose paths and times no ordinary bytecode matches."""
    machinery: Any = importlib.import_module("importlib._bootstrap_external")
    primitives: Any = importlib.import_module("_imp")
    compile_source, open_file = machinery.SourceLoader.source_to_code, io.FileIO
    variant = f"{machinery.MAGIC_NUMBER.hex()}{sys.flags.optimize}"

    def digest(data: bytes) -> bytes:
        return b"".join(primitives.source_hash(key, data) for key in (1, 2))

    def source_to_code(loader: object, data: Any, path: Any, *args: Any, **options: Any) -> Any:
        if type(data) is not bytes or type(path) is not str or options:
            return compile_source(loader, data, path, *args, **options)
        name = digest(data).hex() + variant
        try:
            with open_file(f"{kept}/{name}") as file:
                stored = file.readall()
            # A damaged file may still load, as other code.
            code = marshal.loads(stored[16:] if stored[:16] == digest(stored[16:]) else b"")
            primitives._fix_co_filename(code, path)
        except (OSError, EOFError, TypeError, ValueError):
            code = compile_source(loader, data, path, *args)
            if new:
                with contextlib.suppress(OSError):
                    compiled = marshal.dumps(code)
                    machinery._write_atomic(f"{new}/{name}.py", data)  # to be searched for secrets
                    machinery._write_atomic(f"{new}/{name}", digest(compiled) + compiled)
        return code

    # Warnings and tracebacks skip frames with this name.
    source_to_code.__code__ = source_to_code.__code__.replace(co_filename=compile_source.__code__.co_filename)
    machinery.SourceFileLoader.source_to_code = source_to_code


if __name__ == "__main__":
    gc.disable()  # until plugin/garbage.py takes over
    keep_bytecode_in(sys.argv[2])
    if len(sys.argv) > 3:
        reuse_code(sys.argv[3], sys.argv[4] if len(sys.argv) > 4 else None)
    if os.path.dirname(__file__) not in sys.path:
        sys.path.insert(0, os.path.dirname(__file__))
    from testcraft_runtime.start import main

    sys.path.remove(os.path.dirname(__file__))
    main(sys.argv[1])
