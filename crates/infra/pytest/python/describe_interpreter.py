"""Prints what testcraft must know of an interpreter. Old versions can run it, to be turned away."""

import json
import platform
import site
import sys
from importlib.util import find_spec

TOOLS = ("pytest", "coverage", "pytest-django")

json.dump(
    {
        "version": list(sys.version_info[:2]),
        "implementation": platform.python_implementation(),
        "executable": sys.executable,
        "missing": [name for name in TOOLS if find_spec(name.replace("-", "_")) is None],
        "installed": [sys.prefix, sys.base_prefix] + sys.path[1:],
        "user_base": site.getuserbase(),
    },
    sys.stdout,
)
