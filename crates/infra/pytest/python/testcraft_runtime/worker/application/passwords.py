"""Keeps password hashing, which is slow on purpose, from taking the search's time and the tests'."""

from __future__ import annotations

import functools
import inspect
import re
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from testcraft_runtime.protocol import Symbol, Value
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
_ARGON2_COSTS = {"time_cost": 1, "memory_cost": 8, "parallelism": 1}
_HASHES = re.compile(r"(get_|make_|create_|generate_)?(pass(wor|w)d_hash|hash(ed)?_pass(wor|w)d)")
_HASHERS = ("passlib", "pwdlib", "argon2")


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
    hasher: Any
    hasher, symbol = next(_hashers(builder), (None, None))
    schemes = hasher.schemes() if type(hasher).__name__ == "CryptContext" else [getattr(hasher, "name", None)]
    is_bcrypt = "bcrypt" in schemes and find_spec("bcrypt")
    if symbol and not is_bcrypt:
        return derived(templates.method(templates.value({"name": symbol}), "hash", password))
    if is_bcrypt or "bcrypt" in sys.modules:
        # The lowest cost makes a hash that the project can still check.
        salt = templates.call_of("bcrypt", "gensalt", templates.value({"int": _BCRYPT_ROUNDS}))
        hashed = templates.call_of("bcrypt", "hashpw", templates.value({"bytes": list(PASSWORD.encode())}), salt)
        return derived(templates.method(hashed, "decode"))
    return None


def _hashers(builder: CatalogBuilder) -> Iterator[tuple[Any, Symbol]]:
    """A library's objects and classes that hash passwords, under the names that the project has for them."""
    for module in builder.literals.project.modules():
        for title, value in list(vars(module).items()):
            kind = value if issubclass(type(value), type) else type(value)
            hashes = inspect.getattr_static(kind, "hash", None) if str(kind.__module__).startswith(_HASHERS) else None
            if hashes and (kind is not value or isinstance(hashes, classmethod)):
                yield value, name(module.__name__, title)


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
    for module in builder.literals.project.modules():
        for title, value in list(vars(module).items()):
            if cheap_hasher := _cheap_hasher(value, name(module.__name__, title)):
                target = f"{module.__name__}.{title}"
                found.append(Substitute(_FIXTURE, target, cheap_hasher[0], attribute_patch(target, cheap_hasher[1])))
    return found


def _cheap_hasher(value: Any, symbol: Symbol) -> tuple[object, list[object]] | None:
    """For the object in which a library keeps its costs: one with the lowest, and how a test makes that."""
    kind, costs = f"{type(value).__module__.partition('.')[0]}.{type(value).__name__}", Code(_keywords(_ARGON2_COSTS))
    if kind == "argon2.PasswordHasher":
        return type(value)(**_ARGON2_COSTS), [name("argon2", "PasswordHasher"), costs]
    if kind == "pwdlib.PasswordHash" and type(value.current_hasher).__name__ == "Argon2Hasher":
        hashers = [name("pwdlib.hashers.argon2", "Argon2Hasher"), costs, Code(", *"), symbol, Code(".hashers[1:]")]
        cheap = type(value)([type(value.current_hasher)(**_ARGON2_COSTS), *value.hashers[1:]])
        return cheap, [name("pwdlib", "PasswordHash"), Code("(["), *hashers, Code("])")]
    if kind == "passlib.CryptContext" and value.default_scheme() == "bcrypt":
        rounds = {"bcrypt__rounds": _BCRYPT_ROUNDS}
        return value.copy(**rounds), [symbol, Code(f".copy{_keywords(rounds)}")]
    return None


def _keywords(values: dict[str, int]) -> str:
    return f"({', '.join(f'{key}={number}' for key, number in values.items())})"


def _werkzeug_users(builder: CatalogBuilder) -> list[str]:
    """The names under which the project's modules hold Werkzeug's function."""
    real = getattr(sys.modules.get("werkzeug.security"), "generate_password_hash", None)
    modules = builder.literals.project.modules() if real else []
    return [
        f"{module.__name__}.{alias}" for module in modules for alias, value in vars(module).items() if value is real
    ]
