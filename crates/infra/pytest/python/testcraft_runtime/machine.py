"""Makes the interpreter look like a colleague's. The sandbox handles variables and system calls, and this the rest."""

from __future__ import annotations

import argparse
import inspect
import locale
import operator
import os
import platform
import sys
import time
from types import FrameType
from typing import Any

from testcraft_runtime import clock
from testcraft_runtime.job import Machine
from testcraft_runtime.project import Project, package_of, stack

_LATER_RELEASE = 70
_ORDERS = ("__lt__", "__le__", "__gt__", "__ge__")
_OPPOSITES = {"true": "false", "false": "true", "1": "0", "0": "1", "yes": "no", "no": "yes", "on": "off", "off": "on"}


def imitate(machine: Machine, project: Project) -> None:
    if not os.path.exists(os.path.join("/usr/share/zoneinfo", machine.zone)):
        os.putenv("TZ", machine.zone_rule)
        time.tzset()
    clock.shift(machine.hours_later)
    for name in ("cpu_count", "process_cpu_count"):
        if hasattr(os, name):
            setattr(os, name, lambda: machine.cores)
    _override(os, "getlogin", lambda: machine.user)
    _change_version(project, machine.settings[0])
    _change_wording()
    _provide_locale(machine)
    if project.job.settings == "all_changed":
        _set_optional_variables(project)


def _override(owner: object, name: str, value: object) -> None:
    """An assignment that the type checker would refuse."""
    setattr(owner, name, value)


def _change_version(project: Project, first_settings: str) -> None:
    """Code that chooses by the version must go on working, so the minor number only reads differently."""
    major, minor, micro, *rest = sys.version_info
    # A project may refuse a version that it does not know, and is then started once more with other settings.
    is_first_try = project.job.settings == first_settings

    class Minor(int):
        def __format__(self, spec: str = "") -> str:
            caller = sys._getframe(1)
            is_changed = project.owns(caller.f_code.co_filename) and (is_first_try or not _is_importing(caller))
            return format(int(self) + _LATER_RELEASE * is_changed, spec)

        __str__ = __repr__ = __format__

    # Libraries work around the bugs of single releases, so this one sorts as the real one does.
    Micro = type("Micro", (int,), {order: staticmethod(getattr(micro, order)) for order in _ORDERS})
    fields = ("major", "minor", "micro", "releaselevel", "serial")
    named: dict[str, Any] = {name: property(operator.itemgetter(index)) for index, name in enumerate(fields)}
    version = type("version_info", (tuple,), named)((major, Minor(minor), Micro(micro + _LATER_RELEASE), *rest))
    text = f"{major}.{minor}.{version.micro}"
    _override(sys, "version", text + sys.version[len(platform.python_version()) :])
    _override(sys, "version_info", version)


def _is_importing(frame: FrameType) -> bool:
    return any(package_of(each) in ("importlib", "_frozen_importlib") for each in stack(frame))


def _change_wording() -> None:
    """argparse words its help anew in many releases. A test may still look for a word in it."""
    format_help = argparse.HelpFormatter.format_help
    _override(argparse, "_", lambda text: f"{text} " if text and text.endswith(": ") else text)
    _override(argparse.HelpFormatter, "format_help", lambda formatter: format_help(formatter).replace("\n", " \n"))


def _provide_locale(machine: Machine) -> None:
    """The machine's locale need not be installed here. Its numbers then read as they would."""
    module: Any = locale
    set_locale = module._setlocale

    def set_or_imitate(category: int, name: str | None = None) -> object:
        try:
            return set_locale(category, name)
        except locale.Error:
            if name not in ("", machine.locale):
                raise
            module._override_localeconv.update(decimal_point=",", thousands_sep=".", grouping=[3, 0])
            return set_locale(category)

    module._setlocale = set_or_imitate


def _set_optional_variables(project: Project) -> None:
    """Gives another value to each variable that a module reads, with a default, as it is imported."""
    environ: Any = type(os.environ)
    get = environ.get

    def get_another(instance: Any, key: Any, default: object = None) -> object:
        if type(default) in (str, int) and default != "" and _is_import(sys._getframe(1), project):
            text = str(default)
            other = str(int(text) * 3 + 7) if text.isdecimal() else f"{text}{'5' if text[-1].isdigit() else 'x'}"
            default = _OPPOSITES.get(text.lower(), other)
        return get(instance, key, default)

    environ.get = get_another


def _is_import(frame: FrameType | None, project: Project) -> bool:
    """Whether a module or a class of the project asks. A framework's settings would seldom survive it."""
    if frame is not None and frame.f_globals.get("__name__") == "os":
        frame = frame.f_back
    if frame is None or not project.is_source(frame.f_code.co_filename):
        return False
    is_function = bool(frame.f_code.co_flags & inspect.CO_OPTIMIZED)
    return not is_function and "settings" not in project.relative(frame.f_code.co_filename)
