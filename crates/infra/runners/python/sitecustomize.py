"""Starts coverage.py in a subprocess. An installed copy has a `.pth` file for that, which a private copy cannot use."""

import importlib.machinery
import importlib.util
import os
import sys

if "COVERAGE_PROCESS_CONFIG" in os.environ or "COVERAGE_PROCESS_START" in os.environ:
    try:
        import coverage
    except ImportError:  # a test may start another Python
        pass
    else:
        coverage.process_startup()

# This file hides the environment's own.
_others = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
_hidden = importlib.machinery.PathFinder.find_spec("sitecustomize", _others)
if _hidden and _hidden.loader:
    _hidden.loader.exec_module(importlib.util.module_from_spec(_hidden))
