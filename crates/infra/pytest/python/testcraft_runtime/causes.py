"""Recognises the errors that are no fault of a test or its input: a service, a migration or a template is."""

from __future__ import annotations

import errno
import os
import socket
from typing import TYPE_CHECKING, Any

from testcraft_runtime import errors, services
from testcraft_runtime.project import Project

if TYPE_CHECKING:
    from testcraft_runtime.protocol import Violation

_CUT_OFF = (errno.ECONNREFUSED, errno.ENETUNREACH, errno.EADDRNOTAVAIL)


def missing_service(project: Project, error: BaseException) -> Violation | None:
    """The service that the sandbox kept the code from, if that is what the error comes from."""
    for link in _chain(error):
        is_refused = isinstance(link, socket.gaierror) or (isinstance(link, OSError) and link.errno in _CUT_OFF)
        address = _address_in(link) if is_refused else None
        if address and not services.is_allowed(project.job, address):
            return {**services.cut_off(address), "allow": services.entry_for(address)}
    return None


def failed_migration(project: Project, error: BaseException, command: str) -> Violation:
    described = errors.describe(project, error)
    what = f"needs a database whose migration fails ({described['name']}: {described['message']})"
    return {"what": f"{what}; make `{command}` work on an empty database", "allow": None, "place": described["place"]}


def broken_template(project: Project, error: BaseException) -> Violation | None:
    """For the templates of Django and Jinja."""
    kinds = {kind.__name__ for kind in type(error).__mro__ if kind.__module__.startswith(("django.", "jinja2."))}
    message = errors.describe(project, error)["message"] if kinds else ""
    if "TemplateSyntaxError" in kinds and (name := _template_of(project, error)):
        what = f"renders the template {name}, which is broken ({message}); fix the template"
    # A name without an ending is more likely one that the engine has made up.
    elif (
        kinds & {"TemplateDoesNotExist", "TemplateNotFound"}
        and os.path.splitext(name := str(vars(error).get("name", message)))[1]
    ):
        what = f"renders the template {name}, which is missing; add it, or its folder to the settings"
    else:
        return None
    return {"what": what, "allow": None, "place": errors.place_of(project, error)}


def _template_of(project: Project, error: Any) -> str | None:
    """Jinja's error names the file. Django's does not, but the parser that raised it does."""
    owners = (entry.tb_frame.f_locals.get("self") for entry in reversed(errors.tracebacks(error)))
    origins = (getattr(owner, "origin", None) for owner in owners if type(owner).__module__.startswith("django."))
    name = str(getattr(error, "filename", None) or next((origin.name for origin in origins if origin), ""))
    if not os.path.isabs(name):
        return None
    return project.relative(name) if project.owns(name) else os.path.basename(name)


def _chain(error: BaseException) -> list[BaseException]:
    """Clients wrap the system's error in their own."""
    found = [error]
    for link in found:
        found += [each for each in (link.__cause__, link.__context__) if each is not None and each not in found]
    return found


def _address_in(error: BaseException) -> tuple[Any, ...] | None:
    """The system's error names no address, but the function that tried to connect has it in a variable."""
    for names in (entry.tb_frame.f_locals for entry in reversed(errors.tracebacks(error))):
        for value in ((names.get("host"), names.get("port")), *names.values()):
            if type(value) is tuple and len(value) > 1 and isinstance(value[0], str) and isinstance(value[1], int):
                return value
    return None
