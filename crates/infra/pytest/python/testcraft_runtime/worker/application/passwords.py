"""Keeps password hashing, which is slow on purpose, from taking the search's time and the tests'."""

from __future__ import annotations

import functools
import re
import sys
from typing import TYPE_CHECKING

from testcraft_runtime.protocol import Value
from testcraft_runtime.worker import templates
from testcraft_runtime.worker.application.samples import PASSWORD
from testcraft_runtime.worker.application.substitutes import Substitute
from testcraft_runtime.worker.application.suggestions import derived
from testcraft_runtime.worker.helpers import Code, attribute_patch
from testcraft_runtime.worker.literals import name

if TYPE_CHECKING:
    from testcraft_runtime.worker.builder import CatalogBuilder

_FIXTURE = "fast_password_hashing"
_WERKZEUG_METHOD = "pbkdf2:sha256:1"
_BCRYPT_ROUNDS = 4
_HASHES = re.compile(r"(get_|make_|create_)?(password_hash|hash_password|hashed_password)")


def hash_of_password(builder: CatalogBuilder) -> Value | None:
    """How the project would store the sample password."""
    password = templates.text(PASSWORD)
    if _werkzeug_users(builder):
        cheap = templates.text(_WERKZEUG_METHOD)
        return derived(templates.call_of("werkzeug.security", "generate_password_hash", password, cheap))
    for module in builder.literals.project.modules():
        for title, value in vars(module).items():
            if _HASHES.fullmatch(title) and getattr(value, "__module__", None) == module.__name__:
                return derived(templates.call_of(module.__name__, title, password))
    if "bcrypt" in sys.modules:
        salt = templates.call_of("bcrypt", "gensalt", templates.value({"int": _BCRYPT_ROUNDS}))
        hashed = templates.call_of("bcrypt", "hashpw", templates.value({"bytes": list(PASSWORD.encode())}), salt)
        return derived(templates.method(hashed, "decode"))
    return None


def cheap_hashing(builder: CatalogBuilder) -> list[Substitute]:
    found = []
    for target in _werkzeug_users(builder):
        real = sys.modules["werkzeug.security"].generate_password_hash
        spelled = [name("functools", "partial"), Code("("), name("werkzeug.security", real.__name__), Code(", method=")]
        cheap = functools.partial(real, method=_WERKZEUG_METHOD)
        found.append(
            Substitute(_FIXTURE, target, cheap, attribute_patch(target, [*spelled, _WERKZEUG_METHOD, Code(")")]))
        )
    if "bcrypt" in sys.modules and builder.related.mentions(r"\bbcrypt\b"):
        salt = sys.modules["bcrypt"].gensalt(_BCRYPT_ROUNDS)
        lines: list[object] = [Code("    salt = "), name("bcrypt", "gensalt"), Code(f"({_BCRYPT_ROUNDS})\n")]
        lines += attribute_patch("bcrypt.gensalt", Code("lambda *_, **__: salt"))
        found.append(Substitute(_FIXTURE, "bcrypt.gensalt", lambda *_, **__: salt, lines))
    return found


def _werkzeug_users(builder: CatalogBuilder) -> list[str]:
    """The names under which the project's modules hold Werkzeug's function."""
    real = getattr(sys.modules.get("werkzeug.security"), "generate_password_hash", None)
    modules = builder.literals.project.modules() if real else []
    return [
        f"{module.__name__}.{alias}" for module in modules for alias, value in vars(module).items() if value is real
    ]
